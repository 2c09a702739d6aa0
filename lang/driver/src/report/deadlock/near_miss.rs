//! Finds messages that would have ended a wait, but for their tag, communicator, source or destination.

use std::collections::HashMap;

use spmd_runtime::RankState;
use spmd_runtime::report::{Label, Peer, Sent, Wait};

use crate::report::crowd::Crowd;
use crate::report::draft::Draft;
use crate::report::peers;
use crate::report::scene::origin;
use crate::report::whereabouts::{Whereabouts, awaited};

/// How many labels the misses may take.
pub(super) const MOST_LABELS: usize = 2;

/// A message, and the receive that it nearly matches.
#[derive(Clone, Copy)]
pub(super) struct Miss<'a> {
    pub difference: Difference,
    sent: &'a Sent,
    comm: &'a Label,
    tag: Option<u16>,
}

/// The surest sign of a slip comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Difference {
    Tag,
    Communicator,
    Source,
    Destination,
}

/// The program's unmatched messages.
pub(super) struct Mail<'a> {
    states: &'a [RankState],
    by_dest: HashMap<usize, Vec<&'a Sent>>,
    /// For each sender, a message to a rank that has finished.
    stray: HashMap<usize, &'a Sent>,
}

impl<'a> Mail<'a> {
    pub fn new(whereabouts: &Whereabouts<'a>) -> Mail<'a> {
        let states = &whereabouts.snapshot.ranks[..];
        let mut mail = Mail { states, by_dest: HashMap::new(), stray: HashMap::new() };
        for sent in whereabouts.snapshot.census.messages.iter().filter(|sent| sent.operation.is_none()) {
            mail.by_dest.entry(sent.dest.index()).or_default().push(sent);
            if states[sent.dest.index()] == RankState::Finished || sent.dest == sent.source.world {
                mail.stray.entry(sent.source.world.index()).or_insert(sent);
            }
        }
        mail
    }

    /// The message that comes nearest to what a rank is receiving.
    pub fn miss(&self, rank: usize) -> Option<Miss<'a>> {
        let Wait::Receive { comm, source, tag, .. } = awaited(&self.states[rank])? else { return None };
        let agrees = |sent: &Sent| {
            let from = |source: Peer| source.world == sent.source.world;
            [
                tag.is_none_or(|tag| tag == sent.tag),
                sent.comm.context == comm.context,
                source.is_none_or(from),
            ]
        };
        let arrived = self.by_dest.get(&rank).into_iter().flatten().filter_map(|&sent| match agrees(sent) {
            [false, true, true] => Some((Difference::Tag, sent)),
            [true, false, true] => Some((Difference::Communicator, sent)),
            [true, true, false] => Some((Difference::Source, sent)),
            _ => None,
        });
        let stray = source.and_then(|source| self.stray.get(&source.world.index()));
        let stray =
            stray.filter(|sent| agrees(sent) == [true; 3]).map(|&sent| (Difference::Destination, sent));
        let (difference, sent) =
            arrived.chain(stray).min_by_key(|(difference, sent)| (*difference, sent.source.world))?;
        Some(Miss { difference, sent, comm, tag: *tag })
    }
}

/// Labels the sends of the misses that are of the surest kind, and gives the fix for those.
pub(super) fn label(whereabouts: &Whereabouts, draft: &mut Draft, misses: &[Miss]) -> Option<&'static str> {
    let (scene, size) = (whereabouts.scene, whereabouts.snapshot.ranks.len());
    let difference = misses.iter().map(|miss| miss.difference).min()?;
    let misses = misses
        .iter()
        .filter(|miss| miss.difference == difference)
        .map(|miss| (miss.sent.source.world.index(), miss));
    let crowds = Crowd::gather(misses, |&miss| {
        (scene.span(miss.sent.site), origin(&miss.sent.comm), origin(miss.comm))
    });
    for crowd in crowds.iter().take(MOST_LABELS) {
        let (Miss { sent, comm, tag, .. }, span) = (crowd.first(), scene.span(crowd.first().sent.site));
        let dests = peers::describe(
            crowd.members.iter().map(|(rank, miss)| (*rank, miss.sent.dest.index())),
            Some(size),
        );
        let but = match difference {
            Difference::Tag => {
                let (dest, sent, wanted) = (sent.dest, sent.tag, tag.unwrap_or_default());
                if crowd.items().all(|miss| (miss.sent.tag, miss.tag) == (sent, *tag)) {
                    format!("but with tag {sent}, not {wanted}")
                } else {
                    format!("but with the wrong tags: rank {} got tag {sent}, not {wanted}", dest.0)
                }
            }
            Difference::Communicator => {
                let [used, wanted] = [&sent.comm, comm].map(|comm| scene.name(comm, "communicator", span));
                if used == wanted {
                    "but on another communicator".into()
                } else {
                    format!("but on {used}, not on {wanted}")
                }
            }
            Difference::Source => "but the receive names another source".into(),
            Difference::Destination => "where nothing receives it".into(),
        };
        draft.label(span, &crowd.ranks, format!("{} sent a message to {dests} here, {but}", crowd.ranks));
    }
    Some(match difference {
        Difference::Tag => "give the send and the receive the same `tag`; a receive without one accepts any",
        Difference::Communicator => {
            "send and receive on the same communicator: a message never crosses to another"
        }
        Difference::Source => {
            "a receive names the rank that the message comes from: correct its source, or add the send that is missing"
        }
        Difference::Destination => "a send names the rank that the message goes to: check its destination",
    })
}
