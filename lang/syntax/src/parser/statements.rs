//! The grammar of blocks and statements.

use chumsky::prelude::*;

use super::combinators::*;
use super::hints::Expected;
use super::patterns::required;
use super::{continuation, expressions, types};
use crate::Span;
use crate::ast::*;
use crate::lexer::TokenKind as K;
use crate::reports::error;

pub fn statement<'a>(rules @ Rules { expression, pattern, .. }: &Rules<'a>) -> Rule<'a, Stmt> {
    recursive(|statement| {
        let block = block(statement.boxed());
        let keyword = pick(|kind, _| matches!(kind, K::Let | K::Var).then_some(kind == K::Var));
        let declaration = keyword
            .then(binding(rules))
            .map(|((mutable, _), (pattern, ty, value))| StmtKind::Let { mutable, pattern, ty, value });
        let while_loop = token(K::While)
            .ignore_then(condition(rules))
            .then(block.clone())
            .map(|(condition, body)| StmtKind::While(condition, body));
        let generators =
            generator(expression, required(pattern)).separated_by(token(K::Comma)).collect::<Vec<_>>();
        let for_loop =
            token(K::For).ignore_then(generators).then(block).map_with(|(generators, body), matched| {
                let span = span(matched);
                if matched.state().grow(generators.len() - 1, span) {
                    StmtKind::For(generators, body)
                } else {
                    placeholder(span).kind
                }
            });
        choice((declaration.boxed(), for_loop.boxed(), while_loop.boxed(), simple(expression)))
            .map_with(|kind, matched| Stmt { kind, span: span(matched) })
    })
    .boxed()
}

/// An expression or an assignment.
pub fn simple<'a>(expression: &Rule<'a, Expr>) -> Rule<'a, StmtKind> {
    let assign = pick(|kind, _| match kind {
        K::Assign => Some(None),
        K::Update(operator) => Some(Some(operator)),
        _ => None,
    });
    expression
        .clone()
        .then(assign.then(expressions::operand_of(expression)).or_not())
        .map(|(target, assigned)| match assigned {
            Some(((operator, _), value)) => StmtKind::Assign { target, operator, value },
            None => StmtKind::Expr(target),
        })
        .boxed()
}

pub fn placeholder(span: Span) -> Stmt {
    Stmt { kind: StmtKind::Expr(expressions::placeholder(span)), span }
}

/// A block that has to be there.
pub fn block<'a>(statement: Rule<'a, Stmt>) -> Rule<'a, Block> {
    let statements = lines(statement, K::Semicolon, Expected::Statement, |span| Some(placeholder(span)));
    let unreadable = |span| Block { statements: vec![placeholder(span)], span };
    let written = braced(statements, Expected::Block).map_with(|(mut statements, span), matched| {
        continuation::check_block(&mut statements, matched.state());
        Block { statements, span }
    });
    nested(1, written.boxed(), unreadable).or(missing(Expected::Block).map(unreadable)).boxed()
}

/// `{ inside }`, and its span. A `{` on the next line is reported, and then taken all the same.
pub fn braced<'a, O: 'a>(inside: Rule<'a, O>, what: Expected) -> Rule<'a, (O, Span)> {
    let line_break = pick(|kind, after| (kind == K::Newline && after == K::OpenCurly).then_some(()));
    let late =
        line_break.clone().rewind().then(missing(what)).then(line_break).ignore_then(token(K::OpenCurly));
    token(K::OpenCurly)
        .or(late)
        .then(inside)
        .then_ignore(closer(what))
        .map_with(|(open, inside), matched| (inside, open.to(span(matched))))
        .boxed()
}

/// What follows `if` or `while`.
pub fn condition<'a>(rules @ Rules { expression, .. }: &Rules<'a>) -> Rule<'a, Condition> {
    let unwrapping = token(K::Let)
        .ignore_then(binding(rules))
        .map(|(pattern, ty, value)| Condition::Let(pattern, ty, value));
    let assignment = token(K::Assign).then(expressions::operand_of(expression));
    let plain =
        expressions::required(expression).then(assignment.or_not()).map_with(|(test, assigned), matched| {
            let Some((sign, value)) = assigned else { return Condition::Bool(test) };
            let report = error("`=` assigns, and a condition has to compare").label(sign, "write `==`");
            matched.state().report(report.fix(sign, "=="));
            Condition::Bool(expressions::placeholder(test.span.to(value.span)))
        });
    unwrapping.or(plain).boxed()
}

/// `pattern in items`.
pub fn generator<'a>(expression: &Rule<'a, Expr>, pattern: Rule<'a, Pattern>) -> Rule<'a, Generator> {
    pattern
        .then_ignore(required_token(K::In, Expected::In))
        .then(expressions::required(expression))
        .map(|(pattern, items)| Generator { pattern, items })
        .boxed()
}

/// `= value`, which has to be there.
pub fn value<'a>(expression: &Rule<'a, Expr>) -> Rule<'a, Expr> {
    let written = token(K::Assign).ignore_then(expressions::operand_of(expression));
    written.or(missing(Expected::Value).map(expressions::placeholder)).boxed()
}

/// What follows `let` or `var`.
fn binding<'a>(rules: &Rules<'a>) -> Rule<'a, (Pattern, Option<Box<Type>>, Expr)> {
    let ty = types::annotation(&rules.ty).map(|ty| ty.map(Box::new));
    group((required(&rules.pattern), ty, value(&rules.expression))).boxed()
}
