//! Checks the locks with loom, under every interleaving that has a few preemptions.

use loom::sync::Arc;
use loom::sync::atomic::AtomicU64;
use loom::sync::atomic::Ordering::SeqCst;
use loom::thread;
use spmd_comm::transport::Lock;

use super::lock::{Ticket, WORDS, Words, try_lock, unlock};

#[derive(Default)]
struct ModelWords([[AtomicU64; WORDS]; 2]);

impl Words for ModelWords {
    fn fetch_add(&self, member: usize, word: usize, delta: u64) -> u64 {
        self.0[member][word].fetch_add(delta, SeqCst)
    }
}

fn take_in_turn(memory: &ModelWords, ticket: &Ticket) -> bool {
    ticket.distance(memory).requests == 0 && ticket.take(memory)
}

#[test]
fn locks_that_exclude_each_other_are_not_held_at_once() {
    for locks in [
        [Lock::Exclusive(1), Lock::Exclusive(1)],
        [Lock::Exclusive(1), Lock::Shared(1)],
        [Lock::Exclusive(1), Lock::All],
    ] {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(move || {
            let memory = Arc::new(ModelWords::default());
            let attempts = locks.map(|lock| {
                let memory = memory.clone();
                thread::spawn(move || {
                    let ticket = (!try_lock(&*memory, lock)).then(|| Ticket::draw(&*memory, lock, false));
                    ticket.filter(|ticket| !take_in_turn(&memory, ticket))
                })
            });
            let mut waiting = attempts.map(|attempt| attempt.join().unwrap());
            assert!(waiting.iter().any(Option::is_some), "both hold their locks");
            (0..2).filter(|&which| waiting[which].is_none()).for_each(|which| unlock(&*memory, locks[which]));
            // Each that waits has its turn in the end.
            for _ in 0..2 {
                for (ticket, lock) in waiting.iter_mut().zip(locks) {
                    if ticket.take_if(|ticket| take_in_turn(&memory, ticket)).is_some() {
                        unlock(&*memory, lock);
                    }
                }
            }
            assert!(waiting.iter().all(Option::is_none) && try_lock(&*memory, Lock::Exclusive(1)));
        });
    }
}

/// Each writer joins two queues, one after the other.
#[test]
fn the_queues_of_two_gates_form_no_cycle() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(|| {
        let memory = Arc::new(ModelWords::default());
        let draws = [Lock::Exclusive(1), Lock::All, Lock::Exclusive(1)].map(|lock| {
            let memory = memory.clone();
            thread::spawn(move || (Ticket::draw(&*memory, lock, false), lock))
        });
        let mut waiting = Vec::from(draws.map(|draw| draw.join().unwrap()));
        while !waiting.is_empty() {
            let due = waiting.iter().position(|(ticket, _)| take_in_turn(&memory, ticket));
            unlock(&*memory, waiting.remove(due.expect("each waits for another")).1);
        }
    });
}

#[test]
fn requests_are_granted_in_order() {
    loom::model(|| {
        for (reader, writer) in [
            (Lock::Shared(1), Lock::Exclusive(1)),
            (Lock::All, Lock::Exclusive(1)),
            (Lock::Exclusive(0), Lock::All),
        ] {
            let memory = ModelWords::default();
            assert!(try_lock(&memory, reader) && !try_lock(&memory, writer));
            let first = Ticket::draw(&memory, writer, false);
            assert!(!try_lock(&memory, reader));
            let second = Ticket::draw(&memory, reader, false);
            unlock(&memory, reader);
            assert!(
                !take_in_turn(&memory, &second)
                    && take_in_turn(&memory, &first)
                    && !take_in_turn(&memory, &second)
            );
            unlock(&memory, writer);
            assert!(take_in_turn(&memory, &second));
        }
    });
}
