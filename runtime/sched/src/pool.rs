//! What the workers, the fibers and the monitor of one run share.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::sync::{Arc, OnceLock};

use crossbeam_deque::{Injector, Stealer, Worker as Queue};
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use crate::contention::Contention;
use crate::huddle::{Huddle, Traffic};
use crate::idle::Idle;
use crate::latecomers::Latecomer;
use crate::monitor::Alarms;
use crate::park::{self, Parking};
use crate::per_fiber::PerFiber;
use crate::stall::Stalls;
use crate::{FiberSet, Latecomers, Network, StopCause};

/// The `running` of a worker that runs no fiber.
pub const NOBODY: usize = usize::MAX;

/// Here a fiber is known by its index: first come those that the run began with, and then the latecomers.
pub struct Pool {
    /// How many it began with.
    pub fibers: usize,
    pub latecomers: Arc<Latecomers>,
    pub parking: PerFiber<Parking>,
    pub workers: Box<[WorkerState]>,
    pairs: Box<[CachePadded<WorkerPair>]>,
    pub idle: Idle,
    pub alarms: Alarms,
    pub stalls: Stalls,
    /// For each fiber, whether it waits for a timer or a blocking call, and whether it has ended.
    pub expects_event: PerFiber<AtomicBool>,
    has_ended: PerFiber<AtomicBool>,
    /// Whether there are several workers, and a core for each.
    pub is_parallel: bool,
    /// As [`Config::keeps_latecomers`](crate::Config).
    pub keeps_latecomers: bool,
    /// The workers that are awake and looking for work to steal.
    pub thieves: CachePadded<AtomicUsize>,
    pub network: Option<Arc<dyn Network>>,
    /// The number by which fiber 0 is woken.
    first: usize,
    /// Held by the idle worker that attends to the network.
    pub attendance: CachePadded<Mutex<()>>,
    /// Whether the network may bring more fibers, which counts as one that is unfinished.
    is_open: AtomicBool,
    unfinished: CachePadded<AtomicUsize>,
    phase: AtomicU8,
    cause: OnceLock<StopCause>,
}

/// What lies in a worker's queue.
pub enum Task {
    Resume(usize),
    /// Wakes these members of a set.
    Wake(Box<(Arc<dyn FiberSet>, Range<usize>)>),
}

/// The side of a worker that other threads see.
pub struct WorkerState {
    /// What other threads have queued for it.
    pub inbox: Injector<Task>,
    pub stealer: Stealer<Task>,
    pub activity: CachePadded<WorkerActivity>,
}

/// Only its worker writes it.
pub struct WorkerActivity {
    pub running: AtomicUsize,
    /// How often it has resumed a fiber.
    pub turns: AtomicUsize,
    /// How many steps that others can observe its fibers have taken.
    pub operations: AtomicUsize,
    /// The bytes of their large messages, where those count.
    pub bytes: AtomicUsize,
}

/// What the workers 2 k and 2 k + 1 decide together.
#[derive(Default)]
pub struct WorkerPair {
    pub huddle: Huddle,
    pub contention: Contention,
}

/// How far a run is from its end. It only ever advances.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Running,
    /// A fiber ends where it would have to wait.
    WindingDown,
    /// A fiber ends at its next wait or poll, and none starts.
    Halted,
    /// Even a committed wait ends.
    Deadlocked,
}

