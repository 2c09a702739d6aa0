//! Leaves the bodies of a large message with its sender until a receive has matched it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use spmd_abi::Type;
use spmd_comm::{Announcement, WorldRank};
use spmd_value::{Handle, Value};

use super::Link;
use crate::wire::Inbound;

#[derive(Default)]
pub struct Announced {
    /// By their announcements' ids. No receive is posted for them.
    unmatched: FxHashMap<u64, Pull>,
    /// Those whose bodies are on their way.
    pulled: VecDeque<Pull>,
    last_id: u64,
}

struct Pull {
    inbound: Inbound,
    receiver: WorldRank,
    /// There is none until the message is matched.
    announcement: Option<Handle<Announcement>>,
}

impl Announced {
    pub fn are_moving(&self) -> bool {
        !self.pulled.is_empty()
    }

    /// Takes the bodies that no receive has matched, so that their senders are done with them.
    pub fn discard_unmatched(&mut self) {
        self.pulled.extend(self.unmatched.drain().map(|(_, pull)| pull));
    }
}

impl Link {
    pub fn pull(&mut self, announcement: Handle<Announcement>) {
        let pull = self.announced.unmatched.remove(&announcement.id).expect("a message is matched once");
        self.waves.caused += 1;
        self.advance_pull(Pull { announcement: Some(announcement), ..pull });
    }

    /// Keeps the payloads that are yet to be pulled, and gives what their message holds meanwhile.
    pub(super) fn announce(
        &mut self,
        inbound: Inbound,
        receiver: WorldRank,
        ty: &'static Type,
        count: usize,
    ) -> Value {
        self.announced.last_id += 1;
        self.announced
            .unmatched
            .insert(self.announced.last_id, Pull { inbound, receiver, announcement: None });
        self.or_abort(Announcement::stand_in(ty, count, self.announced.last_id))
    }

    /// Looks at only a few, so that a call is quick however many are on their way.
    #[inline]
    pub(super) fn advance_pulls(&mut self) {
        const MOST: usize = 16;
        for _ in 0..self.announced.pulled.len().min(MOST) {
            let Some(pull) = self.announced.pulled.pop_front() else { return };
            self.advance_pull(pull);
        }
    }

    fn advance_pull(&mut self, mut pull: Pull) {
        if !self.advance(&mut pull.inbound) {
            self.announced.pulled.push_back(pull);
        } else if let Some(announcement) = pull.announcement {
            announcement.fulfil(pull.inbound.into_value());
            self.waves.seen += 1;
            self.wake(pull.receiver);
        }
    }
}
