//! Windows over MPI's memory.
//!
//! The parts on this node are in shared memory, and are accessed as they are on threads. On another node, a run of
//! elements is read and written with `MPI_Get` and `MPI_Put` where the library has them for the network. All else
//! is a frame that the target serves: MPI's atomics would not be atomic with the processor's, nor notice an overflow.

mod allocate;
mod locks;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;
use std::{mem, ptr};

use rustc_hash::FxHashMap;
use spmd_abi::{self as abi, Op, Type};
use spmd_comm::transport::{Lock, LockRequest, Memory, Payload, QueuedLock, Waiter};
use spmd_comm::{Cells, ContextId, Group, Result, WorldRank};
use spmd_sched::Fiber;
use spmd_value::{Value, ValueRef};

pub use self::allocate::allocate;
use crate::collective::MpiTeam;
use crate::link::{Link, Packet};
use crate::progress::ProgressEngine;
use crate::target::{Exposure, LockStep, Part, RemoteAccess};

/// How many values may wait for their `MPI_Put` to one target.
const MOST_PUTS: usize = 1024;

/// One member's view of all the parts.
pub struct MpiMemory {
    engine: Arc<ProgressEngine>,
    team: MpiTeam,
    context: ContextId,
    members: Group,
    index: usize,
    /// The parts on this node, by member.
    near: FxHashMap<usize, Part>,
    /// The size of an element, in bytes.
    width: usize,
}

impl Memory for MpiMemory {
    fn cells(&self, target: usize) -> Option<&Cells> {
        self.near.get(&target).map(|part| &part.cells)
    }

    fn read(&self, target: usize, part: &abi::View, ty: &'static Type) -> Result<Value> {
        if let Some(near) = self.near.get(&target) {
            return near.cells.read(part, ty);
        }
        if let (Some(offset), link) = (self.run_offset(part), &*self.engine.link())
            && let Some(window) = &link.windows[&self.context].remote
        {
            let mut value = spmd_comm::blank(part, ty)?;
            let room = numbers(&mut value);
            // SAFETY: the part lies inside, and the value is new and of its size.
            unsafe { link.mpi.get(window, target, offset, room) };
            return Ok(value);
        }
        self.fetch(target, RemoteAccess::Read(*part, ty), &[])
    }

    fn write(&self, target: usize, part: &abi::View, value: ValueRef) {
        if let Some(near) = self.near.get(&target) {
            return near.cells.write(part, value);
        }
        if let (Some(offset), Link { mpi, windows, .. }) = (self.run_offset(part), &mut *self.engine.link())
            && let Some(Exposure { remote: Some(window), pending, .. }) = windows.get_mut(&self.context)
        {
            let puts = pending.puts.entry(target).or_default();
            // SAFETY: the value has the part's shape, which lies inside, and is kept until the flush.
            unsafe { mpi.put(window, target, offset, numbers(puts.push_mut(Box::new(value.to_owned())))) };
            if puts.len() == MOST_PUTS {
                mpi.flush(window, target);
                puts.clear();
            }
            return;
        }
        self.tell(target, RemoteAccess::Write(*part), &[Payload::Value(value.to_owned())]);
    }

    fn update(
        &self,
        target: usize,
        part: &abi::View,
        op: Op,
        value: ValueRef,
        fetch: bool,
    ) -> Result<Option<Value>> {
        if let Some(near) = self.near.get(&target) {
            return near.cells.update(part, op, value, fetch);
        }
        let (access, operand) =
            (RemoteAccess::Update { part: *part, op, fetch }, [Payload::Value(value.to_owned())]);
        if fetch {
            return self.fetch(target, access, &operand).map(Some);
        }
        self.tell(target, access, &operand);
        Ok(None)
    }

    fn compare_and_swap(&self, target: usize, position: usize, expected: ValueRef, new: ValueRef) -> Value {
        let operands = [expected, new].map(|operand| Payload::Value(operand.to_owned()));
        self.ask(&[target], RemoteAccess::CompareAndSwap(position), &operands)
            .remove(0)
            .expect("a swap cannot fail")
    }

