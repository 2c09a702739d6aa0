//! The exit statuses that the commands share.

use spmd_driver::Execution;
use spmd_run::Outcome;

/// An error at run time, or a finding.
pub const FAILED: u8 = 1;

/// Bad usage, or a program that does not compile.
pub const REFUSED: u8 = 2;

/// As `timeout` exits.
pub const TIMED_OUT: u8 = 124;

/// As a shell reports a process that Ctrl-C has ended.
pub const INTERRUPTED: u8 = 130;

/// As a shell reports a process that has written to a pipe without a reader.
pub const CLOSED_PIPE: u8 = 141;

pub fn of(Execution { outcome, race }: &Execution) -> u8 {
    match outcome {
        _ if race.is_some() => FAILED,
        _ if outcome.is_uncompiled() => REFUSED,
        Outcome::Success => 0,
        Outcome::ClosedPipe => CLOSED_PIPE,
        Outcome::Abort(status) => *status,
        Outcome::Timeout(_) => TIMED_OUT,
        Outcome::Interrupt(_) => INTERRUPTED,
        _ => FAILED,
    }
}
