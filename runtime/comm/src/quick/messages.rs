//! Sends, receives and probes that need no reply.

use spmd_sched::Fiber;
use spmd_value::{Destination, Movable, Written};

use super::Quick;
use crate::message::MatchPattern;
use crate::point_to_point::LAST_TAG;
use crate::transport::Transport;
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
        if !comm.is_ordinary() || !(0..=LAST_TAG).contains(&tag) || self.state.unbuffered {
            return Some(value);
        }
        let Some(dest) = dest.map(|dest| dest as usize) else {
            value.release();
            self.fiber.count_operation();
            return None;
        };
        if dest >= comm.size() {
            return Some(value);
        }
        let unsent = self.post(comm, dest, (MessageLane::Program, tag as u16), value);
        if unsent.is_none() {
            self.fiber.count_operation();
        }
        unsent
    }

    /// Waits for a message, and takes it if it has the type that is wanted.
    #[inline(always)]
    pub fn recv(
        &mut self,
        comm: &Communicator,
        source: i64,
        tag: i64,
        out: Destination,
    ) -> Option<(Written, Status)> {
        let received = self.receive(&pattern(comm, source, tag)?, out)?;
        self.fiber.count_operation();
        Some(received)
    }

    #[inline(always)]
    pub fn probe(&mut self, comm: &Communicator, source: i64, tag: i64) -> Option<Status> {
        let pattern = pattern(comm, source, tag)?;
        self.fiber.share_worker();
        loop {
            if let Some(ticket) = self.state.mailbox.find(&pattern) {
                self.fiber.count_operation();
                return Some(Status::of(self.state.mailbox.get(ticket)));
            }
            self.await_news()?;
            self.caller().progress();
        }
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
        self.fiber.count_bytes(weight);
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

    /// The message goes past the mailbox if it is the next to arrive.
    #[inline(always)]
    pub(crate) fn receive(&mut self, pattern: &MatchPattern, out: Destination) -> Option<(Written, Status)> {
        self.fiber.share_worker();
        loop {
            let mailbox = &mut self.state.mailbox;
            if let Some(ticket) = mailbox.find(pattern) {
                // SAFETY: the message is forgotten.
                let received = unsafe { open(mailbox.get_mut(ticket), out) }?;
                std::mem::forget(mailbox.take(ticket));
                return Some(received);
            }
            self.await_news()?;
            if !self.state.mailbox.has_posted() {
                // SAFETY: the value is moved out exactly if something is given, and an envelope owns nothing.
                let next = unsafe {
                    self.transport.take_next_with(
                        #[inline(always)]
                        |message| if pattern.accepts(&message.envelope) { open(message, out) } else { None },
                    )
                };
                if next.is_some() {
                    return next;
                }
            }
            self.caller().progress();
        }
    }

    /// `None` if the run is stopped.
    #[inline(always)]
    fn await_news(&self) -> Option<()> {
        let transport = self.transport;
        if transport.has_news() { Some(()) } else { wait_for_news(self.fiber, transport) }
    }
}

#[inline(never)]
fn wait_for_news(fiber: &Fiber, transport: &Transport) -> Option<()> {
    fiber.wait(|| transport.has_news().then_some(())).ok()
}

/// Moves a message's value out, unless its sender wants a reply or it has another type.
///
/// # Safety
/// If this gives something, the value is neither used nor dropped afterwards.
#[inline(always)]
unsafe fn open(message: &mut Message, out: Destination) -> Option<(Written, Status)> {
    if message.envelope.wants_reply() || message.value.ty() != out.ty() {
        return None;
    }
    let status = Status::of(message);
    // SAFETY: the types are equal, and the caller's promise.
    Some((unsafe { out.move_from(&mut message.value) }, status))
}

/// `None` if the arguments are wrong.
#[inline(always)]
pub(crate) fn pattern(comm: &Communicator, source: i64, tag: i64) -> Option<MatchPattern> {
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
