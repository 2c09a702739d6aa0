//! The report on a run that `--timeout` or Ctrl-C ended: where every rank was.

use spmd_run::report::Wait;
use spmd_run::{RankState, Snapshot};
use spmd_syntax::Diagnostic;

use super::draft::Draft;
use super::scene::Scene;
use super::whereabouts::{Whereabouts, awaited};

pub(crate) fn report(scene: Scene, snapshot: &Snapshot, code: &'static str, headline: &str) -> Diagnostic {
    let whereabouts = Whereabouts::new(scene, snapshot);
    let mut draft = Draft::new(code, headline);
    whereabouts.label(&mut draft, 0);
    for (state, what) in [(RankState::NotStarted, "not started"), (RankState::Finished, "finished")] {
        let ranks = whereabouts.ranks(|other| *other == state);
        if !ranks.is_empty() {
            draft.note(format!("{} {what}", ranks.subject("has", "have")));
        }
    }
    let running = whereabouts.ranks(|state| {
        matches!(state, RankState::Running(_) | RankState::Waiting(..)) && awaited(state).is_none()
    });
    let reads = snapshot.ranks.iter().any(|state| awaited(state) == Some(&Wait::Input));
    let help = match running.len() {
        _ if reads => "type a line, or give the program its input with `< FILE`".into(),
        1 => format!("if it should have ended by now, look for a loop that {running} never leaves"),
        _ => "if it should have ended by now, look for a loop that never ends".to_owned(),
    };
    draft.finish(help)
}
