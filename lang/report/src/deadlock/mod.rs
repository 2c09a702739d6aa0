//! The report on a deadlock: where the ranks wait, the cycle or the rank that never arrives, and the likely slip.

mod graph;
mod near_miss;
mod remedy;
mod taken;
mod wrong_comm;

use spmd_abi::ErrorCode;
use spmd_run::report::{Unfinished, Wait};
use spmd_run::{ByRank, RankState, Snapshot, WorldRank};
use spmd_syntax::{Diagnostic, Span};

use self::graph::WaitForGraph;
use self::near_miss::{Difference, Miss, Unmatched};

use super::builder::ReportBuilder;
use super::rank_class::RankClass;
use super::source_map::SourceMap;
use super::subcomms::Subcomms;
use super::wait_table::{WaitTable, awaited};
use super::words::count;

/// How many labels the holders of locks may take.
const MOST_HOLDERS: usize = 2;

/// A longer cycle is shown by its two ends.
const LONGEST_CYCLE: usize = 8;

struct Deadlock<'a> {
    table: WaitTable<'a>,
    states: &'a ByRank<RankState>,
    graph: WaitForGraph,
    subcomms: Subcomms<'a>,
}

pub(crate) fn report(map: SourceMap, snapshot: &Snapshot) -> Diagnostic {
    let table = WaitTable::new(map, snapshot);
    let (graph, subcomms) = (WaitForGraph::new(&table), Subcomms::new(&snapshot.census));
    let deadlock = Deadlock { table, states: &snapshot.ranks, graph, subcomms };
    let takers = taken::find(&deadlock.table, deadlock.causes());
    let (misses, holders) = (deadlock.misses(&takers), deadlock.holders());

    let mut report = ReportBuilder::new(ErrorCode::Deadlock.name(), deadlock.headline());
    let spare =
        takers.len().min(taken::MOST_LABELS) + misses.len().min(near_miss::MOST_LABELS) + holders.len();
    deadlock.table.label(&mut report, spare);
    for class in &holders {
        let sentence = format!("{} the lock, taken here", class.ranks.subject("holds", "hold"));
        report.label(*class.first(), &class.ranks, sentence);
    }
    let remedies = [
        taken::label(&deadlock.table, &mut report, &takers),
        near_miss::label(&deadlock.table, &mut report, &misses),
    ];
    deadlock.note_finished(&mut report);
    deadlock.note_cycles(&mut report);
    let remedy = match remedies {
        [None, None] => deadlock.blame_communicator(&mut report).unwrap_or_else(|| deadlock.remedy()),
        _ => Vec::from_iter(remedies.into_iter().flatten()).join("\n"),
    };
    report.finish(remedy)
}

/// In each, a rank waits for the next, and the last for the first.
pub(crate) fn cycles(map: SourceMap, snapshot: &Snapshot) -> Vec<Vec<WorldRank>> {
    let cycles = WaitForGraph::new(&WaitTable::new(map, snapshot)).cycles;
    cycles.into_iter().map(|cycle| cycle.into_iter().map(WorldRank::at).collect()).collect()
}

impl<'a> Deadlock<'a> {
    fn headline(&self) -> String {
        let waiting = self.table.ranks(|state| *state != RankState::Finished);
        match (waiting.len(), self.states.count()) {
            (1, _) => format!("{waiting} is waiting, and can never go on"),
            (2, 2) => "both ranks are waiting, and neither can go on".into(),
            (waiting, size) if waiting == size => format!("all {size} ranks are waiting, and none can go on"),
            (waiting, size) => format!("{waiting} of {size} ranks are waiting, and none can go on"),
        }
    }

    /// The ranks that wait for one that has finished, or for no rank in particular.
    fn stranded(&self) -> impl Iterator<Item = (usize, &'a Wait)> {
        let waits = self.states.iter().filter_map(|(rank, state)| Some((rank, awaited(state)?)));
        waits.filter(|&(rank, _)| {
            self.graph.blockers[rank].is_none_or(|other| self.states[other] == RankState::Finished)
        })
    }

    /// The ranks that cause the deadlock, and are not merely held up by it.
    fn causes(&self) -> impl Iterator<Item = usize> {
        self.stranded().map(|(rank, _)| rank).chain(self.graph.cycles.iter().flatten().copied())
    }

