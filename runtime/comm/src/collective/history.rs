//! A rank's latest collectives, for the report on a mismatch that is found after it has gone on.

use std::collections::VecDeque;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use spmd_abi::Site;

use crate::report::{CallSignature, CollectiveCall};
use crate::{Communicator, ContextId, Endpoint, Group};

/// More than a transport lets a member of one communicator run ahead.
const LENGTH: usize = 512;
/// Beyond so many, the communicator that has been here longest is forgotten, since it may well be gone.
const COMMUNICATORS: usize = 256;

/// Each communicator has its own, so that the collectives of one do not push out those of another.
#[derive(Default)]
pub struct History {
    calls: IndexMap<ContextId, Calls, FxBuildHasher>,
}

struct Calls {
    members: Group,
    entries: VecDeque<PastCall>,
}

struct PastCall {
    sequence: u64,
    site: Site,
    signature: CallSignature,
}

impl History {
    pub fn record(&mut self, comm: &Communicator, sequence: u64, site: Site, signature: CallSignature) {
        let first = || Calls { members: comm.members().clone(), entries: VecDeque::new() };
        let Calls { entries, .. } = self.calls.entry(comm.context).or_insert_with(first);
        if entries.len() == LENGTH {
            entries.pop_front();
        }
        entries.push_back(PastCall { sequence, site, signature });
        if self.calls.len() > COMMUNICATORS {
            self.calls.shift_remove_index(0);
        }
    }
}

impl Endpoint {
    /// This rank's call at one place in the order of a communicator's collectives, if it made it lately.
    pub fn recall(&self, context: ContextId, sequence: u64) -> Option<CollectiveCall> {
        let Calls { members, entries } = self.state.history.as_ref()?.calls.get(&context)?;
        let PastCall { site, signature, .. } = *entries.iter().rfind(|entry| entry.sequence == sequence)?;
        let (comm, members) = (self.state.label(context), members.clone());
        Some(CollectiveCall { comm, members, sequence, site, signature, neighbors: Vec::new() })
    }
}
