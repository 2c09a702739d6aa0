//! What the ranks of one process need of the job that it is part of.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use smallvec::SmallVec;
use spmd_sched::{Fiber, Stopped};
use spmd_value::Handle;

use super::{Payload, Plan, Stamp, TeamResult, Waiter};
use crate::dynamic::Query;
use crate::{Announcement, ContextId, Group, Message, WorldRank};

/// It puts the messages that arrive in their ranks' [inboxes](super::threads::Threads::deliver), and wakes those.
pub trait Cluster: Send + Sync {
    /// To a rank of another process. Messages from one rank to another arrive in the order that they were sent.
    fn send(&self, fiber: &Fiber, dest: WorldRank, message: Message);

    /// Has one process serve a query. Its answer arrives as a message.
    fn ask(&self, asker: WorldRank, query: Query);

    /// Delivers all that has arrived.
    fn drain(&self);

    /// Begins to fetch an announced value, whose message has been matched.
    fn pull(&self, announcement: Handle<Announcement>);

    /// Called on each turn of a loop in which the program polls for what another rank will do.
    fn relax(&self);

    /// Equal exactly in processes that can share memory.
    fn node(&self) -> i64;

    /// By how many blocking collectives a member of a communicator may be ahead of another.
    fn most_lead(&self) -> usize;

    /// Asked for once in each process that has some of the members, and not all. It must not wait.
    fn team(self: Arc<Self>, context: ContextId, members: &Group) -> Arc<dyn ProcessTeam>;
}

/// The upper level of a communicator's collectives. One of a process's members carries each out for all of them, with their
/// payloads in the team's order.
///
/// An [all-to-all](Plan::AllToAll) takes and gives `Pieces`, one for each member of the team. It may also give the `Value` that they make.
pub trait ProcessTeam: Send + Sync {
    fn run(&self, waiter: &mut Waiter, stamp: Stamp, plan: &Plan, payloads: Payloads) -> TeamResult<Answers>;

    fn start(self: Arc<Self>, stamp: Stamp, plan: Plan, payloads: Payloads) -> PendingAnswers;
}

pub type Payloads = SmallVec<[Payload; 1]>;

pub type PendingAnswers = Pin<Box<dyn Future<Output = TeamResult<Answers>> + Send>>;

/// What the members in one process get of a collective.
pub enum Answers {
    Same(Payload),
    /// In the team's order.
    Each(Payloads),
}

impl Answers {
    /// One for each of so many members.
    pub fn into_each(self, members: usize) -> Payloads {
        match self {
            Answers::Same(answer) => std::iter::repeat_n(answer, members).collect(),
            Answers::Each(answers) => answers,
        }
    }

    /// Where the process has one member.
    #[inline]
    pub fn into_only(self) -> Payload {
        match self {
            Answers::Same(answer) => answer,
            Answers::Each(mut answers) => answers.pop().unwrap_or_default(),
        }
    }
}

impl Waiter<'_> {
    /// Polls a future whenever it is woken. The end of the run cuts that short, unless the future `is_committed`.
    #[inline]
    pub fn block_on<T>(
        &mut self,
        mut future: Pin<&mut impl Future<Output = T>>,
        is_committed: impl Fn() -> bool,
    ) -> Result<T, Stopped> {
        let signal = &self.transport.futures(self.fiber).awaited;
        let mut poll = || match future.as_mut().poll(&mut Context::from_waker(signal.waker())) {
            Poll::Ready(result) => Some(result),
            Poll::Pending => None,
        };
        if let Some(result) = poll() {
            return Ok(result);
        }
        let mut ready = || {
            signal.take().then(&mut poll).flatten().or_else(|| {
                (self.progress)();
                None
            })
        };
        self.fiber
            .wait(&mut ready)
            .or_else(|Stopped| if is_committed() { self.fiber.wait_committed(ready) } else { Err(Stopped) })
    }
}
