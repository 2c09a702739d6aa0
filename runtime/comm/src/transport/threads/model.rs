//! Checks the inbox, the round and the locks, and how a rank parks for them, under every interleaving, with loom.

#![allow(clippy::duplicate_mod, dead_code, reason = "the modules are compiled again, on loom's primitives")]

use loom::sync::Arc;
use loom::sync::atomic::Ordering::SeqCst;
use loom::thread;

use crate::WorldRank;
use crate::transport::{Lock, LockRequest};

#[path = "inbox.rs"]
mod inbox;
#[path = "lease.rs"]
mod lease;
#[path = "lock_table.rs"]
mod lock_table;
#[path = "locks.rs"]
mod locks;
#[path = "../../../../sched/src/park.rs"]
mod park;
#[path = "round.rs"]
mod round;
#[path = "spin_lock.rs"]
mod spin_lock;

mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::hint::spin_loop;
    pub use loom::sync::{Arc, Mutex, MutexGuard, atomic};
    pub use loom::thread::yield_now;

    pub fn count_access() {}
}

/// Three members then climb two levels.
const FAN: usize = 2;
/// The tables of two targets are then split after two releases.
const LEAST_MERGED: usize = 1;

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

/// Parks as a fiber and its worker do, unless it is `ready`, and says whether it has.
fn parks(parking: &park::Parking, ready: impl FnOnce() -> bool) -> bool {
    parking.prepare();
    if ready() {
        parking.cancel();
        return false;
    }
    parking.commit()
}

#[test]
fn a_rank_that_parks_for_a_message_is_queued_once_by_a_sender() {
    // The second message goes to the list, unless the first has been taken.
    for taken in [0, 1] {
        check(2, move || {
            let shared = Arc::new((inbox::Inbox::new(1), park::Parking::default()));
            let (inbox, parking) = &*shared;
            (0..taken).for_each(|item| inbox.push(item));
            let senders = [0, 1].map(|item| {
                let shared = shared.clone();
                thread::spawn(move || {
                    let mut queued = 0;
                    shared.0.push(item);
                    park::wake_each([(0, &shared.1)].into_iter(), |_| queued += 1);
                    queued
                })
            });
            let mut received = 0;
            let has_parked = parks(parking, || {
                if inbox.has_news() {
                    // SAFETY: only this thread reads.
                    unsafe { inbox.drain(false, |_| received += 1) };
                }
                received == taken + 2
            });
            let queued: usize = senders.into_iter().map(|sender| sender.join().unwrap()).sum();
            assert_eq!(queued, usize::from(has_parked));
        });
    }
}

