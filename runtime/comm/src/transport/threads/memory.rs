//! Windows among fibers: every part is plain memory that any member reaches at once.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Arc, OnceLock};

use spmd_sched::Fiber;
use spmd_value::Array;

use super::SpinLock;
use super::lock_table::LockWaiter;
use super::locks::Locks;
use crate::transport::{Lock, LockRequest, Memory, QueuedLock};
use crate::{Cells, Result, WorldRank};

/// What the members of one window share.
pub struct SharedWindow {
    parts: Box<[OnceLock<OwnedPart>]>,
    locks: Locks,
}

struct OwnedPart {
    cells: Cells,
    /// They are touched only through the cells.
    _memory: (Array, Box<[SpinLock]>),
}

pub struct ThreadMemory {
    region: Arc<SharedWindow>,
    index: usize,
    rank: WorldRank,
}

struct QueuedInTable<'a> {
    region: &'a SharedWindow,
    request: LockRequest,
    granted: Arc<AtomicBool>,
}

impl SharedWindow {
    pub fn new(size: usize) -> SharedWindow {
        SharedWindow { parts: (0..size).map(|_| OnceLock::new()).collect(), locks: Locks::new(size) }
    }

    pub fn member(self: Arc<Self>, index: usize, rank: WorldRank, initial: &Array) -> Result<ThreadMemory> {
        let mut part = initial.clone();
        part.unshare()?;
        let stripes =
            Box::from_iter((0..Cells::stripes(part.count(), part.element())).map(|_| SpinLock::default()));
        // SAFETY: the array is ours alone. It and the stripes last as long as the region, which each member keeps while it
        // uses any cells.
        let cells = unsafe { Cells::new(part.data(), part.count(), part.element(), stripes.as_ptr()) };
        self.parts[index].get_or_init(|| OwnedPart { cells, _memory: (part, stripes) });
        Ok(ThreadMemory { region: self, index, rank })
    }

    pub fn reset(&self) {
        self.locks.reset();
    }
}

impl Memory for ThreadMemory {
    fn cells(&self, target: usize) -> Option<&Cells> {
        self.region.parts[target].get().map(|part| &part.cells)
    }

    fn flush(&self, _: &Fiber, _: Option<usize>) -> Result<()> {
        fence(SeqCst);
        Ok(())
    }

    fn try_lock(&self, _: &Fiber, lock: Lock) -> bool {
        self.region.locks.try_take(self.index, lock)
    }

    fn queue<'a>(&'a self, _: &'a Fiber, lock: Lock, holds_exclusive: bool) -> Box<dyn QueuedLock + 'a> {
        let granted = Arc::new(AtomicBool::new(false));
        let waiter = LockWaiter { rank: self.rank, granted: Arc::clone(&granted) };
        let request = self.region.locks.table(lock).join(
            LockRequest::newcomer(self.index, lock),
            holds_exclusive,
            waiter,
        );
        Box::new(QueuedInTable { region: &self.region, request, granted })
    }

    fn unlock(&self, fiber: &Fiber, lock: Lock) {
        let granted = self.region.locks.release(lock);
        if !granted.is_empty() {
            fiber.wake(granted.into_iter().map(WorldRank::index));
        }
    }
}

impl QueuedLock for QueuedInTable<'_> {
    fn is_granted(&mut self) -> bool {
        self.granted.load(SeqCst)
    }

    fn overtake(&mut self) -> bool {
        self.region.locks.table(self.request.lock).overtake(self.request);
        self.is_granted()
    }

    fn first_ahead(&self) -> Option<LockRequest> {
        self.region.locks.table(self.request.lock).first_ahead(self.request)
    }
}
