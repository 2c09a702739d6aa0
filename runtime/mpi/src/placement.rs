//! Which process holds which ranks.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use spmd_comm::{WorldRank, block};

/// A process, by its rank in the library's world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MpiRank(pub u32);

/// The ranks are dealt out in blocks, and each process has at least one.
#[derive(Clone, Copy)]
pub struct Placement {
    pub ranks: usize,
    pub processes: usize,
}

impl MpiRank {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Placement {
    #[inline]
    pub fn is_one_to_one(self) -> bool {
        self.ranks == self.processes
    }

    pub fn ranks_of(self, process: MpiRank) -> Range<usize> {
        block(self.ranks, self.processes, process.index())
    }

    #[inline]
    pub fn process_of(self, rank: WorldRank) -> MpiRank {
        if self.is_one_to_one() {
            return MpiRank(rank.0);
        }
        MpiRank((((rank.index() + 1) * self.processes - 1) / self.ranks) as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rank_is_in_the_block_of_its_process() {
        for (ranks, processes) in
            (1..40).flat_map(|ranks| (1..=ranks).map(move |processes| (ranks, processes)))
        {
            let placement = Placement { ranks, processes };
            let is_inside =
                |rank| placement.ranks_of(placement.process_of(WorldRank(rank as u32))).contains(&rank);
            assert!((0..ranks).all(is_inside));
        }
    }
}
