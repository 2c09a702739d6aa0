//! Matches arriving messages to posted receives, in MPI's order.
//!
//! Only its own rank touches a mailbox, so it needs no lock, and it is the same for every transport.

mod queue;

use self::queue::{Keyed, Queue, QueuePosition};
use crate::message::MatchPattern;
use crate::request::RequestId;
use crate::{Envelope, Message, WorldRank};

#[derive(Default)]
pub struct Mailbox {
    /// Messages that no posted receive accepts.
    unexpected: Queue<UnexpectedMessage>,
    /// Receives that accept none of those.
    posted: Queue<Posted>,
    /// Counts the programs that have run, so that the messages of one can be withdrawn.
    program: u32,
    arrivals: u32,
}

struct UnexpectedMessage {
    message: Message,
    program: u32,
    arrival: u32,
}

struct Posted {
    pattern: MatchPattern,
    request: RequestId,
}

/// The indexes of the posted receives.
const BY_PATTERN: usize = 0;
const BY_REQUEST: usize = 1;

impl Mailbox {
    /// Takes the oldest posted receive that accepts a message, which has just arrived.
    #[inline(always)]
    pub fn take_posted(&mut self, envelope: &Envelope) -> Option<RequestId> {
        self.count_arrival();
        let look_up = |posted: &mut Queue<Posted>| {
            let keys = (0..MatchPattern::KINDS).map(|kind| (envelope.pattern(kind), None));
            keys.filter_map(|key| posted.look_up(BY_PATTERN, &key)).min()
        };
        let ticket = self.posted.find(|posted| posted.pattern.accepts(envelope), look_up)?;
        Some(self.posted.remove(ticket).request)
    }

    /// No posted receive accepts the message.
    #[inline(always)]
    pub fn keep(&mut self, message: Message) {
        self.unexpected.push(UnexpectedMessage { message, program: self.program, arrival: self.arrivals });
    }

    /// The oldest message that `pattern` accepts.
    ///
    /// Oldest first is what keeps two messages from one sender from overtaking each other.
    #[inline(always)]
    pub fn find(&mut self, pattern: &MatchPattern) -> Option<QueuePosition> {
        if self.unexpected.is_empty() {
            return None;
        }
        let look_up = |unexpected: &mut Queue<_>| unexpected.look_up(pattern.kind(), &{ *pattern });
        self.unexpected.find(|held| pattern.accepts(&held.message.envelope), look_up)
    }

    /// Each sender's oldest message that a `pattern` with any sender accepts: all that a receive is free to take.
    pub fn candidates(&mut self, pattern: &MatchPattern) -> Vec<QueuePosition> {
        let by_sender = MatchPattern { sender: Some(WorldRank(0)), ..*pattern }.kind();
        self.unexpected.find_each(by_sender, |key| MatchPattern { sender: None, ..*key } == *pattern)
    }

    #[inline]
    pub fn get(&self, ticket: QueuePosition) -> &Message {
        &self.unexpected.get(ticket).message
    }

    #[inline(always)]
    pub fn get_mut(&mut self, ticket: QueuePosition) -> &mut Message {
        &mut self.unexpected.get_mut(ticket).message
    }

    /// Gives [`arrivals`](Self::arrivals), with one more.
    #[inline(always)]
    pub fn count_arrival(&mut self) -> u32 {
        self.arrivals = self.arrivals.wrapping_add(1);
        self.arrivals
    }

    /// How many messages have arrived.
    #[inline]
    pub fn arrivals(&self) -> u32 {
        self.arrivals
    }

    /// What that was when this one had.
    #[inline]
    pub fn arrival(&self, ticket: QueuePosition) -> u32 {
        self.unexpected.get(ticket).arrival
    }

    #[inline(always)]
    pub fn take(&mut self, ticket: QueuePosition) -> Message {
        self.unexpected.remove(ticket).message
    }

    /// No message that is kept may match `pattern`.
    #[inline(always)]
    pub fn post(&mut self, pattern: MatchPattern, request: RequestId) {
        self.posted.push(Posted { pattern, request });
    }

    #[inline]
    pub fn has_posted(&self) -> bool {
        !self.posted.is_empty()
    }

    /// Withdraws the receives that are not to be kept.
    pub fn retain_posted(&mut self, keep: impl Fn(RequestId) -> bool) {
        self.posted.retain(|posted| keep(posted.request));
    }

    /// Withdraws a receive that is posted.
    pub fn cancel(&mut self, pattern: &MatchPattern, request: RequestId) {
        let look_up = |posted: &mut Queue<Posted>| posted.look_up(BY_REQUEST, &(*pattern, Some(request)));
        if let Some(ticket) = self.posted.find(|posted| posted.request == request, look_up) {
            self.posted.remove(ticket);
        }
    }

    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        self.unexpected.iter().map(|(_, held)| &held.message)
    }

    pub fn begin_program(&mut self) {
        self.program += 1;
    }

    /// Drops the messages that have arrived since `begin_program`.
    pub fn withdraw_program(&mut self) {
        self.unexpected.retain(|held| held.program != self.program);
    }
}

impl Keyed for UnexpectedMessage {
    type Key = MatchPattern;

    #[inline]
    fn key(&self, kind: usize) -> MatchPattern {
        self.message.envelope.pattern(kind)
    }
}

impl Keyed for Posted {
    type Key = (MatchPattern, Option<RequestId>);

    #[inline]
    fn key(&self, index: usize) -> Self::Key {
        (self.pattern, (index == BY_REQUEST).then_some(self.request))
    }
}
