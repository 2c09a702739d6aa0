//! Programs that are very large in one way, which have to be checked or refused without blowing up.

use super::check;
use crate::CheckOptions;

fn messages(source: &str) -> Vec<String> {
    let case = check(source, CheckOptions { warnings: true, index: true, ..CheckOptions::default() });
    case.diagnostics.into_iter().filter(|each| each.is_error()).map(|each| each.message).collect()
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

#[test]
fn a_type_that_doubles_is_refused_once() {
    let forwards = format!("let a = 1\n{}", "let a = (a, a)\n".repeat(100));
    assert_eq!(messages(&forwards), ["this type is too large"]);
    let nested = format!("let a = 1\n{}", "let a = [a]\n".repeat(500));
    assert_eq!(messages(&nested), ["this type is too large"]);
}

#[test]
fn a_type_that_doubles_after_the_fact_is_refused_once() {
    let declarations = lines(101, |n| format!("var a{n} = none"));
    let assignments = lines(100, |n| format!("a{n} = (a{0}!, a{0}!)", n + 1));
    assert_eq!(messages(&format!("{declarations}{assignments}a100 = 1")), ["this type is too large"]);
}

#[test]
fn the_deepest_trees_fit_the_stack() {
    let depth = spmd_syntax::MAX_DEPTH / 2 - 10;
    for (open, close) in [("1 + (", ")"), ("abs(", ")"), ("if rank > 0 { ", " } else { 2 }")] {
        assert_eq!(messages(&format!("let _ = {}1{}", open.repeat(depth), close.repeat(depth))), [""; 0]);
    }
}

#[test]
fn long_chains_of_items_need_no_recursion() {
    let count = 5000;
    let functions = lines(count, |n| format!("fn f{n}() -> int {{ f{}() }}", n + 1));
    let structs = lines(count, |n| format!("struct S{n} {{ a: S{0}[], b: S{0}[] }}", n + 1));
    let ends = format!(
        "fn f{count}() -> int {{ LATE }}\nstruct S{count} {{ f: fn() }}\nconst EARLY = f0()\nconst LATE = 1"
    );
    assert_eq!(
        messages(&format!("{functions}{structs}{ends}\nlet same = S0([], []) == S0([], [])")),
        ["the constant `LATE` is used before it is set", "`==` does not work on `S0`"]
    );
}

#[test]
fn every_prefix_of_a_program_can_be_checked() {
    let source = "import std.linalg\nstruct P<T: Number> { x: T, é: T[] }\nimpl<T: Number> P<T> { fn f(inout self, k: T = 1) { self.é[..1] += k } }\n\
                  const N = linalg.norm([1])\nvar p = P(x = 1, é = [i for i in 0..3])\nif let (a, [b]) = none { p.f(k = a ?? b.0!) }\nprint(\"{p.é.map(fn(x) { x }):3d}\")";
    for (end, _) in source.char_indices() {
        messages(&source[..end]);
    }
    assert_eq!(messages(source), ["cannot tell the type of `b`"]);
}
