//! The functions of the library, each declared once and called in the way that its ABI passes handles.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{c_char, c_int, c_void};
use std::mem::transmute;

use super::abi::{Abi, MpiHandle};

/// What a function returned.
#[must_use]
pub struct Code {
    pub function: &'static str,
    pub value: c_int,
}

/// A parameter, and what it is in C where handles are `int`s and where they are pointers.
trait CParameter {
    type Narrow;
    type Wide;
    fn narrow(self) -> Self::Narrow;
    fn wide(self) -> Self::Wide;
}

impl CParameter for MpiHandle {
    type Narrow = c_int;
    type Wide = usize;

    fn narrow(self) -> c_int {
        // SAFETY: both fields start with an `int` that has been written.
        unsafe { self.narrow }
    }

    fn wide(self) -> usize {
        // SAFETY: where handles are pointers, this is the only field that is ever written.
        unsafe { self.wide }
    }
}

macro_rules! unchanged {
    ($([$($generic:ident)?] $type:ty),*) => {$(
        impl<$($generic)?> CParameter for $type {
            type Narrow = Self;
            type Wide = Self;

            fn narrow(self) -> Self {
                self
            }

            fn wide(self) -> Self {
                self
            }
        }
    )*};
}

unchanged!([] c_int, [] isize, [T] *const T, [T] *mut T);

macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),*);)*) => {
        pub struct Functions {
            is_narrow: bool,
            $($name: *mut c_void,)*
        }

        impl Functions {
            pub fn new<E>(abi: Abi, address: impl Fn(&str) -> Result<*mut c_void, E>) -> Result<Functions, E> {
                Ok(Functions { is_narrow: abi == Abi::Mpich, $($name: address(stringify!($name))?,)* })
            }

            $(
                /// # Safety
                /// The arguments are what the MPI standard asks for.
                #[inline]
                pub unsafe fn $name(&self, $($parameter: $type),*) -> Code {
                    type Narrow = unsafe extern "C" fn($(<$type as CParameter>::Narrow),*) -> c_int;
                    type Wide = unsafe extern "C" fn($(<$type as CParameter>::Wide),*) -> c_int;
                    // SAFETY: the address is of the function of this name, in a library of this ABI.
                    let value = unsafe {
                        match self.is_narrow {
                            true => transmute::<*mut c_void, Narrow>(self.$name)($($parameter.narrow()),*),
                            false => transmute::<*mut c_void, Wide>(self.$name)($($parameter.wide()),*),
                        }
                    };
                    Code { function: stringify!($name), value }
                }
            )*
        }
    };
}

