//! Refuses allocations shortly before the machine runs out.
//!
//! The kernel promises more memory than it has, and kills the process that takes it at its word. So each
//! thread asks what is really left whenever it has allocated another [`INTERVAL`] bytes.

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

use super::{large, system};

/// Whether `bytes` more may be allocated.
// A fiber may move to another thread, so the address of a thread-local must not outlive this call.
#[inline(never)]
pub fn admits(bytes: usize) -> bool {
    match ALLOWANCE.get().checked_sub(bytes) {
        Some(left) => {
            ALLOWANCE.set(left);
            true
        }
        None => renew(bytes),
    }
}

/// Frees the part of the heap that was set aside so that a report can be made under `ulimit -v`.
pub fn give_up_reserve() {
    *RESERVE.lock().unwrap_or_else(PoisonError::into_inner) = Vec::new();
}

/// Asking takes some tens of microseconds, and touching this much takes milliseconds.
const INTERVAL: usize = 64 << 20;
/// What is left to the rest of the machine, and to what other threads allocate before they next ask.
const MARGIN: usize = 4 * INTERVAL;

thread_local! {
    static ALLOWANCE: Cell<usize> = const { Cell::new(INTERVAL) };
}

static RESERVE: Mutex<Vec<u8>> = Mutex::new(Vec::new());

#[cold]
fn renew(bytes: usize) -> bool {
    // It is never touched, so it costs only address space. Without it a program can still run.
    let _ = RESERVE.lock().unwrap_or_else(PoisonError::into_inner).try_reserve(INTERVAL / 4);
    ALLOWANCE.set(INTERVAL);
    fits(bytes) || (large::flush() && fits(bytes))
}

fn fits(bytes: usize) -> bool {
    let Some(system::Usage { resident, available }) = system::usage() else { return true };
    let untouched = large::live_bytes().saturating_sub(resident);
    let needed = bytes.saturating_add(untouched);
    // A process that stays small is not to blame for a crowded machine.
    let margin = MARGIN.max((available + resident) / 16).min(resident.saturating_add(needed));
    needed.saturating_add(margin) <= available
}
