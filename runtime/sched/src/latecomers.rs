//! The fibers that join a run which is under way. They may outlast it, and go on in the next.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, MutexGuard};

use crate::Tasks;
use crate::runner::FiberSlot;
use crate::stacks::{MOST_STACKS, Stacks};

/// They are counted in the order of their numbers, which have gaps.
#[derive(Default)]
pub struct Latecomers {
    fibers: boxcar::Vec<Latecomer>,
    /// The first fiber of each cohort, and its number.
    cohorts: boxcar::Vec<(usize, usize)>,
    growth: Mutex<()>,
}

pub(crate) struct Latecomer {
    pub number: usize,
    /// In its cohort.
    pub position: usize,
    pub slot: FiberSlot,
    pub has_started: AtomicBool,
    /// Until it has ended.
    pub cohort: Mutex<Option<Arc<FiberBatch>>>,
}

/// What the fibers that were added together share.
pub(crate) struct FiberBatch {
    pub tasks: Arc<dyn Tasks + Send>,
    pub stacks: Stacks,
}

impl Latecomers {
    /// Whether some have started and not ended.
    pub fn are_left(&self) -> bool {
        self.fibers.iter().any(|(_, fiber)| fiber.is_left())
    }

    pub(crate) fn count(&self) -> usize {
        self.fibers.count()
    }

    pub(crate) fn get(&self, latecomer: usize) -> &Latecomer {
        &self.fibers[latecomer]
    }

    pub(crate) fn find(&self, number: usize) -> usize {
        let mut cohorts = 0..self.cohorts.count();
        while cohorts.len() > 1 {
            let middle = cohorts.start.midpoint(cohorts.end);
            if self.cohorts[middle].1 <= number { cohorts.start = middle } else { cohorts.end = middle }
        }
        let (first, its_number) = self.cohorts[cohorts.start];
        first + number - its_number
    }

    /// The numbers are above all earlier ones. No more are added until the guard is dropped.
    pub(crate) fn add(
        &self,
        numbers: Range<usize>,
        tasks: Arc<dyn Tasks + Send>,
        largest_frame: usize,
    ) -> io::Result<MutexGuard<'_, ()>> {
        assert!((1..=MOST_STACKS).contains(&numbers.len()), "each has a stack of its own");
        let cohort = Arc::new(FiberBatch { tasks, stacks: Stacks::new(numbers.len(), 1, largest_frame)? });
        let growth = self.growth.lock();
        self.cohorts.push((self.fibers.count(), numbers.start));
        for (position, number) in numbers.enumerate() {
            let (slot, cohort) = (FiberSlot::default(), Mutex::new(Some(Arc::clone(&cohort))));
            self.fibers.push(Latecomer { number, position, slot, has_started: false.into(), cohort });
        }
        Ok(growth)
    }

    /// Lets go of those that never started.
    pub(crate) fn dismiss(&self) {
        self.fibers.iter().for_each(|(_, fiber)| drop(fiber.cohort.lock().take()));
    }
}

impl Latecomer {
    pub fn is_left(&self) -> bool {
        self.has_started.load(Relaxed) && self.cohort.lock().is_some()
    }
}
