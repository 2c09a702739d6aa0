//! The transport for ranks that are fibers of one process. It passes values without copying them.

mod answer;
mod board;
mod inbox;
mod lock_table;
mod locks;
mod memory;
mod merge;
#[cfg(test)]
mod model;
mod registry;
mod round;
mod spin_lock;
mod sync;
mod team;
#[cfg(test)]
mod work;

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;

use spmd_sched::Fiber;
use spmd_value::Array;

pub use self::board::{Board, Brief};
use self::inbox::{Claim, Inbox};
use self::memory::SharedWindow;
use self::registry::Registry;
pub(crate) use self::round::{Header, Turn};
pub use self::spin_lock::SpinLock;
use self::team::Rendezvous;
use super::{Connection, Memory, Team, Transport, Waiter, WindowMembers};
use crate::{ContextId, Group, Message, Result, WorldRank};

/// What all the ranks of a process share. Rank r has to run as fiber r.
pub struct Threads {
    inboxes: Box<[Inbox<Message>]>,
    rendezvous: Registry<Rendezvous>,
    regions: Registry<SharedWindow>,
}

pub struct ThreadTransport {
    threads: Arc<Threads>,
    rank: WorldRank,
    /// Its own, among those of `threads`. There is one transport for each, and no two threads use that at once.
    inbox: &'static Inbox<Message>,
    is_for_one_thread: PhantomData<Cell<()>>,
}

impl Threads {
    /// Also gives each rank's transport.
    pub fn new(size: usize) -> (Arc<Threads>, impl ExactSizeIterator<Item = Connection>) {
        // Enough for a burst among few ranks; among very many, memory counts for more.
        let capacity = (4096 / size.next_power_of_two()).clamp(2, 128);
        let inboxes = (0..size).map(|_| Inbox::new(capacity)).collect();
        let (rendezvous, regions) = Default::default();
        let threads = Arc::new(Threads { inboxes, rendezvous, regions });
        let shared = Arc::clone(&threads);
        let port = move |rank: u32| {
            Connection::Threads(ThreadTransport {
                threads: Arc::clone(&shared),
                rank: WorldRank(rank),
                // SAFETY: the transport keeps the inboxes alive, and lends this one for no longer than it is borrowed.
                inbox: unsafe { &*std::ptr::from_ref(&shared.inboxes[rank as usize]) },
                is_for_one_thread: PhantomData,
            })
        };
        (threads, (0..size as u32).map(port))
    }

    /// Forgets the collectives and locks that a stopped run left half done.
    ///
    /// # Safety
    /// No rank is running.
    pub unsafe fn recover(&self) {
        // SAFETY: the caller's promise.
        self.rendezvous.for_each(|rendezvous| unsafe { rendezvous.reset() });
        self.regions.for_each(SharedWindow::reset);
    }
}

impl ThreadTransport {
    /// See [`Inbox::claim`]. Whoever fills it has to wake the receiver.
    #[inline(always)]
    pub(crate) fn claim(&self, dest: WorldRank) -> Option<Claim<'_, Message>> {
        self.threads.inboxes[dest.index()].claim()
    }

    #[inline(always)]
    pub(crate) fn has_news(&self) -> bool {
        self.inbox.has_news()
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

    #[inline(always)]
    pub(super) fn drain(&self, thorough: bool, deliver: impl FnMut(Message)) {
        // SAFETY: as above.
        unsafe { self.inbox.drain(thorough, deliver) }
    }
}

impl Transport for ThreadTransport {
    #[inline(always)]
    fn send(&self, fiber: &Fiber, dest: WorldRank, message: Message) {
        self.threads.inboxes[dest.index()].push(message);
        fiber.wake([dest.index()]);
    }

    fn receive(&self, thorough: bool, deliver: &mut dyn FnMut(Message)) {
        self.drain(thorough, deliver);
    }

    fn node(&self) -> i64 {
        0
    }

    fn team(&self, context: ContextId, members: &Group, index: usize) -> Box<dyn Team> {
        Box::new(self.threads.rendezvous.join(context, || Rendezvous::new(members)).member(index))
    }

    fn allocate(&self, _: &mut Waiter, layout: WindowMembers, initial: &Array) -> Result<Arc<dyn Memory>> {
        let region = self.threads.regions.join(layout.context, || SharedWindow::new(layout.members.size()));
        Ok(Arc::new(region.member(layout.index, self.rank, initial)?))
    }
}
