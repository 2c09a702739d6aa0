//! `spmd lsp`: the language server.

use std::process::ExitCode;

use spmd_os::streams::is_output_closed;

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
        // The server writes from a thread of its own, and learns only that the thread has gone.
        Err(_) if is_output_closed() => status::CLOSED_PIPE.into(),
        Err(error) => {
            output::write_error(&format!("spmd lsp: {error}\n"));
            status::FAILED.into()
        }
    }
}
