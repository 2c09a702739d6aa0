//! What memory management asks of the operating system. Linux offers more than the portable path uses.

use std::fs;
use std::path::Path;
use std::ptr::{self, NonNull};

/// In bytes.
pub struct Usage {
    /// What this process has in memory.
    pub resident: usize,
    /// What it could have besides, within the machine and its control groups.
    pub available: usize,
}

/// `None` where the system does not say.
pub fn usage() -> Option<Usage> {
    let machine = fs::read_to_string("/proc/meminfo").ok()?;
    let resident = entry(&fs::read_to_string("/proc/self/status").ok()?, "VmRSS:")? << 10;
    let free = (entry(&machine, "MemAvailable:")? + entry(&machine, "SwapFree:")?) << 10;
    Some(Usage { resident, available: control_group_room().map_or(free, |room| room.min(free)) })
}

/// Fresh pages, which are huge where they can be. `length` is a multiple of the page size.
pub fn map(length: usize) -> Option<NonNull<u8>> {
    const HUGE_PAGE: usize = 2 << 20;
    if length < HUGE_PAGE {
        return anonymous(length);
    }
    let padded = anonymous(length + HUGE_PAGE)?;
    let before = padded.align_offset(HUGE_PAGE);
    // SAFETY: all three ranges are whole pages of the new mapping, and the advice changes no contents.
    unsafe {
        let start = padded.add(before);
        unmap(padded, before);
        unmap(start.add(length), HUGE_PAGE - before);
        #[cfg(target_os = "linux")]
        libc::madvise(start.as_ptr().cast(), length, libc::MADV_HUGEPAGE);
        Some(start)
    }
}

/// Lengthens a mapping, which may move. On failure it stays as it is.
///
/// # Safety
/// The range is a whole mapping, to which the caller has the only pointer.
#[cfg(target_os = "linux")]
pub unsafe fn remap(start: NonNull<u8>, length: usize, longer: usize) -> Option<NonNull<u8>> {
    // SAFETY: the caller's promise; the advice changes no contents.
    unsafe {
        let moved = mapped(libc::mremap(start.as_ptr().cast(), length, longer, libc::MREMAP_MAYMOVE))?;
        libc::madvise(moved.as_ptr().cast(), longer, libc::MADV_HUGEPAGE);
        Some(moved)
    }
}

/// # Safety
/// It does nothing.
#[cfg(not(target_os = "linux"))]
pub unsafe fn remap(_: NonNull<u8>, _: usize, _: usize) -> Option<NonNull<u8>> {
    None
}

/// # Safety
/// The range is mapped, and is not used again.
pub unsafe fn unmap(start: NonNull<u8>, length: usize) {
    if length > 0 {
        // SAFETY: the caller's promise.
        unsafe { libc::munmap(start.as_ptr().cast(), length) };
    }
}

fn anonymous(length: usize) -> Option<NonNull<u8>> {
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new private mapping, placed by the kernel, affects nothing else.
    mapped(unsafe {
        libc::mmap(ptr::null_mut(), length, protection, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0)
    })
}

fn mapped(result: *mut libc::c_void) -> Option<NonNull<u8>> {
    NonNull::new(result.cast()).filter(|_| result != libc::MAP_FAILED)
}

/// The least that a control group around this process has left. Cached files do not count, since they give way.
fn control_group_room() -> Option<usize> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let room = |group: &Path| {
        let read = |file| fs::read_to_string(Path::new("/sys/fs/cgroup").join(group).join(file)).ok();
        let limit: usize = read("memory.max")?.trim().parse().ok()?;
        let statistics = read("memory.stat")?;
        Some(limit.saturating_sub(entry(&statistics, "anon")? + entry(&statistics, "shmem")?))
    };
    Path::new(own).ancestors().filter_map(room).min()
}

/// The number after the word `name` at the start of a line.
fn entry(table: &str, name: &str) -> Option<usize> {
    table.lines().find_map(|line| {
        let mut words = line.split_ascii_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}
