//! All of the runtime that is particular to Linux or to x86-64, each part with a path for any other Unix beside it.

mod cgroup;
pub mod cores;
pub mod crash;
pub mod library;
mod lost;
mod machine;
mod numa;
pub mod pages;
mod probe;
pub mod process;
mod range_lock;
mod reservation;
pub mod room;

pub use lost::Reading;
pub use machine::{exit_at_once, host_name, prefetch_for_writing, stack_pointer, vectorised};
pub use numa::NumaNodes;
pub use probe::{Probe, Sample};
pub use range_lock::RangeLock;
pub use reservation::Reservation;
