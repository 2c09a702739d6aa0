//! What one process sends another: a packet that says what to do, and its payloads.
//!
//! A frame is one small MPI message, or one entry in a ring. What does not fit in it follows in bodies, under a tag
//! that the frame names: first the rest of the payloads, if they are long, and then the elements of each large array, which
//! leave straight from the sender's array and arrive straight in the receiver's.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use spmd_abi::{ErrorCode, Kind, MAX_DIMENSIONS, Type};
use spmd_comm::transport::{Payload, Piece, Slab};
use spmd_comm::{ContextId, Envelope, WorldRank};
use spmd_value::{Array, Error, Result, Shape, Value, decode, descriptors, encode};

use super::waves::{Verdict, WaveCounts};
use crate::target::RemoteAccess;

/// The longest frame. With their own headers, libraries send this much without waiting for the receiver.
pub const LONGEST: usize = 4000;
/// The most bytes of elements that are copied into a frame.
const INLINE: usize = LONGEST - 200;

#[derive(Serialize, Deserialize)]
pub enum Packet {
    Message(Envelope),
    /// A large message, with its value's type and count. Its bodies stay with the sender until it is matched.
    Announcement(Envelope, &'static Type, usize),
    /// A step of a collective. Its bodies stay with the sender until the receiver is in that step.
    Collective {
        address: PhaseId,
        digest: u64,
    },
    /// With `answer`, the sender waits for one.
    Access {
        window: ContextId,
        /// Boxed, to keep every packet small.
        access: Box<RemoteAccess>,
        answer: bool,
    },
    Answer,
    /// An access has failed: one to this window that had no answer, or else the one whose answer follows.
    Failure(ErrorCode, Option<ContextId>),
    /// For rank 0 to write to standard output.
    Output,
    Written,
    Stop,
    WaveCounts(WaveCounts),
    Verdict(Verdict),
}

/// One phase of one collective, in which a member sends another at most one message.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PhaseId {
    pub context: ContextId,
    pub sequence: u64,
    pub phase: u8,
}

pub type Payloads = SmallVec<[Payload; 1]>;

/// Some bytes of an array of plain elements, which it keeps alive.
#[derive(Clone)]
pub struct Region {
    pub array: Array,
    pub bytes: Range<usize>,
}

/// What every frame has after its packet.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct FrameHeader {
    pub sender: WorldRank,
    /// The tag of the bodies; 0 if there are none.
    pub tag: u16,
    /// The length of the first body, if that takes the place of the payloads in the frame.
    pub apart: Option<usize>,
}

