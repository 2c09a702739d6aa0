//! Short programs that are huge once they are written out either run or are refused, with the limit that they pass.

use crate::harness::spmd;

#[track_caller]
fn assert_refused(source: &str, limit: &str) {
    let outcome = spmd(&["run", "-n", "1"], source);
    assert_eq!(outcome.status, 2, "{}", outcome.stderr);
    assert!(outcome.stderr.contains(limit), "{}", outcome.stderr);
}

fn lines(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|this| line(this, this + 1) + "\n").collect()
}

/// Declares `S9`, which has 1,024 leaves, and `v9` of that type.
fn largest_struct() -> String {
    let doubled = lines(9, |a, b| format!("struct S{b} {{ x: S{a}, y: S{a} }}\nlet v{b} = S{b}(v{a}, v{a})"));
    format!("struct S0 {{ x: int, y: int }}\nlet v0 = S0(1, 2)\n{doubled}")
}

#[test]
fn a_lazy_argument_that_doubles_at_each_call() {
    let chain =
        lines(40, |a, b| format!("fn f{a}(lazy s: S9) -> S9 {{ f{b}(if rank > 0 {{ s }} else {{ s }}) }}"));
    let source = format!("{}{chain}fn f40(lazy s: S9) -> S9 {{ s }}\nprint(f0(v9))", largest_struct());
    assert_refused(&source, "values in one function");
}

#[test]
fn defaults_that_nest_deeper_than_any_source_may() {
    let chain = lines(120, |a, b| format!("fn f{a}(x: int = {}f{b}()) -> int {{ x }}", "~".repeat(100)));
    assert_refused(&format!("{chain}fn f120() -> int {{ 1 }}\nprint(f0())"), "levels of nesting");
}

#[test]
fn more_arguments_than_a_call_can_pass() {
    let parameters = lines(70, |position, _| format!("p{position}: S9,"));
    let source = format!("{}fn f({parameters}) {{ print(p0) }}\nf({})", largest_struct(), "v9, ".repeat(70));
    assert_refused(&source, "takes or captures at most");
}

#[test]
fn generic_structs_that_double_their_number_at_each_level() {
    let chain = lines(40, |a, b| format!("struct S{b}<T> {{ a: S{a}<T?>[], b: S{a}<T[]>[] }}"));
    assert_refused(&format!("struct S0<T> {{ a: T[] }}\n{chain}let all: S40<int>[] = []"), "types;");
}

/// Declares `w0`, `w1` and so on of type `S9`, each with its number in its last leaf.
fn large_variables(count: usize) -> String {
    let variables = lines(count, |n, _| format!("var w{n} = v9\nw{n}{LAST} = {n} + args.len"));
    largest_struct() + &variables
}

const LAST: &str = ".y.y.y.y.y.y.y.y.y.y";

#[test]
fn a_call_passes_more_than_its_callee_could_pop() {
    let (parameters, arguments) = (lines(9, |n, _| format!("p{n}: S9,")), lines(9, |n, _| format!("w{n},")));
    let source = format!(
        "{}fn f({parameters}) -> int {{ p8{LAST} }}\nprint(f({arguments}), [f][args.len]({arguments}))",
        large_variables(9)
    );
    assert_eq!(spmd(&["run", "-n", "1", "--no-optimise"], &source).stdout, "8 8\n");
}

#[test]
fn a_branch_in_a_loop_changes_more_than_a_block_takes() {
    let source = format!(
        "{}for i in 0..3 {{ if i > 0 {{ let old = w0; w0 = w1; w1 = w2; w2 = w3; w3 = w4; w4 = old }} }}
        print(w0{LAST}, w3{LAST}, w4{LAST})",
        large_variables(5)
    );
    assert_eq!(spmd(&["run", "-n", "1", "--no-optimise"], &source).stdout, "2 0 1\n");
}

