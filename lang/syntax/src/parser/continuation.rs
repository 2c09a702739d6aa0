//! Refuses a line that is a statement by the grammar, but was plainly meant to continue the one before.
//!
//! ```text
//! return 3 * x * x        let y = x * x
//!     - 2 * x             -y
//! ```
//! The left is refused, and the right is a block whose value is `-y`. Only the layout tells many such pairs apart, so
//! this is the parser's job: the formatter leaves a text with a syntax error alone, and would otherwise erase the
//! evidence. The checker refuses the lines that are wrong in any layout.

use std::collections::HashSet;

use super::state::ParserState;
use super::statements::placeholder;
use crate::ast::{ExprKind, ItemKind, Stmt, StmtKind, TopLevel};
use crate::lexer::{Token, TokenKind as K};
use crate::reports::error;
use crate::{Diagnostic, Span};

/// What a later line might have been meant to continue.
#[derive(Clone, Copy)]
struct EarlierLine {
    form: LineForm,
    span: Span,
    /// The start of the block's first statement on the line where this one starts.
    margin: u32,
}

#[derive(Clone, Copy)]
enum LineForm {
    Return,
    /// A `let`, `var` or `const`, with the span of its pattern.
    Declaration(Span),
    /// With the span of its target.
    Assignment(Span),
    /// An expression such as `a * b`, which is of no use as a statement.
    Value,
    /// Such as a call, which may be there for its effect.
    Effect,
    /// A loop, an `if` without `else` or a declaration other than a constant's, which no operator could follow.
    Complete,
}

pub fn check_block(statements: &mut [Stmt], state: &mut ParserState<'_>) {
    let mut head = None;
    statements.iter_mut().for_each(|statement| check(statement, &mut head, state));
}

pub fn check_module(entries: &mut [TopLevel], state: &mut ParserState<'_>) {
    let mut head = None;
    for entry in entries {
        match entry {
            TopLevel::Statement(statement) => check(statement, &mut head, state),
            TopLevel::Item(item) => {
                let form = match &item.kind {
                    ItemKind::Constant(constant) => LineForm::Declaration(constant.name.span),
                    _ => LineForm::Complete,
                };
                head = Some(EarlierLine { form, span: item.span, margin: item.span.start });
            }
        }
    }
}

/// Makes `statement` a placeholder that is part of the `head` if it continues that, and otherwise the new head.
fn check(statement: &mut Stmt, head: &mut Option<EarlierLine>, state: &mut ParserState<'_>) {
    let span = statement.span;
    let mut margin = span.start;
    if let Some(head) = head {
        if continues(statement, *head, state) {
            state.report(refusal(span, *head, state));
            *statement = placeholder(span);
            (head.form, head.span) = (LineForm::Value, head.span.to(span));
            return;
        }
        if first_token(head.span, state).line == first_token(span, state).line {
            margin = head.margin;
        }
    }
    *head = Some(EarlierLine { form: form(statement), span, margin });
}

fn form(statement: &Stmt) -> LineForm {
    match &statement.kind {
        StmtKind::Let { pattern, .. } => LineForm::Declaration(pattern.span),
        StmtKind::Assign { target, .. } => LineForm::Assignment(target.span),
        StmtKind::While(..) | StmtKind::For(..) => LineForm::Complete,
        StmtKind::Expr(value) => match &value.unparenthesised().kind {
            ExprKind::Return(_) => LineForm::Return,
            ExprKind::Binary(..)
            | ExprKind::Unary(..)
            | ExprKind::Compare(..)
            | ExprKind::Range { .. }
            | ExprKind::Name(_)
            | ExprKind::Member(..)
            | ExprKind::Part(..)
            | ExprKind::Index(..)
            | ExprKind::Integer(_)
            | ExprKind::Float(_)
            | ExprKind::Text(_) => LineForm::Value,
            ExprKind::If(choice) if choice.otherwise.is_none() => LineForm::Complete,
            _ => LineForm::Effect,
        },
    }
}

