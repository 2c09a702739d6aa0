//! Asks about the standard streams without reading or writing their data.

use std::os::windows::io::{AsRawHandle, RawHandle};
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use windows_sys::Win32::Storage::FileSystem::WriteFile;
use windows_sys::Win32::System::Console::{INPUT_RECORD, KEY_EVENT, PeekConsoleInputW, ReadConsoleInputW};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;

use super::checked;

/// Whether standard input has something to read, or has ended, within so many milliseconds. On a console it is enough
/// that a line has been begun, since only a read echoes it.
pub fn await_input(patience: u8) -> io::Result<bool> {
    let (input, end) = (io::stdin().as_raw_handle(), Instant::now() + Duration::from_millis(patience.into()));
    // A pipe cannot be waited for. Whatever is neither a console nor an open pipe is read at once.
    while !has_key(input).or_else(|_| has_bytes(input)).unwrap_or(true) {
        if Instant::now() >= end {
            return Ok(false);
        }
        thread::sleep(Duration::from_millis(1));
    }
    Ok(true)
}

/// Whether the reader of standard output has gone.
pub fn is_output_closed() -> bool {
    // SAFETY: it writes no bytes.
    let written = unsafe { WriteFile(io::stdout().as_raw_handle(), [0].as_ptr(), 0, &mut 0, ptr::null_mut()) };
    checked(written).is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Drops the events before the first character, such as the release of the Enter key.
fn has_key(console: RawHandle) -> io::Result<bool> {
    let (mut record, mut count) = (INPUT_RECORD::default(), 0);
    loop {
        // SAFETY: there is room for one record, and its type says which part of the union it has.
        unsafe {
            checked(PeekConsoleInputW(console, &mut record, 1, &mut count))?;
            let is_character = record.EventType == KEY_EVENT as u16
                && record.Event.KeyEvent.bKeyDown != 0
                && record.Event.KeyEvent.uChar.UnicodeChar != 0;
            if count == 0 || is_character {
                return Ok(count > 0);
            }
            checked(ReadConsoleInputW(console, &mut record, 1, &mut count))?;
        }
    }
}

fn has_bytes(pipe: RawHandle) -> io::Result<bool> {
    let mut count = 0;
    // SAFETY: only the count is asked for.
    checked(unsafe { PeekNamedPipe(pipe, ptr::null_mut(), 0, ptr::null_mut(), &mut count, ptr::null_mut()) })?;
    Ok(count > 0)
}
