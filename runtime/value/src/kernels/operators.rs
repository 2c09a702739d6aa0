//! The built-in ops on runs of scalars.

use std::cell::Cell;
use std::slice;

use spmd_abi::{ErrorCode, Kind, Number, Op, Type};

use super::vectorised;
use crate::compare::is_nan;
use crate::{Complex, Error, Result, with_number};

/// One op on one type without pointers.
#[derive(Clone, Copy)]
pub struct OpKernel(&'static OpFunctions);

struct OpFunctions {
    apply: unsafe fn(*mut u8, *const u8, *const u8, usize) -> Result<()>,
    fold: unsafe fn(*mut u8, &[*const u8], usize) -> bool,
}

impl OpKernel {
    /// The most operands that [`fold`](Self::fold) takes.
    pub(super) const MOST_FOLDED: usize = 8;

    /// There is one wherever the op is defined on numbers, `complex`, `bool` and `(number, int)`.
    #[inline]
    pub fn new(op: Op, ty: &Type) -> Option<OpKernel> {
        Some(match (op, &ty.kind) {
            (Op::Sum, Kind::Number(number)) => with_number!(number, N => kernel::<N, Sum>()),
            (Op::Prod, Kind::Number(number)) => with_number!(number, N => kernel::<N, Prod>()),
            (Op::Min, Kind::Number(number)) => with_number!(number, N => kernel::<N, Min>()),
            (Op::Max, Kind::Number(number)) => with_number!(number, N => kernel::<N, Max>()),
            (Op::Replace, Kind::Number(number)) => with_number!(number, N => kernel::<N, Replace>()),
            (Op::NoOp, Kind::Number(number)) => with_number!(number, N => kernel::<N, NoOp>()),
            (Op::Sum, Kind::Complex) => kernel::<Complex, Sum>(),
            (Op::Prod, Kind::Complex) => kernel::<Complex, Prod>(),
            (_, Kind::Bool) => return bitwise::<u8>(op),
            (_, Kind::Number(number)) => {
                return with_number!(number, integer N => bitwise::<N>(op), float N => None);
            }
            (Op::MinLoc | Op::MaxLoc, Kind::Tuple(fields)) => {
                let [value, index] = &fields[..] else { return None };
                let (Kind::Number(number), Kind::Number(Number::Int)) = (&value.ty.kind, &index.ty.kind)
                else {
                    return None;
                };
                match op {
                    Op::MinLoc => with_number!(number, N => kernel::<Located<N>, Min>()),
                    _ => with_number!(number, N => kernel::<Located<N>, Max>()),
                }
            }
            _ => return None,
        })
    }

    /// `out[i] = left[i] op right[i]`. After an overflow only some of `out` has been written.
    ///
    /// # Safety
    /// Each pointer is to `count` values of the kernel's type, which nobody else writes. Nobody else reads
    /// `out`, which may be uninitialised; it is the same as one of the others, or overlaps neither.
    #[inline]
    pub unsafe fn apply(self, out: *mut u8, left: *const u8, right: *const u8, count: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { (self.0.apply)(out, left, right, count) }
    }

    /// Combines the one value at `offset` from each of a few operands in the fixed tree, in registers. It gives false after an overflow.
    ///
    /// # Safety
    /// As for [`apply`](Self::apply).
    #[inline]
    pub(super) unsafe fn fold(self, out: *mut u8, operands: &[*const u8], offset: usize) -> bool {
        // SAFETY: the caller's promise.
        unsafe { (self.0.fold)(out, operands, offset) }
    }
}

/// A type with `+` and `*`. The flags say that the exact result did not fit.
pub(super) trait CheckedArithmetic: crate::ArrayElement + Default + std::fmt::Display {
    const NAME: &str;

    fn add(self, other: Self) -> (Self, bool);
    fn multiply(self, other: Self) -> (Self, bool);
}

#[cold]
pub(super) fn overflow<N: CheckedArithmetic>(what: impl std::fmt::Display) -> Error {
    let help = if matches!(N::NAME, "int" | "u64") {
        "use floats for numbers this large"
    } else {
        "convert with `int(…)` first"
    };
    Error::new(ErrorCode::Overflow, format!("{what} does not fit in `{}`", N::NAME)).with_help(help)
}

pub(super) trait Extremes: Copy {
    fn least(self, other: Self) -> Self;
    fn greatest(self, other: Self) -> Self;
}

trait ElementOperator<T: Copy> {
    fn combine(left: T, right: T) -> T;

    #[inline(always)]
    fn overflows(_: T, _: T) -> bool {
        false
    }

    fn explain(_: T, _: T) -> Error {
        unreachable!("the op cannot overflow")
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Located<N> {
    value: N,
    index: i64,
}

macro_rules! integers {
    ($($integer:ty = $name:literal, |$a:ident, $b:ident, $sum:ident| $carry:expr;)*) => {$(
        impl CheckedArithmetic for $integer {
            const NAME: &str = $name;

            // Unlike `overflowing_add`, this form vectorises.
            #[inline(always)]
            fn add(self, other: Self) -> (Self, bool) {
                let ($a, $b, $sum) = (self, other, self.wrapping_add(other));
                ($sum, $carry)
            }

            #[inline(always)]
            fn multiply(self, other: Self) -> (Self, bool) {
                self.overflowing_mul(other)
            }
        }

        impl Extremes for $integer {
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                self.max(other)
            }
        }
    )*};
}

integers! {
    i64 = "int", |a, b, sum| (a ^ sum) & (b ^ sum) < 0;
    i32 = "i32", |a, b, sum| (a ^ sum) & (b ^ sum) < 0;
    i16 = "i16", |a, b, sum| (a ^ sum) & (b ^ sum) < 0;
    i8 = "i8", |a, b, sum| (a ^ sum) & (b ^ sum) < 0;
    u64 = "u64", |a, _b, sum| sum < a;
    u32 = "u32", |a, _b, sum| sum < a;
    u16 = "u16", |a, _b, sum| sum < a;
    u8 = "u8", |a, _b, sum| sum < a;
}

macro_rules! inexact {
    ($($number:ty = $name:literal),*) => {$(
        impl CheckedArithmetic for $number {
            const NAME: &str = $name;

            #[inline(always)]
            fn add(self, other: Self) -> (Self, bool) {
                (self + other, false)
            }

            #[inline(always)]
            fn multiply(self, other: Self) -> (Self, bool) {
                (self * other, false)
            }
        }
    )*};
}

inexact!(f64 = "float", f32 = "f32", Complex = "complex");

/// IEEE 754's `minimum` and `maximum`: a NaN is passed on, and -0 is below +0. Each of the two selections is
/// one instruction; they differ only on zeros and NaNs, and merging their bits settles both.
macro_rules! float_extremes {
    ($($float:ty),*) => {$(
        impl Extremes for $float {
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                let one = if self < other { self } else { other };
                let another = if other < self { other } else { self };
                Self::from_bits(one.to_bits() | another.to_bits())
            }

            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                -(-self).least(-other)
            }
        }
    )*};
}

