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
        let mut padded = [1; MAX_DIMENSIONS];
        padded[..extents.len()].copy_from_slice(extents);
        let shape = Shape::trusted(padded, extents.len());
        // An extent of zero must not hide the others: strides are products of those alone.
        let product = padded.iter().fold(1usize, |product, &extent| product.saturating_mul(extent.max(1)));
        if product <= MAX_EXTENT as usize { Ok(shape) } else { Err(shape.too_large()) }
    }

    /// From extents that a program computed.
    #[inline]
    pub fn from_ints(extents: &[i64]) -> Result<Shape> {
        let mut sizes = [1; MAX_DIMENSIONS];
        for (size, &extent) in sizes.iter_mut().zip(extents) {
            *size = usize::try_from(extent).map_err(|_| negative(extent))?;
        }
        Shape::new(&sizes[..extents.len()])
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
        usize::try_from(axis).ok().filter(|&axis| axis < self.dimensions).ok_or_else(|| {
            let message = format!("a {}-D array has no axis {axis}", self.dimensions);
            Error::new(ErrorCode::InvalidArgument, message).with_help("axes count from 0")
        })
    }

    /// All of an array of this shape.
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

    #[cold]
    fn too_large(self) -> Error {
        Error::new(ErrorCode::OutOfMemory, format!("an array of shape {self} is too large for any memory"))
            .with_help("check how the extents are computed")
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

#[cold]
fn negative(extent: i64) -> Error {
    Error::new(ErrorCode::InvalidArgument, format!("an array cannot have the negative extent {extent}"))
}
