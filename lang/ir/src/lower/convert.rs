//! Conversions of single values.

use spmd_abi::{Check, Number, Site, Support};
use spmd_check::types::Type;

use super::emit::Passed;
use super::{Lowered, Lowerer};
use crate::build::Emit;
use crate::interval::Interval;
use crate::layout::cell_of;
use crate::value::{Binary, Class, Operand, Rvalue, Unary};

impl Lowerer<'_, '_> {
    pub(super) fn convert(&mut self, from: &Type, to: &Type, value: &[Operand], site: Site) -> Lowered {
        Ok(match (from, to) {
            (Type::Str, Type::Number(_)) => {
                self.support(Support::ParseNumber, &[Passed::Borrowed(Type::Str, value.to_vec())], to, site)?
            }
            (Type::Bool | Type::Number(_), Type::Complex) => {
                vec![self.convert(from, &Type::FLOAT, value, site)?[0], Operand::f64(0.0)]
            }
            (Type::Bool, &Type::Number(to)) => vec![self.convert_number(Number::U8, to, value[0], site)],
            (&Type::Number(from), &Type::Number(to)) => vec![self.convert_number(from, to, value[0], site)],
            _ => value.to_vec(),
        })
    }

    fn convert_number(&mut self, from: Number, to: Number, value: Operand, site: Site) -> Operand {
        let check = Check::Conversion { from, to };
        match (from, to) {
            _ if from == to => value,
            (Number::F32, Number::Float) => self.unary(Unary::Promote, value),
            (Number::Float, Number::F32) => {
                let narrow = self.unary(Unary::Demote, value);
                let [before, after] = [value, narrow].map(|x| self.unary(Unary::Abs, x));
                let was_infinite = self.binary(Binary::FloatEqual, before, Operand::f64(f64::INFINITY));
                let is_infinite = self.binary(Binary::FloatEqual, after, Operand::f32(f32::INFINITY));
                self.check(Rvalue::Binary(Binary::Equal, was_infinite, is_infinite), check, &[value], site);
                narrow
            }
            (Number::Float | Number::F32, _) => self.truncate(value, to, check, site),
            (_, Number::Float | Number::F32) => {
                let op = if to == Number::Float { Unary::IntToF64 } else { Unary::IntToF32 };
                if from == Number::U64 { self.unsigned_to_float(op, value) } else { self.unary(op, value) }
            }
            _ => {
                if from == Number::U64 || (to == Number::U64 && !from.is_unsigned()) {
                    self.check(Rvalue::Binary(Binary::LessOrEqual, 0.into(), value), check, &[value], site);
                }
                if !Interval::of_cell(cell_of(to)).contains(Interval::of_cell(cell_of(from))) {
                    self.check(Rvalue::Unary(Unary::Fits(cell_of(to)), value), check, &[value], site);
                }
                value
            }
        }
    }

    fn truncate(&mut self, value: Operand, to: Number, check: Check, site: Site) -> Operand {
        // The nearest floats on either side that do not fit. NaN fails both comparisons.
        let (low, high) = to.range().into_inner();
        let (below, above) = match self.function.class(value) {
            Class::F32 => (
                Operand::f32((low as f32 - 1.0).min((low as f32).next_down())),
                Operand::f32(high as f32 + 1.0),
            ),
            _ => (
                Operand::f64((low as f64 - 1.0).min((low as f64).next_down())),
                Operand::f64(high as f64 + 1.0),
            ),
        };
        for (low, high) in [(below, value), (value, above)] {
            self.check(Rvalue::Binary(Binary::FloatLess, low, high), check, &[value], site);
        }
        if to == Number::U64 {
            self.float_to_unsigned(value)
        } else {
            self.unary(Unary::FloatToInt(cell_of(to)), value)
        }
    }
}
