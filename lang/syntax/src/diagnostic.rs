//! A report about a program, from any stage, as data. How it is shown is decided elsewhere.

use crate::Span;

#[derive(Clone, Debug, PartialEq, Default)]
pub struct Diagnostic {
    pub severity: Severity,
    /// Stable, such as `type` or `deadlock`.
    pub code: &'static str,
    pub message: String,
    /// The most important first.
    pub labels: Vec<Label>,
    /// Facts that belong to no line.
    pub notes: Vec<String>,
    /// The likely fix, in words.
    pub help: Option<String>,
    /// The likely fix, as an edit.
    pub fix: Option<Fix>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Default)]
pub enum Severity {
    #[default]
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub span: Span,
    /// The world ranks that this is about, folded: `0-2,4`. Only reports about a run have them.
    pub ranks: Option<String>,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    pub span: Span,
    pub replacement: String,
}

/// An error with this code, whose message is formatted from the rest.
#[macro_export]
macro_rules! error {
    ($code:expr, $($message:tt)+) => { $crate::Diagnostic::error($code, format!($($message)+)) };
}

impl Diagnostic {
    pub fn error(code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic { code, message: message.into(), ..Diagnostic::default() }
    }

    pub fn warning(code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(code, message) }
    }

    pub fn label(mut self, span: Span, message: impl Into<String>) -> Diagnostic {
        self.labels.push(Label { span, ranks: None, message: message.into() });
        self
    }

    /// Points at a span, with nothing to say of it.
    pub fn at(self, span: Span) -> Diagnostic {
        self.label(span, "")
    }

    pub fn note(mut self, note: impl Into<String>) -> Diagnostic {
        self.notes.push(note.into());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Diagnostic {
        self.help = Some(help.into());
        self
    }

    pub fn fix(mut self, span: Span, replacement: impl Into<String>) -> Diagnostic {
        self.fix = Some(Fix { span, replacement: replacement.into() });
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
