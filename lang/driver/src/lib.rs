//! Compiles a checked program and runs it: once, under a schedule, under many, or as one rank of an MPI job.

#![forbid(unsafe_code)]

mod arena;
pub mod cluster;
mod executable;
mod replay;
mod schedule;
mod spawner;
mod trace_file;
pub mod verify;

pub use arena::CodeArena;
pub use executable::{Executable, Purpose, compile, compile_options, parse_ranks, parse_target};
pub use replay::Replay;
pub use schedule::Execution;
pub use spawner::Spawner;
pub use trace_file::TraceFile;
