//! `spmd lsp`: the language server.

use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::{output, status};

const EXAMPLES: &str = "\
Examples:
  spmd lsp    What an editor runs; docs/editors.md has the set-up for each";

/// Run the language server on standard input and output
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct LspArgs {
    /// Some editors pass this to ask for what is the only way anyway
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(_: LspArgs) -> ExitCode {
    match spmd_lsp::serve_standard_streams() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) if editor_stopped_reading() => status::CLOSED_PIPE.into(),
        Err(error) => {
            output::write_error(&format!("spmd lsp: {error}\n"));
            status::FAILED.into()
        }
    }
}

/// The server writes from a thread of its own, and learns only that the thread has gone.
fn editor_stopped_reading() -> bool {
    // With no events asked for, only an error or a hang-up is reported.
    poll(&mut [PollFd::new(io::stdout().as_fd(), PollFlags::empty())], PollTimeout::ZERO) == Ok(1)
}
