//! `sum` and `dot`. Integers are added exactly, and floats in an order that depends only on their number.

use spmd_abi::Kind;
use spmd_abi::pairwise::{self, MAX_DEPTH};

use super::operators::{CheckedArithmetic, overflow};
use super::vectorised;
use crate::{Array, Complex, Result, Value, ValueMut, reserve, with_number};

/// The total of an array of numbers, of `complex`, or of tuples or structs of numbers.
#[inline]
pub fn sum(array: &Array) -> Result<Value> {
    if !array.element().fields().is_empty() {
        let mut total = Value::zeroed(array.element());
        return sum_part(array, 0, total.as_mut()).map(|()| total);
    }
    sum_of_run(array.count(), (array, 0))
}

/// The total of `count` numbers or `complex`, from a position in an array on.
#[inline]
pub fn sum_of_run(count: usize, (array, first): (&Array, usize)) -> Result<Value> {
    with_arithmetic!(array.element(), N => Value::new(array.element(), N::sum(&elements(array)[first..][..count])?))
}

/// Sets `total` to the sum of the parts of its type that lie at `offset` in the elements.
fn sum_part(array: &Array, offset: usize, mut total: ValueMut<'_>) -> Result<()> {
    let ty = total.ty();
    let Kind::Number(number) = ty.kind else {
        let mut fields = ty.fields().iter().enumerate();
        return fields.try_for_each(|(index, field)| {
            sum_part(array, offset + field.offset, total.reborrow().field(index))
        });
    };
    let (first, stride) = (array.data().wrapping_add(offset), array.element().size);
    total.set(with_number!(number, N => {
        let mut terms = Vec::new();
        reserve(&mut terms, array.count())?;
        // SAFETY: each element has a number of this type at this offset.
        terms.extend((0..array.count()).map(|at| unsafe { first.add(at * stride).cast::<N>().read() }));
        Value::new(ty, N::sum(&terms)?)?
    }));
    Ok(())
}

/// The total of the products of two arrays of numbers or `complex`, of one length.
#[inline]
pub fn dot(left: &Array, right: &Array) -> Result<Value> {
    assert_eq!(left.count(), right.count());
    dot_of_runs(left.count(), (left, 0), (right, 0))
}

/// As [`sum_of_run`], of the products of two runs.
#[inline]
pub fn dot_of_runs(count: usize, (left, i): (&Array, usize), (right, j): (&Array, usize)) -> Result<Value> {
    with_arithmetic!(left.element(), N => {
        Value::new(left.element(), N::dot(&elements(left)[i..][..count], &elements(right)[j..][..count])?)
    })
}

/// How many terms the block at `start` has, in a sum of `count` terms of this size.
pub fn block_length(count: usize, start: usize, size: usize) -> usize {
    match pairwise::half(count, size) {
        None => count,
        Some(half) if start < half => block_length(half, start, size),
        Some(half) => block_length(count - half, start - half, size),
    }
}

/// Takes a sum of `count` terms one block further, as [`Support::AddBlock`](spmd_abi::Support) describes.
pub fn add_block(block: &mut Array, count: usize, start: usize) -> Result<Value> {
    let element = block.element();
    with_arithmetic!(element, N => {
        let (terms, halves) = block.as_mut_slice::<N>()?.split_last_chunk_mut::<MAX_DEPTH>().expect("there is room");
        let total = N::sum(&terms[..block_length(count, start, size_of::<N>())])?;
        Value::new(element, carry(total, count, start, halves))
    })
}

/// Carries the total of the block at `start` up the tree. `halves` keeps the total of the first half at each depth.
fn carry<N: CheckedArithmetic>(total: N, count: usize, start: usize, halves: &mut [N]) -> N {
    let Some(half) = pairwise::half(count, size_of::<N>()) else { return total };
    let (first, deeper) = halves.split_first_mut().expect("no sum is that deep");
    if start < half {
        *first = carry(total, half, start, deeper);
        return *first;
    }
    first.add(carry(total, count - half, start - half, deeper)).0
}

/// Evaluates an expression with a name standing for the Rust type of a number or `complex`.
macro_rules! with_arithmetic {
    ($ty:expr, $name:ident => $body:expr) => {
        match $ty.kind {
            Kind::Number(number) => with_number!(number, $name => $body),
            _ => { type $name = Complex; $body }
        }
    };
}
use with_arithmetic;

pub(super) trait Total: CheckedArithmetic {
    fn sum(terms: &[Self]) -> Result<Self>;
    /// Both have one length.
    fn dot(left: &[Self], right: &[Self]) -> Result<Self>;
}

pub(super) fn elements<N: CheckedArithmetic>(array: &Array) -> &[N] {
    array.as_slice().expect("the elements are of one arithmetic type")
}

macro_rules! exact {
    ($($integer:ty),*) => {$(
        impl Total for $integer {
            fn sum(terms: &[Self]) -> Result<Self> {
                let total = exact_sum(terms);
                Self::try_from(total).map_err(|_| overflow::<Self>(format_args!("the sum {total}")))
            }

            fn dot(left: &[Self], right: &[Self]) -> Result<Self> {
                let total = exact_dot(left, right).and_then(|total| Self::try_from(total).ok());
                total.ok_or_else(|| overflow::<Self>("the sum of the products"))
            }
        }
    )*};
}

exact!(i64, i32, i16, i8, u64, u32, u16, u8);

