//! Tells senders how much waits here, so that one that is far ahead can slow down.

use rustc_hash::{FxHashMap, FxHashSet};
use spmd_comm::WorldRank;

/// Less than any sender minds.
pub const LIGHT: usize = 4 << 20;
/// The least change that is worth telling.
const STEP: usize = 256 << 10;

#[derive(Default)]
pub struct Pressure {
    /// The weight of the messages in the rank's mailbox, and of those that it has yet to take in.
    pub held: usize,
    pub arrived: usize,
    /// Those who have sent while the weight was not light, and what they were last told.
    audience: FxHashSet<WorldRank>,
    told: usize,
    /// What others have told this rank.
    heard: FxHashMap<WorldRank, usize>,
}

impl Pressure {
    /// Follows a change of the weight, which `sender` may have caused. Says what to tell, and whom.
    #[inline]
    pub fn news(&mut self, sender: Option<WorldRank>) -> Option<(usize, Vec<WorldRank>)> {
        let weight = self.held + self.arrived;
        if weight < LIGHT {
            return (!self.audience.is_empty()).then(|| (0, self.audience.drain().collect()));
        }
        let newcomer = sender.filter(|&sender| self.audience.insert(sender));
        if weight.abs_diff(self.told) < STEP {
            return newcomer.map(|newcomer| (weight, vec![newcomer]));
        }
        self.told = weight;
        Some((weight, self.audience.iter().copied().collect()))
    }

    pub fn hear(&mut self, rank: WorldRank, weight: usize) {
        match weight {
            0 => self.heard.remove(&rank),
            _ => self.heard.insert(rank, weight),
        };
    }

    pub fn at(&self, rank: WorldRank) -> usize {
        self.heard.get(&rank).copied().unwrap_or(0)
    }
}
