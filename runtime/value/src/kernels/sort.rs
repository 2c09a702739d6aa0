//! Stable sorts of 1-D arrays, with NaN last. They need more stack than a small fiber has.

use std::cmp::Ordering;

use spmd_abi::{Kind, Type};

use crate::compare::order_numbers;
use crate::hash::big_endian;
use crate::value::copy_bytes;
use crate::{Array, ArrayElement, Result, ValueRef, reserve, with_number};

/// The elements are ordered.
pub fn sort(array: &mut Array) -> Result<()> {
    match array.element().kind {
        _ if array.len() < 2 => {}
        Kind::Number(number) => with_number!(number,
            integer N => array.as_mut_slice::<N>()?.sort_unstable(),
            float N => sort_floats::<N>(array.as_mut_slice()?)
        ),
        _ => permute(&Ranking::of(array)?, array)?,
    }
    Ok(())
}

/// Sorts `array` as `keys` would be sorted, which has the same length.
pub fn sort_by_keys(array: &mut Array, keys: &Array) -> Result<()> {
    assert_eq!(array.count(), keys.count());
    permute(&Ranking::of(keys)?, array)
}

/// The positions of keys in sorted order.
///
/// Each is the low bits of a word, whose other bits are the leading ones in which the keys of its run differ. Sorting
/// the words is then a sort of plain integers, and stable. Those that tie form a run that is sorted in the same way by
/// what comes next in their keys.
struct Ranking {
    words: Vec<u64>,
    position_bits: u32,
}

/// A part of a key that fits in a word: a number, or some bytes of a string.
#[derive(Clone, Copy, Default)]
struct Digit {
    /// Which of the key's numbers and strings it is in.
    column: usize,
    /// How many bytes of that string come before it.
    skipped: usize,
}

/// How many bytes of a string make a digit. The digit's last byte counts them, and is one more if the string goes on.
const DIGIT_BYTES: usize = 7;

impl Ranking {
    fn of(keys: &Array) -> Result<Ranking> {
        let (count, mut columns) = (keys.count(), Vec::new());
        flatten(keys.element(), 0, &mut columns);
        let (mut words, mut digits, mut runs) = (Vec::new(), Vec::new(), vec![(0..count, Digit::default())]);
        reserve(&mut words, count)?;
        reserve(&mut digits, count)?;
        words.extend(0..count as u64);
        let position_bits = count.next_power_of_two().ilog2();
        while let Some((run, digit)) = runs.pop() {
            let Some(&(offset, ty)) = columns.get(digit.column) else { continue };
            let (mut start, words) = (run.start, &mut words[run]);
            words.iter_mut().for_each(|word| *word &= (1 << position_bits) - 1);
            let (first, stride) = (keys.data().wrapping_add(offset), keys.element().size);
            // SAFETY: each word is the position of a key, which has a value of this type at this offset.
            let parts = words
                .iter()
                .map(|&word| unsafe { ValueRef::from_raw(ty, first.add(word as usize * stride)) });
            digits.clear();
            digits.extend(parts.map(|part| digit.of(part)));
            let (least, most) = digits.iter().fold((u64::MAX, 0), |(a, b), &each| (each.min(a), each.max(b)));
            let dropped = position_bits.saturating_sub(most.wrapping_sub(least).leading_zeros());
            for (word, each) in words.iter_mut().zip(&digits) {
                *word |= (each - least) >> dropped << position_bits;
            }
            words.sort_unstable();
            for ties in words.chunk_by(|a, b| (a ^ b) >> position_bits == 0) {
                let next =
                    if dropped > 0 { digit } else { digit.after(least + (ties[0] >> position_bits), ty) };
                if ties.len() > 1 && next.column < columns.len() {
                    reserve(&mut runs, 1)?;
                    runs.push((start..start + ties.len(), next));
                }
                start += ties.len();
            }
        }
        Ok(Ranking { words, position_bits })
    }

    fn positions(&self) -> impl Iterator<Item = usize> {
        self.words.iter().map(|word| (word & ((1 << self.position_bits) - 1)) as usize)
    }
}

impl Digit {
    /// Its value in a number or a string. Digits are in the order of what they are taken from.
    #[inline(always)]
    fn of(self, part: ValueRef<'_>) -> u64 {
        fn of_float(float: impl Into<f64>) -> u64 {
            let float: f64 = float.into();
            if float.is_nan() { u64::MAX } else { ordered_bits(float + 0.0) as u64 ^ (1 << 63) }
        }
        match part.ty().kind {
            Kind::Number(number) => with_number!(number,
                integer N => part.get::<N>().map(|int| (i128::from(int) - i128::from(N::MIN)) as u64),
                float N => part.get::<N>().map(of_float)
            ),
            _ => part.get::<&str>().map(|text| {
                let rest = &text.as_bytes()[self.skipped..];
                let taken = rest.len().min(DIGIT_BYTES);
                big_endian(&rest[..taken]) << (8 * (DIGIT_BYTES - taken)) << 8
                    | rest.len().min(DIGIT_BYTES + 1) as u64
            }),
        }
        .expect("a key consists of numbers and strings")
    }

    /// The digit that decides among keys in which this one has this value.
    fn after(self, value: u64, ty: &Type) -> Digit {
        if matches!(ty.kind, Kind::Str) && usize::from(value as u8) > DIGIT_BYTES {
            return Digit { skipped: self.skipped + DIGIT_BYTES, ..self };
        }
        Digit { column: self.column + 1, skipped: 0 }
    }
}

/// Lists the numbers and strings of a key, each with its offset.
fn flatten(ty: &'static Type, offset: usize, columns: &mut Vec<(usize, &'static Type)>) {
    match &ty.kind {
        Kind::Tuple(fields) => {
            fields.iter().for_each(|field| flatten(field.ty, offset + field.offset, columns))
        }
        _ => columns.push((offset, ty)),
    }
}

fn permute(ranking: &Ranking, array: &mut Array) -> Result<()> {
    array.unshare()?;
    let size = array.element().size;
    // SAFETY: the ranking holds each position once, so the references all move to the new array, and the old
    // one is left with none.
    unsafe {
        let sorted = Array::allocate(array.ty(), array.shape(), array.count())?;
        for (to, from) in ranking.positions().enumerate() {
            copy_bytes(array.data().add(from * size), sorted.data().add(to * size), size);
        }
        if !array.is_flat() {
            array.data().write_bytes(0, array.byte_length());
        }
        *array = sorted;
    }
    Ok(())
}

/// Floats without NaNs compare as these integers do, except that -0 is below +0.
fn ordered_bits(float: f64) -> i64 {
    let bits = float.to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

fn sort_floats<F: ArrayElement + PartialOrd + Into<f64>>(floats: &mut [F]) {
    // Only NaNs and the two zeros are equal and yet can be told apart. Without them stability is free.
    let awkward = |&float: &F| float.into().is_nan() || float.into().to_bits() == (-0.0f64).to_bits();
    if floats.iter().any(awkward) {
        floats.sort_by(|a, b| order_numbers(a, b));
    } else {
        floats.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Greater));
    }
}
