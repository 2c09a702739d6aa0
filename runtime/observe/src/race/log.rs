//! One rank's loads and stores since it last communicated, gathered into few blocks.
//!
//! All of them are ordered alike against everything that other ranks do, so they can be checked together, later.

use rustc_hash::FxHashMap;
use spmd_abi::Site;
use spmd_comm::ContextId;
use spmd_comm::observer::{AccessKind, WindowPart};
use spmd_comm::transport::PartId;

use super::block::ElementBlock;

/// Beyond so many blocks the log is checked early, so that scattered accesses do not pile up in it.
const MOST_BLOCKS: usize = 1024;

#[derive(Default)]
pub struct Log {
    trails: Vec<Trail>,
    positions: FxHashMap<(Site, ContextId, PartId, AccessKind), usize>,
    /// The trail that was added to last. A loop goes through its trails in order, so the next is tried first.
    latest: usize,
    /// Blocks that nothing more will be added to, each with its trail.
    finished: Vec<(usize, ElementBlock)>,
}

/// What one place in the program touches of one part.
pub struct Trail {
    pub site: Site,
    pub part: WindowPart,
    pub kind: AccessKind,
    /// It grows with the innermost loop.
    newest: ElementBlock,
    /// It grows with the loop around that.
    older: Option<ElementBlock>,
}

impl Log {
    #[inline]
    pub fn add(&mut self, site: Site, part: &WindowPart, kind: AccessKind, block: ElementBlock) {
        let next = if self.latest + 1 < self.trails.len() { self.latest + 1 } else { 0 };
        self.latest = match self.trails.get(next) {
            Some(trail)
                if trail.site == site
                    && trail.kind == kind
                    && trail.part.window == part.window
                    && trail.part.id() == part.id() =>
            {
                next
            }
            _ => *self.positions.entry((site, part.window, part.id(), kind)).or_insert_with(|| {
                self.trails.push(Trail { site, part: *part, kind, newest: block, older: None });
                self.trails.len() - 1
            }),
        };
        let trail = &mut self.trails[self.latest];
        if trail.newest.widen(&block) {
            return;
        }
        let row = std::mem::replace(&mut trail.newest, block);
        if !trail.older.as_mut().is_some_and(|older| older.stack(&row)) {
            self.finished.extend(trail.older.replace(row).map(|older| (self.latest, older)));
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.finished.len() > MOST_BLOCKS
    }

    pub fn is_empty(&self) -> bool {
        self.trails.is_empty()
    }

    pub fn drain(&mut self, mut visit: impl FnMut(&Trail, ElementBlock)) {
        self.finished.drain(..).for_each(|(trail, block)| visit(&self.trails[trail], block));
        for trail in self.trails.drain(..) {
            trail.older.into_iter().chain([trail.newest]).for_each(|block| visit(&trail, block));
        }
        self.positions.clear();
    }
}
