//! Translates one function of the IR for a [`TargetMachine`].

mod control;
mod memory;
mod roots;
mod value;
mod variables;

use cranelift_codegen::entity::PrimaryMap;
use cranelift_module::FuncId;
use rustc_hash::FxHashMap;
use spmd_abi::{self as abi, Hooks};
use spmd_ir::Target;
use spmd_ir::program::{
    BlockId, Flow, Function, FunctionId, MathFunctions, PrimitiveId, PrimitiveInstance, Statement,
};
use spmd_ir::value::{Operand, Rvalue};

use self::control::Exits;
use self::variables::Variables;
use crate::machine::{Pointer, TargetMachine};
use crate::statics::StaticObjects;

/// All that a function may refer to.
pub struct Linked<'a> {
    pub hooks: &'a Hooks,
    /// With whether each is a leaf.
    pub functions: &'a FxHashMap<FunctionId, (FuncId, bool)>,
    pub math: &'a MathFunctions,
    pub statics: &'a StaticObjects,
    pub primitives: &'a PrimaryMap<PrimitiveId, (PrimitiveInstance, abi::Primitive)>,
    /// For each primitive that calls C.
    pub trampolines: &'a FxHashMap<PrimitiveId, FuncId>,
    pub profiles: bool,
}

pub struct Translator<'a, M: TargetMachine> {
    pub m: M,
    pub function: &'a Function,
    pub linked: &'a Linked<'a>,
    pub variables: Variables<M>,
    /// Whose vectors the machine has.
    target: Target,
    exits: FxHashMap<BlockId, Exits<M>>,
    /// How many loops are open.
    loops: usize,
    /// The variables of the open loops that count up by one, and have loops inside.
    outer_counters: Vec<Operand>,
    scratch: Option<M::Value>,
    /// The arithmetic that the statement before this one checked, with its result.
    checked: Option<(Rvalue, M::Value)>,
}

impl<'a, M: TargetMachine> Translator<'a, M> {
    /// Starts the function, and gives the statements that remain. Its owned parameters have been rooted by then, so
    /// the first poll may end the rank.
    pub fn begin(
        mut m: M,
        function: &'a Function,
        linked: &'a Linked<'a>,
        target: Target,
        parameters: Vec<M::Value>,
    ) -> (Self, &'a [Statement]) {
        let scratch = (function.scratch > 0).then(|| m.stack_slot(function.scratch as usize));
        let (variables, exits) = (Variables::new(function), FxHashMap::default());
        let mut this = Translator {
            m,
            function,
            linked,
            variables,
            target,
            exits,
            loops: 0,
            outer_counters: Vec::new(),
            scratch,
            checked: None,
        };
        for (&(var, _), value) in function.parameters.iter().zip(parameters) {
            this.variables.set(var, value);
        }
        let (rooting, rest) = function.body.split_at(function.rooting().len());
        this.push_roots();
        this.body(rooting);
        (this, rest)
    }

    pub fn body(&mut self, body: &[Statement]) -> Flow {
        self.checked = None;
        let is_store = |statement: &Statement| matches!(statement, Statement::StoreVector(..));
        let continues = body.chunk_by(|a, b| is_store(a) && is_store(b)).all(|run| {
            if is_store(&run[0]) {
                self.store_vectors(run);
                return true;
            }
            self.statement(&run[0]) == Flow::Continues
        });
        self.checked = None;
        if continues { Flow::Continues } else { Flow::Jumps }
    }

    pub fn operand(&mut self, operand: Operand) -> M::Value {
        match operand {
            Operand::Var(var) => self.variables.get(var),
            Operand::Null => self.int(0),
            Operand::Static(id) => self.int(self.linked.statics.address(id) as i64),
            _ => self.m.constant(operand),
        }
    }

    pub fn int(&mut self, value: i64) -> M::Value {
        self.m.constant(Operand::Int(value))
    }

    fn statement(&mut self, statement: &Statement) -> Flow {
        let checked = self.checked.take();
        if let Some(site) = self.linked.profiles.then(|| self.function.origin_of(statement)).flatten() {
            self.m.locate(site);
        }
        match statement {
            Statement::Let(var, value) => {
                let result = match checked {
                    Some((arithmetic, result)) if arithmetic == *value => result,
                    _ => self.value(value),
                };
                self.variables.set(*var, result);
                if let Rvalue::Load(address) = value {
                    self.prefetch_next_row(address);
                }
            }
            Statement::Check(condition, failure) => self.check(condition, failure),
            Statement::Store(address, value) => {
                let (at, value) = (self.locate(address), self.operand(*value));
                self.m.store(address.cell, at, value);
            }
            Statement::Take(var, address) => {
                let object = self.value(&Rvalue::Load(*address));
                self.variables.set(*var, object);
            }
            Statement::LoadVector(var, access) => {
                let access = self.lane_access(access, (*var).into(), false);
                let vector = self.m.load_lanes(&access);
                self.variables.set(*var, vector);
            }
            Statement::StoreVector(..) => unreachable!("a run of them is made at once"),
            Statement::Unshare(var, site) => self.unshare(*var, *site),
            Statement::Grow(var, site) => {
                let grown = self.m.call_rare_hook(
                    self.linked.hooks.grow as *const (),
                    self.variables.get(*var),
                    *site,
                );
                self.variables.set(*var, grown);
            }
            Statement::SetLength(var, length) => self.set_length(*var, *length),
            Statement::SetGlobal(leaf, value) => {
                let (globals, value) = (self.globals(), self.operand(*value));
                self.m.store(leaf.cell, Pointer::at(globals, leaf.offset as usize), value);
            }
            Statement::Root(slot, object) => self.root(*slot, *object),
            Statement::ReleaseRoots(slots) => self.release_roots(slots),
            Statement::Call(_) | Statement::Allocate(_) | Statement::Closure(_) => {
                M::call_statement(self, statement)
            }
            Statement::Poll(site) => self.poll(*site),
            Statement::Retain(object) => {
                let object = self.operand(*object);
                self.m.retain(object);
            }
            Statement::Release(var) => self.m.release(self.variables.get(*var)),
            Statement::If(condition, then, otherwise) => {
                return self.conditional(*condition, then, otherwise);
            }
            Statement::Block(label, body) => return self.block(*label, body),
            Statement::For(counted) => self.counted(counted),
            Statement::Loop(body) => self.repeat(body),
            Statement::Break(label) => self.leave(*label),
            Statement::Return(values) => {
                let all = values.iter().copied().chain(self.function.inouts().map(Operand::Var));
                let values: Vec<_> = all.map(|value| self.operand(value)).collect();
                self.pop_roots();
                self.m.finish(&values);
            }
            Statement::Unreachable => self.m.unreachable(),
        }
        if statement.is_jump() || matches!(statement, Statement::Loop(_)) {
            Flow::Jumps
        } else {
            Flow::Continues
        }
    }
}
