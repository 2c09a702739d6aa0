//! Memory straight from the kernel.

use std::ptr::{self, NonNull};

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};

pub fn size() -> usize {
    4096
}

/// Fresh pages. `length` is a multiple of the page size.
pub fn map(length: usize) -> Option<NonNull<u8>> {
    // SAFETY: a new mapping, placed by the kernel, affects nothing else.
    NonNull::new(unsafe { VirtualAlloc(ptr::null(), length, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) }.cast())
}

/// # Safety
/// It does nothing, since pages count as taken once they are mapped.
pub unsafe fn populate(_: NonNull<u8>, _: usize) {}

/// # Safety
/// It does nothing, since a mapping cannot be lengthened.
pub unsafe fn remap(_: NonNull<u8>, _: usize, _: usize) -> Option<NonNull<u8>> {
    None
}

/// # Safety
/// The range is a whole mapping, and is not used again.
pub unsafe fn unmap(start: NonNull<u8>, _: usize) {
    // SAFETY: the caller's promise.
    unsafe { VirtualFree(start.as_ptr().cast(), 0, MEM_RELEASE) };
}
