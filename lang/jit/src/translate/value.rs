//! The instructions for each computation.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F32X4, F64, F64X2, I32, I64};
use cranelift_codegen::ir::{self, MemFlagsData};
use spmd_abi::{ArrayHeader, ClosureHeader, Context};
use spmd_ir::value::{Binary, Operand, Rvalue, Unary};

use super::Translator;
use crate::builder::ins;
use crate::math;

impl Translator<'_> {
    pub(super) fn value(&mut self, value: &Rvalue) -> ir::Value {
        match *value {
            Rvalue::Copy(a) | Rvalue::Present(a) => self.operand(a),
            Rvalue::Unary(op, a) => {
                let a = self.operand(a);
                self.unary(op, a)
            }
            Rvalue::Binary(op, a, b) if op.is_test() => {
                let holds = self.test(op, a, b);
                ins!(self.b, uextend(I64, holds))
            }
            Rvalue::Binary(op, a, b) => {
                let [a, b] = [a, b].map(|operand| self.operand(operand));
                self.binary(op, a, b)
            }
            Rvalue::Select(condition, a, b) => {
                let [condition, a, b] = [condition, a, b].map(|operand| self.operand(operand));
                ins!(self.b, select(condition, a, b))
            }
            Rvalue::WithLane(vector, lane, a) => {
                let [vector, a] = [vector, a].map(|operand| self.operand(operand));
                ins!(self.b, insertlane(vector, a, lane))
            }
            Rvalue::TripCount(start, end, step) => self.trip_count(start, end, step),
            Rvalue::Load(address) => self.load(&address),
            Rvalue::Extent(array, axis) | Rvalue::SegmentExtent(array, axis) => {
                self.field(array, offset_of!(ArrayHeader, extents) + 8 * usize::from(axis))
            }
            Rvalue::SegmentMemory(segment) => self.field(segment, offset_of!(ArrayHeader, memory)),
            Rvalue::OpCode(function) => self.field(function, offset_of!(ClosureHeader, op)),
            Rvalue::IsUnshared(array) => {
                let array = self.operand(array);
                let is_unshared = self.is_unshared(array);
                ins!(self.b, uextend(I64, is_unshared))
            }
            Rvalue::Capture(closure, leaf) => {
                let closure = self.operand(closure);
                self.load_leaf(closure, leaf)
            }
            Rvalue::Global(leaf) => {
                let globals = self.globals();
                self.load_leaf(globals, leaf)
            }
            Rvalue::Rank => self.b.load_context(I64, offset_of!(Context, rank)),
            Rvalue::World => self.b.load_context(I64, offset_of!(Context, world)),
        }
    }

    /// The wrapped sum, difference or product, and whether it overflowed.
    pub(super) fn overflowing(&mut self, op: Binary, a: Operand, b: Operand) -> (ir::Value, ir::Value) {
        let (constant, [a, b]) = (b, [a, b].map(|operand| self.operand(operand)));
        match op {
            // Cranelift fuses a comparison with its branch, and merges and hoists it. It does none of that with a flag.
            Binary::AddFits if let Operand::Int(added) = constant => {
                let sum = ins!(self.b, iadd(a, b));
                let wrapped = if added < 0 { IntCC::SignedGreaterThan } else { IntCC::SignedLessThan };
                (sum, ins!(self.b, icmp(wrapped, sum, a)))
            }
            Binary::AddFits => ins!(self.b, sadd_overflow(a, b)),
            Binary::SubtractFits => ins!(self.b, ssub_overflow(a, b)),
            _ => ins!(self.b, smul_overflow(a, b)),
        }
    }

    pub(super) fn trip_count(&mut self, start: Operand, end: Operand, step: Operand) -> ir::Value {
        let [mut low, mut high, mut stride] = [start, end, step].map(|bound| self.operand(bound));
        if !matches!(step, Operand::Int(1..)) {
            let falls = ins!(self.b, icmp_imm_s(IntCC::SignedLessThan, stride, 0));
            (low, high) = (ins!(self.b, select(falls, high, low)), ins!(self.b, select(falls, low, high)));
            stride = ins!(self.b, iabs(stride));
        }
        let runs = ins!(self.b, icmp(IntCC::SignedLessThan, low, high));
        let mut iterations = ins!(self.b, isub(high, low));
        if step != Operand::Int(1) {
            let to_last = ins!(self.b, iadd_imm_s(iterations, -1));
            let steps = ins!(self.b, udiv(to_last, stride));
            iterations = ins!(self.b, iadd_imm_s(steps, 1));
        }
        let zero = self.b.int(0);
        ins!(self.b, select(runs, iterations, zero))
    }

    pub(super) fn bits(&mut self, float: ir::Value) -> ir::Value {
        ins!(self.b, bitcast(I64, MemFlagsData::new(), float))
    }

    fn field(&mut self, object: Operand, offset: usize) -> ir::Value {
        let object = self.operand(object);
        self.b.load(I64, object, offset)
    }

    fn unary(&mut self, op: Unary, a: ir::Value) -> ir::Value {
        let b = &mut self.b;
        match op {
            Unary::WrapToI32 => {
                let low = ins!(b, ireduce(I32, a));
                ins!(b, sextend(I64, low))
            }
            Unary::IntToF64 => ins!(b, fcvt_from_sint(F64, a)),
            Unary::IntToF32 => ins!(b, fcvt_from_sint(F32, a)),
            Unary::FloatToInt => ins!(b, fcvt_to_sint_sat(I64, a)),
            Unary::Promote => ins!(b, fpromote(F64, a)),
            Unary::Demote => ins!(b, fdemote(F32, a)),
            Unary::Bits => self.bits(a),
            Unary::Negate => ins!(b, fneg(a)),
            Unary::Abs => ins!(b, fabs(a)),
            Unary::Sqrt => ins!(b, sqrt(a)),
            Unary::Floor => ins!(b, floor(a)),
            Unary::Ceil => ins!(b, ceil(a)),
            Unary::Round => ins!(b, nearest(a)),
            Unary::Lane(lane) => ins!(b, extractlane(a, lane)),
            Unary::Splat => {
                let vector = if b.type_of(a) == F64 { F64X2 } else { F32X4 };
                ins!(b, splat(vector, a))
            }
            _ => self.call_math(math::unary(op).expect("the rest are library functions") as *const (), &[a]),
        }
    }

    fn binary(&mut self, op: Binary, x: ir::Value, y: ir::Value) -> ir::Value {
        let b = &mut self.b;
        match op {
            Binary::Add | Binary::WrappingAdd => ins!(b, iadd(x, y)),
            Binary::Subtract | Binary::WrappingSubtract => ins!(b, isub(x, y)),
            Binary::Multiply | Binary::WrappingMultiply => ins!(b, imul(x, y)),
            Binary::UnsignedDivide => ins!(b, udiv(x, y)),
            Binary::UnsignedRemainder => ins!(b, urem(x, y)),
            Binary::FloorDivide => {
                let quotient = ins!(b, sdiv(x, y));
                let product = ins!(b, imul(quotient, y));
                let rest = ins!(b, isub(x, product));
                let lower = ins!(b, iadd_imm_s(quotient, -1));
                self.round_down(rest, y, lower, quotient)
            }
            Binary::Remainder => {
                let rest = ins!(b, srem(x, y));
                let shifted = ins!(b, iadd(rest, y));
                self.round_down(rest, y, shifted, rest)
            }
            Binary::And => ins!(b, band(x, y)),
            Binary::Or => ins!(b, bor(x, y)),
            Binary::Xor => ins!(b, bxor(x, y)),
            Binary::ShiftLeft => ins!(b, ishl(x, y)),
            Binary::ShiftRight => ins!(b, sshr(x, y)),
            Binary::UnsignedShiftRight => ins!(b, ushr(x, y)),
            Binary::Min => ins!(b, smin(x, y)),
            Binary::Max => ins!(b, smax(x, y)),
            Binary::FloatAdd => ins!(b, fadd(x, y)),
            Binary::FloatSubtract => ins!(b, fsub(x, y)),
            Binary::FloatMultiply => ins!(b, fmul(x, y)),
            Binary::FloatDivide => ins!(b, fdiv(x, y)),
            Binary::FloatMin => ins!(b, fmin(x, y)),
            Binary::FloatMax => ins!(b, fmax(x, y)),
            _ => self
                .call_math(math::binary(op).expect("the rest are library functions") as *const (), &[x, y]),
        }
    }

    /// Picks `adjusted` if a division that rounds toward zero left a rest whose sign is not the divisor's.
    fn round_down(
        &mut self,
        rest: ir::Value,
        divisor: ir::Value,
        adjusted: ir::Value,
        plain: ir::Value,
    ) -> ir::Value {
        // The rest is never the least integer, so it can be negated; for a constant divisor the choice folds.
        let falls = ins!(self.b, icmp_imm_s(IntCC::SignedLessThan, divisor, 0));
        let negated = ins!(self.b, ineg(rest));
        let oriented = ins!(self.b, select(falls, negated, rest));
        let is_against = ins!(self.b, icmp_imm_s(IntCC::SignedLessThan, oriented, 0));
        ins!(self.b, select(is_against, adjusted, plain))
    }

    fn test(&mut self, op: Binary, a: Operand, b: Operand) -> ir::Value {
        if op.family().is_some() {
            let (_, overflows) = self.overflowing(op, a, b);
            return ins!(self.b, icmp_imm_s(IntCC::Equal, overflows, 0));
        }
        let [x, y] = [a, b].map(|operand| self.operand(operand));
        let b = &mut self.b;
        match op {
            Binary::Equal => ins!(b, icmp(IntCC::Equal, x, y)),
            Binary::NotEqual => ins!(b, icmp(IntCC::NotEqual, x, y)),
            Binary::Less => ins!(b, icmp(IntCC::SignedLessThan, x, y)),
            Binary::LessOrEqual => ins!(b, icmp(IntCC::SignedLessThanOrEqual, x, y)),
            Binary::Below => ins!(b, icmp(IntCC::UnsignedLessThan, x, y)),
            Binary::FloatEqual => ins!(b, fcmp(FloatCC::Equal, x, y)),
            Binary::FloatNotEqual => ins!(b, fcmp(FloatCC::NotEqual, x, y)),
            Binary::FloatLess => ins!(b, fcmp(FloatCC::LessThan, x, y)),
            _ => ins!(b, fcmp(FloatCC::LessThanOrEqual, x, y)),
        }
    }

    fn call_math(&mut self, function: *const (), arguments: &[ir::Value]) -> ir::Value {
        if self.b.type_of(arguments[0]) == F64 {
            return self.b.call_rust(function, arguments, &[F64])[0];
        }
        let wide: Vec<ir::Value> =
            arguments.iter().map(|&argument| self.unary(Unary::Promote, argument)).collect();
        let result = self.call_math(function, &wide);
        self.unary(Unary::Demote, result)
    }
}
