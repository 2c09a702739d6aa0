//! Finds the ready requests in a list, without going through a long one at each call.
//!
//! A program may change its list between calls, unseen. So each receive remembers where it was last seen, and the rank keeps
//! those that are ready in order of that. If one is not there any more, or the list may hold requests of another kind, the list is
//! searched after all.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::table::{PendingOperation, Receive, RequestId, Requests};
use super::{RequestList, Stage};
use crate::MessageLane;

/// A list of up to so many is searched from its start at each call.
pub const SHORT: usize = 32;

/// The `seen_at` of a receive that has not been seen.
pub const UNSEEN: u32 = u32::MAX;

/// Indexes in a list, in order.
pub type Indexes = SmallVec<[usize; 4]>;

/// A receive's `arrival`, its `seen_at` and itself.
type ReadyReceive = (u32, u32, RequestId);

#[derive(Default)]
pub struct ReadyReceives {
    /// The receives that have their messages, by the fingerprint of their type.
    by_type: FxHashMap<u64, BTreeSet<ReadyReceive>>,
    /// Nothing tells when one of these is ready. Some may have ended.
    pub collectives: Vec<RequestId>,
}

impl ReadyReceives {
    pub fn insert(&mut self, id: RequestId, receive: &Receive) {
        if let Some(set) = self.set_of(receive) {
            set.insert((receive.arrival, receive.seen_at, id));
        }
    }

    pub fn remove(&mut self, id: RequestId, receive: &Receive) {
        if let Some(set) = self.set_of(receive) {
            set.remove(&(receive.arrival, receive.seen_at, id));
        }
    }

    fn set_of(&mut self, receive: &Receive) -> Option<&mut BTreeSet<ReadyReceive>> {
        let is_listed = receive.message.is_some() && receive.expected.pattern.lane == MessageLane::Program;
        Some(self.by_type.entry(receive.expected.ty.filter(|_| is_listed)?.fingerprint).or_default())
    }
}

impl Requests {
    /// Up to `most` of the requests that are ready and have not been waited for. It is empty if none is left, and `None` if none is
    /// ready yet.
    #[inline]
    pub(super) fn find_ready(&mut self, list: &impl RequestList, most: usize) -> Option<Indexes> {
        if list.len() <= SHORT { self.search(list, most) } else { self.find_in_long_list(list, most) }
    }

    /// Whether none would block.
    pub(super) fn are_all_ready(&mut self, list: &impl RequestList) -> bool {
        !self.has_any(list, |is_ready| is_ready == Some(false))
    }

    /// Whether the readiness of some request is `wanted`. The search goes round from where the last one ended.
    fn has_any(&mut self, list: &impl RequestList, wanted: impl Fn(Option<bool>) -> bool) -> bool {
        let first = self.last_pending.min(list.len());
        let found = (first..list.len()).chain(0..first).find(|&index| wanted(list.get(index).is_ready(self)));
        self.last_pending = found.unwrap_or(0);
        found.is_some()
    }

    #[inline]
    fn search(&self, list: &impl RequestList, most: usize) -> Option<Indexes> {
        if self.follows_arrivals && most == 1 { self.earliest(list) } else { self.first_ones(list, most) }
    }

    #[cold]
    fn earliest(&self, list: &impl RequestList) -> Option<Indexes> {
        let arrival = |&index: &usize| match list.get(index).stage() {
            Stage::Pending(id) if let Some(PendingOperation::Receive(receive)) = self.get(id) => {
                receive.arrival
            }
            _ => 0,
        };
        Some(self.first_ones(list, usize::MAX)?.into_iter().min_by_key(arrival).into_iter().collect())
    }

    #[inline]
    fn first_ones(&self, list: &impl RequestList, most: usize) -> Option<Indexes> {
        let (mut found, mut is_any_left) = (Indexes::new(), false);
        for index in 0..list.len() {
            let Some(is_ready) = list.get(index).is_ready(self) else { continue };
            is_any_left = true;
            if is_ready {
                found.push(index);
                if found.len() == most {
                    break;
                }
            }
        }
        (!found.is_empty() || !is_any_left).then_some(found)
    }

    #[inline(never)]
    fn find_in_long_list(&mut self, list: &impl RequestList, most: usize) -> Option<Indexes> {
        if self.ready.is_none() {
            self.begin_tracking();
        }
        // That is where a program puts a new request.
        for index in [self.last_found.min(list.len() - 1), list.len() - 1] {
            self.see(list, index);
        }
        let found = match self.look_up(list, most) {
            Some(found) if found.is_empty() => {
                return (!self.has_any(list, |is_ready| is_ready.is_some())).then_some(found);
            }
            Some(found) => found,
            None => {
                // Requests mostly finish in the order of their list.
                let near = |&index: &usize| most == 1 && self.is_untracked_and_ready(list, index);
                match (self.last_found..list.len()).take(SHORT).find(near) {
                    Some(index) => Indexes::from_slice(&[index]),
                    None => {
                        (0..list.len()).for_each(|index| self.see(list, index));
                        self.search(list, most)?
                    }
                }
            }
        };
        self.last_found = found.last().copied().unwrap_or(0);
        Some(found)
    }

    /// What is ready in the list, if the ready receives tell.
    fn look_up(&mut self, list: &impl RequestList, most: usize) -> Option<Indexes> {
        let ready = self.ready.as_ref()?;
        let candidates = ready.by_type.get(&list.result().fingerprint).into_iter().flatten();
        let check = |&(_, seen_at, id): &ReadyReceive| {
            let index = seen_at as usize;
            (index < list.len() && list.get(index).stage() == Stage::Pending(id) && self.is_ready(id))
                .then_some(index)
        };
        let mut found: Indexes = candidates.take(most).map(check).collect::<Option<_>>()?;
        found.sort_unstable();
        (found.len() == most || !self.may_have_others_ready(list)).then_some(found)
    }

    /// Whether requests that are not receives may be ready in this list.
    fn may_have_others_ready(&mut self, list: &impl RequestList) -> bool {
        let Requests { ready: Some(ready), entries, .. } = self else { return true };
        ready.collectives.retain(|&id| entries.contains_key(id));
        let mut collectives = self.ready.iter().flat_map(|ready| &ready.collectives);
        list.result().size == 0
            || self.immediate_types.contains(&list.result().fingerprint)
            || collectives.any(|&id| self.is_ready(id))
    }

    fn is_untracked_and_ready(&self, list: &impl RequestList, index: usize) -> bool {
        let is_receive = |id| matches!(self.get(id), Some(PendingOperation::Receive(_)));
        let is_tracked = matches!(list.get(index).stage(), Stage::Pending(id) if is_receive(id));
        !is_tracked && list.get(index).is_ready(self) == Some(true)
    }

    /// Notes where a receive is.
    fn see(&mut self, list: &impl RequestList, index: usize) {
        let (Stage::Pending(id), Some(ready)) = (list.get(index).stage(), &mut self.ready) else { return };
        if let Some(PendingOperation::Receive(receive)) =
            self.entries.get_mut(id).map(|entry| &mut entry.operation)
            && receive.seen_at as usize != index
        {
            ready.remove(id, receive);
            receive.seen_at = u32::try_from(index).unwrap_or(UNSEEN);
            ready.insert(id, receive);
        }
    }

    fn begin_tracking(&mut self) {
        let ready = self.ready.insert(Box::default());
        for (id, entry) in &self.entries {
            match &entry.operation {
                PendingOperation::Receive(receive) => ready.insert(id, receive),
                _ => ready.collectives.push(id),
            }
        }
    }
}