    fn flush(&self, target: Option<usize>) -> Result<()> {
        fence(SeqCst);
        if self.is_on_one_node() {
            return Ok(());
        }
        let is_meant = |each: &usize| target.is_none_or(|target| target == *each);
        let mut link = self.engine.link();
        let Link { mpi, windows, .. } = &mut *link;
        let Exposure { remote, pending, .. } =
            windows.get_mut(&self.context).expect("the window is not freed");
        if let Some(window) = remote {
            pending
                .puts
                .extract_if(|each, _| is_meant(each))
                .for_each(|(each, _values)| mpi.flush(window, each));
            mpi.sync(window);
        }
        let framed: Vec<_> = pending.framed.extract_if(is_meant).collect();
        drop(link);
        self.ask(&framed, RemoteAccess::Flush, &[]);
        framed.iter().try_for_each(|&target| self.failure(Some(self.context), self.members.member(target)))
    }

    fn sync(&self) {
        if !self.is_on_one_node() {
            let link = self.engine.link();
            link.windows[&self.context].sync(&link.mpi);
        }
    }

    fn try_lock(&self, lock: Lock) -> bool {
        self.attempt(LockRequest::newcomer(self.index, lock), false, &mut self.covered_by(lock).start)
    }

    fn queue(&self, lock: Lock, holds_exclusive: bool) -> Box<dyn QueuedLock + '_> {
        Box::new(self.join_queues(lock, holds_exclusive))
    }

    fn unlock(&self, _: &Fiber, lock: Lock) {
        self.tell_each(self.covered_by(lock), LockStep::Release(lock));
    }

    fn free(&self, waiter: &mut Waiter) {
        allocate::free(self, waiter);
    }
}

impl MpiMemory {
    fn is_on_one_node(&self) -> bool {
        self.near.len() == self.members.size()
    }

    /// Makes one access at each of these targets, which differ, and gives their results in order.
    fn ask(&self, targets: &[usize], access: RemoteAccess, operands: &[Payload]) -> Vec<Option<Value>> {
        let packet = Packet::Access { window: self.context, access: access.into(), answer: true };
        let mut asked = 0;
        for &target in targets.iter().filter(|target| !self.near.contains_key(target)) {
            self.engine.link().send(self.members.member(target), &packet, operands);
            asked += 1;
        }
        let mut answers = FxHashMap::default();
        if asked > 0 {
            answers.extend(
                self.engine.until(|link| (link.answers.len() == asked).then(|| mem::take(&mut link.answers))),
            );
        }
        let result = |target: &usize| match self.near.get(target) {
            Some(near) => near.serve(access, operands).ok()?,
            None => answers.remove(&self.members.member(*target))?.pop().map(Payload::into_value),
        };
        targets.iter().map(result).collect()
    }

    /// Makes an access to another node, and gives what it fetches.
    fn fetch(&self, target: usize, access: RemoteAccess, operands: &[Payload]) -> Result<Value> {
        let result = self.ask(&[target], access, operands).remove(0);
        self.failure(None, self.members.member(target))?;
        Ok(result.expect("an access that fetches gives a value or fails"))
    }

    /// An access to another node that is complete at the next flush.
    fn tell(&self, target: usize, access: RemoteAccess, operands: &[Payload]) {
        self.engine.until(|link| {
            if link.outbox.is_crowded() {
                return None;
            }
            link.send(
                self.members.member(target),
                &Packet::Access { window: self.context, access: access.into(), answer: false },
                operands,
            );
            if !matches!(access, RemoteAccess::Lock(_)) {
                link.windows
                    .entry(self.context)
                    .and_modify(|exposure| _ = exposure.pending.framed.insert(target));
            }
            Some(())
        });
    }

    /// Fails if `target` has sent a [`Packet::Failure`] that names `window`.
    fn failure(&self, window: Option<ContextId>, target: WorldRank) -> Result<()> {
        self.engine.link().failures.remove(&(window, target)).map_or(Ok(()), |error| Err(error.into()))
    }

    /// Where a part starts in its target's memory, if it is one run of elements.
    fn run_offset(&self, part: &abi::View) -> Option<usize> {
        let mut axes = part.extents.iter().zip(&part.strides).rev();
        let count = axes.try_fold(1, |count, (&extent, &stride)| {
            (extent == 1 || stride == count).then_some(count * extent)
        })?;
        (count > 0).then(|| Part::header(self.members.size()) + part.offset as usize * self.width)
    }
}

/// The bytes of a number, or of an array's numbers.
fn numbers(value: &mut Value) -> *mut [u8] {
    match value.as_array() {
        Some(array) => ptr::slice_from_raw_parts_mut(array.data(), array.byte_length()),
        None => ptr::slice_from_raw_parts_mut(value.as_mut().data(), value.ty().size),
    }
}
