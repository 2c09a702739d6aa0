//! Puts workers to sleep and wakes them, and so knows exactly when nothing can happen any more.

use super::sync::atomic::Ordering::{Relaxed, SeqCst};
use super::sync::atomic::{AtomicBool, AtomicUsize, fence};
use super::sync::{Condvar, Mutex};

/// Which workers sleep.
///
/// Whoever queues a fiber for a worker marks that worker awake before going on. So when the last worker
/// comes to sleep, and no other thread is [visiting](Self::visit), every queue is empty.
pub struct Idle {
    /// Whether the run is over. Holding it is the right to write `sleepers`, `visitors` and `asleep`.
    over: Mutex<bool>,
    sleepers: AtomicUsize,
    visitors: AtomicUsize,
    workers: Box<[Sleeper]>,
}

/// Why [`Idle::sleep`] returned.
#[derive(Debug, PartialEq, Eq)]
pub enum Waking {
    /// There may be work.
    Woken,
    /// Every other worker sleeps, and nothing from outside can wake a fiber.
    Stalled,
    Over,
}

#[derive(Default)]
struct Sleeper {
    asleep: AtomicBool,
    condvar: Condvar,
}

const POISONED: &str = "nothing panics while it holds the workers' lock";

impl Idle {
    pub fn new(workers: usize) -> Idle {
        let workers = (0..workers).map(|_| Sleeper::default()).collect();
        Idle {
            over: Mutex::new(false),
            sleepers: AtomicUsize::new(0),
            visitors: AtomicUsize::new(0),
            workers,
        }
    }

    /// Sleeps, unless the worker `has_work`. `expects_event` says whether a fiber waits for a timer or input.
    pub fn sleep(
        &self,
        worker: usize,
        has_work: impl Fn() -> bool,
        expects_event: impl Fn() -> bool,
    ) -> Waking {
        let mut over = self.over.lock().expect(POISONED);
        let sleeper = &self.workers[worker];
        sleeper.asleep.store(true, Relaxed);
        // Pairs with the fence in `notify`: either we see the queued fiber, or its waker sees us asleep.
        fence(SeqCst);
        let last = self.sleepers.load(Relaxed) + 1 == self.workers.len() && self.visitors.load(Relaxed) == 0;
        let early = match () {
            () if *over => Some(Waking::Over),
            () if has_work() => Some(Waking::Woken),
            () if last && !expects_event() => Some(Waking::Stalled),
            () => None,
        };
        if let Some(waking) = early {
            sleeper.asleep.store(false, Relaxed);
            return waking;
        }
        self.sleepers.fetch_add(1, Relaxed);
        while sleeper.asleep.load(Relaxed) && !*over {
            over = sleeper.condvar.wait(over).expect(POISONED);
        }
        if *over { Waking::Over } else { Waking::Woken }
    }

    /// Makes sure that `worker` sees the fiber just queued for it. True if it had to be woken.
    pub fn notify(&self, worker: usize) -> bool {
        fence(SeqCst);
        self.workers[worker].asleep.load(Relaxed) && self.wake_one(worker..worker + 1)
    }

    /// Lets a thread that need not be a worker wake fibers, with no stall declared meanwhile.
    ///
    /// A fiber that it has unparked and not yet queued is in no queue, and looks awake to a sender. Nor need the
    /// fiber expect an event: an alarm may ring after its wait has ended.
    pub fn visit(&self, wake: impl FnOnce()) {
        let guard = self.over.lock().expect(POISONED);
        self.visitors.fetch_add(1, Relaxed);
        drop(guard);
        wake();
        let guard = self.over.lock().expect(POISONED);
        self.visitors.fetch_sub(1, Relaxed);
        let all_sleep = self.sleepers() == self.workers.len();
        drop(guard);
        // The last of them may have had a stall to declare.
        if all_sleep {
            self.recruit();
        }
    }

    /// Wakes a worker, if one sleeps, so that it steals.
    pub fn recruit(&self) {
        self.wake_one(0..self.workers.len());
    }

    pub fn sleepers(&self) -> usize {
        self.sleepers.load(Relaxed)
    }

    /// Sends every worker home.
    pub fn finish(&self) {
        *self.over.lock().expect(POISONED) = true;
        self.workers.iter().for_each(|sleeper| sleeper.condvar.notify_one());
    }

    fn wake_one(&self, workers: std::ops::Range<usize>) -> bool {
        let guard = self.over.lock().expect(POISONED);
        let Some(sleeper) = self.workers[workers].iter().find(|sleeper| sleeper.asleep.load(Relaxed)) else {
            return false;
        };
        sleeper.asleep.store(false, Relaxed);
        self.sleepers.fetch_sub(1, Relaxed);
        drop(guard);
        sleeper.condvar.notify_one();
        true
    }
}
