//! The grammar of expressions.

use chumsky::prelude::*;
use spmd_abi::MAX_DIMENSIONS;

use super::combinators::*;
use super::hints::Expected;
use super::precedence::{self, Infix};
use super::signatures::{self, Owner};
use super::state::ParserState;
use super::{patterns, statements, strings, types};
use crate::ast::*;
use crate::lexer::TokenKind as K;
use crate::literal::{self, NumberLiteral};
use crate::reports::error;
use crate::{MAX_DEPTH, Span};

pub fn expression<'a>(rules: &Rules<'a>) -> Rule<'a, Expr> {
    let (expression, block) = (&rules.expression, &statements::block(statements::statement(rules)));
    let bracketed = round(expression.clone(), Expected::CloseRound).map(|inside| match inside {
        InRound::One(inner) => ExprKind::Parenthesised(Box::new(inner)),
        InRound::Tuple(parts) => ExprKind::Tuple(parts),
    });
    let with = token(K::With)
        .ignore_then(required(expression))
        .then(block.clone())
        .map(|(epoch, body)| ExprKind::With(Box::new(epoch), body));
    let leave = token(K::Return).ignore_then(expression.clone().map(Box::new).or_not()).map(ExprKind::Return);
    let atom = choice((
        word(),
        strings::string(expression).map(ExprKind::Text),
        bracketed,
        array(rules),
        conditional(statements::condition(rules), block),
        closure(rules, block),
        patterns::matching(rules, block),
        with.boxed(),
        leave.boxed(),
    ))
    .map_with(|kind, matched| Expr { kind, span: span(matched) })
    .boxed();
    let suffixed =
        nested(0, atom.foldl_with(suffix(expression).repeated(), Suffix::apply).boxed(), placeholder);

    let prefix = pick(|kind, _| match kind {
        K::MINUS => Some(UnaryOp::Negate),
        K::Not => Some(UnaryOp::Not),
        K::Tilde => Some(UnaryOp::Invert),
        _ => None,
    });
    let absent = missing(Expected::Operand).map(placeholder);
    let prefixed = prefix.repeated().at_least(1).collect().then(suffixed.clone().or(absent.clone()));
    let operand = suffixed.map(|operand| (Vec::new(), operand)).or(prefixed).boxed();
    let link = pick(Infix::of)
        .then_ignore(operator_end())
        .then(operand.clone().or(absent.map(|operand| (Vec::new(), operand))));
    let chain = operand.then(link.repeated().at_most(MAX_DEPTH).collect::<Vec<_>>()).map_with(
        |(first, rest), matched| {
            if first.0.is_empty() && rest.is_empty() {
                return first.1;
            }
            precedence::group(first, rest, span(matched), matched.state())
        },
    );
    nested(1, chain.boxed(), placeholder)
}

pub fn placeholder(span: Span) -> Expr {
    Expr { kind: ExprKind::Error, span }
}

pub fn required<'a>(expression: &Rule<'a, Expr>) -> Rule<'a, Expr> {
    expression.clone().or(missing(Expected::Expression).map(placeholder)).boxed()
}

/// The expression that has to follow an operator, perhaps on the next line.
pub fn operand_of<'a>(expression: &Rule<'a, Expr>) -> Rule<'a, Expr> {
    operator_end().ignore_then(expression.clone().or(missing(Expected::Operand).map(placeholder))).boxed()
}

/// An expression of one token.
pub fn word<'a>() -> Rule<'a, ExprKind> {
    let word = pick(|kind, _| {
        let is_literal = matches!(kind, K::Number | K::True | K::False | K::None);
        (is_literal || matches!(kind, K::Name | K::SelfValue | K::Break | K::Continue | K::Error))
            .then_some(kind)
    });
    word.map_with(|(kind, span), matched| match kind {
        K::Name | K::SelfValue => ExprKind::Name(matched.state().name(span).text),
        K::Number => number(span, matched.state()),
        K::True => ExprKind::Bool(true),
        K::False => ExprKind::Bool(false),
        K::None => ExprKind::None,
        K::Break => ExprKind::Break,
        K::Continue => ExprKind::Continue,
        _ => ExprKind::Error,
    })
    .boxed()
}

