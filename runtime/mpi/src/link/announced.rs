//! Leaves the bodies of a large message with its sender until a receive has matched it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use spmd_abi::Type;
use spmd_comm::Announcement;
use spmd_value::{Handle, Value};

use super::Link;
use super::intake::Cargo;

#[derive(Default)]
pub struct Announced {
    /// By their announcements' ids. No receive is posted for them.
    unmatched: FxHashMap<u64, Cargo>,
    /// Those whose bodies are on their way, each with who wants it, if anyone does.
    pulled: VecDeque<(Cargo, Option<Handle<Announcement>>)>,
    last_id: u64,
}

impl Announced {
    pub fn are_moving(&self) -> bool {
        !self.pulled.is_empty()
    }

    /// Takes the bodies that no receive has matched, so that their senders are done with them.
    pub fn discard_unmatched(&mut self) {
        self.pulled.extend(self.unmatched.drain().map(|(_, cargo)| (cargo, None)));
    }
}

impl Link {
    pub fn pull(&mut self, announcement: Handle<Announcement>) {
        let cargo = self.announced.unmatched.remove(&announcement.id).expect("a message is matched once");
        self.waves.caused += 1;
        self.advance_pull(cargo, Some(announcement));
    }

    /// Keeps the cargo, and gives what its message holds meanwhile.
    pub(super) fn announce(&mut self, cargo: Cargo, ty: &'static Type, count: usize) -> Value {
        self.announced.last_id += 1;
        self.announced.unmatched.insert(self.announced.last_id, cargo);
        self.insist(Announcement::stand_in(ty, count, self.announced.last_id))
    }

    /// Looks at only a few, so that a call is quick however many are on their way.
    #[inline]
    pub(super) fn advance_pulls(&mut self) {
        const MOST: usize = 16;
        for _ in 0..self.announced.pulled.len().min(MOST) {
            let Some((cargo, announcement)) = self.announced.pulled.pop_front() else { return };
            self.advance_pull(cargo, announcement);
        }
    }

    fn advance_pull(&mut self, mut cargo: Cargo, announcement: Option<Handle<Announcement>>) {
        let is_here = cargo.advance(&self.mpi, &mut self.intake.types);
        if !self.insist(is_here) {
            self.announced.pulled.push_back((cargo, announcement));
        } else if let Some(announcement) = announcement {
            announcement.fulfil(cargo.into_value());
            self.waves.seen += 1;
        }
    }
}
