//! The cores that this process may use, and the clock of a thread.

use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use super::clock;
use crate::cores::{Affinity, affinity_of};

/// All cores.
pub fn affinity() -> Affinity {
    let online = thread::available_parallelism().map_or(1, usize::from);
    affinity_of(|core| core < online)
}

/// There are no control groups to set one.
pub fn quota() -> Option<usize> {
    None
}

/// The processor time of the calling thread. Without an exact clock, the thread is taken never to lose its core.
pub fn thread_time() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    clock::exact(clock::current_thread()).unwrap_or_else(|| START.elapsed())
}
