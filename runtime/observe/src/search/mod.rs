//! Goes through the schedules of a program that can end differently, by dynamic partial-order reduction.
//!
//! A rank is held before each [step](step::Transition) whose order can matter, and all other work is done first. What is
//! left is a *decision*: which held rank goes on, or which message, request or lock holder is taken. After a run
//! the search goes back to the last decision that has an alternative. Another rank becomes an alternative only if
//! two steps that do not commute were seen in no fixed order, and it then *sleeps* in the later alternatives until
//! a step is taken that it does not commute with, so that the same order is not tried twice.

mod explorer;
mod history;
mod schedule;
mod step;

use std::collections::BTreeSet;

use spmd_comm::WorldRank;

pub use self::explorer::Explorer;
pub use self::schedule::Interleaving;
use self::step::Transition;

pub struct Search {
    size: usize,
    /// The decisions that the next run begins with; `None` once there is no next run.
    path: Option<Vec<Decision>>,
    has_gaps: bool,
}

#[derive(Default)]
struct Decision {
    /// A rank, or a position among the candidates.
    chosen: usize,
    untried: BTreeSet<usize>,
    /// The ranks that have been chosen here, with their steps.
    tried: Vec<(WorldRank, Transition)>,
    asleep: Vec<WorldRank>,
}

impl Search {
    /// For a world of this size.
    pub fn new(size: usize) -> Search {
        Search { size, path: Some(Vec::new()), has_gaps: false }
    }

    /// What steers the next run, if there is one. It has to be given back to [`learn`](Self::learn).
    pub fn explorer(&mut self) -> Option<Explorer> {
        self.path.take().map(|path| Explorer::searching(self.size, path))
    }

    /// `is_whole` says that every rank came to the end of its program.
    pub fn learn(&mut self, explorer: &Explorer, is_whole: bool) {
        let (mut path, has_gaps) = explorer.conclude();
        self.has_gaps |= has_gaps || !is_whole;
        while let Some(last) = path.last_mut() {
            if let Some(next) = last.untried.pop_first() {
                last.chosen = next;
                self.path = Some(path);
                return;
            }
            path.pop();
        }
    }

    /// Whether the runs so far stand for every schedule.
    pub fn is_exhausted(&self) -> bool {
        self.path.is_none() && !self.has_gaps
    }
}

impl Decision {
    fn propose(&mut self, rank: WorldRank) {
        if !self.asleep.contains(&rank) && self.tried.iter().all(|(tried, _)| *tried != rank) {
            self.untried.insert(rank.index());
        }
    }
}