functions! {
    fn MPI_Init_thread(argc: *mut c_int, argv: *mut c_void, required: c_int, provided: *mut c_int);
    fn MPI_Finalize();
    fn MPI_Abort(comm: MpiHandle, status: c_int);
    fn MPI_Error_string(code: c_int, text: *mut c_char, length: *mut c_int);

    fn MPI_Comm_rank(comm: MpiHandle, rank: *mut c_int);
    fn MPI_Comm_size(comm: MpiHandle, size: *mut c_int);
    fn MPI_Comm_set_errhandler(comm: MpiHandle, handler: MpiHandle);
    fn MPI_Comm_dup(comm: MpiHandle, copy: *mut MpiHandle);
    fn MPI_Comm_split_type(comm: MpiHandle, kind: c_int, key: c_int, info: MpiHandle, part: *mut MpiHandle);
    fn MPI_Comm_create_group(comm: MpiHandle, group: MpiHandle, tag: c_int, made: *mut MpiHandle);
    fn MPI_Comm_free(comm: *mut MpiHandle);
    fn MPI_Comm_group(comm: MpiHandle, group: *mut MpiHandle);
    fn MPI_Group_incl(group: MpiHandle, count: c_int, ranks: *const c_int, made: *mut MpiHandle);
    fn MPI_Group_free(group: *mut MpiHandle);

    fn MPI_Isend(data: *const u8, count: c_int, ty: MpiHandle, dest: c_int, tag: c_int, comm: MpiHandle, request: *mut MpiHandle);
    fn MPI_Issend(data: *const u8, count: c_int, ty: MpiHandle, dest: c_int, tag: c_int, comm: MpiHandle, request: *mut MpiHandle);
    fn MPI_Irecv(data: *mut u8, count: c_int, ty: MpiHandle, source: c_int, tag: c_int, comm: MpiHandle, request: *mut MpiHandle);
    fn MPI_Test(request: *mut MpiHandle, done: *mut c_int, status: *mut c_void);
    fn MPI_Cancel(request: *mut MpiHandle);

    fn MPI_Ibarrier(comm: MpiHandle, request: *mut MpiHandle);
    fn MPI_Bcast(data: *mut u8, count: c_int, ty: MpiHandle, root: c_int, comm: MpiHandle);
    fn MPI_Gather(own: *const u8, count: c_int, ty: MpiHandle, all: *mut u8, each: c_int, each_ty: MpiHandle, root: c_int, comm: MpiHandle);
    fn MPI_Gatherv(own: *const u8, count: c_int, ty: MpiHandle, all: *mut u8, counts: *const c_int, starts: *const c_int, each_ty: MpiHandle, root: c_int, comm: MpiHandle);
    fn MPI_Allgather(own: *const u8, count: c_int, ty: MpiHandle, all: *mut u8, each: c_int, each_ty: MpiHandle, comm: MpiHandle);
    fn MPI_Allgatherv(own: *const u8, count: c_int, ty: MpiHandle, all: *mut u8, counts: *const c_int, starts: *const c_int, each_ty: MpiHandle, comm: MpiHandle);
    fn MPI_Scatter(all: *const u8, each: c_int, each_ty: MpiHandle, own: *mut u8, count: c_int, ty: MpiHandle, root: c_int, comm: MpiHandle);
    fn MPI_Scatterv(all: *const u8, counts: *const c_int, starts: *const c_int, each_ty: MpiHandle, own: *mut u8, count: c_int, ty: MpiHandle, root: c_int, comm: MpiHandle);
    fn MPI_Alltoall(given: *const u8, count: c_int, ty: MpiHandle, got: *mut u8, each: c_int, each_ty: MpiHandle, comm: MpiHandle);
    fn MPI_Alltoallv(given: *const u8, counts: *const c_int, starts: *const c_int, ty: MpiHandle, got: *mut u8, got_counts: *const c_int, got_starts: *const c_int, got_ty: MpiHandle, comm: MpiHandle);
    fn MPI_Reduce(own: *const u8, result: *mut u8, count: c_int, ty: MpiHandle, op: MpiHandle, root: c_int, comm: MpiHandle);
    fn MPI_Allreduce(own: *const u8, result: *mut u8, count: c_int, ty: MpiHandle, op: MpiHandle, comm: MpiHandle);

    fn MPI_Type_create_hvector(count: c_int, length: c_int, stride: isize, old: MpiHandle, made: *mut MpiHandle);
    fn MPI_Type_commit(ty: *mut MpiHandle);
    fn MPI_Type_free(ty: *mut MpiHandle);

    fn MPI_Win_allocate_shared(size: isize, unit: c_int, info: MpiHandle, comm: MpiHandle, base: *mut *mut u8, window: *mut MpiHandle);
    fn MPI_Win_shared_query(window: MpiHandle, rank: c_int, size: *mut isize, unit: *mut c_int, base: *mut *mut u8);
    fn MPI_Win_create(base: *mut u8, size: isize, unit: c_int, info: MpiHandle, comm: MpiHandle, window: *mut MpiHandle);
    fn MPI_Win_set_errhandler(window: MpiHandle, handler: MpiHandle);
    fn MPI_Win_free(window: *mut MpiHandle);
    fn MPI_Win_lock_all(assertion: c_int, window: MpiHandle);
    fn MPI_Win_unlock_all(window: MpiHandle);
    fn MPI_Win_flush(rank: c_int, window: MpiHandle);
    fn MPI_Win_sync(window: MpiHandle);
    fn MPI_Put(data: *const u8, count: c_int, ty: MpiHandle, rank: c_int, at: isize, room: c_int, their_ty: MpiHandle, window: MpiHandle);
    fn MPI_Get(data: *mut u8, count: c_int, ty: MpiHandle, rank: c_int, at: isize, room: c_int, their_ty: MpiHandle, window: MpiHandle);
    fn MPI_Accumulate(data: *const u8, count: c_int, ty: MpiHandle, rank: c_int, at: isize, room: c_int, their_ty: MpiHandle, op: MpiHandle, window: MpiHandle);
    fn MPI_Get_accumulate(data: *const u8, count: c_int, ty: MpiHandle, old: *mut u8, old_count: c_int, old_ty: MpiHandle, rank: c_int, at: isize, room: c_int, their_ty: MpiHandle, op: MpiHandle, window: MpiHandle);
    fn MPI_Fetch_and_op(data: *const u8, old: *mut u8, ty: MpiHandle, rank: c_int, at: isize, op: MpiHandle, window: MpiHandle);
    fn MPI_Compare_and_swap(new: *const u8, expected: *const u8, old: *mut u8, ty: MpiHandle, rank: c_int, at: isize, window: MpiHandle);
}
