//! The loop of a worker thread: find a fiber, run it until it switches back, and file it.

use std::any::Any;
use std::cell::{Cell, RefCell, UnsafeCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{hint, iter, thread};

use corosensei::{Coroutine, CoroutineResult};
use crossbeam_deque::{Steal, Worker as Queue};
use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, MutexGuard};

use crate::huddle::{HuddleTuner, MOST_FIBERS, OPERATIONS_PER_LOOK};
use crate::idle::Waking;
use crate::pool::{NOBODY, Phase, Pool};
use crate::stacks::{Stack, Stacks};
use crate::{Cause, Choice, Fiber, Policy, Stall, Tasks};

/// How long a worker looks for work before it sleeps: several times what waking it again would take.
const SEARCH: Duration = Duration::from_micros(300);
/// How often it looks in its own inbox between attempts to steal, which disturb the other workers.
const LOOKS: usize = 64;
/// Under a policy, the turns for each fiber after which a wait by choice is first taken to have stalled the run.
const TURNS_TO_STALL: usize = 64;

/// What the workers of one run borrow.
pub struct Workers<'a> {
    pool: &'a Arc<Pool>,
    stacks: &'a Stacks,
    tasks: &'a dyn Tasks,
    /// Empty before a fiber's start and after its end.
    coroutines: Box<[CachePadded<FiberSlot>]>,
    /// Whether the workers may begin.
    gate: Mutex<bool>,
    panic: OnceLock<Mutex<Box<dyn Any + Send>>>,
}

/// The side of a worker that only its own thread sees, and so the fiber that it is running.
pub struct Worker<'a> {
    index: usize,
    pool: &'a Pool,
    queue: Queue<usize>,
    policy: Option<RefCell<&'a mut dyn Policy>>,
    /// Only the first worker has one, and only where a huddle may pay.
    tuner: Option<RefCell<HuddleTuner>>,
    /// The huddle's moves that this worker's queue has followed.
    moves: Cell<usize>,
    /// Under a policy: the turns for which some fiber has been waiting by choice, and the stalls that turns have announced.
    turns: Cell<usize>,
    stalls: Cell<usize>,
}

/// Why a fiber switches back to its worker.
pub enum Switch {
    Yield,
    Park,
    /// The fiber ends without returning.
    Exit,
}

/// A fiber is told at each resumption which worker it is on.
pub type Resumption = *const Worker<'static>;

#[derive(Default)]
struct FiberSlot(UnsafeCell<Option<Coroutine<Resumption, Switch, (), Stack>>>);

// SAFETY: a fiber's index is in at most one queue or worker at a time, and only that worker touches its slot.
// `Tasks::run` is told to keep nothing on its stack that is tied to a thread.
unsafe impl Sync for FiberSlot {}

impl<'a> Workers<'a> {
    pub fn new(pool: &'a Arc<Pool>, stacks: &'a Stacks, tasks: &'a dyn Tasks) -> Workers<'a> {
        let coroutines = pool.parking.iter().map(|_| CachePadded::default()).collect();
        Workers { pool, stacks, tasks, coroutines, gate: Mutex::new(false), panic: OnceLock::new() }
    }

    /// Holds the workers back. If the guard is dropped and not given to `open_gate`, they do nothing.
    pub fn close_gate(&self) -> MutexGuard<'_, bool> {
        self.gate.lock()
    }

    pub fn open_gate(mut gate: MutexGuard<bool>) {
        *gate = true;
    }

    /// Runs fibers until all have ended.
    pub fn work(&self, index: usize, queue: Queue<usize>, policy: Option<&mut Box<dyn Policy>>) {
        if !*self.gate.lock() {
            return;
        }
        let policy = policy.map(|policy| RefCell::new(&mut **policy as &mut dyn Policy));
        let tunes = index == 0 && self.pool.spins && self.pool.parking.len() <= MOST_FIBERS;
        let tuner = tunes.then(|| RefCell::new(HuddleTuner::new(Instant::now())));
        let (moves, turns, stalls) = Default::default();
        let worker = Worker { index, pool: self.pool, queue, policy, tuner, moves, turns, stalls };
        let running = &self.pool.workers[index].running;
        while let Some(fiber) = worker.next() {
            running.store(fiber, Relaxed);
            let switch = self.resume(fiber, &worker);
            running.store(NOBODY, Relaxed);
            match switch {
                Switch::Exit => self.pool.retire(fiber),
                Switch::Park if self.pool.parking[fiber].commit() => {}
                Switch::Park => worker.queue.push(fiber),
                Switch::Yield => {
                    // Those woken during its turn go first.
                    worker.empty_inbox();
                    worker.enqueue(fiber);
                }
            }
        }
    }

