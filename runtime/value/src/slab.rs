//! Copies slabs: the parts of an array that have consecutive indexes along one axis, and all along the others.
//!
//! A slab is evenly spaced runs of equal length, so a halo's few elements cost none of the work on a general [view](crate::view).

use crate::object::{release_values, retain_values};
use crate::value::copy_bytes;
use crate::{Array, Result, Shape};

/// Where a slab lies, in bytes.
#[derive(Clone, Copy)]
struct SlabRuns {
    first: *mut u8,
    count: usize,
    length: usize,
    stride: usize,
}

/// A slab that does not lie inside its array is the caller's mistake, and panics.
impl Array {
    /// The `length` indexes from `start` along an axis.
    #[inline]
    pub fn cut(&self, axis: usize, start: usize, length: usize) -> Result<Array> {
        let (shape, slab) = (self.shape(), self.runs(axis, start, length));
        if length == shape[axis] {
            return Ok(self.clone());
        }
        let extents = std::array::from_fn(|each| if each == axis { length } else { shape.padded()[each] });
        let shape = Shape::trusted(extents, shape.len());
        // SAFETY: the copy is exactly the slab's runs, and gets references of its own.
        unsafe {
            let copy = Array::allocate(self.ty(), shape, shape.count())?;
            copy_runs([(slab, slab.packed_in(&copy))]);
            retain_values(self.element(), copy.data(), shape.count());
            Ok(copy)
        }
    }

    /// Whether `part` has this array's type, and its extents apart from that along an axis.
    #[inline]
    pub fn is_slab_like(&self, axis: usize, part: &Array) -> bool {
        let (own, other) = (self.shape().padded(), part.shape().padded());
        self.ty() == part.ty() && (0..own.len()).all(|each| each == axis || own[each] == other[each])
    }

    /// Overwrites the indexes from `start` along an axis with a [like](Self::is_slab_like) array.
    #[inline]
    pub fn paste(&mut self, axis: usize, start: usize, part: &Array) -> Result<()> {
        assert!(self.is_slab_like(axis, part));
        self.unshare()?;
        let slab = self.runs(axis, start, part.shape()[axis]);
        // SAFETY: the part is exactly the slab's runs. It is not this array, which is unshared.
        unsafe { self.replace_runs([(slab.packed_in(part), slab)]) };
        Ok(())
    }

    /// Overwrites the outer `width` indexes at each end of an axis with the next `width` from the other end, as a periodic halo is.
    ///
    /// It does both in one walk, since along the last axis they share their cache lines.
    #[inline]
    pub fn wrap_around(&mut self, axis: usize, width: usize) -> Result<()> {
        let extent = self.shape()[axis];
        assert!(extent / 3 >= width);
        self.unshare()?;
        let slab = |start| self.runs(axis, start, width);
        let copies = [(slab(extent - 2 * width), slab(0)), (slab(width), slab(extent - width))];
        // SAFETY: the array is unshared, and the outer slabs lie apart from the inner ones.
        unsafe { self.replace_runs(copies) };
        Ok(())
    }

    #[inline(always)]
    fn runs(&self, axis: usize, start: usize, length: usize) -> SlabRuns {
        let shape = self.shape();
        assert!(start + length <= shape[axis], "a slab lies inside its array");
        let (mut count, mut layer) = (1, self.element().size);
        for (each, extent) in shape.padded().into_iter().enumerate() {
            count *= if each < axis { extent } else { 1 };
            layer = layer.wrapping_mul(if each > axis { extent } else { 1 });
        }
        // An empty array's extents and element size may multiply to anything.
        let (count, layer) = if shape.count() == 0 || length * layer == 0 { (0, 0) } else { (count, layer) };
        let first = self.data().wrapping_add(start * layer);
        SlabRuns { first, count, length: length * layer, stride: shape[axis] * layer }
    }

    /// # Safety
    /// As for [`copy_runs`]. The runs are of this array's elements, and only we use the targets.
    #[inline(always)]
    unsafe fn replace_runs<const N: usize>(&mut self, copies: [(SlabRuns, SlabRuns); N]) {
        let element = self.element();
        // SAFETY: the caller's promise. Each new element is retained before the old one is released.
        unsafe {
            if !self.is_flat() {
                for (new, old) in copies {
                    for run in 0..old.count {
                        retain_values(element, new.run(run), new.length / element.size);
                        release_values(element, old.run(run), old.length / element.size);
                    }
                }
            }
            copy_runs(copies);
        }
    }
}

impl SlabRuns {
    /// The same runs, one after another as all of an array.
    #[inline(always)]
    fn packed_in(self, array: &Array) -> SlabRuns {
        SlabRuns { first: array.data(), stride: self.length, ..self }
    }

    #[inline(always)]
    fn run(self, index: usize) -> *mut u8 {
        self.first.wrapping_add(index * self.stride)
    }
}

/// Copies each source to its target, run by run.
///
/// # Safety
/// All have as many runs of one length, and no target overlaps a source.
#[inline(always)]
unsafe fn copy_runs<const N: usize>(copies: [(SlabRuns, SlabRuns); N]) {
    let SlabRuns { count, length, .. } = copies[0].0;
    let copy = |length| {
        for run in 0..count {
            // SAFETY: the caller's promise.
            copies.iter().for_each(|(from, to)| unsafe { copy_bytes(from.run(run), to.run(run), length) });
        }
    };
    // Naming the length lets the compiler move a number without a test or a call.
    match length {
        1 => copy(1),
        4 => copy(4),
        8 => copy(8),
        _ => copy(length),
    }
}