fn number(span: Span, state: &mut ParserState<'_>) -> ExprKind {
    match literal::number(&state.text[span.range()], span) {
        Ok(NumberLiteral::Integer(value)) => ExprKind::Integer(value.into()),
        Ok(NumberLiteral::Float(value)) => ExprKind::Float(value),

        Err(report) => {
            state.report(*report);
            ExprKind::Error
        }
    }
}

/// A literal or a comprehension. They start alike, so the items are read first and a `for` decides.
fn array<'a>(Rules { expression, pattern, .. }: &Rules<'a>) -> Rule<'a, ExprKind> {
    let items = expression.clone().separated_by(token(K::Comma)).allow_trailing().collect::<Vec<_>>();
    let second_for = token(K::For).map_with(|span, matched| {
        let report = error("a comprehension has one `for`").label(span, "a second one");
        let help =
            "`[… for i in 0..n, j in 0..m]` is an n × m array, and `.flatten()` gives it one dimension";
        matched.state().report(report.help(help));
    });
    let later = statements::generator(expression, pattern.clone());
    let required = statements::generator(expression, patterns::required(pattern));
    let next = token(K::Comma).ignore_then(later).or(second_for.then(required.clone()).map(|(_, next)| next));
    let clauses = token(K::For)
        .then(required.map(|first| vec![first]).foldl(next.repeated(), |mut generators, next| {
            generators.push(next);
            generators
        }))
        .then(token(K::If).ignore_then(self::required(expression)).or_not())
        .then_ignore(token(K::Comma).or_not())
        .boxed();
    token(K::OpenSquare)
        .ignore_then(items)
        .then(clauses.or_not())
        .then_ignore(closer(Expected::CloseSquare))
        .map_with(|(items, clauses), matched| match clauses {
            Some(((keyword, generators), filter)) => {
                comprehension(items, keyword, generators, filter, matched.state())
            }
            None => ExprKind::Array(items),
        })
        .boxed()
}

fn comprehension(
    items: Vec<Expr>,
    keyword: Span,
    generators: Vec<Generator>,
    filter: Option<Expr>,
    state: &mut ParserState<'_>,
) -> ExprKind {
    let report = match (<[Expr; 1]>::try_from(items), generators.get(MAX_DIMENSIONS), filter) {
        (Err(_), ..) => error("a comprehension has one value before its `for`")
            .label(keyword, "this needs exactly one")
            .help("for pairs, write `[(a, b) for …]`"),
        (_, Some(extra), _) => error(format!("an array has at most {MAX_DIMENSIONS} dimensions"))
            .label(extra.pattern.span, "this range would give it one more"),
        (_, _, Some(filter)) if generators.len() > 1 => {
            error("a comprehension over several ranges takes no `if`")
                .label(filter.span, "this would leave holes in the array")
                .help("choose each element with `if c { a } else { b }`, or use loops and `push`")
        }
        (Ok([element]), _, filter) => {
            return ExprKind::Comprehension(Box::new(Comprehension { element, generators, filter }));
        }
    };
    state.report(report);
    ExprKind::Error
}

fn conditional<'a>(condition: Rule<'a, Condition>, block: &Rule<'a, Block>) -> Rule<'a, ExprKind> {
    token(K::If)
        .ignore_then(condition.then(block.clone()))
        .separated_by(token(K::Else))
        .at_least(1)
        .collect::<Vec<_>>()
        .then(token(K::Else).ignore_then(block.clone()).or_not())
        .map_with(|(branches, otherwise), matched| {
            let span = span(matched);
            if !matched.state().grow(branches.len() - 1, span) {
                return ExprKind::Error;
            }
            ExprKind::If(Box::new(If { branches, otherwise }))
        })
        .boxed()
}

fn closure<'a>(rules: &Rules<'a>, block: &Rule<'a, Block>) -> Rule<'a, ExprKind> {
    pick(|kind, after| (kind == K::Fn && after != K::Name).then_some(()))
        .ignore_then(group((
            signatures::parameters(Owner::Closure, rules),
            types::result(&rules.ty),
            block.clone(),
        )))
        .map_with(|(parameters, result, body), matched| {
            let tokens = matched.span();
            let fingerprint = matched.state().fingerprint(tokens, &parameters);
            ExprKind::Closure(Box::new(Closure { parameters, result, body, fingerprint }))
        })
        .boxed()
}

