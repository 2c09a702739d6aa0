//! What is yet to happen, in the order of simulated time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;
use slotmap::{DefaultKey, SlotMap};

use super::Time;
use crate::WorldRank;

/// A heap of more than so many would not stay in the cache.
const NEAR: usize = 4096;

/// A turn, how many were added before it, which settles what is left of a tie, and its event.
type QueuedEvent = (EventKey, u64, Option<DefaultKey>);

pub struct Agenda<T> {
    /// All that comes up to the `horizon`. It is empty only if `far` is.
    near: BinaryHeap<Reverse<QueuedEvent>>,
    horizon: Option<QueuedEvent>,
    /// The rest, in no order.
    far: Vec<QueuedEvent>,
    /// The size at which `near` is divided again.
    most_near: usize,
    events: SlotMap<DefaultKey, T>,
    added: u64,
}

/// A time, and a place among all that happens then: first what arrives, and then what each rank does, by rank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventKey(u128);

impl EventKey {
    pub fn of_network(time: Time) -> EventKey {
        EventKey(time.0 << 32)
    }

    pub fn of(rank: WorldRank, time: Time) -> EventKey {
        EventKey(time.0 << 32 | u128::from(rank.0 + 1))
    }

    pub fn time(self) -> Time {
        Time(self.0 >> 32)
    }

    /// It is a rank's.
    pub fn rank(self) -> WorldRank {
        WorldRank(self.0 as u32 - 1)
    }
}

impl<T> Agenda<T> {
    pub fn new() -> Agenda<T> {
        Agenda {
            near: BinaryHeap::new(),
            horizon: None,
            far: Vec::new(),
            most_near: 2 * NEAR,
            events: SlotMap::new(),
            added: 0,
        }
    }

    /// Without an event, the turn's rank runs then.
    pub fn add(&mut self, turn: EventKey, event: Option<T>) {
        self.added += 1;
        let item = (turn, self.added, event.map(|event| self.events.insert(event)));
        if self.horizon.is_some_and(|horizon| item > horizon) {
            return self.far.push(item);
        }
        self.near.push(Reverse(item));
        if self.near.len() > self.most_near {
            self.divide();
        }
    }

    pub fn first(&self) -> Option<EventKey> {
        self.near.peek().map(|&Reverse((turn, ..))| turn)
    }

    /// The first that is not the turn of one of these ranks.
    pub fn first_but(&self, ranks: &FxHashSet<WorldRank>) -> Option<EventKey> {
        let all = self.near.iter().map(|Reverse(item)| item).chain(&self.far);
        all.filter(|(turn, _, event)| event.is_some() || !ranks.contains(&turn.rank()))
            .map(|item| item.0)
            .min()
    }

    /// Whether all that is here comes later.
    pub fn is_due(&self, turn: EventKey) -> bool {
        self.first().is_none_or(|first| turn < first)
    }

    pub fn take(&mut self) -> Option<(EventKey, Option<T>)> {
        let Reverse((turn, _, key)) = self.near.pop()?;
        if self.near.is_empty() && self.horizon.is_some() {
            self.divide();
        }
        Some((turn, key.and_then(|key| self.events.remove(key))))
    }

    /// Takes a fixed share of all into `near`, so that each item is looked at only a few times.
    #[cold]
    fn divide(&mut self) {
        self.far.extend(self.near.drain().map(|Reverse(item)| item));
        let count = NEAR.max(self.far.len() / 16);
        let kept = self.far.len().saturating_sub(count);
        self.horizon =
            (kept > 0).then(|| *self.far.select_nth_unstable_by_key(kept, |&item| Reverse(item)).1);
        self.near.extend(self.far.drain(kept..).map(Reverse));
        self.most_near = 2 * count;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_come_by_turn_and_then_in_the_order_of_adding() {
        let (mut random, mut agenda, mut model) =
            (fastrand::Rng::with_seed(1), Agenda::new(), BinaryHeap::new());
        for number in 0..20 * NEAR {
            let turn =
                EventKey::of(WorldRank(random.u32(..3)), Time(random.u128(..1000) + number as u128 / 100));
            agenda.add(turn, Some(number));
            model.push(Reverse((turn, Some(number))));
            for _ in 0..if number < 10 * NEAR { number % 2 } else { 2 } {
                assert!(agenda.take() == model.pop().map(|Reverse(first)| first));
            }
        }
    }
}
