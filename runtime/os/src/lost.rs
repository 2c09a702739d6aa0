//! Measures the time that the system has kept a thread off its core, for other processes or for a file.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::cores::thread_time;

/// Reading the processor time is a system call, which takes longer than most operations. A loss that is worth
/// noticing cannot hide in less time than this.
const SHORT: Duration = Duration::from_micros(20);

/// A time, and what a thread has lost up to then. Only the difference between two losses of one thread has a meaning.
#[derive(Clone, Copy)]
pub struct Reading {
    pub at: Instant,
    pub lost: Duration,
}

thread_local! {
    /// When the thread last asked, and when it last read its processor time, with that.
    static LATEST: Cell<Option<(Instant, Reading, Duration)>> = const { Cell::new(None) };
}

impl Reading {
    /// Of the calling thread.
    // A fiber may move to another thread, so the address of a thread-local must not outlive this call.
    #[inline(never)]
    pub fn now() -> Reading {
        let (at, latest) = (Instant::now(), LATEST.get());
        if let Some((_, known, processor_time)) = latest.filter(|&(asked, ..)| at - asked < SHORT) {
            LATEST.set(Some((at, known, processor_time)));
            return Reading { at, lost: known.lost };
        }
        let (processor_time, at) = (thread_time(), Instant::now());
        let lost = |(_, known, earlier): (_, Reading, _)| {
            (known.lost + (at - known.at)).saturating_sub(processor_time - earlier)
        };
        let known = Reading { at, lost: latest.map(lost).unwrap_or_default() };
        LATEST.set(Some((at, known, processor_time)));
        known
    }

    /// The processor time that the thread has had since.
    pub fn elapsed(self) -> Duration {
        let now = Reading::now();
        (now.at - self.at).saturating_sub(now.lost.saturating_sub(self.lost))
    }
}