/// Spares each message the lock on the process's table of types.
#[derive(Default)]
pub struct Types(FxHashMap<u64, &'static Type>);

const EMPTY: u8 = 0;
const VALUE: u8 = 1;
const PIECES: u8 = 2;
const ENCODED: u8 = 3;
const IN_BODY: u8 = 4;

impl Packet {
    /// The collective that the packet is a step of.
    #[inline]
    pub fn call(&self) -> Option<(ContextId, u64)> {
        if let Packet::Collective { address, .. } = self {
            Some((address.context, address.sequence))
        } else {
            None
        }
    }

    /// Whether the packet can end a wait of the program's. The others are over before their sender can be idle.
    pub fn is_counted(&self) -> bool {
        matches!(
            self,
            Packet::Message(_) | Packet::Announcement(..) | Packet::Collective { .. } | Packet::Stop
        ) || matches!(self, Packet::Access { answer: false, .. } | Packet::Failure(..))
    }
}

impl Region {
    pub fn copy_of(bytes: &[u8]) -> Result<Region> {
        let array = Array::from_slice(descriptors::array(descriptors::byte(), 1), bytes)?;
        Ok(Region { array, bytes: 0..bytes.len() })
    }

    /// `bytes` is a part of the array's.
    pub fn memory(&self, bytes: Range<usize>) -> *mut [u8] {
        assert!(bytes.start <= bytes.end && bytes.end <= self.array.byte_length());
        std::ptr::slice_from_raw_parts_mut(self.array.data().wrapping_add(bytes.start), bytes.len())
    }
}

/// Appends payloads to `bytes`, and their large arrays to `bodies`.
pub fn pack(payloads: &[Payload], bytes: &mut Vec<u8>, bodies: &mut Vec<Region>) -> Result<()> {
    bytes.extend((payloads.len() as u32).to_ne_bytes());
    for payload in payloads {
        match payload {
            Payload::Empty => bytes.push(EMPTY),
            Payload::Value(value) => {
                bytes.push(VALUE);
                pack_value(value, None, bytes, bodies)?;
            }
            Payload::Pieces(pieces) => {
                bytes.push(PIECES);
                bytes.extend((pieces.len() as u32).to_ne_bytes());
                pieces.iter().try_for_each(|piece| pack_value(&piece.value, piece.slab, bytes, bodies))?;
            }
            Payload::Parts(_) | Payload::Addressed(_) | Payload::Built(_) => {
                unreachable!("collectives send only values and pieces")
            }
        }
    }
    Ok(())
}

/// The payloads that `pack` wrote. Their arrays that are also in `bodies` have yet to be filled.
#[inline(always)]
pub fn unpack(mut bytes: &[u8], types: &mut Types, bodies: &mut Vec<Region>) -> Result<Payloads> {
    let (bytes, mut payloads) = (&mut bytes, Payloads::new());
    for _ in 0..u32::from_ne_bytes(take(bytes)?) {
        payloads.push(match take(bytes)? {
            [EMPTY] => Payload::Empty,
            [VALUE] => Payload::Value(unpack_value(bytes, types, bodies)?),
            _ => {
                let count = u32::from_ne_bytes(take(bytes)?);
                let piece = |_| unpack_value(bytes, types, bodies).map(Piece::from);
                Payload::Pieces((0..count).map(piece).collect::<Result<_>>()?)
            }
        });
    }
    Ok(payloads)
}

pub fn damaged() -> Error {
    Error::new(ErrorCode::Io, "a message from another rank makes no sense")
        .with_help("all ranks have to run the same build of spmd, on machines of one byte order")
}

fn pack_value(
    value: &Value,
    slab: Option<Slab>,
    bytes: &mut Vec<u8>,
    bodies: &mut Vec<Region>,
) -> Result<()> {
    if let Kind::Number(_) = value.ty().kind {
        bytes.extend(value.ty().fingerprint.to_ne_bytes());
        // SAFETY: a number has no padding.
        bytes.extend(unsafe { std::slice::from_raw_parts(value.as_ref().data(), value.ty().size) });
        return Ok(());
    }
    let body = value.as_array().and_then(|array| large_run(array, slab));
    if let (None, Some(array), Some(Slab { axis, start, length })) = (&body, value.as_array(), slab) {
        return pack_value(&array.cut(axis, start, length)?.into(), None, bytes, bodies);
    }
    bytes.extend(value.ty().fingerprint.to_ne_bytes());
    let Some((region, extents)) = body else {
        bytes.push(ENCODED);
        return encode(value.as_ref(), bytes);
    };
    bytes.push(IN_BODY);
    bytes.extend(extents.into_iter().flat_map(usize::to_ne_bytes));
    bodies.push(region);
    Ok(())
}

/// The bytes and extents of an array or a slab of it, if they are many and lie in one run.
fn large_run(array: &Array, slab: Option<Slab>) -> Option<(Region, [usize; MAX_DIMENSIONS])> {
    let mut extents = array.shape().padded();
    let Slab { axis, start, length } = slab.unwrap_or(Slab { axis: 0, start: 0, length: extents[0] });
    if array.byte_length() <= INLINE
        || !Array::is_plain(array.ty())
        || extents[..axis].iter().any(|&extent| extent != 1)
    {
        return None;
    }
    let layer = array.byte_length() / extents[axis];
    extents[axis] = length;
    let bytes = start * layer..(start + length) * layer;
    (bytes.len() > INLINE).then(|| (Region { array: array.clone(), bytes }, extents))
}

fn unpack_value(bytes: &mut &[u8], types: &mut Types, bodies: &mut Vec<Region>) -> Result<Value> {
    let ty = types.find(u64::from_ne_bytes(take(bytes)?))?;
    if let Kind::Number(_) = ty.kind {
        let number = bytes.split_off(..ty.size).ok_or_else(damaged)?;
        // SAFETY: any bytes of its size are a number.
        return Ok(unsafe { Value::move_from(ty, number.as_ptr()) });
    }
    if take(bytes)? == [ENCODED] {
        return decode(ty, bytes);
    }
    let (true, Some((_, dimensions))) = (Array::is_plain(ty), ty.as_array()) else { return Err(damaged()) };
    let mut extents = [0; MAX_DIMENSIONS];
    for extent in &mut extents {
        *extent = usize::from_ne_bytes(take(bytes)?);
    }
    // SAFETY: the payloads are handed over only once their bodies have filled the elements.
    let array = unsafe { Array::uninitialised(ty, Shape::new(&extents[..dimensions])?)? };
    bodies.push(Region { array: array.clone(), bytes: 0..array.byte_length() });
    Ok(array.into())
}

#[inline]
fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk().ok_or_else(damaged)?;
    *bytes = rest;
    Ok(*first)
}

impl Types {
    #[inline]
    fn find(&mut self, fingerprint: u64) -> Result<&'static Type> {
        if let Some(ty) = self.0.get(&fingerprint) {
            return Ok(ty);
        }
        // The runtime's own descriptors are made at their first use, which may be this one.
        let own = [descriptors::unit(), descriptors::ints(), descriptors::array(descriptors::byte(), 1)];
        let ty = own.into_iter().find(|ty| ty.fingerprint == fingerprint).or_else(|| Type::find(fingerprint));
        Ok(self.0.entry(fingerprint).or_insert(ty.ok_or_else(damaged)?))
    }
}
