//! The report on ranks that failed by themselves: what went wrong, and the calls that led there.

use itertools::Itertools;
use spmd_abi::ErrorCode;
use spmd_run::{Fault, Position, Snapshot, WorldRank};
use spmd_syntax::{Diagnostic, Span};

use super::builder::ReportBuilder;
use super::hint::hint;
use super::rank_class::RankClass;
use super::source_map::SourceMap;
use super::words::{Wording, distinct, list};
use super::{Ranks, check, wrong_type};

/// How many calls get a label of their own.
const MOST_CALLS: usize = 4;

/// How many more ranks have their own values shown.
const MOST_VARIANTS: usize = 2;

struct RankFault<'a> {
    span: Option<Span>,
    position: &'a Position,
    fault: &'a Fault,
    words: Wording,
}

pub(crate) fn report(map: SourceMap, snapshot: &Snapshot) -> Option<Diagnostic> {
    let failures = snapshot.failures().map(|(rank, position, fault)| {
        let span = map.span(position.site);
        let source = span.map_or("", |span| map.text(span));
        (rank, RankFault { span, position, fault, words: word(fault, source) })
    });
    let classes = RankClass::by(failures, |failure| (failure.span, failure.words.code));
    let (class, others) = classes.split_first()?;
    let (rank, RankFault { span, position, fault, words }) = &class.members[0];

    let mut report = ReportBuilder::new(words.code, &words.message);
    if matches!(fault, Fault::WrongType(_)) {
        let wrongs = class.members.iter().filter_map(|(rank, failure)| match failure.fault {
            Fault::WrongType(wrong) => Some((*rank, &**wrong)),
            _ => None,
        });
        wrong_type::label(map, &mut report, &Vec::from_iter(wrongs), *span, snapshot);
    } else {
        let function = map.calls(position).first().and_then(|call| call.function.clone());
        let within = function.map(|name| format!(", in `{name}`")).unwrap_or_default();
        report.label(*span, &class.ranks, format!("{} here{within}", class.ranks.subject("fails", "fail")));
    }
    label_calls(map, &mut report, position);
    note_variants(&mut report, class);
    report.classes(others, 0, |other| {
        let RankFault { span, words, .. } = other.first();
        (*span, format!("{} here too: {}", other.ranks.subject("fails", "fail"), words.message))
    });
    let hint = match (fault, span) {
        (Fault::Check { check, values }, Some(span)) => {
            hint(map.program_at(*span), *span, WorldRank::at(*rank).local(), *check, *values)
        }
        _ => None,
    };
    Some(report.finish(hint.unwrap_or(&words.help)))
}

/// For a fault that no line is to blame for.
pub(crate) fn refusal(fault: &Fault) -> Diagnostic {
    let Wording { code, message, help } = word(fault, "");
    ReportBuilder::new(code, message).finish(help)
}

/// `source` is the text of the expression that failed.
fn word(fault: &Fault, source: &str) -> Wording {
    match fault {
        Fault::General { code, message, help } => {
            Wording { code: code.name(), message: message.clone(), help: help.clone() }
        }
        Fault::Check { check, values } => check::word(*check, *values, source),
        Fault::WrongType(wrong) => wrong_type::word(wrong),
        Fault::StackOverflow => Wording {
            code: ErrorCode::StackOverflow.name(),
            message: "calls are nested too deeply for the rank's stack".into(),
            help: "check that the recursion reaches a case that ends it; if it does, write it as a loop"
                .into(),
        },
        Fault::Internal(message) => internal(message),
        Fault::Exit(_) | Fault::Uncompiled(_) => internal(&format!("{fault:?}")),
    }
}

/// The report on a fault of the runtime's own, with no place in the program.
pub fn internal_error(cause: &str) -> Diagnostic {
    refusal(&Fault::Internal(cause.into()))
}

fn internal(message: &str) -> Wording {
    let help = "this is a bug in spmd, not in the program; please report it, with the program".into();
    Wording { code: "internal", message: format!("the runtime failed: {message}"), help }
}

/// Shows each call on the way once, however often recursion has passed through it.
fn label_calls(map: SourceMap, report: &mut ReportBuilder, position: &Position) {
    let chain = map.calls(position);
    let steps = || chain.iter().tuple_windows().map(|(callee, call)| (callee, call.span));
    let times = steps().counts_by(|(_, span)| span);
    let mut calls = steps().unique_by(|(_, span)| *span).collect_vec();
    // The outermost call says which step of the program this is, so it is kept.
    let skipped =
        (calls.len() > MOST_CALLS).then(|| calls.drain(MOST_CALLS - 1..calls.len() - 1).collect::<Vec<_>>());
    for (callee, span) in calls {
        let callee = match &callee.function {
            Some(name) if !callee.is_in_closure => format!("`{name}`"),
            _ => "a closure".into(),
        };
        let often = match times[&span] {
            1 => String::new(),
            _ if position.omitted > 0 => ", over and over".into(),
            times => format!(", {times} times"),
        };
        report.aside(span, format!("{callee} was called here{often}"));
    }
    if let Some(skipped) = skipped {
        let lines = distinct(skipped.iter().map(|(_, span)| map.line(*span, Some(chain[0].span))));
        report.note(format!("the calls in between are on {}", list(&lines)));
    }
    if position.omitted > 0 {
        // The exact depth depends on the sizes of frames and on what was inlined.
        let depth = 10_usize.pow((position.omitted + position.calls.len()).ilog10());
        report.note(format!("the calls are at least {depth} deep"));
    }
}

/// The headline has the values of the class's first rank. This gives those of some others.
fn note_variants(report: &mut ReportBuilder, class: &RankClass<RankFault>) {
    let messages = class.members.iter().map(|(rank, failure)| (*rank, failure.words.message.as_str()));
    let mut variants = RankClass::by(messages, |message| *message);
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
    report.note(lines.join("\n"));
}
