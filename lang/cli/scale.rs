//! `spmd scale`: runs a program at several rank counts, and gives its speed-up and efficiency.

use std::ffi::{OsStr, OsString};
use std::io;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use clap::ValueHint;
use spmd_check::CheckOptions;
use spmd_driver::{Executable, Purpose};
use spmd_files::plot::{self, Axes, Captions};
use spmd_project::Runnable;
use spmd_run::{Machine, Outcome, RunOptions, Simulation};
use spmd_syntax::Diagnostic;
use spmd_syntax::wording::count;

use crate::arguments::{self, MACHINE_HELP, check_writable, misplaced_option, named_machine};
use crate::reporter::Reporter;
use crate::{interrupt, output, status};

const EXAMPLES: &str = "\
Examples:
  spmd scale -n 1,2,4 heat.spmd                                   On this machine's cores
  spmd scale -n 1,4,16,64 --machine ethernet heat.spmd 2000 50    On a simulated cluster, with arguments
  spmd scale --machine infiniband --plot speedup.png heat.spmd    With a picture";

/// Time a program at each rank count, and print its speed-up and efficiency
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "spmd scale [-n N,…] [OPTIONS] FILE [ARGS]...")]
pub struct ScaleArgs {
    /// The rank counts, with commas between them; the others are compared with the first
    #[arg(short = 'n', long, visible_alias = "np", value_name = "N,…", value_parser = spmd_driver::parse_ranks)]
    #[arg(value_delimiter = ',', default_value = "1,2,4,8", allow_negative_numbers = true)]
    ranks: Vec<NonZeroUsize>,

    #[arg(long, value_name = "SPEC", help = MACHINE_HELP, value_parser = named_machine)]
    machine: Option<(String, Machine)>,

    /// Run so often at each count, and take the median
    #[arg(long, value_name = "N", default_value = "1", value_parser = arguments::count, allow_negative_numbers = true)]
    runs: NonZeroUsize,

    /// Write the table as CSV
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    csv: Option<String>,

    /// Draw the speed-up, as .png or .svg
    #[arg(long, value_name = "FILE", value_parser = picture, value_hint = ValueHint::FilePath)]
    plot: Option<String>,

    #[command(flatten)]
    reporter: Reporter,

    /// The program, and then its arguments: everything after FILE goes to the program
    #[arg(value_name = "FILE", required = true, trailing_var_arg = true, value_hint = ValueHint::FilePath)]
    program: Vec<OsString>,
}

struct Measurement {
    ranks: usize,
    time: Duration,
    speedup: f64,
    efficiency: f64,
}

/// What all runs have in common.
struct Setting {
    args: Vec<String>,
    input: spmd_driver::Replay,
    interrupt: Arc<AtomicBool>,
}

pub fn run(arguments: ScaleArgs) -> ExitCode {
    crate::allocator::prepare_report(arguments.reporter);
    let file = Path::new(&arguments.program[0]);
    arguments.reporter.with_program(file, CheckOptions::RUN, |source| arguments.measure(source)).into()
}

impl ScaleArgs {
    fn measure(&self, source: Runnable) -> Result<u8, Box<Diagnostic>> {
        self.csv.iter().chain(&self.plot).try_for_each(|path| check_writable(path))?;
        let setting = Setting {
            args: arguments::texts(&self.program[1..])?,
            input: spmd_driver::Replay::new(std::io::stdin()),
            interrupt: Arc::default(),
        };
        interrupt::on_ctrl_c(&setting.interrupt);
        let mut table = Vec::<Measurement>::new();
        for ranks in self.ranks.iter().map(|ranks| ranks.get()) {
            let executable = spmd_driver::compile(
                source,
                None,
                spmd_driver::compile_options(ranks, Purpose::Run),
                |_| (),
            )?;
            if table.is_empty() && !executable.reads_args {
                self.reporter.report(source.sources, misplaced_option("scale", &setting.args).as_slice());
            }
            let times = (0..self.runs.get()).map(|_| self.time(&executable, ranks, &setting));
            let time = match times.collect() {
                Ok(times) => median(times),
                Err(status) => return Ok(status),
            };
            let (first_ranks, first_time) =
                table.first().map_or((ranks, time), |first| (first.ranks, first.time));
            if time.is_zero() && !first_time.is_zero() {
                let message =
                    format!("on {} the program takes no time, so it has no speed-up", count(ranks, "rank"));
                let help = "give the machine a latency, or a `compute` above 0";
                return Err(Diagnostic::error("invalid-argument", message).help(help).into());
            }
            let speedup = if first_time == time { 1.0 } else { first_time.div_duration_f64(time) };
            let row =
                Measurement { ranks, time, speedup, efficiency: speedup * first_ranks as f64 / ranks as f64 };
            let heading = if table.is_empty() { "     ranks       time   speed-up efficiency\n" } else { "" };
            let (time, percent, cores) = (spmd_report::time(time), 100.0 * row.efficiency, spmd_run::cores());
            let remark = (self.machine.is_none() && ranks > cores)
                .then(|| format!("  more ranks than the {}", count(cores, "core")));
            let line = format!(
                "{heading}{ranks:>10} {time:>10} {speedup:>10.2} {percent:>9.0}%{}\n",
                remark.unwrap_or_default()
            );
            if output::write(&line).is_err() {
                return Ok(status::CLOSED_PIPE);
            }
            table.push(row);
        }
        let failures = Vec::from_iter([self.write_csv(&table), self.draw(table)].into_iter().flatten());
        self.reporter.report(source.sources, &failures);
        Ok(if failures.is_empty() { 0 } else { status::FAILED })
    }

