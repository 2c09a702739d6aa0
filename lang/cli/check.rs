//! `spmd check`: reports errors and warnings without running.

use std::path::PathBuf;
use std::process::ExitCode;

use spmd_driver::{CheckOptions, Overlay};

use crate::report::Reporter;
use crate::status;

const EXAMPLES: &str = "\
Examples:
  spmd check heat.spmd
  spmd check --error-format json *.spmd";

/// Report errors and warnings without running
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    reporter: Reporter,

    /// The programs, each checked with what it imports
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

pub fn run(Arguments { reporter, files }: Arguments) -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    for file in files {
        let options = CheckOptions { warnings: true, ..CheckOptions::default() };
        let analysis = spmd_driver::analyse(&file, &Overlay::default(), options);
        reporter.report(&analysis.sources, &analysis.diagnostics);
        if analysis.runnable().is_none() {
            status = status::REFUSED.into();
        }
    }
    status
}
