//! Blocks that are mappings of their own, and the cache that saves a loop from faulting them in at each turn.
//!
//! Each thread caches what it frees in a shard of its own, and looks in the others only before it asks the kernel.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use spmd_os::pages;

use super::pressure;

pub const THRESHOLD: usize = 1 << 20;

pub fn allocate(bytes: usize) -> Option<NonNull<u8>> {
    let length = mapping_length(bytes)?;
    let start = shards().find_map(|shard| shard.reuse(length)).or_else(|| map(length))?;
    // Arrays that start at one offset in a page fight for the same cache sets when a loop reads them in step.
    let offset = own_shard().allocations.fetch_add(1, Relaxed).wrapping_mul(17 * 64) % PAGE;
    // SAFETY: the mapping is a page longer than the block.
    Some(unsafe { start.add(offset) })
}

/// # Safety
/// `block` came from this module with this size, and is not used again.
pub unsafe fn free(block: NonNull<u8>, bytes: usize) {
    // SAFETY: the caller's promise.
    own_shard().keep(unsafe { Mapping::around(block, bytes) });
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
    if shards().any(|shard| shard.has(length)) {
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
    MAPPED.load(Relaxed).saturating_sub(shards().map(|shard| shard.bytes.load(Relaxed)).sum())
}

/// Gives the cache back to the kernel, and says whether there was anything in it.
pub fn flush() -> bool {
    std::iter::from_fn(|| evict().then_some(())).count() > 0
}

/// It divides the page size of every platform.
const PAGE: usize = 4096;
/// Bounds the search of a shard.
const MOST_CACHED: usize = 1024;
const SHARDS: usize = 64;

struct Mapping {
    start: NonNull<u8>,
    length: usize,
}

// SAFETY: a mapping belongs to no thread.
unsafe impl Send for Mapping {}

#[repr(align(128))]
struct MappingShard {
    /// Oldest first.
    cache: Mutex<VecDeque<Mapping>>,
    /// The bytes in the cache. It is written under the lock.
    bytes: AtomicUsize,
    allocations: AtomicUsize,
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

impl MappingShard {
    fn keep(&self, mapping: Mapping) {
        let mut cache = self.cache.lock();
        self.bytes.fetch_add(mapping.length, Relaxed);
        cache.push_back(mapping);
        if cache.len() > MOST_CACHED {
            drop(cache);
            self.evict_oldest();
        }
    }

    /// The newest is the likeliest to be in the processor's cache.
    fn reuse(&self, length: usize) -> Option<NonNull<u8>> {
        let newest = |cache: &VecDeque<Mapping>| cache.iter().rposition(|mapping| mapping.length == length);
        (self.bytes.load(Relaxed) >= length).then(|| self.take(newest))?.map(|mapping| mapping.start)
    }

    fn has(&self, length: usize) -> bool {
        self.bytes.load(Relaxed) >= length && self.cache.lock().iter().any(|mapping| mapping.length == length)
    }

    fn evict_oldest(&self) -> bool {
        let Some(mapping) = self.take(|_| Some(0)) else { return false };
        MAPPED.fetch_sub(mapping.length, Relaxed);
        // SAFETY: no value uses a cached mapping.
        unsafe { pages::unmap(mapping.start, mapping.length) };
        true
    }

    fn take(&self, choose: impl FnOnce(&VecDeque<Mapping>) -> Option<usize>) -> Option<Mapping> {
        let mut cache = self.cache.lock();
        let mapping = choose(&cache).and_then(|position| cache.remove(position))?;
        self.bytes.fetch_sub(mapping.length, Relaxed);
        Some(mapping)
    }
}

static ALL_SHARDS: [MappingShard; SHARDS] = [const {
    MappingShard {
        cache: Mutex::new(VecDeque::new()),
        bytes: AtomicUsize::new(0),
        allocations: AtomicUsize::new(0),
    }
}; _];
/// The bytes in all mappings, live or cached, and the most that were live when one was made.
static MAPPED: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

/// Never inlined, since the address of a thread-local must not be kept across a fiber's switch.
#[inline(never)]
fn own_index() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        static INDEX: usize = THREADS.fetch_add(1, Relaxed) % SHARDS;
    }
    INDEX.with(|index| *index)
}

fn own_shard() -> &'static MappingShard {
    &ALL_SHARDS[own_index()]
}

/// This thread's comes first.
fn shards() -> impl Iterator<Item = &'static MappingShard> {
    let (before, after) = ALL_SHARDS.split_at(own_index());
    after.iter().chain(before)
}

/// Gives one cached mapping back to the kernel, if there is any.
fn evict() -> bool {
    shards().max_by_key(|shard| shard.bytes.load(Relaxed)).is_some_and(MappingShard::evict_oldest)
}

/// A new mapping that there is room for, even if the job's other processes make theirs at the same moment.
fn map(length: usize) -> Option<NonNull<u8>> {
    let start = obtain(length, || pages::map(length))?;
    // SAFETY: the mapping is new, and `obtain` has counted it.
    if pressure::is_contested(length) && !unsafe { pressure::populate(start, length) } {
        MAPPED.fetch_sub(length, Relaxed);
        // SAFETY: nobody has been given the mapping.
        unsafe { pages::unmap(start, length) };
        return None;
    }
    Some(start)
}

/// Takes `more` bytes from the kernel by calling `map`.
fn obtain(more: usize, map: impl Fn() -> Option<NonNull<u8>>) -> Option<NonNull<u8>> {
    // The cache may add only a little to the most that the program has needed at once.
    let needed = live_bytes().saturating_add(more);
    let peak = PEAK.load(Relaxed).max(needed);
    while MAPPED.load(Relaxed) + more > peak + peak / 4 + (32 << 20) && evict() {}
    let start =
        pressure::attempt(more, &map).or_else(|| flush().then(|| pressure::attempt(more, &map))?)?;
    MAPPED.fetch_add(more, Relaxed);
    PEAK.fetch_max(live_bytes(), Relaxed);
    Some(start)
}

/// Eight lengths for each doubling let arrays of nearly one size share mappings.
fn mapping_length(bytes: usize) -> Option<usize> {
    let length = (bytes < 1 << 56).then(|| bytes + PAGE)?;
    Some(length.next_multiple_of(1 << (length.ilog2() - 3)))
}
