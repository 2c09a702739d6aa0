//! Keeps time for a run: time slices, sleeping fibers, the time-out and the interrupt flag.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::convert::Infallible;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::pool::{NOBODY, Phase, Pool};
use crate::{Stall, StopCause, Tasks};

/// Long enough to make switching and refilling the cache negligible, and too short for a person to notice.
const SLICE: Duration = Duration::from_millis(4);
/// The time between ticks while every worker sleeps.
const DOZE: Duration = Duration::from_millis(50);
/// How long fibers may still compute in a run that is winding down.
const GRACE: Duration = Duration::from_millis(50);
/// How long a run may stand still after its time-out.
const PATIENCE: Duration = Duration::from_secs(3);
/// The least time from one suspected [`Stall`] to the next.
pub const BETWEEN_SUSPICIONS: Duration = Duration::from_millis(20);
/// How often a fiber that waits by choice hears of [`Stall::Conceivable`].
const BETWEEN_REMINDERS: Duration = Duration::from_secs(1);
/// Added to both for each fiber, since all may have to be woken.
const WAKING: Duration = Duration::from_micros(5);

/// When the monitor has to wake which fiber.
#[derive(Default)]
pub struct Alarms {
    state: Mutex<AlarmQueue>,
    condvar: Condvar,
}

#[derive(Default)]
struct AlarmQueue {
    due: BinaryHeap<Reverse<(Instant, usize)>>,
    rung: bool,
}

/// Returns when the last fiber has ended.
///
/// `keeps_time` is the policy's, if there is one. A scripted run winds down without a time limit, so that it ends the same way every time. Each of its fibers
/// stops at its next turn.
pub fn watch(
    pool: &Pool,
    tasks: &dyn Tasks,
    timeout: Option<Duration>,
    interrupt: Option<&AtomicBool>,
    keeps_time: Option<bool>,
) {
    let (has_policy, scripted) = (keeps_time.is_some(), keeps_time == Some(false));
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let mut next_tick = Instant::now() + SLICE;
    let mut grace_ends = None;
    let (mut suspected, mut reminded) = (Instant::now(), Instant::now());
    let waking_all = WAKING * pool.parking.len() as u32;
    while !pool.is_over() {
        let dozing = pool.network.is_none() && pool.idle.sleepers() == pool.workers.len();
        pool.wake(pool.alarms.wait(if dozing { next_tick + DOZE } else { next_tick }));
        let now = Instant::now();
        if interrupt.is_some_and(|flag| flag.load(Relaxed)) {
            pool.stop(StopCause::Interrupt, Phase::Halted);
        } else if deadline.is_some_and(|deadline| now >= deadline) {
            pool.stop(StopCause::Timeout, Phase::Halted);
        } else if !scripted
            && pool.has_reached(Phase::WindingDown)
            && now >= *grace_ends.get_or_insert(now + GRACE)
        {
            pool.stop(StopCause::Asked, Phase::Halted);
        }
        if !has_policy && pool.stalls.has_listeners() && now - suspected >= BETWEEN_SUSPICIONS + waking_all {
            suspected = now;
            let reminder = (now - reminded >= BETWEEN_REMINDERS + waking_all).then_some(Stall::Conceivable);
            let suspicion = pool.network.is_none().then(|| pool.stalls.suspect(|fiber| pool.is_idle(fiber)));
            if let Some(stall) = suspicion.flatten().or(reminder) {
                reminded = now;
                pool.wake(pool.stalls.announce(stall));
            }
        }
        if now >= next_tick || pool.has_reached(Phase::Halted) {
            next_tick = now + SLICE;
            end_slices(pool, tasks);
            tasks.tick();
            if let Some(network) = &pool.network {
                network.tick();
                // The worker that attended to it may have gone just as the others fell asleep.
                if !pool.attendance.is_locked() {
                    pool.offer_work(0);
                }
            }
        }
    }
}

/// Stands behind [`watch`], whose ticks can block too, until `watched` is closed.
pub fn back_up(pool: &Pool, tasks: &dyn Tasks, timeout: Duration, watched: &Receiver<Infallible>) {
    let outlasts = |time| watched.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    let (mut wait, mut before) = (timeout, None);
    while outlasts(wait) && !pool.is_over() {
        if before.replace(pool.unfinished()) == before {
            return tasks.overdue();
        }
        wait = PATIENCE;
    }
}

/// Interrupts every running fiber, also one with no rival: its poll is what drives its communication.
fn end_slices(pool: &Pool, tasks: &dyn Tasks) {
    for (index, worker) in pool.workers.iter().enumerate() {
        let fiber = worker.activity.running.load(Relaxed);
        if fiber != NOBODY {
            let raise = |tasks: &dyn Tasks, index| tasks.limit(index).store(usize::MAX, SeqCst);
            match pool.latecomer(fiber) {
                Some(late) => {
                    late.cohort.lock().iter().for_each(|cohort| raise(&*cohort.tasks, late.position))
                }
                None => raise(tasks, fiber),
            }
            if worker.has_queue() {
                pool.offer_work(index);
            }
        }
    }
}

impl Alarms {
    pub fn set(&self, at: Instant, fiber: usize) {
        let mut state = self.state.lock();
        if state.due.peek().is_none_or(|&Reverse((first, _))| at < first) {
            state.rung = true;
            self.condvar.notify_one();
        }
        state.due.push(Reverse((at, fiber)));
    }

    /// Makes the monitor look at the run now.
    pub fn ring(&self) {
        self.state.lock().rung = true;
        self.condvar.notify_one();
    }

    /// Waits until `latest` at most, and gives the fibers whose time has come.
    fn wait(&self, latest: Instant) -> Vec<usize> {
        let mut state = self.state.lock();
        let until = state.due.peek().map_or(latest, |&Reverse((first, _))| first.min(latest));
        self.condvar.wait_while_until(&mut state, |state| !state.rung, until);
        state.rung = false;
        let (now, mut fibers) = (Instant::now(), Vec::new());
        while let Some(&Reverse((at, fiber))) = state.due.peek()
            && at <= now
        {
            state.due.pop();
            fibers.push(fiber);
        }
        fibers
    }
}
