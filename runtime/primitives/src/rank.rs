//! The runtime's record of one rank, and how a call from compiled code finds and ends it.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use spmd_abi::{Context, Site};

use crate::Fault;

/// Everything that belongs to one rank. Only that rank's fiber uses it.
#[repr(C)]
pub struct Rank {
    context: Context,
    /// The state of `random`, which is all zeros until its first use.
    pub random: Cell<[u64; 4]>,
}

impl Rank {
    /// Runs the body of a hook or primitive. If it fails or panics, the rank ends and this never returns.
    ///
    /// # Safety
    /// `context` is the one that the running rank's compiled code was started with, and the caller's frames
    /// own nothing that has to be dropped.
    #[inline(always)]
    pub unsafe fn serve<T>(context: *mut Context, body: impl FnOnce(&Rank) -> Result<T, Fault>) -> T {
        // SAFETY: the context is the first field of a `Rank`, which outlives its fiber.
        let rank = unsafe { &*context.cast::<Rank>() };
        match catch_unwind(AssertUnwindSafe(|| body(rank))) {
            Ok(Ok(result)) => result,
            Ok(Err(fault)) => rank.end(fault),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default().to_owned();
                drop(panic);
                rank.end(Fault::Internal(text))
            }
        }
    }

    /// The rank in the world.
    pub fn index(&self) -> usize {
        self.context.rank as usize
    }

    /// The user's line that the running primitive serves.
    pub fn site(&self) -> Site {
        self.context.site
    }

    /// Runs a large kernel on the worker's stack, since a rank's own may be small. It must not communicate.
    pub fn on_worker_stack<T>(&self, kernel: impl FnOnce() -> T) -> T {
        kernel()
    }

    #[cold]
    fn end(&self, fault: Fault) -> ! {
        panic!("{fault:?}")
    }
}
