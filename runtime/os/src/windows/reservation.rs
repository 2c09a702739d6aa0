//! Address space for stacks.

use std::io;
use std::ptr::NonNull;

use windows_sys::Win32::System::Memory::{MEM_DECOMMIT, VirtualFree};

use super::pages;

/// Zeroed memory that counts against the system's commit limit, but takes none of the machine's until it is touched.
pub struct Reservation {
    start: usize,
    len: usize,
}

impl Reservation {
    pub fn new(len: usize) -> io::Result<Reservation> {
        let start = pages::map(len).ok_or_else(io::Error::last_os_error)?.as_ptr();
        Ok(Reservation { start: start as usize, len })
    }

    pub fn start(&self) -> usize {
        self.start
    }

    /// Makes the unused page at `offset` fault.
    pub fn guard(&self, offset: usize) {
        assert!(offset + pages::size() <= self.len);
        // SAFETY: the page lies in our mapping and holds nothing.
        unsafe { VirtualFree((self.start + offset) as _, pages::size(), MEM_DECOMMIT) };
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and whoever was given its addresses has promised to be done with them.
        unsafe { pages::unmap(NonNull::new_unchecked(self.start as *mut u8), self.len) };
    }
}
