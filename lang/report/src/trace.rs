//! Gives a trace what the runtime does not know: the lines of the source, and how each rank ended.

use spmd_abi::Site;
use spmd_observe::Recording;
use spmd_observe::trace::{Line, Trace, TraceEnd};
use spmd_run::{Outcome, RankState};
use spmd_syntax::Diagnostic;
use spmd_syntax::wording::clip;

use super::source_map::SourceMap;

/// A line can be of any length, and a trace repeats it for every call.
const LONGEST_LINE: usize = 200;

/// Shows `write` the trace of a run that had this outcome, and this report on it.
pub fn trace<T>(
    map: SourceMap,
    recording: &Recording,
    title: String,
    (outcome, report): (&Outcome, Option<&Diagnostic>),
    write: impl FnOnce(&Trace) -> T,
) -> T {
    let ending = |state: &RankState| match state {
        RankState::NotStarted | RankState::Finished => TraceEnd::Quiet,
        RankState::Running(_) => TraceEnd::Stopped,
        RankState::Waiting(..) => TraceEnd::Stuck,
        RankState::Failed(position, _) => TraceEnd::Failed(position.site),
    };
    let endings = match outcome {
        Outcome::Fault(snapshot)
        | Outcome::Mismatch(snapshot)
        | Outcome::Deadlock(snapshot)
        | Outcome::Timeout(snapshot)
        | Outcome::Interrupt(snapshot) => {
            recording.ranks().map(|rank| snapshot.ranks.get(rank).map_or(TraceEnd::Quiet, ending)).collect()
        }
        _ => vec![TraceEnd::Quiet; recording.ranks().len()],
    };
    let failure = report.map(|report| format!("{}: {}", report.code, clip(&report.message, LONGEST_LINE)));
    let cycles = if let Outcome::Deadlock(snapshot) = outcome {
        super::deadlock::cycles(map, snapshot)
    } else {
        Vec::new()
    };
    write(&Trace {
        recording,
        title,
        failure,
        endings,
        cycles,
        lines: &|site| line(map, site),
        duration: Default::default(),
    })
}

pub(crate) fn line(map: SourceMap, site: Site) -> Option<Line> {
    let span = map.span(site)?;
    let source = &map.sources[span.file];
    let number = source.line(span.start);
    Some(Line {
        file: source.name.to_string(),
        number,
        text: clip(source.text[source.line_range(number)].trim(), LONGEST_LINE),
    })
}
