//! Runs small fibers through the public API.

use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Duration;

use crate::run::run_on;
use crate::{Config, Fiber, FiberSet, Interruption, Policy, Seeded, Stall, StopCause, Stopped, Tasks, run};

struct Closure<F>(Vec<AtomicUsize>, F);

impl<F: Fn(&Fiber, &AtomicUsize) + Sync> Tasks for Closure<F> {
    fn run(&self, fiber: &Fiber) {
        self.1(fiber, &self.0[fiber.position()]);
    }

    fn limit(&self, index: usize) -> &AtomicUsize {
        &self.0[index]
    }
}

fn config<'a>(fibers: usize, workers: usize) -> Config<'a> {
    Config {
        fibers,
        workers,
        largest_frame: 0,
        timeout: None,
        interrupt: None,
        network: None,
        profile: None,
        policy: None,
        latecomers: None,
        keeps_latecomers: false,
    }
}

fn launch(config: Config, body: impl Fn(&Fiber, &AtomicUsize) + Sync) -> Option<StopCause> {
    let limits = (0..config.fibers).map(|_| AtomicUsize::new(0)).collect();
    run(config, &Closure(limits, body)).unwrap()
}

/// What a compiled prologue does.
fn poll(fiber: &Fiber, limit: &AtomicUsize) -> Result<(), Interruption> {
    let marker = 0;
    let stack_pointer = std::ptr::from_ref(std::hint::black_box(&marker)) as usize;
    if stack_pointer < limit.load(SeqCst) { fiber.poll(stack_pointer, || ()) } else { Ok(()) }
}

#[test]
fn a_token_goes_round_a_ring() {
    for (fibers, workers) in [(1, 1), (2, 2), (7, 2), (7, 8), (3000, 2)] {
        let token = AtomicUsize::new(0);
        let cause = launch(config(fibers, workers), |fiber, _| {
            for lap in 0..3 {
                fiber.wait(|| (token.load(SeqCst) == lap * fibers + fiber.position()).then_some(())).unwrap();
                token.fetch_add(1, SeqCst);
                fiber.wake([(fiber.position() + 1) % fibers]);
            }
        });
        assert_eq!((cause, token.into_inner()), (None, 3 * fibers));
    }
}

#[test]
#[should_panic(expected = "on a fiber")]
fn a_panic_is_passed_on() {
    launch(config(2, 2), |fiber, _| fiber.on_worker_stack(|| panic!("on a fiber")));
}

#[test]
fn a_large_set_is_woken_by_all_workers() {
    struct Reversed(usize);
    impl FiberSet for Reversed {
        fn len(&self) -> usize {
            self.0
        }

        fn get(&self, member: usize) -> usize {
            self.0 - 1 - member
        }
    }
    for (fibers, workers) in [(1500, 1), (1500, 2), (1500, 7), (128, 64)] {
        let (all, arrived) = (Arc::new(Reversed(fibers)), AtomicUsize::new(0));
        let cause = launch(config(fibers, workers), |fiber, _| {
            for round in 1..=3 {
                if arrived.fetch_add(1, SeqCst) + 1 == round * fibers {
                    fiber.wake_all(&all);
                }
                fiber.wait(|| (arrived.load(SeqCst) >= round * fibers).then_some(())).unwrap();
            }
        });
        assert_eq!(cause, None);
    }
}

#[test]
fn a_stencil_on_64_workers_is_never_gathered_on_a_few() {
    const FIBERS: usize = 128;
    const STEPS: usize = 100;
    /// Never inlined, since it reads a thread-local.
    #[inline(never)]
    fn worker() -> ThreadId {
        thread::current().id()
    }
    for huddles in [false, true] {
        let steps = [const { AtomicUsize::new(0) }; FIBERS];
        let ran = Mutex::new(HashMap::<ThreadId, usize>::new());
        let stencil = |fiber: &Fiber, _: &AtomicUsize| {
            let (own, pool) = (fiber.position(), fiber.scheduler().0);
            let neighbors = [(own + 1) % FIBERS, (own + FIBERS - 1) % FIBERS];
            for step in 1..=STEPS {
                if huddles {
                    pool.pair(pool.home(own)).huddle.set(true);
                }
                fiber.count_operation();
                *ran.lock().unwrap().entry(worker()).or_default() += 1;
                steps[own].store(step, SeqCst);
                fiber.wake(neighbors);
                fiber
                    .wait(|| neighbors.iter().all(|&other| steps[other].load(SeqCst) >= step).then_some(()))
                    .unwrap();
            }
        };
        let limits = (0..FIBERS).map(|_| AtomicUsize::new(0)).collect();
        assert_eq!(run_on(64, config(FIBERS, 64), &Closure(limits, stencil)).unwrap(), None);
        // Huddles alone leave each of 32 workers a 32nd of the steps. The margin is for thieves.
        let ran = ran.into_inner().unwrap();
        assert!(ran.len() >= 32 && ran.values().all(|&steps| steps <= FIBERS * STEPS / 8), "{ran:?}");
    }
}

#[test]
fn a_long_turn_ends_where_other_workers_could_use_its_results() {
    // Fibers 0 and 1 share a worker. Nobody steals from it, since the others keep theirs until 0 is done.
    for (workers, bytes, gives_way) in [(3, 1 << 20, true), (3, 100, false), (1, 1 << 20, false)] {
        let (has_run, outcome) = (AtomicBool::new(false), OnceLock::new());
        let body = |fiber: &Fiber, _: &AtomicUsize| match fiber.position() {
            0 => {
                fiber.count_bytes(bytes);
                fiber.share_worker();
                outcome.get_or_init(|| has_run.load(SeqCst));
            }
            1 => has_run.store(true, SeqCst),
            _ => _ = outcome.wait(),
        };
        let limits = (0..6).map(|_| AtomicUsize::new(0)).collect();
        assert_eq!(run_on(3, config(6, workers), &Closure(limits, body)).unwrap(), None);
        assert_eq!(outcome.get(), Some(&gives_way));
    }
}

