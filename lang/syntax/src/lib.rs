//! Turns spmd source text into a syntax tree.

#![forbid(unsafe_code)]

mod diagnostic;
mod span;

pub use diagnostic::{Diagnostic, Fix, Label, Severity};
pub use span::{FileId, Span};
