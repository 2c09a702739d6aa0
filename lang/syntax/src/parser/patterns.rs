//! The grammar of patterns, and of `match`.

use chumsky::prelude::*;

use super::combinators::*;
use super::hints::Expected;
use super::{expressions, statements, strings};
use crate::Span;
use crate::ast::*;
use crate::lexer::TokenKind as K;
use crate::reports::error;

pub fn pattern<'a>(expression: &Rule<'a, Expr>) -> Rule<'a, Pattern> {
    recursive(|pattern| {
        let pattern = pattern.boxed();
        let fields = token(K::OpenRound).ignore_then(listed(pattern.clone(), Expected::CloseRound));
        let later = token(K::Dot).ignore_then(required_name(Expected::Name)).repeated().collect::<Vec<_>>();
        let named = group((name(), later, fields.or_not())).map(|(first, later, fields)| match fields {
            None if later.is_empty() && first.text == "_" => PatternKind::Ignore,
            None if later.is_empty() => PatternKind::Name(first.text),
            _ => PatternKind::Variant([first].into_iter().chain(later).collect(), fields.map(Vec::into)),
        });
        let array = token(K::OpenSquare).ignore_then(listed(pattern.clone(), Expected::CloseSquare));
        let bracketed = round(pattern, Expected::CloseRound).map_with(|inside, matched| match inside {
            InRound::One(inner) => inner,
            InRound::Tuple(parts) => Pattern { kind: PatternKind::Tuple(parts), span: span(matched) },
        });
        let any = choice((named.boxed(), array.map(PatternKind::Array), literal(expression)))
            .map_with(|kind, matched| Pattern { kind, span: span(matched) });
        nested(1, any.or(bracketed).boxed(), unreadable)
    })
    .boxed()
}

pub fn required<'a>(pattern: &Rule<'a, Pattern>) -> Rule<'a, Pattern> {
    pattern.clone().or(missing(Expected::Pattern).map(unreadable)).boxed()
}

/// `match subject { arms }`.
pub fn matching<'a>(
    Rules { expression, pattern, .. }: &Rules<'a>,
    block: &Rule<'a, Block>,
) -> Rule<'a, ExprKind> {
    let bare = statements::simple(expression).map_with(|kind, matched| Stmt { kind, span: span(matched) });
    let bare = bare.or(missing(Expected::Operand).map(statements::placeholder));
    let body = (token(K::OpenCurly).rewind().ignore_then(block.clone()).map(|block| (block, true)))
        .or(bare.map(|only| (Block { span: only.span, statements: vec![only] }, false)));
    let arm = group((
        pattern.clone(),
        token(K::If).ignore_then(expressions::required(expression)).or_not(),
        required_token(K::FatArrow, Expected::FatArrow).then(operator_end()).ignore_then(body),
    ))
    .map(|(pattern, guard, (body, has_braces))| Arm { pattern, guard, body, has_braces });
    let arms = statements::braced(
        lines(arm.boxed(), K::Comma, Expected::Arm, |span| Some(lost_arm(span))),
        Expected::Members,
    )
    .or(missing(Expected::Members).map(|span| (vec![lost_arm(span)], span)));
    token(K::Match)
        .ignore_then(expressions::required(expression))
        .then(arms)
        .map(|(subject, (arms, braces))| ExprKind::Match(Box::new(Match { subject, arms, braces })))
        .boxed()
}

fn literal<'a>(expression: &Rule<'a, Expr>) -> Rule<'a, PatternKind> {
    let starts = pick(|kind, _| matches!(kind, K::Number | K::True | K::False).then_some(())).rewind();
    let word = starts.ignore_then(expressions::word());
    let signed = token(K::MINUS).or_not().then(word);
    let value = signed.or(strings::string(expression).map(|parts| (None, ExprKind::Text(parts))));
    value
        .map_with(|(minus, kind), matched| {
            let (last, span, state) = (matched.span().end - 1, span(matched), matched.state());
            let (kind, written) = match (minus, kind) {
                (_, ExprKind::Error) => return PatternKind::Error,
                (Some(_), ExprKind::Integer(value)) => {
                    (ExprKind::Integer(-value), format!("-{}", &state.text[state.span_of(last).range()]))
                }
                (None, kind) if is_exact(&kind) => (kind, state.text[span.range()].into()),
                _ => {
                    let report = error(
                        "a literal in a pattern is an integer, a `bool` or a string that inserts nothing",
                    );
                    state.report(
                        report.at(span).help("name the value, and compare it in a guard: `x if x == … =>`"),
                    );
                    return PatternKind::Error;
                }
            };
            PatternKind::Literal(Box::new(Expr { kind, span }), written)
        })
        .boxed()
}

fn is_exact(literal: &ExprKind) -> bool {
    match literal {
        ExprKind::Text(parts) => parts.iter().all(|part| matches!(part, TextPart::Literal(_))),
        _ => matches!(literal, ExprKind::Integer(_) | ExprKind::Bool(_)),
    }
}

fn unreadable(span: Span) -> Pattern {
    Pattern { kind: PatternKind::Error, span }
}

fn lost_arm(span: Span) -> Arm {
    let body = Block { statements: vec![statements::placeholder(span)], span };
    Arm { pattern: unreadable(span), guard: None, body, has_braces: false }
}
