//! Simulated time. It is a whole number, so that equal times are equal however they were added up.

use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

/// In picoseconds. It stops at some 38,000 years.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub(super) u128);

impl Time {
    pub const MICROSECOND: Time = Time(1_000_000);
    const LAST: Time = Time(1 << 80);

    pub fn from_seconds(seconds: f64) -> Time {
        match seconds * 1e12 + 0.5 {
            // The narrow conversion is an instruction, and the wide one a call.
            ticks @ ..9e18 => Time((ticks as u64).into()),
            ticks => Time(ticks as u128).min(Time::LAST),
        }
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e12
    }
}

impl Add for Time {
    type Output = Time;

    fn add(self, other: Time) -> Time {
        Time(self.0 + other.0).min(Time::LAST)
    }
}

impl Sub for Time {
    type Output = Time;

    fn sub(self, other: Time) -> Time {
        Time(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Time) {
        *self = *self + other;
    }
}

impl From<Duration> for Time {
    fn from(time: Duration) -> Time {
        Time(time.as_nanos() * 1000).min(Time::LAST)
    }
}

impl From<Time> for Duration {
    fn from(time: Time) -> Duration {
        Duration::from_nanos_u128((time.0 + 500) / 1000)
    }
}
