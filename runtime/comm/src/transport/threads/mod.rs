//! The transport for ranks that are fibers of one process. It passes values without copying them.

mod board;
mod combine;
mod inbox;
mod locks;
mod memory;
#[cfg(test)]
mod model;
mod registry;
mod round;
mod sync;
mod team;

use std::cell::RefCell;
use std::sync::Arc;

use spmd_sched::Fiber;
use spmd_value::Array;

use self::inbox::{Inbox, InboxReader};
use self::memory::SharedWindow;
use self::registry::Registry;
use self::team::Rendezvous;
use super::{Memory, Team, Transport, Waiter, WindowMembers};
use crate::{ContextId, Group, Message, Result, WorldRank};

/// What all the ranks of a process share. Rank r has to run as fiber r.
pub struct Threads {
    inboxes: Box<[Inbox<Message>]>,
    rendezvous: Registry<Rendezvous>,
    regions: Registry<SharedWindow>,
}

struct ThreadTransport {
    threads: Arc<Threads>,
    rank: WorldRank,
    reader: RefCell<InboxReader>,
}

impl Threads {
    /// Also gives each rank's transport.
    pub fn new(size: usize) -> (Arc<Threads>, impl ExactSizeIterator<Item = Box<dyn Transport>>) {
        // Enough for a burst among few ranks; among very many, memory counts for more.
        let capacity = (4096 / size.next_power_of_two()).clamp(2, 64);
        let (inboxes, readers): (Vec<_>, Vec<_>) = (0..size).map(|_| Inbox::new(capacity)).unzip();
        let (rendezvous, regions) = Default::default();
        let threads = Arc::new(Threads { inboxes: inboxes.into(), rendezvous, regions });
        let shared = Arc::clone(&threads);
        let port = move |(reader, rank)| -> Box<dyn Transport> {
            Box::new(ThreadTransport {
                threads: Arc::clone(&shared),
                rank: WorldRank(rank),
                reader: RefCell::new(reader),
            })
        };
        (threads, readers.into_iter().zip(0..size as u32).map(port))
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

impl Transport for ThreadTransport {
    fn send(&self, fiber: &Fiber, dest: WorldRank, message: Message) {
        let inbox = &self.threads.inboxes[dest.index()];
        inbox.try_push(message).unwrap_or_else(|message| inbox.spill(message));
        fiber.wake([dest.index()]);
    }

    fn receive(&self, thorough: bool, deliver: &mut dyn FnMut(Message)) {
        self.threads.inboxes[self.rank.index()].drain(&mut self.reader.borrow_mut(), thorough, deliver);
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
