//! The operations of one rank that have begun and have not been waited for.

use std::mem::ManuallyDrop;

use itertools::Itertools;
use slotmap::{Key, SlotMap, new_key_type};
use spmd_abi::{Site, Type};
use spmd_value::{Destination, Written};

use super::tracker::{ReadyCounts, Tracker};
use crate::collective::Epilogue;
use crate::endpoint::State;
use crate::mailbox::Mailbox;
use crate::point_to_point::Expectation;
use crate::report::{CollectiveCall, Unfinished, Wait};
use crate::transport::NonblockingCollective;
use crate::{Endpoint, Message, MessageLane, Status};

new_key_type! {
    pub struct RequestId;
}

#[derive(Default)]
pub struct Requests {
    pub(super) entries: SlotMap<RequestId, RequestEntry>,
    /// How many have been begun, in all and before this program.
    begun: u64,
    before_program: u64,
    pub(super) counts: ReadyCounts,
    pub(super) tracker: Option<Box<Tracker>>,
    /// Whether the calls of one non-blocking collective on one communicator complete in the order in which they began.
    pub complete_in_order: bool,
    /// Whether `wait_any` takes the request whose message came first, and not the first in its list.
    pub follows_arrivals: bool,
}

pub(super) struct RequestEntry {
    pub serial: u64,
    pub operation: PendingOperation,
}

pub(super) enum PendingOperation {
    Receive(Receive),
    Collective(Box<PendingCollective>),
    /// Made of a receive for each slot that has a neighbour.
    Neighbors(Box<(CollectiveCall, Vec<Option<RequestId>>)>),
}

pub(super) struct Receive {
    pub expected: Expectation,
    pub site: Site,
    /// Its message's place among all that have arrived, if the rank follows those.
    pub arrival: u32,
    pub message: Option<Message>,
}

pub(super) struct PendingCollective {
    pub call: CollectiveCall,
    pub running: Box<dyn NonblockingCollective>,
    pub epilogue: Epilogue,
}

impl RequestId {
    /// What observers know it by.
    #[inline]
    pub fn number(self) -> u64 {
        self.data().as_ffi()
    }
}

impl Requests {
    /// Hands a posted receive its message.
    #[inline(always)]
    pub fn fulfil(&mut self, id: RequestId, message: Message) {
        if message.envelope.lane == MessageLane::Receipt {
            self.complete_send(id);
        } else if let Some(RequestEntry { operation: PendingOperation::Receive(receive), .. }) =
            self.entries.get_mut(id)
        {
            // It has none yet. Dropping that would put a call between reading the message and writing it.
            std::mem::forget(receive.message.replace(message));
            if self.tracker.is_some() {
                self.track(id);
            }
        }
    }

    /// Comes before [`fulfil`](Self::fulfil).
    pub fn note_arrival(&mut self, id: RequestId, arrival: u32) {
        if let (true, Some(RequestEntry { operation: PendingOperation::Receive(receive), .. })) =
            (self.follows_arrivals, self.entries.get_mut(id))
        {
            receive.arrival = arrival;
        }
    }

    pub fn begin_program(&mut self) {
        self.before_program = self.begun;
    }

    /// Drops what was begun since `begin_program`, and any older collective that is not complete.
    pub fn withdraw_program(&mut self, mailbox: &mut Mailbox) {
        let before = self.entries.len();
        self.entries.retain(|_, entry| match &entry.operation {
            PendingOperation::Collective(collective) if !collective.running.is_done() => false,
            _ => entry.serial < self.before_program,
        });
        self.counts.is_incomplete |= self.entries.len() < before;
        self.tracker = None;
        mailbox.retain_posted(|id| self.entries.contains_key(id));
    }

    #[inline(always)]
    pub(super) fn add_receive(&mut self, expected: Expectation, site: Site) -> RequestId {
        self.begun += 1;
        let (serial, receive) =
            (self.begun - 1, move || Receive { expected, site, arrival: 0, message: None });
        self.entries
            .insert_with_key(|_| RequestEntry { serial, operation: PendingOperation::Receive(receive()) })
    }

    /// Adds a collective.
    #[inline(always)]
    pub(super) fn add(&mut self, operation: PendingOperation) -> RequestId {
        let id = self.entries.insert_with_key(|_| RequestEntry { serial: self.begun, operation });
        self.begun += 1;
        if self.tracker.is_some() {
            self.track(id);
        }
        id
    }

    /// Ends a collective.
    #[inline(always)]
    pub(super) fn remove(&mut self, id: RequestId) -> Option<PendingOperation> {
        if let Some(tracker) = &mut self.tracker {
            tracker.end(id, 0, &mut self.counts);
        }
        self.entries.remove(id).map(|entry| entry.operation)
    }

