//! Sends frames and bodies, and keeps what they are sent from until the library is done with it.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::task::{Poll, Waker};

use rustc_hash::FxHashMap;
use spmd_abi::ErrorCode;
use spmd_comm::transport::Payload;
use spmd_comm::{Message, WorldRank};
use spmd_value::{Error, Result};

use super::frame::{APART, BARE, FrameHeader, LONGEST, PACKED, Region, pack};
use super::{CallId, Packet};
use crate::library::{Mpi, MpiRequest, pieces};
use crate::placement::MpiRank;

/// The largest tag that every library has.
const LAST_TAG: u16 = 32767;
/// Room for a header and any packet.
const LONGEST_HEADERS: usize = 192;
/// With this many frames or transfers under way, a sender lets the library catch up.
const CROWD: usize = 1024;
/// A message whose bodies have this many bytes is only announced. Libraries wait for the receiver from about here too.
const LARGE: usize = 64 << 10;
/// With this many transfers under way to one process, messages are no longer announced: they would use up its tags.
const MOST_ANNOUNCED: usize = 4096;
/// How many buffers of sent frames are kept for later ones.
const MOST_SPARE: usize = 64;

#[derive(Default)]
pub struct Outbox {
    /// Goes into each frame's header.
    pub clock: u64,
    /// The frames that the library is sending.
    frames: VecDeque<(MpiRequest, Vec<u8>)>,
    spare: Vec<Vec<u8>>,
    /// What follows the packet in the next frame, in which form, and the bodies.
    rest: Vec<u8>,
    form: u16,
    bodies: Vec<Region>,
    transfers: VecDeque<BodyTransfer>,
    /// How many transfers wait for their receiver to be in a collective or to match a message.
    patient: usize,
    /// For each collective that has any: how many transfers, and who waits for them.
    deliveries: FxHashMap<CallId, (usize, Option<Waker>)>,
    /// Only for the processes to which transfers are under way.
    peers: FxHashMap<MpiRank, TagPool>,
}

/// The bodies of one frame. They are sent synchronously, so that their tag is free once they are done.
struct BodyTransfer {
    dest: MpiRank,
    tag: u16,
    /// The collective that they belong to.
    call: Option<CallId>,
    is_patient: bool,
    requests: Vec<MpiRequest>,
    /// What the requests read.
    _bodies: Vec<Region>,
}

#[derive(Default)]
struct TagPool {
    /// The highest tag that the process has been sent, and those up to that which are free again.
    last_tag: u16,
    free_tags: Vec<u16>,
}

