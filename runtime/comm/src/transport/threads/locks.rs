//! The locks of one window: a word for each target, which is inflated to an entry in a [`LockTable`] while anybody waits.
//!
//! Targets share a table only with a few others. A `lock_all` covers them all, so it merges the tables and inflates every word, until
//! it has not been used for a while. Meanwhile it has a word of its own, which is inflated while there is a writer.

use std::{iter, mem};

use super::LEAST_MERGED;
use super::lock_table::LockTable;
use super::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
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
    /// That of `lock_all`. It is inflated unless the tables are merged.
    all: LockWord,
    tables: Box<[LockShard]>,
    /// It changes only while all tables are held.
    is_merged: AtomicBool,
    /// The releases of other locks since the merged table last served a `lock_all`. Only that table's holder uses it.
    releases: AtomicUsize,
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
            all: LockWord(AtomicU64::new(INFLATED | BALLAST)),
            is_merged: AtomicBool::new(false),
            releases: AtomicUsize::new(0),
        }
    }

    /// Takes the lock, unless a holder or a waiting request is in its way.
    #[inline]
    pub fn try_take(&self, member: usize, lock: Lock) -> bool {
        let word = self.word(lock);
        let before = if lock.is_exclusive() {
            word.compare_exchange(0, EXCLUSIVE, SeqCst, Acquire).unwrap_or_else(|word| word)
        } else {
            word.fetch_add(1, SeqCst) & (INFLATED | EXCLUSIVE)
        };
        before == 0 || (before & INFLATED != 0 && self.try_take_inflated(member, lock))
    }

    /// Gives the ranks that hold a lock because of it.
    #[inline]
    pub fn release(&self, lock: Lock) -> Vec<WorldRank> {
        let word = self.word(lock);
        let is_inflated = if lock.is_exclusive() {
            word.fetch_update(SeqCst, Acquire, |word| (word & INFLATED == 0).then_some(0)).is_err()
        } else {
            word.fetch_sub(1, SeqCst) & INFLATED != 0
        };
        if is_inflated { self.release_inflated(lock) } else { Vec::new() }
    }

    /// The table that has all holders of the locks that exclude this one, and all requests for those and for it.
    pub fn table(&self, lock: Lock) -> MutexGuard<'_, LockTable> {
        loop {
            let was_merged = self.is_merged.load(Acquire);
            let index = lock.target().filter(|_| !was_merged).map_or(0, |target| target % self.tables.len());
            let mut table = self.hold(index);
            match (self.is_merged.load(Relaxed), lock.target()) {
                (true, _) if index != 0 => continue,
                (true, _) if matches!(lock, Lock::Shared(_)) => {}
                (true, _) => self.inflate(Lock::All, &mut table),
                (false, Some(target)) if target % self.tables.len() != index => continue,
                (false, Some(target)) => self.inflate(Lock::Shared(target), &mut table),
                (false, None) => self.merge(&mut table),
            }
            return table;
        }
    }

    /// No member may be active.
    pub fn reset(&self) {
        self.words.iter().for_each(|LockWord(word)| word.store(0, Relaxed));
        self.all.0.store(INFLATED | BALLAST, Relaxed);
        (0..self.tables.len()).for_each(|index| *self.hold(index) = LockTable::default());
        self.is_merged.store(false, Relaxed);
    }

    #[cfg(test)]
    #[allow(dead_code, reason = "only the copy that `model` compiles is asked")]
    pub fn is_inflated(&self, lock: Lock) -> bool {
        self.word(lock).load(Relaxed) & INFLATED != 0
    }

    #[inline]
    fn word(&self, lock: Lock) -> &AtomicU64 {
        &lock.target().map_or(&self.all, |target| &self.words[target]).0
    }

    fn try_take_inflated(&self, member: usize, lock: Lock) -> bool {
        let mut table = self.table(lock);
        let is_taken = table.try_take(LockRequest::newcomer(member, lock));
        if lock == Lock::All {
            self.note_lock_all(&mut table);
        }
        is_taken
    }

    fn release_inflated(&self, lock: Lock) -> Vec<WorldRank> {
        let mut table = self.table(lock);
        let granted = table.release(lock);
        match lock.target() {
            None => self.note_lock_all(&mut table),
            Some(_) if self.is_merged.load(Relaxed) => self.count_release(&mut table),
            Some(target) => self.deflate(target, &table),
        }
        granted
    }

    /// The merged table has served a `lock_all`. If it can, it leaves the next to the word.
    fn note_lock_all(&self, table: &mut LockTable) {
        self.releases.store(0, Relaxed);
        if let Some(holders) = table.disown_all() {
            self.all.0.swap(holders as u64, AcqRel);
        }
    }

    /// Merging and splitting take a step for each target, so at least as many releases lie between them.
    fn count_release(&self, table: &mut LockTable) {
        let releases = self.releases.load(Relaxed) + 1;
        let is_due = releases >= LEAST_MERGED.max(self.words.len());
        self.releases.store(if is_due { 0 } else { releases }, Relaxed);
        if is_due {
            self.inflate(Lock::All, table);
            if !table.has(Lock::All) {
                self.split(table);
            }
        }
    }

    /// Moves the holders that the word of a `shared` lock counts into the table.
    fn inflate(&self, shared: Lock, table: &mut LockTable) {
        match (self.word(shared).swap(INFLATED | BALLAST, AcqRel), shared.target()) {
            (0 | INFLATED.., _) => {}
            (EXCLUSIVE.., Some(target)) => table.adopt(Lock::Exclusive(target), 1),
            (readers, _) => table.adopt(shared, readers as usize),
        }
    }

    fn deflate(&self, target: usize, table: &LockTable) {
        if !table.knows(target) {
            self.words[target].0.swap(0, AcqRel);
        }
    }

    fn merge(&self, first: &mut LockTable) {
        let mut others = self.hold_others();
        others.iter_mut().for_each(|other| first.absorb(mem::take(other)));
        (0..self.words.len()).for_each(|target| self.inflate(Lock::Shared(target), first));
        self.is_merged.store(true, Release);
    }

    fn split(&self, first: &mut LockTable) {
        let mut others = self.hold_others();
        (0..self.words.len()).for_each(|target| self.deflate(target, first));
        let parts = mem::take(first).split(self.tables.len());
        let tables = iter::once(first).chain(others.iter_mut().map(|other| &mut **other));
        tables.zip(parts).for_each(|(table, part)| *table = part);
        self.is_merged.store(false, Release);
    }

    /// For the holder of the first table.
    fn hold_others(&self) -> Vec<MutexGuard<'_, LockTable>> {
        (1..self.tables.len()).map(|index| self.hold(index)).collect()
    }

    fn hold(&self, index: usize) -> MutexGuard<'_, LockTable> {
        self.tables[index].0.lock().expect(POISONED)
    }
}
