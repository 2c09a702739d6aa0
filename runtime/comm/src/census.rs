//! Takes stock of all communication that is under way, once the ranks have stopped.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::report::{
    CollectiveCall, HeldLock, Holder, Membership, Sent, Unfinished, UnfinishedCollective, Wait,
};
use crate::{Endpoint, WorldRank};

/// Everything in flight, in the order of the ranks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Census {
    /// Messages that no receive has matched.
    pub messages: Vec<Sent>,
    /// Receives and collectives that were begun and not waited for.
    pub requests: Vec<Unfinished>,
    /// For each communicator that has one, its earliest unfinished collective.
    pub collectives: Vec<UnfinishedCollective>,
    /// The sub-communicators that could have carried these.
    pub memberships: Vec<Membership>,
    pub locks: Vec<HeldLock>,
}

impl Census {
    /// `blocked` has the blocking collectives that ranks were in, and those that they found to mismatch.
    pub fn take<'a>(
        endpoints: impl Iterator<Item = &'a mut Endpoint>,
        blocked: Vec<(WorldRank, CollectiveCall)>,
    ) -> Census {
        let mut census = Census::default();
        for endpoint in endpoints {
            endpoint.settle();
            census.messages.extend(endpoint.unreceived());
            census.requests.extend(endpoint.unfinished());
            census.memberships.extend(endpoint.memberships());
            census.locks.extend(endpoint.held_locks());
        }
        census.gather_collectives(blocked);
        census
    }

    /// Works out `collectives` from the requests and from these calls, which may repeat them or each other.
    pub fn gather_collectives(&mut self, mut blocked: Vec<(WorldRank, CollectiveCall)>) {
        blocked.extend(self.requests.iter().filter_map(|request| match &request.wait {
            Wait::Collective(call) if !request.ready => Some((request.rank, call.clone())),
            _ => None,
        }));
        let by_communicator = blocked.into_iter().into_group_map_by(|(_, call)| call.comm.context);
        let in_order = by_communicator.into_iter().sorted_by_key(|(context, _)| *context);
        self.collectives = in_order.map(|(_, calls)| earliest(calls)).collect();
    }

    /// Tells each wait for a lock who is in its way.
    pub fn name_holders<'a>(&self, waits: impl Iterator<Item = &'a mut Wait>) {
        // Listing all of many readers for each of many writers would take quadratic time and memory.
        const MOST: usize = 64;
        let (mut by_target, mut writers) =
            (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, Vec<_>>::default());
        for &HeldLock { window, target, holder } in &self.locks {
            by_target.entry((window, target)).or_default().push(holder);
            writers.entry(window).or_default().extend(holder.exclusive.then_some(holder));
        }
        for wait in waits {
            let Wait::Lock { window, target, exclusive, holders } = wait else { continue };
            let on = |target| by_target.get(&(window.context, target)).into_iter().flatten().take(MOST);
            let is_in_the_way = |holder: &&Holder| *exclusive || holder.exclusive;
            *holders = match target {
                Some(peer) => on(Some(peer.rank)).chain(on(None)).filter(is_in_the_way).copied().collect(),
                None => writers.get(&window.context).into_iter().flatten().take(MOST).copied().collect(),
            };
            holders.sort_by_key(|holder| holder.rank);
        }
    }

    /// A collective whose members disagree, which is then the cause of whatever else is stuck.
    pub fn mismatch(&self) -> Option<&UnfinishedCollective> {
        self.collectives.iter().find(|pending| pending.is_mismatch())
    }
}

/// The first collective on which the calls disagree, or else the first of all.
fn earliest(mut calls: Vec<(WorldRank, CollectiveCall)>) -> UnfinishedCollective {
    calls.sort_by_key(|(rank, call)| (call.sequence, *rank));
    calls.dedup_by_key(|(rank, call)| (call.sequence, *rank));
    let rounds = || calls.chunk_by(|(_, a), (_, b)| a.sequence == b.sequence);
    let disagrees =
        |round: &&[(_, CollectiveCall)]| round.iter().any(|(_, call)| call.signature != round[0].1.signature);
    let members = &calls[0].1.members;
    // Members that all wait in the same call, at different places in their order, have skipped one.
    let waits_for_all = |call: &CollectiveCall| !call.signature.nonblocking && call.neighbors.is_empty();
    let mut blocking: Vec<_> = calls.iter().filter(|(_, call)| waits_for_all(call)).cloned().collect();
    blocking.sort_by_key(|(rank, _)| *rank);
    let chosen = match rounds().find(disagrees) {
        Some(round) => round.to_vec(),
        None if blocking.len() == members.size() => blocking,
        None => rounds().next().unwrap_or_default().to_vec(),
    };
    let present: FxHashSet<_> = chosen.iter().map(|(rank, _)| *rank).collect();
    let absent = members.iter().filter(|rank| !present.contains(rank)).sorted_unstable().collect();
    UnfinishedCollective { calls: chosen, absent }
}
