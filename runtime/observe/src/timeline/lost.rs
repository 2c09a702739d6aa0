//! Measures the time that the system has kept a thread off its core, for other processes or for a file.

use std::cell::Cell;
use std::time::{Duration, Instant};

use spmd_os::cores::thread_time;

/// Reading the processor time is a system call, which takes longer than most operations. A loss that is worth
/// noticing cannot hide in less time than this.
const PERIOD: Duration = Duration::from_micros(20);

#[derive(Clone, Copy)]
struct Reading {
    at: Instant,
    processor_time: Duration,
    lost: Duration,
}

thread_local! {
    static LATEST: Cell<Option<Reading>> = const { Cell::new(None) };
}

/// What the calling thread has lost up to `now`. Only the difference between two results on one thread has a meaning.
// A fiber may move to another thread, so the address of a thread-local must not outlive this call.
#[inline(never)]
pub fn time_lost(now: Instant) -> Duration {
    let latest = LATEST.get();
    if let Some(latest) = latest.filter(|latest| now - latest.at < PERIOD) {
        return latest.lost;
    }
    let processor_time = thread_time();
    let lost = latest.map_or(Duration::ZERO, |latest| {
        (latest.lost + (now - latest.at)).saturating_sub(processor_time - latest.processor_time)
    });
    LATEST.set(Some(Reading { at: now, processor_time, lost }));
    lost
}
