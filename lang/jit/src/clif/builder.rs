//! Writes one Cranelift function: blocks, calls, and the fields of the rank's context.

use std::mem::offset_of;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{
    self, Block, BlockArg, FuncRef, InstBuilder, MemFlagsData, SigRef, SourceLoc, StackSlot, StackSlotData,
    StackSlotKind, Value,
};
use cranelift_jit::JITModule;
use cranelift_module::{FuncId, Module};
use rustc_hash::FxHashMap;
use spmd_abi::{Context, Site};

/// No access faults, but a vector in an array is aligned only as its elements are.
pub const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

/// Cranelift numbers a block's parameters with 16 bits. Those beyond this many go through the stack, where nearly
/// all of them would lie anyway.
const MAX_PARAMETERS: usize = 4096;

pub struct ClifBuilder<'a> {
    pub func: ir::Function,
    /// The block that instructions are appended to.
    pub block: Block,
    /// What the next instructions are attributed to.
    pub location: SourceLoc,
    module: &'a mut JITModule,
    callees: FxHashMap<FuncId, FuncRef>,
    signatures: FxHashMap<ir::Signature, SigRef>,
    /// Holds the arguments beyond [`MAX_PARAMETERS`]. One serves all blocks, since each reads it first of all.
    overflow: Option<StackSlot>,
}

/// Evaluates to the result of one instruction, appended to a [`ClifBuilder`].
macro_rules! ins {
    ($builder:expr, $name:ident($($argument:expr),*)) => {
        cranelift_codegen::ir::InstBuilder::$name($builder.cursor().ins(), $($argument),*)
    };
}
pub(crate) use ins;

impl<'a> ClifBuilder<'a> {
    /// Starts a function, and gives its parameters.
    pub fn new(module: &'a mut JITModule, signature: ir::Signature) -> (ClifBuilder<'a>, Vec<Value>) {
        let types: Vec<ir::Type> = signature.params.iter().map(|parameter| parameter.value_type).collect();
        let mut func = crate::empty_function(signature);
        // Locations are stored relative to the first that is set, and all are lost if that is the default one.
        func.params.ensure_base_srcloc(SourceLoc::new(0));
        let block = func.dfg.make_block();
        func.layout.append_block(block);
        let parameters = types.into_iter().map(|ty| func.dfg.append_block_param(block, ty)).collect();
        let (callees, signatures, overflow) = Default::default();
        (
            ClifBuilder {
                func,
                block,
                location: SourceLoc::default(),
                module,
                callees,
                signatures,
                overflow,
            },
            parameters,
        )
    }

