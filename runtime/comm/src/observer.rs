//! What a rank does, as told to those that watch a run: race detection, the search of schedules, and traces.

use std::ops::Range;

use spmd_abi::{Operation, Site, View};
use spmd_sched::Fiber;
use spmd_value::Shape;

use crate::endpoint::State;
use crate::report::Peer;
use crate::transport::{Lock, PartId};
use crate::{Caller, ContextId, Endpoint, Envelope, Group, WorldRank};

/// Watches one rank, on that rank's fiber.
pub trait Observer: Send {
    /// `site` is the user's line. At an event that comes before its step, the observer may offer the fiber's turn.
    fn observe(&mut self, event: &Event, site: Site, fiber: &Fiber);

    /// A message has matched a posted receive, which the program does not know until it is [`Event::Completed`].
    fn matched(&mut self, envelope: &Envelope, request: u64);
}

pub enum Event<'a> {
    Started,
    /// The rank has finished, has failed or has been stopped.
    Exited,
    /// An operation begins. Its steps may begin too, and all end together.
    Began(Operation),
    /// The rank's time slice is over, and others may have the core until it is `Ended`.
    Paused,
    /// The rank goes back to its program, whether or not anything began.
    Ended,

    /// Comes before a message is sent. Receipts are not shown, here or when they are received.
    Sending {
        envelope: &'a Envelope,
        dest: WorldRank,
        bytes: usize,
    },
    /// A blocking receive has taken a message.
    Received(&'a Envelope),
    /// The program has learnt of a message, which stays where it is.
    Probed(&'a Envelope),
    /// The program has learnt that a posted receive has its message. It may learn so more than once.
    Completed(u64),
    /// Comes before a receive or a probe of any source takes one of the messages that it has waited for.
    ChoosingSender {
        context: ContextId,
        tag: Option<u16>,
    },
    /// Comes before `wait_any` takes one of the requests that it has waited for.
    ChoosingRequest(Subject),
    /// Comes before a look at what has arrived so far, which tells the program also what has not.
    Polling(Subject),
    /// Comes before a receive of any source is posted, which the first message to arrive will match.
    PostingWildcard,

    /// Comes before this rank's part in a collective.
    Entering {
        id: CollectiveId,
        members: &'a Group,
        index: usize,
        /// The members whose data flows to this one.
        sources: Range<usize>,
        nonblocking: bool,
        bytes: usize,
    },
    /// The program has learnt that a collective is over. It may learn so more than once.
    Left(CollectiveId),

    /// Comes before an access to some elements of a window, and after a region is attached or detached.
    Accessing {
        part: &'a WindowPart,
        elements: &'a View,
        kind: AccessKind,
    },
    /// Follows an [`AccessKind::CompareAndSwap`] that has written the element at this position.
    Swapped(&'a WindowPart, usize),
    /// The rank's accesses to one target, or to all, are complete.
    Flushed(ContextId, Option<usize>),
    /// Comes before a lock is asked for.
    Locking(ContextId, Lock),
    Locked(ContextId, Lock),
    Unlocking(ContextId, Lock),
    /// All members are done with a window.
    Freed(ContextId),
}

/// What a test or a wait looks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// Only messages that the program sends.
    Messages,
    /// Also the end of a synchronous send or of a collective.
    Operations,
}

/// One collective, the same on all its members.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CollectiveId {
    pub context: ContextId,
    pub sequence: u64,
}

/// One member's part of a window, or one of its regions.
#[derive(Clone, Copy)]
pub struct WindowPart {
    pub window: ContextId,
    pub owner: Peer,
    pub region: Option<i64>,
    pub shape: Shape,
    pub element_size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum AccessKind {
    Load,
    Store,
    Get,
    Put,
    Accumulate,
    /// An `accumulate` with `REPLACE`, which does not read.
    Replace,
    /// An atomic that writes and gives the old value.
    FetchAndOp,
    /// An atomic with `NO_OP`.
    Fetch,
    CompareAndSwap,
    /// Like the next, it counts as a store to all of a region.
    Attach,
    Detach,
}

impl Endpoint {
    /// Observers hear of each event in the order in which they were added.
    pub fn add_observer(&mut self, observer: Box<dyn Observer>) {
        self.state.observers.push(observer);
    }

    /// Takes away the observers that were added last.
    pub fn remove_observers(&mut self, count: usize) -> Vec<Box<dyn Observer>> {
        self.state.observers.split_off(self.state.observers.len() - count)
    }
}

impl Caller<'_> {
    /// Makes the event only if anyone watches.
    #[inline(always)]
    pub fn note<'e>(&mut self, event: impl FnOnce() -> Event<'e>) {
        if self.state.is_observed() {
            self.tell(&event());
        }
    }

    #[cold]
    pub(crate) fn tell(&mut self, event: &Event) {
        for observer in &mut self.state.observers {
            observer.observe(event, self.site, self.fiber);
        }
    }
}

impl State {
    #[inline(always)]
    pub fn is_observed(&self) -> bool {
        !self.observers.is_empty()
    }
}

impl WindowPart {
    #[inline]
    pub fn id(&self) -> PartId {
        PartId { member: self.owner.rank, region: self.region }
    }
}

impl AccessKind {
    pub fn is_local(self) -> bool {
        matches!(self, AccessKind::Load | AccessKind::Store | AccessKind::Attach | AccessKind::Detach)
    }

    pub fn is_atomic(self) -> bool {
        !(self.is_local() || matches!(self, AccessKind::Get | AccessKind::Put))
    }

    pub fn writes(self) -> bool {
        !matches!(self, AccessKind::Load | AccessKind::Get | AccessKind::Fetch)
    }

    /// Whether it is complete when it returns. The others are so only after a flush or the end of their epoch.
    pub fn is_immediate(self) -> bool {
        !matches!(self, AccessKind::Put | AccessKind::Accumulate | AccessKind::Replace)
    }
}
