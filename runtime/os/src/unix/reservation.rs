//! Address space for stacks.

use std::io;

use super::pages;

/// Zeroed memory that costs nothing until it is touched.
pub struct Reservation {
    start: usize,
    len: usize,
}

impl Reservation {
    pub fn new(len: usize) -> io::Result<Reservation> {
        let start = pages::anonymous(len, libc::MAP_NORESERVE).ok_or_else(io::Error::last_os_error)?.as_ptr();
        // A huge page would commit eight whole stacks for the few bytes that each one uses.
        #[cfg(target_os = "linux")]
        // SAFETY: the advice covers our own mapping and leaves its contents alone.
        unsafe {
            libc::madvise(start.cast(), len, libc::MADV_NOHUGEPAGE);
        }
        Ok(Reservation { start: start as usize, len })
    }

    pub fn start(&self) -> usize {
        self.start
    }

    /// Makes the unused page at `offset` fault. The portable way splits the mapping, which a process may do
    /// only some thousands of times.
    pub fn guard(&self, offset: usize) {
        assert!(offset + pages::size() <= self.len);
        let page = (self.start + offset) as *mut libc::c_void;
        #[cfg(target_os = "linux")]
        {
            /// Since Linux 6.13.
            const MADV_GUARD_INSTALL: libc::c_int = 102;
            // SAFETY: the page lies in our mapping and holds nothing.
            if unsafe { libc::madvise(page, pages::size(), MADV_GUARD_INSTALL) } == 0 {
                return;
            }
        }
        // SAFETY: the page lies in our mapping and holds nothing.
        unsafe { libc::mprotect(page, pages::size(), libc::PROT_NONE) };
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and whoever was given its addresses has promised to be done with them.
        unsafe { libc::munmap(self.start as *mut libc::c_void, self.len) };
    }
}
