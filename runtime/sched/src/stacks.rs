//! The fibers' stacks: slices of one mapping.
//!
//! Very many fibers take turns on a few stacks, and what one has there is copied away while it waits. That is a fraction of the pages
//! that it would keep, and needs no entry in the page tables. A fiber always comes back to the same addresses.

use std::io;

use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, MutexGuard};
use spmd_os::{Reservation, StackSpan, pages, room};

use crate::frames::{Frames, Models};

const LARGEST: usize = 8 << 20;
/// The least that a stack gets while address space is plentiful.
const SMALL: usize = 256 << 10;
/// What native code may use below the limit that compiled code tests.
const HEADROOM: usize = 64 << 10;
/// The least room above the limit.
const LEAST_USABLE: usize = 32 << 10;
/// What the fibers' frames may come to in all.
const BUDGET: usize = 16 << 30;
/// Linux allows a process 65,530 mappings, and a guard made by `mprotect` takes two.
pub const MOST_STACKS: usize = 16_384;
/// Where stacks are shared, each worker's fibers have so many, so that a thief seldom finds one in use.
const STACKS_PER_WORKER: usize = 16;
/// What a switch may put below the stack pointer of the function that asks for it.
const SWITCH_FRAMES: usize = if cfg!(debug_assertions) { 2048 } else { 256 };

pub struct Stacks {
    mapping: Reservation,
    each: usize,
    /// The guard page, the headroom and the largest frame.
    reserved: usize,
    fibers: usize,
    /// For each stack, and locked while a fiber is on it. There are none if every fiber has its own.
    models: Box<[CachePadded<Mutex<Models>>]>,
}

/// One fiber's stack. It must not be used after its [`Stacks`] are dropped.
pub struct Stack {
    bottom: usize,
    top: usize,
    /// The lowest stack pointer at which compiled code may go on.
    pub limit: usize,
}

/// The right to a shared stack.
pub struct Tenancy<'a> {
    models: MutexGuard<'a, Models>,
    top: *mut u32,
}

impl Stacks {
    /// Takes at most half of the address space that the process may have, unless the smallest stacks need more.
    pub fn new(fibers: usize, workers: usize, largest_frame: usize) -> io::Result<Stacks> {
        let page = pages::size();
        let shared = if fibers > MOST_STACKS { MOST_STACKS.min(workers * STACKS_PER_WORKER) } else { 0 };
        let count = if shared > 0 { shared } else { fibers };
        let reserved = (page + HEADROOM + largest_frame).next_multiple_of(page);
        let least = reserved + LEAST_USABLE.max(2 * largest_frame);
        let mut each = (BUDGET / fibers).clamp(SMALL, LARGEST).min(room::address_space() / 2 / count);
        let mapping = loop {
            each = each.max(least).next_multiple_of(page);
            match Reservation::new(each.checked_mul(count).ok_or(io::ErrorKind::OutOfMemory)?) {
                Ok(mapping) => break mapping,
                Err(error) if each < least + 2 * page => return Err(error),
                Err(_) => each /= 2,
            }
        };
        (0..shared).for_each(|stack| mapping.guard(stack * each));
        let models = (0..shared).map(|_| CachePadded::default()).collect();
        Ok(Stacks { mapping, each, reserved, fibers, models })
    }

    #[inline]
    pub fn are_shared(&self) -> bool {
        !self.models.is_empty()
    }

    /// The stack on which a fiber begins.
    pub fn take(&self, fiber: usize) -> Stack {
        if self.are_shared() {
            return self.stack(self.shared_by(fiber));
        }
        self.mapping.guard(fiber * self.each);
        self.stack(fiber)
    }

    /// Takes a fiber's shared stack and puts its `frames` back, unless another fiber is running there.
    pub fn move_in(&self, fiber: usize, frames: &Frames) -> Option<Tenancy<'_>> {
        let stack = self.shared_by(fiber);
        let (models, top) = (self.models[stack].try_lock()?, self.stack(stack).top as *mut u32);
        // SAFETY: the stack is ours, and the frames were copied from its top.
        frames.restore(unsafe { std::slice::from_raw_parts_mut(top.sub(frames.len()), frames.len()) });
        Some(Tenancy { models, top })
    }

    /// Neighbours begin on one worker, so they get one group of stacks.
    fn shared_by(&self, fiber: usize) -> usize {
        let groups = self.models.len() / STACKS_PER_WORKER;
        fiber * groups / self.fibers * STACKS_PER_WORKER + fiber % STACKS_PER_WORKER
    }

    fn stack(&self, index: usize) -> Stack {
        let bottom = self.mapping.start() + index * self.each;
        // Tops at one offset in their pages would all compete for the same few cache sets.
        let stagger = if self.each > SMALL { index % 16 * 256 } else { 0 };
        Stack { bottom, top: bottom + self.each - stagger, limit: bottom + self.reserved }
    }
}

impl Stack {
    pub fn span(&self) -> StackSpan {
        // SAFETY: both ends are aligned, one fiber at a time runs there, and the lowest page is a guard.
        unsafe { StackSpan::new(self.bottom..self.top) }
    }
}

impl Tenancy<'_> {
    /// # Safety
    /// The fiber has switched away from this stack, in a function that had this stack pointer.
    pub unsafe fn move_out(mut self, stack_pointer: usize, frames: &mut Frames) {
        let length = (self.top as usize - (stack_pointer - SWITCH_FRAMES)) / size_of::<u32>();
        // SAFETY: those words lie on the stack, which is ours.
        self.models.save(unsafe { std::slice::from_raw_parts(self.top.sub(length), length) }, frames)
    }
}
