//! Blocks, scalar memory and calls, and the dispatch of each operation.

use std::mem::offset_of;

use iced_x86::Code;
use regalloc2::VReg;
use spmd_abi::{CHECK_VALUES, Check, Context, Site};
use spmd_ir::program::Statement;
use spmd_ir::value::{Binary, Cell, Class, Operand, Rvalue, Unary};
use spmd_ir::vector::Lane;

use super::instruction::MachineOperand::{self, Any, Def, Immediate, Tied, Use};
use super::instruction::{
    Base, BasicBlock, ConditionCode, Effect, GENERAL, MemoryOperand, Terminator, VECTOR,
};
use super::{Foldable, InnermostLoop, X86, opcodes};
use crate::machine::{LaneAccess, Pointer, TargetMachine};
use crate::translate::Translator;

impl X86<'_> {
    pub(super) fn int(&mut self, value: i64) -> VReg {
        // A small number is quicker to make again than to keep, and is mostly an immediate anyway.
        let (code, effect) = match i32::try_from(value) {
            Ok(_) => (Code::Mov_rm64_imm32, Effect::Pinned),
            Err(_) => (Code::Mov_r64_imm64, Effect::Pure),
        };
        let result = self.define(code, GENERAL, &[Def(8), Immediate(value)], effect);
        self.describe(result, Foldable::Int(value))
    }

    pub(super) fn immediate(&self, value: VReg) -> Option<i32> {
        if let Foldable::Int(value) = self.origin(value) { value.try_into().ok() } else { None }
    }

    pub(super) fn memory(&mut self, at: Pointer<VReg>) -> MemoryOperand {
        let (base, offset) = match self.origin(at.base) {
            Foldable::Address(base, offset) => (base, offset as i32),
            _ => (Base::Register(at.base), 0),
        };
        let index = at.index.map(|(index, stride)| {
            let scale = 1 << stride.trailing_zeros().min(3);
            let factor = self.int((stride / scale).into());
            (self.integer(Binary::WrappingMultiply, index, factor), scale, 8)
        });
        MemoryOperand { base, index, displacement: offset + at.offset }
    }

    pub(super) fn address(&mut self, memory: MemoryOperand) -> VReg {
        self.pure(Code::Lea_r64_m, GENERAL, &[Def(8), MachineOperand::Memory(memory)])
    }

    fn fixed_address(&mut self, base: Base, offset: usize) -> VReg {
        let address = self.define(
            Code::Lea_r64_m,
            GENERAL,
            &[Def(8), MachineOperand::Memory(MemoryOperand::at(base, offset))],
            Effect::Pinned,
        );
        self.describe(address, Foldable::Address(base, offset))
    }

    fn end(&mut self, terminator: Terminator) {
        self.listing.blocks[self.current].terminator = terminator;
    }

    /// Calls a function of Rust's with the context first, through the stub that saves every register.
    fn call(&mut self, function: *const (), arguments: &[VReg]) -> VReg {
        let (function, context) = (self.int(function as i64), self.context());
        let outgoing = self.fixed_address(Base::Stack, 0);
        for (word, &value) in [function, context].iter().chain(arguments).enumerate() {
            self.store(Cell::I64, Pointer::at(outgoing, 8 * word), value);
        }
        self.listing.makes_calls = true;
        self.emit(Code::Call_rel32_64, &[], Effect::Always);
        self.load(Cell::I64, Pointer::at(outgoing, 0))
    }
}

