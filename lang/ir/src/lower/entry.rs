//! The function that a rank starts in: of a whole program, or of one entry at a prompt.

use spmd_abi::Site;
use spmd_check::tree::{ConstantId, FunctionId, Instance};

use super::emit::{Passed, operands};
use super::{Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::program::{Leaf, Statement};
use crate::value::{Cell, Rvalue};
use crate::{GlobalSlot, PromptEntry};

impl Lowerer<'_, '_> {
    /// Sets the constants, and runs the program's statements.
    pub(super) fn entry_body(&mut self, entry: FunctionId) -> Lowered {
        self.function.name = "entry".into();
        for &constant in &self.unit.tree.initialisation {
            if !self.unit.folded.contains_key(&constant) {
                let objects =
                    self.set_constant(constant)?.into_iter().filter(|leaf| leaf.cell == Cell::Object);
                self.unit.constant_objects.extend(objects.map(|leaf| leaf.offset as usize));
            }
        }
        self.invoke(plain(entry), Vec::new(), Site::INHERITED)?;
        Ok(Vec::new())
    }

    /// Even a folded constant is set, since later programs know only the numbers that constants fold to.
    pub(super) fn prompt_body(&mut self, entry: &PromptEntry) -> Lowered {
        self.function.name = "entry".into();
        for &constant in &entry.constants {
            self.set_constant(constant)?;
        }
        let instance = plain(entry.function);
        let (mut passed, mut changed) = (Vec::new(), Vec::new());
        for (position, argument) in entry.arguments.iter().enumerate() {
            let ty = self.parameter_type(&instance, position);
            let value: Leaves =
                argument.before.leaves().map(|leaf| self.compute(Rvalue::Global(leaf))).collect();
            passed.push(match &argument.after {
                None => Passed::Borrowed(ty, value),
                Some(after) => {
                    let vars = self.copies(&value);
                    changed.push((after, operands(&vars)));
                    Passed::Inout(ty, vars)
                }
            });
        }
        let result = self.invoke(instance, passed, Site::INHERITED)?;
        self.set_globals(entry.results.iter().flat_map(GlobalSlot::leaves), result);
        for (slot, value) in changed {
            self.set_globals(slot.leaves(), value);
        }
        Ok(Vec::new())
    }

    fn set_constant(&mut self, constant: ConstantId) -> Lowered<Vec<Leaf>> {
        let function = self.unit.tree.constants[constant].value;
        let value = self.invoke(plain(function), Vec::new(), Site::INHERITED)?;
        let layout = self.layout(&self.unit.function(function).result)?;
        let leaves = self.unit.tables.globals.constant(constant, &layout);
        self.set_globals(leaves.iter().copied(), value);
        Ok(leaves)
    }

    fn set_globals(&mut self, leaves: impl Iterator<Item = Leaf>, value: Leaves) {
        leaves.zip(value).for_each(|(leaf, operand)| self.emit(Statement::SetGlobal(leaf, operand)));
    }
}

fn plain(function: FunctionId) -> Instance {
    Instance { function, types: Vec::new() }
}
