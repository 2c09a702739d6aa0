//! Cranelift's instructions for scalars, most of which serve vectors too.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I64};
use cranelift_codegen::ir::{self, Endianness, InstructionData, MemFlagsData, Value};
use spmd_ir::value::{Binary, Class, Unary};

use super::Clif;
use super::builder::ins;

impl Clif<'_> {
    /// The same bits, as another type.
    pub(super) fn cast(&mut self, value: Value, ty: ir::Type) -> Value {
        if self.b.type_of(value) == ty {
            return value;
        }
        ins!(self.b, bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value))
    }

    pub(super) fn narrow(&mut self, value: Value, bytes: u32) -> Value {
        match ir::Type::int_with_byte_size(bytes as u16) {
            Some(ty) if bytes < 8 => ins!(self.b, ireduce(ty, value)),
            _ => value,
        }
    }

    pub(super) fn scalar_unary(&mut self, op: Unary, a: Value, class: Class) -> Value {
        match op {
            Unary::Wrap(cell) => {
                let low = self.narrow(a, cell.size());
                if cell.is_signed() {
                    ins!(self.b, sextend(I64, low))
                } else {
                    ins!(self.b, uextend(I64, low))
                }
            }
            Unary::IntToF64 => ins!(self.b, fcvt_from_sint(F64, a)),
            Unary::IntToF32 => ins!(self.b, fcvt_from_sint(F32, a)),
            Unary::FloatToInt(_) => ins!(self.b, fcvt_to_sint_sat(I64, a)),
            Unary::Promote => ins!(self.b, fpromote(F64, a)),
            Unary::Demote => ins!(self.b, fdemote(F32, a)),
            Unary::Bits => self.cast(a, I64),
            Unary::F64FromBits => self.cast(a, F64),
            Unary::F32Bits => {
                let bits = self.cast(a, ir::types::I32);
                ins!(self.b, sextend(I64, bits))
            }
            Unary::F32FromBits => {
                let bits = self.narrow(a, 4);
                self.cast(bits, F32)
            }
            Unary::Negate => ins!(self.b, fneg(a)),
            Unary::Abs => ins!(self.b, fabs(a)),
            Unary::Sqrt => ins!(self.b, sqrt(a)),
            Unary::Floor => ins!(self.b, floor(a)),
            Unary::Ceil => ins!(self.b, ceil(a)),
            Unary::Round => ins!(self.b, nearest(a)),
            Unary::Truncate => ins!(self.b, trunc(a)),
            _ => unreachable!("{op:?} of {class:?} is no instruction"),
        }
    }

    pub(super) fn arithmetic(&mut self, op: Binary, x: Value, y: Value) -> Value {
        let b = &mut self.b;
        match op {
            Binary::Add | Binary::Advance | Binary::WrappingAdd => ins!(b, iadd(x, y)),
            Binary::Subtract | Binary::WrappingSubtract => ins!(b, isub(x, y)),
            Binary::Multiply | Binary::WrappingMultiply => ins!(b, imul(x, y)),
            Binary::MultiplyHigh => ins!(b, umulhi(x, y)),
            Binary::UnsignedDivide => ins!(b, udiv(x, y)),
            Binary::UnsignedRemainder => ins!(b, urem(x, y)),
            Binary::And => ins!(b, band(x, y)),
            Binary::AndNot => ins!(b, band_not(x, y)),
            Binary::Or => ins!(b, bor(x, y)),
            Binary::Xor => ins!(b, bxor(x, y)),
            Binary::ShiftLeft => ins!(b, ishl(x, y)),
            Binary::ShiftRight => ins!(b, sshr(x, y)),
            Binary::UnsignedShiftRight => ins!(b, ushr(x, y)),
            Binary::Min => ins!(b, smin(x, y)),
            Binary::Max => ins!(b, smax(x, y)),
            Binary::UnsignedMin => ins!(b, umin(x, y)),
            Binary::UnsignedMax => ins!(b, umax(x, y)),
            Binary::FloatAdd => ins!(b, fadd(x, y)),
            Binary::FloatSubtract => ins!(b, fsub(x, y)),
            Binary::FloatMultiply => ins!(b, fmul(x, y)),
            Binary::FloatDivide => ins!(b, fdiv(x, y)),
            Binary::FloatMin => ins!(b, fmin(x, y)),
            Binary::FloatMax => ins!(b, fmax(x, y)),
            _ => unreachable!("{op:?} is no instruction"),
        }
    }

    pub(super) fn test(&mut self, op: Binary, x: Value, y: Value) -> Value {
        if op.family().is_some() {
            let (_, overflows) = self.overflowing(op, x, y);
            return ins!(self.b, icmp_imm_s(IntCC::Equal, overflows, 0));
        }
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

    /// The wrapped sum, difference or product, and whether it overflowed.
    pub(super) fn overflowing(&mut self, fits: Binary, a: Value, b: Value) -> (Value, Value) {
        let dfg = &self.b.func.dfg;
        match (fits, dfg.value_def(b).inst().map(|definition| dfg.insts[definition])) {
            // Cranelift fuses a comparison with its branch, and merges and hoists it. It does none of that with a flag.
            (Binary::AddFits, Some(InstructionData::UnaryImm { imm, .. })) => {
                let sum = ins!(self.b, iadd(a, b));
                let wrapped = if imm.bits() < 0 { IntCC::SignedGreaterThan } else { IntCC::SignedLessThan };
                (sum, ins!(self.b, icmp(wrapped, sum, a)))
            }
            (Binary::AddFits, _) => ins!(self.b, sadd_overflow(a, b)),
            (Binary::SubtractFits, _) => ins!(self.b, ssub_overflow(a, b)),
            _ => ins!(self.b, smul_overflow(a, b)),
        }
    }
}
