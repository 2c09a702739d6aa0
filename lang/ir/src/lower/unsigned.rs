//! Order, arithmetic and conversions of `u64`, the one integer type whose values an `Int` does not hold.
//!
//! Each is written in signed operations on the same bits, so the passes and the back ends know nothing of it.

use super::Lowerer;
use crate::build::Emit;
use crate::value::Binary::*;
use crate::value::{Binary, Cell, Class, Operand, Rvalue, Unary};

/// 2⁶³.
const HALF: f64 = -(i64::MIN as f64);

impl Lowerer<'_, '_> {
    /// The `Int` that is as far above the least one as this `u64` is above 0, or the reverse.
    pub(super) fn biased(&mut self, bits: Operand) -> Operand {
        self.binary(Xor, bits, i64::MIN)
    }

    /// A comparison, `Min` or `Max`.
    pub(super) fn unsigned_order(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        let (a, b) = (self.biased(a), self.biased(b));
        let result = self.binary(op, a, b);
        if op.is_test() { result } else { self.biased(result) }
    }

    /// The wrapped result of `Add`, `Subtract` or `Multiply`, and whether it is the true one.
    pub(super) fn unsigned_arithmetic(&mut self, op: Binary, a: Operand, b: Operand) -> (Operand, Operand) {
        let (_, wrapping, _) = op.family().expect("it is arithmetic");
        let result = self.binary(wrapping, a, b);
        let fits = match op {
            Add => self.unsigned_order(LessOrEqual, a, result),
            Subtract => self.unsigned_order(LessOrEqual, b, a),
            _ => {
                let high = self.binary(MultiplyHigh, a, b);
                self.not(high)
            }
        };
        (result, fits)
    }

    /// The quotient and the remainder. Twice the quotient of half the dividend is at most one too low, and so is 0 for
    /// a divisor of 2⁶³ or more.
    pub(super) fn unsigned_division(&mut self, a: Operand, b: Operand) -> (Operand, Operand) {
        let (half, divisor) = (self.binary(UnsignedShiftRight, a, 1), self.binary(Max, b, 1));
        let halved = self.binary(FloorDivide, half, divisor);
        let (is_large, doubled) = (self.binary(Less, b, 0), self.binary(ShiftLeft, halved, 1));
        let estimate = self.select(is_large, 0, doubled);
        let product = self.binary(WrappingMultiply, estimate, b);
        let rest = self.binary(WrappingSubtract, a, product);
        let (is_low, smaller) =
            (self.unsigned_order(LessOrEqual, b, rest), self.binary(WrappingSubtract, rest, b));
        (self.binary(WrappingAdd, estimate, is_low), self.select(is_low, smaller, rest))
    }

    /// `op` is `IntToF64` or `IntToF32`. A large number is halved first, and keeps its last bit for the rounding.
    pub(super) fn unsigned_to_float(&mut self, op: Unary, a: Operand) -> Operand {
        let (half, last) = (self.binary(UnsignedShiftRight, a, 1), self.binary(And, a, 1));
        let (is_large, half) = (self.binary(Less, a, 0), self.binary(Or, half, last));
        let natural = self.select(is_large, half, a);
        let float = self.unary(op, natural);
        let doubled = self.binary(FloatAdd, float, float);
        self.select(is_large, doubled, float)
    }

    /// Toward zero, of a float that fits.
    pub(super) fn float_to_unsigned(&mut self, x: Operand) -> Operand {
        let half =
            if self.function.class(x) == Class::F32 { Operand::f32(HALF as f32) } else { Operand::f64(HALF) };
        let (is_large, lowered) =
            (self.binary(FloatLessOrEqual, half, x), self.binary(FloatSubtract, x, half));
        let small = self.select(is_large, lowered, x);
        let (low, top) =
            (self.unary(Unary::FloatToInt(Cell::I64), small), self.select(is_large, i64::MIN, 0));
        self.compute(Rvalue::Binary(Or, low, top))
    }
}
