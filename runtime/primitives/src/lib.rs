//! The primitives that compiled spmd programs call, and the start of a run.
//!
//! The compiler is given [`hooks`] and [`primitive`]. What it makes goes to [`run`], or to a [`World`] that runs
//! one program after another. The [`Outcome`] is plain data, for the driver to word.

pub mod bind;
pub mod cluster;
mod communication;
mod console;
mod fault;
mod globals;
mod linkage;
mod outcome;
mod process;
mod rank;
#[cfg(test)]
mod tests;
mod values;
mod world;

pub use fault::{Exit, Fault};
pub use linkage::{hooks, primitive};
pub use outcome::{Outcome, Position, RankState, Snapshot};
pub use rank::Rank;
pub use spmd_abi::Program;
pub use spmd_comm::{Cart, Census, Communicator, Context, Group, WorldRank, report};
pub use spmd_sched::{Seeded, cores};
pub use spmd_value::{Error, handles_exhaustion};
pub use world::{GiveUp, MAX_RANKS, Options, Watcher, World, run};
