//! The thunks that allocate an array and release an object. Both try the rank's [`Spares`] before the runtime.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_jit::JITModule;
use cranelift_module::FuncId;
use spmd_abi::{ArrayHeader, Context, Hooks, Object, RECYCLED, Spares, Type};

use super::builder::{ClifBuilder, ins};
use super::thunks::{define, define_returning, enter, if_counted};
use crate::{Error, signature};

const COUNT: usize = offset_of!(Context, spares.count);
const ARRAYS: usize = offset_of!(Context, spares.arrays);

pub fn allocate(module: &mut JITModule, hooks: &Hooks) -> Result<FuncId, Error> {
    let signature = signature(CallConv::Tail, &[I32, I64, I64, I64, I64, I64], &[I64]);
    define_returning(module, signature, |b, parameters| {
        let (site, header) = (parameters[0], &parameters[1..]);
        let (context, search, missed) = (b.context(), b.new_block(), b.new_block());
        let count = b.load(I64, context, COUNT);
        b.jump(search, &[count]);

        let unseen = b.enter(search, &[count])[0];
        b.leave_if(unseen, false, missed, &[]);
        let index = add(b, unseen, -1);
        let found = slot(b, context, index);
        let array = b.load(I64, found, ARRAYS);
        let extents = (offset_of!(ArrayHeader, extents)..).step_by(size_of::<usize>());
        for (&wanted, offset) in header.iter().zip([offset_of!(Object, ty)].into_iter().chain(extents)) {
            let field = b.load(I64, array, offset);
            let is_equal = ins!(b, icmp(IntCC::Equal, field, wanted));
            b.leave_if(is_equal, false, search, &[index]);
        }
        let fewer = add(b, count, -1);
        let last = slot(b, context, fewer);
        let moved = b.load(I64, last, ARRAYS);
        b.store(moved, found, ARRAYS);
        b.store(fewer, context, COUNT);
        ins!(b, return_(&[array]));

        b.block = missed;
        let context = enter(b, site);
        let array = b.call_rust(hooks.allocate as *const (), &[&[context], header].concat(), &[I64]);
        ins!(b, return_(&array));
    })
}

pub fn release(module: &mut JITModule, hooks: &Hooks) -> Result<FuncId, Error> {
    define(module, CallConv::Tail, &[I64], |b, parameters| {
        let object = parameters[0];
        if_counted(b, object, |b, count, done| {
            let (context, is_last, by_runtime) = (b.context(), b.new_block(), b.new_block());
            let one = b.int(1);
            let is_one = ins!(b, icmp(IntCC::Equal, count, one));
            b.leave_if(is_one, true, is_last, &[]);
            let is_recycled = ins!(b, icmp_imm_s(IntCC::Equal, count, RECYCLED as i64));
            b.leave_if(is_recycled, false, by_runtime, &[object]);
            b.store(one, object, offset_of!(Object, count));
            b.jump(done, &[]);

            b.block = is_last;
            keep_spare(b, object, by_runtime);
            b.jump(done, &[]);

            let unwanted = b.enter(by_runtime, &[object])[0];
            b.call_rust(hooks.release as *const (), &[context, unwanted], &[]);
        });
    })
}

/// Makes an unshared object a spare. If it cannot be one, or takes another's place, that one goes to `by_runtime`.
fn keep_spare(b: &mut ClifBuilder<'_>, object: Value, by_runtime: Block) {
    let ty = b.load(I64, object, offset_of!(Object, ty));
    let limit = b.load(I64, ty, offset_of!(Type, spare_limit));
    b.leave_if(limit, false, by_runtime, &[object]);
    let capacity = b.load(I64, object, offset_of!(ArrayHeader, capacity));
    let is_small = ins!(b, icmp(IntCC::UnsignedLessThan, capacity, limit));
    b.leave_if(is_small, false, by_runtime, &[object]);
    let (context, has_room) = (b.context(), b.new_block());
    let count = b.load(I64, context, COUNT);
    let is_full = ins!(b, icmp_imm_s(IntCC::Equal, count, Spares::MAX as i64));
    b.leave_if(is_full, false, has_room, &[]);

    // The address picks the victim as good as at random, so shapes that are no longer asked for soon leave.
    let (multiplier, shift) =
        (b.int(0x9e37_79b9_7f4a_7c15_u64 as i64), b.int(64 - i64::from(Spares::MAX.ilog2())));
    let mixed = ins!(b, imul(object, multiplier));
    let index = ins!(b, ushr(mixed, shift));
    let taken = slot(b, context, index);
    let victim = b.load(I64, taken, ARRAYS);
    b.store(object, taken, ARRAYS);
    b.jump(by_runtime, &[victim]);

    b.block = has_room;
    let (free, more) = (slot(b, context, count), add(b, count, 1));
    b.store(object, free, ARRAYS);
    b.store(more, context, COUNT);
}

/// The address that is [`ARRAYS`] below a spare's pointer.
fn slot(b: &mut ClifBuilder<'_>, context: Value, index: Value) -> Value {
    let shift = b.int(size_of::<usize>().ilog2().into());
    let bytes = ins!(b, ishl(index, shift));
    ins!(b, iadd(context, bytes))
}

fn add(b: &mut ClifBuilder<'_>, value: Value, constant: i64) -> Value {
    let constant = b.int(constant);
    ins!(b, iadd(value, constant))
}
