//! The tutorial's exercises: each stub in `examples/exercises` has a solution of the same name in `tests/solutions`.

use std::fs;
use std::path::Path;

use crate::harness::{Folder, Outcome};

const STUBS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/exercises");
const SOLUTIONS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/solutions");
const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

/// The names of the programs in a folder, sorted.
fn names(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<String> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| name.ends_with(".spmd"));
    names.sort();
    assert!(!names.is_empty(), "{folder} holds no program");
    names
}

fn spmd(arguments: &[&str], folder: &str, name: &str) -> Outcome {
    let path = format!("{folder}/{name}");
    Folder::new().spmd(&[arguments, &[path.as_str()]].concat())
}

/// The text from the first `test` block on. An exercise has nothing after its tests.
fn tests(folder: &str, name: &str) -> String {
    let source = fs::read_to_string(Path::new(folder).join(name)).unwrap();
    let start = source.find("\ntest \"").unwrap_or_else(|| panic!("{folder}/{name} has no test"));
    source[start..].to_string()
}

#[test]
fn every_stub_fails_its_tests() {
    for name in names(STUBS) {
        let outcome = spmd(&["test"], STUBS, &name);
        assert_eq!(outcome.status, 1, "{name}: {outcome:?}");
    }
}

#[test]
fn every_solution_passes_its_tests_also_unbuffered() {
    for name in names(SOLUTIONS) {
        for outcome in [spmd(&["test"], SOLUTIONS, &name), spmd(&["test", "--unbuffered"], SOLUTIONS, &name)]
        {
            assert_eq!(outcome.status, 0, "{name}: {outcome:?}");
        }
    }
}

#[test]
fn a_stub_and_its_solution_have_the_same_tests() {
    assert_eq!(names(STUBS), names(SOLUTIONS));
    for name in names(STUBS) {
        assert_eq!(tests(STUBS, &name), tests(SOLUTIONS, &name), "{name}");
    }
}

#[test]
fn stubs_and_solutions_are_tidy_and_have_no_warnings() {
    for folder in [STUBS, SOLUTIONS] {
        for name in names(folder) {
            for outcome in [spmd(&["check"], folder, &name), spmd(&["fmt", "--check"], folder, &name)] {
                assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""), "{folder}/{name}");
            }
        }
    }
}

#[test]
fn the_tutorial_links_every_stub() {
    for name in names(STUBS) {
        assert!(
            TUTORIAL.contains(&format!("](../examples/exercises/{name})")),
            "the tutorial leaves out {name}"
        );
    }
}
