//! Calls of compiled functions, function values and primitives, and the statements that allocate.

use std::mem::offset_of;

use cranelift_codegen::ir::types::{F64, I32, I64};
use cranelift_codegen::ir::{self, SourceLoc, Value};
use cranelift_module::FuncId;
use spmd_abi::{ClosureHeader, Context, Object, RECYCLED, Site};
use spmd_ir::program::{Allocation, Argument, Call, Callee, Closure, Leaf, PrimitiveId};
use spmd_ir::value::{Operand, Rvalue, Var};

use super::builder::ins;
use super::{Clif, register};
use crate::machine::{Pointer, TargetMachine};
use crate::math;
use crate::translate::Translator;

impl Clif<'_> {
    pub(super) fn set_site(&mut self, site: Site) {
        if site != Site::INHERITED {
            let site = self.b.site(site);
            self.b.set_site(site);
        }
    }

    /// The address of the shared frame, which grows to at least this size.
    pub(super) fn frame(&mut self, size: usize) -> Value {
        self.b.reserve(&mut self.frame, size)
    }

    /// Marks a call with its site, by which its return address is understood later.
    fn at<T>(&mut self, site: Site, call: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.b.location, SourceLoc::new(site.0));
        let results = call(self);
        self.b.location = outer;
        results
    }
}

impl Translator<'_, Clif<'_>> {
    pub(super) fn call(&mut self, call: &Call) {
        self.m.set_site(call.site);
        let results = match call.callee {
            Callee::Primitive(id) | Callee::Announcement(id) => return self.call_primitive(id, call),
            Callee::Function(id) => match (self.linked.functions[&id], self.arguments(None, call)) {
                ((leaf, true), arguments) => self.call_leaf(leaf, &arguments, call),
                ((callee, false), arguments) => self.m.at(call.site, |m| m.b.call(callee, &arguments)),
            },
            Callee::Value(callee) => self.call_function_value(callee, call),
        };
        outputs(call).zip(results).for_each(|(var, value)| self.variables.set(var, value));
    }

    /// An elementary function is the library's own code. The rarer ones are Rust's.
    pub(super) fn call_math(&mut self, value: &Rvalue) -> Value {
        let mut arguments = Vec::new();
        value.operands(|operand| arguments.push(self.operand(operand)));
        match self.linked.math.of(value, self.function) {
            Some(id) => self.m.b.call(self.linked.functions[&id].0, &arguments)[0],
            None => self.m.b.call_rust(math::address(value), &arguments, &[F64])[0],
        }
    }

    pub(super) fn allocate(&mut self, allocation: &Allocation) {
        let done = self.m.b.new_block();
        for &(var, source) in &allocation.recycled {
            let array = self.operand(source);
            self.variables.set(var, array);
        }
        for &(var, _) in &allocation.recycled {
            let (array, reuse) = (self.variables.get(var), self.m.b.new_block());
            let is_unshared = self.is_unshared(array);
            self.leave_if(is_unshared, true, reuse);
            let next = std::mem::replace(&mut self.m.b.block, reuse);
            let count = self.int(RECYCLED as i64);
            self.set_word(array, offset_of!(Object, count), count);
            self.m.jump(done, &[array]);
            self.m.switch_to(next);
        }
        let mut arguments = vec![self.m.b.site(allocation.site), self.m.b.address_of(allocation.ty)];
        arguments.extend(allocation.extents.map(|extent| self.operand(extent)));
        let array = self.m.b.call(self.m.thunks.allocate, &arguments)[0];
        self.m.jump(done, &[array]);
        let array = self.m.b.enter(done, &[array])[0];
        self.variables.set(allocation.result, array);
    }

    pub(super) fn closure(&mut self, closure: &Closure) {
        let ty = self.m.b.address_of(closure.ty);
        let object = self.m.call_hook(self.linked.hooks.allocate_closure as *const (), &[ty], closure.site);
        let adapter = self.m.b.callee(self.linked.functions[&closure.code.adapter].0);
        let code = ins!(self.m.b, func_addr(I64, adapter));
        self.set_word(object, offset_of!(ClosureHeader, code), code);
        closure.captures.iter().for_each(|&(leaf, value)| self.store_leaf(object, leaf, value));
        self.variables.set(closure.result, object);
    }

    fn call_leaf(&mut self, leaf: FuncId, arguments: &[Value], call: &Call) -> Vec<Value> {
        let frame = self.m.frame(8 * (arguments.len() + outputs(call).count()));
        arguments.iter().zip(0..).for_each(|(&argument, word)| self.m.b.store(argument, frame, 8 * word));
        self.m.b.call(leaf, &[frame]);
        let load =
            |(var, word): (Var, usize)| self.m.b.load(register(self.function.class(var)), frame, 8 * word);
        outputs(call).zip(arguments.len()..).map(load).collect()
    }

    fn call_function_value(&mut self, callee: Operand, call: &Call) -> Vec<Value> {
        // The callee may be the user's and set the site, which library code needs to stay as it was.
        let saved = self.function.is_library().then(|| self.m.b.load_context(I32, offset_of!(Context, site)));
        let arguments = self.arguments(Some(callee), call);
        let code = self.word(arguments[0], offset_of!(ClosureHeader, code));
        let types: Vec<ir::Type> =
            call.results.iter().map(|&var| register(self.function.class(var))).collect();
        let convention = crate::convention(arguments.len());
        let results = self.m.at(call.site, |m| m.b.call_address(convention, code, &arguments, &types));
        saved.into_iter().for_each(|site| self.m.b.set_site(site));
        results
    }

    fn call_primitive(&mut self, id: PrimitiveId, call: &Call) {
        let (primitive, found) = &self.linked.primitives[id];
        let frame = self.m.frame(primitive.signature.frame_size);
        for (argument, &leaf) in call.arguments.iter().zip(&primitive.arguments) {
            self.store_leaf(frame, leaf, argument.operand());
        }
        if let Some(&trampoline) = self.linked.trampolines.get(&id) {
            let trampoline = self.m.b.callee(trampoline);
            let code = ins!(self.m.b, func_addr(I64, trampoline));
            self.set_word(frame, 0, code);
        }
        let (context, signature) = (self.m.b.set_frame(), self.m.b.address_of(primitive.signature));
        self.m.b.call_rust(found.call as *const (), &[context, frame, signature], &[]);
        let returned =
            call.arguments.iter().zip(&primitive.arguments).filter_map(|(argument, leaf)| match argument {
                Argument::Inout(var) => Some((var, leaf)),
                _ => None,
            });
        for (&var, &leaf) in call.results.iter().zip(&primitive.results).chain(returned) {
            let value = self.m.load(leaf.cell, Pointer::at(frame, leaf.offset as usize));
            self.variables.set(var, value);
        }
    }

    fn store_leaf(&mut self, base: Value, leaf: Leaf, value: Operand) {
        let value = self.operand(value);
        self.m.store(leaf.cell, Pointer::at(base, leaf.offset as usize), value);
    }

    fn arguments(&mut self, first: Option<Operand>, call: &Call) -> Vec<Value> {
        let operands = first.into_iter().chain(call.arguments.iter().map(|argument| argument.operand()));
        operands.map(|operand| self.operand(operand)).collect()
    }
}

/// The results of a call, and then its `inout` arguments.
fn outputs(call: &Call) -> impl Iterator<Item = Var> {
    let inouts = call.arguments.iter().filter_map(|argument| match *argument {
        Argument::Inout(var) => Some(var),
        _ => None,
    });
    call.results.iter().copied().chain(inouts)
}
