//! The report on members that disagree about a collective: what each side called, and where.

use spmd_abi::ErrorCode;
use spmd_run::Census;
use spmd_run::report::CollectiveCall;
use spmd_syntax::{Diagnostic, Span};
use strum::VariantArray;

use super::builder::ReportBuilder;
use super::rank_class::RankClass;
use super::source_map::SourceMap;
use super::subcomms::Subcomms;
use super::words::{self, count, distinct, list};

/// With more sides than this, those on one line share a label.
const MOST_SIDES: usize = 4;

/// Something that members have to agree on. A difference in one can cause differences in the later ones.
#[derive(Clone, Copy, PartialEq, VariantArray)]
enum Aspect {
    Operation,
    Order,
    Root,
    Op,
    Axis,
    JoinAxis,
    Type,
    /// Ops that go by one name, such as two closures.
    Function,
    Arguments,
}

pub(crate) fn report(map: SourceMap, census: &Census) -> Option<Diagnostic> {
    let pending = census.mismatch()?;
    let calls = || pending.calls.iter().map(|(rank, call)| (rank.index(), call));
    let (_, first) = calls().next()?;
    let aspect = Aspect::VARIANTS.iter().copied().find(|aspect| {
        let value = aspect.of(first);
        calls().any(|(_, call)| aspect.of(call) != value)
    });
    // Two types of one name differ in nothing that can be shown.
    let aspect = aspect.unwrap_or(Aspect::Type);

    let names_itself =
        |(rank, call): &(_, CollectiveCall)| call.members.rank_of(*rank) == call.signature.root;
    let each_its_own = aspect == Aspect::Root && pending.calls.iter().all(names_itself);
    let mut sides = RankClass::by(calls(), |call| (map.span(call.site), aspect.of(call)));
    if sides.len() > MOST_SIDES || each_its_own {
        sides = RankClass::by(calls(), |call| map.span(call.site));
    }

    let on = map.on(&first.comm, first.signature.operation.owner(), map.span(sides[0].first().site));
    let mut report = ReportBuilder::new(ErrorCode::CollectiveMismatch.name(), aspect.headline(first, &on));
    let variants = distinct(sides.iter().map(|side| aspect.of(side.first())));
    report.classes(&sides, 0, |side| {
        let (call, values) = (side.first(), distinct(side.items().map(|call| aspect.of(call))));
        let detail = match (aspect, &values[..]) {
            (Aspect::Operation, _) => String::new(),
            (Aspect::Order, [_]) => format!(", after {}", count(call.sequence, "earlier collective")),
            (Aspect::Order, _) => format!(", after {} earlier collectives", list(&values)),
            (Aspect::Root, [_, _, ..]) if each_its_own => ", each with itself as the root".into(),
            (Aspect::Function, [value]) if *value == variants[0] => " with one function".into(),
            (Aspect::Function, [_, _, ..]) => format!(" with {} different functions", values.len()),
            (Aspect::Arguments, [value]) if *value == variants[0] => {
                format!(" with one value of {}", arguments(call))
            }
            (Aspect::Function | Aspect::Arguments, [value]) if variants.get(1) == Some(value) => {
                " with another".into()
            }
            (Aspect::Function | Aspect::Arguments, [_]) => " with yet another".into(),
            (Aspect::Arguments, _) => {
                format!(" with {} different values of {}", values.len(), arguments(call))
            }
            _ => format!(" with {}", list(&values)),
        };
        let (written, steps) =
            (map.operation(call), distinct(side.items().map(|call| words::operation(&call.signature))));
        let operations = if steps.contains(&written) {
            list(&steps)
        } else {
            format!("{written}, and in it {}", list(&steps))
        };
        (map.span(call.site), format!("{} {operations}{detail}", side.ranks.subject("calls", "call")))
    });
    let operations = distinct(calls().map(|(_, call)| call.signature.operation));
    let spans: Vec<_> = distinct(sides.iter().filter_map(|side| map.span(side.first().site)));
    let encloses = |outer: &Span, inner: &Span| outer.contains(*inner) && outer.start < inner.start;
    if aspect == Aspect::Operation && matches!(&spans[..], [a, b] if encloses(a, b) || encloses(b, a)) {
        let help = "only the root evaluates what it gives to a broadcast or a scatter: \
                    call the inner collective first, in a `let` of its own";
        return Some(report.finish(help));
    }
    let mut help = aspect.help(first, &operations);
    // The two sides of an inter-communicator are parts too, and often differ in their other arguments.
    if aspect != Aspect::Arguments && first.signature.operation.owner() == "communicator" {
        help.extend(note_parts(map, census, &sides, &mut report));
    }
    Some(report.finish(help))
}

