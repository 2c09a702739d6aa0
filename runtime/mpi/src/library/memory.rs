//! MPI's windows: memory that a node's ranks share, and memory that other nodes read and write.

use std::ffi::c_int;
use std::ptr;

use spmd_comm::WorldRank;
use spmd_value::Result;

use super::abi::Handle;
use super::{Mpi, pieces};

/// It is in one `lock_all` for all its life. Targets are positions among the ranks that made it.
pub struct Window(Handle);

impl Mpi {
    /// Gives each of these ranks, which all call it, at least so many `bytes`, and says where each one's are.
    pub fn share(&self, ranks: &[WorldRank], bytes: usize) -> Result<(Window, Vec<*mut u8>)> {
        let (info, mut base) = (self.constants.info_null, ptr::null_mut());
        // SAFETY: `make` gives a communicator and a place for the window.
        let window = self.make(ranks, |comm, window| unsafe {
            self.functions.MPI_Win_allocate_shared(bytes as isize, 1, info, comm, &mut base, window)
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
    pub unsafe fn expose(&self, ranks: &[WorldRank], memory: *mut [u8]) -> Result<Window> {
        let (info, bytes) = (self.constants.info_null, memory.len() as isize);
        // SAFETY: the caller's promise, and `make` gives a communicator and a place for the window.
        self.make(ranks, |comm, window| unsafe {
            self.functions.MPI_Win_create(memory.cast(), bytes, 1, info, comm, window)
        })
    }

    /// All the ranks that made it call this.
    pub fn free(&self, mut window: Window) {
        // SAFETY: the window is live, and in its epoch.
        unsafe {
            self.check(self.functions.MPI_Win_unlock_all(window.0));
            self.check(self.functions.MPI_Win_free(&mut window.0));
        }
    }

    /// # Safety
    /// The bytes fit in the target's memory, and stay in place and unchanged until it is flushed.
    pub unsafe fn put(&self, window: &Window, target: usize, offset: usize, data: *const [u8]) {
        for piece in pieces(0..data.len()) {
            let (byte, count, at) =
                (self.constants.byte, piece.len() as c_int, (offset + piece.start) as isize);
            let from = data.cast::<u8>().wrapping_add(piece.start);
            // SAFETY: the caller's promise.
            self.check(unsafe {
                self.functions.MPI_Put(from, count, byte, target as c_int, at, count, byte, window.0)
            });
        }
    }

    /// The bytes are there when it returns.
    ///
    /// # Safety
    /// They lie inside the target's memory, and `room` may be written.
    pub unsafe fn get(&self, window: &Window, target: usize, offset: usize, room: *mut [u8]) {
        for piece in pieces(0..room.len()) {
            let (byte, count, at) =
                (self.constants.byte, piece.len() as c_int, (offset + piece.start) as isize);
            let to = room.cast::<u8>().wrapping_add(piece.start);
            // SAFETY: the caller's promise.
            self.check(unsafe {
                self.functions.MPI_Get(to, count, byte, target as c_int, at, count, byte, window.0)
            });
        }
        self.flush(window, target);
    }

    pub fn flush(&self, window: &Window, target: usize) {
        // SAFETY: the window is live, and in its epoch.
        self.check(unsafe { self.functions.MPI_Win_flush(target as c_int, window.0) });
    }

    /// Orders this rank's loads and stores with the accesses that others have made through the window.
    pub fn sync(&self, window: &Window) {
        // SAFETY: the window is live, and in its epoch.
        self.check(unsafe { self.functions.MPI_Win_sync(window.0) });
    }

    fn make(
        &self,
        ranks: &[WorldRank],
        create: impl FnOnce(Handle, &mut Handle) -> super::Code,
    ) -> Result<Window> {
        let ranks: Vec<_> = ranks.iter().map(|rank| rank.0 as c_int).collect();
        let (world, [mut all, mut group, mut comm, mut window]) =
            (self.constants.comm_world, [Handle::UNSET; 4]);
        // SAFETY: each handle is made before it is used, and each result has a place.
        unsafe {
            self.check(self.functions.MPI_Comm_group(world, &mut all));
            self.check(self.functions.MPI_Group_incl(all, ranks.len() as c_int, ranks.as_ptr(), &mut group));
            let made = self.attempt(self.functions.MPI_Comm_create_group(world, group, 0, &mut comm));
            self.check(self.functions.MPI_Group_free(&mut group));
            self.check(self.functions.MPI_Group_free(&mut all));
            made?;
            self.check(self.functions.MPI_Comm_set_errhandler(comm, self.constants.errors_return));
            let made = self.attempt(create(comm, &mut window));
            self.check(self.functions.MPI_Comm_free(&mut comm));
            made?;
            self.check(self.functions.MPI_Win_set_errhandler(window, self.constants.errors_return));
            self.check(self.functions.MPI_Win_lock_all(self.constants.mode_nocheck, window));
        }
        Ok(Window(window))
    }
}
