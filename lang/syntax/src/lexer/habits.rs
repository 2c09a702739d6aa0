//! Recognises the spellings of other languages and of word processors, says what to write instead, and passes on
//! the tokens that were meant. Nothing that is matched here could be part of a valid program.

use unicode_ident::{is_xid_continue, is_xid_start};

use super::scanner::Scanner;
use super::token::{KEYWORDS, Token, TokenKind, TokenKind as K};
use crate::operator::{BinaryOp, Comparison};
use crate::reports::{error, quoted};
use crate::{Diagnostic, Span};

/// How far to look for the end of a string in the wrong quotes, so that many of them cannot take quadratic time.
const LONGEST_MISQUOTED: usize = 500;

impl Scanner<'_> {
    /// Handles a symbol or a number if it is foreign, and says whether it was.
    pub fn foreign(&mut self, kind: TokenKind, start: usize) -> bool {
        match kind {
            K::Foreign => self.foreign_operator(start),
            K::Bang if !self.follows_operand() => self.respell(start, K::Not, "not "),
            K::Binary(BinaryOp::FloorDivide) if self.starts_comment() => self.line_comment(start),
            K::MINUS if self.is_decrement() => {
                self.position += 1;
                self.step(start, "-= 1");
            }
            K::Part if !self.follows_operand() && (self.in_list() || !self.at_line_start()) => {
                self.bare_point(start, format!("0{}", &self.text[start..self.position]));
            }
            K::Number if self.ends_in_point(start) => {
                self.position += 1;
                self.bare_point(start, format!("{}0", &self.text[start..self.position]));
            }
            _ => return false,
        }
        true
    }

    /// Handles a name if it is `elif`, and says whether it was.
    pub fn foreign_word(&mut self, start: usize) -> bool {
        if !matches!(&self.text[start..self.position], "elif" | "elsif" | "elseif") {
            return false;
        }
        let previous = self.tokens.iter().rev().find(|token| token.kind != K::Newline);
        let after_block = previous.is_some_and(|token| token.kind == K::CloseCurly);
        let after_space = self.rest().strip_prefix(' ').unwrap_or_default();
        let starts_condition = after_space.starts_with(|next: char| next.is_alphanumeric() || next == '(');
        if !after_block || (self.at_line_start() && !(starts_condition && self.line_opens_block())) {
            return false;
        }
        self.respell(start, K::Else, "else if");
        self.push(K::If, start);
        true
    }

    /// Looks at a name that another name follows: `def f` or `let mut x`.
    pub fn foreign_declaration(&mut self, word: Token) {
        let before = self.tokens.len().checked_sub(2).map(|index| self.tokens[index]);
        let (span, kind, right) = match (self.text_of(word), before) {
            ("def" | "func" | "fun" | "function", _) => (self.span_of(word), K::Fn, "fn"),
            ("mut", Some(before @ Token { kind: K::Let, .. })) => {
                self.tokens.pop();
                (self.span_of(before).to(self.span_of(word)), K::Var, "var")
            }
            _ => return,
        };
        self.reports.understood(respelling(&self.text[span.range()], span, right));
        self.retag(kind);
    }

    /// Reports the line ends of old Macs, with which a comment would silently hide the code after it.
    pub fn lone_carriage_return(&mut self) {
        let is_lone = |&(at, _): &(usize, &str)| !self.text[at..].starts_with("\r\n");
        let Some((at, _)) = self.text.match_indices('\r').find(is_lone) else { return };
        let span = Span { file: self.file, start: at as u32, end: at as u32 + 1 };
        let report =
            error("a carriage return that no line feed follows").label(span, "this does not end the line");
        let line = self.text[..at].matches('\n').count() as u32;
        self.reports.confused(line, || report.help("save the file with LF or CRLF line ends"));
    }

    /// Drops the `f` of `f"…"`.
    pub fn string_prefix(&mut self, prefix: Token) {
        let span = self.span_of(prefix);
        let report = error("a string needs no `f` in front").label(span, "remove this");
        self.reports.understood(report.help("every string can insert values with `{…}`").fix(span, ""));
        self.tokens.pop();
    }

    /// Handles a character that starts no token.
    pub fn stray(&mut self, character: char, start: usize) {
        let span = self.span(start);
        match character {
            '\'' | '`' | '‘' | '’' | '“' | '”' | '„' | '«' => self.misquoted(character, start),
            '−' | '–' | '—' => self.respell(start, K::MINUS, "-"),
            '×' | '·' | '∗' => self.respell(start, K::Binary(BinaryOp::Multiply), "*"),
            '÷' => self.respell(start, K::Binary(BinaryOp::Divide), "/"),
            '≤' => self.respell(start, K::Compare(Comparison::LessOrEqual), "<="),
            '≥' => self.respell(start, K::Compare(Comparison::GreaterOrEqual), ">="),
            '≠' => self.respell(start, K::Compare(Comparison::NotEqual), "!="),
            '→' => self.respell(start, K::Arrow, "->"),
            '，' => self.respell(start, K::Comma, ","),
            '；' | '\u{37e}' => self.respell(start, K::Semicolon, ";"),
            '：' => self.respell(start, K::Colon, ":"),
            '（' => self.respell(start, K::OpenRound, "("),
            '）' => self.respell(start, K::CloseRound, ")"),
            '\\' if self.in_string() && self.rest().starts_with('"') => self.abandon_string(
                error("a backslash inside the `{…}` of a string")
                    .label(span, "this is code, not text")
                    .help(r#"quotes need no backslash there: `"{names.join(", ")}"`"#),
            ),
            _ if character.is_whitespace() || matches!(character, '\u{200b}' | '\u{feff}') => {
                self.odd_space(character, start);
            }
            _ => {
                self.reports.confused(self.line, || unexpected(character, span));
                self.push(K::Error, start);
            }
        }
    }

    fn foreign_operator(&mut self, start: usize) {
        match &self.text[start..self.position] {
            "&&" => self.respell(start, K::And, "and"),
            "||" => self.respell(start, K::Or, "or"),
            "===" => self.respell(start, K::Compare(Comparison::Equal), "=="),
            "!==" | "<>" => self.respell(start, K::Compare(Comparison::NotEqual), "!="),
            "::" if self.brackets.last() != Some(&K::OpenSquare) => self.respell(start, K::Dot, "."),
            "::" => self.push(K::Colon, start),
            "++" => self.step(start, "+= 1"),
            _ => self.block_comment(start),
        }
    }

    fn respell(&mut self, start: usize, kind: TokenKind, right: &str) {
        let span = self.span(start);
        self.reports.understood(respelling(&self.text[span.range()], span, right));
        self.push(kind, start);
    }

    /// Reports `++` or `--`.
    fn step(&mut self, start: usize, update: &str) {
        let span = self.span(start);
        let report = error(format!("there is no `{}` operator", &self.text[span.range()]))
            .label(span, format!("write `{update}` after the variable"));
        let report = if self.follows_operand() { report.fix(span, format!(" {update}")) } else { report };
        self.reports.confused(self.line, || report);
        self.push(K::Error, start);
    }

    fn bare_point(&mut self, start: usize, right: String) {
        let span = self.span(start);
        let report = error("a float has digits on both sides of its point");
        self.reports.understood(report.label(span, format!("write {}", quoted(&right))).fix(span, right));
        self.push(K::Number, start);
    }

    /// Reports a `//` that has nothing to divide. The line before may have, and a `#` would then drop the division.
    fn line_comment(&mut self, start: usize) {
        let span = self.span(start);
        let follows_value =
            matches!(self.tokens[..], [.., last, Token { kind: K::Newline, .. }] if last.kind.ends_operand());
        self.reports.understood(if follows_value && !self.prose_follows() {
            foreign_comment(span).help("to divide, put the `//` at the end of the line before")
        } else {
            foreign_comment(span).fix(span, "#")
        });
        self.skip_line();
    }

    fn block_comment(&mut self, start: usize) {
        self.reports.understood(foreign_comment(self.span(start)));
        if self.in_string() {
            return;
        }
        let rest = self.rest();
        let length = rest.find("*/").map_or(rest.len(), |end| end + 2);
        self.line += rest[..length].matches('\n').count() as u32;
        self.position += length;
    }

    fn misquoted(&mut self, quote: char, start: usize) {
        let closers: &[char] = match quote {
            '\'' | '`' | '‘' | '’' => &['\'', '`', '‘', '’'],
            _ => &['"', '“', '”', '»'],
        };
        let inside = self.position;
        let mut line =
            self.rest().char_indices().take(LONGEST_MISQUOTED).take_while(|&(_, next)| next != '\n');
        let Some((length, closer)) = line.find(|(_, next)| closers.contains(next)) else {
            let span = self.span(start);
            self.reports.confused(self.line, || unexpected(quote, span));
            return self.push(K::Error, start);
        };
        self.position += length + closer.len_utf8();
        let span = self.span(start);
        let report = error("a string is written in straight double quotes")
            .label(span, format!("write `\"` in place of {quote} and {closer}"))
            .fix(span, format!("\"{}\"", self.text[inside..inside + length].replace('"', "\\\"")));
        let curly = "curly quotes come with text that is copied from a document or a slide";
        self.reports.understood(if quote.is_ascii() { report } else { report.note(curly) });
        self.push(K::Error, start);
    }

    fn odd_space(&mut self, character: char, start: usize) {
        self.position = self.text.len() - self.rest().trim_start_matches(character).len();
        let name = match character {
            '\u{a0}' | '\u{202f}' => "a non-breaking space",
            '\u{200b}' | '\u{feff}' => "an invisible character",
            _ => "an unusual space",
        };
        let span = self.span(start);
        let report = error(format!("{name} (U+{:04X}) outside a string", u32::from(character)))
            .label(span, "replace this with an ordinary space")
            .note("such characters come with text that is copied from a document or a web page");
        self.reports.understood(report.fix(span, " ".repeat(span.range().len() / character.len_utf8())));
    }

    fn at_line_start(&self) -> bool {
        self.tokens.last().is_none_or(|last| last.kind == K::Newline)
    }

    fn line_opens_block(&self) -> bool {
        self.rest().lines().next().is_some_and(|line| line.contains('{'))
    }

    fn in_list(&self) -> bool {
        matches!(self.brackets.last(), Some(K::OpenRound | K::OpenSquare))
    }

    /// Whether an operator could come here, looking past a newline where that ends no statement.
    fn follows_operand(&self) -> bool {
        let previous = self.tokens.iter().rev().find(|token| !(token.kind == K::Newline && self.in_list()));
        previous.is_some_and(|token| token.kind.ends_operand())
    }

    fn starts_comment(&self) -> bool {
        !self.in_string() && (!self.follows_operand() || self.prose_follows())
    }

    /// Whether two plain words come next, as in prose and never in code.
    fn prose_follows(&self) -> bool {
        after_plain_word(self.rest()).and_then(after_plain_word).is_some()
    }

    fn is_decrement(&self) -> bool {
        self.rest().strip_prefix('-').is_some_and(|rest| {
            let rest = rest.trim_start_matches([' ', '\t', '\r']);
            let ends_line = !self.in_list() && rest.starts_with(['\n', '#']);
            rest.is_empty() || rest.starts_with([';', '}', ')', ']']) || ends_line
        })
    }

    /// Whether a whole number is followed by a point that starts neither a range nor a member.
    fn ends_in_point(&self, start: usize) -> bool {
        self.rest().strip_prefix('.').is_some_and(|rest| {
            !rest.starts_with(|next: char| next == '.' || next == '_' || next.is_alphabetic())
                && self.text[start..self.position].bytes().all(|byte| byte.is_ascii_digit() || byte == b'_')
        })
    }
}