fn continues(statement: &Stmt, head: EarlierLine, state: &ParserState<'_>) -> bool {
    let StmtKind::Expr(value) = &statement.kind else { return false };
    let at = token_at(statement.span.start, state);
    let [.., last, Token { kind: K::Newline, .. }] = state.tokens[..at] else { return false };
    if last.end != head.span.end || value.kind == ExprKind::Error {
        return false;
    }
    let first = state.tokens[at];
    let could_follow = match first.kind {
        K::MINUS | K::OpenRound | K::OpenSquare => true,
        K::OpenString => last.kind == K::CloseString,
        _ => false,
    };
    let is_indented = || is_deeper(state.text, first.start, head.margin);
    let subtracts = first.kind == K::MINUS && state.tokens[at + 1].start > first.end;
    match head.form {
        LineForm::Complete => false,
        _ if subtracts && is_indented() => true,
        LineForm::Effect => false,
        LineForm::Return => subtracts || is_indented(),
        LineForm::Value => could_follow && (subtracts || is_indented()),
        // A value cannot use the name that it is being given.
        LineForm::Declaration(pattern) => {
            could_follow && (subtracts || is_indented()) && !share_a_name(pattern, statement.span, state)
        }
        LineForm::Assignment(target) => {
            let variable = Span { end: first_token(target, state).end, ..target };
            could_follow && (is_indented() || (subtracts && !share_a_name(variable, statement.span, state)))
        }
    }
}

fn refusal(line: Span, head: EarlierLine, state: &ParserState<'_>) -> Diagnostic {
    let at = token_at(line.start, state);
    let (first, last) = (state.tokens[at], state.tokens[at - 2]);
    let report = error("this line does not continue the one before")
        .label(line, "this is a statement of its own")
        .label(state.span_of(at - 2), "since the line break after this ends a statement");
    let gap = Span { start: last.end, end: first.start, ..line };
    let between = &state.text[gap.range()];
    let report = match first.kind {
        _ if last.kind == K::Return => report.help("start the value on the line of its `return`"),
        K::MINUS => report
            .help("to subtract, put the `-` at the end of the line before")
            .fix(Span { end: state.tokens[at + 1].start, ..gap }, format!(" -{between}")),
        K::OpenString if last.kind == K::CloseString => {
            report.help("to join strings, end the line before with `+`").fix(gap, format!(" +{between}"))
        }
        K::OpenRound => report.help("end the line before with an operator, or for a call with the `(`"),
        K::OpenSquare => report.help("end the line before with an operator, or for an index with the `[`"),
        _ => report.help("to continue a statement, end the line before with an operator"),
    };
    let margin = "a line that is meant to stand alone is indented no further than the one before";
    match head.form {
        LineForm::Return | LineForm::Value => report,
        _ if first.kind == K::MINUS => report.note(format!("{margin}, and has no space after its `-`")),
        _ => report.note(margin),
    }
}

/// Whether `offset` lies further right than `margin`, at both of the usual widths of a tab.
fn is_deeper(text: &str, offset: u32, margin: u32) -> bool {
    let line_before = |offset: u32| text[..offset as usize].chars().rev().take_while(|&each| each != '\n');
    let indent: Vec<_> = line_before(offset).collect();
    // The margin may lie far along a line, and what is longer than this is not less deep.
    let margin: Vec<_> = line_before(margin).take(8 * indent.len()).collect();
    let width = |reversed: &[char], tab: usize| {
        reversed
            .iter()
            .rfold(0, |width, &each| if each == '\t' { (width / tab + 1) * tab } else { width + 1 })
    };
    [4, 8].into_iter().all(|tab| width(&indent, tab) > width(&margin, tab))
}

fn share_a_name(first: Span, second: Span, state: &ParserState<'_>) -> bool {
    let names = |span: Span| {
        let tokens = token_at(span.start, state)..token_at(span.end, state);
        let names = tokens.filter(|&at| matches!(state.tokens[at].kind, K::Name | K::SelfValue));
        names.map(|at| &state.text[state.span_of(at).range()])
    };
    let declared: HashSet<_> = names(first).collect();
    names(second).any(|name| declared.contains(name))
}

/// The index of the first token that starts at or after `offset`, or else of the last of all.
fn token_at(offset: u32, state: &ParserState<'_>) -> usize {
    state.tokens.partition_point(|token| token.start < offset).min(state.tokens.len() - 1)
}

fn first_token(span: Span, state: &ParserState<'_>) -> Token {
    state.tokens[token_at(span.start, state)]
}
