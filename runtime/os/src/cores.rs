//! The cores that processes may use, and the time that a thread has had on one.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use crate::cgroup::ControlGroups;

/// The cores that a process is bound to, a bit for each of the first 1,024.
pub type Affinity = [u8; 128];

/// This process's, or all cores where the system does not say.
pub fn affinity() -> Affinity {
    #[cfg(target_os = "linux")]
    if let Ok(bound) = nix::sched::sched_getaffinity(nix::unistd::Pid::from_raw(0)) {
        return affinity_of(|core| bound.is_set(core) == Ok(true));
    }
    // SAFETY: `sysconf` only reads.
    let online = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
    affinity_of(|core| core < online)
}

/// Whether this process has to take turns on its cores with others of a job. `all` includes its own affinity.
pub fn is_oversubscribed(all: &[Affinity]) -> bool {
    ControlGroups::own().cores().is_some_and(|quota| quota < all.len()) || are_too_many(&affinity(), all)
}

/// The processor time of the calling thread.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).expect("every thread has a clock").into()
}

/// Whether the processes that could take one of `own` cores outnumber the cores that they have between them.
fn are_too_many(own: &Affinity, all: &[Affinity]) -> bool {
    let overlaps = |other: &&Affinity| own.iter().zip(*other).any(|(a, b)| a & b != 0);
    let rivals: Vec<_> = all.iter().filter(overlaps).collect();
    let union = (0..own.len()).map(|byte| rivals.iter().fold(0, |bits, rival| bits | rival[byte]));
    rivals.len() > union.map(|bits| bits.count_ones() as usize).sum()
}

fn affinity_of(includes: impl Fn(usize) -> bool) -> Affinity {
    std::array::from_fn(|byte| (0..8).map(|bit| u8::from(includes(8 * byte + bit)) << bit).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_processes_that_share_cores_crowd_each_other() {
        let crowded = |all: &[&[usize]]| {
            let all = Vec::from_iter(all.iter().map(|cores| affinity_of(|core| cores.contains(&core))));
            Vec::from_iter(all.iter().map(|own| are_too_many(own, &all)))
        };
        assert_eq!(crowded(&[&[0], &[1], &[900]]), [false; 3]);
        assert_eq!(crowded(&[&[3, 70], &[3, 70]]), [false; 2]);
        assert_eq!(crowded(&[&[3, 70], &[3, 70], &[3, 70]]), [true; 3]);
        assert_eq!(crowded(&[&[5], &[5], &[6, 7, 8]]), [true, true, false]);
    }
}
