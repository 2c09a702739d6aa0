//! Small functions that all compiled code shares, so that its cold paths are one call each.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self, AtomicRmwOp, Block, StackSlotData, StackSlotKind, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_jit::JITModule;
use cranelift_module::{FuncId, Module};
use spmd_abi::{CHECK_VALUES, ClosureHeader, Context, Hooks, Object};

use super::builder::{ClifBuilder, MEMORY, ins};
use super::heap;
use crate::{Error, signature};

/// How many values the usual failure has: an index and its extent, or two operands.
pub const FEW_VALUES: usize = 2;

pub struct Thunks {
    /// `(site)`. It saves every register, so a poll does not disturb the loop around it.
    pub poll: FuncId,
    /// `(site, hook, address of an object)`: replaces the object with what the hook makes of it. It too saves every register.
    pub replace: FuncId,
    /// `(site, check, values…)`, with [`FEW_VALUES`] or with all of them.
    pub fail_with_few: FuncId,
    pub fail_with_all: FuncId,
    /// `(site, type, four extents) -> array`.
    pub allocate: FuncId,
    /// `(object)`, which may be null or uncounted.
    pub retain: FuncId,
    pub release: FuncId,
    /// [`CompiledProgram::callback`](spmd_abi::CompiledProgram::callback).
    pub callback: FuncId,
}

impl Thunks {
    pub fn define(module: &mut JITModule, hooks: &Hooks) -> Result<Thunks, Error> {
        let convention_of_rust = module.isa().default_call_conv();
        let poll = define(module, CallConv::PreserveAll, &[I32], |b, site| {
            let context = enter(b, site[0]);
            let stack = ins!(b, get_stack_pointer(I64));
            b.call_rust(hooks.poll as *const (), &[context, stack], &[]);
        })?;
        let replace = define(module, CallConv::PreserveAll, &[I32, I64, I64], |b, parameters| {
            let (context, old) = (enter(b, parameters[0]), b.load(I64, parameters[2], 0));
            let new = b.call_address(convention_of_rust, parameters[1], &[context, old], &[I64]);
            b.store(new[0], parameters[2], 0);
        })?;
        let retain = define(module, CallConv::PreserveAll, &[I64], |b, object| {
            if_counted(b, object[0], |b, _, _| {
                let one = b.int(1);
                ins!(b, atomic_rmw(I64, MEMORY, AtomicRmwOp::Add, object[0], one));
            });
        })?;
        let (allocate, release) = (heap::allocate(module, hooks)?, heap::release(module, hooks)?);
        let (fail_with_few, fail_with_all) =
            (fail(module, hooks, FEW_VALUES)?, fail(module, hooks, CHECK_VALUES)?);
        let callback = define(module, convention_of_rust, &[I64, I64], |b, parameters| {
            from_rust(b, parameters[0], |b| {
                let code = ins!(b, load(I64, MEMORY, parameters[1], offset_of!(ClosureHeader, code) as i32));
                b.call_address(crate::convention(1), code, &parameters[1..], &[]);
            });
        })?;
        Ok(Thunks { poll, replace, fail_with_few, fail_with_all, allocate, retain, release, callback })
    }
}

/// The function that the runtime calls: it runs the program's entry.
pub fn entry(module: &mut JITModule, program: FuncId) -> Result<FuncId, Error> {
    define(module, module.isa().default_call_conv(), &[I64], |b, context| {
        from_rust(b, context[0], |b| _ = b.call(program, &[]));
    })
}

/// Pins the context and marks the outermost frame, for a `call` of compiled code.
fn from_rust(b: &mut ClifBuilder<'_>, context: Value, call: impl FnOnce(&mut ClifBuilder<'_>)) {
    // To Rust the pinned register is callee-saved.
    let saved = b.context();
    ins!(b, set_pinned_reg(context));
    let frame = ins!(b, get_frame_pointer(I64));
    b.store(frame, context, offset_of!(Context, outermost_frame));
    call(b);
    ins!(b, set_pinned_reg(saved));
}

fn fail(module: &mut JITModule, hooks: &Hooks, values: usize) -> Result<FuncId, Error> {
    let parameters = [vec![I32, I64], vec![I64; values]].concat();
    define(module, CallConv::Tail, &parameters, |b, parameters| {
        let slot = b.func.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            8 * CHECK_VALUES as u32,
            3,
        ));
        let (array, zero) = (ins!(b, stack_addr(I64, slot, 0)), b.int(0));
        for position in 0..CHECK_VALUES {
            b.store(parameters.get(2 + position).copied().unwrap_or(zero), array, 8 * position);
        }
        let context = enter(b, parameters[0]);
        b.call_rust(hooks.fail as *const (), &[context, parameters[1], array], &[]);
    })
}

/// Sets the context's frame and, unless it is inherited, its site. Gives the context.
pub(super) fn enter(b: &mut ClifBuilder<'_>, site: Value) -> Value {
    let inherited = b.load_context(I32, offset_of!(Context, site));
    let site = ins!(b, select(site, site, inherited));
    b.set_site(site);
    b.set_frame()
}

/// `then` is given the count, and the block that follows.
pub(super) fn if_counted(
    b: &mut ClifBuilder<'_>,
    object: Value,
    then: impl FnOnce(&mut ClifBuilder<'_>, Value, Block),
) {
    let done = b.new_block();
    b.leave_if(object, false, done, &[]);
    const { assert!(offset_of!(Object, count) == 0) };
    let count = ins!(b, atomic_load(I64, MEMORY, object));
    let is_uncounted = ins!(b, icmp_imm_s(IntCC::SignedLessThan, count, 0));
    b.leave_if(is_uncounted, true, done, &[]);
    then(b, count, done);
    b.jump(done, &[]);
    b.block = done;
}

pub(super) fn define(
    module: &mut JITModule,
    convention: CallConv,
    parameters: &[ir::Type],
    body: impl FnOnce(&mut ClifBuilder<'_>, &[Value]),
) -> Result<FuncId, Error> {
    define_returning(module, signature(convention, parameters, &[]), |b, parameters| {
        body(b, parameters);
        ins!(b, return_(&[]));
    })
}

/// As [`define`], for a body that returns by itself.
pub(super) fn define_returning(
    module: &mut JITModule,
    signature: ir::Signature,
    body: impl FnOnce(&mut ClifBuilder<'_>, &[Value]),
) -> Result<FuncId, Error> {
    let id = module.declare_anonymous_function(&signature).map_err(Error::from)?;
    let mut context = module.make_context();
    let (mut builder, parameters) = ClifBuilder::new(module, signature);
    body(&mut builder, &parameters);
    context.func = builder.func;
    module.define_function(id, &mut context).map_err(Error::defining)?;
    Ok(id)
}