float_extremes!(f64, f32);

impl<N: Copy + PartialOrd> Located<N> {
    /// A NaN beats any number, and a tie goes to the lower index.
    #[inline(always)]
    fn pick(self, other: Self, beats: impl Fn(&N, &N) -> bool) -> Self {
        let wins = |a: &N, b: &N| beats(a, b) || (is_nan(a) && !is_nan(b));
        let tie_lost = !wins(&self.value, &other.value) && other.index < self.index;
        if wins(&other.value, &self.value) || tie_lost { other } else { self }
    }
}

impl<N: Copy + PartialOrd> Extremes for Located<N> {
    #[inline(always)]
    fn least(self, other: Self) -> Self {
        self.pick(other, N::lt)
    }

    #[inline(always)]
    fn greatest(self, other: Self) -> Self {
        self.pick(other, N::gt)
    }
}

macro_rules! checked_operators {
    ($($operator:ident = $method:ident, $symbol:literal;)*) => {$(
        struct $operator;

        impl<T: CheckedArithmetic> ElementOperator<T> for $operator {
            #[inline(always)]
            fn combine(left: T, right: T) -> T {
                left.$method(right).0
            }

            #[inline(always)]
            fn overflows(left: T, right: T) -> bool {
                left.$method(right).1
            }

            fn explain(left: T, right: T) -> Error {
                overflow::<T>(format_args!("{left} {} {right}", $symbol))
            }
        }
    )*};
}

checked_operators! {
    Sum = add, "+";
    Prod = multiply, "*";
}

macro_rules! operators {
    ($($operator:ident: $bound:path, |$left:pat_param, $right:pat_param| $result:expr;)*) => {$(
        struct $operator;

        impl<T: Copy + $bound> ElementOperator<T> for $operator {
            #[inline(always)]
            fn combine($left: T, $right: T) -> T {
                $result
            }
        }
    )*};
}

