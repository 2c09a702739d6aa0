//! The report on ranks that failed by themselves: what went wrong, and the calls that led there.

use std::collections::HashMap;

use spmd_abi::ErrorCode;
use spmd_ir::Location;
use spmd_run::{Fault, Position, Snapshot};
use spmd_syntax::{Diagnostic, Span};

use super::check::{self, Worded};
use super::code::indexed;
use super::crowd::Crowd;
use super::draft::Draft;
use super::hint::hint;
use super::scene::Scene;
use super::words::{distinct, list};
use super::{Ranks, wrong_type};

/// How many calls get a label of their own.
const MOST_CALLS: usize = 4;

/// How many more ranks have their own values shown.
const MOST_VARIANTS: usize = 2;

pub(crate) struct Failure<'a> {
    pub span: Option<Span>,
    pub position: &'a Position,
    pub fault: &'a Fault,
    words: Words,
}

struct Words {
    code: &'static str,
    message: String,
    help: String,
}

pub(crate) fn report(scene: Scene, snapshot: &Snapshot) -> Option<Diagnostic> {
    let failures = snapshot.failures().map(|(rank, position, fault)| {
        let span = scene.span(position.site);
        let source = span.map_or("", |span| scene.text(span));
        (rank, Failure { span, position, fault, words: word(fault, source) })
    });
    let crowds = Crowd::gather(failures, |failure| (failure.span, failure.words.code));
    let (crowd, others) = crowds.split_first()?;
    let (rank, Failure { span, position, fault, words }) = &crowd.members[0];

    let mut draft = Draft::new(words.code, &words.message);
    if matches!(fault, Fault::WrongType(_)) {
        wrong_type::label(scene, &mut draft, crowd, snapshot.ranks.len());
    } else {
        let function = scene.calls(position).first().and_then(|call| call.function.clone());
        let within = function.map(|name| format!(", in `{name}`")).unwrap_or_default();
        draft.label(*span, &crowd.ranks, format!("{} here{within}", crowd.ranks.subject("fails", "fail")));
    }
    label_calls(scene, &mut draft, position);
    note_variants(&mut draft, crowd);
    draft.crowds(others, 0, |other| {
        let Failure { span, words, .. } = other.first();
        (*span, format!("{} here too: {}", other.ranks.subject("fails", "fail"), words.message))
    });
    let hint = match (fault, span) {
        (Fault::Check { check, values }, Some(span)) => hint(scene, *span, *rank, *check, *values),
        _ => None,
    };
    Some(draft.finish(hint.unwrap_or_else(|| words.help.clone())))
}

/// For a fault that no line is to blame for.
pub(crate) fn refusal(fault: &Fault) -> Diagnostic {
    let Words { code, message, help } = word(fault, "");
    Draft::new(code, message).finish(help)
}

/// `source` is the text of the expression that failed.
fn word(fault: &Fault, source: &str) -> Words {
    let Worded { code, message, help } = match fault {
        Fault::General { code, message, help } => {
            Worded { code: *code, message: message.clone(), help: help.clone() }
        }
        Fault::Check { check, values } => check::word(*check, *values, indexed(source)),
        Fault::WrongType(wrong) => wrong_type::word(wrong),
        Fault::StackOverflow => Worded {
            code: ErrorCode::StackOverflow,
            message: "calls are nested too deeply for the rank's stack".into(),
            help: "check that the recursion reaches a case that ends it; if it does, write it as a loop"
                .into(),
        },
        Fault::Internal(message) => return internal(message),
        Fault::Exit(exit) => return internal(&format!("{exit:?}")),
    };
    Words { code: code.name(), message, help }
}

/// The report on a fault of the runtime's own, with no place in the program.
pub fn internal_error(cause: &str) -> Diagnostic {
    let Words { code, message, help } = internal(cause);
    Diagnostic::error(code, message).help(help)
}

fn internal(message: &str) -> Words {
    let help = "this is a bug in spmd, not in the program; please report it, with the program".into();
    Words { code: "internal", message: format!("the runtime failed: {message}"), help }
}

/// Shows each call on the way once, however often recursion has passed through it.
fn label_calls(scene: Scene, draft: &mut Draft, position: &Position) {
    let chain = scene.calls(position);
    let mut times: HashMap<Span, usize> = HashMap::new();
    let mut calls: Vec<(&Location, Span)> = Vec::new();
    for (callee, call) in chain.iter().zip(chain.iter().skip(1)) {
        if *times.entry(call.span).and_modify(|times| *times += 1).or_insert(1) == 1 {
            calls.push((callee, call.span));
        }
    }
    // The outermost call says which step of the program this is, so it is kept.
    let skipped =
        (calls.len() > MOST_CALLS).then(|| calls.drain(MOST_CALLS - 1..calls.len() - 1).collect::<Vec<_>>());
    for (callee, span) in calls {
        let callee = callee.function.as_ref().map_or("a closure".into(), |name| format!("`{name}`"));
        let often = match times[&span] {
            1 => String::new(),
            _ if position.omitted > 0 => ", over and over".into(),
            times => format!(", {times} times"),
        };
        draft.aside(span, format!("{callee} was called here{often}"));
    }
    if let Some(skipped) = skipped {
        let lines = distinct(skipped.iter().map(|(_, span)| scene.line(*span, Some(chain[0].span))));
        draft.note(format!("the calls in between are on {}", list(&lines)));
    }
    if position.omitted > 0 {
        // The exact depth depends on the sizes of frames and on what was inlined.
        let depth = 10_usize.pow((position.omitted + position.calls.len()).ilog10());
        draft.note(format!("the calls are at least {depth} deep"));
    }
}

/// The headline has the values of the crowd's first rank. This gives those of some others.
fn note_variants(draft: &mut Draft, crowd: &Crowd<Failure>) {
    let messages = crowd.members.iter().map(|(rank, failure)| (*rank, failure.words.message.as_str()));
    let mut variants = Crowd::gather(messages, |message| *message);
    variants.sort_by_key(|variant| variant.members[0].0);
    let [first, others @ ..] = &variants[..] else { return };
    if others.is_empty() {
        return;
    }
    let (shown, rest) = others.split_at(others.len().min(MOST_VARIANTS));
    let mut lines = vec![format!("the error above is that of {}", first.ranks)];
    lines.extend(shown.iter().map(|variant| format!("on {}: {}", variant.ranks, variant.first())));
    if !rest.is_empty() {
        let ranks: Ranks = rest.iter().flat_map(|variant| &variant.members).map(|(rank, _)| *rank).collect();
        lines.push(format!("and likewise on {ranks}"));
    }
    draft.note(lines.join("\n"));
}
