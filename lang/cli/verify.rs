//! `spmd verify`: runs a program and its tests under many schedules, and says what was found or how much was checked.

use std::ffi::OsString;
use std::io;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use clap::ValueHint;
use spmd_check::CheckOptions;
use spmd_check::tree::{Body, ExprKind, Program, Test};
use spmd_driver::verify::{Budget, Finding, SearchEnd, Verification};
use spmd_driver::{Executable, Execution, Purpose, Replay};
use spmd_project::Runnable;
use spmd_run::Outcome;
use spmd_syntax::Diagnostic;
use spmd_syntax::wording::count;

use crate::reporter::Reporter;
use crate::rerun::Rerun;
use crate::{arguments, interrupt, output, status};

const EXAMPLES: &str = "\
Examples:
  spmd verify -n 4 queue.spmd                Look for races, and for orders in which it fails
  spmd verify -n 4 --unbuffered ring.spmd    Fail on the deadlocks that it would risk in C
  spmd verify -n 8 --runs 1 heat.spmd 512    One run, checked for races

The file's `test` blocks are verified after its top-level statements, each with a budget of its own.

Exit status: 0 if nothing is found, 1 for a finding, 124 for a run that does not end.";

/// How many schedules are tried with unbuffered sends, after nothing has been found.
const UNBUFFERED_RUNS: u64 = 16;

/// Run a program and its tests under many schedules, looking for races and for failures that depend on timing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "spmd verify [-n N] [OPTIONS] FILE [ARGS]...")]
pub struct VerifyArgs {
    /// How many ranks to run, also written -np [default: one for each core]
    #[arg(short = 'n', long, visible_alias = "np", value_name = "N", value_parser = spmd_driver::parse_ranks, allow_negative_numbers = true)]
    ranks: Option<NonZeroUsize>,

    /// Make every send wait for its receive, as MPI is allowed to
    #[arg(long)]
    unbuffered: bool,

    /// Make at most this many runs
    #[arg(long, value_name = "N", value_parser = arguments::count, allow_negative_numbers = true)]
    runs: Option<NonZeroUsize>,

    /// The time for all runs of the program, or of one test [default: 10; with --runs, 10 for each]
    #[arg(long, value_name = "SECONDS", value_parser = arguments::seconds, allow_negative_numbers = true)]
    timeout: Option<Duration>,

    #[command(flatten)]
    reporter: Reporter,

    /// The program, and then its arguments: everything after FILE goes to the program
    #[arg(value_name = "FILE", required = true, trailing_var_arg = true, value_hint = ValueHint::FilePath)]
    program: Vec<OsString>,
}

pub fn run(arguments: VerifyArgs) -> ExitCode {
    crate::allocator::prepare_report(arguments.reporter);
    let file = Path::new(&arguments.program[0]);
    arguments.reporter.with_program(file, CheckOptions::default(), |source| arguments.verify(source)).into()
}

/// Verifies the top-level statements, or one test.
struct Verifier<'a> {
    arguments: &'a VerifyArgs,
    source: Runnable<'a>,
    test: Option<&'a Test>,
    executable: Executable<'a>,
    args: &'a [String],
    input: Replay,
    interrupt: &'a Arc<AtomicBool>,
}

impl VerifyArgs {
    fn verify(&self, source @ Runnable { program, sources }: Runnable) -> Result<u8, Box<Diagnostic>> {
        // `None` stands for the top-level statements.
        let top_level = has_statements(program).then_some(None);
        let subjects = Vec::from_iter(top_level.into_iter().chain(program.tests.iter().map(Some)));
        if subjects.is_empty() {
            let message =
                "there is nothing to verify: the file has no top-level statement and no `test` block";
            let help = "verify a program that imports this file, or add a `test` that calls its functions";
            return Err(Diagnostic::error("invalid-argument", message).help(help).into());
        }
        let (args, is_interrupted) = (arguments::texts(&self.program[1..])?, Arc::default());
        let options = spmd_driver::compile_options(self.ranks(), Purpose::FindRaces);
        for (position, test) in subjects.into_iter().enumerate() {
            let executable = spmd_driver::compile(source, test, options, |_| ())?;
            if position == 0 {
                if !executable.reads_args {
                    self.reporter.report(sources, arguments::misplaced_option("verify", &args).as_slice());
                }
                interrupt::on_ctrl_c(&is_interrupted);
            }
            let (input, interrupt) = (Replay::new(io::stdin()), &is_interrupted);
            let verifier =
                Verifier { arguments: self, source, test, executable, args: &args, input, interrupt };
            if let status @ 1.. = verifier.verify() {
                return Ok(status);
            }
        }
        Ok(0)
    }

