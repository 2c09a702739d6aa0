//! A report in the making, which stays short however many ranks there are.

use spmd_syntax::{Diagnostic, Label, Span};

use super::Ranks;
use super::rank_class::RankClass;

/// As many as fit on a screen.
const MOST_LABELS: usize = 12;

pub(crate) struct ReportBuilder(Diagnostic);

impl ReportBuilder {
    pub fn new(code: &'static str, message: impl Into<String>) -> ReportBuilder {
        ReportBuilder(Diagnostic::error(code, message))
    }

    /// `sentence` starts with the ranks, so it can be a note if there is no line or no room for it.
    pub fn label(&mut self, span: Option<Span>, ranks: &Ranks, sentence: String) {
        match span {
            Some(span) if self.room() > 0 => {
                self.0.labels.push(Label { span, ranks: Some(ranks.exact()), message: sentence })
            }
            _ => self.note(sentence),
        }
    }

    /// A label that is about a line and not about ranks.
    pub fn aside(&mut self, span: Span, message: String) {
        if self.room() > 0 {
            self.0.labels.push(Label { span, ranks: None, message });
        }
    }

    /// Labels each class, but leaves room for `spare` more labels. Of too many, the first ones and the last,
    /// which is the largest, are kept.
    pub fn classes<T>(
        &mut self,
        classes: &[RankClass<T>],
        spare: usize,
        mut describe: impl FnMut(&RankClass<T>) -> (Option<Span>, String),
    ) {
        let Some((largest, others)) = classes.split_last() else { return };
        let (shown, left_out) = others.split_at(others.len().min(self.room().saturating_sub(spare + 1)));
        for class in shown.iter().chain([largest]) {
            let (span, sentence) = describe(class);
            self.label(span, &class.ranks, sentence);
        }
        if !left_out.is_empty() {
            let ranks: Ranks =
                left_out.iter().flat_map(|class| &class.members).map(|(rank, _)| *rank).collect();
            self.note(format!("for lack of room, what concerns {ranks} is left out"));
        }
    }

    pub fn note(&mut self, note: String) {
        self.0.notes.push(note);
    }

    /// `help` may be empty.
    pub fn finish(self, help: impl Into<String>) -> Diagnostic {
        Diagnostic { help: Some(help.into()).filter(|help| !help.is_empty()), ..self.0 }
    }

    fn room(&self) -> usize {
        MOST_LABELS - self.0.labels.len()
    }
}
