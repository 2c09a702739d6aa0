//! A table with an entry for each fiber, which grows while it is in use.

use std::ops::Index;

pub struct PerFiber<T> {
    /// Those of the fibers that the run began with.
    first: Box<[T]>,
    later: boxcar::Vec<T>,
}

impl<T> PerFiber<T> {
    pub fn new(fibers: usize, entry: impl FnMut() -> T) -> PerFiber<T> {
        PerFiber { first: std::iter::repeat_with(entry).take(fibers).collect(), later: boxcar::Vec::new() }
    }

    /// No two threads do so at once.
    pub fn push(&self, entry: T) {
        self.later.push(entry);
    }

    pub fn len(&self) -> usize {
        self.first.len() + self.later.count()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.first.iter().chain(self.later.iter().map(|(_, entry)| entry))
    }

    #[inline(never)]
    fn later(&self, fiber: usize) -> &T {
        &self.later[fiber - self.first.len()]
    }
}

impl<T> Index<usize> for PerFiber<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, fiber: usize) -> &T {
        self.first.get(fiber).unwrap_or_else(|| self.later(fiber))
    }
}
