//! MPI-IO: files that the members of a communicator open together.
//!
//! A file has a communicator of its own for its collectives, and a window for its shared pointer. `spmd-files` has the
//! views and the storage, whose calls all run on another thread while the rank waits.

mod access;
mod pointers;
mod two_phase;

use std::sync::Arc;

use indexmap::IndexMap;
use spmd_abi::{ErrorCode, Operation, Type};
use spmd_files::shared::{FileLayout, FileView, OpenMode, Opening, Selection, SharedFile};
use spmd_files::shown;
use spmd_value::{Array, Handle, descriptors};

use crate::error::fail;
use crate::report::CallSignature;
use crate::transport::{Payload, Plan};
use crate::{Caller, Communicator, ContextId, Endpoint, Result, Window};

/// What a program holds. The file stays open with the endpoint until `close`, whatever becomes of this.
pub struct File {
    comm: Communicator,
    opening: Opening,
    /// The first member's part is the shared pointer.
    window: Handle<Window>,
}

/// One rank's open files, in the order of opening.
#[derive(Default)]
pub(crate) struct RankFiles(IndexMap<ContextId, FileState>);

struct FileState {
    handle: Handle<File>,
    storage: Arc<SharedFile>,
    view: Arc<FileView>,
    /// The individual pointer.
    position: i64,
    has_common_view: bool,
    /// Whether the running program opened it.
    is_new: bool,
}

impl Caller<'_> {
    /// `element` is plain data.
    pub fn file_open(
        &mut self,
        comm: &Communicator,
        path: &str,
        mode: &str,
        skip: i64,
        element: &'static Type,
    ) -> Result<Handle<File>> {
        let (mode, skip) = (OpenMode::parse(mode)?, not_negative("number of bytes to skip", skip)?);
        if element.size == 0 {
            let message = format!("a file cannot hold `{}`, which takes no room", element.name);
            return fail(ErrorCode::InvalidArgument, message, "give the element at least one field");
        }
        // Another process can receive the bytes of a collective access only if it knows their type by then.
        two_phase::bytes_type();

        // One step for each argument lets a report say which of them differs.
        let signature = CallSignature::typed(Operation::FileOpen, element);
        self.agree(comm, signature.with("mode", mode))?;
        self.agree(comm, signature.with("skip", skip))?;
        let own = self.copy_and_find_least(comm, signature.with("path", path), [])?.0;
        let layout = FileLayout { skip, element_size: element.size as u64 };
        let opening = Opening { path: path.into(), mode, layout };
        let (storage, position) = self.open_storage(&own, &opening)?;
        let window = self.win_create(&own, &Array::from_slice(descriptors::ints(), &[position])?, false)?;

        let (context, handle) = (own.context, Handle::new(File { comm: own, opening, window }));
        let view = FileView::everything_from(skip);
        let open = FileState {
            handle: handle.clone(),
            storage,
            view,
            position,
            has_common_view: true,
            is_new: true,
        };
        self.state.files.0.insert(context, open);
        self.state.names.insert(context, path.into());
        Ok(handle)
    }

    pub fn file_close(&mut self, file: &File) -> Result<()> {
        let storage = self.storage(file)?;
        let signature = CallSignature::of(Operation::FileClose);
        self.agree(&file.comm, signature)?;
        self.state.files.0.shift_remove(&file.comm.context);
        self.sync_storage(file, &storage, signature)?;
        if file.comm.rank == 0 && file.opening.mode == OpenMode::Replace {
            self.blocking(move || storage.commit())?;
        }
        // Its barrier holds the others until the file is in place.
        self.win_free(&file.window)?;
        self.state.names.remove(&file.comm.context);
        Ok(())
    }

    pub fn file_sync(&mut self, file: &File) -> Result<()> {
        let (storage, signature) = (self.storage(file)?, CallSignature::of(Operation::FileSync));
        self.agree(&file.comm, signature)?;
        self.sync_storage(file, &storage, signature)
    }

    pub fn file_len(&mut self, file: &File) -> Result<i64> {
        let storage = self.storage(file)?;
        self.begin(Operation::FileLen)?;
        Ok(self.blocking(move || storage.count())? as i64)
    }

    pub fn file_set_len(&mut self, file: &File, length: i64) -> Result<()> {
        let (storage, length) = (self.storage(file)?, not_negative("length", length)?);
        storage.check_writable()?;
        let signature = CallSignature::of(Operation::SetLen).with("n", length);
        self.agree(&file.comm, signature)?;
        if file.comm.rank == 0 {
            let storage = Arc::clone(&storage);
            self.blocking(move || storage.set_count(length))?;
        }
        self.agree(&file.comm, signature)?;
        storage.forget_length();
        Ok(())
    }

    /// Replaces a file with the first member's `header`, and after it each member's `values` at its `selection`.
    pub fn write_new_file(
        &mut self,
        comm: &Communicator,
        path: &str,
        header: Vec<u8>,
        selection: Selection,
        values: Array,
    ) -> Result<()> {
        let file = self.file_open(comm, path, "w", header.len() as i64, values.element())?;
        if comm.rank == 0 {
            let (storage, start) =
                (self.storage(&file)?, FileView::everything_from(0).select(0, header.len() as u64));
            self.blocking(move || storage.write_merged(&[(start, &header)]))?;
        }
        self.write_together(&file, Operation::WriteAll, selection, values)?;
        self.file_close(&file)
    }

    /// The first member opens or makes the file, and the others join it. It also gives where the pointers start.
    fn open_storage(&mut self, comm: &Communicator, opening: &Opening) -> Result<(Arc<SharedFile>, i64)> {
        let (signature, opening) = (CallSignature::of(Operation::FileOpen), opening.clone());
        if comm.rank == 0 {
            let (storage, position) = self.blocking(move || -> spmd_value::Result<_> {
                let storage = SharedFile::create(opening)?;
                let position = if storage.opening.mode == OpenMode::Append { storage.count()? } else { 0 };
                Ok((storage, position as i64))
            })?;
            self.broadcast_ints(comm, signature, 0, [storage.id.cast_signed(), position])?;
            return Ok((storage, position));
        }
        let [id, position] = self.broadcast_ints(comm, signature, 0, [0; 2])?;
        let id = id.cast_unsigned();
        let storage =
            SharedFile::find(id).map_or_else(|| self.blocking(move || SharedFile::join(opening, id)), Ok)?;
        Ok((storage, position))
    }

    /// One member in each process that has written waits for the disk, and all wait for those.
    fn sync_storage(
        &mut self,
        file: &File,
        storage: &Arc<SharedFile>,
        signature: CallSignature,
    ) -> Result<()> {
        if storage.take_unsynced() {
            let storage = Arc::clone(storage);
            self.blocking(move || storage.sync())?;
        }
        self.agree(&file.comm, signature)
    }

    fn storage(&mut self, file: &File) -> Result<Arc<SharedFile>> {
        Ok(Arc::clone(&self.state.files.get(file)?.storage))
    }

    /// Goes on matching messages while another thread makes a call.
    fn blocking<T: Send + 'static>(&mut self, call: impl FnOnce() -> T + Send + 'static) -> T {
        let fiber = self.fiber;
        fiber.run_blocking(call, || self.progress())
    }

    /// Only the root's `ints` count.
    fn broadcast_ints<const N: usize>(
        &mut self,
        comm: &Communicator,
        signature: CallSignature,
        root: usize,
        ints: [i64; N],
    ) -> Result<[i64; N]> {
        let payload = if comm.rank == root { Payload::from_ints(&ints)? } else { Payload::Empty };
        let plan = Plan::Broadcast { root, ty: Some(descriptors::ints()) };
        Ok(self.run_plan(comm, signature, &plan, payload)?.ints().try_into().expect("the root gave as many"))
    }
}