    pub fn cursor(&mut self) -> FuncCursor<'_> {
        FuncCursor::new(&mut self.func).with_srcloc(self.location).at_bottom(self.block)
    }

    pub fn new_block(&mut self) -> Block {
        let block = self.func.dfg.make_block();
        self.func.layout.append_block(block);
        block
    }

    pub fn cold_block(&mut self) -> Block {
        let block = self.new_block();
        self.func.layout.set_cold(block);
        block
    }

    pub fn type_of(&self, value: Value) -> ir::Type {
        self.func.dfg.value_type(value)
    }

    /// Goes on in an empty block that is jumped to with arguments like these, and gives its parameters.
    pub fn enter(&mut self, block: Block, like: &[Value]) -> Vec<Value> {
        self.block = block;
        let (direct, rest) = like.split_at(like.len().min(MAX_PARAMETERS));
        let mut parameters = Vec::new();
        for &value in direct {
            let ty = self.type_of(value);
            parameters.push(self.func.dfg.append_block_param(block, ty));
        }
        self.in_overflow(rest, |b, value, address, offset| {
            parameters.push(b.load(b.type_of(value), address, offset));
        });
        parameters
    }

    /// The address of a slot, which is made when it is first needed and grows to at least this size.
    pub fn reserve(&mut self, slot: &mut Option<StackSlot>, size: usize) -> Value {
        let empty = StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 4);
        let slot = *slot.get_or_insert_with(|| self.func.create_sized_stack_slot(empty));
        let reserved = &mut self.func.sized_stack_slots[slot].size;
        *reserved = (*reserved).max(size as u32);
        self.cursor().ins().stack_addr(I64, slot, 0)
    }

    pub fn int(&mut self, value: i64) -> Value {
        self.cursor().ins().iconst(I64, value)
    }

    pub fn address_of<T>(&mut self, pointer: *const T) -> Value {
        self.int(pointer as i64)
    }

    pub fn jump(&mut self, target: Block, arguments: &[Value]) {
        let arguments = self.block_arguments(arguments);
        self.cursor().ins().jump(target, &arguments);
    }

    /// Goes to `target` if the condition has this answer, and on in a new block if not.
    pub fn leave_if(&mut self, condition: Value, answer: bool, target: Block, arguments: &[Value]) {
        let arguments = self.block_arguments(arguments);
        let (leave, stay) = ((target, &arguments[..]), (self.new_block(), &[][..]));
        let (then, otherwise) = if answer { (leave, stay) } else { (stay, leave) };
        self.cursor().ins().brif(condition, then.0, then.1, otherwise.0, otherwise.1);
        self.block = stay.0;
    }

    pub fn load(&mut self, ty: ir::Type, address: Value, offset: usize) -> Value {
        self.cursor().ins().load(ty, MEMORY, address, offset as i32)
    }

    pub fn store(&mut self, value: Value, address: Value, offset: usize) {
        self.cursor().ins().store(MEMORY, value, address, offset as i32);
    }

    pub fn context(&mut self) -> Value {
        self.cursor().ins().get_pinned_reg(I64)
    }

    pub fn load_context(&mut self, ty: ir::Type, offset: usize) -> Value {
        let context = self.context();
        self.load(ty, context, offset)
    }

    pub fn site(&mut self, site: Site) -> Value {
        self.cursor().ins().iconst(I32, i64::from(site.0))
    }

    pub fn set_site(&mut self, site: Value) {
        let context = self.context();
        self.store(site, context, offset_of!(Context, site));
    }

    /// Records this frame as the start of the chain of calls, and gives the context.
    pub fn set_frame(&mut self) -> Value {
        let (context, frame) = (self.context(), self.cursor().ins().get_frame_pointer(I64));
        self.store(frame, context, offset_of!(Context, frame));
        context
    }

    pub fn callee(&mut self, id: FuncId) -> FuncRef {
        *self.callees.entry(id).or_insert_with(|| self.module.declare_func_in_func(id, &mut self.func))
    }

    pub fn call(&mut self, id: FuncId, arguments: &[Value]) -> Vec<Value> {
        let callee = self.callee(id);
        let call = self.cursor().ins().call(callee, arguments);
        self.func.dfg.inst_results(call).to_vec()
    }

    pub fn call_address(
        &mut self,
        convention: cranelift_codegen::isa::CallConv,
        code: Value,
        arguments: &[Value],
        results: &[ir::Type],
    ) -> Vec<Value> {
        let parameters: Vec<ir::Type> = arguments.iter().map(|&argument| self.type_of(argument)).collect();
        let signature = crate::signature(convention, &parameters, results);
        let signature = *self
            .signatures
            .entry(signature)
            .or_insert_with_key(|key| self.func.import_signature(key.clone()));
        let call = self.cursor().ins().call_indirect(signature, code, arguments);
        self.func.dfg.inst_results(call).to_vec()
    }

    /// Calls an `extern "C"` function of Rust.
    pub fn call_rust(
        &mut self,
        function: *const (),
        arguments: &[Value],
        results: &[ir::Type],
    ) -> Vec<Value> {
        let code = self.address_of(function);
        self.call_address(self.module.isa().default_call_conv(), code, arguments, results)
    }

    fn block_arguments(&mut self, values: &[Value]) -> Vec<BlockArg> {
        let (direct, rest) = values.split_at(values.len().min(MAX_PARAMETERS));
        self.in_overflow(rest, ClifBuilder::store);
        direct.iter().copied().map(BlockArg::Value).collect()
    }

    /// Visits each value with its address and offset in the overflow slot.
    fn in_overflow(&mut self, values: &[Value], mut visit: impl FnMut(&mut Self, Value, Value, usize)) {
        let Some(stride) = values.iter().map(|&value| self.type_of(value).bytes() as usize).max() else {
            return;
        };
        let mut slot = self.overflow;
        let address = self.reserve(&mut slot, stride * values.len());
        self.overflow = slot;
        values.iter().zip(0..).for_each(|(&value, position)| visit(self, value, address, stride * position));
    }
}
