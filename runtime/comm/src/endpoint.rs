//! One rank's side of all communication, and the steps that every operation is made of.

use std::time::Duration;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use spmd_abi::{Operation, Site, Type};
use spmd_sched::{Fiber, Stall, Stopped};
use spmd_value::{Handle, Value, data_size};

use crate::collective::History;
use crate::communicator::Joined;
use crate::error::stopped;
use crate::file::RankFiles;
use crate::mailbox::Mailbox;
use crate::message::MatchPattern;
use crate::observer::{Event, Observer};
use crate::pacing::Pace;
use crate::report::{CommLabel, Peer, Sent, Wait, WrongType};
use crate::request::{RequestId, Requests};
use crate::transport::{Transport, Waiter};
use crate::window::Windows;
use crate::{
    Announcement, Communicator, ContextId, Envelope, Error, Group, Message, MessageLane, Result, WorldRank,
};

/// All that one rank knows of communication. It outlasts a program, so that the next can go on with it.
pub struct Endpoint {
    pub(crate) transport: Transport,
    pub(crate) state: State,
}

/// A rank in the act of communicating, for one line of the user's program.
pub struct Caller<'a> {
    pub(crate) fiber: &'a Fiber<'a>,
    pub(crate) transport: &'a Transport,
    pub(crate) state: &'a mut State,
    pub(crate) site: Site,
}

#[derive(Default)]
pub(crate) struct State {
    pub rank: WorldRank,
    pub size: usize,
    pub mailbox: Mailbox,
    pub requests: Requests,
    pub windows: Windows,
    pub files: RankFiles,
    pub pace: Pace,
    /// Whether every send of the program's is synchronous.
    pub unbuffered: bool,
    /// How many programs have failed. The order of each communicator's collectives begins again with it.
    pub recoveries: u32,
    pub names: FxHashMap<ContextId, String>,
    pub joined: Vec<Joined>,
    /// Only where members run ahead of each other.
    pub history: Option<Box<History>>,
    pub observers: Vec<Box<dyn Observer>>,
    /// What has yet to be done for messages that have been matched.
    deferred: Vec<Deferred>,
    /// How many user-defined ops are being applied.
    pub ops: usize,
    last_serial: u32,
    /// Counts for [`State::is_turn_due`].
    steps: u8,
}

enum Deferred {
    /// A receipt or a credit, and whom it goes to.
    Reply(WorldRank, Envelope),
    Pull(Handle<Announcement>),
}

impl Endpoint {
    /// `size` is that of the rank's own world.
    pub fn new(transport: Transport, size: usize, unbuffered: bool) -> Endpoint {
        let (rank, pace) = (transport.rank(), Pace::new(size));
        let history = transport.most_lead().map(|lead| Box::new(History::new(lead)));
        let mut state =
            State { rank, size, pace, unbuffered, history, last_serial: ContextId::SELF, ..State::default() };
        state.requests.complete_in_order = !transport.has_cluster();
        Endpoint { transport, state }
    }

    #[inline]
    pub fn caller<'a>(&'a mut self, fiber: &'a Fiber<'a>, site: Site) -> Caller<'a> {
        Caller { fiber, transport: &self.transport, state: &mut self.state, site }
    }

    /// This rank's `world`. There must be only one.
    pub fn world(&self) -> Communicator {
        let (rank, maker) = (self.state.rank, WorldRank::first_of(self.state.rank.spawn()));
        Communicator::new(
            ContextId { maker, ..ContextId::WORLD },
            Group::span(maker, self.state.size),
            rank.local(),
        )
    }

    /// Marks what [`recover`](Self::recover) goes back to.
    pub fn begin_program(&mut self) {
        self.settle();
        self.state.mailbox.begin_program();
        self.state.requests.begin_program();
        self.state.files.begin_program();
    }

    /// Withdraws the messages, requests, epochs and files that a failed program left, and every collective that is
    /// not complete. All ranks do so together, while none is running.
    pub fn recover(&mut self) {
        self.settle();
        let state = &mut self.state;
        state.mailbox.withdraw_program();
        state.requests.withdraw_program(&mut state.mailbox);
        state.windows.close_epochs();
        state.files.withdraw_program();
        state.recoveries += 1;
        state.ops = 0;
        state.pace = Pace::new(state.size);
    }

    /// Lets go of the windows to which this rank has no handle or segment. A window's memory goes with the last
    /// member that does. No rank may be running.
    pub fn forget_unreachable_windows(&mut self) {
        self.state.windows.forget_unreachable();
    }

    /// Takes in all that has been sent, while no rank is running.
    pub(crate) fn settle(&mut self) {
        self.state.take_in(&self.transport, true);
    }

    pub(crate) fn unreceived(&self) -> Vec<Sent> {
        let mut all = IndexMap::<_, Sent>::new();
        let is_sent =
            |message: &&Message| !matches!(message.envelope.lane, MessageLane::Receipt | MessageLane::Answer);
        for message in self.state.mailbox.messages().filter(is_sent) {
            let likeness = (Envelope { charge: 0, ..message.envelope }, message.ty().fingerprint);
            let first = || self.state.describe(&message.envelope, message.ty());
            all.entry(likeness).and_modify(|alike| alike.count += 1).or_insert_with(first);
        }
        all.into_values().collect()
    }
}

