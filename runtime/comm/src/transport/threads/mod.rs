//! The ranks of one process, which pass values without copying them. What is for another process goes on to the [`Cluster`].

mod answer;
mod board;
mod chain;
mod inbox;
mod lease;
mod lock_table;
mod locks;
mod memory;
mod merge;
#[cfg(all(test, unix))]
mod model;
mod registry;
mod round;
mod spawns;
mod spin_lock;
mod sync;
mod team;
mod two_level;
#[cfg(test)]
mod work;

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use spmd_sched::{Fiber, tabulate};
use spmd_value::{Array, Handle, Value};

pub use self::board::{Board, Brief};
use self::inbox::{Claim, Inbox};
use self::memory::SharedWindow;
use self::registry::Registry;
pub(crate) use self::round::{PostingHeader, RoundVisit};
use self::spawns::Spawns;
pub use self::spin_lock::SpinLock;
use self::team::Rendezvous;
use self::two_level::{Delegation, Futures};
use super::{Cluster, Team, WindowMemory};
use crate::dynamic::Directory;
use crate::simulation::Simulation;
use crate::{Announcement, Communicator, ContextId, Envelope, Group, Message, Result, WorldRank};

/// How many children a node of a round has. It is a power of two, so that a node's members are a subtree of a reduction. Neighbours
/// start on one worker, so most nodes stay in one core's cache.
const FAN: usize = 8;

/// The locks of a window stay in one table for at least so many releases, which outweigh the fixed cost of merging them.
const LEAST_MERGED: usize = 256;

/// What all the ranks of a process share. They have to run as fibers with their own numbers.
pub struct Threads {
    first: usize,
    inboxes: Box<[Inbox<Message>]>,
    spawns: Spawns,
    /// In a job only the first process's is used.
    pub directory: Mutex<Directory>,
    /// What that was when the program began.
    earlier_directory: Mutex<Directory>,
    rendezvous: Registry<Rendezvous>,
    delegations: Registry<Delegation>,
    windows: Registry<SharedWindow>,
}

/// One rank's connection to the others.
pub struct Transport {
    threads: Arc<Threads>,
    cluster: Option<Arc<dyn Cluster>>,
    pub(crate) simulation: Option<Arc<Simulation>>,
    rank: WorldRank,
    /// Its own, among those of `threads`. There is one transport for each, and no two threads use that at once.
    inbox: &'static Inbox<Message>,
    /// Only a rank that has carried out a collective between processes has them.
    futures: OnceCell<Box<Futures>>,
}

impl Threads {
    /// For these ranks of the world. So many `threads` may share the making.
    pub fn new(ranks: Range<usize>, threads: usize) -> Arc<Threads> {
        // Enough for a burst among few ranks; among very many, memory counts for more.
        let capacity = (4096 / ranks.len().next_power_of_two()).clamp(2, 128);
        let (first, inboxes) =
            (ranks.start, tabulate(ranks.len(), threads, |ranks| ranks.map(|_| Inbox::new(capacity))));
        let (spawns, directory, earlier_directory, rendezvous, delegations, windows) = Default::default();
        Arc::new(Threads {
            first,
            inboxes,
            spawns,
            directory,
            earlier_directory,
            rendezvous,
            delegations,
            windows,
        })
    }

    /// One for each of the first ranks at these positions.
    ///
    /// # Safety
    /// No position is asked for twice.
    pub unsafe fn transports(
        self: &Arc<Self>,
        positions: Range<usize>,
        cluster: Option<Arc<dyn Cluster>>,
    ) -> impl ExactSizeIterator<Item = Transport> {
        // SAFETY: the caller's promise.
        unsafe { self.connect(self.first + positions.start, &self.inboxes[positions], cluster) }
    }

