//! Runs a compiled program on its ranks, and says how the run ended.
//!
//! A [`CompiledProgram`] goes to [`run`], or to a [`World`] that runs one program after another. Its primitives find all that
//! they need in their [`Rank`]. The [`Outcome`] is plain data, for reports to word.

mod by_rank;
pub mod cluster;
mod console;
mod fault;
mod globals;
mod open_files;
mod options;
mod outcome;
mod process;
mod progress_bar;
mod rank;
mod spawned;
#[cfg(test)]
mod tests;
mod world;

pub use by_rank::ByRank;
pub use fault::{Exit, Fallible, Fault};
pub use options::{GiveUp, MAX_RANKS, RunOptions, Watcher};
pub use outcome::{Outcome, Position, RankState, Snapshot};
pub use rank::Rank;
pub use spawned::Compiler;
pub use spmd_abi::CompiledProgram;
pub use spmd_comm::dynamic::Denial;
pub use spmd_comm::simulation::{Machine, Simulation};
pub use spmd_comm::{Cart, Census, Communicator, ContextId, Group, WorldRank, report};
pub use spmd_sched::{Profile, Seeded, cores};
pub use spmd_value::{Error, handles_exhaustion};
pub use world::{World, run};
