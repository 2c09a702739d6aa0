//! The storage under MPI-IO: a file that many threads and machines read and write in place, through views.
//!
//! The ranks of a process share one descriptor for each open file, so their number is not limited by that of descriptors.

mod layout;
mod locks;
#[cfg(test)]
mod tests;
mod transfer;
mod view;

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::{self, ErrorKind};
use std::path::{self, Path};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use spmd_abi::ErrorCode;
use spmd_os::file::{FileExt, are_too_many_open};
use spmd_value::{Error, Result, quote_text};

pub use self::layout::FileLayout;
use self::locks::{CoherentFile, LONGEST};
pub(crate) use self::transfer::read_selection;
pub use self::view::{FileView, STRIPE, Selection};
use crate::failure::{failed_to, reading, shrunk, writing};
use crate::replace::{Draft, is_special, random_id, sync};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum OpenMode {
    Read,
    Update,
    /// A draft takes the file's place when it is committed.
    Replace,
    Append,
}

/// What all who open a file together agree on.
#[derive(Clone)]
pub struct Opening {
    pub path: String,
    pub mode: OpenMode,
    pub layout: FileLayout,
}

/// One process's side of an open file. If it is dropped before [`commit`](Self::commit), a draft is discarded.
pub struct SharedFile {
    pub opening: Opening,
    /// The same in every process that has joined.
    pub id: u64,
    file: CoherentFile,
    /// Only the process that made a draft holds it.
    draft: Mutex<Option<Draft>>,
    /// The greatest length that it is known to have had since the last `set_len`.
    known_length: AtomicU64,
    is_unsynced: AtomicBool,
}

/// The files that are open in this process, by id.
static OPEN: Mutex<BTreeMap<u64, Weak<SharedFile>>> = Mutex::new(BTreeMap::new());

impl OpenMode {
    pub fn parse(mode: &str) -> Result<OpenMode> {
        Ok(match mode {
            "r" => OpenMode::Read,
            "r+" => OpenMode::Update,
            "w" => OpenMode::Replace,
            "a" => OpenMode::Append,
            _ => {
                let help = r#"the modes are "r" to read, "r+" to change in place, "w" to replace, and "a" to append"#;
                let message = format!("a file has no mode {}", quote_text(mode));
                return Err(Error::new(ErrorCode::InvalidArgument, message).with_help(help));
            }
        })
    }
}

impl SharedFile {
    /// Opens the file, or makes it or its draft. Others then [`join`](Self::join) by its id.
    pub fn create(opening: Opening) -> Result<Arc<SharedFile>> {
        let (id, mode, skip) = (random_id(), opening.mode, opening.layout.skip);
        let draft = (mode == OpenMode::Replace).then(|| Draft::numbered(&opening.path, id)).transpose();
        let opened = draft.and_then(|draft| Ok((opening.open(id, mode == OpenMode::Append)?, draft)));
        let (file, draft) = opened.map_err(|error| opening.explain(error))?;
        let shared = SharedFile::register(opening, id, file, draft);
        if matches!(mode, OpenMode::Replace | OpenMode::Append) && skip > 0 {
            shared.make_room_for_header()?;
        }
        shared.byte_length()?;
        Ok(shared)
    }

    /// It does not block, and gives `None` unless this process has the file open.
    pub fn find(id: u64) -> Option<Arc<SharedFile>> {
        OPEN.lock().get(&id)?.upgrade()
    }

