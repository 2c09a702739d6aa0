//! The report on two accesses to a window that race.

use spmd_observe::{AccessKind, Race, RacingAccess};
use spmd_run::report::CommLabel;
use spmd_syntax::Diagnostic;

use super::Ranks;
use super::builder::ReportBuilder;
use super::source_map::SourceMap;

pub fn race(map: SourceMap, race: &Race) -> Diagnostic {
    let Race { earlier, later, owner, .. } = *race;
    let window = map.name(&CommLabel { context: race.window, name: None }, "window", map.span(later.site));
    let (index, owner_rank) = (&race.index, owner.world);
    let part = race.region.map_or("part".into(), |id| format!("region {id}"));
    let headline =
        format!("two accesses to element {index:?} of rank {owner_rank}'s {part} of {window} race");
    let mut report = ReportBuilder::new(spmd_abi::ErrorCode::Race.name(), headline);
    let mut accesses = [(earlier, !race.is_complete), (later, false)];
    accesses.sort_by_key(|(access, _)| (map.span(access.site).map(|span| span.start), access.rank));
    for (access, is_pending) in accesses {
        let ranks = Ranks::from_iter([access.rank.index()]);
        let remark = if is_pending { ", and that is not yet complete" } else { "" };
        report.label(map.span(access.site), &ranks, format!("{ranks} {}{remark}", verb(access.kind)));
    }
    if owner.rank != owner_rank.index() {
        report.note(format!("rank {owner_rank} is rank {} of the window", owner.rank));
    }
    if earlier.rank != later.rank {
        report.note("nothing orders them; a collective orders ranks only along its flow of data".into());
    }
    report.finish(remedy(earlier, later))
}

fn verb(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Load => "loads it",
        AccessKind::Store => "stores to it",
        AccessKind::Get => "gets it",
        AccessKind::Put => "puts to it",
        AccessKind::Accumulate | AccessKind::Replace => "accumulates into it",
        AccessKind::FetchAndOp | AccessKind::CompareAndSwap => "updates it atomically",
        AccessKind::Fetch => "reads it atomically",
        AccessKind::Attach => "attaches the region",
        AccessKind::Detach => "detaches the region",
    }
}

fn remedy(earlier: RacingAccess, later: RacingAccess) -> String {
    if earlier.rank == later.rank {
        return "complete the first with `flush`, or by ending its epoch, before the second".into();
    }
    let order = match [earlier, later].into_iter().find(|access| !access.kind.is_immediate()) {
        Some(lasting) => format!(
            "have rank {} `flush` or end its epoch, and then order the ranks with a fence, a barrier or a message",
            lasting.rank
        ),
        None => "put a fence, a barrier or a message between them".into(),
    };
    // A lock would leave it open which of the two comes first.
    if earlier.kind == AccessKind::Attach || later.kind == AccessKind::Detach {
        return order;
    }
    let otherwise = match (earlier.kind.is_local(), later.kind.is_local()) {
        (false, false) => {
            "hold `lock` on the target for both, or make both atomic, as `accumulate` and `fetch_and_op` are"
        }
        _ => "hold `lock` on the element's rank for both",
    };
    format!("{order};\nor {otherwise}")
}