impl<'a> Caller<'a> {
    /// Matches what has arrived. A rank that computes does so at each poll, since senders may wait for it.
    #[inline]
    pub fn progress(&mut self) {
        self.state.progress(self.transport, self.fiber, false);
    }

    /// Comes at the end of a time slice in which the rank has computed.
    pub fn end_slice(&mut self) {
        self.note_direct_access();
        if let Some(simulation) =
            self.transport.simulation.as_ref().filter(|_| self.state.windows.has_segments())
        {
            simulation.suspect_spinning(self.state.rank, self.site);
        }
        self.progress();
    }

    pub fn sleep(&mut self, time: Duration) -> Result<()> {
        self.note(|| Event::Began(Operation::Sleep));
        self.note_direct_access();
        if let Some(simulation) = &self.transport.simulation {
            let alarm = simulation.set_alarm(self.state.rank, time);
            let has_rung = |state: &mut State| (simulation.clock(state.rank) >= alarm).then_some(());
            return self.wait(has_rung).map_err(|Stopped| stopped(Wait::Sleep));
        }
        let fiber = self.fiber;
        let never = || {
            self.progress();
            None::<()>
        };
        fiber.wait_for(time, never).map(drop).map_err(|Stopped| stopped(Wait::Sleep))
    }

    /// Brackets the application of a user-defined op, inside which nothing may communicate.
    #[inline]
    pub fn set_in_op(&mut self, entering: bool) {
        self.state.ops = if entering { self.state.ops + 1 } else { self.state.ops.saturating_sub(1) };
    }

    /// The first step of every operation that other ranks can observe.
    #[inline(always)]
    pub(crate) fn begin(&mut self, operation: Operation) -> Result<()> {
        self.fiber.count_operation();
        // One branch serves all three.
        if (self.state.ops > 0) | self.fiber.is_scripted() | self.state.is_observed() {
            return self.begin_with_care(operation);
        }
        Ok(())
    }