    /// # Safety
    /// The inboxes are ours, from that of the rank `first` on, and have no transports yet.
    unsafe fn connect(
        self: &Arc<Self>,
        first: usize,
        inboxes: &[Inbox<Message>],
        cluster: Option<Arc<dyn Cluster>>,
    ) -> impl ExactSizeIterator<Item = Transport> {
        inboxes.iter().enumerate().map(move |(position, inbox)| Transport {
            threads: Arc::clone(self),
            cluster: cluster.clone(),
            simulation: None,
            rank: WorldRank::at(first + position),
            // SAFETY: the transport keeps the inboxes alive, and lends this one for no longer than it is borrowed.
            inbox: unsafe { &*std::ptr::from_ref(inbox) },
            futures: OnceCell::new(),
        })
    }

    /// Takes a message from another process, or from a simulated network. The caller has to wake its rank.
    #[inline]
    pub fn deliver(&self, dest: WorldRank, message: Message) {
        self.inbox(dest).expect("a message comes to its rank's process").push(message);
    }

    /// Marks the ports and names that [`recover`](Self::recover) goes back to.
    pub fn begin_program(&self) {
        self.earlier_directory.lock().clone_from(&self.directory.lock());
    }

    /// Forgets the collectives and locks that a stopped run left half done.
    ///
    /// # Safety
    /// No rank is running.
    pub unsafe fn recover(&self) {
        // SAFETY: the caller's promise.
        self.rendezvous.for_each(|rendezvous| unsafe { rendezvous.reset() });
        self.windows.for_each(SharedWindow::reset);
        self.directory.lock().restore(std::mem::take(&mut self.earlier_directory.lock()));
    }

    #[inline(always)]
    fn inbox(&self, rank: WorldRank) -> Option<&Inbox<Message>> {
        self.inboxes.get(rank.index().wrapping_sub(self.first)).or_else(|| self.spawns.inbox(rank))
    }

    /// The members that are in this process.
    fn here(&self, members: &Group) -> Group {
        if members.size() <= self.inboxes.len() || members.bounds().iter().any(|rank| rank.spawn() > 0) {
            return members.iter().filter(|&member| self.inbox(member).is_some()).collect();
        }
        let places =
            (self.first..).take(self.inboxes.len()).filter_map(|rank| members.rank_of(WorldRank::at(rank)));
        places.sorted_unstable().map(|place| members.member(place)).collect()
    }

    fn has_all(&self, members: &Group) -> bool {
        let is_here = |rank| self.inbox(rank).is_some();
        members.bounds().into_iter().all(is_here)
            && (members.is_of_one_world() || members.iter().all(is_here))
    }
}

impl Transport {
    pub fn rank(&self) -> WorldRank {
        self.rank
    }

    /// Messages from one rank to another arrive in the order that they were sent.
    #[inline(always)]
    pub(crate) fn send(&self, fiber: &Fiber, dest: WorldRank, envelope: Envelope, value: Value) {
        let Some(claim) = self.simulation.is_none().then(|| self.claim(dest)).flatten() else {
            return self.send_past_ring(fiber, dest, Message { envelope, value });
        };
        // SAFETY: it writes a message. Putting that together only there keeps the envelope in registers.
        unsafe { claim.fill(|place| place.write(Message { envelope, value })) };
        fiber.wake([dest.index()]);
    }

    #[inline(never)]
    fn send_past_ring(&self, fiber: &Fiber, dest: WorldRank, message: Message) {
        if let Some(simulation) = &self.simulation {
            return simulation.send(self.rank, dest, message);
        }
        match self.threads.inbox(dest) {
            Some(inbox) => {
                inbox.push(message);
                fiber.wake([dest.index()]);
            }
            None => self.cluster().send(fiber, dest, message),
        }
    }

