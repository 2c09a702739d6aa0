//! Words what went wrong in a run, from the runtime's plain data.
//!
//! Every rank that a report names is a rank of the world. Its length does not depend on how many there are,
//! and the time to write it is linear in that number.

mod check;
mod code;
mod crowd;
mod deadlock;
mod draft;
mod fault;
mod hint;
mod leftover;
mod mismatch;
mod peers;
mod pending;
mod race;
mod ranks;
mod scene;
mod stats;
mod stopped;
mod subcomms;
mod trace;
mod whereabouts;
mod words;
mod wrong_type;

use spmd_runtime::Outcome;
use spmd_syntax::Diagnostic;

pub use self::fault::internal_error;
pub use self::pending::pending;
pub use self::ranks::Ranks;
use self::scene::Scene;
pub use self::stats::stats;
pub use self::trace::trace;
pub use self::words::count;
use crate::{Compiler, Run, Sources};

/// The report on a run's race, or else on its outcome.
pub fn explain_run(run: &Run, compiler: &Compiler, sources: &Sources) -> Vec<Diagnostic> {
    match &run.race {
        Some(race) => vec![race::report(Scene { compiler, sources }, race)],
        None => explain(&run.outcome, compiler, sources),
    }
}

/// The report on a run of a program that `compiler` made. There is none for success, `abort` or a closed pipe.
pub fn explain(outcome: &Outcome, compiler: &Compiler, sources: &Sources) -> Vec<Diagnostic> {
    let scene = Scene { compiler, sources };
    Vec::from_iter(match outcome {
        Outcome::Success | Outcome::Abort(_) | Outcome::ClosedPipe => None,
        Outcome::Fault(snapshot) => fault::report(scene, snapshot),
        Outcome::Refused(fault) => Some(fault::refusal(fault)),
        Outcome::Mismatch(snapshot) => mismatch::report(scene, &snapshot.census),
        Outcome::Deadlock(snapshot) => Some(deadlock::report(scene, snapshot)),
        Outcome::Timeout(snapshot) => {
            Some(stopped::report(scene, snapshot, "timeout", "the time that `--timeout` allows is up"))
        }
        Outcome::Interrupt(snapshot) => {
            Some(stopped::report(scene, snapshot, "interrupt", "the run was interrupted"))
        }
        Outcome::UnfinishedRequests(census) => leftover::requests(scene, census),
        Outcome::UnreceivedMessages(census) => leftover::messages(scene, census),
    })
}
