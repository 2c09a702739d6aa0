//! How values get from rank to rank: within a process by [`threads`], and between processes by a [`Cluster`].
//!
//! | | One for each | Carries |
//! |---|---|---|
//! | [`Transport`] | rank | messages |
//! | [`Team`] | member of a communicator | collectives |
//! | [`WindowMemory`] | member of a window | remote access and locks |
//!
//! Above this are matching, receipts, requests, groups, contexts, cutting, topologies, epochs and every
//! check of arguments. That code shares nothing between ranks: all that crosses is a [`Message`](crate::Message) or a
//! [`Payload`] of owned values, so a cluster may encode them. It is driven by its own rank alone, from each
//! wait and from the poll at the end of each time slice.
//!
//! Messages with equal envelopes are matched in the order that they were sent, so whatever an
//! [observer](crate::observer) has travel with one can wait in a queue beside the transport.

mod cluster;
mod lock;
mod plan;
pub mod threads;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use spmd_abi::{Op, Type, View};
use spmd_sched::{Fiber, Stopped};
use spmd_value::{Shape, Value, ValueRef};

pub use self::cluster::{Answers, Cluster, Payloads, PendingAnswers, ProcessTeam};
pub use self::lock::{Lock, LockRequest};
pub use self::plan::{Assembly, Outline, Payload, Plan};
pub use self::threads::Transport;
pub use crate::collective::{Exchange, InterPlan, LeaderTransfer, Parts, Piece, Slab, join, unlike_shapes};
pub use crate::communicator::{other_side, partition};
use crate::{Cells, HeldCells, Regions, Result};

/// One member's side of a communicator's collectives, which all members begin in one order.
///
/// Where the members' digests differ, a team either says so or leaves the call unfinished; it never combines the
/// payloads.
pub trait Team: Send + Sync {
    /// Gives this member's result.
    fn run(&self, waiter: &mut Waiter, stamp: Stamp, plan: &Plan, payload: Payload) -> TeamResult<Payload>;

    /// Where members that share memory exchange a few bytes. It is asked for only by a few members.
    fn board(&self) -> Option<Arc<threads::Board>> {
        None
    }

    /// Whether its members are in several processes, so that one may leave a blocking collective before all have entered it.
    fn spans_processes(&self) -> bool {
        false
    }

    /// Begins a collective without waiting for anyone.
    fn start(
        &self,
        transport: &Transport,
        fiber: &Fiber,
        stamp: Stamp,
        plan: Plan,
        payload: Payload,
    ) -> TeamResult<Box<dyn NonblockingCollective>>;
}

/// A non-blocking collective under way. It may outlive its team.
pub trait NonblockingCollective: Send {
    fn is_done(&self) -> bool;

    /// The result, once it is done. It is asked for only once.
    fn finish(&mut self) -> Result<Payload>;
}

/// One member's access to all the parts of a window. Targets are ranks in the window, and views lie inside.
/// An access to a region that is not attached fails.
///
/// Every method may be used at any time: epochs are checked above the seam, and built from `flush`, locks,
/// barriers and messages. It is dropped by the collective `free`, or when the run ends.
pub trait WindowMemory: Send + Sync {
    /// A part that this rank can load and store directly: its own, and in a shared window any.
    fn cells(&self, target: usize) -> Option<&Cells>;

    /// In a dynamic window, the regions of a member that is in this process.
    fn regions(&self, member: usize) -> Option<&Regions>;

