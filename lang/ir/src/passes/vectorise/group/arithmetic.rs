//! The computations of a group.
//!
//! An integer in a narrow lane is right in its low bits. That is all that adding and the like need. Any other
//! operation needs the whole value, which the range of the variable says how to read.

use super::{GroupBuilder, Lanes, Vectors};
use crate::Obstacle;
use crate::build::Emit;
use crate::interval::Interval;
use crate::passes::vectorise::shape::Uniformity;
use crate::passes::vectorise::{Attempt, Setback};
use crate::value::{Binary, Cell, Class, Operand, Rvalue, Unary, Var};
use crate::vector::Lane;

/// Adding an integer of less than 2⁵¹ to this float adds it to its bits.
const MAGIC: f64 = (3u64 << 51) as f64;
const EXACT: Interval = Interval::new(-(1 << 51), (1 << 51) - 1);

const LACKING: Setback = Setback::Final(Obstacle::NoInstruction);

impl GroupBuilder<'_, '_> {
    pub(super) fn value(&mut self, var: Var, value: &Rvalue) -> Attempt<Lanes> {
        let result = match self.analysed.shapes.of_value(value) {
            _ if value.is_call() => Err(Setback::Final(Obstacle::Call)),
            _ if let Rvalue::Copy(operand) = *value => Ok(self.read(operand)),
            _ if let Rvalue::Load(address) = value => self.load(address),
            Uniformity::Uniform => {
                if !value.is_speculable() && self.is_divergent() {
                    self.bail_if_failed()?;
                }
                let value = value.map(|operand| self.read(operand).operands()[0]);
                Ok(Lanes::Uniform(self.compute(value)))
            }
            Uniformity::Linear(_) => Ok(self.linear(value)),
            Uniformity::Varying => self
                .varying(value, self.range(var.into()))
                .and_then(|lanes| self.limit_partial_sum(var, value, lanes)),
        };
        result.map_err(|setback| match setback {
            Setback::Final(obstacle) => Setback::Serial(var, obstacle),
            other => other,
        })
    }

    fn linear(&mut self, value: &Rvalue) -> Lanes {
        let Rvalue::Binary(op, a, b) = *value else { unreachable!("only arithmetic is linear") };
        let [(a, a_stride), (b, b_stride)] = [a, b].map(|operand| self.first_and_stride(operand));
        let op = op.family().map_or(op, |(_, wrapping, _)| wrapping);
        let stride = match op {
            Binary::WrappingMultiply if a_stride == 0.into() => self.folded(op, b_stride, a),
            Binary::WrappingMultiply | Binary::ShiftLeft => self.folded(op, a_stride, b),
            _ => self.folded(op, a_stride, b_stride),
        };
        Lanes::Linear { first: self.binary(op, a, b), stride }
    }

    pub(super) fn first_and_stride(&mut self, operand: Operand) -> (Operand, Operand) {
        match self.read(operand) {
            Lanes::Linear { first, stride } => (first, stride),
            uniform => (uniform.operands()[0], 0.into()),
        }
    }

    /// Arithmetic on scalars that gives a constant if it can, since a constant stride makes for a quicker access.
    pub(super) fn folded(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        let constant = a
            .int()
            .zip(b.int())
            .and_then(|(a, b)| Interval::of_binary(op, Interval::point(a), Interval::point(b)).constant());
        constant.map_or_else(|| self.binary(op, a, b), Operand::Int)
    }

    /// `range` is that of an integer result.
    pub(super) fn varying(&mut self, value: &Rvalue, range: Interval) -> Attempt<Lanes> {
        match *value {
            Rvalue::Copy(a) => Ok(self.read(a)),
            Rvalue::Unary(Unary::Fits(cell), a) => self.fits(a, cell).map(Lanes::Mask),
            Rvalue::Unary(op, a) => self.unary_lanes(op, a).map(Lanes::Vector),
            Rvalue::Binary(op, a, b) if op.is_test() => self.test(op, a, b).map(Lanes::Mask),
            Rvalue::Binary(op @ (Binary::And | Binary::Or | Binary::Xor), a, b)
                if self.is_mask_logic(a, b) =>
            {
                let (a, b) = (self.mask(a)?, self.mask(b)?);
                Ok(Lanes::Mask(self.zip(op, &a, &b)))
            }
            Rvalue::Binary(op, a, b) => self.binary_lanes(op, a, b).map(Lanes::Vector),
            Rvalue::Select(condition, a, b) => {
                let condition = self.mask(condition)?;
                if Interval::BOOL.contains(range) && self.is_mask_logic(a, b) {
                    let (a, b) = (self.mask(a)?, self.mask(b)?);
                    return Ok(Lanes::Mask(self.blend_masks(&condition, &a, &b)));
                }
                let (a, b) = (self.vector(a)?, self.vector(b)?);
                Ok(Lanes::Vector(self.blend(&condition, &a, &b)))
            }
            Rvalue::MultiplyAdd(a, b, c) => {
                let (a, b, c) = (self.vector(a)?, self.vector(b)?, self.vector(c)?);
                Ok(Lanes::Vector(
                    (0..a.len())
                        .map(|part| self.compute(Rvalue::MultiplyAdd(a[part], b[part], c[part])))
                        .collect(),
                ))
            }
            Rvalue::TripCount(start, end, Operand::Int(1)) if self.frame.lane_size == 8 => {
                let (start, end, zeros) = (self.vector(start)?, self.vector(end)?, self.splat(0.into()));
                let (runs, count) =
                    (self.zip(Binary::Less, &start, &end), self.zip(Binary::WrappingSubtract, &end, &start));
                Ok(Lanes::Vector(self.blend(&runs, &count, &zeros)))
            }
            Rvalue::TripCount(..) => Err(Setback::TooNarrow),
            _ => Err(Setback::Final(Obstacle::Objects)),
        }
    }

