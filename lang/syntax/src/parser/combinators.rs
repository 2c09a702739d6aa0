//! The pieces that every rule is made of: tokens, required parts, lists, lines and levels.

use chumsky::input::{InputRef, MapExtra};
use chumsky::prelude::*;

use super::hints::Expected;
use super::state::ParserState;
use crate::Span;
use crate::ast::{Expr, Name, Pattern, Type};
use crate::lexer::{Token, TokenKind, TokenKind as K};

type Extra<'a> = extra::Full<EmptyErr, ParserState<'a>, ()>;
type TokenInput<'a, 'parse> = InputRef<'a, 'parse, &'a [Token], Extra<'a>>;

/// A named rule. Boxing keeps the types small, and with them the time to compile.
pub type Rule<'a, O> = Boxed<'a, 'a, &'a [Token], O, Extra<'a>>;

/// The recursive rules, which most others are made of.
pub struct Rules<'a> {
    pub expression: Rule<'a, Expr>,
    pub ty: Rule<'a, Type>,
    pub pattern: Rule<'a, Pattern>,
}

/// What a rule has matched, as `map_with` passes it.
pub type Matched<'a, 'b> = MapExtra<'a, 'b, &'a [Token], Extra<'a>>;

pub trait Grammar<'a, O>: Parser<'a, &'a [Token], O, Extra<'a>> + Clone + 'a {}

impl<'a, O, P: Parser<'a, &'a [Token], O, Extra<'a>> + Clone + 'a> Grammar<'a, O> for P {}

/// The source that a rule has matched, which is at least one token.
pub fn span(matched: &mut Matched<'_, '_>) -> Span {
    let tokens = matched.span();
    matched.state().span(tokens)
}

/// Takes the next token if `accept` makes something of its kind and that of the one after.
pub fn pick<'a, O: 'a>(accept: fn(TokenKind, TokenKind) -> Option<O>) -> impl Grammar<'a, (O, Span)> {
    custom(move |input: &mut TokenInput<'a, '_>| {
        let at = position(input);
        let tokens = input.state().tokens;
        let after = if at + 1 < tokens.len() { tokens[at + 1].kind } else { K::End };
        match accept(tokens[at].kind, after) {
            Some(output) => Ok((output, advance(input))),
            None => Err(EmptyErr::default()),
        }
    })
}

pub fn token<'a>(kind: TokenKind) -> impl Grammar<'a, Span> {
    custom(
        move |input: &mut TokenInput<'a, '_>| {
            if peek(input).kind == kind { Ok(advance(input)) } else { Err(EmptyErr::default()) }
        },
    )
}

/// Reports that something is missing, and gives the empty span where it belongs.
pub fn missing<'a>(what: Expected) -> impl Grammar<'a, Span> {
    custom(move |input: &mut TokenInput<'a, '_>| {
        let at = position(input);
        input.state().expected(what, at);
        Ok(input.state().gap(at))
    })
}

pub fn required_token<'a>(kind: TokenKind, what: Expected) -> impl Grammar<'a, Span> {
    token(kind).or(missing(what))
}

pub fn name<'a>() -> Rule<'a, Name> {
    token(K::Name).map_with(|span, matched| matched.state().name(span)).boxed()
}

pub fn required_name<'a>(what: Expected) -> Rule<'a, Name> {
    required_token(K::Name, what).map_with(|span, matched| matched.state().name(span)).boxed()
}

/// What may follow an operator: the rest of its characters, and a new line.
pub fn operator_end<'a>() -> impl Grammar<'a, ()> {
    custom(|input: &mut TokenInput<'a, '_>| {
        while let Token { tail: true, .. } | Token { kind: K::Newline, .. } = peek(input) {
            input.skip();
        }
        Ok(())
    })
}

/// The bracket that closes the innermost open one. Whatever comes before it is reported and skipped.
pub fn closer<'a>(what: Expected) -> impl Grammar<'a, Span> {
    custom(move |input: &mut TokenInput<'a, '_>| {
        if !peek(input).kind.closes() {
            let at = position(input);
            input.state().expected(what, at);
            skip_until(input, |_| false);
        }
        // Only giving up leaves a bracket without its partner.
        Ok(if peek(input).kind.closes() { advance(input) } else { Span::default() })
    })
}

