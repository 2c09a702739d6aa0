//! The accesses to one part of a window that a later one may still race with.
//!
//! Its size follows the number of distinct blocks that are touched, and not their elements: a rank that touches a
//! block again replaces its own record, and a write drops the records that it covers and is ordered after.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use spmd_abi::Site;
use spmd_comm::WorldRank;
use spmd_comm::observer::AccessKind;

use super::RacingAccess;
use super::block::ElementBlock;
use crate::clock::{LogicalTime, VectorClock};

/// By whether the accesses write, and whether they are atomic, so that those that cannot race are never visited.
#[derive(Default)]
pub struct Shadow([AccessRecords; 4]);

/// When an access is complete, by the clock of its own rank.
#[derive(Clone)]
pub enum Completion {
    At(LogicalTime),
    /// It is set by the flush.
    Pending(Arc<OnceLock<LogicalTime>>),
}

#[derive(Default)]
struct AccessRecords {
    /// By the bit length of the block's span, and then by its start: within one length, all that can overlap a
    /// range start in it or shortly before it.
    all: BTreeMap<RecordKey, (Site, Completion)>,
    /// A bit for each length that has been used.
    lengths: u64,
}

type RecordKey = (u32, ElementBlock, WorldRank, AccessKind);

/// An earlier access that a new one races with.
pub struct Clash {
    pub earlier: RacingAccess,
    pub is_complete: bool,
    pub position: usize,
}

impl Shadow {
    /// `clock` is what the accessing rank knows.
    pub fn add(
        &mut self,
        access: RacingAccess,
        block: ElementBlock,
        completion: Completion,
        clock: &VectorClock,
    ) -> Option<Clash> {
        let (writes, is_atomic) = (access.kind.writes(), access.kind.is_atomic());
        for (class, records) in self.0.iter_mut().enumerate() {
            if !(writes || class & 1 == 1) || (is_atomic && class & 2 == 2) {
                continue;
            }
            let mut covered = Vec::new();
            for (key @ &(_, other, rank, kind), (site, completed)) in records.near(block) {
                let time = completed.time();
                if time.is_some_and(|time| rank == access.rank || time <= clock.get(rank)) {
                    covered.extend((writes && !is_atomic && block.contains(&other)).then_some(*key));
                } else if let Some(position) = block.meet(&other) {
                    let earlier = RacingAccess { rank, site: *site, kind };
                    return Some(Clash { earlier, is_complete: time.is_some(), position });
                }
            }
            covered.iter().for_each(|key| _ = records.all.remove(key));
        }
        let records = &mut self.0[usize::from(writes) | usize::from(is_atomic) << 1];
        let length = (block.end() - block.first).ilog2();
        records.lengths |= 1 << length;
        records.all.insert((length, block, access.rank, access.kind), (access.site, completion));
        None
    }
}

impl Completion {
    fn time(&self) -> Option<LogicalTime> {
        match self {
            Completion::At(time) => Some(*time),
            Completion::Pending(time) => time.get().copied(),
        }
    }
}

impl AccessRecords {
    /// All that overlap a block, and some that do not.
    fn near(&self, block: ElementBlock) -> impl Iterator<Item = (&RecordKey, &(Site, Completion))> {
        let lengths =
            (0..u64::BITS - self.lengths.leading_zeros()).filter(|length| self.lengths >> length & 1 == 1);
        lengths.flat_map(move |length| {
            let key = |first| (length, ElementBlock::lowest_at(first), WorldRank(0), AccessKind::Load);
            self.all.range(key(block.first.saturating_sub((2 << length) - 2))..key(block.end()))
        })
    }
}
