//! A handle on a run, for those that are not its fibers.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use crate::pool::{Phase, Pool, Task};
use crate::{Stall, StopCause, Tasks};

/// A [network](crate::Network) has to keep these calls from overlapping a test of `is_idle`.
#[derive(Clone)]
pub struct Scheduler(pub(crate) Arc<Pool>);

impl Scheduler {
    /// Makes fibers with these numbers, which are above all earlier ones. They can be woken, but do not run yet.
    pub fn enrol(
        &self,
        numbers: Range<usize>,
        tasks: Arc<dyn Tasks + Send>,
        largest_frame: usize,
    ) -> io::Result<()> {
        let _growth = self.0.latecomers.add(numbers.clone(), tasks, largest_frame)?;
        numbers.for_each(|_| self.0.grow());
        Ok(())
    }

    /// Lets enrolled fibers run, unless the run is over.
    pub fn start(&self, numbers: Range<usize>) {
        self.0.start(numbers.map(|number| self.0.index_of(number)));
    }

    /// Whether all fibers have ended, and the run waits only for more that the network may bring.
    pub fn is_vacant(&self) -> bool {
        self.0.is_vacant()
    }

    /// The network brings no more fibers.
    pub fn close(&self) {
        self.0.close();
    }

    #[inline]
    pub fn wake(&self, fiber: usize) {
        let (pool, fiber) = (&self.0, self.0.index_of(fiber));
        fence(SeqCst);
        if pool.parking[fiber].wake() {
            pool.send(pool.home(fiber), Task::Resume(fiber));
        }
    }

    /// Tells the fibers that wait by choice.
    pub fn announce(&self, stall: Stall) {
        self.0.wake(self.0.stalls.announce(stall));
    }

    pub fn has_waits_by_choice(&self) -> bool {
        self.0.stalls.has_listeners()
    }

    /// How many waits by choice have ended. Nothing need have arrived for that.
    pub fn choices_made(&self) -> u64 {
        self.0.stalls.departures()
    }

    /// The stall to suspect, if some fibers have polled since the last suspicion and all the others wait.
    pub fn suspect(&self) -> Option<Stall> {
        let Pool { stalls, .. } = &*self.0;
        stalls.has_polls().then(|| stalls.suspect(|fiber| self.0.is_idle(fiber)))?
    }

    /// As [`Fiber::wind_down`](crate::Fiber::wind_down).
    pub fn wind_down(&self) {
        self.0.stop(StopCause::Asked, Phase::WindingDown);
    }

    pub fn is_stopping(&self) -> bool {
        self.0.has_reached(Phase::WindingDown)
    }

    /// Every fiber of every process waits for another.
    pub fn declare_deadlock(&self) {
        self.0.stop(StopCause::Deadlock, Phase::Deadlocked);
    }
}
