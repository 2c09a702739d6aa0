//! The steps whose order can matter, and which of them do not commute.

use smallvec::{SmallVec, smallvec};
use spmd_comm::observer::{AccessKind, Event};
use spmd_comm::transport::{Lock, PartId};
use spmd_comm::{ContextId, MessageLane, WorldRank};

use crate::race::ElementBlock;

/// An atomic on more elements than this is taken to touch the whole part.
const MOST_ELEMENTS: i64 = 16;

#[derive(Clone)]
pub struct Transition {
    pub kind: StepKind,
    pub claims: SmallVec<[(SharedObject, AccessMode); 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    Send {
        dest: WorldRank,
        context: ContextId,
        tag: u16,
    },
    /// A wait that takes any one of what has arrived: a message that fits this pattern, or else a request.
    /// Whatever it could take sooner it can also take later, so it need never be moved before a send.
    Pick(Option<(ContextId, Option<u16>)>),
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SharedObject {
    Mailbox(WorldRank),
    /// Where `lock_all` meets the exclusive locks.
    Locks(ContextId),
    Lock(ContextId, usize),
    /// Where large atomics meet the small ones.
    Part(ContextId, PartId),
    Element(ContextId, PartId, usize),
}

/// Two claims on one object commute if they have the same mode, and it is not `Sole`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum AccessMode {
    #[default]
    Sole,
    Shared,
    /// A second crowd, which keeps out the first.
    Rival,
}

impl Transition {
    /// `None` if the event comes before no such step. All other steps commute with everything that could come
    /// before them, and are taken as soon as they can be.
    pub fn before(event: &Event, rank: WorldRank) -> Option<Transition> {
        let own_mailbox = || smallvec![(SharedObject::Mailbox(rank), AccessMode::Sole)];
        let (kind, claims) = match *event {
            Event::Sending { envelope, dest, .. } if envelope.lane == MessageLane::Program => {
                let kind = StepKind::Send { dest, context: envelope.context, tag: envelope.tag };
                (kind, smallvec![(SharedObject::Mailbox(dest), AccessMode::Shared)])
            }
            Event::ChoosingSender { context, tag } => (StepKind::Pick(Some((context, tag))), own_mailbox()),
            Event::ChoosingRequest(_) => (StepKind::Pick(None), own_mailbox()),
            Event::Polling(_) | Event::PostingWildcard => (StepKind::Other, own_mailbox()),
            Event::Locking(window, Lock::Exclusive(target)) => {
                let own = (SharedObject::Lock(window, target), AccessMode::Sole);
                (StepKind::Other, smallvec![own, (SharedObject::Locks(window), AccessMode::Rival)])
            }
            Event::Locking(window, shared) => {
                let object = shared
                    .target()
                    .map_or(SharedObject::Locks(window), |target| SharedObject::Lock(window, target));
                (StepKind::Other, smallvec![(object, AccessMode::Shared)])
            }
            Event::Accessing { part, elements, kind } if kind.is_atomic() => {
                let (window, target) = (part.window, part.id());
                let is_small = elements.extents.iter().product::<i64>() <= MOST_ELEMENTS;
                let mut claims: SmallVec<[_; 2]> = smallvec![(
                    SharedObject::Part(window, target),
                    if is_small { AccessMode::Shared } else { AccessMode::Sole }
                )];
                if is_small {
                    let mode = if kind == AccessKind::Fetch { AccessMode::Shared } else { AccessMode::Sole };
                    let claim = |position| (SharedObject::Element(window, target, position), mode);
                    ElementBlock::each_of(elements, |block| claims.extend(block.positions().map(claim)));
                }
                (StepKind::Other, claims)
            }
            _ => return None,
        };
        Some(Transition { kind, claims })
    }

    pub fn is_send(&self) -> bool {
        matches!(self.kind, StepKind::Send { .. })
    }

    pub fn commutes_with(&self, other: &Transition) -> bool {
        let allows = |&(object, mode): &(SharedObject, AccessMode)| {
            other.claims.iter().all(|&(theirs, their_mode)| object != theirs || mode.admits(their_mode))
        };
        self.claims.iter().all(allows)
    }
}

impl AccessMode {
    pub fn admits(self, other: AccessMode) -> bool {
        self == other && self != AccessMode::Sole
    }
}
