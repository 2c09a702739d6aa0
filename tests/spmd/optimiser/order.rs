//! What has happened by the time that an operation fails.

use crate::harness::spmd;

const PREAMBLE: &str = r#"fn one() -> int { print("called"); 1 }
fn grow(inout a: int[]) -> int { a.push(0); one() }
var (a, rows, pairs, m) = ([1], [[1]], [(1, 2)], Map())
m[0] = [1]
"#;

/// Asserts that the statement ends in an `index` error, and gives what was printed.
#[track_caller]
fn printed_before_failure(statement: &str) -> String {
    let [optimised, plain] = [&[][..], &["--no-optimise"]].map(|options| {
        let arguments = [&["run", "-n", "1", "--error-format", "json"], options].concat();
        let outcome = spmd(&arguments, &format!("{PREAMBLE}{statement}"));
        assert!(outcome.reports().iter().any(|report| report["code"] == "index"), "{statement}: {outcome:?}");
        outcome.stdout
    });
    assert_eq!(optimised, plain, "{statement}");
    plain
}

#[test]
fn an_update_reads_its_place_before_it_evaluates_its_operand() {
    for statement in [
        "a[1] += one()",
        "a[1] += grow(&a)",
        "a[1] += 1 // args.len",
        "a[1] += if a.len > 0 { return } else { 1 }",
        "a[0..2] += one()",
        "rows[0][1] += one()",
        "rows[1][0] += one()",
        "rows[0][1] += rows[0][0] // args.len",
        "rows[0][1] += if a.len > 0 { return } else { 1 }",
        "pairs[1].0 += one()",
        "m[1][0] += one()",
        "m[0][1] += one()",
    ] {
        assert_eq!(printed_before_failure(statement), "", "{statement}");
    }
}

#[test]
fn an_assignment_evaluates_its_value_before_it_finds_its_place() {
    assert_eq!(printed_before_failure("a[2] = one()"), "called\n");
    assert_eq!(printed_before_failure("a[2] = grow(&a)"), "called\n");
}

#[test]
fn the_elements_of_a_slice_of_the_same_array_fail_before_its_target_is_checked() {
    for target in ["a[0..9] =", "a[0..3] =", "a[0..3] +="] {
        let source = format!("var a = [9223372036854775807, 1, args.len]\n{target} a[0..2] * 2\nprint(a)");
        let outcome = spmd(&["run", "-n", "1"], &source);
        assert!(outcome.stderr.starts_with("error[overflow]"), "{target}: {}", outcome.stderr);
    }
}
