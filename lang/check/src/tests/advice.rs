//! Follows the advice of reports, and looks at where it leads.

use spmd_syntax::Diagnostic;

use super::check;
use crate::CheckOptions;

fn first_report(source: &str) -> Diagnostic {
    let reports = check(source, CheckOptions::RUN).diagnostics;
    reports.into_iter().next().unwrap_or_else(|| panic!("nothing is reported for:\n{source}"))
}

fn help(source: &str) -> String {
    first_report(source).help.unwrap_or_default()
}

fn assert_clean(source: &str) {
    assert_eq!(check(source, CheckOptions::RUN).reports(), "", "{source}");
}

#[test]
fn fixes_give_the_program_that_was_meant() {
    for (source, meant) in [
        ("print(sqtr(2.0))", "print(sqrt(2.0))"),
        ("print(flor(2.5))", "print(floor(2.5))"),
        ("print(Sin(pi))", "print(sin(pi))"),
        ("print(float32(0.1))", "print(f32(0.1))"),
        ("import std.plot\nplot.hist(\"a.png\", [1])", "import std.plot\nplot.histogram(\"a.png\", [1])"),
        ("print(zeros(2, 3).T)", "print(zeros(2, 3).transpose())"),
        ("let x = 1\nprint(х)", "let x = 1\nprint(x)"),
        ("var µ = 1\nμ = 2", "var µ = 1\nµ = 2"),
        ("print(world.rаnk)", "print(world.rank)"),
        ("print(truе)", "print(true)"),
        ("lеt x = 1", "let x = 1"),
        (
            "fn f(x: int) -> int {\n  return x # one\n    - 2\n}",
            "fn f(x: int) -> int {\n  return x - # one\n    2\n}",
        ),
        ("let s = \"a\"\n  \"b\"", "let s = \"a\" +\n  \"b\""),
    ] {
        let fix = first_report(source).fix.unwrap_or_else(|| panic!("no fix for:\n{source}"));
        let mut fixed = source.to_owned();
        fixed.replace_range(fix.span.range(), &fix.replacement);
        assert_eq!(fixed, meant);
        assert_clean(&fixed.replace("pi", "PI"));
    }
}

#[test]
fn what_only_resembles_a_name_is_not_replaced_by_it() {
    let names = "sinh cosh tanh atanh sign sinc sind log10 log1p log3 exp2 expm1 sqr cbrt isqrt cot prod u32 \
        wrapping_sub argv rand full exit";
    let calls = names.split_whitespace().map(|name| format!("print({name}(0.5))"));
    let others = [
        "fn sink(x: float) { }\nprint(sinh(0.5))",
        "fn norm1(x: float) { }\nnorm2(0.5)",
        "import std.linalg\nprint(linalg.norm1([0.5]))",
        "print([0.5].cummax())",
        "print([0.5].amin())",
        "print(\"aba\".count(\"a\"))",
        "var a = [1]\na.reverse()",
        "world.Allreduce([1], [0], op = SUM)",
        "let half = size\n    // 2",
    ];
    for source in calls.chain(others.map(String::from)) {
        // A name may since have joined the library.
        for Diagnostic { help, fix, .. } in check(&source, CheckOptions::RUN).diagnostics {
            let help = help.unwrap_or_default();
            assert!(
                fix.is_none() && !help.contains("did you mean") && !help.contains("log("),
                "{source}: {help}"
            );
        }
    }
}

#[test]
fn every_mathematical_function_is_known_to_be_one() {
    let case = check("", CheckOptions::default());
    let functions = case.checked.program.functions.values();
    let math = functions.filter_map(|function| match function.attributes.intrinsic? {
        crate::library::Intrinsic::Elementwise(math) => Some(math),
        _ => None,
    });
    let names: Vec<_> = math.map(|math| math.name()).collect();
    assert!(
        names.contains(&"sin") && names.iter().all(|name| crate::spelling::is_mathematical(name)),
        "{names:?}"
    );
}

