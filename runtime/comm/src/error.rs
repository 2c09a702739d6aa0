//! Why an operation gave no result.

use spmd_abi::ErrorCode;

use crate::report::{CollectiveCall, Wait, WrongType};

/// Boxed, so that a result is no larger than its value.
pub type Result<T, E = Box<Error>> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// A mistake that the caller can explain alone.
    Worded(spmd_value::Error),
    WrongType(WrongType),
    /// The members disagree on this collective. A [`Census`](crate::Census) finds the other sides.
    Mismatch(CollectiveCall),
    /// The run was stopped while the rank waited for this.
    Stopped(Wait),
    /// A spawned program has errors. The compiler keeps them under this number.
    Uncompiled(usize),
}

impl Error {
    #[cold]
    pub fn op_communicates() -> Box<Error> {
        let help = "an op may depend only on its two arguments; communicate before or after the reduction";
        spmd_value::Error::new(ErrorCode::InvalidArgument, "a reduction's op communicates")
            .with_help(help)
            .into()
    }
}

impl From<spmd_value::Error> for Box<Error> {
    #[cold]
    fn from(error: spmd_value::Error) -> Box<Error> {
        Box::new(Error::Worded(error))
    }
}

/// `help` may be empty.
#[cold]
pub(crate) fn fail<T>(code: ErrorCode, message: impl Into<String>, help: impl Into<String>) -> Result<T> {
    Err(spmd_value::Error::new(code, message).with_help(help).into())
}

#[cold]
pub(crate) fn stopped(wait: Wait) -> Box<Error> {
    Box::new(Error::Stopped(wait))
}

/// Checks that `rank` is one of `size`. `role` is what the program calls it, and `whole` what it is a rank of.
#[inline]
pub(crate) fn check_rank(rank: i64, size: usize, role: &str, whole: &str) -> Result<usize> {
    if (0..size as i64).contains(&rank) { Ok(rank as usize) } else { no_such_rank(rank, size, role, whole) }
}

#[cold]
fn no_such_rank(rank: i64, size: usize, role: &str, whole: &str) -> Result<usize> {
    if rank == crate::ANY {
        return fail(
            ErrorCode::InvalidRank,
            format!("the {role} cannot be `ANY`"),
            "only a receive can leave its source open",
        );
    }
    let ranks = match size {
        0 => "has no ranks".to_owned(),
        1 => "has only rank 0".to_owned(),
        _ => format!("has ranks 0 to {}", size - 1),
    };
    let is_peer =
        matches!(role, "source" | "destination" | "target" | "edge's source" | "edge's destination");
    let help = match (rank, whole) {
        (1.., "`world`") if size == 1 => "run it on more ranks: `-n` sets their number",
        (-1, _) if is_peer => {
            "rank 0 has no rank before it: test `rank > 0`, or wrap around with `(rank - 1) % size`"
        }
        (_, "the other side") => {
            "an inter-communicator counts the ranks of the other side, from 0 to `.remote_size - 1`"
        }
        (0.., "the communicator") => {
            "each communicator numbers its own ranks from 0: use its `.rank` and `.size`, not the world's"
        }
        _ if is_peer && rank == size as i64 => {
            "the last rank is `size - 1`: test `rank + 1 < size`, or wrap around with `(rank + 1) % size`"
        }
        _ if role == "destination" => {
            "check the order of the arguments: the value comes first, then the destination"
        }
        _ => "ranks count from 0, so the last one is `size - 1`",
    };
    fail(ErrorCode::InvalidRank, format!("the {role} is {rank}, but {whole} {ranks}"), help)
}
