//! Refuses allocations shortly before the machine runs out.
//!
//! The kernel promises more memory than it has, and kills the process that takes it at its word. So each
//! thread asks what is really left whenever it has allocated another [`INTERVAL`] bytes.

use std::cell::Cell;
use std::hint;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use spmd_os::room;

use super::large;

/// Makes an allocation of `bytes` whose failure the caller handles, unless the machine has no room for it.
// A fiber may move to another thread, so the address of a thread-local must not outlive this call.
#[inline(never)]
pub fn attempt<T>(bytes: usize, allocate: impl FnOnce() -> Option<T>) -> Option<T> {
    match ALLOWANCE.get().checked_sub(bytes) {
        Some(left) if !IS_ON_RESERVE.load(Relaxed) => ALLOWANCE.set(left),
        _ => renew(bytes).then_some(())?,
    }
    handled(allocate)
}

/// Whether the allocation that this thread is making may fail. Any other has to succeed, or end the process.
pub fn handles_exhaustion() -> bool {
    IS_HANDLED.get()
}

/// Whether the process still fits, counting what the runtime holds for the program: messages, requests, handles.
/// It really asks only now and then.
pub fn is_bearable() -> bool {
    static ASKED: Mutex<Option<Instant>> = Mutex::new(None);
    let Ok(mut asked) = ASKED.try_lock() else { return true };
    if asked.get_or_insert_with(Instant::now).elapsed() < PERIOD {
        return true;
    }
    *asked = Some(Instant::now());
    has_room(0)
}

/// Frees the part of the heap that was set aside so that a report can be made under `ulimit -v`.
pub fn give_up_reserve() {
    IS_ON_RESERVE.store(true, Relaxed);
    *RESERVE.lock().unwrap_or_else(PoisonError::into_inner) = Vec::new();
}

/// Asking takes some tens of microseconds, and touching this much takes milliseconds.
const INTERVAL: usize = 64 << 20;
/// What is left to the rest of the machine, and to what other threads allocate before they next ask.
const MARGIN: usize = 4 * INTERVAL;

/// No process takes much of the margin in this time.
const PERIOD: Duration = Duration::from_millis(100);

thread_local! {
    static IS_HANDLED: Cell<bool> = const { Cell::new(false) };
    static ALLOWANCE: Cell<usize> = const { Cell::new(INTERVAL) };
}

static RESERVE: Mutex<Vec<u8>> = Mutex::new(Vec::new());
/// Whether the reserve has been given up, and is not for the other ranks to take.
static IS_ON_RESERVE: AtomicBool = AtomicBool::new(false);

#[cold]
fn renew(bytes: usize) -> bool {
    if IS_ON_RESERVE.load(Relaxed) {
        let mut probe = Vec::<u8>::new();
        if handled(|| probe.try_reserve(INTERVAL)).is_err() {
            return false;
        }
        drop(hint::black_box(probe));
        IS_ON_RESERVE.store(false, Relaxed);
    }
    // It is never touched, so it costs only address space. Without it a program can still run.
    let _ = handled(|| RESERVE.lock().unwrap_or_else(PoisonError::into_inner).try_reserve(INTERVAL / 4));
    ALLOWANCE.set(INTERVAL);
    has_room(bytes)
}

#[inline(always)]
fn handled<T>(allocate: impl FnOnce() -> T) -> T {
    IS_HANDLED.set(true);
    let result = allocate();
    IS_HANDLED.set(false);
    result
}

fn has_room(bytes: usize) -> bool {
    fits(bytes) || (large::flush() && fits(bytes))
}

fn fits(bytes: usize) -> bool {
    let Some(room::Usage { resident, available }) = room::usage() else { return true };
    let untouched = large::live_bytes().saturating_sub(resident);
    let needed = bytes.saturating_add(untouched);
    // A process that stays small is not to blame for a crowded machine.
    let margin = MARGIN.max((available + resident) / 16).min(resident.saturating_add(needed));
    needed.saturating_add(margin) <= available
}
