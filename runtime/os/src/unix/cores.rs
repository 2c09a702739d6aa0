//! The cores that this process may use, and the clock of a thread.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use super::cgroup::ControlGroups;
use crate::cores::{Affinity, affinity_of};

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

/// How many cores' time this process may take together with others, if there is a limit.
pub fn quota() -> Option<usize> {
    ControlGroups::own().cores()
}

/// The processor time of the calling thread.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).expect("every thread has a clock").into()
}

/// Keeps the calling thread on these cores.
#[cfg(target_os = "linux")]
pub fn bind(cores: &[usize]) {
    let mut set = nix::sched::CpuSet::new();
    // A thread that cannot be bound is only slower.
    let filled = cores.iter().try_for_each(|&core| set.set(core));
    _ = filled.and_then(|()| nix::sched::sched_setaffinity(nix::unistd::Pid::from_raw(0), &set));
}
