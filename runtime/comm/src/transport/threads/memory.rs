//! Windows among fibers: every part is plain memory that any member reaches at once.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use spmd_sched::Fiber;
use spmd_value::Array;

use super::locks::{LockWaiter, Locks};
use crate::transport::{Lock, LockRequest, Memory, QueuedLock};
use crate::{Cells, Result, WorldRank};

/// What the members of one window share.
pub struct SharedWindow {
    /// Arrays that nobody else holds, and that are touched only through their cells.
    parts: Box<[OnceLock<(Array, Cells)>]>,
    locks: Mutex<Locks>,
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
        SharedWindow { parts: (0..size).map(|_| OnceLock::new()).collect(), locks: Mutex::default() }
    }

    pub fn member(self: Arc<Self>, index: usize, rank: WorldRank, initial: &Array) -> Result<ThreadMemory> {
        let mut part = initial.clone();
        part.unshare()?;
        // SAFETY: the array is ours alone, and lasts as long as the region, which each member keeps while it
        // uses any cells.
        let cells = unsafe { Cells::new(part.data(), part.count(), part.element()) };
        self.parts[index].get_or_init(|| (part, cells));
        Ok(ThreadMemory { region: self, index, rank })
    }

    pub fn reset(&self) {
        *self.locks.lock() = Locks::default();
    }
}

impl Memory for ThreadMemory {
    fn cells(&self, target: usize) -> Option<Cells> {
        self.region.parts[target].get().map(|&(_, cells)| cells)
    }

    fn flush(&self, _: Option<usize>) -> Result<()> {
        fence(SeqCst);
        Ok(())
    }

    fn try_lock(&self, lock: Lock) -> bool {
        self.region.locks.lock().try_take(LockRequest::newcomer(self.index, lock))
    }

    fn queue(&self, lock: Lock, holds_exclusive: bool) -> Box<dyn QueuedLock + '_> {
        let granted = Arc::new(AtomicBool::new(false));
        let waiter = LockWaiter { rank: self.rank, granted: Arc::clone(&granted) };
        let request =
            self.region.locks.lock().join(LockRequest::newcomer(self.index, lock), holds_exclusive, waiter);
        Box::new(QueuedInTable { region: &self.region, request, granted })
    }

    fn unlock(&self, fiber: &Fiber, lock: Lock) {
        let granted = self.region.locks.lock().release(lock);
        fiber.wake(granted.into_iter().map(WorldRank::index));
    }
}

impl QueuedLock for QueuedInTable<'_> {
    fn is_granted(&mut self) -> bool {
        self.granted.load(SeqCst)
    }

    fn overtake(&mut self) -> bool {
        self.region.locks.lock().overtake(self.request);
        self.is_granted()
    }

    fn first_ahead(&self) -> Option<LockRequest> {
        self.region.locks.lock().first_ahead(self.request)
    }
}
