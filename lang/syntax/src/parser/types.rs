//! The grammar of types.

use chumsky::prelude::*;
use spmd_abi::MAX_DIMENSIONS;

use super::combinators::*;
use super::hints::Expected;
use crate::Span;
use crate::ast::{BinaryOp, Comparison, Dimensions, Type, TypeKind};
use crate::lexer::TokenKind as K;
use crate::reports::error;

pub fn ty<'a>() -> Rule<'a, Type> {
    recursive(|ty| {
        let ty = ty.boxed();
        let named = name()
            .then(token(K::Dot).ignore_then(required_name(Expected::Type)).or_not())
            .then(angled(ty.clone()))
            .map(|((first, second), arguments)| match second {
                Some(name) => TypeKind::Named { module: Some(first), name, arguments },
                None => TypeKind::Named { module: None, name: first, arguments },
            })
            .boxed();
        let bracketed = round(ty.clone(), Expected::CloseRound).map(|inside| match inside {
            InRound::One(inner) => TypeKind::Parenthesised(Box::new(inner)),
            InRound::Tuple(parts) => TypeKind::Tuple(parts),
        });
        let function = token(K::Fn)
            .ignore_then(parameter_list(ty.clone()))
            .then(result(&ty))
            .map(|(parameters, result)| TypeKind::Function(parameters, result.map(Box::new)))
            .boxed();
        let suffixed = choice((named, bracketed, function))
            .map_with(|kind, matched| Type { kind, span: span(matched) })
            .foldl_with(suffix().repeated(), |inner, dimensions, matched| {
                let span = span(matched);
                let kind = match dimensions {
                    _ if !matched.state().grow(1, span) => TypeKind::Error,
                    Some(dimensions) => TypeKind::Array(Box::new(inner), dimensions),
                    None => TypeKind::Optional(Box::new(inner)),
                };
                Type { kind, span }
            });
        nested(1, suffixed.boxed(), placeholder)
    })
    .boxed()
}

pub fn placeholder(span: Span) -> Type {
    Type { kind: TypeKind::Error, span }
}

pub fn required<'a>(ty: &Rule<'a, Type>) -> Rule<'a, Type> {
    ty.clone().or(missing(Expected::Type).map(placeholder)).boxed()
}

/// `: type`, if it is there.
pub fn annotation<'a>(ty: &Rule<'a, Type>) -> Rule<'a, Option<Type>> {
    token(K::Colon).ignore_then(required(ty)).or_not().boxed()
}

/// `-> type`, if it is there.
pub fn result<'a>(ty: &Rule<'a, Type>) -> Rule<'a, Option<Type>> {
    token(K::Arrow).ignore_then(required(ty)).or_not().boxed()
}

/// `(a, b)`, which has to be there.
pub fn parameter_list<'a, O: 'a>(item: Rule<'a, O>) -> Rule<'a, Vec<O>> {
    let list = token(K::OpenRound).ignore_then(listed(item, Expected::CloseRound));
    list.or(missing(Expected::Parameters).map(|_| Vec::new())).boxed()
}

/// `<a, b>`, or nothing.
pub fn angled<'a, O: 'a>(item: Rule<'a, O>) -> Rule<'a, Vec<O>> {
    let close = pick(|kind, _| {
        let starts_with_angle = matches!(
            kind,
            K::Compare(Comparison::Greater | Comparison::GreaterOrEqual)
                | K::Binary(BinaryOp::ShiftRight)
                | K::Update(BinaryOp::ShiftRight)
        );
        starts_with_angle.then_some(())
    });
    token(K::LESS)
        .ignore_then(item.separated_by(token(K::Comma)).allow_trailing().collect())
        .then_ignore(close.ignored().or(missing(Expected::CloseAngle).ignored()))
        .or_not()
        .map(Option::unwrap_or_default)
        .boxed()
}

/// `[,]`, `[D]`, or, as `None`, `?`.
fn suffix<'a>() -> Rule<'a, Option<Dimensions>> {
    let variable = name().map_with(|name, matched| {
        let instead = "an array's type is `T[]`, `T[,]` and so on, and gives no lengths";
        matched.state().library_only("a name between the brackets of a type", name.span, instead);
        Dimensions::Variable(name)
    });
    let commas = token(K::Comma).repeated().count().map_with(|commas, matched| {
        if commas >= MAX_DIMENSIONS {
            let report = error(format!("an array has at most {MAX_DIMENSIONS} dimensions"))
                .label(span(matched), format!("this makes {}", commas + 1));
            matched.state().report(report);
        }
        Dimensions::Count((commas + 1).min(MAX_DIMENSIONS) as u8)
    });
    let array =
        token(K::OpenSquare).ignore_then(variable.or(commas)).then_ignore(closer(Expected::CloseDimensions));
    let optional = pick(|kind, _| matches!(kind, K::Question | K::Coalesce).then_some(()));
    array.map(Some).or(optional.map(|_| None)).boxed()
}
