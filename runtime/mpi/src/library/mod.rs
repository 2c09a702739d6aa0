//! The started MPI library, in the terms that the rest of the crate needs. This file has its start, its end, and bytes between processes.

mod collectives;
mod windows;

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::{process, ptr};

use spmd_abi::{Kind, Number, Op, Type};
use spmd_os::cores::{self, Affinity};
use spmd_value::Error;

pub use self::collectives::{Blocks, MpiComm};
pub use self::windows::{MpiWindow, TargetElements};
use crate::loading::{Code, Constants, Functions, LIBRARY, LONGEST_TEXT, Loaded, MpiHandle, load};
use crate::placement::MpiRank;
use crate::{Abi, Launcher, Refusal};

/// Reports an error after which the processes can no longer talk. The job is then aborted.
pub type Fatal = Box<dyn Fn(Error) + Send>;

/// The most bytes of one call, since counts are `int`s.
const PIECE: usize = 1 << 30;

/// It is not `Sync`, so calls never overlap, which is what `MPI_THREAD_SERIALIZED` asks for.
pub struct Mpi {
    pub process: MpiRank,
    pub size: usize,
    functions: Functions,
    constants: Constants,
    /// Carries all frames, and the collectives of all processes. It is a copy of the world, on which libraries make communicators with tags of their own.
    wire: MpiHandle,
    fatal: Fatal,
}

/// One of the library's datatypes for a number.
#[derive(Clone, Copy)]
pub struct Datatype {
    handle: MpiHandle,
    size: usize,
}

/// One of the library's ops, on a datatype.
#[derive(Clone, Copy)]
pub struct MpiOp(MpiHandle, Datatype);

/// A send or a receive under way.
pub struct MpiRequest(MpiHandle);

// SAFETY: the library has agreed to be called from any thread, one at a time.
unsafe impl Send for Mpi {}

impl Mpi {
    /// Loads and starts the library, and makes sure that it has found the processes that the launcher started.
    pub fn start(launcher: &Launcher, fatal: Fatal) -> Result<Mpi, Refusal> {
        let Loaded { file, abi, functions, constants } = load(launcher)?;
        let help = format!(
            "use the launcher that came with this library, or name the launcher's own in `{LIBRARY}`"
        );
        if abi == Abi::OpenMpi && !launcher.abis.contains(&abi) {
            return Err(Refusal::new(
                format!("{} cannot start `{file}`, which is Open MPI's", launcher.name),
                help,
            ));
        }
        let (world, wanted) = (constants.comm_world, constants.thread_serialized);
        let mut mpi =
            Mpi { process: MpiRank(0), size: 1, functions, constants, wire: MpiHandle::UNSET, fatal };
        let (mut provided, mut rank, mut size, mut wire) = (0, 0, 0, MpiHandle::UNSET);
        // SAFETY: this is the first use of the library, and each result has a place.
        unsafe {
            mpi.check(mpi.functions.MPI_Init_thread(ptr::null_mut(), ptr::null_mut(), wanted, &mut provided));
            mpi.check(mpi.functions.MPI_Comm_set_errhandler(world, mpi.constants.errors_return));
            mpi.check(mpi.functions.MPI_Comm_rank(world, &mut rank));
            mpi.check(mpi.functions.MPI_Comm_size(world, &mut size));
            mpi.check(mpi.functions.MPI_Comm_dup(world, &mut wire));
        }
        (mpi.process, mpi.size, mpi.wire) = (MpiRank(rank as u32), size as usize, wire);
        let name = &launcher.name;
        let refusal = match launcher.size {
            Some(started) if started != mpi.size => Refusal::new(
                format!(
                    "{name} started {started} ranks, but `{file}` finds {size}: the two do not belong together"
                ),
                if name.contains("srun") {
                    format!("give `srun` the library's `--mpi=pmix` or `--mpi=pmi2`, {help}")
                } else {
                    help
                },
            ),
            None if size == 1 && !launcher.is_alone() => Refusal::new(
                format!("`{file}` finds no other rank, and {name} does not say how many it started"),
                format!("{help}; one rank needs no launcher"),
            ),
            _ if provided < wanted => Refusal::new(
                format!("`{file}` cannot be called from more than one thread"),
                "use a library that was built with `MPI_THREAD_SERIALIZED` or better",
            ),
            _ => return Ok(mpi),
        };
        mpi.finalize();
        Err(refusal)
    }