    #[cold]
    fn begin_with_care(&mut self, operation: Operation) -> Result<()> {
        if self.state.ops > 0 {
            return Err(Error::op_communicates());
        }
        self.tell(&Event::Began(operation));
        self.fiber.offer_turn();
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn begin_on(&mut self, comm: &Communicator, operation: Operation) -> Result<()> {
        comm.check()?;
        self.begin(operation)
    }

    /// Sends to a rank of the communicator that has been checked.
    #[inline(always)]
    pub(crate) fn post(
        &mut self,
        comm: &Communicator,
        dest: usize,
        lane: MessageLane,
        tag: u16,
        value: Value,
    ) {
        self.transmit(comm.peers().member(dest), self.envelope(comm, lane, tag), value);
    }

    #[inline(always)]
    pub(crate) fn envelope(&self, comm: &Communicator, lane: MessageLane, tag: u16) -> Envelope {
        let (context, sender, source) = (comm.context, self.state.rank, comm.rank as u32);
        Envelope { context, sender, source, site: self.site, tag, lane, synchronous: false, charge: 0 }
    }

    #[inline(always)]
    pub(crate) fn transmit(&mut self, dest: WorldRank, envelope: Envelope, value: Value) {
        if self.state.is_observed() {
            // Lending a copy keeps the envelope itself in registers.
            self.tell(&Event::Sending { envelope: &{ envelope }, dest, bytes: data_size(value.as_ref()) });
        }
        self.transport.send(self.fiber, dest, envelope, value);
    }

    /// Waits for a message that no posted receive wants.
    #[inline(always)]
    pub(crate) fn receive(&mut self, pattern: &MatchPattern) -> Result<Message, Stopped> {
        if self.state.is_observed() {
            self.receive_observed(&{ *pattern })
        } else {
            self.take_message(pattern)
        }
    }

    #[cold]
    fn receive_observed(&mut self, pattern: &MatchPattern) -> Result<Message, Stopped> {
        self.await_choice(pattern)?;
        let message = self.take_message(pattern)?;
        if pattern.lane != MessageLane::Receipt {
            self.tell(&Event::Received(&message.envelope));
        }
        Ok(message)
    }

    /// It is always inlined, since each move of a message through memory is a stall.
    #[inline(always)]
    fn take_message(&mut self, pattern: &MatchPattern) -> Result<Message, Stopped> {
        let fiber = self.fiber;
        let ticket = self.wait(|state| state.find(pattern, fiber))?;
        accept(self.state.mailbox.get(ticket), self.state.rank, &mut self.state.deferred);
        if !self.state.deferred.is_empty() {
            return self.take_with_deferred(ticket);
        }
        Ok(self.state.mailbox.take(ticket))
    }

    #[cold]
    fn take_with_deferred(&mut self, ticket: usize) -> Result<Message, Stopped> {
        let mut message = self.state.mailbox.take(ticket);
        self.state.flush_deferred(self.transport, self.fiber);
        if !message.is_complete() {
            self.wait(|_| message.is_complete().then_some(()))?;
        }
        message.complete();
        Ok(message)
    }

    /// Waits until a pattern of any source has a message, and then lets observers hold the rank back for more.
    pub(crate) fn await_choice(&mut self, pattern: &MatchPattern) -> Result<(), Stopped> {
        if pattern.sender.is_none() && self.state.is_observed() {
            self.wait(|state| state.mailbox.find(pattern))?;
            self.tell(&Event::ChoosingSender { context: pattern.context, tag: pattern.tag });
        }
        Ok(())
    }

    /// Waits for the message that one member sends as its step of `operation`.
    pub(crate) fn receive_step(
        &mut self,
        comm: &Communicator,
        source: usize,
        (lane, tag): (MessageLane, u16),
        operation: Operation,
    ) -> Result<Message> {
        let peer = comm.peer(source);
        let pattern = MatchPattern { context: comm.context, lane, sender: Some(peer.world), tag: Some(tag) };
        self.receive(&pattern).map_err(|Stopped| {
            stopped(Wait::Partner { operation, comm: self.state.label(comm.context), peer })
        })
    }

    /// Waits, matching messages meanwhile, until `ready` gives something.
    #[inline]
    pub(crate) fn wait<T>(&mut self, mut ready: impl FnMut(&mut State) -> Option<T>) -> Result<T, Stopped> {
        let Caller { fiber, transport, ref mut state, .. } = *self;
        fiber.share_worker();
        // A policy chooses among all that has been sent, and not only what was taken in earlier.
        let mut result = if fiber.is_scripted() { None } else { ready(state) };
        if result.is_none() {
            fiber.wait(|| {
                state.progress(transport, fiber, false);
                result = ready(state);
                result.is_some().then_some(())
            })?;
        }
        result.ok_or(Stopped)
    }

    /// Waits, matching messages meanwhile, until `ready` is true. It is told of stalls, as in [`Fiber::wait_by_choice`].
    pub(crate) fn wait_by_choice(
        &mut self,
        mut ready: impl FnMut(&mut State, Option<Stall>) -> bool,
    ) -> Result<(), Stopped> {
        let Caller { fiber, transport, ref mut state, .. } = *self;
        fiber.wait_by_choice(|stall| {
            state.progress(transport, fiber, false);
            ready(state, stall).then_some(())
        })
    }

    /// Tests without waiting. A failed test gives others a turn, so that a loop of tests makes progress.
    pub(crate) fn poll<T>(&mut self, ready: impl FnOnce(&mut State) -> Option<T>) -> Result<Option<T>> {
        self.state.progress(self.transport, self.fiber, true);
        let result = ready(self.state);
        if result.is_none() {
            self.note_poll();
            self.transport.simulation.iter().for_each(|simulation| simulation.charge_poll(self.state.rank));
            self.give_turn()?;
        }
        Ok(result)
    }

    pub(crate) fn give_turn(&self) -> Result<()> {
        self.transport.relax();
        self.fiber.yield_now().map_err(|Stopped| stopped(Wait::Turn))
    }

    /// Follows a step that a program may poll with, but that is far more often part of its work.
    #[inline(always)]
    pub(crate) fn give_turn_now_and_then(&mut self) -> Result<()> {
        if self.state.is_turn_due() || self.fiber.is_scripted() { self.give_turn() } else { Ok(()) }
    }

    /// The program has looked for something that another rank may have yet to do.
    #[inline]
    pub(crate) fn note_poll(&self) {
        self.fiber.note_poll(Stall::Likely);
    }

    /// Compiled code loads from a window unseen, so any rank that has one may be polling it.
    fn note_direct_access(&self) {
        if !self.state.windows.is_empty() {
            self.fiber.note_poll(Stall::Possible);
        }
    }

    /// Lets the transport wait.
    #[inline]
    pub(crate) fn with_waiter<T>(&mut self, call: impl FnOnce(&mut Waiter) -> T) -> T {
        call(&mut Waiter { fiber: self.fiber, transport: self.transport, progress: &mut || self.progress() })
    }

    /// A context that no rank has used.
    pub(crate) fn new_context(&mut self) -> ContextId {
        self.state.last_serial = self.state.last_serial.checked_add(1).unwrap_or(ContextId::SELF + 1);
        ContextId { site: self.site, maker: self.state.rank, serial: self.state.last_serial }
    }
}

impl State {
    /// Counts a step, and says whether others should have a turn after it.
    #[inline(always)]
    pub fn is_turn_due(&mut self) -> bool {
        /// A turn costs as much as a few steps.
        const STEPS: u8 = 16;
        self.steps = self.steps.wrapping_add(1);
        self.steps.is_multiple_of(STEPS)
    }

