//! Sends frames and bodies, and keeps what they are sent from until MPI is done with it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use spmd_abi::ErrorCode;
use spmd_comm::transport::Payload;
use spmd_comm::{Context, WorldRank};
use spmd_value::{Error, Result};

use super::frame::{Head, LONGEST, Manifest, Region, pack};
use super::neighbors::Neighbors;
use crate::library::{Mpi, Request, pieces};

/// The largest tag that every library has.
const LAST_TAG: u16 = 32767;
/// Room for any head and manifest.
const LONGEST_HEAD: usize = 160;
/// With this many frames or transfers under way, a sender lets MPI catch up.
const CROWD: usize = 1024;

#[derive(Default)]
pub struct Outbox {
    pub neighbors: Neighbors,
    /// Those that the library is sending.
    frames: VecDeque<(Request, Vec<u8>)>,
    spare: Vec<Vec<u8>>,
    /// Where a load is packed.
    scratch: Vec<u8>,
    transfers: VecDeque<Transfer>,
    /// How many of them are parcels.
    parcels: usize,
    /// Only for those to whom transfers are under way.
    peers: FxHashMap<WorldRank, Peer>,
}

/// The bodies of one frame. They are sent synchronously, so that their tag is free once they are done.
struct Transfer {
    dest: WorldRank,
    tag: u16,
    /// The collective that they belong to.
    call: Option<(Context, u64)>,
    requests: Vec<Request>,
    bodies: Vec<Region>,
}

#[derive(Default)]
struct Peer {
    /// The highest tag that it has been sent, and those up to that which are free again.
    last_tag: u16,
    free_tags: Vec<u16>,
    bytes: usize,
}

impl Outbox {
    pub fn new(neighbors: Neighbors) -> Outbox {
        Outbox { neighbors, ..Outbox::default() }
    }

    #[inline]
    pub fn send(&mut self, mpi: &Mpi, dest: WorldRank, head: &Head, load: &[Payload]) -> Result<()> {
        let (mut bodies, mut apart) = (Vec::new(), None);
        self.scratch.clear();
        pack(load, &mut self.scratch, &mut bodies)?;
        if self.scratch.len() > LONGEST - LONGEST_HEAD {
            apart = Some(self.scratch.len());
            bodies.insert(0, Region::copy_of(&std::mem::take(&mut self.scratch))?);
        }
        self.dispatch(mpi, dest, head, apart, bodies)
    }

    /// Sends bare bytes, to a receiver that knows where they go.
    pub fn send_region(&mut self, mpi: &Mpi, dest: WorldRank, head: &Head, region: Region) -> Result<()> {
        self.scratch.clear();
        self.dispatch(mpi, dest, head, Some(region.bytes.len()), vec![region])
    }

    /// Lets go of some of what has been sent, and says how many parcels were among it.
    #[inline]
    pub fn reap(&mut self, mpi: &Mpi) -> u64 {
        self.neighbors.catch_up();
        self.reap_frames(mpi);
        if self.transfers.is_empty() { 0 } else { self.reap_transfers(mpi) }
    }

    pub fn is_empty(&self) -> bool {
        self.frames.is_empty() && self.transfers.is_empty() && self.neighbors.held() == 0
    }

    /// It counts only what the receivers take whatever their programs are doing, so it passes.
    pub fn is_crowded(&self) -> bool {
        self.frames.len() + self.neighbors.held() + self.transfers.len() - self.parcels >= CROWD
    }

    /// Whether some of this collective has yet to leave: its bodies, or frames that only a pump sends.
    pub fn is_delivering(&self, call: (Context, u64)) -> bool {
        self.transfers.iter().any(|transfer| transfer.call == Some(call))
            || self.neighbors.holds_part_of(call)
    }

    /// Whether any collective [is delivering](Self::is_delivering), as far as a glance tells.
    #[inline]
    pub fn may_be_delivering(&self) -> bool {
        self.parcels + self.neighbors.held() > 0
    }

