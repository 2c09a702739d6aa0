//! Runs ranks as fibers on worker threads.
//!
//! [`run`] starts one [`Fiber`] for each rank. A fiber waits for a condition with [`Fiber::wait`], and whoever
//! makes the condition true calls [`Fiber::wake`]. The scheduler does not know what anyone waits for: when a
//! run is stopped, by a deadlock or otherwise, each wait returns [`Stopped`] and its caller says what it was.

mod blocking;
mod contention;
mod fiber;
mod frames;
mod huddle;
mod idle;
mod latecomers;
#[cfg(all(test, unix))]
mod model;
mod monitor;
mod network;
mod park;
mod per_fiber;
mod policy;
mod pool;
mod profile;
mod run;
mod runner;
mod scheduler;
mod sharing;
mod stacks;
mod stall;
mod tabulate;
#[cfg(test)]
mod tests;
mod worker;

pub use fiber::{Fiber, FiberSet, Interruption, Stopped};
pub use latecomers::Latecomers;
pub use monitor::BETWEEN_SUSPICIONS;
pub use network::{Network, Wakeup};
pub use policy::{Choice, Policy, Seeded};
pub use profile::Profile;
pub use run::{Config, StopCause, Tasks, cores, run};
pub use scheduler::Scheduler;
pub use stall::Stall;
pub use tabulate::tabulate;

/// What the model-checked modules synchronise with. `model` compiles them again with loom's twins.
/// loom has none of parking_lot's locks, so these are the standard library's.
mod sync {
    pub use std::sync::{Condvar, Mutex, atomic};
}
