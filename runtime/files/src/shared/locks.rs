//! Keeps a file coherent between its writers and readers, on this machine and over NFS.
//!
//! Linux's NFS client caches pages, and widens a write to a whole page, with zeros over what it has not seen of a
//! neighbour's data. Locks are the cure that MPI libraries rely on too: taking one drops the file's cache, a write under
//! one is not widened, and releasing one sends what was written. Without locks, writes are synchronous, which are not
//! widened either, and opening the file once more drops the cache.

use std::fs::{File, OpenOptions};
use std::io;
use std::ops::{Deref, Range};
use std::path::PathBuf;

use parking_lot::{Condvar, Mutex};
use spmd_os::RangeLock;
use spmd_os::file::write_through;

/// The greatest length of a file. The byte after it is the one that readers lock.
pub const LONGEST: u64 = i64::MAX as u64 - 1;

pub struct CoherentFile {
    file: File,
    location: PathBuf,
    pub has_locks: bool,
    /// The ranges that threads of this process have locked. The system does not keep apart those that share a descriptor.
    held: Mutex<Vec<Range<u64>>>,
    released: Condvar,
}

impl CoherentFile {
    pub fn open(location: PathBuf, options: &mut OpenOptions) -> io::Result<CoherentFile> {
        let mut file = options.open(&location)?;
        let has_locks = lock_beyond_end(&file).is_ok();
        if !has_locks {
            file = write_through(options).open(&location)?;
        }
        Ok(CoherentFile { file, location, has_locks, held: Mutex::default(), released: Condvar::new() })
    }

    /// Makes later reads see what other machines have written.
    pub fn revalidate(&self) -> io::Result<()> {
        if self.has_locks {
            return lock_beyond_end(&self.file);
        }
        // The file may have lost its name, and then nobody else has opened it since.
        let _ = File::open(&self.location);
        Ok(())
    }

    /// Calls `write` while no other writer has any of these bytes.
    pub fn locked(&self, bytes: Range<u64>, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        if !self.has_locks {
            return write();
        }
        let overlaps = |other: &Range<u64>| other.start < bytes.end && bytes.start < other.end;
        let mut held = self.held.lock();
        self.released.wait_while(&mut held, |held| held.iter().any(overlaps));
        held.push(bytes.clone());
        drop(held);
        let outcome = RangeLock::acquire(&self.file, bytes.clone()).and_then(|_lock| write());
        self.held.lock().retain(|other| *other != bytes);
        self.released.notify_all();
        outcome
    }
}

impl Deref for CoherentFile {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

/// Takes and releases a lock that is in no writer's way. On any other byte, releasing it would end that writer's lock.
fn lock_beyond_end(file: &File) -> io::Result<()> {
    RangeLock::acquire_shared(file, LONGEST..LONGEST + 1).map(drop)
}
