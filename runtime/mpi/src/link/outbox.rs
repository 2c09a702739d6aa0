//! Sends frames and bodies, and keeps what they are sent from until MPI is done with it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use spmd_abi::ErrorCode;
use spmd_comm::transport::Payload;
use spmd_comm::{ContextId, Message, WorldRank};
use spmd_value::{Error, Result};

use super::frame::{FrameHeader, LONGEST, Packet, Region, pack};
use super::neighbors::Neighbors;
use crate::library::{Mpi, MpiRequest, pieces};

/// The largest tag that every library has.
const LAST_TAG: u16 = 32767;
/// Room for any packet and header.
const LONGEST_HEADERS: usize = 160;
/// With this many frames or transfers under way, a sender lets MPI catch up.
const CROWD: usize = 1024;
/// A message whose bodies have this many bytes is only announced. Libraries wait for the receiver from about here too.
const LARGE: usize = 64 << 10;
/// With this many transfers under way to one rank, messages are no longer announced: they would use up its tags.
const MOST_ANNOUNCED: usize = 4096;

#[derive(Default)]
pub struct Outbox {
    pub neighbors: Neighbors,
    /// The frames that the library is sending.
    frames: VecDeque<(MpiRequest, Vec<u8>)>,
    spare: Vec<Vec<u8>>,
    /// Where payloads are packed.
    scratch: Vec<u8>,
    transfers: VecDeque<Transfer>,
    /// How many transfers are of collectives, and how many are of announced messages.
    collectives: usize,
    announced: usize,
    /// Only for the ranks to which transfers are under way.
    peers: FxHashMap<WorldRank, TagPool>,
}

/// The bodies of one frame. They are sent synchronously, so that their tag is free once they are done.
struct Transfer {
    dest: WorldRank,
    tag: u16,
    /// The collective that they belong to.
    call: Option<(ContextId, u64)>,
    is_announced: bool,
    requests: Vec<MpiRequest>,
    /// What the requests read.
    _bodies: Vec<Region>,
}

#[derive(Default)]
struct TagPool {
    /// The highest tag that the rank has been sent, and those up to that which are free again.
    last_tag: u16,
    free_tags: Vec<u16>,
}

impl Outbox {
    pub fn new(neighbors: Neighbors) -> Outbox {
        Outbox { neighbors, ..Outbox::default() }
    }

    #[inline]
    pub fn send(&mut self, mpi: &Mpi, dest: WorldRank, packet: &Packet, payloads: &[Payload]) -> Result<()> {
        let (apart, bodies) = self.pack(payloads)?;
        self.dispatch(mpi, dest, packet, apart, bodies)
    }

    #[inline]
    pub fn send_message(&mut self, mpi: &Mpi, dest: WorldRank, message: Message) -> Result<()> {
        let (count, Message { envelope, value }) = (message.count(), message);
        let ty = value.ty();
        let (apart, bodies) = self.pack(&[Payload::Value(value)])?;
        let is_large = bodies.iter().map(|body| body.bytes.len()).sum::<usize>() >= LARGE;
        let packet = if is_large && self.peers.get(&dest).map_or(0, TagPool::tags_in_use) < MOST_ANNOUNCED {
            Packet::Announcement(envelope, ty, count)
        } else {
            Packet::Message(envelope)
        };
        self.dispatch(mpi, dest, &packet, apart, bodies)
    }

    /// Sends bare bytes, to a receiver that knows where they go.
    pub fn send_region(&mut self, mpi: &Mpi, dest: WorldRank, packet: &Packet, region: Region) -> Result<()> {
        self.scratch.clear();
        self.dispatch(mpi, dest, packet, Some(region.bytes.len()), vec![region])
    }

    /// Lets go of some of what has been sent, and says how many transfers of collectives were among it.
    #[inline]
    pub fn reap(&mut self, mpi: &Mpi) -> u64 {
        self.neighbors.catch_up();
        self.reap_frames(mpi);
        if self.transfers.is_empty() { 0 } else { self.reap_transfers(mpi) }
    }

    pub fn is_empty(&self) -> bool {
        self.frames.is_empty() && self.transfers.is_empty() && self.neighbors.held() == 0
    }

    /// Counts only what the receivers take whatever their programs are doing, so it passes.
    pub fn is_crowded(&self) -> bool {
        self.frames.len() + self.neighbors.held() + self.transfers.len() - self.collectives - self.announced
            >= CROWD
    }

