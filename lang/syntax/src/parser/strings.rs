//! The grammar of strings: their text, their inserted values and the specs of those.

use chumsky::prelude::*;

use super::combinators::*;
use super::expressions::required;
use super::hints::Expected;
use super::state::ParserState;
use crate::ast::{Expr, Spec, TextPart};
use crate::lexer::{LONG_QUOTE, TokenKind as K};
use crate::{Span, literal};

/// A part of a string whose text has yet to be decoded.
enum UndecodedPiece {
    Text(Span),
    Value(TextPart),
}

pub fn string<'a>(expression: &Rule<'a, Expr>) -> Rule<'a, Vec<TextPart>> {
    let opened = token(K::OpenInsert).ignore_then(required(expression)).boxed();
    let count = opened.clone().then_ignore(closer(Expected::CloseInsert));
    let spec = token(K::Spec)
        .then(count.then(token(K::Spec).or_not()).repeated().collect())
        .map_with(|(first, rest), matched| spec(first, rest, span(matched), matched.state()));
    let value = opened
        .then(spec.or_not())
        .then_ignore(closer(Expected::CloseInsert))
        .map(|(value, spec)| UndecodedPiece::Value(TextPart::Value(value, spec.flatten())));
    token(K::OpenString)
        .ignore_then(token(K::Text).map(UndecodedPiece::Text).or(value).repeated().collect())
        .then_ignore(closer(Expected::CloseInsert))
        .map_with(|pieces, matched| decode(pieces, span(matched), matched.state()))
        .boxed()
}

/// `first` starts with the `:`, and each inserted count comes with the text after it.
fn spec(
    first: Span,
    rest: Vec<(Expr, Option<Span>)>,
    whole: Span,
    state: &mut ParserState<'_>,
) -> Option<Box<Spec>> {
    let span = Span { start: whole.start + 1, ..whole };
    let (mut text, mut width, mut precision) = (state.text[first.range()][1..].to_owned(), None, None);
    for (count, after) in rest {
        *if text.ends_with('.') { &mut precision } else { &mut width } = Some(count);
        text = text + literal::INSERTED + after.map_or("", |after| &state.text[after.range()]);
    }
    let format = literal::format(&text, span).map_err(|report| state.report(*report)).ok()?;
    (!text.is_empty()).then(|| Box::new(Spec { format, width, precision, span }))
}

/// A string over several lines loses a first line that is blank, and the indent of its last from each of the others.
fn decode(pieces: Vec<UndecodedPiece>, whole: Span, state: &mut ParserState<'_>) -> Vec<TextPart> {
    let source = state.text;
    let blanks = |text: &str| text.len() - text.trim_start_matches([' ', '\t']).len();
    let indent = source[whole.range()].rsplit_once('\n').map_or(0, |(_, last)| blanks(last));
    let mut parts = Vec::new();
    for piece in pieces {
        let span = match piece {
            UndecodedPiece::Text(span) => span,
            UndecodedPiece::Value(value) => {
                parts.push(value);
                continue;
            }
        };
        let mut text = String::new();
        let mut start = span.start as usize;
        for (number, line) in source[span.range()].split_inclusive('\n').enumerate() {
            let skipped = if number > 0 { blanks(line).min(indent) } else { 0 };
            let (written, ends_line) = (line[skipped..].trim_end_matches(['\r', '\n']), line.ends_with('\n'));
            let at = Span {
                start: (start + skipped) as u32,
                end: (start + skipped + written.len()) as u32,
                ..span
            };
            let is_first = start == whole.start as usize + LONG_QUOTE.len();
            if !(is_first && ends_line && blanks(written) == written.len()) {
                text += &literal::text(written, at, |report| state.report(report));
                text.extend(ends_line.then_some('\n'));
            }
            start += line.len();
        }
        match parts.last_mut() {
            Some(TextPart::Literal(before)) => *before += &text,
            _ if text.is_empty() => {}
            _ => parts.push(TextPart::Literal(text)),
        }
    }
    parts
}
