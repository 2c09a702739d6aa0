//! Finds messages that would have ended a wait, but for their tag, communicator, source or destination.

use std::collections::HashMap;

use spmd_run::report::{CommLabel, Peer, Sent, Unfinished, Wait};
use spmd_run::{ByRank, ContextId, RankState};

use crate::builder::ReportBuilder;
use crate::peers;
use crate::rank_class::RankClass;
use crate::source_map::comm_key;
use crate::subcomms::Subcomms;
use crate::wait_table::{WaitTable, awaited};

/// How many labels the misses may take.
pub(crate) const MOST_LABELS: usize = 2;

/// A message, and the receive that it nearly matches.
#[derive(Clone, Copy)]
pub(crate) struct Miss<'a> {
    pub difference: Difference,
    sent: &'a Sent,
    /// The receive's, or the sub-communicator whose ranks the two sides name.
    comm: &'a CommLabel,
    tag: Option<u16>,
}

/// The surest sign of a slip comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Difference {
    Tag,
    Communicator,
    /// The two sides name each other by their ranks in a sub-communicator, but one or both use `world`.
    Numbering,
    Source,
    Destination,
}

/// The program's unmatched messages.
pub(crate) struct Unmatched<'a, 's> {
    states: &'a ByRank<RankState>,
    subcomms: &'s Subcomms<'a>,
    by_dest: HashMap<usize, Vec<&'a Sent>>,
    /// By communicator, sender and destination.
    by_route: HashMap<(Option<ContextId>, usize, usize), Vec<&'a Sent>>,
    /// For each sender, a message to a rank that has finished.
    stray: HashMap<usize, &'a Sent>,
}

impl<'a, 's> Unmatched<'a, 's> {
    /// Leaves out what a rank's entry in `takers` would have accepted, since that was probably meant for it.
    pub fn new(
        table: &WaitTable<'a>,
        subcomms: &'s Subcomms<'a>,
        takers: &[(usize, &Unfinished)],
    ) -> Unmatched<'a, 's> {
        let (states, takers) = (&table.snapshot.ranks, HashMap::<_, _>::from_iter(takers.to_vec()));
        let (by_dest, by_route, stray) = Default::default();
        let mut unmatched = Unmatched { states, subcomms, by_dest, by_route, stray };
        for sent in table.snapshot.census.messages.iter().filter(|sent| sent.operation.is_none()) {
            let (sender, dest) = (sent.source.world.index(), sent.dest.index());
            if takers.get(&dest).is_some_and(|taker| agreement(&taker.wait, sent) == [true; 3]) {
                continue;
            }
            unmatched.by_dest.entry(dest).or_default().push(sent);
            unmatched.by_route.entry((unless_world(&sent.comm), sender, dest)).or_default().push(sent);
            if states[dest] == RankState::Finished || dest == sender {
                unmatched.stray.entry(sender).or_insert(sent);
            }
        }
        unmatched
    }

    /// The message that comes nearest to what a rank is receiving.
    pub fn miss(&self, rank: usize) -> Option<Miss<'a>> {
        let wait @ Wait::Receive { comm, source, tag, .. } = awaited(&self.states[rank])? else {
            return None;
        };
        let miss = |difference, sent| Miss { difference, sent, comm, tag: *tag };
        let arrived = self.by_dest.get(&rank).into_iter().flatten();
        let arrived = arrived.filter_map(|&sent| match agreement(wait, sent) {
            [false, true, true] => Some(miss(Difference::Tag, sent)),
            [true, false, true] => Some(miss(Difference::Communicator, sent)),
            [true, true, false] => Some(miss(Difference::Source, sent)),
            _ => None,
        });
        let stray = source.and_then(|source| self.stray.get(&source.world.index()));
        let stray = stray.filter(|sent| agreement(wait, sent) == [true; 3]);
        let stray = stray.map(|&sent| miss(Difference::Destination, sent));
        let misnumbered = source.and_then(|source| self.misnumbered(rank, comm, source, *tag));
        arrived.chain(stray).chain(misnumbered).min_by_key(|miss| (miss.difference, miss.sent.source.world))
    }

    /// A message that a rank's receive would match, if both sides gave their numbers to one of its sub-communicators.
    fn misnumbered(&self, rank: usize, comm: &CommLabel, source: Peer, tag: Option<u16>) -> Option<Miss<'a>> {
        let used = unless_world(comm);
        let mut parts =
            self.subcomms.of(rank).filter(|part| used.is_none_or(|used| used == part.comm.context));
        parts.find_map(|part| {
            let sender = self.subcomms.member(&part.comm, source.rank)?;
            let routes = [(None, sender, part.member.rank), (Some(part.comm.context), sender, rank)];
            let mut messages = routes.iter().filter_map(|route| self.by_route.get(route)).flatten();
            let sent = messages.find(|sent| tag.is_none_or(|tag| tag == sent.tag))?;
            Some(Miss { difference: Difference::Numbering, sent, comm: &part.comm, tag })
        })
    }
}

