//! Operators and math functions on single numbers, with their checks.

use spmd_abi::{Arithmetic, Check, Number, Site};
use spmd_check::tree::{BinaryOp, Comparison, Math, UnaryOp};
use spmd_check::types::Type;

use super::{Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::layout::cell_of;
use crate::program::MathFunctions;
use crate::program::Statement;
use crate::value::{Binary, Class, Operand, Rvalue, Unary};

/// What to report if an integer operation overflows.
#[derive(Clone, Copy)]
struct Blame<'a> {
    operation: Arithmetic,
    number: Number,
    operands: &'a [Operand],
    site: Site,
}

impl Blame<'_> {
    fn check(&self) -> Check {
        Check::Overflow(self.operation, self.number)
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn apply_unary(&mut self, op: UnaryOp, ty: &Type, a: &[Operand], site: Site) -> Leaves {
        match (op, ty) {
            (UnaryOp::Not, _) => vec![self.not(a[0])],
            (UnaryOp::Invert, Type::Number(number)) if number.is_unsigned() => {
                vec![self.binary(Binary::Xor, a[0], *number.range().end() as i64)]
            }
            (UnaryOp::Invert, _) => vec![self.binary(Binary::Xor, a[0], -1)],
            (UnaryOp::Negate, &Type::Number(number)) if !number.is_float() => {
                let blame = Blame { operation: Arithmetic::Negate, number, operands: a, site };
                vec![self.exact(Binary::Subtract, 0.into(), a[0], blame)]
            }
            (UnaryOp::Negate, _) => a.iter().map(|&part| self.unary(Unary::Negate, part)).collect(),
        }
    }

    pub(super) fn apply_binary(
        &mut self,
        op: BinaryOp,
        ty: &Type,
        a: &[Operand],
        b: &[Operand],
        site: Site,
    ) -> Leaves {
        match *ty {
            Type::Number(number) if number.is_float() => vec![self.float_binary(op, a[0], b[0])],
            Type::Number(number) => vec![self.integer_binary(op, number, a[0], b[0], site)],
            Type::Complex => self.complex_binary(op, [a[0], a[1]], [b[0], b[1]]).to_vec(),
            _ => vec![self.integer_binary(op, Number::U8, a[0], b[0], site)],
        }
    }

    pub(super) fn apply_math(&mut self, math: Math, ty: &Type, values: &[Leaves], site: Site) -> Lowered {
        if let (Math::Clamp, [x, low, high]) = (math, values) {
            let raised = self.apply_math(Math::Max, ty, &[x.clone(), low.clone()], site)?;
            return self.apply_math(Math::Min, ty, &[raised, high.clone()], site);
        }
        let number = match *ty {
            Type::Number(number) => number,
            Type::Complex => return self.complex_math(math, [values[0][0], values[0][1]], site),
            _ => {
                let comparison = if math == Math::Min { Comparison::Less } else { Comparison::Greater };
                let takes_second = self.compare(comparison, ty, &values[1], &values[0], site)?;
                let layout = self.layout(ty)?;
                return self.branch(
                    takes_second,
                    &layout,
                    |_| Ok(values[1].clone()),
                    |_| Ok(values[0].clone()),
                );
            }
        };
        let (a, b) = (values[0][0], values[values.len() - 1][0]);
        let op = match math {
            Math::Abs if !number.is_float() => {
                let blame = Blame { operation: Arithmetic::Abs, number, operands: &[a], site };
                if number.is_unsigned() {
                    return Ok(vec![a]);
                }
                let negated = self.exact(Binary::Subtract, 0.into(), a, blame);
                Rvalue::Binary(Binary::Max, a, negated)
            }
            Math::WrappingAdd | Math::WrappingSub | Math::WrappingMul => {
                let op = match math {
                    Math::WrappingAdd => Binary::WrappingAdd,
                    Math::WrappingSub => Binary::WrappingSubtract,
                    _ => Binary::WrappingMultiply,
                };
                let wide = self.binary(op, a, b);
                return Ok(vec![self.wrap(wide, number)]);
            }
            Math::Min if number == Number::U64 => Rvalue::Copy(self.unsigned_order(Binary::Min, a, b)),
            Math::Max if number == Number::U64 => Rvalue::Copy(self.unsigned_order(Binary::Max, a, b)),
            Math::Min => Rvalue::Binary(if number.is_float() { Binary::FloatMin } else { Binary::Min }, a, b),
            Math::Max => Rvalue::Binary(if number.is_float() { Binary::FloatMax } else { Binary::Max }, a, b),
            Math::IsNan => Rvalue::Binary(Binary::FloatNotEqual, a, a),
            Math::IsInf | Math::IsFinite => {
                let op = if math == Math::IsInf { Binary::FloatEqual } else { Binary::FloatLess };
                Rvalue::Binary(op, self.unary(Unary::Abs, a), float(number, f64::INFINITY))
            }
            Math::Sign => Rvalue::Copy(self.sign(a, number)),
            Math::Copysign => Rvalue::Copy(self.copysign(a, b, number)),
            Math::Fma => Rvalue::MultiplyAdd(a, values[1][0], b),
            Math::Complex => return Ok(vec![a, b]),
            Math::Clamp => unreachable!("it is a maximum and a minimum"),
            Math::Hypot => Rvalue::Binary(Binary::Hypot, a, b),
            Math::Atan2 => Rvalue::Binary(Binary::Atan2, a, b),
            Math::Abs => Rvalue::Unary(Unary::Abs, a),
            Math::Sqrt => Rvalue::Unary(Unary::Sqrt, a),
            Math::Exp => Rvalue::Unary(Unary::Exp, a),
            Math::Log => Rvalue::Unary(Unary::Log, a),
            Math::Sin => Rvalue::Unary(Unary::Sin, a),
            Math::Tanh => Rvalue::Unary(Unary::Tanh, a),
            Math::Cos => Rvalue::Unary(Unary::Cos, a),
            Math::Libm(function) => Rvalue::Unary(Unary::Libm(function), a),
            Math::Trunc => Rvalue::Unary(Unary::Truncate, a),
            Math::Floor => Rvalue::Unary(Unary::Floor, a),
            Math::Ceil => Rvalue::Unary(Unary::Ceil, a),
            Math::Round => Rvalue::Unary(Unary::Round, a),
        };
        Ok(vec![self.compute_widely(op)])
    }

    fn sign(&mut self, x: Operand, number: Number) -> Operand {
        let zero = float(number, 0.0);
        let [is_positive, is_negative] =
            [(zero, x), (x, zero)].map(|(a, b)| self.binary(Binary::FloatLess, a, b));
        // What is neither is a zero or a NaN.
        let neither = self.unary(Unary::Abs, x);
        let not_positive = self.select(is_negative, float(number, -1.0), neither);
        self.select(is_positive, float(number, 1.0), not_positive)
    }

    fn copysign(&mut self, size: Operand, sign: Operand, number: Number) -> Operand {
        let wide = if number == Number::F32 { self.unary(Unary::Promote, sign) } else { sign };
        let bits = self.unary(Unary::Bits, wide);
        let (is_negative, positive) = (self.binary(Binary::Less, bits, 0), self.unary(Unary::Abs, size));
        let negative = self.unary(Unary::Negate, positive);
        self.select(is_negative, negative, positive)
    }

    /// Computes a function of `f32`s that takes a call on `float`s and rounds the result, unless it has code of its own.
    fn compute_widely(&mut self, value: Rvalue) -> Operand {
        let has_own_code = MathFunctions::item(&value, &self.function).is_some();
        if !value.is_call()
            || has_own_code
            || value.all_operands(|operand| self.function.class(operand) == Class::F64)
        {
            return self.compute(value);
        }
        let widened = value.map(|operand| self.unary(Unary::Promote, operand));
        let wide = self.compute(widened);
        self.unary(Unary::Demote, wide)
    }

    fn float_binary(&mut self, op: BinaryOp, a: Operand, b: Operand) -> Operand {
        let op = match op {
            BinaryOp::Add => Binary::FloatAdd,
            BinaryOp::Subtract => Binary::FloatSubtract,
            BinaryOp::Multiply => Binary::FloatMultiply,
            BinaryOp::Divide => Binary::FloatDivide,
            BinaryOp::FloorDivide => Binary::FloatFloorDivide,
            BinaryOp::Remainder => Binary::FloatRemainder,
            BinaryOp::Power if b == Operand::f64(2.0) || b == Operand::f32(2.0) => {
                return self.binary(Binary::FloatMultiply, a, a);
            }
            BinaryOp::Power => Binary::FloatPower,
            _ => unreachable!("the checker allows {op:?} only on integers or matrices"),
        };
        self.compute_widely(Rvalue::Binary(op, a, b))
    }

    fn integer_binary(
        &mut self,
        op: BinaryOp,
        number: Number,
        a: Operand,
        b: Operand,
        site: Site,
    ) -> Operand {
        let operands = [a, b];
        let blame = |operation| Blame { operation, number, operands: &operands, site };
        match op {
            BinaryOp::Add => self.exact(Binary::Add, a, b, blame(Arithmetic::Add)),
            BinaryOp::Subtract => self.exact(Binary::Subtract, a, b, blame(Arithmetic::Subtract)),
            BinaryOp::Multiply => self.exact(Binary::Multiply, a, b, blame(Arithmetic::Multiply)),
            BinaryOp::Power => self.integer_power(a, b, blame(Arithmetic::Power)),
            BinaryOp::BitAnd => self.binary(Binary::And, a, b),
            BinaryOp::BitOr => self.binary(Binary::Or, a, b),
            BinaryOp::BitXor => self.binary(Binary::Xor, a, b),
            BinaryOp::Remainder if number == Number::U64 => {
                self.check_divisor(a, b, blame(Arithmetic::Remainder));
                self.unsigned_division(a, b).1
            }
            BinaryOp::FloorDivide if number == Number::U64 => {
                self.check_divisor(a, b, blame(Arithmetic::FloorDivide));
                self.unsigned_division(a, b).0
            }
            BinaryOp::Remainder => {
                self.check_divisor(a, b, blame(Arithmetic::Remainder));
                self.binary(Binary::Remainder, a, b)
            }
            BinaryOp::FloorDivide => {
                self.check_divisor(a, b, blame(Arithmetic::FloorDivide));
                let least = *number.range().start() as i64;
                let (a_is_other, b_is_other) =
                    (self.binary(Binary::NotEqual, a, least), self.binary(Binary::NotEqual, b, -1));
                let fits = Rvalue::Binary(Binary::Or, a_is_other, b_is_other);
                self.check(fits, blame(Arithmetic::FloorDivide).check(), &operands, site);
                self.binary(Binary::FloorDivide, a, b)
            }
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => {
                let (operation, op) = match op {
                    BinaryOp::ShiftLeft => (Arithmetic::ShiftLeft, Binary::ShiftLeft),
                    _ if number == Number::U64 => (Arithmetic::ShiftRight, Binary::UnsignedShiftRight),
                    _ => (Arithmetic::ShiftRight, Binary::ShiftRight),
                };
                let width = Operand::Int(8 * number.size() as i64);
                self.check(
                    Rvalue::Binary(Binary::Below, b, width),
                    blame(operation).check(),
                    &operands,
                    site,
                );
                let shifted = self.binary(op, a, b);
                self.wrap(shifted, number)
            }
            BinaryOp::Divide | BinaryOp::MatrixProduct => {
                unreachable!("{op:?} does not take single integers")
            }
        }
    }

    /// Adds, subtracts or multiplies, and checks that the result fits.
    fn exact(&mut self, op: Binary, a: Operand, b: Operand, blame: Blame<'_>) -> Operand {
        if blame.number == Number::Int {
            let (_, _, fits) = op.family().expect("it is arithmetic");
            self.check(Rvalue::Binary(fits, a, b), blame.check(), blame.operands, blame.site);
            return self.binary(op, a, b);
        }
        if blame.number == Number::U64 {
            let (result, fits) = self.unsigned_arithmetic(op, a, b);
            self.check(Rvalue::Copy(fits), blame.check(), blame.operands, blame.site);
            return result;
        }
        // The product of two `u32`s may need all 64 bits.
        let op =
            if (op, blame.number) == (Binary::Multiply, Number::U32) { Binary::WrappingMultiply } else { op };
        let wide = self.binary(op, a, b);
        let fits = Rvalue::Unary(Unary::Fits(cell_of(blame.number)), wide);
        self.check(fits, blame.check(), blame.operands, blame.site);
        wide
    }

    fn wrap(&mut self, wide: Operand, number: Number) -> Operand {
        if number.size() == 8 { wide } else { self.unary(Unary::Wrap(cell_of(number)), wide) }
    }

    fn check_divisor(&mut self, a: Operand, b: Operand, blame: Blame<'_>) {
        let check = Check::DivisionByZero(blame.operation, blame.number);
        self.check(Rvalue::Binary(Binary::NotEqual, b, 0.into()), check, &[a], blame.site);
    }

    /// Squares and multiplies. The base is squared only while bits remain, so it overflows only if the result does.
    fn integer_power(&mut self, base: Operand, exponent: Operand, blame: Blame<'_>) -> Operand {
        if let Operand::Int(small @ 1..=4) = exponent {
            return (1..small).fold(base, |product, _| self.exact(Binary::Multiply, product, base, blame));
        }
        if !blame.number.is_unsigned() {
            let is_natural = Rvalue::Binary(Binary::LessOrEqual, 0.into(), exponent);
            self.check(is_natural, Check::NegativePower, blame.operands, blame.site);
        }
        let state = self.copies(&[1.into(), base, exponent]);
        let (result, square, bits) = (state[0], state[1], state[2]);
        let done = self.function.label();
        let (iteration, ()) = self.nested(|this| {
            let is_odd = this.binary(Binary::And, bits, 1);
            this.when(is_odd, |this| {
                let product = this.exact(Binary::Multiply, result.into(), square.into(), blame);
                this.assign(&[result], &[product]);
                Ok(())
            });
            let rest = this.binary(Binary::UnsignedShiftRight, bits, 1);
            let goes_on = this.binary(Binary::NotEqual, rest, 0);
            this.break_unless(goes_on, done);
            let squared = this.exact(Binary::Multiply, square.into(), square.into(), blame);
            this.assign(&[square, bits], &[squared, rest]);
        });
        self.emit(Statement::Block(done, vec![Statement::Loop(iteration)]));
        result.into()
    }
}

fn float(number: Number, value: f64) -> Operand {
    if number == Number::F32 { Operand::f32(value as f32) } else { Operand::f64(value) }
}
