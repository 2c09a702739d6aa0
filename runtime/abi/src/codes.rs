//! The numbers and names of the built-in ops and of the errors.

/// Declares an enum together with the name of each variant, so that the two cannot drift apart.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub enum $type { $($variant,)* }

        impl $type {
            pub const ALL: &'static [$type] = &[$($type::$variant,)*];

            /// The name that users see.
            pub fn name(self) -> &'static str {
                match self { $($type::$variant => $name,)* }
            }

            pub fn from_name(name: &str) -> Option<$type> {
                Self::ALL.iter().copied().find(|each| each.name() == name)
            }
        }
    };
}

named! {
    /// A reduction that the runtime has kernels for. The library function of the same name carries its code.
    Op {
        Sum = "SUM",
        Prod = "PROD",
        Min = "MIN",
        Max = "MAX",
        And = "AND",
        Or = "OR",
        Xor = "XOR",
        MinLoc = "MINLOC",
        MaxLoc = "MAXLOC",
        Replace = "REPLACE",
        NoOp = "NO_OP",
    }
}

named! {
    /// The stable code of a report about a run.
    ErrorCode {
        Deadlock = "deadlock",
        CollectiveMismatch = "collective-mismatch",
        MessageType = "message-type",
        Shape = "shape",
        InvalidRank = "invalid-rank",
        InvalidArgument = "invalid-argument",
        UnreceivedMessage = "unreceived-message",
        UnfinishedRequest = "unfinished-request",
        Epoch = "epoch",
        UseAfterFree = "use-after-free",
        Index = "index",
        Overflow = "overflow",
        DivisionByZero = "division-by-zero",
        None = "none",
        Assertion = "assertion",
        Conversion = "conversion",
        StackOverflow = "stack-overflow",
        OutOfMemory = "out-of-memory",
        Io = "io",
        Race = "race",
    }
}

impl Op {
    /// What a function value holds. It is never 0, which stands for any other function.
    pub fn code(self) -> i64 {
        self as i64 + 1
    }

    pub fn from_code(code: i64) -> Option<Op> {
        Self::ALL.get(usize::try_from(code).ok()?.checked_sub(1)?).copied()
    }
}
