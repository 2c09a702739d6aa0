//! The library's windows: memory that a node's processes share, and memory that other nodes read, write and update.

use std::ffi::c_int;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use spmd_abi::View;
use spmd_value::{Error, Result};

use super::{Datatype, Mpi, MpiComm, MpiOp, MpiRequest, PIECE};
use crate::loading::MpiHandle;

/// How long after one process all the others may take to fail in a call that they entered together.
const STRAGGLING: Duration = Duration::from_secs(5);

/// It is in one `lock_all` for all its life.
#[derive(Clone, Copy)]
pub struct MpiWindow(MpiHandle);

/// Some elements in another process's memory. The other side of an access has as many, in one run.
#[derive(Clone, Copy)]
pub struct TargetElements {
    pub window: MpiWindow,
    /// The position among the processes that made the window.
    pub process: usize,
    /// Where the view's element 0 lies, and the size of an element, in bytes.
    pub start: usize,
    pub width: usize,
    pub view: View,
}

/// As much of an access as one call can make.
struct Portion {
    /// The bytes before it on this side, and its units there.
    skipped: usize,
    count: c_int,
    at: isize,
    their_count: c_int,
    their_ty: MpiHandle,
}

impl Mpi {
    /// Gives each of so many processes at least its `bytes`, and says where each one's are. If one gets an error, all do.
    pub fn share(
        &self,
        MpiComm(comm): MpiComm,
        processes: usize,
        bytes: usize,
    ) -> Result<(MpiWindow, Vec<*mut u8>)> {
        let (info, mut base, mut window) = (self.constants.info_null, ptr::null_mut(), MpiHandle::UNSET);
        // SAFETY: the communicator is live, and each result has a place.
        let code = unsafe {
            self.functions.MPI_Win_allocate_shared(bytes as isize, 1, info, comm, &mut base, &mut window)
        };
        self.attempt(code).map_err(|error| self.fail_together(comm, error))?;
        let locate = |rank| {
            // SAFETY: the window is shared, and has this rank.
            self.check(unsafe {
                self.functions.MPI_Win_shared_query(window, rank, &mut 0, &mut 0, &mut base)
            });
            base
        };
        Ok((self.open(window), (0..processes as c_int).map(locate).collect()))
    }

    /// Opens memory to the other processes. A library may be unable to, on some networks.
    ///
    /// # Safety
    /// The memory stays in place until the window is freed.
    pub unsafe fn expose(&self, MpiComm(comm): MpiComm, memory: *mut [u8]) -> Result<MpiWindow> {
        let (info, bytes, mut window) = (self.constants.info_null, memory.len() as isize, MpiHandle::UNSET);
        // SAFETY: the caller's promise, and the communicator is live.
        self.attempt(unsafe {
            self.functions.MPI_Win_create(memory.cast(), bytes, 1, info, comm, &mut window)
        })?;
        Ok(self.open(window))
    }

    /// Collective over the processes that made the window.
    pub fn free(&self, mut window: MpiWindow) {
        // SAFETY: the window is live, and in its epoch.
        unsafe {
            self.check(self.functions.MPI_Win_unlock_all(window.0));
            self.check(self.functions.MPI_Win_free(&mut window.0));
        }
    }

    /// # Safety
    /// The target lies inside its memory. `data` has as many elements, which stay in place and unchanged until it is flushed.
    pub unsafe fn put(&self, target: TargetElements, data: *const u8) {
        let (bytes, rank, window) = (self.bytes(), target.process as c_int, target.window.0);
        self.in_portions(target, bytes, 0, &|Portion { skipped, count, at, their_count, their_ty }| {
            // SAFETY: the caller's promise.
            self.check(unsafe {
                self.functions.MPI_Put(
                    data.add(skipped),
                    count,
                    bytes.handle,
                    rank,
                    at,
                    their_count,
                    their_ty,
                    window,
                )
            });
        });
    }

    /// # Safety
    /// The target lies inside its memory. `room` is for as many elements, and stays in place and unused until it is flushed.
    pub unsafe fn get(&self, target: TargetElements, room: *mut u8) {
        let (bytes, rank, window) = (self.bytes(), target.process as c_int, target.window.0);
        self.in_portions(target, bytes, 0, &|Portion { skipped, count, at, their_count, their_ty }| {
            // SAFETY: the caller's promise.
            self.check(unsafe {
                self.functions.MPI_Get(
                    room.add(skipped),
                    count,
                    bytes.handle,
                    rank,
                    at,
                    their_count,
                    their_ty,
                    window,
                )
            });
        });
    }

    /// With `old`, it also fetches what was there.
    ///
    /// # Safety
    /// As for [`put`](Self::put) and, with `old`, [`get`](Self::get). The elements have the op's type.
    pub unsafe fn accumulate(
        &self,
        target: TargetElements,
        MpiOp(op, unit): MpiOp,
        data: *const u8,
        old: Option<*mut u8>,
    ) {
        let (functions, ty, rank, window) =
            (&self.functions, unit.handle, target.process as c_int, target.window.0);
        self.in_portions(target, unit, 0, &|Portion { skipped, count, at, their_count, their_ty }| {
            // SAFETY: the caller's promise.
            self.check(unsafe {
                match (data.add(skipped), old.map(|old| old.add(skipped))) {
                    (data, None) => {
                        functions.MPI_Accumulate(data, count, ty, rank, at, their_count, their_ty, op, window)
                    }
                    (data, Some(old)) if count == 1 => {
                        functions.MPI_Fetch_and_op(data, old, ty, rank, at, op, window)
                    }
                    (data, Some(old)) => functions.MPI_Get_accumulate(
                        data,
                        count,
                        ty,
                        old,
                        count,
                        ty,
                        rank,
                        at,
                        their_count,
                        their_ty,
                        op,
                        window,
                    ),
                }
            });
        });
    }

