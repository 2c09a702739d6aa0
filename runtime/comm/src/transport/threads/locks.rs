//! Who holds and who waits for the locks of one window.
//!
//! `lock_all` is one entry and not one for each target, so that nothing is stored for each pair of ranks.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use rustc_hash::FxHashMap;

use crate::WorldRank;
use crate::report::Holder;
use crate::transport::Lock;

/// Picks one of several waiting ranks. Without one, the first comer is served first.
pub type Chooser<'a> = Option<&'a dyn Fn(&[usize]) -> usize>;

#[derive(Default)]
pub struct Locks {
    /// By target, with `None` for `lock_all`. No entry is empty.
    holders: FxHashMap<Option<usize>, FxHashMap<WorldRank, Holder>>,
    /// Likewise.
    queues: BTreeMap<Option<usize>, VecDeque<Applicant>>,
    /// How many targets are held exclusively.
    exclusive: usize,
}

struct Applicant {
    lock: Lock,
    holder: Holder,
    granted: Arc<AtomicBool>,
}

impl Locks {
    /// Takes the lock, or else queues for it and gives the flag that will say when it is held.
    pub fn request(&mut self, lock: Lock, holder: Holder) -> Option<Arc<AtomicBool>> {
        if self.is_free(lock) {
            self.take(lock, holder);
            return None;
        }
        let granted = Arc::new(AtomicBool::new(false));
        self.queues.entry(lock.target()).or_default().push_back(Applicant {
            lock,
            holder,
            granted: granted.clone(),
        });
        Some(granted)
    }

    /// Whether the lock is free, although another rank waits for one that it would keep out.
    pub fn would_overtake(&self, lock: Lock) -> bool {
        let rivals = match lock {
            Lock::Exclusive(_) => self.queues.contains_key(&None),
            Lock::Shared(target) => self.queues.contains_key(&Some(target)),
            Lock::All => !self.queues.is_empty(),
        };
        rivals && self.is_free(lock)
    }

    /// Gives the ranks that hold a lock because of it.
    pub fn release(&mut self, lock: Lock, rank: WorldRank, chooser: Chooser) -> Vec<WorldRank> {
        let mut granted = Vec::new();
        let holders = self.holders.get_mut(&lock.target()).expect("the lock is held");
        holders.remove(&rank);
        if !holders.is_empty() {
            return granted;
        }
        self.holders.remove(&lock.target());
        self.exclusive -= usize::from(matches!(lock, Lock::Exclusive(_)));
        let affected = match lock.target() {
            _ if self.queues.is_empty() => return granted,
            Some(target) => vec![None, Some(target)],
            None => self.queues.keys().copied().collect(),
        };
        affected.into_iter().for_each(|target| self.serve(target, chooser, &mut granted));
        granted
    }

    /// Some of the holders that keep a lock from being granted.
    pub fn obstacles(&self, lock: Lock) -> Vec<Holder> {
        // Every applicant asks, so listing all of many readers would take quadratic time and memory.
        const MOST: usize = 64;
        let on = |target| self.holders.get(&target).into_iter().flat_map(FxHashMap::values).copied();
        let exclusive = |holder: &Holder| holder.exclusive;
        let mut holders: Vec<_> = match lock {
            Lock::Exclusive(target) => on(Some(target)).chain(on(None)).take(MOST).collect(),
            Lock::Shared(target) => on(Some(target)).filter(exclusive).collect(),
            Lock::All => {
                self.holders.keys().flat_map(|&target| on(target)).filter(exclusive).take(MOST).collect()
            }
        };
        holders.sort_by_key(|holder| holder.rank);
        holders
    }

    fn serve(&mut self, target: Option<usize>, chooser: Chooser, granted: &mut Vec<WorldRank>) {
        let Some(mut queue) = self.queues.remove(&target) else { return };
        if let Some(choose) = chooser {
            let free: Vec<_> = (0..queue.len()).filter(|&at| self.is_free(queue[at].lock)).collect();
            let ranks: Vec<_> = free.iter().map(|&at| queue[at].holder.rank.index()).collect();
            if !free.is_empty() {
                queue.swap(0, free[choose(&ranks)]);
            }
        }
        // Once not even a reader could enter, the rest of the queue need not be looked at.
        let reader = target.map_or(Lock::All, Lock::Shared);
        let mut passed = Vec::new();
        while self.is_free(reader)
            && let Some(applicant) = queue.pop_front()
        {
            if self.is_free(applicant.lock) {
                self.take(applicant.lock, applicant.holder);
                applicant.granted.store(true, SeqCst);
                granted.push(applicant.holder.rank);
            } else {
                passed.push(applicant);
            }
        }
        passed.into_iter().rev().for_each(|applicant| queue.push_front(applicant));
        if !queue.is_empty() {
            self.queues.insert(target, queue);
        }
    }

    fn is_free(&self, lock: Lock) -> bool {
        match lock {
            Lock::Exclusive(target) => {
                !self.holders.contains_key(&Some(target)) && !self.holders.contains_key(&None)
            }
            Lock::Shared(target) => {
                let holders = self.holders.get(&Some(target));
                holders.and_then(|holders| holders.values().next()).is_none_or(|holder| !holder.exclusive)
            }
            Lock::All => self.exclusive == 0,
        }
    }

    fn take(&mut self, lock: Lock, holder: Holder) {
        self.holders.entry(lock.target()).or_default().insert(holder.rank, holder);
        self.exclusive += usize::from(holder.exclusive);
    }
}
