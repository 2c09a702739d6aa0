//! How much memory there is left. Windows never overcommits.

use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::checked;
use crate::Usage;

/// `None` where the system does not say.
pub fn usage() -> Option<Usage> {
    let mut machine = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    let mut process = PROCESS_MEMORY_COUNTERS::default();
    // SAFETY: each call is told the size of what it fills.
    unsafe {
        checked(GlobalMemoryStatusEx(&mut machine)).ok()?;
        checked(K32GetProcessMemoryInfo(GetCurrentProcess(), &mut process, size_of_val(&process) as u32)).ok()?;
    }
    // Wine may give zeros while another thread asks for the first time.
    if machine.ullTotalPhys == 0 {
        return None;
    }
    // What is called the page file is the commit limit, which includes the machine's memory.
    let swap = machine.ullTotalPageFile.saturating_sub(machine.ullTotalPhys);
    Some(Usage {
        resident: process.WorkingSetSize,
        available: (machine.ullAvailPhys + swap) as usize,
        uncommitted: Some(machine.ullAvailPageFile as usize),
    })
}

/// The bytes that this process may map, even if it never touches them: a modest part of what is left for all processes.
pub fn address_space() -> usize {
    uncommitted() / 4
}

/// The bytes left for memory that processes share, which counts like any other.
pub fn shared_memory() -> usize {
    uncommitted()
}

fn uncommitted() -> usize {
    usage().and_then(|usage| usage.uncommitted).unwrap_or(usize::MAX)
}
