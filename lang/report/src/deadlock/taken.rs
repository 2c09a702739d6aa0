//! Finds the `irecv`s that have taken messages which would have ended a wait.

use std::collections::HashMap;

use spmd_run::RankState;
use spmd_run::report::{Sent, Unfinished, Wait};

use crate::builder::ReportBuilder;
use crate::peers;
use crate::rank_class::RankClass;
use crate::wait_table::WaitTable;

/// How many labels these receives may take.
pub(crate) const MOST_LABELS: usize = 2;

const REMEDY: &str = "a message goes to the first receive that accepts it, even if nobody waits for that one yet: \
                      take the value from the `irecv` with `wait`, or give each message and its receive a `tag` of their own";

/// For each of these waiting ranks that has one, the request that holds a message which its wait would accept.
pub(crate) fn find<'a>(
    table: &WaitTable<'a>,
    ranks: impl Iterator<Item = usize>,
) -> Vec<(usize, &'a Unfinished)> {
    // By rank, and by each pattern that accepts the message. The latest receive is the likeliest to be one too many.
    let mut holders = HashMap::new();
    for request in &table.snapshot.census.requests {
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
            let RankState::Waiting(_, wait) = &table.snapshot.ranks[rank] else { return None };
            match &**wait {
                Wait::Requests(requests) => requests.iter().find_map(|request| holder(rank, &request.wait)),
                wait => holder(rank, wait),
            }
        })
        .collect()
}

/// Labels the receives, and gives the fix if there are any.
pub(crate) fn label(
    table: &WaitTable,
    report: &mut ReportBuilder,
    takers: &[(usize, &Unfinished)],
) -> Option<&'static str> {
    let map = table.map;
    let messages =
        takers.iter().filter_map(|&(rank, request)| Some((rank, (request.site, request.message.as_ref()?))));
    let classes = RankClass::by(messages, |(site, sent)| (map.span(*site), map.span(sent.site)));
    for class in classes.iter().take(MOST_LABELS) {
        let (here, sent) = (map.span(class.first().0), map.span(class.first().1.site));
        let pairs = class.members.iter().map(|(rank, (_, sent))| (*rank, sent.source.world.index()));
        let line = sent.map(|sent| format!(" (sent on {})", map.line(sent, here))).unwrap_or_default();
        let (ranks, senders) = (&class.ranks, peers::describe(pairs, Some(table.snapshot)));
        let sentence =
            format!("{ranks} began this `irecv` earlier, and it took the message from {senders}{line}");
        report.label(here, &class.ranks, sentence);
    }
    (!classes.is_empty()).then_some(REMEDY)
}