    /// Whether some of this collective has yet to leave: its bodies, or frames that only a pump sends.
    pub fn is_delivering(&self, call: (ContextId, u64)) -> bool {
        self.transfers.iter().any(|transfer| transfer.call == Some(call))
            || self.neighbors.holds_part_of(call)
    }

    /// Whether any collective [is delivering](Self::is_delivering), as far as a glance tells.
    #[inline]
    pub fn may_be_delivering(&self) -> bool {
        self.collectives + self.neighbors.held() > 0
    }

    /// Leaves in `scratch` what goes in the frame. Gives the bodies, and the length of the first if it has the payloads.
    #[inline]
    fn pack(&mut self, payloads: &[Payload]) -> Result<(Option<usize>, Vec<Region>)> {
        let (mut bodies, mut apart) = (Vec::new(), None);
        self.scratch.clear();
        pack(payloads, &mut self.scratch, &mut bodies)?;
        if self.scratch.len() > LONGEST - LONGEST_HEADERS {
            apart = Some(self.scratch.len());
            bodies.insert(0, Region::copy_of(&std::mem::take(&mut self.scratch))?);
        }
        Ok((apart, bodies))
    }

    #[inline]
    fn dispatch(
        &mut self,
        mpi: &Mpi,
        dest: WorldRank,
        packet: &Packet,
        apart: Option<usize>,
        bodies: Vec<Region>,
    ) -> Result<()> {
        let tag = if bodies.is_empty() { 0 } else { self.peers.entry(dest).or_default().take_tag()? };
        let mut frame = self.spare.pop().unwrap_or_else(|| vec![0; LONGEST]);
        let header = FrameHeader { sender: mpi.rank, tag, apart };
        let start = postcard::to_slice(&(packet, header), &mut frame[..LONGEST_HEADERS])
            .expect("a packet is short")
            .len();
        let end = start + self.scratch.len();
        frame[start..end].copy_from_slice(&self.scratch);
        if self.neighbors.send(dest, &frame[..end], packet.call()) {
            self.spare.push(frame);
        } else {
            // SAFETY: the frame is kept, untouched, for as long as the request is.
            let request = unsafe { mpi.send(&frame[..end], dest, 0, false) };
            self.frames.push_back((request, frame));
        }
        if tag != 0 {
            self.transfer(mpi, dest, packet, tag, bodies);
        }
        Ok(())
    }

    fn transfer(&mut self, mpi: &Mpi, dest: WorldRank, packet: &Packet, tag: u16, bodies: Vec<Region>) {
        let mut requests = Vec::new();
        for body in &bodies {
            // SAFETY: the transfer keeps a reference to the array, so whoever writes it makes a copy.
            let send = |piece| unsafe { mpi.send(body.memory(piece), dest, tag, true) };
            requests.extend(pieces(body.bytes.clone()).map(send));
        }
        let (call, is_announced) = (packet.call(), matches!(packet, Packet::Announcement(..)));
        self.collectives += usize::from(call.is_some());
        self.announced += usize::from(is_announced);
        self.transfers.push_back(Transfer { dest, tag, call, is_announced, requests, _bodies: bodies });
    }

    #[inline]
    fn reap_frames(&mut self, mpi: &Mpi) {
        while let Some((_, frame)) = self.frames.pop_front_if(|(request, _)| mpi.is_done(request)) {
            self.spare.push(frame);
        }
    }

    /// Stops at the first that is not done, and starts after it the next time, so a call is quick however many wait.
    fn reap_transfers(&mut self, mpi: &Mpi) -> u64 {
        let mut collectives = 0;
        while let Some(mut transfer) = self.transfers.pop_front() {
            if !mpi.are_done(&mut transfer.requests) {
                self.transfers.push_back(transfer);
                break;
            }
            collectives += usize::from(transfer.call.is_some());
            self.announced -= usize::from(transfer.is_announced);
            let peer = self.peers.get_mut(&transfer.dest).expect("a transfer has a peer");
            peer.free_tags.push(transfer.tag);
            if peer.tags_in_use() == 0 {
                self.peers.remove(&transfer.dest);
            }
        }
        self.collectives -= collectives;
        collectives as u64
    }
}

impl TagPool {
    fn tags_in_use(&self) -> usize {
        usize::from(self.last_tag) - self.free_tags.len()
    }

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
