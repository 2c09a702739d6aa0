//! Checks parking, sleeping and stalls with loom, under every interleaving that has a few preemptions.

#![allow(clippy::duplicate_mod, dead_code, reason = "the modules are compiled again, on loom's primitives")]

use loom::sync;
use loom::sync::Arc;
use loom::sync::atomic::AtomicBool;
use loom::sync::atomic::Ordering::Relaxed;
use loom::thread;

#[path = "idle.rs"]
mod idle;
#[path = "park.rs"]
mod park;
#[path = "stall.rs"]
mod stall;

use idle::{Idle, Waking};
use park::Parking;
use stall::{Stall, Stalls};

fn check(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(test);
}

/// Says whether the fiber was queued.
fn wake(parking: &Parking) -> bool {
    let mut is_queued = false;
    park::wake_each([(0, parking)].into_iter(), |_| is_queued = true);
    is_queued
}

#[test]
fn a_fiber_that_parks_is_queued_exactly_once() {
    check(2, || {
        let shared = Arc::new((Parking::default(), AtomicBool::new(false)));
        let wakers = [(); 2].map(|()| {
            let shared = shared.clone();
            thread::spawn(move || {
                shared.1.store(true, Relaxed);
                wake(&shared.0)
            })
        });
        let (parking, ready) = &*shared;
        parking.prepare();
        let parked = if ready.load(Relaxed) {
            parking.cancel();
            false
        } else {
            parking.commit()
        };
        let queued = wakers.into_iter().map(|waker| usize::from(waker.join().unwrap())).sum::<usize>();
        assert_eq!(queued, usize::from(parked));
    });
}

#[test]
fn workers_stall_only_after_all_work_is_done() {
    fn work((idle, queued): &(Idle, AtomicBool), worker: usize) -> bool {
        loop {
            if worker == 1 && queued.load(Relaxed) {
                queued.store(false, Relaxed);
            }
            match idle.sleep(worker, || worker == 1 && queued.load(Relaxed)) {
                Waking::Woken => {}
                Waking::Over => return false,
                Waking::Stalled => {
                    assert!(!queued.load(Relaxed), "a deadlock was declared with a fiber in a queue");
                    idle.finish();
                    return true;
                }
            }
        }
    }
    check(3, || {
        let shared = Arc::new((Idle::new(2), AtomicBool::new(false)));
        let theirs = shared.clone();
        let other = thread::spawn(move || work(&theirs, 1));
        shared.1.store(true, Relaxed);
        shared.0.notify(1);
        assert_ne!(work(&shared, 0), other.join().unwrap());
    });
}

#[test]
fn a_late_alarm_neither_fakes_a_stall_nor_hides_one() {
    check(3, || {
        let shared = Arc::new((Idle::new(1), Parking::default(), AtomicBool::new(false)));
        let (idle, parking, queued) = &*shared;
        parking.prepare();
        assert!(parking.commit());
        let theirs = shared.clone();
        let monitor = thread::spawn(move || {
            let (idle, parking, queued) = &*theirs;
            idle.visit(|| {
                if parking.wake() {
                    queued.store(true, Relaxed);
                    idle.notify(0);
                }
            });
        });
        let mut has_run = parking.wake();
        while idle.sleep(0, || queued.load(Relaxed)) == Waking::Woken {
            has_run |= queued.swap(false, Relaxed);
        }
        assert!(has_run, "a deadlock was declared with a fiber on its way to a queue");
        monitor.join().unwrap();
    });
}

#[test]
fn recruiting_from_outside_neither_fakes_a_stall_nor_hides_one() {
    fn work((idle, busy): &(Idle, [AtomicBool; 2]), worker: usize) -> bool {
        busy[worker].store(false, Relaxed);
        loop {
            match idle.sleep(worker, || false) {
                Waking::Woken => {}
                Waking::Over => return false,
                Waking::Stalled => {
                    assert!(!busy[1 - worker].load(Relaxed), "a stall was declared while a worker was busy");
                    idle.finish();
                    return true;
                }
            }
        }
    }
    check(2, || {
        let shared = Arc::new((Idle::new(2), [true; 2].map(AtomicBool::new)));
        let workers = [0, 1].map(|worker| {
            let shared = shared.clone();
            thread::spawn(move || work(&shared, worker))
        });
        shared.0.recruit(1);
        assert!(workers.map(|worker| worker.join().unwrap()).contains(&true));
    });
}

#[test]
fn no_stall_is_declared_while_an_event_is_expected() {
    check(3, || {
        let shared = Arc::new((Idle::new(1), AtomicBool::new(false)));
        let (idle, queued) = &*shared;
        let theirs = shared.clone();
        let monitor = thread::spawn(move || {
            theirs.0.visit(|| {
                theirs.1.store(true, Relaxed);
                theirs.0.notify(0);
            });
        });
        idle.expect_event(|| {
            while !queued.load(Relaxed) {
                assert_eq!(idle.sleep(0, || queued.load(Relaxed)), Waking::Woken);
            }
        });
        while idle.sleep(0, || false) == Waking::Woken {}
        monitor.join().unwrap();
    });
}

#[test]
fn a_suspicion_neither_hides_a_certain_stall_nor_outlasts_the_wait() {
    check(3, || {
        let shared = Arc::new((Stalls::new(1, 1), Parking::default()));
        let (stalls, parking) = &*shared;
        stalls.listen(0);
        let theirs = shared.clone();
        let monitor = thread::spawn(move || {
            let listeners = theirs.0.announce(Stall::Likely);
            !listeners.is_empty() && wake(&theirs.1)
        });
        parking.prepare();
        let parked = stalls.hear(0).is_none() && parking.commit();
        for round in [Stall::Certain, Stall::Repeated, Stall::Final] {
            assert_eq!(stalls.announce_next_round(), Some(vec![0]));
            assert_eq!(stalls.hear(0), Some(round));
        }
        assert_eq!(stalls.announce_next_round(), None);
        if !parked {
            stalls.leave(0);
        }
        assert_eq!(monitor.join().unwrap(), parked, "a parked listener has to be woken");
        assert_eq!(stalls.announce(Stall::Likely).is_empty(), !parked);
    });
}

#[test]
fn listeners_that_leave_together_begin_the_rounds_again() {
    check(3, || {
        let stalls = Arc::new(Stalls::new(3, 2));
        (0..3).for_each(|fiber| stalls.listen(fiber));
        assert_eq!(stalls.announce_next_round(), Some(vec![0, 1, 2]));
        let theirs = stalls.clone();
        let other = thread::spawn(move || theirs.leave(2));
        stalls.leave(0);
        assert!(stalls.has_listeners());
        other.join().unwrap();
        assert_eq!((stalls.hear(1), stalls.announce_next_round()), (Some(Stall::Certain), Some(vec![1])));
        assert_eq!((stalls.hear(1), stalls.departures()), (Some(Stall::Certain), 2));
        stalls.leave(1);
        assert!(!stalls.has_listeners());
    });
}
