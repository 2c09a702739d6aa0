//! Runs the two logos lexers, one for code and one for strings, under a stack of modes.

use logos::Logos;
use unicode_ident::{is_xid_continue, is_xid_start};

use super::Extent;
use super::matches;
use super::token::{LONG_QUOTE, LongStringPiece, StringPiece, Token, TokenKind, TokenKind as K};
use crate::operator::{BinaryOp, Comparison};
use crate::reports::{Reports, error};
use crate::{Diagnostic, FileId, Span};

/// Gives the tokens, in which strings and their inserted values are balanced, and the comments.
pub fn scan(file: FileId, text: &str, extent: Extent, reports: &mut Reports) -> (Vec<Token>, Vec<Span>) {
    let position = if let Extent::From(start) = extent { start } else { 0 };
    let mut scanner = Scanner {
        file,
        text,
        reports,
        extent,
        position,
        line: 0,
        modes: Vec::new(),
        brackets: Vec::new(),
        tokens: Vec::with_capacity((text.len() - position) / 4),
        comments: Vec::new(),
        has_match: false,
    };
    if extent == Extent::From(0) {
        scanner.lone_carriage_return();
    }
    loop {
        if let Some(&StringMode::String { opener, .. }) = scanner.modes.last() {
            if scanner.is_long(opener) { scanner.long_string() } else { scanner.string() }
        } else if !scanner.code() {
            break;
        }
    }
    scanner.push(K::End, text.len());
    if scanner.has_match {
        matches::mark(text, &mut scanner.tokens);
    }
    (scanner.tokens, scanner.comments)
}

pub struct Scanner<'a> {
    pub file: FileId,
    pub text: &'a str,
    pub reports: &'a mut Reports,
    extent: Extent,
    /// The end of what has been read.
    pub position: usize,
    pub line: u32,
    /// Empty outside strings.
    modes: Vec<StringMode>,
    /// The open brackets, as well as they can be known before they are balanced.
    pub brackets: Vec<TokenKind>,
    pub tokens: Vec<Token>,
    comments: Vec<Span>,
    /// Whether any name is `match`.
    has_match: bool,
}

/// Each holds the index of its opening token, and how many brackets were open there.
#[derive(Clone, Copy)]
enum StringMode {
    String { opener: usize, brackets: usize },
    Insert { opener: usize, brackets: usize },
}

impl<'a> Scanner<'a> {
    /// Adds the token from `start` to the position.
    pub fn push(&mut self, kind: TokenKind, start: usize) {
        let (start, end) = (start as u32, self.position as u32);
        self.tokens.push(Token { kind, tail: false, line: self.line, start, end });
    }

    /// From `start` to the position.
    pub fn span(&self, start: usize) -> Span {
        Span { file: self.file, start: start as u32, end: self.position as u32 }
    }

    pub fn span_of(&self, token: Token) -> Span {
        Span { file: self.file, start: token.start, end: token.end }
    }

    pub fn text_of(&self, token: Token) -> &'a str {
        &self.text[token.start as usize..token.end as usize]
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    pub fn skip_line(&mut self) {
        let rest = self.rest();
        self.position += rest[..rest.find('\n').unwrap_or(rest.len())].trim_end_matches('\r').len();
    }

    pub fn in_string(&self) -> bool {
        !self.modes.is_empty()
    }

    /// Reports a string whose end cannot be found, and makes the rest of its line one `Error` token.
    pub fn abandon_string(&mut self, report: Diagnostic) {
        let Some(&StringMode::String { opener, brackets }) = self.modes.first() else { return };
        let start = self.tokens[opener].start as usize;
        self.reports.confused(self.line, || report);
        self.modes.clear();
        self.brackets.truncate(brackets);
        self.tokens.truncate(opener);
        self.skip_line();
        self.push(K::Error, start);
    }

    /// Reads one token of code, unless the text is at its end.
    fn code(&mut self) -> bool {
        let mut lexer = K::lexer(self.rest());
        let next = lexer.next();
        if self.in_string() && matches!(next, None | Some(Ok(K::Newline | K::Comment))) {
            self.unclosed_string();
            return true;
        }
        let Some(next) = next else {
            self.position = self.text.len();
            return false;
        };
        let range = lexer.span();
        let start = self.position + range.start;
        self.position += range.end;
        match next {
            Ok(kind) => self.token(kind, start),
            Err(()) => self.unmatched(start),
        }
        true
    }

