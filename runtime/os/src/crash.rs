//! Catches a crash in code that is not ours, at the cost of two stores for each call.
//!
//! The handler does not return to the code that crashed. It goes back to the stack that the call was made from, and runs
//! what the caller has left for it there.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::StackSpan;
use crate::system::crash::watch_thread;

/// How much of the caller's stack lies below its [`Rescue`] and is still in use, at most.
const IN_USE: usize = 2048;
/// What a rescue may use of that stack.
const ROOM: usize = 48 << 10;

/// What to do in place of returning from a call, given the cause. It must not return.
pub struct Rescue<'a>(pub &'a dyn Fn(&'static str));

thread_local! {
    /// The rescue of the call in progress. Only this thread writes it.
    pub(crate) static CURRENT: AtomicPtr<Rescue<'static>> = const { AtomicPtr::new(ptr::null_mut()) };
}

impl Rescue<'_> {
    /// Runs `call` on this thread, and the rescue if it crashes.
    ///
    /// # Safety
    /// `self` and its closure are local variables of one small frame, with 64 KiB free below it, and the code that may
    /// crash runs on another stack. No frame
    /// between that variable's and the crash owns anything that has to be dropped.
    #[inline(always)]
    pub unsafe fn guard<T>(&self, call: impl FnOnce() -> T) -> T {
        watch_thread();
        CURRENT.with(|current| current.store(ptr::from_ref(self).cast_mut().cast(), Release));
        let result = call();
        CURRENT.with(|current| current.store(ptr::null_mut(), Release));
        result
    }

    /// Leaves for the rescue of this thread's call, and returns if there is none. `cause` runs on the rescue's stack.
    ///
    /// # Safety
    /// The thread has crashed, so that call will not go on.
    pub(crate) unsafe fn run_current(cause: impl FnOnce() -> &'static str) {
        let rescue = CURRENT.with(|current| current.swap(ptr::null_mut(), Acquire));
        // SAFETY: a rescue lasts as long as its call, and `guard` was promised the room below it.
        unsafe {
            if let Some(&Rescue(act)) = rescue.as_ref() {
                let top = (rescue as usize - IN_USE) & !15;
                corosensei::on_stack(StackSpan::new(top - ROOM..top), || act(cause()));
            }
        }
    }
}
