//! Snapshots of the finished IR of small functions, each with its source.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use spmd_check::{CheckOptions, ModuleKind, Prelude, Session, SourceModule};
use spmd_syntax::{FileId, SourceKind, parse};

use crate::program::Function;
use crate::value::Var;
use crate::{IrSession, Options, PromptEntry, Target, visit};

static MODULES: LazyLock<Vec<SourceModule>> = LazyLock::new(|| {
    let files = (1..).zip(spmd_stdlib::PRELUDE);
    files.map(|(id, file)| module(FileId(id), file.name, file.text, ModuleKind::Prelude)).collect()
});

static PRELUDE: LazyLock<Prelude> = LazyLock::new(|| Prelude::new(&MODULES, CheckOptions::default()));

fn module(file: FileId, name: &str, text: &str, kind: ModuleKind) -> SourceModule {
    let parsed =
        parse(file, text, if kind == ModuleKind::User { SourceKind::User } else { SourceKind::Library });
    assert!(parsed.diagnostics.is_empty(), "{:?}", parsed.diagnostics);
    SourceModule {
        name: name.into(),
        file,
        kind,
        ast: Arc::new(parsed.module),
        imports: Vec::new(),
        folder: Default::default(),
    }
}

/// The source and the IR of its function `f`, which escapes as a value and so is compiled for any arguments.
fn ir(source: &str, options: Options) -> String {
    let text = format!("{source}\nprint([f for _ in args].len)");
    let checked = PRELUDE.check(&[module(FileId(0), "main", &text, ModuleKind::User)]);
    assert!(checked.diagnostics.is_empty(), "{:?}", checked.diagnostics);
    let (program, _) = crate::compile(&checked.program, checked.program.main, options).unwrap();
    let named = |name: &str| program.functions.iter().find(|(_, function)| function.name == name);
    let (_, function) = named("f").or(named("adapter")).unwrap();
    format!("{source}\n\n{}", renumbered(function.clone()))
}

/// Numbers the variables in the order of the text, so that a snapshot changes only where the code does.
fn renumbered(mut function: Function) -> Function {
    let mut names = FxHashMap::default();
    let mut rename = |var: Var| {
        let next = Var::from_u32(names.len() as u32);
        *names.entry(var).or_insert(next)
    };
    function.parameters.iter_mut().for_each(|(var, _)| *var = rename(*var));
    visit::rename(&mut function.body, rename);
    function
}

macro_rules! snapshots {
    ($options:expr; $($name:ident: $source:literal,)*) => {$(
        #[test]
        fn $name() {
            insta::assert_snapshot!(ir($source, $options));
        }
    )*};
}

snapshots! {
    Options::new(Target::Portable, 4);
    ranges_prove_checks: "fn f(a: int[], i: int) -> int { a[i] + a[i] // 4 + [5, 6, 7, 8][i % size] }",
    a_known_closure_is_inlined: "fn f(x: float, y: float) -> float { let g = fn(z: float) { z * y }; g(g(x)) }",
    only_the_unwrapped_level_is_present: "fn f(job: (int[], int[]?)?) -> int { job!.0.len + (job!.1 ?? []).len }",
    a_failing_message_is_sunk: "fn f(x: int) { assert(x > 0, \"{x} is too small\") }",
    checks_leave_a_loop: "fn f(a: int[], n: int) -> int { var x = 0; for i in 0..n { x ^= a[i + 1] }; x }",
    a_load_moves_above_a_check_only_with_a_guard:
        "fn f(a: int[], at: int[]) -> int { var x = 0; for i in at { x = a[i] ^ a[0] }; x }",
    a_last_use_moves: "fn f(a: str[], b: str) -> (str[], str) { var c = a; c.push(b); (c, b) }",
}

snapshots! {
    Options { keeps_roots: true, ..Options::new(Target::Portable, 1) };
    roots_follow_the_owners: "fn f(a: int[][], i: int) -> int[][] { var b = a; b[i][0] = 1; b }",
}

#[test]
fn only_a_target_with_wide_vectors_gets_leaf_functions() {
    let source = "fn f(a: float[], b: float[]) -> float[] { a * b + 1 }";
    assert!(ir(source, Options::new(Target::Avx2, 1)).contains("leaf fn"));
    assert!(!ir(source, Options::new(Target::Portable, 1)).contains("leaf fn"));
}

#[test]
fn an_entry_at_the_prompt_compiles_only_what_is_new() {
    let mut session = Session::new(&MODULES, CheckOptions::default());
    let mut ir = IrSession::new(Options::new(Target::Portable, 1));
    let mut compiled = Vec::new();
    for n in 0..100 {
        let callee = if n == 0 { "abs".into() } else { format!("f{}", n - 1) };
        let text = format!(
            "fn f{n}(x: int) -> int {{ if x > 9 {{ f{n}(x - 1) }} else {{ {callee}(x) }} }}\nprint(f{n}(rank))"
        );
        let entry = session.enter(&[], &module(FileId(1000 + n), "entry", &text, ModuleKind::User));
        assert!(entry.diagnostics.is_empty(), "{:?}", entry.diagnostics);
        let (function, constants) = (entry.function, entry.initialisation);
        let entry = PromptEntry { function, constants, arguments: Vec::new(), results: Vec::new() };
        compiled.push(ir.compile(session.program(), entry).unwrap().functions.len());
    }
    assert!(compiled[1..].iter().all(|&count| count <= 4), "{compiled:?}");
}
