//! What came of each file, and the summary that ends the output.

use std::time::Duration;

use spmd_project::Sources;
use spmd_report::render::{self, Look, harmless};
use spmd_syntax::Diagnostic;
use spmd_syntax::wording::{clip, count};

use crate::status;

/// How much of a compiler's message a file's line has, in characters.
const LONGEST_CAUSE: usize = 100;

/// How many failures a file's line names.
const MOST_CAUSES: usize = 2;

#[derive(Default)]
pub struct FileResult {
    pub name: String,
    /// Why the file could not be read or compiled.
    pub refusal: Option<Complaint>,
    pub tests: Vec<CaseResult>,
    pub rules: Vec<CaseResult>,
}

/// A test or a rule. It has passed if there is no complaint.
#[derive(Default)]
pub struct CaseResult {
    pub name: String,
    pub time: Duration,
    pub complaints: Vec<Complaint>,
}

pub struct Complaint {
    pub code: &'static str,
    /// One short line.
    pub summary: String,
    pub report: String,
    pub printed: String,
}

impl Complaint {
    pub fn new(summary: String, sources: &Sources, reports: &[Diagnostic]) -> Complaint {
        let (code, report) =
            (first_error(reports).code, render::for_people(sources, reports, Look::default()));
        Complaint { code, summary: harmless(&summary).replace('\n', " "), report, printed: String::new() }
    }

    pub fn refusal(sources: &Sources, reports: &[Diagnostic]) -> Complaint {
        let first = first_error(reports);
        let place = first
            .labels
            .first()
            .map(|label| format!("does not compile: line {}: ", sources.line(label.span)));
        Complaint::new(place.unwrap_or_default() + &clip(&first.message, LONGEST_CAUSE), sources, reports)
    }
}

impl FileResult {
    fn passed(&self) -> usize {
        self.tests.iter().filter(|test| test.complaints.is_empty()).count()
    }

    /// Those of the rules first, since they outweigh any test.
    fn complaints(&self) -> impl Iterator<Item = &Complaint> {
        self.rules.iter().chain(&self.tests).flat_map(|case| &case.complaints)
    }

    fn line(&self, width: usize) -> String {
        let score = match self.tests.len() {
            0 => "no tests".into(),
            tests => format!("{} of {tests} passed", self.passed()),
        };
        let mut causes = Vec::from_iter(self.complaints().map(|complaint| complaint.summary.clone()));
        if causes.len() > MOST_CAUSES + 1 {
            let others = causes.drain(MOST_CAUSES..).len();
            causes.push(format!("and {others} more"));
        }
        let (verdict, text) = match &self.refusal {
            Some(refusal) => ("FAIL", refusal.summary.clone()),
            None if !causes.is_empty() => ("FAIL", format!("{score}: {}", causes.join("; "))),
            None => (if self.tests.is_empty() { "-" } else { "ok" }, score),
        };
        format!("{verdict:4} {:width$}  {text}\n", self.name)
    }
}

/// The totals, and then a line for each file.
pub fn summary(files: &[FileResult]) -> String {
    let tests: usize = files.iter().map(|file| file.tests.len()).sum();
    let mut totals = vec![match files.iter().map(FileResult::passed).sum::<usize>() {
        _ if tests == 0 => "no tests were found".into(),
        passed => format!("{passed} passed, {} failed", tests - passed),
    }];
    let breaks_rule = |file: &&FileResult| file.rules.iter().any(|rule| !rule.complaints.is_empty());
    if let breakers @ 1.. = files.iter().filter(breaks_rule).count() {
        totals.push(format!("{} broke a rule", count(breakers, "file")));
    }
    if let refused @ 1.. = files.iter().filter(|file| file.refusal.is_some()).count() {
        totals.push(format!("and {} could not be tested", count(refused, "file")));
    }
    let totals = totals.join(", ");
    let width = files.iter().map(|file| file.name.chars().count()).max().unwrap_or(0);
    let lines: String = files.iter().map(|file| file.line(width)).collect();
    if lines.is_empty() { totals + "\n" } else { format!("{totals}\n\n{lines}") }
}

pub fn status(files: &[FileResult]) -> u8 {
    if files.iter().any(|file| file.refusal.is_some()) {
        return status::REFUSED;
    }
    let has_failed = files.iter().any(|file| file.complaints().next().is_some());
    if has_failed || files.iter().all(|file| file.tests.is_empty()) { status::FAILED } else { 0 }
}

fn first_error(reports: &[Diagnostic]) -> &Diagnostic {
    reports.iter().find(|report| report.is_error()).expect("a failure has an error")
}
