//! What joins the fibers of one run to those of other processes.
//!
//! A fiber that spins polls the network, and so does a worker between fibers. One idle worker attends to it instead of sleeping, so
//! a run with a network never finds a stall by itself: the network does that, among all its processes.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::task::{Wake, Waker};

use crate::pool::{Phase, Pool, Task};
use crate::{Cause, Stall};

pub trait Network: Send + Sync {
    /// How many fibers the processes before this one have. Fibers are woken by their numbers among all.
    fn first_fiber(&self) -> usize;

    /// Whether other processes need this one's cores, so that spinning does not pay.
    fn is_crowded(&self) -> bool;

    /// Comes before the first fiber runs, and with `None` after the last has ended.
    fn attach(&self, scheduler: Option<Scheduler>);

    /// Takes in a little of what has arrived, unless another thread is doing so.
    fn poll(&self);

    /// Called every few milliseconds, whatever the workers are doing.
    fn tick(&self);

    /// Polls until the calling worker `has_work`. If it `is_idle`, every fiber of the run waits for another.
    fn attend(&self, has_work: &mut dyn FnMut() -> bool, is_idle: &dyn Fn() -> bool);
}

/// A network's handle on the run. The network has to keep these calls from overlapping a test of `is_idle`.
#[derive(Clone)]
pub struct Scheduler(pub(crate) Arc<Pool>);

/// Lets a future wake a fiber, which can then tell that it has to poll.
pub struct Signal {
    flag: Arc<Flag>,
    waker: Waker,
}

struct Flag {
    is_raised: AtomicBool,
    scheduler: Scheduler,
    fiber: usize,
}

impl Scheduler {
    #[inline]
    pub fn wake(&self, fiber: usize) {
        let (pool, fiber) = (&self.0, fiber - self.0.first);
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
        self.0.stop(Cause::Asked, Phase::WindingDown);
    }

    pub fn is_stopping(&self) -> bool {
        self.0.has_reached(Phase::WindingDown)
    }

    /// Every fiber of every process waits for another.
    pub fn declare_deadlock(&self) {
        self.0.stop(Cause::Deadlock, Phase::Deadlocked);
    }
}

impl Signal {
    pub(crate) fn new(scheduler: Scheduler, fiber: usize) -> Signal {
        let flag = Arc::new(Flag { is_raised: AtomicBool::new(false), scheduler, fiber });
        Signal { waker: Arc::clone(&flag).into(), flag }
    }

    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    #[inline]
    pub fn is_raised(&self) -> bool {
        self.flag.is_raised.load(Relaxed)
    }

    /// Lowers it, and says whether it was raised.
    #[inline]
    pub fn take(&self) -> bool {
        self.is_raised() && self.flag.is_raised.swap(false, Acquire)
    }
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_raised.store(true, Release);
        self.scheduler.wake(self.fiber);
    }
}