    /// The first process that shares this one's memory, and the cores of all that do. All processes call it together.
    pub fn node(&self) -> (MpiRank, Vec<Affinity>) {
        let Constants { comm_world, comm_type_shared, info_null, byte, .. } = self.constants;
        let (mut node, mut size, mut first, own) = (MpiHandle::UNSET, 0, self.process.0, cores::affinity());
        // SAFETY: the communicator is made before it is used, and each result has a place.
        unsafe {
            self.check(self.functions.MPI_Comm_split_type(
                comm_world,
                comm_type_shared,
                0,
                info_null,
                &mut node,
            ));
            self.check(self.functions.MPI_Comm_size(node, &mut size));
            self.check(self.functions.MPI_Bcast((&raw mut first).cast(), 4, byte, 0, node));
            let (length, mut all) = (own.len() as c_int, vec![own; size as usize]);
            self.check(self.functions.MPI_Allgather(
                own.as_ptr(),
                length,
                byte,
                all.as_mut_ptr().cast(),
                length,
                byte,
                node,
            ));
            self.check(self.functions.MPI_Comm_free(&mut node));
            (MpiRank(first), all)
        }
    }

    /// There is one for numbers and `bool`.
    pub fn datatype(&self, element: &Type) -> Option<Datatype> {
        let constants = &self.constants;
        let handle = match element.kind {
            Kind::Number(Number::Float) => constants.double,
            Kind::Number(Number::F32) => constants.float,
            Kind::Number(Number::Int) => constants.int64,
            Kind::Number(Number::I32) => constants.int32,
            Kind::Number(Number::I16) => constants.int16,
            Kind::Number(Number::I8) => constants.int8,
            Kind::Number(Number::U64) => constants.uint64,
            Kind::Number(Number::U32) => constants.uint32,
            Kind::Number(Number::U16) => constants.uint16,
            Kind::Number(Number::U8) | Kind::Bool => constants.uint8,
            _ => return None,
        };
        Some(Datatype { handle, size: element.size })
    }

    /// The library's twin of an op, if it gives the same bits wherever ours gives a result.
    ///
    /// `MIN` and `MAX` have none for floats, where MPI says nothing of NaN, nor for unsigned numbers, which some libraries compare as signed.
    pub fn op(&self, op: Op, element: &Type) -> Option<MpiOp> {
        let is_signed =
            matches!(element.kind, Kind::Number(Number::Int | Number::I32 | Number::I16 | Number::I8));
        let handle = match op {
            Op::Sum => self.constants.sum,
            Op::Prod => self.constants.prod,
            Op::Min if is_signed => self.constants.min,
            Op::Max if is_signed => self.constants.max,
            Op::And => self.constants.band,
            Op::Or => self.constants.bor,
            Op::Xor => self.constants.bxor,
            Op::Replace => self.constants.replace,
            Op::NoOp => self.constants.no_op,
            Op::Min | Op::Max | Op::MinLoc | Op::MaxLoc => return None,
        };
        Some(MpiOp(handle, self.datatype(element)?))
    }

