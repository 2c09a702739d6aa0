//! Keeps each worker on one NUMA node, so that its ranks stay near the memory that they first touched.
//!
//! Within a node the kernel still moves threads about, and so can make way for other processes.

use std::fs;

use crate::cores::affinity;

/// A machine with fewer cores than this has one node, so a run on it need not look.
const LEAST_WORKERS: usize = 8;

/// The cores that this process may use, node by node. It is empty where binding would gain nothing.
pub struct NumaNodes(Vec<Vec<usize>>);

impl NumaNodes {
    pub fn for_workers(workers: usize) -> NumaNodes {
        if workers < LEAST_WORKERS || !cfg!(target_os = "linux") {
            return NumaNodes(Vec::new());
        }
        let read =
            |node: usize| fs::read_to_string(format!("/sys/devices/system/node/node{node}/cpulist")).ok();
        let allowed = affinity();
        let is_allowed = |core: usize| allowed.get(core / 8).is_some_and(|byte| byte >> (core % 8) & 1 == 1);
        NumaNodes::from_lists((0..).map_while(read), is_allowed, workers)
    }

    /// Binds the calling thread, which is `worker` among so many.
    pub fn bind(&self, worker: usize, workers: usize) {
        if let Some(_cores) = self.cores_of(worker, workers) {
            #[cfg(target_os = "linux")]
            crate::system::cores::bind(_cores);
        }
    }

    /// Each list is as `0-15,64-79`. A run that leaves half of the cores to others is better placed by the kernel.
    fn from_lists(
        lists: impl Iterator<Item = String>,
        is_allowed: impl Fn(usize) -> bool,
        workers: usize,
    ) -> NumaNodes {
        let run = |run: &str| {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            Some(first.parse::<usize>().ok()?..=last.parse().ok()?)
        };
        let cores = |list: String| {
            list.trim().split(',').filter_map(run).flatten().filter(|&core| is_allowed(core)).collect()
        };
        let nodes: Vec<Vec<usize>> = lists.map(cores).filter(|cores: &Vec<_>| !cores.is_empty()).collect();
        let pays = nodes.len() > 1 && 2 * workers > nodes.iter().map(Vec::len).sum();
        NumaNodes(if pays { nodes } else { Vec::new() })
    }

    /// Neighbouring workers share a node, and each node has workers in proportion to its cores.
    fn cores_of(&self, worker: usize, workers: usize) -> Option<&[usize]> {
        let mut all = self.0.iter().flat_map(|cores| cores.iter().map(|_| &cores[..]));
        all.nth(worker * self.0.iter().map(Vec::len).sum::<usize>() / workers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(is_allowed: impl Fn(usize) -> bool, workers: usize) -> NumaNodes {
        NumaNodes::from_lists(
            ["0-3,8-11\n", "4-7,12,13-15\n", "\n"].map(String::from).into_iter(),
            is_allowed,
            workers,
        )
    }

    #[test]
    fn neighbouring_workers_share_a_node() {
        let nodes = nodes(|core| core < 12, 12);
        assert!((0..8).all(|worker| nodes.cores_of(worker, 12) == Some(&[0, 1, 2, 3, 8, 9, 10, 11])));
        assert!((8..12).all(|worker| nodes.cores_of(worker, 12) == Some(&[4, 5, 6, 7])));
    }

    #[test]
    fn a_run_on_one_node_or_on_few_cores_is_not_bound() {
        assert_eq!(nodes(|core| core < 4, 4).cores_of(0, 4), None);
        assert_eq!(nodes(|_| true, 8).cores_of(0, 8), None);
    }
}
