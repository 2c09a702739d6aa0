//! Which process holds which ranks.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use spmd_comm::{WorldRank, block};

/// A process, by its rank in the library's world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MpiRank(pub u32);

/// The ranks of each world are dealt out in blocks. Each process has at least one of the first.
pub struct Placement {
    /// Of the first world.
    pub ranks: usize,
    pub processes: usize,
    /// Whether the program can spawn.
    pub may_grow: bool,
    spawns: boxcar::Vec<Deal>,
}

/// How the ranks of one world are dealt out: to so many processes, from the `first` on and round to the start.
#[derive(Clone, Copy)]
struct Deal {
    ranks: usize,
    processes: usize,
    first: usize,
}

impl MpiRank {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Placement {
    pub fn new(ranks: usize, processes: usize, may_grow: bool) -> Placement {
        Placement { ranks, processes, may_grow, spawns: boxcar::Vec::new() }
    }

    #[inline]
    pub fn is_one_to_one(&self) -> bool {
        self.ranks == self.processes && !self.may_grow
    }

    pub fn spawns(&self) -> usize {
        self.spawns.count()
    }

    /// Deals the next spawn, going on from where the last ended. The first begins after the process of rank 0, which is likely its parent.
    pub fn add_spawn(&self, ranks: usize) {
        let last = self.deal(self.spawns());
        let first = if self.spawns() == 0 { 1 } else { last.first + last.processes } % self.processes;
        self.spawns.push(Deal { ranks, processes: ranks.min(self.processes), first });
    }

    /// Those of a spawn, or with 0 of the first world.
    pub fn ranks_of(&self, spawn: usize, process: MpiRank) -> Range<usize> {
        let (deal, start) = (self.deal(spawn), WorldRank::first_of(spawn).index());
        let turn = (process.index() + self.processes - deal.first) % self.processes;
        let own = if turn < deal.processes { block(deal.ranks, deal.processes, turn) } else { 0..0 };
        start + own.start..start + own.end
    }

    #[inline]
    pub fn process_of(&self, rank: WorldRank) -> MpiRank {
        if self.is_one_to_one() {
            return MpiRank(rank.0);
        }
        let deal = self.deal(rank.spawn());
        let turn = ((rank.local() + 1) * deal.processes - 1) / deal.ranks;
        MpiRank(((deal.first + turn) % self.processes) as u32)
    }

    #[inline]
    fn deal(&self, spawn: usize) -> Deal {
        let first = Deal { ranks: self.ranks, processes: self.processes, first: 0 };
        spawn.checked_sub(1).map_or(first, |earlier| self.spawns[earlier])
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
            let (placement, sizes) = (Placement::new(ranks, processes, true), [ranks, 1, 2, 45, 3]);
            sizes[1..].iter().for_each(|&size| placement.add_spawn(size));
            for (spawn, size) in sizes.into_iter().enumerate() {
                let blocks = (0..processes as u32).map(|process| placement.ranks_of(spawn, MpiRank(process)));
                assert_eq!(blocks.map(|block| block.len()).sum::<usize>(), size);
                let is_inside = |rank| {
                    placement.ranks_of(spawn, placement.process_of(WorldRank::at(rank))).contains(&rank)
                };
                assert!((WorldRank::first_of(spawn).index()..).take(size).all(is_inside));
            }
        }
    }
}
