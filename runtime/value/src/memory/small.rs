//! Blocks from the global allocator, and a worker's cache of the smallest that it has freed.
//!
//! What one rank sends, another frees, often on another core. The allocator hands such a block back to the thread that made it, which
//! moves its cache lines twice more. Kept here, it is used again on the core that has those lines.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::pressure;

/// Blocks of one list have the same multiple of this as their size.
const STEP: usize = 16;
/// So the cache has strings, handles, structs in messages, and arrays of up to 24 floats.
const LISTS: usize = 16;
/// The bytes in one list. More would not stay in the core's second cache.
const MOST_KEPT: usize = 256 << 10;

/// Each block starts with the address of the next.
struct FreeList {
    first: Cell<Option<NonNull<u8>>>,
    /// How many more blocks it takes. That is none without a [`BlockCache`].
    room: Cell<usize>,
}

/// While this lives, its thread keeps blocks that it frees.
///
/// A destructor of the thread-local would do, but registering that calls C's allocator, whose lock a crashed `extern` may have kept.
pub struct BlockCache(PhantomData<*const ()>);

thread_local! {
    static FREE: [FreeList; LISTS] = const { [const { FreeList { first: Cell::new(None), room: Cell::new(0) } }; _] };
}

/// `None` if the machine has no room.
#[inline(always)]
pub fn try_allocate(bytes: usize) -> Option<NonNull<u8>> {
    reuse(bytes).or_else(|| pressure::attempt(bytes, || obtain(bytes)))
}

/// For the runtime's own records, whose callers cannot take an error.
#[inline(always)]
pub fn allocate(bytes: usize) -> NonNull<u8> {
    reuse(bytes).or_else(|| obtain(bytes)).unwrap_or_else(|| alloc::handle_alloc_error(layout(bytes)))
}

/// # Safety
/// `block` came from this module with this size, and is not used again.
// A fiber may move to another thread, so the address of a thread-local must not outlive this call, or the next.
#[inline(never)]
pub unsafe fn free(block: NonNull<u8>, bytes: usize) {
    FREE.with(|lists| match lists.get(list_of(bytes)) {
        Some(list) if list.room.get() > 0 => {
            list.room.set(list.room.get() - 1);
            // SAFETY: the block is ours, and has room for an address.
            unsafe { block.cast().write(list.first.replace(Some(block))) }
        }
        // SAFETY: the size decides the layout.
        _ => unsafe { alloc::dealloc(block.as_ptr(), layout(bytes)) },
    })
}

#[inline(never)]
fn reuse(bytes: usize) -> Option<NonNull<u8>> {
    FREE.with(|lists| lists.get(list_of(bytes))?.pop())
}

#[inline]
fn obtain(bytes: usize) -> Option<NonNull<u8>> {
    // SAFETY: the layout's size is not zero.
    NonNull::new(unsafe { alloc::alloc(layout(bytes)) })
}

#[inline(always)]
fn list_of(bytes: usize) -> usize {
    bytes.wrapping_sub(1) / STEP
}

#[inline]
fn layout(bytes: usize) -> Layout {
    // Vector loops gain from whole cache lines; on a short array the padding would cost more.
    let align = if bytes >= 2048 { 64 } else { STEP };
    Layout::from_size_align(bytes.max(1), align).expect("a small block has a layout").pad_to_align()
}

impl FreeList {
    #[inline(always)]
    fn pop(&self) -> Option<NonNull<u8>> {
        let block = self.first.get()?;
        // SAFETY: `free` has written it there.
        let next: Option<NonNull<u8>> = unsafe { block.cast().read() };
        self.first.set(next);
        self.room.set(self.room.get() + 1);
        next.inspect(|next| spmd_os::prefetch_for_writing(next.as_ptr()));
        Some(block)
    }
}

impl BlockCache {
    pub fn open() -> BlockCache {
        FREE.with(|lists| {
            lists.iter().zip(1..).for_each(|(list, steps)| list.room.set(MOST_KEPT / (steps * STEP)))
        });
        BlockCache(PhantomData)
    }
}

impl Drop for BlockCache {
    fn drop(&mut self) {
        FREE.with(|lists| {
            for (list, steps) in lists.iter().zip(1..) {
                while let Some(block) = list.pop() {
                    // SAFETY: all sizes of the list have this layout.
                    unsafe { alloc::dealloc(block.as_ptr(), layout(steps * STEP)) }
                }
                list.room.set(0);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_takes_back_a_bounded_number_of_the_blocks_that_it_has_freed() {
        let cache = BlockCache::open();
        let blocks = Vec::from_iter((0..MOST_KEPT / 64 + 10).map(|_| allocate(50)));
        // SAFETY: each is freed once.
        blocks.iter().for_each(|&block| unsafe { free(block, 50) });
        assert_eq!((reuse(48), reuse(65)), (None, None));
        let reused = Vec::from_iter(std::iter::from_fn(|| reuse(64)));
        assert!(reused.iter().rev().eq(&blocks[..MOST_KEPT / 64]));
        // SAFETY: as above.
        reused.into_iter().for_each(|block| unsafe { free(block, 64) });
        drop(cache);
        assert_eq!(reuse(64), None);
    }
}