    /// The partial results of a reduction are always vectors.
    fn is_mask_logic(&self, a: Operand, b: Operand) -> bool {
        let is_plain = |operand: Operand| {
            operand.var().is_none_or(|var| self.analysed.recurrences.reduction_of(var).is_none())
        };
        self.is_flag(a) && self.is_flag(b) && is_plain(a) && is_plain(b)
    }

    fn unary_lanes(&mut self, op: Unary, a: Operand) -> Attempt<Vectors> {
        let (x, size) = (self.vector(a)?, self.frame.lane_size);
        Ok(match op {
            Unary::Wrap(cell) => self.wrap(x, cell)?,
            Unary::IntToF64 => self.int_to_float(&x, self.range(a))?,
            Unary::IntToF32 => {
                if !self.are_signed(&[a])? {
                    return Err(Setback::TooNarrow);
                }
                if size == 8 && !Interval::of_cell(Cell::I32).contains(self.range(a)) {
                    let fits = self.within(&x, Interval::of_cell(Cell::I32));
                    self.require(fits)?;
                }
                self.apply(op, &x)
            }
            Unary::FloatToInt(cell)
                if size == 4 && Interval::of_cell(Cell::I32).contains(Interval::of_cell(cell)) =>
            {
                self.apply(op, &x)
            }
            Unary::FloatToInt(_) if size == 4 => return Err(Setback::TooNarrow),
            Unary::FloatToInt(_) => {
                let wide = self.comparable(x, a);
                self.float_to_int(&wide)?
            }
            Unary::F32Bits if self.lane_of(a) == Lane::F32In64 => {
                let bits = self.apply(op, &x);
                self.wrap(bits, Cell::I32)?
            }
            _ => self.apply(op, &x),
        })
    }

    /// Floats that fill their lanes, so that a mask from them does too.
    fn comparable(&mut self, values: Vectors, of: Operand) -> Vectors {
        if self.lane_of(of) == Lane::F32In64 { self.apply(Unary::Promote, &values) } else { values }
    }

    fn wrap(&mut self, values: Vectors, cell: Cell) -> Attempt<Vectors> {
        let spare = 8 * (i64::from(self.frame.lane_size) - i64::from(cell.size()));
        if spare <= 0 {
            return Ok(values);
        }
        if !cell.is_signed() {
            return Ok(self.zip_with(Binary::And, &values, Interval::of_cell(cell).high));
        }
        let raised = self.shift_by(Binary::ShiftLeft, &values, Lanes::Uniform(spare.into()))?;
        self.shift_by(Binary::ShiftRight, &raised, Lanes::Uniform(spare.into()))
    }

    pub(super) fn int_to_float(&mut self, values: &Vectors, range: Interval) -> Attempt<Vectors> {
        if self.analysed.target.converts_i64() {
            return Ok(self.apply(Unary::IntToF64, values));
        }
        if !EXACT.contains(range) {
            let is_exact = self.within(values, EXACT);
            self.require(is_exact)?;
        }
        let bits = self.zip_with(Binary::WrappingAdd, values, MAGIC.to_bits() as i64);
        let shifted = self.apply(Unary::F64FromBits, &bits);
        Ok(self.zip_with(Binary::FloatSubtract, &shifted, Operand::f64(MAGIC)))
    }

    pub(super) fn float_to_int(&mut self, values: &Vectors) -> Attempt<Vectors> {
        if self.analysed.target.converts_i64() {
            return Ok(self.apply(Unary::FloatToInt(Cell::I64), values));
        }
        let size = self.apply(Unary::Abs, values);
        let is_exact = self.zip_with(Binary::FloatLess, &size, Operand::f64(EXACT.high as f64));
        self.require(is_exact)?;
        let whole = self.apply(Unary::Truncate, values);
        let shifted = self.zip_with(Binary::FloatAdd, &whole, Operand::f64(MAGIC));
        let bits = self.apply(Unary::Bits, &shifted);
        Ok(self.zip_with(Binary::WrappingSubtract, &bits, MAGIC.to_bits() as i64))
    }

