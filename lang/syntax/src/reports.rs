//! Collects the syntax errors of one text, leaving out those that only follow from another.

use std::collections::BTreeSet;

use crate::{Diagnostic, wording};

/// More errors than this mean that the text is no program at all, and would only cost memory.
const MOST_REPORTS: usize = 500;

pub fn error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("syntax", message)
}

#[derive(Default)]
pub struct Reports {
    diagnostics: Vec<Diagnostic>,
    /// The lines on which something was not understood.
    confused: BTreeSet<u32>,
}

impl Reports {
    /// Records a mistake whose meaning is plain, so that the rest of its line still makes sense.
    pub fn understood(&mut self, diagnostic: Diagnostic) {
        if self.diagnostics.len() < MOST_REPORTS {
            self.diagnostics.push(diagnostic);
        }
    }

    /// Records the first thing on a line that makes no sense. Any more would be its echoes.
    pub fn confused(&mut self, line: u32, diagnostic: impl FnOnce() -> Diagnostic) {
        if self.diagnostics.len() < MOST_REPORTS && self.confused.insert(line) {
            self.diagnostics.push(diagnostic());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.diagnostics.is_empty()
    }

    pub fn finish(mut self) -> Vec<Diagnostic> {
        self.diagnostics.sort_by_key(|diagnostic| diagnostic.labels.first().map(|label| label.span.start));
        self.diagnostics
    }
}

/// A piece of the source in backquotes, cut short so that no message grows with the text.
pub fn quoted(text: &str) -> String {
    format!("`{}`", wording::clip(text, 40))
}
