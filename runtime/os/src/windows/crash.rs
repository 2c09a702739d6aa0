//! The handler of the exceptions that a crash raises, and that of C's `abort`.
//!
//! The first is a vectored one, since the search for any other could not pass compiled frames.

use std::ffi::c_int;
use std::sync::{Once, OnceLock};

use libloading::Library;
use windows_sys::Win32::Foundation::{
    EXCEPTION_ACCESS_VIOLATION, EXCEPTION_BREAKPOINT, EXCEPTION_ILLEGAL_INSTRUCTION, EXCEPTION_IN_PAGE_ERROR,
    EXCEPTION_INT_DIVIDE_BY_ZERO, EXCEPTION_INT_OVERFLOW, EXCEPTION_PRIV_INSTRUCTION, EXCEPTION_STACK_OVERFLOW,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_SEARCH, EXCEPTION_POINTERS,
};
use windows_sys::Win32::System::Memory::{MEM_COMMIT, PAGE_GUARD, PAGE_READWRITE, VirtualAlloc};
use windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits;

use super::pages;
use crate::crash::Rescue;

/// Covers what Rust has the system keep of a thread's stack for the handler of an overflow.
const GUARD: usize = 32 << 10;

const SIGABRT: c_int = 22;

type SetHandler = unsafe extern "C" fn(c_int, extern "C" fn(c_int)) -> usize;

/// Makes sure that a crash of this thread is caught.
#[inline(always)]
pub fn watch_thread() {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| {
        // SAFETY: the handler has the right signature. It comes before Rust's, which reports an overflow itself.
        unsafe { AddVectoredExceptionHandler(1, Some(handle)) };
        watch_aborts();
    });
}

/// Each of the system's two C libraries has signals of its own.
fn watch_aborts() {
    static SETTERS: OnceLock<[Option<SetHandler>; 2]> = OnceLock::new();
    // SAFETY: they are the system's and stay loaded, and that is the signature of `signal`.
    unsafe {
        let find = |name| Box::leak(Box::new(Library::new(name).ok()?)).get(b"signal").ok().map(|set| *set);
        for set in SETTERS.get_or_init(|| ["ucrtbase.dll", "msvcrt.dll"].map(find)).iter().flatten() {
            set(SIGABRT, handle_abort);
        }
    }
}

/// If it returns, `abort` ends the process.
extern "C" fn handle_abort(_: c_int) {
    // A handler is forgotten when it is called.
    watch_aborts();
    // SAFETY: this thread has crashed.
    unsafe { Rescue::run_current(|| "it aborted (SIGABRT)") };
}

unsafe extern "system" fn handle(exception: *mut EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system has passed a record.
    let code = unsafe { (*(*exception).ExceptionRecord).ExceptionCode };
    let cause = match code {
        EXCEPTION_ACCESS_VIOLATION => "it touched memory that is not its own (an access violation)",
        EXCEPTION_IN_PAGE_ERROR => "it touched memory that is not there (an in-page error)",
        EXCEPTION_STACK_OVERFLOW => "it overflowed its stack",
        EXCEPTION_INT_DIVIDE_BY_ZERO => "it divided an integer by zero",
        EXCEPTION_INT_OVERFLOW => "it overflowed in a division",
        EXCEPTION_ILLEGAL_INSTRUCTION | EXCEPTION_PRIV_INSTRUCTION => "it ran an illegal instruction",
        EXCEPTION_BREAKPOINT => "it ran into a trap",
        _ => return EXCEPTION_CONTINUE_SEARCH,
    };
    let (mut bottom, mut top) = (0, 0);
    // SAFETY: this thread has crashed. Once it is on the rescue's stack, nothing uses the bottom of its own.
    unsafe {
        GetCurrentThreadStackLimits(&mut bottom, &mut top);
        Rescue::run_current(|| {
            // An overflow uses the guard pages up, and the next one would end the process.
            if code == EXCEPTION_STACK_OVERFLOW {
                VirtualAlloc((bottom + pages::size()) as _, GUARD, MEM_COMMIT, PAGE_READWRITE | PAGE_GUARD);
            }
            cause
        });
    }
    EXCEPTION_CONTINUE_SEARCH
}
