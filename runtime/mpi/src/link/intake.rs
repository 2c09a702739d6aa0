//! Receives frames, and the bodies that they announce.

use std::collections::VecDeque;

use spmd_comm::WorldRank;
use spmd_value::{Array, Result, Shape, Value, descriptors};

use super::frame::{FrameHeader, LONGEST, Packet, Payloads, Region, Types, damaged, unpack};
use super::ring::RingReader;
use crate::library::{Mpi, MpiRequest, pieces};

/// How many receives for frames are kept posted. A longer burst waits in the library.
const SLOTS: usize = 8;
/// Where the library has little or nothing to bring, one look in so many still goes to it. It may have frames that
/// a busy ring must not starve, and acknowledgements to send for bodies that are here.
const STRIDE: u32 = 64;

type FrameBuffer = Box<[u8]>;
/// A frame, and who sent it.
type Arrival = (WorldRank, Packet, Inbound);

pub struct Intake {
    ring: Option<RingReader>,
    /// Whether all frames come through the ring.
    is_ring_only: bool,
    /// The looks that are left before the library's turn.
    countdown: u32,
    /// They match in this order, so taking only the first keeps each sender's frames in order.
    posted: VecDeque<(MpiRequest, FrameBuffer)>,
    /// Posted again when there is time, and not while a rank waits for what came in them.
    used: Vec<FrameBuffer>,
    pub types: Types,
}

/// A frame's payloads, which may still be arriving.
pub enum Inbound {
    Complete(Payloads),
    Partial(Box<Reception>),
}

/// Payloads that have bodies.
pub struct Reception {
    header: FrameHeader,
    stage: ReceptionStage,
    requests: Vec<MpiRequest>,
    /// What the requests write.
    regions: Vec<Region>,
}

enum ReceptionStage {
    /// Nothing is posted. The bytes are those that followed the header.
    Announced(Vec<u8>),
    /// The first body is on its way, and has the packed payloads.
    Packed,
    /// The last bodies are on their way.
    Filling(Payloads),
}

impl Intake {
    pub fn new(ring: Option<RingReader>, all_share: bool) -> Intake {
        Intake {
            is_ring_only: all_share && ring.is_some(),
            ring,
            countdown: 0,
            posted: VecDeque::new(),
            used: vec![vec![0; LONGEST].into(); SLOTS],
            types: Types::default(),
        }
    }

    /// The next frame, if one has arrived.
    #[inline(always)]
    pub fn next(&mut self, mpi: &Mpi) -> Result<Option<Arrival>> {
        if self.countdown == 0 {
            self.countdown = STRIDE;
            if let Some(arrival) = self.next_from_library(mpi)? {
                return Ok(Some(arrival));
            }
        }
        self.countdown -= 1;
        match self.ring.as_mut().and_then(|ring| ring.take(|frame| open(frame, &mut self.types))) {
            Some(arrival) => arrival.map(Some),
            None if self.is_ring_only => Ok(None),
            None => self.next_from_library(mpi),
        }
    }

    /// Makes the next look the library's turn.
    pub fn remember_library(&mut self) {
        self.countdown = 0;
    }

    /// No frame is on its way.
    pub fn close(&mut self, mpi: &Mpi) {
        self.ring = None;
        self.posted.drain(..).for_each(|(request, _slot)| mpi.cancel(request));
    }

    fn next_from_library(&mut self, mpi: &Mpi) -> Result<Option<Arrival>> {
        if self.posted.is_empty() {
            self.post(mpi);
        }
        let Some((_, slot)) = self.posted.pop_front_if(|(request, _)| mpi.is_done(request)) else {
            self.post(mpi);
            return Ok(None);
        };
        let arrival = open(&slot, &mut self.types);
        self.used.push(slot);
        arrival.map(Some)
    }

    #[inline]
    fn post(&mut self, mpi: &Mpi) {
        while let Some(mut slot) = self.used.pop() {
            // SAFETY: the slot is kept, untouched, for as long as the request is.
            self.posted.push_back((unsafe { mpi.receive(&mut *slot, None, 0) }, slot));
        }
    }
}

