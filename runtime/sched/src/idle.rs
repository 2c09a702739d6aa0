//! Puts workers to sleep and wakes them, and so knows exactly when nothing can happen any more.

use super::sync::atomic::Ordering::{Relaxed, SeqCst};
use super::sync::atomic::{AtomicBool, AtomicUsize, fence};
use super::sync::{Condvar, Mutex};

/// Which workers sleep. No lock is shared between two of them.
///
/// Whoever queues a fiber for a worker counts that worker as active before going on. So when a worker comes to sleep
/// and is all that is active, every queue is empty and will stay so.
pub struct Idle {
    /// The workers that are awake, the threads that are [visiting](Self::visit), and the [expected](Self::expect_event)
    /// events. It never falls to 0: the last worker reports the stall instead.
    active: Counter,
    /// Only a hint, which is read far more often than `active`.
    sleepers: Counter,
    is_over: AtomicBool,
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

#[repr(align(128))]
struct Counter(AtomicUsize);

#[derive(Default)]
#[repr(align(128))]
struct Sleeper {
    /// Whoever clears it has counted the worker as active again.
    asleep: AtomicBool,
    lock: Mutex<()>,
    condvar: Condvar,
}

const POISONED: &str = "nothing panics while it holds a sleeper's lock";

impl Idle {
    pub fn new(workers: usize) -> Idle {
        Idle {
            active: Counter(AtomicUsize::new(workers)),
            sleepers: Counter(AtomicUsize::new(0)),
            is_over: AtomicBool::new(false),
            workers: (0..workers).map(|_| Sleeper::default()).collect(),
        }
    }

    /// Sleeps, unless the worker `has_work`.
    pub fn sleep(&self, worker: usize, has_work: impl Fn() -> bool) -> Waking {
        let sleeper = &self.workers[worker];
        self.sleepers.0.fetch_add(1, Relaxed);
        sleeper.asleep.swap(true, SeqCst);
        // Pairs with the fence in `notify`: either we see the queued fiber, or its waker sees us asleep.
        fence(SeqCst);
        let early = match () {
            () if self.is_over.load(SeqCst) => Waking::Over,
            () if has_work() => Waking::Woken,
            () if !self.deactivate() => Waking::Stalled,
            () => return self.block(sleeper),
        };
        if self.claim(sleeper) {
            return early;
        }
        // Another thread has woken this worker meanwhile, so it is counted twice.
        self.active.0.fetch_sub(1, SeqCst);
        Waking::Woken
    }

    /// Makes sure that `worker` sees the fiber just queued for it. True if it had to be woken.
    pub fn notify(&self, worker: usize) -> bool {
        fence(SeqCst);
        self.wake(&self.workers[worker])
    }

    /// Wakes the sleeping worker that comes first from `near` on, so that it steals.
    pub fn recruit(&self, near: usize) {
        let (before, after) = self.workers.split_at(near);
        _ = after.iter().chain(before).any(|sleeper| self.wake(sleeper));
    }

    /// Lets a thread that need not be a worker wake fibers, with no stall declared meanwhile.
    ///
    /// A fiber that it has unparked and not yet queued is in no queue, and looks awake to a sender. Nor need the
    /// fiber expect an event: an alarm may ring after its wait has ended.
    pub fn visit(&self, wake: impl FnOnce()) {
        self.active.0.fetch_add(1, SeqCst);
        wake();
        self.leave();
    }

    /// Keeps a stall from being declared while a fiber `wait`s for a timer or a blocking call.
    pub fn expect_event<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.active.0.fetch_add(1, SeqCst);
        let result = wait();
        // The fiber's worker is active, so this is not the last.
        self.active.0.fetch_sub(1, SeqCst);
        result
    }

    /// Whether the calling worker is all that is active.
    pub fn is_alone(&self) -> bool {
        self.active.0.load(SeqCst) == 1
    }

    pub fn sleepers(&self) -> usize {
        self.sleepers.0.load(Relaxed)
    }

    /// Sends every worker home.
    pub fn finish(&self) {
        self.is_over.store(true, SeqCst);
        self.workers.iter().for_each(Sleeper::signal);
    }

    fn block(&self, sleeper: &Sleeper) -> Waking {
        let mut guard = sleeper.lock.lock().expect(POISONED);
        while !self.is_over.load(SeqCst) {
            if !sleeper.asleep.load(SeqCst) {
                return Waking::Woken;
            }
            guard = sleeper.condvar.wait(guard).expect(POISONED);
        }
        Waking::Over
    }

    fn wake(&self, sleeper: &Sleeper) -> bool {
        if !sleeper.asleep.load(Relaxed) {
            return false;
        }
        // Counting comes first, since the worker may be asleep again as soon as it is claimed.
        self.active.0.fetch_add(1, SeqCst);
        let is_claimed = self.claim(sleeper);
        if is_claimed {
            sleeper.signal()
        } else {
            self.leave()
        }
        is_claimed
    }

    /// Gives up a count that is not a worker's. The last one goes to a worker, which has a stall to declare.
    fn leave(&self) {
        let first = &self.workers[0];
        while !self.deactivate() {
            if self.claim(first) {
                return first.signal();
            }
        }
    }

    /// Fails for the last.
    fn deactivate(&self) -> bool {
        self.active.0.fetch_update(SeqCst, SeqCst, |active| (active > 1).then(|| active - 1)).is_ok()
    }

    fn claim(&self, sleeper: &Sleeper) -> bool {
        let was_asleep = sleeper.asleep.swap(false, SeqCst);
        if was_asleep {
            self.sleepers.0.fetch_sub(1, Relaxed);
        }
        was_asleep
    }
}

impl Sleeper {
    fn signal(&self) {
        drop(self.lock.lock().expect(POISONED));
        self.condvar.notify_one();
    }
}