impl Endpoint {
    /// Lets go of this rank's open files: all, or those to which it has no handle. No rank may be running.
    pub fn take_files(&mut self, only_unreachable: bool) -> impl Iterator<Item = Arc<SharedFile>> {
        let is_taken =
            move |_: &ContextId, open: &mut FileState| !only_unreachable || open.handle.is_unique();
        self.state.files.0.extract_if(.., is_taken).map(|(_, open)| open.storage)
    }
}

impl RankFiles {
    pub fn begin_program(&mut self) {
        self.0.values_mut().for_each(|open| open.is_new = false);
    }

    /// Gives up the files that a failed program opened, which discards their drafts.
    pub fn withdraw_program(&mut self) {
        self.0.retain(|_, open| !open.is_new);
    }

    fn get(&mut self, file: &File) -> Result<&mut FileState> {
        let closed = || {
            let message = format!("the file {} has been closed", shown(&file.opening.path));
            fail(
                ErrorCode::UseAfterFree,
                message,
                "every copy of a handle names the same file; open it again",
            )
        };
        self.0.get_mut(&file.comm.context).map_or_else(closed, Ok)
    }
}

/// `what` is the argument's role.
fn not_negative(what: &str, number: i64) -> Result<u64> {
    let help = "positions and counts in a file start at 0; `len` is its end";
    let refuse =
        |_| fail(ErrorCode::InvalidArgument, format!("the {what} is {number}, but cannot be negative"), help);
    u64::try_from(number).or_else(refuse)
}
