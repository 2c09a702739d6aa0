//! The seam between what is written once and what depends on where the other ranks are.
//!
//! | Trait | One for each | Carries |
//! |---|---|---|
//! | [`Transport`] | rank | messages, and the way to wait |
//! | [`Team`] | member of a communicator | collectives |
//! | [`Memory`] | member of a window | remote access and locks |
//! | [`OutputRelay`] | process that does not write standard output itself | printed lines |
//!
//! Above the seam are matching, receipts, requests, groups, contexts, cutting, topologies, epochs and every
//! check of arguments. That code shares nothing between ranks: all that crosses is a [`Message`] or a
//! [`Payload`] of owned values, so a transport may encode them. It is driven by its own rank alone, from each
//! wait and from the poll at the end of each time slice.
//!
//! Messages with equal envelopes are matched in the order that they were sent, so whatever an
//! [observer](crate::observer) has travel with one can wait in a queue beside the transport.

mod connection;
mod lock;
mod plan;
pub mod threads;

use std::sync::Arc;

use spmd_abi::{Op, Type, View};
use spmd_sched::{Fiber, Stall, Stopped};
use spmd_value::{Array, Handle, Value, ValueRef};

pub use self::connection::Connection;
pub use self::lock::{Lock, LockRequest};
pub use self::plan::{Assembly, Payload, Plan};
pub use crate::collective::{Exchange, InterPlan, LeaderTransfer, Parts, Piece, Slab, unlike_shapes};
pub use crate::communicator::{other_side, partition};
use crate::{Announcement, Cells, ContextId, Group, Message, Result, WorldRank};

/// One rank's connection to the others. The provided methods suit ranks that are all fibers of one scheduler.
pub trait Transport: Send {
    /// Never waits. Messages from one rank to another arrive in the order that they were sent.
    fn send(&self, fiber: &Fiber, dest: WorldRank, message: Message);

    /// Makes progress, and hands over what has arrived.
    ///
    /// With `thorough`, it spares no cost to include what is known to have been sent. Without, it is called in
    /// a tight loop and may leave some for the next call.
    fn receive(&self, thorough: bool, deliver: &mut dyn FnMut(Message));

    /// Returns once `ready` is true. Only `ready` calls [`receive`](Self::receive), and it is asked again
    /// whenever a message has arrived, a collective has finished, a lock has been granted or a value has been pulled.
    fn wait(&self, fiber: &Fiber, ready: &mut dyn FnMut() -> bool) -> Result<(), Stopped> {
        fiber.wait(|| ready().then_some(()))
    }

    /// As [`wait`](Self::wait), for a rank that could also go on: see [`Fiber::wait_by_choice`].
    fn wait_by_choice(
        &self,
        fiber: &Fiber,
        ready: &mut dyn FnMut(Option<Stall>) -> bool,
    ) -> Result<(), Stopped> {
        fiber.wait_by_choice(|stall| ready(stall).then_some(()))
    }

    /// As [`Fiber::note_poll`].
    fn note_poll(&self, fiber: &Fiber, evidence: Stall) {
        fiber.note_poll(evidence);
    }

    /// Begins to fetch a value that this transport has announced, and whose message has been matched.
    fn pull(&self, _: Handle<Announcement>) {}

    /// Called on each turn of a loop in which the program polls for what another rank will do.
    fn relax(&self) {}

    /// Whether a member may leave a blocking collective before all have entered it.
    fn runs_ahead(&self) -> bool {
        false
    }

    /// `None` if this process writes standard output itself.
    fn output_relay(&self) -> Option<Arc<dyn OutputRelay>> {
        None
    }

    /// Equal exactly on ranks that can share memory.
    fn node(&self) -> i64;

    /// This rank's place as member `index` in the collectives of a communicator.
    ///
    /// It is asked for at the member's first collective, which may be non-blocking, so it must not wait. The
    /// members drop their teams at unrelated times.
    fn team(&self, context: ContextId, members: &Group, index: usize) -> Box<dyn Team>;

    /// Makes this member's part of a window, with a copy of `initial`. All members call it, between two
    /// collectives, so it may wait for them, and nobody accesses a part that is not there yet.
    fn allocate(
        &self,
        waiter: &mut Waiter,
        layout: WindowMembers,
        initial: &Array,
    ) -> Result<Arc<dyn Memory>>;
}

