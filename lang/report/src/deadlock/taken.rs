//! Finds the `irecv`s that have taken messages which would have ended a wait.

use std::collections::HashMap;

use spmd_run::RankState;
use spmd_run::report::{Sent, Unfinished, Wait};

use crate::crowd::Crowd;
use crate::draft::Draft;
use crate::peers;
use crate::whereabouts::Whereabouts;

/// How many labels these receives may take.
pub(crate) const MOST_LABELS: usize = 2;

const REMEDY: &str = "a message goes to the first receive that accepts it, even if nobody waits for that one yet: \
                      take the value from the `irecv` with `wait`, or give each message and its receive a `tag` of their own";

/// For each of these waiting ranks that has one, the request that holds a message which its wait would accept.
pub(crate) fn find<'a>(
    whereabouts: &Whereabouts<'a>,
    ranks: impl Iterator<Item = usize>,
) -> Vec<(usize, &'a Unfinished)> {
    // By rank, and by each pattern that accepts the message. The latest receive is the likeliest to be one too many.
    let mut holders = HashMap::new();
    for request in &whereabouts.snapshot.census.requests {
        let Some(Sent { comm, source, tag, .. }) = &request.message else { continue };
        for source in [None, Some(source.world)] {
            for tag in [None, Some(*tag)] {
                holders.insert((request.rank.index(), comm.context, source, tag), request);
            }
        }
    }
    let holder = |rank: usize, wait: &Wait| {
        let Wait::Receive { comm, source, tag, .. } = wait else { return None };
        Some((rank, *holders.get(&(rank, comm.context, source.map(|source| source.world), *tag))?))
    };
    ranks
        .filter_map(|rank| {
            let RankState::Waiting(_, wait) = &whereabouts.snapshot.ranks[rank] else { return None };
            match &**wait {
                Wait::Requests(requests) => requests.iter().find_map(|request| holder(rank, &request.wait)),
                wait => holder(rank, wait),
            }
        })
        .collect()
}

/// Labels the receives, and gives the fix if there are any.
pub(crate) fn label(
    whereabouts: &Whereabouts,
    draft: &mut Draft,
    takers: &[(usize, &Unfinished)],
) -> Option<&'static str> {
    let (scene, size) = (whereabouts.scene, whereabouts.snapshot.ranks.len());
    let messages =
        takers.iter().filter_map(|&(rank, request)| Some((rank, (request.site, request.message.as_ref()?))));
    let crowds = Crowd::gather(messages, |(site, sent)| (scene.span(*site), scene.span(sent.site)));
    for crowd in crowds.iter().take(MOST_LABELS) {
        let (here, sent) = (scene.span(crowd.first().0), scene.span(crowd.first().1.site));
        let pairs = crowd.members.iter().map(|(rank, (_, sent))| (*rank, sent.source.world.index()));
        let line = sent.map(|sent| format!(" (sent on {})", scene.line(sent, here))).unwrap_or_default();
        let sentence = format!(
            "{} began this `irecv` earlier, and it took the message from {}{line}",
            crowd.ranks,
            peers::describe(pairs, Some(size))
        );
        draft.label(here, &crowd.ranks, sentence);
    }
    (!crowds.is_empty()).then_some(REMEDY)
}