    /// Only those of the ranks that cause the deadlock: it is normal for messages to queue at the others.
    fn misses(&self, takers: &[(usize, &'a Unfinished)]) -> Vec<Miss<'a>> {
        let unmatched = Unmatched::new(&self.table, &self.subcomms, takers);
        let mut misses: Vec<_> = self.stranded().filter_map(|(rank, _)| unmatched.miss(rank)).collect();
        for cycle in &self.graph.cycles {
            let found: Vec<_> = cycle.iter().filter_map(|&rank| unmatched.miss(rank)).collect();
            // A message from another rank may just be early, unless the whole cycle listens the wrong way.
            let everywhere = found.len() == cycle.len() && cycle.len() > 1;
            misses
                .extend(found.into_iter().filter(|miss| everywhere || miss.difference < Difference::Source));
        }
        misses
    }

    /// The ranks that hold the locks that others wait for, by the line that took them.
    fn holders(&self) -> Vec<RankClass<Option<Span>>> {
        let map = self.table.map;
        let holders = self.states.values().filter_map(awaited).flat_map(|wait| match wait {
            Wait::Lock { holders, .. } => &holders[..],
            _ => &[],
        });
        let holders = holders.map(|holder| (holder.rank.index(), map.span(holder.site)));
        RankClass::by(holders, |span| *span).into_iter().take(MOST_HOLDERS).collect()
    }

    fn note_finished(&self, report: &mut ReportBuilder) {
        let finished = self.table.ranks(|state| *state == RankState::Finished);
        if !finished.is_empty() {
            report.note(format!("{} already finished", finished.subject("has", "have")));
        }
    }

    fn note_cycles(&self, report: &mut ReportBuilder) {
        let Some((cycle @ [first, _, ..], others)) =
            self.graph.cycles.split_first().map(|(cycle, others)| (&cycle[..], others))
        else {
            return;
        };
        let mut steps: Vec<_> =
            cycle.iter().chain([first]).map(|&rank| WorldRank::at(rank).to_string()).collect();
        if cycle.len() > LONGEST_CYCLE {
            steps.splice(3..cycle.len() - 1, ["…".to_owned()]);
        }
        let others = if others.is_empty() {
            String::new()
        } else {
            format!(", and {}", count(others.len(), "more such cycle"))
        };
        report.note(format!("they wait for each other in a cycle: {}{others}", steps.join(" → ")));
    }

    /// If a collective seems to be on the wrong communicator, notes that and gives the fix.
    fn blame_communicator(&self, report: &mut ReportBuilder) -> Option<String> {
        if let Some((note, remedy)) = wrong_comm::crossed(&self.table) {
            report.note(note);
            return Some(remedy);
        }
        // A receive from any rank may be waiting for one that is in any collective.
        let has_listener = self.stranded().any(|(rank, _)| self.graph.blockers[rank].is_none());
        let suspects = self.causes().chain(self.states.ranks().filter(|_| has_listener));
        let (note, remedy) = wrong_comm::too_wide(&self.table, &self.subcomms, suspects)?;
        report.note(note);
        Some(format!("{remedy}\notherwise {}", self.remedy()))
    }

    /// The fix where no message was a near miss.
    fn remedy(&self) -> String {
        let map = self.table.map;
        if let Some(remedy) = remedy::for_ports(self.stranded().map(|(_, wait)| wait)) {
            return remedy;
        }
        let abandoned =
            self.stranded().find_map(|(rank, wait)| Some((rank, wait, self.graph.blockers[rank]?)));
        if let Some((rank, wait, finished)) = abandoned {
            return remedy::for_abandoned(map, WorldRank::at(rank), wait, WorldRank::at(finished));
        }
        // Without a cycle, all waits lead to ranks that would take a message from anyone.
        let waits: Vec<_> = match self.graph.cycles.first() {
            Some(cycle) => cycle.iter().filter_map(|&rank| awaited(&self.states[rank])).collect(),
            None => return remedy::for_listeners(map, self.states.values().filter_map(awaited)),
        };
        remedy::for_cycle(map, &waits)
    }
}
