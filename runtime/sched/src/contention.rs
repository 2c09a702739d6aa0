//! Notices when other processes take the workers' cores, since spinning then waits for a worker that is not running.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The shortest time over which a worker's share of its core is measured.
const WINDOW: Duration = Duration::from_millis(2);
/// Less than this is an interrupt or the monitor, and no rival's time slice.
const LEAST_LOSS: Duration = Duration::from_millis(1);
/// How long contention is assumed to last. Workers that have made way for a rival no longer notice it, so they try again
/// after this time, which grows while the rival is still there.
const LEASES: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(1));
/// A loss so soon after the end of a lease is taken to be to the same rival.
const RELAPSE: Duration = Duration::from_millis(30);

/// Whether a pair of workers has lately had to wait for its cores.
#[derive(Default)]
pub struct Contention {
    is_on: AtomicBool,
    /// The end of the last lease, and its length.
    lease: Mutex<Option<(Instant, Duration)>>,
}

/// Compares the time for which one worker has wanted its core with the time for which it has had it.
pub struct CoreMeter {
    began: Instant,
    processor_time: Duration,
    slept: Duration,
}

impl Contention {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    /// Takes in the verdict of a [`CoreMeter`].
    pub fn update(&self, now: Instant, has_lost: bool) {
        if !has_lost && !self.is_on() {
            return;
        }
        let mut lease = self.lease.lock();
        if has_lost {
            let length = match *lease {
                Some((_, length)) if self.is_on() => length,
                Some((end, length)) if now < end + RELAPSE => LEASES.1.min(4 * length),
                _ => LEASES.0,
            };
            *lease = Some((now + length, length));
        }
        let is_on = lease.is_some_and(|(end, _)| now < end);
        if is_on != self.is_on() {
            self.is_on.store(is_on, Relaxed);
        }
    }
}

impl CoreMeter {
    pub fn new(now: Instant, processor_time: Duration) -> CoreMeter {
        CoreMeter { began: now, processor_time, slept: Duration::ZERO }
    }

    pub fn add_sleep(&mut self, time: Duration) {
        self.slept += time;
    }

    /// Whether the worker has lost a quarter of its time, or `None` while it is too soon to say.
    pub fn has_lost(&mut self, now: Instant, processor_time: impl FnOnce() -> Duration) -> Option<bool> {
        let wanted = (now - self.began).saturating_sub(self.slept);
        if wanted < WINDOW {
            return None;
        }
        let before = std::mem::replace(self, CoreMeter::new(now, processor_time()));
        let lost = wanted.saturating_sub(self.processor_time - before.processor_time);
        Some(lost >= LEAST_LOSS.max(wanted / 4))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);

    /// The share of ten made-up seconds that is contended, if a rival takes the core in some of the milliseconds in which
    /// the worker does not make way.
    fn share_contended(is_taken: impl Fn(u32) -> bool) -> f64 {
        let (start, contention) = (Instant::now(), Contention::default());
        let (mut meter, mut used, mut contended) = (CoreMeter::new(start, Duration::ZERO), Duration::ZERO, 0);
        for tick in 1..=10_000 {
            let now = start + tick * MILLISECOND;
            contended += u32::from(contention.is_on());
            if is_taken(tick) && !contention.is_on() {
                continue;
            }
            used += MILLISECOND;
            if let Some(has_lost) = meter.has_lost(now, || used) {
                contention.update(now, has_lost);
            }
        }
        f64::from(contended) / 1e4
    }

    #[test]
    fn a_rival_that_stays_is_seldom_tried_again() {
        assert!(share_contended(|tick| tick % 6 < 3) > 0.98);
    }

    #[test]
    fn a_rival_that_comes_now_and_then_costs_little() {
        assert_eq!(share_contended(|_| false), 0.0);
        assert!((0.001..0.03).contains(&share_contended(|tick| tick % 500 < 3)));
        assert!(share_contended(|tick| tick < 1000 && tick % 6 < 3) < 0.21);
    }

    #[test]
    fn sleep_is_no_loss() {
        let start = Instant::now();
        let mut meter = CoreMeter::new(start, Duration::ZERO);
        meter.add_sleep(50 * MILLISECOND);
        assert_eq!(meter.has_lost(start + 53 * MILLISECOND, || 3 * MILLISECOND), Some(false));
    }
}
