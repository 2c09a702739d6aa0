//! Sends, receives and probes.

use spmd_abi::{ErrorCode, Operation, Type};
use spmd_sched::Stopped;
use spmd_value::Value;

use crate::endpoint::State;
use crate::error::{fail, stopped};
use crate::message::MatchPattern;
use crate::observer::{Event, Subject};
use crate::report::{Peer, Wait};
use crate::{Caller, Communicator, Envelope, Message, MessageLane, Request, Result};

/// Any source, or any tag. No arithmetic slip on a rank gives it.
pub const ANY: i64 = i32::MIN as i64;

/// The largest tag that every MPI library has to support.
pub(crate) const LAST_TAG: i64 = 32767;

/// Whether a send waits until a receive has matched its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    /// Only in a run that is unbuffered.
    Standard,
    Buffered,
    Synchronous,
}

/// What a receive or a probe learns of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: usize,
    pub tag: u16,
    /// An array's elements, else 1.
    pub count: usize,
}

/// A receive or a probe whose arguments have been checked, or the receipt that a send waits for.
#[derive(Clone, Copy)]
pub(crate) struct Expectation {
    pub pattern: MatchPattern,
    /// The rank in the communicator of the pattern's sender, if it has one.
    source: u32,
    pub ty: Option<&'static Type>,
    /// In a receipt: whether the program asked for an ordinary send.
    unbuffered: bool,
}

impl Caller<'_> {
    #[inline(always)]
    pub fn send(
        &mut self,
        comm: &Communicator,
        value: Value,
        dest: Option<i64>,
        tag: i64,
        mode: SendMode,
    ) -> Result<()> {
        self.begin_on(comm, if mode == SendMode::Synchronous { Operation::Ssend } else { Operation::Send })?;
        let Some(receipt) = self.dispatch(comm, value, dest, tag, mode)? else { return Ok(()) };
        self.await_receipt(&receipt)
    }

    pub fn isend(
        &mut self,
        comm: &Communicator,
        value: Value,
        dest: Option<i64>,
        tag: i64,
        mode: SendMode,
    ) -> Result<Request> {
        let operation = if mode == SendMode::Synchronous { Operation::Issend } else { Operation::Isend };
        self.begin_on(comm, operation)?;
        Ok(match self.dispatch(comm, value, dest, tag, mode)? {
            Some(receipt) => self.start_receipt(receipt),
            None => self.state.sent(),
        })
    }

    #[inline(always)]
    pub fn recv(
        &mut self,
        comm: &Communicator,
        source: i64,
        tag: i64,
        ty: &'static Type,
    ) -> Result<(Value, Status)> {
        self.begin_on(comm, Operation::Recv)?;
        let message = self.expect(&Expectation::new(comm, source, tag, Some(ty))?)?;
        let status = Status::of(&message);
        Ok((self.state.open(message, ty, self.site)?, status))
    }

    pub fn irecv(
        &mut self,
        comm: &Communicator,
        source: i64,
        tag: i64,
        ty: &'static Type,
    ) -> Result<Request> {
        self.begin_on(comm, Operation::Irecv)?;
        if source == ANY {
            self.note(|| Event::PostingWildcard);
        }
        Ok(self.start_receive(Expectation::new(comm, source, tag, Some(ty))?))
    }

    /// Sends and then receives, in a way that cannot deadlock on itself even where sends are not buffered.
    #[inline(always)]
    pub fn sendrecv(
        &mut self,
        comm: &Communicator,
        value: Value,
        (dest, source): (Option<i64>, Option<i64>),
        tag: i64,
        ty: &'static Type,
    ) -> Result<Option<Value>> {
        self.begin_on(comm, Operation::Sendrecv)?;
        let receipt = self.dispatch(comm, value, dest, tag, SendMode::Standard)?;
        let received = source.map(|source| self.recv(comm, source, tag, ty)).transpose()?;
        if let Some(receipt) = receipt {
            self.await_receipt(&receipt)?;
        }
        Ok(received.map(|(value, _)| value))
    }

    pub fn probe(&mut self, comm: &Communicator, source: i64, tag: i64) -> Result<Status> {
        self.begin_on(comm, Operation::Probe)?;
        let (expected, fiber) = (Expectation::new(comm, source, tag, None)?, self.fiber);
        let (status, envelope) = (self.await_choice(&expected.pattern))
            .and_then(|()| self.wait(|state| state.peek(&expected.pattern, fiber)))
            .map_err(|Stopped| stopped(expected.describe(self.state)))?;
        self.note(|| Event::Probed(&envelope));
        Ok(status)
    }

    pub fn iprobe(&mut self, comm: &Communicator, source: i64, tag: i64) -> Result<Option<Status>> {
        self.begin_on(comm, Operation::Iprobe)?;
        let (expected, fiber) = (Expectation::new(comm, source, tag, None)?, self.fiber);
        self.note(|| Event::Polling(Subject::Messages));
        let found = self.poll(|state| state.peek(&expected.pattern, fiber))?;
        Ok(found.map(|(status, envelope)| {
            self.note(|| Event::Probed(&envelope));
            status
        }))
    }

    /// Sends, and gives the receipt to wait for if there is one.
    #[inline(always)]
    fn dispatch(
        &mut self,
        comm: &Communicator,
        value: Value,
        dest: Option<i64>,
        tag: i64,
        mode: SendMode,
    ) -> Result<Option<Expectation>> {
        let tag = check_tag(tag)?;
        let Some(dest) = dest else { return Ok(None) };
        let peer = comm.peer(comm.check_peer(dest, "destination")?);
        let unbuffered = mode == SendMode::Standard && self.state.unbuffered;
        if mode != SendMode::Synchronous && !unbuffered {
            return self.post_paced(comm, peer.rank, MessageLane::Program, tag, value).map(|()| None);
        }
        let envelope = Envelope { synchronous: true, ..self.envelope(comm, MessageLane::Program, tag) };
        self.transmit(peer.world, envelope, value);
        Ok(Some(Expectation {
            unbuffered,
            ..Expectation::exactly(comm, MessageLane::Receipt, peer.rank, tag, None)
        }))
    }

    #[inline(never)]
    fn await_receipt(&mut self, receipt: &Expectation) -> Result<()> {
        self.expect(receipt).map(drop)
    }

    #[inline(always)]
    fn expect(&mut self, expected: &Expectation) -> Result<Message> {
        self.receive(&expected.pattern).map_err(|Stopped| stopped(expected.describe(self.state)))
    }
}

