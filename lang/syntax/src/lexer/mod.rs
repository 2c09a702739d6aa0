//! Turns text into tokens, with balanced brackets and only the newlines that can end a statement.

mod brackets;
mod habits;
mod matches;
mod scanner;
mod sketch;
mod token;

pub use sketch::{Highlight, Sketch, sketch};
pub use token::{CONTEXTUAL_WORDS, KEYWORDS, LONG_QUOTE, Token, TokenKind};

use crate::reports::Reports;
use crate::{FileId, Span};

pub struct Lexed {
    /// The last is [`TokenKind::End`].
    pub tokens: Vec<Token>,
    pub comments: Vec<Span>,
    /// Whether there is a mistake that no further text could mend.
    pub malformed: bool,
    /// Whether the text has more opening brackets than closing ones, or ends in a string of several lines.
    pub left_open: bool,
}

/// What to read of a text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// All that follows this byte.
    From(usize),
    /// All but the insides of named functions, in a formatted text.
    Declarations,
}

pub fn lex(file: FileId, text: &str, extent: Extent, reports: &mut Reports) -> Lexed {
    let (mut tokens, comments) = scanner::scan(file, text, extent, reports);
    let is_open_string = |last: Token| {
        last.kind == TokenKind::Error
            && text[last.start as usize..].starts_with(LONG_QUOTE)
            && last.end as usize == text.len()
    };
    let mut left_open = matches!(tokens[..], [.., last, _] if is_open_string(last));
    let mut malformed = !reports.is_empty() && !left_open;
    if !brackets::balanced(&tokens) {
        let repaired = brackets::repair(file, text, &tokens, reports);
        tokens = repaired.tokens;
        malformed |= repaired.mismatched;
        left_open = !repaired.mismatched;
    }
    Lexed { tokens: join_lines(&tokens), comments, malformed, left_open }
}

/// Drops the newlines that never end a statement. Those after an operator are left to the parser, which can
/// tell an operator from the `>` or `??` that ends a type.
fn join_lines(tokens: &[Token]) -> Vec<Token> {
    let mut joined: Vec<Token> = Vec::with_capacity(tokens.len());
    let mut open = Vec::new();
    let mut newline = None;
    for &token in tokens {
        match token.kind {
            TokenKind::Newline => {
                let in_block = matches!(open.last(), None | Some(TokenKind::OpenCurly));
                if in_block && !matches!(joined.last(), Some(Token { kind: TokenKind::Comma, .. })) {
                    newline.get_or_insert(token);
                }
                continue;
            }
            TokenKind::Dot | TokenKind::Part | TokenKind::Until | TokenKind::Through | TokenKind::Else => {
                newline = None
            }
            kind if kind.opens() => open.push(kind),
            kind if kind.closes() => drop(open.pop()),
            _ => {}
        }
        if let Some(newline) = newline.take() {
            joined.push(newline);
        }
        joined.push(token);
    }
    joined
}
