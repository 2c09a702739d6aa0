//! Refuses allocations shortly before the machine runs out.
//!
//! The kernel promises more memory than it has, and kills the process that takes it at its word. So each
//! thread asks what is really left whenever it has allocated another [`INTERVAL`] bytes, and more often when little is.

use std::cell::Cell;
use std::hint;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use spmd_os::{Usage, pages, room};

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

/// Says that this process is one rank of a job, and how many of its processes draw on the machine's memory.
pub fn share_memory_among(processes: usize) {
    IS_ONE_RANK.store(true, Relaxed);
    PROCESSES.store(processes, Relaxed);
}

/// Whether the job's other processes could be promised the room that a new mapping of `bytes` needs. They see only
/// what has been touched, so such a mapping has to be [populated](populate).
pub fn is_contested(bytes: usize) -> bool {
    PROCESSES.load(Relaxed) > 1
        && bytes > LEAST_INTERVAL
        && room::usage().is_some_and(|usage| bytes > fair_share(usage.available))
}

/// Touches a new mapping in steps, and gives up as soon as the rest of it no longer fits.
///
/// # Safety
/// The range is a whole mapping that counts among the [`large::live_bytes`], and whose contents nobody needs.
// A fiber may move to another thread, so the address of a thread-local must not outlive this call.
#[inline(never)]
pub unsafe fn populate(start: NonNull<u8>, length: usize) -> bool {
    let mut done = 0;
    while done < length && has_room(0) {
        let step = ALLOWANCE.get().next_multiple_of(LEAST_INTERVAL).min(length - done);
        // SAFETY: the caller's promise. Each step is whole pages.
        unsafe { pages::populate(start.add(done), step) };
        done += step;
    }
    done == length
}

/// Whether the allocation that this thread is making may fail. Any other has to succeed, or end the process.
pub fn handles_exhaustion() -> bool {
    IS_HANDLED.get()
}

/// Whether the process still fits, counting what the runtime holds for the program: messages, requests, handles.
/// It really asks only now and then.
pub fn is_bearable() -> bool {
    static ASKED: Mutex<Option<Instant>> = Mutex::new(None);
    let Some(mut asked) = ASKED.try_lock() else { return true };
    if asked.get_or_insert_with(Instant::now).elapsed() < PERIOD {
        return true;
    }
    *asked = Some(Instant::now());
    has_room(0)
}

/// Frees the part of the heap that was set aside so that a report can be made under `ulimit -v`.
pub fn give_up_reserve() {
    IS_ON_RESERVE.store(true, Relaxed);
    let _ = RESERVE.lock().map(|mut reserve| *reserve = Vec::new());
}

/// Asking takes some tens of microseconds, and touching this much takes milliseconds.
const INTERVAL: usize = 64 << 20;
/// What a thread may allocate before it first asks, and between two questions however little is left.
const LEAST_INTERVAL: usize = 2 << 20;
/// For how many others' intervals room is left at least: those of other threads, and the rest of the machine.
const LEAST_RIVALS: usize = 4;

/// No process takes much of the margin in this time.
const PERIOD: Duration = Duration::from_millis(100);

thread_local! {
    static IS_HANDLED: Cell<bool> = const { Cell::new(false) };
    static ALLOWANCE: Cell<usize> = const { Cell::new(LEAST_INTERVAL) };
}

static IS_ONE_RANK: AtomicBool = AtomicBool::new(false);
static PROCESSES: AtomicUsize = AtomicUsize::new(1);
/// The standard library's mutex, since parking_lot allocates to wait and this one is taken when memory has run out.
static RESERVE: std::sync::Mutex<Vec<u8>> = std::sync::Mutex::new(Vec::new());
/// Whether the reserve has been given up, and is not for the other ranks to take.
static IS_ON_RESERVE: AtomicBool = AtomicBool::new(false);

#[cold]
fn renew(bytes: usize) -> bool {
    if IS_ON_RESERVE.load(Relaxed) {
        // The only rank has failed, so what is allocated now is for its report.
        if IS_ONE_RANK.load(Relaxed) {
            return true;
        }
        let mut probe = Vec::<u8>::new();
        if handled(|| probe.try_reserve(INTERVAL)).is_err() {
            return false;
        }
        drop(hint::black_box(probe));
        IS_ON_RESERVE.store(false, Relaxed);
    }
    // It is never touched, so it costs only address space. Without it a program can still run.
    let _ = handled(|| RESERVE.lock().map(|mut reserve| reserve.try_reserve(INTERVAL / 4)));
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

/// It also sets how much this thread may allocate before it asks again.
#[inline(never)]
fn fits(bytes: usize) -> bool {
    ALLOWANCE.set(INTERVAL);
    let Some(Usage { resident, available, uncommitted }) = room::usage() else { return true };
    let untouched = large::live_bytes().saturating_sub(resident);
    let needed = bytes.saturating_add(untouched);
    // The margin is for what the others allocate before they next ask.
    let margin = (PROCESSES.load(Relaxed).max(LEAST_RIVALS) * INTERVAL).max((available + resident) / 16);
    // A process that stays small is not to blame for a crowded machine.
    let margin = margin.min(resident.saturating_add(needed));
    // A kernel that does not overcommit has counted the untouched pages already.
    let usable = available.min(uncommitted.map_or(usize::MAX, |left| left + untouched));
    let left = usable.checked_sub(needed.saturating_add(margin));
    ALLOWANCE.set(fair_share(left.unwrap_or(0)).clamp(LEAST_INTERVAL, INTERVAL));
    left.is_some()
}

/// What every process of the job could take at once, and leave half of this room.
fn fair_share(room: usize) -> usize {
    room / (2 * PROCESSES.load(Relaxed))
}
