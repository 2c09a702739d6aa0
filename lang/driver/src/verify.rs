//! Runs a program under many schedules, until one fails, none is left or the budget is spent.

use std::mem::discriminant;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use spmd_observe::{Interleaving, Search};
use spmd_run::{Outcome, RunOptions};

use crate::Executable;
use crate::schedule::{Execution, run_scheduled, run_steered};

const DEFAULT_TIME: Duration = Duration::from_secs(10);

/// The search varies the end of a run first. After so many runs, or a quarter of the budget, it is not about to
/// finish, and every other run is a random one, which varies the whole.
const FEW_RUNS: u64 = 128;

/// A run that is cut short after this many times the longest of the others is taken not to end.
const ENDLESS: u32 = 20;

#[derive(Clone, Copy)]
pub struct Budget {
    pub runs: Option<u64>,
    pub time: Option<Duration>,
}

pub struct Verification {
    /// The runs that ended well.
    pub runs: u64,
    pub conclusion: SearchEnd,
}

pub enum SearchEnd {
    /// The runs stand for all schedules.
    Exhausted,
    /// The budget is spent. `cut_short` says that one more run had begun.
    Spent {
        cut_short: bool,
    },
    Interrupted,
    Found(Box<Finding>),
}

/// A run that failed, had a race or did not end.
pub struct Finding {
    pub schedule: Interleaving,
    pub run: Execution,
    /// How long it was allowed to take.
    pub limit: Duration,
    /// Whether it was seen to go otherwise when its schedule was repeated.
    pub is_erratic: bool,
}

/// The program has been compiled for finding races. `options` gives each run's, and `is_right` judges it.
pub fn verify(
    executable: &Executable,
    budget: Budget,
    options: impl Fn() -> RunOptions,
    mut is_right: impl FnMut(&Execution) -> bool,
) -> Verification {
    let (program, RunOptions { ranks, interrupt, .. }) = (executable.code, executable.fit(options()));
    let options = |limit| executable.fit(RunOptions { timeout: Some(limit), ..options() });
    let (began, mut search) = (Instant::now(), Search::new(ranks));
    let (mut runs, mut seed, mut longest) = (0u64, 0, Duration::ZERO);
    let conclusion = loop {
        if search.is_exhausted() {
            break SearchEnd::Exhausted;
        }
        if interrupt.load(Relaxed) {
            break SearchEnd::Interrupted;
        }
        let (started, spent) = (Instant::now(), if runs == 0 { Duration::ZERO } else { began.elapsed() });
        let Some(limit) = budget.allowance(runs, spent) else { break SearchEnd::Spent { cut_short: false } };
        let is_searching =
            runs.is_multiple_of(2) || (runs < FEW_RUNS && budget.allowance(4 * runs, 4 * spent).is_some());
        let (schedule, run) = match is_searching.then(|| search.explorer()).flatten() {
            Some(explorer) => {
                let run = run_steered(program, options(limit), explorer.clone());
                search.learn(&explorer, run.outcome == Outcome::Success);
                (explorer.schedule(), run)
            }
            None => {
                seed += 1;
                (
                    Interleaving::Seeded(seed),
                    run_scheduled(program, options(limit), &Interleaving::Seeded(seed)),
                )
            }
        };
        let is_erratic = match (&run.race, &run.outcome) {
            _ if is_right(&run) => {
                (runs, longest) = (runs + 1, longest.max(started.elapsed()));
                continue;
            }
            (None, Outcome::Interrupt(_)) => break SearchEnd::Interrupted,
            (None, Outcome::Timeout(_)) if runs > 0 && limit < (ENDLESS * longest).max(spent) => {
                break SearchEnd::Spent { cut_short: true };
            }
            (_, Outcome::Timeout(_)) => false,
            _ => {
                let again = run_scheduled(program, options(limit), &schedule);
                let is_over = !matches!(again.outcome, Outcome::Timeout(_) | Outcome::Interrupt(_));
                is_over
                    && (again.race != run.race || discriminant(&again.outcome) != discriminant(&run.outcome))
            }
        };
        break SearchEnd::Found(Box::new(Finding { schedule, run, limit, is_erratic }));
    };
    Verification { runs, conclusion }
}

impl Budget {
    /// How long the next run may take, if there is to be one. With only a number of runs, each has the default time.
    fn allowance(self, runs: u64, spent: Duration) -> Option<Duration> {
        match (self.runs, self.time) {
            (Some(most), _) if runs >= most => None,
            (Some(_), None) => Some(DEFAULT_TIME),
            (_, time) => time.unwrap_or(DEFAULT_TIME).checked_sub(spent),
        }
    }
}
