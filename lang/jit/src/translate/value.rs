//! Computations, broken down into what a machine has.

use std::mem::offset_of;

use spmd_abi::{ArrayHeader, ClosureHeader, Context};
use spmd_ir::value::{Binary, Class, Operand, Rvalue, Unary};

use super::Translator;
use crate::machine::{Pointer, TargetMachine};

impl<M: TargetMachine> Translator<'_, M> {
    pub(super) fn value(&mut self, value: &Rvalue) -> M::Value {
        let function = self.function;
        match *value {
            _ if value.is_call() => M::call_value(self, value),
            Rvalue::Copy(a) | Rvalue::Present(a) => self.operand(a),
            Rvalue::Unary(op, a) => {
                let x = self.operand(a);
                self.unary(op, x, function.class(a))
            }
            Rvalue::Binary(op, a, b) => {
                let [x, y] = [a, b].map(|operand| self.operand(operand));
                match op {
                    Binary::FloorDivide | Binary::Remainder => self.floor_division(op, x, y),
                    _ => self.m.binary(op, x, y, function.class(a)),
                }
            }
            Rvalue::Select(condition, a, b) => {
                let [condition, x, y] = [condition, a, b].map(|operand| self.operand(operand));
                self.m.select(condition, x, y, function.class(a))
            }
            Rvalue::MultiplyAdd(a, b, c) => {
                let operands = [a, b, c].map(|operand| self.operand(operand));
                self.m.multiply_add(operands, function.class(a))
            }
            Rvalue::LaneNumbers(lane) => self.m.lane_numbers(lane),
            Rvalue::TripCount(start, end, step) => self.trip_count(start, end, step),
            Rvalue::Load(address) => {
                let at = self.locate(&address);
                self.m.load(address.cell, at)
            }
            Rvalue::Extent(array, axis) | Rvalue::SegmentExtent(array, axis) => {
                self.field(array, offset_of!(ArrayHeader, extents) + 8 * usize::from(axis))
            }
            Rvalue::Capacity(array) => self.field(array, offset_of!(ArrayHeader, capacity)),
            Rvalue::SegmentMemory(segment) => self.field(segment, offset_of!(ArrayHeader, memory)),
            Rvalue::OpCode(function) => self.field(function, offset_of!(ClosureHeader, op)),
            Rvalue::IsUnshared(array) => {
                let array = self.operand(array);
                self.is_unshared(array)
            }
            Rvalue::Capture(closure, leaf) => {
                let closure = self.operand(closure);
                self.m.load(leaf.cell, Pointer::at(closure, leaf.offset as usize))
            }
            Rvalue::Global(leaf) => {
                let globals = self.globals();
                self.m.load(leaf.cell, Pointer::at(globals, leaf.offset as usize))
            }
            Rvalue::Rank => self.context_word(offset_of!(Context, rank)),
            Rvalue::World => self.context_word(offset_of!(Context, world)),
        }
    }

    pub(super) fn integer(&mut self, op: Binary, a: M::Value, b: M::Value) -> M::Value {
        self.m.binary(op, a, b, Class::Int)
    }

    pub(super) fn with_constant(&mut self, op: Binary, a: M::Value, b: i64) -> M::Value {
        let b = self.int(b);
        self.integer(op, a, b)
    }

    pub(super) fn trip_count(&mut self, start: Operand, end: Operand, step: Operand) -> M::Value {
        let [mut low, mut high, mut stride] = [start, end, step].map(|bound| self.operand(bound));
        let zero = self.int(0);
        match step {
            Operand::Int(1..) => {}
            Operand::Int(step) => (low, high, stride) = (high, low, self.int(step.wrapping_neg())),
            _ => {
                let (falls, negated) = (
                    self.integer(Binary::Less, stride, zero),
                    self.integer(Binary::WrappingSubtract, zero, stride),
                );
                [low, high, stride] = [(high, low), (low, high), (negated, stride)]
                    .map(|(a, b)| self.m.select(falls, a, b, Class::Int));
            }
        }
        let (runs, mut iterations) =
            (self.integer(Binary::Less, low, high), self.integer(Binary::WrappingSubtract, high, low));
        if !matches!(step, Operand::Int(1 | -1)) {
            let to_last = self.with_constant(Binary::WrappingAdd, iterations, -1);
            let steps = self.integer(Binary::UnsignedDivide, to_last, stride);
            iterations = self.with_constant(Binary::WrappingAdd, steps, 1);
        }
        self.m.select(runs, iterations, zero, Class::Int)
    }

    fn unary(&mut self, op: Unary, a: M::Value, class: Class) -> M::Value {
        match op {
            Unary::Fits(cell) if cell.is_signed() => {
                let wrapped = self.m.unary(Unary::Wrap(cell), a, class);
                self.integer(Binary::Equal, wrapped, a)
            }
            Unary::Fits(cell) => self.with_constant(Binary::Below, a, 1 << (8 * cell.size())),
            Unary::Reciprocal => {
                let (divisor, all) = (self.with_constant(Binary::Max, a, 1), self.int(-1));
                self.integer(Binary::UnsignedDivide, all, divisor)
            }
            _ => self.m.unary(op, a, class),
        }
    }

    /// A division that rounds toward zero is one too high where it leaves a rest whose sign is not the divisor's.
    fn floor_division(&mut self, op: Binary, a: M::Value, mut b: M::Value) -> M::Value {
        if op == Binary::Remainder {
            // The quotient of the least integer by -1 would trap, and 1 leaves the same rest.
            let (is_minus_one, one) = (self.with_constant(Binary::Equal, b, -1), self.int(1));
            b = self.m.select(is_minus_one, one, b, Class::Int);
        }
        let ((quotient, rest), zero) = (self.m.divide(a, b), self.int(0));
        let signs = self.integer(Binary::Xor, rest, b);
        let signs = self.m.select(rest, signs, zero, Class::Int);
        let is_against = self.with_constant(Binary::ShiftRight, signs, 63);
        if op == Binary::FloorDivide {
            return self.integer(Binary::WrappingAdd, quotient, is_against);
        }
        let correction = self.integer(Binary::And, b, is_against);
        self.integer(Binary::WrappingAdd, rest, correction)
    }
}
