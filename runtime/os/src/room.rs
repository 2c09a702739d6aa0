//! How much memory there is left.

use std::fs;
use std::path::Path;

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::statvfs::statvfs;

/// In bytes.
pub struct Usage {
    /// What this process has in memory.
    pub resident: usize,
    /// What it could have besides, within the machine and its control groups.
    pub available: usize,
}

/// The names that one version of Linux's control groups uses.
struct Hierarchy {
    /// Its entry in the list of the process's groups, and its folder.
    controller: &'static str,
    limit: &'static str,
    /// Cached files are not among these, since they give way.
    taken: [&'static str; 2],
}

const HIERARCHIES: [Hierarchy; 2] = [
    Hierarchy { controller: "", limit: "memory.max", taken: ["anon", "shmem"] },
    Hierarchy { controller: "memory", limit: "memory.limit_in_bytes", taken: ["total_rss", "total_shmem"] },
];

/// `None` where the system does not say.
pub fn usage() -> Option<Usage> {
    let machine = fs::read_to_string("/proc/meminfo").ok()?;
    let resident = entry(&fs::read_to_string("/proc/self/status").ok()?, "VmRSS:")? << 10;
    let free = (entry(&machine, "MemAvailable:")? + entry(&machine, "SwapFree:")?) << 10;
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let room = control_group_room(Path::new("/sys/fs/cgroup"), &groups);
    Some(Usage { resident, available: room.map_or(free, |room| room.min(free)) })
}

/// What `ulimit -v` allows, in bytes.
pub fn address_space() -> usize {
    getrlimit(Resource::RLIMIT_AS).ok().and_then(|(soft, _)| soft.try_into().ok()).unwrap_or(usize::MAX)
}

/// The bytes left in `/dev/shm`, where MPI libraries keep shared memory. Touching more than fits is a bus error.
pub fn shared_memory() -> usize {
    match statvfs("/dev/shm") {
        Ok(status) if status.blocks() > 0 => {
            status.blocks_available() as usize * status.fragment_size() as usize
        }
        _ => isize::MAX as usize,
    }
}

/// The least that any of these `groups`, or a group around one, has left.
fn control_group_room(root: &Path, groups: &str) -> Option<usize> {
    let room = |line: &str| {
        let (controller, own) = line.split_once(':')?.1.split_once(":/")?;
        let hierarchy = HIERARCHIES.iter().find(|hierarchy| hierarchy.controller == controller)?;
        Path::new(own)
            .ancestors()
            .filter_map(|group| hierarchy.room(&root.join(controller).join(group)))
            .min()
    };
    groups.lines().filter_map(room).min()
}

impl Hierarchy {
    fn room(&self, group: &Path) -> Option<usize> {
        let read = |file| fs::read_to_string(group.join(file)).ok();
        let limit: usize = read(self.limit)?.trim().parse().ok()?;
        let statistics = read("memory.stat")?;
        Some(limit.saturating_sub(self.taken.iter().filter_map(|name| entry(&statistics, name)).sum()))
    }
}

/// The number after the word `name` at the start of a line.
fn entry(table: &str, name: &str) -> Option<usize> {
    table.lines().find_map(|line| {
        let mut words = line.split_ascii_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_of_either_version_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, contents) in [
            ("job/memory.max", "1000\n"),
            ("job/memory.stat", "anon 300\nfile 600\nshmem 100\n"),
            ("job/step/memory.max", "max\n"),
            ("memory/job/memory.limit_in_bytes", "900\n"),
            ("memory/job/memory.stat", "rss 1\ntotal_cache 500\ntotal_rss 400\ntotal_shmem 50\n"),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        let room = |groups| control_group_room(root.path(), groups);
        assert_eq!(room("0::/job/step\n"), Some(600));
        assert_eq!(room("5:cpu,cpuacct:/job\n4:memory:/job/step\n0::/\n"), Some(450));
        assert_eq!(room("0::/other\n"), None);
    }
}
