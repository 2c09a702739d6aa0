//! The handshake between a fiber that is about to park and whoever wakes it.

use super::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use super::sync::atomic::{AtomicU8, fence};

/// Running, or in a run queue.
const AWAKE: u8 = 0;
/// About to park, but still on its stack, so that no other worker may resume it yet.
const PARKING: u8 = 1;
const PARKED: u8 = 2;

/// Whether one fiber is parked. While it is awake nobody writes here, so waking it costs no cache miss.
#[derive(Default)]
#[repr(align(64))]
pub struct Parking(AtomicU8);

/// Wakes fibers whose conditions the caller has made true, and has it `queue` those that were parked.
///
/// The fence pairs with that of [`Parking::prepare`].
#[inline(always)]
pub fn wake_each<'a>(fibers: impl Iterator<Item = (usize, &'a Parking)>, queue: impl FnMut(usize)) {
    fence(SeqCst);
    wake_each_after_fence(fibers, queue);
}

/// As [`wake_each`], where a `SeqCst` fence has come since the conditions were made true.
#[inline(always)]
pub fn wake_each_after_fence<'a>(
    fibers: impl Iterator<Item = (usize, &'a Parking)>,
    mut queue: impl FnMut(usize),
) {
    for (fiber, parking) in fibers {
        if parking.wake() {
            queue(fiber);
        }
    }
}

impl Parking {
    /// The fiber announces that it will park. It has to test its condition once more after this.
    ///
    /// The fence pairs with the waker's: either the fiber sees its condition or the waker sees `PARKING`.
    pub fn prepare(&self) {
        self.0.swap(PARKING, Relaxed);
        fence(SeqCst);
    }

    /// The fiber's condition came true after all.
    pub fn cancel(&self) {
        self.0.swap(AWAKE, Relaxed);
    }

    /// The worker parks the fiber, once it has left its stack. False means that it was woken meanwhile.
    pub fn commit(&self) -> bool {
        self.0.compare_exchange(PARKING, PARKED, AcqRel, Acquire).is_ok()
    }

    /// True means that the caller has to queue the fiber. It orders nothing: see [`wake_each`].
    #[inline]
    pub fn wake(&self) -> bool {
        self.0.load(Relaxed) != AWAKE && self.0.swap(AWAKE, AcqRel) == PARKED
    }

    pub fn is_parked(&self) -> bool {
        self.0.load(Relaxed) == PARKED
    }
}
