//! What goes wrong with values, as plain data.

use std::fmt;

use spmd_abi::ErrorCode;

/// A failure that the user's program caused, worded for its author.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    /// The likely fix. It may be empty.
    pub help: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Error {
        Error { code, message: message.into(), help: String::new() }
    }

    pub fn with_help(self, help: impl Into<String>) -> Error {
        Error { help: help.into(), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
