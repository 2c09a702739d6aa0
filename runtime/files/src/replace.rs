//! Replaces a file whole or not at all, by writing a draft beside it and renaming that.
//!
//! Where a rename would cut a file off from its other names or from its owner, the finished draft is copied into it.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use spmd_os::RangeLock;
pub use spmd_os::file::is_special;
use spmd_os::file::{is_unsupported, names_streams, stand_in, take_after};
use spmd_value::Result;

use crate::failure::{cause, writing};

pub const DRAFT_PREFIX: &str = ".spmd-draft-";

/// What a write leaves to its caller: the contents, if the path is a name of one of the process's own streams.
/// They belong among the rest of its output, which replacing a file that the stream leads to would lose.
pub type LeftToWrite = Result<Option<(StandardStream, Vec<u8>)>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StandardStream {
    Output,
    Error,
}

/// Makes what `write` writes the contents of `path`. A device or a pipe is written directly.
pub fn replace(path: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> LeftToWrite {
    if let Some(stream) = StandardStream::at(Path::new(path)) {
        let mut contents = Vec::new();
        return write(&mut contents).map(|()| Some((stream, contents))).map_err(|error| writing(path, error));
    }
    let write_to = |file: &File| {
        let mut buffered = BufWriter::with_capacity(1 << 16, file);
        write(&mut buffered).and_then(|()| buffered.flush())
    };
    let outcome = match is_special(Path::new(path)) {
        true => OpenOptions::new().append(true).open(path).and_then(|device| write_to(&device)),
        false => Draft::new(path).and_then(|draft| draft.commit(write_to)),
    };
    outcome.map(|()| None).map_err(|error| writing(path, error))
}

/// Replaces an ordinary file.
pub fn replace_file(path: &Path, contents: &str) -> Result<()> {
    let write = |mut file: &File| file.write_all(contents.as_bytes());
    Draft::new(path)
        .and_then(|draft| draft.commit(write))
        .map_err(|error| writing(&path.to_string_lossy(), error))
}

/// Fails unless an ordinary file can be put at `path`. It changes nothing.
pub fn check_writable(path: &str) -> Result<()> {
    Draft::new(path).map(drop).map_err(|error| writing(path, error))
}

/// Removes all drafts, for a process that is about to end without dropping them.
pub fn discard_drafts() {
    for path in std::mem::take(&mut *DRAFTS.lock()) {
        // It is only litter.
        let _ = fs::remove_file(path);
    }
}

/// The next contents of a file. It is removed if it is dropped without having been committed.
pub struct Draft {
    file: File,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    pub fn new(path: impl AsRef<Path>) -> io::Result<Draft> {
        Draft::numbered(path, random_id())
    }

    /// Where the draft of `path` that has this number lies.
    pub fn location(path: impl AsRef<Path>, id: u64) -> io::Result<PathBuf> {
        Ok(resolve(path.as_ref())?.with_file_name(format!("{DRAFT_PREFIX}{id:016x}")))
    }

    /// `id` is a [`random_id`].
    pub fn numbered(path: impl AsRef<Path>, id: u64) -> io::Result<Draft> {
        if is_special(path.as_ref()) {
            return Err(io::Error::other("it is not an ordinary file"));
        }
        if StandardStream::at(path.as_ref()).is_some() {
            return Err(io::Error::other("the output of spmd is being written to it"));
        }
        let target = resolve(path.as_ref())?;
        // Renaming would succeed even over a file that we may not write.
        let old = match OpenOptions::new().write(true).open(&target) {
            Ok(file) => Some(file.metadata()?),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let path = Draft::location(path, id)?;
        let file = File::create_new(&path)?;
        DRAFTS.lock().insert(path.clone());
        let draft = Draft { file, path, target };
        if let Some(old) = old {
            unless_unsupported(take_after(&draft.file, &old))?;
        }
        Ok(draft)
    }

    /// Fills the draft by calling `write`, and puts it in the file's place. On an error it is discarded, unless the
    /// file has been harmed.
    pub fn commit(self, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        // Without the sync, a crash could leave the new name on contents that never reached the disk.
        let written = write(&self.file).and_then(|()| sync(&self.file));
        // A run that is given up from here on must not take away what may be the only whole copy.
        DRAFTS.lock().remove(&self.path);
        match written.and_then(|()| stand_in(&self.file, &self.path, &self.target)) {
            Ok(true) => Ok(()),
            Ok(false) => self.copy_into_target(),
            Err(error) => Err(self.discard(error)),
        }
    }

    /// The file grows first, so that a full disk shows while its old contents are still whole.
    fn copy_into_target(&self) -> io::Result<()> {
        let target =
            OpenOptions::new().write(true).open(&self.target).map_err(|error| self.discard(error))?;
        // Ranks that all write one file take turns, where the file system has locks.
        let _lock = RangeLock::acquire(&target, 0..u64::MAX);
        let length =
            |file: &File| file.metadata().map(|found| found.len()).map_err(|error| self.discard(error));
        let (old, new) = (length(&target)?, length(&self.file)?);
        let copy = |bytes: Range<u64>| {
            (&self.file).seek(SeekFrom::Start(bytes.start))?;
            (&target).seek(SeekFrom::Start(bytes.start))?;
            io::copy(&mut (&self.file).take(bytes.end - bytes.start), &mut &target).map(drop)
        };
        if new > old
            && let Err(error) = copy(old..new).and_then(|()| sync(&target))
        {
            let _ = target.set_len(old);
            return Err(self.discard(error));
        }
        match copy(0..old.min(new)).and_then(|()| target.set_len(new)).and_then(|()| sync(&target)) {
            Ok(()) => fs::remove_file(&self.path),
            Err(error) => Err(io::Error::other(format!(
                "{}; its new contents are beside it in {}",
                cause(&error),
                self.path.file_name().unwrap_or_default().display()
            ))),
        }
    }

    fn discard(&self, cause: io::Error) -> io::Error {
        let _ = fs::remove_file(&self.path);
        cause
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if DRAFTS.lock().remove(&self.path) {
            // It is only litter.
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// A number that no other process or machine is likely to choose.
pub fn random_id() -> u64 {
    RandomState::new().hash_one(())
}

/// Waits until a file's contents are on the disk, if its file system can tell.
pub fn sync(file: &File) -> io::Result<()> {
    unless_unsupported(file.sync_data())
}

/// Some network and FUSE file systems lack calls that only add safety.
fn unless_unsupported(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if is_unsupported(&error) => Ok(()),
        outcome => outcome,
    }
}

impl StandardStream {
    pub(crate) fn at(path: &Path) -> Option<StandardStream> {
        match names_streams(path) {
            (true, true) if path == "/dev/stderr" => Some(StandardStream::Error),
            (true, _) => Some(StandardStream::Output),
            (false, is_error) => is_error.then_some(StandardStream::Error),
        }
    }
}

/// Symbolic links are followed, also to a file that is not there yet, so that they lead to the new contents.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    /// As many as Linux follows. Opening what is left reports a loop.
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let start = std::path::absolute(path)?;
    Ok(std::iter::successors(Some(start), follow).take(MOST_LINKS + 1).last().unwrap_or_default())
}

static DRAFTS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
