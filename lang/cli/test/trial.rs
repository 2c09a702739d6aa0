//! Runs one test at each rank count: once freely, and then under fixed schedules.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use spmd_check::tree::Test;
use spmd_driver::verify::{Budget, SearchEnd, verify};
use spmd_driver::{Executable, Execution, Purpose};
use spmd_project::Runnable;
use spmd_run::{Outcome, RunOptions};
use spmd_syntax::wording::{count, series};
use spmd_syntax::{Diagnostic, error};

use super::TestArgs;
use super::captured::{Head, Tail};
use super::expectation::ExpectedOutput;
use crate::interrupt;
use crate::rerun::Rerun;

/// Each schedule is allowed the time of the free run, or this if it is longer. A search that runs out finds nothing.
const SCHEDULE_TIME: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub enum TestSubject<'a> {
    Block(&'a Test),
    Program(&'a ExpectedOutput),
}

pub struct Trial<'a> {
    pub arguments: &'a TestArgs,
    pub path: &'a Path,
    pub source: Runnable<'a>,
    pub subject: TestSubject<'a>,
    pub interrupt: &'a Arc<AtomicBool>,
}

/// One way in which a test fails.
pub struct TestFailure {
    /// The report, and what was printed, are those of the first.
    counts: Vec<usize>,
    pub report: Diagnostic,
    pub printed: String,
}

/// The streams of one run.
#[derive(Clone)]
struct Printed {
    shown: Tail,
    compared: Head,
}

impl<'a> TestSubject<'a> {
    pub fn name(self) -> &'a str {
        match self {
            TestSubject::Block(test) => &test.name,
            TestSubject::Program(expectation) => &expectation.name,
        }
    }

    fn block(self) -> Option<&'a Test> {
        if let TestSubject::Block(test) = self { Some(test) } else { None }
    }

    fn expectation(self) -> Option<&'a ExpectedOutput> {
        if let TestSubject::Program(expectation) = self { Some(expectation) } else { None }
    }
}

impl TestFailure {
    /// As in `2, 3 and 8 ranks`.
    pub fn ranks(&self) -> String {
        match self.counts[..] {
            [only] => count(only, "rank"),
            _ => format!("{} ranks", series(&self.counts, "and")),
        }
    }

    fn is_like(&self, other: &TestFailure) -> bool {
        let [this, that] =
            [self, other].map(|each| (each.report.code, each.report.labels.first().map(|label| label.span)));
        this == that
    }
}

