//! The language's `hash`, which depends on nothing but the value.

use spmd_abi::{Collection, Kind};

use crate::walk::{Visited, Walk, items};
use crate::{Array, Complex, Range, ValueRef, with_number};

/// Not negative, and equal for equal values.
pub fn hash(value: ValueRef<'_>) -> i64 {
    let mut hasher = Hasher(0x243f_6a88_85a3_08d3);
    if let Some(text) = value.get::<&str>() {
        hasher.bytes(text.as_bytes());
    } else {
        let mut walk = Walk::new(value);
        while let Some(part) = walk.next() {
            hasher.step(part, &mut walk);
        }
    }
    (scramble(hasher.0) >> 1) as i64
}

/// SplitMix64's finaliser: a bijection in which every bit of the result depends on every bit of the input.
#[inline]
pub fn scramble(mut word: u64) -> u64 {
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

struct Hasher(u64);

impl Hasher {
    fn step<'a>(&mut self, value: ValueRef<'a>, walk: &mut Walk<'a>) -> Option<()> {
        match &value.ty().kind {
            Kind::Unit => {}
            Kind::Bool => self.int(value.get::<bool>()?),
            Kind::Number(number) => with_number!(number,
                integer N => self.int(i128::from(value.get::<N>()?) as i64),
                float N => self.float(value.get::<N>()?)
            ),
            Kind::Complex => {
                value.get().map(|Complex { re, im }| [re, im])?.into_iter().for_each(|x| self.float(x))
            }
            Kind::Range => {
                let Range { start, end, step } = value.get()?;
                [start, end, step].into_iter().for_each(|part| self.int(part));
            }
            Kind::Str => self.bytes(value.get::<&str>()?.as_bytes()),
            Kind::Array { .. } => self.array(value.as_array()?, walk),
            Kind::Struct {
                collection: Some(collection @ (Collection::Queue | Collection::Heap)), ..
            } => {
                let items = items(*collection, value);
                self.int(items.len() as i64);
                items.into_iter().for_each(|item| walk.enter(item));
            }
            Kind::Tuple(_) | Kind::Struct { .. } => walk.enter_fields(value),
            Kind::Optional(_) => {
                self.int(value.payload().is_some());
                walk.enter(value.payload()?);
            }
            Kind::Enum { .. } => walk.enter_variant(value),
            Kind::Map(_) => {
                let entries = Visited::sorted(value);
                self.int(entries.len() as i64);
                for run in entries.chunk_by(|a, b| a.hash == b.hash) {
                    self.int(run[0].hash);
                    // Entries whose keys collide have no fixed order, so their values are left out.
                    if let [entry] = run {
                        walk.enter(entry.value);
                    }
                }
            }
            Kind::Function | Kind::Captures(_) | Kind::Handle => panic!("{:?} is not data", value.ty()),
        }
        Some(())
    }

    fn array<'a>(&mut self, array: &'a Array, walk: &mut Walk<'a>) {
        array.shape().iter().for_each(|&extent| self.int(extent as i64));
        if let Some(bytes) = array.as_slice() {
            self.bytes(bytes);
        } else if let Some(ints) = array.as_slice::<i64>() {
            ints.iter().for_each(|&int| self.int(int));
        } else if array.element().size > 0 {
            walk.enter_elements(array);
        }
    }

    #[inline]
    fn int(&mut self, int: impl Into<i64>) {
        let product = u128::from(self.0 ^ int.into() as u64) * 0x9e37_79b9_7f4a_7c15;
        // The constant keeps a run of zeros from leaving a zero state as it is.
        self.0 = (product as u64 ^ (product >> 64) as u64).wrapping_add(0x1319_8a2e_0370_7344);
    }

    fn float(&mut self, float: impl Into<f64>) {
        let float: f64 = float.into();
        // The two zeros are equal, and the bits of a NaN vary between machines.
        self.int(if float.is_nan() { -1 } else { (float + 0.0).to_bits() as i64 });
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        self.int(bytes.len() as i64);
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.int(i64::from_le_bytes(word)));
        self.int(big_endian(rest) as i64);
    }
}

/// At most eight bytes as a number. The reads overlap, since the end of a loop over them would be mispredicted.
#[inline]
pub(crate) fn big_endian(bytes: &[u8]) -> u64 {
    let Some(last) = bytes.len().checked_sub(1) else { return 0 };
    if let (Some(&first), Some(&end)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return u64::from(u32::from_be_bytes(first)) << (8 * (last - 3)) | u64::from(u32::from_be_bytes(end));
    }
    let placed = |index: usize| u64::from(bytes[index]) << (8 * (last - index));
    placed(0) | placed(last / 2) | placed(last)
}
