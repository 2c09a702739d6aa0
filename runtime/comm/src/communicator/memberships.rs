//! The sub-communicators that a rank has joined, for reports on ranks that use another in place of one.

use crate::report::{Membership, Peer};
use crate::{Caller, Communicator, ContextId, Endpoint};

/// A line in a loop may make any number, so only its latest are remembered.
const MOST_FOR_A_LINE: usize = 4;

/// It outlasts the communicator's handle, which goes at its last use: the use that is missing may be the mistake.
pub(crate) struct Joined {
    context: ContextId,
    rank: u32,
    size: u32,
}

impl Caller<'_> {
    /// Follows `free`, after which no report should suggest the communicator.
    pub fn forget(&mut self, comm: &Communicator) {
        self.state.joined.retain(|joined| joined.context != comm.context);
    }

    pub(super) fn remember(&mut self, comm: &Communicator) {
        if comm.is_inter() || comm.size() == self.state.size {
            return;
        }
        let all = &mut self.state.joined;
        let is_of_line = |joined: &Joined| joined.context.site == comm.context.site;
        if all.iter().filter(|joined| is_of_line(joined)).count() == MOST_FOR_A_LINE {
            all.remove(all.iter().position(is_of_line).expect("some were counted"));
        }
        all.push(Joined { context: comm.context, rank: comm.rank as u32, size: comm.size() as u32 });
    }
}

impl Endpoint {
    /// Oldest first.
    pub(crate) fn memberships(&self) -> impl Iterator<Item = Membership> {
        self.state.joined.iter().map(|joined| Membership {
            comm: self.state.label(joined.context),
            member: Peer { rank: joined.rank as usize, world: self.state.rank },
            size: joined.size as usize,
        })
    }
}
