//! Words what went wrong in a run, from the runtime's plain data, and [`render`]s any report.
//!
//! Every rank that a report names is a rank of the world, or of a spawn's. Its length does not depend on how many there are,
//! and the time to write it is linear in that number.

#![forbid(unsafe_code)]

mod builder;
mod check;
mod deadlock;
mod expressions;
mod fault;
mod hint;
mod leftover;
mod mismatch;
mod peers;
mod pending;
mod profile;
mod race;
mod rank_class;
mod ranks;
pub mod render;
mod source_map;
mod spawned;
mod stats;
mod stopped;
mod subcomms;
mod trace;
mod wait_table;
mod words;
mod wrong_type;

use spmd_run::Outcome;
use spmd_syntax::Diagnostic;

pub use self::fault::internal_error;
pub use self::pending::pending;
pub use self::profile::{ProfileTables, SiteTimes};
pub use self::race::race;
pub use self::ranks::Ranks;
pub use self::source_map::SourceMap;
pub use self::spawned::{SpawnedProgram, SpawnedPrograms};
pub use self::stats::Stats;
pub use self::trace::trace;
pub use self::words::time;

/// The report on how a run ended. There is none for success, `abort` or a closed pipe.
pub fn explain(map: SourceMap, outcome: &Outcome) -> Option<Diagnostic> {
    match outcome {
        Outcome::Success | Outcome::Abort(_) | Outcome::ClosedPipe => None,
        Outcome::Fault(snapshot) => {
            spawned::uncompiled(map, snapshot).or_else(|| fault::report(map, snapshot))
        }
        Outcome::Refused(fault) => Some(fault::refusal(fault)),
        Outcome::Mismatch(snapshot) => mismatch::report(map, &snapshot.census),
        Outcome::Deadlock(snapshot) => Some(deadlock::report(map, snapshot)),
        Outcome::Timeout(snapshot) => {
            Some(stopped::report(map, snapshot, "timeout", "the time that `--timeout` allows is up"))
        }
        Outcome::Interrupt(snapshot) => {
            Some(stopped::report(map, snapshot, "interrupt", "the run was interrupted"))
        }
        Outcome::UnfinishedRequests(census) => leftover::requests(map, census),
        Outcome::UnreceivedMessages(census) => leftover::messages(map, census),
    }
}
