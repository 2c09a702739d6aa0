//! Samples where a thread is, by suspending it.

use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use windows_sys::Win32::System::Diagnostics::Debug::{CONTEXT, CONTEXT_CONTROL_AMD64, GetThreadContext};
use windows_sys::Win32::System::Threading::{ResumeThread, SuspendThread};

use super::clock;
use crate::Sample;

/// One thread is [watched](Self::watch), and another takes [samples](Self::sample) of it.
#[derive(Default)]
pub struct Probe(Mutex<Option<Watched>>);

struct Watched {
    thread: OwnedHandle,
    /// It lives only as long as the call of `watch`.
    word: &'static (dyn Fn() -> u32 + Sync),
    /// How much of the thread's processor time is accounted for, and when it was last sampled.
    time: Duration,
    at: Instant,
}

/// The system asks for more alignment than the bindings give.
#[derive(Default)]
#[repr(align(16))]
struct Registers(CONTEXT);

impl Probe {
    /// Does some `work` on this thread, which must not unwind. At each sample `word` interrupts it, so that must neither wait nor allocate.
    pub fn watch(&self, word: &(dyn Fn() -> u32 + Sync), work: impl FnOnce()) {
        // SAFETY: it is only used under the lock, and is taken away before this returns.
        let word = unsafe { std::mem::transmute::<&(dyn Fn() -> u32 + Sync), &(dyn Fn() -> u32 + Sync)>(word) };
        let thread = clock::current_thread().try_clone_to_owned().expect("a thread can open itself");
        let time = time_of(thread.as_handle());
        *self.0.lock().expect("no holder panics") = Some(Watched { thread, word, time, at: Instant::now() });
        work();
        *self.0.lock().expect("no holder panics") = None;
    }

    pub fn sample(&self) -> Option<Sample> {
        let mut watched = self.0.lock().expect("no holder panics");
        let Watched { thread, word, time, at } = watched.as_mut()?;
        let mut registers = Registers::default();
        registers.0.ContextFlags = CONTEXT_CONTROL_AMD64;
        // SAFETY: the thread is another one, and while it stands still this one takes no lock that it may hold.
        let word = unsafe {
            (SuspendThread(thread.as_raw_handle()) != u32::MAX).then_some(())?;
            // Only this call waits until the thread has stopped.
            let word = (GetThreadContext(thread.as_raw_handle(), &mut registers.0) != 0).then(word);
            ResumeThread(thread.as_raw_handle());
            word?
        };
        // A step of the coarse clock is spread over the samples that follow it.
        let passed = std::mem::replace(at, Instant::now()).elapsed();
        let share = time_of(thread.as_handle()).saturating_sub(*time).min(passed);
        *time += share;
        Some(Sample { address: registers.0.Rip as usize, word, time: share })
    }
}

fn time_of(thread: BorrowedHandle) -> Duration {
    clock::exact(thread).unwrap_or_else(|| clock::coarse(thread))
}