impl Inbound {
    /// Posts the receives that can be posted, and says whether the payloads are complete. They must not be dropped before.
    pub fn advance(&mut self, mpi: &Mpi, types: &mut Types) -> Result<bool> {
        while let Inbound::Partial(reception) = self {
            if !mpi.are_done(&mut reception.requests) {
                return Ok(false);
            }
            let (filled, mut bodies) = (std::mem::take(&mut reception.regions), Vec::new());
            reception.stage = match (&mut reception.stage, reception.header.apart) {
                (ReceptionStage::Announced(_), Some(length)) => {
                    bodies.push(blank(length)?);
                    ReceptionStage::Packed
                }
                (ReceptionStage::Announced(packed), None) => {
                    ReceptionStage::Filling(unpack(packed, types, &mut bodies)?)
                }
                (ReceptionStage::Packed, _) => ReceptionStage::Filling(unpack(
                    filled[0].array.as_bytes().unwrap_or_default(),
                    types,
                    &mut bodies,
                )?),
                (ReceptionStage::Filling(payloads), _) => {
                    *self = Inbound::Complete(std::mem::take(payloads));
                    break;
                }
            };
            // SAFETY: the arrays are new, and nobody sees them before they are filled.
            unsafe { reception.fill(mpi, bodies) };
        }
        Ok(true)
    }

    /// Has bare bytes arrive in `region`, or where there is none in memory that is then dropped.
    ///
    /// # Safety
    /// Nobody uses the region's bytes until the payloads are complete.
    pub unsafe fn place(&mut self, mpi: &Mpi, region: Option<Region>) -> Result<()> {
        let Inbound::Partial(reception) = self else { return Err(damaged()) };
        let length = reception.header.apart.ok_or_else(damaged)?;
        let region = region.map_or_else(|| blank(length), Ok)?;
        if region.bytes.len() != length {
            return Err(damaged());
        }
        reception.stage = ReceptionStage::Filling(Payloads::new());
        // SAFETY: the caller's promise.
        unsafe { reception.fill(mpi, vec![region]) };
        Ok(())
    }

    /// The payloads are complete, and are one value.
    #[inline(always)]
    pub fn into_value(self) -> Value {
        self.into_payloads().pop().unwrap_or_default().into_value()
    }

    /// The payloads are complete.
    #[inline(always)]
    pub fn into_payloads(self) -> Payloads {
        let Inbound::Complete(payloads) = self else { unreachable!("the payloads have arrived") };
        payloads
    }
}

impl Reception {
    /// # Safety
    /// Nobody uses the regions' bytes until the requests are done.
    unsafe fn fill(&mut self, mpi: &Mpi, regions: Vec<Region>) {
        let FrameHeader { sender, tag, .. } = self.header;
        for region in &regions {
            // SAFETY: the caller's promise, and the regions are kept for as long as the requests are.
            let receive = |piece| unsafe { mpi.receive(region.memory(piece), Some(sender), tag) };
            self.requests.extend(pieces(region.bytes.clone()).map(receive));
        }
        self.regions = regions;
    }
}

/// Other bytes may follow the frame's.
#[inline(always)]
fn open(frame: &[u8], types: &mut Types) -> Result<Arrival> {
    let ((packet, header), rest) =
        postcard::take_from_bytes::<(Packet, FrameHeader)>(frame).map_err(|_| damaged())?;
    let inbound = if header.tag == 0 {
        Inbound::Complete(unpack(rest, types, &mut Vec::new())?)
    } else {
        let stage =
            ReceptionStage::Announced(if header.apart.is_some() { Vec::new() } else { rest.to_vec() });
        Inbound::Partial(Box::new(Reception { header, stage, requests: Vec::new(), regions: Vec::new() }))
    };
    Ok((header.sender, packet, inbound))
}

fn blank(length: usize) -> Result<Region> {
    // SAFETY: a body fills it before it is read.
    let array =
        unsafe { Array::uninitialised(descriptors::array(descriptors::byte(), 1), Shape::new(&[length])?)? };
    Ok(Region { array, bytes: 0..length })
}
