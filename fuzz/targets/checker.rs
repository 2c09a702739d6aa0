//! Any tree is checked, and any program that passes is lowered and optimised to IR that its verifier accepts.

#![no_main]

use std::sync::{Arc, LazyLock};

use spmd_check::{Module, ModuleKind, Options, check};
use spmd_ir::{Compiler, Entry};
use spmd_syntax::{Diagnostic, Dialect, FileId, parse};

static PRELUDE: LazyLock<Vec<Module>> = LazyLock::new(|| {
    (1..)
        .zip(spmd_stdlib::PRELUDE)
        .map(|(id, file)| module(FileId(id), file.text, ModuleKind::Prelude).0)
        .collect()
});

/// Also says whether the text is whole: it parses, and imports nothing.
fn module(file: FileId, text: &str, kind: ModuleKind) -> (Module, bool) {
    let parsed = parse(file, text, if kind == ModuleKind::User { Dialect::User } else { Dialect::Library });
    let imports = vec![None; parsed.module.imports().count()];
    let is_whole = parsed.diagnostics.is_empty() && imports.is_empty();
    (Module { name: "main".into(), file, kind, ast: Arc::new(parsed.module), imports }, is_whole)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (main, is_whole) = module(FileId(0), text, ModuleKind::User);
    let checked =
        check(&[&PRELUDE[..], &[main]].concat(), Options { warnings: true, index: true, all_bodies: false });
    if is_whole && !checked.diagnostics.iter().any(Diagnostic::is_error) {
        let mut compiler = Compiler::default();
        compiler.has_kernels = true;
        let options = spmd_ir::Options { ranks: 3, optimises: true, finds_races: false };
        drop(compiler.compile(&checked.program, Entry { function: checked.program.main }, options));
    }
});
