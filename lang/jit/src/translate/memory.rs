//! Loads and stores, and making and copying objects.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self};
use spmd_abi::{ArrayHeader, ClosureHeader, Context, Object, Site};
use spmd_ir::program::{Allocation, Closure, Leaf};
use spmd_ir::value::{Address, Cell, Operand, Var};

use super::{Translator, register};
use crate::builder::{MEMORY, ins};

impl Translator<'_> {
    pub(super) fn load(&mut self, address: &Address) -> ir::Value {
        let (element, offset) = self.locate(address);
        self.load_cell(element, offset, address.cell)
    }

    pub(super) fn store(&mut self, address: &Address, value: Operand) {
        let (element, offset) = self.locate(address);
        self.store_cell(element, offset, address.cell, value);
    }

    pub(super) fn load_leaf(&mut self, base: ir::Value, leaf: Leaf) -> ir::Value {
        self.load_cell(base, leaf.offset as i32, leaf.cell)
    }

    pub(super) fn store_leaf(&mut self, base: ir::Value, leaf: Leaf, value: Operand) {
        self.store_cell(base, leaf.offset as i32, leaf.cell, value);
    }

    pub(super) fn globals(&mut self) -> ir::Value {
        self.b.load_context(I64, offset_of!(Context, globals))
    }

    /// The load acquires, so that the reads of a rank that has just let go come before this rank's writes.
    pub(super) fn is_unshared(&mut self, object: ir::Value) -> ir::Value {
        const { assert!(offset_of!(Object, count) == 0) };
        let count = ins!(self.b, atomic_load(I64, MEMORY, object));
        ins!(self.b, icmp_imm_s(IntCC::Equal, count, 1))
    }

    pub(super) fn unshare(&mut self, var: Var, needs_room: bool, site: Site) {
        let (array, slow, done) = (self.variables.get(var), self.b.cold_block(), self.b.new_block());
        let is_unshared = self.is_unshared(array);
        self.b.leave_if(is_unshared, false, slow, &[]);
        if needs_room {
            let length = self.b.load(I64, array, offset_of!(ArrayHeader, extents));
            let capacity = self.b.load(I64, array, offset_of!(ArrayHeader, capacity));
            let has_room = ins!(self.b, icmp(IntCC::UnsignedLessThan, length, capacity));
            self.b.leave_if(has_room, false, slow, &[]);
        }
        self.b.jump(done, &[array]);
        self.b.block = slow;
        let hook = if needs_room { self.linked.hooks.grow } else { self.linked.hooks.unshare };
        let copy = self.call_hook(hook as *const (), &[array], site);
        self.b.jump(done, &[copy]);
        let array = self.b.enter(done, &[array])[0];
        self.variables.set(var, array);
    }

    pub(super) fn set_length(&mut self, var: Var, length: Operand) {
        let length = self.operand(length);
        self.b.store(length, self.variables.get(var), offset_of!(ArrayHeader, extents));
    }

    pub(super) fn allocate(&mut self, allocation: &Allocation) {
        let done = self.b.new_block();
        for &(var, source) in &allocation.recycled {
            let array = self.operand(source);
            self.variables.set(var, array);
        }
        for &(var, _) in &allocation.recycled {
            let (array, reuse) = (self.variables.get(var), self.b.new_block());
            let is_unshared = self.is_unshared(array);
            self.b.leave_if(is_unshared, true, reuse, &[]);
            let next = std::mem::replace(&mut self.b.block, reuse);
            // The result is its second holder, and nobody else can see the count.
            let two = self.b.int(2);
            self.b.store(two, array, offset_of!(Object, count));
            self.b.jump(done, &[array]);
            self.b.block = next;
        }
        let mut arguments = vec![self.b.address_of(allocation.ty)];
        arguments.extend(allocation.extents.map(|extent| self.operand(extent)));
        let array = self.call_hook(self.linked.hooks.allocate as *const (), &arguments, allocation.site);
        self.b.jump(done, &[array]);
        let array = self.b.enter(done, &[array])[0];
        self.variables.set(allocation.result, array);
    }

    pub(super) fn closure(&mut self, closure: &Closure) {
        let ty = self.b.address_of(closure.ty);
        let object = self.call_hook(self.linked.hooks.allocate_closure as *const (), &[ty], closure.site);
        let adapter = self.b.callee(self.linked.functions[&closure.code.adapter]);
        let code = ins!(self.b, func_addr(I64, adapter));
        self.b.store(code, object, offset_of!(ClosureHeader, code));
        closure.captures.iter().for_each(|&(leaf, value)| self.store_leaf(object, leaf, value));
        self.variables.set(closure.result, object);
    }

    /// The base is added first, so that Cranelift hoists that sum and folds the rest into the access.
    pub(super) fn locate(&mut self, address: &Address) -> (ir::Value, i32) {
        let mut element = self.operand(address.array);
        for part in [address.base, address.index].into_iter().filter(|&part| part != Operand::Int(0)) {
            let part = self.operand(part);
            let bytes = ins!(self.b, imul_imm_s(part, i64::from(address.stride)));
            element = ins!(self.b, iadd(element, bytes));
        }
        (element, address.offset + if address.in_window { 0 } else { ArrayHeader::DATA as i32 })
    }

    fn load_cell(&mut self, base: ir::Value, offset: i32, cell: Cell) -> ir::Value {
        match cell {
            Cell::U8 => ins!(self.b, uload8(I64, MEMORY, base, offset)),
            Cell::I32 => ins!(self.b, sload32(MEMORY, base, offset)),
            _ => ins!(self.b, load(register(cell.class()), MEMORY, base, offset)),
        }
    }

    fn store_cell(&mut self, base: ir::Value, offset: i32, cell: Cell, value: Operand) {
        let value = self.operand(value);
        match cell {
            Cell::U8 => ins!(self.b, istore8(MEMORY, value, base, offset)),
            Cell::I32 => ins!(self.b, istore32(MEMORY, value, base, offset)),
            _ => ins!(self.b, store(MEMORY, value, base, offset)),
        };
    }
}
