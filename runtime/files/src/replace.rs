//! Replaces a file whole or not at all, by writing a draft beside it and renaming that.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use spmd_value::Result;

use crate::failure::writing;

/// Makes what `write` writes the contents of `path`. A device or a pipe is written directly.
pub fn replace(path: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write_to = |file: &File| {
        let mut buffered = BufWriter::with_capacity(1 << 16, file);
        write(&mut buffered).and_then(|()| buffered.flush())
    };
    // Where these are redirected to a file, replacing it would lose all that the program prints.
    let stream = match path {
        "/dev/stdout" => Some(io::stdout().as_fd().try_clone_to_owned().map(File::from)),
        "/dev/stderr" => Some(io::stderr().as_fd().try_clone_to_owned().map(File::from)),
        _ if is_special(Path::new(path)) => Some(OpenOptions::new().append(true).open(path)),
        _ => None,
    };
    let outcome = match stream {
        Some(stream) => stream.and_then(|stream| write_to(&stream)),
        None => Draft::new(path).and_then(|draft| draft.commit(write_to)),
    };
    outcome.map_err(|error| writing(path, error))
}

/// Fails unless an ordinary file can be put at `path`. It changes nothing.
pub fn check_writable(path: &str) -> Result<()> {
    let discard = |draft: Draft| {
        unfinished().remove(&draft.path);
        fs::remove_file(draft.path)
    };
    Draft::new(path).and_then(discard).map_err(|error| writing(path, error))
}

/// Removes the drafts that a run left unfinished.
pub fn discard_drafts() {
    for path in std::mem::take(&mut *unfinished()) {
        // It is only litter, and another process of the run may have removed it already.
        let _ = fs::remove_file(path);
    }
}

/// The next contents of a file, which several ranks may write. It lasts until it is committed or discarded.
pub struct Draft {
    pub file: File,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    pub fn new(path: &str) -> io::Result<Draft> {
        let target = resolve(path)?;
        if is_special(&target) {
            return Err(io::Error::other("it is not an ordinary file"));
        }
        // Renaming would succeed even over a file that we may not write.
        let old = match OpenOptions::new().write(true).open(&target) {
            Ok(file) => Some(file.metadata()?.permissions()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let temporary = tempfile::Builder::new()
            .prefix(".spmd-draft-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(target.parent().unwrap_or(Path::new("/")))?;
        if let Some(permissions) = old {
            temporary.as_file().set_permissions(permissions)?;
        }
        let (file, path) = temporary.keep()?;
        unfinished().insert(path.clone());
        Ok(Draft { file, path, target })
    }

    /// Opens the draft of `path` that has this [name](Draft::name).
    pub fn open(path: &str, name: &str) -> io::Result<Draft> {
        let target = resolve(path)?;
        let path = target.with_file_name(name);
        let file = OpenOptions::new().read(true).write(true).open(&path)?;
        unfinished().insert(path.clone());
        Ok(Draft { file, path, target })
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Fills the draft by calling `write`, and puts it in the file's place. On an error it is discarded.
    pub fn commit(self, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        // Without the sync, a crash could leave the new name on contents that never reached the disk.
        let outcome = write(&self.file)
            .and_then(|()| self.file.sync_data())
            .and_then(|()| fs::rename(&self.path, &self.target));
        if outcome.is_err() {
            let _ = fs::remove_file(&self.path);
        }
        unfinished().remove(&self.path);
        outcome
    }
}

fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file())
}

/// A link is followed, so that it still leads to the new contents.
fn resolve(path: &str) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}

fn unfinished() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    static DRAFTS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}
