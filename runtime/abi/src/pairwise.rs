//! The order in which `sum` and `dot` add floats. Compiled code follows it for terms that it never stores.
//!
//! A run of more than [`ROWS`] rows is split in halves, whose totals are added. A shorter one is a *block*: its whole
//! rows are added in columns, then the columns in a tree, and then the remaining terms in order.

/// Four of the widest registers, to hide the latency of an addition.
pub const ROW_BYTES: usize = 256;

pub const ROWS: usize = 128;

/// No array is halved more often than this.
pub const MAX_DEPTH: usize = crate::MAX_EXTENT.ilog2() as usize;

/// How many terms of this size make a row. Fewer are added in order, starting from zero.
#[inline]
pub const fn columns(size: usize) -> usize {
    ROW_BYTES / size
}

/// How many of `count` terms of this size are in the first half, unless they are one block.
#[inline]
pub fn half(count: usize, size: usize) -> Option<usize> {
    (count > ROWS * columns(size)).then(|| (count / 2).next_multiple_of(columns(size)))
}
