//! Finds collectives that were probably called on the wrong communicator.

use spmd_run::report::{CollectiveCall, UnfinishedCollective, Wait};

use crate::Ranks;
use crate::subcomms::Subcomms;
use crate::wait_table::{WaitTable, awaited};
use crate::words::distinct;

/// Ranks that hold each other up in one operation, but on two communicators. It gives a note and the fix.
pub(crate) fn crossed(table: &WaitTable) -> Option<(String, String)> {
    let map = table.map;
    let (pending, other) = table.snapshot.census.collectives.iter().find_map(|pending| {
        let (present, call) = &pending.calls[0];
        let is_waiting = |rank: usize| collective(table, rank);
        is_waiting(present.index()).filter(|own| own.comm.context == call.comm.context)?;
        let other = pending.absent.iter().filter_map(|rank| is_waiting(rank.index())).find(|other| {
            other.comm.context != call.comm.context
                && other.signature.operation == call.signature.operation
                && other.members.contains(*present)
        })?;
        Some((pending, table.pending(&other.comm)?))
    })?;
    let (call, here) = (&pending.calls[0].1, map.span(pending.calls[0].1.site));
    // Of all that wait in a collective, only those that the other side misses are in its way.
    let [first, second] = [(pending, other), (other, pending)].map(|(own, rival)| {
        let ranks = callers(own)
            .filter(|&rank| rival.absent.binary_search_by_key(&rank, |absent| absent.index()).is_ok());
        (Ranks::from_iter(ranks), map.name(&own.calls[0].1.comm, "communicator", here))
    });
    if first.0.is_empty() || second.0.is_empty() {
        return None;
    }
    let second_name = if first.1 == second.1 { "another of that name" } else { &second.1 };
    let [ours, theirs] = [&first.0, &second.0].map(|ranks| ranks.subject("calls", "call"));
    let note = format!("{ours} {} on {}, where {theirs} it on {second_name}", map.operation(call), first.1);
    let remedy = "a collective matches only on its own communicator: use the same one on these ranks, \
                  or, if both calls are meant, make them in the same order on every rank";
    Some((note, remedy.into()))
}

/// The first of these ranks' collectives whose callers make up a sub-communicator. It gives a note and the fix.
pub(crate) fn too_wide(
    table: &WaitTable,
    subcomms: &Subcomms,
    ranks: impl Iterator<Item = usize>,
) -> Option<(String, String)> {
    let map = table.map;
    let comms = distinct(ranks.filter_map(|rank| Some(&collective(table, rank)?.comm)));
    comms.into_iter().find_map(|comm| {
        let pending = table.pending(comm).filter(|pending| !pending.absent.is_empty())?;
        let (call, here) = (&pending.calls[0].1, map.span(pending.calls[0].1.site));
        let members = subcomms.describe(map, &Vec::from_iter(callers(pending)), here)?;
        let (operation, used) = (map.operation(call), map.name(&call.comm, "communicator", here));
        Some((
            format!("{members}, but this {operation} is on {used}"),
            format!("if {operation} is meant for that part alone, call it there in place of {used}"),
        ))
    })
}

/// The collective of a whole communicator that a rank waits in.
fn collective<'a>(table: &WaitTable<'a>, rank: usize) -> Option<&'a CollectiveCall> {
    let Wait::Collective(call) = awaited(&table.snapshot.ranks[rank])? else { return None };
    (call.neighbors.is_empty() && call.signature.operation.owner() == "communicator").then_some(call)
}

fn callers(pending: &UnfinishedCollective) -> impl Iterator<Item = usize> {
    pending.calls.iter().map(|(rank, _)| rank.index())
}