impl Pool {
    /// Also gives each worker's queue, with its share of the fibers in it.
    pub fn new(
        fibers: usize,
        workers: usize,
        cores: usize,
        network: Option<Arc<dyn Network>>,
        latecomers: Option<Arc<Latecomers>>,
    ) -> (Pool, Vec<Queue<Task>>) {
        let queues: Vec<_> = (0..workers).map(|_| Queue::new_fifo()).collect();
        let worker = |queue: &Queue<Task>| WorkerState {
            inbox: Injector::new(),
            stealer: queue.stealer(),
            activity: WorkerActivity {
                running: NOBODY.into(),
                turns: 0.into(),
                operations: 0.into(),
                bytes: 0.into(),
            }
            .into(),
        };
        let flags = || PerFiber::new(fibers, AtomicBool::default);
        let is_open = network.is_some() && latecomers.is_some();
        let pool = Pool {
            fibers,
            latecomers: latecomers.unwrap_or_default(),
            parking: PerFiber::new(fibers, Parking::default),
            workers: queues.iter().map(worker).collect(),
            pairs: (0..workers.div_ceil(2)).map(|_| CachePadded::default()).collect(),
            idle: Idle::new(workers),
            alarms: Alarms::default(),
            stalls: Stalls::new(fibers, workers),
            expects_event: flags(),
            has_ended: flags(),
            is_parallel: (2..=cores).contains(&workers)
                && !network.as_ref().is_some_and(|network| network.is_crowded()),
            keeps_latecomers: false,
            first: network.as_ref().map_or(0, |network| network.first_fiber()),
            network,
            attendance: CachePadded::default(),
            thieves: CachePadded::default(),
            is_open: is_open.into(),
            unfinished: AtomicUsize::new(fibers + usize::from(is_open)).into(),
            phase: AtomicU8::new(Phase::Running as u8),
            cause: OnceLock::new(),
        };
        (0..fibers).for_each(|fiber| queues[pool.home(fiber)].push(Task::Resume(fiber)));
        for fiber in fibers..fibers + pool.latecomers.count() {
            pool.grow();
            match pool.latecomer(fiber).is_some_and(Latecomer::is_left) {
                true => pool.start([fiber].into_iter()),
                false => pool.has_ended[fiber].store(true, Relaxed),
            }
        }
        (pool, queues)
    }

    /// Makes room for one more fiber. Whoever goes through all the stalls looks into the other tables too.
    pub fn grow(&self) {
        self.expects_event.push(false.into());
        self.has_ended.push(false.into());
        self.parking.push(Parking::default());
        self.stalls.grow();
    }

    pub fn start(&self, fibers: impl ExactSizeIterator<Item = usize>) {
        let more = |unfinished: usize| (unfinished > 0).then(|| unfinished + fibers.len());
        if self.unfinished.fetch_update(AcqRel, Relaxed, more).is_ok() {
            self.idle.visit(|| {
                for fiber in fibers {
                    self.latecomers.get(fiber - self.fibers).has_started.store(true, Relaxed);
                    self.send(self.home(fiber), Task::Resume(fiber));
                }
            });
        }
    }

    #[inline]
    pub fn latecomer(&self, fiber: usize) -> Option<&Latecomer> {
        Some(self.latecomers.get(fiber.checked_sub(self.fibers)?))
    }

    /// The fiber that is woken by this number.
    #[inline(always)]
    pub fn index_of(&self, number: usize) -> usize {
        let fiber = number - self.first;
        if fiber < self.fibers { fiber } else { self.fibers + self.latecomers.find(number) }
    }

    /// The indexes of the fibers with these numbers, each with its state.
    #[inline(always)]
    pub fn parking_of(
        &self,
        numbers: impl IntoIterator<Item = usize>,
    ) -> impl Iterator<Item = (usize, &Parking)> {
        numbers.into_iter().map(|number| self.index_of(number)).map(|fiber| (fiber, &self.parking[fiber]))
    }

    pub fn number_of(&self, fiber: usize) -> usize {
        self.latecomer(fiber).map_or(self.first + fiber, |latecomer| latecomer.number)
    }

    /// The worker that a fiber starts on and returns to when woken, so that neighbours stay together.
    #[inline]
    pub fn home(&self, fiber: usize) -> usize {
        let workers = self.workers.len();
        let own = if fiber < self.fibers { fiber * workers / self.fibers } else { fiber % workers };
        if own % 2 == 1 && self.pair(own).huddle.is_on() { own - 1 } else { own }
    }

