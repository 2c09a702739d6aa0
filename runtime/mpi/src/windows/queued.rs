//! A rank that waits for a lock. No frame tells it of a release, so the progress engine wakes it to look again: only the first in its
//! process for each target, and the more seldom the further back it is and the longer nothing has moved.

use std::collections::BTreeMap;
use std::task::Waker;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use spmd_comm::ContextId;
use spmd_comm::transport::{Lock, LockRequest, QueuedLock};
use spmd_sched::Wakeup;

use super::Origin;
use super::lock::{Distance, Ticket};

/// The time between two looks for each request that is ahead, and the most that is added while none leaves.
const FOR_EACH_AHEAD: Duration = Duration::from_micros(2);
const MOST_BACK_OFF: Duration = Duration::from_millis(2);

/// A window, and a target of it unless the lock is on all.
type Resource = (ContextId, Option<usize>);

#[derive(Default)]
pub struct LockWaiters {
    /// In the order of their coming, each with the time of its next look.
    lines: FxHashMap<Resource, BTreeMap<u64, (Waker, Option<Instant>)>>,
    count: u64,
    /// No look is due before it.
    earliest: Option<Instant>,
}

pub struct Queued<'a> {
    origin: Origin<'a>,
    ticket: Ticket,
    place: (Resource, u64),
    signal: Wakeup,
    /// What the last look saw, and since when that has been so.
    seen: Option<(Distance, Instant)>,
}

impl LockWaiters {
    #[inline]
    pub fn wake_those_due(&mut self) {
        if let Some(now) =
            self.earliest.and_then(|earliest| Some(Instant::now()).filter(|&now| now >= earliest))
        {
            self.wake(|due| due <= now);
        }
    }

    pub fn wake_first(&mut self) {
        self.wake(|_| true);
    }

    fn wake(&mut self, is_due: impl Fn(Instant) -> bool) {
        let firsts = self.lines.values_mut().filter_map(|line| line.values_mut().next());
        let wake = |(waker, due): &mut (Waker, Option<Instant>)| {
            due.take_if(|due| is_due(*due)).inspect(|_| waker.wake_by_ref());
            *due
        };
        self.earliest = firsts.filter_map(wake).min();
    }

    fn look_again_at(&mut self, (resource, number): (Resource, u64), time: Instant) {
        if let Some((_, due)) = self.lines.get_mut(&resource).and_then(|line| line.get_mut(&number)) {
            *due = Some(time);
            self.earliest = Some(self.earliest.map_or(time, |earliest| earliest.min(time)));
        }
    }

    fn remove(&mut self, (resource, number): (Resource, u64)) {
        let Some(line) = self.lines.get_mut(&resource) else { return };
        line.remove(&number);
        match line.values().next() {
            Some((next, _)) => next.wake_by_ref(),
            None => _ = self.lines.remove(&resource),
        }
    }
}

impl<'a> Queued<'a> {
    pub fn new(origin: Origin<'a>, lock: Lock, holds_exclusive: bool) -> Queued<'a> {
        let (ticket, signal) = (Ticket::draw(&origin, lock, holds_exclusive), origin.fiber.signal());
        let waiters = &mut origin.window.engine.link().windows.lock_waiters;
        waiters.count += 1;
        let place = ((origin.window.context, lock.target()), waiters.count);
        waiters.lines.entry(place.0).or_default().insert(place.1, (signal.waker().clone(), None));
        Queued { origin, ticket, place, signal, seen: None }
    }
}

impl QueuedLock for Queued<'_> {
    fn is_granted(&mut self) -> bool {
        if !self.signal.take() && self.seen.is_some() {
            return false;
        }
        let distance = self.ticket.distance(&self.origin);
        if distance.requests == 0 && self.ticket.take(&self.origin) {
            return true;
        }
        let now = Instant::now();
        let since = self.seen.filter(|(seen, _)| *seen == distance).map_or(now, |(_, since)| since);
        self.seen = Some((distance, since));
        let delay = FOR_EACH_AHEAD * distance.requests + ((now - since) / 8).min(MOST_BACK_OFF);
        self.origin.window.engine.link().windows.lock_waiters.look_again_at(self.place, now + delay);
        false
    }

    fn overtake(&mut self) -> bool {
        self.ticket.take(&self.origin)
    }

    fn first_ahead(&self) -> Option<LockRequest> {
        self.ticket.distance(&self.origin).first
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.origin.window.engine.link().windows.lock_waiters.remove(self.place);
    }
}
