//! A rank's latest collectives, for the report on a mismatch that is found after it has gone on.

use std::collections::{BTreeSet, VecDeque};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use spmd_abi::Site;

use crate::report::{CallSignature, CollectiveCall};
use crate::{Communicator, ContextId, Endpoint, Group};

/// Beyond so many, the communicator that has been here longest is forgotten, since it may well be gone.
const COMMUNICATORS: usize = 256;

/// Each communicator has its own, so that the collectives of one do not push out those of another.
pub struct History {
    length: usize,
    /// How many calls there have been.
    count: u64,
    calls: IndexMap<ContextId, Calls, FxBuildHasher>,
}

struct Calls {
    members: Group,
    entries: VecDeque<PastCall>,
}

struct PastCall {
    /// Among all of the rank's.
    number: u64,
    sequence: u64,
    site: Site,
    signature: CallSignature,
}

impl History {
    /// For members that are at most so many collectives ahead of each other.
    pub fn new(most_lead: usize) -> History {
        History { length: 2 * most_lead + 2, count: 0, calls: IndexMap::default() }
    }

    pub fn record(&mut self, comm: &Communicator, sequence: u64, site: Site, signature: CallSignature) {
        let first = || Calls { members: comm.members().clone(), entries: VecDeque::new() };
        let Calls { entries, .. } = self.calls.entry(comm.context).or_insert_with(first);
        if entries.len() == self.length {
            entries.pop_front();
        }
        self.count += 1;
        entries.push_back(PastCall { number: self.count, sequence, site, signature });
        if self.calls.len() > COMMUNICATORS {
            self.calls.shift_remove_index(0);
        }
    }
}

impl Endpoint {
    /// This rank's calls at these places in the order of their communicators' collectives, where it made them lately. The earliest comes first.
    pub fn recall(&self, places: &BTreeSet<(ContextId, u64)>) -> Vec<CollectiveCall> {
        let mut found = Vec::new();
        for (&context, Calls { members, entries }) in
            self.state.history.iter().flat_map(|history| &history.calls)
        {
            let wanted = entries.iter().filter(|entry| places.contains(&(context, entry.sequence)));
            found.extend(wanted.map(|&PastCall { number, sequence, site, signature }| {
                let (comm, members) = (self.state.label(context), members.clone());
                (number, CollectiveCall { comm, members, sequence, site, signature, neighbors: Vec::new() })
            }));
        }
        found.sort_by_key(|(number, _)| *number);
        found.into_iter().map(|(_, call)| call).collect()
    }
}
