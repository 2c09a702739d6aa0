//! `spmd run`: compiles a program and runs it on some ranks.

pub mod cluster;
pub mod test_choice;
mod timing;

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::ValueHint;
use spmd_check::CheckOptions;
use spmd_driver::{Executable, Purpose};
use spmd_observe::Interleaving;
use spmd_os::Signal;
use spmd_project::Runnable;
use spmd_run::cluster::Job;
use spmd_run::{Machine, Simulation};
use spmd_syntax::Diagnostic;

use crate::arguments::{MACHINE_HELP, misplaced_option, seconds, texts, workers};
use crate::reporter::Reporter;
use crate::{interrupt, status};

const EXAMPLES: &str = "\
Examples:
  spmd run ring.spmd                          One rank for each core
  spmd run -n 1000 ring.spmd                  Any number of ranks works on any machine
  spmd run -n 4 --ordered --label ring.spmd   The same output every time, marked by rank
  spmd run -n 8 heat.spmd 512 2000            The program's `args` are [\"512\", \"2000\"]
  spmd run -n 64 --machine ideal heat.spmd    With the times of a simulated cluster
  mpiexec -n 64 spmd run heat.spmd            On a cluster, through its MPI library
  mpiexec -n 4 spmd run -n 256 heat.spmd      The same with 64 ranks in each process";

/// Compile a program and run it on some ranks
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "spmd run [-n N] [OPTIONS] FILE [ARGS]...")]
pub struct RunArgs {
    /// How many ranks to run, also written -np [default: one for each core, or for each process of a launcher]
    #[arg(short = 'n', long, visible_alias = "np", value_name = "N", value_parser = spmd_driver::parse_ranks, allow_negative_numbers = true)]
    ranks: Option<NonZeroUsize>,

    /// Start each line of output with the rank that it came from
    #[arg(long)]
    label: bool,

    /// Hold the output to the end, then print it rank by rank
    #[arg(long)]
    ordered: bool,

    /// Make every send wait for its receive, as MPI is allowed to
    #[arg(long)]
    unbuffered: bool,

    /// How many threads run the ranks [default: one for each core]
    #[arg(long, value_name = "W", value_parser = workers, allow_negative_numbers = true)]
    workers: Option<NonZeroUsize>,

    /// Use one worker and the schedule that this number fixes, and look for races
    #[arg(long, value_name = "S", conflicts_with = "workers")]
    schedule: Option<Interleaving>,

    #[arg(long, value_name = "SPEC", conflicts_with_all = ["workers", "schedule"], help = MACHINE_HELP)]
    machine: Option<Machine>,

    /// Run the `test` block with this name, or on this line, in place of the top-level statements
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    test: Option<String>,

    /// Stop after this long, show where every rank is, and exit with 124
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    timeout: Option<Duration>,

    #[command(flatten)]
    timing: timing::TimingArgs,

    #[command(flatten)]
    reporter: Reporter,

    /// Print the program's IR
    #[arg(long, hide = true)]
    print_ir: bool,

    /// Turn the optimiser's passes off
    #[arg(long, hide = true)]
    no_optimise: bool,

    /// Use these vectors in place of the machine's widest: portable, avx2 or avx512
    #[arg(long, hide = true, value_parser = spmd_driver::parse_target)]
    target: Option<spmd_ir::Target>,

    /// The program, and then its arguments: everything after FILE goes to the program
    // These are one list because clap stops looking for options only once a trailing list has begun.
    #[arg(value_name = "FILE", required = true, trailing_var_arg = true, value_hint = ValueHint::FilePath)]
    program: Vec<OsString>,
}

pub fn run(arguments: RunArgs) -> ExitCode {
    crate::allocator::prepare_report(arguments.reporter);
    let file = Path::new(&arguments.program[0]);
    arguments
        .reporter
        .with_program(file, CheckOptions::RUN, |source| {
            Ok(arguments.execute(arguments.prepare(source, None)?, None))
        })
        .into()
}

/// A program that is ready to run.
struct PreparedRun<'a> {
    executable: Executable<'a>,
    options: spmd_run::RunOptions,
    instruments: timing::Instruments,
}

