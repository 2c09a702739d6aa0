//! `spmd completions`: prints a script that lets a shell complete spmd's commands and options.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, status};

const EXAMPLES: &str = "\
Examples:
  source <(spmd completions bash)                               In ~/.bashrc
  spmd completions zsh > ~/.zfunc/_spmd                         With ~/.zfunc in $fpath
  spmd completions fish > ~/.config/fish/completions/spmd.fish";

/// Print a script that completes spmd's commands in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    shell: Shell,
}

pub fn run(Arguments { shell }: Arguments) -> ExitCode {
    // The generator panics if a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "spmd", &mut script);
    match io::stdout().write_all(&script) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let _ = writeln!(io::stderr(), "error[io]: cannot write the script: {error}");
            status::FAILED.into()
        }
        _ => ExitCode::SUCCESS,
    }
}