/// Takes standard output to the one process that writes it for all, so that lines stay whole and in order.
pub trait OutputRelay: Send + Sync {
    fn send(&self, lines: &[u8]);

    /// Returns once all that was sent has been written.
    fn await_written(&self);
}

/// One member's side of a communicator's collectives, which all members begin in one order.
///
/// Where the members' digests differ, a team either says so or leaves the call unfinished; it never combines the
/// payloads.
pub trait Team: Send + Sync {
    /// Gives this member's result.
    fn run(&self, waiter: &mut Waiter, stamp: Stamp, plan: &Plan, payload: Payload) -> TeamResult<Payload>;

    /// Where members that share memory exchange a few bytes. It is asked for only by a few members.
    fn board(&self) -> Option<&threads::Board> {
        None
    }

    /// Begins a collective without waiting for anyone.
    fn start(
        &self,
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
///
/// Every method may be used at any time: epochs are checked above the seam, and built from `flush`, locks,
/// barriers and messages. It is dropped by the collective `free`, or when the run ends.
pub trait Memory: Send + Sync {
    /// A part that this rank can load and store directly: its own, and in a shared window any.
    fn cells(&self, target: usize) -> Option<&Cells>;

    /// A value of type `ty`, an element or an array. It is there when this returns.
    fn read(&self, target: usize, part: &View, ty: &'static Type) -> Result<Value> {
        direct(self, target).read(part, ty)
    }

    /// The value has the part's shape. It need not be there before the next `flush`.
    fn write(&self, target: usize, part: &View, value: ValueRef<'_>) {
        direct(self, target).write(part, value);
    }

    /// Combines `value` into the part, atomically for each element, and with `fetch` gives what was there.
    fn update(
        &self,
        target: usize,
        part: &View,
        op: Op,
        value: ValueRef,
        fetch: bool,
    ) -> Result<Option<Value>> {
        direct(self, target).update(part, op, value, fetch)
    }

    /// On one integer; gives what was there.
    fn compare_and_swap(&self, target: usize, position: usize, expected: ValueRef, new: ValueRef) -> Value {
        direct(self, target).compare_and_swap(position, expected, new)
    }

    /// Completes this rank's accesses to one target or all, and orders its own loads and stores with them.
    /// It fails if an `update` that did not fetch has failed at its target since.
    fn flush(&self, target: Option<usize>) -> Result<()>;

    /// Goes on both sides of a synchronisation, and orders this rank's loads and stores with the others' accesses.
    fn sync(&self) {}

    /// Takes the lock, unless a holder or a waiting request is in its way.
    fn try_lock(&self, lock: Lock) -> bool;

    /// Joins the queue for a lock. `holds_exclusive` is as in [`LockRequest::ticket`].
    fn queue(&self, lock: Lock, holds_exclusive: bool) -> Box<dyn QueuedLock + '_>;

    /// Releases a lock that this member holds.
    fn unlock(&self, fiber: &Fiber, lock: Lock);

    /// Comes last in the collective `free`, so it may wait for the other members.
    fn free(&self, _: &mut Waiter) {}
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

pub type TeamResult<T> = Result<T, Failure>;

/// Why a collective gave no result.
#[derive(derive_more::From)]
pub enum Failure {
    Stopped(Stopped),
    /// Another member's digest differs.
    Mismatch,
    /// The payloads could not be combined.
    Error(Box<crate::Error>),
}

/// Who makes a window together.
#[derive(Clone, Copy)]
pub struct WindowMembers<'a> {
    pub context: ContextId,
    pub members: &'a Group,
    pub index: usize,
    /// Whether the members, which are all on one node, have to reach each other's parts directly.
    pub shared: bool,
}

/// Lets a transport wait while the rank goes on matching messages, so that a synchronous send to a rank that
/// has posted its receive completes whatever that rank is waiting for.
pub struct Waiter<'a> {
    pub fiber: &'a Fiber<'a>,
    /// To be called on each turn of a wait.
    pub progress: &'a mut dyn FnMut(),
}

/// The accesses of [`Memory`] go here, unless a transport has its own for parts that it cannot reach so.
#[inline]
fn direct(memory: &(impl Memory + ?Sized), target: usize) -> &Cells {
    memory.cells(target).expect("the transport reaches every part directly")
}
