//! Why a rank cannot go on, as plain data.

use serde::{Deserialize, Serialize};
use spmd_abi::{CHECK_VALUES, Check, ErrorCode};
use spmd_comm::report::{CollectiveCall, Wait, WrongType};

/// What a primitive or hook gives instead of a result. The driver words it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::From)]
pub enum Fault {
    /// An error that is already worded. `help` may be empty.
    General {
        code: ErrorCode,
        message: String,
        help: String,
    },
    /// A check in compiled code failed. Each kind of [`Check`] says what the values are.
    Check {
        check: Check,
        values: [i64; CHECK_VALUES],
    },
    /// A receive matched a message of another type.
    WrongType(Box<WrongType>),
    StackOverflow,
    /// A spawned program has errors. The [`Compiler`](crate::Compiler) keeps them under this number.
    #[from(skip)]
    Uncompiled(usize),
    /// A bug of ours: the message of a panic in the runtime.
    Internal(String),
    /// No error of this rank's own. An [`Outcome`](crate::Outcome) never holds it.
    #[from(Exit)]
    Exit(Box<Exit>),
}

pub type Fallible<T> = Result<T, Fault>;

/// The ways in which a rank ends early without having failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    /// The run was stopped while the rank waited, or with `None` while it computed.
    Stopped(Option<Wait>),
    /// The rank found that the members disagree on this collective.
    Mismatch(CollectiveCall),
    Abort(u8),
    ClosedPipe,
}

impl Fault {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Fault {
        Fault::General { code, message: message.into(), help: String::new() }
    }

    /// Adds the likely fix to a [`Fault::General`].
    pub fn with_help(mut self, text: impl Into<String>) -> Fault {
        if let Fault::General { help, .. } = &mut self {
            *help = text.into();
        }
        self
    }
}

impl From<spmd_value::Error> for Fault {
    fn from(spmd_value::Error { code, message, help }: spmd_value::Error) -> Fault {
        Fault::General { code, message, help }
    }
}

impl From<Box<spmd_comm::Error>> for Fault {
    #[cold]
    fn from(error: Box<spmd_comm::Error>) -> Fault {
        match *error {
            spmd_comm::Error::Worded(error) => error.into(),
            spmd_comm::Error::WrongType(wrong) => Fault::WrongType(Box::new(wrong)),
            spmd_comm::Error::Mismatch(call) => Exit::Mismatch(call).into(),
            spmd_comm::Error::Stopped(wait) => Exit::Stopped(Some(wait)).into(),
            spmd_comm::Error::Uncompiled(number) => Fault::Uncompiled(number),
        }
    }
}
