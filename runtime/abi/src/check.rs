//! The checks that compiled code makes by itself, and the values that it hands over when one fails.

use crate::Number;

/// The length of the array of values that [`Hooks::fail`](crate::Hooks) gets. Unused ones are zero.
pub const CHECK_VALUES: usize = 8;

/// What was being checked. Integers are passed widened to `i64`, and floats as the bits of an `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Check {
    /// The index and the extent. If `segment`, then the segment's address: its window may have been freed.
    Index { axis: u8, dimensions: u8, segment: bool },
    /// A `u64` index that is beyond every `int`.
    HugeIndex,
    /// The range's start, end and step, and the extent. If `segment`, then the segment's address.
    Slice { axis: u8, dimensions: u8, segment: bool },
    /// Two arrays differ in shape: four extents of the left one or the place, then four of the right one.
    Shapes { dimensions: u8, assigning: bool },
    /// The number of names in an array pattern, and the array's length.
    PatternLength,
    /// The operands. For a shift it is the count that lies outside the width.
    Overflow(Arithmetic, Number),
    /// The dividend.
    DivisionByZero(Arithmetic, Number),
    /// The base and the exponent.
    NegativePower,
    /// The value that does not fit.
    Conversion { from: Number, to: Number },
    /// `!` met `none`. No values.
    NoValue,
}

/// An integer operation that can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    FloorDivide,
    Remainder,
    Power,
    ShiftLeft,
    ShiftRight,
    Negate,
    Abs,
}
