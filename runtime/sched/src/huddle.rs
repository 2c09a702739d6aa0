//! Moves the fibers of two neighbouring workers to the first, while they do so little between messages that this is faster.
//!
//! A cache line takes longer to cross between cores than a fiber takes to switch, send and switch back. Whether
//! that outweighs having more cores depends on the program and the machine, so it is measured: the first worker
//! compares the pair's rate of operations with the fibers apart and together, and keeps the better. Each pair decides
//! for itself, so a run never has fewer than half of its workers.
//!
//! Large messages count by their bytes. Between cores that share no cache, reading one can take several times as long as making it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

/// More fibers than this in a pair give every core enough to do between two crossings.
pub const MOST_FIBERS: usize = 128;

/// A worker looks at the clock once in this many operations.
pub const OPERATIONS_PER_LOOK: usize = 32;

/// In a rate, so many bytes of a message count as an operation. A [brisk](BRISK) rate is then 1.6 GB/s.
pub const LARGE_MESSAGE: usize = 16 << 10;

/// A larger one would not stay in one core's cache either.
pub const LARGEST_MESSAGE: usize = 8 << 20;

/// A rate is measured over at least so many operations, so that it covers several rounds of a loop.
const LEAST_OPERATIONS: usize = 16;

/// A huddle lasts so many periods, and after one that has lost the fibers stay apart for so many times the time that it cost.
const THRIFT: u32 = 32;

/// Fibers that have been quiet for so long are computing, however large their messages.
const MOST_PATIENCE: Duration = Duration::from_millis(4);

/// Of two rates that agree, the lower is more than this share of the higher.
const STEADY: f64 = 0.85;

/// The shortest time over which a rate is measured, and how often an idle worker looks for a stall.
const PERIOD: Duration = Duration::from_micros(50);

/// Operations come in bursts, so a short period may make the better arrangement lose. Each loss doubles the periods, up to this.
const LONGEST_PERIOD: Duration = Duration::from_micros(400);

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

#[derive(Default)]
pub struct Huddle {
    /// Together and apart in turn.
    moves: AtomicUsize,
    /// In nanoseconds, how long its fibers may be quiet: time for a round of large messages, as they were before it began.
    patience: AtomicU64,
}

/// What the fibers of a pair have done so far.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub operations: usize,
    /// Those of large messages.
    pub bytes: usize,
}

/// What the idle worker last saw of a huddle, and when.
#[derive(Default)]
pub struct HuddleWatch(Option<(Instant, Traffic)>);

/// Decides when to huddle.
pub struct HuddleTuner {
    /// When the period began, and the traffic then.
    period: (Instant, Traffic),
    /// The rate in the period before it. One slow period is often only a move, or the operating system.
    previous: f64,
    least_period: Duration,
    trial: Option<HuddleTrial>,
    not_before: Instant,
    lease: Duration,
    pause: Duration,
}

struct HuddleTrial {
    began: Instant,
    /// What the huddle has to beat.
    rate_apart: f64,
}

impl Huddle {
    #[inline]
    pub fn moves(&self) -> usize {
        self.moves.load(Relaxed)
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.moves() % 2 == 1
    }

    pub fn set(&self, is_on: bool) {
        let change = |moves| (moves % 2 != usize::from(is_on)).then_some(moves + 1);
        _ = self.moves.fetch_update(Relaxed, Relaxed, change);
    }
}

impl Traffic {
    /// In operations a second. Under contention a huddle gets no trial, which large messages need.
    fn rate_since(self, before: Traffic, time: Duration, is_contended: bool) -> f64 {
        let bytes = if is_contended { 0 } else { self.bytes - before.bytes };
        (self.operations - before.operations + bytes / LARGE_MESSAGE) as f64 / time.as_secs_f64()
    }
}

impl HuddleWatch {
    /// Naps, and ends the huddle if the fibers in it have gone quiet: one of them is computing.
    pub fn nap(&mut self, huddle: &Huddle, is_contended: bool, traffic: impl Fn() -> Traffic) {
        let (began, before) = *self.0.get_or_insert_with(|| (Instant::now(), traffic()));
        let (nap, brisk) =
            if is_contended { (PERIOD_IF_CONTENDED, BRISK_IF_CONTENDED) } else { (PERIOD, BRISK) };
        thread::sleep(nap);
        let time = began.elapsed();
        if traffic().rate_since(before, time, is_contended) >= brisk {
            self.0 = None;
        } else if time >= Duration::from_nanos(huddle.patience.load(Relaxed)) {
            huddle.set(false);
        }
    }
}

