//! `spmd check`: reports errors and warnings without running.

use std::path::PathBuf;
use std::process::ExitCode;

use spmd_check::CheckOptions;

use crate::reporter::Reporter;

const EXAMPLES: &str = "\
Examples:
  spmd check heat.spmd
  spmd check --error-format json *.spmd";

/// Report errors and warnings without running
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CheckArgs {
    #[command(flatten)]
    reporter: Reporter,

    /// The programs, each checked with what it imports
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

pub fn run(CheckArgs { reporter, files }: CheckArgs) -> ExitCode {
    let options = CheckOptions { warnings: true, ..CheckOptions::default() };
    let statuses = files.iter().map(|file| reporter.with_program(file, options, |_| Ok(0)));
    statuses.max().unwrap_or(0).into()
}
