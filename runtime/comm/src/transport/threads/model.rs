//! Checks the inbox, the round and the locks under every interleaving, with loom.

#![allow(clippy::duplicate_mod, dead_code, reason = "the modules are compiled again, on loom's primitives")]

use loom::sync::Arc;
use loom::sync::atomic::Ordering::SeqCst;
use loom::sync::atomic::fence;
use loom::thread;

use crate::WorldRank;
use crate::transport::{Lock, LockRequest};

#[path = "inbox.rs"]
mod inbox;
#[path = "lock_table.rs"]
mod lock_table;
#[path = "locks.rs"]
mod locks;
#[path = "round.rs"]
mod round;
#[path = "spin_lock.rs"]
mod spin_lock;

mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::hint::spin_loop;
    pub use loom::sync::{Mutex, MutexGuard, atomic};
    pub use loom::thread::yield_now;

    pub fn count_access() {}
}

fn check(preemptions: usize, scenario: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(scenario);
}

/// Runs member 0 on this thread and member 1 on another.
fn pair<S: Send + Sync + 'static, R: 'static>(shared: S, member: fn(&S, usize) -> R) -> [R; 2] {
    let shared = Arc::new(shared);
    let theirs = shared.clone();
    let other = thread::spawn(move || member(&theirs, 1));
    [member(&shared, 0), other.join().unwrap()]
}

#[test]
fn an_inbox_loses_nothing_and_keeps_each_senders_order() {
    check(2, || {
        let inbox = Arc::new(inbox::Inbox::new(1));
        let senders = [&[1, 2][..], &[10]].map(|items| {
            let inbox = inbox.clone();
            let send = move |&item: &u32| inbox.push(item);
            thread::spawn(move || items.iter().for_each(send))
        });
        let mut received = Vec::new();
        // SAFETY: only this thread reads.
        unsafe {
            inbox.drain(false, |item| received.push(item));
            received.extend(inbox.take_next_with(|item| Some(*item)));
            senders.into_iter().for_each(|sender| sender.join().unwrap());
            inbox.drain(true, |item| received.push(item));
        }
        assert!(matches!(received[..], [1, 2, 10] | [1, 10, 2] | [10, 1, 2]), "{received:?}");
    });
}

fn until(ready: impl Fn() -> bool) {
    while !ready() {
        thread::yield_now();
    }
}

#[test]
fn a_round_is_merged_once_released_once_and_can_be_used_again_at_once() {
    check(2, || {
        let counts = pair(round::Round::<usize>::new(2, true), |round, member| {
            [1, 2, 3].map(|count| {
                let mut turn = round.post(member, round::PostingHeader::default(), count * (member + 1));
                let merges = turn.climb(|block| block.take(0) + block.take(1)).is_some();
                until(|| turn.is_concluded());
                let (cells, mut releases) = (turn.conclusion(), false);
                assert_eq!(*cells.get(cells.top()), 3 * count);
                // SAFETY: all have left.
                cells.leave(|cells, _, _| releases = unsafe { cells.take(cells.top()) } == 3 * count);
                (merges, releases)
            })
        });
        assert!(counts[0].iter().zip(counts[1]).all(|(own, other)| own.0 != other.0 && own.1 != other.1));
    });
}

#[test]
fn someone_sees_a_board_fill_and_nobody_overwrites_it_too_soon() {
    check(2, || {
        let saw_it_full = pair(round::Round::<usize>::new(2, true), |round, member| {
            [1, 2, 3].map(|count| {
                let header = round::PostingHeader { digest: count as u64, ..Default::default() };
                let turn = round.post(member, header, count + member);
                fence(SeqCst);
                let at_once = turn.is_full();
                until(|| turn.is_full());
                assert!(!turn.header_of_all().is_mismatch);
                // SAFETY: the turn is full.
                assert_eq!(*unsafe { turn.posting(1 - member) }, count + 1 - member);
                at_once
            })
        });
        assert!((0..3).all(|turn| saw_it_full[0][turn] || saw_it_full[1][turn]));
    });
}

#[test]
fn a_spin_lock_has_one_holder() {
    check(3, || {
        pair((spin_lock::SpinLock::default(), Data::default()), |(lock, data), _| {
            let _guard = lock.lock();
            data.0.with_mut(drop);
        });
    });
}

/// loom fails an access that is not ordered with every write.
#[derive(Default)]
struct Data(sync::UnsafeCell<()>);

// SAFETY: that is what the tests check.
unsafe impl Sync for Data {}

#[test]
fn locks_are_granted_in_the_order_of_their_requests() {
    use Lock::*;
    check(0, || {
        let mut table = lock_table::LockTable::default();
        assert!(table.try_take(LockRequest::newcomer(0, Exclusive(0))));
        let requests = [Shared(0), Shared(0), Exclusive(0), Shared(0), All, Exclusive(1)];
        for (member, lock) in (1..).zip(requests) {
            let waiter =
                lock_table::LockWaiter { rank: WorldRank(member as u32), granted: Default::default() };
            table.join(LockRequest::newcomer(member, lock), false, waiter);
        }
        let releases = [Exclusive(0), Shared(0), Shared(0), Exclusive(0), All];
        let granted = releases.map(|lock| Vec::from_iter(table.release(lock).iter().map(|rank| rank.0)));
        assert_eq!(granted, [&[1, 2][..], &[], &[3], &[4, 5], &[6]]);
    });
}

#[test]
fn a_lock_is_granted_once_whether_by_its_word_in_turn_or_out_of_turn() {
    use Lock::*;
    for [first, second, third] in [
        [Shared(1), Exclusive(1), Shared(1)],
        [Exclusive(1), Shared(1), Exclusive(1)],
        [Shared(1), Exclusive(1), All],
        [All, Exclusive(1), All],
    ] {
        check(2, move || {
            let shared = Arc::new((locks::Locks::new(2), Data::default()));
            let use_and_release = |(locks, data): &(locks::Locks, Data), lock: Lock| {
                if lock.is_exclusive() {
                    data.0.with_mut(drop)
                } else {
                    data.0.with(drop)
                }
                locks.release(lock)
            };
            let hold = |member: usize, lock: Lock| {
                let shared = shared.clone();
                thread::spawn(move || {
                    let (locks, granted) =
                        (&shared.0, std::sync::Arc::new(sync::atomic::AtomicBool::new(false)));
                    if !locks.try_take(member, lock) {
                        let waiter = lock_table::LockWaiter {
                            rank: WorldRank(member as u32),
                            granted: granted.clone(),
                        };
                        let request =
                            locks.table(lock).join(LockRequest::newcomer(member, lock), false, waiter);
                        if !lock.is_exclusive() {
                            locks.table(lock).overtake(request);
                        }
                        until(|| granted.load(SeqCst));
                    }
                    use_and_release(&shared, lock);
                })
            };
            assert!(shared.0.try_take(0, first));
            let others = [hold(1, second), hold(2, third)];
            use_and_release(&shared, first);
            others.into_iter().for_each(|other| other.join().unwrap());
            assert!(shared.0.try_take(0, Exclusive(1)));
        });
    }
}
