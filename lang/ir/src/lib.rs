//! Lowers a checked program to a structured, monomorphic IR, and optimises it.
//!
//! [`program`] and [`value`] define the IR. `lower` makes it, one function at a time and only when `passes` asks.

#![forbid(unsafe_code)]

mod globals;
mod layout;
mod lower;
mod passes;
mod print;
pub mod program;
mod sites;
pub mod value;
mod verify;
pub mod visit;

use spmd_check::tree;
use spmd_syntax::Diagnostic;

pub use sites::{Location, Sites};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The size of the world, which is a constant to the optimiser.
    pub ranks: usize,
    /// Without it, only the pass that counts references runs.
    pub optimises: bool,
    /// Whether to tell the runtime of every load and store of a window's memory.
    pub finds_races: bool,
}

/// What a program runs after it has set its constants.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The top-level statements, or a test.
    pub function: tree::FunctionId,
}

/// What outlasts one program: the prompt compiles each entry with the same one.
#[derive(Default)]
pub struct Compiler {
    pub sites: Sites,
    layouts: layout::Layouts,
    globals: globals::Globals,
}

impl Compiler {
    /// Compiles a program that has no errors. It is refused only if it is past a limit of size.
    pub fn compile(
        &mut self,
        tree: &tree::Program,
        entry: Entry,
        options: Options,
    ) -> Result<program::Program, Box<Diagnostic>> {
        passes::run(lower::Unit::new(tree, self, options), entry)
    }
}