    pub fn join(opening: Opening, id: u64) -> Result<Arc<SharedFile>> {
        if let Some(shared) = SharedFile::find(id) {
            return Ok(shared);
        }
        let file = opening.open(id, false).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                failed_to("open", &opening.path, "this rank does not see the folder that the first rank does")
                    .with_help("use a file system that all nodes share")
            }
            _ => opening.explain(error),
        })?;
        Ok(SharedFile::register(opening, id, file, None))
    }

    /// The number of whole elements.
    pub fn count(&self) -> Result<u64> {
        Ok(self.opening.layout.count(self.byte_length()?))
    }

    /// Every process has to [`forget_length`](Self::forget_length) afterwards.
    pub fn set_count(&self, count: u64) -> Result<()> {
        let length = self.opening.layout.offset(count);
        self.check_room(length)?;
        self.is_unsynced.store(true, SeqCst);
        self.file.set_len(length).map_err(|error| writing(&self.opening.path, error))
    }

    pub fn forget_length(&self) {
        self.known_length.store(0, SeqCst);
    }

    pub fn check_writable(&self) -> Result<()> {
        if self.opening.mode != OpenMode::Read {
            return Ok(());
        }
        Err(failed_to("write", &self.opening.path, "it is open only for reading").with_help(
            r#"open it with the mode "r+" to change it in place, "a" to append, or "w" to replace it"#,
        ))
    }

    /// Fails unless a file can be so long.
    pub fn check_room(&self, length: u64) -> Result<()> {
        if length > LONGEST {
            Err(writing(&self.opening.path, ErrorKind::FileTooLarge.into()))
        } else {
            Ok(())
        }
    }

    /// Says whether this process has changed the file since the last call that said so. That caller has to `sync`.
    pub fn take_unsynced(&self) -> bool {
        self.is_unsynced.swap(false, SeqCst)
    }

    /// Waits until what this process has written is on the disk. A network file system may report a full one only now.
    pub fn sync(&self) -> Result<()> {
        sync(&self.file).map_err(|error| writing(&self.opening.path, error))?;
        self.check_not_shrunk()
    }

    /// Puts the draft in the file's place, if this process holds one. All processes have synced.
    pub fn commit(&self) -> Result<()> {
        let Some(draft) = self.draft.lock().take() else { return Ok(()) };
        self.check_not_shrunk()?;
        draft.commit(|_| Ok(())).map_err(|error| writing(&self.opening.path, error))
    }

    /// Of two threads that have joined at once, the later one takes the earlier one's file.
    fn register(opening: Opening, id: u64, file: CoherentFile, draft: Option<Draft>) -> Arc<SharedFile> {
        let mut open = OPEN.lock();
        open.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (known_length, is_unsynced) = Default::default();
            let shared =
                Arc::new(SharedFile { opening, id, file, draft: draft.into(), known_length, is_unsynced });
            open.insert(id, Arc::downgrade(&shared));
            shared
        })
    }

    /// Gives an empty file its `skip` bytes. Setting its length could cut off what a separate opener has just written.
    fn make_room_for_header(&self) -> Result<()> {
        let skip = self.opening.layout.skip;
        self.check_room(skip)?;
        self.is_unsynced.store(true, SeqCst);
        let extend =
            || if self.file.metadata()?.len() == 0 { self.file.write_all_at(&[0], skip - 1) } else { Ok(()) };
        self.file.locked(0..skip, extend).map_err(|error| writing(&self.opening.path, error))
    }

    fn check_not_shrunk(&self) -> Result<()> {
        let known = self.known_length.load(SeqCst);
        if self.byte_length()? < known { Err(shrunk("write", &self.opening.path)) } else { Ok(()) }
    }

    /// Later reads see all that other machines had written when it was called.
    fn byte_length(&self) -> Result<u64> {
        let found = self.file.revalidate().and_then(|()| self.file.metadata());
        let length = found.map_err(|error| reading(&self.opening.path, error))?.len();
        self.known_length.fetch_max(length, SeqCst);
        Ok(length)
    }
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        let mut open = OPEN.lock();
        if open.get(&self.id).is_some_and(|entry| entry.strong_count() == 0) {
            open.remove(&self.id);
        }
    }
}

impl Opening {
    fn open(&self, id: u64, creates: bool) -> io::Result<CoherentFile> {
        let location = match self.mode {
            OpenMode::Replace => Draft::location(&self.path, id)?,
            // Opening a pipe would wait for its other end.
            _ if is_special(Path::new(&self.path)) => {
                return Err(io::Error::other("it is not an ordinary file"));
            }
            _ => path::absolute(&self.path)?,
        };
        CoherentFile::open(
            location,
            OpenOptions::new().read(true).write(self.mode != OpenMode::Read).create(creates),
        )
    }

    fn explain(&self, error: io::Error) -> Error {
        let help = match (self.mode, error.kind()) {
            _ if are_too_many_open(&error) => {
                Some("`close` each file when it is done with, or raise `ulimit -n`")
            }
            (OpenMode::Update, ErrorKind::NotFound) => Some(r#"the modes "a" and "w" make a missing file"#),
            _ => None,
        };
        let failure = match (self.mode, error.kind()) {
            (OpenMode::Read, _) | (OpenMode::Update, ErrorKind::NotFound) => reading(&self.path, error),
            _ => writing(&self.path, error),
        };
        help.into_iter().fold(failure, Error::with_help)
    }
}