enum Suffix {
    Member(Name),
    Part(Span),
    Call(Vec<Argument>, Span),
    Index(Vec<Expr>),
    Unwrap,
}

fn suffix<'a>(expression: &Rule<'a, Expr>) -> Rule<'a, Suffix> {
    let member = token(K::Dot).ignore_then(required_name(Expected::Member)).map(Suffix::Member);
    let call = token(K::OpenRound)
        .ignore_then(listed(argument(expression), Expected::CloseRound))
        .map_with(|arguments, matched| Suffix::Call(arguments, span(matched)));
    let none_yet = token(K::CloseSquare).rewind().ignore_then(missing(Expected::Expression)).map(placeholder);
    let indexes = token(K::OpenSquare)
        .ignore_then(none_yet.or_not())
        .then(listed(index(expression), Expected::CloseIndex))
        .map(|(absent, indexes)| Suffix::Index(absent.map_or(indexes, |absent| vec![absent])));
    let others = token(K::Part).map(Suffix::Part).or(token(K::Bang).map(|_| Suffix::Unwrap));
    choice((call.boxed(), member.boxed(), indexes.boxed(), others)).boxed()
}

impl Suffix {
    fn apply(operand: Expr, suffix: Suffix, matched: &mut Matched<'_, '_>) -> Expr {
        let (span, state) = (span(matched), matched.state());
        if !state.grow(1, span) {
            return placeholder(span);
        }
        let operand = Box::new(operand);
        let kind = match suffix {
            Suffix::Member(name) => ExprKind::Member(operand, name),
            Suffix::Part(with_dot) => {
                let number = Span { start: with_dot.start + 1, ..with_dot };
                // No tuple has so many parts that the checker would not refuse this in its turn.
                ExprKind::Part(operand, state.text[number.range()].parse().unwrap_or(usize::MAX), number)
            }
            Suffix::Call(arguments, brackets) => {
                if let Some(late) = misplaced(&arguments) {
                    let report = error("an argument by position comes after one by name")
                        .label(late, "this has no name");
                    state.report(report.help("move it to the front, or give it its name too"));
                }
                ExprKind::Call(operand, arguments, brackets)
            }
            Suffix::Index(indexes) if indexes.is_empty() => ExprKind::Error,
            Suffix::Index(indexes) => ExprKind::Index(operand, indexes),
            Suffix::Unwrap => ExprKind::Unwrap(operand),
        };
        Expr { kind, span }
    }
}

/// The first argument by position that follows one by name.
fn misplaced(arguments: &[Argument]) -> Option<Span> {
    let pair = arguments.windows(2).find(|pair| pair[0].name.is_some() && pair[1].name.is_none())?;
    Some(pair[1].span)
}

fn argument<'a>(expression: &Rule<'a, Expr>) -> Rule<'a, Argument> {
    let label = pick(|kind, after| matches!((kind, after), (K::Name, K::Assign)).then_some(()))
        .map_with(|(_, span), matched| matched.state().name(span))
        .then_ignore(token(K::Assign));
    let place = token(K::AMPERSAND).ignore_then(operand_of(expression)).map(|place| (true, place));
    let by_value = |value| (false, value);
    let named = label.map(Some).then(place.clone().or(operand_of(expression).map(by_value)));
    let positional = expression.clone().map(by_value).or(place).map(|value| (None, value));
    named
        .or(positional)
        .map_with(|(name, (inout, value)), matched| Argument { name, inout, value, span: span(matched) })
        .boxed()
}

/// An expression, or a range that leaves out an end.
fn index<'a>(expression: &Rule<'a, Expr>) -> Rule<'a, Expr> {
    let until = token(K::Until).ignore_then(expression.clone().or_not()).map(|end| (end, false));
    let through = token(K::Through).ignore_then(operand_of(expression)).map(|end| (Some(end), true));
    let from_start = until.or(through).map_with(|(end, inclusive), matched| Expr {
        kind: ExprKind::Range { start: None, end: end.map(Box::new), inclusive },
        span: span(matched),
    });
    let other = expression.clone().then(token(K::Until).or_not()).map(|(start, dots)| match dots {
        Some(dots) => Expr {
            span: start.span.to(dots),
            kind: ExprKind::Range { start: Some(Box::new(start)), end: None, inclusive: false },
        },
        None => start,
    });
    other.or(from_start).boxed()
}
