//! Tests of the checker, as source snippets checked against the real library.

/// Compares the `transcript` of some snippets with the snapshot named after the test.
macro_rules! assert_reports {
    ($options:expr, $snippets:expr) => {
        insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(super::transcript($snippets, $options)) })
    };
    ($snippets:expr) => {
        assert_reports!(crate::CheckOptions::default(), $snippets)
    };
}

mod accepted;
mod advice;
mod invariants;
mod limits;
mod mutations;
mod reports;
mod session;
mod warnings;

use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use spmd_stdlib::{PRELUDE, STANDARD};
use spmd_syntax::{Diagnostic, FileId, Severity, SourceKind, Span};

use crate::{CheckOptions, Checked, ModuleKind, SourceModule};

/// The prelude, and then the standard modules. Their files are numbered in this order.
static LIBRARY: LazyLock<Vec<SourceModule>> = LazyLock::new(|| {
    let mut modules = Vec::new();
    for (files, kind, prefix) in
        [(PRELUDE, ModuleKind::Prelude, ""), (STANDARD, ModuleKind::Standard, "std.")]
    {
        for file in files {
            let (module, errors) = parse(
                &format!("{prefix}{}", file.name),
                FileId(modules.len() as u32),
                file.text,
                kind,
                &modules,
            );
            assert_eq!(errors, [], "in {}", file.path);
            modules.push(module);
        }
    }
    modules
});

/// A program, checked.
struct Case {
    /// The names and texts of its files, whose numbers follow the library's.
    files: Vec<(String, String)>,
    checked: Checked,
    /// The parser's and the checker's.
    diagnostics: Vec<Diagnostic>,
}

/// Parses a text whose imports are among the `earlier` modules.
fn parse(
    name: &str,
    file: FileId,
    text: &str,
    kind: ModuleKind,
    earlier: &[SourceModule],
) -> (SourceModule, Vec<Diagnostic>) {
    let parsed = spmd_syntax::parse(
        file,
        text,
        if kind == ModuleKind::User { SourceKind::User } else { SourceKind::Library },
    );
    let imports = parsed.module.imports().map(|import| {
        let name = format!("{}{}", if import.standard { "std." } else { "" }, import.name.text);
        earlier
            .iter()
            .find(|module| module.kind != ModuleKind::Prelude && module.name == name)
            .map(|module| module.file)
    });
    let imports = imports.collect();
    (
        SourceModule {
            name: name.into(),
            file,
            kind,
            ast: Arc::new(parsed.module),
            imports,
            folder: Default::default(),
        },
        parsed.diagnostics,
    )
}

/// Checks a snippet. Before it may stand modules, each ending in a line `=== NAME`.
fn check(source: &str, options: CheckOptions) -> Case {
    let mut files = Vec::new();
    let mut rest = source;
    while let Some((text, (name, after))) =
        rest.split_once("=== ").and_then(|(text, after)| Some((text, after.split_once('\n')?)))
    {
        files.push((name.to_owned(), text.to_owned()));
        rest = after;
    }
    files.push(("main".into(), rest.into()));
    let run = || {
        let (mut modules, mut diagnostics) = (LIBRARY.clone(), Vec::new());
        for (name, text) in &files {
            let (module, errors) =
                parse(name, FileId(modules.len() as u32), text, ModuleKind::User, &modules);
            modules.push(module);
            diagnostics.extend(errors);
        }
        let checked = crate::check(&modules, options);
        diagnostics.extend(checked.diagnostics.iter().cloned());
        if !diagnostics.iter().any(Diagnostic::is_error) {
            invariants::verify(&checked.program);
        }
        (checked, diagnostics)
    };
    let (checked, diagnostics) = std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(spmd_syntax::STACK_SIZE)
            .spawn_scoped(scope, run)
            .unwrap()
            .join()
            .unwrap()
    });
    Case { files, checked, diagnostics }
}

/// The snippets between lines of `---`.
fn snippets(all: &str) -> impl Iterator<Item = &str> {
    all.split("\n---\n").map(|snippet| snippet.trim_matches('\n'))
}

/// Each snippet followed by its reports, of which it has to have some, for a snapshot that can be read alone.
fn transcript(all: &str, options: CheckOptions) -> String {
    let one = |snippet| {
        let case = check(snippet, options);
        assert!(!case.diagnostics.is_empty(), "nothing is reported for:\n{snippet}");
        let mut spans = case.diagnostics.iter().flat_map(|each| &each.labels).map(|label| label.span);
        assert!(
            spans.all(|span| span.file.0 as usize >= LIBRARY.len()),
            "this points into the library:\n{}",
            case.reports()
        );
        format!("{snippet}\n\n{}", case.reports())
    };
    snippets(all).map(one).collect::<Vec<_>>().join(&format!("{}\n", "-".repeat(80)))
}

impl Case {
    fn reports(&self) -> String {
        let mut out = String::new();
        for Diagnostic { severity, code, message, labels, notes, help, fix } in &self.diagnostics {
            let severity = if *severity == Severity::Error { "error" } else { "warning" };
            writeln!(out, "{severity}[{code}]: {message}").unwrap();
            for label in labels {
                writeln!(out, "{}", format!("  {}  {}", self.quote(label.span), label.message).trim_end())
                    .unwrap();
            }
            let fix = fix.iter().map(|fix| format!("fix: {} → «{}»", self.quote(fix.span), fix.replacement));
            let lines = notes
                .iter()
                .map(|note| format!("note: {note}"))
                .chain(help.iter().map(|help| format!("help: {help}")));
            lines.chain(fix).for_each(|line| writeln!(out, "  {line}").unwrap());
        }
        out
    }

    /// The place and the first line of a span's text.
    fn quote(&self, span: Span) -> String {
        let library = PRELUDE.iter().chain(STANDARD).map(|file| (file.path, file.text));
        let mut all = library.chain(self.files.iter().map(|(name, text)| (name.as_str(), text.as_str())));
        let (name, text) = all.nth(span.file.0 as usize).unwrap();
        let line = text[..span.start as usize].matches('\n').count() + 1;
        format!("{name}:{line} «{}»", text[span.range()].lines().next().unwrap_or_default())
    }
}
