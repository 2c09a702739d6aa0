//! Runs the programs under `tests/programs` and `examples`, each as its leading comments say.
//!
//! ```text
//! # ranks: 1,2,5        the rank counts, which share one .out file; a file without this line is only imported
//! # args: 10 "a b"      the program's arguments; it runs in its own folder
//! # command: verify     the command, if not `run`
//! # flags: --unbuffered more options for it
//! # writes: a.bin       the files that it makes; it then runs in an empty folder
//! # error: shape|index  it fails with one of these codes, and the report names each line that ends in `# <-`
//! ```
//! Without `error` it has to succeed, and under `run --ordered --label` print exactly its `.out` file. A build with
//! debug assertions also fails a successful run that has not freed all that it allocated.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::harness::{Folder, Outcome};

const COMPILE_CODES: [&str; 4] = ["syntax", "name", "type", "mutability"];

/// A report is short however many ranks there are.
const MOST_LABELS: usize = 12;

pub struct Case {
    pub path: PathBuf,
    source: String,
}

/// The programs in a folder of the repository.
pub fn cases(folder: &str) -> Vec<Case> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "spmd"));
    paths.sort();
    let cases = paths.into_iter().map(|path| Case { source: fs::read_to_string(&path).unwrap(), path });
    let cases: Vec<Case> = cases.filter(|case| case.header("ranks").is_some()).collect();
    assert!(!cases.is_empty(), "{folder} holds no program");
    cases
}

impl Case {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.source.lines().find_map(|line| line.strip_prefix(&format!("# {name}: "))).map(str::trim)
    }

    /// Runs it at each rank count. `start` makes the command, up to its options, from its name and the count.
    pub fn check(&self, start: impl Fn(&str, &str) -> Command) {
        self.header("ranks").unwrap().split(',').for_each(|ranks| self.check_on(ranks.trim(), &start));
    }

    pub fn check_on(&self, ranks: &str, start: impl Fn(&str, &str) -> Command) {
        let name = self.header("command").unwrap_or("run");
        let mut command = start(name, ranks);
        command.args(if name == "run" { &["--ordered", "--label"][..] } else { &[] });
        command.args(self.words("flags")).args(["--error-format", "json"]);
        let scratch = self.header("writes").map(|_| Folder::new());
        match &scratch {
            Some(folder) => command.arg(&self.path).current_dir(folder.path("")),
            None => command.arg(self.path.file_name().unwrap()).current_dir(self.path.parent().unwrap()),
        };
        let outcome = Outcome::of(command.args(self.words("args")).stdin(Stdio::null()));
        let context = format!("{} on {ranks} ranks:\n{}", self.path.display(), outcome.stderr);
        match self.header("error") {
            Some(codes) => self.check_failure(codes, &outcome, &context),
            None => {
                assert_eq!(outcome.status, 0, "{context}");
                if name == "run" {
                    let expected = fs::read_to_string(self.path.with_extension("out")).unwrap();
                    assert_eq!(outcome.stdout, expected, "{context}");
                }
            }
        }
    }

    fn check_failure(&self, codes: &str, outcome: &Outcome, context: &str) {
        let mut reports = outcome.reports();
        reports.retain(|report| report["severity"] == "error");
        reports.retain(|report| codes.split('|').any(|code| report["code"] == code));
        let first = reports.first().unwrap_or_else(|| panic!("no {codes} report from {context}"));
        let is_static = COMPILE_CODES.iter().any(|&code| first["code"] == code);
        assert_eq!(outcome.status, if is_static { 2 } else { 1 }, "{context}");
        let labels: Vec<_> = reports.iter().map(|report| report["labels"].as_array().unwrap()).collect();
        assert!(labels.iter().all(|labels| labels.len() <= MOST_LABELS), "{context}");
        for (number, _) in
            (1..).zip(self.source.lines()).filter(|(_, line)| line.trim_end().ends_with("# <-"))
        {
            let is_named = labels.iter().copied().flatten().any(|label| label["line"] == number);
            assert!(is_named, "line {number} is not named by {context}");
        }
    }

    fn words(&self, header: &str) -> Vec<String> {
        shlex::split(self.header(header).unwrap_or_default()).unwrap()
    }
}

fn check_all(folder: &str, options: &[&str]) {
    for case in cases(folder) {
        case.check(|name, ranks| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_spmd"));
            command.args([name, "-n", ranks]).args(options);
            command
        });
    }
}

#[test]
fn language() {
    check_all("tests/programs/language", &[]);
}

#[test]
fn language_with_the_passes_off() {
    check_all("tests/programs/language", &["--no-optimise"]);
}

#[test]
fn corners() {
    check_all("tests/programs/corners", &[]);
}

#[test]
fn corners_on_one_worker() {
    check_all("tests/programs/corners", &["--workers", "1"]);
}

#[test]
fn corners_on_more_workers_than_cores() {
    check_all("tests/programs/corners", &["--workers", "8"]);
}

#[test]
fn cluster_programs_on_threads() {
    check_all("tests/programs/cluster", &[]);
}

#[test]
fn spawning() {
    check_all("tests/programs/spawning", &[]);
    check_all("tests/programs/spawning", &["--schedule", "2"]);
}

#[test]
fn on_a_simulated_cluster() {
    check_all("tests/programs/machine", &[]);
    for folder in ["tests/programs/models", "tests/programs/spawning", "examples/taskbook"] {
        check_all(folder, &["--machine", "ethernet"]);
    }
    check_all("tests/programs/corners", &["--machine", "cores=100000,compute=0"]);
}

#[test]
fn faults() {
    check_all("tests/programs/faults", &[]);
}

#[test]
fn library() {
    check_all("tests/programs/library", &[]);
}

#[test]
fn models() {
    check_all("tests/programs/models", &[]);
}

/// The budget is in runs, so that a lock that spins does not take all the time that it is allowed.
#[test]
fn verify() {
    check_all("tests/programs/verify", &["--runs", "200"]);
}

#[test]
fn course_examples() {
    check_all("examples/course", &[]);
}

#[test]
fn taskbook_examples() {
    check_all("examples/taskbook", &[]);
}