    /// A back end has only `Equal`, `Less` and `Below` for integers.
    fn test(&mut self, op: Binary, a: Operand, b: Operand) -> Attempt<Vectors> {
        if op.family().is_some() {
            return self.does_not_overflow(op, a, b);
        }
        if self.b.function.class(a) != Class::Int {
            let (x, y) = (self.vector(a)?, self.vector(b)?);
            let (x, y) = (self.comparable(x, a), self.comparable(y, b));
            return Ok(self.zip(op, &x, &y));
        }
        let (holds, is_negated) = match (op, self.read(a), b) {
            (Binary::Equal | Binary::NotEqual, Lanes::Mask(mask), Operand::Int(flag @ (0 | 1))) => {
                (mask, (op == Binary::Equal) == (flag == 0))
            }
            (_, x, _) => {
                let less = if self.are_signed(&[a, b])? { Binary::Less } else { Binary::Below };
                let (x, y) = (self.as_vector(x)?, self.vector(b)?);
                match op {
                    Binary::Equal | Binary::NotEqual => {
                        (self.zip(Binary::Equal, &x, &y), op == Binary::NotEqual)
                    }
                    Binary::Below => (self.zip(op, &x, &y), false),
                    Binary::Less => (self.zip(less, &x, &y), false),
                    _ => (self.zip(less, &y, &x), true),
                }
            }
        };
        Ok(if is_negated { self.apply(Unary::Not, &holds) } else { holds })
    }

    fn binary_lanes(&mut self, op: Binary, a: Operand, b: Operand) -> Attempt<Vectors> {
        use Binary::*;
        let x = self.vector(a)?;
        let op = match op.family().map_or(op, |(_, wrapping, _)| wrapping) {
            WrappingMultiply => {
                let factor = self.read(b);
                return self.multiply(&x, factor);
            }
            op @ (ShiftLeft | ShiftRight | UnsignedShiftRight) => return self.shift(op, x, a, b),
            op if op.is_division() => return self.divide(op, &x, a, b),
            Splice => {
                let (y, mut before) = (self.vector(b)?, x[0]);
                return Ok(
                    self.each(&y, |part| Rvalue::Binary(Splice, std::mem::replace(&mut before, part), part))
                );
            }
            Min if !self.are_signed(&[a, b])? => UnsignedMin,
            Max if !self.are_signed(&[a, b])? => UnsignedMax,
            MultiplyHigh => return Err(LACKING),
            op => op,
        };
        let y = self.vector(b)?;
        Ok(self.zip(op, &x, &y))
    }

    pub(super) fn multiply(&mut self, values: &Vectors, factor: Lanes) -> Attempt<Vectors> {
        match factor {
            Lanes::Uniform(Operand::Int(2)) => Ok(self.zip(Binary::WrappingAdd, values, values)),
            _ if self.int == Lane::I8 => Err(Setback::TooNarrow),
            Lanes::Uniform(Operand::Int(power @ 1..))
                if power.count_ones() == 1 && self.frame.lane_size == 8 =>
            {
                self.shift_by(Binary::ShiftLeft, values, Lanes::Uniform(i64::from(power.ilog2()).into()))
            }
            Lanes::Uniform(Operand::Int(next @ 3..))
                if (next - 1).count_ones() == 1
                    && self.frame.lane_size == 8
                    && !self.analysed.target.converts_i64() =>
            {
                let most = self.multiply(values, Lanes::Uniform((next - 1).into()))?;
                Ok(self.zip(Binary::WrappingAdd, &most, values))
            }
            _ => {
                let factor = self.as_vector(factor)?;
                Ok(self.zip(Binary::WrappingMultiply, values, &factor))
            }
        }
    }

    fn shift(&mut self, mut op: Binary, values: Vectors, a: Operand, count: Operand) -> Attempt<Vectors> {
        let bits = 8 * i64::from(self.frame.lane_size);
        if bits < 64
            && (self.range(count).high >= bits || (op == Binary::UnsignedShiftRight && self.range(a).low < 0))
        {
            return Err(Setback::TooNarrow);
        }
        if op != Binary::ShiftLeft && (!self.are_signed(&[a])? || self.range(a).low >= 0) {
            op = Binary::UnsignedShiftRight;
        }
        let count = self.read(count);
        self.shift_by(op, &values, count)
    }

    pub(super) fn shift_by(&mut self, op: Binary, values: &Vectors, count: Lanes) -> Attempt<Vectors> {
        match count {
            Lanes::Uniform(count) if self.analysed.target.shifts(self.int, false) => {
                Ok(self.each(values, |part| Rvalue::Binary(op, part, count)))
            }
            _ if self.analysed.target.shifts(self.int, true) => {
                let counts = self.as_vector(count)?;
                Ok(self.zip(op, values, &counts))
            }
            _ if self.frame.lane_size < 8 => Err(Setback::TooNarrow),
            _ => Err(LACKING),
        }
    }
}
