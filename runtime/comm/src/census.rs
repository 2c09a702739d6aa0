//! Takes stock of all communication that is under way, once the ranks have stopped.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::report::{Call, Gathering, Membership, Sent, Unfinished, Wait};
use crate::{Context, Endpoint, WorldRank};

/// Everything in flight, in the order of the ranks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Census {
    /// Messages that no receive has matched.
    pub messages: Vec<Sent>,
    /// Receives and collectives that were begun and not waited for.
    pub requests: Vec<Unfinished>,
    /// For each communicator that has one, its earliest unfinished collective.
    pub collectives: Vec<Gathering>,
    /// The sub-communicators that could have carried these.
    pub memberships: Vec<Membership>,
}

impl Census {
    /// `blocked` has the blocking collectives that ranks were in, and those that they found to mismatch.
    pub fn take<'a>(
        endpoints: impl Iterator<Item = &'a mut Endpoint>,
        blocked: Vec<(WorldRank, Call)>,
    ) -> Census {
        let mut census = Census::default();
        for endpoint in endpoints {
            endpoint.settle();
            census.messages.extend(endpoint.unreceived());
            census.requests.extend(endpoint.unfinished());
            census.memberships.extend(endpoint.memberships());
        }
        census.gather_collectives(blocked);
        census
    }

    /// Works out `collectives` from the requests and from these calls, which may repeat them or each other.
    pub fn gather_collectives(&mut self, mut blocked: Vec<(WorldRank, Call)>) {
        blocked.extend(self.requests.iter().filter_map(|request| match &request.wait {
            Wait::Collective(call) if !request.ready => Some((request.rank, call.clone())),
            _ => None,
        }));
        let mut by_communicator: BTreeMap<Context, Vec<_>> = BTreeMap::new();
        for (rank, call) in blocked {
            by_communicator.entry(call.comm.context).or_default().push((rank, call));
        }
        self.collectives = by_communicator.into_values().map(earliest).collect();
    }

    /// A collective whose members disagree, which is then the cause of whatever else is stuck.
    pub fn mismatch(&self) -> Option<&Gathering> {
        self.collectives.iter().find(|gathering| gathering.is_mismatch())
    }
}

/// The first collective on which the calls disagree, or else the first of all.
fn earliest(mut calls: Vec<(WorldRank, Call)>) -> Gathering {
    calls.sort_by_key(|(rank, call)| (call.sequence, *rank));
    calls.dedup_by_key(|(rank, call)| (call.sequence, *rank));
    let rounds = || calls.chunk_by(|(_, a), (_, b)| a.sequence == b.sequence);
    let disagrees =
        |round: &&[(_, Call)]| round.iter().any(|(_, call)| call.signature != round[0].1.signature);
    let members = &calls[0].1.members;
    // Members that all wait in the same call, at different places in their order, have skipped one.
    let waits_for_all = |call: &Call| !call.signature.nonblocking && call.neighbors.is_empty();
    let mut blocking: Vec<_> = calls.iter().filter(|(_, call)| waits_for_all(call)).cloned().collect();
    blocking.sort_by_key(|(rank, _)| *rank);
    let chosen = match rounds().find(disagrees) {
        Some(round) => round.to_vec(),
        None if blocking.len() == members.size() => blocking,
        None => rounds().next().unwrap_or_default().to_vec(),
    };
    let present: FxHashSet<_> = chosen.iter().map(|(rank, _)| *rank).collect();
    let mut absent: Vec<_> = members.iter().filter(|rank| !present.contains(rank)).collect();
    absent.sort_unstable();
    Gathering { calls: chosen, absent }
}
