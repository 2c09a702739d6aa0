//! One run under a fixed schedule, watched for races: what `--schedule` does, and `verify` many times.

use spmd_abi::Program;
use spmd_observe::{Detector, Explorer, Race, Schedule};
use spmd_runtime::{Options, Outcome, Seeded};

/// How a run ended. A race stops it, so the outcome then only says where the ranks were.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub outcome: Outcome,
    pub race: Option<Race>,
}

/// The program has been compiled for finding races.
pub fn run_scheduled(program: Program, options: Options, schedule: &Schedule) -> Run {
    match schedule {
        Schedule::Seeded(seed) => {
            detect(program, Options { policy: Some(Box::new(Seeded::new(*seed))), ..options })
        }
        Schedule::Scripted(departures) => {
            let explorer = Explorer::repeating(options.ranks, departures);
            run_steered(program, options, explorer)
        }
    }
}

pub(crate) fn run_steered(program: Program, mut options: Options, explorer: Explorer) -> Run {
    options.policy = Some(Box::new(explorer.clone()));
    options.watchers.insert(0, Box::new(move |rank| explorer.observer(rank)));
    detect(program, options)
}

fn detect(program: Program, mut options: Options) -> Run {
    let detector = Detector::new(options.ranks);
    let watching = detector.clone();
    options.watchers.push(Box::new(move |rank| watching.observer(rank)));
    let outcome = spmd_runtime::run(program, options);
    Run { outcome, race: detector.race() }
}
