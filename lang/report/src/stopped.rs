//! The report on a run that `--timeout` or Ctrl-C ended: where every rank was.

use spmd_run::report::Wait;
use spmd_run::{RankState, Snapshot};
use spmd_syntax::Diagnostic;

use super::builder::ReportBuilder;
use super::source_map::SourceMap;
use super::wait_table::{WaitTable, awaited};

pub(crate) fn report(map: SourceMap, snapshot: &Snapshot, code: &'static str, headline: &str) -> Diagnostic {
    let table = WaitTable::new(map, snapshot);
    let mut report = ReportBuilder::new(code, headline);
    table.label(&mut report, 0);
    for (state, what) in [(RankState::NotStarted, "not started"), (RankState::Finished, "finished")] {
        let ranks = table.ranks(|other| *other == state);
        if !ranks.is_empty() {
            report.note(format!("{} {what}", ranks.subject("has", "have")));
        }
    }
    let running = table.ranks(|state| {
        matches!(state, RankState::Running(_) | RankState::Waiting(..)) && awaited(state).is_none()
    });
    let reads = snapshot.ranks.values().any(|state| awaited(state) == Some(&Wait::Input));
    let help = match running.len() {
        _ if reads => "type a line, or give the program its input with `< FILE`".into(),
        1 => format!("if it should have ended by now, look for a loop that {running} never leaves"),
        _ => "if it should have ended by now, look for a loop that never ends".to_owned(),
    };
    report.finish(help)
}
