//! `spmd test`: runs `test` blocks, each at several rank counts.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use spmd_check::CheckOptions;
use spmd_check::tree::Test;
use spmd_driver::Purpose;
use spmd_project::{Overlay, Runnable, Sources};
use spmd_report::render::harmless;
use spmd_run::Outcome;
use spmd_syntax::wording::count;
use spmd_syntax::{Diagnostic, error};

use crate::output::{self, Closed};
use crate::reporter::Reporter;
use crate::{arguments, interrupt, status};

const EXAMPLES: &str = "\
Examples:
  spmd test heat.spmd               Its tests on 1, 2, 3 and 8 ranks
  spmd test -n 4,64 .               Those of every .spmd file in and below this folder
  spmd test --only halo heat.spmd   Those with \"halo\" in their names

A test is a block such as `test \"sums agree\" { assert(world.allreduce(1, SUM) == size) }`.
What it prints is shown only if it fails. A file's top-level statements are not run.";

/// How much of what a failed test printed is kept, in bytes. The end is what matters.
const MOST_OUTPUT: usize = 16 << 10;

/// Run the `test` blocks at each rank count
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct TestArgs {
    /// The rank counts, with commas between them
    #[arg(short = 'n', long, visible_alias = "np", value_name = "N,…", value_parser = spmd_driver::parse_ranks)]
    #[arg(value_delimiter = ',', default_value = "1,2,3,8", allow_negative_numbers = true)]
    ranks: Vec<NonZeroUsize>,

    /// Run only the tests whose names contain this
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,

    /// Make every send wait for its receive, as MPI is allowed to
    #[arg(long)]
    unbuffered: bool,

    /// Fail a test that runs for longer than this at one rank count
    #[arg(long, value_name = "SECONDS", value_parser = arguments::seconds, allow_negative_numbers = true)]
    timeout: Option<Duration>,

    #[command(flatten)]
    reporter: Reporter,

    /// Files, and folders to look for .spmd files in
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
}

struct Runner<'a> {
    arguments: &'a TestArgs,
    is_interrupted: Arc<AtomicBool>,
    passed: usize,
    failed: usize,
    /// Files that could not be read or compiled.
    refused: usize,
}

/// Why the remaining tests are not run.
#[derive(derive_more::From)]
enum Stop {
    Interrupted,
    Closed(Closed),
}

/// Keeps the end of what a test prints.
#[derive(Clone, Default)]
struct Captured(Arc<Mutex<Vec<u8>>>);

pub fn run(arguments: TestArgs) -> ExitCode {
    let is_interrupted = Arc::default();
    interrupt::on_ctrl_c(&is_interrupted);
    let mut runner = Runner { arguments: &arguments, is_interrupted, passed: 0, failed: 0, refused: 0 };
    match (runner.all(), &runner) {
        (Err(Stop::Interrupted), _) => status::INTERRUPTED.into(),
        (_, Runner { refused: 1.., .. }) => status::REFUSED.into(),
        (_, Runner { failed: 1.., .. }) => status::FAILED.into(),
        _ => ExitCode::SUCCESS,
    }
}

impl Runner<'_> {
    fn all(&mut self) -> Result<(), Stop> {
        for file in self.arguments.paths.iter().flat_map(|path| arguments::files(path)) {
            match file {
                Ok(path) => self.file(&path)?,
                Err(report) => self.refuse(&Sources::default(), &[*report]),
            }
        }
        let mut summary = match (self.passed, self.failed) {
            (0, 0) => "no tests were found".into(),
            (passed, failed) => format!("{passed} passed, {failed} failed"),
        };
        if self.refused > 0 {
            summary += &format!(", and {} could not be tested", count(self.refused, "file"));
        }
        Ok(output::write(&(summary + "\n"))?)
    }

    fn file(&mut self, path: &Path) -> Result<(), Stop> {
        let analysis = spmd_project::analyse(path, &Overlay::default(), CheckOptions::default());
        let Some(source) = analysis.runnable() else {
            self.refuse(&analysis.sources, &analysis.diagnostics);
            return Ok(());
        };
        let only = self.arguments.only.as_deref().unwrap_or_default();
        let mut chosen = source.program.tests.iter().filter(|test| test.name.contains(only));
        chosen.try_for_each(|test| self.test(test, source))
    }

    fn test(&mut self, test: &Test, source @ Runnable { sources, .. }: Runnable) -> Result<(), Stop> {
        let file = harmless(&sources[test.span.file].name);
        let title = format!("{file}:{} {:?}", sources.line(test.span), test.name);
        let mut has_failed = false;
        for ranks in &self.arguments.ranks {
            // A short run ends before it looks at the flag.
            if self.is_interrupted.load(Ordering::Relaxed) {
                return Err(Stop::Interrupted);
            }
            let printed = Captured::default();
            let (mut report, was_interrupted) = match self.once(test, source, ranks.get(), &printed) {
                Ok((Outcome::Abort(code), _)) => (error!("abort", "the test called `abort({code})`"), false),
                Ok((_, None)) => continue,
                Ok((outcome, Some(report))) => (report, matches!(outcome, Outcome::Interrupt(_))),
                Err(refusal) => (*refusal, false),
            };
            self.failed += usize::from(!std::mem::replace(&mut has_failed, true));
            let ranks = count(ranks.get(), "rank");
            report.message = format!("test {:?} on {ranks}: {}", test.name, report.message);
            if report.labels.is_empty() {
                report = report.label(test.span, "in this test");
            }
            output::write(&format!("FAIL {title} on {ranks}\n{}", printed.text()))?;
            self.arguments.reporter.report(sources, &[report]);
            if was_interrupted {
                return Err(Stop::Interrupted);
            }
        }
        if !has_failed {
            self.passed += 1;
            output::write(&format!("ok   {title}\n"))?;
        }
        Ok(())
    }

    /// Each run has a world of its own, and is compiled for its size.
    fn once(
        &self,
        test: &Test,
        source: Runnable,
        ranks: usize,
        printed: &Captured,
    ) -> Result<(Outcome, Option<Diagnostic>), Box<Diagnostic>> {
        let options = spmd_driver::compile_options(ranks, Purpose::Recover);
        let executable = spmd_driver::compile(source, Some(test), options, |_| ())?;
        let options = spmd_run::RunOptions {
            label: true,
            unbuffered: self.arguments.unbuffered,
            timeout: self.arguments.timeout,
            give_up: Some(interrupt::after_timeout(self.arguments.reporter)),
            interrupt: Arc::clone(&self.is_interrupted),
            stdout: Box::new(printed.clone()),
            stderr: Box::new(printed.clone()),
            ..spmd_run::RunOptions::default()
        };
        let execution = executable.run(options, None);
        let report = executable.explain(&execution);
        Ok((execution.outcome, report))
    }

    fn refuse(&mut self, sources: &Sources, reports: &[Diagnostic]) {
        self.refused += 1;
        self.arguments.reporter.report(sources, reports);
    }
}

impl Captured {
    /// Whole lines, indented.
    fn text(&self) -> String {
        let bytes = self.0.lock();
        let is_cut = bytes.len() > MOST_OUTPUT;
        let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(MOST_OUTPUT)..]);
        let lines = is_cut.then_some("…").into_iter().chain(text.lines().skip(is_cut.into()));
        lines.map(|line| format!("     {line}\n")).collect()
    }
}

impl Write for Captured {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let mut bytes = self.0.lock();
        bytes.extend_from_slice(more);
        let surplus = bytes.len().saturating_sub(2 * MOST_OUTPUT);
        bytes.drain(..surplus);
        Ok(more.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