/// Declares `count` arrays, each of which decides on an early exit, and all of which are read after the last.
fn early_exits(count: usize, exit: &str) -> String {
    let arrays = lines(count, |n, _| format!("var a{n} = fill({n}, 2 + args.len)"));
    let exits = lines(count, |n, _| format!("if a{n}[0] == stop {{ total += a{n}[1]; {exit} }}"));
    let reads = lines(count, |n, _| format!("total += a{n}[1] + kept[{n} % 2]"));
    format!(
        "fn f(stop: int, inout kept: int[]) -> int {{
            var total = 0
            for round in 0..2 {{\nkept[round] += 1\n{arrays}{exits}{reads}}}
            total
        }}
        var kept = [0, 0]
        for stop in [0, 7, {count} - 1, -1] {{ let total = f(stop, &kept); print(total, kept) }}"
    )
}

const EXITS: [&str; 3] = ["return total", "break", "continue"];

#[test]
fn the_code_for_early_exits_grows_no_faster_than_the_source() {
    for exit in EXITS {
        let statements = |count| {
            let outcome = spmd(&["run", "-n", "1", "--print-ir"], &early_exits(count, exit));
            assert_eq!(outcome.status, 0, "{}", outcome.stderr);
            outcome.stdout.lines().count() + outcome.stderr.lines().count()
        };
        let (short, long) = (statements(50), statements(200));
        assert!(short > 500 && long < 6 * short, "`{exit}`: {short} and {long}");
    }
}

/// A build with debug assertions fails a run that leaves an object behind.
#[test]
fn early_exits_release_each_of_many_arrays() {
    let expected = [
        "0 [1, 0]\n7 [2, 0]\n149 [3, 0]\n23025 [4, 1]\n",
        "0 [1, 0]\n7 [2, 0]\n149 [3, 0]\n23025 [4, 1]\n",
        "0 [1, 1]\n14 [2, 2]\n298 [3, 3]\n23475 [4, 4]\n",
    ];
    for (exit, expected) in EXITS.into_iter().zip(expected) {
        let outcome = spmd(&["run", "-n", "1"], &early_exits(150, exit));
        assert_eq!((outcome.status, &*outcome.stdout), (0, expected), "`{exit}`: {}", outcome.stderr);
    }
}

#[test]
fn variables_past_a_limit_of_live_ones_are_kept_in_memory() {
    let source = format!(
        "{}for k in 0..3 {{\n{}}}\nvar total = 0\n{}print(total)",
        lines(300, |n, _| format!("var x{n} = {n} + args.len")),
        lines(300, |n, _| format!("for i in 0..k {{ x{n} += i + 1 }}\nif x{n} == 303 {{ break }}")),
        lines(300, |n, _| format!("total += x{n}")),
    );
    assert_eq!(spmd(&["run", "-n", "1"], &source).stdout, format!("{}\n", (4..304).sum::<i32>()));
    let outcome = spmd(&["run", "-n", "1", "--print-ir"], &source);
    assert!((outcome.stdout + &outcome.stderr).contains("scratch["));
}

#[test]
fn of_very_many_loops_only_those_that_run_once_are_left_as_written() {
    let source = format!(
        "fn again(inout a: float[]) {{ for i in 0..a.len {{ a[i] += 1 }}; print(a, a, a, a, a, a, a, a, a, a, a, a) }}
        var a = zeros(args.len)\n{}again(&a); again(&a)\nfor _ in args {{ print(a); for i in 0..a.len {{ a[i] += 1 }} }}",
        lines(70, |n, _| format!("for i in 0..a.len {{ a[i] = a[i] * 3 + {n} }}"))
    );
    let verdicts = spmd(&["check", "--explain-loops", "--target", "portable"], &source).stdout;
    let count = |words| verdicts.matches(words).count();
    assert_eq!((count("runs only once"), count(": vectorised")), (6, 66), "{verdicts}");
}

#[test]
fn a_recursive_function_is_not_multiplied_by_its_callers() {
    let chain = lines(6, |a, b| format!("fn f{a}(n: int) -> int {{ f{b}(n) }}"));
    let source = format!(
        "{chain}fn f6(n: int) -> int {{ if n < 2 {{ n }} else {{ f6(n - 1) ^ f6(n - 2) }} }}\nprint(f0(args.len))"
    );
    let outcome = spmd(&["run", "-n", "1", "--print-ir"], &source);
    assert!((outcome.stdout + &outcome.stderr).lines().count() < 500);
}
