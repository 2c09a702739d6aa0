//! The way for frames between the ranks of one node: each rank's ring, in memory that MPI shares among them.
//!
//! A library would match each frame by its own rules before we match it by ours, under the locks that it takes for
//! `MPI_THREAD_SERIALIZED`. That is most of the cost of a short message, where no network is in the way.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use spmd_comm::{ContextId, WorldRank};

use super::ring::{self, RingReader, RingWriter};
use crate::library::{Mpi, MpiWindow};

/// The rings that this rank writes.
#[derive(Default)]
pub struct Neighbors {
    rings: FxHashMap<WorldRank, RingWriter>,
    /// For each ring that was found full: the frames that wait for it, in order. None of the queues is empty.
    held: FxHashMap<WorldRank, VecDeque<HeldFrame>>,
    held_count: usize,
    memory: Option<MpiWindow>,
}

struct HeldFrame {
    frame: Box<[u8]>,
    /// The collective that it belongs to.
    call: Option<(ContextId, u64)>,
}

impl Neighbors {
    /// Whether so many ranks could have rings. Most of the room is left to the library and to the program's windows.
    pub fn have_room(ranks: usize) -> bool {
        spmd_os::room::shared_memory() / 4 >= ranks * ring::BYTES
    }

    /// All ranks call it together, each with those of its node that are to have rings. The others send and receive
    /// all their frames through the library, and so do all if it cannot share memory.
    pub fn meet(mpi: &Mpi, sharers: &[WorldRank]) -> (Neighbors, Option<RingReader>) {
        let shares = sharers.len() > 1 && sharers.contains(&mpi.rank);
        let (memory, parts) = shares.then(|| mpi.share(sharers, ring::BYTES).ok()).flatten().unzip();
        let (mut neighbors, mut own) = (Neighbors { memory, ..Neighbors::default() }, None);
        for (&rank, part) in sharers.iter().zip(parts.unwrap_or_default()) {
            // SAFETY: the part is for its rank's ring alone, and is mapped by whole pages until `close`. Nobody
            // writes a frame before the barrier, by when all the rings have been made.
            unsafe {
                if rank == mpi.rank {
                    own = Some(RingReader::new(part));
                } else {
                    neighbors.rings.insert(rank, RingWriter::new(part));
                }
            }
        }
        mpi.barrier();
        (neighbors, own)
    }

    /// Says whether the frame goes this way.
    #[inline]
    pub fn send(&mut self, dest: WorldRank, frame: &[u8], call: Option<(ContextId, u64)>) -> bool {
        let Some(ring) = self.rings.get_mut(&dest) else { return false };
        if self.held.contains_key(&dest) || !ring.offer(frame) {
            self.hold(dest, frame, call);
        }
        true
    }

    /// Writes the frames for which there is room by now.
    #[inline]
    pub fn catch_up(&mut self) {
        if self.held_count > 0 {
            self.release();
        }
    }

    /// How many frames wait for room.
    #[inline]
    pub fn held(&self) -> usize {
        self.held_count
    }

    pub fn holds_part_of(&self, call: (ContextId, u64)) -> bool {
        self.held.values().flatten().any(|held| held.call == Some(call))
    }

    /// All ranks call it together, and none reads its ring afterwards.
    pub fn close(&mut self, mpi: &Mpi) {
        self.rings.clear();
        self.memory.take().into_iter().for_each(|memory| mpi.free(memory));
    }

    #[cold]
    fn hold(&mut self, dest: WorldRank, frame: &[u8], call: Option<(ContextId, u64)>) {
        self.held.entry(dest).or_default().push_back(HeldFrame { frame: frame.into(), call });
        self.held_count += 1;
        self.release();
    }

    #[cold]
    fn release(&mut self) {
        self.held.retain(|dest, frames| {
            let ring = self.rings.get_mut(dest).expect("frames are held only for a ring");
            while frames.pop_front_if(|held| ring.offer(&held.frame)).is_some() {
                self.held_count -= 1;
            }
            !frames.is_empty()
        });
    }
}
