//! Keeps the steps of collectives from when they arrive until their collective takes them.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use spmd_comm::transport::{Failure, Outcome};
use spmd_comm::{Context, WorldRank};

use super::Link;
use super::frame::{Address, Head, Load, Region};
use super::intake::Cargo;

type Key = (Address, WorldRank);

#[derive(Default)]
pub struct Parcels {
    /// One that is all here, with its digest. Most are taken before the next arrives, and need no table.
    front: Option<(Key, u64, Load)>,
    all: FxHashMap<Key, Parcel>,
    /// Those whose bodies are on their way. They stay here, where they are safe, even if their collective is given up.
    claimed: VecDeque<Key>,
    /// The collectives for which something has arrived, while `is_watched`.
    pub stirred: Vec<(Context, u64)>,
    pub is_watched: bool,
}

struct Parcel {
    digest: u64,
    cargo: Cargo,
    is_claimed: bool,
}

/// The phases from this one on carry bare bytes.
pub const BARE: u8 = 128;

impl Parcels {
    #[inline(always)]
    pub fn store(&mut self, key: Key, digest: u64, cargo: Cargo) {
        match cargo {
            Cargo::Here(load) if self.front.is_none() => self.front = Some((key, digest, load)),
            cargo => _ = self.all.insert(key, Parcel { digest, cargo, is_claimed: false }),
        }
        self.stir(key);
    }

    /// The collectives that others are in or have been in, and that this rank has not finished with them.
    pub fn calls(&self) -> impl Iterator<Item = (Context, u64)> {
        self.all
            .keys()
            .chain(self.front.iter().map(|(key, ..)| key))
            .map(|(address, _)| (address.context, address.sequence))
    }

    pub fn are_moving(&self) -> bool {
        !self.claimed.is_empty()
    }

    #[inline]
    fn stir(&mut self, (address, _): Key) {
        if self.is_watched {
            self.stirred.push((address.context, address.sequence));
        }
    }
}

impl Link {
    /// Sends bare bytes, in a phase that is [`BARE`].
    pub fn send_region(&mut self, dest: WorldRank, address: Address, digest: u64, region: Region) {
        self.waves.caused += 1;
        self.sync_exposed();
        let sent = self.outbox.send_region(&self.mpi, dest, &Head::Parcel { address, digest }, region);
        self.insist(sent);
    }

    /// The parcel's load, once all of it is here. Bare bytes go to `region`.
    ///
    /// # Safety
    /// Nobody uses the region's bytes until this has given the load.
    #[inline(always)]
    pub unsafe fn take_parcel(
        &mut self,
        key: Key,
        digest: u64,
        region: Option<&Region>,
    ) -> Option<Outcome<Load>> {
        match self.parcels.front {
            Some((front, other, _)) if front == key && other != digest => Some(Err(Failure::Mismatch)),
            Some((front, ..)) if front == key => self.parcels.front.take().map(|(.., load)| Ok(load)),
            _ if self.parcels.all.is_empty() => None,
            // SAFETY: the caller's promise.
            _ => unsafe { self.take_from_table(key, digest, region) },
        }
    }

    /// # Safety
    /// As for [`take_parcel`](Self::take_parcel).
    unsafe fn take_from_table(
        &mut self,
        key: Key,
        digest: u64,
        region: Option<&Region>,
    ) -> Option<Outcome<Load>> {
        let Entry::Occupied(entry) = self.parcels.all.entry(key) else { return None };
        match entry.get() {
            parcel if parcel.digest != digest => return Some(Err(Failure::Mismatch)),
            Parcel { cargo: Cargo::Here(_), .. } => return Some(Ok(entry.remove().cargo.into_load())),
            Parcel { is_claimed: true, .. } => {}
            // SAFETY: the caller's promise.
            _ => unsafe { self.claim(key, region.cloned()) },
        }
        None
    }

    /// Takes the bodies that nobody has asked for, so that their senders are done with them.
    pub fn claim_all(&mut self) {
        let unclaimed = |parcel: &Parcel| !parcel.is_claimed && matches!(parcel.cargo, Cargo::Coming(_));
        let keys: Vec<_> =
            self.parcels.all.iter().filter(|(_, parcel)| unclaimed(parcel)).map(|(key, _)| *key).collect();
        // SAFETY: there is no region.
        keys.into_iter().for_each(|key| unsafe { self.claim(key, None) });
    }

    /// They take turns, so that a call is quick however many are on their way.
    #[inline]
    pub(super) fn advance_parcels(&mut self) {
        const MOST: usize = 16;
        for _ in 0..self.parcels.claimed.len().min(MOST) {
            let Some(key) = self.parcels.claimed.pop_front() else { return };
            let parcel = self.parcels.all.get_mut(&key).expect("a claimed parcel stays until it is here");
            let is_here = parcel.cargo.advance(&self.mpi, &mut self.intake.types);
            if self.insist(is_here) {
                self.parcels.stir(key);
                self.waves.seen += 1;
            } else {
                self.parcels.claimed.push_back(key);
            }
        }
    }

    /// # Safety
    /// Nobody uses the region's bytes until the parcel is here.
    unsafe fn claim(&mut self, key: Key, region: Option<Region>) {
        let parcel = self.parcels.all.get_mut(&key).expect("the parcel has arrived");
        parcel.is_claimed = true;
        if key.0.phase >= BARE {
            // SAFETY: the caller's promise.
            let placed = unsafe { parcel.cargo.place(&self.mpi, region) };
            self.insist(placed);
        }
        self.parcels.claimed.push_back(key);
        // The end of the transfer is an event for each side.
        self.waves.caused += 2;
    }
}