    #[inline(always)]
    pub fn progress(&mut self, transport: &Transport, fiber: &Fiber, thorough: bool) {
        if thorough || transport.has_news() {
            self.take_in(transport, thorough);
            transport.advance(fiber);
        }
        self.flush_deferred(transport, fiber);
    }

    /// Does what was deferred for the messages that have been matched.
    #[inline]
    pub fn flush_deferred(&mut self, transport: &Transport, fiber: &Fiber) {
        if !self.deferred.is_empty() {
            self.do_deferred(transport, fiber);
        }
    }

    #[cold]
    fn do_deferred(&mut self, transport: &Transport, fiber: &Fiber) {
        for action in self.deferred.drain(..) {
            match action {
                Deferred::Reply(dest, envelope) => transport.send(fiber, dest, envelope, Value::unit()),
                Deferred::Pull(announcement) => transport.pull(announcement),
            }
        }
    }

    /// The waiting message that a receive or a probe is to match.
    #[inline(always)]
    pub fn find(&mut self, pattern: &MatchPattern, fiber: &Fiber) -> Option<usize> {
        let oldest = self.mailbox.find(pattern)?;
        if pattern.sender.is_some() || !fiber.is_scripted() {
            Some(oldest)
        } else {
            self.choose(&{ *pattern }, fiber)
        }
    }

    #[cold]
    fn choose(&mut self, pattern: &MatchPattern, fiber: &Fiber) -> Option<usize> {
        let tickets = self.mailbox.candidates(pattern);
        let senders: Vec<_> =
            tickets.iter().map(|&ticket| self.mailbox.get(ticket).envelope.sender.index()).collect();
        Some(tickets[fiber.choose(crate::choice::SENDER, &senders)])
    }