impl Outbox {
    #[inline]
    pub fn send<'a>(
        &mut self,
        mpi: &Mpi,
        dest: MpiRank,
        packet: &Packet,
        payloads: impl ExactSizeIterator<Item = &'a Payload>,
    ) -> Result<()> {
        self.pack(payloads)?;
        self.dispatch(mpi, dest, packet)
    }

    #[inline]
    pub fn send_message(
        &mut self,
        mpi: &Mpi,
        dest: MpiRank,
        receiver: WorldRank,
        message: Message,
    ) -> Result<()> {
        let (count, Message { envelope, value }) = (message.count(), message);
        let ty = value.ty();
        self.pack([&Payload::Value(value)].into_iter())?;
        let is_large = self.bodies.iter().map(|body| body.bytes.len()).sum::<usize>() >= LARGE;
        let packet = if is_large && self.peers.get(&dest).map_or(0, TagPool::tags_in_use) < MOST_ANNOUNCED {
            Packet::Announcement(receiver, envelope, ty, count)
        } else {
            Packet::Message(receiver, envelope)
        };
        self.dispatch(mpi, dest, &packet)
    }

    /// Sends one or more regions of one length as bare bytes.
    pub fn send_regions(
        &mut self,
        mpi: &Mpi,
        dest: MpiRank,
        packet: &Packet,
        regions: Vec<Region>,
    ) -> Result<()> {
        self.set_lengths(BARE, regions[0].bytes.len(), regions.len());
        self.bodies = regions;
        self.dispatch(mpi, dest, packet)
    }

    /// Lets go of some of what has been sent, and says how many transfers of collectives were among it.
    #[inline]
    pub fn reap(&mut self, mpi: &Mpi) -> u64 {
        self.reap_frames(mpi);
        if self.transfers.is_empty() { 0 } else { self.reap_transfers(mpi) }
    }

    pub fn is_empty(&self) -> bool {
        self.frames.is_empty() && self.transfers.is_empty()
    }

    /// Counts only what the receivers take whatever their programs are doing, so it passes.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.frames.len() + self.transfers.len() - self.patient >= CROWD
    }

    /// Whether any collective has bodies that are yet to leave.
    #[inline]
    pub fn is_delivering(&self) -> bool {
        !self.deliveries.is_empty()
    }

    /// Ready once this one has none.
    pub fn poll_delivery(&mut self, call: CallId, waker: &Waker) -> Poll<()> {
        let Some((_, waiter)) = self.deliveries.get_mut(&call) else { return Poll::Ready(()) };
        *waiter = Some(waker.clone());
        Poll::Pending
    }

    #[inline(always)]
    fn pack<'a>(&mut self, payloads: impl ExactSizeIterator<Item = &'a Payload>) -> Result<()> {
        self.rest.clear();
        self.form = PACKED;
        pack(payloads, &mut self.rest, &mut self.bodies)?;
        if self.rest.len() > LONGEST - LONGEST_HEADERS {
            let packed = Region::copy_of(&std::mem::take(&mut self.rest))?;
            self.set_lengths(APART, packed.bytes.len(), 1);
            self.bodies.insert(0, packed);
        }
        Ok(())
    }

    fn set_lengths(&mut self, form: u16, length: usize, count: usize) {
        self.rest.clear();
        self.rest.extend([length, count].into_iter().flat_map(usize::to_ne_bytes));
        self.form = form;
    }

    fn dispatch(&mut self, mpi: &Mpi, dest: MpiRank, packet: &Packet) -> Result<()> {
        let tag = if self.bodies.is_empty() { 0 } else { self.peers.entry(dest).or_default().take_tag()? };
        let mut frame = self.spare.pop().unwrap_or_default();
        frame.resize(frame.len().max(LONGEST_HEADERS + self.rest.len()), 0);
        let header = FrameHeader { clock: self.clock, sender: mpi.process, tag, form: self.form };
        let start = postcard::to_slice(&(header, packet), &mut frame).expect("a packet is short").len();
        let end = start + self.rest.len();
        frame[start..end].copy_from_slice(&self.rest);
        // SAFETY: the frame is kept, untouched, for as long as the request is.
        let request = unsafe { mpi.send(&frame[..end], dest, 0, false) };
        self.frames.push_back((request, frame));
        if tag != 0 {
            self.transfer(mpi, dest, packet, tag);
        }
        if self.frames.len() == 1 || self.frames.len().is_multiple_of(MOST_SPARE / 2) {
            self.reap_frames(mpi);
        }
        Ok(())
    }

    fn transfer(&mut self, mpi: &Mpi, dest: MpiRank, packet: &Packet, tag: u16) {
        let (bodies, mut requests) = (std::mem::take(&mut self.bodies), Vec::new());
        for body in &bodies {
            // SAFETY: the transfer keeps a reference to the array, so whoever writes it makes a copy.
            let send = |piece| unsafe { mpi.send(body.memory(piece), dest, tag, true) };
            requests.extend(pieces(body.bytes.clone()).map(send));
        }
        let call = if let Packet::Step(step) = packet { Some(step.phase.call) } else { None };
        call.into_iter().for_each(|call| self.deliveries.entry(call).or_default().0 += 1);
        let is_patient = matches!(packet, Packet::Step(_) | Packet::Announcement(..));
        self.patient += usize::from(is_patient);
        self.transfers.push_back(BodyTransfer { dest, tag, call, is_patient, requests, _bodies: bodies });
    }

    #[inline]
    fn reap_frames(&mut self, mpi: &Mpi) {
        while let Some((_, frame)) = self.frames.pop_front_if(|(request, _)| mpi.is_done(request)) {
            if self.spare.len() < MOST_SPARE {
                self.spare.push(frame);
            }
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
            let BodyTransfer { dest, tag, call, is_patient, .. } = transfer;
            // Whoever is woken is to find its arrays unshared.
            drop(transfer);
            self.patient -= usize::from(is_patient);
            let peer = self.peers.get_mut(&dest).expect("a transfer has a peer");
            peer.free_tags.push(tag);
            if peer.tags_in_use() == 0 {
                self.peers.remove(&dest);
            }
            if let Some(Entry::Occupied(mut delivery)) = call.map(|call| self.deliveries.entry(call)) {
                collectives += 1;
                delivery.get_mut().0 -= 1;
                if delivery.get().0 == 0 {
                    delivery.remove().1.into_iter().for_each(Waker::wake);
                }
            }
        }
        collectives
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
                format!("more than {LAST_TAG} collectives with large values wait for one other process");
            return Err(
                Error::new(ErrorCode::OutOfMemory, message).with_help("wait for some before starting more")
            );
        }
        self.last_tag += 1;
        Ok(self.last_tag)
    }
}
