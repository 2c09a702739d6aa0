//! Under `ulimit -v`, as on a shared login node, ordinary programs run and absurd ones get a report.

use std::process::Command;

use crate::harness::{Folder, Outcome};

fn run_within(gibibytes: f64, ranks: usize, source: &str) -> Outcome {
    let folder = Folder::new().with("main.spmd", source);
    let limit = (gibibytes * f64::from(1 << 20)) as usize;
    let script =
        format!("ulimit -v {limit} && exec \"$0\" run -n {ranks} --workers 2 --error-format json main.spmd");
    Outcome::of(
        Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_spmd")]).current_dir(folder.path("")),
    )
}

#[test]
fn a_thousand_ranks_recurse_ten_thousand_deep() {
    let source = "fn depth(n: int) -> int { if n == 0 { 0 } else { 1 + depth(n - 1) } }
        if let total = world.reduce(depth(10_000), SUM) { print(total) }";
    assert_eq!(run_within(4.0, 1000, source).stdout, "10000000\n");
}

#[test]
fn absurd_sizes_and_endless_growth_are_out_of_memory() {
    for source in [
        "print(fill(1.0, 10 ** 12).len)",
        "print(zeros(10 ** 10, 10 ** 10).len)",
        "print([i for i in -(1 << 62)..(1 << 62) + 1].len)",
        "var a = [1]; while true { a.extend(a) }",
        "var a = []; while true { a.push(zeros(200)) }",
        "while true { let _ = world.win_create(zeros(200)) }",
        "while true { world.send(1, rank) }",
    ] {
        let outcome = run_within(0.8, 2, source);
        assert_eq!((outcome.status, &outcome.reports()[0]["code"]), (1, &"out-of-memory".into()), "{source}");
    }
}

#[test]
fn too_many_ranks_or_workers_are_refused() {
    assert_eq!(run_within(1.0, 1_000_000, "world.barrier()").reports()[0]["code"], "out-of-memory");
    for option in ["-n", "--workers"] {
        let outcome = crate::harness::spmd(&["run", option, "99999999"], "");
        assert!(outcome.status == 2 && outcome.stderr.contains("at most"), "{outcome:?}");
    }
}
