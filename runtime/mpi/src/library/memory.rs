//! MPI's windows: memory that a node's ranks share, and memory that other nodes read and write.

use std::ffi::c_int;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use spmd_comm::WorldRank;
use spmd_value::{Error, Result};

use super::abi::MpiHandle;
use super::{Mpi, MpiRequest, pieces};

/// How long after one rank all the others may take to fail in a call that they entered together.
const STRAGGLING: Duration = Duration::from_secs(5);

/// A window of the library, which is in one `lock_all` for all its life. Targets are positions among the ranks that made it.
pub struct MpiWindow(MpiHandle);

impl Mpi {
    /// Gives each of these ranks, which all call it, at least so many `bytes`, and says where each one's are.
    /// If one gets an error, all do.
    pub fn share(&self, ranks: &[WorldRank], bytes: usize) -> Result<(MpiWindow, Vec<*mut u8>)> {
        let (info, mut base) = (self.constants.info_null, ptr::null_mut());
        let window = self.make(ranks, |comm, window| {
            // SAFETY: `make` gives a communicator and a place for the window.
            let code = unsafe {
                self.functions.MPI_Win_allocate_shared(bytes as isize, 1, info, comm, &mut base, window)
            };
            self.attempt(code).map_err(|error| self.fail_together(comm, error))
        })?;
        let locate = |rank| {
            // SAFETY: the window is shared, and has this rank.
            self.check(unsafe {
                self.functions.MPI_Win_shared_query(window.0, rank, &mut 0, &mut 0, &mut base)
            });
            base
        };
        let bases = (0..ranks.len() as c_int).map(locate).collect();
        Ok((window, bases))
    }

    /// Opens memory to these ranks, which all call it. A library may be unable to, on some networks.
    ///
    /// # Safety
    /// The memory stays in place until the window is freed.
    pub unsafe fn expose(&self, ranks: &[WorldRank], memory: *mut [u8]) -> Result<MpiWindow> {
        let (info, bytes) = (self.constants.info_null, memory.len() as isize);
        // SAFETY: the caller's promise, and `make` gives a communicator and a place for the window.
        self.make(ranks, |comm, window| unsafe {
            self.attempt(self.functions.MPI_Win_create(memory.cast(), bytes, 1, info, comm, window))
        })
    }

    /// Collective over the ranks that made the window.
    pub fn free(&self, mut window: MpiWindow) {
        // SAFETY: the window is live, and in its epoch.
        unsafe {
            self.check(self.functions.MPI_Win_unlock_all(window.0));
            self.check(self.functions.MPI_Win_free(&mut window.0));
        }
    }

    /// # Safety
    /// The bytes fit in the target's memory, and stay in place and unchanged until it is flushed.
    pub unsafe fn put(&self, window: &MpiWindow, target: usize, offset: usize, data: *const [u8]) {
        let (byte, target) = (self.constants.byte, target as c_int);
        for (from, count, at) in transfers(data.cast_mut(), offset) {
            // SAFETY: the caller's promise.
            self.check(unsafe {
                self.functions.MPI_Put(from, count, byte, target, at, count, byte, window.0)
            });
        }
    }

    /// The bytes are there when it returns.
    ///
    /// # Safety
    /// The bytes lie inside the target's memory, and `room` may be written.
    pub unsafe fn get(&self, window: &MpiWindow, target: usize, offset: usize, room: *mut [u8]) {
        let (byte, rank) = (self.constants.byte, target as c_int);
        for (to, count, at) in transfers(room, offset) {
            // SAFETY: the caller's promise.
            self.check(unsafe { self.functions.MPI_Get(to, count, byte, rank, at, count, byte, window.0) });
        }
        self.flush(window, target);
    }

    pub fn flush(&self, window: &MpiWindow, target: usize) {
        // SAFETY: the window is live, and in its epoch.
        self.check(unsafe { self.functions.MPI_Win_flush(target as c_int, window.0) });
    }

    /// Orders this rank's loads and stores with the accesses that others have made through the window.
    pub fn sync(&self, window: &MpiWindow) {
        // SAFETY: the window is live, and in its epoch.
        self.check(unsafe { self.functions.MPI_Win_sync(window.0) });
    }

    /// Gives the error back once all of `comm` have one, or else ends the job. When Open MPI cannot create the file
    /// behind shared memory, it fails on the rank that tried, and keeps the others in the call for ever.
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

    fn make(
        &self,
        ranks: &[WorldRank],
        create: impl FnOnce(MpiHandle, &mut MpiHandle) -> Result<()>,
    ) -> Result<MpiWindow> {
        let ranks: Vec<_> = ranks.iter().map(|rank| rank.0 as c_int).collect();
        let (world, [mut all, mut group, mut comm, mut window]) =
            (self.constants.comm_world, [MpiHandle::UNSET; 4]);
        // SAFETY: each handle is made before it is used, and each result has a place.
        unsafe {
            self.check(self.functions.MPI_Comm_group(world, &mut all));
            self.check(self.functions.MPI_Group_incl(all, ranks.len() as c_int, ranks.as_ptr(), &mut group));
            let made = self.attempt(self.functions.MPI_Comm_create_group(world, group, 0, &mut comm));
            self.check(self.functions.MPI_Group_free(&mut group));
            self.check(self.functions.MPI_Group_free(&mut all));
            made?;
            self.check(self.functions.MPI_Comm_set_errhandler(comm, self.constants.errors_return));
            let made = create(comm, &mut window);
            self.check(self.functions.MPI_Comm_free(&mut comm));
            made?;
            self.check(self.functions.MPI_Win_set_errhandler(window, self.constants.errors_return));
            self.check(self.functions.MPI_Win_lock_all(self.constants.mode_nocheck, window));
        }
        Ok(MpiWindow(window))
    }
}

/// For each call that it takes to move `bytes`: their address, their number, and their offset at the target.
fn transfers(bytes: *mut [u8], offset: usize) -> impl Iterator<Item = (*mut u8, c_int, isize)> {
    let start = bytes.cast::<u8>();
    pieces(0..bytes.len()).map(move |each| {
        (start.wrapping_add(each.start), each.len() as c_int, (offset + each.start) as isize)
    })
}
