//! The optimiser changes nothing that a program can see, and does the work that the docs promise.

mod elementary;
mod generator;
mod integers;
mod kernels;
mod limits;
mod masks;
mod order;
mod shapes;
mod verdicts;

use std::fs::File;

use crate::harness::{Folder, Outcome, spmd};

/// `SPMD_TEST_SEEDS=1000..9000` tries other programs.
fn seeds() -> std::ops::Range<u64> {
    let chosen = std::env::var("SPMD_TEST_SEEDS").unwrap_or("0..40".into());
    let (start, end) = chosen.split_once("..").unwrap();
    start.parse().unwrap()..end.parse().unwrap()
}

/// Those that this machine can run.
fn targets() -> Vec<&'static str> {
    let runs = |target: &&str| spmd(&["run", "-n", "1", "--target", target], "").status == 0;
    ["portable", "avx2", "avx512"].into_iter().filter(runs).collect()
}

/// Requires the same output and report with the passes on as off.
fn status_on_every_target(source: &str, targets: &[&str], name: &str) -> usize {
    let plain = spmd(&["run", "-n", "1", "--no-optimise"], source);
    assert!(plain.status < 2, "{name}:\n{source}\n{}", plain.stderr);
    for target in targets {
        let optimised = spmd(&["run", "-n", "1", "--target", target], source);
        let context = format!("{source}\n{name} for {target}");
        for (line, (fast, slow)) in (1..).zip(optimised.stdout.lines().zip(plain.stdout.lines())) {
            assert_eq!(fast, slow, "{context}, line {line}");
        }
        assert_eq!((optimised.status, &optimised.stderr), (plain.status, &plain.stderr), "{context}");
        assert_eq!(optimised.stdout.len(), plain.stdout.len(), "{context}");
    }
    plain.status as usize
}

fn compare_with_the_passes_off(program: fn(u64) -> String) {
    let (mut statuses, targets) = ([0; 2], targets());
    for seed in seeds() {
        let source = program(seed);
        statuses[status_on_every_target(&source, &targets, &format!("seed {seed}"))] += 1;
    }
    assert!(statuses.iter().all(|&count| count > 0), "runs that succeed and runs that fail: {statuses:?}");
}

#[test]
fn generated_programs_print_and_fail_alike_with_the_passes_off() {
    compare_with_the_passes_off(generator::program);
}

#[test]
fn generated_kernels_print_and_fail_alike_with_the_passes_off() {
    compare_with_the_passes_off(kernels::program);
}

#[test]
fn programs_that_invite_a_wrong_shortcut_run_alike_with_the_passes_off() {
    let targets = targets();
    for entry in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/spmd/optimiser/traps")).unwrap()
    {
        let path = entry.unwrap().path();
        status_on_every_target(
            &std::fs::read_to_string(&path).unwrap(),
            &targets,
            &path.display().to_string(),
        );
    }
}

/// A build with debug assertions checks at `:ranks` that no object is left.
#[test]
fn generated_programs_run_alike_at_the_prompt_and_leave_nothing_behind() {
    for seed in seeds().step_by(3) {
        let source = generator::program(seed);
        let folder = Folder::new().with("main.spmd", &source).with("entries", ":load main.spmd\n:ranks 1\n");
        let whole = folder.spmd(&["run", "-n", "1", "--label", "--no-optimise", "main.spmd"]);
        let entries = File::open(folder.path("entries")).unwrap();
        let loaded = Outcome::of(folder.command(&["repl", "-n", "1"]).stdin(entries));
        assert!(loaded.stdout.starts_with(&whole.stdout), "{source}\nseed {seed}\n{}", loaded.stderr);
    }
}

#[test]
fn generated_arithmetic_prints_and_fails_as_its_model_does() {
    for seed in seeds() {
        let (source, printed, error) = integers::program(seed);
        for options in [&[][..], &["--no-optimise"]] {
            let outcome = spmd(&[&["run", "-n", "1", "--error-format", "json"], options].concat(), &source);
            let context = format!("{source}\nseed {seed} with {options:?}\n{}", outcome.stderr);
            let reports = outcome.reports();
            let reported = reports.iter().find(|report| report["severity"] == "error");
            assert_eq!(reported.and_then(|report| report["code"].as_str()), error, "{context}");
            assert_eq!(outcome.stdout, printed, "{context}");
        }
    }
}
