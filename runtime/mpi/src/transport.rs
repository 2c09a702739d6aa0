//! The rank's side of the seam.

use std::sync::Arc;

use spmd_comm::transport::{Memory, OutputRelay, Team, Transport, Waiter, WindowMembers};
use spmd_comm::{Announcement, ContextId, Group, Lane, Message, Result, WorldRank};
use spmd_sched::{Fiber, Stall, Stopped};
use spmd_value::{Array, Handle};

use crate::collective::MpiTeam;
use crate::link::Packet;
use crate::progress::{ProgressEngine, WaitKind};
use crate::window;

/// How many frames of output may be on their way to rank 0.
const MOST_UNWRITTEN: usize = 16;

pub struct MpiTransport {
    pub engine: Arc<ProgressEngine>,
}

impl Transport for MpiTransport {
    fn send(&self, _: &Fiber, dest: WorldRank, message: Message) {
        let mut link = self.engine.link();
        // A receipt or a credit may be sent from within a collective, when its receiver has gone on into a blocking call of the
        // library's and takes nothing. There are no more of them than that rank has sends.
        let may_wait = !matches!(message.envelope.lane, Lane::Receipt | Lane::Credit);
        link.send_message(dest, message);
        if may_wait && link.outbox.is_crowded() {
            drop(link);
            self.engine.until(|link| (!link.outbox.is_crowded()).then_some(()));
        }
    }

    fn receive(&self, thorough: bool, deliver: &mut dyn FnMut(Message)) {
        let mut link = self.engine.link();
        match thorough {
            true => link.drain(),
            false => _ = link.pump(),
        }
        link.deliver(deliver);
        self.engine.nonblocking.advance(link);
    }

    fn wait(&self, fiber: &Fiber, ready: &mut dyn FnMut() -> bool) -> Result<(), Stopped> {
        self.engine.wait(WaitKind::Blocked(fiber), ready)
    }

    fn wait_by_choice(
        &self,
        fiber: &Fiber,
        ready: &mut dyn FnMut(Option<Stall>) -> bool,
    ) -> Result<(), Stopped> {
        self.engine.wait_by_choice(fiber, ready)
    }

    fn note_poll(&self, _: &Fiber, evidence: Stall) {
        self.engine.note_poll(evidence);
    }

    fn pull(&self, announcement: Handle<Announcement>) {
        self.engine.link().pull(announcement);
    }

    fn relax(&self) {
        self.engine.relax();
    }

    fn runs_ahead(&self) -> bool {
        true
    }

    fn output_relay(&self) -> Option<Arc<dyn OutputRelay>> {
        if self.engine.rank == WorldRank(0) { None } else { Some(self.engine.clone()) }
    }

    fn node(&self) -> i64 {
        self.engine.node.0.into()
    }

    fn team(&self, context: ContextId, members: &Group, index: usize) -> Box<dyn Team> {
        Box::new(MpiTeam::new(Arc::clone(&self.engine), context, members.clone(), index))
    }

    fn allocate(
        &self,
        waiter: &mut Waiter,
        layout: WindowMembers,
        initial: &Array,
    ) -> Result<Arc<dyn Memory>> {
        Ok(Arc::new(window::allocate(&self.engine, waiter, layout, initial)?))
    }
}

impl OutputRelay for ProgressEngine {
    fn send(&self, lines: &[u8]) {
        self.until(|link| (link.unwritten < MOST_UNWRITTEN).then_some(()));
        let link = &mut self.link();
        let lines = link.bytes(lines);
        link.unwritten += 1;
        link.send(WorldRank(0), &Packet::Output, &[lines]);
    }

    fn await_written(&self) {
        self.until(|link| (link.unwritten == 0).then_some(()));
    }
}
