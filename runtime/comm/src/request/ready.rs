//! Finds the ready requests in a list: by a search in a short one, and in a long one from what the [`Tracker`] has noted.
//!
//! A program may change its list between calls, unseen. So the noted indexes are only candidates, each of which is looked at.
//! That no other request in the list is ready follows from one of two things, and failing both the list is scanned:
//!
//! - The candidates are as many as the ready requests that the rank has of their type.
//! - The list has not changed since it was last scanned. See [`TrackedList::pinned`].

use smallvec::SmallVec;

use super::table::{PendingOperation, Requests};
use super::tracker::{ListId, TrackedList, Tracker};
use super::{RequestList, Stage};

/// A list of up to so many is searched from its start at each call.
pub const SHORT: usize = 32;

/// Indexes in a list, in order.
pub type Indexes = SmallVec<[usize; 4]>;

impl Requests {
    /// Comes once in each call on a list, before it looks.
    #[inline]
    pub(super) fn begin_search(&mut self, list: &RequestList) {
        if list.len() > SHORT {
            self.revisit(list);
        }
    }

    /// Up to `most` of the requests that are ready and have not been waited for. It is empty if none is left, and `None` if none is
    /// ready yet.
    #[inline]
    pub(super) fn find_ready(&mut self, list: &RequestList, most: usize) -> Option<Indexes> {
        if list.len() > SHORT {
            self.find_in_long_list(list, most)
        } else if self.follows_arrivals && most == 1 {
            self.earliest(list)
        } else {
            self.first_ones(list, most)
        }
    }

    /// Whether none would block.
    pub(super) fn are_all_ready(&mut self, list: &RequestList) -> bool {
        if list.len() <= SHORT {
            return (0..list.len()).all(|index| list.get(index).is_ready(self) != Some(false));
        }
        !self.has_any(list, |is_ready| is_ready == Some(false))
    }

    #[cold]
    fn earliest(&self, list: &RequestList) -> Option<Indexes> {
        let arrival = |&index: &usize| self.arrival(list.get(index).stage());
        Some(self.first_ones(list, usize::MAX)?.into_iter().min_by_key(arrival).into_iter().collect())
    }

    #[inline]
    fn first_ones(&self, list: &RequestList, most: usize) -> Option<Indexes> {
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
    fn revisit(&mut self, list: &RequestList) {
        let tracked = self.tracked(list);
        tracked.is_current = tracked.pinned.is_some();
        if tracked.is_current {
            return;
        }
        tracked.has_changed |= std::mem::replace(&mut tracked.length, list.len()) != list.len();
        // That is where a program puts a new request.
        for index in [tracked.last_found.min(list.len() - 1), list.len() - 1] {
            self.see(list, index);
        }
    }

    #[inline(never)]
    fn find_in_long_list(&mut self, list: &RequestList, most: usize) -> Option<Indexes> {
        let mut found = self.ready_candidates(list, most);
        // Any ready request will do for `wait_any`, unless it has to be the earliest.
        if found.len() < most || self.follows_arrivals {
            if self.has_untold() {
                self.poll_untold();
                found = self.ready_candidates(list, most);
            }
            let (ready, tracked) = (self.counts.of(list.result()), self.tracked(list));
            if !tracked.is_current && tracked.candidates.len() < ready {
                self.scan(list);
                found = self.ready_candidates(list, most);
            }
        }
        let Some(&last) = found.last() else {
            let is_any_left = self.has_any(list, |is_ready| is_ready.is_some());
            if !is_any_left {
                self.tracker().forget_list(ListId::of(list));
            }
            return (!is_any_left).then_some(found);
        };
        self.tracked(list).last_found = last;
        Some(found)
    }

    /// The first `most` candidates that are ready. It drops the others that it passes.
    fn ready_candidates(&mut self, list: &RequestList, most: usize) -> Indexes {
        if self.tracked(list).candidates.is_empty() {
            return Indexes::new();
        }
        let mut candidates = std::mem::take(&mut self.tracked(list).candidates);
        let (mut found, mut stale) = (Indexes::new(), SmallVec::<[_; 4]>::new());
        for &(arrival, index) in &candidates {
            let request = (index < list.len()).then(|| list.get(index));
            // With the arrival compared, no index is found twice.
            if request.is_some_and(|request| {
                request.is_ready(self) == Some(true) && self.arrival(request.stage()) == arrival
            }) {
                found.push(index);
            } else {
                stale.push((arrival, index));
            }
            if found.len() == most {
                break;
            }
        }
        stale.iter().for_each(|candidate| _ = candidates.remove(candidate));
        self.tracked(list).candidates = candidates;
        found.sort_unstable();
        found
    }

    fn scan(&mut self, list: &RequestList) {
        (0..list.len()).for_each(|index| self.see(list, index));
        let tracked = self.tracked(list);
        tracked.is_current = true;
        // Pinning a list that the program goes on changing would add a copy to each scan.
        if !std::mem::take(&mut tracked.has_changed) {
            tracked.pinned = Some(list.array().clone());
        }
    }

    /// Notes where a request is.
    fn see(&mut self, list: &RequestList, index: usize) {
        let request = list.get(index);
        let (stage, Some(is_ready)) = (request.stage(), request.is_ready(self)) else { return };
        if let Stage::Sending(id) | Stage::Pending(id) = stage
            && self.entries.contains_key(id)
        {
            self.tracker().place(id, ListId::of(list), index);
        }
        if is_ready {
            let arrival = self.arrival(stage);
            self.tracked(list).candidates.insert((arrival, index));
        }
    }

    /// Whether the readiness of some request in a long list is `wanted`. The search goes round from where the last one ended.
    fn has_any(&mut self, list: &RequestList, wanted: impl Fn(Option<bool>) -> bool) -> bool {
        let first = self.tracked(list).last_pending.min(list.len());
        let found = (first..list.len()).chain(0..first).find(|&index| wanted(list.get(index).is_ready(self)));
        self.tracked(list).last_pending = found.unwrap_or(0);
        found.is_some()
    }

    /// It is 0 unless the rank follows arrivals.
    #[inline]
    fn arrival(&self, stage: Stage) -> u32 {
        match stage {
            Stage::Pending(id) if let Some(PendingOperation::Receive(receive)) = self.get(id) => {
                receive.arrival
            }
            _ => 0,
        }
    }

    #[inline]
    fn tracked(&mut self, list: &RequestList) -> &mut TrackedList {
        self.tracker().list(ListId::of(list))
    }

    #[inline]
    fn tracker(&mut self) -> &mut Tracker {
        if self.tracker.is_none() {
            self.begin_tracking();
        }
        self.tracker.get_or_insert_default()
    }
}