    #[inline]
    pub(super) fn get(&self, id: RequestId) -> Option<&PendingOperation> {
        self.entries.get(id).map(|entry| &entry.operation)
    }

    /// Ends a receive that has its whole message. It gives that, the type to give it as, and the line that began it.
    #[inline(always)]
    pub(super) fn take_message(&mut self, id: RequestId) -> Option<(Message, &'static Type, Site)> {
        let PendingOperation::Receive(receive) = &mut self.entries.get_mut(id)?.operation else {
            return None;
        };
        if let Some(tracker) = &mut self.tracker {
            tracker.end(id, receive.arrival, &mut self.counts);
        }
        let (mut message, ty, site) = (receive.message.take()?, receive.expected.ty?, receive.site);
        message.complete();
        self.entries.remove(id);
        Some((message, ty, site))
    }

    /// As [`take_message`](Self::take_message), for a message of the type that is wanted.
    #[inline(always)]
    pub(super) fn move_message(&mut self, id: RequestId, out: Destination) -> Option<(Written, Status)> {
        let PendingOperation::Receive(receive) = &mut self.entries.get_mut(id)?.operation else {
            return None;
        };
        receive.message.as_ref().filter(|message| message.value.ty() == out.ty())?;
        if let Some(tracker) = &mut self.tracker {
            tracker.end(id, receive.arrival, &mut self.counts);
        }
        let message = receive.message.as_mut()?;
        let status = Status::of(message);
        // SAFETY: the types are equal, and the entry, which owns nothing else, is forgotten.
        let written = unsafe { out.move_from(&mut message.value) };
        let _ = ManuallyDrop::new(self.entries.remove(id));
        Some((written, status))
    }

    #[inline(always)]
    pub(super) fn is_ready(&self, id: RequestId) -> bool {
        match self.get(id) {
            Some(PendingOperation::Receive(receive)) => {
                receive.message.as_ref().is_some_and(Message::is_complete)
            }
            Some(PendingOperation::Collective(collective)) => collective.running.is_done(),
            Some(PendingOperation::Neighbors(neighbors)) => self.are_ready(&neighbors.1),
            None => true,
        }
    }

    /// The receipt for a synchronous send has come.
    #[inline(never)]
    fn complete_send(&mut self, id: RequestId) {
        self.entries.remove(id);
        self.counts.sends += 1;
        if let Some(tracker) = &mut self.tracker {
            tracker.nominate(id, 0);
        }
    }

    fn are_ready(&self, slots: &[Option<RequestId>]) -> bool {
        slots.iter().flatten().all(|&id| self.is_ready(id))
    }
}

impl State {
    pub(super) fn describe_request(&self, id: RequestId) -> Option<Unfinished> {
        let named =
            |call: &CollectiveCall| CollectiveCall { comm: self.label(call.comm.context), ..call.clone() };
        let (site, wait, message) = match self.requests.get(id)? {
            PendingOperation::Receive(Receive { expected, site, message, .. }) => {
                let message = message.as_ref().map(|message| self.describe(&message.envelope, message.ty()));
                (*site, expected.describe(self), message)
            }
            PendingOperation::Collective(collective) => {
                (collective.call.site, Wait::Collective(named(&collective.call)), None)
            }
            PendingOperation::Neighbors(neighbors) => {
                let (call, slots) = &**neighbors;
                let silent = |&id| match self.requests.get(id)? {
                    PendingOperation::Receive(Receive { message: None, expected, .. }) => expected.peer(),
                    _ => None,
                };
                let neighbors = slots.iter().flatten().filter_map(silent).collect();
                (call.site, Wait::Collective(CollectiveCall { neighbors, ..named(call) }), None)
            }
        };
        Some(Unfinished { rank: self.rank, site, wait, ready: self.requests.is_ready(id), message })
    }
}

impl Endpoint {
    /// The receives and collectives that the program began and did not wait for, oldest first.
    pub(crate) fn unfinished(&self) -> impl Iterator<Item = Unfinished> {
        let is_the_programs = |(_, entry): &(_, &RequestEntry)| match &entry.operation {
            PendingOperation::Receive(receive) => receive.expected.pattern.lane == MessageLane::Program,
            _ => true,
        };
        let entries = self.state.requests.entries.iter().filter(is_the_programs);
        entries
            .sorted_unstable_by_key(|(_, entry)| entry.serial)
            .filter_map(|(id, _)| self.state.describe_request(id))
    }
}
