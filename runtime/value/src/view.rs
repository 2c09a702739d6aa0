//! Copies strided parts of arrays: slices, transposes, and joins along an axis.

use std::borrow::Borrow;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use spmd_abi::{ErrorCode, MAX_DIMENSIONS, Type, View};

use crate::object::{release_values, retain_copies, retain_values};
use crate::value::copy_bytes;
use crate::{Array, Error, Result, Shape, ValueRef};

/// A view that does not lie inside its array is the caller's mistake, and panics.
impl Array {
    /// A copy of a part, as an array of type `ty`.
    #[inline]
    pub fn slice(&self, part: &View, ty: &'static Type) -> Result<Array> {
        match (ty.as_array(), part.extents[0], part.strides[0]) {
            (Some((_, 1)), count @ 1.., 1) => self.run(ty, part.offset as usize, count as usize),
            _ => self.strided_slice(part, ty),
        }
    }

    fn strided_slice(&self, part: &View, ty: &'static Type) -> Result<Array> {
        let (element, dimensions) = ty.as_array().expect("a slice is an array");
        assert!(element == self.element() && lies_inside(part, self.count()));
        let shape = Shape::of_view(part, dimensions)?;
        let target = shape.view();
        assert_eq!(target.extents, part.extents);
        // SAFETY: both views lie inside, every element is written, and the copies get references of their own.
        unsafe {
            let copy = Array::allocate(ty, shape, shape.count())?;
            copy_view(element.size, self.data(), part, copy.data(), &target);
            retain_values(element, copy.data(), copy.count());
            Ok(copy)
        }
    }

    /// Overwrites a part with an array of its shape.
    #[inline]
    pub fn assign(&mut self, part: &View, source: &Array) -> Result<()> {
        let (start, count) = (part.offset as usize, source.count());
        if part.strides[0] != 1 || count == 0 || part.extents != [count as i64, 1, 1, 1] || !self.is_flat() {
            return self.copy_part(part, source, &source.shape().view());
        }
        // A row is one run of bytes.
        let element = self.element();
        assert!(element == source.element() && start <= self.count() && count <= self.count() - start);
        self.unshare()?;
        // SAFETY: the run lies inside. The array is unshared, so it is not the source.
        unsafe {
            self.data()
                .add(start * element.size)
                .copy_from_nonoverlapping(source.data(), count * element.size)
        };
        Ok(())
    }

    /// Overwrites a part with a part of another array that has the same extents.
    pub fn copy_part(&mut self, part: &View, source: &Array, from: &View) -> Result<()> {
        assert!(self.element() == source.element() && lies_inside(from, source.count()));
        // SAFETY: the view lies inside `source`. If that is this array, it is shared and gets copied.
        unsafe { self.overwrite(part, source.data(), from) }
    }

    /// Sets every element of a part.
    pub fn fill(&mut self, part: &View, element: ValueRef<'_>) -> Result<()> {
        assert_eq!(element.ty(), self.element());
        let repeated = View { offset: 0, extents: part.extents, strides: [0; MAX_DIMENSIONS] };
        // SAFETY: the view reads only the element, which this reference does not keep alive.
        unsafe { self.overwrite(part, element.data(), &repeated) }
    }

    /// An array of type `ty` whose every element is `element`.
    #[inline(always)]
    pub fn filled(ty: &'static Type, shape: Shape, element: ValueRef<'_>) -> Result<Array> {
        assert_eq!(ty.as_array().map(|(element, _)| element), Some(element.ty()));
        // SAFETY: every element is written, and gets references of its own.
        unsafe {
            let array = Array::allocate(ty, shape, shape.count())?;
            repeat(element.ty().size, element.data(), array.data(), shape.count());
            retain_copies(element.ty(), element.data(), shape.count());
            Ok(array)
        }
    }

    /// Joins one or more arrays of one type along an axis. `noun` is what an error calls the owner of a part
    /// before its position, such as "rank".
    pub fn join<A: Borrow<Array>>(parts: &[A], axis: usize, noun: &str) -> Result<Array> {
        let first: &Array = parts[0].borrow();
        if parts.len() == 1 {
            return Ok(first.clone());
        }
        let rows = parts.iter().map(|part| (part.borrow(), 0..part.borrow().len()));
        if let Some(whole) = (axis == 0).then(|| Array::join_rows(rows)).flatten() {
            return whole;
        }
        let shape = Shape::joined(parts.iter().map(|part| part.borrow().shape()), axis, noun)?;
        // SAFETY: the parts cover the whole.
        let mut whole = unsafe { Array::uninitialised(first.ty(), shape)? };
        let mut start = 0;
        for part in parts {
            whole.paste(axis, start, part.borrow())?;
            start += part.borrow().shape()[axis];
        }
        Ok(whole)
    }

