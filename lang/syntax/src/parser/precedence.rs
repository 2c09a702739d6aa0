//! Groups a flat run of operators and operands into a tree, with a stack of operators and no recursion.

use super::expressions::placeholder;
use super::state::ParserState;
use crate::Span;
use crate::ast::{BinaryOp, Comparison, Expr, ExprKind, UnaryOp};
use crate::lexer::{TokenKind, TokenKind as K};
use crate::operator::Precedence;
use crate::reports::{error, quoted};

#[derive(Clone, Copy)]
pub enum Infix {
    Or,
    And,
    Compare(Comparison),
    Coalesce,
    Range { inclusive: bool },
    Binary(BinaryOp),
}

/// An operand, with the operators in front of it.
pub type PrefixedOperand = (Vec<(UnaryOp, Span)>, Expr);

impl Infix {
    /// The operator that a token is. A `..` that ends an index is none, since it has no right side.
    pub fn of(kind: TokenKind, after: TokenKind) -> Option<Infix> {
        Some(match kind {
            K::Binary(operator) => Infix::Binary(operator),
            K::Compare(comparison) => Infix::Compare(comparison),
            K::Or => Infix::Or,
            K::And => Infix::And,
            K::Coalesce => Infix::Coalesce,
            K::Until if !matches!(after, K::Comma | K::CloseSquare) => Infix::Range { inclusive: false },
            K::Through => Infix::Range { inclusive: true },
            _ => return None,
        })
    }

    fn precedence(self) -> Precedence {
        match self {
            Infix::Or => Precedence::Or,
            Infix::And => Precedence::And,
            Infix::Compare(_) => Precedence::Comparison,
            Infix::Coalesce => Precedence::Coalesce,
            Infix::Range { .. } => Precedence::Range,
            Infix::Binary(operator) => operator.precedence(),
        }
    }
}

pub fn group(
    first: PrefixedOperand,
    rest: Vec<((Infix, Span), PrefixedOperand)>,
    span: Span,
    state: &mut ParserState<'_>,
) -> Expr {
    let prefixes = first.0.len() + rest.iter().map(|(_, operand)| operand.0.len()).sum::<usize>();
    if !state.grow(prefixes + rest.len(), span) {
        return placeholder(span);
    }
    let mut stack = OperatorStack { waiting: Vec::new(), state };
    let mut current = stack.enter(first);
    for ((operator, sign), operand) in rest {
        current = stack.reduce(current, Some((operator, sign)));
        stack.waiting.push(Waiting::Infix(current, operator, sign));
        current = stack.enter(operand);
    }
    stack.reduce(current, None)
}

/// An operator whose right side is not yet whole.
enum Waiting {
    Prefix(UnaryOp, Span),
    Infix(Expr, Infix, Span),
}

struct OperatorStack<'s, 'a> {
    waiting: Vec<Waiting>,
    state: &'s mut ParserState<'a>,
}

impl OperatorStack<'_, '_> {
    fn enter(&mut self, (prefixes, operand): PrefixedOperand) -> Expr {
        self.waiting.extend(prefixes.into_iter().map(|(operator, sign)| Waiting::Prefix(operator, sign)));
        operand
    }

    /// Applies the waiting operators that bind more tightly than the `next`, or all of them at the end.
    fn reduce(&mut self, mut right: Expr, next: Option<(Infix, Span)>) -> Expr {
        let limit = next.map(|(operator, _)| operator.precedence());
        while let Some(waiting) = self.waiting.pop_if(|waiting| {
            let precedence = match waiting {
                Waiting::Prefix(operator, _) => operator.precedence(),
                Waiting::Infix(_, operator, _) => operator.precedence(),
            };
            Some(precedence) > limit || (Some(precedence) == limit && !precedence.groups_right())
        }) {
            right = match waiting {
                Waiting::Prefix(operator, sign) => self.prefix(operator, sign, right),
                Waiting::Infix(left, operator, sign) => match (operator, next) {
                    (Infix::Compare(_), Some((Infix::Compare(_), second))) => {
                        self.chained(&left, sign, &right, second)
                    }
                    (Infix::Range { .. }, Some((Infix::Range { .. }, second))) => {
                        let report =
                            error("a range has two ends").label(second, "this would give it a third");
                        self.state.report(report.help("a step is written `(a..b).by(step)`"));
                        placeholder(left.span.to(right.span))
                    }
                    _ => infix(left, operator, right),
                },
            };
        }
        right
    }

    fn prefix(&mut self, operator: UnaryOp, sign: Span, operand: Expr) -> Expr {
        let span = sign.to(operand.span);
        let kind = match (operator, &operand.kind) {
            (UnaryOp::Negate, &ExprKind::Integer(value))
                if !self.state.text[operand.span.range()].starts_with('-') =>
            {
                ExprKind::Integer(-value)
            }
            _ => ExprKind::Unary(operator, Box::new(operand)),
        };
        Expr { kind, span }
    }

    fn chained(&mut self, left: &Expr, first: Span, middle: &Expr, second: Span) -> Expr {
        let again = &self.state.text[middle.span.range()];
        let report = error("comparisons do not chain")
            .label(second, "a second comparison")
            .label(first, "the first")
            .help(format!("join the two with `and`, repeating {}, as in `a < x and x < b`", quoted(again)))
            .fix(Span { start: middle.span.end, ..middle.span }, format!(" and {again}"));
        self.state.report(report);
        placeholder(left.span.to(middle.span))
    }
}

fn infix(left: Expr, operator: Infix, right: Expr) -> Expr {
    let span = left.span.to(right.span);
    let (left, right) = (Box::new(left), Box::new(right));
    let kind = match operator {
        Infix::Or => ExprKind::Or(left, right),
        Infix::And => ExprKind::And(left, right),
        Infix::Compare(comparison) => ExprKind::Compare(comparison, left, right),
        Infix::Coalesce => ExprKind::Coalesce(left, right),
        Infix::Range { inclusive } => ExprKind::Range { start: Some(left), end: Some(right), inclusive },
        Infix::Binary(operator) => ExprKind::Binary(operator, left, right),
    };
    Expr { kind, span }
}
