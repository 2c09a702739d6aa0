//! Replaces a file whole or not at all, by writing a draft beside it and renaming that.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use spmd_value::Result;
use tempfile::NamedTempFile;

use crate::failure::writing;

/// Makes what `write` writes the contents of `path`. A device or a pipe is written directly.
pub fn replace(path: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write_to = |file: &File| {
        let mut buffered = BufWriter::with_capacity(1 << 16, file);
        write(&mut buffered).and_then(|()| buffered.flush())
    };
    let outcome = if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        OpenOptions::new().append(true).open(path).and_then(|device| write_to(&device))
    } else {
        Draft::new(path).and_then(|draft| write_to(draft.file()).and_then(|()| draft.commit()))
    };
    outcome.map_err(|error| writing(path, error))
}

/// The next contents of a file. Dropping it leaves the file as it was.
pub struct Draft {
    temporary: NamedTempFile,
    target: PathBuf,
}

impl Draft {
    pub fn new(path: &str) -> io::Result<Draft> {
        // A link is followed, so that it still leads to the new contents.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        if fs::metadata(&target).is_ok_and(|found| !found.is_file()) {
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
        Ok(Draft { temporary, target })
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub fn commit(self) -> io::Result<()> {
        // Without this, a crash could leave the new name on contents that never reached the disk.
        self.file().sync_data()?;
        self.temporary.persist(self.target)?;
        Ok(())
    }
}
