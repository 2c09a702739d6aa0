//! The algebra of masks. The vectoriser writes every mask out in full, and leaves these identities to the simplifier.

use super::knowledge::{Knowledge, Term};
use crate::value::{Binary, Operand, Rvalue, Unary};

/// As [`super::fold::fold`], for a value that has a vector or a mask among its operands.
pub fn fold(known: &Knowledge, value: Rvalue) -> Rvalue {
    let constant = |term: Term| match known.definition(term) {
        Some(Rvalue::Unary(Unary::SplatMask(lane), Operand::Int(flag))) => Some((flag != 0, lane)),
        _ => None,
    };
    let is = |term: Term, flag: bool| constant(term).is_some_and(|(own, _)| own == flag);
    let lies_within = |term: Term, other: Term| match known.definition(term) {
        Some(Rvalue::Binary(Binary::And, a, b)) if a == other || b == other => true,
        _ => term == other || is(term, false) || is(other, true),
    };
    match value {
        Rvalue::Unary(Unary::Not, a) => match (constant(a), known.definition(a)) {
            (Some((flag, lane)), _) => Rvalue::Unary(Unary::SplatMask(lane), i64::from(!flag).into()),
            (_, Some(Rvalue::Unary(Unary::Not, opposite))) => Rvalue::Copy(opposite),
            _ => value,
        },
        Rvalue::Unary(Unary::Any, a) if is(a, false) => Rvalue::Copy(0.into()),
        Rvalue::Select(mask, a, b) if a == b || is(mask, true) => Rvalue::Copy(a),
        Rvalue::Select(mask, _, b) if is(mask, false) => Rvalue::Copy(b),
        Rvalue::Binary(op, a, b) => match op {
            Binary::And if lies_within(a, b) => Rvalue::Copy(a),
            Binary::And if lies_within(b, a) => Rvalue::Copy(b),
            Binary::Or if lies_within(a, b) => Rvalue::Copy(b),
            Binary::Or if lies_within(b, a) => Rvalue::Copy(a),
            Binary::Or => match known.definition(b) {
                Some(Rvalue::Binary(Binary::AndNot, rest, taken)) if taken == a => {
                    Rvalue::Binary(op, a, rest)
                }
                _ => value,
            },
            Binary::AndNot if is(a, false) || is(b, false) => Rvalue::Copy(a),
            Binary::AndNot if is(a, true) => fold(known, Rvalue::Unary(Unary::Not, b)),
            _ => value,
        },
        _ => value,
    }
}
