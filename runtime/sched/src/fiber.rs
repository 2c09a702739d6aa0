//! What a running fiber can ask of the scheduler.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{hint, io, thread};

use corosensei::Yielder;

use crate::huddle::LARGE_MESSAGE;
use crate::pool::{Phase, Pool};
use crate::run::WORKER_STACK;
use crate::runner::{Resumption, Suspension, Switch};
use crate::worker::{MOST_SPINNING, Worker};
use crate::{Choice, Scheduler, Stall, StopCause, Tasks, Wakeup, blocking, park};

/// How long a waiting fiber stays runnable before it parks, in pauses or switches of about 20 ns.
///
/// Parking and waking across cores moves several cache lines, where a fiber that keeps looking moves one.
const PATIENCE: usize = 1024;
/// So many looks come first with no pause between them, since an answer from a near core takes less than a few pauses.
const EAGER_LOOKS: usize = 32;
/// After so many operations in one turn, a fiber [shares its worker](Fiber::share_worker). A switch then adds little to each.
const LONG_TURN: usize = 32;
/// Making a message of so many bytes takes about as long as an operation.
const BYTES_PER_OPERATION: usize = 512;
/// The polls in a time slice of a scripted run.
const POLLS_IN_SLICE: u32 = 1000;
/// How often a fiber that holds up the only worker looks whether the run was stopped.
const NAP: Duration = Duration::from_millis(1);

/// The running fiber's handle on the scheduler.
pub struct Fiber<'a> {
    index: usize,
    position: usize,
    yielder: &'a Yielder<Resumption, Suspension>,
    worker: Cell<Resumption>,
    limit: &'a AtomicUsize,
    stack_limit: usize,
    has_policy: bool,
    scripted: bool,
    polls: Cell<u32>,
    /// Since it last switched.
    operations: Cell<usize>,
}

/// Fibers that are woken together.
#[expect(clippy::len_without_is_empty, reason = "nobody wakes an empty set")]
pub trait FiberSet: Send + Sync {
    fn len(&self) -> usize;

    fn get(&self, member: usize) -> usize;
}

/// The run is being stopped, and the fiber has to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stopped;

/// Why a fiber may not go on after a poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    Stopped,
    StackOverflow,
}

