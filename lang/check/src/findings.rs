//! Collects what checking finds besides the tree: diagnostics, and the records behind the index.

use rustc_hash::FxHashSet;
use spmd_syntax::{Diagnostic, FileId, Span};

use crate::CheckOptions;
use crate::index::{IndexRecords, Symbol};
use crate::spelling;

/// A suggestion compares a name with all others in scope, so making one for every error would be quadratic.
const MAX_SUGGESTIONS: usize = 100;

#[derive(Clone, Default)]
pub(crate) struct Findings {
    pub options: CheckOptions,
    pub records: IndexRecords,
    diagnostics: Vec<Diagnostic>,
    /// Whether the parser has lost some of the text.
    pub incomplete: bool,
    /// The files that someone is working on: the user's, and the main file wherever it is.
    attended: FxHashSet<FileId>,
}

impl Findings {
    pub fn attend(&mut self, file: FileId) {
        self.attended.insert(file);
    }

    pub fn attends(&self, file: FileId) -> bool {
        self.attended.contains(&file)
    }

    pub fn indexes(&self, file: FileId) -> bool {
        self.options.index && self.attends(file)
    }

    pub fn warns(&self, file: FileId) -> bool {
        self.options.warnings && self.attends(file)
    }

    /// Whether the tree is the program that was written, with nothing in it left out or guessed.
    pub fn is_sound(&self) -> bool {
        !self.incomplete && !self.diagnostics.iter().any(Diagnostic::is_error)
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    pub fn refer(&mut self, span: Span, symbol: Symbol) {
        if self.indexes(span.file) {
            self.records.references.push((span, symbol));
        }
    }

    /// Whether a report may still search the program for what was meant.
    pub fn may_suggest(&self) -> bool {
        self.diagnostics.len() < MAX_SUGGESTIONS
    }

    /// Offers the nearest of the `candidates` in place of the `name` at `span`, unless there is help already.
    pub fn suggest<'a>(
        &self,
        diagnostic: Diagnostic,
        (name, span): (&str, Span),
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Diagnostic {
        if diagnostic.help.is_some() || !self.may_suggest() {
            return diagnostic;
        }
        let candidates: Vec<_> = candidates.into_iter().collect();
        if let Some((twin, help)) = spelling::twin(name, &candidates) {
            return diagnostic.help(help).fix(span, twin);
        }
        match spelling::nearest(name, &candidates) {
            Some(nearest) => diagnostic.help(format!("did you mean `{nearest}`?")).fix(span, nearest),
            None => diagnostic,
        }
    }

    /// In the order of the text.
    pub fn take_diagnostics(&mut self) -> Vec<Diagnostic> {
        let mut diagnostics = std::mem::take(&mut self.diagnostics);
        self.incomplete = false;
        // That a variable is unused is no news beside another report that points at it.
        let others = diagnostics.iter().filter(|each| each.code != "unused");
        let explained: FxHashSet<_> = others.flat_map(|each| &each.labels).map(|label| label.span).collect();
        diagnostics.retain(|each| each.code != "unused" || !explained.contains(&each.labels[0].span));
        diagnostics.sort_by_key(|each| each.labels.first().map(|label| (label.span.file, label.span.start)));
        diagnostics.dedup();
        diagnostics
    }
}
