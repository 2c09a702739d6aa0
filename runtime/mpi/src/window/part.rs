//! One member's part of a window, and the accesses to it, which are the same from its node and from any other.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use serde::{Deserialize, Serialize};
use spmd_abi::{Op, Type, View};
use spmd_comm::Cells;
use spmd_comm::transport::Payload;
use spmd_value::{Result, Value};

/// The bytes before the elements: a cache line for the lock.
pub const HEADER: usize = 64;

/// The lock is one word: the number of readers, and these two.
const WRITER: u64 = 1 << 62;
const WANTED: u64 = 1 << 63;

/// Memory that this process can load and store.
#[derive(Clone, Copy)]
pub struct Part {
    pub cells: Cells,
    lock: &'static AtomicU64,
}

/// Its operands are the frame's load.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Access {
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
    /// Gives whether it has the lock. A `polite` reader leaves it to a writer that has asked.
    TryLock {
        exclusive: bool,
        polite: bool,
    },
    Unlock {
        exclusive: bool,
    },
}

impl Part {
    /// # Safety
    /// `base` is aligned to 8, and points at the header and then `count` numbers of type `element`. They stay there
    /// while this part or a copy is used, and nothing reaches them but parts and MPI.
    pub unsafe fn new(base: *mut u8, count: usize, element: &'static Type) -> Part {
        // SAFETY: the caller's promise.
        unsafe {
            Part {
                cells: Cells::new(base.add(HEADER), count, element),
                lock: AtomicU64::from_ptr(base.cast()),
            }
        }
    }

    pub fn clear_lock(&self) {
        self.lock.store(0, SeqCst);
    }

    pub fn serve(&self, access: Access, operands: &[Payload]) -> Result<Option<Value>> {
        let operand = |position: usize| match &operands[position] {
            Payload::Value(value) => value.as_ref(),
            _ => unreachable!("an operand is a value"),
        };
        let result = match access {
            Access::Read(part, ty) => self.cells.read(&part, ty).map(Some),
            Access::Write(part) => {
                self.cells.write(&part, operand(0));
                Ok(None)
            }
            Access::Update { part, op, fetch } => self.cells.update(&part, op, operand(0), fetch),
            Access::CompareAndSwap(position) => {
                Ok(Some(self.cells.compare_and_swap(position, operand(0), operand(1))))
            }
            Access::Flush => Ok(None),
            Access::TryLock { exclusive, polite } => Ok(Some(self.try_lock(exclusive, polite).into())),
            Access::Unlock { exclusive } => {
                self.lock.fetch_sub(if exclusive { WRITER } else { 1 }, SeqCst);
                Ok(None)
            }
        };
        result.map_err(|error| match *error {
            spmd_comm::Error::Worded(error) => error,
            _ => unreachable!("cells know of no other rank"),
        })
    }

    fn try_lock(&self, exclusive: bool, polite: bool) -> bool {
        let obstacles = match (exclusive, polite) {
            (true, _) => !WANTED,
            (false, true) => WRITER | WANTED,
            (false, false) => WRITER,
        };
        let change = |word: u64| match (word & obstacles == 0, exclusive) {
            (true, true) => Some(WRITER),
            (true, false) => Some(word + 1),
            (false, _) => (exclusive && word & WANTED == 0).then_some(word | WANTED),
        };
        self.lock.fetch_update(SeqCst, SeqCst, change).is_ok_and(|word| word & obstacles == 0)
    }
}