impl HuddleTuner {
    pub fn new(now: Instant) -> HuddleTuner {
        HuddleTuner {
            period: (now, Traffic::default()),
            previous: 0.0,
            least_period: PERIOD,
            trial: None,
            not_before: now,
            lease: LEASES.0,
            pause: PAUSES.0,
        }
    }

    /// Begins or ends the huddle, if a period is over.
    pub fn steer(
        &mut self,
        huddle: &Huddle,
        now: Instant,
        is_contended: bool,
        traffic: impl FnOnce() -> Traffic,
    ) {
        let (period, before) = (now - self.period.0, self.period.1);
        let is_enough = |traffic: &Traffic| traffic.operations - before.operations >= LEAST_OPERATIONS;
        let Some(traffic) = (period >= self.least_period).then(traffic).filter(is_enough) else { return };
        self.period = (now, traffic);
        if !huddle.is_on() {
            huddle.patience.store((period / 2).min(MOST_PATIENCE).as_nanos() as u64, Relaxed);
        }
        huddle.set(self.decide(
            period,
            traffic.rate_since(before, period, is_contended),
            huddle.is_on(),
            is_contended,
        ));
    }

    /// Says whether the fibers should be together from now on, after a `period` with the `latest` rate.
    fn decide(&mut self, period: Duration, latest: f64, is_on: bool, is_contended: bool) -> bool {
        let now = self.period.0;
        let previous = std::mem::replace(&mut self.previous, latest);
        let best = latest.max(previous);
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
            // Rates that still differ are those of a start, or of a move, and the huddle would win against them.
            if now >= self.not_before && latest > BRISK && latest.min(previous) > STEADY * best {
                // The move takes much of a short period, which therefore does not count. A long one ties the fibers for a long lease.
                let (grace, margin) =
                    if period < 2 * self.least_period { (f64::INFINITY, 1.0) } else { (0.0, STEADY) };
                self.trial = Some(HuddleTrial { began: now, rate_apart: best / margin });
                (self.previous, self.lease) = (grace, (THRIFT * period).clamp(self.lease, LEASES.1));
            }
            return self.trial.is_some();
        };
        if now - trial.began >= self.lease && is_on {
            (self.lease, self.pause) = (LEASES.1.min(2 * self.lease), PAUSES.0);
        } else if is_on && best > trial.rate_apart {
            return true;
        } else {
            let lost =
                (now - trial.began).min(2 * period).mul_f64((1.0 - latest / trial.rate_apart).max(0.0));
            (self.lease, self.pause) = (LEASES.0, PAUSES.1.min((2 * self.pause).max(THRIFT * lost)));
            self.least_period = LONGEST_PERIOD.min(2 * self.least_period);
        }
        (self.trial, self.previous, self.not_before) = (None, 0.0, now + self.pause);
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a made-up second that is spent together, given the operations in a period apart and together.
    fn share_together(is_contended: bool, operations: impl Fn(u32) -> [usize; 2]) -> f64 {
        const PERIODS: u32 = 20_000;
        let start = Instant::now();
        let (mut tuner, huddle, mut total, mut together) = (HuddleTuner::new(start), Huddle::default(), 0, 0);
        for period in 1..=PERIODS {
            total += operations(period)[usize::from(huddle.is_on())];
            together += u32::from(huddle.is_on());
            tuner.steer(&huddle, start + period * PERIOD, is_contended, || Traffic {
                operations: total,
                bytes: 0,
            });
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
    fn a_huddle_that_is_faster_on_average_wins_although_its_operations_come_in_bursts() {
        assert!(share_together(false, |period| [200, if period % 4 < 2 { 150 } else { 350 }]) > 0.9);
    }

    #[test]
    fn rounds_of_large_messages_are_brought_together_only_where_that_is_faster() {
        // The share of 2,000 rounds that are made together, given the microseconds for one apart and together.
        let share = |times: [u64; 2]| {
            let (mut now, huddle, mut together) = (Instant::now(), Huddle::default(), 0);
            let mut tuner = HuddleTuner::new(now);
            for round in 1..=2000 {
                now += Duration::from_micros(times[usize::from(huddle.is_on())]);
                together += u32::from(huddle.is_on());
                tuner.steer(&huddle, now, false, || Traffic { operations: 4 * round, bytes: round << 22 });
            }
            f64::from(together) / 2000.0
        };
        assert!(share([600, 200]) > 0.95 && share([200, 400]) < 0.03);
        assert_eq!(share([6000, 2000]), 0.0);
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
