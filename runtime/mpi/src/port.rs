//! The rank's side of the seam.

use std::cell::Cell;
use std::sync::Arc;

use spmd_comm::transport::{Layout, Memory, Team, Transport, Waiter};
use spmd_comm::{Context, Group, Lane, Message, Result, WorldRank};
use spmd_sched::{Fiber, Stopped};
use spmd_value::Array;

use crate::collective::Member;
use crate::hub::{Hub, Patience};
use crate::link::LIGHT;
use crate::window;

pub struct Port {
    hub: Arc<Hub>,
    /// What the link takes the mailbox to weigh.
    held: Cell<usize>,
}

impl Port {
    pub fn new(hub: Arc<Hub>) -> Port {
        Port { hub, held: Cell::new(0) }
    }
}

impl Transport for Port {
    fn send(&self, _: &Fiber, dest: WorldRank, message: Message) {
        let mut link = self.hub.link();
        // A receipt may be sent from within a collective, when its receiver has gone on into a blocking call of the
        // library's and takes nothing. There are no more of them than that rank has sends.
        let may_wait = message.envelope.lane != Lane::Receipt;
        link.send_message(dest, message);
        if may_wait && link.outbox.is_crowded() {
            drop(link);
            self.hub.until(|link| (!link.outbox.is_crowded()).then_some(()));
        }
    }

    fn receive(&self, thorough: bool, deliver: &mut dyn FnMut(Message)) {
        let mut link = self.hub.link();
        match thorough {
            true => link.drain(),
            false => _ = link.pump(),
        }
        link.deliver(deliver);
        self.held.set(link.pressure.held);
        self.hub.flights.advance(link);
    }

    fn wait(&self, fiber: &Fiber, ready: &mut dyn FnMut() -> bool) -> std::result::Result<(), Stopped> {
        self.hub.wait(Patience::Blocked(fiber), ready)
    }

    fn backlog(&self, dest: WorldRank) -> usize {
        let mut link = self.hub.link();
        link.drain();
        link.pressure.at(dest) + link.outbox.bytes_for(dest)
    }

    fn set_held(&self, weight: usize) {
        // A weight that is light either way is not worth the lock.
        if weight.max(self.held.get()) >= LIGHT / 4 {
            let mut link = self.hub.link();
            link.pressure.held = weight;
            link.tell_pressure(None);
            self.held.set(weight);
        }
    }

    fn is_waiting(&self, _: &Fiber, _: WorldRank) -> bool {
        false
    }

    fn relax(&self) {
        self.hub.relax();
    }

    fn runs_ahead(&self) -> bool {
        true
    }

    fn node(&self) -> i64 {
        self.hub.node.0.into()
    }

    fn team(&self, context: Context, members: &Group, index: usize) -> Box<dyn Team> {
        Box::new(Member::new(Arc::clone(&self.hub), context, members.clone(), index))
    }

    fn allocate(&self, waiter: &mut Waiter, layout: Layout, initial: &Array) -> Result<Arc<dyn Memory>> {
        Ok(Arc::new(window::allocate(&self.hub, waiter, layout, initial)?))
    }
}
