//! Locks a range of a file's bytes against other writers, on this machine and on others.

use std::fs::File;
use std::io;
use std::ops::Range;

use crate::system::range_lock::{lock, unlock};

/// It belongs to one open file, and ends when it is dropped.
pub struct RangeLock<'a> {
    file: &'a File,
    bytes: Range<u64>,
}

impl RangeLock<'_> {
    /// Waits for the range, which is not empty. It fails on a file system without locks.
    pub fn acquire(file: &File, bytes: Range<u64>) -> io::Result<RangeLock<'_>> {
        lock(file, &bytes, true)?;
        Ok(RangeLock { file, bytes })
    }

    /// As [`acquire`](Self::acquire), for a lock that other readers may hold too.
    pub fn acquire_shared(file: &File, bytes: Range<u64>) -> io::Result<RangeLock<'_>> {
        lock(file, &bytes, false)?;
        Ok(RangeLock { file, bytes })
    }
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        // If this fails, closing the file ends the lock.
        let _ = unlock(self.file, &self.bytes);
    }
}
