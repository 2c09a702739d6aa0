//! Equality, order and hashing. Values without pointers are handled leaf by leaf, in registers.

use spmd_abi::{Number, Site, Support};
use spmd_check::tree::Comparison;
use spmd_check::types::Type;

use super::emit::Passed;
use super::{Lowered, Lowerer};
use crate::build::Emit;
use crate::layout;
use crate::value::{Binary, Class, Operand, Rvalue, Unary};

/// 2⁶⁴ divided by the golden ratio: an odd number whose bits have no pattern.
const HASH_MULTIPLIER: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;

impl Lowerer<'_, '_> {
    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        ty: &Type,
        a: &[Operand],
        b: &[Operand],
        site: Site,
    ) -> Lowered<Operand> {
        let (a, b) = match comparison {
            Comparison::Greater | Comparison::GreaterOrEqual => (b, a),
            _ => (a, b),
        };
        let is_strict = matches!(comparison, Comparison::Less | Comparison::Greater);
        match (comparison, ty) {
            (Comparison::Equal, _) => self.equal(ty, a, b, site),
            (Comparison::NotEqual, _) => self.equal(ty, a, b, site).map(|equal| self.not(equal)),
            (_, Type::Number(number)) => {
                let op = match (number.is_float(), is_strict) {
                    (true, true) => Binary::FloatLess,
                    (true, false) => Binary::FloatLessOrEqual,
                    (false, true) => Binary::Less,
                    (false, false) => Binary::LessOrEqual,
                };
                Ok(if *number == Number::U64 {
                    self.unsigned_order(op, a[0], b[0])
                } else {
                    self.binary(op, a[0], b[0])
                })
            }
            _ => self.precedes(ty, a, b, is_strict, site),
        }
    }

    pub(super) fn hash(&mut self, ty: &Type, value: &[Operand], site: Site) -> Lowered<Operand> {
        if !self.layout(ty)?.is_flat() {
            return Ok(self.support(
                Support::Hash,
                &[Passed::Borrowed(ty.clone(), value.to_vec())],
                &Type::INT,
                site,
            )?[0]);
        }
        let mut hash = Operand::Int(HASH_MULTIPLIER);
        for &leaf in value {
            let bits = self.hashed_bits(leaf);
            let joined = self.binary(Binary::Xor, hash, bits);
            hash = self.mix(joined);
        }
        let hash = self.mix(hash);
        Ok(self.binary(Binary::And, hash, i64::MAX))
    }

    fn equal(&mut self, ty: &Type, a: &[Operand], b: &[Operand], site: Site) -> Lowered<Operand> {
        let layout = self.layout(ty)?;
        if *ty == Type::Str {
            return self.equal_text(a[0], b[0], site);
        }
        if let (Type::Tuple(parts), false) = (ty, layout.is_flat()) {
            let mut all = Operand::Int(1);
            for (position, part) in parts.iter().enumerate() {
                let field = layout.field(position);
                all = self.and_then(all, |this| this.equal(part, &a[field.clone()], &b[field], site))?;
            }
            return Ok(all);
        }
        if !layout.is_flat() {
            let passed = [a, b].map(|side| Passed::Borrowed(ty.clone(), side.to_vec()));
            return Ok(self.support(Support::Equal, &passed, &Type::Bool, site)?[0]);
        }
        let mut all = None;
        for (&a, &b) in a.iter().zip(b) {
            let op = if self.function.class(a) == Class::Int { Binary::Equal } else { Binary::FloatEqual };
            let equal = self.binary(op, a, b);
            all = Some(all.map_or(equal, |all| self.binary(Binary::And, all, equal)));
        }
        Ok(all.unwrap_or(1.into()))
    }

    /// Most strings that differ do so in their length, and those of one byte need no call either.
    pub(super) fn equal_text(&mut self, a: Operand, b: Operand, site: Site) -> Lowered<Operand> {
        let [length, other] = [a, b].map(|text| self.compute(Rvalue::Extent(text, 0)));
        let is_as_long = self.binary(Binary::Equal, length, other);
        self.and_then(is_as_long, |this| {
            let (is_one_byte, layout) = (this.binary(Binary::Equal, length, 1), this.layout(&Type::Bool)?);
            let by_byte = |this: &mut Self| {
                let [a, b] = [a, b].map(|text| this.load_element(text, &Type::Number(Number::U8), 0.into()));
                Ok(vec![this.binary(Binary::Equal, a?[0], b?[0])])
            };
            let passed = [a, b].map(|text| Passed::Borrowed(Type::Str, vec![text]));
            let by_call = |this: &mut Self| this.support(Support::EqualText, &passed, &Type::Bool, site);
            Ok(this.branch(is_one_byte, &layout, by_byte, by_call)?[0])
        })
    }

    fn and_then(
        &mut self,
        first: Operand,
        second: impl FnOnce(&mut Self) -> Lowered<Operand>,
    ) -> Lowered<Operand> {
        let layout = self.layout(&Type::Bool)?;
        Ok(self.branch(first, &layout, |this| Ok(vec![second(this)?]), |_| Ok(vec![0.into()]))?[0])
    }

    /// The order of sorting on strings and tuples: the first leaves that differ decide.
    fn precedes(
        &mut self,
        ty: &Type,
        a: &[Operand],
        b: &[Operand],
        is_strict: bool,
        site: Site,
    ) -> Lowered<Operand> {
        let mut rest = Operand::Int(i64::from(!is_strict));
        for ((&a, &b), part) in a.iter().zip(b).zip(layout::scalars(self.unit.tree, ty)).rev() {
            let (less, greater) = match self.function.class(a) {
                _ if part == Type::Number(Number::U64) => {
                    (self.unsigned_order(Binary::Less, a, b), self.unsigned_order(Binary::Less, b, a))
                }
                Class::Int => (self.binary(Binary::Less, a, b), self.binary(Binary::Less, b, a)),
                Class::Object => {
                    let passed = [a, b].map(|side| Passed::Borrowed(Type::Str, vec![side]));
                    let order = self.support(Support::CompareText, &passed, &Type::INT, site)?[0];
                    (self.binary(Binary::Less, order, 0), self.binary(Binary::Less, 0, order))
                }
                _ => (self.float_precedes(a, b), self.float_precedes(b, a)),
            };
            let not_greater = self.not(greater);
            let later_decides = self.binary(Binary::And, not_greater, rest);
            rest = self.binary(Binary::Or, less, later_decides);
        }
        Ok(rest)
    }

    /// Less, with NaN after every number.
    fn float_precedes(&mut self, a: Operand, b: Operand) -> Operand {
        let (is_number, at_least) =
            (self.binary(Binary::FloatEqual, a, a), self.binary(Binary::FloatLessOrEqual, b, a));
        let not_at_least = self.not(at_least);
        self.binary(Binary::And, is_number, not_at_least)
    }

    fn hashed_bits(&mut self, leaf: Operand) -> Operand {
        let float = match self.function.class(leaf) {
            Class::Int => return leaf,
            Class::F32 => self.unary(Unary::Promote, leaf),
            _ => leaf,
        };
        // Adding zero turns -0.0 into 0.0, which it equals.
        let float = self.binary(Binary::FloatAdd, float, Operand::f64(0.0));
        // The sign and payload of a NaN depend on the instructions that made it.
        let (is_number, bits) =
            (self.binary(Binary::FloatEqual, float, float), self.unary(Unary::Bits, float));
        self.select(is_number, bits, -1)
    }

    fn mix(&mut self, bits: Operand) -> Operand {
        let product = self.binary(Binary::WrappingMultiply, bits, HASH_MULTIPLIER);
        let high = self.binary(Binary::UnsignedShiftRight, product, 32);
        self.binary(Binary::Xor, product, high)
    }
}
