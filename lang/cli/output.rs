//! Standard output and standard error, for the commands that write to them themselves.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use spmd_project::Sources;
use spmd_report::render::{self, Look};
use spmd_syntax::{Diagnostic, error};

/// Nothing more can be written, as when the reader of a pipe has had enough.
pub struct Closed;

/// Whether a closed pipe has cut any output short.
static IS_CUT_SHORT: AtomicBool = AtomicBool::new(false);

/// A failure other than a closed pipe is reported, and ends the process.
pub fn write(text: &str) -> Result<(), Closed> {
    try_write(text).map_err(|error| {
        if !is_closed_pipe(&error) {
            write_error(&for_people(&Sources::default(), &[unwritable(&error)]));
            std::process::exit(crate::status::FAILED.into());
        }
        Closed
    })
}

pub fn unwritable(error: &io::Error) -> Diagnostic {
    error!("io", "cannot write to standard output: {error}")
}

/// Reports as standard error shows them.
pub fn for_people(sources: &Sources, diagnostics: &[Diagnostic]) -> String {
    let width = terminal_size::terminal_size_of(io::stderr()).map(|(width, _)| width.0.into());
    render::for_people(sources, diagnostics, Look { has_colour: shows_colour(&io::stderr()), width })
}

pub fn try_write(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).inspect_err(note)
}

pub fn write_error(text: &str) {
    // If standard error cannot be written to, there is nowhere to say so.
    let _ = io::stderr().write_all(text.as_bytes()).inspect_err(note);
}

/// Prints clap's help, version or complaint, and gives the status for it.
pub fn write_usage(usage: &clap::Error) -> ExitCode {
    let _ = usage.print().inspect_err(note);
    if usage.use_stderr() { crate::status::REFUSED.into() } else { ExitCode::SUCCESS }
}

pub fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Records that a write has met a closed pipe.
pub fn cut_short() -> Closed {
    IS_CUT_SHORT.store(true, Ordering::Relaxed);
    Closed
}

/// The status to exit with, given the command's own. A command that was cut short has no result to go by.
pub fn final_status(status: ExitCode) -> ExitCode {
    if IS_CUT_SHORT.load(Ordering::Relaxed) { crate::status::CLOSED_PIPE.into() } else { status }
}

fn note(error: &io::Error) {
    if is_closed_pipe(error) {
        cut_short();
    }
}

pub fn has_colour() -> bool {
    shows_colour(&io::stdout())
}

fn shows_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|terminal| terminal != "dumb")
}
