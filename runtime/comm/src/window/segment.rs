//! A part of a window that compiled code loads and stores directly.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use spmd_value::{Handle, Shape};

use super::{Cells, freed};
use crate::Result;

pub struct Segment {
    cells: Cells,
    shape: Shape,
    revoked: AtomicBool,
}

impl Segment {
    /// Fails if the window has been freed.
    pub fn shape(&self) -> Result<Shape> {
        if self.revoked.load(Relaxed) { freed() } else { Ok(self.shape) }
    }

    /// Lends the elements, unless the window has been freed.
    pub fn with_cells<T>(&self, access: impl FnOnce(&Cells) -> Result<T>) -> Result<T> {
        self.shape()?;
        access(&self.cells)
    }

    /// # Safety
    /// The cells have this shape, and stay valid until the segment is revoked.
    pub(super) unsafe fn new(cells: Cells, shape: Shape) -> Handle<Segment> {
        // SAFETY: revoking clears the extents, after which compiled code touches no element.
        unsafe {
            Handle::segment(Segment { cells, shape, revoked: AtomicBool::new(false) }, shape, cells.address())
        }
    }

    pub(super) fn revoke(segment: &Handle<Segment>) {
        segment.revoked.store(true, Relaxed);
        segment.clear_extents();
    }
}
