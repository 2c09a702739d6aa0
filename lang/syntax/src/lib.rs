//! Turns spmd source text into a syntax tree, and a tree back into tidy text.
//!
//! `lexer` makes tokens whose brackets are balanced, whatever the text, and `parser` makes a tree of them.

#![forbid(unsafe_code)]

pub mod ast;
mod deferred;
mod diagnostic;
mod display;
mod format;
mod lexer;
mod literal;
mod look_alike;
mod operator;
mod parser;
mod pasted;
mod reports;
mod span;
pub mod wording;

pub use deferred::{DeferredBlock, parse_declarations};
pub use diagnostic::{Diagnostic, Fix, Label, Severity};
pub use format::format;
pub use lexer::{CONTEXTUAL_WORDS, Highlight, KEYWORDS, Sketch, sketch};
pub use look_alike::look_alike;
pub use span::{FileId, Span};

use reports::Reports;

/// The longest source text, in bytes.
pub const MAX_SOURCE: usize = 8 << 20;

/// The deepest that a tree may be. Every bracket, block, operator, suffix and `else if` is a level.
pub const MAX_DEPTH: usize = 1000;

/// A stack of this many bytes is enough to parse, check and format a tree of [`MAX_DEPTH`], even unoptimised.
pub const STACK_SIZE: usize = 256 << 20;

/// Which forms a text may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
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
    /// Whether the text stops inside brackets or after an operator, so that a prompt should ask for more.
    pub unfinished: bool,
}

/// Parses a whole text, from which any byte-order mark has been removed. It always gives a tree, with
/// placeholders for what it has reported. The thread needs a stack of [`STACK_SIZE`].
pub fn parse(file: FileId, text: &str, dialect: SourceKind) -> Parsed {
    if text.len() > MAX_SOURCE {
        let message = format!("a source text may be at most {} MiB long", MAX_SOURCE >> 20);
        let report = reports::error(message).label(Span { file, start: 0, end: 0 }, "this one is longer");
        return Parsed { diagnostics: vec![report], ..Parsed::default() };
    }
    let mut reports = Reports::default();
    let lexed = lexer::lex(file, text, lexer::Extent::From(0), &mut reports);
    let (module, wants_operand) = parser::for_modules(dialect)(file, text, &lexed, &mut reports);
    let unfinished = !lexed.malformed && (lexed.left_open || wants_operand);
    if !reports.is_empty()
        && let Some(report) = pasted::report(file, text)
    {
        return Parsed { diagnostics: vec![report], unfinished, ..Parsed::default() };
    }
    Parsed { module, comments: lexed.comments, diagnostics: reports.finish(), unfinished }
}
