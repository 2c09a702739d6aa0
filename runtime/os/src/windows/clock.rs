//! The processor time of a thread.
//!
//! Windows keeps that only in steps of 16 ms, but also counts the ticks of the processor's time-stamp counter exactly.

use std::arch::x86_64::_rdtsc;
use std::os::windows::io::{AsRawHandle, BorrowedHandle};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Threading::{GetCurrentThread, GetThreadTimes};
use windows_sys::Win32::System::WindowsProgramming::QueryThreadCycleTime;

/// Gives the counter's rate to a part in a thousand.
const CALIBRATION: Duration = Duration::from_micros(200);

/// `None` where a thread's ticks are not counted, as under Wine.
static SECONDS_PER_TICK: LazyLock<Option<f64>> = LazyLock::new(|| {
    ticks(current_thread())?;
    let (start, first) = read_both();
    while start.elapsed() < CALIBRATION {}
    let (end, last) = read_both();
    (last > first).then(|| (end - start).as_secs_f64() / (last - first) as f64)
});

/// It means whichever thread uses it.
pub fn current_thread() -> BorrowedHandle<'static> {
    // SAFETY: that handle is a constant, which is never closed.
    unsafe { BorrowedHandle::borrow_raw(GetCurrentThread()) }
}

pub fn exact(thread: BorrowedHandle) -> Option<Duration> {
    Some(Duration::from_secs_f64((*SECONDS_PER_TICK)? * ticks(thread)? as f64))
}

pub fn coarse(thread: BorrowedHandle) -> Duration {
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: it only writes the four times.
    unsafe { GetThreadTimes(thread.as_raw_handle(), &mut start, &mut end, &mut kernel, &mut user) };
    let steps = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Duration::from_nanos(100 * (steps(kernel) + steps(user)))
}

fn ticks(thread: BorrowedHandle) -> Option<u64> {
    let mut ticks = 0;
    // SAFETY: it only writes the count.
    (unsafe { QueryThreadCycleTime(thread.as_raw_handle(), &mut ticks) } != 0).then_some(ticks)
}

/// The time and the counter at one moment, from the least disturbed of a few tries.
fn read_both() -> (Instant, u64) {
    // SAFETY: every x86-64 processor has the counter.
    let read = |_| unsafe { (_rdtsc(), Instant::now(), _rdtsc()) };
    let best = (0..4).map(read).min_by_key(|&(before, _, after)| after.wrapping_sub(before));
    best.map(|(before, now, after)| (now, before.midpoint(after))).expect("there were tries")
}