impl Fiber<'_> {
    /// Among the fibers of its [`Tasks`].
    pub fn position(&self) -> usize {
        self.position
    }

    pub fn scheduler(&self) -> Scheduler {
        Scheduler(Arc::clone(self.worker().owner))
    }

    /// Waits until `ready` gives something. Whoever makes it do so has to [`wake`](Self::wake) this fiber.
    #[inline(always)]
    pub fn wait<T>(&self, mut ready: impl FnMut() -> Option<T>) -> Result<T, Stopped> {
        match self.spin(&mut ready) {
            Some(result) => Ok(result),
            None => self.park_until(Phase::WindingDown, ready),
        }
    }

    /// As [`wait`](Self::wait), where fibers of other processes rely on this one to come. Only a deadlock ends it early.
    pub fn wait_committed<T>(&self, ready: impl FnMut() -> Option<T>) -> Result<T, Stopped> {
        self.park_until(Phase::Deadlocked, ready)
    }

    /// A new one, which wakes this fiber.
    pub fn signal(&self) -> Wakeup {
        Wakeup::new(self.scheduler(), self.pool().number_of(self.index))
    }

    /// As [`wait`](Self::wait), for a fiber that could also go on. `ready` is told whenever the run has stalled or seems
    /// to have, and only if it still gives nothing after [`Stall::Final`] is this wait a part of a deadlock.
    pub fn wait_by_choice<T>(&self, mut ready: impl FnMut(Option<Stall>) -> Option<T>) -> Result<T, Stopped> {
        if let Some(result) = self.spin(|| ready(None)) {
            return Ok(result);
        }
        let stalls = &self.pool().stalls;
        stalls.listen(self.index);
        let result = self.park_until(Phase::WindingDown, || ready(stalls.hear(self.index)));
        stalls.leave(self.index);
        result
    }

    /// Says that the fiber may be in a loop that waits for another, which is evidence of this stall.
    #[inline]
    pub fn note_poll(&self, evidence: Stall) {
        self.pool().stalls.note_poll(self.index, evidence);
    }

    /// As [`wait`](Self::wait), but gives `None` once `time` has passed.
    ///
    /// Under a policy time must not decide who runs, so the fiber offers one turn and then keeps the worker.
    pub fn wait_for<T>(
        &self,
        time: Duration,
        mut ready: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>, Stopped> {
        let deadline = Instant::now().checked_add(time);
        let is_late = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if self.has_policy {
            self.yield_now()?;
        } else if let Some(deadline) = deadline {
            self.pool().alarms.set(deadline, self.index);
        }
        self.wait_for_event(|| ready().map(Some).or_else(|| is_late().then_some(None)))
    }

    /// Runs a call that may block on a thread of its own, and calls `meanwhile` whenever this fiber is woken.
    /// If the run is stopped, the call goes on unattended.
    ///
    /// Under a policy the fiber keeps the worker and is not woken, so the call leaves no mark on the schedule.
    pub fn unblock<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> io::Result<T> + Send + 'static,
        mut meanwhile: impl FnMut(),
    ) -> Result<io::Result<T>, Stopped> {
        let (sender, receiver) = mpsc::sync_channel(1);
        let (pool, index, has_policy) = (self.scheduler().0, self.index, self.has_policy);
        let job = move || {
            if sender.send(call()).is_ok() && !has_policy {
                pool.wake([index]);
            }
        };
        if let Err(error) = self.on_worker_stack(|| thread::Builder::new().spawn(job)) {
            return Ok(Err(error));
        }
        self.wait_for_event(|| {
            meanwhile();
            receiver.try_recv().ok()
        })
    }

    /// As [`unblock`](Self::unblock), for a call that is certain to end, such as a file's. It is waited for even if the
    /// run is stopped, so nothing is left half done.
    pub fn run_blocking<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> T + Send + 'static,
        mut meanwhile: impl FnMut(),
    ) -> T {
        if self.has_policy {
            return self.on_worker_stack(call);
        }
        let (sender, receiver) = mpsc::sync_channel(1);
        let (pool, index) = (self.scheduler().0, self.index);
        let job = move || {
            let _ = sender.send(catch_unwind(AssertUnwindSafe(call)));
            pool.wake([index]);
        };
        self.on_worker_stack(|| blocking::submit(Box::new(job), WORKER_STACK));
        let waited = self.wait_for_event(|| {
            meanwhile();
            receiver.try_recv().ok()
        });
        let outcome = waited.or_else(|Stopped| receiver.recv()).expect("every job answers");
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Makes these fibers test their conditions again. Waking one that does not wait is harmless and cheap.
    #[inline]
    pub fn wake(&self, fibers: impl IntoIterator<Item = usize>) {
        park::wake_each(self.pool().parking_of(fibers), |fiber| self.worker().admit(fiber));
    }

    /// As [`wake`](Self::wake), where a `SeqCst` fence has come since their conditions were made true.
    #[inline]
    pub fn wake_after_fence(&self, fibers: impl IntoIterator<Item = usize>) {
        park::wake_each_after_fence(self.pool().parking_of(fibers), |fiber| self.worker().admit(fiber));
    }

    /// As [`wake`](Self::wake). The workers share out a set in which many are parked, so that none has to wake them all.
    #[inline]
    pub fn wake_all<S: FiberSet + 'static>(&self, set: &Arc<S>) {
        let members = || (0..set.len()).map(|member| set.get(member));
        if !self.pool().is_worth_sharing(members()) {
            return self.wake(members());
        }
        self.worker().wake_members(&(Arc::clone(set) as Arc<dyn FiberSet>), 0..set.len());
    }

    /// Lets the other fibers of this worker run, for a loop that polls for what they will do.
    #[inline]
    pub fn yield_now(&self) -> Result<(), Stopped> {
        if self.has_policy || self.worker().rivals() > 0 {
            self.switch(Switch::Yield);
        }
        self.check(if self.scripted { Phase::WindingDown } else { Phase::Halted })
    }

    /// Goes before each step that others can observe. The rate of these decides whether the fibers share a worker.
    #[inline(always)]
    pub fn count_operation(&self) {
        self.operations.set(self.operations.get().wrapping_add(1));
        self.worker().count_operation();
    }

    /// Counts what an operation sends, towards a long turn and towards a huddle.
    #[inline(always)]
    pub fn count_bytes(&self, bytes: usize) {
        self.operations.set(self.operations.get().wrapping_add(bytes / BYTES_PER_OPERATION));
        if bytes >= LARGE_MESSAGE {
            self.worker().count_large_message(bytes);
        }
    }

    /// Goes before a wait that may not have to wait, and ends a turn that has been long.
    ///
    /// Fibers that each run until they block form a convoy. In a ring, one takes several rounds of messages in a turn and hands them all
    /// to the next, so only one fiber at a time has work, however many workers there are.
    #[inline(always)]
    pub fn share_worker(&self) {
        if self.operations.get() >= LONG_TURN {
            self.end_long_turn();
        }
    }

    /// In a scripted run, lets the policy run another fiber first. It too goes before each such step.
    #[inline]
    pub fn offer_turn(&self) {
        if self.scripted {
            self.switch(Switch::Yield);
        }
    }

    /// Whether a [`Policy`](crate::Policy) decides who runs, and not the time that has really passed.
    #[inline]
    pub fn has_policy(&self) -> bool {
        self.has_policy
    }

    /// Whether that makes every other choice too.
    #[inline]
    pub fn is_scripted(&self) -> bool {
        self.scripted
    }

    /// The position of the candidate that the policy chooses; the first, without one.
    pub fn choose(&self, choice: Choice, candidates: &[usize]) -> usize {
        self.worker().choose(choice, candidates)
    }

    /// Answers a stack pointer below the limit: an overflow, the end of a time slice, or the end of the run.
    /// Unless it is an overflow or a counted poll within a slice, `pause` is called before others get their turn.
    #[inline]
    pub fn poll(&self, stack_pointer: usize, pause: impl FnOnce()) -> Result<(), Interruption> {
        if stack_pointer < self.stack_limit {
            return Err(Interruption::StackOverflow);
        }
        if self.scripted {
            self.polls.set((self.polls.get() + 1) % POLLS_IN_SLICE);
            if self.polls.get() != 0 {
                return Ok(());
            }
        } else {
            self.limit.store(self.stack_limit, SeqCst);
        }
        pause();
        self.yield_now().map_err(|Stopped| Interruption::Stopped)
    }

    /// Stops the run, but lets the others go on for a moment, each until it would wait. Those about to print
    /// or to fail in the same way still do, so what a failed run shows hardly depends on timing.
    pub fn wind_down(&self) {
        self.pool().stop(StopCause::Asked, Phase::WindingDown);
    }

    /// For a long call that cannot poll: fails once the run is to stop at once, and from then on.
    #[inline]
    pub fn go_on(&self) -> Result<(), Stopped> {
        self.check(Phase::Halted)
    }

    /// Stops the run at once.
    pub fn halt(&self) {
        self.pool().stop(StopCause::Asked, Phase::Halted);
    }

    /// Runs `kernel`, which must not wait or yield, on the worker's large stack.
    pub fn on_worker_stack<T>(&self, kernel: impl FnOnce() -> T) -> T {
        struct SameThread<F>(F);
        // SAFETY: the kernel runs on this thread. corosensei asks for `Send` to keep it from using the
        // yielder, which a kernel that neither waits nor yields does not.
        unsafe impl<F> Send for SameThread<F> {}
        let kernel = SameThread(kernel);
        self.yielder.on_parent_stack(move || { kernel }.0())
    }

    /// Ends this fiber without unwinding, which could not pass compiled frames.
    ///
    /// # Safety
    /// Nothing may rely on a destructor in the fiber's frames, or point into them afterwards.
    pub unsafe fn exit(&self) -> ! {
        self.switch(Switch::Exit);
        unreachable!("a fiber that has exited is not resumed")
    }

    pub(crate) fn live(
        index: usize,
        position: usize,
        stack_limit: usize,
        tasks: &dyn Tasks,
        yielder: &Yielder<Resumption, Suspension>,
        worker: Resumption,
    ) {
        let (limit, worker, polls) = (tasks.limit(position), Cell::new(worker), Cell::new(0));
        let mut fiber = Fiber {
            index,
            position,
            yielder,
            worker,
            limit,
            stack_limit,
            has_policy: false,
            scripted: false,
            polls,
            operations: Cell::new(0),
        };
        let keeps_time = fiber.worker().keeps_time();
        (fiber.has_policy, fiber.scripted) = (keeps_time.is_some(), keeps_time == Some(false));
        // In a scripted run the limit stays raised, so that every poll is counted.
        limit.store(if fiber.scripted { usize::MAX } else { stack_limit }, SeqCst);
        tasks.run(&fiber);
    }

    #[inline(never)]
    fn end_long_turn(&self) {
        self.operations.set(0);
        if self.worker().is_one_of_several() && (1..=MOST_SPINNING).contains(&self.worker().rivals()) {
            self.switch(Switch::Yield);
        }
    }

    /// Waits for a moment without parking.
    #[inline(always)]
    fn spin<T>(&self, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
        let mut spent = 0;
        loop {
            if let Some(result) = ready() {
                return Some(result);
            }
            if !self.pause(&mut spent) {
                return None;
            }
        }
    }

    /// Lets a moment or the worker's other fibers pass, unless it is time to park. `spent` counts towards [`PATIENCE`].
    #[inline]
    fn pause(&self, spent: &mut usize) -> bool {
        let worker = self.worker();
        let rivals = worker.rivals();
        *spent += 1 + rivals;
        if let (Some(network), 0) = (&self.pool().network, rivals) {
            network.poll();
            return *spent <= PATIENCE && !network.is_crowded();
        }
        if *spent > PATIENCE || !self.pool().is_parallel {
            return false;
        }
        if rivals == 0 {
            if *spent > EAGER_LOOKS {
                hint::spin_loop();
            }
            return worker.spins();
        }
        // A stolen fiber gets home by parking.
        let stays = rivals <= MOST_SPINNING && worker.is_home_of(self.index);
        if stays {
            self.switch(Switch::Yield);
        }
        stays
    }

    #[inline(never)]
    fn park_until<T>(&self, end: Phase, mut ready: impl FnMut() -> Option<T>) -> Result<T, Stopped> {
        loop {
            let parking = &self.pool().parking[self.index];
            parking.prepare();
            if let Some(result) = ready().map(Ok).or_else(|| self.check(end).err().map(Err)) {
                parking.cancel();
                return result;
            }
            self.switch(Switch::Park);
            if let Some(result) = ready() {
                return Ok(result);
            }
        }
    }

    /// Waits for something that no fiber brings about, so that the wait is no part of a deadlock.
    fn wait_for_event<T>(&self, mut ready: impl FnMut() -> Option<T>) -> Result<T, Stopped> {
        if self.has_policy {
            loop {
                if let Some(result) = ready() {
                    return Ok(result);
                }
                self.check(Phase::WindingDown)?;
                thread::sleep(NAP);
            }
        }
        self.pool().expects_event[self.index].store(true, Relaxed);
        let result = self.pool().idle.expect_event(|| self.park_until(Phase::WindingDown, ready));
        self.pool().expects_event[self.index].store(false, Relaxed);
        result
    }

    #[inline]
    fn check(&self, phase: Phase) -> Result<(), Stopped> {
        if self.pool().has_reached(phase) { Err(Stopped) } else { Ok(()) }
    }

    /// Never inlined, so that the stack pointer is that of a frame which does nothing else.
    #[inline(never)]
    fn switch(&self, why: Switch) {
        self.operations.set(0);
        self.worker.set(self.yielder.suspend(Suspension { why, stack_pointer: spmd_os::stack_pointer() }));
    }

    /// A latecomer that has parked may go on in another run, unless its wait is by choice or for an event.
    #[inline]
    fn pool(&self) -> &Pool {
        self.worker().pool
    }

    #[inline]
    fn worker(&self) -> &Worker<'static> {
        // SAFETY: it is the worker that is running this fiber, and no caller keeps it across a switch.
        unsafe { &*self.worker.get() }
    }
}
