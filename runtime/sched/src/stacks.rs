//! The fibers' stacks: slices of one mapping.

use std::io;

use corosensei::stack::StackPointer;
use spmd_os::{Reservation, pages, room};

const LARGEST: usize = 8 << 20;
/// The least that a stack gets while address space is plentiful.
const SMALL: usize = 256 << 10;
/// What native code may use below the limit that compiled code tests.
const HEADROOM: usize = 64 << 10;
/// The least room above the limit.
const LEAST_USABLE: usize = 32 << 10;
/// What all stacks aim to fit in. Page tables grow with it, since every stack is touched.
const BUDGET: usize = 16 << 30;
/// Linux allows a process 65,530 mappings, and a guard made by `mprotect` takes two.
const MOST_SPLIT_GUARDS: usize = 16_384;

pub struct Stacks {
    mapping: Reservation,
    each: usize,
    /// The guard page, the headroom and the largest frame.
    reserved: usize,
    count: usize,
}

/// One fiber's stack. It must not be used after its [`Stacks`] are dropped.
pub struct Stack {
    bottom: usize,
    top: usize,
    /// The lowest stack pointer at which compiled code may go on.
    pub limit: usize,
}

impl Stacks {
    /// Takes at most half of the address space that the process may have, unless the smallest stacks need more.
    pub fn new(count: usize, largest_frame: usize) -> io::Result<Stacks> {
        let page = pages::size();
        let reserved = (page + HEADROOM + largest_frame).next_multiple_of(page);
        let least = reserved + LEAST_USABLE.max(2 * largest_frame);
        let wanted = (BUDGET / count).clamp(SMALL, LARGEST);
        let mut each = wanted.min(room::address_space() / 2 / count);
        loop {
            each = each.max(least).next_multiple_of(page);
            match Reservation::new(each.checked_mul(count).ok_or(io::ErrorKind::OutOfMemory)?) {
                Ok(mapping) => return Ok(Stacks { mapping, each, reserved, count }),
                Err(error) if each < least + 2 * page => return Err(error),
                Err(_) => each /= 2,
            }
        }
    }

    pub fn take(&self, index: usize) -> Stack {
        self.mapping.guard(index * self.each, self.count <= MOST_SPLIT_GUARDS);
        let bottom = self.mapping.start() + index * self.each;
        // Tops at one offset in their pages would all compete for the same few cache sets.
        let stagger = if self.each > SMALL { index % 16 * 256 } else { 0 };
        Stack { bottom, top: bottom + self.each - stagger, limit: bottom + self.reserved }
    }
}

// SAFETY: both ends are aligned, and the stack is far larger than the minimum. Its lowest page is a guard, except
// with very many fibers on an old kernel; there the test of `limit` and the headroom keep code off that page.
unsafe impl corosensei::stack::Stack for Stack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.top).expect("a mapping is not at address 0")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.bottom).expect("a mapping is not at address 0")
    }
}
