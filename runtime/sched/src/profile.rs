//! Samples what the workers do, for a profile.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use spmd_os::{Probe, Sample};

use crate::Tasks;
use crate::pool::{NOBODY, Pool};

/// A sample costs about 10 µs.
const PERIOD: Duration = Duration::from_millis(1);

/// The workers' processor time, by the address of the instruction and the [place](Tasks::place) of the fiber. Between fibers that is 0.
#[derive(Default)]
pub struct Profile(pub Mutex<HashMap<(usize, u32), Duration>>);

impl Profile {
    /// Returns when the last fiber has ended.
    pub(crate) fn sample(&self, pool: &Pool, probes: &[Probe]) {
        let times = &mut *self.0.lock();
        while !pool.is_over() {
            thread::sleep(PERIOD);
            for Sample { address, word, time } in probes.iter().filter_map(Probe::sample) {
                *times.entry((address, word)).or_default() += time;
            }
        }
    }
}

/// That of the fiber that a worker is running. It interrupts that worker.
pub(crate) fn place(pool: &Pool, tasks: &dyn Tasks, worker: usize) -> u32 {
    let fiber = Some(pool.workers[worker].activity.running.load(Relaxed)).filter(|&fiber| fiber != NOBODY);
    let place = |fiber| match pool.latecomer(fiber) {
        Some(late) => Some(late.cohort.try_lock()?.as_ref()?.tasks.place(late.position)),
        None => Some(tasks.place(fiber)),
    };
    fiber.and_then(place).unwrap_or(0)
}
