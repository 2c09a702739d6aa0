//! Lowers a checked program to a structured, monomorphic IR, and optimises it.
//!
//! [`program`] and [`value`] define the IR. `lower` makes it, one function at a time and only when `passes` asks.

#![forbid(unsafe_code)]

mod assigned;
mod globals;
pub mod kernel;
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
use spmd_check::types::Type;
use spmd_syntax::Diagnostic;

pub use globals::Slot;
pub use sites::{Location, Sites};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The size of the world, which is a constant to the optimiser.
    pub ranks: usize,
    /// Without it, only the pass that counts references runs.
    pub optimises: bool,
    /// Whether to tell the runtime of every load and store of a window's memory.
    pub finds_races: bool,
    /// Whether the back end can assemble a [`kernel::Kernel`].
    pub has_kernels: bool,
    /// Whether to keep a shadow stack of owned objects, which the runtime releases if a rank fails. A process that
    /// ends with its run has no need of one.
    pub keeps_roots: bool,
}

/// What a program runs after it has set its constants.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The top-level statements, or a test.
    pub function: tree::FunctionId,
}

/// What one entry at a prompt runs. It leaves its constants set, and overwrites no variable.
#[derive(Clone)]
pub struct Step {
    pub function: tree::FunctionId,
    /// Those to set first, in order.
    pub constants: Vec<tree::ConstantId>,
    pub arguments: Vec<StepArgument>,
    /// Where the function's result goes: to one slot, or a tuple's parts to one each. They are empty until then.
    pub results: Vec<Slot>,
}

#[derive(Clone)]
pub struct StepArgument {
    pub before: Slot,
    /// For an `inout` parameter, the empty slot that gets its last value.
    pub after: Option<Slot>,
}

/// What outlasts one program: the prompt compiles each entry with the same one.
#[derive(Default)]
pub struct Compiler {
    pub sites: Sites,
    layouts: layout::Layouts,
    globals: globals::Globals,
}

impl Compiler {
    /// Compiles a program that has no errors, and forgets all earlier ones. It is refused only if it is past a limit
    /// of size.
    pub fn compile(
        &mut self,
        tree: &tree::Program,
        entry: Entry,
        options: Options,
    ) -> Result<program::Program, Box<Diagnostic>> {
        *self = Compiler::default();
        let mut unit = lower::Unit::new(tree, self, options);
        unit.outermost = entry.function;
        passes::run(unit, lower::Job::Entry(entry), &tree.initialisation)
    }

    /// As [`Compiler::compile`], for a program that runs in the globals that earlier steps have left.
    pub fn compile_step(
        &mut self,
        tree: &tree::Program,
        step: Step,
        options: Options,
    ) -> Result<program::Program, Box<Diagnostic>> {
        let (mut unit, constants) = (lower::Unit::new(tree, self, options), step.constants.clone());
        unit.outermost = step.function;
        passes::run(unit, lower::Job::Step(step), &constants)
    }

    pub fn allocate(&mut self, tree: &tree::Program, ty: &Type) -> Result<Slot, Box<Diagnostic>> {
        let refusal = |_| Diagnostic::error("type", layout::TooLarge::MESSAGE).help(layout::TooLarge::help());
        Ok(self.globals.allocate(self.layouts.of(tree, ty).map_err(refusal)?))
    }

    /// Lets another value have the slot, which has been emptied.
    pub fn free(&mut self, slot: Slot) {
        self.globals.free(slot);
    }

    pub fn constant(&self, constant: tree::ConstantId) -> Option<&Slot> {
        self.globals.constants.get(&constant)
    }

    /// Takes back a constant whose step failed, and gives its slot if it had one.
    pub fn forget_constant(&mut self, constant: tree::ConstantId) -> Option<Slot> {
        self.globals.numbers.remove(&constant);
        self.globals.constants.remove(&constant)
    }
}