    /// Joins runs of rows of one or more arrays of one type, each of which is a single copy. It gives `None` if
    /// their rows differ in shape.
    pub fn join_rows<'a>(
        parts: impl Iterator<Item = (&'a Array, Range<usize>)> + Clone,
    ) -> Option<Result<Array>> {
        let (first, _) = parts.clone().next()?;
        let (ty, shape, mut rows) = (first.ty(), first.shape(), 0_usize);
        let [_, row @ ..] = shape.padded();
        for (part, range) in parts.clone() {
            assert!(part.ty() == ty && range.start <= range.end && range.end <= part.len());
            let fits = shape.len() == 1 || part.shape().padded()[1..] == row;
            rows = fits.then(|| rows.saturating_add(range.len()))?;
        }
        let row_size = row.iter().product::<usize>() * first.element().size;
        // SAFETY: each run lies inside its array, together they cover the whole, and the copies get references.
        Some(shape.with_extent(0, rows).and_then(|shape| unsafe {
            let whole = Array::allocate(ty, shape, shape.count())?;
            let mut end = whole.data();
            for (part, range) in parts {
                end.copy_from_nonoverlapping(part.data().add(range.start * row_size), range.len() * row_size);
                end = end.add(range.len() * row_size);
            }
            retain_values(whole.element(), whole.data(), whole.count());
            Ok(whole)
        }))
    }

    /// Axis `i` of the result is axis `axes[i]` of this array.
    pub fn transpose(&self, axes: &[i64]) -> Result<Array> {
        let shape = self.shape();
        if axes.len() != shape.len() || !(0..shape.len() as i64).all(|axis| axes.contains(&axis)) {
            let message = format!("{axes:?} is not an order of the axes of a {}-D array", shape.len());
            let help = format!("give each of 0 to {} once", shape.len() - 1);
            return Err(Error::new(ErrorCode::InvalidArgument, message).with_help(help));
        }
        let whole = shape.view();
        let mut turned = whole;
        for (new, &old) in axes.iter().enumerate() {
            turned.extents[new] = whole.extents[old as usize];
            turned.strides[new] = whole.strides[old as usize];
        }
        self.slice(&turned, self.ty())
    }

    /// # Safety
    /// `from` describes values of the element type at `source`, which this reference does not keep alive.
    unsafe fn overwrite(&mut self, part: &View, source: *const u8, from: &View) -> Result<()> {
        assert!(part.extents == from.extents && lies_inside(part, self.count()));
        if part.extents.contains(&0) {
            return Ok(());
        }
        self.unshare()?;
        let (element, target) = (self.element(), self.data());
        let size = element.size as isize;
        // SAFETY: both views lie inside. Each new element is retained before the old one is released.
        unsafe {
            if element.counted.is_empty() {
                copy_view(element.size, source, from, target, part);
            } else {
                PairedViews::new(from, part).elements(|from, to| {
                    let (new, old) = (source.offset(from * size), target.offset(to * size));
                    retain_values(element, new, 1);
                    release_values(element, old, 1);
                    old.copy_from_nonoverlapping(new, element.size);
                });
            }
        }
        Ok(())
    }
}

impl Shape {
    /// The shape that [`Array::join`] gives.
    pub fn joined(parts: impl IntoIterator<Item = Shape>, axis: usize, noun: &str) -> Result<Shape> {
        Shape::joined_by(parts.into_iter().enumerate(), axis, noun)
    }

    /// As [`joined`](Self::joined), with the number of each part's owner.
    pub fn joined_by(
        mut parts: impl Iterator<Item = (usize, Shape)>,
        axis: usize,
        noun: &str,
    ) -> Result<Shape> {
        let (lowest, first) = parts.next().expect("there is something to join");
        let mut extent = first[axis];
        for (position, shape) in parts {
            if (0..first.len()).any(|other| other != axis && shape[other] != first[other]) {
                let message = format!(
                    "cannot join along axis {axis}: {noun} {lowest} has shape {first}, but {noun} {position} has {shape}"
                );
                return Err(Error::new(ErrorCode::Shape, message)
                    .with_help("the parts may differ only along the axis that joins them"));
            }
            extent = extent.saturating_add(shape[axis]);
        }
        first.with_extent(axis, extent)
    }
}

/// Whether every element of a view is one of the first `count`.
pub fn lies_inside(view: &View, count: usize) -> bool {
    if view.extents.iter().any(|&extent| extent <= 0) {
        return view.extents.iter().all(|&extent| extent >= 0);
    }
    let (mut low, mut high) = (view.offset, view.offset);
    for (extent, stride) in view.extents.into_iter().zip(view.strides) {
        let reach = stride.saturating_mul(extent - 1);
        low = low.saturating_add(reach.min(0));
        high = high.saturating_add(reach.max(0));
    }
    low >= 0 && high < count as i64
}

