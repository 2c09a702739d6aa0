//! The grammar of parameters and type parameters.

use chumsky::prelude::*;

use super::combinators::*;
use super::hints::Expected;
use super::state::ParserState;
use super::{expressions, types};
use crate::ast::{Generic, Parameter, PassingMode};
use crate::lexer::TokenKind as K;
use crate::reports::{error, quoted};

/// What a list of parameters belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Function,
    Method,
    Closure,
}

/// `<T, U: Data>`, or nothing.
pub fn generics<'a>() -> Rule<'a, Vec<Generic>> {
    let bounds = required_name(Expected::Name).separated_by(token(K::PLUS)).collect();
    let generic = name()
        .then(token(K::Colon).ignore_then(bounds).or_not())
        .map(|(name, bounds)| Generic { name, bounds: bounds.unwrap_or_default() });
    types::angled(generic.boxed())
}

pub fn parameters<'a>(owner: Owner, rules: &Rules<'a>) -> Rule<'a, Vec<Parameter>> {
    let mode = pick(|kind, _| match kind {
        K::Inout => Some(PassingMode::Inout),
        K::Lazy => Some(PassingMode::Lazy),
        K::Owned => Some(PassingMode::Owned),
        _ => None,
    });
    let word = pick(|kind, _| matches!(kind, K::Name | K::SelfValue).then_some(())).map(|(_, span)| span);
    let head = choice((
        word.clone().map(|span| (PassingMode::Value, span)),
        mode.map(|(mode, _)| mode).then(word.or(missing(Expected::Name))),
    ));
    let declared = token(K::Colon).ignore_then(token(K::Ellipsis).or_not()).then(types::required(&rules.ty));
    let default = token(K::Assign).ignore_then(expressions::operand_of(&rules.expression));
    let parameter = head.boxed().then(declared.or_not()).then(default.or_not()).map_with(
        |(((mode, name), declared), default), matched| {
            let (rest, ty) = declared.unzip();
            let (name, span) = (matched.state().name(name), span(matched));
            Parameter { mode, name, rest: rest.flatten().is_some(), ty, default, span }
        },
    );
    types::parameter_list(parameter.boxed())
        .map_with(move |mut parameters, matched| {
            for (index, parameter) in parameters.iter_mut().enumerate() {
                validate(parameter, owner, index == 0, matched.state());
            }
            parameters
        })
        .boxed()
}

/// Reports what a parameter may not have or lack where it stands, and leaves it as the tree promises.
fn validate(parameter: &mut Parameter, owner: Owner, is_first: bool, state: &mut ParserState<'_>) {
    let span = parameter.span;
    if parameter.mode == PassingMode::Owned {
        state.library_only("`owned`", span, "passing a value costs no copy; remove `owned`");
    }
    if parameter.rest {
        state.library_only("`...`", span, "take an array");
    }
    if parameter.is_self() && owner == Owner::Method && is_first {
        if parameter.ty.take().is_some() | parameter.default.take().is_some()
            || parameter.mode == PassingMode::Lazy
        {
            state.report(
                error("a method's receiver is `self` or `inout self`").label(span, "with nothing more"),
            );
        }
        return;
    }
    if parameter.is_self() {
        let report =
            error("only the first parameter of a method can be `self`").label(span, "not allowed here");
        state.report(
            report.help("methods stand in an `impl` block: `impl Body { fn speed(self) -> float { … } }`"),
        );
    } else if owner != Owner::Closure && parameter.ty.is_none() && !parameter.name.is_missing() {
        let name = quoted(&parameter.name.text);
        let report = error(format!("the parameter {name} needs a type")).label(span, "add `:` and its type");
        state.report(report.help("a named function declares its types: `fn half(x: float) -> float`"));
    }
    if owner != Owner::Closure {
        parameter.ty.get_or_insert(types::placeholder(parameter.name.span));
    } else if parameter.default.take().is_some() || parameter.mode != PassingMode::Value {
        let report = error("a closure's parameter has only a name and a type").label(span, "this has more");
        state.report(report.help("`inout`, `lazy` and defaults are for named functions"));
        parameter.mode = PassingMode::Value;
    }
}
