//! The limits that Linux's control groups, of either version, put on this process together with others.

use std::fs;
use std::path::{Path, PathBuf};

use super::room::entry;

/// The groups that a process is in.
pub struct ControlGroups {
    root: PathBuf,
    /// As in `/proc/self/cgroup`.
    list: String,
}

impl ControlGroups {
    pub fn own() -> ControlGroups {
        let list = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        ControlGroups { root: "/sys/fs/cgroup".into(), list }
    }

    /// The bytes that the tightest group has left. Cached files do not count as taken, since they give way.
    pub fn memory_left(&self) -> Option<usize> {
        let left = |group: PathBuf| {
            // Above `memory.high` a group is not killed, but is throttled until it hardly moves.
            let limits = ["memory.max", "memory.high", "memory.limit_in_bytes"];
            let limit = limits.iter().filter_map(|file| number(&group.join(file))).min()?;
            let statistics = fs::read_to_string(group.join("memory.stat")).ok()?;
            let taken = |anonymous, shared| {
                Some(entry(&statistics, anonymous)? + entry(&statistics, shared).unwrap_or(0))
            };
            Some(limit.saturating_sub(taken("anon", "shmem").or_else(|| taken("total_rss", "total_shmem"))?))
        };
        self.folders("memory").filter_map(left).min()
    }

    /// How many cores the tightest quota of processor time can keep busy.
    pub fn cores(&self) -> Option<usize> {
        let cores = |group: PathBuf| {
            let (quota, period): (usize, usize) = match fs::read_to_string(group.join("cpu.max")) {
                Ok(both) => {
                    let (quota, period) = both.trim().split_once(' ')?;
                    (quota.parse().ok()?, period.parse().ok()?)
                }
                Err(_) => {
                    (number(&group.join("cpu.cfs_quota_us"))?, number(&group.join("cpu.cfs_period_us"))?)
                }
            };
            Some(quota.checked_div(period)?.max(1))
        };
        self.folders("cpu").filter_map(cores).min()
    }

    /// The folders of the groups that may have this controller, and of all groups around them.
    fn folders(&self, controller: &str) -> impl Iterator<Item = PathBuf> {
        let hierarchies = self.list.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
        // Version 2 has one hierarchy for all controllers, and names none.
        hierarchies
            .filter(move |(names, _)| names.is_empty() || names.split(',').any(|name| name == controller))
            .flat_map(|(names, own)| {
                Path::new(own).ancestors().map(move |group| Path::new(names).join(group))
            })
            .map(|group| self.root.join(group))
    }
}

/// `None` also for `max` and `-1`, which stand for no limit.
fn number(file: &Path) -> Option<usize> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_of_either_version_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, contents) in [
            ("job/memory.max", "1000\n"),
            ("job/memory.high", "max\n"),
            ("job/memory.stat", "anon 300\nfile 600\nshmem 100\n"),
            ("job/cpu.max", "250000 100000\n"),
            ("job/step/memory.max", "max\n"),
            ("job/step/cpu.max", "max 100000\n"),
            ("job/throttled/memory.max", "max\n"),
            ("job/throttled/memory.high", "500\n"),
            ("job/throttled/memory.stat", "anon 200\nfile 600\nshmem 0\n"),
            ("memory/job/memory.limit_in_bytes", "900\n"),
            ("memory/job/memory.stat", "rss 1\ntotal_cache 500\ntotal_rss 400\ntotal_shmem 50\n"),
            ("cpu,cpuacct/cpu.cfs_quota_us", "-1\n"),
            ("cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n"),
            ("cpu,cpuacct/job/cpu.cfs_period_us", "100000\n"),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        let limits = |list: &str| {
            let groups = ControlGroups { root: root.path().into(), list: list.into() };
            (groups.memory_left(), groups.cores())
        };
        assert_eq!(limits("0::/job/step\n"), (Some(600), Some(2)));
        assert_eq!(limits("0::/job/throttled\n"), (Some(300), Some(2)));
        assert_eq!(limits("5:cpu,cpuacct:/job\n4:memory:/job/step\n0::/\n"), (Some(450), Some(1)));
        assert_eq!(limits("0::/other\n"), (None, None));
    }
}
