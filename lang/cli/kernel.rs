//! `spmd kernel`: the prompt as a Jupyter kernel.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use spmd_run::{Machine, RunOptions, Simulation};
use spmd_syntax::Diagnostic;

use crate::arguments::{MACHINE_HELP, named_machine};
use crate::repl::DEFAULT_RANKS;
use crate::reporter::Reporter;
use crate::{interrupt, output, status};

const EXAMPLES: &str = "\
Examples:
  spmd kernel --install                    Jupyter then offers spmd notebooks, on 4 ranks
  spmd kernel --install -n 16              On 16
  spmd kernel --install --prefix .venv     Only for the Jupyter of this environment";

/// Register spmd with Jupyter, or be the kernel of a notebook
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct KernelArgs {
    /// Register the kernel, with the options that are given here
    #[arg(long)]
    install: bool,

    /// Register it in this Python environment [default: for this user]
    #[arg(long, value_name = "FOLDER", conflicts_with = "connection_file")]
    prefix: Option<PathBuf>,

    /// How many ranks a notebook starts with
    #[arg(short = 'n', long, visible_alias = "np", value_name = "N", value_parser = spmd_driver::parse_ranks)]
    #[arg(default_value_t = DEFAULT_RANKS, allow_negative_numbers = true)]
    ranks: NonZeroUsize,

    #[arg(long, value_name = "SPEC", help = MACHINE_HELP, value_parser = named_machine)]
    machine: Option<(String, Machine)>,

    /// Make every send wait for its receive, as MPI is allowed to
    #[arg(long)]
    unbuffered: bool,

    /// Where to listen; Jupyter gives it
    #[arg(required_unless_present = "install", conflicts_with = "install")]
    connection_file: Option<PathBuf>,
}

pub fn run(arguments: KernelArgs) -> ExitCode {
    let (machine, unbuffered) =
        (arguments.machine.as_ref().map(|(_, machine)| *machine), arguments.unbuffered);
    let options =
        move || RunOptions { unbuffered, simulation: machine.map(Simulation::new), ..RunOptions::default() };
    let done = match &arguments.connection_file {
        None => arguments.install(),
        Some(file) => {
            let is_interrupted = Arc::default();
            interrupt::on_ctrl_c(&is_interrupted);
            spmd_kernel::serve(file, arguments.ranks.get(), is_interrupted, options)
        }
    };
    done.map_or_else(|report| Reporter::default().fail(*report, status::FAILED), |()| ExitCode::SUCCESS)
}

impl KernelArgs {
    fn install(&self) -> Result<(), Box<Diagnostic>> {
        let mut options = vec![format!("--ranks={}", self.ranks)];
        options.extend(self.machine.iter().map(|(spec, _)| format!("--machine={spec}")));
        options.extend(self.unbuffered.then(|| "--unbuffered".into()));
        let folder = spmd_kernel::install(&options, self.prefix.as_deref())?;
        let _ = output::write(&format!("Jupyter now has the kernel `spmd`, in {}\n", folder.display()));
        Ok(())
    }
}
