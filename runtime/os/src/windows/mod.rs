//! Windows 10 and later, on x86-64.

mod clock;
pub mod cores;
pub mod crash;
pub mod file;
pub mod host;
pub mod library;
pub mod pages;
pub mod probe;
pub mod process;
pub mod range_lock;
pub mod reservation;
pub mod room;
mod signals;
pub mod streams;

/// The result of a call that returns 0 when it fails.
fn checked(result: windows_sys::core::BOOL) -> std::io::Result<()> {
    if result == 0 { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}
