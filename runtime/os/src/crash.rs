//! Catches the signals of a crash in code that is not ours, at the cost of two stores for each call.
//!
//! The handler does not return to the code that crashed. It goes back to the stack that the call was made from, and runs
//! what the caller has left for it there.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr};

use corosensei::stack::{Stack, StackPointer};

/// Each with what it says of the code that raised it.
const SIGNALS: [(c_int, &str); 6] = [
    (libc::SIGSEGV, "it touched memory that is not its own (SIGSEGV)"),
    (libc::SIGBUS, "it touched memory that is not there (SIGBUS)"),
    (libc::SIGFPE, "it divided an integer by zero (SIGFPE)"),
    (libc::SIGILL, "it ran an illegal instruction (SIGILL)"),
    (libc::SIGTRAP, "it ran into a trap (SIGTRAP)"),
    (libc::SIGABRT, "it aborted (SIGABRT)"),
];

/// How much of the caller's stack lies below its [`Rescue`] and is still in use, at most.
const IN_USE: usize = 2048;
/// What a rescue may use of that stack.
const ROOM: usize = 48 << 10;

/// What to do in place of returning from a call, given the cause. It must not return.
pub struct Rescue<'a>(pub &'a dyn Fn(&'static str));

/// The actions that [`install`] has replaced, in the order of [`SIGNALS`].
static EARLIER: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();
/// The live threads that have made a guarded call, each with the address of its [`CURRENT`].
static CALLERS: Mutex<Vec<(libc::pthread_t, usize)>> = Mutex::new(Vec::new());

thread_local! {
    /// The rescue of the call in progress. Only this thread writes it.
    static CURRENT: AtomicPtr<Rescue<'static>> = const { AtomicPtr::new(ptr::null_mut()) };
    static IS_LISTED: Cell<bool> = const { Cell::new(false) };
    static LISTING: Listing = Listing::new();
}

/// A thread's entry in [`CALLERS`].
struct Listing(usize);

/// The part of a stack below this address.
struct Below(usize);

impl Rescue<'_> {
    /// Runs `call` on this thread, and the rescue if it crashes.
    ///
    /// # Safety
    /// `self` and its closure are local variables of one small frame, with 64 KiB free below it, and the code that may
    /// crash runs on another stack. No frame
    /// between that variable's and the crash owns anything that has to be dropped.
    #[inline(always)]
    pub unsafe fn guard<T>(&self, call: impl FnOnce() -> T) -> T {
        if !IS_LISTED.get() {
            enlist();
        }
        CURRENT.with(|current| current.store(ptr::from_ref(self).cast_mut().cast(), Release));
        let result = call();
        CURRENT.with(|current| current.store(ptr::null_mut(), Release));
        result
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
    let rescue = CURRENT.with(|current| current.swap(ptr::null_mut(), Acquire));
    // SAFETY: a rescue lasts as long as its call, and `guard` was promised the room below it.
    if let Some(&Rescue(act)) = unsafe { rescue.as_ref() } {
        corosensei::on_stack(Below(rescue as usize - IN_USE), || act(SIGNALS[position].1));
    }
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

impl Listing {
    fn new() -> Listing {
        let current = CURRENT.with(|current| ptr::from_ref(current) as usize);
        // SAFETY: it has no preconditions.
        CALLERS.lock().expect("no holder panics").push((unsafe { libc::pthread_self() }, current));
        Listing(current)
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        CALLERS.lock().expect("no holder panics").retain(|&(_, current)| current != self.0);
    }
}

// SAFETY: both ends are aligned, and `Rescue::guard` was promised what lies between them.
unsafe impl Stack for Below {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.0 & !15).expect("a stack is not at address 0")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new((self.0 & !15) - ROOM).expect("a stack is not at address 0")
    }
}
