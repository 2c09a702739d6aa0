//! Translates one function of the IR into Cranelift's.

mod call;
mod control;
mod kernel;
mod memory;
mod roots;
mod value;
mod variables;

use cranelift_codegen::entity::PrimaryMap;
use cranelift_codegen::ir::types::{F32, F32X4, F64, F64X2, I64};
use cranelift_codegen::ir::{self, StackSlot};
use cranelift_jit::JITModule;
use cranelift_module::FuncId;
use rustc_hash::FxHashMap;
use spmd_abi::{self as abi, Hooks, Passing};
use spmd_ir::program::{
    BlockId, Callee, Flow, Function, FunctionId, PrimitiveId, PrimitiveInstance, Statement,
};
use spmd_ir::value::{Binary, Class, Operand, Rvalue, Var};
use spmd_ir::visit;

use self::variables::{Edge, Variables};
use crate::builder::{ClifBuilder, ins};
use crate::statics::StaticObjects;
use crate::thunks::Thunks;

/// All that a function may refer to.
pub struct Linked<'a> {
    pub hooks: &'a Hooks,
    pub thunks: &'a Thunks,
    pub functions: &'a FxHashMap<FunctionId, FuncId>,
    pub statics: &'a StaticObjects,
    pub primitives: PrimaryMap<PrimitiveId, (&'a PrimitiveInstance, abi::Primitive)>,
}

struct Translator<'a> {
    b: ClifBuilder<'a>,
    function: &'a Function,
    linked: &'a Linked<'a>,
    variables: Variables,
    /// For each enclosing block, the mark at which it began and the edges that have left it.
    exits: FxHashMap<BlockId, (usize, Vec<Edge>)>,
    /// The one frame that all calls of primitives and kernels share.
    frame: Option<StackSlot>,
    /// The arithmetic that the statement before this one checked, with its result.
    checked: Option<(Binary, Operand, Operand, ir::Value)>,
}

/// A function returns its results, then its `inout` parameters.
pub fn signature(function: &Function) -> ir::Signature {
    let parameters: Vec<ir::Type> =
        function.parameters.iter().map(|&(var, _)| register(function.class(var))).collect();
    let results = function.results.iter().copied().chain(inouts(function).map(|var| function.class(var)));
    crate::signature(
        crate::convention(parameters.len()),
        &parameters,
        &results.map(register).collect::<Vec<_>>(),
    )
}

/// Gives the function, and the machine code of the kernels that it calls.
pub fn function(
    function: &Function,
    linked: &Linked<'_>,
    module: &mut JITModule,
) -> (ir::Function, Vec<(FuncId, Vec<u8>)>) {
    let variables = Variables::new(function);
    let body = &function.body;
    let (b, parameters) = ClifBuilder::new(module, signature(function));
    let mut this = Translator {
        b,
        function,
        linked,
        variables,
        exits: FxHashMap::default(),
        frame: None,
        checked: None,
    };
    for (&(var, _), value) in function.parameters.iter().zip(parameters) {
        this.variables.set(var, value);
    }
    // The owned parameters are rooted before the first poll can end the rank.
    let rooting =
        body.iter().take_while(|statement| matches!(statement, Statement::Root(_, Operand::Var(_)))).count();
    this.push_roots();
    this.body(&body[..rooting]);
    // A function that calls no compiled code adds one frame at most, for which the runtime leaves room.
    let calls = |statement: &Statement| matches!(statement, Statement::Call(call) if !matches!(call.callee, Callee::Primitive(_) | Callee::Announcement(_)));
    if visit::any(body, &calls) {
        this.poll(function.site, true);
    }
    this.body(&body[rooting..]);
    (this.b.func, this.b.assembled)
}

fn inouts(function: &Function) -> impl Iterator<Item = Var> {
    function.parameters.iter().filter(|(_, passing)| *passing == Passing::Inout).map(|&(var, _)| var)
}

fn register(class: Class) -> ir::Type {
    match class {
        Class::Int | Class::Object => I64,
        Class::F64 => F64,
        Class::F32 => F32,
        Class::F64x2 => F64X2,
        Class::F32x4 => F32X4,
    }
}

impl Translator<'_> {
    fn body(&mut self, body: &[Statement]) -> Flow {
        self.checked = None;
        let continues = body.iter().all(|statement| self.statement(statement) == Flow::Continues);
        self.checked = None;
        if continues { Flow::Continues } else { Flow::Jumps }
    }

    fn statement(&mut self, statement: &Statement) -> Flow {
        let checked = self.checked.take();
        match statement {
            Statement::Let(var, value) => {
                let result = match checked {
                    Some((op, a, b, result)) if *value == Rvalue::Binary(op, a, b) => result,
                    _ => self.value(value),
                };
                self.variables.set(*var, result);
            }
            Statement::Check(condition, failure) => self.check(condition, failure),
            Statement::Store(address, value) => self.store(address, *value),
            Statement::Take(var, address) => {
                let object = self.load(address);
                self.variables.set(*var, object);
            }
            Statement::Allocate(allocation) => self.allocate(allocation),
            Statement::Unshare(var, site) => self.unshare(*var, false, *site),
            Statement::Grow(var, site) => self.unshare(*var, true, *site),
            Statement::SetLength(var, length) => self.set_length(*var, *length),
            Statement::Closure(closure) => self.closure(closure),
            Statement::SetGlobal(leaf, value) => {
                let globals = self.globals();
                self.store_leaf(globals, *leaf, *value);
            }
            Statement::Root(slot, object) => self.root(*slot, *object),
            Statement::Call(call) => self.call(call),
            Statement::Kernel(kernel) => self.kernel(kernel),
            Statement::Poll(site) => self.poll(*site, false),
            Statement::Retain(object) => self.count(self.linked.thunks.retain, *object),
            Statement::Release(var) => self.count(self.linked.thunks.release, (*var).into()),
            Statement::If(condition, then, otherwise) => {
                return self.conditional(*condition, then, otherwise);
            }
            Statement::Block(label, body) => return self.block(*label, body),
            Statement::For(counted) => self.counted(counted),
            Statement::Loop(body) => self.repeat(body),
            Statement::Break(label) => self.leave(*label),
            Statement::Return(values) => {
                let all = values.iter().copied().chain(inouts(self.function).map(Operand::Var));
                let values: Vec<ir::Value> = all.map(|value| self.operand(value)).collect();
                self.pop_roots();
                ins!(self.b, return_(&values));
            }
            Statement::Unreachable => self.b.unreachable(),
        }
        if statement.is_jump() || matches!(statement, Statement::Loop(_)) {
            Flow::Jumps
        } else {
            Flow::Continues
        }
    }

    fn operand(&mut self, operand: Operand) -> ir::Value {
        match operand {
            Operand::Var(var) => self.variables.get(var),
            Operand::Int(value) => self.b.int(value),
            Operand::F64(bits) => ins!(self.b, f64const(f64::from_bits(bits))),
            Operand::F32(bits) => ins!(self.b, f32const(f32::from_bits(bits))),
            Operand::Null => self.b.int(0),
            Operand::Static(id) => self.b.address_of(self.linked.statics.address(id)),
        }
    }

    fn count(&mut self, thunk: FuncId, object: Operand) {
        let object = self.operand(object);
        self.b.call(thunk, &[object]);
    }
}
