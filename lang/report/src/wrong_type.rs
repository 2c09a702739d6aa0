//! The report on a receive that matched a message of another type: both lines, and how to make them agree.

use spmd_abi::{Kind, Type};
use spmd_run::Snapshot;
use spmd_run::report::WrongType;
use spmd_syntax::Span;

use super::builder::ReportBuilder;
use super::rank_class::RankClass;
use super::source_map::SourceMap;
use super::words::{self, Wording};
use super::{Ranks, peers};

pub(crate) fn word(wrong: &WrongType) -> Wording {
    let (sent, expected) = (&wrong.message.ty.name, &wrong.expected.name);
    let (message, help) = match wrong.message.operation {
        Some(operation) => (
            format!("ranks call `{operation}` with different types: `{sent}` and `{expected}`"),
            "every rank has to give it the same type".into(),
        ),
        None => (
            format!("the message is of type `{sent}`, but its receive expects `{expected}`"),
            remedy(wrong.message.ty, wrong.expected),
        ),
    };
    Wording { code: wrong.code().name(), message, help }
}

/// Labels the receive, the sends, and the place where the ranks `waited` if that is elsewhere.
pub(crate) fn label(
    map: SourceMap,
    report: &mut ReportBuilder,
    wrongs: &[(usize, &WrongType)],
    waited: Option<Span>,
    run: &Snapshot,
) {
    let receives = RankClass::by(wrongs.iter().copied(), |wrong| (map.span(wrong.site), wrong.expected));
    report.classes(&receives, 8, |receive| {
        let WrongType { site, expected, .. } = receive.first();
        (map.span(*site), format!("{} `{}` here", receive.ranks.subject("expects", "expect"), expected.name))
    });
    let messages =
        wrongs.iter().copied().map(|(_, wrong)| (wrong.message.source.world.index(), &wrong.message));
    let sends = RankClass::by(messages, |message| (map.span(message.site), message.ty));
    report.classes(&sends, 6, |send| {
        let (message, span) = (send.first(), map.span(send.first().site));
        let dests =
            peers::describe(send.members.iter().map(|(rank, sent)| (*rank, sent.dest.index())), Some(run));
        let tags = match message.operation {
            Some(_) => String::new(),
            None => format!(", with {}", words::tags(send.items().map(|sent| sent.tag))),
        };
        let on = map.on(&message.comm, "communicator", span);
        (span, format!("{} sent `{}` to {dests} here{tags}{on}", send.ranks, message.ty.name))
    });
    if receives.iter().all(|receive| map.span(receive.first().site) != waited) {
        let ranks: Ranks = wrongs.iter().map(|(rank, _)| *rank).collect();
        report.label(waited, &ranks, format!("{} for it here", ranks.subject("waits", "wait")));
    }
}

fn remedy(sent: &Type, expected: &Type) -> String {
    let element = |ty: &Type| ty.as_array().map(|(element, _)| element);
    let is_numeric = |ty: &Type| matches!(element(ty).unwrap_or(ty).kind, Kind::Number(_));
    let dimensions = |ty: &Type| ty.as_array().map(|(_, dimensions)| dimensions);
    let receive = format!("receive it with `let x: {} = …`", sent.name);
    match &sent.kind {
        _ if sent.name == expected.name => {
            "these are two types of one name, from different modules, entries or programs: give them the same fields".into()
        }
        _ if is_numeric(sent) && is_numeric(expected) && dimensions(sent) == dimensions(expected) => {
            let number = &element(expected).unwrap_or(expected).name;
            format!("a message is never converted: send `{number}(…)`, or {receive}")
        }
        Kind::Optional(payload) if payload.ty == expected => {
            format!("send the value inside, with `!` or `??`, or {receive}")
        }
        Kind::Range if element(expected).is_some() => format!("send the range's `.to_array()`, or {receive}"),
        _ if element(sent) == Some(expected) => format!("an array arrives whole, as one message: {receive}"),
        _ => format!(
            "{receive}; or, if it was meant for another receive, give each kind of message its own `tag`"
        ),
    }
}