    /// See [`Inbox::claim`]. Whoever fills it has to wake the receiver.
    #[inline(always)]
    pub(crate) fn claim(&self, dest: WorldRank) -> Option<Claim<'_, Message>> {
        self.threads.inbox(dest)?.claim()
    }

    /// Whether there is a message to [`receive`](Self::receive), or a collective to [`advance`](Self::advance).
    #[inline(always)]
    pub(crate) fn has_news(&self) -> bool {
        self.inbox.has_news() || self.futures.get().is_some_and(|futures| futures.are_woken())
    }

    /// See [`Inbox::take_next_with`].
    ///
    /// # Safety
    /// `take` gives something exactly if it has moved the message out, and does not use this transport.
    #[inline(always)]
    pub(crate) unsafe fn take_next_with<R>(&self, take: impl FnOnce(&mut Message) -> Option<R>) -> Option<R> {
        // SAFETY: this is the inbox's one transport.
        unsafe { self.inbox.take_next_with(take) }
    }

    /// See [`Inbox::take_next_if`].
    #[inline(always)]
    pub(crate) fn take_next_if(
        &self,
        wanted: impl FnOnce(&Message) -> bool,
        deliver: impl FnOnce(Message),
    ) -> bool {
        // SAFETY: as above.
        unsafe { self.inbox.take_next_if(wanted, deliver) }
    }

    /// Hands over what has arrived. With `thorough`, it spares no cost to include what is known to have been sent.
    #[inline(always)]
    pub(crate) fn receive(&self, thorough: bool, deliver: impl FnMut(Message)) {
        if let (true, Some(cluster)) = (thorough, &self.cluster) {
            cluster.drain();
        }
        // SAFETY: as above.
        unsafe { self.inbox.drain(thorough, deliver) }
    }

    /// Goes on with the non-blocking collectives that this rank carries out for its process.
    #[inline(always)]
    pub(crate) fn advance(&self, fiber: &Fiber) {
        if let Some(futures) = self.futures.get() {
            futures.advance(fiber);
        }
    }

    /// Whether there are any such.
    pub(crate) fn is_delegate(&self) -> bool {
        self.futures.get().is_some_and(|futures| !futures.are_done())
    }

    pub(crate) fn pull(&self, announcement: Handle<Announcement>) {
        self.cluster().pull(announcement);
    }

    /// As [`Cluster::relax`].
    #[inline]
    pub(crate) fn relax(&self) {
        self.cluster.iter().for_each(|cluster| cluster.relax());
    }

    pub(crate) fn has_cluster(&self) -> bool {
        self.cluster.is_some()
    }

    /// As [`Cluster::most_lead`].
    pub(crate) fn most_lead(&self) -> Option<usize> {
        self.cluster.as_ref().map(|cluster| cluster.most_lead())
    }

    /// Equal exactly on ranks that can share memory.
    pub(crate) fn node(&self) -> i64 {
        let simulated = || self.simulation.as_ref().map(|simulation| simulation.node(self.rank) as i64);
        self.cluster.as_ref().map(|cluster| cluster.node()).or_else(simulated).unwrap_or(0)
    }

    /// This rank's place as member `index` in the collectives of a communicator. Members drop their teams at unrelated times.
    pub(crate) fn team(&self, context: ContextId, members: &Group, index: usize) -> Box<dyn Team> {
        let Threads { rendezvous, delegations, .. } = &*self.threads;
        if self.cluster.is_none() || self.threads.has_all(members) {
            return Box::new(rendezvous.join(context, || Rendezvous::new(members)).member(index));
        }
        let delegate = || {
            let upper = Arc::clone(self.cluster()).team(context, members);
            Delegation::new(upper, members.size(), &self.threads.here(members))
        };
        Box::new(delegations.join(context, delegate).member(self.rank))
    }

    /// Makes this member's part of a window whose members are all in this process, with a copy of `initial`. A dynamic window
    /// has none.
    pub(crate) fn allocate(
        &self,
        comm: &Communicator,
        initial: Option<&Array>,
        element_size: usize,
    ) -> Result<Arc<dyn WindowMemory>> {
        let window =
            self.threads.windows.join(comm.context, || SharedWindow::new(comm.size(), initial.is_none()));
        let memory = Arc::new(window.member(comm.rank, self.rank, initial)?);
        Ok(match &self.simulation {
            Some(simulation) => simulation.reach_by_network(memory, comm, element_size),
            None => memory,
        })
    }

    #[inline]
    pub(super) fn futures(&self, fiber: &Fiber) -> &Futures {
        self.futures.get_or_init(|| Box::new(Futures::new(fiber)))
    }

    #[inline]
    fn cluster(&self) -> &Arc<dyn Cluster> {
        self.cluster.as_ref().expect("there are other processes")
    }
}
