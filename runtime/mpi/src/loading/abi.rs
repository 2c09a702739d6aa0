//! The three binary interfaces of MPI libraries, and the value of each constant that we use in each of them.

use std::ffi::{c_int, c_void};

/// A way of passing handles, together with the values of the constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// Handles are the addresses of the library's variables.
    OpenMpi,
    /// Handles are `int`s. Intel's, Cray's and MVAPICH have it too.
    Mpich,
    /// MPI 5's: handles are pointers, and the predefined ones small numbers.
    Standard,
}

/// A communicator, group, datatype, op, request, window or error handler.
#[repr(C)]
#[derive(Clone, Copy)]
pub union MpiHandle {
    pub narrow: c_int,
    pub wide: usize,
}

/// Room for the longest text that any of them writes.
pub const LONGEST_TEXT: usize = 8192;

macro_rules! constants {
    (
        handles { $($handle:ident: $handle_name:ident = $symbol:ident, $narrow:literal, $wide:literal;)* }
        integers { $($integer:ident: $integer_name:ident = $open_mpi:literal, $mpich:literal, $standard:literal;)* }
    ) => {
        pub struct Constants {
            $(pub $handle: MpiHandle,)*
            $(pub $integer: c_int,)*
        }

        impl Constants {
            /// `address` finds a variable of the library's.
            pub fn new<E>(abi: Abi, address: impl Fn(&str) -> Result<*mut c_void, E>) -> Result<Constants, E> {
                Ok(Constants {
                    $($handle: match abi {
                        Abi::OpenMpi => MpiHandle { wide: address(stringify!($symbol))? as usize },
                        Abi::Mpich => MpiHandle { narrow: $narrow },
                        Abi::Standard => MpiHandle { wide: $wide },
                    },)*
                    $($integer: [$open_mpi, $mpich, $standard][abi as usize],)*
                })
            }
        }

        impl Abi {
            /// The name of each constant, and what it is taken to be, in C.
            fn constants(self) -> Vec<(&'static str, String)> {
                vec![
                    $((stringify!($handle_name), match self {
                        Abi::OpenMpi => concat!("&", stringify!($symbol)).into(),
                        Abi::Mpich => stringify!($narrow).into(),
                        Abi::Standard => stringify!($wide).into(),
                    }),)*
                    $((stringify!($integer_name), [$open_mpi, $mpich, $standard][self as usize].to_string()),)*
                ]
            }
        }
    };
}

constants! {
    handles {
        comm_world: MPI_COMM_WORLD = ompi_mpi_comm_world, 0x44000000, 0x101;
        info_null: MPI_INFO_NULL = ompi_mpi_info_null, 0x1c000000, 0x130;
        errors_return: MPI_ERRORS_RETURN = ompi_mpi_errors_return, 0x54000001, 0x143;
        byte: MPI_BYTE = ompi_mpi_byte, 0x4c00010d, 0x247;
        int8: MPI_INT8_T = ompi_mpi_int8_t, 0x4c000137, 0x240;
        int16: MPI_INT16_T = ompi_mpi_int16_t, 0x4c000238, 0x248;
        int32: MPI_INT32_T = ompi_mpi_int32_t, 0x4c000439, 0x250;
        int64: MPI_INT64_T = ompi_mpi_int64_t, 0x4c00083a, 0x258;
        uint8: MPI_UINT8_T = ompi_mpi_uint8_t, 0x4c00013b, 0x241;
        uint16: MPI_UINT16_T = ompi_mpi_uint16_t, 0x4c00023c, 0x249;
        uint32: MPI_UINT32_T = ompi_mpi_uint32_t, 0x4c00043d, 0x251;
        uint64: MPI_UINT64_T = ompi_mpi_uint64_t, 0x4c00083e, 0x259;
        float: MPI_FLOAT = ompi_mpi_float, 0x4c00040a, 0x210;
        double: MPI_DOUBLE = ompi_mpi_double, 0x4c00080b, 0x214;
        sum: MPI_SUM = ompi_mpi_op_sum, 0x58000003, 0x21;
        prod: MPI_PROD = ompi_mpi_op_prod, 0x58000004, 0x24;
        min: MPI_MIN = ompi_mpi_op_min, 0x58000002, 0x22;
        max: MPI_MAX = ompi_mpi_op_max, 0x58000001, 0x23;
        band: MPI_BAND = ompi_mpi_op_band, 0x58000006, 0x28;
        bor: MPI_BOR = ompi_mpi_op_bor, 0x58000008, 0x29;
        bxor: MPI_BXOR = ompi_mpi_op_bxor, 0x5800000a, 0x2a;
        replace: MPI_REPLACE = ompi_mpi_op_replace, 0x5800000d, 0x3c;
        no_op: MPI_NO_OP = ompi_mpi_op_no_op, 0x5800000e, 0x3d;
    }
    integers {
        any_source: MPI_ANY_SOURCE = -1, -2, -1;
        status_ignore: MPI_STATUS_IGNORE = 0, 1, 0;
        thread_serialized: MPI_THREAD_SERIALIZED = 2, 2, 2048;
        comm_type_shared: MPI_COMM_TYPE_SHARED = 0, 1, 221;
        mode_nocheck: MPI_MODE_NOCHECK = 1, 1024, 1024;
        success: MPI_SUCCESS = 0, 0, 0;
    }
}

impl Abi {
    /// Conditions in C, which hold after `#include <mpi.h>` if all that we take this ABI to be is true of it.
    pub fn assumptions(self) -> Vec<String> {
        let width = if self == Abi::Mpich { size_of::<c_int>() } else { size_of::<usize>() };
        let handles = ["Comm", "Group", "Datatype", "Op", "Info", "Request", "Win", "Errhandler"];
        let equal = |(name, value)| format!("(intptr_t) {name} == (intptr_t) {value}");
        let mut all: Vec<_> = self.constants().into_iter().map(equal).collect();
        all.extend(handles.map(|handle| format!("sizeof(MPI_{handle}) == {width}")));
        all.push(format!("sizeof(MPI_Aint) == {}", size_of::<isize>()));
        all.extend(
            ["ERROR", "LIBRARY_VERSION"].map(|text| format!("MPI_MAX_{text}_STRING <= {LONGEST_TEXT}")),
        );
        all
    }
}

impl MpiHandle {
    /// For the library to overwrite.
    pub const UNSET: MpiHandle = MpiHandle { wide: 0 };
}
