//! The front end over files: finds, reads and checks a program, for the commands, the prompt and the language server.

#![forbid(unsafe_code)]

mod analysis;
pub mod completion;
mod loader;
mod sources;
mod text;

pub use analysis::{Analysis, Runnable, analyse, analyse_beside, analyse_library, on_large_stack};
pub use loader::{Incremental, Overlay};
pub use sources::{LineColumn, SourceFile, Sources};
pub use text::{FileText, read, read_from};
