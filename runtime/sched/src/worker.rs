//! One worker's queue, and how it finds the next fiber: among its own, by stealing, or after a sleep.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{hint, iter, thread};

use crossbeam_deque::{Steal, Worker as Queue};
use spmd_os::cores::thread_time;

use crate::contention::CoreMeter;
use crate::huddle::{HuddleTuner, HuddleWatch, LARGEST_MESSAGE, MOST_FIBERS, OPERATIONS_PER_LOOK};
use crate::idle::Waking;
use crate::pool::{NOBODY, Phase, Pool, Task, WorkerPair, WorkerState};
use crate::sharing::halve;
use crate::{Choice, FiberSet, Network, Policy, Stall, StopCause, park};

/// How long a worker looks for work before it sleeps: several times what waking it again would take.
const SEARCH: Duration = Duration::from_micros(300);
/// How often it looks in its own inbox between attempts to steal, which disturb the other workers.
const LOOKS: usize = 64;
/// For so many workers there may be one thief.
const WORKERS_PER_THIEF: usize = 4;
/// A fiber with more rivals than this parks when it has to wait, so a longer queue holds real work.
pub const MOST_SPINNING: usize = 64;
/// A busy worker polls the network after so many fibers.
const TURNS_PER_POLL: usize = 16;
/// Under a policy, the turns for each fiber after which a wait by choice is first taken to have stalled the run.
const TURNS_TO_STALL: usize = 64;

/// The side of a worker that only its own thread sees, and so the fiber that it is running.
pub struct Worker<'a> {
    index: usize,
    pub pool: &'a Pool,
    pub owner: &'a Arc<Pool>,
    shared: &'a WorkerState,
    pair: &'a WorkerPair,
    /// The fibers that are at home here, and in this pair.
    homes: (Range<usize>, Range<usize>),
    queue: Queue<Task>,
    policy: Option<RefCell<&'a mut dyn Policy>>,
    meter: RefCell<CoreMeter>,
    /// Only the first worker of a pair has one, and only where a huddle may pay.
    tuner: Option<RefCell<HuddleTuner>>,
    /// The huddle's moves that this worker's queue has followed.
    moves: Cell<usize>,
    /// For each worker, its turns when this one last tried to steal from it.
    seen_turns: Box<[Cell<usize>]>,
    /// Under a policy: the turns for which some fiber has been waiting by choice, and the stalls that turns have announced.
    turns: Cell<usize>,
    stalls: Cell<usize>,
}

