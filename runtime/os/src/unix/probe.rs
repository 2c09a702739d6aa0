//! Samples where a thread is, by a signal.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Mutex, Once};
use std::time::Duration;
use std::{mem, ptr};

use crate::Sample;
use crate::cores::thread_time;

/// One thread is [watched](Self::watch), and another takes [samples](Self::sample) of it.
#[derive(Default)]
pub struct Probe {
    thread: Mutex<Option<usize>>,
    /// Whether the next three are the sampler's to read. Otherwise they are the handler's to write.
    is_full: AtomicBool,
    address: AtomicUsize,
    word: AtomicU32,
    /// The thread's processor time, at the latest sample and at the one before, in nanoseconds.
    time: AtomicU64,
    earlier: AtomicU64,
}

type Watched<'a> = (&'a Probe, &'a (dyn Fn() -> u32 + Sync));

thread_local! {
    static WATCHED: Cell<*const Watched<'static>> = const { Cell::new(ptr::null()) };
}

impl Probe {
    /// Does some `work` on this thread, which must not unwind. At each sample `word` interrupts it, so that must neither wait nor allocate.
    pub fn watch(&self, word: &(dyn Fn() -> u32 + Sync), work: impl FnOnce()) {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(install);
        let watched: Watched = (self, word);
        WATCHED.set(ptr::from_ref(&watched).cast());
        self.earlier.store(thread_time().as_nanos() as u64, Relaxed);
        // SAFETY: it has no preconditions.
        *self.thread.lock().expect("no holder panics") = Some(unsafe { libc::pthread_self() } as usize);
        work();
        *self.thread.lock().expect("no holder panics") = None;
        WATCHED.set(ptr::null());
    }

    /// Asks for a sample, and gives the one that was asked for before.
    pub fn sample(&self) -> Option<Sample> {
        let sample = self.is_full.load(Acquire).then(|| {
            let (address, word, now) =
                (self.address.load(Relaxed), self.word.load(Relaxed), self.time.load(Relaxed));
            self.is_full.store(false, Release);
            Sample { address, word, time: Duration::from_nanos(now - self.earlier.swap(now, Relaxed)) }
        });
        if let Some(thread) = *self.thread.lock().expect("no holder panics") {
            // SAFETY: the thread is alive while it is listed and the lock is held.
            unsafe { libc::pthread_kill(thread as libc::pthread_t, libc::SIGPROF) };
        }
        sample
    }
}

fn install() {
    // SAFETY: zeros are a valid action, and the handler has the signature that goes with these flags.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        // A fiber's stack may have no room for the processor's state.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        libc::sigaction(libc::SIGPROF, &action, ptr::null_mut());
    }
}

extern "C" fn handle(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: it points into the frame of `watch`, or is null.
    let Some(&(probe, word)) = (unsafe { WATCHED.get().as_ref() }) else { return };
    if !probe.is_full.load(Acquire) {
        // SAFETY: the system has passed the interrupted thread's context.
        probe.address.store(unsafe { address_in(&*context.cast()) }, Relaxed);
        probe.word.store(word(), Relaxed);
        probe.time.store(thread_time().as_nanos() as u64, Relaxed);
        probe.is_full.store(true, Release);
    }
}

/// # Safety
/// It is a signal's.
unsafe fn address_in(context: &libc::ucontext_t) -> usize {
    cfg_select! {
        all(target_os = "linux", target_arch = "x86_64") => { context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize }
        target_os = "linux" => { context.uc_mcontext.pc as usize }
        // SAFETY: the caller's promise.
        target_arch = "x86_64" => { unsafe { (*context.uc_mcontext).__ss.__rip as usize } }
        // SAFETY: the caller's promise.
        _ => { unsafe { (*context.uc_mcontext).__ss.__pc as usize } }
    }
}