    /// A `synchronous` send is done only once it has been matched.
    ///
    /// # Safety
    /// `data` is one of the [`pieces`], and stays in place and unchanged until the request is done.
    #[inline]
    pub unsafe fn send(&self, data: *const [u8], dest: MpiRank, tag: u16, synchronous: bool) -> MpiRequest {
        let call = if synchronous { Functions::MPI_Issend } else { Functions::MPI_Isend };
        let (count, byte, mut request) = (data.len() as c_int, self.constants.byte, MpiHandle::UNSET);
        // SAFETY: the caller's promise.
        self.check(unsafe {
            call(
                &self.functions,
                data.cast(),
                count,
                byte,
                dest.0 as c_int,
                tag.into(),
                self.wire,
                &mut request,
            )
        });
        MpiRequest(request)
    }

    /// # Safety
    /// `room` is one of the [`pieces`], and stays in place and unused until the request is done.
    #[inline]
    pub unsafe fn receive(&self, room: *mut [u8], source: Option<MpiRank>, tag: u16) -> MpiRequest {
        let source = source.map_or(self.constants.any_source, |source| source.0 as c_int);
        let (count, byte, mut request) = (room.len() as c_int, self.constants.byte, MpiHandle::UNSET);
        // SAFETY: the caller's promise.
        self.check(unsafe {
            self.functions.MPI_Irecv(room.cast(), count, byte, source, tag.into(), self.wire, &mut request)
        });
        MpiRequest(request)
    }

    /// Makes progress. A request that is done stays so.
    #[inline]
    pub fn is_done(&self, request: &mut MpiRequest) -> bool {
        let (ignore, mut done) = (ptr::without_provenance_mut(self.constants.status_ignore as usize), 0);
        // SAFETY: a request is live or, once it is done, the null request.
        self.check(unsafe { self.functions.MPI_Test(&mut request.0, &mut done, ignore) });
        done != 0
    }

    /// Removes those at the end that are done, and says whether all were.
    pub fn are_done(&self, requests: &mut Vec<MpiRequest>) -> bool {
        while requests.pop_if(|request| self.is_done(request)).is_some() {}
        requests.is_empty()
    }

    /// Withdraws a receive.
    pub fn cancel(&self, mut request: MpiRequest) {
        // SAFETY: the request is live, since it has not been found done.
        self.check(unsafe { self.functions.MPI_Cancel(&mut request.0) });
        while !self.is_done(&mut request) {}
    }

    /// All processes call it, with no request under way, and make no call afterwards.
    pub fn finalize(&mut self) {
        // SAFETY: a call that came later would be refused by the library itself.
        unsafe {
            self.check(self.functions.MPI_Comm_free(&mut { self.wire }));
            self.check(self.functions.MPI_Finalize());
        }
    }

    /// Ends the whole job.
    #[cold]
    pub fn abort(&self, error: Error) -> ! {
        (self.fatal)(Error { message: format!("process {}: {}", self.process.0, error.message), ..error });
        // SAFETY: it may be called at any time.
        let _ = unsafe { self.functions.MPI_Abort(self.constants.comm_world, 1) };
        process::exit(1)
    }

    #[inline]
    fn check(&self, code: Code) {
        if let Err(error) = self.attempt(code) {
            self.abort(error);
        }
    }

    #[inline]
    fn attempt(&self, code: Code) -> Result<(), Error> {
        if code.value == self.constants.success { Ok(()) } else { Err(self.explain(code)) }
    }

    #[cold]
    fn explain(&self, Code { function, value }: Code) -> Error {
        let mut text = vec![0u8; LONGEST_TEXT + 1];
        // SAFETY: the text has room.
        let _ = unsafe { self.functions.MPI_Error_string(value, text.as_mut_ptr().cast(), &mut 0) };
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        // MPICH gives a stack of calls, with the cause last.
        let cause = text.lines().next_back().unwrap_or_default();
        Error::new(spmd_abi::ErrorCode::Io, format!("`{function}` failed: {cause}"))
    }
}

/// Cuts a range of bytes into parts that one call can move.
pub fn pieces(bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = bytes.end;
    bytes.step_by(PIECE).map(move |start| start..end.min(start + PIECE))
}
