//! A queue from which the oldest item that has a given key can be taken, in amortised constant time.

use std::collections::VecDeque;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::message::MatchPattern;

/// How many slots are searched before an index is used. Programs nearly always take the first.
const SCAN: usize = 8;

/// An item has one key for each index.
pub trait Keyed {
    type Key: Copy + Eq + Hash;

    fn key(&self, index: usize) -> Self::Key;
}

/// An item's place in the order. It is valid until something is removed.
pub type QueuePosition = usize;

pub struct Queue<T: Keyed> {
    /// The first is never empty.
    slots: VecDeque<Option<T>>,
    /// The ticket of the first slot.
    first: QueuePosition,
    len: usize,
    /// Since the slots were last packed. Gaps and stale index entries are at most this many.
    removed: usize,
    /// Made, and brought up to date, only by a search that needs them.
    indexes: Option<Box<[HashIndex<T::Key>; MatchPattern::KINDS]>>,
}

struct HashIndex<K> {
    tickets: FxHashMap<K, VecDeque<QueuePosition>>,
    end: QueuePosition,
}

impl<T: Keyed> Queue<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        self.slots.push_back(Some(item));
        self.len += 1;
    }

    /// The oldest item that `fits`. Past the first few it is left to `look_up`.
    #[inline(always)]
    pub fn find(
        &mut self,
        fits: impl Fn(&T) -> bool,
        look_up: impl FnOnce(&mut Self) -> Option<QueuePosition>,
    ) -> Option<QueuePosition> {
        for position in 0..SCAN {
            if self.slots.get(position)?.as_ref().is_some_and(&fits) {
                return Some(self.first + position);
            }
        }
        look_up(self)
    }

    /// For each key that is `wanted`, the oldest item that has it; oldest first.
    pub fn find_each(&mut self, index: usize, wanted: impl Fn(&T::Key) -> bool) -> Vec<QueuePosition> {
        let keys: Vec<_> = self.update(index).tickets.keys().copied().filter(wanted).collect();
        let mut tickets: Vec<_> = keys.iter().filter_map(|key| self.look_up(index, key)).collect();
        tickets.sort_unstable();
        tickets
    }

    #[inline(always)]
    pub fn get(&self, ticket: QueuePosition) -> &T {
        self.slots[ticket - self.first].as_ref().expect("the ticket is valid")
    }

    #[inline(always)]
    pub fn remove(&mut self, ticket: QueuePosition) -> T {
        self.len -= 1;
        if ticket == self.first && self.indexes.is_none() && self.slots.len() == self.len + 1 {
            self.first += 1;
            return self.slots.pop_front().flatten().expect("the first slot is not empty");
        }
        self.leave_gap(ticket)
    }

    #[inline(never)]
    fn leave_gap(&mut self, ticket: QueuePosition) -> T {
        let item = self.slots[ticket - self.first].take().expect("the ticket is valid");
        while self.slots.front().is_some_and(Option::is_none) {
            self.slots.pop_front();
            self.first += 1;
        }
        self.removed += 1;
        if self.removed > self.len + 4 * SCAN {
            self.retain(|_| true);
        }
        item
    }

    #[inline(never)]
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.slots.retain(|slot| slot.as_ref().is_some_and(&mut keep));
        (self.len, self.removed, self.indexes) = (self.slots.len(), 0, None);
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (QueuePosition, &T)> {
        (self.first..).zip(&self.slots).filter_map(|(ticket, slot)| Some((ticket, slot.as_ref()?)))
    }

    /// The oldest item whose key for `index` is `key`.
    #[inline(never)]
    pub fn look_up(&mut self, index: usize, key: &T::Key) -> Option<QueuePosition> {
        self.update(index);
        let tickets = self.indexes.as_mut()?[index].tickets.get_mut(key)?;
        let is_gone =
            |ticket: QueuePosition| ticket < self.first || self.slots[ticket - self.first].is_none();
        while is_gone(*tickets.front()?) {
            tickets.pop_front();
        }
        tickets.front().copied()
    }

    /// Enters the items that have come since the index was last used.
    fn update(&mut self, index: usize) -> &HashIndex<T::Key> {
        let entries = &mut self.indexes.get_or_insert_default()[index];
        for ticket in self.first.max(entries.end)..self.first + self.slots.len() {
            if let Some(item) = &self.slots[ticket - self.first] {
                entries.tickets.entry(item.key(index)).or_default().push_back(ticket);
            }
        }
        entries.end = self.first + self.slots.len();
        entries
    }
}

impl<T: Keyed> Default for Queue<T> {
    fn default() -> Queue<T> {
        Queue { slots: VecDeque::new(), first: 0, len: 0, removed: 0, indexes: None }
    }
}

impl<K> Default for HashIndex<K> {
    fn default() -> HashIndex<K> {
        HashIndex { tickets: FxHashMap::default(), end: 0 }
    }
}
