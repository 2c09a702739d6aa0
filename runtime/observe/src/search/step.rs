//! The steps whose order can matter, and which of them do not commute.

use smallvec::{SmallVec, smallvec};
use spmd_comm::observer::{AccessKind, Event};
use spmd_comm::transport::Lock;
use spmd_comm::{Context, Lane, WorldRank};

use crate::race::Block;

/// An atomic on more elements than this is taken to touch the whole part.
const MOST_ELEMENTS: i64 = 16;

#[derive(Clone)]
pub struct Step {
    pub kind: Kind,
    pub claims: SmallVec<[(Object, Mode); 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Send {
        dest: WorldRank,
        context: Context,
        tag: u16,
    },
    /// A wait that takes any one of what has arrived: a message that fits this pattern, or else a request.
    /// Whatever it could take sooner it can also take later, so it need never be moved before a send.
    Pick(Option<(Context, Option<u16>)>),
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Object {
    Mailbox(WorldRank),
    /// Where `lock_all` meets the exclusive locks.
    Locks(Context),
    Lock(Context, usize),
    /// Where large atomics meet the small ones.
    Part(Context, usize),
    Element(Context, usize, usize),
}

/// Two claims on one object commute if they have the same mode, and it is not `Sole`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Sole,
    Shared,
    /// A second crowd, which keeps out the first.
    Rival,
}

impl Step {
    /// `None` if the event comes before no such step. All other steps commute with everything that could come
    /// before them, and are taken as soon as they can be.
    pub fn before(event: &Event, rank: WorldRank) -> Option<Step> {
        let own_mailbox = || smallvec![(Object::Mailbox(rank), Mode::Sole)];
        let (kind, claims) = match *event {
            Event::Sending { envelope, dest, .. } if envelope.lane == Lane::Program => {
                let kind = Kind::Send { dest, context: envelope.context, tag: envelope.tag };
                (kind, smallvec![(Object::Mailbox(dest), Mode::Shared)])
            }
            Event::ChoosingSender { context, tag } => (Kind::Pick(Some((context, tag))), own_mailbox()),
            Event::ChoosingRequest(_) => (Kind::Pick(None), own_mailbox()),
            Event::Polling(_) | Event::PostingWildcard => (Kind::Other, own_mailbox()),
            Event::Locking(window, lock) => (
                Kind::Other,
                match lock {
                    Lock::Exclusive(target) => {
                        smallvec![
                            (Object::Lock(window, target), Mode::Sole),
                            (Object::Locks(window), Mode::Rival)
                        ]
                    }
                    Lock::Shared(target) => smallvec![(Object::Lock(window, target), Mode::Shared)],
                    Lock::All => smallvec![(Object::Locks(window), Mode::Shared)],
                },
            ),
            Event::Accessing { part, elements, kind } if kind.is_atomic() => {
                let (window, target) = (part.window, part.owner.rank);
                let is_small = elements.extents.iter().product::<i64>() <= MOST_ELEMENTS;
                let mut claims: SmallVec<[_; 2]> = smallvec![(
                    Object::Part(window, target),
                    if is_small { Mode::Shared } else { Mode::Sole }
                )];
                if is_small {
                    let mode = if kind == AccessKind::Fetch { Mode::Shared } else { Mode::Sole };
                    let claim = |position| (Object::Element(window, target, position), mode);
                    Block::each_of(elements, |block| claims.extend(block.positions().map(claim)));
                }
                (Kind::Other, claims)
            }
            _ => return None,
        };
        Some(Step { kind, claims })
    }

    pub fn is_send(&self) -> bool {
        matches!(self.kind, Kind::Send { .. })
    }

    pub fn commutes_with(&self, other: &Step) -> bool {
        let allows = |&(object, mode): &(Object, Mode)| {
            other.claims.iter().all(|&(theirs, their_mode)| object != theirs || mode.admits(their_mode))
        };
        self.claims.iter().all(allows)
    }
}

impl Mode {
    pub fn admits(self, other: Mode) -> bool {
        self == other && self != Mode::Sole
    }
}
