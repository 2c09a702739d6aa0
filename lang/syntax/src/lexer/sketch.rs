//! What a prompt needs to know of a text at every key: its colours, and how deep its brackets are.

use std::ops::Range;

use super::{TokenKind, scanner};
use crate::FileId;
use crate::reports::Reports;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Highlight {
    Keyword,
    Literal,
    Text,
    Comment,
}

pub struct Sketch {
    /// In order, and none overlapping.
    pub highlights: Vec<(Range<usize>, Highlight)>,
    /// The opening brackets less the closing ones.
    pub depth: isize,
}

/// Takes any text, and time in proportion to its length.
pub fn sketch(text: &str) -> Sketch {
    let (tokens, comments) = scanner::scan(FileId(0), text, super::Extent::From(0), &mut Reports::default());
    let highlight = |kind: TokenKind| match kind {
        TokenKind::Number | TokenKind::True | TokenKind::False | TokenKind::None => Some(Highlight::Literal),
        TokenKind::OpenString | TokenKind::Text | TokenKind::Spec | TokenKind::CloseString => {
            Some(Highlight::Text)
        }
        _ => (kind.is_keyword() || kind.is_contextual()).then_some(Highlight::Keyword),
    };
    let words = tokens
        .iter()
        .filter_map(|token| Some((token.start as usize..token.end as usize, highlight(token.kind)?)));
    let mut highlights: Vec<_> =
        words.chain(comments.iter().map(|comment| (comment.range(), Highlight::Comment))).collect();
    highlights.retain(|(range, _)| !range.is_empty());
    highlights.sort_by_key(|(range, _)| range.start);
    highlights.dedup_by(|(later, _), (earlier, _)| later.start < earlier.end);
    let depth =
        tokens.iter().map(|token| isize::from(token.kind.opens()) - isize::from(token.kind.closes())).sum();
    Sketch { highlights, depth }
}