    fn token(&mut self, kind: TokenKind, start: usize) {
        match kind {
            _ if matches!(kind, K::Name) || kind.is_keyword() => self.word(kind, start),
            K::Newline => {
                match self.tokens.last_mut() {
                    Some(Token { kind: K::Newline, end, .. }) => *end = self.position as u32,
                    _ => self.push(kind, start),
                }
                self.line += 1;
            }
            K::Comment => {
                self.skip_line();
                self.comments.push(self.span(start));
            }
            K::OpenString => {
                self.before_string(start);
                self.modes
                    .push(StringMode::String { opener: self.tokens.len(), brackets: self.brackets.len() });
                self.push(kind, start);
            }
            K::OpenRound | K::OpenSquare | K::OpenCurly => {
                let opens_body =
                    kind == K::OpenCurly && self.extent == Extent::Declarations && self.is_after_signature();
                self.brackets.push(kind);
                self.push(kind, start);
                if opens_body {
                    self.skip_body(start);
                }
            }
            K::CloseRound | K::CloseSquare | K::CloseCurly => self.close(kind, start),
            K::Colon if self.inner_brackets() == Some(0) => self.spec(start),
            K::Binary(BinaryOp::ShiftRight) => self.split(start, &[kind, K::GREATER]),
            K::Update(BinaryOp::ShiftRight) => self.split(start, &[kind, K::GREATER, K::Assign]),
            K::Compare(Comparison::GreaterOrEqual) => self.split(start, &[kind, K::Assign]),
            K::Coalesce => self.split(start, &[kind, K::Question]),
            _ if self.foreign(kind, start) => {}
            _ => self.push(kind, start),
        }
    }

    /// Whether `fn name` has come since the last brace, and no later line has begun outside its brackets.
    fn is_after_signature(&self) -> bool {
        let mut depth = 0;
        let is_in_declaration = |pair: &&[Token]| {
            depth += i32::from(pair[1].kind.closes()) - i32::from(pair[1].kind.opens());
            !matches!(pair[1].kind, K::OpenCurly | K::CloseCurly) && (pair[1].kind != K::Newline || depth > 0)
        };
        let mut pairs = self.tokens.windows(2).rev().take_while(is_in_declaration);
        pairs.any(|pair| (pair[0].kind, pair[1].kind) == (K::Fn, K::Name))
    }

    /// Moves to the `}` that ends the line of the `{` at `open`, or that starts a line with the same indentation. If the
    /// line ends in neither brace, the body is read after all.
    fn skip_body(&mut self, open: usize) {
        let own = &self.text[self.text[..open].rfind('\n').map_or(0, |end| end + 1)..];
        let indentation = &own[..own.len() - own.trim_start_matches(' ').len()];
        let mut lines = self.rest().split_inclusive('\n');
        let first = lines.next().unwrap_or_default();
        if first.trim_end().ends_with('}') && !first.contains('#') {
            self.position += first.trim_end().len() - 1;
        } else if first.trim_end().is_empty() {
            let is_inside =
                |line: &&str| !line.strip_prefix(indentation).is_some_and(|rest| rest.starts_with('}'));
            for line in [first].into_iter().chain(lines.take_while(is_inside)) {
                (self.position, self.line) = (self.position + line.len(), self.line + 1);
            }
        }
    }

    fn unmatched(&mut self, start: usize) {
        let character = self.text[start..].chars().next().expect("an unmatched token is not empty");
        self.position = start + character.len_utf8();
        if is_xid_start(character) { self.word(K::Name, start) } else { self.stray(character, start) }
    }

    fn word(&mut self, mut kind: TokenKind, start: usize) {
        let bytes = self.text.as_bytes();
        if !bytes[start].is_ascii() || (self.position < bytes.len() && !bytes[self.position].is_ascii()) {
            let rest = self.rest();
            let more = rest.len() - rest.trim_start_matches(is_xid_continue).len();
            self.position += more;
            kind = if more > 0 { K::Name } else { kind };
        }
        if matches!(kind, K::Name | K::Fn | K::SelfValue) {
            self.before_word(kind);
        }
        self.has_match |= &bytes[start..self.position] == b"match";
        if !(matches!(kind, K::Name) && self.foreign_word(start)) {
            self.push(kind, start);
        }
    }

    /// Two words in a row are never an expression, so the first can be a keyword there and a name elsewhere.
    fn before_word(&mut self, next: TokenKind) {
        let Some(&previous @ Token { kind: K::Name, .. }) = self.tokens.last() else { return };
        match (K::contextual(self.text_of(previous)), next) {
            (Some(kind @ (K::Native | K::Intrinsic)), _)
            | (Some(kind @ (K::Get | K::Extern)), K::Fn)
            | (Some(kind @ (K::Handle | K::Enum)), K::Name)
            | (Some(kind @ K::Owned), K::Name | K::SelfValue) => self.retag(kind),
            (_, K::Name) => self.foreign_declaration(previous),
            _ => {}
        }
    }

    fn before_string(&mut self, start: usize) {
        let Some(&previous @ Token { kind: K::Name, .. }) = self.tokens.last() else { return };
        match self.text_of(previous) {
            word if let Some(kind @ (K::Test | K::Extern)) = K::contextual(word) => self.retag(kind),
            "f" if previous.end as usize == start && !self.in_string() => self.string_prefix(previous),
            _ => {}
        }
    }