    pub fn into_panic(self) -> Option<Box<dyn Any + Send>> {
        self.panic.into_inner().map(Mutex::into_inner)
    }

    fn resume(&self, index: usize, worker: &Worker) -> Switch {
        // SAFETY: this worker took the fiber from a queue, so the slot is its alone.
        let slot = unsafe { &mut *self.coroutines[index].0.get() };
        if slot.is_none() && self.pool.has_reached(Phase::Halted) {
            return Switch::Exit;
        }
        let coroutine = slot.get_or_insert_with(|| {
            let stack = self.stacks.take(index);
            let (limit, pool, tasks) = (stack.limit, self.pool, self.tasks);
            let body = move |yielder: &_, worker| Fiber::live(index, limit, pool, tasks, yielder, worker);
            // SAFETY: the workers go on until every coroutine has ended, and what they borrow outlives them.
            unsafe { Coroutine::with_stack_unchecked(stack, body) }
        });
        match catch_unwind(AssertUnwindSafe(|| coroutine.resume(std::ptr::from_ref(worker).cast()))) {
            // SAFETY: whoever calls `Fiber::exit` promises that no frame needs to be dropped.
            Ok(CoroutineResult::Yield(Switch::Exit)) => unsafe { coroutine.force_reset() },
            Ok(CoroutineResult::Yield(switch)) => return switch,
            Ok(CoroutineResult::Return(())) => {}
            Err(payload) => {
                self.panic.get_or_init(|| Mutex::new(payload));
                self.pool.stop(Cause::Asked, Phase::Halted);
            }
        }
        *slot = None;
        Switch::Exit
    }
}

