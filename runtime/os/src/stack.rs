//! A range of memory as a stack to switch to.

use std::ops::Range;

use corosensei::stack::{Stack, StackPointer};

/// All of it can be used at once, so it never has to grow, and code on it needs no stack probes.
pub struct StackSpan(Range<usize>);

impl StackSpan {
    /// # Safety
    /// Both ends are multiples of 16, and some pages lie between them that nothing else uses while code runs there. That
    /// code stays within them, or else the lowest is a guard.
    #[inline]
    pub unsafe fn new(addresses: Range<usize>) -> StackSpan {
        StackSpan(addresses)
    }
}

// SAFETY: `new` was promised all that a stack has to be.
unsafe impl Stack for StackSpan {
    #[inline]
    fn base(&self) -> StackPointer {
        StackPointer::new(self.0.end).expect("a stack is not at address 0")
    }

    #[inline]
    fn limit(&self) -> StackPointer {
        StackPointer::new(self.0.start).expect("a stack is not at address 0")
    }

    #[cfg(windows)]
    fn teb_fields(&self) -> corosensei::stack::StackTebFields {
        corosensei::stack::StackTebFields {
            StackBase: self.0.end,
            StackLimit: self.0.start,
            DeallocationStack: self.0.start,
            GuaranteedStackBytes: 0,
        }
    }

    /// Only growth changes those.
    #[cfg(windows)]
    fn update_teb_fields(&mut self, _: usize, _: usize) {}
}
