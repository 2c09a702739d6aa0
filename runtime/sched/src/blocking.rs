//! The threads that make blocking calls for fibers, so that a slow disk holds up no worker.
//!
//! They start as they are needed and end when they have long been idle. All runs of a process share them.

use std::collections::VecDeque;
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

/// Enough to keep a parallel file system busy. Further calls queue.
const MOST_THREADS: usize = 64;
const LONGEST_IDLE: Duration = Duration::from_secs(1);

/// It must not panic.
pub type Job = Box<dyn FnOnce() + Send>;

struct Threads {
    queue: VecDeque<Job>,
    count: usize,
    idle: usize,
}

static THREADS: Mutex<Threads> = Mutex::new(Threads { queue: VecDeque::new(), count: 0, idle: 0 });
static HAS_WORK: Condvar = Condvar::new();

/// If the system has no room for even one thread, the caller does the job.
pub fn submit(job: Job, stack_size: usize) {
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
    drop(threads);
    HAS_WORK.notify_one();
}

fn serve() {
    let mut threads = THREADS.lock();
    loop {
        while let Some(job) = threads.queue.pop_front() {
            MutexGuard::unlocked(&mut threads, job);
        }
        threads.idle += 1;
        let timed_out = HAS_WORK.wait_for(&mut threads, LONGEST_IDLE).timed_out();
        threads.idle -= 1;
        if timed_out && threads.queue.is_empty() {
            threads.count -= 1;
            return;
        }
    }
}