macro_rules! rounded {
    ($($number:ty),*) => {$(
        impl Total for $number {
            #[inline]
            fn sum(terms: &[Self]) -> Result<Self> {
                Ok(pairwise::<Self, { pairwise::columns(size_of::<$number>()) }>(terms, terms, |term, _| term))
            }

            #[inline]
            fn dot(left: &[Self], right: &[Self]) -> Result<Self> {
                Ok(pairwise::<Self, { pairwise::columns(size_of::<$number>()) }>(left, right, |a, b| a * b))
            }
        }
    )*};
}

rounded!(f64, f32, Complex);

fn exact_sum<N: Copy + Into<i128>>(terms: &[N]) -> i128 {
    vectorised(
        #[inline(always)]
        || {
            // The upper and lower halves of this many terms cannot overflow 64 bits, so they add in vectors.
            let mut total = 0;
            for block in terms.chunks(1 << 30) {
                let (mut upper, mut lower) = (0i64, 0i64);
                for &term in block {
                    upper += (term.into() >> 32) as i64;
                    lower += term.into() as i64 & 0xffff_ffff;
                }
                total += (i128::from(upper) << 32) + i128::from(lower);
            }
            total
        },
    )
}

fn exact_dot<N: Copy + Into<i128>>(left: &[N], right: &[N]) -> Option<i128> {
    let (mut total, mut wraps) = (0i128, 0i64);
    for (&a, &b) in left.iter().zip(right) {
        // Only a product of `u64`s can fail here, and no later term would make up for it.
        let product = a.into().checked_mul(b.into())?;
        let (sum, wrapped) = total.overflowing_add(product);
        if wrapped {
            wraps += product.signum() as i64;
        }
        total = sum;
    }
    (wraps == 0).then_some(total)
}

/// Adds halves recursively, which keeps the rounding error logarithmic, and short runs in `LANES` columns.
fn pairwise<N: CheckedArithmetic, const LANES: usize>(
    left: &[N],
    right: &[N],
    term: impl Fn(N, N) -> N + Copy,
) -> N {
    let add_in_order = |start: N, left: &[N], right: &[N]| {
        left.iter().zip(right).fold(start, |total, (&a, &b)| total.add(term(a, b)).0)
    };
    if left.len() < LANES {
        return add_in_order(N::default(), left, right);
    }
    if let Some(half) = pairwise::half(left.len(), size_of::<N>()) {
        let first = pairwise::<N, LANES>(&left[..half], &right[..half], term);
        return first.add(pairwise::<N, LANES>(&left[half..], &right[half..], term)).0;
    }
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let total = vectorised(
        #[inline(always)]
        || {
            let mut columns = [N::default(); LANES];
            for (a, b) in left.iter().zip(right) {
                for lane in 0..LANES {
                    columns[lane] = columns[lane].add(term(a[lane], b[lane])).0;
                }
            }
            add_tree(columns)
        },
    );
    add_in_order(total, left_rest, right_rest)
}

/// Adds the second half of the columns to the first, until one is left.
#[inline(always)]
fn add_tree<N: CheckedArithmetic, const LANES: usize>(columns: [N; LANES]) -> N {
    // Without this the optimiser lays out the caller's loop for the tree, in narrow vectors.
    let mut columns = std::hint::black_box(columns);
    for level in 1..=LANES.ilog2() {
        for lane in 0..LANES >> level {
            columns[lane] = columns[lane].add(columns[lane + (LANES >> level)]).0;
        }
    }
    columns[0]
}

/// The dot product of each column of a matrix with `weights`, added as [`pairwise`] adds but reading along the rows.
/// The rows start `stride` elements apart, and are as long as `totals`.
pub(super) fn column_dots<N: CheckedArithmetic>(rows: &[N], stride: usize, weights: &[N], totals: &mut [N]) {
    let (lanes, width) = (pairwise::columns(size_of::<N>()), totals.len());
    if let Some(half) = pairwise::half(weights.len(), size_of::<N>()) {
        let mut second = vec![N::default(); width];
        column_dots(rows, stride, &weights[..half], totals);
        column_dots(&rows[half * stride..], stride, &weights[half..], &mut second);
        return add_row(totals, &second, |term| term);
    }
    let in_lanes = weights.len() / lanes * lanes;
    let mut partial = vec![N::default(); if in_lanes > 0 { lanes * width } else { 0 }];
    vectorised(
        #[inline(always)]
        || {
            totals.fill(N::default());
            if in_lanes > 0 {
                for (index, &weight) in weights[..in_lanes].iter().enumerate() {
                    let lane = &mut partial[index % lanes * width..][..width];
                    add_row(lane, &rows[index * stride..], |term| term.multiply(weight).0);
                }
                let mut left = &mut partial[..];
                while left.len() > width {
                    let (first, second) = left.split_at_mut(left.len() / 2);
                    add_row(first, second, |term| term);
                    left = first;
                }
                totals.copy_from_slice(left);
            }
            for (index, &weight) in weights.iter().enumerate().skip(in_lanes) {
                add_row(totals, &rows[index * stride..], |term| term.multiply(weight).0);
            }
        },
    );
}

#[inline(always)]
fn add_row<N: CheckedArithmetic>(totals: &mut [N], row: &[N], term: impl Fn(N) -> N) {
    for (total, &element) in totals.iter_mut().zip(row) {
        *total = total.add(term(element)).0;
    }
}
