//! What the IR of some common loops looks like, where a change would be a cliff in speed.

use crate::harness::spmd;

/// The statements of the first innermost loop in `main`. The checked copy of a loop comes after the fast one.
fn fast_loop(source: &str) -> Vec<String> {
    let outcome = spmd(
        &["run", "-n", "1", "--print-ir", "--target", "portable"],
        &format!("let n = 20 + args.len\n{source}"),
    );
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let lines: Vec<&str> = outcome.stderr.lines().skip_while(|line| !line.ends_with("fn main()")).collect();
    let lines = &lines;
    let depth = |line: &str| line.len() - line.trim_start().len();
    let is_loop = |line: &str| line.trim().starts_with("for ") || line.trim() == "loop";
    let body = |at: usize| lines[at + 1..].iter().take_while(move |line| depth(line) > depth(lines[at]));
    let at = (0..lines.len()).find(|&at| is_loop(lines[at]) && !body(at).any(|line| is_loop(line))).unwrap();
    body(at).map(|line| line.trim().to_owned()).collect()
}

#[track_caller]
fn assert_lacks(statements: &[String], words: &[&str]) {
    let found = statements.iter().find(|line| words.iter().any(|word| line.contains(word)));
    assert_eq!(found, None, "in\n{}", statements.join("\n"));
}

#[track_caller]
fn assert_vectorised(statements: &[String]) {
    assert!(statements.iter().any(|line| line.contains("lanes from")), "{}", statements.join("\n"));
    assert_lacks(statements, &["check", "unshare", "Extent", "poll", "call", "retain", "allocate"]);
}

#[test]
fn a_stencil_runs_in_vectors_without_checks() {
    assert_vectorised(&fast_loop(
        "var (u, v) = (zeros(n, n), zeros(n, n))
        for i in 1..n - 1 { for j in 1..n - 1 { v[i, j] = u[i - 1, j] + u[i, j + 1] } }
        print(v.sum())",
    ));
}

#[test]
fn a_row_update_in_place_runs_in_vectors() {
    assert_vectorised(&fast_loop(
        "var a = zeros(n, n)
        for i in 1..n { for j in 1..n { a[i, j] -= a[i, 0] * a[0, j] } }
        print(a.sum())",
    ));
}

#[test]
fn an_expression_over_arrays_is_one_loop() {
    let statements = fast_loop("let (a, b) = (zeros(n), zeros(n))\nprint(sqrt(a * b + 1) - b)");
    assert_vectorised(&statements);
    for operation in ["FloatMultiply", "FloatAdd", "Sqrt", "FloatSubtract"] {
        assert!(statements.iter().any(|line| line.contains(operation)), "{operation}");
    }
}

#[test]
fn reading_a_ragged_array_counts_no_references() {
    let statements = fast_loop(
        "let rows = fill(fill(1, n), n)
        var total = 0
        for i in 0..n { total += rows[i][i] }
        print(total)",
    );
    assert_lacks(&statements, &["retain", "release", "call"]);
}

#[test]
fn structs_methods_and_closures_leave_no_trace() {
    let statements = fast_loop(
        "struct Point { x: float, y: float }
        impl Point { fn shift(inout self, by: Point) { self.x += by.x; self.y += by.y } }
        var points = fill(Point(0, 0), n)
        let scale = 0.5 * n
        let step = fn(i: int) { Point(i * scale, 1) }
        for i in 0..n { points[i].shift(step(i)) }
        print(points)",
    );
    assert_lacks(&statements, &["call", "closure", "check", "retain", "unshare"]);
}

#[test]
fn a_loop_that_may_copy_an_array_on_each_turn_can_be_interrupted() {
    let statements = fast_loop(
        "var (a, old) = (zeros(n), zeros(n))
        for i in 0..n { old = a; a[i] = 1 }
        print(a, old)",
    );
    assert!(statements.iter().any(|line| line.contains("poll")), "{}", statements.join("\n"));
}

#[test]
fn an_element_is_lent_to_a_function_with_a_lazy_parameter_without_a_copy() {
    let statements = fast_loop(
        "fn put(inout row: int[], at: int, lazy value: int) { row[at] = value }
        var rows = fill(fill(0, n), 2)
        for i in 0..n { put(&rows[1], i, i + 1) }
        print(rows)",
    );
    assert_vectorised(&statements);
}

#[test]
fn the_message_of_an_assertion_is_built_only_when_it_fails() {
    let statements =
        fast_loop("let a = zeros(n)\nfor i in 0..n { assert(a[i] < wtime(), \"{a} at {i + 1}\") }");
    let before = statements.iter().take_while(|line| !line.starts_with("if "));
    assert_eq!(before.filter(|line| line.contains("call ")).count(), 1, "{}", statements.join("\n"));
    let failure =
        spmd(&["run", "-n", "1"], "var k = 0\nfor i in 0..9 { k += i; assert(k < 6, \"{k} at {i + 1}\") }");
    assert!(failure.stderr.contains("6 at 4"), "{}", failure.stderr);
}

#[test]
fn a_long_function_is_cut_into_pieces_that_no_report_shows() {
    let part =
        "if a[k % 2] > 0 { a.push(k); x *= 0.5 } else { text += \"{k}\" }\nk += a.len % 3\n".repeat(150);
    let source = format!(
        "fn long(inout a: int[]) -> int {{
            var (k, x, text) = (args.len, 1.5, \"\")
            {part}if k < 0 {{ return 0 }}
            {part}print(a.sum(), k, x, text)
            {part}let missing = a[-k]
            {part}missing
        }}
        var a = [1, 0]
        print(long(&a))"
    );
    let ir = spmd(&["run", "-n", "1", "--print-ir"], &source).stderr;
    assert!(ir.matches("fn long(").count() > 3);
    let [cut, whole] =
        [&["run", "-n", "1"][..], &["run", "-n", "1", "--no-optimise"]].map(|how| spmd(how, &source));
    assert_eq!((cut.status, cut.stdout, cut.stderr), (1, whole.stdout, whole.stderr));
}
