//! Why a rank cannot go on, as plain data.

use spmd_abi::{CHECK_VALUES, Check, ErrorCode};

/// What a primitive or hook gives instead of a result. The driver words it.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// An error that is already worded. `help` may be empty.
    General { code: ErrorCode, message: String, help: String },
    /// A check in compiled code failed. Each kind of [`Check`] says what the values are.
    Check { check: Check, values: [i64; CHECK_VALUES] },
    /// A bug of ours: the message of a panic in the runtime.
    Internal(String),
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