    /// Changes the kind of the last token.
    pub fn retag(&mut self, kind: TokenKind) {
        if let Some(last) = self.tokens.last_mut() {
            last.kind = kind;
        }
    }

    fn split(&mut self, start: usize, kinds: &[TokenKind]) {
        for (start, (index, &kind)) in (start as u32..).zip(kinds.iter().enumerate()) {
            self.tokens.push(Token { kind, tail: index > 0, line: self.line, start, end: start + 1 });
        }
    }

    /// How many brackets are open within the inserted value that is being read, if one is.
    fn inner_brackets(&self) -> Option<usize> {
        match self.modes.last() {
            Some(StringMode::Insert { brackets, .. }) => Some(self.brackets.len() - brackets),
            _ => None,
        }
    }

    fn close(&mut self, kind: TokenKind, start: usize) {
        let inner = self.inner_brackets();
        let ends_block = inner != Some(0) && matches!(self.brackets.last(), Some(K::OpenCurly));
        if let (K::CloseCurly, Some(inner), false) = (kind, inner, ends_block) {
            self.brackets.truncate(self.brackets.len() - inner);
            let is_in_spec =
                matches!(self.modes[..], [.., StringMode::Insert { .. }, StringMode::Insert { .. }]);
            self.modes.pop();
            self.push(K::CloseInsert, start);
            if is_in_spec {
                self.spec(self.position);
            }
            return;
        }
        if inner != Some(0) {
            self.brackets.pop();
        }
        self.push(kind, start);
    }

    fn spec(&mut self, start: usize) {
        let rest = self.rest();
        self.position += rest.find(['{', '}', '"', '\n']).unwrap_or(rest.len());
        if !self.rest().starts_with(['{', '}']) {
            return self.unclosed_string();
        }
        self.push(K::Spec, start);
        if self.rest().starts_with('{') {
            self.position += 1;
            self.open_insert(self.position - 1);
        }
    }

    fn open_insert(&mut self, start: usize) {
        self.modes.push(StringMode::Insert { opener: self.tokens.len(), brackets: self.brackets.len() });
        self.push(K::OpenInsert, start);
    }

    fn is_long(&self, opener: usize) -> bool {
        self.text_of(self.tokens[opener]) == LONG_QUOTE
    }

    /// Reads one piece of a string that may go over several lines.
    fn long_string(&mut self) {
        let start = self.position;
        let mut lexer = LongStringPiece::lexer(self.rest());
        let Some(Ok(piece)) = lexer.next() else { return self.unclosed_string() };
        let length = lexer.span().end;
        self.position += length;
        match piece {
            LongStringPiece::OpenInsert => self.open_insert(start),
            LongStringPiece::Quotes if length == LONG_QUOTE.len() => {
                self.modes.pop();
                self.push(K::CloseString, start);
            }
            _ => {
                if piece == LongStringPiece::Quotes && length > LONG_QUOTE.len() {
                    self.position -= LONG_QUOTE.len();
                }
                self.push(K::Text, start);
                self.line += self.text[start..self.position].matches('\n').count() as u32;
            }
        }
    }

    /// Reads one piece of a string.
    fn string(&mut self) {
        let start = self.position;
        let mut lexer = StringPiece::lexer(self.rest());
        let Some(Ok(piece)) = lexer.next() else { return self.unclosed_string() };
        self.position += lexer.span().end;
        let kind = match piece {
            StringPiece::Text => K::Text,
            StringPiece::OpenInsert => return self.open_insert(start),
            StringPiece::Close => {
                self.modes.pop();
                K::CloseString
            }
        };
        self.push(kind, start);
    }

    fn unclosed_string(&mut self) {
        let report = match self.modes[..] {
[StringMode::String { opener, .. }] if self.is_long(opener) => error("this string is never closed").label(self.span_of(self.tokens[opener]), "it starts here").help("end it with `\"\"\"`"),
            [_, StringMode::Insert { opener, .. }, ..] => error("a `{` in this string is never closed")
                .label(self.span_of(self.tokens[opener]), "this starts an inserted value")
                .help("end the value with `}`, or write `{{` for the brace itself"),
            [StringMode::String { opener, .. }]
                if self.text[self.tokens[opener].start as usize..self.position].contains(['“', '”']) =>
            {
                error("this string is never closed, since a curly quote does not end it")
                    .label(self.span_of(self.tokens[opener]), "it starts here")
                    .help("type a straight `\"` in its place")
            }
            [StringMode::String { opener, .. }] => error("this string is never closed")
                .label(self.span_of(self.tokens[opener]), "it starts here")
                .help(
                    "a string ends with `\"` on the line where it starts; one over several lines stands between `\"\"\"` and `\"\"\"`",
                ),
            _ => return,
        };
        self.abandon_string(report);
    }
}
