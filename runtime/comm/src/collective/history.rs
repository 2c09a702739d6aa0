//! A rank's latest collectives, for the report on a mismatch that is found after it has gone on.

use std::collections::VecDeque;

use spmd_abi::Site;

use crate::report::{Call, Signature};
use crate::{Communicator, Context, Endpoint, Group};

/// More than a transport lets a member of one communicator run ahead.
const LENGTH: usize = 512;

#[derive(Default)]
pub struct History(VecDeque<Entry>);

struct Entry {
    context: Context,
    members: Group,
    sequence: u64,
    site: Site,
    signature: Signature,
}

impl History {
    pub fn record(&mut self, comm: &Communicator, sequence: u64, site: Site, signature: Signature) {
        if self.0.len() == LENGTH {
            self.0.pop_front();
        }
        let (context, members) = (comm.context, comm.members().clone());
        self.0.push_back(Entry { context, members, sequence, site, signature });
    }
}

impl Endpoint {
    /// This rank's call at one place in the order of a communicator's collectives, if it made it lately.
    pub fn recall(&self, context: Context, sequence: u64) -> Option<Call> {
        let mut entries = self.state.history.as_ref()?.0.iter();
        let Entry { members, site, signature, .. } =
            entries.rfind(|entry| entry.context == context && entry.sequence == sequence)?;
        let (comm, members) = (self.state.label(context), members.clone());
        Some(Call { comm, members, sequence, site: *site, signature: *signature, neighbors: Vec::new() })
    }
}
