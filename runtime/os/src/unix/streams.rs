//! Asks about the standard streams without reading or writing them.

use std::io;
use std::os::fd::AsFd;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// Whether standard input has something to read, or has ended, within so many milliseconds.
pub fn await_input(patience: u8) -> io::Result<bool> {
    match poll(&mut [PollFd::new(io::stdin().as_fd(), PollFlags::POLLIN)], patience) {
        Err(Errno::EINTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

/// Whether the reader of standard output has gone.
pub fn is_output_closed() -> bool {
    // With no events asked for, only an error or a hang-up is reported.
    poll(&mut [PollFd::new(io::stdout().as_fd(), PollFlags::empty())], PollTimeout::ZERO) == Ok(1)
}
