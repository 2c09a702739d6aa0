//! Where objects get their bytes: small ones from the global allocator, large ones from the kernel.
//!
//! Running out is an [`Error`], which comes while the machine still has room to report it.

mod large;
mod pressure;
pub(crate) mod small;

use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use spmd_abi::ErrorCode;

pub use self::pressure::{handles_exhaustion, share_memory_among};
use crate::{Error, Result};

/// How many blocks the values of this process hold, so that a test can see that a run freed all of its own.
/// Only a build with debug assertions keeps count.
pub fn live_objects() -> Option<usize> {
    cfg!(debug_assertions).then(|| LIVE.load(Ordering::Relaxed))
}

/// Makes room in a vector whose size the user's program decides.
pub fn reserve<T>(vector: &mut Vec<T>, additional: usize) -> Result<()> {
    if additional <= vector.capacity() - vector.len() {
        return Ok(());
    }
    let bytes = additional.max(vector.len()).saturating_mul(size_of::<T>());
    pressure::attempt(bytes, || vector.try_reserve(additional).ok()).ok_or_else(|| exhausted(bytes))
}

/// Fails if the machine is nearly out of memory, whoever in the process has taken it.
pub fn check_memory() -> Result<()> {
    if pressure::is_bearable() { Ok(()) } else { Err(exhausted(0)) }
}

/// Uninitialised bytes, at least one, aligned to 16, and to a cache line unless they are few.
#[inline(always)]
pub(crate) fn allocate(bytes: usize) -> Result<NonNull<u8>> {
    let block = if is_large(bytes) { large::allocate(bytes) } else { small::try_allocate(bytes) };
    let block = block.ok_or_else(|| exhausted(bytes))?;
    count(1);
    Ok(block)
}

/// # Safety
/// `block` came from this module with this size, and is not used again.
#[inline]
pub(crate) unsafe fn free(block: NonNull<u8>, bytes: usize) {
    count(-1);
    // SAFETY: the size says where the block came from.
    unsafe { if is_large(bytes) { large::free(block, bytes) } else { small::free(block, bytes) } }
}

/// Moves a block's first `used` bytes to a larger block. On an error the old block stays as it is.
///
/// # Safety
/// As for [`free`], and `used <= bytes <= larger`.
pub(crate) unsafe fn enlarge(
    block: NonNull<u8>,
    bytes: usize,
    used: usize,
    larger: usize,
) -> Result<NonNull<u8>> {
    if is_large(bytes)
        // SAFETY: the size says where the block came from.
        && let Some(moved) = unsafe { large::enlarge(block, bytes, larger) }
    {
        return Ok(moved);
    }
    let moved = allocate(larger)?;
    // SAFETY: the two blocks are distinct, and each has at least `used` bytes.
    unsafe {
        moved.copy_from_nonoverlapping(block, used);
        free(block, bytes);
    }
    Ok(moved)
}

/// Whether a block of this size has a mapping of its own.
#[inline]
pub(crate) fn is_large(bytes: usize) -> bool {
    bytes >= large::THRESHOLD
}

/// Adds to [`live_objects`].
#[inline]
pub(crate) fn count(change: isize) {
    if cfg!(debug_assertions) {
        LIVE.fetch_add(change as usize, Ordering::Relaxed);
    }
}

static LIVE: AtomicUsize = AtomicUsize::new(0);

#[cold]
fn exhausted(bytes: usize) -> Error {
    let message = if is_large(bytes) {
        format!("there is not enough memory for {} more", in_units(bytes))
    } else {
        pressure::give_up_reserve();
        "the program has used up the memory that it may have".into()
    };
    Error::new(ErrorCode::OutOfMemory, message).with_help(
        "check the sizes, and look for something that grows without end; each rank has its own arrays",
    )
}

fn in_units(bytes: usize) -> String {
    const UNITS: [&str; 5] = ["MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = (bytes.ilog2() / 10).max(2);
    format!("{:.1} {}", bytes as f64 / 1024f64.powi(power as i32), UNITS[power as usize - 2])
}
