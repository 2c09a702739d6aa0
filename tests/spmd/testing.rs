//! `spmd test`, and the standard library's own `test` blocks.

use crate::harness::{Folder, spmd, transcript};

#[test]
fn the_library_passes_its_tests_on_1_2_3_and_8_ranks() {
    let outcome = Folder::new().spmd(&[
        "test",
        "--schedules",
        "0",
        concat!(env!("CARGO_MANIFEST_DIR"), "/stdlib/tests"),
    ]);
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
    assert!(outcome.stdout.contains(" passed, 0 failed\n"));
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
    assert!(outcome.stdout.contains("1 passed, 0 failed, and 1 file could not be tested\n"));
    assert_eq!(outcome.status, 2);
}

#[test]
fn finding_no_test_is_a_failure() {
    let outcome = spmd(&["test"], "print(1)");
    assert_eq!((outcome.status, &*outcome.stdout), (1, "no tests were found\n\n-    main.spmd  no tests\n"));
    assert_eq!(spmd(&["test", "--only", "b"], "test \"a\" {}").status, 1);
}

#[test]
fn a_failed_comparison_shows_both_sides() {
    let source = r#"struct P { x: int, name: str }
fn same<T: Ordered>(a: T, b: T) { assert(a >= b) }
test "numbers" { assert(1.5 * 2 != 3.0) }
test "generic" { same("a", "b") }
test "message" { assert(P(1, "a") == P(1, "b"), "on {size} ranks") }
test "optional" { assert(parse_int("x") == 3) }
test "long" { var a = fill(0, 30, 40); a[17, 5] = 1; assert(a == fill(0, 30, 40)) }
test "shapes" { assert([1, 2] == [1]) }
test "once" { var xs = [1, 2]; assert(xs.pop() == 2); assert(xs.len == 1 and xs[0] == 2) }"#;
    let outcome = spmd(&["test", "-n", "1", "--error-format", "json"], source);
    let messages = outcome.reports().into_iter().map(|report| report["message"].as_str().unwrap().to_owned());
    insta::assert_snapshot!(Vec::from_iter(messages).join("\n"));
}

#[test]
fn a_race_of_wildcards_fails_and_the_command_in_the_report_repeats_it() {
    let source = r#"test "arrive in order" {
        if rank > 0 { sleep(0.05 * float(rank - 1)); world.send(rank, 0) }
        if rank == 0 { let got: int[] = [world.recv() for _ in 1..size]; assert(got == [1, 2]) }
    }"#;
    let folder = Folder::new().with("main.spmd", source);
    let outcome = folder.spmd(&["test", "-n", "3"]);
    assert!(outcome.status == 1 && outcome.stderr.contains("the left side is [2, 1]"), "{}", outcome.stderr);
    if let Some((_, command)) = outcome.stderr.split_once("to repeat this run: spmd ") {
        let words = shlex::split(command).unwrap();
        assert!(folder.spmd(&Vec::from_iter(words.iter().map(String::as_str))).stderr.contains("[2, 1]"));
    }
}

#[test]
fn a_whole_program_prints_its_out_file_however_that_was_saved() {
    let source = "# Doubles a number.\n# ranks: 2\n# args: 'a b'\nlet n = world.bcast(input())!\nprint(n, rank, args[0])";
    let status = |expected: &str| {
        let folder =
            Folder::new().with("p.spmd", source).with("p.in", "\u{feff}7\r\n").with("p.out", expected);
        folder.spmd(&["test", "-n", "5"]).status
    };
    for right in ["7 0 a b\n7 1 a b\n", "\u{feff}7 0 a b\r\n7 1 a b\r\n\r\n", "[0] 7 0 a b\n[1] 7 1 a b"] {
        assert_eq!(status(right), 0, "{right:?}");
    }
    for wrong in
        ["", "7 0 a b\n", "7 0 a b \n7 1 a b\n", "7 0 a b\n7 1 a b\nmore\n", "[1] 7 0 a b\n[0] 7 1 a b"]
    {
        assert_eq!(status(wrong), 1, "{wrong:?}");
    }
}

fn submissions() -> Folder {
    let test = "\ntest \"total\" { assert(total() == size) }\n";
    let by_hand = "pub fn total() -> int {
        if rank > 0 { world.send(1, 0); return world.recv(0) }
        let ones: int[] = [world.recv(r) for r in 1..size]
        let n = 1 + ones.sum()
        for r in 1..size { world.send(n, r) }
        n
    }";
    Folder::new()
        .with("good.spmd", format!("{by_hand}{test}"))
        .with("helper.spmd", "pub fn count() -> int { world.allreduce(1, SUM) }")
        .with("hides.spmd", format!("import helper\nfn total() -> int {{ helper.count() }}{test}"))
        .with(
            "own_name.spmd",
            format!("{by_hand}\nfn allreduce() {{}}  # world.allreduce\nallreduce(){test}"),
        )
        .with("prints.spmd", "print(\"<b>\\u{1b}\", size)\nworld.send(1, rank)\nlet _: int = world.recv()")
        .with("prints.out", "1\n")
        .with(
            "stuck.spmd",
            format!("fn total() -> int {{ if size == 1 {{ world.send(1, 0) }}; world.recv(0) }}{test}"),
        )
        .with("typo.spmd", format!("fn total() -> int {{ sise }}{test}"))
}

#[test]
fn each_submission_gets_one_line_and_a_suite_in_junit() {
    let folder = submissions();
    let outcome =
        folder.spmd(&["test", "--forbid", "allreduce,extern", "--require", "MPI_Send", "--junit", "r.xml"]);
    assert_eq!(outcome.status, 2);
    insta::assert_snapshot!(outcome.stdout.replace('\\', "/"));
    let xml = std::fs::read_to_string(folder.path("r.xml")).unwrap();
    assert!(
        xml.contains(r#"<testsuites name="spmd test" tests="21" skipped="0" failures="4" errors="1""#),
        "{xml}"
    );
    assert!(xml.contains("&lt;b&gt;") && !xml.contains(['\u{1b}']), "{xml}");
}

#[test]
fn rules_take_modules_mpi_names_and_extern_and_refuse_what_is_none_of_those() {
    let source = "import std.linalg\nextern \"m\" fn cbrt(x: float) -> float\nfn f() { world.barrier(); print(linalg.norm([1.0])) }\ntest \"t\" {}";
    let status = |rule: &str, name: &str| spmd(&["test", "-n", "1", rule, name], source).status;
    for used in ["extern", "linalg", "linalg.norm", "MPI_Barrier", "world.barrier"] {
        assert_eq!((status("--forbid", used), status("--require", used)), (1, 0), "{used}");
    }
    assert_eq!((status("--forbid", "MPI_Bcast"), status("--require", "bcast")), (0, 1));
    assert_eq!((status("--forbid", "alreduce"), status("--forbid", "while")), (2, 2));
}

#[test]
fn constants_are_worked_out_anew_at_each_rank_count() {
    let source = r#"
        const LAST = size - 1
        const RANKS = [LAST, size]
        test "right" { assert(LAST == world.allreduce(rank, MAX) and RANKS == [size - 1, size]) }
        test "wrong beyond one rank" { assert(LAST == 0) }"#;
    let outcome = spmd(&["test", "-n", "1,2,3"], source);
    assert!(outcome.stdout.contains("1 passed, 1 failed\n"), "{}", outcome.stdout);
    assert!(outcome.stdout.contains("ok   main.spmd:4"), "{}", outcome.stdout);
}
