//! The report on a deadlock: where the ranks wait, the cycle or the rank that never arrives, and the near miss.

mod graph;
mod near_miss;

use spmd_abi::ErrorCode;
use spmd_runtime::report::Wait;
use spmd_runtime::{RankState, Snapshot};
use spmd_syntax::Diagnostic;

use self::graph::Graph;
use self::near_miss::{Difference, Mail, Miss};
use super::Ranks;
use super::crowd::Crowd;
use super::draft::Draft;
use super::scene::Scene;
use super::whereabouts::{Whereabouts, awaited};
use super::words::{self, count};

/// How many labels the holders of locks may take.
const MOST_HOLDERS: usize = 2;

/// A longer cycle is shown by its two ends.
const LONGEST_CYCLE: usize = 8;

struct Deadlock<'a> {
    whereabouts: Whereabouts<'a>,
    states: &'a [RankState],
    graph: Graph,
}

pub(super) fn report(scene: Scene, snapshot: &Snapshot) -> Diagnostic {
    let whereabouts = Whereabouts::new(scene, snapshot);
    let deadlock = Deadlock { graph: Graph::new(&whereabouts), states: &snapshot.ranks, whereabouts };
    let misses = deadlock.misses();

    let mut draft = Draft::new(ErrorCode::Deadlock.name(), deadlock.headline());
    deadlock.whereabouts.label(&mut draft, near_miss::MOST_LABELS + MOST_HOLDERS);
    deadlock.label_holders(&mut draft);
    let remedy = near_miss::label(&deadlock.whereabouts, &mut draft, &misses);
    deadlock.note_finished(&mut draft);
    deadlock.note_cycles(&mut draft);
    draft.finish(remedy.map_or_else(|| deadlock.remedy(), str::to_owned))
}

impl<'a> Deadlock<'a> {
    fn headline(&self) -> String {
        let waiting = self.whereabouts.ranks(|state| *state != RankState::Finished);
        match (waiting.len(), self.states.len()) {
            (1, _) => format!("{waiting} is waiting, and can never go on"),
            (2, 2) => "both ranks are waiting, and neither can go on".into(),
            (waiting, size) if waiting == size => format!("all {size} ranks are waiting, and none can go on"),
            (waiting, size) => format!("{waiting} of {size} ranks are waiting, and none can go on"),
        }
    }

    /// The ranks that wait for one that has finished, or for no rank in particular.
    fn stranded(&self) -> impl Iterator<Item = (usize, &'a Wait)> {
        let waits = self.states.iter().enumerate().filter_map(|(rank, state)| Some((rank, awaited(state)?)));
        waits.filter(|&(rank, _)| {
            self.graph.blockers[rank].is_none_or(|other| self.states[other] == RankState::Finished)
        })
    }

