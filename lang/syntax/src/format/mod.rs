//! The formatter: one style, 100 columns, on the `pretty` crate.
//!
//! The style follows the author in a few things: comments, single blank lines, whether a block or a struct is on one line,
//! whether a list starts on a new line, and line breaks before a `.`, an `else` or a number in an array. Each of those
//! reads back from the output as it was laid out, which is why formatting twice changes nothing.

mod expressions;
mod items;
mod layout;
mod statements;
#[cfg(test)]
mod tests;

use pretty::Arena;

use crate::{Diagnostic, FileId, MAX_SOURCE, SourceKind, Span, parse, reports};
use layout::{TreePrinter, WIDTH};

/// Gives the tidy form of a text in either dialect, with the line ends of its first line, or else its syntax errors.
/// The thread needs a stack of [`STACK_SIZE`](crate::STACK_SIZE).
pub fn format(file: FileId, text: &str) -> Result<String, Vec<Diagnostic>> {
    let parsed = parse(file, text, SourceKind::Library);
    if !parsed.diagnostics.is_empty() {
        return Err(parsed.diagnostics);
    }
    let arena = Arena::new();
    let document =
        TreePrinter { arena: &arena, source: text, comments: &parsed.comments }.module(&parsed.module);
    let line_end =
        if text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) { "\r\n" } else { "\n" };
    let mut output = BoundedText { text: String::with_capacity(text.len()), line_end };
    document.render_fmt(WIDTH, &mut output).map_err(|_| {
        let message = format!("formatted, this would be more than {} MiB long", MAX_SOURCE >> 20);
        vec![reports::error(message).label(Span { file, start: 0, end: 0 }, "the limit for a source text")]
    })?;
    Ok(output.text)
}

/// Takes the rendered text, leaves out the indentation of blank lines, and refuses to outgrow a source text.
struct BoundedText {
    text: String,
    line_end: &'static str,
}

impl std::fmt::Write for BoundedText {
    fn write_str(&mut self, piece: &str) -> std::fmt::Result {
        if piece == "\n" {
            self.text.truncate(self.text.trim_end_matches([' ', '\t']).len());
            self.text += self.line_end;
        } else {
            self.text += piece;
        }
        if self.text.len() <= MAX_SOURCE { Ok(()) } else { Err(std::fmt::Error) }
    }
}
