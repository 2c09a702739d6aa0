//! `--junit`: the results as XML, with a suite for each file.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use spmd_syntax::{Diagnostic, error};

use super::results::{CaseResult, Complaint, FileResult};

pub fn write(path: &str, files: &[FileResult]) -> Result<(), Box<Diagnostic>> {
    let mut report = Report::new("spmd test");
    report.add_test_suites(files.iter().map(suite));
    let text = report.to_string().map_err(|cause| error!("io", "cannot write `{path}`: {cause}"))?;
    spmd_files::replace_file(path.as_ref(), &text)
        .map_err(|error| Diagnostic::error("io", error.message).into())
}

fn suite(file: &FileResult) -> TestSuite {
    let refusal = file.refusal.as_slice();
    let compiles = (!refusal.is_empty()).then(|| case("compiles", refusal, NonSuccessKind::Error));
    let timed = |CaseResult { name, time, complaints }: &CaseResult| {
        let mut case = case(name, complaints, NonSuccessKind::Failure);
        case.set_time(*time);
        case
    };
    let mut suite = TestSuite::new(&file.name);
    for mut case in compiles.into_iter().chain(file.tests.iter().chain(&file.rules).map(timed)) {
        case.set_classname(&file.name);
        suite.add_test_case(case);
    }
    suite
}

fn case(name: &str, complaints: &[Complaint], kind: NonSuccessKind) -> TestCase {
    let Some(first) = complaints.first() else { return TestCase::new(name, TestCaseStatus::success()) };
    let all = |part: fn(&Complaint) -> &str| String::from_iter(complaints.iter().map(part));
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(first.code).set_message(&first.summary).set_description(all(|each| &each.report));
    let mut case = TestCase::new(name, status);
    case.set_system_out(all(|each| &each.printed));
    case
}
