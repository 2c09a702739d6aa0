//! Stable sorts of 1-D arrays, with NaN last. They need more stack than a small fiber has.

use std::cmp::Ordering;

use spmd_abi::{Kind, Number};

use crate::compare::order_numbers;
use crate::value::copy_bytes;
use crate::{Array, ArrayElement, Result, ValueRef, order, reserve};

/// The elements are ordered.
pub fn sort(array: &mut Array) -> Result<()> {
    match array.element().kind {
        _ if array.len() < 2 => {}
        Kind::Number(Number::Int) => array.as_mut_slice::<i64>()?.sort_unstable(),
        Kind::Number(Number::I32) => array.as_mut_slice::<i32>()?.sort_unstable(),
        Kind::Number(Number::U8) => array.as_mut_slice::<u8>()?.sort_unstable(),
        Kind::Number(Number::Float) => sort_floats::<f64>(array.as_mut_slice()?),
        Kind::Number(Number::F32) => sort_floats::<f32>(array.as_mut_slice()?),
        _ => permute(&ranking(array)?, array)?,
    }
    Ok(())
}

/// Sorts `array` as `keys` would be sorted, which has the same length.
pub fn sort_by_keys(array: &mut Array, keys: &Array) -> Result<()> {
    assert_eq!(array.count(), keys.count());
    permute(&ranking(keys)?, array)
}

/// A summary of a key, and its position.
type Ranked = (u64, usize);

/// The positions of the keys in sorted order. Most comparisons need only the summaries, which lie side by side.
fn ranking(keys: &Array) -> Result<Vec<Ranked>> {
    let mut ranking = Vec::new();
    reserve(&mut ranking, keys.count())?;
    ranking.extend(keys.iter().map(summary).zip(0..));
    ranking.sort_unstable();
    if !matches!(keys.element().kind, Kind::Number(_)) {
        for ties in ranking.chunk_by_mut(|a, b| a.0 == b.0) {
            ties.sort_unstable_by(|a, b| order(keys.get(a.1), keys.get(b.1)).then(a.1.cmp(&b.1)));
        }
    }
    Ok(ranking)
}

/// A smaller summary means a smaller key. Numbers with equal summaries are equal.
fn summary(key: ValueRef<'_>) -> u64 {
    let of_int = |int: i64| int as u64 ^ (1 << 63);
    let of_float = |float: f64| if float.is_nan() { u64::MAX } else { of_int(ordered_bits(float + 0.0)) };
    match key.ty().kind {
        Kind::Number(Number::Int) => key.get().map(of_int),
        Kind::Number(Number::I32) => key.get::<i32>().map(|int| of_int(int.into())),
        Kind::Number(Number::U8) => key.get::<u8>().map(u64::from),
        Kind::Number(Number::Float) => key.get().map(of_float),
        Kind::Number(Number::F32) => key.get::<f32>().map(|float| of_float(float.into())),
        Kind::Str => key.get::<&str>().map(|text| {
            text.bytes().chain([0; 8]).take(8).fold(0, |prefix, byte| prefix << 8 | u64::from(byte))
        }),
        _ => Some(summary(key.field(0))),
    }
    .unwrap_or_default()
}

fn permute(ranking: &[Ranked], array: &mut Array) -> Result<()> {
    array.unshare()?;
    let size = array.element().size;
    // SAFETY: the ranking holds each position once, so the references all move to the new array, and the old
    // one is left with none.
    unsafe {
        let sorted = Array::allocate(array.ty(), array.shape(), array.count())?;
        for (to, &(_, from)) in ranking.iter().enumerate() {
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
