//! A part or a region of a window that compiled code loads and stores directly.

use std::sync::OnceLock;

use spmd_value::{Handle, Indexing, Shape};

use super::{Cells, RegionName, freed};
use crate::Result;
use crate::observer::WindowPart;

#[repr(C)]
pub struct Segment {
    indexing: Indexing,
    cells: Cells,
    part: WindowPart,
    revoked: OnceLock<Revocation>,
}

const _: () = assert!(std::mem::offset_of!(Segment, indexing) == 0);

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
        let indexing = unsafe { Indexing::new(part.shape, cells.address()) };
        Handle::new(Segment { indexing, cells, part, revoked: OnceLock::new() })
    }

    pub(super) fn revoke(segment: &Handle<Segment>, reason: Revocation) {
        segment.revoked.get_or_init(|| reason);
        segment.indexing.clear();
    }
}
