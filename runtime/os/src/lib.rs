//! All of the runtime that is particular to a system or to x86-64.
//!
//! `unix` and `windows` have the same modules with the same items, and the rest is written on top of whichever is built.
//! What only Linux has comes with a path for any other Unix beside it.

pub mod cores;
pub mod crash;
pub mod library;
mod lost;
mod machine;
mod numa;
mod range_lock;
mod stack;

cfg_select! {
    unix => {
        mod unix;
        use unix as system;
    }
    all(windows, target_arch = "x86_64") => {
        mod windows;
        use windows as system;
    }
}

use std::time::Duration;

pub use lost::Reading;
pub use machine::{prefetch_for_writing, stack_pointer, vectorised};
pub use numa::NumaNodes;
pub use range_lock::RangeLock;
pub use stack::StackSpan;
pub use system::host::{exit_at_once, host_name, prepare_process, state_folder};
pub use system::probe::Probe;
pub use system::reservation::Reservation;
pub use system::{file, pages, process, room, streams};

/// A request from outside that the process should stop.
#[derive(Clone, Copy)]
pub enum Signal {
    /// Ctrl-C.
    Interrupt,
    /// `SIGTERM`, or Ctrl-Break on Windows.
    Terminate,
}

/// Where a [`Probe`] has found its thread.
pub struct Sample {
    /// Of the instruction that was interrupted.
    pub address: usize,
    pub word: u32,
    /// The thread's processor time since the last sample.
    pub time: Duration,
}

/// The process's memory, in bytes.
pub struct Usage {
    /// What this process has in memory.
    pub resident: usize,
    /// What it could have besides, within the machine and its control groups.
    pub available: usize,
    /// What all processes may still map, touched or not, if the kernel does not overcommit.
    pub uncommitted: Option<usize>,
}
