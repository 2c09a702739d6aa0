//! Keeps track of which requests are ready, and of where they were last seen in long lists.
//!
//! A receive and a synchronous send are told when they are complete. A collective, and a receive of a value that is still on its way,
//! are not, so they are polled.

use std::collections::{BTreeSet, VecDeque};

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use slotmap::SecondaryMap;
use spmd_abi::{Operation, Type};
use spmd_value::Array;

use super::RequestList;
use super::table::{PendingOperation, RequestId, Requests};
use crate::{ContextId, MessageLane};

/// How many requests are ready and have not been waited for. The counts may be too high, since a request may be dropped.
#[derive(Default)]
pub struct ReadyCounts {
    pub sends: usize,
    /// By the fingerprint of the result's type, which a collective does not know. Those with an entry in the table are counted only
    /// while there is a [`Tracker`].
    others: FxHashMap<Option<u64>, usize>,
    /// A request that has been withdrawn is ready too, to report that.
    pub is_incomplete: bool,
}

/// Only a rank that has used a long list has one.
#[derive(Default)]
pub struct Tracker {
    lists: IndexMap<ListId, TrackedList, FxBuildHasher>,
    /// The index there of the list that was last asked for, which spares most look-ups.
    latest: usize,
    /// With so many lists, those that are not in use are forgotten.
    most_lists: usize,
    places: SecondaryMap<RequestId, (ListId, usize)>,
    /// The entries that are among the ready counts, with their keys there.
    counted: SecondaryMap<RequestId, Option<u64>>,
    /// The entries to poll, some of which may have ended. Those with one key complete in order, except under `None`.
    untold: FxHashMap<Option<(ContextId, Operation)>, VecDeque<RequestId>>,
    added_since_poll: usize,
}

/// The address of a list's elements. Another list may get it later.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ListId(usize);

#[derive(Default)]
pub struct TrackedList {
    /// The arrivals and indexes of requests that were ready, and in this list when they were last seen.
    pub candidates: BTreeSet<(u32, usize)>,
    /// The list, as it was last scanned. While it is shared with this, the program can change only a copy, which has another address.
    pub pinned: Option<Array>,
    /// Whether every request in it has been seen where it is now.
    pub is_current: bool,
    /// Whether a change has been noticed since the last scan.
    pub has_changed: bool,
    pub length: usize,
    /// The indexes at which searches have last found a request that was ready, and one that was not.
    pub last_found: usize,
    pub last_pending: usize,
    /// Whether it has been used since lists were last forgotten.
    is_used: bool,
}

impl ReadyCounts {
    /// How many may have a result of this type.
    #[inline]
    pub fn of(&self, ty: &Type) -> usize {
        if self.is_incomplete {
            return usize::MAX;
        }
        let count = |key| self.others.get(&key).copied().unwrap_or(0);
        count(Some(ty.fingerprint)) + count(None) + if ty.size == 0 { self.sends } else { 0 }
    }

    pub fn add(&mut self, key: Option<u64>) {
        *self.others.entry(key).or_default() += 1;
    }

    pub fn remove(&mut self, key: Option<u64>) {
        self.others.entry(key).and_modify(|count| *count -= 1);
    }

    /// One that was withdrawn has not been counted.
    #[inline(always)]
    pub fn remove_send(&mut self) {
        self.sends = self.sends.saturating_sub(1);
    }
}

impl ListId {
    pub fn of(list: &RequestList) -> ListId {
        ListId(list.array().data().addr())
    }
}

impl Tracker {
    #[inline]
    pub fn list(&mut self, id: ListId) -> &mut TrackedList {
        if !self.is_latest(id) {
            self.make_latest(id);
        }
        let list = &mut self.lists[self.latest];
        list.is_used = true;
        list
    }

    pub fn forget_list(&mut self, id: ListId) {
        self.lists.swap_remove(&id);
    }

    pub fn place(&mut self, id: RequestId, list: ListId, index: usize) {
        let before = self.places.insert(id, (list, index));
        if before == Some((list, index)) {
            return;
        }
        self.list(list).has_changed = true;
        // A request has one place, so the list that had it will not hear of it any more.
        if let Some(other) = before.filter(|before| before.0 != list).and_then(|(id, _)| self.known(id)) {
            other.pinned = None;
        }
    }

    /// Makes a request that has become ready a candidate where it was last seen.
    pub fn nominate(&mut self, id: RequestId, arrival: u32) {
        if let Some(&(list, index)) = self.places.get(id)
            && let Some(list) = self.known(list)
        {
            list.candidates.insert((arrival, index));
        }
    }

