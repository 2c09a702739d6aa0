//! What the standard library has no portable way to do with a file.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::windows::fs::{FileExt as _, OpenOptionsExt};
use std::os::windows::io::{AsRawHandle, FromRawHandle, IntoRawHandle};
use std::path::{self, Component, Path, Prefix};

use windows_sys::Win32::Foundation::{
    CloseHandle, ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED, ERROR_SHARING_VIOLATION,
    ERROR_TOO_MANY_OPEN_FILES, GENERIC_WRITE, INVALID_HANDLE_VALUE, WIN32_ERROR,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_WRITE_THROUGH, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE,
    FILE_TYPE_DISK, GetFileInformationByHandle, GetFileType, ReOpenFile,
};

use super::checked;

/// Reads and writes at an offset. Unlike on Unix, that moves the file's own position.
pub trait FileExt {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
}

impl FileExt for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.seek_read(buffer, offset)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let length = buffer.len();
        repeat(length, ErrorKind::UnexpectedEof, |done| self.seek_read(&mut buffer[done..], offset + done as u64))
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        repeat(bytes.len(), ErrorKind::WriteZero, |done| self.seek_write(&bytes[done..], offset + done as u64))
    }
}

/// Whether something other than an ordinary file is there: a folder, a device such as `NUL`, or a pipe.
pub fn is_special(path: &Path) -> bool {
    let is_device = |whole: &Path| {
        matches!(whole.components().next(), Some(Component::Prefix(start)) if matches!(start.kind(), Prefix::DeviceNS(_)))
    };
    path::absolute(path).is_ok_and(|whole| is_device(&whole))
        || fs::metadata(path).is_ok_and(|found| !found.is_file())
}

/// Whether this is a name of standard output, and of standard error. Unix's names count, so that programs are portable.
pub fn names_streams(path: &Path) -> (bool, bool) {
    match path.to_str() {
        Some("/dev/stdout" | "/dev/fd/1") => return (true, false),
        Some("/dev/stderr" | "/dev/fd/2") => return (false, true),
        _ => {}
    }
    let identity = |of: BY_HANDLE_FILE_INFORMATION| (of.dwVolumeSerialNumber, of.nFileIndexHigh, of.nFileIndexLow);
    let is = |stream: Option<_>| {
        stream.is_some_and(|stream| information_at(path).map(identity) == Some(identity(stream)))
    };
    (is(information(&io::stdout())), is(information(&io::stderr())))
}

/// Makes each write wait for the disk.
pub fn write_through(options: &mut OpenOptions) -> &mut OpenOptions {
    options.custom_flags(FILE_FLAG_WRITE_THROUGH)
}

/// The file is made if it is missing. It can be locked and [shortened](shorten).
pub fn open_to_append(path: &Path) -> io::Result<File> {
    // The right to append is not enough for a lock.
    OpenOptions::new().read(true).append(true).create(true).open(path)
}

pub fn shorten(file: &File, length: u64) -> io::Result<()> {
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the file is open, and the new handle has no other owner.
    unsafe {
        match ReOpenFile(file.as_raw_handle(), GENERIC_WRITE, sharing, 0) {
            INVALID_HANDLE_VALUE => Err(io::Error::last_os_error()),
            writable => File::from_raw_handle(writable).set_len(length),
        }
    }
}

/// Unlike dropping the file, it reports an error.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the handle is ours.
    checked(unsafe { CloseHandle(file.into_raw_handle()) })
}

/// Gives a file the attributes of another. Its access rights stay those of its folder.
pub fn take_after(file: &File, model: &Metadata) -> io::Result<()> {
    file.set_permissions(model.permissions())
}

/// Renames the file at `path` to `target`. It gives `false` and does nothing where that cannot be done, or would cut the
/// target off from its other names.
pub fn stand_in(_: &File, path: &Path, target: &Path) -> io::Result<bool> {
    if information_at(target).is_some_and(|old| old.nNumberOfLinks > 1) {
        return Ok(false);
    }
    match fs::rename(path, target) {
        // Something has the target open, and lets it be written but not removed.
        Err(error) if error.kind() == ErrorKind::PermissionDenied || is(&error, ERROR_SHARING_VIOLATION) => {
            if target.exists() { Ok(false) } else { Err(error) }
        }
        outcome => outcome.map(|()| true),
    }
}

/// Whether the file system lacks the call.
pub fn is_unsupported(error: &io::Error) -> bool {
    is(error, ERROR_NOT_SUPPORTED) || is(error, ERROR_INVALID_FUNCTION)
}

/// Whether the process has as many files open as it may.
pub fn are_too_many_open(error: &io::Error) -> bool {
    is(error, ERROR_TOO_MANY_OPEN_FILES)
}

pub(super) fn is(error: &io::Error, code: WIN32_ERROR) -> bool {
    error.raw_os_error() == Some(code as i32)
}

/// Transfers `length` bytes. `step` is told how many are done, and says how many more it has done.
fn repeat(length: usize, stuck: ErrorKind, mut step: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        match step(done)? {
            0 => return Err(stuck.into()),
            count => done += count,
        }
    }
    Ok(())
}

/// `None` unless it is an ordinary file.
fn information(file: &impl AsRawHandle) -> Option<BY_HANDLE_FILE_INFORMATION> {
    let (handle, mut found) = (file.as_raw_handle(), BY_HANDLE_FILE_INFORMATION::default());
    // SAFETY: both calls only ask about the handle.
    let is_known =
        unsafe { GetFileType(handle) == FILE_TYPE_DISK && GetFileInformationByHandle(handle, &mut found) != 0 };
    is_known.then_some(found)
}

fn information_at(path: &Path) -> Option<BY_HANDLE_FILE_INFORMATION> {
    // Opening a pipe would connect to it.
    information(&(!is_special(path)).then(|| OpenOptions::new().access_mode(0).open(path).ok())??)
}
