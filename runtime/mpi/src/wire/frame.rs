//! The bytes of a frame.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use spmd_abi::{ErrorCode, Kind, MAX_DIMENSIONS, Type};
use spmd_comm::transport::{Outline, Payload, Payloads, Piece, Slab};
use spmd_value::{Array, Error, Result, Shape, Value, descriptors, encode};

use crate::placement::MpiRank;

/// The longest frame. With their own headers, libraries send this much without waiting for the receiver.
pub const LONGEST: usize = 4000;
/// The most bytes of elements that are copied into a frame.
const INLINE: usize = LONGEST - 200;

/// Some bytes of an array of plain elements, which it keeps alive.
#[derive(Clone)]
pub struct Region {
    pub array: Array,
    pub bytes: Range<usize>,
}

/// What every frame begins with. Its numbers take as few bytes as they need, since each cache line of a frame costs a miss.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FrameHeader {
    /// The stamp of the latest printed line that the sender knows of.
    pub clock: u64,
    pub sender: MpiRank,
    /// The tag of the bodies; 0 if there are none.
    pub tag: u16,
    /// One of the three below, which says what follows the packet.
    pub form: u16,
}

/// The payloads.
pub const PACKED: u16 = 0;
/// The length of the first body, which has the payloads.
pub const APART: u16 = 1;
/// The length of each body, and their number. They are bare bytes, for a receiver that knows where they go.
pub const BARE: u16 = 2;

/// Spares each message the lock on the process's table of types.
#[derive(Default)]
pub struct Types(FxHashMap<u64, &'static Type>);

const EMPTY: u8 = 0;
const VALUE: u8 = 1;
const PIECES: u8 = 2;
const ENCODED: u8 = 3;
const IN_BODY: u8 = 4;
const OUTLINE: u8 = 5;

impl Region {
    pub fn copy_of(bytes: &[u8]) -> Result<Region> {
        Ok(Region::whole(&Array::from_slice(descriptors::array(descriptors::byte(), 1), bytes)?))
    }

    pub fn whole(array: &Array) -> Region {
        Region { array: array.clone(), bytes: 0..array.byte_length() }
    }

    /// `bytes` is a part of the array's.
    pub fn memory(&self, bytes: Range<usize>) -> *mut [u8] {
        assert!(bytes.start <= bytes.end && bytes.end <= self.array.byte_length());
        std::ptr::slice_from_raw_parts_mut(self.array.data().wrapping_add(bytes.start), bytes.len())
    }
}

/// Appends payloads to `bytes`, and their large arrays to `bodies`.
#[inline(always)]
pub fn pack<'a>(
    payloads: impl ExactSizeIterator<Item = &'a Payload>,
    bytes: &mut Vec<u8>,
    bodies: &mut Vec<Region>,
) -> Result<()> {
    put_count(payloads.len(), bytes);
    for payload in payloads {
        match payload {
            Payload::Empty => bytes.push(EMPTY),
            Payload::Value(value) => {
                bytes.push(VALUE);
                pack_value(value, None, bytes, bodies)?;
            }
            Payload::Pieces(pieces) => {
                bytes.push(PIECES);
                put_count(pieces.len(), bytes);
                pieces.iter().try_for_each(|piece| pack_value(&piece.value, piece.slab, bytes, bodies))?;
            }
            Payload::Outline(outline) => {
                bytes.push(OUTLINE);
                bytes.extend(outline.ty.fingerprint.to_ne_bytes());
                bytes.extend(outline.shape.padded().into_iter().flat_map(usize::to_ne_bytes));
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
    for _ in 0..take_count(bytes)? {
        payloads.push(match take(bytes)? {
            [EMPTY] => Payload::Empty,
            [VALUE] => Payload::Value(unpack_value(bytes, types, bodies)?),
            [OUTLINE] => {
                let ty = types.find(u64::from_ne_bytes(take(bytes)?))?;
                Payload::Outline(Box::new(Outline { ty, shape: unpack_shape(ty, bytes)? }))
            }
            _ => {
                let count = take_count(bytes)?;
                let piece = |_| unpack_value(bytes, types, bodies).map(Piece::from);
                Payload::Pieces((0..count).map(piece).collect::<Result<_>>()?)
            }
        });
    }
    Ok(payloads)
}

/// Undoes [`Link::encode`](crate::progress::Link::encode).
pub fn decode<T: serde::de::DeserializeOwned>(payload: Payload) -> T {
    postcard::from_bytes(payload.into_value().get().unwrap_or_default()).expect("all processes run one build")
}

pub fn damaged() -> Error {
    Error::new(ErrorCode::Io, "a message from another process makes no sense")
        .with_help("all processes have to run the same build of spmd, on machines of one byte order")
}

#[inline]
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

#[inline]
fn unpack_value(bytes: &mut &[u8], types: &mut Types, bodies: &mut Vec<Region>) -> Result<Value> {
    let ty = types.find(u64::from_ne_bytes(take(bytes)?))?;
    if let Kind::Number(_) = ty.kind {
        let number = bytes.split_off(..ty.size).ok_or_else(damaged)?;
        // SAFETY: any bytes of its size are a number.
        return Ok(unsafe { Value::move_from(ty, number.as_ptr()) });
    }
    if take(bytes)? == [ENCODED] {
        return spmd_value::decode(ty, bytes);
    }
    // SAFETY: the payloads are handed over only once their bodies have filled the elements.
    let array = unsafe { Array::uninitialised(ty, unpack_shape(ty, bytes)?)? };
    bodies.push(Region::whole(&array));
    Ok(array.into())
}

/// That of a plain array.
fn unpack_shape(ty: &'static Type, bytes: &mut &[u8]) -> Result<Shape> {
    let (true, Some((_, dimensions))) = (Array::is_plain(ty), ty.as_array()) else { return Err(damaged()) };
    let mut extents = [0; MAX_DIMENSIONS];
    for extent in &mut extents {
        *extent = usize::from_ne_bytes(take(bytes)?);
    }
    Shape::new(&extents[..dimensions])
}

#[inline]
fn put_count(count: usize, bytes: &mut Vec<u8>) {
    *bytes = postcard::to_extend(&count, std::mem::take(bytes)).expect("a vector grows");
}

#[inline]
fn take_count(bytes: &mut &[u8]) -> Result<usize> {
    postcard::take_from_bytes(bytes).map(|(count, rest)| (count, *bytes = rest).0).map_err(|_| damaged())
}

#[inline]
pub fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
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
