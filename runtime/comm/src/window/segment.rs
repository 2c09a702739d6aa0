//! A part or a region of a window that compiled code loads and stores directly.

use std::sync::OnceLock;

use spmd_value::{Handle, Shape};

use super::{Cells, RegionName, freed};
use crate::Result;
use crate::observer::WindowPart;

pub struct Segment {
    cells: Cells,
    part: WindowPart,
    revoked: OnceLock<Revocation>,
}

/// Why a segment's memory is gone.
pub(super) enum Revocation {
    Freed,
    Detached(RegionName),
}

impl Segment {
    /// Fails if the segment has been revoked.
    pub fn shape(&self) -> Result<Shape> {
        match self.revoked.get() {
            None => Ok(self.part.shape),
            Some(Revocation::Freed) => freed(self.part.region.is_some()),
            Some(Revocation::Detached(region)) => region.detached(),
        }
    }

    pub fn part(&self) -> &WindowPart {
        &self.part
    }

    /// Lends the elements, unless the segment has been revoked.
    pub fn with_cells<T>(&self, access: impl FnOnce(&Cells) -> Result<T>) -> Result<T> {
        self.shape()?;
        access(&self.cells)
    }

    /// # Safety
    /// The cells have the part's shape, and stay valid until the segment is revoked.
    pub(super) unsafe fn new(cells: Cells, part: WindowPart) -> Handle<Segment> {
        // SAFETY: revoking clears the extents, after which compiled code touches no element.
        unsafe {
            Handle::segment(Segment { cells, part, revoked: OnceLock::new() }, part.shape, cells.address())
        }
    }

    pub(super) fn revoke(segment: &Handle<Segment>, reason: Revocation) {
        segment.revoked.get_or_init(|| reason);
        segment.clear_extents();
    }
}
