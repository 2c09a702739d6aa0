//! Memory straight from the kernel.

use std::ptr::{self, NonNull};

pub fn size() -> usize {
    // SAFETY: `sysconf` only reads.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Fresh pages, which are huge where they can be. `length` is a multiple of the page size.
pub fn map(length: usize) -> Option<NonNull<u8>> {
    const HUGE_PAGE: usize = 2 << 20;
    if length < HUGE_PAGE {
        return anonymous(length, 0);
    }
    let padded = anonymous(length + HUGE_PAGE, 0)?;
    let before = padded.align_offset(HUGE_PAGE);
    // SAFETY: all three ranges are whole pages of the new mapping, and the advice changes no contents.
    unsafe {
        let start = padded.add(before);
        unmap(padded, before);
        unmap(start.add(length), HUGE_PAGE - before);
        #[cfg(target_os = "linux")]
        libc::madvise(start.as_ptr().cast(), length, libc::MADV_HUGEPAGE);
        Some(start)
    }
}

/// Makes the kernel back these pages with memory now, and so count them as taken.
///
/// # Safety
/// The range is whole pages of a mapping, whose contents nobody needs.
pub unsafe fn populate(start: NonNull<u8>, length: usize) {
    for offset in (0..length).step_by(size()) {
        // SAFETY: the caller's promise.
        unsafe { start.add(offset).write_volatile(0) };
    }
}

/// Lengthens a mapping, which may move. On failure it stays as it is.
///
/// # Safety
/// The range is a whole mapping, to which the caller has the only pointer.
#[cfg(target_os = "linux")]
pub unsafe fn remap(start: NonNull<u8>, length: usize, longer: usize) -> Option<NonNull<u8>> {
    // SAFETY: the caller's promise; the advice changes no contents.
    unsafe {
        let moved = mapped(libc::mremap(start.as_ptr().cast(), length, longer, libc::MREMAP_MAYMOVE))?;
        libc::madvise(moved.as_ptr().cast(), longer, libc::MADV_HUGEPAGE);
        Some(moved)
    }
}

/// # Safety
/// It does nothing.
#[cfg(not(target_os = "linux"))]
pub unsafe fn remap(_: NonNull<u8>, _: usize, _: usize) -> Option<NonNull<u8>> {
    None
}

/// # Safety
/// The range is mapped, and is not used again.
pub unsafe fn unmap(start: NonNull<u8>, length: usize) {
    if length > 0 {
        // SAFETY: the caller's promise.
        unsafe { libc::munmap(start.as_ptr().cast(), length) };
    }
}

pub(super) fn anonymous(length: usize, flags: libc::c_int) -> Option<NonNull<u8>> {
    let (protection, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON | flags);
    // SAFETY: a new private mapping, placed by the kernel, affects nothing else.
    mapped(unsafe { libc::mmap(ptr::null_mut(), length, protection, flags, -1, 0) })
}

fn mapped(result: *mut libc::c_void) -> Option<NonNull<u8>> {
    if result == libc::MAP_FAILED { None } else { NonNull::new(result.cast()) }
}