    /// The bytes of the bodies on their way to `dest`.
    pub fn bytes_for(&self, dest: WorldRank) -> usize {
        self.peers.get(&dest).map_or(0, |peer| peer.bytes)
    }

    #[inline]
    fn dispatch(
        &mut self,
        mpi: &Mpi,
        dest: WorldRank,
        head: &Head,
        apart: Option<usize>,
        bodies: Vec<Region>,
    ) -> Result<()> {
        let tag = if bodies.is_empty() { 0 } else { self.peers.entry(dest).or_default().take_tag()? };
        let mut frame = self.spare.pop().unwrap_or_else(|| vec![0; LONGEST]);
        let manifest = Manifest { sender: mpi.rank, tag, apart };
        let start =
            postcard::to_slice(&(head, manifest), &mut frame[..LONGEST_HEAD]).expect("a head is short").len();
        let end = start + self.scratch.len();
        frame[start..end].copy_from_slice(&self.scratch);
        if self.neighbors.send(dest, &frame[..end], head.call()) {
            self.spare.push(frame);
        } else {
            // SAFETY: the frame is kept, untouched, for as long as the request is.
            let request = unsafe { mpi.send(&frame[..end], dest, 0, false) };
            self.frames.push_back((request, frame));
        }
        if tag != 0 {
            self.transfer(mpi, dest, head, tag, bodies);
        }
        Ok(())
    }

    fn transfer(&mut self, mpi: &Mpi, dest: WorldRank, head: &Head, tag: u16, bodies: Vec<Region>) {
        let mut requests = Vec::new();
        for body in &bodies {
            // SAFETY: the transfer keeps a reference to the array, so whoever writes it makes a copy.
            let send = |piece| unsafe { mpi.send(body.memory(piece), dest, tag, true) };
            requests.extend(pieces(body.bytes.clone()).map(send));
        }
        let call = head.call();
        let transfer = Transfer { dest, tag, call, requests, bodies };
        self.parcels += usize::from(call.is_some());
        self.peers.entry(dest).or_default().bytes += transfer.bytes();
        self.transfers.push_back(transfer);
    }

    #[inline]
    fn reap_frames(&mut self, mpi: &Mpi) {
        while let Some((_, frame)) = self.frames.pop_front_if(|(request, _)| mpi.is_done(request)) {
            self.spare.push(frame);
        }
    }

    /// Stops at the first that is not done, and starts after it the next time, so a call is quick however many wait.
    fn reap_transfers(&mut self, mpi: &Mpi) -> u64 {
        let mut parcels = 0;
        while let Some(mut transfer) = self.transfers.pop_front() {
            if !mpi.are_done(&mut transfer.requests) {
                self.transfers.push_back(transfer);
                break;
            }
            parcels += usize::from(transfer.call.is_some());
            let peer = self.peers.get_mut(&transfer.dest).expect("a transfer has a peer");
            peer.bytes -= transfer.bytes();
            peer.free_tags.push(transfer.tag);
            if peer.free_tags.len() == peer.last_tag.into() {
                self.peers.remove(&transfer.dest);
            }
        }
        self.parcels -= parcels;
        parcels as u64
    }
}

impl Transfer {
    fn bytes(&self) -> usize {
        self.bodies.iter().map(|body| body.bytes.len()).sum()
    }
}

impl Peer {
    fn take_tag(&mut self) -> Result<u16> {
        if let Some(tag) = self.free_tags.pop() {
            return Ok(tag);
        }
        if self.last_tag == LAST_TAG {
            let message =
                format!("more than {LAST_TAG} collectives with large values wait for one other rank");
            return Err(
                Error::new(ErrorCode::OutOfMemory, message).with_help("wait for some before starting more")
            );
        }
        self.last_tag += 1;
        Ok(self.last_tag)
    }
}
