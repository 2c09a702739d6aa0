//! Receives frames, and the bodies that they announce.

use std::collections::VecDeque;

use spmd_comm::transport::Payloads;
use spmd_value::{Array, Result, Shape, Value, descriptors};

use super::Packet;
use super::frame::{APART, BARE, FrameHeader, LONGEST, Region, Types, damaged, take, unpack};
use crate::library::{Mpi, MpiRequest, pieces};

/// How many receives for frames are kept posted. A longer burst waits in the library.
const SLOTS: usize = 16;

type FrameBuffer = Box<[u8]>;

pub struct Intake {
    /// They match in this order, so taking only the first keeps each sender's frames in order.
    posted: VecDeque<(MpiRequest, FrameBuffer)>,
    /// Posted again when there is time, and not while a rank waits for what came in them.
    used: Vec<FrameBuffer>,
    types: Types,
}

pub struct Arrival {
    pub header: FrameHeader,
    pub packet: Packet,
    pub inbound: Inbound,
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
    /// Nothing is posted. The bytes are those that followed the packet.
    Announced(Vec<u8>),
    /// The first body is on its way, and has the packed payloads.
    Packed,
    /// The last bodies are on their way.
    Filling(Payloads),
}

impl Intake {
    pub fn new() -> Intake {
        Intake {
            posted: VecDeque::new(),
            used: vec![vec![0; LONGEST].into(); SLOTS],
            types: Types::default(),
        }
    }

    /// The next frame, if one has arrived.
    #[inline(always)]
    pub fn next(&mut self, mpi: &Mpi) -> Result<Option<Arrival>> {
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

    /// Posts the receives that can be posted, and says whether the payloads are complete. They must not be dropped before.
    /// Bare bytes that have not been [placed](Inbound::place) arrive in memory that is then dropped.
    pub fn advance(&mut self, mpi: &Mpi, inbound: &mut Inbound) -> Result<bool> {
        while let Inbound::Partial(reception) = inbound {
            if !mpi.are_done(&mut reception.requests) {
                return Ok(false);
            }
            let (filled, mut bodies) = (std::mem::take(&mut reception.regions), Vec::new());
            reception.stage = match (&mut reception.stage, reception.header.form) {
                (ReceptionStage::Announced(rest), APART) => {
                    bodies.push(blank(lengths(rest)?.0)?);
                    ReceptionStage::Packed
                }
                (ReceptionStage::Announced(rest), BARE) => {
                    let (length, count) = lengths(rest)?;
                    bodies = (0..count).map(|_| blank(length)).collect::<Result<_>>()?;
                    ReceptionStage::Filling(Payloads::new())
                }
                (ReceptionStage::Announced(packed), _) => {
                    ReceptionStage::Filling(unpack(packed, &mut self.types, &mut bodies)?)
                }
                (ReceptionStage::Packed, _) => {
                    let packed = filled[0].array.as_bytes().unwrap_or_default();
                    ReceptionStage::Filling(unpack(packed, &mut self.types, &mut bodies)?)
                }
                (ReceptionStage::Filling(payloads), _) => {
                    *inbound = Inbound::Complete(std::mem::take(payloads));
                    break;
                }
            };
            // SAFETY: the arrays are new, and nobody sees them before they are filled.
            unsafe { reception.fill(mpi, bodies) };
        }
        Ok(true)
    }

    /// No frame is on its way.
    pub fn close(&mut self, mpi: &Mpi) {
        self.posted.drain(..).for_each(|(request, _slot)| mpi.cancel(request));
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
    /// Has bare bytes arrive in these regions.
    ///
    /// # Safety
    /// Nobody uses the regions' bytes until the payloads are complete.
    pub unsafe fn place(&mut self, mpi: &Mpi, regions: &[Region]) -> Result<()> {
        let Inbound::Partial(reception) = self else { return Err(damaged()) };
        let (ReceptionStage::Announced(rest), BARE) = (&reception.stage, reception.header.form) else {
            return Err(damaged());
        };
        if lengths(rest)? != (regions[0].bytes.len(), regions.len()) {
            return Err(damaged());
        }
        reception.stage = ReceptionStage::Filling(Payloads::new());
        // SAFETY: the caller's promise.
        unsafe { reception.fill(mpi, regions.to_vec()) };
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
    let ((header, packet), rest) =
        postcard::take_from_bytes::<(FrameHeader, Packet)>(frame).map_err(|_| damaged())?;
    let inbound = if header.tag == 0 {
        Inbound::Complete(unpack(rest, types, &mut Vec::new())?)
    } else {
        let stage = ReceptionStage::Announced(rest.to_vec());
        Inbound::Partial(Box::new(Reception { header, stage, requests: Vec::new(), regions: Vec::new() }))
    };
    Ok(Arrival { header, packet, inbound })
}

/// The length of a body, and how many have it.
fn lengths(mut rest: &[u8]) -> Result<(usize, usize)> {
    Ok((usize::from_ne_bytes(take(&mut rest)?), usize::from_ne_bytes(take(&mut rest)?)))
}

fn blank(length: usize) -> Result<Region> {
    // SAFETY: a body fills it before it is read.
    Ok(Region::whole(&unsafe {
        Array::uninitialised(descriptors::array(descriptors::byte(), 1), Shape::new(&[length])?)?
    }))
}
