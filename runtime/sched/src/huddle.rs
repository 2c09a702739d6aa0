//! Moves the fibers of two neighbouring workers to the first, while they do so little between messages that this is faster.
//!
//! A cache line takes longer to cross between cores than a fiber takes to switch, send and switch back. Whether
//! that outweighs having more cores depends on the program and the machine, so it is measured: the first worker
//! compares the pair's rate of operations with the fibers apart and together, and keeps the better. Each pair decides
//! for itself, so a run never has fewer than half of its workers.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

/// More fibers than this in a pair give every core enough to do between two crossings.
pub const MOST_FIBERS: usize = 128;

/// A worker looks at the clock once in this many operations.
pub const OPERATIONS_PER_LOOK: usize = 32;

/// The shortest time over which a rate is measured, and how often an idle worker looks for a stall.
const PERIOD: Duration = Duration::from_micros(50);

/// Operations in a second below which the fibers are computing, and belong apart.
const BRISK: f64 = 1e5;

/// The same while the cores are contended. Waking a worker then takes the kernel's help, or a rival's whole time slice.
const BRISK_IF_CONTENDED: f64 = 1e4;

/// How often an idle worker looks for a stall while the cores are contended, when each look interrupts the other.
const PERIOD_IF_CONTENDED: Duration = Duration::from_millis(2);

/// A huddle is broken up after this long to measure the alternative again. The time doubles while it keeps winning.
const LEASES: (Duration, Duration) = (Duration::from_millis(4), Duration::from_millis(128));

/// The time until the next huddle is tried. It doubles while they keep losing, so that trying costs next to nothing.
const PAUSES: (Duration, Duration) = (Duration::from_micros(100), Duration::from_secs(1));

/// Counts the moves, together and apart in turn.
#[derive(Default)]
pub struct Huddle(AtomicUsize);

/// Decides when to huddle.
pub struct HuddleTuner {
    /// When the period began, and the count of operations then.
    period: (Instant, usize),
    /// The rate in the period before it. One slow period is often only a move, or the operating system.
    previous: f64,
    trial: Option<HuddleTrial>,
    not_before: Instant,
    lease: Duration,
    pause: Duration,
}

struct HuddleTrial {
    began: Instant,
    rate_apart: f64,
}

impl Huddle {
    #[inline]
    pub fn moves(&self) -> usize {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.moves() % 2 == 1
    }

    /// Naps, and ends the huddle if the fibers in it have gone quiet meanwhile: one of them is computing.
    pub fn watch(&self, is_contended: bool, operations: impl Fn() -> usize) {
        let (began, before) = (Instant::now(), operations());
        let (period, brisk) =
            if is_contended { (PERIOD_IF_CONTENDED, BRISK_IF_CONTENDED) } else { (PERIOD, BRISK) };
        thread::sleep(period);
        if rate(operations() - before, began.elapsed()) < brisk {
            self.set(false);
        }
    }

    pub fn set(&self, is_on: bool) {
        let _ = self
            .0
            .fetch_update(Relaxed, Relaxed, |moves| (moves % 2 != usize::from(is_on)).then_some(moves + 1));
    }
}

impl HuddleTuner {
    pub fn new(now: Instant) -> HuddleTuner {
        HuddleTuner {
            period: (now, 0),
            previous: 0.0,
            trial: None,
            not_before: now,
            lease: LEASES.0,
            pause: PAUSES.0,
        }
    }

    /// Says whether the fibers should be together from now on.
    pub fn decide(
        &mut self,
        now: Instant,
        is_on: bool,
        is_contended: bool,
        operations: impl FnOnce() -> usize,
    ) -> bool {
        let (began, before) = self.period;
        if now - began < PERIOD {
            return is_on;
        }
        self.period = (now, operations());
        let latest = rate(self.period.1 - before, now - began);
        let best = latest.max(std::mem::replace(&mut self.previous, latest));
        if is_contended {
            // A rival's time slices are longer than any trial, so there is nothing to compare.
            self.trial = None;
            return best > BRISK_IF_CONTENDED;
        }
        let Some(trial) = &self.trial else {
            if is_on {
                // The contention is over, and the last rates were not those of the fibers apart.
                (self.previous, self.not_before) = (0.0, now + PAUSES.0);
                return false;
            }
            if now >= self.not_before && latest > BRISK {
                self.trial = Some(HuddleTrial { began: now, rate_apart: best });
                self.previous = f64::INFINITY;
            }
            return self.trial.is_some();
        };
        if now - trial.began >= self.lease && is_on {
            (self.lease, self.pause) = (LEASES.1.min(2 * self.lease), PAUSES.0);
        } else if is_on && best > trial.rate_apart {
            return true;
        } else {
            (self.lease, self.pause) = (LEASES.0, PAUSES.1.min(2 * self.pause));
        }
        (self.trial, self.previous, self.not_before) = (None, 0.0, now + self.pause);
        false
    }
}

fn rate(operations: usize, time: Duration) -> f64 {
    operations as f64 / time.as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a made-up second that is spent together, given the operations in a period apart and together.
    fn share_together(is_contended: bool, operations: impl Fn(u32) -> [usize; 2]) -> f64 {
        const PERIODS: u32 = 20_000;
        let start = Instant::now();
        let (mut tuner, mut is_on, mut total, mut together) = (HuddleTuner::new(start), false, 0, 0);
        for period in 1..=PERIODS {
            total += operations(period)[usize::from(is_on)];
            together += u32::from(is_on);
            is_on = tuner.decide(start + period * PERIOD, is_on, is_contended, || total);
        }
        f64::from(together) / f64::from(PERIODS)
    }

    #[test]
    fn the_faster_arrangement_gets_nearly_all_the_time() {
        assert!(share_together(false, |_| [200, 600]) > 0.99);
        assert!(share_together(false, |_| [600, 400]) < 0.01);
        assert!(share_together(true, |_| [600, 400]) > 0.99);
    }

    #[test]
    fn fibers_that_compute_are_never_brought_together() {
        assert_eq!(share_together(false, |_| [1, 1000]), 0.0);
    }

    #[test]
    fn a_change_of_phase_is_noticed_although_the_huddle_got_no_slower() {
        let share = share_together(false, |period| if period < 2000 { [200, 600] } else { [1200, 600] });
        assert!((0.1..0.25).contains(&share), "{share}");
    }
}