#[test]
fn formulas_for_what_a_module_lacks_are_programs() {
    for (module, names, a) in [
        ("linalg", "eigvalsh svdvals trace", "zeros(2, 2)"),
        ("fft", "fft2 ifft2 irfft", "complex(zeros(2, 2), 0)"),
        ("fft", "rfft fftfreq fftshift ifftshift", "zeros(2)"),
    ] {
        let program = |call: &str| format!("import std.{module}\nlet (a, n) = ({a}, 2)\nprint(a, n, {call})");
        for name in names.split(' ') {
            assert_clean(&program(help(&program(&format!("{module}.{name}(a)"))).split('`').nth(1).unwrap()));
        }
    }
}

#[test]
fn suggested_annotations_fit() {
    for (declaration, rest) in [
        ("let (v, st)", "world.recv_status()\nprint(v, st.source)"),
        ("var (v, _)", "world.recv_status()\nprint(v[0, 1])"),
        ("let ((a, b), st)", "world.recv_status()\nprint(a, b, st)"),
        ("let (a, b)", "world.recv()\nprint(a.len)\nprint(b)"),
        ("let [a, b]", "world.recv()\nprint(a, b)"),
        ("let v", "world.recv()\nprint(v.2)"),
        ("let v", "world.recv()\nprint(v.rows)"),
        ("let v", "world.recv()\nprint(v.words())"),
        ("let v", "world.recv()\nprint(v.mass)\nstruct Body { mass: float }"),
        ("let (i, v)", "wait_any([world.irecv()])!\nprint(i, v)"),
    ] {
        let reports = check(&format!("{declaration} = {rest}"), CheckOptions::RUN).diagnostics;
        let [Diagnostic { help: Some(help), .. }] = &reports[..] else { panic!("{reports:#?}") };
        assert_clean(&help.split('`').nth(1).unwrap().replace('…', rest));
    }
    let rest = "wait_any([world.irecv()]) { print(i, v) }";
    let help = help(&format!("if let (i, v) = {rest}"));
    assert_clean(&format!("if {}", help.split('`').nth(1).unwrap().replace('…', rest)));
}

#[test]
fn a_quotient_of_integers_is_traced_to_its_division() {
    for source in [
        "print([1][size / 2 + 1])",
        "let chunk = 10 / size\nlet start = rank * chunk\nfor i in start..10 { }",
        "const HALF = size / 2\nprint(zeros(max(HALF, 1)))",
        "let (row, column) = (rank / 4, rank % 4)\nworld.send(column, row)",
        "var n = 10\nn = n / 2 - 1",
        "var n = 10\nn /= 2",
        "var n = 10\nn += size / 2",
        "let halves: int[] = [2, 4] / 2",
        "let half = size / 2\nprint(half & 1)",
    ] {
        let help = help(source);
        assert!(help.contains("`//") && !help.contains("int(…)"), "{source}: {help}");
        assert_clean(&source.replace('/', "//"));
    }
    for source in [
        "print([1][size / 2.0])",
        "print([1][ceil(size / 2)])",
        "print([1][float(size) / 2])",
        "var n = 1\nn /= 0.5",
    ] {
        assert!(!help(source).contains("`//"), "{source}");
    }
}

#[test]
fn habits_that_would_do_something_else() {
    assert_reports!(
        CheckOptions::RUN,
        r#"
var (count, buffer) = (0, zeros(4))
let first = world.irecv(&count, 0)
let second = world.irecv(buffer, 0)
world.bcast(&count, 0)
world.reduce(&count, &buffer, SUM, 0)
world.send(&count, 1)
world.Recv(buffer, source = 0)
var height = 0.0
world.recv(height, 0)
---
let x = 0.5
print("%d of %-3ld: %6.2f%% {{%8s}}\n", rank, size, x, args[0])
eprint("%g", x)
print("50%done, 100% sure, %", x)
print("%d")
---
let counts = [0] * size
let seen = size * [false]
let grid = [[0.0] * 3] * 3
let scaled = [1, 2] * size
---
fn f(x: float) -> float {
    sqrt(x)
    - 1
}
fn g(a: int[]) -> int {
    return a.len
    -1
}
fn h(a: int[][]) -> int[] {
    a
    [0]
}
"#
    );
}
