//! `spmd completions`: prints a script that lets a shell complete spmd's commands and options.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, output};

const EXAMPLES: &str = "\
Examples:
  source <(spmd completions bash)                               In ~/.bashrc
  spmd completions zsh > ~/.zfunc/_spmd                         With ~/.zfunc in $fpath
  spmd completions fish > ~/.config/fish/completions/spmd.fish";

/// Print a script that completes spmd's commands in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CompletionsArgs {
    shell: Shell,
}

pub fn run(CompletionsArgs { shell }: CompletionsArgs) -> ExitCode {
    // The generator panics if a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "spmd", &mut script);
    let (Ok(()) | Err(output::Closed)) = output::write(&String::from_utf8_lossy(&script));
    ExitCode::SUCCESS
}
