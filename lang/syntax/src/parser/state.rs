//! What the rules share: the source, the reports, and the guard on the depth of the tree.

use std::hash::{DefaultHasher, Hash, Hasher};

use chumsky::input::{Checkpoint, Cursor};
use chumsky::inspector::Inspector;
use chumsky::span::SimpleSpan;

use super::hints::{self, Expected};
use crate::ast::{Doc, Name, Parameter};
use crate::lexer::{Lexed, Token, TokenKind as K};
use crate::reports::{Reports, error};
use crate::{Diagnostic, FileId, MAX_DEPTH, SourceKind, Span};

pub struct ParserState<'a> {
    file: FileId,
    pub text: &'a str,
    dialect: SourceKind,
    pub tokens: &'a [Token],
    comments: &'a [Span],
    reports: &'a mut Reports,
    /// How many levels are open around the rule that is running.
    pub depth: usize,
    /// The height of the tallest tree that has been built within the innermost open level.
    pub height: usize,
    /// Whether the limit on depth was passed, after which nothing more is parsed or reported.
    pub gave_up: bool,

    wants_operand: bool,
}

impl<'a> ParserState<'a> {
    pub fn new(
        file: FileId,
        text: &'a str,
        dialect: SourceKind,
        lexed: &'a Lexed,
        reports: &'a mut Reports,
    ) -> Self {
        ParserState {
            file,
            text,
            dialect,
            tokens: &lexed.tokens,
            comments: &lexed.comments,
            reports,
            depth: 0,
            height: 0,
            gave_up: false,

            wants_operand: false,
        }
    }

    /// Says whether the text ended where an operator wants its operand.
    pub fn finish(self) -> bool {
        self.wants_operand
    }

    /// The source that some tokens cover, which are at least one.
    pub fn span(&self, tokens: SimpleSpan) -> Span {
        Span { file: self.file, start: self.tokens[tokens.start].start, end: self.tokens[tokens.end - 1].end }
    }

    pub fn is_library(&self) -> bool {
        self.dialect == SourceKind::Library
    }

    /// A hash of a function's tokens, which its layout and the names of its `parameters` do not change.
    pub fn fingerprint(&self, tokens: SimpleSpan, parameters: &[Parameter]) -> u64 {
        let (mut hasher, mut previous) = (DefaultHasher::new(), K::Fn);
        let is_layout = |token: &&Token| matches!(token.kind, K::Newline | K::Comma | K::Semicolon);
        for token in self.tokens[tokens.into_range()].iter().filter(|token| !is_layout(token)) {
            let text = &self.text[token.start as usize..token.end as usize];
            let is_variable = token.kind == K::Name && previous != K::Dot;
            let parameter = parameters.iter().position(|each| is_variable && each.name.text == text);
            parameter.ok_or(text).hash(&mut hasher);
            previous = token.kind;
        }
        hasher.finish()
    }

    pub fn span_of(&self, token: usize) -> Span {
        let Token { start, end, .. } = self.tokens[token];
        Span { file: self.file, start, end }
    }

    /// The empty span where something is missing in front of a token: right after the token before.
    pub fn gap(&self, token: usize) -> Span {
        let before = self.tokens[..token].iter().rev().find(|token| token.kind != K::Newline);
        let end = before.map_or(0, |token| token.end);
        Span { file: self.file, start: end, end }
    }

    pub fn name(&self, span: Span) -> Name {
        Name { text: self.text[span.range()].to_string(), span }
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        if !self.gave_up {
            self.reports.understood(diagnostic);
        }
    }

    /// Reports that a token is not what the grammar wants.
    pub fn expected(&mut self, what: Expected, at: usize) {
        let found = self.tokens[at];
        let is_reported = found.kind == K::Error || (found.kind.closes() && found.start == found.end);
        if is_reported || self.gave_up {
            return;
        }
        let before = self.tokens[..at].iter().rev().find(|token| token.kind != K::Newline);
        let is_cut_short = matches!(found.kind, K::Newline | K::End)
            || (what.is_part_of_a_statement() && before.is_some_and(|token| token.line < found.line));
        let line = if is_cut_short { before.map_or(found.line, |token| token.line) } else { found.line };
        if what == Expected::Operand && found.kind == K::End {
            self.wants_operand = true;
        }
        let place =
            hints::Unexpected { file: self.file, text: self.text, tokens: self.tokens, at, is_cut_short };
        self.reports.confused(line, || place.report(what));
    }

    /// Reports a form that only the standard library may use, unless this is the standard library.
    pub fn library_only(&mut self, form: &str, span: Span, instead: &str) {
        if self.dialect == SourceKind::User {
            let message = format!("only the standard library may use {form}");
            self.report(error(message).label(span, "not for programs").help(instead));
        }
    }

    /// Counts levels that are about to be put on top of what has been built, and says whether there is room.
    pub fn grow(&mut self, levels: usize, span: Span) -> bool {
        self.height += levels;
        if self.depth + self.height > MAX_DEPTH {
            self.report(
                error("this is nested or chained too deeply")
                    .label(Span { end: span.start, ..span }, format!("the limit is {MAX_DEPTH} levels"))
                    .note("each bracket, block, operator, call, index and `else if` is a level")
                    .help("give some of the parts names with `let`, or use a loop or a function"),
            );
            self.gave_up = true;
        }
        !self.gave_up
    }

    /// The doc comment that ends on the line above a declaration.
    pub fn doc(&self, declaration: Span) -> Doc {
        let above =
            &self.comments[..self.comments.partition_point(|comment| comment.start < declaration.start)];
        let bytes = self.text.as_bytes();
        let mut lines = Vec::new();
        let mut next = line_start(bytes, declaration.start as usize)?;
        for comment in above.iter().rev() {
            let is_adjacent = matches!(&bytes[comment.end as usize..next], b"\n" | b"\r\n");
            let (true, [b'#', b'#', ..], Some(start)) =
                (is_adjacent, &bytes[comment.range()], line_start(bytes, comment.start as usize))
            else {
                break;
            };
            let marks = if bytes.get(comment.start as usize + 2) == Some(&b' ') { 3 } else { 2 };
            lines.push(&self.text[comment.start as usize + marks..comment.end as usize]);
            next = start;
        }
        lines.reverse();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}

/// Where the line starts, if only indentation comes before `position` on it.
fn line_start(text: &[u8], mut position: usize) -> Option<usize> {
    while position > 0 && matches!(text[position - 1], b' ' | b'\t') {
        position -= 1;
    }
    (position == 0 || text[position - 1] == b'\n').then_some(position)
}

/// No rule changes the state and then fails, so there is nothing to undo.
impl<'a> Inspector<'a, &'a [Token]> for ParserState<'a> {
    type Checkpoint = ();

    #[inline(always)]
    fn on_token(&mut self, _: &Token) {}

    #[inline(always)]
    fn on_save<'parse>(&self, _: &Cursor<'a, 'parse, &'a [Token]>) {}

    #[inline(always)]
    fn on_rewind<'parse>(&mut self, _: &Checkpoint<'a, 'parse, &'a [Token], ()>) {}
}
