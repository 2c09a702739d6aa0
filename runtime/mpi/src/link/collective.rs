//! Keeps the steps of collectives from when they arrive until their collective takes them.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use spmd_comm::transport::{Failure, TeamResult};
use spmd_comm::{ContextId, WorldRank};

use super::Link;
use super::frame::{Packet, Payloads, PhaseId, Region};
use super::intake::Inbound;

type MessageKey = (PhaseId, WorldRank);

#[derive(Default)]
pub struct CollectiveMessages {
    /// One complete message, with its digest. Most are taken before the next arrives, and need no table.
    front: Option<(MessageKey, u64, Payloads)>,
    all: FxHashMap<MessageKey, CollectiveMessage>,
    /// The messages whose bodies are on their way. They stay here, where they are safe, even if their collective is given up.
    claimed: VecDeque<MessageKey>,
    /// The collectives for which something has arrived, while `is_watched`.
    pub woken: Vec<(ContextId, u64)>,
    pub is_watched: bool,
}

struct CollectiveMessage {
    digest: u64,
    inbound: Inbound,
    is_claimed: bool,
}

/// The phases from this one on carry bare bytes.
pub const BARE: u8 = 128;

impl CollectiveMessages {
    #[inline(always)]
    pub fn store(&mut self, key: MessageKey, digest: u64, inbound: Inbound) {
        match inbound {
            Inbound::Complete(payloads) if self.front.is_none() => self.front = Some((key, digest, payloads)),
            inbound => _ = self.all.insert(key, CollectiveMessage { digest, inbound, is_claimed: false }),
        }
        self.wake(key);
    }

    /// The collectives that others are in or have been in, and that this rank has not finished with them.
    pub fn calls(&self) -> impl Iterator<Item = (ContextId, u64)> {
        self.all
            .keys()
            .chain(self.front.iter().map(|(key, ..)| key))
            .map(|(address, _)| (address.context, address.sequence))
    }

    pub fn are_moving(&self) -> bool {
        !self.claimed.is_empty()
    }

    #[inline]
    fn wake(&mut self, (address, _): MessageKey) {
        if self.is_watched {
            self.woken.push((address.context, address.sequence));
        }
    }
}

impl Link {
    /// Sends bare bytes, in a phase that is [`BARE`].
    pub fn send_region(&mut self, dest: WorldRank, address: PhaseId, digest: u64, region: Region) {
        self.waves.caused += 1;
        self.sync_exposed();
        let sent = self.outbox.send_region(&self.mpi, dest, &Packet::Collective { address, digest }, region);
        self.or_abort(sent);
    }

    /// The message's payloads, once they are complete. Bare bytes go to `region`.
    ///
    /// # Safety
    /// Nobody uses the region's bytes until this has given the payloads.
    #[inline(always)]
    pub unsafe fn take_collective_message(
        &mut self,
        key: MessageKey,
        digest: u64,
        region: Option<&Region>,
    ) -> Option<TeamResult<Payloads>> {
        match self.collectives.front {
            Some((front, other, _)) if front == key && other != digest => Some(Err(Failure::Mismatch)),
            Some((front, ..)) if front == key => {
                self.collectives.front.take().map(|(.., payloads)| Ok(payloads))
            }
            _ if self.collectives.all.is_empty() => None,
            // SAFETY: the caller's promise.
            _ => unsafe { self.take_from_table(key, digest, region) },
        }
    }

    /// # Safety
    /// As for [`take_collective_message`](Self::take_collective_message).
    unsafe fn take_from_table(
        &mut self,
        key: MessageKey,
        digest: u64,
        region: Option<&Region>,
    ) -> Option<TeamResult<Payloads>> {
        let Entry::Occupied(entry) = self.collectives.all.entry(key) else { return None };
        match entry.get() {
            message if message.digest != digest => return Some(Err(Failure::Mismatch)),
            CollectiveMessage { inbound: Inbound::Complete(_), .. } => {
                return Some(Ok(entry.remove().inbound.into_payloads()));
            }
            CollectiveMessage { is_claimed: true, .. } => {}
            // SAFETY: the caller's promise.
            _ => unsafe { self.claim(key, region.cloned()) },
        }
        None
    }

    /// Takes the bodies that nobody has asked for, so that their senders are done with them.
    pub fn claim_all(&mut self) {
        let unclaimed = |message: &CollectiveMessage| {
            !message.is_claimed && matches!(message.inbound, Inbound::Partial(_))
        };
        let keys: Vec<_> = self
            .collectives
            .all
            .iter()
            .filter(|(_, message)| unclaimed(message))
            .map(|(key, _)| *key)
            .collect();
        // SAFETY: there is no region.
        keys.into_iter().for_each(|key| unsafe { self.claim(key, None) });
    }

    /// Looks at only a few claimed messages, in turn, so that a call is quick however many are on their way.
    #[inline]
    pub(super) fn advance_collective_messages(&mut self) {
        const MOST: usize = 16;
        for _ in 0..self.collectives.claimed.len().min(MOST) {
            let Some(key) = self.collectives.claimed.pop_front() else { return };
            let message =
                self.collectives.all.get_mut(&key).expect("a claimed message stays until it is here");
            let is_here = message.inbound.advance(&self.mpi, &mut self.intake.types);
            if self.or_abort(is_here) {
                self.collectives.wake(key);
                self.waves.seen += 1;
            } else {
                self.collectives.claimed.push_back(key);
            }
        }
    }

    /// # Safety
    /// Nobody uses the region's bytes until the message is here.
    unsafe fn claim(&mut self, key: MessageKey, region: Option<Region>) {
        let message = self.collectives.all.get_mut(&key).expect("the message has arrived");
        message.is_claimed = true;
        if key.0.phase >= BARE {
            // SAFETY: the caller's promise.
            let placed = unsafe { message.inbound.place(&self.mpi, region) };
            self.or_abort(placed);
        }
        self.collectives.claimed.push_back(key);
        // The end of the transfer is an event for each side.
        self.waves.caused += 2;
    }
}
