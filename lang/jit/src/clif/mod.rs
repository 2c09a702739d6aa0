//! The back end for all but leaf functions: Cranelift, whose vectors have 128 bits.

mod builder;
mod call;
pub mod foreign;
mod heap;
mod lanes;
mod scalar;
pub mod thunks;
mod vector;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F32X4, F64, F64X2, I8X16, I16X8, I32X4, I64, I64X2};
use cranelift_codegen::ir::{self, Block, StackSlot, TrapCode, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_jit::JITModule;
use spmd_abi::{CHECK_VALUES, Check, Site};
use spmd_ir::program::{Callee, Function, Statement};
use spmd_ir::value::{Binary, Cell, Class, Operand, Rvalue, Unary};
use spmd_ir::vector::Lane;
use spmd_ir::{Target, visit};

use self::builder::{ClifBuilder, MEMORY, ins};
use self::thunks::{FEW_VALUES, Thunks};
use crate::machine::{LaneAccess, Pointer, TargetMachine};
use crate::translate::{Linked, Translator};

pub struct Clif<'a> {
    b: ClifBuilder<'a>,
    thunks: &'a Thunks,
    /// The one frame that all calls of primitives and of leaf functions share.
    frame: Option<StackSlot>,
}

/// A function returns its results, then its `inout` parameters. A leaf takes the address of a word for each of those,
/// and before them for each parameter, by the convention of System V on every system.
pub fn signature(function: &Function) -> ir::Signature {
    if function.is_leaf {
        return crate::signature(CallConv::SystemV, &[I64], &[]);
    }
    let parameters: Vec<ir::Type> =
        function.parameters.iter().map(|&(var, _)| register(function.class(var))).collect();
    let results = function.results.iter().copied().chain(function.inouts().map(|var| function.class(var)));
    crate::signature(
        crate::convention(parameters.len()),
        &parameters,
        &results.map(register).collect::<Vec<_>>(),
    )
}

pub fn translate(
    function: &Function,
    linked: &Linked<'_>,
    thunks: &Thunks,
    module: &mut JITModule,
) -> ir::Function {
    let signature = signature(function);
    let (b, parameters) = ClifBuilder::new(module, signature);
    let (mut this, body) =
        Translator::begin(Clif { b, thunks, frame: None }, function, linked, Target::Portable, parameters);
    // A function that calls no compiled code adds one frame at most, for which the runtime leaves room.
    let calls = |statement: &Statement| matches!(statement, Statement::Call(call) if matches!(call.callee, Callee::Function(_) | Callee::Value(_)));
    if visit::any(body, &calls) {
        let (limit, stack) = (this.stack_limit(), ins!(this.m.b, get_stack_pointer(I64)));
        let is_below = ins!(this.m.b, icmp(IntCC::UnsignedLessThan, stack, limit));
        this.poll_if(is_below, function.site);
    }
    this.body(body);
    this.m.b.func
}

fn register(class: Class) -> ir::Type {
    match class {
        Class::Int | Class::Object => I64,
        Class::F64 => F64,
        Class::F32 => F32,
        Class::Vector(lane) | Class::Mask(lane) => match lane {
            Lane::I8 => I8X16,
            Lane::I16 => I16X8,
            Lane::I32 => I32X4,
            Lane::I64 => I64X2,
            Lane::F32 | Lane::F32In64 => F32X4,
            Lane::F64 => F64X2,
        },
    }
}

impl Clif<'_> {
    /// The address without its offset.
    fn element(&mut self, at: Pointer<Value>) -> Value {
        at.index.map_or(at.base, |(index, stride)| {
            let bytes = ins!(self.b, imul_imm_s(index, i64::from(stride)));
            ins!(self.b, iadd(at.base, bytes))
        })
    }
}

