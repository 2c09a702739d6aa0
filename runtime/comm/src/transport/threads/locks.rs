//! The locks of one window: a word for each target, which is inflated to an entry in a [`LockTable`] while anybody waits.
//!
//! Targets share a table only with a few others, until the first `lock_all`. That covers them all, so from then on all are in one.

use std::mem;

use super::lock_table::LockTable;
use super::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicBool, AtomicU64};
use super::sync::{Mutex, MutexGuard};
use crate::WorldRank;
use crate::transport::{Lock, LockRequest};

/// Without either of these bits, a word counts the holders of the shared lock. With one, the rest of it means nothing.
const INFLATED: u64 = 1 << 63;
const EXCLUSIVE: u64 = 1 << 62;
/// Keeps the counting of readers, who look only afterwards, from reaching those bits.
const BALLAST: u64 = 1 << 60;

const MOST_TABLES: usize = 128;

const POISONED: &str = "nothing panics while it holds a table of locks";

pub struct Locks {
    words: Box<[LockWord]>,
    tables: Box<[LockShard]>,
    /// It is set while all tables are held.
    is_merged: AtomicBool,
}

#[derive(Default)]
#[repr(align(64))]
struct LockWord(AtomicU64);

#[derive(Default)]
#[repr(align(64))]
struct LockShard(Mutex<LockTable>);

impl Locks {
    pub fn new(targets: usize) -> Locks {
        Locks {
            words: (0..targets).map(|_| LockWord::default()).collect(),
            tables: (0..targets.min(MOST_TABLES)).map(|_| LockShard::default()).collect(),
            is_merged: AtomicBool::new(false),
        }
    }

    /// Takes the lock, unless a holder or a waiting request is in its way.
    #[inline]
    pub fn try_take(&self, member: usize, lock: Lock) -> bool {
        let before = match lock {
            Lock::Shared(target) => self.words[target].0.fetch_add(1, SeqCst) & (INFLATED | EXCLUSIVE),
            Lock::Exclusive(target) => self.words[target]
                .0
                .compare_exchange(0, EXCLUSIVE, SeqCst, Acquire)
                .unwrap_or_else(|word| word),
            Lock::All => INFLATED,
        };
        before == 0
            || (before & INFLATED != 0 && self.table(lock).try_take(LockRequest::newcomer(member, lock)))
    }

    /// Gives the ranks that hold a lock because of it.
    #[inline]
    pub fn release(&self, lock: Lock) -> Vec<WorldRank> {
        let is_inflated = match lock {
            Lock::Shared(target) => self.words[target].0.fetch_sub(1, SeqCst) & INFLATED != 0,
            Lock::Exclusive(target) => self.words[target]
                .0
                .fetch_update(SeqCst, Acquire, |word| (word & INFLATED == 0).then_some(0))
                .is_err(),
            Lock::All => true,
        };
        if is_inflated { self.release_inflated(lock) } else { Vec::new() }
    }

    /// The table that has all holders of this lock and all requests for it.
    pub fn table(&self, lock: Lock) -> MutexGuard<'_, LockTable> {
        if !self.is_merged.load(Acquire) {
            let Some(target) = lock.target() else { return self.merge() };
            let mut table = self.hold(target % self.tables.len());
            if !self.is_merged.load(Relaxed) {
                self.inflate(target, &mut table);
                return table;
            }
        }
        self.hold(0)
    }

    /// No member may be active.
    pub fn reset(&self) {
        self.words.iter().for_each(|LockWord(word)| word.store(0, Relaxed));
        (0..self.tables.len()).for_each(|index| *self.hold(index) = LockTable::default());
        self.is_merged.store(false, Relaxed);
    }

    fn release_inflated(&self, lock: Lock) -> Vec<WorldRank> {
        let mut table = self.table(lock);
        let granted = table.release(lock);
        if let Some(target) =
            lock.target().filter(|&target| !self.is_merged.load(Relaxed) && !table.knows(target))
        {
            self.words[target].0.swap(0, AcqRel);
        }
        granted
    }

    fn inflate(&self, target: usize, table: &mut LockTable) {
        match self.words[target].0.swap(INFLATED | BALLAST, AcqRel) {
            0 | INFLATED.. => {}
            EXCLUSIVE.. => table.adopt(Lock::Exclusive(target), 1),
            readers => table.adopt(Lock::Shared(target), readers as usize),
        }
    }

    fn merge(&self) -> MutexGuard<'_, LockTable> {
        let mut first = self.hold(0);
        if !self.is_merged.load(Relaxed) {
            let mut others = Vec::from_iter((1..self.tables.len()).map(|index| self.hold(index)));
            others.iter_mut().for_each(|other| first.absorb(mem::take(other)));
            (0..self.words.len()).for_each(|target| self.inflate(target, &mut first));
            self.is_merged.store(true, Release);
        }
        first
    }

    fn hold(&self, index: usize) -> MutexGuard<'_, LockTable> {
        self.tables[index].0.lock().expect(POISONED)
    }
}
