//! The library's communicators, and its collectives on bytes. Each blocks until all processes have called it.

use std::ffi::c_int;
use std::ptr;

use spmd_value::Result;

use super::{Mpi, MpiOp, pieces};
use crate::loading::MpiHandle;
use crate::placement::MpiRank;

/// Roots are positions among the processes that made it.
#[derive(Clone, Copy)]
pub struct MpiComm(pub(super) MpiHandle);

/// A buffer with one block for each process, in order. Its bytes can be counted in an `int`.
pub struct Blocks {
    start: *mut u8,
    counts: Vec<c_int>,
    starts: Vec<c_int>,
}

// SAFETY: it is only an address, and whoever uses that answers for it.
unsafe impl Send for Blocks {}

impl Blocks {
    pub fn new(start: *mut u8, lengths: impl Iterator<Item = usize>) -> Blocks {
        let counts = Vec::from_iter(lengths.map(|length| length as c_int));
        let starts = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
        Blocks { start, counts, starts }
    }

    /// For a process that is not the root.
    pub fn unused() -> Blocks {
        Blocks::new(ptr::null_mut(), std::iter::empty())
    }
}

impl Mpi {
    /// Of all processes, in order. It is never freed.
    pub fn everyone(&self) -> MpiComm {
        MpiComm(self.wire)
    }

    /// These processes all call it.
    pub fn communicator(&self, processes: impl Iterator<Item = MpiRank>) -> Result<MpiComm> {
        let ranks = Vec::from_iter(processes.map(|process| process.0 as c_int));
        let (world, [mut all, mut group, mut comm]) = (self.constants.comm_world, [MpiHandle::UNSET; 3]);
        // SAFETY: each handle is made before it is used, and each result has a place.
        unsafe {
            self.check(self.functions.MPI_Comm_group(world, &mut all));
            self.check(self.functions.MPI_Group_incl(all, ranks.len() as c_int, ranks.as_ptr(), &mut group));
            let made = self.attempt(self.functions.MPI_Comm_create_group(world, group, 0, &mut comm));
            self.check(self.functions.MPI_Group_free(&mut group));
            self.check(self.functions.MPI_Group_free(&mut all));
            made?;
            self.check(self.functions.MPI_Comm_set_errhandler(comm, self.constants.errors_return));
        }
        Ok(MpiComm(comm))
    }

    /// # Safety
    /// It came from [`communicator`](Self::communicator), and is not used again.
    pub unsafe fn free_communicator(&self, MpiComm(mut comm): MpiComm) {
        // SAFETY: the caller's promise.
        self.check(unsafe { self.functions.MPI_Comm_free(&mut comm) });
    }

    /// # Safety
    /// All processes give as many bytes, which only the root's may not be written.
    pub unsafe fn broadcast(&self, comm: MpiComm, root: usize, bytes: *mut [u8]) {
        for piece in pieces(0..bytes.len()) {
            let (data, count) = (bytes.cast::<u8>().wrapping_add(piece.start), piece.len() as c_int);
            // SAFETY: the caller's promise.
            self.check(unsafe {
                self.functions.MPI_Bcast(data, count, self.constants.byte, root as c_int, comm.0)
            });
        }
    }

    /// For the root, or for everyone. In this and the next two, `is_even` says whether all blocks of all processes are equally long.
    ///
    /// # Safety
    /// The blocks may be written, and have the lengths of what the processes give.
    pub unsafe fn gather(
        &self,
        comm: MpiComm,
        root: Option<usize>,
        own: *const [u8],
        all: &Blocks,
        is_even: bool,
    ) {
        let (functions, byte, count, own) =
            (&self.functions, self.constants.byte, own.len() as c_int, own.cast());
        let (counts, starts, comm) = (all.counts.as_ptr(), all.starts.as_ptr(), comm.0);
        // SAFETY: the caller's promise.
        self.check(unsafe {
            match (root.map(|root| root as c_int), is_even) {
                (Some(root), true) => {
                    functions.MPI_Gather(own, count, byte, all.start, count, byte, root, comm)
                }
                (Some(root), false) => {
                    functions.MPI_Gatherv(own, count, byte, all.start, counts, starts, byte, root, comm)
                }
                (None, true) => functions.MPI_Allgather(own, count, byte, all.start, count, byte, comm),
                (None, false) => {
                    functions.MPI_Allgatherv(own, count, byte, all.start, counts, starts, byte, comm)
                }
            }
        });
    }

    /// # Safety
    /// `own` may be written, and has the length of this process's block at the root.
    pub unsafe fn scatter(&self, comm: MpiComm, root: usize, all: &Blocks, own: *mut [u8], is_even: bool) {
        let (functions, byte, count, own) =
            (&self.functions, self.constants.byte, own.len() as c_int, own.cast());
        let (counts, starts, root) = (all.counts.as_ptr(), all.starts.as_ptr(), root as c_int);
        // SAFETY: the caller's promise.
        self.check(unsafe {
            match is_even {
                true => functions.MPI_Scatter(all.start, count, byte, own, count, byte, root, comm.0),
                false => {
                    functions.MPI_Scatterv(all.start, counts, starts, byte, own, count, byte, root, comm.0)
                }
            }
        });
    }

    /// # Safety
    /// The blocks of `got` may be written, and have the lengths of what the processes give this one.
    pub unsafe fn alltoall(&self, comm: MpiComm, given: &Blocks, got: &Blocks, is_even: bool) {
        let (functions, byte, count) = (&self.functions, self.constants.byte, given.counts[0]);
        let [from, to] = [given, got].map(|blocks| (blocks.counts.as_ptr(), blocks.starts.as_ptr()));
        // SAFETY: the caller's promise.
        self.check(unsafe {
            match is_even {
                true => functions.MPI_Alltoall(given.start, count, byte, got.start, count, byte, comm.0),
                false => functions.MPI_Alltoallv(
                    given.start,
                    from.0,
                    from.1,
                    byte,
                    got.start,
                    to.0,
                    to.1,
                    byte,
                    comm.0,
                ),
            }
        });
    }

    /// For the root, or for everyone.
    ///
    /// # Safety
    /// All processes give as many elements of the op's type, and `result` has room for them wherever it is wanted.
    pub unsafe fn reduce(
        &self,
        comm: MpiComm,
        root: Option<usize>,
        MpiOp(op, ty): MpiOp,
        own: *const [u8],
        result: *mut u8,
    ) {
        for piece in pieces(0..own.len()) {
            let (from, to) = (own.cast::<u8>().wrapping_add(piece.start), result.wrapping_add(piece.start));
            let count = (piece.len() / ty.size) as c_int;
            // SAFETY: the caller's promise.
            self.check(unsafe {
                match root {
                    Some(root) => {
                        self.functions.MPI_Reduce(from, to, count, ty.handle, op, root as c_int, comm.0)
                    }
                    None => self.functions.MPI_Allreduce(from, to, count, ty.handle, op, comm.0),
                }
            });
        }
    }
}
