//! What the compiler keeps from one entry of a prompt to the next. A whole program needs none of it.

use spmd_check::tree::{self, ConstantId, FunctionId};
use spmd_check::types::Type;
use spmd_syntax::Diagnostic;

use crate::layout::TooLarge;
use crate::lower::{Declarations, MonoItem, Tables, Unit};
use crate::program::Program;
use crate::{GlobalSlot, Options, Sites, passes};

/// Compiles entries that run one after another in the same globals, and so all with the same options.
pub struct IrSession {
    options: Options,
    tables: Tables,
    /// What lets a program call the code of earlier ones, so that each function is compiled once.
    declarations: Declarations,
    cache: passes::Cache,
}

/// What one entry runs. It leaves its constants set, and overwrites no variable.
#[derive(Clone)]
pub struct PromptEntry {
    pub function: FunctionId,
    /// Those to set first, in order.
    pub constants: Vec<ConstantId>,
    pub arguments: Vec<PromptArgument>,
    /// Where the function's result goes: to one slot, or a tuple's parts to one each. They are empty until then.
    pub results: Vec<GlobalSlot>,
}

#[derive(Clone)]
pub struct PromptArgument {
    pub before: GlobalSlot,
    /// For an `inout` parameter, the empty slot that gets its last value.
    pub after: Option<GlobalSlot>,
}

impl IrSession {
    pub fn new(options: Options) -> IrSession {
        IrSession {
            options,
            tables: Tables::default(),
            declarations: Declarations::default(),
            cache: passes::Cache::default(),
        }
    }

    /// The program leaves out what earlier ones have. If it is not loaded after them, [`Self::forget_code`] must follow.
    pub fn compile(&mut self, tree: &tree::Program, entry: PromptEntry) -> Result<Program, Box<Diagnostic>> {
        let unit = Unit::new(tree, entry.function, &mut self.tables, &mut self.declarations, self.options);
        let constants = entry.constants.clone();
        passes::run(unit, MonoItem::Prompt(entry), &constants, Some(&mut self.cache))
            .inspect_err(|_| self.forget_code())
    }

    /// Makes the next program stand alone.
    pub fn forget_code(&mut self) {
        (self.declarations, self.cache) = Default::default();
    }

    /// Of all entries so far.
    pub fn sites(&self) -> &Sites {
        &self.tables.sites
    }

    pub fn allocate(&mut self, tree: &tree::Program, ty: &Type) -> Result<GlobalSlot, Box<Diagnostic>> {
        let refusal = |_| Diagnostic::error("type", TooLarge::MESSAGE).help(TooLarge::help());
        Ok(self.tables.globals.allocate(self.tables.layouts.of(tree, ty).map_err(refusal)?))
    }

    /// Lets another value have the slot, which has been emptied.
    pub fn free(&mut self, slot: GlobalSlot) {
        self.tables.globals.free(slot);
    }

    pub fn constant(&self, constant: ConstantId) -> Option<&GlobalSlot> {
        self.tables.globals.constants.get(&constant)
    }

    /// Takes back a constant whose entry failed, and gives its slot if it had one.
    pub fn forget_constant(&mut self, constant: ConstantId) -> Option<GlobalSlot> {
        // The library's constants are set again by the next entry, perhaps in other slots.
        self.forget_code();
        self.tables.globals.numbers.remove(&constant);
        self.tables.globals.constants.remove(&constant)
    }
}
