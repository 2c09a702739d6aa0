//! Keeps the steps of collectives from when they arrive until their collective takes them.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::task::{Poll, Waker};

use rustc_hash::FxHashMap;
use spmd_comm::transport::{CollectiveFailure, Payloads, TeamResult};

use super::Link;
use crate::placement::MpiRank;
use crate::wire::{CallId, Inbound, Packet, PhaseId, Region, StepHeader};

type StepKey = (PhaseId, MpiRank);

#[derive(Default)]
pub struct Steps {
    all: FxHashMap<StepKey, StepSlot>,
    /// Those whose bodies are on their way. They stay here, where they are safe, even if their collective is given up.
    claimed: VecDeque<StepKey>,
}

#[derive(Default)]
struct StepSlot {
    arrived: Option<(StepHeader, Inbound)>,
    is_claimed: bool,
    waiter: Option<Waker>,
}

impl Steps {
    #[inline(always)]
    pub fn store(&mut self, sender: MpiRank, header: StepHeader, inbound: Inbound) {
        let slot = self.all.entry((header.phase, sender)).or_default();
        slot.arrived = Some((header, inbound));
        slot.waiter.take().into_iter().for_each(Waker::wake);
    }

    /// The collectives that others are in or have been in, and that this process has not finished with them.
    pub fn calls(&self) -> impl Iterator<Item = CallId> {
        self.all.iter().filter(|(_, slot)| slot.arrived.is_some()).map(|((phase, _), _)| phase.call)
    }

    pub fn are_moving(&self) -> bool {
        !self.claimed.is_empty()
    }
}

impl Link {
    /// Sends one or more regions of one length, as bare bytes.
    pub fn send_regions(&mut self, dest: MpiRank, header: StepHeader, regions: Vec<Region>) {
        self.before_sending();
        self.waves.caused += 1;
        let sent = self.outbox.send_regions(&self.mpi, dest, &Packet::Step(header), regions);
        self.or_abort(sent);
    }

    /// A step's members and payloads, once those are complete. Bare bytes go to `regions`.
    ///
    /// # Safety
    /// Nobody uses the regions' bytes until this is ready.
    #[inline(always)]
    pub unsafe fn poll_step(
        &mut self,
        key: StepKey,
        digest: u64,
        regions: &[Region],
        waker: &Waker,
    ) -> Poll<TeamResult<(Range<usize>, Payloads)>> {
        let mut slot = match self.steps.all.entry(key) {
            Entry::Occupied(slot) => slot,
            Entry::Vacant(room) => {
                room.insert(StepSlot { waiter: Some(waker.clone()), ..StepSlot::default() });
                return Poll::Pending;
            }
        };
        match &slot.get().arrived {
            Some((header, _)) if header.digest != digest => {
                return Poll::Ready(Err(CollectiveFailure::Mismatch));
            }
            Some((_, Inbound::Complete(_))) => {
                let (header, inbound) = slot.remove().arrived.expect("it has arrived");
                return Poll::Ready(Ok((header.members, inbound.into_payloads())));
            }
            _ => slot.get_mut().waiter = Some(waker.clone()),
        }
        // SAFETY: the caller's promise.
        unsafe { self.claim(key, regions) };
        Poll::Pending
    }

    /// Takes the bodies that nobody has asked for, so that their senders are done with them.
    pub fn claim_all(&mut self) {
        // SAFETY: there are no regions.
        Vec::from_iter(self.steps.all.keys().copied())
            .into_iter()
            .for_each(|key| unsafe { self.claim(key, &[]) });
    }

    /// Looks at only a few claimed steps, in turn, so that a call is quick however many are on their way.
    #[inline]
    pub(super) fn advance_steps(&mut self) {
        const MOST: usize = 16;
        for _ in 0..self.steps.claimed.len().min(MOST) {
            let Some(key) = self.steps.claimed.pop_front() else { return };
            let Some(StepSlot { arrived: Some((_, inbound)), waiter, .. }) = self.steps.all.get_mut(&key)
            else {
                unreachable!("a claimed step stays until it is here")
            };
            if self.intake.advance(&self.mpi, inbound).unwrap_or_else(|error| self.mpi.abort(error)) {
                waiter.take().into_iter().for_each(Waker::wake);
                self.waves.seen += 1;
            } else {
                self.steps.claimed.push_back(key);
            }
        }
    }

    /// Begins to take a step's bodies, if it has arrived and that is yet to be done.
    ///
    /// # Safety
    /// Nobody uses the regions' bytes until the step is here.
    unsafe fn claim(&mut self, key: StepKey, regions: &[Region]) {
        let Some(StepSlot {
            arrived: Some((_, inbound @ Inbound::Partial(_))),
            is_claimed: is_claimed @ false,
            ..
        }) = self.steps.all.get_mut(&key)
        else {
            return;
        };
        *is_claimed = true;
        if !regions.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { inbound.place(&self.mpi, regions) }.unwrap_or_else(|error| self.mpi.abort(error));
        }
        self.steps.claimed.push_back(key);
        // The end of the transfer is an event for each side.
        self.waves.caused += 2;
    }
}