impl RunArgs {
    /// In a job, for this process's share of the ranks.
    fn prepare<'a>(
        &self,
        source: Runnable<'a>,
        job: Option<&Job>,
    ) -> Result<PreparedRun<'a>, Box<Diagnostic>> {
        let mut options = self.options(job)?;
        let instruments = self.timing.prepare(&mut options, job)?;
        Ok(PreparedRun { executable: self.compile(source, options.ranks)?, options, instruments })
    }

    /// Gives the exit status. In a job only the first process reports, and only its status counts.
    fn execute(
        &self,
        PreparedRun { executable, options, instruments }: PreparedRun,
        job: Option<&Arc<Job>>,
    ) -> u8 {
        let map = executable.source_map();
        let report = |reports: &[Diagnostic]| self.reporter.report(map.sources, reports);
        if !options.args.is_empty() && !executable.reads_args && job.is_none_or(|job| job.process() == 0) {
            report(misplaced_option("run", &options.args).as_slice());
        }
        let execution = match job {
            None => {
                interrupt::on_ctrl_c(&options.interrupt);
                interrupt::on_termination(&[Signal::Terminate], &options.interrupt);
                Some(executable.run(options, self.schedule.as_ref()))
            }
            Some(job) => {
                // Launchers pass Ctrl-C on as either.
                interrupt::on_termination(&[Signal::Interrupt, Signal::Terminate], &options.interrupt);
                instruments.start(job);
                executable.run_in(job, options)
            }
        };
        report(self.timing.write_perf_map(map).as_slice());
        let readings = instruments.read(map, job.map(Arc::as_ref));
        let Some(execution) = execution else { return 0 };
        let (failure, status) = (executable.explain(&execution), status::of(&execution));
        report(failure.as_slice());
        let (title, ending) = (self.program.join(OsStr::new(" ")), (&execution.outcome, failure.as_ref()));
        let remarks = self.timing.present(map, readings, title.display().to_string(), ending);
        report(&remarks);
        if status == 0 && remarks.iter().any(Diagnostic::is_error) { status::FAILED } else { status }
    }

    fn options(&self, job: Option<&Job>) -> Result<spmd_run::RunOptions, Box<Diagnostic>> {
        Ok(spmd_run::RunOptions {
            ranks: self
                .ranks
                .map_or_else(|| job.map_or_else(spmd_run::cores, Job::processes), NonZeroUsize::get),
            workers: self
                .workers
                .map_or_else(|| job.map_or_else(spmd_run::cores, Job::cores), NonZeroUsize::get),
            args: texts(&self.program[1..])?,
            label: self.label,
            ordered: self.ordered,
            unbuffered: self.unbuffered,
            timeout: self.timeout,
            simulation: self.machine.map(Simulation::new),
            has_terminal: std::io::IsTerminal::is_terminal(&std::io::stderr()),
            give_up: Some(interrupt::after_timeout(self.reporter)),
            ..spmd_run::RunOptions::default()
        })
    }

    fn compile<'a>(&self, source: Runnable<'a>, ranks: usize) -> Result<Executable<'a>, Box<Diagnostic>> {
        let purpose = if self.schedule.is_some() { Purpose::FindRaces } else { Purpose::Run };
        let mut options = spmd_driver::compile_options(ranks, purpose);
        (options.optimises, options.profiles) = (!self.no_optimise, self.timing.profile.is_some());
        options.target = self.target.map_or(options.target, |target| target.min(options.target));
        let test = self.test.as_ref().map(|choice| test_choice::find(choice, source)).transpose()?;
        spmd_driver::compile(source, test, options, |ir| {
            if self.print_ir {
                crate::output::write_error(&format!("{ir}\n"));
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Command;

    fn parse(line: &str) -> RunArgs {
        match crate::arguments::parse(line.split(' ').map(OsString::from).collect()).unwrap().command {
            Some(Command::Run(arguments)) => arguments,
            _ => panic!("{line} is not a run"),
        }
    }

    #[test]
    fn everything_after_the_file_goes_to_the_program() {
        let arguments = parse("spmd run --timeout 2 --label -np 3 a.spmd --ordered -np -- -n --help");
        assert_eq!(arguments.ranks, NonZeroUsize::new(3));
        assert_eq!(arguments.timeout, Some(Duration::from_secs(2)));
        assert!(arguments.label && !arguments.ordered);
        assert_eq!(arguments.program, ["a.spmd", "--ordered", "-np", "--", "-n", "--help"]);
    }
}
