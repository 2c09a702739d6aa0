//! Keeps the prompt's variables and constants in the globals of its ranks.
//!
//! An entry writes only to fresh slots, so until it is committed every variable is as it was. Whatever slot is
//! handed out holds, on each rank, zeros or a value of its type; a vacant one holds zeros.

use std::collections::HashMap;

use spmd_check::tree::Program;
use spmd_check::{CheckedEntry, Variable, VariableId};
use spmd_ir::{GlobalSlot, IrSession, PromptArgument, PromptEntry};
use spmd_run::{Census, Outcome, RunOptions, World};
use spmd_syntax::Diagnostic;
use spmd_value::ValueRef;

pub struct Store {
    world: World,
    variables: HashMap<VariableId, GlobalSlot>,
    /// Functions that were declared earlier may read a constant whose name has been used again, so all are kept.
    constants: Vec<GlobalSlot>,
}

impl Store {
    pub fn new(options: RunOptions) -> Store {
        let world = World::new(RunOptions { label: true, ..options });
        Store { world, variables: HashMap::new(), constants: Vec::new() }
    }

    /// Finds the entry's inputs, and room for all that it leaves. The first of the results is its value.
    pub fn plan(
        &self,
        entry: &CheckedEntry,
        program: &Program,
        ir: &mut IrSession,
    ) -> Result<PromptEntry, Box<Diagnostic>> {
        let mut fresh = |ty| ir.allocate(program, ty);
        let types = std::iter::once(&entry.value).chain(entry.outputs.iter().map(|variable| &variable.ty));
        let results = types.map(&mut fresh).collect::<Result<_, _>>()?;
        let mut arguments = Vec::new();
        for Variable { id, ty, mutable, .. } in &entry.inputs {
            let after = mutable.then(|| fresh(ty)).transpose()?;
            arguments.push(PromptArgument { before: self.slot(*id).clone(), after });
        }
        Ok(PromptEntry {
            function: entry.function,
            constants: entry.initialisation.clone(),
            arguments,
            results,
        })
    }

    pub fn run(&mut self, code: spmd_abi::CompiledProgram, is_watched: bool) -> Outcome {
        if is_watched { self.world.run(code) } else { self.world.run_unwatched(code) }
    }

    /// Makes what every rank has written the new state.
    pub fn commit(&mut self, entry: &CheckedEntry, step: PromptEntry, ir: &mut IrSession) {
        self.constants.extend(step.constants.iter().filter_map(|&id| ir.constant(id).cloned()));
        let mut results = step.results.into_iter();
        let mut spent = Vec::from_iter(results.next());
        let changed =
            entry.inputs.iter().zip(step.arguments).filter_map(|(input, each)| Some((input, each.after?)));
        for (variable, slot) in changed.chain(entry.outputs.iter().zip(results)) {
            spent.extend(self.variables.insert(variable.id, slot));
        }
        spent.extend(entry.shadowed.iter().filter_map(|variable| self.variables.remove(&variable.id)));
        self.vacate(spent, ir);
    }

    /// Drops what some ranks may have written before another failed.
    pub fn abandon(&mut self, step: PromptEntry, ir: &mut IrSession) {
        let mut spent = step.results;
        spent.extend(step.arguments.into_iter().filter_map(|argument| argument.after));
        spent.extend(step.constants.iter().filter_map(|&id| ir.forget_constant(id)));
        self.vacate(spent, ir);
    }

    pub fn slot(&self, variable: VariableId) -> &GlobalSlot {
        &self.variables[&variable]
    }

    /// By rank. The slot is a variable's, or a result of the step that has just succeeded.
    pub fn values(&self, slot: &GlobalSlot) -> Vec<ValueRef<'_>> {
        // SAFETY: every rank has got through the step that writes such a slot.
        unsafe { self.world.globals(slot.offset(), slot.ty()) }.collect()
    }

    /// Whether spawned ranks wait for a later entry.
    pub fn has_waiting_ranks(&self) -> bool {
        self.world.has_waiting_ranks()
    }

    pub fn census(&mut self) -> Census {
        self.world.census()
    }

    fn vacate(&mut self, slots: Vec<GlobalSlot>, ir: &mut IrSession) {
        for slot in slots {
            release(&mut self.world, &slot);
            ir.free(slot);
        }
        self.close_files(true);
        self.world.free_unreachable_windows();
    }

    /// No entry is to blame for a failure here, so none is taken back.
    fn close_files(&mut self, only_unreachable: bool) {
        if let Err(error) = self.world.close_files(only_unreachable) {
            self.world.eprint(&format!("error[{}]: {}", error.code.name(), error.message));
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.close_files(false);
        self.variables.values().chain(&self.constants).for_each(|slot| release(&mut self.world, slot));
    }
}

fn release(world: &mut World, slot: &GlobalSlot) {
    // SAFETY: the module's invariant.
    unsafe { world.release_globals(slot.offset(), slot.ty()) }
}
