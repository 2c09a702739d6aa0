//! Checks the inbox and the two ways of meeting under every interleaving, with loom.

#![allow(clippy::duplicate_mod, dead_code, reason = "the modules are compiled again, on loom's primitives")]

use loom::sync::Arc;
use loom::thread;

#[path = "board.rs"]
mod board;
#[path = "inbox.rs"]
mod inbox;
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
            let send = move |&item: &u32| inbox.try_push(item).unwrap_or_else(|item| inbox.spill(item, 1));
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
fn a_round_has_one_chair_and_can_be_used_again_at_once() {
    check(3, || {
        let chairs = pair(round::Round::<usize>::new(2), |round, member| {
            let meet = |turn: usize| {
                let chair = round.arrive(member, turn * (member + 1)).map(|mut chair| {
                    let sum = chair.with(0, |given| *given) + chair.with(1, |given| *given);
                    (0..2).for_each(|seat| chair.with(seat, |answer| *answer = sum));
                    chair.answer();
                });
                while !round.is_answered(member) {
                    thread::yield_now();
                }
                assert_eq!(round.take_answer(member), 3 * turn);
                usize::from(chair.is_some())
            };
            [1, 2].map(meet)
        });
        assert_eq!([chairs[0][0] + chairs[1][0], chairs[0][1] + chairs[1][1]], [1, 1]);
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