/// Copies the bytes of elements of `size` bytes between two views with the same extents.
///
/// # Safety
/// Each view lies inside the memory that it comes with, and the two do not overlap.
pub unsafe fn copy_view(size: usize, source: *const u8, from: &View, target: *mut u8, to: &View) {
    if size == 0 || from.extents.contains(&0) {
        return;
    }
    let walk = PairedViews::new(from, to);
    let inner = walk.axes[MAX_DIMENSIONS - 1];
    // SAFETY: the caller's promise.
    unsafe {
        let copy = |from: isize, to: isize, size: usize, count: usize| {
            let step = size as isize;
            target.offset(to * step).copy_from_nonoverlapping(source.offset(from * step), size * count);
        };
        match size {
            _ if (inner.from, inner.to) == (1, 1) => {
                walk.rows(|from, to| copy(from, to, size, inner.extent as usize))
            }
            _ if (inner.from, inner.to) == (0, 1) => walk.rows(|from, to| {
                let step = size as isize;
                repeat(size, source.offset(from * step), target.offset(to * step), inner.extent as usize);
            }),
            // Naming the size lets the compiler move an element without a call.
            1 => walk.elements(|from, to| copy(from, to, 1, 1)),
            4 => walk.elements(|from, to| copy(from, to, 4, 1)),
            8 => walk.elements(|from, to| copy(from, to, 8, 1)),
            16 => walk.elements(|from, to| copy(from, to, 16, 1)),
            _ => walk.elements(|from, to| copy(from, to, size, 1)),
        }
    }
}

/// Writes `count` copies of an element's `size` bytes.
///
/// # Safety
/// `target` has room for them, and does not overlap the element.
unsafe fn repeat(size: usize, element: *const u8, target: *mut u8, count: usize) {
    unsafe fn sized<N: Copy>(element: *const u8, target: *mut u8, count: usize) {
        // SAFETY: the outer function's promise; `N` is bytes of the element's size.
        unsafe { slice::from_raw_parts_mut(target.cast(), count).fill(*element.cast::<MaybeUninit<N>>()) }
    }

    // SAFETY: the caller's promise.
    unsafe {
        match size {
            0 => {}
            1 => sized::<u8>(element, target, count),
            4 => sized::<[u8; 4]>(element, target, count),
            8 => sized::<[u8; 8]>(element, target, count),
            _ => (0..count).for_each(|index| copy_bytes(element, target.add(index * size), size)),
        }
    }
}

/// Two views that are not empty, with axes merged wherever both run on without a gap.
struct PairedViews {
    from: isize,
    to: isize,
    /// Those of extent 1 come first.
    axes: [Axis; MAX_DIMENSIONS],
}

#[derive(Clone, Copy)]
struct Axis {
    extent: isize,
    from: isize,
    to: isize,
}

impl PairedViews {
    fn new(from: &View, to: &View) -> PairedViews {
        let mut axes = [Axis { extent: 1, from: 1, to: 1 }; MAX_DIMENSIONS];
        let mut first = MAX_DIMENSIONS;
        for index in (0..MAX_DIMENSIONS).rev().filter(|&index| from.extents[index] != 1) {
            let [extent, from, to] =
                [from.extents, from.strides, to.strides].map(|each| each[index] as isize);
            match axes.get_mut(first) {
                Some(inner) if from == inner.from * inner.extent && to == inner.to * inner.extent => {
                    inner.extent *= extent;
                }
                _ => {
                    first -= 1;
                    axes[first] = Axis { extent, from, to };
                }
            }
        }
        PairedViews { from: from.offset as isize, to: to.offset as isize, axes }
    }

    /// Visits the start of each run along the last axis.
    #[inline(always)]
    fn rows(&self, mut visit: impl FnMut(isize, isize)) {
        let [a, b, c, _] = self.axes;
        for i in 0..a.extent {
            for j in 0..b.extent {
                for k in 0..c.extent {
                    visit(
                        self.from + i * a.from + j * b.from + k * c.from,
                        self.to + i * a.to + j * b.to + k * c.to,
                    );
                }
            }
        }
    }

    /// Visits every element, in whatever order is kindest to the cache.
    #[inline(always)]
    fn elements(&self, mut visit: impl FnMut(isize, isize)) {
        const TILE: isize = 32;
        let inner = self.axes[MAX_DIMENSIONS - 1];
        let dense = self.axes[..MAX_DIMENSIONS - 1].iter().position(|axis| axis.extent > 1 && axis.from == 1);
        let Some(dense) = dense else {
            return self.rows(|from, to| {
                (0..inner.extent).for_each(|i| visit(from + i * inner.from, to + i * inner.to));
            });
        };
        // A transpose: within a tile, the lines that are read along one axis and written along another all
        // stay in the cache.
        let across = self.axes[dense];
        let mut outer = PairedViews { ..*self };
        outer.axes[dense].extent = 1;
        outer.rows(|from, to| {
            for top in (0..across.extent).step_by(TILE as usize) {
                for left in (0..inner.extent).step_by(TILE as usize) {
                    for i in top..across.extent.min(top + TILE) {
                        for j in left..inner.extent.min(left + TILE) {
                            visit(from + i + j * inner.from, to + i * across.to + j * inner.to);
                        }
                    }
                }
            }
        });
    }
}