#[test]
fn a_member_that_parks_at_a_board_is_queued_by_one_that_sees_it_full() {
    check(3, || {
        let shared = (round::Round::<usize>::new(2, true), [(); 2].map(|()| park::Parking::default()));
        let [first, second] = pair(shared, |(round, parking), member| {
            let (turn, mut queued) = (round.post(member, round::PostingHeader::default(), 0), false);
            if turn.is_full_after_fence() {
                park::wake_each_after_fence(parking.iter().enumerate(), |_| queued = true);
                return (false, queued);
            }
            (parks(&parking[member], || turn.is_full()), false)
        });
        assert_eq!((first.0, second.0), (second.1, first.1));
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
fn after_work_in_place_each_member_takes_its_own_posting_before_the_last_clears_all() {
    check(2, || {
        let clears = pair(round::Round::<usize>::new(2, true), |round, member| {
            [1, 2, 3].map(|count| {
                let mut turn = round.post(member, round::PostingHeader::default(), count * (member + 1));
                turn.climb(|block| block.get(0) + block.get(1));
                until(|| turn.is_concluded());
                let (cells, mut has_cleared) = (turn.conclusion(), false);
                assert_eq!(*cells.get(cells.top()), 3 * count);
                // SAFETY: only the merge has read another member's place.
                assert_eq!(unsafe { cells.take(member) }, count * (member + 1));
                cells.leave(|cells, _, _| {
                    // SAFETY: all have left.
                    let left = [0, 1, cells.top()].map(|place| unsafe { cells.take(place) });
                    has_cleared = left == [0, 0, 3 * count];
                });
                has_cleared
            })
        });
        assert!(clears[0].iter().zip(clears[1]).all(|(own, other)| *own != other));
    });
}

#[test]
fn three_members_merge_and_release_each_node_of_two_levels_once() {
    check(2, || {
        let round = Arc::new(round::Round::<usize>::new(3, false));
        let all = |step: fn(&round::Round<usize>, usize) -> usize| {
            let others = [1, 2].map(|member| {
                let round = round.clone();
                thread::spawn(move || step(&round, member))
            });
            step(&round, 0) + others.into_iter().map(|other| other.join().unwrap()).sum::<usize>()
        };
        let merges = all(|round, member| {
            let (mut turn, mut merges) =
                (round.post(member, round::PostingHeader::default(), 1 << member), 0);
            turn.climb(|block| {
                merges += 1;
                (0..block.children().len()).map(|child| block.take_child(child)).sum()
            });
            if turn.is_concluded() {
                let cells = turn.conclusion();
                assert_eq!(*cells.get(cells.top()), 7);
            }
            merges
        });
        assert_eq!(merges, 3);
        let released = all(|round, member| {
            let (turn, mut released) = (round.last_turn(member), 0);
            let cells = turn.conclusion();
            assert_eq!(*cells.get(cells.top()), 7);
            cells.leave(|cells, _, members| {
                // SAFETY: at the top, all have left.
                released += if members.len() == 3 { unsafe { cells.take(cells.top()) } } else { 100 };
            });
            released
        });
        assert_eq!(released, 207);
    });
}

#[test]
fn a_round_is_lent_again_only_once_all_have_left_it() {
    check(2, || {
        let spare = lease::SpareRounds::<usize>::new(2);
        let first = Arc::new(lease::Lease::new(&spare));
        // The members' own references to the first lease, and the second, which whoever comes first makes.
        let leases = [Some(first.clone()), Some(first), None].map(sync::Mutex::new);
        pair((spare, leases), |(spare, leases), member| {
            let meet = |lease: Arc<lease::Lease<usize>>, given: usize| {
                let mut turn = lease.round().post(member, round::PostingHeader::default(), given);
                turn.climb(|block| block.take(0) + block.take(1));
                until(|| lease.turn(member).is_concluded());
                let cells = turn.conclusion();
                assert_eq!(*cells.get(cells.top()), 2 * given);
            };
            let first = leases[member].lock().unwrap().take().unwrap();
            meet(first, 1);
            let second =
                leases[2].lock().unwrap().get_or_insert_with(|| Arc::new(lease::Lease::new(spare))).clone();
            meet(second, 2);
        });
    });
}

#[test]
fn someone_sees_a_board_fill_and_nobody_overwrites_it_too_soon() {
    check(2, || {
        let saw_it_full = pair(round::Round::<usize>::new(2, true), |round, member| {
            [1, 2, 3].map(|count| {
                let header = round::PostingHeader { digest: count as u64, ..Default::default() };
                let turn = round.post(member, header, count + member);
                let at_once = turn.is_full_after_fence();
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
fn locks_go_back_to_their_words_when_they_can() {
    use Lock::*;
    check(0, || {
        let locks = locks::Locks::new(2);
        let inflated = || [Shared(0), Shared(1), All].map(|lock| locks.is_inflated(lock));
        let take_and_release = |lock| assert!(locks.try_take(0, lock) && locks.release(lock).is_empty());
        take_and_release(All);
        assert_eq!(inflated(), [true, true, false]);
        assert!(locks.try_take(1, Exclusive(1)) && !locks.try_take(0, All));
        take_and_release(Shared(0));
        assert_eq!(inflated(), [true; 3]);
        take_and_release(Exclusive(0));
        assert_eq!(inflated(), [false, true, true]);
        assert!(!locks.try_take(0, Shared(1)) && locks.release(Exclusive(1)).is_empty());
        assert_eq!(inflated(), [false, false, true]);
    });
}

#[test]
fn a_lock_is_granted_once_whether_by_its_word_in_turn_or_out_of_turn() {
    use Lock::*;
    for (is_merged, [first, second, third]) in [
        (false, [Shared(1), Exclusive(1), Shared(1)]),
        (false, [Exclusive(1), Shared(1), Exclusive(1)]),
        (false, [Shared(1), Exclusive(1), All]),
        (false, [All, Exclusive(1), All]),
        (true, [All, Shared(1), Exclusive(1)]),
        (true, [Exclusive(1), Shared(1), Exclusive(1)]),
        (true, [Shared(1), Exclusive(1), All]),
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
            if is_merged {
                // The next release of a target then splits the tables, unless a `lock_all` is in the way.
                for lock in [All, Shared(0)] {
                    assert!(shared.0.try_take(0, lock) && shared.0.release(lock).is_empty());
                }
            }
            assert!(shared.0.try_take(0, first));
            let others = [hold(1, second), hold(2, third)];
            use_and_release(&shared, first);
            others.into_iter().for_each(|other| other.join().unwrap());
            assert!(shared.0.try_take(0, Exclusive(1)));
        });
    }
}
