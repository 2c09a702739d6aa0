//! The host, and the start and the end of the process.

use std::os::windows::io::AsRawHandle;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io, ptr};

use windows_sys::Win32::Media::timeBeginPeriod;
use windows_sys::Win32::Storage::FileSystem::WriteFile;
use windows_sys::Win32::System::Console::{ENABLE_VIRTUAL_TERMINAL_PROCESSING, GetConsoleMode, SetConsoleMode};
use windows_sys::Win32::System::SystemInformation::{ComputerNameDnsHostname, GetComputerNameExW};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, INFINITE, Sleep, TerminateProcess};

/// Makes the console understand colours, and timed waits end within a millisecond instead of 16.
pub fn prepare_process() {
    for stream in [io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        let mut mode = 0;
        // SAFETY: both calls fail on what is no console.
        unsafe {
            if GetConsoleMode(stream, &mut mode) != 0 {
                SetConsoleMode(stream, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
            }
        }
    }
    // SAFETY: it has no preconditions, and the setting ends with the process.
    unsafe { timeBeginPeriod(1) };
}

/// Where the user's programs keep such things as their history.
pub fn state_folder() -> Option<PathBuf> {
    let chosen = env::var_os("LOCALAPPDATA").map(PathBuf::from).filter(|folder| folder.is_absolute());
    chosen.or_else(|| Some(env::home_dir()?.join(r"AppData\Local")))
}

pub fn host_name() -> String {
    let mut name = [0; 256];
    let mut length = name.len() as u32;
    // SAFETY: the buffer has that length.
    let is_known = unsafe { GetComputerNameExW(ComputerNameDnsHostname, name.as_mut_ptr(), &mut length) } != 0;
    if is_known { String::from_utf16_lossy(&name[..length as usize]) } else { String::new() }
}

/// Writes to standard error and ends the process, without memory or a lock. Only the first thread to call it writes.
pub fn exit_at_once(report: &str, status: u8) -> ! {
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    if !IS_EXITING.swap(true, Ordering::Relaxed) {
        // SAFETY: the report has that length, and ending the process runs none of our code.
        unsafe {
            // If standard error cannot be written to, there is nowhere to say so.
            WriteFile(io::stderr().as_raw_handle(), report.as_ptr(), report.len() as u32, &mut 0, ptr::null_mut());
            TerminateProcess(GetCurrentProcess(), status.into());
        }
    }
    loop {
        // SAFETY: it only waits.
        unsafe { Sleep(INFINITE) };
    }
}
