//! Turns spmd source text into a syntax tree.

#![forbid(unsafe_code)]

pub mod ast;
mod diagnostic;
mod operator;
mod span;

pub use diagnostic::{Diagnostic, Fix, Label, Severity};
pub use span::{FileId, Span};

/// The deepest that a tree may be. Every bracket, block, operator, suffix and `else if` is a level.
pub const MAX_DEPTH: usize = 1000;

/// Which forms a text may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    User,
    /// Also natives, intrinsics, getters, handles, attributes, rest parameters and dimension variables.
    Library,
}

#[derive(Clone, Debug, Default)]
pub struct Parsed {
    pub module: ast::Module,
    /// Every comment, doc comments too, from its `#` to the end of its line, in order.
    pub comments: Vec<Span>,
    /// Errors with the code `syntax`, in the order of the text.
    pub diagnostics: Vec<Diagnostic>,
}

/// Parses a whole text. It always gives a tree, with placeholders for what it has reported.
pub fn parse(file: FileId, text: &str, _dialect: Dialect) -> Parsed {
    let span = Span { file, start: 0, end: text.len().min(1) as u32 };
    let diagnostics = vec![Diagnostic::error("syntax", "this build has no parser").label(span, "")];
    Parsed { diagnostics, ..Parsed::default() }
}
