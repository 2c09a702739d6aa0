//! The numbers and names of the built-in ops and of the errors.

use strum::{EnumString, FromRepr, IntoStaticStr, VariantArray};

/// A reduction that the runtime has kernels for. The library function of the same name carries its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, EnumString, FromRepr, IntoStaticStr)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[strum(serialize_all = "UPPERCASE")]
pub enum Op {
    Sum,
    Prod,
    Min,
    Max,
    And,
    Or,
    Xor,
    MinLoc,
    MaxLoc,
    Replace,
    #[strum(serialize = "NO_OP")]
    NoOp,
}

/// The stable code of a report about a run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, EnumString, IntoStaticStr, VariantArray,
)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[strum(serialize_all = "kebab-case")]
pub enum ErrorCode {
    Deadlock,
    CollectiveMismatch,
    MessageType,
    Shape,
    InvalidRank,
    InvalidArgument,
    UnreceivedMessage,
    UnfinishedRequest,
    Epoch,
    UseAfterFree,
    Index,
    Overflow,
    DivisionByZero,
    None,
    Assertion,
    Conversion,
    StackOverflow,
    OutOfMemory,
    Io,
    Foreign,
    Race,
}

impl Op {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What a function value holds. It is never 0, which stands for any other function.
    pub fn code(self) -> i64 {
        self as i64 + 1
    }

    pub fn from_code(code: i64) -> Option<Op> {
        Op::from_repr(usize::try_from(code).ok()?.checked_sub(1)?)
    }
}

impl ErrorCode {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
