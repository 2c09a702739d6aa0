//! Checks the inbox, the two ways of meeting and the locks under every interleaving, with loom.

#![allow(clippy::duplicate_mod, dead_code, reason = "the modules are compiled again, on loom's primitives")]

use loom::sync::Arc;
use loom::thread;

use crate::WorldRank;
use crate::transport::{Lock, LockRequest};

#[path = "board.rs"]
mod board;
#[path = "inbox.rs"]
mod inbox;
#[path = "locks.rs"]
mod locks;
#[path = "round.rs"]
mod round;

mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::{Mutex, atomic};
    pub use loom::thread::yield_now;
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
        let (inbox, mut reader) = inbox::Inbox::new(1);
        let inbox = Arc::new(inbox);
        let senders = [&[1, 2][..], &[10]].map(|items| {
            let inbox = inbox.clone();
            let send = move |&item: &u32| inbox.try_push(item).unwrap_or_else(|item| inbox.spill(item));
            thread::spawn(move || items.iter().for_each(send))
        });
        let mut received = Vec::new();
        inbox.drain(&mut reader, false, &mut |item| received.push(item));
        senders.into_iter().for_each(|sender| sender.join().unwrap());
        inbox.drain(&mut reader, true, &mut |item| received.push(item));
        assert!(matches!(received[..], [1, 2, 10] | [1, 10, 2] | [10, 1, 2]), "{received:?}");
    });
}

#[test]
fn a_round_has_one_combiner_and_can_be_used_again_at_once() {
    check(3, || {
        let combiners = pair(round::Round::<usize>::new(2), |round, member| {
            let meet = |turn: usize| {
                let combiner = round.arrive(member, turn * (member + 1)).map(|mut combiner| {
                    let sum = combiner.with(0, |given| *given) + combiner.with(1, |given| *given);
                    (0..2).for_each(|slot| combiner.with(slot, |answer| *answer = sum));
                    combiner.answer();
                });
                while !round.is_answered(member) {
                    thread::yield_now();
                }
                assert_eq!(round.take_answer(member), 3 * turn);
                usize::from(combiner.is_some())
            };
            [1, 2].map(meet)
        });
        assert_eq!([combiners[0][0] + combiners[1][0], combiners[0][1] + combiners[1][1]], [1, 1]);
    });
}

#[test]
fn someone_sees_a_board_fill_and_nobody_overwrites_it_too_soon() {
    check(2, || {
        let saw_it_full = pair(board::Board::new(2), |board, member| {
            [1, 2, 3].map(|count| {
                let turn = board.post(member, count, [count, member as u64]);
                let at_once = board.is_full(turn);
                while !board.is_full(turn) {
                    thread::yield_now();
                }
                assert!(board.all_have(turn, count));
                assert_eq!(board.words(1 - member, turn), [count, 1 - member as u64]);
                at_once
            })
        });
        assert!((0..3).all(|turn| saw_it_full[0][turn] || saw_it_full[1][turn]));
    });
}

#[test]
fn locks_are_granted_in_the_order_of_their_requests() {
    use Lock::*;
    check(0, || {
        let mut table = locks::Locks::default();
        assert!(table.try_take(LockRequest::newcomer(0, Exclusive(0))));
        let requests = [Shared(0), Shared(0), Exclusive(0), Shared(0), All, Exclusive(1)];
        for (member, lock) in (1..).zip(requests) {
            let waiter = locks::LockWaiter { rank: WorldRank(member as u32), granted: Default::default() };
            table.join(LockRequest::newcomer(member, lock), false, waiter);
        }
        let releases = [Exclusive(0), Shared(0), Shared(0), Exclusive(0), All];
        let granted = releases.map(|lock| Vec::from_iter(table.release(lock).iter().map(|rank| rank.0)));
        assert_eq!(granted, [&[1, 2][..], &[], &[3], &[4, 5], &[6]]);
    });
}

#[test]
fn a_lock_is_granted_once_whether_in_turn_or_out_of_it() {
    use sync::atomic::{AtomicBool, Ordering::SeqCst};
    for reading in [Lock::Shared(0), Lock::All] {
        check(2, move || {
            let shared = Arc::new((sync::Mutex::new(locks::Locks::default()), sync::UnsafeCell::new(0)));
            let hold = |member: usize, lock: Lock| {
                let shared = shared.clone();
                thread::spawn(move || {
                    let (table, data) = (|| shared.0.lock().unwrap(), &shared.1);
                    let granted = std::sync::Arc::new(AtomicBool::new(false));
                    let waiter =
                        locks::LockWaiter { rank: WorldRank(member as u32), granted: granted.clone() };
                    let request = table().join(LockRequest::newcomer(member, lock), false, waiter);
                    if !lock.is_exclusive() {
                        table().overtake(request);
                    }
                    while !granted.load(SeqCst) {
                        thread::yield_now();
                    }
                    // loom fails an access that is not ordered with every write.
                    if lock.is_exclusive() {
                        data.with_mut(drop)
                    } else {
                        data.with(drop)
                    }
                    table().release(lock);
                })
            };
            assert!(shared.0.lock().unwrap().try_take(LockRequest::newcomer(0, reading)));
            let others = [hold(1, Lock::Exclusive(0)), hold(2, reading)];
            shared.1.with(drop);
            shared.0.lock().unwrap().release(reading);
            others.into_iter().for_each(|other| other.join().unwrap());
            assert!(shared.0.lock().unwrap().try_take(LockRequest::newcomer(0, Lock::Exclusive(0))));
        });
    }
}