/// Items with commas between them and perhaps after, up to and with the closing bracket.
pub fn listed<'a, O: 'a>(item: Rule<'a, O>, what: Expected) -> Rule<'a, Vec<O>> {
    item.separated_by(token(K::Comma)).allow_trailing().collect().then_ignore(closer(what)).boxed()
}

/// What stands in round brackets.
pub enum InRound<O> {
    One(O),
    /// None, or two or more.
    Tuple(Vec<O>),
}

pub fn round<'a, O: 'a>(item: Rule<'a, O>, what: Expected) -> Rule<'a, InRound<O>> {
    let decide = |mut parts: Vec<O>, matched: &mut Matched<'a, '_>| {
        if parts.len() != 1 {
            return InRound::Tuple(parts);
        }
        let last = matched.span().end - 2;
        if matched.state().tokens[last].kind == K::Comma {
            matched.state().expected(Expected::SecondPart, last + 1);
        }
        InRound::One(parts.remove(0))
    };
    token(K::OpenRound).ignore_then(listed(item, what)).map_with(decide).boxed()
}

/// Items that each end at a newline or a `separator`, up to a closing bracket or the end of the text. A line that
/// holds no item is reported and skipped, and `unreadable` may give something in its place.
pub fn lines<'a, O: 'a>(
    item: Rule<'a, O>,
    separator: TokenKind,
    what: Expected,
    unreadable: fn(Span) -> Option<O>,
) -> Rule<'a, Vec<O>> {
    let separates = move |kind| matches!(kind, K::Newline) || kind == separator;
    let ends = |kind: TokenKind| kind.closes() || matches!(kind, K::End);
    custom(move |input: &mut TokenInput<'a, '_>| {
        let mut items = Vec::new();
        loop {
            while separates(peek(input).kind) {
                input.skip();
            }
            if ends(peek(input).kind) {
                return Ok(items);
            }
            let (start, before) = (position(input), input.save());
            let parsed = input.parse(&item).ok();
            if parsed.is_none() {
                input.rewind(before);
            }
            let (at, next) = (position(input), peek(input).kind);
            // An operator without its operand has taken the newline with it.
            let has_ended = at > start && matches!(input.state().tokens[at - 1].kind, K::Newline);
            if !(separates(next) || ends(next) || has_ended) {
                input.state().expected(if at > start { what.after() } else { what }, at);
                skip_until(input, separates);
            }
            let end = position(input);
            items.extend(parsed.or_else(|| unreadable(input.state().span((start..end).into()))));
        }
    })
    .boxed()
}

/// Runs `second` only if what `first` gave has a `slot` for its output.
pub fn followed_by<'a, A: 'a, B: 'a>(
    first: Rule<'a, A>,
    second: Rule<'a, B>,
    slot: fn(&mut A) -> Option<&mut B>,
) -> Rule<'a, A> {
    custom(move |input: &mut TokenInput<'a, '_>| {
        let mut output = input.parse(&first)?;
        if let Some(slot) = slot(&mut output) {
            *slot = input.parse(&second)?;
        }
        Ok(output)
    })
    .boxed()
}

/// Runs a rule as `levels` more levels of the tree. Past the limit it skips all the rest and gives a `placeholder`.
pub fn nested<'a, O: 'a>(levels: usize, rule: Rule<'a, O>, placeholder: fn(Span) -> O) -> Rule<'a, O> {
    custom(move |input: &mut TokenInput<'a, '_>| {
        let at = position(input);
        let state = input.state();
        let siblings = std::mem::take(&mut state.height);
        state.depth += levels;
        let output = if state.grow(0, state.span_of(at)) {
            input.parse(&rule)
        } else if matches!(peek(input).kind, K::End) {
            Err(EmptyErr::default())
        } else {
            while !matches!(peek(input).kind, K::End) {
                input.skip();
            }
            Ok(placeholder(input.state().gap(at)))
        };
        let state = input.state();
        state.depth -= levels;
        state.height = siblings.max(state.height + levels);
        output
    })
    .boxed()
}

fn position(input: &TokenInput<'_, '_>) -> usize {
    *input.cursor().inner()
}

/// Only the rule for a module takes the last token, so there always is a next one.
fn peek(input: &mut TokenInput<'_, '_>) -> Token {
    let at = position(input);
    input.state().tokens[at]
}

fn advance(input: &mut TokenInput<'_, '_>) -> Span {
    let at = position(input);
    input.skip();
    input.state().span_of(at)
}

/// Skips tokens and whole bracketed groups, up to one that `stops`, a closing bracket or the end.
fn skip_until(input: &mut TokenInput<'_, '_>, stops: impl Fn(TokenKind) -> bool) {
    let mut open = 0_usize;
    loop {
        let kind = peek(input).kind;
        if kind == K::End || (open == 0 && (kind.closes() || stops(kind))) {
            return;
        }
        open = open + usize::from(kind.opens()) - usize::from(kind.closes());
        input.skip();
    }
}