#[test]
fn a_deadlock_stops_every_waiter() {
    for workers in [1, 2, 5] {
        let stopped = AtomicUsize::new(0);
        let cause = launch(config(5, workers), |fiber, _| {
            if fiber.position() > 0 && fiber.wait(|| None::<()>) == Err(Stopped) {
                stopped.fetch_add(1, SeqCst);
            }
        });
        assert_eq!((cause, stopped.into_inner()), (Some(StopCause::Deadlock), 4));
    }
}

#[test]
fn a_wait_by_choice_hears_of_each_round_before_a_deadlock() {
    for (workers, gives_up_at) in [(1, Some(Stall::Certain)), (2, Some(Stall::Final)), (3, None)] {
        let (heard, is_done) = (Mutex::new(Vec::new()), AtomicBool::new(false));
        let cause = launch(config(3, workers), |fiber, _| {
            if fiber.position() > 0 {
                _ = fiber.wait(|| is_done.load(SeqCst).then_some(()));
                return;
            }
            let result = fiber.wait_by_choice(|stall| {
                heard.lock().unwrap().extend(stall.filter(|&stall| stall >= Stall::Certain));
                stall.filter(|&stall| Some(stall) == gives_up_at)
            });
            is_done.store(result.is_ok(), SeqCst);
            fiber.wake(1..3);
        });
        let mut rounds = vec![Stall::Certain, Stall::Repeated, Stall::Final];
        rounds.retain(|&round| round <= gives_up_at.unwrap_or(Stall::Final));
        assert_eq!(heard.into_inner().unwrap(), rounds);
        assert_eq!(cause, gives_up_at.is_none().then_some(StopCause::Deadlock));
    }
}

#[test]
fn sleeping_and_blocking_are_no_deadlock_and_stall_nobody() {
    let (sender, receiver) = std::sync::mpsc::channel();
    let receiver = Mutex::new(Some(receiver));
    let cause = launch(config(2, 1), |fiber, _| {
        if fiber.position() == 0 {
            let receiver = receiver.lock().unwrap().take().unwrap();
            assert_eq!(fiber.unblock(move || Ok(receiver.recv()), || ()).unwrap().unwrap(), Ok(7));
        } else {
            assert_eq!(fiber.wait_for(Duration::from_millis(2), || None::<()>), Ok(None));
            sender.send(7).unwrap();
        }
    });
    assert_eq!(cause, None);
}

#[test]
fn a_busy_fiber_is_preempted() {
    let flag = AtomicBool::new(false);
    let cause = launch(config(2, 1), |fiber, limit| {
        flag.fetch_or(fiber.position() == 1, SeqCst);
        while !flag.load(SeqCst) {
            poll(fiber, limit).unwrap();
        }
    });
    assert_eq!(cause, None);
}

#[test]
fn endless_loops_end_with_the_run() {
    let spin = |fiber: &Fiber, limit: &AtomicUsize| while poll(fiber, limit).is_ok() {};
    let timeout = Some(Duration::from_millis(1));
    assert_eq!(launch(Config { timeout, ..config(3, 2) }, spin), Some(StopCause::Timeout));
    let interrupt = Some(&AtomicBool::new(true));
    assert_eq!(launch(Config { interrupt, ..config(3, 2) }, spin), Some(StopCause::Interrupt));
    let fail =
        |fiber: &Fiber, limit: &_| if fiber.position() == 2 { fiber.wind_down() } else { spin(fiber, limit) };
    assert_eq!(launch(config(3, 2), fail), Some(StopCause::Asked));
}

#[test]
fn endless_recursion_meets_the_limit() {
    fn descend(fiber: &Fiber, limit: &AtomicUsize) -> Interruption {
        poll(fiber, limit).err().unwrap_or_else(|| std::hint::black_box(descend(fiber, limit)))
    }
    launch(config(2, 2), |fiber, limit| assert_eq!(descend(fiber, limit), Interruption::StackOverflow));
}

#[test]
fn a_seed_fixes_the_schedule() {
    let order = |seed| {
        let mut policy: Box<dyn Policy> = Box::new(Seeded::new(seed));
        let order = Mutex::new(Vec::new());
        launch(Config { policy: Some(&mut policy), ..config(4, 4) }, |fiber, limit| {
            for _ in 0..5 {
                order.lock().unwrap().push(fiber.position());
                (0..700).for_each(|_| poll(fiber, limit).unwrap());
            }
        });
        order.into_inner().unwrap()
    };
    assert_eq!(order(1), order(1));
    assert_ne!(order(1), order(2));
}

#[test]
fn fibers_that_share_stacks_keep_their_frames() {
    fn descend(fiber: &Fiber, depth: usize) {
        let marks = std::hint::black_box([fiber.position() + depth; 5]);
        fiber.yield_now().unwrap();
        if depth > 0 {
            descend(fiber, depth - 1);
        }
        assert_eq!(*std::hint::black_box(&marks), [fiber.position() + depth; 5]);
    }
    assert_eq!(
        launch(config(crate::stacks::MOST_STACKS + 1, 3), |fiber, _| descend(fiber, fiber.position() % 4)),
        None
    );
}