    /// An entry is about to leave the table.
    #[inline(never)]
    pub fn end(&mut self, id: RequestId, arrival: u32, counts: &mut ReadyCounts) {
        if let Some(key) = self.counted.remove(id) {
            counts.remove(key);
        }
        if let Some((list, index)) = self.places.remove(id)
            && let Some(list) = self.known(list)
        {
            list.candidates.remove(&(arrival, index));
        }
    }

    #[inline]
    fn known(&mut self, id: ListId) -> Option<&mut TrackedList> {
        if self.is_latest(id) { Some(&mut self.lists[self.latest]) } else { self.lists.get_mut(&id) }
    }

    #[inline]
    fn is_latest(&self, id: ListId) -> bool {
        self.lists.get_index(self.latest).is_some_and(|(&latest, _)| latest == id)
    }

    #[inline(never)]
    fn make_latest(&mut self, id: ListId) {
        if self.lists.len() >= self.most_lists && !self.lists.contains_key(&id) {
            self.forget_unused_lists();
        }
        let entry = self.lists.entry(id);
        self.latest = entry.index();
        entry.or_default();
    }

    /// Nothing says when a list is dropped, unless it is pinned. Any other is kept for as long as it is used between two of these calls.
    fn forget_unused_lists(&mut self) {
        self.lists.retain(|_, list| {
            let was_used = std::mem::take(&mut list.is_used);
            list.pinned.as_ref().map_or(was_used, |pinned| !pinned.is_unique())
        });
        self.most_lists = 2 * self.lists.len() + 4;
    }
}

impl Requests {
    #[cold]
    pub(super) fn begin_tracking(&mut self) {
        self.tracker = Some(Box::default());
        let mut ids = Vec::from_iter(self.entries.keys());
        ids.sort_unstable_by_key(|&id| self.entries[id].serial);
        ids.into_iter().for_each(|id| self.track(id));
    }

    /// Takes note of a receive that has been matched, or of a collective that has begun.
    #[inline(never)]
    pub(super) fn track(&mut self, id: RequestId) {
        let call = match self.get(id) {
            Some(PendingOperation::Receive(receive)) => {
                if receive.message.is_none() || receive.expected.pattern.lane != MessageLane::Program {
                    return;
                }
                None
            }
            Some(PendingOperation::Collective(collective)) => Some(&collective.call),
            Some(PendingOperation::Neighbors(neighbors)) => Some(&neighbors.0),
            None => return,
        };
        let queue =
            call.filter(|_| self.complete_in_order).map(|call| (call.comm.context, call.signature.operation));
        if self.count_if_ready(id) {
            return;
        }
        let Some(tracker) = &mut self.tracker else { return };
        tracker.untold.entry(queue).or_default().push_back(id);
        tracker.added_since_poll += 1;
        // Only a poll drops those that have ended.
        if tracker.added_since_poll > self.entries.len() {
            self.poll_untold();
        }
    }

    /// Whether there is anything to [poll](Self::poll_untold).
    #[inline]
    pub(super) fn has_untold(&self) -> bool {
        self.tracker.as_ref().is_some_and(|tracker| !tracker.untold.is_empty())
    }

    pub(super) fn poll_untold(&mut self) {
        let Some(tracker) = &mut self.tracker else { return };
        tracker.added_since_poll = 0;
        let mut untold = std::mem::take(&mut tracker.untold);
        untold.retain(|key, queue| {
            if key.is_none() {
                queue.retain(|&id| !self.count_if_ready(id));
            } else {
                while queue.pop_front_if(|id| self.count_if_ready(*id)).is_some() {}
            }
            !queue.is_empty()
        });
        // Going through a map takes time for its capacity.
        untold.shrink_to(2 * untold.len());
        self.tracker.get_or_insert_default().untold = untold;
    }

    /// False if the entry is still to be polled.
    fn count_if_ready(&mut self, id: RequestId) -> bool {
        let (key, arrival) = match self.get(id) {
            None => return true,
            Some(_) if !self.is_ready(id) => return false,
            Some(PendingOperation::Receive(receive)) => {
                (receive.expected.ty.map(|ty| ty.fingerprint), receive.arrival)
            }
            Some(_) => (None, 0),
        };
        if let Some(tracker) = &mut self.tracker {
            self.counts.add(key);
            tracker.counted.insert(id, key);
            tracker.nominate(id, arrival);
        }
        true
    }
}