    /// Hands a waiting message to a receive that has just begun.
    #[inline(never)]
    pub fn match_waiting(&mut self, ticket: usize, request: RequestId, transport: &Transport, fiber: &Fiber) {
        let arrival = self.mailbox.arrival(ticket);
        let message = self.mailbox.take(ticket);
        self.fulfil(request, message, arrival);
        self.flush_deferred(transport, fiber);
    }

    /// Hands the next message in the inbox to a receive that has just begun, if it is that one's, and says whether it was.
    ///
    /// It leaves those behind it there for the rest of a burst of receives, so that they need not pass through the mailbox.
    #[inline(always)]
    pub fn match_next(
        &mut self,
        pattern: &MatchPattern,
        request: RequestId,
        transport: &Transport,
        fiber: &Fiber,
    ) -> bool {
        if self.mailbox.has_posted() {
            return false;
        }
        transport.take_next_if(
            |message| pattern.accepts(&message.envelope),
            #[inline(always)]
            |message| {
                let arrival = self.mailbox.count_arrival();
                self.fulfil(request, message, arrival);
                self.flush_deferred(transport, fiber);
            },
        )
    }

    /// The message's value as a `ty`. `site` began the receive.
    #[inline(always)]
    pub fn open(&self, message: Message, ty: &'static Type, site: Site) -> Result<Value> {
        let Message { envelope, value } = message;
        value.wrap_as(ty).map_err(|value| {
            Box::new(Error::WrongType(WrongType {
                message: self.describe(&envelope, value.ty()),
                expected: ty,
                site,
            }))
        })
    }

    pub fn label(&self, context: ContextId) -> CommLabel {
        let built_in = match context.serial {
            0 => Some("world"),
            ContextId::SELF => Some("comm_self"),
            _ => None,
        };
        CommLabel {
            context,
            name: self.names.get(&context).map(String::as_str).or(built_in).map(str::to_owned),
        }
    }

    #[inline(never)]
    fn take_in(&mut self, transport: &Transport, thorough: bool) {
        transport.receive(
            thorough,
            #[inline(always)]
            |message| {
                if message.envelope.lane == MessageLane::Credit {
                    self.pace.credit(message.envelope.sender, message.envelope.charge);
                } else if let Some(request) = self.mailbox.take_posted(&message.envelope) {
                    self.fulfil(request, message, self.mailbox.arrivals());
                } else {
                    self.mailbox.keep(message);
                }
            },
        );
    }

    /// Hands a posted receive its message.
    #[inline(always)]
    fn fulfil(&mut self, request: RequestId, message: Message, arrival: u32) {
        accept(&message, self.rank, &mut self.deferred);
        if self.is_observed() && message.envelope.lane != MessageLane::Receipt {
            self.requests.note_arrival(request, arrival);
            self.observers
                .iter_mut()
                .for_each(|observer| observer.matched(&{ message.envelope }, request.number()));
        }
        self.requests.fulfil(request, message);
    }

    #[cold]
    pub fn describe(&self, envelope: &Envelope, ty: &'static Type) -> Sent {
        let Envelope { context, sender, source, site, tag, lane, .. } = *envelope;
        let source = Peer { rank: source as usize, world: sender };
        Sent {
            comm: self.label(context),
            source,
            dest: self.rank,
            tag,
            ty,
            site,
            count: 1,
            operation: lane.operation(),
        }
    }
}

/// Every message passes here at the moment when `receiver` matches it.
#[inline(always)]
fn accept(message: &Message, receiver: WorldRank, deferred: &mut Vec<Deferred>) {
    let matched = &message.envelope;
    let reply = |lane, charge| {
        Deferred::Reply(
            matched.sender,
            Envelope { sender: receiver, lane, synchronous: false, charge, ..*matched },
        )
    };
    if let Some(announcement) = message.announcement() {
        deferred.push(Deferred::Pull(announcement.clone()));
    }
    if matched.synchronous {
        deferred.push(reply(MessageLane::Receipt, 0));
    } else if matched.charge > 0 {
        deferred.push(reply(MessageLane::Credit, matched.charge));
    }
}