impl Worker<'_> {
    /// Queues a fiber that the caller has just taken out of the parked state.
    ///
    /// Never inlined: the queues use a thread-local, whose address must not be kept across a fiber's switch.
    #[inline(never)]
    pub fn admit(&self, fiber: usize) {
        if self.pool.home(fiber) == self.index { self.enqueue(fiber) } else { self.pool.send_home(fiber) }
    }

    /// Roughly how many fibers wait for this worker. It is 0 only if none does, and the running one may stay.
    pub fn rivals(&self) -> usize {
        self.queue.len() + usize::from(!self.pool.workers[self.index].inbox.is_empty() || self.has_to_move())
    }

    #[inline]
    pub fn count_operation(&self) {
        let operations = &self.pool.workers[self.index].operations;
        let count = operations.load(Relaxed) + 1;
        operations.store(count, Relaxed);
        if count.is_multiple_of(OPERATIONS_PER_LOOK)
            && let Some(tuner) = &self.tuner
        {
            let huddle = &self.pool.huddle;
            huddle.set(tuner.borrow_mut().decide(Instant::now(), huddle.is_on(), || self.pool.operations()));
        }
    }

    pub fn is_scripted(&self) -> bool {
        self.policy.is_some()
    }

    pub fn choose(&self, choice: Choice, candidates: &[usize]) -> usize {
        let (Some(policy), 2..) = (&self.policy, candidates.len()) else { return 0 };
        policy.borrow_mut().choose(choice, candidates).min(candidates.len() - 1)
    }

    fn enqueue(&self, fiber: usize) {
        self.queue.push(fiber);
        self.pool.offer_work();
    }

    fn next(&self) -> Option<usize> {
        loop {
            if let Some(fiber) = self.take_own().or_else(|| self.search()) {
                return Some(fiber);
            }
            if self.is_left_out() && self.pool.searching.load(Relaxed) == 0 && !self.pool.is_over() {
                // The huddle began during the search, and somebody has to watch it.
                continue;
            }
            let has_work = || !self.queue.is_empty() || !self.pool.workers[self.index].inbox.is_empty();
            match self.pool.idle.sleep(self.index, has_work, || self.pool.expectant.load(Relaxed) > 0) {
                Waking::Woken => {}
                Waking::Stalled => match self.pool.stalls.announce_next_round() {
                    Some(listeners) => self.pool.wake(listeners),
                    None => self.pool.stop(Cause::Deadlock, Phase::Halted),
                },
                Waking::Over => return None,
            }
        }
    }

    fn take_own(&self) -> Option<usize> {
        self.empty_inbox();
        if self.has_to_move() {
            self.moves.set(self.pool.huddle.moves());
            (0..self.queue.len()).filter_map(|_| self.queue.pop()).for_each(|fiber| self.admit(fiber));
        }
        let Some(policy) = &self.policy else { return self.queue.pop() };
        self.count_turn();
        let mut policy = policy.borrow_mut();
        iter::from_fn(|| self.queue.pop()).for_each(|fiber| policy.admit(fiber));
        policy.next()
    }

    /// Under a policy time must not decide who runs, so turns stand in for it where the running fibers may be polling.
    /// Each stall takes more turns than the last, so that in the end those who only compute are waited for.
    fn count_turn(&self) {
        let Pool { stalls, parking, .. } = self.pool;
        self.turns.set(if stalls.has_listeners() { self.turns.get() + 1 } else { 0 });
        if self.turns.get() > (self.stalls.get() + 1) * TURNS_TO_STALL * parking.len() {
            self.turns.set(0);
            self.stalls.set(self.stalls.get() + 1);
            self.pool.wake(stalls.announce(Stall::Final));
            self.empty_inbox();
        }
    }

    /// Whether a huddle has begun or ended since this worker sent its fibers home, or is on without it.
    #[inline]
    fn has_to_move(&self) -> bool {
        self.pool.huddle.moves() != self.moves.get() || self.is_left_out()
    }

    #[inline]
    fn is_left_out(&self) -> bool {
        self.index != 0 && self.pool.huddle.is_on()
    }

    fn empty_inbox(&self) {
        let inbox = &self.pool.workers[self.index].inbox;
        while !inbox.is_empty() {
            let _ = inbox.steal_batch(&self.queue);
        }
    }

    fn search(&self) -> Option<usize> {
        if self.pool.workers.len() == 1 {
            return None;
        }
        let is_only_searcher = self.pool.searching.fetch_add(1, Relaxed) == 0;
        while is_only_searcher && self.is_left_out() && !self.pool.is_over() {
            self.pool.huddle.watch(|| self.pool.workers[0].operations.load(Relaxed));
            // A fiber may have been sent here just as the huddle began.
            if let Some(fiber) = self.take_own() {
                self.admit(fiber);
            }
        }
        let found = if self.pool.spins { self.search_patiently() } else { self.steal() };
        self.pool.searching.fetch_sub(1, Relaxed);
        if found.is_some() && !self.queue.is_empty() {
            self.pool.offer_work();
        }
        found
    }

    fn search_patiently(&self) -> Option<usize> {
        let began = Instant::now();
        while began.elapsed() < SEARCH && !self.pool.is_over() && !self.is_left_out() {
            let look = |_| {
                hint::spin_loop();
                self.take_own()
            };
            if let Some(fiber) = (0..LOOKS).find_map(look).or_else(|| self.steal()) {
                return Some(fiber);
            }
            // The worker that we wait for may be waiting for this very core.
            thread::yield_now();
        }
        None
    }

    /// Tries the nearest workers first, and leaves alone one that is about to take its own work.
    fn steal(&self) -> Option<usize> {
        let (before, after) = self.pool.workers.split_at(self.index);
        let mut busy = after[1..].iter().chain(before).filter(|other| other.running.load(Relaxed) != NOBODY);
        busy.find_map(|other| {
            let attempt = || {
                let queued = other.stealer.steal_batch_and_pop(&self.queue);
                queued.or_else(|| other.inbox.steal_batch_and_pop(&self.queue))
            };
            iter::repeat_with(attempt).find(|steal| !steal.is_retry()).and_then(Steal::success)
        })
    }
}
