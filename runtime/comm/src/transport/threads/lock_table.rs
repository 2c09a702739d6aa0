//! How many hold and who waits for some of the locks of one window.
//!
//! `lock_all` is one entry and not one for each target, so that nothing is stored for each pair of ranks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::sync::atomic::AtomicBool;
use super::sync::atomic::Ordering::SeqCst;
use crate::WorldRank;
use crate::transport::{Lock, LockRequest};

#[derive(Default)]
pub struct LockTable {
    /// No count is 0.
    holders: FxHashMap<Lock, usize>,
    /// How many targets are held exclusively.
    exclusive: usize,
    /// The requests for each lock. No queue is empty.
    queues: BTreeMap<Lock, BTreeMap<LockRequest, LockWaiter>>,
    /// The requests for exclusive locks on all targets, which is what a `lock_all` is behind.
    writers: BTreeSet<LockRequest>,
    last_ticket: u64,
}

/// Whom to tell that a lock is granted, and how.
pub struct LockWaiter {
    pub rank: WorldRank,
    pub granted: Arc<AtomicBool>,
}

impl LockTable {
    /// Takes the lock, unless a holder or an earlier request is in its way.
    pub fn try_take(&mut self, request: LockRequest) -> bool {
        let is_due = self.is_free(request.lock) && self.first_ahead(request).is_none();
        if is_due {
            self.take(request.lock);
        }
        is_due
    }

    /// Draws a ticket, and takes the lock or else queues for it.
    pub fn join(&mut self, request: LockRequest, holds_exclusive: bool, waiter: LockWaiter) -> LockRequest {
        let ticket = LockRequest::ticket(self.last_ticket, holds_exclusive, self.head(Lock::All).into_iter());
        self.last_ticket += 2;
        let request = LockRequest { ticket, ..request };
        if self.try_take(request) {
            waiter.granted.store(true, SeqCst);
            return request;
        }
        self.queues.entry(request.lock).or_default().insert(request, waiter);
        if request.lock.is_exclusive() {
            self.writers.insert(request);
        }
        request
    }

    /// Grants a request out of turn, unless a holder is in its way or it has been granted already.
    pub fn overtake(&mut self, request: LockRequest) {
        if self.is_free(request.lock) {
            self.grant(request);
        }
    }

    pub fn first_ahead(&self, request: LockRequest) -> Option<LockRequest> {
        if self.queues.is_empty() {
            return None;
        }
        match request.lock.target() {
            Some(target) => {
                request.first_ahead(Lock::covering(target).into_iter().filter_map(|lock| self.head(lock)))
            }
            None => request.first_ahead(self.writers.first().copied().into_iter()),
        }
    }

    /// Gives the ranks that hold a lock because of it.
    ///
    /// Only a release lets a request in: one that is granted goes on excluding those that it was ahead of.
    pub fn release(&mut self, lock: Lock) -> Vec<WorldRank> {
        let mut granted = Vec::new();
        let holders = self.holders.get_mut(&lock).expect("the lock is held");
        *holders -= 1;
        if *holders > 0 {
            return granted;
        }
        self.holders.remove(&lock);
        self.exclusive -= usize::from(lock.is_exclusive());
        let affected = match lock.target() {
            _ if self.queues.is_empty() => return granted,
            Some(target) => Lock::covering(target).to_vec(),
            // It has excluded only writers, and a waiting `lock_all` goes on excluding those behind it.
            None => {
                let next = self.head(Lock::All);
                let ahead = self.writers.iter().take_while(|&&writer| next.is_none_or(|next| writer < next));
                ahead.map(|writer| writer.lock).collect()
            }
        };
        for lock in affected {
            while let Some(request) = self.head(lock)
                && self.is_free(lock)
                && self.first_ahead(request).is_none()
            {
                granted.extend(self.grant(request));
            }
        }
        granted
    }

    /// Enters holders that took a lock elsewhere.
    pub fn adopt(&mut self, lock: Lock, holders: usize) {
        self.holders.insert(lock, holders);
        self.exclusive += usize::from(lock.is_exclusive());
    }

    /// Takes over a table of other targets.
    pub fn absorb(&mut self, mut other: LockTable) {
        self.holders.extend(other.holders);
        self.exclusive += other.exclusive;
        self.queues.append(&mut other.queues);
        self.writers.append(&mut other.writers);
        self.last_ticket = self.last_ticket.max(other.last_ticket);
    }

    /// Undoes [`absorb`](Self::absorb): gives so many tables, each with the targets whose remainder is its index. Nobody holds or waits for a
    /// `lock_all`.
    pub fn split(self, count: usize) -> Vec<LockTable> {
        let empty = |_| LockTable { last_ticket: self.last_ticket, ..LockTable::default() };
        let mut tables = Vec::from_iter((0..count).map(empty));
        let index = |lock: Lock| lock.target().expect("there is no `lock_all`") % count;
        self.holders.into_iter().for_each(|(lock, holders)| tables[index(lock)].adopt(lock, holders));
        self.queues.into_iter().for_each(|(lock, queue)| _ = tables[index(lock)].queues.insert(lock, queue));
        self.writers.into_iter().for_each(|writer| _ = tables[index(writer.lock)].writers.insert(writer));
        tables
    }

    /// Takes out the holders of `lock_all` and counts them, unless anybody holds or waits for an exclusive lock.
    pub fn disown_all(&mut self) -> Option<usize> {
        (self.exclusive == 0 && self.writers.is_empty()).then(|| self.holders.remove(&Lock::All).unwrap_or(0))
    }

    /// Whether anybody holds or waits for this lock.
    pub fn has(&self, lock: Lock) -> bool {
        self.holders.contains_key(&lock) || self.queues.contains_key(&lock)
    }

    /// Whether anybody holds or waits for a lock that covers the target.
    pub fn knows(&self, target: usize) -> bool {
        Lock::covering(target).into_iter().any(|lock| self.has(lock))
    }

    fn head(&self, lock: Lock) -> Option<LockRequest> {
        self.queues.get(&lock)?.keys().next().copied()
    }

    /// Gives the rank that made the request, if it was still waiting.
    fn grant(&mut self, request: LockRequest) -> Option<WorldRank> {
        let queue = self.queues.get_mut(&request.lock)?;
        let waiter = queue.remove(&request)?;
        if queue.is_empty() {
            self.queues.remove(&request.lock);
        }
        self.writers.remove(&request);
        self.take(request.lock);
        waiter.granted.store(true, SeqCst);
        Some(waiter.rank)
    }

    fn is_free(&self, lock: Lock) -> bool {
        let Some(target) = lock.target() else { return self.exclusive == 0 };
        !Lock::covering(target)
            .into_iter()
            .any(|other| other.excludes(lock) && self.holders.contains_key(&other))
    }

    fn take(&mut self, lock: Lock) {
        *self.holders.entry(lock).or_default() += 1;
        self.exclusive += usize::from(lock.is_exclusive());
    }
}
