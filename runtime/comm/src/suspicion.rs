//! Weighs the evidence that a run has stalled, for a rank that waits by choice.

use std::time::{Duration, Instant};

use spmd_sched::Stall;

/// What one wait has heard of stalls that are not certain.
#[derive(Default)]
pub struct Suspicion {
    /// When it first heard of each, from `Conceivable` to `Likely`.
    since: [Option<Instant>; 3],
}

impl Suspicion {
    /// Hears of a stall that is not certain, and says whether it has been suspected for longer than `patience`.
    ///
    /// The first news never suffices, since it may rest on polls from before the wait.
    pub fn outlasts(&mut self, stall: Stall, patience: impl Fn(Stall) -> Duration) -> bool {
        let now = Instant::now();
        let kinds = [Stall::Conceivable, Stall::Possible, Stall::Likely].into_iter().zip(&mut self.since);
        // Evidence of one stall is evidence of those that are less sure, too.
        let mut implied = kinds.filter(|&(kind, _)| kind <= stall);
        implied.any(|(kind, since)| now - *since.get_or_insert(now) > patience(kind))
    }
}
