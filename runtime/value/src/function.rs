//! Function values, which the runtime holds and tells apart but never calls.

use std::fmt;

use spmd_abi::{ClosureHeader, Op};

use crate::object::Reference;

/// A named function or a closure.
#[derive(Clone)]
#[repr(transparent)]
pub struct Function(Reference);

impl Function {
    /// The built-in op that this is, if any.
    #[inline]
    pub fn op(&self) -> Option<Op> {
        self.header().op()
    }

    /// A closure has none.
    #[inline]
    pub fn name(&self) -> Option<&'static str> {
        self.header().name.map(String::as_str)
    }

    #[inline]
    fn header(&self) -> &ClosureHeader {
        // SAFETY: a function value points at a closure's header, and keeps it alive.
        unsafe { self.0.pointer().cast().as_ref() }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name().unwrap_or("a closure"))
    }
}