impl<'a> Worker<'a> {
    pub fn new(
        index: usize,
        pool: &'a Arc<Pool>,
        queue: Queue<Task>,
        policy: Option<&'a mut dyn Policy>,
    ) -> Worker<'a> {
        let (now, workers) = (Instant::now(), pool.workers.len());
        let leads_pair = index.is_multiple_of(2) && index + 1 < workers;
        let tunes = leads_pair && pool.is_parallel && 2 * pool.fibers <= MOST_FIBERS * workers;
        let (moves, turns, stalls) = Default::default();
        Worker {
            index,
            pool,
            owner: pool,
            shared: &pool.workers[index],
            pair: pool.pair(index),
            homes: (
                pool.first_at(index)..pool.first_at(index + 1),
                pool.first_at(index & !1)..pool.first_at((index | 1) + 1),
            ),
            queue,
            policy: policy.map(RefCell::new),
            meter: RefCell::new(CoreMeter::new(now, thread_time())),
            tuner: tunes.then(|| RefCell::new(HuddleTuner::new(now))),
            moves,
            seen_turns: vec![Cell::new(0); workers].into(),
            turns,
            stalls,
        }
    }

    /// The fiber to run now, or `None` once all have ended.
    #[inline]
    pub fn next(&self) -> Option<usize> {
        loop {
            match self.take_own().or_else(|| self.await_task())? {
                Task::Resume(fiber) => return Some(fiber),
                Task::Wake(members) => self.wake_members(&members.0, members.1),
            }
        }
    }

    /// Shows the other threads which fiber `run`s.
    #[inline(always)]
    pub fn in_turn<T>(&self, fiber: usize, run: impl FnOnce() -> T) -> T {
        if increment(&self.shared.activity.turns).is_multiple_of(TURNS_PER_POLL) {
            self.pool.network.iter().for_each(|network| network.poll());
        }
        self.shared.activity.running.store(fiber, Relaxed);
        let result = run();
        self.shared.activity.running.store(NOBODY, Relaxed);
        result
    }

    /// Queues the fiber whose turn is over, behind those that were woken during it.
    #[inline]
    pub fn requeue(&self, fiber: usize) {
        self.empty_inbox();
        self.enqueue(Task::Resume(fiber));
    }

    /// Queues a fiber that the caller has just taken out of the parked state.
    ///
    /// Never inlined: the queues use a thread-local, whose address must not be kept across a fiber's switch.
    #[inline(never)]
    pub fn admit(&self, fiber: usize) {
        match self.pool.home(fiber) {
            home if home == self.index => self.enqueue(Task::Resume(fiber)),
            home => self.pool.send(home, Task::Resume(fiber)),
        }
    }

    /// Hands halves of the members on to their own workers, which do the same, and wakes what is left.
    #[inline(never)]
    pub fn wake_members(&self, set: &Arc<dyn FiberSet>, members: Range<usize>) {
        let home = |member| self.pool.home(self.pool.index_of(set.get(member)));
        let kept = halve(members, self.pool.most_to_wake(set.len()), self.index, home, |worker, half| {
            self.pool.send(worker, Task::Wake(Box::new((Arc::clone(set), half))));
        });
        park::wake_each(self.pool.parking_of(kept.map(|member| set.get(member))), |fiber| self.admit(fiber));
    }

    /// Roughly how many fibers wait for this worker. It is 0 only if none does, and the running one may stay.
    #[inline]
    pub fn rivals(&self) -> usize {
        self.queue.len() + usize::from(!self.shared.inbox.is_empty() || self.has_to_move())
    }

    #[inline]
    pub fn is_home_of(&self, fiber: usize) -> bool {
        let (own, pair) = &self.homes;
        own.contains(&fiber)
            || (pair.contains(&fiber) && self.index.is_multiple_of(2) && self.pair.huddle.is_on())
            || (fiber >= self.pool.fibers && self.pool.home(fiber) == self.index)
    }

    /// Whether other workers are running beside it, or could be.
    #[inline]
    pub fn is_one_of_several(&self) -> bool {
        self.pool.is_parallel && (self.pool.workers.len() > 2 || !self.pair.huddle.is_on())
    }

    /// Whether a fiber that waits should expect another core to answer soon.
    #[inline]
    pub fn spins(&self) -> bool {
        self.pool.is_parallel && !self.pair.contention.is_on()
    }

    #[inline(always)]
    pub fn count_operation(&self) {
        if increment(&self.shared.activity.operations).is_multiple_of(OPERATIONS_PER_LOOK)
            && self.pool.is_parallel
        {
            self.tune();
        }
    }

    /// Among several pairs, one that tried a huddle for whole rounds of large messages would hold up all the others.
    #[inline(never)]
    pub fn count_large_message(&self, bytes: usize) {
        if self.pool.is_parallel && self.pool.workers.len() == 2 && bytes <= LARGEST_MESSAGE {
            let total = &self.shared.activity.bytes;
            total.store(total.load(Relaxed) + bytes, Relaxed);
            self.tune();
        }
    }

    /// If there is a policy.
    pub fn keeps_time(&self) -> Option<bool> {
        self.policy.as_ref().map(|policy| policy.borrow().keeps_time())
    }

    pub fn choose(&self, choice: Choice, candidates: &[usize]) -> usize {
        let (Some(policy), 2..) = (&self.policy, candidates.len()) else { return 0 };
        policy.borrow_mut().choose(choice, candidates).min(candidates.len() - 1)
    }

    #[cold]
    fn tune(&self) {
        let (now, WorkerPair { huddle, contention }) = (self.measure_contention(), self.pair);
        if let Some(tuner) = &self.tuner {
            tuner.borrow_mut().steer(huddle, now, contention.is_on(), || self.pool.traffic(self.index));
        }
    }

    /// Gives the time.
    fn measure_contention(&self) -> Instant {
        let now = Instant::now();
        if let Some(has_lost) = self.meter.borrow_mut().has_lost(now, thread_time) {
            self.pair.contention.update(now, has_lost);
        }
        now
    }

    fn while_asleep<T>(&self, sleep: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = sleep();
        self.meter.borrow_mut().add_sleep(began.elapsed());
        result
    }

    #[inline]
    fn enqueue(&self, task: Task) {
        self.queue.push(task);
        self.pool.offer_work(self.index);
    }

    #[cold]
    fn await_task(&self) -> Option<Task> {
        loop {
            let attend = || self.attend(self.pool.network.as_deref()?);
            if let Some(task) = self.take_own().or_else(attend).or_else(|| self.search()) {
                return Some(task);
            }
            if (self.is_left_out() || self.is_network_unattended()) && !self.pool.is_over() {
                // That came about during the search, and somebody has to watch the huddle or the network.
                continue;
            }
            let has_work = || !self.queue.is_empty() || !self.shared.inbox.is_empty();
            match self.while_asleep(|| self.pool.idle.sleep(self.index, has_work)) {
                Waking::Woken => {}
                Waking::Stalled if self.pool.network.is_some() => {}
                Waking::Stalled => match self.pool.stalls.announce_next_round() {
                    Some(listeners) => self.pool.wake(listeners),
                    None if self.pool.keeps_latecomers && self.pool.leave_latecomers() => {}
                    None => self.pool.stop(StopCause::Deadlock, Phase::Halted),
                },
                Waking::Over => return None,
            }
        }
    }

    /// Polls the network until there is a task, unless another worker does.
    fn attend(&self, network: &dyn Network) -> Option<Task> {
        let attendance = self.pool.attendance.try_lock()?;
        let (mut task, mut looks) = (None, 0usize);
        let mut has_work = || {
            looks += 1;
            let steal =
                || looks.is_multiple_of(LOOKS).then(|| self.steal(|victim| self.is_held_up(victim)))?;
            task = self.take_own().or_else(steal);
            task.is_some() || self.pool.is_over() || self.is_left_out()
        };
        network.attend(&mut has_work, &|| self.pool.idle.is_alone() && self.rivals() == 0);
        drop(attendance);
        self.pool.offer_work(self.index);
        task
    }

    fn is_network_unattended(&self) -> bool {
        self.pool.network.is_some() && !self.pool.attendance.is_locked()
    }

    #[inline]
    fn take_own(&self) -> Option<Task> {
        self.empty_inbox();
        if self.has_to_move() {
            self.send_all_home();
        }
        match &self.policy {
            None => self.queue.pop(),
            Some(policy) => self.ask(policy).map(Task::Resume),
        }
    }

    #[cold]
    fn send_all_home(&self) {
        self.moves.set(self.pair.huddle.moves());
        for task in (0..self.queue.len()).filter_map(|_| self.queue.pop()) {
            self.pass_on(task);
        }
    }

    fn pass_on(&self, task: Task) {
        match task {
            Task::Resume(fiber) => self.admit(fiber),
            Task::Wake(members) => self.wake_members(&members.0, members.1),
        }
    }

    #[cold]
    fn ask(&self, policy: &RefCell<&mut dyn Policy>) -> Option<usize> {
        self.count_turn();
        let mut policy = policy.borrow_mut();
        while let Some(task) = self.queue.pop() {
            let Task::Resume(fiber) = task else { unreachable!("the only worker asks no other to wake") };
            policy.admit(self.pool.number_of(fiber));
        }
        policy
            .next(&|number| self.pool.parking[self.pool.index_of(number)].wake())
            .map(|number| self.pool.index_of(number))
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
        self.pair.huddle.moves() != self.moves.get() || self.is_left_out()
    }

    #[inline]
    fn is_left_out(&self) -> bool {
        self.index % 2 == 1 && self.pair.huddle.is_on()
    }

    #[inline]
    fn empty_inbox(&self) {
        while !self.shared.inbox.is_empty() {
            let _ = self.shared.inbox.steal_batch(&self.queue);
        }
    }

    fn search(&self) -> Option<Task> {
        let Pool { workers, thieves, .. } = self.pool;
        if workers.len() == 1 {
            return None;
        }
        self.watch_huddle();
        // Thieves read what every other worker is writing, so most idle workers only watch their own inboxes.
        let most = workers.len().div_ceil(WORKERS_PER_THIEF);
        let steals =
            thieves.fetch_update(Relaxed, Relaxed, |count| (count < most).then_some(count + 1)).is_ok();
        let found = match self.spins() {
            true => self.search_patiently(steals),
            false => steals.then(|| self.steal(|_| true)).flatten(),
        };
        if steals {
            thieves.fetch_sub(1, Relaxed);
        }
        if found.is_some() && !self.queue.is_empty() {
            self.pool.offer_work(self.index);
        }
        found
    }

    fn watch_huddle(&self) {
        let WorkerPair { huddle, contention } = self.pair;
        let mut watch = HuddleWatch::default();
        while self.is_left_out() && !self.pool.is_over() {
            self.while_asleep(|| watch.nap(huddle, contention.is_on(), || self.pool.traffic(self.index)));
            // A fiber may have been sent here just as the huddle began.
            if let Some(task) = self.take_own() {
                self.pass_on(task);
            }
        }
    }

    fn search_patiently(&self, steals: bool) -> Option<Task> {
        let began = self.measure_contention();
        while began.elapsed() < SEARCH
            && !self.pool.is_over()
            && !self.is_left_out()
            && !self.is_network_unattended()
        {
            let look = |_| {
                hint::spin_loop();
                self.take_own()
            };
            let steal = || steals.then(|| self.steal(|victim| self.is_held_up(victim))).flatten();
            if let Some(task) = (0..LOOKS).find_map(look).or_else(steal) {
                return Some(task);
            }
            // The worker that we wait for may be waiting for this very core.
            thread::yield_now();
        }
        None
    }

    /// Whether a worker has real work queued. One that passes quickly from fiber to fiber of a few has only those that are
    /// waiting, or are about to have their turn, and they are best left near their memory.
    fn is_held_up(&self, victim: usize) -> bool {
        let WorkerState { stealer, activity, .. } = &self.pool.workers[victim];
        let turns = activity.turns.load(Relaxed);
        self.seen_turns[victim].replace(turns) == turns || stealer.len() > MOST_SPINNING
    }

    /// Tries the nearest workers first, and leaves alone one that is about to take its own work.
    fn steal(&self, is_victim: impl Fn(usize) -> bool) -> Option<Task> {
        let workers = &self.pool.workers;
        let others = (self.index + 1..workers.len()).chain(0..self.index);
        let busy = others.filter(|&other| workers[other].activity.running.load(Relaxed) != NOBODY);
        busy.filter(|&other| is_victim(other)).find_map(|other| {
            let attempt = || {
                let queued = workers[other].stealer.steal_batch_and_pop(&self.queue);
                queued.or_else(|| workers[other].inbox.steal_batch_and_pop(&self.queue))
            };
            iter::repeat_with(attempt).find(|steal| !steal.is_retry()).and_then(Steal::success)
        })
    }
}

/// For a counter that one thread writes. Gives the new count.
#[inline]
fn increment(counter: &AtomicUsize) -> usize {
    let count = counter.load(Relaxed).wrapping_add(1);
    counter.store(count, Relaxed);
    count
}