    /// Until the last rank's end. A run that fails is reported, and gives the exit status.
    fn time(&self, executable: &Executable, ranks: usize, setting: &Setting) -> Result<Duration, u8> {
        let last_end = Arc::<AtomicU64>::default();
        let options = RunOptions {
            args: setting.args.clone(),
            simulation: self.machine.as_ref().map(|&(_, machine)| Simulation::new(machine)),
            last_end: Some(Arc::clone(&last_end)),
            interrupt: Arc::clone(&setting.interrupt),
            stdin: Box::new(setting.input.clone()),
            stdout: Box::new(io::sink()),
            stderr: Box::new(io::sink()),
            ..RunOptions::default()
        };
        let execution = executable.run(options, None);
        if execution.outcome == Outcome::Success {
            return Ok(Duration::from_nanos(last_end.load(Relaxed)));
        }
        let aborted = || Diagnostic::error("abort", "the program called `abort`, so it has no time");
        let report = executable
            .explain(&execution)
            .unwrap_or_else(aborted)
            .note(format!("this was on {}", count(ranks, "rank")));
        self.reporter.report(executable.source_map().sources, &[report]);
        Err(status::of(&execution).max(status::FAILED))
    }

    fn write_csv(&self, table: &[Measurement]) -> Option<Diagnostic> {
        let row = |Measurement { ranks, time, speedup, efficiency }: &_| {
            format!("{ranks},{},{speedup:.6},{efficiency:.6}\n", time.as_secs_f64())
        };
        let text = format!("ranks,seconds,speedup,efficiency\n{}", String::from_iter(table.iter().map(row)));
        Some(Diagnostic::error(
            "io",
            spmd_files::replace_file(Path::new(self.csv.as_ref()?), &text).err()?.message,
        ))
    }

    fn draw(&self, mut table: Vec<Measurement>) -> Option<Diagnostic> {
        let (path, first) = (self.plot.as_ref()?, table[0].ranks);
        table.sort_by_key(|row| row.ranks);
        let ranks = Vec::from_iter(table.iter().map(|row| row.ranks as f64));
        let speedups = Vec::from_iter(table.iter().map(|row| row.speedup));
        let ideal = Vec::from_iter(ranks.iter().map(|ranks| ranks / first as f64));
        let (place, label) = match &self.machine {
            Some((name, _)) => (name.clone(), "predicted"),
            None => (count(spmd_run::cores(), "core"), "measured"),
        };
        let title = format!("{} on {place}", self.program.join(OsStr::new(" ")).display());
        let captions = Captions {
            title: &title,
            x_label: "ranks",
            y_label: &format!("speed-up over {}", count(first, "rank")),
        };
        let is_wide = ranks[ranks.len() - 1] > 16.0 * ranks[0];
        let axes = Axes { captions, log_x: is_wide, log_y: is_wide, x_ticks: &ranks };
        let drawn = plot::lines(path, &ranks, &[&speedups, &ideal], &[label, "ideal"], axes, true);
        Some(Diagnostic::error("io", drawn.err()?.message))
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2
}

fn picture(path: &str) -> Result<String, &'static str> {
    let is_picture = [".png", ".svg"].iter().any(|extension| path.to_ascii_lowercase().ends_with(extension));
    is_picture.then(|| path.into()).ok_or("its name has to end in .png or .svg")
}
