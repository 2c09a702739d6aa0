//! Locks on ranges of bytes, by `LockFileEx`.
//!
//! Windows enforces a lock, so that it would make others' reads fail. Each byte is therefore stood for by one in the upper
//! half of the offsets, which no file reaches.

use std::fs::File;
use std::ops::Range;
use std::os::windows::io::AsRawHandle;
use std::time::Duration;
use std::{io, thread};

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::{checked, file};

/// The first and the longest wait before another try.
const PAUSES: (Duration, Duration) = (Duration::from_micros(100), Duration::from_millis(10));

pub fn lock(file: &File, bytes: &Range<u64>, is_exclusive: bool) -> io::Result<()> {
    let [start, length] = stand_ins(bytes);
    // A call that waited would hold up all others on this handle, even those that release a lock.
    let flags = LOCKFILE_FAIL_IMMEDIATELY | if is_exclusive { LOCKFILE_EXCLUSIVE_LOCK } else { 0 };
    let mut pause = PAUSES.0;
    loop {
        let mut place = OVERLAPPED::default();
        (place.Anonymous.Anonymous.Offset, place.Anonymous.Anonymous.OffsetHigh) = start;
        // SAFETY: the file is open and synchronous, so the call is done with `place` when it returns.
        match checked(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, length.0, length.1, &mut place) }) {
            Err(error) if file::is(&error, ERROR_LOCK_VIOLATION) => thread::sleep(pause),
            outcome => return outcome,
        }
        pause = PAUSES.1.min(2 * pause);
    }
}

pub fn unlock(file: &File, bytes: &Range<u64>) -> io::Result<()> {
    let [start, length] = stand_ins(bytes);
    // SAFETY: the file is open.
    checked(unsafe { UnlockFile(file.as_raw_handle(), start.0, start.1, length.0, length.1) })
}

/// Their start and their number, each as its low and its high half.
fn stand_ins(bytes: &Range<u64>) -> [(u32, u32); 2] {
    const HALF: u64 = 1 << 63;
    [HALF + bytes.start, bytes.end.min(HALF - 1) - bytes.start].map(|whole| (whole as u32, (whole >> 32) as u32))
}
