//! `sum` and `dot`. Integers are added exactly, and floats in an order that depends only on their number.

use spmd_abi::{ErrorCode, Kind};

use super::operators::{CheckedArithmetic, overflow};
use super::vectorised;
use crate::{Array, Complex, Error, Result, Value, with_number};

/// The total of an array of numbers or `complex`.
#[inline]
pub fn sum(array: &Array) -> Result<Value> {
    with_arithmetic!(array.element(), N => Value::new(array.element(), N::sum(elements(array))?))
}

/// The total of the products of two such arrays.
#[inline]
pub fn dot(left: &Array, right: &Array) -> Result<Value> {
    if left.shape() != right.shape() {
        let message =
            format!("`dot` needs arrays of one length, but they have {} and {}", left.len(), right.len());
        return Err(Error::new(ErrorCode::Shape, message));
    }
    with_arithmetic!(left.element(), N => Value::new(left.element(), N::dot(elements(left), elements(right))?))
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

exact!(i64, i32, u8);

macro_rules! rounded {
    ($($number:ty: $lanes:literal),*) => {$(
        impl Total for $number {
            #[inline]
            fn sum(terms: &[Self]) -> Result<Self> {
                Ok(pairwise::<Self, $lanes>(terms, terms, |term, _| term))
            }

            #[inline]
            fn dot(left: &[Self], right: &[Self]) -> Result<Self> {
                Ok(pairwise::<Self, $lanes>(left, right, |a, b| a * b))
            }
        }
    )*};
}

// Four of the widest registers each, to hide the latency of an addition.
rounded!(f64: 32, f32: 64, Complex: 16);

fn exact_sum<N: Copy + Into<i64>>(terms: &[N]) -> i128 {
    vectorised(
        #[inline(always)]
        || {
            // The upper and lower halves of this many terms cannot overflow 64 bits, so they add in vectors.
            let mut total = 0;
            for block in terms.chunks(1 << 30) {
                let (mut upper, mut lower) = (0i64, 0i64);
                for &term in block {
                    upper += term.into() >> 32;
                    lower += term.into() & 0xffff_ffff;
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
        let product = a.into() * b.into();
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
    if left.len() > 128 * LANES {
        let half = (left.len() / 2).next_multiple_of(LANES);
        let first = pairwise::<N, LANES>(&left[..half], &right[..half], term);
        return first.add(pairwise::<N, LANES>(&left[half..], &right[half..], term)).0;
    }
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let mut columns = vectorised(
        #[inline(always)]
        || {
            let mut columns = [N::default(); LANES];
            for (a, b) in left.iter().zip(right) {
                for lane in 0..LANES {
                    columns[lane] = columns[lane].add(term(a[lane], b[lane])).0;
                }
            }
            columns
        },
    );
    let mut width = LANES;
    while width > 1 {
        width /= 2;
        for lane in 0..width {
            columns[lane] = columns[lane].add(columns[lane + width]).0;
        }
    }
    add_in_order(columns[0], left_rest, right_rest)
}
