//! A queue from which the oldest item that has a given key can be taken, in amortised constant time.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::message::MatchPattern;

/// How many slots are searched before an index is used, which costs as much. A stencil in 3-D has 26 neighbours.
const SCAN: usize = 32;

/// An item has one key for each index.
pub trait Keyed {
    type Key: Copy + Eq + Hash;

    fn key(&self, index: usize) -> Self::Key;
}

/// An item's place in the order. It is valid until something is removed.
pub type QueuePosition = usize;

pub struct Queue<T: Keyed> {
    /// An item's ticket is its index. Gaps stay until they outnumber the items.
    slots: Vec<Option<T>>,
    /// The slots before this one are gaps.
    first: QueuePosition,
    len: usize,
    /// Made, and brought up to date, only by a search that needs them.
    indexes: Option<Box<[HashIndex<T::Key>; MatchPattern::KINDS]>>,
}

/// Chains the slots that have had one key.
struct HashIndex<K> {
    /// The oldest that is not known to be a gap, or else the newest; and the newest.
    chains: FxHashMap<K, [QueuePosition; 2]>,
    /// For each slot that has been entered, the next of its chain, or 0.
    next: Vec<QueuePosition>,
}

impl<T: Keyed> Queue<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        self.slots.push(Some(item));
        self.len += 1;
    }

    /// The oldest item that `fits`. Past the first [`SCAN`] it is left to `look_up`.
    #[inline(always)]
    pub fn find(
        &mut self,
        fits: impl Fn(&T) -> bool,
        look_up: impl FnOnce(&mut Self) -> Option<QueuePosition>,
    ) -> Option<QueuePosition> {
        let end = self.slots.len().min(self.first + SCAN);
        for (ticket, slot) in (self.first..).zip(&self.slots[self.first..end]) {
            if slot.as_ref().is_some_and(&fits) {
                return Some(ticket);
            }
        }
        if end < self.slots.len() { look_up(self) } else { None }
    }

    /// For each key that is `wanted`, the oldest item that has it; oldest first.
    pub fn find_each(&mut self, index: usize, wanted: impl Fn(&T::Key) -> bool) -> Vec<QueuePosition> {
        let keys: Vec<_> = self.update(index).chains.keys().copied().filter(wanted).collect();
        let mut tickets: Vec<_> = keys.iter().filter_map(|key| self.look_up(index, key)).collect();
        tickets.sort_unstable();
        tickets
    }

    #[inline(always)]
    pub fn get(&self, ticket: QueuePosition) -> &T {
        self.slots[ticket].as_ref().expect("the ticket is valid")
    }

    #[inline(always)]
    pub fn get_mut(&mut self, ticket: QueuePosition) -> &mut T {
        self.slots[ticket].as_mut().expect("the ticket is valid")
    }

    #[inline(always)]
    pub fn remove(&mut self, ticket: QueuePosition) -> T {
        // SAFETY: the slot forgets the item. `Option::take` would move it in pieces around the tag, which stalls its next move.
        let item = unsafe { std::ptr::read(self.get(ticket)) };
        std::mem::forget(self.slots[ticket].take());
        self.len -= 1;
        if self.len == 0 && self.indexes.is_none() {
            // SAFETY: there are only gaps, which need no dropping.
            unsafe { self.slots.set_len(0) };
            self.first = 0;
        } else if self.slots.len() > 2 * self.len + 4 * SCAN {
            self.retain(|_| true);
        } else {
            while self.slots.get(self.first).is_some_and(Option::is_none) {
                self.first += 1;
            }
        }
        item
    }

    #[inline(never)]
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.slots.retain(|slot| slot.as_ref().is_some_and(&mut keep));
        (self.first, self.len, self.indexes) = (0, self.slots.len(), None);
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (QueuePosition, &T)> {
        self.slots.iter().enumerate().filter_map(|(ticket, slot)| Some((ticket, slot.as_ref()?)))
    }

    /// The oldest item whose key for `index` is `key`.
    #[inline(never)]
    pub fn look_up(&mut self, index: usize, key: &T::Key) -> Option<QueuePosition> {
        self.update(index);
        let HashIndex { chains, next } = &mut self.indexes.as_mut()?[index];
        let [oldest, _] = chains.get_mut(key)?;
        while self.slots[*oldest].is_none() {
            *oldest = Some(next[*oldest]).filter(|&next| next > 0)?;
        }
        Some(*oldest)
    }

    /// Enters the items that have come since the index was last used.
    fn update(&mut self, index: usize) -> &HashIndex<T::Key> {
        let entries = &mut self.indexes.get_or_insert_default()[index];
        let entered = self.first.max(entries.next.len());
        entries.next.resize(self.slots.len(), 0);
        for (ticket, slot) in self.slots.iter().enumerate().skip(entered) {
            let Some(item) = slot else { continue };
            let chain = entries.chains.entry(item.key(index));
            chain
                .and_modify(|[_, newest]| entries.next[std::mem::replace(newest, ticket)] = ticket)
                .or_insert([ticket; 2]);
        }
        entries
    }
}

impl<T: Keyed> Default for Queue<T> {
    fn default() -> Queue<T> {
        Queue { slots: Vec::new(), first: 0, len: 0, indexes: None }
    }
}

impl<K> Default for HashIndex<K> {
    fn default() -> HashIndex<K> {
        HashIndex { chains: FxHashMap::default(), next: Vec::new() }
    }
}