    fn ranks(&self) -> usize {
        self.ranks.map_or_else(spmd_run::cores, NonZeroUsize::get)
    }
}

impl Verifier<'_> {
    /// Says what was found, and gives the exit status.
    fn verify(&self) -> u8 {
        let VerifyArgs { unbuffered, runs, timeout, reporter, .. } = *self.arguments;
        let budget = Budget { runs: runs.map(|runs| runs.get() as u64), time: timeout };
        let verdict = self.search(unbuffered, budget);
        let (extent, status) = match &verdict.conclusion {
            SearchEnd::Found(finding) => {
                reporter.report(self.source.sources, &[self.explain(finding, unbuffered, verdict.runs)]);
                return if finding.run.has_timed_out() { status::TIMED_OUT } else { status::FAILED };
            }
            SearchEnd::Exhausted => {
                ("That is all of them: every order of messages, locks and atomics that can matter.", 0)
            }
            SearchEnd::Spent { cut_short: false } => {
                ("Other schedules were not tried; `--runs` and `--timeout` set the budget.", 0)
            }
            SearchEnd::Spent { cut_short: true } => (
                "One more did not end in the time left, and others were not tried; `--timeout` allows more.",
                0,
            ),
            SearchEnd::Interrupted => ("It was interrupted before the others.", status::INTERRUPTED),
        };
        let (runs, ranks) = (count(verdict.runs, "run"), count(self.arguments.ranks(), "rank"));
        let of = self.test.map(|test| format!(" of test {:?}", test.name)).unwrap_or_default();
        let _ = output::write(&format!("No race or failure in {runs}{of} on {ranks}. {extent}\n"));
        if status == 0 && !unbuffered { self.try_unbuffered(budget) } else { status }
    }

    /// Warns if the program has got through only because its sends did not wait.
    fn try_unbuffered(&self, Budget { runs, time }: Budget) -> u8 {
        let runs = runs.map_or(UNBUFFERED_RUNS, |runs| runs.min(UNBUFFERED_RUNS));
        match self.search(true, Budget { runs: Some(runs), time }).conclusion {
            SearchEnd::Found(finding) if matches!(finding.run.outcome, Outcome::Deadlock(_)) => {
                let deadlock = self.explain(&finding, true, 0);
                let message = "with unbuffered sends it would deadlock, as the same program in C may";
                let Diagnostic { labels, notes, help, .. } = deadlock;
                let warning =
                    Diagnostic { labels, notes, help, ..Diagnostic::warning(deadlock.code, message) };
                self.arguments.reporter.report(self.source.sources, &[warning]);
                0
            }
            SearchEnd::Interrupted => status::INTERRUPTED,
            _ => 0,
        }
    }

    fn search(&self, unbuffered: bool, budget: Budget) -> Verification {
        let options = || spmd_run::RunOptions {
            args: self.args.into(),
            unbuffered,
            interrupt: Arc::clone(self.interrupt),
            stdin: Box::new(self.input.clone()),
            stdout: Box::new(io::sink()),
            stderr: Box::new(io::sink()),
            ..Default::default()
        };
        spmd_driver::verify::verify(&self.executable, budget, options, Execution::is_success)
    }

    fn explain(&self, finding: &Finding, unbuffered: bool, good_runs: u64) -> Diagnostic {
        let aborted = || format!("the program calls `abort({})`", status::of(&finding.run));
        let mut report =
            self.executable.explain(&finding.run).unwrap_or_else(|| Diagnostic::error("abort", aborted()));
        if report.code == "timeout" {
            report.message =
                format!("a run did not end in {:.1} s, so it is not verified", finding.limit.as_secs_f64());
        }
        if let Some(test) = self.test {
            let line = self.source.sources.line(test.span);
            report.notes.push(format!("this is in test {:?}, on line {line}", test.name));
        }
        if good_runs > 0 {
            report.notes.push(format!("this was run {}; nothing went wrong before it", good_runs + 1));
        }
        let (ranks, words) = (self.arguments.ranks(), &self.arguments.program);
        let Verifier { source, test, .. } = *self;
        Rerun { source, test, ranks, unbuffered, words, reads_input: self.input.is_read() }
            .advise(&mut report, finding);
        report
    }
}

fn has_statements(program: &Program) -> bool {
    let Body::Code(body) = &program.functions[program.main].body else { return false };
    !matches!(&body.kind, ExprKind::Block(statements) if statements.is_empty())
}
