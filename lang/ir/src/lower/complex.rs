//! Arithmetic on complex numbers, as pairs of floats.

use spmd_abi::{Site, Support};
use spmd_check::tree::{BinaryOp, Math};
use spmd_check::types::Type;

use super::emit::Passed;
use super::{Lowered, Lowerer};
use crate::build::Emit;
use crate::value::Binary::{
    FloatAdd, FloatDivide, FloatEqual, FloatLess, FloatMultiply, FloatSubtract, Hypot,
};
use crate::value::{Operand, Unary};

type ComplexParts = [Operand; 2];

impl Lowerer<'_, '_> {
    pub(super) fn complex_binary(
        &mut self,
        op: BinaryOp,
        [a, b]: ComplexParts,
        [c, d]: ComplexParts,
    ) -> ComplexParts {
        match op {
            BinaryOp::Add => [self.binary(FloatAdd, a, c), self.binary(FloatAdd, b, d)],
            BinaryOp::Subtract => [self.binary(FloatSubtract, a, c), self.binary(FloatSubtract, b, d)],
            BinaryOp::Multiply => {
                let [ac, bd, ad, bc] =
                    [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| self.binary(FloatMultiply, x, y));
                [self.binary(FloatSubtract, ac, bd), self.binary(FloatAdd, ad, bc)]
            }
            BinaryOp::Divide => self.complex_divide([a, b], [c, d]),
            _ => unreachable!("the checker does not allow {op:?} on complex numbers"),
        }
    }

    pub(super) fn complex_math(&mut self, math: Math, [re, im]: ComplexParts, site: Site) -> Lowered {
        match math {
            Math::Abs => Ok(vec![self.binary(Hypot, re, im)]),
            Math::Sqrt | Math::Log => self.support(
                if math == Math::Sqrt { Support::ComplexSqrt } else { Support::ComplexLog },
                &[Passed::Borrowed(Type::Complex, vec![re, im])],
                &Type::Complex,
                site,
            ),
            Math::Exp => {
                let length = self.unary(Unary::Exp, re);
                let [x, y] = [Unary::Cos, Unary::Sin].map(|op| {
                    let part = self.unary(op, im);
                    self.binary(FloatMultiply, length, part)
                });
                // A real argument gives a real result, also where its length is infinite.
                let is_real = self.binary(FloatEqual, im, Operand::f64(0.0));
                Ok(vec![x, self.select(is_real, im, y)])
            }
            _ => unreachable!("the checker does not allow {math:?} on complex numbers"),
        }
    }

    pub(super) fn complex_power(
        &mut self,
        base: ComplexParts,
        exponent: ComplexParts,
        site: Site,
    ) -> Lowered {
        if exponent == [Operand::f64(2.0), Operand::f64(0.0)] {
            return Ok(self.complex_binary(BinaryOp::Multiply, base, base).to_vec());
        }
        let passed = [base, exponent].map(|parts| Passed::Borrowed(Type::Complex, parts.to_vec()));
        self.support(Support::ComplexPower, &passed, &Type::Complex, site)
    }

    /// Smith's method: scaling by the larger part of the divisor keeps its square from overflowing.
    fn complex_divide(&mut self, [a, b]: ComplexParts, [c, d]: ComplexParts) -> ComplexParts {
        let [c_size, d_size] = [c, d].map(|part| self.unary(Unary::Abs, part));
        let swaps = self.binary(FloatLess, c_size, d_size);
        // Dividing both numbers by i swaps the parts, and so puts the larger one first.
        let [minus_a, minus_c] = [a, c].map(|part| self.unary(Unary::Negate, part));
        let [a, b, c, d] = [(b, a), (minus_a, b), (d, c), (minus_c, d)]
            .map(|(swapped, plain)| self.select(swaps, swapped, plain));
        let ratio = self.binary(FloatDivide, d, c);
        let [a_scaled, b_scaled, d_scaled] = [a, b, d].map(|part| self.binary(FloatMultiply, part, ratio));
        let divisor = self.binary(FloatAdd, c, d_scaled);
        [self.binary(FloatAdd, a, b_scaled), self.binary(FloatSubtract, b, a_scaled)]
            .map(|part| self.binary(FloatDivide, part, divisor))
    }
}
