//! One process's part in one collective, and the steps that it takes. Processes are named by their numbers in the layout.

use std::future::poll_fn;
use std::ops::Range;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU16};

use spmd_comm::transport::{Payload, Payloads, Stamp, TeamResult};

use super::{MpiTeam, TeamLayout};
use crate::wire::{Packet, PhaseId, Region, StepHeader};

pub struct TeamCall<'a> {
    pub team: &'a MpiTeam,
    /// The team's, unless the call is among one side of an inter-communicator.
    pub layout: &'a TeamLayout,
    /// This process, and how many there are.
    pub index: usize,
    pub size: usize,
    pub(super) state: &'a CallState,
    phases: AtomicU16,
}

/// The atomics are there only because a future has to be `Send`.
pub struct CallState {
    stamp: Stamp,
    pub(super) is_blocking: bool,
    /// Whether some of what it has sent may not have left.
    is_delivering: AtomicBool,
    /// Whether other processes may be in a call of the library's that waits for this one.
    pub(super) is_committed: AtomicBool,
}

impl CallState {
    #[inline]
    pub fn new(stamp: Stamp, is_blocking: bool) -> CallState {
        CallState { stamp, is_blocking, is_delivering: false.into(), is_committed: false.into() }
    }

    #[inline]
    pub fn is_delivering(&self) -> bool {
        self.is_delivering.load(Relaxed)
    }

    pub fn is_committed(&self) -> bool {
        self.is_committed.load(Relaxed)
    }
}

impl<'a> TeamCall<'a> {
    #[inline]
    pub fn new(team: &'a MpiTeam, state: &'a CallState) -> TeamCall<'a> {
        let (layout, phases) = (&*team.layout, AtomicU16::new(0));
        TeamCall {
            team,
            layout,
            index: layout.own.expect("the process has members"),
            size: layout.processes,
            state,
            phases,
        }
    }

    /// A step of this collective among some of the members, if this process has any of them. All processes call it in one order.
    pub(super) fn among<'b>(&'b self, layout: &'b TeamLayout) -> Option<TeamCall<'b>> {
        /// More than any one algorithm has.
        const PHASES: u16 = 32;
        let phases = self.phases.fetch_add(PHASES, Relaxed).into();
        Some(TeamCall {
            team: self.team,
            layout,
            index: layout.own?,
            size: layout.processes,
            state: self.state,
            phases,
        })
    }

    /// Those of this process.
    #[inline]
    pub fn slots(&self) -> Range<usize> {
        self.layout.slots(self.index)
    }

    /// A member's place among those of this process.
    #[inline]
    pub fn position(&self, member: usize) -> Option<usize> {
        let (slot, slots) = (self.layout.slot(member), self.slots());
        slots.contains(&slot).then(|| slot - slots.start)
    }

    /// Every process has to ask for phases in the same order.
    #[inline]
    pub fn next_phase(&self) -> PhaseId {
        let phase = self.phases.load(Relaxed);
        self.phases.store(phase.wrapping_add(1), Relaxed);
        PhaseId { call: (self.team.context, self.state.stamp.sequence), phase }
    }

    #[inline]
    pub fn send(&self, phase: PhaseId, peer: usize, payloads: &[Payload]) {
        self.send_reduction(phase, peer, 0..0, payloads.iter());
    }

    #[inline]
    pub fn send_one(&self, phase: PhaseId, peer: usize, payload: &Payload) {
        self.send(phase, peer, slice::from_ref(payload));
    }

    #[inline]
    pub(super) fn send_reduction<'p>(
        &self,
        phase: PhaseId,
        peer: usize,
        members: Range<usize>,
        parts: impl ExactSizeIterator<Item = &'p Payload>,
    ) {
        let link = &mut self.team.engine.link();
        link.send(
            self.layout.process(peer),
            &Packet::Step(StepHeader { phase, digest: self.state.stamp.digest, members }),
            parts,
        );
        if link.outbox.is_delivering() {
            self.state.is_delivering.store(true, Relaxed);
        }
    }

    /// They have one length, which the receiver knows.
    pub(super) fn send_regions(&self, phase: PhaseId, peer: usize, regions: Vec<Region>) {
        if !regions[0].bytes.is_empty() {
            self.state.is_delivering.store(true, Relaxed);
            let header = StepHeader { phase, digest: self.state.stamp.digest, members: 0..0 };
            self.team.engine.link().send_regions(self.layout.process(peer), header, regions);
        }
    }

    #[inline]
    pub fn receive(&self, phase: PhaseId, peer: usize) -> impl Future<Output = TeamResult<Payloads>> {
        self.receive_reduction(phase, peer, |_, payloads| payloads)
    }

    #[inline]
    pub fn receive_one(&self, phase: PhaseId, peer: usize) -> impl Future<Output = TeamResult<Payload>> {
        self.receive_reduction(phase, peer, |_, mut payloads| payloads.pop().unwrap_or_default())
    }

    #[inline]
    pub(super) fn receive_reduction<T>(
        &self,
        phase: PhaseId,
        peer: usize,
        open: impl Fn(Range<usize>, Payloads) -> T,
    ) -> impl Future<Output = TeamResult<T>> {
        // SAFETY: there are no regions.
        unsafe { self.take(phase, peer, &[], open) }
    }

    /// # Safety
    /// Nobody uses the regions' bytes until the future is ready.
    pub(super) async unsafe fn receive_regions(
        &self,
        phase: PhaseId,
        peer: usize,
        regions: &[Region],
    ) -> TeamResult<()> {
        if regions[0].bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.take(phase, peer, regions, |_, _| ()) }.await
    }

    /// Ready once all that was sent has left. That holds a root back, and leaves its arrays unshared again.
    pub fn delivery(&self) -> impl Future<Output = ()> {
        let call = (self.team.context, self.state.stamp.sequence);
        poll_fn(move |context| self.team.engine.link().outbox.poll_delivery(call, context.waker()))
    }

    /// `open` runs inside the one future, since a second around it would move the payloads once more.
    ///
    /// # Safety
    /// As for [`receive_regions`](Self::receive_regions).
    #[inline]
    unsafe fn take<T>(
        &self,
        phase: PhaseId,
        peer: usize,
        regions: &[Region],
        open: impl Fn(Range<usize>, Payloads) -> T,
    ) -> impl Future<Output = TeamResult<T>> {
        let (key, digest) = ((phase, self.layout.process(peer)), self.state.stamp.digest);
        poll_fn(move |context| {
            // SAFETY: the caller's promise.
            let step = unsafe { self.team.engine.link().poll_step(key, digest, regions, context.waker()) };
            step.map_ok(|(members, payloads)| open(members, payloads))
        })
    }
}
