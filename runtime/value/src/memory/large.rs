//! Blocks that are mappings of their own, and the cache that saves a loop from faulting them in at each turn.
//!
//! One lock serves all workers. Filling the smallest block takes a thousand times longer than holding it.

use std::collections::VecDeque;
use std::ptr::NonNull;

use parking_lot::Mutex;
use spmd_os::pages;

use super::pressure;

pub const THRESHOLD: usize = 1 << 20;

pub fn allocate(bytes: usize) -> Option<NonNull<u8>> {
    let length = mapping_length(bytes)?;
    let mut pool = POOL.lock();
    // Arrays that start at one offset in a page fight for the same cache sets when a loop reads them in step.
    pool.offset = (pool.offset + 17 * 64) % PAGE;
    let offset = pool.offset;
    let start = match pool.reuse(length) {
        Some(start) => start,
        None => {
            drop(pool);
            map(length)?
        }
    };
    // SAFETY: the mapping is a page longer than the block.
    Some(unsafe { start.add(offset) })
}

/// # Safety
/// `block` came from this module with this size, and is not used again.
pub unsafe fn free(block: NonNull<u8>, bytes: usize) {
    // SAFETY: the caller's promise.
    let mapping = unsafe { Mapping::around(block, bytes) };
    let mut pool = POOL.lock();
    pool.live -= mapping.length;
    pool.cached += mapping.length;
    pool.cache.push_back(mapping);
    if pool.cache.len() > MOST_CACHED {
        pool.evict_oldest();
    }
}

/// Lengthens a block without copying it, where the kernel can.
///
/// # Safety
/// As for [`free`], unless the result is `None`.
pub unsafe fn enlarge(block: NonNull<u8>, bytes: usize, larger: usize) -> Option<NonNull<u8>> {
    // SAFETY: the caller's promise.
    let old = unsafe { Mapping::around(block, bytes) };
    let length = mapping_length(larger)?;
    // A cached mapping has its pages already, which is worth more than the copy costs.
    if POOL.lock().cache.iter().any(|mapping| mapping.length == length) {
        return None;
    }
    // A mapping that has moved cannot be given up if its new pages turn out not to fit.
    if pressure::is_contested(length - old.length) {
        return None;
    }
    // SAFETY: nothing else uses the mapping.
    let start = obtain(length - old.length, || unsafe { pages::remap(old.start, old.length, length) })?;
    // SAFETY: the block keeps its place in the mapping.
    Some(unsafe { start.add(block.addr().get() % PAGE) })
}

/// The bytes in mappings that values hold, whether or not they have been touched yet.
pub fn live_bytes() -> usize {
    POOL.lock().live
}

/// Gives the cache back to the kernel, and says whether there was anything in it.
pub fn flush() -> bool {
    let mut pool = POOL.lock();
    let any = pool.cached > 0;
    while pool.evict_oldest() {}
    any
}

/// It divides the page size of every platform.
const PAGE: usize = 4096;
/// Bounds the search of the cache.
const MOST_CACHED: usize = 1024;

struct Mapping {
    start: NonNull<u8>,
    length: usize,
}

// SAFETY: a mapping belongs to no thread.
unsafe impl Send for Mapping {}

struct MappingCache {
    /// Oldest first.
    cache: VecDeque<Mapping>,
    cached: usize,
    live: usize,
    peak: usize,
    offset: usize,
}

impl Mapping {
    /// # Safety
    /// `block` came from this module with this size.
    unsafe fn around(block: NonNull<u8>, bytes: usize) -> Mapping {
        // SAFETY: a block starts in the first page of its mapping.
        let start = unsafe { block.sub(block.addr().get() % PAGE) };
        Mapping { start, length: mapping_length(bytes).expect("the block was mapped") }
    }
}

impl MappingCache {
    /// The newest is the likeliest to be in the processor's cache.
    fn reuse(&mut self, length: usize) -> Option<NonNull<u8>> {
        let position = self.cache.iter().rposition(|mapping| mapping.length == length)?;
        self.cached -= length;
        self.live += length;
        self.peak = self.peak.max(self.live);
        self.cache.remove(position).map(|mapping| mapping.start)
    }

    fn evict_oldest(&mut self) -> bool {
        let Some(mapping) = self.cache.pop_front() else { return false };
        self.cached -= mapping.length;
        // SAFETY: no value uses a cached mapping.
        unsafe { pages::unmap(mapping.start, mapping.length) };
        true
    }
}

static POOL: Mutex<MappingCache> =
    Mutex::new(MappingCache { cache: VecDeque::new(), cached: 0, live: 0, peak: 0, offset: 0 });

/// A new mapping that there is room for, even if the job's other processes make theirs at the same moment.
fn map(length: usize) -> Option<NonNull<u8>> {
    let start = obtain(length, || pages::map(length))?;
    // SAFETY: the mapping is new, and `obtain` has counted it.
    if pressure::is_contested(length) && !unsafe { pressure::populate(start, length) } {
        POOL.lock().live -= length;
        // SAFETY: nobody has been given the mapping.
        unsafe { pages::unmap(start, length) };
        return None;
    }
    Some(start)
}

/// Takes `more` bytes from the kernel by calling `map`.
fn obtain(more: usize, map: impl Fn() -> Option<NonNull<u8>>) -> Option<NonNull<u8>> {
    {
        let mut pool = POOL.lock();
        // The cache may add only a little to the most that the program has needed at once.
        let peak = pool.peak.max(pool.live + more);
        while pool.live + more + pool.cached > peak + peak / 4 + (32 << 20) && pool.evict_oldest() {}
    }
    let start =
        pressure::attempt(more, &map).or_else(|| flush().then(|| pressure::attempt(more, &map))?)?;
    let mut pool = POOL.lock();
    pool.live += more;
    pool.peak = pool.peak.max(pool.live);
    Some(start)
}

/// Eight lengths for each doubling let arrays of nearly one size share mappings.
fn mapping_length(bytes: usize) -> Option<usize> {
    let length = (bytes < 1 << 56).then(|| bytes + PAGE)?;
    Some(length.next_multiple_of(1 << (length.ilog2() - 3)))
}
