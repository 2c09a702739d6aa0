//! Leaves the bodies of a large message with its sender until a receive has matched it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use spmd_abi::Type;
use spmd_comm::Announcement;
use spmd_value::{Handle, Value};

use super::Link;
use super::intake::Inbound;

#[derive(Default)]
pub struct Announced {
    /// By their announcements' ids. No receive is posted for them.
    unmatched: FxHashMap<u64, Inbound>,
    /// Those whose bodies are on their way, each with who wants it, if anyone does.
    pulled: VecDeque<(Inbound, Option<Handle<Announcement>>)>,
    last_id: u64,
}

impl Announced {
    pub fn are_moving(&self) -> bool {
        !self.pulled.is_empty()
    }

    /// Takes the bodies that no receive has matched, so that their senders are done with them.
    pub fn discard_unmatched(&mut self) {
        self.pulled.extend(self.unmatched.drain().map(|(_, inbound)| (inbound, None)));
    }
}

impl Link {
    pub fn pull(&mut self, announcement: Handle<Announcement>) {
        let inbound = self.announced.unmatched.remove(&announcement.id).expect("a message is matched once");
        self.waves.caused += 1;
        self.advance_pull(inbound, Some(announcement));
    }

    /// Keeps the payloads that are yet to be pulled, and gives what its message holds meanwhile.
    pub(super) fn announce(&mut self, inbound: Inbound, ty: &'static Type, count: usize) -> Value {
        self.announced.last_id += 1;
        self.announced.unmatched.insert(self.announced.last_id, inbound);
        self.or_abort(Announcement::stand_in(ty, count, self.announced.last_id))
    }

    /// Looks at only a few, so that a call is quick however many are on their way.
    #[inline]
    pub(super) fn advance_pulls(&mut self) {
        const MOST: usize = 16;
        for _ in 0..self.announced.pulled.len().min(MOST) {
            let Some((inbound, announcement)) = self.announced.pulled.pop_front() else { return };
            self.advance_pull(inbound, announcement);
        }
    }

    fn advance_pull(&mut self, mut inbound: Inbound, announcement: Option<Handle<Announcement>>) {
        let is_here = inbound.advance(&self.mpi, &mut self.intake.types);
        if !self.or_abort(is_here) {
            self.announced.pulled.push_back((inbound, announcement));
        } else if let Some(announcement) = announcement {
            announcement.fulfil(inbound.into_value());
            self.waves.seen += 1;
        }
    }
}
