//! Remote reads, writes and atomics.

use spmd_abi::{ErrorCode, Op, Operation, Type, View};
use spmd_sched::Fiber;
use spmd_value::{Shape, Value, ValueRef, equal};

use super::WindowState;
use crate::endpoint::State;
use crate::error::fail;
use crate::observer::{AccessKind, Event, WindowPart};
use crate::transport::{PartId, WindowMemory};
use crate::{Caller, Result, Window};

/// Some elements of one member's part of a window, or of one of its regions.
#[derive(Clone, Copy)]
pub struct Remote<'a> {
    pub window: &'a Window,
    pub target: i64,
    /// The id, in a dynamic window.
    pub region: Option<i64>,
    /// The elements, which lie inside that part or region.
    pub part: &'a View,
}

impl Caller<'_> {
    pub fn put(&mut self, remote: Remote, value: ValueRef<'_>) -> Result<()> {
        let (fiber, memory, target) = self.access(remote, AccessKind::Put, Some(value))?;
        memory.write(fiber, target, remote.part, value)
    }

    pub fn get(&mut self, remote: Remote, ty: &'static Type) -> Result<Value> {
        let (fiber, memory, target) = self.access(remote, AccessKind::Get, None)?;
        memory.read(fiber, target, remote.part, ty)
    }

    /// `op` is `None` for a program's own.
    pub fn accumulate(&mut self, remote: Remote, value: ValueRef<'_>, op: Option<Op>) -> Result<()> {
        self.update(remote, value, op, false).map(drop)
    }

    /// Gives the old value, and gives others turns, since programs poll with it.
    pub fn get_accumulate(&mut self, remote: Remote, value: ValueRef<'_>, op: Option<Op>) -> Result<Value> {
        let old = self.update(remote, value, op, true)?.expect("it was fetched");
        if op == Some(Op::NoOp) {
            self.give_turn()?
        } else {
            self.give_turn_now_and_then()?
        }
        Ok(old)
    }

    /// As `get_accumulate`, on one integer.
    pub fn compare_and_swap(
        &mut self,
        remote: Remote,
        expected: ValueRef<'_>,
        new: ValueRef<'_>,
    ) -> Result<Value> {
        let (fiber, memory, target) = self.access(remote, AccessKind::CompareAndSwap, None)?;
        let old = memory.compare_and_swap(fiber, target, remote.part.offset as usize, expected, new)?;
        // The swap may be what has told the owner to detach the region, which is then no error.
        if self.state.is_observed()
            && equal(old.as_ref(), expected)
            && let Ok(part) = self.state.windows.get(remote.window)?.observed_part(target)
        {
            self.tell(&Event::Swapped(&part, remote.part.offset as usize));
        }
        self.give_turn()?;
        Ok(old)
    }

    fn update(
        &mut self,
        remote: Remote,
        value: ValueRef<'_>,
        op: Option<Op>,
        fetch: bool,
    ) -> Result<Option<Value>> {
        let op = match op {
            Some(Op::NoOp) if !fetch => {
                let help = "it is for `fetch_and_op` and `get_accumulate`, which give the old value";
                return fail(ErrorCode::InvalidArgument, "accumulating with NO_OP would do nothing", help);
            }
            Some(op) => op,
            None => {
                let help = "for any other update, take `lock(target)` and use `get` and `put`";
                return fail(
                    ErrorCode::InvalidArgument,
                    "a window takes only built-in ops, such as SUM",
                    help,
                );
            }
        };
        let kind = match (op, fetch) {
            (Op::NoOp, _) => AccessKind::Fetch,
            (_, true) => AccessKind::FetchAndOp,
            (Op::Replace, false) => AccessKind::Replace,
            (_, false) => AccessKind::Accumulate,
        };
        let (fiber, memory, target) = self.access(remote, kind, Some(value))?;
        memory.update(fiber, target, remote.part, op, value, fetch)
    }

    /// Every remote access passes here.
    fn access(
        &mut self,
        remote: Remote,
        kind: AccessKind,
        value: Option<ValueRef<'_>>,
    ) -> Result<(&Fiber<'_>, &dyn WindowMemory, PartId)> {
        let Remote { window, target, region, part: elements } = remote;
        self.begin(match kind {
            AccessKind::Put => Operation::Put,
            AccessKind::Get => Operation::Get,
            AccessKind::Accumulate | AccessKind::Replace => Operation::Accumulate,
            AccessKind::CompareAndSwap => Operation::CompareAndSwap,
            AccessKind::FetchAndOp | AccessKind::Fetch => Operation::GetAccumulate,
            AccessKind::Load | AccessKind::Store | AccessKind::Attach | AccessKind::Detach => {
                unreachable!("these are local")
            }
        })?;
        if kind.is_immediate() {
            self.note_poll();
        }
        let State { windows, observers, .. } = &mut *self.state;
        let open = windows.get(window)?;
        let target = PartId { member: window.check_target(target)?, region };
        open.epochs.check_access(window, target.member)?;
        value.map_or(Ok(()), |value| check_shape(elements, value))?;
        for observer in observers {
            observer.observe(
                &Event::Accessing { part: &open.observed_part(target)?, elements, kind },
                self.site,
                self.fiber,
            );
        }
        Ok((self.fiber, &*open.memory, target))
    }
}

impl WindowState {
    /// A region in another process is given the empty shape. Only race detection looks at that, and it runs in one process.
    fn observed_part(&self, part: PartId) -> Result<WindowPart> {
        let shape = match part.region.zip(self.memory.regions(part.member)) {
            Some((id, regions)) => regions.get(id)?.shape(),
            None => self.window.shapes[part.member],
        };
        Ok(self.window.part(part, shape))
    }
}

fn check_shape(part: &View, value: ValueRef<'_>) -> Result<()> {
    let Some(given) = value.as_array().map(|array| array.shape()) else { return Ok(()) };
    let wanted = Shape::of_view(part, given.len())?;
    if given == wanted {
        return Ok(());
    }
    let message = format!("an array of shape {given} does not fit a part of the window of shape {wanted}");
    fail(ErrorCode::Shape, message, "slice the remote part to the value's shape, as in `win.at(r)[0..n]`")
}
