//! Matches arriving messages to posted receives, in MPI's order.
//!
//! Only its own rank touches a mailbox, so it needs no lock, and it is the same for every transport.

mod queue;

use self::queue::{Keyed, Queue, Ticket};
use crate::message::MatchPattern;
use crate::request::RequestId;
use crate::{Message, WorldRank};

#[derive(Default)]
pub struct Mailbox {
    /// Messages that no posted receive accepts.
    unexpected: Queue<UnexpectedMessage>,
    /// Receives that accept none of those.
    posted: Queue<Posted>,
    /// Counts the programs that have run, so that the messages of one can be withdrawn.
    program: u32,
}

struct UnexpectedMessage {
    message: Message,
    program: u32,
}

struct Posted {
    pattern: MatchPattern,
    request: RequestId,
}

/// The indexes of the posted receives.
const BY_PATTERN: usize = 0;
const BY_REQUEST: usize = 1;

impl Mailbox {
    /// Gives the message back with the oldest receive that accepts it, or else keeps it.
    #[inline(always)]
    pub fn deliver(&mut self, message: Message) -> Option<(RequestId, Message)> {
        if !self.posted.is_empty() {
            let posted = (0..MatchPattern::KINDS)
                .filter_map(|kind| self.posted.find(BY_PATTERN, &(message.envelope.pattern(kind), None)));
            if let Some(ticket) = posted.min() {
                return Some((self.posted.remove(ticket).request, message));
            }
        }
        self.unexpected.push(UnexpectedMessage { message, program: self.program });
        None
    }

    /// The oldest message that `pattern` accepts.
    ///
    /// Oldest first is what keeps two messages from one sender from overtaking each other.
    #[inline]
    pub fn find(&mut self, pattern: &MatchPattern) -> Option<Ticket> {
        self.unexpected.find(pattern.kind(), pattern)
    }

    /// Each sender's oldest message that a `pattern` with any sender accepts: all that a receive is free to take.
    pub fn candidates(&mut self, pattern: &MatchPattern) -> Vec<Ticket> {
        let by_sender = MatchPattern { sender: Some(WorldRank(0)), ..*pattern }.kind();
        self.unexpected.find_each(by_sender, |key| MatchPattern { sender: None, ..*key } == *pattern)
    }

    #[inline]
    pub fn get(&self, ticket: Ticket) -> &Message {
        &self.unexpected.get(ticket).message
    }

    #[inline(always)]
    pub fn take(&mut self, ticket: Ticket) -> Message {
        self.unexpected.remove(ticket).message
    }

    /// No message that is kept may match `pattern`.
    pub fn post(&mut self, pattern: MatchPattern, request: RequestId) {
        self.posted.push(Posted { pattern, request });
    }

    pub fn has_posted(&self) -> bool {
        !self.posted.is_empty()
    }

    /// Withdraws the receives that are not to be kept.
    pub fn retain_posted(&mut self, keep: impl Fn(RequestId) -> bool) {
        self.posted.retain(|posted| keep(posted.request));
    }

    /// Withdraws a receive that is posted.
    pub fn cancel(&mut self, pattern: &MatchPattern, request: RequestId) {
        if let Some(ticket) = self.posted.find(BY_REQUEST, &(*pattern, Some(request))) {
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
