//! The extents of an array.

use std::fmt;
use std::ops::Deref;

use spmd_abi::{ErrorCode, MAX_DIMENSIONS, MAX_EXTENT, View};

use crate::{Error, Result};

/// One to four extents, of which no product exceeds [`MAX_EXTENT`]. It derefs to them, and prints as `[2, 3]`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    extents: [usize; MAX_DIMENSIONS],
    dimensions: usize,
}

impl Shape {
    #[inline]
    pub fn new(extents: &[usize]) -> Result<Shape> {
        let shape = Shape::trusted(pad(extents), extents.len());
        if shape.is_possible() { Ok(shape) } else { Err(too_large(extents)) }
    }

    /// From extents that a program computed.
    #[inline]
    pub fn from_ints(extents: &[i64]) -> Result<Shape> {
        Shape::with_ints(extents, Ok)
    }

    /// [`Shape::from_ints`] for hot paths: a shape that never enters a `Result` stays in registers.
    #[inline(always)]
    pub fn with_ints<T>(extents: &[i64], then: impl FnOnce(Shape) -> Result<T>) -> Result<T> {
        // A negative extent becomes one that is too large.
        let shape = Shape::trusted(pad(extents).map(|extent| extent as usize), extents.len());
        if shape.is_possible() { then(shape) } else { Err(refusal(extents)) }
    }

    /// The shape of a part that has this many dimensions.
    #[inline]
    pub fn of_view(view: &View, dimensions: usize) -> Result<Shape> {
        Shape::from_ints(&view.extents[..dimensions])
    }

    /// The number of elements.
    #[inline]
    pub fn count(&self) -> usize {
        self.extents.iter().product()
    }

    /// The extents, followed by ones.
    #[inline]
    pub fn padded(&self) -> [usize; MAX_DIMENSIONS] {
        self.extents
    }

    pub fn with_extent(mut self, axis: usize, extent: usize) -> Result<Shape> {
        self.extents[..self.dimensions][axis] = extent;
        Shape::new(&self)
    }

    /// Checks an axis that a program gave.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        Shape::axis_among(self.dimensions, axis)
    }

    /// As [`axis`](Shape::axis), for any shape of so many dimensions.
    pub fn axis_among(dimensions: usize, axis: i64) -> Result<usize> {
        usize::try_from(axis).ok().filter(|&axis| axis < dimensions).ok_or_else(|| {
            let message = format!("a {dimensions}-D array has no axis {axis}");
            Error::new(ErrorCode::InvalidArgument, message).with_help("axes count from 0")
        })
    }

    /// All of an array of this shape.
    #[inline]
    pub fn view(&self) -> View {
        let mut strides = [0; MAX_DIMENSIONS];
        let mut stride = 1;
        for axis in (0..self.dimensions).rev() {
            strides[axis] = stride;
            stride *= self.extents[axis] as i64;
        }
        View { offset: 0, extents: self.extents.map(|extent| extent as i64), strides }
    }

    /// The part of an array of this shape that has `length` indexes from `start` along an axis.
    pub fn slab(&self, axis: usize, start: usize, length: usize) -> View {
        assert!(start + length <= self[axis], "a slab lies inside its array");
        let mut view = self.view();
        view.offset = start as i64 * view.strides[axis];
        view.extents[axis] = length as i64;
        view
    }

    #[inline]
    pub(crate) fn trusted(extents: [usize; MAX_DIMENSIONS], dimensions: usize) -> Shape {
        Shape { extents, dimensions }
    }

    /// An extent of zero must not hide the others: strides are products of those alone.
    #[inline(always)]
    fn is_possible(&self) -> bool {
        let [a, b, c, d] = self.extents.map(|extent| extent.max(1));
        a.saturating_mul(b).saturating_mul(c.saturating_mul(d)) <= MAX_EXTENT as usize
    }
}

impl Deref for Shape {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        &self.extents[..self.dimensions]
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", &**self)
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[inline(always)]
fn pad<N: Copy + From<u8>>(extents: &[N]) -> [N; MAX_DIMENSIONS] {
    assert!((1..=MAX_DIMENSIONS).contains(&extents.len()));
    std::array::from_fn(|axis| extents.get(axis).copied().unwrap_or(1.into()))
}

#[cold]
fn refusal(extents: &[i64]) -> Error {
    match extents.iter().find(|&&extent| extent < 0) {
        Some(extent) => Error::new(
            ErrorCode::InvalidArgument,
            format!("an array cannot have the negative extent {extent}"),
        )
        .with_help("check how the extents are computed"),
        None => too_large(extents),
    }
}

#[cold]
fn too_large(extents: &[impl fmt::Debug]) -> Error {
    Error::new(ErrorCode::OutOfMemory, format!("an array of shape {extents:?} is too large for any memory"))
        .with_help("check how the extents are computed")
}