    /// On the bits of the target's first element, which is a number. It is complete when it returns.
    ///
    /// # Safety
    /// The element lies inside its memory, and each pointer is to one.
    pub unsafe fn compare_and_swap(
        &self,
        target: TargetElements,
        expected: *const u8,
        new: *const u8,
        old: *mut u8,
    ) {
        let constants = &self.constants;
        let ty = [constants.int8, constants.int16, constants.int32, constants.int64]
            [target.width.ilog2() as usize];
        let (rank, at) = (target.process as c_int, target.first());
        // SAFETY: the caller's promise.
        self.check(unsafe {
            self.functions.MPI_Compare_and_swap(new, expected, old, ty, rank, at, target.window.0)
        });
        self.flush(target.window, target.process);
    }

    /// Adds to a word, and gives what was there.
    ///
    /// # Safety
    /// The target is one word, inside its memory.
    pub unsafe fn fetch_and_add(&self, target: TargetElements, delta: u64) -> u64 {
        let (word, mut old) = (Datatype { handle: self.constants.uint64, size: 8 }, 0u64);
        let op = MpiOp(if delta == 0 { self.constants.no_op } else { self.constants.sum }, word);
        // SAFETY: the caller's promise, and both numbers outlast the flush.
        unsafe { self.accumulate(target, op, (&raw const delta).cast(), Some((&raw mut old).cast())) };
        self.flush(target.window, target.process);
        old
    }

    pub fn flush(&self, window: MpiWindow, target: usize) {
        // SAFETY: the window is live, and in its epoch.
        self.check(unsafe { self.functions.MPI_Win_flush(target as c_int, window.0) });
    }

    /// Orders this process's loads and stores with the accesses that others have made through the window.
    pub fn sync(&self, window: MpiWindow) {
        // SAFETY: the window is live, and in its epoch.
        self.check(unsafe { self.functions.MPI_Win_sync(window.0) });
    }

    /// Gives the error back once all of `comm` have one, or else ends the job. When Open MPI cannot create the file
    /// behind shared memory, it fails in the process that tried, and keeps the others in the call for ever.
    #[cold]
    fn fail_together(&self, comm: MpiHandle, error: Error) -> Error {
        let (start, mut all_failed) = (Instant::now(), MpiRequest(MpiHandle::UNSET));
        // SAFETY: the communicator is live, and the request has a place.
        self.check(unsafe { self.functions.MPI_Ibarrier(comm, &mut all_failed.0) });
        while !self.is_done(&mut all_failed) {
            if start.elapsed() > STRAGGLING {
                self.abort(error.with_help(
                    "the library needs a writable folder with room for shared memory: `/dev/shm`, or Open MPI's \
                     `osc_sm_backing_directory`",
                ));
            }
            thread::yield_now();
        }
        error
    }

    fn open(&self, window: MpiHandle) -> MpiWindow {
        // SAFETY: the window has just been made.
        unsafe {
            self.check(self.functions.MPI_Win_set_errhandler(window, self.constants.errors_return));
            self.check(self.functions.MPI_Win_lock_all(self.constants.mode_nocheck, window));
        }
        MpiWindow(window)
    }

    fn bytes(&self) -> Datatype {
        Datatype { handle: self.constants.byte, size: 1 }
    }

    /// Halves the target until an `int` can count it, and describes each portion with nested vectors of `unit`.
    fn in_portions(&self, target: TargetElements, unit: Datatype, skipped: usize, access: &dyn Fn(Portion)) {
        let TargetElements { view, width, .. } = target;
        let bytes = view.extents.iter().product::<i64>() as usize * width;
        if let (true, Some(axis)) = (bytes > PIECE, view.extents.iter().position(|&extent| extent > 1)) {
            let (mut low, mut high, half) = (target, target, view.extents[axis] / 2);
            (low.view.extents[axis], high.view.extents[axis]) = (half, view.extents[axis] - half);
            high.view.offset += half * view.strides[axis];
            self.in_portions(low, unit, skipped, access);
            return self.in_portions(
                high,
                unit,
                skipped + bytes / view.extents[axis] as usize * half as usize,
                access,
            );
        }
        if bytes == 0 {
            return;
        }
        let (mut length, mut ty, mut made) = ((width / unit.size) as c_int, unit.handle, Vec::new());
        for (&extent, &stride) in
            view.extents.iter().zip(&view.strides).rev().filter(|&(&extent, _)| extent > 1)
        {
            let stride = stride as isize * width as isize;
            if made.is_empty() && stride == length as isize * unit.size as isize {
                length *= extent as c_int;
                continue;
            }
            // SAFETY: the old type is live, and the new one has a place.
            self.check(unsafe {
                self.functions.MPI_Type_create_hvector(extent as c_int, length, stride, ty, &mut ty)
            });
            made.push(ty);
            length = 1;
        }
        if !made.is_empty() {
            // SAFETY: the type is live.
            self.check(unsafe { self.functions.MPI_Type_commit(&mut ty) });
        }
        access(Portion {
            skipped,
            count: (bytes / unit.size) as c_int,
            at: target.first(),
            their_count: length,
            their_ty: ty,
        });
        // SAFETY: the library keeps a type for as long as an access needs it.
        made.iter_mut().for_each(|ty| self.check(unsafe { self.functions.MPI_Type_free(ty) }));
    }
}

impl TargetElements {
    /// Where its first element lies.
    fn first(&self) -> isize {
        self.start as isize + self.view.offset as isize * self.width as isize
    }
}
