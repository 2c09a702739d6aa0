//! `spmd lsp`: the language server.

use std::process::ExitCode;

use crate::status;

const EXAMPLES: &str = "\
Examples:
  spmd lsp    What an editor runs; docs/editors.md has the set-up for each";

/// Run the language server on standard input and output
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Some editors pass this to ask for what is the only way anyway
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(_: Arguments) -> ExitCode {
    match spmd_lsp::serve_standard_streams() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("spmd lsp: {error}");
            status::FAILED.into()
        }
    }
}
