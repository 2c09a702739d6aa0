//! Address space for stacks. What only Linux has is here, beside what any Unix can do.

use std::{io, ptr};

/// Zeroed memory that costs nothing until it is touched.
pub struct Mapping {
    start: usize,
    len: usize,
}

impl Mapping {
    pub fn new(len: usize) -> io::Result<Mapping> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping at an address of the kernel's choice affects no other memory.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // A huge page would commit eight whole stacks for the few bytes that each one uses.
        #[cfg(target_os = "linux")]
        // SAFETY: the advice covers our own mapping and leaves its contents alone.
        unsafe {
            libc::madvise(start, len, libc::MADV_NOHUGEPAGE);
        }
        Ok(Mapping { start: start as usize, len })
    }

    pub fn start(&self) -> usize {
        self.start
    }

    /// Makes the unused page at `offset` fault. The portable way splits the mapping, which a process may do
    /// only some thousands of times, so it needs `may_split`.
    pub fn guard(&self, offset: usize, may_split: bool) {
        assert!(offset + page_size() <= self.len);
        let page = (self.start + offset) as *mut libc::c_void;
        #[cfg(target_os = "linux")]
        {
            /// Since Linux 6.13.
            const MADV_GUARD_INSTALL: libc::c_int = 102;
            // SAFETY: the page lies in our mapping and holds nothing.
            if unsafe { libc::madvise(page, page_size(), MADV_GUARD_INSTALL) } == 0 {
                return;
            }
        }
        if may_split {
            // SAFETY: the page lies in our mapping and holds nothing.
            unsafe { libc::mprotect(page, page_size(), libc::PROT_NONE) };
        }
    }
}

pub fn page_size() -> usize {
    // SAFETY: `sysconf` only reads.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// What `ulimit -v` allows, in bytes.
pub fn address_space_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `getrlimit` writes only the struct that it is given.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and every fiber that ran on it has ended.
        unsafe { libc::munmap(self.start as *mut libc::c_void, self.len) };
    }
}
