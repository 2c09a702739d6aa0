//! The handler of the signals that a crash raises.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr};

use crate::crash::{CURRENT, Rescue};

/// Each with what it says of the code that raised it.
const SIGNALS: [(c_int, &str); 6] = [
    (libc::SIGSEGV, "it touched memory that is not its own (SIGSEGV)"),
    (libc::SIGBUS, "it touched memory that is not there (SIGBUS)"),
    (libc::SIGFPE, "it divided an integer by zero (SIGFPE)"),
    (libc::SIGILL, "it ran an illegal instruction (SIGILL)"),
    (libc::SIGTRAP, "it ran into a trap (SIGTRAP)"),
    (libc::SIGABRT, "it aborted (SIGABRT)"),
];

/// The actions that [`install`] has replaced, in the order of [`SIGNALS`].
static EARLIER: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();
/// The live threads that have made a guarded call, each with the address of its [`CURRENT`].
static CALLERS: Mutex<Vec<(libc::pthread_t, usize)>> = Mutex::new(Vec::new());

thread_local! {
    static IS_LISTED: Cell<bool> = const { Cell::new(false) };
    static LISTING: CallerEntry = CallerEntry::new();
}

/// A thread's entry in [`CALLERS`].
struct CallerEntry(usize);

/// Makes sure that a crash of this thread is caught.
#[inline(always)]
pub fn watch_thread() {
    if !IS_LISTED.get() {
        enlist();
    }
}

#[cold]
fn enlist() {
    EARLIER.get_or_init(|| SIGNALS.map(|(signal, _)| install(signal)));
    LISTING.with(|_| IS_LISTED.set(true));
}

/// Gives the action that the signal had.
fn install(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and the handler has the signature that goes with these flags.
    unsafe {
        let (mut action, mut earlier): (libc::sigaction, libc::sigaction) = mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        // The handler does not return, so the signal must not be blocked for it. The stack may be what has overflowed.
        action.sa_flags = libc::SA_ONSTACK | libc::SA_NODEFER;
        libc::sigaction(signal, &action, &mut earlier);
        earlier
    }
}

extern "C" fn handle(signal: c_int) {
    let position = SIGNALS.iter().position(|&(each, _)| each == signal).unwrap_or_default();
    // SAFETY: this thread has crashed.
    unsafe { Rescue::run_current(|| SIGNALS[position].1) };
    // SAFETY: a listed thread is alive, with its variables, while the lock is held. The rest are plain system calls.
    unsafe {
        // A library's own thread works for whoever is waiting in that library, so that one takes the blame.
        if let (false, Ok(callers)) = (IS_LISTED.get(), CALLERS.try_lock())
            && let Some(&(caller, _)) = callers
                .iter()
                .find(|&&(_, current)| !(*(current as *const AtomicPtr<Rescue>)).load(Acquire).is_null())
        {
            libc::pthread_kill(caller, signal);
            drop(callers);
            end_thread();
        }
        libc::sigaction(
            signal,
            &EARLIER.get().map_or_else(|| mem::zeroed(), |all| all[position]),
            ptr::null_mut(),
        );
        libc::raise(signal);
    }
}

/// Ends the calling thread without unwinding, so that its library can still join it at exit.
fn end_thread() -> ! {
    loop {
        // SAFETY: neither call touches memory.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::syscall(libc::SYS_exit, 0)
        };
        // SAFETY: as above.
        unsafe { libc::pause() };
    }
}

impl CallerEntry {
    fn new() -> CallerEntry {
        let current = CURRENT.with(|current| ptr::from_ref(current) as usize);
        // SAFETY: it has no preconditions.
        CALLERS.lock().expect("no holder panics").push((unsafe { libc::pthread_self() }, current));
        CallerEntry(current)
    }
}

impl Drop for CallerEntry {
    fn drop(&mut self) {
        CALLERS.lock().expect("no holder panics").retain(|&(_, current)| current != self.0);
    }
}
