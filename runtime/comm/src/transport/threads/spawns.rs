//! The spawned ranks of a process, and how a rank's query is served.

use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use spmd_sched::Scheduler;

use super::inbox::Inbox;
use super::{Threads, Transport};
use crate::dynamic::{Answer, Nursery, Query, Reply, Spawn, carry};
use crate::transport::{Cluster, Waiter};
use crate::{Message, Result, WorldRank};

/// The cells of an inbox, which stays until the run ends.
const CAPACITY: usize = 16;

#[derive(Default)]
pub struct Spawns {
    /// For each spawn, in order: the first of its ranks that is here, and the inboxes.
    inboxes: boxcar::Vec<(usize, Box<[Inbox<Message>]>)>,
    nursery: OnceLock<Weak<dyn Nursery>>,
    /// Held during a spawn, where there is no other process.
    turn: Mutex<()>,
}

impl Spawns {
    #[inline]
    pub fn inbox(&self, rank: WorldRank) -> Option<&Inbox<Message>> {
        self.inbox_of(rank.spawn().checked_sub(1)?, rank)
    }

    #[inline(never)]
    fn inbox_of(&self, spawn: usize, rank: WorldRank) -> Option<&Inbox<Message>> {
        let (first, inboxes) = self.inboxes.get(spawn)?;
        inboxes.get(rank.index().wrapping_sub(*first))
    }
}

impl Threads {
    /// Comes before any rank runs, if they may spawn.
    pub fn set_nursery(&self, nursery: Weak<dyn Nursery>) {
        self.spawns.nursery.get_or_init(|| nursery);
    }

    pub fn nursery(&self) -> Arc<dyn Nursery> {
        self.spawns.nursery.get().and_then(Weak::upgrade).expect("a program that spawns has a nursery")
    }

    /// Counts the next spawn, of which these ranks are here, and gives their transports.
    pub fn admit(
        self: &Arc<Self>,
        ranks: Range<usize>,
        cluster: Option<Arc<dyn Cluster>>,
    ) -> impl ExactSizeIterator<Item = Transport> {
        let spawn = self.spawns.inboxes.push((ranks.start, ranks.map(|_| Inbox::new(CAPACITY)).collect()));
        let (first, inboxes) = &self.spawns.inboxes[spawn];
        // SAFETY: they are new.
        unsafe { self.connect(*first, inboxes, cluster) }
    }

    fn spawn(&self, spawn: &Spawn, scheduler: &Scheduler) -> Answer {
        let _turn = self.spawns.turn.lock();
        let first = Spawn::first_after(self.spawns.inboxes.count())?;
        let ranks = first.index()..first.index() + spawn.count;
        self.nursery().prepare(spawn, first, ranks.clone(), scheduler)?;
        scheduler.start(ranks);
        Ok(Reply { leader: first, port: None })
    }
}

impl Transport {
    /// The answer arrives as a message.
    pub(crate) fn ask(&self, waiter: &mut Waiter, query: Query) -> Result<()> {
        let answers = match (&self.cluster, query) {
            (Some(cluster), query) => {
                cluster.ask(self.rank, query);
                return Ok(());
            }
            (None, Query::Port(query)) => self.threads.directory.lock().serve(self.rank, query),
            (None, Query::Spawn(spawn)) => {
                let (threads, scheduler) = (Arc::clone(&self.threads), waiter.fiber.scheduler());
                let call = move || threads.spawn(&spawn, &scheduler);
                vec![(self.rank, waiter.fiber.run_blocking(call, &mut waiter.progress))]
            }
        };
        for (asker, answer) in answers {
            let Message { envelope, value } = carry(asker, &answer)?;
            self.send(waiter.fiber, asker, envelope, value);
        }
        Ok(())
    }
}
