//! The rounds of a team's non-blocking collectives, in the order in which all members begin them.

use std::cell::UnsafeCell;
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;

use super::lease::{Lease, SpareRounds};
use super::round::{Round, RoundVisit};
use crate::transport::Payload;

pub struct Chain {
    /// For each member, the last collective that it has begun. Only that member uses it.
    latest: Box<[CachePadded<UnsafeCell<Arc<ChainLink>>>]>,
    spare: Arc<SpareRounds<Payload>>,
}

/// One member's place in the round of a non-blocking collective.
pub struct ChainedTurn {
    link: Arc<ChainLink>,
    member: usize,
    has_left: bool,
}

/// One collective. The first member to begin the next one makes that. The chain starts with a link that has no round.
#[derive(Default)]
struct ChainLink {
    lease: Option<Lease<Payload>>,
    next: OnceLock<Arc<ChainLink>>,
}

// SAFETY: each of `latest` is used by its member alone, or while no member is active.
unsafe impl Sync for Chain {}

impl Chain {
    pub fn new(size: usize) -> Chain {
        let start = Arc::<ChainLink>::default();
        let latest = (0..size).map(|_| UnsafeCell::new(Arc::clone(&start)).into()).collect();
        Chain { latest, spare: SpareRounds::new(size) }
    }

    /// A member's place in its next collective.
    ///
    /// # Safety
    /// The caller is that member.
    pub unsafe fn next(&self, member: usize) -> ChainedTurn {
        // SAFETY: the caller's promise.
        let latest = unsafe { &mut *self.latest[member].get() };
        let append = || Arc::new(ChainLink { lease: Some(Lease::new(&self.spare)), next: OnceLock::new() });
        *latest = Arc::clone(latest.next.get_or_init(append));
        ChainedTurn { link: Arc::clone(latest), member, has_left: false }
    }

    /// # Safety
    /// No member is active.
    pub unsafe fn reset(&self) {
        let start = Arc::<ChainLink>::default();
        // SAFETY: the caller's promise.
        self.latest.iter().for_each(|latest| unsafe { *latest.get() = Arc::clone(&start) });
    }
}

impl ChainedTurn {
    pub fn round(&self) -> &Round<Payload> {
        self.lease().round()
    }

    /// The member has posted.
    pub fn turn(&self) -> RoundVisit<'_, Payload> {
        self.lease().turn(self.member)
    }

    /// The turn is concluded, and `take_answer` leaves it.
    pub fn leave<R>(&mut self, take_answer: impl FnOnce(&RoundVisit<Payload>) -> R) -> R {
        let answer = take_answer(&self.turn());
        self.has_left = true;
        answer
    }

    fn lease(&self) -> &Lease<Payload> {
        self.link.lease.as_ref().expect("no member posts at the start of a chain")
    }
}

impl Drop for ChainedTurn {
    fn drop(&mut self) {
        if !self.has_left {
            self.lease().abandon();
        }
    }
}

/// A chain is as long as one member is ahead of another, so it is dropped without recursion.
impl Drop for ChainLink {
    fn drop(&mut self) {
        let mut next = self.next.take();
        while let Some(mut link) = next.and_then(Arc::into_inner) {
            next = link.next.take();
        }
    }
}
