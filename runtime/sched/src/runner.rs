//! The loop of a worker thread: take a fiber, run it until it switches back, and file it.

use std::any::Any;
use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use corosensei::{Coroutine, CoroutineResult};
use crossbeam_deque::Worker as Queue;
use parking_lot::{Mutex, MutexGuard};
use spmd_os::StackSpan;

use crate::frames::Frames;
use crate::pool::{Phase, Pool, Task};
use crate::stacks::Stacks;
use crate::worker::Worker;
use crate::{Fiber, Policy, StopCause, Tasks, tabulate};

/// What the workers of one run borrow.
pub struct Runner<'a> {
    pool: &'a Arc<Pool>,
    stacks: &'a Stacks,
    tasks: &'a dyn Tasks,
    slots: Box<[FiberSlot]>,
    /// Whether the workers may begin.
    gate: Mutex<bool>,
    panic: OnceLock<Mutex<Box<dyn Any + Send>>>,
}

/// Why a fiber switches back to its worker.
pub enum Switch {
    Yield,
    Park,
    /// The fiber ends without returning.
    Exit,
}

pub struct Suspension {
    pub why: Switch,
    pub stack_pointer: usize,
}

/// A fiber is told at each resumption which worker it is on.
pub type Resumption = *const Worker<'static>;

#[derive(Default)]
#[repr(align(64))]
pub struct FiberSlot {
    /// Empty before a fiber's start and after its end.
    coroutine: UnsafeCell<Option<Coroutine<Resumption, Suspension, (), StackSpan>>>,
    frames: UnsafeCell<Frames>,
    /// Where the frames' [own words](Frames::own) were last, for any worker to prefetch.
    own_words: [AtomicUsize; 2],
}

// SAFETY: a fiber's index is in at most one queue or worker at a time, and only that worker touches its slot.
// `Tasks::run` is told to keep nothing on its stack that is tied to a thread.
unsafe impl Sync for FiberSlot {}
// SAFETY: as above.
unsafe impl Send for FiberSlot {}

impl<'a> Runner<'a> {
    pub fn new(pool: &'a Arc<Pool>, stacks: &'a Stacks, tasks: &'a dyn Tasks) -> Runner<'a> {
        let slots = tabulate(pool.fibers, pool.workers.len(), |fibers| fibers.map(|_| FiberSlot::default()));
        Runner { pool, stacks, tasks, slots, gate: Mutex::new(false), panic: OnceLock::new() }
    }

    /// Holds the workers back. If the guard is dropped and not given to `open_gate`, they do nothing.
    pub fn close_gate(&self) -> MutexGuard<'_, bool> {
        self.gate.lock()
    }

    pub fn open_gate(mut gate: MutexGuard<bool>) {
        *gate = true;
    }

    /// Runs fibers until all have ended.
    pub fn work(&self, index: usize, queue: Queue<Task>, policy: Option<&mut Box<dyn Policy>>) {
        if !*self.gate.lock() {
            return;
        }
        let worker =
            Worker::new(index, self.pool, queue, policy.map(|policy| &mut **policy as &mut dyn Policy));
        while let Some(fiber) = worker.next() {
            match worker.in_turn(fiber, || self.resume(fiber, &worker)) {
                Switch::Exit => self.pool.retire(fiber),
                Switch::Park if self.pool.parking[fiber].commit() => {}
                Switch::Park | Switch::Yield => worker.requeue(fiber),
            }
        }
    }

    pub fn into_panic(self) -> Option<Box<dyn Any + Send>> {
        self.panic.into_inner().map(Mutex::into_inner)
    }

    #[inline(always)]
    fn resume(&self, index: usize, worker: &Worker) -> Switch {
        if self.stacks.are_shared() && index < self.slots.len() {
            return self.resume_on_shared_stack(index, worker);
        }
        self.switch_to(index, worker).map_or(Switch::Exit, |suspension| suspension.why)
    }

