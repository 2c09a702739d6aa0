//! One member's part of a window, and the accesses to it, which are the same from its node and from any other.

use std::sync::atomic::AtomicU64;

use serde::{Deserialize, Serialize};
use spmd_abi::{Op, Type, View};
use spmd_comm::Cells;
use spmd_comm::transport::threads::SpinLock;
use spmd_comm::transport::{LockRequest, Payload};
use spmd_value::{Array, Result, Value, descriptors};

use super::queue::{LockQueue, LockStep};

/// A part is a whole number of these, and its elements do not share one with its lock.
pub const CACHE_LINE: usize = 64;

/// The bytes of the locks that make accesses atomic, with which a part begins.
const STRIPES: usize = Cells::MOST_STRIPES * size_of::<SpinLock>();

/// Memory that this process can load and store.
#[derive(Clone, Copy)]
pub struct Part {
    pub cells: Cells,
    pub lock: LockQueue<'static>,
}

/// What an origin asks of a target. The operands are the frame's payloads.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum RemoteAccess {
    Read(View, &'static Type),
    Write(View),
    Update {
        part: View,
        op: Op,
        fetch: bool,
    },
    CompareAndSwap(usize),
    /// Does nothing, so its answer says that the accesses before it are complete.
    Flush,
    Lock(LockStep),
    /// Gives the bytes of the earliest request that is ahead of this one, if there is any.
    FirstAhead(LockRequest),
}

impl Part {
    /// The bytes before the elements, in a window of so many members.
    pub fn header(members: usize) -> usize {
        STRIPES + (LockQueue::words(members) * size_of::<u64>()).next_multiple_of(CACHE_LINE)
    }

    /// # Safety
    /// `base` is aligned to 8, and points at the header and then `count` numbers of type `element`. They stay there
    /// while this part or a copy is used, and nothing reaches them but parts and MPI.
    pub unsafe fn new(
        base: *mut u8,
        (target, members): (usize, usize),
        count: usize,
        element: &'static Type,
    ) -> Part {
        // SAFETY: the caller's promise.
        unsafe {
            let words =
                std::slice::from_raw_parts(base.add(STRIPES).cast::<AtomicU64>(), LockQueue::words(members));
            Part {
                cells: Cells::new(base.add(Part::header(members)), count, element, base.cast()),
                lock: LockQueue::new(words, target),
            }
        }
    }

    /// Opens all its locks. Nobody else uses it yet.
    pub fn clear(&self) {
        self.lock.clear();
        self.cells.stripe_locks().iter().for_each(SpinLock::open);
    }

    pub fn serve(&self, access: RemoteAccess, operands: &[Payload]) -> Result<Option<Value>> {
        let operand = |position: usize| match &operands[position] {
            Payload::Value(value) => value.as_ref(),
            _ => unreachable!("an operand is a value"),
        };
        let result = match access {
            RemoteAccess::Read(part, ty) => self.cells.read(&part, ty).map(Some),
            RemoteAccess::Write(part) => {
                self.cells.write(&part, operand(0));
                Ok(None)
            }
            RemoteAccess::Update { part, op, fetch } => self.cells.update(&part, op, operand(0), fetch),
            RemoteAccess::CompareAndSwap(position) => {
                Ok(Some(self.cells.compare_and_swap(position, operand(0), operand(1))))
            }
            RemoteAccess::Flush => Ok(None),
            RemoteAccess::Lock(step) => Ok(Some((self.lock.step(step) as i64).into())),
            RemoteAccess::FirstAhead(request) => {
                let Some(ahead) = self.lock.first_ahead(request) else { return Ok(None) };
                let bytes = postcard::to_allocvec(&ahead).expect("plain data can be encoded");
                Ok(Some(Array::from_slice(descriptors::array(descriptors::byte(), 1), &bytes)?.into()))
            }
        };
        result.map_err(|error| match *error {
            spmd_comm::Error::Worded(error) => error,
            _ => unreachable!("cells know of no other rank"),
        })
    }
}
