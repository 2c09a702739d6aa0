//! A lock for a few elements of a window, which also works in memory that processes share.

use super::sync::atomic::AtomicBool;
use super::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use super::sync::{spin_loop, yield_now};

/// After so many looks the holder is taken to be waiting for a core.
const SPINS: usize = 200;

/// Zero bytes are an open one. Its holder neither waits nor takes another.
#[derive(Default)]
#[repr(C)]
pub struct SpinLock(AtomicBool, Padding);

/// Keeps neighbouring locks on different cache lines.
type Padding = [u64; 7];

pub struct SpinGuard<'a>(&'a SpinLock);

impl SpinLock {
    #[inline]
    pub fn lock(&self) -> SpinGuard<'_> {
        let mut looks = 0;
        while self.0.compare_exchange(false, true, SeqCst, Relaxed).is_err() {
            while self.0.load(Relaxed) {
                looks += 1;
                if looks < SPINS { spin_loop() } else { yield_now() }
            }
        }
        SpinGuard(self)
    }

    /// For its holder, or for whoever sets up its memory.
    #[inline]
    pub fn open(&self) {
        self.0.store(false, Release);
    }
}

impl Drop for SpinGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.open();
    }
}
