//! Lowers a checked program to a structured, monomorphic IR, and optimises it.
//!
//! [`program`] and [`value`] define the IR. `lower` makes it, one function at a time and only when `passes` asks.

#![forbid(unsafe_code)]

mod assigned;
mod build;
mod fingerprint;
mod globals;
mod interval;
mod layout;
mod lower;
mod passes;
mod print;
pub mod program;
mod session;
mod sites;
mod target;
#[cfg(test)]
mod tests;
pub mod value;
pub mod vector;
mod verdict;
mod verify;
pub mod visit;

use spmd_abi::Site;
use spmd_check::tree;
use spmd_syntax::Diagnostic;

pub use globals::GlobalSlot;
pub use session::{IrSession, PromptArgument, PromptEntry};
pub use sites::{Location, Sites};
pub use target::{Method, Target};
pub use verdict::{Obstacle, Verdict, explain_loops};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub target: Target,
    /// The size of the world, which is a constant to the optimiser.
    pub ranks: usize,
    /// Without it, only the pass that counts references runs.
    pub optimises: bool,
    /// Whether to tell the runtime of every load and store of a window's memory.
    pub finds_races: bool,
    /// Whether to keep a shadow stack of owned objects, which the runtime releases if a rank fails. A process that
    /// ends with its run has no need of one.
    pub keeps_roots: bool,
    /// Whether to note which line each instruction comes from. The code is otherwise the same.
    pub profiles: bool,
    /// The sites up to this one are those of the run's other programs.
    pub taken: Site,
}

/// Compiles a program that has no errors, to set its constants and run `entry`: the top-level statements, or a test.
/// It is refused only if it is past a limit of size.
pub fn compile(
    tree: &tree::Program,
    entry: tree::FunctionId,
    options: Options,
) -> Result<(program::Program, Sites), Box<Diagnostic>> {
    let mut tables = lower::Tables { sites: Sites::after(options.taken), ..Default::default() };
    let mut declarations = Default::default();
    let unit = lower::Unit::new(tree, entry, &mut tables, &mut declarations, options);
    let program = passes::run(unit, lower::MonoItem::Entry(entry), &tree.initialisation, None)?;
    Ok((program, tables.sites))
}

impl Options {
    pub fn new(target: Target, ranks: usize) -> Options {
        Options {
            target,
            ranks,
            optimises: true,
            finds_races: false,
            keeps_roots: false,
            profiles: false,
            taken: Site::INHERITED,
        }
    }
}
