//! Replaces a division by a constant, or by something that a loop does not change, with a multiplication.
//!
//! ```text
//! v1 = UnsignedDivide(v0, 10)        v2 = MultiplyHigh(v0, 0xcccccccccccccccd); v1 = UnsignedShiftRight(v2, 3)
//! ```

use super::effects::Effects;
use crate::build::{Builder, Emit};
use crate::program::{For, Function, LoopRole, Statement};
use crate::value::{Binary, Operand, Rvalue, Unary, Var};
use crate::visit;

pub fn run(function: &mut Function) {
    if visit::any(&function.body, &is_division) {
        function.edit(|b, body| rewrite(b, body, None));
    }
}

fn is_division(statement: &Statement) -> bool {
    matches!(statement, Statement::Let(_, Rvalue::Binary(op, ..)) if op.is_division())
}

/// `effects` are those of the innermost loop around the body.
fn rewrite(b: &mut Builder<'_>, body: &mut Vec<Statement>, effects: Option<&Effects>) {
    b.rewrite(body, |b, mut statement| {
        if let Statement::Let(var, Rvalue::Binary(op, dividend, divisor)) = statement
            && op.is_division()
        {
            match divisor {
                Operand::Int(2..) => return divide(b, var, op, dividend, divisor),
                Operand::Var(_) if effects.is_some_and(|effects| effects.keeps(divisor)) => {
                    if matches!(op, Binary::UnsignedDivide | Binary::UnsignedRemainder) {
                        return divide(b, var, op, dividend, divisor);
                    }
                    let is_positive = b.binary(Binary::Less, 0, divisor);
                    let (quick, ()) = b.nested(|b| divide(b, var, op, dividend, divisor));
                    return b.emit(Statement::If(is_positive, quick, vec![statement]));
                }
                _ => {}
            }
        }
        let is_cold = matches!(&statement, Statement::For(counted) if matches!(**counted, For { role: LoopRole::Fallback | LoopRole::Once, .. }));
        let own = (statement.is_loop() && !is_cold).then(|| Effects::of(std::slice::from_ref(&statement)));
        let effects = if statement.is_loop() { own.as_ref() } else { effects };
        statement.bodies_mut().for_each(|inner| rewrite(b, inner, effects));
        b.emit(statement);
    });
}

/// The divisor is positive. A negative dividend is complemented before and after, which rounds down.
fn divide(b: &mut Builder<'_>, result: Var, op: Binary, dividend: Operand, divisor: Operand) {
    use Binary::*;
    let sign =
        if matches!(op, FloorDivide | Remainder) { b.binary(ShiftRight, dividend, 63) } else { 0.into() };
    let natural = b.binary(Xor, dividend, sign);
    let rest_after = |b: &mut Builder<'_>, quotient| {
        let product = b.binary(WrappingMultiply, quotient, divisor);
        b.binary(WrappingSubtract, natural, product)
    };
    let (quotient, rest) = if let Operand::Int(constant) = divisor {
        // Granlund and Montgomery's multiplier, which is exact for a dividend of 63 bits.
        let shift = (constant - 1).ilog2();
        let multiplier = (1u128 << (64 + shift)).div_ceil(constant as u128);
        let high = b.binary(MultiplyHigh, natural, multiplier as u64 as i64);
        let quotient = b.binary(UnsignedShiftRight, high, i64::from(shift));
        (quotient, rest_after(b, quotient))
    } else {
        // The estimate is at most one too low.
        let reciprocal = b.unary(Unary::Reciprocal, divisor);
        let estimate = b.binary(MultiplyHigh, natural, reciprocal);
        let rest = rest_after(b, estimate);
        let is_low = b.binary(LessOrEqual, divisor, rest);
        let smaller = b.binary(WrappingSubtract, rest, divisor);
        (b.binary(WrappingAdd, estimate, is_low), b.select(is_low, smaller, rest))
    };
    let value = if matches!(op, FloorDivide | UnsignedDivide) {
        Rvalue::Binary(Xor, quotient, sign)
    } else {
        Rvalue::Binary(WrappingAdd, b.binary(Xor, rest, sign), b.binary(And, divisor, sign))
    };
    b.emit(Statement::Let(result, value));
}
