//! A rank's transport, with the calls that every message makes written out for threads.

use std::ops::Deref;

use spmd_sched::{Fiber, Stopped};

use super::Transport;
use super::threads::ThreadTransport;
use crate::{Message, WorldRank};

/// It derefs to its [`Transport`].
pub enum Connection {
    Threads(ThreadTransport),
    Other(Box<dyn Transport>),
}

impl Connection {
    /// As [`Transport::send`].
    #[inline(always)]
    pub(crate) fn send(&self, fiber: &Fiber, dest: WorldRank, message: Message) {
        match self {
            Connection::Threads(threads) => threads.send(fiber, dest, message),
            Connection::Other(other) => other.send(fiber, dest, message),
        }
    }

    /// False only if [`receive`](Self::receive) would do nothing unless it were thorough.
    #[inline(always)]
    pub(crate) fn may_have_news(&self) -> bool {
        match self {
            Connection::Threads(threads) => threads.has_news(),
            Connection::Other(_) => true,
        }
    }

    /// As [`Transport::receive`].
    #[inline(always)]
    pub(crate) fn receive(&self, thorough: bool, mut deliver: impl FnMut(Message)) {
        match self {
            Connection::Threads(threads) => threads.drain(thorough, deliver),
            Connection::Other(other) => other.receive(thorough, &mut deliver),
        }
    }

    /// As [`Transport::wait`].
    #[inline(always)]
    pub(crate) fn wait(&self, fiber: &Fiber, mut ready: impl FnMut() -> bool) -> Result<(), Stopped> {
        match self {
            Connection::Threads(_) => fiber.wait(|| ready().then_some(())),
            Connection::Other(other) => other.wait(fiber, &mut ready),
        }
    }
}

impl Deref for Connection {
    type Target = dyn Transport;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        match self {
            Connection::Threads(threads) => threads,
            Connection::Other(other) => &**other,
        }
    }
}
