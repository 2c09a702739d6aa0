//! One member's part of a window, as memory: the words of its lock, the locks that make accesses atomic, and its elements.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use spmd_abi::Type;
use spmd_comm::Cells;
use spmd_comm::transport::threads::SpinLock;

use super::lock::WORDS;

/// A part is a whole number of these, and its elements do not share one with its locks.
const CACHE_LINE: usize = 64;

const _: () =
    assert!(WORDS * size_of::<u64>() <= CACHE_LINE && size_of::<SpinLock>().is_multiple_of(CACHE_LINE));

/// One that this process can load and store.
#[derive(Clone, Copy)]
pub struct Part {
    pub cells: Cells,
    words: &'static [AtomicU64; WORDS],
}

impl Part {
    /// The bytes before the elements, of which there are so many.
    pub fn header(count: usize, element: &Type) -> usize {
        CACHE_LINE + Cells::stripes(count, element) * size_of::<SpinLock>()
    }

    /// In bytes.
    pub fn length(count: usize, element: &Type) -> usize {
        Part::header(count, element) + (count * element.size).next_multiple_of(CACHE_LINE)
    }

    /// # Safety
    /// `base` is aligned to 8, and points at so many bytes as [`length`](Self::length) gives. They stay there while this part or a
    /// copy is used, and nothing reaches them but parts and the library.
    pub unsafe fn new(base: *mut u8, count: usize, element: &'static Type) -> Part {
        // SAFETY: the caller's promise.
        unsafe {
            let cells = Cells::new(
                base.add(Part::header(count, element)),
                count,
                element,
                base.add(CACHE_LINE).cast(),
            );
            Part { cells, words: &*base.cast() }
        }
    }

    /// Opens all its locks. Nobody else uses it yet.
    pub fn clear(&self) {
        self.words.iter().for_each(|word| word.store(0, SeqCst));
        self.cells.stripe_locks().iter().for_each(SpinLock::open);
    }

    /// Gives what was there.
    #[inline]
    pub fn add(&self, word: usize, delta: u64) -> u64 {
        if delta == 0 { self.words[word].load(SeqCst) } else { self.words[word].fetch_add(delta, SeqCst) }
    }
}
