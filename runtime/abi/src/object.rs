//! The layout of values that live on the heap.
//!
//! A `str`, an array, a function value and a handle are each one pointer to an [`Object`]. Such a pointer is
//! null only where no value is: in the payload of `none`, in a removed map entry, and in the elements of
//! an array that is still being filled.

use std::sync::atomic::{AtomicIsize, AtomicPtr};

use crate::{Op, Type};

/// The most dimensions that an array has.
pub const MAX_DIMENSIONS: usize = 4;

/// No extent, and no product of an array's extents, is larger. The optimiser relies on it to prove that
/// index arithmetic cannot overflow.
pub const MAX_EXTENT: i64 = 1 << 47;

/// The count of an object that is never freed: a literal, a named function, `world`.
///
/// Nobody writes a negative count, so ranks that share such an object do not fight over its cache line.
pub const UNCOUNTED: isize = isize::MIN;

/// The count of an array that a result is being computed over: the operand holds it, and so does the result. No other
/// rank can see it, so dropping one of the two references needs no atomic operation.
pub const RECYCLED: isize = 1 << 62;

/// The start of everything on the heap.
#[repr(C)]
pub struct Object {
    /// How many references there are, [`UNCOUNTED`] or [`RECYCLED`]. Whoever sees exactly 1 may write the object.
    pub count: AtomicIsize,
    /// The type of the pointer to this object. For a closure it is a [`Kind::Captures`](crate::Kind).
    pub ty: &'static Type,
}

/// An array, whose elements follow in row-major order, or a `str`, which is laid out as its UTF-8 `u8[]`.
///
/// The handle behind a `Segment` has its extents and `memory` at these offsets too, so that it is indexed like an array. Freeing
/// its window, or detaching its region, sets its extents to zero, which sends every later access to the failure path.
#[repr(C, align(16))]
pub struct ArrayHeader {
    pub object: Object,
    /// How many elements fit in the allocation.
    pub capacity: usize,
    /// Those beyond the type's dimensions are 1, so the product of all four is the number of elements.
    pub extents: [usize; MAX_DIMENSIONS],
    /// In a segment, the address of its elements. In a `str` it remembers the count of characters.
    pub memory: AtomicPtr<u8>,
}

/// A function value. The captured values follow, at the offsets that its type gives.
#[repr(C)]
pub struct ClosureHeader {
    pub object: Object,
    /// Only compiled code calls it.
    pub code: *const u8,
    /// An [`Op`] as a number, or 0.
    pub op: i64,
    /// The name of a named function; none for a closure.
    pub name: Option<&'static String>,
}

/// A strided part of an array or a window, counted in elements: the library's `_View`.
///
/// Element `[i, j]` of the part is element `offset + i * strides[0] + j * strides[1]` of the whole. Axes
/// beyond the part's dimensions have extent 1 and stride 0. A stride may be negative. Compiled code has
/// checked that all of it lies inside; the offset of an empty part means nothing.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct View {
    pub offset: i64,
    pub extents: [i64; MAX_DIMENSIONS],
    pub strides: [i64; MAX_DIMENSIONS],
}

impl ArrayHeader {
    /// The offset of the first element from the start of the header.
    pub const DATA: usize = size_of::<Self>();
}

impl ClosureHeader {
    /// The built-in op that this function is, if any.
    pub fn op(&self) -> Option<Op> {
        Op::from_code(self.op)
    }
}
