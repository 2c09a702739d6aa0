//! Locks a range of a file's bytes against other writers, on this machine and on others.

use std::fs::File;
use std::io;
use std::ops::Range;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};

/// It belongs to one open file, and ends when it is dropped.
pub struct RangeLock<'a> {
    file: &'a File,
    bytes: Range<u64>,
}

impl RangeLock<'_> {
    /// Waits for the range, which is not empty. It fails on a file system without locks.
    pub fn acquire(file: &File, bytes: Range<u64>) -> io::Result<RangeLock<'_>> {
        set(file, &bytes, libc::F_WRLCK as _)?;
        Ok(RangeLock { file, bytes })
    }

    /// As [`acquire`](Self::acquire), for a lock that other readers may hold too.
    pub fn acquire_shared(file: &File, bytes: Range<u64>) -> io::Result<RangeLock<'_>> {
        set(file, &bytes, libc::F_RDLCK as _)?;
        Ok(RangeLock { file, bytes })
    }
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        // If this fails, closing the file ends the lock.
        let _ = set(self.file, &self.bytes, libc::F_UNLCK as _);
    }
}

fn set(file: &File, bytes: &Range<u64>, kind: libc::c_short) -> io::Result<()> {
    // SAFETY: `flock` is a struct of integers, whose fields differ between systems.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind;
    lock.l_whence = libc::SEEK_SET as _;
    lock.l_start = bytes.start as _;
    // A length of 0 has no end.
    lock.l_len = (bytes.end - bytes.start).try_into().unwrap_or(0);
    loop {
        // A traditional lock belongs to the process, so a rank that closed the file would end the others' locks.
        #[cfg(target_os = "linux")]
        let request = FcntlArg::F_OFD_SETLKW(&lock);
        #[cfg(not(target_os = "linux"))]
        let request = FcntlArg::F_SETLKW(&lock);
        match fcntl(file, request) {
            Err(Errno::EINTR) => {}
            outcome => return Ok(outcome.map(drop)?),
        }
    }
}
