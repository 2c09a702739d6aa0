//! Any tree is checked, and any program that passes is lowered and optimised to IR that its verifier accepts.
//!
//! Most of the corpus soon has errors. With `SPMD_FUZZ_VALID=1` only programs that pass are kept, and the time goes
//! to the IR.

#![no_main]

use std::sync::{Arc, LazyLock};

use libfuzzer_sys::Corpus;
use spmd_check::{CheckOptions, ModuleKind, Prelude, SourceModule};
use spmd_ir::Target;
use spmd_stdlib::{PRELUDE, STANDARD};
use spmd_syntax::{Diagnostic, FileId, SourceKind, ast, parse};

const MAIN: FileId = FileId(0);

static LIBRARY: LazyLock<Vec<SourceModule>> = LazyLock::new(|| {
    let prelude = PRELUDE.iter().map(|file| (file, ModuleKind::Prelude));
    let files = prelude.chain(STANDARD.iter().map(|file| (file, ModuleKind::Standard)));
    let module = |(id, (source, kind)): (u32, (&spmd_stdlib::LibraryFile, _))| {
        let ast = Arc::new(parse(FileId(id), source.text, SourceKind::Library).module);
        SourceModule {
            name: source.name.into(),
            file: FileId(id),
            kind,
            ast,
            imports: Vec::new(),
            folder: Default::default(),
        }
    };
    (1..).zip(files).map(module).collect()
});

static DECLARED: LazyLock<Prelude> = LazyLock::new(|| {
    Prelude::new(
        &LIBRARY[..PRELUDE.len()],
        CheckOptions { warnings: true, index: true, ..CheckOptions::default() },
    )
});

static ONLY_VALID: LazyLock<bool> = LazyLock::new(|| std::env::var_os("SPMD_FUZZ_VALID").is_some());

fn standard(import: &ast::Import) -> Option<FileId> {
    let found = LIBRARY[PRELUDE.len()..].iter().find(|module| module.name == import.name.text);
    found.filter(|_| import.standard).map(|module| module.file)
}

spmd_fuzz::mutate_trees!();

libfuzzer_sys::fuzz_target!(|text: &str| -> Corpus {
    let parsed = parse(MAIN, text, SourceKind::User);
    let imports: Vec<_> = parsed.module.imports().map(standard).collect();
    let is_whole = parsed.diagnostics.is_empty() && !imports.contains(&None);
    let is_imported = |module: &&SourceModule| imports.contains(&Some(module.file));
    let mut modules: Vec<_> = LIBRARY.iter().filter(is_imported).cloned().collect();
    let ast = Arc::new(parsed.module);
    modules.push(SourceModule {
        name: "main".into(),
        file: MAIN,
        kind: ModuleKind::User,
        ast,
        imports,
        folder: Default::default(),
    });

    let checked = DECLARED.check(&modules);
    for report in &checked.diagnostics {
        let spans = report.labels.iter().map(|label| label.span).chain(report.fix.iter().map(|fix| fix.span));
        let mut ours = spans.filter(|span| span.file == MAIN);
        assert!(ours.all(|span| text.get(span.range()).is_some()), "{report:?}");
    }
    if !is_whole || checked.diagnostics.iter().any(Diagnostic::is_error) {
        return if *ONLY_VALID { Corpus::Reject } else { Corpus::Keep };
    }
    let program = &checked.program;
    for function in program.tests.iter().map(|test| test.function).chain([program.main]) {
        let options = spmd_ir::Options { keeps_roots: true, ..spmd_ir::Options::new(Target::Avx2, 3) };
        drop(spmd_ir::compile(program, function, options));
    }
    Corpus::Keep
});
