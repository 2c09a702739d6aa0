//! Finds the moment when no rank can go on and nothing is in flight: the end of the job, or a deadlock.
//!
//! A wave adds up, along a tree, how many events each rank has caused and how many it has seen. A rank adds its
//! counts only while it is idle, and only such an event makes it busy again. If all that had been caused by one
//! wave had been seen by the wave before, every rank was idle between the two, and so will stay.

use serde::{Deserialize, Serialize};
use spmd_comm::WorldRank;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub caused: u64,
    pub seen: u64,
    /// The ranks that are waiting in their programs.
    pub waiting: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    #[default]
    Busy,
    /// Some ranks wait, for what will never happen.
    Stalled,
    /// All programs have ended.
    Over,
}

#[derive(Default)]
pub struct Waves {
    pub caused: u64,
    pub seen: u64,
    /// The latest that was not `Busy`.
    pub verdict: Verdict,
    finished: u64,
    /// The sum of the children that have reported in this wave, and their number.
    below: Tally,
    reported: usize,
    has_joined: bool,
    /// At the root.
    seen_before: Option<u64>,
}

impl Waves {
    /// Changes whenever an idle rank has to look again at what it waits for, before it joins a wave.
    pub fn activity(&self) -> u64 {
        self.caused + self.seen + self.finished
    }

    pub fn hear(&mut self, child: Tally) {
        self.below = self.below.plus(child);
        self.reported += 1;
    }

    /// The sum of this rank's subtree, once in each wave, when its `children` have all reported.
    pub fn join(&mut self, children: usize, is_waiting: bool) -> Option<Tally> {
        if self.has_joined || self.reported < children {
            return None;
        }
        (self.has_joined, self.reported) = (true, 0);
        let own = Tally { caused: self.caused, seen: self.seen, waiting: is_waiting.into() };
        Some(std::mem::take(&mut self.below).plus(own))
    }

    /// At the root.
    pub fn judge(&mut self, total: Tally) -> Verdict {
        match self.seen_before.replace(total.seen) {
            Some(seen) if seen == total.caused && total.waiting == 0 => Verdict::Over,
            Some(seen) if seen == total.caused => Verdict::Stalled,
            _ => Verdict::Busy,
        }
    }

    pub fn finish(&mut self, verdict: Verdict) {
        self.has_joined = false;
        self.finished += 1;
        if verdict != Verdict::Busy {
            self.verdict = verdict;
        }
    }
}

impl Tally {
    fn plus(self, other: Tally) -> Tally {
        Tally {
            caused: self.caused + other.caused,
            seen: self.seen + other.seen,
            waiting: self.waiting + other.waiting,
        }
    }
}

/// Few levels, and no rank with many neighbours.
const FAN: usize = 16;

pub fn parent(rank: WorldRank) -> Option<WorldRank> {
    Some(WorldRank(rank.0.checked_sub(1)? / FAN as u32))
}

pub fn children(rank: WorldRank, size: usize) -> impl ExactSizeIterator<Item = WorldRank> + use<> {
    let first = rank.index() * FAN + 1;
    (first..size.min(first + FAN)).map(|child| WorldRank(child as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_reaches_every_rank_once() {
        let size = 1000;
        let edges = (0..size as u32)
            .map(WorldRank)
            .flat_map(|rank| children(rank, size).map(move |child| (child, rank)));
        assert!(
            edges.eq((1..size as u32).map(|child| (WorldRank(child), parent(WorldRank(child)).unwrap())))
        );
    }

    #[test]
    fn equal_counts_in_one_wave_prove_nothing() {
        let mut root = Waves::default();
        let mut wave = |caused, seen, waiting| root.judge(Tally { caused, seen, waiting });
        assert_eq!([wave(3, 3, 2), wave(4, 4, 2), wave(5, 4, 2), wave(5, 5, 2)], [Verdict::Busy; 4]);
        assert_eq!([wave(5, 5, 2), wave(5, 5, 0)], [Verdict::Stalled, Verdict::Over]);
    }
}