impl TargetMachine for Clif<'_> {
    type Value = Value;
    type Block = Block;

    fn locate(&mut self, site: Site) {
        self.b.location = ir::SourceLoc::new(site.0);
    }

    fn new_block(&mut self, is_cold: bool) -> Block {
        if is_cold { self.b.cold_block() } else { self.b.new_block() }
    }

    fn current(&self) -> Block {
        self.b.block
    }

    fn switch_to(&mut self, block: Block) {
        self.b.block = block;
    }

    fn parameters(&mut self, like: &[Value]) -> Vec<Value> {
        self.b.enter(self.b.block, like)
    }

    fn jump(&mut self, target: Block, arguments: &[Value]) {
        self.b.jump(target, arguments);
    }

    fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        ins!(self.b, brif(condition, then, &[], otherwise, &[]));
    }

    fn unreachable(&mut self) {
        ins!(self.b, trap(TrapCode::unwrap_user(1)));
    }

    fn finish(&mut self, results: &[Value]) {
        ins!(self.b, return_(results));
    }

    fn constant(&mut self, value: Operand) -> Value {
        match value {
            Operand::F64(bits) => ins!(self.b, f64const(f64::from_bits(bits))),
            Operand::F32(bits) => ins!(self.b, f32const(f32::from_bits(bits))),
            _ => self.b.int(value.int().expect("it is a number")),
        }
    }

    fn unary(&mut self, op: Unary, a: Value, class: Class) -> Value {
        self.vector_unary(op, a, class).unwrap_or_else(|| self.scalar_unary(op, a, class))
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value, class: Class) -> Value {
        match class.lane() {
            Some(lane) => self.vector_binary(op, a, b, lane),
            None if op.is_test() => {
                let holds = self.test(op, a, b);
                ins!(self.b, uextend(I64, holds))
            }
            None => self.arithmetic(op, a, b),
        }
    }

    fn divide(&mut self, a: Value, b: Value) -> (Value, Value) {
        let quotient = ins!(self.b, sdiv(a, b));
        let product = ins!(self.b, imul(quotient, b));
        (quotient, ins!(self.b, isub(a, product)))
    }

    fn select(&mut self, condition: Value, a: Value, b: Value, class: Class) -> Value {
        if class.lane().is_none() {
            return ins!(self.b, select(condition, a, b));
        }
        let mask = self.cast(condition, register(class));
        ins!(self.b, bitselect(mask, a, b))
    }

    fn multiply_add(&mut self, [a, b, c]: [Value; 3], _: Class) -> Value {
        ins!(self.b, fma(a, b, c))
    }

    fn lane_numbers(&mut self, lane: Lane) -> Value {
        let size = lane.size() as usize;
        let bytes: [u8; 16] =
            std::array::from_fn(|byte| if byte % size == 0 { (byte / size) as u8 } else { 0 });
        let constant = self.b.func.dfg.constants.insert(bytes[..].into());
        ins!(self.b, vconst(register(Class::Vector(lane)), constant))
    }

    fn checked(&mut self, fits: Binary, a: Value, b: Value, overflow: Block) -> Value {
        let (result, overflows) = self.overflowing(fits, a, b);
        self.b.leave_if(overflows, true, overflow, &[]);
        result
    }

    fn context(&mut self) -> Value {
        self.b.context()
    }

    fn stack_slot(&mut self, size: usize) -> Value {
        self.b.reserve(&mut None, size)
    }

    fn load(&mut self, cell: Cell, at: Pointer<Value>) -> Value {
        let (base, offset) = (self.element(at), at.offset);
        match cell {
            Cell::U8 => ins!(self.b, uload8(I64, MEMORY, base, offset)),
            Cell::I8 => ins!(self.b, sload8(I64, MEMORY, base, offset)),
            Cell::U16 => ins!(self.b, uload16(I64, MEMORY, base, offset)),
            Cell::I16 => ins!(self.b, sload16(I64, MEMORY, base, offset)),
            Cell::U32 => ins!(self.b, uload32(MEMORY, base, offset)),
            Cell::I32 => ins!(self.b, sload32(MEMORY, base, offset)),
            _ => ins!(self.b, load(register(cell.class()), MEMORY, base, offset)),
        }
    }

    fn store(&mut self, cell: Cell, at: Pointer<Value>, value: Value) {
        let (base, offset) = (self.element(at), at.offset);
        match (cell.class(), cell.size()) {
            (Class::Int, 1) => ins!(self.b, istore8(MEMORY, value, base, offset)),
            (Class::Int, 2) => ins!(self.b, istore16(MEMORY, value, base, offset)),
            (Class::Int, 4) => ins!(self.b, istore32(MEMORY, value, base, offset)),
            _ => ins!(self.b, store(MEMORY, value, base, offset)),
        };
    }

    fn load_acquire(&mut self, address: Value) -> Value {
        ins!(self.b, atomic_load(I64, MEMORY, address))
    }

    fn load_lanes(&mut self, access: &LaneAccess<Value>) -> Value {
        self.load_vector(access)
    }

    fn store_lanes(&mut self, stores: &[(LaneAccess<Value>, Value)]) {
        stores.iter().for_each(|(access, value)| self.store_vector(access, *value));
    }

    fn call_hook(&mut self, hook: *const (), arguments: &[Value], site: Site) -> Value {
        self.set_site(site);
        let context = self.b.set_frame();
        self.b.call_rust(hook, &[&[context], arguments].concat(), &[I64])[0]
    }

    fn call_rare_hook(&mut self, hook: *const (), object: Value, site: Site) -> Value {
        let (slot, site, hook) = (self.frame(size_of::<usize>()), self.b.site(site), self.b.int(hook as i64));
        self.b.store(object, slot, 0);
        self.b.call(self.thunks.replace, &[site, hook, slot]);
        self.b.load(I64, slot, 0)
    }

    fn call_poll(&mut self, site: Site) {
        let site = self.b.site(site);
        self.b.call(self.thunks.poll, &[site]);
    }

    fn call_fail(&mut self, site: Site, check: &'static Check, values: &[Value]) {
        let (thunk, count) = match values.len() {
            ..=FEW_VALUES => (self.thunks.fail_with_few, FEW_VALUES),
            _ => (self.thunks.fail_with_all, CHECK_VALUES),
        };
        let mut arguments = [&[self.b.site(site), self.b.address_of(check)], values].concat();
        arguments.resize(2 + count, self.b.int(0));
        self.b.call(thunk, &arguments);
    }

    fn retain(&mut self, object: Value) {
        self.b.call(self.thunks.retain, &[object]);
    }

    fn release(&mut self, object: Value) {
        self.b.call(self.thunks.release, &[object]);
    }

    fn call_statement(translator: &mut Translator<'_, Self>, statement: &Statement) {
        match statement {
            Statement::Call(call) => translator.call(call),
            Statement::Allocate(allocation) => translator.allocate(allocation),
            Statement::Closure(closure) => translator.closure(closure),
            _ => unreachable!("`{statement}` calls nothing"),
        }
    }

    fn call_value(translator: &mut Translator<'_, Self>, value: &Rvalue) -> Value {
        // A profile has only the context to tell it whom the library works for.
        if !translator.m.b.location.is_default() {
            translator.m.set_site(Site(translator.m.b.location.bits()));
        }
        translator.call_math(value)
    }
}
