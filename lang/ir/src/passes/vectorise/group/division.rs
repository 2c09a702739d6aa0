//! Integer division in lanes, for which no processor has an instruction.

use super::{GroupBuilder, Lanes, Vectors};
use crate::build::Emit;
use crate::interval::Interval;
use crate::passes::vectorise::{Attempt, Setback};
use crate::value::{Binary, Operand, Unary};

impl GroupBuilder<'_, '_> {
    /// `x` has the lanes of `a`.
    pub(super) fn divide(&mut self, op: Binary, x: &Vectors, a: Operand, b: Operand) -> Attempt<Vectors> {
        let range = self.range(a);
        let is_small = Interval::new(i32::MIN.into(), i32::MAX.into()).contains(range);
        let (Operand::Int(divisor @ 2..=0x7fff_ffff), true) = (b, is_small) else {
            return self.divide_in_floats(op, x, a, b);
        };
        // A multiple of the divisor lifts every dividend to 0 at least.
        let lift = -range.low.min(0).div_euclid(divisor);
        let lifted =
            if lift == 0 { x.clone() } else { self.zip_with(Binary::WrappingAdd, x, lift * divisor) };
        let Some(quotient) = self.divide_by_multiplying(&lifted, range.high + lift * divisor, divisor)?
        else {
            return self.divide_in_floats(op, x, a, b);
        };
        if matches!(op, Binary::Remainder | Binary::UnsignedRemainder) {
            let product = self.multiply(&quotient, Lanes::Uniform(b))?;
            return Ok(self.zip(Binary::WrappingSubtract, &lifted, &product));
        }
        Ok(if lift == 0 { quotient } else { self.zip_with(Binary::WrappingSubtract, &quotient, lift) })
    }

    /// The quotients of dividends from 0 to `most`, if their products with an exact reciprocal fit the lanes.
    fn divide_by_multiplying(&mut self, x: &Vectors, most: i64, divisor: i64) -> Attempt<Option<Vectors>> {
        let (most, divisor, bits) = (most as u128, divisor as u128, 8 * self.frame.lane_size);
        let has_high_half = self.analysed.target.multiplies_high(self.int);
        let least = if has_high_half { bits } else { 0 };
        let exact = (least..least + bits).find_map(|shift| {
            let multiplier = (1_u128 << shift).div_ceil(divisor);
            (most * (multiplier * divisor - (1 << shift)) < 1 << shift).then_some((multiplier, shift))
        });
        let fits = |&(multiplier, _): &(u128, u32)| match has_high_half {
            true => most.max(multiplier) < 1 << bits,
            false => most.max(1) * multiplier < 1 << bits,
        };
        let Some((multiplier, shift)) = exact.filter(fits) else { return Ok(None) };
        let product = match has_high_half {
            true => self.zip_with(Binary::MultiplyHigh, x, multiplier as i64),
            false => self.multiply(x, Lanes::Uniform((multiplier as i64).into()))?,
        };
        self.shift_by(Binary::UnsignedShiftRight, &product, Lanes::Uniform(i64::from(shift - least).into()))
            .map(Some)
    }

    /// Estimates the quotient in floats, corrects it by one, and checks the remainder. That fails only for a divisor
    /// that is not positive, or for a quotient too large for a float to tell from its neighbours.
    fn divide_in_floats(&mut self, op: Binary, x: &Vectors, a: Operand, b: Operand) -> Attempt<Vectors> {
        use Binary::*;
        if self.frame.lane_size < 8 {
            return Err(Setback::TooNarrow);
        }
        let (y, dividend) = (self.vector(b)?, self.int_to_float(x, self.range(a))?);
        let ratio = if let Lanes::Uniform(divisor) = self.read(b) {
            let divisor = self.unary(Unary::IntToF64, divisor);
            let reciprocal = self.binary(FloatDivide, Operand::f64(1.0), divisor);
            self.zip_with(FloatMultiply, &dividend, reciprocal)
        } else {
            let divisor = self.int_to_float(&y, self.range(b))?;
            self.zip(FloatDivide, &dividend, &divisor)
        };
        // Rounding to the nearest leaves an estimate that is right or one too high.
        let nearest = self.apply(Unary::Round, &ratio);
        let estimate = self.float_to_int(&nearest)?;
        let product = self.zip(WrappingMultiply, &estimate, &y);
        let rest = self.zip(WrappingSubtract, x, &product);
        let (is_high, raised) = (self.zip_with(Less, &rest, 0), self.zip(WrappingAdd, &rest, &y));
        let rest = self.blend(&is_high, &raised, &rest);
        if self.range(b).low <= 0 {
            let zeros = self.splat(0.into());
            let is_positive = self.zip(Less, &zeros, &y);
            self.require(is_positive)?;
        }
        if self.range(b).low <= 0 || !Interval::new(-(1 << 49), 1 << 49).contains(self.range(a)) {
            let is_right = self.zip(Below, &rest, &y);
            self.require(is_right)?;
        }
        let lowered = self.zip_with(WrappingSubtract, &estimate, 1);
        Ok(if matches!(op, Remainder | UnsignedRemainder) {
            rest
        } else {
            self.blend(&is_high, &lowered, &estimate)
        })
    }
}