impl Trial<'_> {
    pub fn run(&self) -> Vec<TestFailure> {
        let own = self.subject.expectation().and_then(|expectation| expectation.ranks.as_ref());
        let mut failures = Vec::<TestFailure>::new();
        for ranks in own.unwrap_or(&self.arguments.ranks) {
            // A short run ends before it looks at the flag. After one time-out, more would only cost time.
            if self.interrupt.load(Ordering::Relaxed)
                || failures.iter().any(|each| each.report.code == "timeout")
            {
                break;
            }
            let Err(failure) = self.at(ranks.get()) else { continue };
            match failures.iter_mut().find(|earlier| earlier.is_like(&failure)) {
                Some(earlier) => earlier.counts.push(ranks.get()),
                None => failures.push(*failure),
            }
        }
        failures
    }

    fn at(&self, ranks: usize) -> Result<(), Box<TestFailure>> {
        let (executable, printed) = (self.compile(ranks, Purpose::Recover)?, self.streams());
        let options = RunOptions {
            timeout: Some(self.arguments.timeout),
            give_up: Some(interrupt::after_timeout(self.arguments.reporter)),
            ..self.options(&printed)
        };
        let began = Instant::now();
        self.judge(ranks, &executable, &executable.run(options, None), &printed)?;
        self.search(ranks, began.elapsed().max(SCHEDULE_TIME))
    }

    /// Looks for a schedule under which a test that has just passed would not.
    fn search(&self, ranks: usize, time_of_each: Duration) -> Result<(), Box<TestFailure>> {
        let TestArgs { schedules: schedules @ 1.., unbuffered, .. } = *self.arguments else { return Ok(()) };
        let (executable, printed) = (self.compile(ranks, Purpose::FindRaces)?, RefCell::new(self.streams()));
        let budget = Budget { runs: Some(schedules.into()), time: Some(time_of_each * schedules.into()) };
        let options = || {
            printed.replace(self.streams());
            self.options(&printed.borrow())
        };
        let mut latest = Ok(());
        let is_right = |run: &Execution| {
            latest = self.judge(ranks, &executable, run, &printed.borrow());
            latest.is_ok()
        };
        match (verify(&executable, budget, options, is_right).conclusion, latest) {
            (SearchEnd::Found(finding), Err(mut failure)) if !finding.run.has_timed_out() => {
                let expectation = self.subject.expectation();
                let args = expectation.iter().flat_map(|each| &each.args).map(OsString::from);
                let words = &Vec::from_iter([self.path.into()].into_iter().chain(args));
                let reads_input = expectation.is_some_and(|each| !each.input.is_empty());
                failure
                    .report
                    .notes
                    .push("another run passed, so this depends on the order in which the ranks act".into());
                Rerun {
                    source: self.source,
                    test: self.subject.block(),
                    ranks,
                    unbuffered,
                    words,
                    reads_input,
                }
                .advise(&mut failure.report, &finding);
                Err(failure)
            }
            _ => Ok(()),
        }
    }

    /// Each run has a world of its own, and is compiled for its size.
    fn compile(&self, ranks: usize, purpose: Purpose) -> Result<Executable<'_>, Box<TestFailure>> {
        // The process outlasts every run.
        let options = spmd_ir::Options { keeps_roots: true, ..spmd_driver::compile_options(ranks, purpose) };
        spmd_driver::compile(self.source, self.subject.block(), options, |_| ())
            .map_err(|refusal| self.failure(ranks, *refusal, String::new()))
    }

    fn streams(&self) -> Printed {
        let length = self.subject.expectation().map_or(0, |expectation| expectation.output.len());
        Printed { shown: Tail::default(), compared: Head::beyond(length) }
    }

    fn options(&self, printed: &Printed) -> RunOptions {
        let options = RunOptions {
            label: true,
            unbuffered: self.arguments.unbuffered,
            interrupt: Arc::clone(self.interrupt),
            stdout: Box::new(printed.shown.clone()),
            stderr: Box::new(printed.shown.clone()),
            ..RunOptions::default()
        };
        let TestSubject::Program(expectation) = self.subject else { return options };
        RunOptions {
            ordered: true,
            label: expectation.is_labelled,
            args: expectation.args.clone(),
            stdin: Box::new(Cursor::new(Arc::clone(&expectation.input))),
            stdout: Box::new(printed.compared.clone()),
            ..options
        }
    }

    fn judge(
        &self,
        ranks: usize,
        executable: &Executable,
        run: &Execution,
        printed: &Printed,
    ) -> Result<(), Box<TestFailure>> {
        let report = match (self.subject, &run.outcome) {
            (TestSubject::Program(expectation), _) if run.is_success() => {
                expectation.compare(&printed.compared.text())
            }
            (_, Outcome::Abort(code)) if run.race.is_none() => {
                Some(error!("abort", "the test called `abort({code})`"))
            }
            _ => executable.explain(run),
        };
        report.map_or(Ok(()), |report| Err(self.failure(ranks, report, printed.shown.text())))
    }

    fn failure(&self, ranks: usize, mut report: Diagnostic, printed: String) -> Box<TestFailure> {
        let subject = match self.subject {
            TestSubject::Block(test) => format!("test {:?}", test.name),
            TestSubject::Program(_) => self.path.display().to_string(),
        };
        report.message = format!("{subject} on {}: {}", count(ranks, "rank"), report.message);
        if let Some(test) = self.subject.block().filter(|_| report.labels.is_empty()) {
            report = report.label(test.span, "in this test");
        }
        Box::new(TestFailure { counts: vec![ranks], report, printed })
    }
}
