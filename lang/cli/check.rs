//! `spmd check`: reports errors and warnings without running.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use spmd_check::CheckOptions;
use spmd_driver::Purpose;
use spmd_project::{LineColumn, Runnable};
use spmd_syntax::Diagnostic;

use crate::reporter::Reporter;

const EXAMPLES: &str = "\
Examples:
  spmd check heat.spmd
  spmd check --explain-loops heat.spmd
  spmd check --error-format json *.spmd";

/// Report errors and warnings without running
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CheckArgs {
    #[command(flatten)]
    reporter: Reporter,

    /// Say of each loop whether it is vectorised on this machine, and how or why not
    #[arg(long)]
    explain_loops: bool,

    /// How many ranks to explain the loops for, since `size` is a constant to the compiler [default: one for each core]
    #[arg(short = 'n', long, value_name = "N", value_parser = spmd_driver::parse_ranks, requires = "explain_loops")]
    ranks: Option<NonZeroUsize>,

    /// Explain them for these vectors: portable, avx2 or avx512
    #[arg(long, hide = true, requires = "explain_loops")]
    target: Option<spmd_ir::Target>,

    /// The programs, each checked with what it imports
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

pub fn run(arguments: CheckArgs) -> ExitCode {
    let options = CheckOptions { warnings: true, ..CheckOptions::default() };
    let check = |file: &PathBuf| {
        arguments.reporter.with_program(file, options, |source| match arguments.explain_loops {
            true => arguments.explain(source),
            false => Ok(0),
        })
    };
    arguments.files.iter().map(check).max().unwrap_or(0).into()
}

impl CheckArgs {
    fn explain(&self, Runnable { program, sources }: Runnable) -> Result<u8, Box<Diagnostic>> {
        let ranks = self.ranks.map_or_else(spmd_run::cores, NonZeroUsize::get);
        let mut options = spmd_driver::compile_options(ranks, Purpose::Run);
        options.target = self.target.unwrap_or(options.target);
        for (span, verdict) in spmd_project::on_large_stack(|| spmd_ir::explain_loops(program, options))?? {
            let file = &sources[span.file];
            let LineColumn { line, column } = file.position(span.start);
            if crate::output::write(&format!("{}:{line}:{column}: {verdict}\n", file.name)).is_err() {
                break;
            }
        }
        Ok(0)
    }
}