/// Notes the sides that are sub-communicators. If there are any, it gives a further line of help.
fn note_parts(
    map: SourceMap,
    census: &Census,
    sides: &[RankClass<&CollectiveCall>],
    report: &mut ReportBuilder,
) -> Option<String> {
    let (subcomms, call) = (Subcomms::new(census), sides[0].first());
    let here = map.span(call.site);
    let describe = |side: &RankClass<&CollectiveCall>| {
        subcomms.describe(map, &Vec::from_iter(side.members.iter().map(|(rank, _)| *rank)), here)
    };
    let parts = sides.iter().take(MOST_SIDES).filter(|side| side.members.len() < call.members.size());
    let parts = Vec::from_iter(parts.filter_map(describe));
    if parts.is_empty() {
        return None;
    }
    report.note(parts.join("; "));
    let used = map.name(&call.comm, "communicator", here);
    Some(format!("\nif a call is meant for one part alone, make it there in place of {used}"))
}

impl Aspect {
    /// What a call gave for it, in words.
    fn of(self, call: &CollectiveCall) -> String {
        let signature = &call.signature;
        let words = match self {
            Aspect::Operation => Some(words::operation(signature)),
            Aspect::Order => Some(call.sequence.to_string()),
            Aspect::Root => signature.root.map(|root| format!("root {root}")),
            Aspect::Op => signature.op.map(|op| if op.contains(' ') { op.into() } else { format!("`{op}`") }),
            Aspect::Axis => signature.axis.map(|axis| format!("axis {axis}")),
            Aspect::JoinAxis => signature.join_axis.map(|axis| format!("`join_axis` {axis}")),
            Aspect::Type => signature.ty.map(|ty| format!("`{}`", ty.name)),
            Aspect::Function => Some(signature.op_fingerprint.to_string()),
            Aspect::Arguments => signature.arguments.map(|(_, hash)| hash.to_string()),
        };
        words.unwrap_or_default()
    }

    fn headline(self, call: &CollectiveCall, on: &str) -> String {
        let operation = words::operation(&call.signature);
        let what = match self {
            Aspect::Operation => return format!("ranks call different collectives at the same point{on}"),
            Aspect::Order => {
                return format!("ranks reach {operation} after different numbers of collectives{on}");
            }
            Aspect::Root => "roots".into(),
            Aspect::Op | Aspect::Function => "ops".into(),
            Aspect::Axis | Aspect::JoinAxis => "axes".into(),
            Aspect::Type => "types".into(),
            Aspect::Arguments => format!("values of {}", arguments(call)),
        };
        format!("ranks call {operation} with different {what}{on}")
    }

    fn help(self, call: &CollectiveCall, operations: &[spmd_abi::Operation]) -> String {
        let help = match self {
            Aspect::Operation if operations.len() == 1 => {
                "a blocking collective does not match its non-blocking twin: use the same one on every rank"
            }
            Aspect::Operation | Aspect::Order => {
                "all ranks of a communicator have to call the same collectives in the same order: \
                 look for one inside an `if`, or in a loop that some ranks run more often"
            }
            Aspect::Root => {
                "`root` names the one rank that gives or gets the data, so it has to be the same on every rank"
            }
            Aspect::Op => "every rank has to give the same op; for two results, make two reductions",
            Aspect::Function => {
                "every rank has to give the same op: one named function, or closures that are written alike \
                 and capture equal values"
            }
            Aspect::Axis | Aspect::JoinAxis => "every rank has to give the same axis",
            Aspect::Type => {
                "every rank has to give the same type; nothing is converted, so `0` does not match `0.0`"
            }
            Aspect::Arguments if arguments(call) == "`path`" => {
                "the members open one file together; for a file of each rank's own, use `comm_self.file_open`"
            }
            Aspect::Arguments => return format!("every rank has to give the same {}", arguments(call)),
        };
        help.into()
    }
}

/// The names of the other arguments that have to be equal, in backquotes.
fn arguments(call: &CollectiveCall) -> String {
    let (names, _) = call.signature.arguments.unwrap_or_default();
    format!("`{}`", names.replace(" or ", "` or `"))
}
