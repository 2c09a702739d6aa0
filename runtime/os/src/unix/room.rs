//! How much memory there is left.

use std::fs;

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::statvfs::statvfs;

use super::cgroup::ControlGroups;
use crate::Usage;

/// `None` where the system does not say.
pub fn usage() -> Option<Usage> {
    let machine = fs::read_to_string("/proc/meminfo").ok()?;
    let resident = entry(&fs::read_to_string("/proc/self/status").ok()?, "VmRSS:")? << 10;
    let free = (entry(&machine, "MemAvailable:")? + entry(&machine, "SwapFree:")?) << 10;
    let available = ControlGroups::own().memory_left().map_or(free, |left| left.min(free));
    Some(Usage { resident, available, uncommitted: uncommitted() })
}

/// The bytes that this process may map, even if it never touches them: what `ulimit -v` and `ulimit -d` allow, and
/// a modest part of what a kernel that does not overcommit has left for all processes.
pub fn address_space() -> usize {
    let limit = |resource| getrlimit(resource).ok().and_then(|(soft, _)| soft.try_into().ok());
    let limits =
        [limit(Resource::RLIMIT_AS), limit(Resource::RLIMIT_DATA), uncommitted().map(|bytes| bytes / 4)];
    limits.into_iter().flatten().min().unwrap_or(usize::MAX)
}

/// The bytes left in `/dev/shm`, where MPI libraries keep shared memory. Touching more than fits there is a bus
/// error, and touching more than is available kills the process.
pub fn shared_memory() -> usize {
    let left = match statvfs("/dev/shm") {
        Ok(status) if status.blocks() > 0 => {
            status.blocks_available() as usize * status.fragment_size() as usize
        }
        _ => isize::MAX as usize,
    };
    usage().map_or(left, |usage| left.min(usage.available))
}

/// The number after the word `name` at the start of a line.
pub(super) fn entry(table: &str, name: &str) -> Option<usize> {
    table.lines().find_map(|line| {
        let mut words = line.split_ascii_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}

fn uncommitted() -> Option<usize> {
    const NEVER_OVERCOMMIT: &str = "2";
    if fs::read_to_string("/proc/sys/vm/overcommit_memory").ok()?.trim() != NEVER_OVERCOMMIT {
        return None;
    }
    let machine = fs::read_to_string("/proc/meminfo").ok()?;
    Some(entry(&machine, "CommitLimit:")?.saturating_sub(entry(&machine, "Committed_AS:")?) << 10)
}
