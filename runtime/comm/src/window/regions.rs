//! The memory that a member of a dynamic window attaches and detaches.
//!
//! An access holds a count of its region for as long as it runs, so a detach on another thread cannot take the memory from under it.
//! Ids are never used again, so a view that was made for a region lies inside whatever its id finds.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use spmd_abi::ErrorCode;
use spmd_value::Array;

use super::cells::{Cells, OwnedCells};
use crate::Result;
use crate::error::fail;

/// The library's `Region`. A program may make up any.
#[derive(Clone, Copy)]
pub struct RegionName {
    pub owner: i64,
    pub id: i64,
}

/// One member's regions, which any thread of its process may look up.
pub struct Regions {
    owner: usize,
    table: RwLock<RegionTable>,
}

#[derive(Default)]
struct RegionTable {
    attached: FxHashMap<i64, Arc<OwnedCells>>,
    /// The lower ids that are not attached have been detached.
    next_id: i64,
}

/// The elements of a part or a region, for the time of one access.
pub enum HeldCells<'a> {
    Part(&'a Cells),
    Region(Arc<OwnedCells>),
}

impl Regions {
    /// `owner` is a rank in the window.
    pub fn new(owner: usize) -> Regions {
        Regions { owner, table: RwLock::default() }
    }

    pub fn get(&self, id: i64) -> Result<Arc<OwnedCells>> {
        let table = self.table.read();
        table.attached.get(&id).map_or_else(|| self.missing(id, table.next_id), |found| Ok(Arc::clone(found)))
    }

    /// Gives the new region's id.
    pub(super) fn attach(&self, initial: Array) -> Result<i64> {
        let region = Arc::new(OwnedCells::new(initial)?);
        let mut table = self.table.write();
        let id = table.next_id;
        table.next_id += 1;
        table.attached.insert(id, region);
        Ok(id)
    }

    /// The memory goes with the result, or with the last access that is under way.
    pub(super) fn detach(&self, id: i64) -> Result<Arc<OwnedCells>> {
        let mut table = self.table.write();
        table.attached.remove(&id).map_or_else(|| self.missing(id, table.next_id), Ok)
    }

    #[cold]
    fn missing<T>(&self, id: i64, next_id: i64) -> Result<T> {
        let (region, owner) = (RegionName { owner: self.owner as i64, id }, self.owner);
        if (0..next_id).contains(&id) {
            return region.detached();
        }
        let reason = match next_id {
            0 => format!("rank {owner} has attached nothing to this window"),
            1 => format!("rank {owner} has only used the id 0 in this window"),
            _ => format!("rank {owner} has used the ids 0 to {} in this window", next_id - 1),
        };
        region.never_attached(&reason)
    }
}

impl RegionName {
    #[cold]
    pub(super) fn detached<T>(self) -> Result<T> {
        let help = "detach a region only after its last access is complete; \
                    a fence, a barrier or a message can tell the owner so";
        fail(ErrorCode::UseAfterFree, format!("{self} has been detached"), help)
    }

    #[cold]
    pub(super) fn never_attached<T>(self, reason: &str) -> Result<T> {
        let help = match self.owner < 0 || self.id < 0 {
            true => "if it stands for no region, as at the end of a list, test for it first",
            false => {
                "use a region that this window's `attach` has given; its owner can send it, or put it in a window"
            }
        };
        fail(ErrorCode::InvalidArgument, format!("{self} was never attached: {reason}"), help)
    }
}

impl fmt::Display for RegionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`Region(owner = {}, id = {})`", self.owner, self.id)
    }
}

impl<'a> HeldCells<'a> {
    /// A member's `part`, or else one of its `regions`. `None` if that is out of this process's reach.
    #[inline]
    pub fn find(
        region: Option<i64>,
        part: impl FnOnce() -> Option<&'a Cells>,
        regions: impl FnOnce() -> Option<&'a Regions>,
    ) -> Result<Option<HeldCells<'a>>> {
        match region {
            None => Ok(part().map(HeldCells::Part)),
            Some(id) => regions().map(|regions| regions.get(id).map(HeldCells::Region)).transpose(),
        }
    }
}

impl Deref for HeldCells<'_> {
    type Target = Cells;

    #[inline]
    fn deref(&self) -> &Cells {
        match self {
            HeldCells::Part(cells) => cells,
            HeldCells::Region(region) => region.cells(),
        }
    }
}
