//! What the standard library has no portable way to do with a file.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
pub use std::os::unix::fs::FileExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

/// Whether something other than an ordinary file is there: a folder, a device or a pipe.
pub fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file())
}

/// Whether this is a name of standard output, and of standard error.
pub fn names_streams(path: &Path) -> (bool, bool) {
    // It is not opened to compare it, since opening a pipe waits for the other end.
    let Ok(file) = fs::metadata(path) else { return (false, false) };
    let is = |stream: BorrowedFd| {
        let open = stream.try_clone_to_owned().and_then(|stream| File::from(stream).metadata());
        open.is_ok_and(|open| (open.dev(), open.ino()) == (file.dev(), file.ino()))
    };
    (is(io::stdout().as_fd()), is(io::stderr().as_fd()))
}

/// Makes each write wait for the disk.
pub fn write_through(options: &mut OpenOptions) -> &mut OpenOptions {
    options.custom_flags(libc::O_DSYNC)
}

/// The file is made if it is missing. It can be locked and [shortened](shorten).
pub fn open_to_append(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).open(path)
}

pub fn shorten(file: &File, length: u64) -> io::Result<()> {
    file.set_len(length)
}

/// Unlike dropping the file, it reports an error.
pub fn close(file: File) -> io::Result<()> {
    Ok(nix::unistd::close(file)?)
}

/// Gives a file the owner and the permissions of another, as far as this user may.
pub fn take_after(file: &File, model: &Metadata) -> io::Result<()> {
    // Few may give a file away, and `stand_in` sees whether it worked. It comes first, since it clears mode bits.
    let _ = fchown(file, Some(model.uid()), Some(model.gid()));
    file.set_permissions(model.permissions())
}

/// Renames `file`, which is at `path`, to `target`. It gives `false` and does nothing where that cannot be done, or would
/// cut the target off from its other names or from its owner.
pub fn stand_in(file: &File, path: &Path, target: &Path) -> io::Result<bool> {
    let new = file.metadata()?;
    let differs = |old: Metadata| old.nlink() > 1 || (old.uid(), old.gid()) != (new.uid(), new.gid());
    if fs::metadata(target).is_ok_and(differs) {
        return Ok(false);
    }
    match fs::rename(path, target) {
        // The file is a mount point, as one that is lent to a container is.
        Err(error) if error.kind() == ErrorKind::ResourceBusy => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

/// Whether the file system lacks the call.
pub fn is_unsupported(error: &io::Error) -> bool {
    const UNSUPPORTED: [i32; 4] = [libc::ENOTSUP, libc::EOPNOTSUPP, libc::ENOSYS, libc::EINVAL];
    error.raw_os_error().is_some_and(|code| UNSUPPORTED.contains(&code))
}

/// Whether the process has as many files open as it may.
pub fn are_too_many_open(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EMFILE)
}