    /// The first fiber whose home, outside a huddle, is this worker or a later one.
    pub fn first_at(&self, worker: usize) -> usize {
        (worker * self.fibers).div_ceil(self.workers.len())
    }

    #[inline]
    pub fn pair(&self, worker: usize) -> &WorkerPair {
        &self.pairs[worker / 2]
    }

    /// That of both workers of a pair.
    pub fn traffic(&self, worker: usize) -> Traffic {
        let pair = || self.workers[worker & !1..].iter().take(2).map(|worker| &worker.activity);
        Traffic {
            operations: pair().map(|activity| activity.operations.load(Relaxed)).sum(),
            bytes: pair().map(|activity| activity.bytes.load(Relaxed)).sum(),
        }
    }

    /// Wakes fibers from any thread.
    pub fn wake(&self, fibers: impl IntoIterator<Item = usize>) {
        let mut fibers = fibers.into_iter().peekable();
        if fibers.peek().is_some() {
            self.idle.visit(|| {
                let fibers = fibers.map(|fiber| (fiber, &self.parking[fiber]));
                park::wake_each(fibers, |fiber| self.send(self.home(fiber), Task::Resume(fiber)));
            });
        }
    }

    pub fn send(&self, worker: usize, task: Task) {
        self.workers[worker].inbox.push(task);
        if !self.idle.notify(worker) {
            self.offer_work(worker);
        }
    }

    /// Brings in a sleeping worker for a task that has to queue at `worker`, unless one is looking already.
    #[inline]
    pub fn offer_work(&self, worker: usize) {
        if self.idle.sleepers() > 0 && self.thieves.load(Relaxed) == 0 {
            self.idle.recruit(worker);
        }
    }

    pub fn stop(&self, cause: StopCause, phase: Phase) {
        self.cause.get_or_init(|| cause);
        let before = self.phase.fetch_max(phase as u8, SeqCst);
        if before == Phase::Running as u8 || phase == Phase::Deadlocked {
            self.wake(0..self.parking.len());
        }
        if before < phase as u8 {
            self.alarms.ring();
        }
        self.close();
    }

    #[inline]
    pub fn has_reached(&self, phase: Phase) -> bool {
        self.phase.load(SeqCst) >= phase as u8
    }

    pub fn cause(&self) -> Option<StopCause> {
        self.cause.get().copied()
    }

    /// Counts a fiber that has ended.
    pub fn retire(&self, fiber: usize) {
        self.has_ended[fiber].store(true, Relaxed);
        self.latecomer(fiber).inspect(|latecomer| drop(latecomer.cohort.lock().take()));
        self.count_down(1);
    }

    pub fn is_vacant(&self) -> bool {
        self.is_open.load(SeqCst) && self.unfinished() == 1
    }

    pub fn close(&self) {
        if self.is_open.swap(false, SeqCst) {
            self.count_down(1);
        }
    }

    /// Every fiber waits. Ends the run if they are all latecomers, and says whether it has.
    pub fn leave_latecomers(&self) -> bool {
        let are_alone = self.has_ended.iter().take(self.fibers).all(|has_ended| has_ended.load(Relaxed));
        are_alone.then(|| self.count_down(self.unfinished())).is_some()
    }

    fn count_down(&self, fibers: usize) {
        if self.unfinished.fetch_sub(fibers, AcqRel) == fibers {
            self.idle.finish();
            self.alarms.ring();
        }
    }

    /// Whether a fiber has ended, or waits for another. The answer may be stale.
    pub fn is_idle(&self, fiber: usize) -> bool {
        self.has_ended[fiber].load(Relaxed)
            || (self.parking[fiber].is_parked() && !self.expects_event[fiber].load(Relaxed))
    }

    pub fn is_over(&self) -> bool {
        self.unfinished() == 0
    }

    pub fn unfinished(&self) -> usize {
        self.unfinished.load(Relaxed)
    }
}

impl WorkerState {
    pub fn has_queue(&self) -> bool {
        !self.inbox.is_empty() || !self.stealer.is_empty()
    }
}
