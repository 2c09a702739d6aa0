//! What the workers, the fibers and the monitor of one run share.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, fence};

use crossbeam_deque::{Injector, Stealer, Worker as Queue};
use crossbeam_utils::CachePadded;

use crate::huddle::Huddle;
use crate::idle::Idle;
use crate::monitor::Alarms;
use crate::park::Parking;
use crate::stall::Stalls;
use crate::{Cause, cores};

/// The `running` of a worker that runs no fiber.
pub const NOBODY: usize = usize::MAX;

pub struct Pool {
    pub parking: Box<[CachePadded<Parking>]>,
    pub workers: Box<[WorkerState]>,
    pub idle: Idle,
    pub alarms: Alarms,
    pub huddle: Huddle,
    pub stalls: Stalls,
    /// For each fiber, whether it is among the `expectant`, and whether it has ended.
    pub expects_event: Box<[AtomicBool]>,
    has_ended: Box<[AtomicBool]>,
    /// Whether a fiber that waits should expect another core to answer soon.
    pub spins: bool,
    /// The workers that are awake and looking for work.
    pub searching: CachePadded<AtomicUsize>,
    /// The fibers that wait for a timer or a blocking call. While there is one, there is no deadlock.
    pub expectant: CachePadded<AtomicUsize>,
    unfinished: CachePadded<AtomicUsize>,
    phase: AtomicU8,
    cause: OnceLock<Cause>,
}

/// The side of a worker that other threads see.
pub struct WorkerState {
    /// Fibers that other threads have woken.
    pub inbox: Injector<usize>,
    pub stealer: Stealer<usize>,
    pub running: CachePadded<AtomicUsize>,
    /// How many steps that others can observe its fibers have taken.
    pub operations: CachePadded<AtomicUsize>,
}

/// How far a run is from its end. It only ever advances.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Running,
    /// A fiber ends where it would have to wait.
    WindingDown,
    /// A fiber ends at its next wait or poll, and none starts.
    Halted,
}

impl Pool {
    /// Also gives each worker's queue, with its share of the fibers in it.
    pub fn new(fibers: usize, workers: usize) -> (Pool, Vec<Queue<usize>>) {
        let queues: Vec<_> = (0..workers).map(|_| Queue::new_fifo()).collect();
        let worker = |queue: &Queue<usize>| WorkerState {
            inbox: Injector::new(),
            stealer: queue.stealer(),
            running: AtomicUsize::new(NOBODY).into(),
            operations: CachePadded::default(),
        };
        let flags = || (0..fibers).map(|_| AtomicBool::new(false)).collect();
        let pool = Pool {
            parking: (0..fibers).map(|_| CachePadded::default()).collect(),
            workers: queues.iter().map(worker).collect(),
            idle: Idle::new(workers),
            alarms: Alarms::default(),
            huddle: Huddle::default(),
            stalls: Stalls::new(fibers),
            expects_event: flags(),
            has_ended: flags(),
            spins: (2..=cores()).contains(&workers),
            searching: CachePadded::default(),
            expectant: CachePadded::default(),
            unfinished: AtomicUsize::new(fibers).into(),
            phase: AtomicU8::new(Phase::Running as u8),
            cause: OnceLock::new(),
        };
        (0..fibers).for_each(|fiber| queues[pool.home(fiber)].push(fiber));
        (pool, queues)
    }

    /// The worker that a fiber starts on and returns to when woken, so that neighbours stay together.
    pub fn home(&self, fiber: usize) -> usize {
        if self.huddle.is_on() { 0 } else { fiber * self.workers.len() / self.parking.len() }
    }

    pub fn operations(&self) -> usize {
        self.workers.iter().map(|worker| worker.operations.load(Relaxed)).sum()
    }

    /// Wakes fibers from any thread.
    pub fn wake(&self, fibers: impl IntoIterator<Item = usize>) {
        let mut fibers = fibers.into_iter().peekable();
        if fibers.peek().is_some() {
            self.idle.visit(|| {
                fence(SeqCst);
                fibers.filter(|&fiber| self.parking[fiber].wake()).for_each(|fiber| self.send_home(fiber));
            });
        }
    }

    /// Queues a fiber that the caller has just taken out of the parked state.
    pub fn send_home(&self, fiber: usize) {
        let home = self.home(fiber);
        self.workers[home].inbox.push(fiber);
        if !self.idle.notify(home) {
            self.offer_work();
        }
    }

    /// Brings in a sleeping worker for a fiber that has to queue, unless one is looking already.
    pub fn offer_work(&self) {
        if self.idle.sleepers() > 0 && self.searching.load(Relaxed) == 0 {
            self.idle.recruit();
        }
    }

    pub fn stop(&self, cause: Cause, phase: Phase) {
        self.cause.get_or_init(|| cause);
        let before = self.phase.fetch_max(phase as u8, SeqCst);
        if before == Phase::Running as u8 {
            self.wake(0..self.parking.len());
        }
        if before < phase as u8 {
            self.alarms.ring();
        }
    }

    pub fn has_reached(&self, phase: Phase) -> bool {
        self.phase.load(SeqCst) >= phase as u8
    }

    pub fn cause(&self) -> Option<Cause> {
        self.cause.get().copied()
    }

    /// Counts a fiber that has ended.
    pub fn retire(&self, fiber: usize) {
        self.has_ended[fiber].store(true, Relaxed);
        if self.unfinished.fetch_sub(1, AcqRel) == 1 {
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
