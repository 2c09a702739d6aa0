//! Locks on ranges of bytes, by `fcntl`.

use std::fs::File;
use std::io;
use std::ops::Range;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};

pub fn lock(file: &File, bytes: &Range<u64>, is_exclusive: bool) -> io::Result<()> {
    set(file, bytes, if is_exclusive { libc::F_WRLCK } else { libc::F_RDLCK } as _)
}

pub fn unlock(file: &File, bytes: &Range<u64>) -> io::Result<()> {
    set(file, bytes, libc::F_UNLCK as _)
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
