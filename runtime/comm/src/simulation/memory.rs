//! Windows across the simulated network. An access takes effect when it arrives.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use spmd_abi::{Op, Type, View};
use spmd_sched::Fiber;
use spmd_value::{Shape, Value, ValueRef};

use super::agenda::EventKey;
use super::{Due, Simulation, Time, TransferCause};
use crate::transport::{Lock, LockRequest, PartId, QueuedLock, WindowMemory};
use crate::{Cells, Communicator, Error, Group, HeldCells, Regions, Result, WorldRank};

struct DistantMemory {
    simulation: Arc<Simulation>,
    memory: Arc<dyn WindowMemory>,
    members: Group,
    rank: WorldRank,
    element_size: usize,
    /// For each target with accesses that have not been flushed, when the word of the last one's arrival is back.
    unflushed: Mutex<FxHashMap<usize, Time>>,
    /// Of one of those.
    failure: Arc<Mutex<Option<Box<Error>>>>,
}

struct DistantRequest<'a> {
    memory: &'a DistantMemory,
    queued: Box<dyn QueuedLock + 'a>,
    keeper: usize,
}

impl Simulation {
    pub(crate) fn reach_by_network(
        self: &Arc<Self>,
        memory: Arc<dyn WindowMemory>,
        comm: &Communicator,
        element_size: usize,
    ) -> Arc<dyn WindowMemory> {
        let (simulation, members, (unflushed, failure)) =
            (Arc::clone(self), comm.members().clone(), Default::default());
        let rank = members.member(comm.index());
        Arc::new(DistantMemory { simulation, memory, members, rank, element_size, unflushed, failure })
    }
}

impl DistantMemory {
    /// Sends a message now, and gives when it arrives. A rank needs none to reach its own part.
    fn transfer(&self, from: WorldRank, to: WorldRank, bytes: usize) -> Time {
        let cluster = &mut *self.simulation.cluster.lock();
        let clock = *cluster.clock(self.rank);
        if from == to || clock.is_in_file_access {
            return clock.time;
        }
        cluster.transfer((TransferCause::Access, clock.site), from, to, bytes)
    }

    fn catch_up(&self, time: Time) {
        let cluster = &mut *self.simulation.cluster.lock();
        cluster.clock(self.rank).time = time.max(cluster.clock(self.rank).time);
    }

    /// Returns when a request of so many bytes has reached its target.
    fn go(&self, fiber: &Fiber, target: usize, bytes: usize) {
        self.simulation.await_turn(self.rank, fiber);
        self.catch_up(self.transfer(self.rank, self.members.member(target), bytes));
        self.simulation.await_turn(self.rank, fiber);
    }

    fn come_back(&self, target: usize, bytes: usize) {
        self.catch_up(self.transfer(self.members.member(target), self.rank, bytes));
    }

    /// Does something at a target, between a request and an answer of so many bytes.
    fn visit<T>(&self, fiber: &Fiber, target: usize, bytes: [usize; 2], action: impl FnOnce() -> T) -> T {
        self.go(fiber, target, bytes[0]);
        let result = action();
        self.come_back(target, bytes[1]);
        result
    }

    /// Sends an access that its origin does not wait for.
    fn post(
        &self,
        target: PartId,
        part: &View,
        access: impl FnOnce(HeldCells) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (owner, memory) = (self.members.member(target.member), Arc::clone(&self.memory));
        let apply = move || access(memory.reach(target)?.expect("threads reach every part"));
        if owner == self.rank {
            return apply();
        }
        let (arrival, failure) =
            (self.transfer(self.rank, owner, self.bytes(part)), Arc::clone(&self.failure));
        let access = move || apply().unwrap_or_else(|error| _ = failure.lock().get_or_insert(error));
        let cluster = &mut *self.simulation.cluster.lock();
        cluster.agenda.add(EventKey::of_network(arrival), Some(Due::Access(Box::new(access))));
        let is_free = cluster.clock(self.rank).is_in_file_access;
        let answer = if is_free { arrival } else { arrival + cluster.network.latency(owner, self.rank) };
        self.unflushed.lock().insert(target.member, answer);
        Ok(())
    }