operators! {
    Min: Extremes, |left, right| left.least(right);
    Max: Extremes, |left, right| left.greatest(right);
    And: std::ops::BitAnd<Output = T>, |left, right| left & right;
    Or: std::ops::BitOr<Output = T>, |left, right| left | right;
    Xor: std::ops::BitXor<Output = T>, |left, right| left ^ right;
    Replace: Sized, |_, right| right;
    NoOp: Sized, |left, _| left;
}

#[inline(always)]
fn kernel<T: Copy, O: ElementOperator<T>>() -> OpKernel {
    OpKernel(const { &OpFunctions { apply: apply::<T, O>, fold: fold::<T, O> } })
}

fn bitwise<T: Copy>(op: Op) -> Option<OpKernel>
where
    And: ElementOperator<T>,
    Or: ElementOperator<T>,
    Xor: ElementOperator<T>,
{
    match op {
        Op::And => Some(kernel::<T, And>()),
        Op::Or => Some(kernel::<T, Or>()),
        Op::Xor => Some(kernel::<T, Xor>()),
        _ => None,
    }
}

/// # Safety
/// As for [`OpKernel::fold`].
unsafe fn fold<T: Copy, O: ElementOperator<T>>(out: *mut u8, operands: &[*const u8], offset: usize) -> bool {
    let overflows = Cell::new(false);
    // A subtree whose right half has no operands is its left half.
    let node = |left: Option<T>, right: Option<T>| {
        let (left, Some(right)) = (left?, right) else { return left };
        overflows.set(overflows.get() | O::overflows(left, right));
        Some(O::combine(left, right))
    };
    // SAFETY: the caller's promise.
    let leaf =
        |index: usize| operands.get(index).map(|operand| unsafe { operand.add(offset).cast::<T>().read() });
    let left = node(node(leaf(0), leaf(1)), node(leaf(2), leaf(3)));
    let root = node(left, node(node(leaf(4), leaf(5)), node(leaf(6), leaf(7))));
    // SAFETY: as above.
    root.is_some_and(|root| unsafe {
        out.cast::<T>().write(root);
        !overflows.get()
    })
}

/// # Safety
/// As for [`OpKernel::apply`].
unsafe fn apply<T: Copy, O: ElementOperator<T>>(
    out: *mut u8,
    left: *const u8,
    right: *const u8,
    count: usize,
) -> Result<()> {
    /// Short enough that the operands stay in the first cache between being checked and being combined.
    const BLOCK: usize = 512;
    let (out, left, right) = (out.cast::<T>(), left.cast::<T>(), right.cast::<T>());
    // SAFETY: the caller's promise, for each block in turn.
    unsafe {
        if count == 1 {
            return block::<T, O>(out, left, right, 1);
        }
        vectorised(
            #[inline(always)]
            || {
                let mut start = 0;
                while start < count {
                    block::<T, O>(
                        out.add(start),
                        left.add(start),
                        right.add(start),
                        BLOCK.min(count - start),
                    )?;
                    start += BLOCK;
                }
                Ok(())
            },
        )
    }
}

/// # Safety
/// As for [`OpKernel::apply`].
#[inline(always)]
unsafe fn block<T: Copy, O: ElementOperator<T>>(
    out: *mut T,
    left: *const T,
    right: *const T,
    count: usize,
) -> Result<()> {
    // SAFETY: the caller's promise. The slices are not used once `out` is written.
    unsafe {
        let pairs = || slice::from_raw_parts(left, count).iter().zip(slice::from_raw_parts(right, count));
        if pairs().fold(false, |any, (&a, &b)| any | O::overflows(a, b))
            && let Some((&a, &b)) = pairs().find(|&(&a, &b)| O::overflows(a, b))
        {
            return Err(O::explain(a, b));
        }
        // With a loop for each case, the compiler's own test for overlap never takes the scalar path.
        if out.cast_const() == left {
            (0..count).for_each(|i| out.add(i).write(O::combine(*out.add(i), *right.add(i))));
        } else if out.cast_const() == right {
            (0..count).for_each(|i| out.add(i).write(O::combine(*left.add(i), *out.add(i))));
        } else {
            (0..count).for_each(|i| out.add(i).write(O::combine(*left.add(i), *right.add(i))));
        }
    }
    Ok(())
}
