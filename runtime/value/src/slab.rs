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
            slab.copy_to(SlabRuns { first: copy.data(), stride: slab.length, ..slab });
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
        unsafe { self.replace_runs(slab, SlabRuns { first: part.data(), stride: slab.length, ..slab }) };
        Ok(())
    }

    /// Overwrites the `length` indexes from `start` along an axis with as many others, from `source` on.
    #[inline]
    pub fn copy_slab(&mut self, axis: usize, start: usize, length: usize, source: usize) -> Result<()> {
        assert!(start.abs_diff(source) >= length);
        self.unshare()?;
        // SAFETY: the array is unshared, and the slabs do not overlap.
        unsafe { self.replace_runs(self.runs(axis, start, length), self.runs(axis, source, length)) };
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
    /// Both are equally many and equally long runs of elements, which do not overlap. Only we use the `old` ones.
    #[inline(always)]
    unsafe fn replace_runs(&mut self, old: SlabRuns, new: SlabRuns) {
        let element = self.element();
        // SAFETY: the caller's promise. Each new element is retained before the old one is released.
        unsafe {
            if !self.is_flat() {
                for run in 0..old.count {
                    retain_values(element, new.first.add(run * new.stride), new.length / element.size);
                    release_values(element, old.first.add(run * old.stride), old.length / element.size);
                }
            }
            new.copy_to(old);
        }
    }
}

impl SlabRuns {
    /// # Safety
    /// The target has as many runs of the same length, which do not overlap these.
    #[inline(always)]
    unsafe fn copy_to(self, target: SlabRuns) {
        let copy = |length| {
            for run in 0..self.count {
                // SAFETY: the caller's promise.
                unsafe {
                    copy_bytes(
                        self.first.add(run * self.stride),
                        target.first.add(run * target.stride),
                        length,
                    )
                }
            }
        };
        // Naming the length lets the compiler move a number without a test or a call.
        match self.length {
            1 => copy(1),
            4 => copy(4),
            8 => copy(8),
            length => copy(length),
        }
    }
}
