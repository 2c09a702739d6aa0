//! A part of a window that compiled code loads and stores directly.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use spmd_value::{Handle, Shape};

use super::{Cells, freed};
use crate::Result;
use crate::observer::WindowPart;

pub struct Segment {
    cells: Cells,
    part: WindowPart,
    revoked: AtomicBool,
}

impl Segment {
    /// Fails if the window has been freed.
    pub fn shape(&self) -> Result<Shape> {
        if self.revoked.load(Relaxed) { freed() } else { Ok(self.part.shape) }
    }

    pub fn part(&self) -> &WindowPart {
        &self.part
    }

    /// Lends the elements, unless the window has been freed.
    pub fn with_cells<T>(&self, access: impl FnOnce(&Cells) -> Result<T>) -> Result<T> {
        self.shape()?;
        access(&self.cells)
    }

    /// # Safety
    /// The cells have the part's shape, and stay valid until the segment is revoked.
    pub(super) unsafe fn new(cells: Cells, part: WindowPart) -> Handle<Segment> {
        // SAFETY: revoking clears the extents, after which compiled code touches no element.
        unsafe {
            Handle::segment(
                Segment { cells, part, revoked: AtomicBool::new(false) },
                part.shape,
                cells.address(),
            )
        }
    }

    pub(super) fn revoke(segment: &Handle<Segment>) {
        segment.revoked.store(true, Relaxed);
        segment.clear_extents();
    }
}
