//! The [common path](crate::Quick) of a lock on one target, and of accesses to single elements.

use spmd_abi::{Op, View};
use spmd_sched::{Stall, Stopped};
use spmd_value::{Destination, ValueRef, Written};

use super::{Cells, Window};
use crate::error::stopped;
use crate::report::Wait;
use crate::transport::Lock;
use crate::{Quick, Result};

impl Quick<'_> {
    #[inline(always)]
    pub fn whole_part(&mut self, window: &Window, target: i64) -> Option<View> {
        self.state.windows.0.get(window.key).and(window.shapes.get(target as usize)).map(|shape| shape.view())
    }

    /// Opens the outermost epoch, if its lock is free.
    #[inline(always)]
    pub fn lock(&mut self, window: &Window, target: i64, is_shared: bool) -> Option<()> {
        let (open, target) = (self.state.windows.0.get_mut(window.key)?, target as usize);
        let lock = if is_shared { Lock::Shared(target) } else { Lock::Exclusive(target) };
        if target >= window.shapes.len()
            || !open.is_direct
            || open.epochs.innermost().is_some()
            || !open.memory.try_lock(self.fiber, lock)
        {
            return None;
        }
        open.epochs.set_only_lock(Some(target));
        open.locking.held.push((lock, self.site));
        self.fiber.count_operation();
        Some(())
    }

    /// Closes the epoch of the only lock.
    #[inline(always)]
    pub fn unlock(&mut self, window: &Window) -> Option<Result<()>> {
        let open = self.state.windows.0.get_mut(window.key)?;
        let (&[(lock, _)], true) = (&open.locking.held[..], open.is_direct) else { return None };
        open.locking.held.clear();
        open.epochs.set_only_lock(None);
        // Releasing the lock orders the accesses, as a flush would.
        open.memory.unlock(self.fiber, lock);
        self.fiber.count_operation();
        Some(self.give_turn_now_and_then())
    }

    #[inline(always)]
    pub fn get(&mut self, window: &Window, target: i64, part: &View, out: Destination) -> Option<Written> {
        self.fiber.note_poll(Stall::Likely);
        self.cells(window, target)?.read_element(part.offset as usize, out)
    }

    #[inline(always)]
    pub fn put(&mut self, window: &Window, target: i64, part: &View, value: ValueRef) -> Option<()> {
        self.cells(window, target)?.write_element(part.offset as usize, value)
    }

    /// With `old`, it also gives what was there.
    #[inline(always)]
    pub fn accumulate(
        &mut self,
        (window, target, part): (&Window, i64, &View),
        value: ValueRef,
        op: Op,
        old: Option<Destination>,
    ) -> Option<Result<Option<Written>>> {
        if op == Op::NoOp || value.as_array().is_some() {
            return None;
        }
        let outcome = self.cells(window, target)?.update_element(part.offset as usize, op, value, old);
        if old.is_none() {
            return Some(outcome);
        }
        self.fiber.note_poll(Stall::Likely);
        Some(outcome.and_then(|written| self.give_turn_now_and_then().map(|()| written)))
    }

    /// A target's part, inside an epoch that covers it. A dynamic window has none.
    #[inline(always)]
    fn cells(&self, window: &Window, target: i64) -> Option<&Cells> {
        let (open, target) = (self.state.windows.0.get(window.key)?, target as usize);
        self.fiber.count_operation();
        open.memory.cells(Some(target).filter(|&target| {
            open.is_direct && target < window.shapes.len() && open.epochs.covers(window, target)
        })?)
    }

    #[inline(always)]
    fn give_turn_now_and_then(&mut self) -> Result<()> {
        if self.state.is_turn_due() {
            self.fiber.yield_now().map_err(|Stopped| stopped(Wait::Turn))
        } else {
            Ok(())
        }
    }
}