impl Communicator {
    /// Fails as a send with these arguments would.
    pub fn check_send(&self, dest: Option<i64>, tag: i64) -> Result<()> {
        self.check()?;
        check_tag(tag)?;
        dest.map_or(Ok(()), |dest| self.check_peer(dest, "destination").map(drop))
    }

    /// Fails as a receive with these arguments would.
    pub fn check_receive(&self, source: i64, tag: i64) -> Result<()> {
        Expectation::new(self.check()?, source, tag, None).map(drop)
    }
}

impl Status {
    #[inline(always)]
    pub(crate) fn of(message: &Message) -> Status {
        Status { source: message.envelope.source as usize, tag: message.envelope.tag, count: message.count() }
    }
}

impl Expectation {
    #[inline(always)]
    pub fn new(comm: &Communicator, source: i64, tag: i64, ty: Option<&'static Type>) -> Result<Expectation> {
        let peer = if source == ANY { None } else { Some(comm.peer(comm.check_peer(source, "source")?)) };
        let tag = if tag == ANY { None } else { Some(check_tag(tag)?) };
        let pattern = MatchPattern {
            context: comm.context,
            lane: MessageLane::Program,
            sender: peer.map(|peer| peer.world),
            tag,
        };
        Ok(Expectation::of(pattern, source as usize, ty))
    }

    /// `source` counts only if the pattern has a sender.
    #[inline(always)]
    pub fn of(pattern: MatchPattern, source: usize, ty: Option<&'static Type>) -> Expectation {
        Expectation { pattern, source: source as u32, ty, unbuffered: false }
    }

    /// From a rank that has been checked.
    #[inline(always)]
    pub fn exactly(
        comm: &Communicator,
        lane: MessageLane,
        source: usize,
        tag: u16,
        ty: Option<&'static Type>,
    ) -> Expectation {
        let peer = comm.peer(source);
        let pattern = MatchPattern { context: comm.context, lane, sender: Some(peer.world), tag: Some(tag) };
        Expectation::of(pattern, source, ty)
    }

    pub fn peer(&self) -> Option<Peer> {
        self.pattern.sender.map(|world| Peer { rank: self.source as usize, world })
    }

    #[cold]
    pub fn describe(&self, state: &State) -> Wait {
        let Expectation { pattern: MatchPattern { context, lane, tag, .. }, ty, unbuffered, .. } = *self;
        let (comm, peer) = (state.label(context), self.peer());
        match (lane, peer, tag) {
            (MessageLane::Receipt, Some(dest), Some(tag)) => Wait::Send { comm, dest, tag, unbuffered },
            _ => Wait::Receive { comm, source: peer, tag, ty },
        }
    }
}

impl State {
    fn peek(&mut self, pattern: &MatchPattern, fiber: &spmd_sched::Fiber) -> Option<(Status, Envelope)> {
        let ticket = self.find(pattern, fiber)?;
        let message = self.mailbox.get(ticket);
        Some((Status::of(message), message.envelope))
    }
}

#[inline]
pub(crate) fn check_tag(tag: i64) -> Result<u16> {
    match tag {
        0..=LAST_TAG => Ok(tag as u16),
        ANY => fail(
            ErrorCode::InvalidArgument,
            "a message cannot be sent with the tag `ANY`",
            "only a receive can leave the tag open",
        ),
        _ => {
            let help = if tag < 0 {
                "to receive with any tag, leave `tag` out"
            } else {
                "put a larger number in the message itself, as in `(index, value)`"
            };
            fail(ErrorCode::InvalidArgument, format!("the tag is {tag}, but a tag is 0 to {LAST_TAG}"), help)
        }
    }
}
