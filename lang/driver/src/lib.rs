//! Loads, checks, compiles and runs spmd programs.

mod analysis;
pub mod cluster;
mod compile;
mod loader;
pub mod manual;
pub mod prompt;
pub mod report;
mod schedule;
mod sources;
mod text;
pub mod verify;

pub use analysis::{Analysis, analyse, analyse_library, on_large_stack};
pub use compile::{Compiler, compile_options};
pub use loader::Overlay;
pub use schedule::{Run, run_scheduled};
pub use sources::{Position, Source, Sources};
pub use spmd_check::CheckOptions;
pub use text::{FileText, read, read_from};
