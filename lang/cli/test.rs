//! `spmd test`: runs `test` blocks, and programs whose output is known, each at several rank counts.

mod captured;
mod expectation;
mod junit;
mod results;
mod rules;
mod trial;

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use spmd_check::{CheckOptions, ModuleKind};
use spmd_project::{Analysis, Overlay, Runnable, Sources};
use spmd_report::render::harmless;
use spmd_syntax::Diagnostic;

use self::expectation::ExpectedOutput;
use self::results::{CaseResult, Complaint, FileResult};
use self::rules::UsageRule;
use self::trial::{TestSubject, Trial};
use crate::output::{self, Closed};
use crate::reporter::Reporter;
use crate::{arguments, interrupt, status};

const EXAMPLES: &str = "\
Examples:
  spmd test heat.spmd               Its tests on 1, 2, 3 and 8 ranks
  spmd test -n 4,64 .               Those of every .spmd file in and below this folder
  spmd test --only halo heat.spmd   Those with \"halo\" in their names
  spmd test --forbid allreduce --require MPI_Send --junit marks.xml submissions

A test is a block such as `test \"sums agree\" { assert(world.allreduce(1, SUM) == size) }`,
or a whole program NAME.spmd that has to print what NAME.out holds, given NAME.in as its input.
What a test prints is shown only if it fails. One line for each file ends the output.";

/// Run `test` blocks, and programs that have a .out file, at each rank count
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

    /// Also run each test under up to this many fixed schedules, watched for races
    #[arg(long, value_name = "N", default_value_t = 8)]
    schedules: u16,

    /// Fail a test that runs for longer than this at one rank count
    #[arg(long, value_name = "SECONDS", value_parser = arguments::seconds, allow_negative_numbers = true)]
    #[arg(default_value = "60")]
    timeout: Duration,

    /// Fail a file that uses one of these: names of the library or of MPI, or `extern`
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    forbid: Vec<String>,

    /// Fail a file that does not use each of these
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    require: Vec<String>,

    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<String>,

    #[command(flatten)]
    reporter: Reporter,

    /// Files, and folders to look for .spmd files in
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
}

struct TestRunner<'a> {
    arguments: &'a TestArgs,
    rules: Vec<UsageRule>,
    is_interrupted: Arc<AtomicBool>,
}

/// Why the remaining tests are not run.
#[derive(derive_more::From)]
enum Stop {
    Interrupted,
    Closed(Closed),
    /// The command line is wrong, or the results cannot be written.
    Refused(Box<Diagnostic>),
}

pub fn run(arguments: TestArgs) -> ExitCode {
    match TestRunner::new(&arguments).and_then(|runner| runner.all()) {
        Ok(status) => status.into(),
        Err(Stop::Interrupted) => status::INTERRUPTED.into(),
        Err(Stop::Closed(Closed)) => status::CLOSED_PIPE.into(),
        Err(Stop::Refused(report)) => arguments.reporter.fail(*report, status::REFUSED),
    }
}

