//! Windows among fibers: every part and region is plain memory that any member reaches at once.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;
use spmd_sched::Fiber;
use spmd_value::{Array, Shape};

use super::lock_table::LockWaiter;
use super::locks::Locks;
use crate::transport::{Lock, LockRequest, QueuedLock, WindowMemory};
use crate::window::OwnedCells;
use crate::{Cells, Regions, Result, WorldRank};

/// What the members of one window share.
pub struct SharedWindow {
    /// By member. A dynamic window sets none of the parts, and any other has no regions.
    parts: Box<[OnceLock<OwnedCells>]>,
    regions: Box<[CachePadded<Regions>]>,
    locks: Locks,
}

pub struct ThreadMemory {
    window: Arc<SharedWindow>,
    index: usize,
    rank: WorldRank,
}

struct QueuedInTable<'a> {
    window: &'a SharedWindow,
    request: LockRequest,
    granted: Arc<AtomicBool>,
}

impl SharedWindow {
    pub fn new(size: usize, is_dynamic: bool) -> SharedWindow {
        let regions = (0..if is_dynamic { size } else { 0 })
            .map(|owner| CachePadded::new(Regions::new(owner)))
            .collect();
        SharedWindow { parts: (0..size).map(|_| OnceLock::new()).collect(), regions, locks: Locks::new(size) }
    }

    pub fn member(
        self: Arc<Self>,
        index: usize,
        rank: WorldRank,
        initial: Option<&Array>,
    ) -> Result<ThreadMemory> {
        if let Some(initial) = initial {
            let part = OwnedCells::new(initial.clone())?;
            self.parts[index].get_or_init(|| part);
        }
        Ok(ThreadMemory { window: self, index, rank })
    }

    pub fn reset(&self) {
        self.locks.reset();
    }
}

impl WindowMemory for ThreadMemory {
    fn cells(&self, target: usize) -> Option<&Cells> {
        self.window.parts[target].get().map(OwnedCells::cells)
    }

    fn regions(&self, member: usize) -> Option<&Regions> {
        self.window.regions.get(member).map(|regions| &**regions)
    }

    fn region_shape(&self, _: &Fiber, member: usize, id: i64) -> Result<Shape> {
        Ok(self.window.regions[member].get(id)?.shape())
    }

    fn flush(&self, _: &Fiber, _: Option<usize>) -> Result<()> {
        fence(SeqCst);
        Ok(())
    }

    fn try_lock(&self, _: &Fiber, lock: Lock) -> bool {
        self.window.locks.try_take(self.index, lock)
    }

    fn queue<'a>(&'a self, _: &'a Fiber, lock: Lock, holds_exclusive: bool) -> Box<dyn QueuedLock + 'a> {
        let granted = Arc::new(AtomicBool::new(false));
        let waiter = LockWaiter { rank: self.rank, granted: Arc::clone(&granted) };
        let request = self.window.locks.table(lock).join(
            LockRequest::newcomer(self.index, lock),
            holds_exclusive,
            waiter,
        );
        Box::new(QueuedInTable { window: &self.window, request, granted })
    }

    fn unlock(&self, fiber: &Fiber, lock: Lock) {
        let granted = self.window.locks.release(lock);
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
        self.window.locks.table(self.request.lock).overtake(self.request);
        self.is_granted()
    }

    fn first_ahead(&self) -> Option<LockRequest> {
        self.window.locks.table(self.request.lock).first_ahead(self.request)
    }
}