/// What follows some spaces and a name.
fn after_plain_word(text: &str) -> Option<&str> {
    let word = text.trim_start_matches(' ');
    let rest = word.trim_start_matches(is_xid_continue);
    (word.starts_with(is_xid_start) && !KEYWORDS.contains(&&word[..word.len() - rest.len()])).then_some(rest)
}

fn respelling(written: &str, span: Span, right: &str) -> Diagnostic {
    let shown = right.trim_end();
    error(format!("{} is written `{shown}` in spmd", quoted(written)))
        .label(span, format!("write `{shown}`"))
        .fix(span, right)
}

fn foreign_comment(span: Span) -> Diagnostic {
    error("a comment starts with `#`").label(span, "write `#`, and the comment runs to the end of the line")
}

fn unexpected(character: char, span: Span) -> Diagnostic {
    let code = format!("U+{:04X}", u32::from(character));
    let shown = match character {
        '`' => "a backquote".to_string(),
        _ if character.is_ascii_graphic() || matches!(character, '\'' | '"') => format!("`{character}`"),
        _ if character.escape_debug().len() == 1 => format!("`{character}` ({code})"),
        _ => code,
    };
    let report = error(format!("{shown} means nothing outside a string")).label(span, "unexpected character");
    match character {
        '\\' => {
            report.help("a statement goes on by itself after an operator or a `,`, and inside `(…)` or `[…]`")
        }
        '²' | '³' => report.help("a power is written `x ** 2`"),
        _ => report,
    }
}
