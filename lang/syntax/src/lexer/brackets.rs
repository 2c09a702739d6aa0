//! Balances brackets before parsing, so that one missing `)` does not swallow the rest of the text.

use super::token::{Token, TokenKind, TokenKind as K};
use crate::reports::{Reports, error};
use crate::{FileId, Span};

/// The closing token of each pair, and how the two are written.
const PAIRS: [(TokenKind, char, char); 5] = [
    (K::CloseRound, '(', ')'),
    (K::CloseSquare, '[', ']'),
    (K::CloseCurly, '{', '}'),
    (K::CloseInsert, '{', '}'),
    (K::CloseString, '"', '"'),
];

/// The pairs from here on in [`PAIRS`] are those of strings, which the scanner has balanced.
const STRING_PAIRS: usize = 3;

pub fn balanced(tokens: &[Token]) -> bool {
    let mut open = Vec::new();
    for token in tokens {
        if token.kind.opens() {
            open.push(pair(token.kind));
        } else if token.kind.closes() && open.pop() != Some(pair(token.kind)) {
            return false;
        }
    }
    open.is_empty()
}

pub struct Repaired {
    pub tokens: Vec<Token>,
    /// Whether a closing bracket was wrong, and not merely missing.
    pub mismatched: bool,
}

/// Adds, drops or changes closing brackets, and reports each. Indentation tells where a missing one belongs.
pub fn repair(file: FileId, text: &str, tokens: &[Token], reports: &mut Reports) -> Repaired {
    let mut repair = Repair {
        file,
        reports,
        open: Vec::new(),
        missing: [0; PAIRS.len()],
        repaired: Repaired { tokens: Vec::with_capacity(tokens.len()), mismatched: false },
    };
    for token in tokens.iter().filter(|token| token.kind.opens() || token.kind.closes()) {
        repair.missing[pair(token.kind)] += if token.kind.opens() { 1 } else { -1 };
    }
    let mut indent = indentation(text, 0);
    let mut newline = None;
    for &token in tokens {
        if token.kind == K::Newline {
            indent = indentation(text, token.end);
            newline.get_or_insert(token);
            continue;
        }
        if let Some(newline) = newline.take() {
            repair.close_outdented(indent, newline, token);
            repair.repaired.tokens.push(newline);
        }
        repair.token(token, indent);
    }
    repair.repaired
}

struct Repair<'a> {
    file: FileId,
    reports: &'a mut Reports,
    open: Vec<OpenBracket>,
    /// For each pair, how many more opening brackets there are than closing ones, in all that is not yet mended.
    missing: [isize; PAIRS.len()],
    repaired: Repaired,
}

#[derive(Clone, Copy)]
struct OpenBracket {
    token: Token,
    pair: usize,
    /// That of its line.
    indent: usize,
}

impl Repair<'_> {
    fn token(&mut self, token: Token, indent: usize) {
        if token.kind.opens() {
            self.open.push(OpenBracket { token, pair: pair(token.kind), indent });
        } else if token.kind.closes() {
            return self.closer(token);
        } else if token.kind == K::End {
            while !self.open.is_empty() {
                self.close_innermost(token);
            }
        }
        self.repaired.tokens.push(token);
    }

    /// Closes the brackets that a line leaves by its indentation, as long as some are known to be unclosed.
    fn close_outdented(&mut self, indent: usize, newline: Token, first: Token) {
        while let Some(open) = self.open.last() {
            let is_partner = first.kind == PAIRS[open.pair].0 && indent == open.indent;
            if self.missing[open.pair] <= 0 || indent > open.indent || is_partner {
                break;
            }
            self.close_innermost(newline);
        }
    }

    fn closer(&mut self, token: Token) {
        let wanted = pair(token.kind);
        while let Some(&open) = self.open.last() {
            if open.pair == wanted {
                self.open.pop();
                return self.repaired.tokens.push(token);
            }
            self.repaired.mismatched = true;
            let is_surplus = self.missing[wanted] < 0;
            if wanted < STRING_PAIRS
                && (open.pair >= STRING_PAIRS || (is_surplus && self.missing[open.pair] <= 0))
            {
                break;
            }
            if wanted < STRING_PAIRS && is_surplus {
                return self.replace(open, token);
            }
            self.close_innermost(token);
        }
        self.repaired.mismatched = true;
        self.missing[wanted] += 1;
        let (_, opener, closer) = PAIRS[wanted];
        let span = self.span(token);
        self.reports.confused(token.line, || {
            error(format!("this `{closer}` closes nothing"))
                .label(span, format!("no `{opener}` is open here"))
                .fix(span, "")
        });
    }

    /// Takes a closing bracket of the wrong shape for the right one.
    fn replace(&mut self, open: OpenBracket, token: Token) {
        let (kind, opener, closer) = PAIRS[open.pair];
        let (wrong, span, opened) = (pair(token.kind), self.span(token), self.span(open.token));
        self.reports.confused(token.line, || {
            error(format!("a `{opener}` is closed by `{}`", PAIRS[wrong].2))
                .label(span, format!("write `{closer}`"))
                .label(opened, "opened here")
                .fix(span, closer)
        });
        self.missing[wrong] += 1;
        self.missing[open.pair] -= 1;
        self.open.pop();
        self.repaired.tokens.push(Token { kind, ..token });
    }

    /// Supplies the innermost bracket's partner, in front of `before`.
    fn close_innermost(&mut self, before: Token) {
        let Some(open) = self.open.pop() else { return };
        let (kind, opener, closer) = PAIRS[open.pair];
        let span = self.span(open.token);
        self.reports.confused(open.token.line, || {
            error(format!("this `{opener}` is never closed")).label(span, format!("it needs a `{closer}`"))
        });
        self.missing[open.pair] -= 1;
        self.repaired.tokens.push(Token { kind, end: before.start, ..before });
    }

    fn span(&self, token: Token) -> Span {
        Span { file: self.file, start: token.start, end: token.end }
    }
}

/// The index in [`PAIRS`] of an opening or closing token.
fn pair(kind: TokenKind) -> usize {
    match kind {
        K::OpenRound | K::CloseRound => 0,
        K::OpenSquare | K::CloseSquare => 1,
        K::OpenCurly | K::CloseCurly => 2,
        K::OpenInsert | K::CloseInsert => 3,
        _ => 4,
    }
}

fn indentation(text: &str, line_start: u32) -> usize {
    text[line_start as usize..].bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}