    #[inline(never)]
    fn resume_on_shared_stack(&self, index: usize, worker: &Worker) -> Switch {
        self.prefetch_after(index);
        // SAFETY: this worker took the fiber from a queue, so the slot is its alone.
        let frames = unsafe { &mut *self.slots[index].frames.get() };
        let Some(tenancy) = self.stacks.move_in(index, frames) else { return Switch::Yield };
        let Some(Suspension { why, stack_pointer }) = self.switch_to(index, worker) else {
            *frames = Frames::default();
            return Switch::Exit;
        };
        // SAFETY: the fiber has just said so.
        unsafe { tenancy.move_out(stack_pointer, frames) };
        let ([start, end], own) = (&self.slots[index].own_words, frames.own().as_ptr_range());
        start.store(own.start.addr(), Relaxed);
        end.store(own.end.addr(), Relaxed);
        why
    }

    /// Very many fibers mostly run in order, and have left the caches since their last turns.
    #[inline(always)]
    fn prefetch_after(&self, index: usize) {
        const LINE: usize = 64;
        const MOST_LINES: usize = 16;
        let prefetch = |start: usize, end: usize| {
            let lines = (start..end).step_by(LINE).take(MOST_LINES);
            lines.for_each(|line| spmd_os::prefetch_for_writing(std::ptr::without_provenance::<u8>(line)));
        };
        if let Some([next, _, later]) = self.slots[index + 1..].first_chunk() {
            let ([start, end], later) = (&next.own_words, std::ptr::from_ref(later).addr());
            prefetch(start.load(Relaxed), end.load(Relaxed));
            prefetch(later, later + size_of::<FiberSlot>());
            // The limit is the start of a rank's record.
            prefetch(std::ptr::from_ref(self.tasks.limit(index + 1)).addr(), usize::MAX);
        }
    }

    /// Gives `None` if the fiber has ended.
    #[inline(always)]
    fn switch_to(&self, index: usize, worker: &Worker) -> Option<Suspension> {
        // SAFETY: this worker took the fiber from a queue, so the slot is its alone.
        let slot = unsafe { &mut *self.slot(index).coroutine.get() };
        if slot.is_none() && self.pool.has_reached(Phase::Halted) {
            return None;
        }
        let coroutine = slot.get_or_insert_with(|| self.begin(index));
        match catch_unwind(AssertUnwindSafe(|| coroutine.resume(std::ptr::from_ref(worker).cast()))) {
            // SAFETY: whoever calls `Fiber::exit` promises that no frame needs to be dropped.
            Ok(CoroutineResult::Yield(Suspension { why: Switch::Exit, .. })) => unsafe {
                coroutine.force_reset()
            },
            Ok(CoroutineResult::Yield(suspension)) => return Some(suspension),
            Ok(CoroutineResult::Return(())) => {}
            Err(payload) => {
                self.panic.get_or_init(|| Mutex::new(payload));
                self.pool.stop(StopCause::Asked, Phase::Halted);
            }
        }
        *slot = None;
        None
    }

    #[inline(always)]
    fn slot(&self, index: usize) -> &FiberSlot {
        self.slots.get(index).unwrap_or_else(|| &self.pool.latecomers.get(index - self.slots.len()).slot)
    }

    #[inline(never)]
    fn begin(&self, index: usize) -> Coroutine<Resumption, Suspension, (), StackSpan> {
        let (stacks, tasks, position): (_, &dyn Tasks, _) = match self.pool.latecomer(index) {
            None => (self.stacks, self.tasks, index),
            Some(latecomer) => {
                let cohort = latecomer.cohort.lock().as_ref().map(Arc::as_ptr).expect("it has not ended");
                // SAFETY: the latecomer keeps its cohort until it has ended.
                unsafe { (&(*cohort).stacks, &*(*cohort).tasks, latecomer.position) }
            }
        };
        let stack = stacks.take(position);
        let limit = stack.limit;
        let body = move |yielder: &_, worker| Fiber::live(index, position, limit, tasks, yielder, worker);
        // SAFETY: a fiber that borrows from this run ends in it.
        unsafe { Coroutine::with_stack_unchecked(stack.span(), body) }
    }
}