    /// Only those of the ranks that cause the deadlock: it is normal for messages to queue at the others.
    fn misses(&self) -> Vec<Miss<'a>> {
        let mail = Mail::new(&self.whereabouts);
        let mut misses: Vec<_> = self.stranded().filter_map(|(rank, _)| mail.miss(rank)).collect();
        for cycle in &self.graph.cycles {
            let found: Vec<_> = cycle.iter().filter_map(|&rank| mail.miss(rank)).collect();
            // A message from another rank may just be early, unless the whole cycle listens the wrong way.
            let everywhere = found.len() == cycle.len();
            misses.extend(found.into_iter().filter(|miss| everywhere || miss.fault < Difference::Source));
        }
        misses
    }

    fn label_holders(&self, draft: &mut Draft) {
        let scene = self.whereabouts.scene;
        let holders = self.states.iter().filter_map(awaited).flat_map(|wait| match wait {
            Wait::Lock { holders, .. } => &holders[..],
            _ => &[],
        });
        let holders = holders.map(|holder| (holder.rank.index(), scene.span(holder.site)));
        for crowd in Crowd::gather(holders, |span| *span).iter().take(MOST_HOLDERS) {
            let sentence = format!("{} the lock, taken here", crowd.ranks.subject("holds", "hold"));
            draft.label(*crowd.first(), &crowd.ranks, sentence);
        }
    }

    fn note_finished(&self, draft: &mut Draft) {
        let finished = self.whereabouts.ranks(|state| *state == RankState::Finished);
        if !finished.is_empty() {
            draft.note(format!("{} already finished", finished.subject("has", "have")));
        }
    }

    fn note_cycles(&self, draft: &mut Draft) {
        let Some((cycle @ [first, _, ..], others)) =
            self.graph.cycles.split_first().map(|(cycle, others)| (&cycle[..], others))
        else {
            return;
        };
        let mut steps: Vec<_> = cycle.iter().chain([first]).map(usize::to_string).collect();
        if cycle.len() > LONGEST_CYCLE {
            steps.splice(3..cycle.len() - 1, ["…".to_owned()]);
        }
        let others = if others.is_empty() {
            String::new()
        } else {
            format!(", and {}", count(others.len(), "more such cycle"))
        };
        draft.note(format!("they wait for each other in a cycle: {}{others}", steps.join(" → ")));
    }

    /// The fix where no message was a near miss.
    fn remedy(&self) -> String {
        // A rank that listens to all is more often the victim than the cause.
        let stranded = self.stranded().min_by_key(|&(rank, _)| self.graph.blockers[rank].is_none());
        match (stranded, self.graph.cycles.first()) {
            (Some((rank, wait)), _) if self.graph.blockers[rank].is_some() => {
                self.remedy_for_stranded(rank, wait)
            }
            (_, Some(cycle)) => remedy_for_cycle(&Vec::from_iter(
                cycle.iter().filter_map(|&rank| awaited(&self.states[rank])),
            )),
            (Some((rank, wait)), None) => self.remedy_for_stranded(rank, wait),
            (None, None) => String::new(),
        }
    }

    fn remedy_for_stranded(&self, rank: usize, wait: &Wait) -> String {
        let Some(other) = self.graph.blockers[rank] else {
            return "no rank is left to send: each receive needs one send, so compare how often the two sides run".into();
        };
        let other = Ranks::from_iter([other]);
        match wait {
            Wait::Collective(call) => format!(
                "every rank of the communicator has to call {}, equally often: look for an `if`, a `return` or a \
                 shorter loop that lets {other} skip it",
                words::operation(&call.signature)
            ),
            Wait::Send { .. } => {
                format!("{other} never receives this message: add the receive, or check the destination")
            }
            Wait::Partner { operation: "start", .. } => {
                format!("{other} has to open `with win.post(group) {{ … }}`, with rank {rank} in the group")
            }
            Wait::Partner { operation: "post", .. } => {
                format!("{other} has to open `with win.start(group) {{ … }}`, with rank {rank} in the group")
            }
            Wait::Partner { operation, .. } => {
                format!("{other} has to call `{operation}` too, with the same `tag`")
            }
            _ => format!(
                "{other} never sends this message: each receive needs one send, so compare how often the two sides run"
            ),
        }
    }
}

fn remedy_for_cycle(waits: &[&Wait]) -> String {
    let any = |test: fn(&Wait) -> bool| waits.iter().any(|wait| test(wait));
    let all = |test: fn(&Wait) -> bool| waits.iter().all(|wait| test(wait));
    let collective = waits.iter().find_map(|wait| match wait {
        Wait::Collective(call) => Some(words::operation(&call.signature)),
        _ => None,
    });
    let remedy = match waits {
        [Wait::Receive { .. }] => {
            "a rank cannot receive from itself before it has sent: check the source, or send first"
        }
        [Wait::Send { .. }] => {
            "a rank cannot receive while it waits in its own send: use `sendrecv`, or `isend` and wait later"
        }
        _ if any(|wait| matches!(wait, Wait::Send { unbuffered: true, .. })) => {
            "with `--unbuffered` a send waits for its receive, as it may in MPI: use `sendrecv` or `isend`, \
             or let one side receive first"
        }
        _ if all(|wait| matches!(wait, Wait::Lock { .. })) => {
            "take locks in the same order on every rank, such as lowest target first"
        }
        _ if any(|wait| matches!(wait, Wait::Lock { .. })) => {
            "leave the lock's `with` block before waiting for another rank"
        }
        _ if all(|wait| matches!(wait, Wait::Receive { .. })) => {
            "one rank has to send first, or all can use `sendrecv`"
        }
        _ if all(|wait| matches!(wait, Wait::Send { .. })) => {
            "a synchronous send waits for its receive: one rank has to receive first, or all can use `sendrecv`"
        }
        _ if all(|wait| matches!(wait, Wait::Partner { operation: "start", .. })) => {
            "`start` waits for the other side's `post`: open `post` first, and put `start` inside it"
        }
        _ if all(|wait| matches!(wait, Wait::Partner { operation: "post", .. })) => {
            "`post` ends only after the other side's `start` block: put `start` inside `post`, not after it"
        }
        _ if all(|wait| matches!(wait, Wait::Partner { operation: "intercomm_create", .. })) => {
            "the two leaders have to name each other as `remote_leader`, with the same `peer` and `tag`"
        }
        _ if all(|wait| matches!(wait, Wait::Collective(_))) => {
            "these collectives do not match, and each holds up the other: call them in the same order on every rank"
        }
        _ => match collective {
            Some(operation) => {
                return format!(
                    "every rank has to call {operation} itself, and no receive matches it: \
                     finish the sends and receives before it, or begin them after it"
                );
            }
            None => "one of these ranks has to do first what the next one is waiting for",
        },
    };
    remedy.into()
}