/// Whether a receive accepts a message's tag, its communicator and its source.
fn agreement(wait: &Wait, sent: &Sent) -> [bool; 3] {
    let Wait::Receive { comm, source, tag, .. } = wait else { return [false; 3] };
    [
        tag.is_none_or(|tag| tag == sent.tag),
        sent.comm.context == comm.context,
        source.is_none_or(|source| source.world == sent.source.world),
    ]
}

fn unless_world(comm: &CommLabel) -> Option<ContextId> {
    Some(comm.context).filter(|context| !context.is_world())
}

/// Labels the sends of the misses that are of the surest kind, and gives the fix for those.
pub(crate) fn label(table: &WaitTable, report: &mut ReportBuilder, misses: &[Miss]) -> Option<&'static str> {
    let map = table.map;
    let difference = misses.iter().map(|miss| miss.difference).min()?;
    let misses = misses.iter().filter(|miss| miss.difference == difference);
    let misses = misses.map(|miss| (miss.sent.source.world.index(), miss));
    let classes = RankClass::by(misses, |&miss| {
        (map.span(miss.sent.site), comm_key(&miss.sent.comm), comm_key(miss.comm))
    });
    for class in classes.iter().take(MOST_LABELS) {
        let (Miss { sent, comm, tag, .. }, span) = (class.first(), map.span(class.first().sent.site));
        let pairs = class.members.iter().map(|(rank, miss)| (*rank, miss.sent.dest.index()));
        let dests = peers::describe(pairs, Some(table.snapshot));
        let but = match difference {
            Difference::Tag => {
                let (dest, sent, wanted) = (sent.dest, sent.tag, tag.unwrap_or_default());
                if class.items().all(|miss| (miss.sent.tag, miss.tag) == (sent, *tag)) {
                    format!("but with tag {sent}, not {wanted}")
                } else {
                    format!("but with the wrong tags: rank {} got tag {sent}, not {wanted}", dest.0)
                }
            }
            Difference::Communicator => {
                let [used, wanted] = [&sent.comm, comm].map(|comm| map.name(comm, "communicator", span));
                if used == wanted {
                    "but on another communicator".into()
                } else {
                    format!("but on {used}, not on {wanted}")
                }
            }
            Difference::Numbering => {
                format!("which would match if both sides used {}", map.name(comm, "communicator", span))
            }
            Difference::Source => "but the receive names another source".into(),
            Difference::Destination => "where nothing receives it".into(),
        };
        report.label(span, &class.ranks, format!("{} sent a message to {dests} here, {but}", class.ranks));
    }
    Some(match difference {
        Difference::Tag => "give the send and the receive the same `tag`; a receive without one accepts any",
        Difference::Communicator => {
            "send and receive on the same communicator: a message never crosses to another"
        }
        Difference::Numbering => {
            "each communicator numbers its own ranks: send and receive on the one whose ranks these are, not on `world`"
        }
        Difference::Source => {
            "a receive names the rank that the message comes from: correct its source, or add the send that is missing"
        }
        Difference::Destination => "a send names the rank that the message goes to: check its destination",
    })
}
