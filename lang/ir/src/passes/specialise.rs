//! Gives a function that is handed a known function, and is too large or too recursive to inline, a copy of its own
//! that calls that one directly.

use rustc_hash::FxHashMap;

use super::effects::UseCounts;
use crate::program::{Argument, Callee, EntryPoints, Function, FunctionId, Statement, Static, Statics};
use crate::value::{Operand, Var};
use crate::visit;

/// A recursion may hand itself a new closure at each level.
const MAX_COPIES: usize = 64;

/// The code of the function values among a function's parameters, by position.
type KnownFunctions = Vec<(usize, EntryPoints)>;

#[derive(Default)]
pub struct Specialisations {
    copies: FxHashMap<(FunctionId, KnownFunctions), FunctionId>,
    known: FxHashMap<FunctionId, KnownFunctions>,
}

impl Specialisations {
    /// In a copy, turns the calls of its known parameters into calls of their code.
    pub fn devirtualise(&self, id: FunctionId, function: &mut Function) {
        let known = self.parameters(id, function);
        visit::walk_mut(&mut function.body, &mut |statement| {
            if let Statement::Call(call) = statement
                && let Callee::Value(Operand::Var(value)) = call.callee
                && let Some(code) = known.get(&value)
            {
                call.callee = Callee::Function(code.adapter);
                call.arguments.insert(0, Argument::Borrowed(value.into()));
            }
        });
    }

    /// Points calls that hand over known functions to copies. `copy` declares one, if the callee can have any.
    pub fn redirect(
        &mut self,
        id: FunctionId,
        function: &mut Function,
        statics: &Statics,
        mut copy: impl FnMut(FunctionId) -> Option<FunctionId>,
    ) {
        let (mut values, uses) = (self.parameters(id, function), UseCounts::of(function));
        visit::walk_mut(&mut function.body, &mut |statement| match statement {
            Statement::Closure(closure) if uses.is_fixed(closure.result) => {
                values.insert(closure.result, closure.code);
            }
            Statement::Call(call) if let Callee::Function(callee) = call.callee => {
                let code = |argument: &Argument| match *argument {
                    Argument::Borrowed(Operand::Var(var)) => values.get(&var).copied(),
                    Argument::Borrowed(Operand::Static(id))
                        if let Static::Function { code, .. } = statics[id] =>
                    {
                        Some(code)
                    }
                    _ => None,
                };
                let known: KnownFunctions = call
                    .arguments
                    .iter()
                    .enumerate()
                    .filter_map(|(at, each)| Some((at, code(each)?)))
                    .collect();
                if known.is_empty() || self.known.contains_key(&callee) {
                    return;
                }
                let key = (callee, known);
                if self.copies.len() < MAX_COPIES
                    && !self.copies.contains_key(&key)
                    && let Some(new) = copy(callee)
                {
                    self.known.insert(new, key.1.clone());
                    self.copies.insert(key.clone(), new);
                }
                call.callee = Callee::Function(self.copies.get(&key).copied().unwrap_or(callee));
            }
            _ => {}
        });
    }

    fn parameters(&self, id: FunctionId, function: &Function) -> FxHashMap<Var, EntryPoints> {
        self.known
            .get(&id)
            .into_iter()
            .flatten()
            .map(|&(at, code)| (function.parameters[at].0, code))
            .collect()
    }
}