    /// A part or a region, if this rank can load and store it directly.
    #[inline]
    fn reach(&self, PartId { member, region }: PartId) -> Result<Option<HeldCells<'_>>> {
        HeldCells::find(region, || self.cells(member), || self.regions(member))
    }

    fn region_shape(&self, fiber: &Fiber, member: usize, id: i64) -> Result<Shape>;

    /// Whether this rank can [`reach`](Self::reach) everything, so that an unlock needs no flush.
    fn is_direct(&self) -> bool {
        true
    }

    /// A value of type `ty`, an element or an array. It is there when this returns.
    fn read(&self, _: &Fiber, target: PartId, part: &View, ty: &'static Type) -> Result<Value> {
        direct(self, target)?.read(part, ty)
    }

    /// The value has the part's shape. It need not be there before the next `flush`.
    fn write(&self, _: &Fiber, target: PartId, part: &View, value: ValueRef<'_>) -> Result<()> {
        direct(self, target)?.write(part, value);
        Ok(())
    }

    /// Combines `value` into the part, atomically for each element, and with `fetch` gives what was there.
    fn update(
        &self,
        _: &Fiber,
        target: PartId,
        part: &View,
        op: Op,
        value: ValueRef,
        fetch: bool,
    ) -> Result<Option<Value>> {
        direct(self, target)?.update(part, op, value, fetch)
    }

    /// On one integer; gives what was there.
    fn compare_and_swap(
        &self,
        _: &Fiber,
        target: PartId,
        position: usize,
        expected: ValueRef,
        new: ValueRef,
    ) -> Result<Value> {
        Ok(direct(self, target)?.compare_and_swap(position, expected, new))
    }

    /// Completes this rank's accesses to one target or all, and orders its own loads and stores with them.
    /// It fails if a `write`, or an `update` that did not fetch, has failed at its target since.
    fn flush(&self, fiber: &Fiber, target: Option<usize>) -> Result<()>;

    /// Goes on both sides of a synchronisation, and orders this rank's loads and stores with the others' accesses.
    fn sync(&self) {}

    /// Takes the lock, unless a holder or a waiting request is in its way.
    fn try_lock(&self, fiber: &Fiber, lock: Lock) -> bool;

    /// Joins the queue for a lock. `holds_exclusive` is as in [`LockRequest::ticket`].
    fn queue<'a>(&'a self, fiber: &'a Fiber, lock: Lock, holds_exclusive: bool) -> Box<dyn QueuedLock + 'a>;

    /// Releases a lock that this member holds.
    fn unlock(&self, fiber: &Fiber, lock: Lock);
}

/// A member's part of a window, or in a dynamic window one of its regions.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PartId {
    pub member: usize,
    pub region: Option<i64>,
}

/// A request for a lock. Once either method has said that the lock is held, it has left the queue and is dropped.
pub trait QueuedLock {
    /// Whether the lock is held, because its turn has come.
    fn is_granted(&mut self) -> bool;

    /// Takes the lock out of turn, unless a holder is in its way.
    fn overtake(&mut self) -> bool;

    /// As [`LockRequest::first_ahead`].
    fn first_ahead(&self) -> Option<LockRequest>;
}

/// Identifies one member's call of a collective.
#[derive(Clone, Copy)]
pub struct Stamp {
    /// The call's place in the order of the communicator's collectives.
    pub sequence: u64,
    /// A hash of that place and of all that the members must agree on.
    pub digest: u64,
}

pub type TeamResult<T> = Result<T, CollectiveFailure>;

/// Why a collective gave no result.
#[derive(derive_more::From)]
pub enum CollectiveFailure {
    Stopped(Stopped),
    /// Another member's digest differs.
    Mismatch,
    /// The payloads could not be combined.
    Error(Box<crate::Error>),
}

/// Lets a transport wait while the rank goes on matching messages, so that a synchronous send to a rank that
/// has posted its receive completes whatever that rank is waiting for.
pub struct Waiter<'a> {
    pub fiber: &'a Fiber<'a>,
    pub transport: &'a Transport,
    /// To be called on each turn of a wait.
    pub progress: &'a mut dyn FnMut(),
}

/// The accesses of [`WindowMemory`] go here, unless a transport has its own for parts that it cannot reach so.
#[inline]
fn direct(memory: &(impl WindowMemory + ?Sized), target: PartId) -> Result<HeldCells<'_>> {
    Ok(memory.reach(target)?.expect("the transport reaches every part directly"))
}
