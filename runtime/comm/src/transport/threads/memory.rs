//! Windows among fibers: every part is plain memory that any member reaches at once.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use spmd_abi::{Op, Site, Type, View};
use spmd_sched::{Fiber, Stopped};
use spmd_value::{Array, Value, ValueRef};

use super::locks::Locks;
use super::team::wait;
use crate::report::Holder;
use crate::transport::{Lock, Memory, Waiter};
use crate::{Cells, Result, WorldRank};

/// How long a reader holds back for a writer that was there first. If readers never did, a few that poll could
/// keep a writer out for ever; if they always did, programs that MPI may complete would deadlock.
const COURTESY: Duration = Duration::from_millis(2);

/// What the members of one window share.
pub struct Region {
    /// Arrays that nobody else holds, and that are touched only through their cells.
    parts: Box<[OnceLock<(Array, Cells)>]>,
    locks: Mutex<Locks>,
}

pub struct Member {
    region: Arc<Region>,
    rank: WorldRank,
}

impl Region {
    pub fn new(size: usize) -> Region {
        Region { parts: (0..size).map(|_| OnceLock::new()).collect(), locks: Mutex::default() }
    }

    pub fn member(self: Arc<Self>, index: usize, rank: WorldRank, initial: &Array) -> Result<Member> {
        let mut part = initial.clone();
        part.unshare()?;
        // SAFETY: the array is ours alone, and lasts as long as the region, which each member keeps while it
        // uses any cells.
        let cells = unsafe { Cells::new(part.data(), part.count(), part.element()) };
        self.parts[index].get_or_init(|| (part, cells));
        Ok(Member { region: self, rank })
    }

    pub fn reset(&self) {
        *self.locks() = Locks::default();
    }

    fn locks(&self) -> MutexGuard<'_, Locks> {
        self.locks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Member {
    fn part(&self, target: usize) -> Cells {
        self.region.parts[target].get().expect("the window has been made").1
    }

    fn acquire(&self, waiter: &mut Waiter, lock: Lock, site: Site) -> std::result::Result<(), Stopped> {
        let holder = Holder { rank: self.rank, site, exclusive: matches!(lock, Lock::Exclusive(_)) };
        let mut locks = self.region.locks();
        if locks.would_overtake(lock) && !waiter.fiber.is_scripted() {
            drop(locks);
            waiter.fiber.wait_for(COURTESY, || {
                (waiter.progress)();
                None::<()>
            })?;
            locks = self.region.locks();
        }
        let granted = locks.request(lock, holder);
        drop(locks);
        granted.map_or(Ok(()), |granted| wait(waiter, || granted.load(SeqCst)))
    }
}

impl Memory for Member {
    fn cells(&self, target: usize) -> Option<Cells> {
        Some(self.part(target))
    }

    fn read(&self, target: usize, part: &View, ty: &'static Type) -> Result<Value> {
        self.part(target).read(part, ty)
    }

    fn write(&self, target: usize, part: &View, value: ValueRef<'_>) {
        self.part(target).write(part, value);
    }

    fn update(
        &self,
        target: usize,
        part: &View,
        op: Op,
        value: ValueRef<'_>,
        fetch: bool,
    ) -> Result<Option<Value>> {
        self.part(target).update(part, op, value, fetch)
    }

    fn compare_and_swap(
        &self,
        target: usize,
        position: usize,
        expected: ValueRef<'_>,
        new: ValueRef<'_>,
    ) -> Value {
        self.part(target).compare_and_swap(position, expected, new)
    }

    fn flush(&self, _: Option<usize>) -> Result<()> {
        fence(SeqCst);
        Ok(())
    }

    fn lock(&self, waiter: &mut Waiter, lock: Lock, site: Site) -> std::result::Result<(), Vec<Holder>> {
        self.acquire(waiter, lock, site).map_err(|Stopped| self.region.locks().obstacles(lock))
    }

    fn unlock(&self, fiber: &Fiber, lock: Lock) {
        let choose = |ranks: &[usize]| fiber.choose(crate::choice::LOCK, ranks);
        let chooser = fiber.is_scripted().then_some(&choose as &dyn Fn(&[usize]) -> usize);
        let granted = self.region.locks().release(lock, self.rank, chooser);
        fiber.wake(granted.into_iter().map(WorldRank::index));
    }
}