    fn bytes(&self, part: &View) -> usize {
        part.extents.iter().product::<i64>() as usize * self.element_size
    }
}

impl WindowMemory for DistantMemory {
    fn cells(&self, target: usize) -> Option<&Cells> {
        self.memory.cells(target)
    }

    fn regions(&self, member: usize) -> Option<&Regions> {
        self.memory.regions(member)
    }

    fn region_shape(&self, fiber: &Fiber, member: usize, id: i64) -> Result<Shape> {
        self.visit(fiber, member, [0, 0], || self.memory.region_shape(fiber, member, id))
    }

    fn is_direct(&self) -> bool {
        false
    }

    fn read(&self, fiber: &Fiber, target: PartId, part: &View, ty: &'static Type) -> Result<Value> {
        self.visit(fiber, target.member, [0, self.bytes(part)], || self.memory.read(fiber, target, part, ty))
    }

    fn write(&self, _: &Fiber, target: PartId, part: &View, value: ValueRef<'_>) -> Result<()> {
        let (view, value) = (*part, value.to_owned());
        self.post(target, part, move |cells| {
            cells.write(&view, value.as_ref());
            Ok(())
        })
    }

    fn update(
        &self,
        fiber: &Fiber,
        target: PartId,
        part: &View,
        op: Op,
        value: ValueRef,
        fetch: bool,
    ) -> Result<Option<Value>> {
        if fetch {
            let bytes = [if op == Op::NoOp { 0 } else { self.bytes(part) }, self.bytes(part)];
            return self.visit(fiber, target.member, bytes, || {
                self.memory.update(fiber, target, part, op, value, true)
            });
        }
        let (view, value) = (*part, value.to_owned());
        self.post(target, part, move |cells| cells.update(&view, op, value.as_ref(), false).map(drop))?;
        Ok(None)
    }

    fn compare_and_swap(
        &self,
        fiber: &Fiber,
        target: PartId,
        position: usize,
        expected: ValueRef,
        new: ValueRef,
    ) -> Result<Value> {
        let swap = || self.memory.compare_and_swap(fiber, target, position, expected, new);
        self.visit(fiber, target.member, [2 * self.element_size, self.element_size], swap)
    }

    fn flush(&self, fiber: &Fiber, target: Option<usize>) -> Result<()> {
        let last = match target {
            Some(target) => self.unflushed.lock().remove(&target),
            None => std::mem::take(&mut *self.unflushed.lock()).into_values().max(),
        };
        if let Some(last) = last {
            self.catch_up(last);
            self.simulation.await_turn(self.rank, fiber);
        }
        self.failure.lock().take().map_or(Ok(()), Err)
    }

    fn try_lock(&self, fiber: &Fiber, lock: Lock) -> bool {
        self.go(fiber, keeper(lock), 0);
        let is_taken = self.memory.try_lock(fiber, lock);
        if is_taken {
            self.come_back(keeper(lock), 0);
        }
        is_taken
    }

    /// The request is at the lock already, where it has been refused.
    fn queue<'a>(&'a self, fiber: &'a Fiber, lock: Lock, holds_exclusive: bool) -> Box<dyn QueuedLock + 'a> {
        let queued = self.memory.queue(fiber, lock, holds_exclusive);
        Box::new(DistantRequest { memory: self, queued, keeper: keeper(lock) })
    }

    fn unlock(&self, fiber: &Fiber, lock: Lock) {
        self.visit(fiber, keeper(lock), [0, 0], || self.memory.unlock(fiber, lock));
    }
}

impl DistantRequest<'_> {
    fn answer(&self, is_granted: bool) -> bool {
        if is_granted {
            self.memory.come_back(self.keeper, 0);
        }
        is_granted
    }
}

impl QueuedLock for DistantRequest<'_> {
    fn is_granted(&mut self) -> bool {
        let is_granted = self.queued.is_granted();
        self.answer(is_granted)
    }

    fn overtake(&mut self) -> bool {
        let is_granted = self.queued.overtake();
        self.answer(is_granted)
    }

    fn first_ahead(&self) -> Option<LockRequest> {
        self.queued.first_ahead()
    }
}

/// The member whose memory has a lock's words.
fn keeper(lock: Lock) -> usize {
    lock.target().unwrap_or(0)
}
