//! The locks of a window, and the order in which every transport grants them.
//!
//! A request that has to wait draws a ticket. It is granted once no holder and no request with an earlier ticket
//! excludes it, so readers cannot starve a writer, nor writers a `lock_all`. A `lock_all` holds nothing while it waits.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lock {
    Exclusive(usize),
    Shared(usize),
    /// A shared lock on every target.
    All,
}

/// A place in the queue. Requests compare by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LockRequest {
    pub ticket: u64,
    /// In the window. It orders equal tickets.
    pub member: usize,
    pub lock: Lock,
}

impl Lock {
    /// The locks that cover a target.
    pub fn covering(target: usize) -> [Lock; 3] {
        [Lock::Exclusive(target), Lock::Shared(target), Lock::All]
    }

    pub fn target(self) -> Option<usize> {
        match self {
            Lock::Exclusive(target) | Lock::Shared(target) => Some(target),
            Lock::All => None,
        }
    }

    pub fn is_exclusive(self) -> bool {
        matches!(self, Lock::Exclusive(_))
    }

    /// Whether two ranks cannot hold these at once.
    pub fn excludes(self, other: Lock) -> bool {
        let overlap = self.target().zip(other.target()).is_none_or(|(own, theirs)| own == theirs);
        overlap && (self.is_exclusive() || other.is_exclusive())
    }
}

impl LockRequest {
    /// One that has drawn no ticket, and so is behind all that have.
    pub fn newcomer(member: usize, lock: Lock) -> LockRequest {
        LockRequest { ticket: u64::MAX, member, lock }
    }

    /// The ticket for a new request, where `last` is the highest so far.
    ///
    /// A rank that holds an exclusive lock on the window goes just ahead of a waiting `lock_all`, which is waiting for
    /// that very rank. Tickets rise in twos to leave room for it.
    pub fn ticket(last: u64, holds_exclusive: bool, waiting: impl Iterator<Item = LockRequest>) -> u64 {
        let first_of_all = waiting.filter(|request| holds_exclusive && request.lock == Lock::All).min();
        first_of_all.map_or(last + 2, |request| request.ticket - 1)
    }

    /// The earliest of the `waiting` requests that this one has to let go first.
    pub fn first_ahead(self, waiting: impl Iterator<Item = LockRequest>) -> Option<LockRequest> {
        waiting.filter(|other| *other < self && other.lock.excludes(self.lock)).min()
    }
}