impl TargetMachine for X86<'_> {
    type Value = VReg;
    type Block = usize;

    fn locate(&mut self, site: Site) {
        self.listing.lines.push((self.values.len(), site));
    }

    fn new_block(&mut self, is_cold: bool) -> usize {
        self.listing.blocks.push(BasicBlock { is_cold, ..BasicBlock::default() });
        self.is_placed.push(false);
        self.listing.blocks.len() - 1
    }

    fn current(&self) -> usize {
        self.current
    }

    fn switch_to(&mut self, block: usize) {
        self.current = block;
        self.windows.clear();
        if !std::mem::replace(&mut self.is_placed[block], true) {
            self.listing.order.push(block);
        }
    }

    fn parameters(&mut self, like: &[VReg]) -> Vec<VReg> {
        let parameters: Vec<_> =
            like.iter().map(|value| self.new_value(value.class(), self.preheaders.len())).collect();
        self.listing.blocks[self.current].parameters.clone_from(&parameters);
        parameters
    }

    fn jump(&mut self, target: usize, arguments: &[VReg]) {
        self.end(Terminator::Jump(target, arguments.to_vec()));
    }

    fn branch(&mut self, condition: VReg, then: usize, otherwise: usize) {
        let condition = self.flags(condition);
        self.end(Terminator::Branch(condition, then, otherwise));
    }

    fn unreachable(&mut self) {
        self.end(Terminator::Unreachable);
    }

    /// Each result fills its word. Beyond an `f32` the caller reads nothing.
    fn finish(&mut self, results: &[VReg]) {
        let first = self.results.expect("the function has begun");
        for (&value, word) in results.iter().zip(0..) {
            let cell = if value.class() == VECTOR { Cell::F64 } else { Cell::I64 };
            self.store(cell, Pointer { offset: first.offset + 8 * word, ..first }, value);
        }
        self.end(Terminator::Return);
    }

    fn open_loop(&mut self) {
        self.preheaders.push(self.current);
        self.loop_start = Some(self.listing.order.len());
    }

    fn close_loop(&mut self) {
        if let Some((preheader, start)) = self.preheaders.pop().zip(self.loop_start.take()) {
            self.listing.blocks[self.listing.order[start]].is_aligned = true;
            self.listing
                .inner_loops
                .push(InnermostLoop { preheader, blocks: start..self.listing.order.len() });
        }
    }

    fn constant(&mut self, value: Operand) -> VReg {
        match value {
            Operand::F64(bits) => self.repeated(bits, 8),
            Operand::F32(bits) => self.repeated(bits.into(), 4),
            _ => self.int(value.int().expect("it is a number")),
        }
    }

    fn unary(&mut self, op: Unary, a: VReg, class: Class) -> VReg {
        self.scalar_unary(op, a, class).unwrap_or_else(|| self.vector_unary(op, a, class))
    }

    fn binary(&mut self, op: Binary, a: VReg, b: VReg, class: Class) -> VReg {
        match class {
            Class::Mask(_) => self.mask_logic(op, a, b),
            Class::Vector(lane) if op == Binary::Compress => self.compress(a, b, lane),
            Class::Vector(lane) if op.is_test() => self.compare(op, a, b, lane, false, None),
            Class::Vector(lane) if lane.scalar() == Class::Int || op == Binary::Splice => {
                self.vector_integer(op, a, b, lane)
            }
            _ if op.is_test() => self.test(op, a, b, class),
            Class::Int | Class::Object => self.integer(op, a, b),
            _ => self.float(op, a, b, class),
        }
    }

    fn divide(&mut self, a: VReg, b: VReg) -> (VReg, VReg) {
        let quotient = self.quotient(a, b, true);
        let product = self.integer(Binary::WrappingMultiply, quotient, b);
        (quotient, self.integer(Binary::WrappingSubtract, a, product))
    }

    fn select(&mut self, condition: VReg, a: VReg, b: VReg, class: Class) -> VReg {
        let (mask, lane) = match (class, self.origin(condition)) {
            (Class::Vector(lane), _) => (condition, lane),
            (Class::Int, _) => {
                let condition = self.flags(condition);
                return self.define(
                    condition.conditional_move(),
                    GENERAL,
                    &[Tied(b, 8), Any(a, 8)],
                    Effect::ReadsFlags,
                );
            }
            (_, Foldable::Test(op, x, y, of)) if of == class => {
                let lane = Lane::of(class, super::cell_of(class).size());
                (self.compare(op, x, y, lane, false, None), lane)
            }
            _ => (self.vector_unary(Unary::SplatMask(Lane::I64), condition, Class::Int), Lane::I64),
        };
        self.blend(mask, a, b, lane)
    }

    fn multiply_add(&mut self, [a, b, c]: [VReg; 3], class: Class) -> VReg {
        // The result overwrites a factor, which had better not be one that a loop keeps.
        let (a, b) = if self.values[a.vreg()].depth < self.values[b.vreg()].depth { (b, a) } else { (a, b) };
        let (code, width) = self.float_form(opcodes::MULTIPLY_ADD, class);
        self.pure(code, VECTOR, &[Tied(a, width), Use(b, width), Any(c, width)])
    }

    fn lane_numbers(&mut self, lane: Lane) -> VReg {
        self.table(lane, i64::from)
    }

    fn checked(&mut self, fits: Binary, a: VReg, b: VReg, overflow: usize) -> VReg {
        let (result, stay) = (self.overflowing(fits, a, b), self.new_block(false));
        self.end(Terminator::Branch(ConditionCode::OVERFLOW, overflow, stay));
        self.switch_to(stay);
        result
    }

    fn context(&mut self) -> VReg {
        self.fixed_address(Base::Context, 0)
    }

    fn stack_slot(&mut self, size: usize) -> VReg {
        let offset = self.listing.frame_size;
        self.listing.frame_size += size.next_multiple_of(64);
        self.fixed_address(Base::Stack, offset)
    }

    fn load(&mut self, cell: Cell, at: Pointer<VReg>) -> VReg {
        let (code, class, width) = match cell {
            Cell::U8 => (Code::Movzx_r32_rm8, GENERAL, 4),
            Cell::I8 => (Code::Movsx_r64_rm8, GENERAL, 8),
            Cell::U16 => (Code::Movzx_r32_rm16, GENERAL, 4),
            Cell::I16 => (Code::Movsx_r64_rm16, GENERAL, 8),
            Cell::U32 => (Code::Mov_r32_rm32, GENERAL, 4),
            Cell::I32 => (Code::Movsxd_r64_rm32, GENERAL, 8),
            Cell::I64 | Cell::Object => (Code::Mov_r64_rm64, GENERAL, 8),
            Cell::F32 | Cell::F64 => {
                (self.code(opcodes::LOAD_SCALAR[usize::from(cell == Cell::F64)]), VECTOR, 16)
            }
        };
        let memory = MachineOperand::Memory(self.memory(at));
        self.define(code, class, &[Def(width), memory], Effect::Pinned)
    }

    fn store(&mut self, cell: Cell, at: Pointer<VReg>, value: VReg) {
        let (memory, size) = (MachineOperand::Memory(self.memory(at)), opcodes::by_size(cell.size()));
        let (code, value) = match self.immediate(value) {
            _ if value.class() == VECTOR => {
                (self.code(opcodes::STORE_SCALAR[usize::from(cell == Cell::F64)]), Use(value, 16))
            }
            Some(value) => (
                [Code::Mov_rm8_imm8, Code::Mov_rm16_imm16, Code::Mov_rm32_imm32, Code::Mov_rm64_imm32][size],
                Immediate(value.into()),
            ),
            None => (
                [Code::Mov_rm8_r8, Code::Mov_rm16_r16, Code::Mov_rm32_r32, Code::Mov_rm64_r64][size],
                Use(value, cell.size()),
            ),
        };
        self.emit(code, &[memory, value], Effect::Always);
    }

    /// Every load acquires on x86-64, and none is moved here.
    fn load_acquire(&mut self, address: VReg) -> VReg {
        self.load(Cell::I64, Pointer::at(address, 0))
    }

    fn prefetch(&mut self, at: Pointer<VReg>) {
        let memory = MachineOperand::Memory(self.memory(at));
        self.emit(Code::Prefetcht0_m8, &[memory], Effect::Always);
    }

    fn load_lanes(&mut self, access: &LaneAccess<VReg>) -> VReg {
        self.load_vector(access)
    }

    fn store_lanes(&mut self, stores: &[(LaneAccess<VReg>, VReg)]) {
        self.store_vectors(stores);
    }

    fn call_hook(&mut self, hook: *const (), arguments: &[VReg], site: Site) -> VReg {
        let (context, frame) = (self.context(), self.fixed_address(Base::Frame, 0));
        if site != Site::INHERITED {
            let site = self.int(site.0.into());
            self.store(Cell::U32, Pointer::at(context, offset_of!(Context, site)), site);
        }
        self.store(Cell::I64, Pointer::at(context, offset_of!(Context, frame)), frame);
        self.call(hook, arguments)
    }

    fn call_poll(&mut self, site: Site) {
        let stack = self.fixed_address(Base::Stack, 0);
        self.call_hook(self.hooks.poll as *const (), &[stack], site);
    }

    fn call_fail(&mut self, site: Site, check: &'static Check, values: &[VReg]) {
        let (array, zero) = (self.fixed_address(Base::Stack, super::VALUES_OFFSET), self.int(0));
        for word in 0..CHECK_VALUES {
            self.store(Cell::I64, Pointer::at(array, 8 * word), values.get(word).copied().unwrap_or(zero));
        }
        let check = self.int(std::ptr::from_ref(check) as i64);
        self.call_hook(self.hooks.fail as *const (), &[check, array], site);
    }

    fn retain(&mut self, object: VReg) {
        self.call(self.hooks.retain as *const (), &[object]);
    }

    fn release(&mut self, object: VReg) {
        self.call(self.hooks.release as *const (), &[object]);
    }

    fn call_statement(_: &mut Translator<'_, Self>, statement: &Statement) {
        unreachable!("a leaf function has no `{statement}`")
    }

    fn call_value(_: &mut Translator<'_, Self>, value: &Rvalue) -> VReg {
        unreachable!("a leaf function has no `{value}`")
    }
}
