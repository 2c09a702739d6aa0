//! Runs the front end: from the path of a main file to a checked program and every report on it.

use std::collections::HashSet;
use std::path::Path;
use std::{panic, thread};

use spmd_check::tree::Program;
use spmd_check::{CheckOptions, Checked, SourceModule};
use spmd_syntax::{Diagnostic, Label, STACK_SIZE, error};

use crate::loader::{self, Overlay, ParsedModules};
use crate::sources::Sources;

#[derive(Default)]
pub struct Analysis {
    pub sources: Sources,
    /// The prelude's first, and the main file last.
    pub modules: Vec<SourceModule>,
    /// File by file, in the order of the text.
    pub diagnostics: Vec<Diagnostic>,
    /// There is one, even with errors, unless the main file could not be read.
    pub checked: Option<Checked>,
}

/// A program without errors, and the texts that its spans point into.
#[derive(Clone, Copy)]
pub struct Runnable<'a> {
    pub program: &'a Program,
    pub sources: &'a Sources,
}

impl Analysis {
    pub fn runnable(&self) -> Option<Runnable<'_>> {
        if self.diagnostics.iter().any(Diagnostic::is_error) {
            return None;
        }
        Some(Runnable { program: &self.checked.as_ref()?.program, sources: &self.sources })
    }
}

pub fn analyse(main: &Path, overlay: &Overlay, options: CheckOptions) -> Analysis {
    load_and_check(|| loader::load(main, overlay, Sources::default()), options)
}

/// Checks a program that is to run beside the one that has these `sources`, and adds its files to those.
pub fn analyse_beside(main: &Path, sources: &Sources) -> Analysis {
    load_and_check(|| loader::load(main, &Overlay::default(), sources.clone()), CheckOptions::RUN)
}

/// Checks a file of the standard library that is open in an editor, with `text` in place of the embedded one.
pub fn analyse_library(
    file: &spmd_stdlib::LibraryFile,
    path: &Path,
    text: String,
    options: CheckOptions,
) -> Analysis {
    load_and_check(|| loader::load_library(file, path, text), options)
}

/// Runs a pass that recurses over a program, on a thread whose stack holds the deepest that the parser lets through.
pub fn on_large_stack<T: Send>(pass: impl FnOnce() -> T + Send) -> Result<T, Box<Diagnostic>> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("compiler".into()).stack_size(STACK_SIZE);
        let thread = builder.spawn_scoped(scope, pass).map_err(|error| {
            error!("out-of-memory", "cannot start the compiler's thread: {error}")
                .note(format!("its stack takes {} MiB of address space", STACK_SIZE >> 20))
        })?;
        Ok(thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

fn load_and_check(load: impl FnOnce() -> ParsedModules + Send, options: CheckOptions) -> Analysis {
    on_large_stack(|| check(load(), options))
        .unwrap_or_else(|report| Analysis { diagnostics: vec![*report], ..Analysis::default() })
}

fn check(
    ParsedModules { sources, modules, mut diagnostics }: ParsedModules,
    options: CheckOptions,
) -> Analysis {
    if modules.is_empty() {
        return Analysis { sources, modules, diagnostics, checked: None };
    }
    let mut checked = spmd_check::check(&modules, options);
    let line = |label: &Label| (label.span.file, sources.line(label.span));
    // The tree of a line with a syntax error is a guess, so what the checker says of it would mislead.
    let places = diagnostics.iter().flat_map(|report| &report.labels);
    let guessed: HashSet<_> = places.map(line).collect();
    let is_sound =
        |report: &Diagnostic| report.labels.first().is_none_or(|label| !guessed.contains(&line(label)));
    diagnostics.extend(checked.diagnostics.drain(..).filter(is_sound));
    diagnostics.sort_by_key(|report| report.labels.first().map(|label| (label.span.file, label.span.start)));
    Analysis { sources, modules, diagnostics, checked: Some(checked) }
}
