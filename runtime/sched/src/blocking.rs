//! The threads that make blocking calls for fibers, so that a slow disk holds up no worker.
//!
//! They start as they are needed and end when they have long been idle. All runs of a process share them.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// Enough to keep a parallel file system busy. Further calls queue.
const MOST_THREADS: usize = 64;
const LONGEST_IDLE: Duration = Duration::from_secs(1);
/// How long one thread keeps looking for the next job. Waking a core that has gone idle takes longer than a small access.
const LOOKOUT: Duration = Duration::from_micros(100);

/// It must not panic.
pub type BlockingCall = Box<dyn FnOnce() + Send>;

struct PoolState {
    queue: VecDeque<BlockingCall>,
    count: usize,
    idle: usize,
    /// Whether one of the idle ones is awake.
    has_lookout: bool,
}

static THREADS: Mutex<PoolState> =
    Mutex::new(PoolState { queue: VecDeque::new(), count: 0, idle: 0, has_lookout: false });
static HAS_WORK: Condvar = Condvar::new();

/// If the system has no room for even one thread, the caller does the job.
pub fn submit(job: BlockingCall, stack_size: usize) {
    let mut threads = THREADS.lock();
    if threads.queue.len() >= threads.idle && threads.count < MOST_THREADS {
        let started = thread::Builder::new().name("blocking".into()).stack_size(stack_size).spawn(serve);
        threads.count += usize::from(started.is_ok());
    }
    if threads.count == 0 {
        drop(threads);
        return job();
    }
    threads.queue.push_back(job);
    if threads.queue.len() > usize::from(threads.has_lookout) {
        drop(threads);
        HAS_WORK.notify_one();
    }
}

fn serve() {
    let mut threads = THREADS.lock();
    loop {
        while let Some(job) = threads.queue.pop_front() {
            MutexGuard::unlocked(&mut threads, job);
        }
        threads.idle += 1;
        if !threads.has_lookout {
            look_out(&mut threads);
        }
        let timed_out = threads.queue.is_empty() && HAS_WORK.wait_for(&mut threads, LONGEST_IDLE).timed_out();
        threads.idle -= 1;
        if timed_out && threads.queue.is_empty() {
            threads.count -= 1;
            return;
        }
    }
}

/// Returns when there is a job, or after [`LOOKOUT`]. Any other thread that wants the core gets it meanwhile.
fn look_out(threads: &mut MutexGuard<PoolState>) {
    let began = Instant::now();
    threads.has_lookout = true;
    while threads.queue.is_empty() && began.elapsed() < LOOKOUT {
        MutexGuard::unlocked(threads, thread::yield_now);
    }
    threads.has_lookout = false;
}
