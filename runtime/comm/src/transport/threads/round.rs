//! The meeting of all members in one collective: the last to arrive does the work for everyone.

use std::mem;

use super::sync::UnsafeCell;
use super::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use super::sync::atomic::{AtomicU8, AtomicUsize};

/// How many members, or counters, share a counter. Neighbours start on one worker, so most counters stay in one
/// core's cache, and none is touched by more than this many.
pub const FAN: usize = 8;

const VACANT: u8 = 0;
const GIVEN: u8 = 1;
const ANSWERED: u8 = 2;

/// A member may arrive again once it has taken its answer.
pub struct Round<T> {
    slots: Box<[MemberSlot<T>]>,
    /// A tree, level after level from the leaves.
    counters: Box<[Counter]>,
}

/// The right of the last member to arrive, who combines for everyone, to all the slots.
pub struct Combiner<'a, T>(&'a Round<T>);

#[repr(align(64))]
struct MemberSlot<T> {
    /// Says whose the contents are: the combiner's from when all slots are `GIVEN`, and else the member's.
    state: AtomicU8,
    contents: UnsafeCell<T>,
}

#[repr(align(128))]
struct Counter(AtomicUsize);

// SAFETY: the states and the counters give each slot's contents one owner at a time.
unsafe impl<T: Send> Sync for Round<T> {}

impl<T: Default> Round<T> {
    pub fn new(size: usize) -> Round<T> {
        let slot = |_| MemberSlot { state: AtomicU8::new(VACANT), contents: UnsafeCell::new(T::default()) };
        let counters = levels(size).map(|width| width.div_ceil(FAN)).sum();
        let counter = |_| Counter(AtomicUsize::new(0));
        Round { slots: (0..size).map(slot).collect(), counters: (0..counters).map(counter).collect() }
    }

    /// Only one thread at a time acts as any one member.
    pub fn arrive(&self, member: usize, contents: T) -> Option<Combiner<'_, T>> {
        let slot = &self.slots[member];
        assert_eq!(slot.state.load(Relaxed), VACANT);
        // SAFETY: a vacant slot is its member's.
        slot.contents.with_mut(|place| unsafe { *place = contents });
        slot.state.store(GIVEN, Relaxed);
        let (mut position, mut first) = (member, 0);
        for width in levels(self.slots.len()) {
            position /= FAN;
            let Counter(counter) = &self.counters[first + position];
            if counter.fetch_add(1, AcqRel) + 1 < FAN.min(width - position * FAN) {
                return None;
            }
            counter.store(0, Relaxed);
            first += width.div_ceil(FAN);
        }
        Some(Combiner(self))
    }

    #[inline]
    pub fn is_answered(&self, member: usize) -> bool {
        self.slots[member].state.load(Acquire) == ANSWERED
    }

    pub fn take_answer(&self, member: usize) -> T {
        assert!(self.is_answered(member));
        let slot = &self.slots[member];
        slot.state.store(VACANT, Relaxed);
        // SAFETY: an answered slot is its member's again.
        slot.contents.with_mut(|place| unsafe { mem::take(&mut *place) })
    }

    /// # Safety
    /// No member is active.
    pub unsafe fn reset(&self) {
        for slot in &self.slots {
            slot.state.store(VACANT, Relaxed);
            // SAFETY: the caller's promise.
            slot.contents.with_mut(|place| unsafe { *place = T::default() });
        }
        self.counters.iter().for_each(|Counter(counter)| counter.store(0, Relaxed));
    }
}

impl<T> Combiner<'_, T> {
    pub fn size(&self) -> usize {
        self.0.slots.len()
    }

    #[inline]
    pub fn with<R>(&mut self, member: usize, access: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: every member has given its slot up, and there is one combiner.
        self.0.slots[member].contents.with_mut(|place| access(unsafe { &mut *place }))
    }

    /// Gives the slots back, the highest first: a member that sees its answer may wake those above it.
    pub fn answer(self) {
        self.0.slots.iter().rev().for_each(|slot| slot.state.store(ANSWERED, Release));
    }
}

/// How many arrive at each level of the tree.
fn levels(size: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(size), |&width| (width > FAN).then(|| width.div_ceil(FAN)))
}
