//! Sends and receives that need neither the mailbox nor a reply.

use spmd_value::{Destination, Movable, Written};

use super::Quick;
use crate::message::MatchPattern;
use crate::point_to_point::LAST_TAG;
use crate::{ANY, Communicator, Envelope, Message, MessageLane, Status};

impl Quick<'_> {
    /// A standard send. It gives the value back if it has not sent it.
    #[inline(always)]
    pub fn send<'v>(
        &mut self,
        comm: &Communicator,
        value: Movable<'v>,
        dest: Option<i64>,
        tag: i64,
    ) -> Option<Movable<'v>> {
        let dest = dest.map_or(usize::MAX, |dest| dest as usize);
        if !comm.is_ordinary()
            || dest >= comm.size()
            || !(0..=LAST_TAG).contains(&tag)
            || self.state.unbuffered
        {
            return Some(value);
        }
        let unsent = self.post(comm, dest, (MessageLane::Program, tag as u16), value);
        if unsent.is_none() {
            self.fiber.count_operation();
        }
        unsent
    }

    /// Waits for the next message to arrive, and takes it if it is the one for this receive.
    #[inline(always)]
    pub fn recv(
        &mut self,
        comm: &Communicator,
        source: i64,
        tag: i64,
        out: Destination,
    ) -> Option<(Written, Status)> {
        let received = self.take_next(&pattern(comm, source, tag)?, out)?;
        self.fiber.count_operation();
        Some(received)
    }

    /// Sends to a rank of a communicator with one side, unless the message has to be charged or the ring is full.
    #[inline(always)]
    pub(crate) fn post<'v>(
        &mut self,
        comm: &Communicator,
        dest: usize,
        (lane, tag): (MessageLane, u16),
        value: Movable<'v>,
    ) -> Option<Movable<'v>> {
        let (dest, weight) = (comm.local.member(dest), Message::weight_of(value.as_ref()));
        if !self.state.pace.has_room_for(weight) {
            return Some(value);
        }
        let Some(claim) = self.transport.claim(dest) else { return Some(value) };
        self.state.pace.add(weight);
        let (context, sender, source, site) = (comm.context, self.state.rank, comm.rank as u32, self.site);
        // SAFETY: both fields are written.
        unsafe {
            claim.fill(
                #[inline(always)]
                |place| {
                    (*place).envelope =
                        Envelope { context, sender, source, site, tag, lane, synchronous: false, charge: 0 };
                    value.move_into(&raw mut (*place).value);
                },
            );
        }
        self.fiber.wake([dest.index()]);
        None
    }

    #[inline(always)]
    pub(crate) fn take_next(
        &mut self,
        pattern: &MatchPattern,
        out: Destination,
    ) -> Option<(Written, Status)> {
        let transport = self.transport;
        if self.state.mailbox.has_posted() || self.state.mailbox.may_have(pattern) {
            return None;
        }
        if !transport.has_news() {
            self.fiber.wait(|| transport.has_news().then_some(())).ok()?;
        }
        // SAFETY: the value is moved out exactly if something is given, and an envelope owns nothing.
        unsafe {
            transport.take_next_with(
                #[inline(always)]
                |message| {
                    let Message { envelope, value } = &*message;
                    if !pattern.accepts(envelope) || envelope.wants_reply() || value.ty() != out.ty() {
                        return None;
                    }
                    let status = Status::of(message);
                    Some((out.move_from(&mut message.value), status))
                },
            )
        }
    }
}

/// `None` if the arguments are wrong.
#[inline(always)]
fn pattern(comm: &Communicator, source: i64, tag: i64) -> Option<MatchPattern> {
    let is_right = comm.is_ordinary()
        && (source == ANY || (source as usize) < comm.size())
        && (tag == ANY || (0..=LAST_TAG).contains(&tag));
    is_right.then(|| MatchPattern {
        context: comm.context,
        lane: MessageLane::Program,
        sender: (source != ANY).then(|| comm.local.member(source as usize)),
        tag: (tag != ANY).then_some(tag as u16),
    })
}
