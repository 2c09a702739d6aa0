//! Checks the lock of one target under every interleaving, with loom.

#![allow(clippy::duplicate_mod, dead_code, reason = "the module is compiled again, on loom's primitives")]

use loom::cell::UnsafeCell;
use loom::sync::{Arc, atomic as sync};
use loom::thread;
use spmd_comm::transport::{Lock, LockRequest};

#[path = "queue.rs"]
mod queue;

use queue::{LockQueue, LockStep};

#[test]
fn a_reader_that_comes_after_a_writer_has_queued_sees_its_write() {
    for reading in [Lock::Shared(0), Lock::All] {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(2);
        model.check(move || {
            let words: Vec<_> = (0..LockQueue::words(2)).map(|_| sync::AtomicU64::new(0)).collect();
            let shared = Arc::new((words, UnsafeCell::new(false)));
            let (queue, written) = (LockQueue::new(&shared.0, 0), &shared.1);
            let writer = join(queue, 1, Lock::Exclusive(0));
            let theirs = shared.clone();
            let other = thread::spawn(move || {
                hold(LockQueue::new(&theirs.0, 0), writer, || {
                    // SAFETY: loom fails an access that is not ordered with every other write.
                    theirs.1.with_mut(|flag| unsafe { *flag = true })
                });
            });
            if queue.step(LockStep::Take { request: LockRequest::newcomer(0, reading), overtakes: true }) == 1
            {
                written.with(drop);
                queue.step(LockStep::Release(reading));
            }
            // SAFETY: as for the write.
            hold(queue, join(queue, 0, reading), || assert!(written.with(|flag| unsafe { *flag })));
            other.join().unwrap();
        });
    }
}

fn join(queue: LockQueue, member: usize, lock: Lock) -> LockRequest {
    let request = LockRequest { ticket: queue.step(LockStep::Draw { holds_exclusive: false }), member, lock };
    queue.step(LockStep::Join(request));
    request
}

fn hold(queue: LockQueue, request: LockRequest, access: impl FnOnce()) {
    while queue.step(LockStep::Take { request, overtakes: false }) == 0 {
        thread::yield_now();
    }
    queue.step(LockStep::Leave(request));
    access();
    queue.step(LockStep::Release(request.lock));
}