impl TestRunner<'_> {
    fn new(arguments: &TestArgs) -> Result<TestRunner<'_>, Stop> {
        arguments.junit.iter().try_for_each(|path| arguments::check_writable(path))?;
        let (rules, is_interrupted) =
            (UsageRule::all(&arguments.forbid, &arguments.require)?, Arc::default());
        interrupt::on_ctrl_c(&is_interrupted);
        Ok(TestRunner { arguments, rules, is_interrupted })
    }

    /// Gives the exit status.
    fn all(&self) -> Result<u8, Stop> {
        let (mut results, mut imported, mut untested) = (Vec::new(), HashSet::new(), Vec::new());
        for file in self.arguments.paths.iter().flat_map(|path| arguments::files(path)) {
            let path = match file {
                Ok(path) => path,
                Err(report) => {
                    results.push(self.refuse("a folder".into(), &Sources::default(), &[*report]));
                    continue;
                }
            };
            let analysis = self.analyse(&path);
            imported.extend(imports(&analysis));
            let mut result = self.file(&path, &analysis)?;
            match result {
                FileResult { refusal: None, .. } if result.tests.is_empty() => {
                    untested.push((results.len(), path))
                }
                _ => self.apply_rules(&analysis, &mut result)?,
            }
            results.push(result);
        }
        // A file without tests that another imports has been judged as a part of that one.
        let mut modules = HashSet::new();
        for (position, path) in untested {
            if path.canonicalize().is_ok_and(|path| imported.contains(&path)) {
                modules.insert(results[position].name.clone());
            } else if !self.rules.is_empty() {
                self.apply_rules(&self.analyse(&path), &mut results[position])?;
            }
        }
        results.retain(|result| !modules.contains(&result.name));
        self.arguments.junit.iter().try_for_each(|path| junit::write(path, &results))?;
        output::write(&results::summary(&results))?;
        Ok(results::status(&results))
    }

    fn analyse(&self, path: &Path) -> Analysis {
        let options = CheckOptions { index: !self.rules.is_empty(), ..CheckOptions::default() };
        spmd_project::analyse(path, &Overlay::default(), options)
    }

    fn file(&self, path: &Path, analysis: &Analysis) -> Result<FileResult, Stop> {
        let name = harmless(&path.display().to_string()).replace('\n', " ");
        let Some(source) = analysis.runnable() else {
            return Ok(self.refuse(name, &analysis.sources, &analysis.diagnostics));
        };
        let main = &source.sources[analysis.modules.last().expect("a program has a main file").file];
        let expectation = match ExpectedOutput::beside(path, &main.text) {
            Ok(expectation) => expectation,
            Err(report) => return Ok(self.refuse(name, source.sources, &[*report])),
        };
        let blocks = source.program.tests.iter().map(TestSubject::Block);
        let only = self.arguments.only.as_deref().unwrap_or_default();
        let subjects = expectation.iter().map(TestSubject::Program).chain(blocks);
        let chosen = subjects.filter(|subject| subject.name().contains(only));
        let tests = chosen.map(|subject| self.test(path, source, subject)).collect::<Result<_, _>>()?;
        Ok(FileResult { name, tests, ..FileResult::default() })
    }

    fn test(&self, path: &Path, source: Runnable, subject: TestSubject) -> Result<CaseResult, Stop> {
        let (arguments, began) = (self.arguments, Instant::now());
        let failures = Trial { arguments, path, source, subject, interrupt: &self.is_interrupted }.run();
        let title = match subject {
            TestSubject::Block(test) => {
                format!(
                    "{}:{} {:?}",
                    source.sources[test.span.file].name,
                    source.sources.line(test.span),
                    test.name
                )
            }
            TestSubject::Program(expectation) => format!("{} prints {}", path.display(), expectation.name),
        };
        let (title, mut complaints) = (harmless(&title), Vec::new());
        for failure in failures {
            let (ranks, report) = (failure.ranks(), [failure.report]);
            output::write(&format!("FAIL {title} on {ranks}\n{}", failure.printed))?;
            arguments.reporter.report(source.sources, &report);
            let summary = format!("{} in {:?} on {ranks}", report[0].code, subject.name());
            complaints.push(Complaint {
                printed: failure.printed,
                ..Complaint::new(summary, source.sources, &report)
            });
        }
        if self.is_interrupted.load(Ordering::Relaxed) {
            return Err(Stop::Interrupted);
        }
        if complaints.is_empty() {
            output::write(&format!("ok   {title}\n"))?;
        }
        Ok(CaseResult { name: subject.name().into(), time: began.elapsed(), complaints })
    }

    fn apply_rules(&self, analysis: &Analysis, result: &mut FileResult) -> Result<(), Closed> {
        for rule in self.rules.iter().filter(|_| result.refusal.is_none()) {
            let mut case = CaseResult { name: rule.to_string(), ..CaseResult::default() };
            if let Some((summary, report)) = rule.breach(analysis) {
                let report = [report];
                output::write(&format!("FAIL {} {summary}\n", result.name))?;
                self.arguments.reporter.report(&analysis.sources, &report);
                case.complaints.push(Complaint::new(summary, &analysis.sources, &report));
            }
            result.rules.push(case);
        }
        Ok(())
    }

    fn refuse(&self, name: String, sources: &Sources, reports: &[Diagnostic]) -> FileResult {
        self.arguments.reporter.report(sources, reports);
        FileResult { name, refusal: Some(Complaint::refusal(sources, reports)), ..FileResult::default() }
    }
}

/// The user's files that a program imports.
fn imports(Analysis { modules, sources, .. }: &Analysis) -> impl Iterator<Item = PathBuf> {
    let own = modules.iter().rev().skip(1).filter(|module| module.kind == ModuleKind::User);
    own.filter_map(|module| sources[module.file].path.as_ref()?.canonicalize().ok())
}
