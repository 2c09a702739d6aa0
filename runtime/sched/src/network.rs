//! What joins the fibers of one run to those of other processes.
//!
//! A fiber that spins polls the network, and so does a worker between fibers. One idle worker attends to it instead of sleeping, so
//! a run with a network never finds a stall by itself: the network does that, among all its processes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Wake, Waker};

use crate::Scheduler;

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

/// Lets a future wake a fiber, which can then tell that it has to poll.
pub struct Wakeup {
    flag: Arc<Flag>,
    waker: Waker,
}

struct Flag {
    is_raised: AtomicBool,
    scheduler: Scheduler,
    fiber: usize,
}

impl Wakeup {
    pub(crate) fn new(scheduler: Scheduler, fiber: usize) -> Wakeup {
        let flag = Arc::new(Flag { is_raised: AtomicBool::new(false), scheduler, fiber });
        Wakeup { waker: Arc::clone(&flag).into(), flag }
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
