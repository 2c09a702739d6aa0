//! One run under a fixed schedule, watched for races: what `--schedule` does, and `verify` many times.

use spmd_abi::CompiledProgram;
use spmd_observe::{Detector, Explorer, Interleaving, Race};
use spmd_run::{Outcome, RunOptions, Seeded};

/// How a run ended. A race stops it, so the outcome then only says where the ranks were.
#[derive(Clone, Debug, PartialEq)]
pub struct Execution {
    pub outcome: Outcome,
    pub race: Option<Race>,
}

impl Execution {
    /// Whether a program that ends so has the exit status 0.
    pub fn is_success(&self) -> bool {
        self.race.is_none() && matches!(self.outcome, Outcome::Success | Outcome::Abort(0))
    }

    pub fn has_timed_out(&self) -> bool {
        self.race.is_none() && matches!(self.outcome, Outcome::Timeout(_))
    }
}

/// The program has been compiled for finding races.
pub(crate) fn run_scheduled(
    program: CompiledProgram,
    options: RunOptions,
    schedule: &Interleaving,
) -> Execution {
    match schedule {
        Interleaving::Seeded(seed) => {
            detect(program, RunOptions { policy: Some(Box::new(Seeded::new(*seed))), ..options })
        }
        Interleaving::Scripted(departures) => {
            let explorer = Explorer::repeating(options.ranks, departures);
            run_steered(program, options, explorer)
        }
    }
}

pub(crate) fn run_steered(
    program: CompiledProgram,
    mut options: RunOptions,
    explorer: Explorer,
) -> Execution {
    options.policy = Some(Box::new(explorer.clone()));
    options.watchers.insert(0, Box::new(move |rank| explorer.observer(rank)));
    detect(program, options)
}

fn detect(program: CompiledProgram, mut options: RunOptions) -> Execution {
    let detector = Detector::new(options.ranks);
    let watching = detector.clone();
    options.watchers.push(Box::new(move |rank| watching.observer(rank)));
    let outcome = spmd_run::run(program, options);
    Execution { outcome, race: detector.race() }
}
