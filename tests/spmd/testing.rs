//! `spmd test`, and the standard library's own `test` blocks.

use crate::harness::{Folder, spmd, transcript};

#[test]
fn the_library_passes_its_tests_on_1_2_3_and_8_ranks() {
    let outcome = Folder::new().spmd(&["test", concat!(env!("CARGO_MANIFEST_DIR"), "/stdlib/tests")]);
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
    assert!(outcome.stdout.ends_with(" passed, 0 failed\n"));
}

#[test]
fn a_failure_names_its_test_count_and_line_and_the_rest_go_on() {
    let source = r#"const START = [1]
fn half(n: int) -> int { assert(n % 2 == 0); n // 2 }
fail("the top level is not run")
test "halves" { if rank == 0 { print("size", size) }; world.barrier(); if rank == 0 { let _ = half(size) } }
test "leaves a message" { if size == 2 and rank == 0 { world.send(1, 1) } }
test "aborts" { if size == 3 { abort(0) } }
test "starts afresh" { print("not shown"); assert(world.iprobe() == none and START == [1]) }"#;
    insta::assert_snapshot!(transcript(&["test", "-n", "2,3"], source));
}

#[test]
fn options_choose_tests_and_how_they_run() {
    let source = r#"
        test "spins" { while true {} }
        test "ring" { world.send(1, (rank + 1) % size); let _: int = world.recv() }"#;
    let code = |options: &[&str]| {
        let outcome = spmd(&[&["test", "-n", "2", "--error-format", "json"], options].concat(), source);
        (
            outcome.status,
            Vec::from_iter(outcome.reports().iter().map(|report| report["code"].to_string())).concat(),
        )
    };
    assert_eq!(code(&["--only", "ring"]), (0, String::new()));
    assert_eq!(code(&["--only", "ring", "--unbuffered"]), (1, "\"deadlock\"".into()));
    assert_eq!(code(&["--only", "spins", "--timeout", "0.05"]), (1, "\"timeout\"".into()));
}

#[test]
fn a_file_that_does_not_compile_does_not_stop_the_others() {
    let folder = Folder::new().with("a.spmd", "test \"a\" { missing }").with("b/c.spmd", "test \"c\" {}");
    let outcome = folder.spmd(&["test"]);
    assert_eq!(
        outcome.stdout,
        "ok   ./b/c.spmd:1 \"c\"\n1 passed, 0 failed, and 1 file could not be tested\n"
    );
    assert_eq!(outcome.status, 2);
    assert_eq!(spmd(&["test"], "print(1)").stdout, "no tests were found\n");
}

#[test]
fn constants_are_worked_out_anew_at_each_rank_count() {
    let source = r#"
        const LAST = size - 1
        const RANKS = [LAST, size]
        test "right" { assert(LAST == world.allreduce(rank, MAX) and RANKS == [size - 1, size]) }
        test "wrong beyond one rank" { assert(LAST == 0) }"#;
    let outcome = spmd(&["test", "-n", "1,2,3"], source);
    assert!(outcome.stdout.ends_with("1 passed, 1 failed\n"), "{}", outcome.stdout);
    assert!(outcome.stdout.contains("ok   main.spmd:4"), "{}", outcome.stdout);
}
