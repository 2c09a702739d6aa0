//! MPI's dynamic process model: new ranks, and ports at which groups meet.
//!
//! Whatever has to have one order in the whole run is a [`Query`], which one process serves. The [`Answer`] is a message, so a rank
//! waits for it as for any other.

mod directory;
mod ports;
mod spawn;

use serde::{Deserialize, Serialize};
use spmd_abi::{ErrorCode, Site};
use spmd_sched::Stopped;
use spmd_value::{Array, descriptors};

pub use self::directory::{Directory, PortQuery};
pub use self::spawn::{Nursery, Parentage, Spawn};
use crate::error::{fail, stopped};
use crate::message::MatchPattern;
use crate::observer::Event;
use crate::report::Wait;
use crate::transport::Lock;
use crate::{Caller, ContextId, Envelope, Error, Message, MessageLane, Result, WorldRank};

/// No communicator of a program's has it.
const CONTEXT: ContextId = ContextId { site: Site::INHERITED, maker: WorldRank(u32::MAX), serial: u32::MAX };

#[derive(Serialize, Deserialize)]
pub enum Query {
    Port(PortQuery),
    Spawn(Spawn),
}

/// What a query gives. Most use neither field.
#[derive(Default, Serialize, Deserialize)]
pub struct Reply {
    pub port: Option<String>,
    /// The leader of the other side.
    pub leader: WorldRank,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Denial {
    /// With its message and help.
    Worded(ErrorCode, String, String),
    /// As [`Error::Uncompiled`].
    Uncompiled(usize),
}

pub type Answer = Result<Reply, Denial>;

impl Denial {
    pub fn new(code: ErrorCode, message: impl Into<String>, help: impl Into<String>) -> Denial {
        Denial::Worded(code, message.into(), help.into())
    }
}

/// The message that takes an answer to the rank that asked.
pub fn carry(asker: WorldRank, answer: &Answer) -> spmd_value::Result<Message> {
    let (site, lane) = (Site::INHERITED, MessageLane::Answer);
    let envelope = Envelope {
        context: CONTEXT,
        sender: asker,
        source: 0,
        site,
        tag: 0,
        lane,
        synchronous: false,
        charge: 0,
    };
    let bytes = postcard::to_allocvec(answer).expect("plain data can be encoded");
    Ok(Message {
        envelope,
        value: Array::from_slice(descriptors::array(descriptors::byte(), 1), &bytes)?.into(),
    })
}

impl Caller<'_> {
    /// `wait` is what a report says if no answer comes.
    fn ask(&mut self, query: Query, wait: Wait) -> Result<Reply> {
        // Queries take effect one after another, so observers hear of each as of a lock.
        let is_lookup = matches!(query, Query::Port(PortQuery::Lookup(_)));
        let lock = if is_lookup { Lock::Shared(0) } else { Lock::Exclusive(0) };
        for event in [Event::Locking, Event::Locked, Event::Unlocking] {
            self.note(|| event(CONTEXT, lock));
        }
        self.with_waiter(|waiter| waiter.transport.ask(waiter, query))?;
        let pattern = MatchPattern {
            context: CONTEXT,
            lane: MessageLane::Answer,
            sender: Some(self.state.rank),
            tag: Some(0),
        };
        let message = self.receive(&pattern).map_err(|Stopped| stopped(wait))?;
        match postcard::from_bytes(message.value.get().unwrap_or_default())
            .expect("all processes run one build")
        {
            Answer::Ok(reply) => Ok(reply),
            Err(Denial::Worded(code, message, help)) => fail(code, message, help),
            Err(Denial::Uncompiled(number)) => Err(Box::new(Error::Uncompiled(number))),
        }
    }
}
