//! Rewrites one value, whose operands are terms, into a simpler one.

use super::knowledge::{Knowledge, Term};
use crate::interval::Interval;
use crate::program::{Static, Statics};
use crate::value::{Address, Binary, Cell, Operand, Rvalue, Unary};

/// The result is a `Copy` if the value is one that already has a term.
pub fn fold(known: &Knowledge, statics: &Statics, value: Rvalue) -> Rvalue {
    let object = |term| match term {
        Operand::Static(id) => Some(&statics[id]),
        _ => None,
    };
    match value {
        Rvalue::Present(term @ Operand::Static(_)) => Rvalue::Copy(term),
        Rvalue::Unary(op, a) => unary(known, op, a).map_or(value, Rvalue::Copy),
        Rvalue::Binary(op, a, b) => binary(known, op, a, b),
        Rvalue::Select(Operand::Int(condition), a, b) => Rvalue::Copy(if condition != 0 { a } else { b }),
        Rvalue::Select(condition, a, b) => select(known, condition, a, b),
        Rvalue::TripCount(start, end, Operand::Int(1))
            if known.knows(Binary::LessOrEqual, start, end, true) =>
        {
            binary(known, Binary::WrappingSubtract, end, start)
        }
        Rvalue::Extent(array, _) => match object(known.shape(array)) {
            Some(Static::Array { length, .. }) => Rvalue::Copy(Operand::Int(*length as i64)),
            _ => value,
        },
        Rvalue::Load(original) => {
            let address = address(known, original);
            constant_cell(object(address.array), &address).map_or(Rvalue::Load(address), Rvalue::Copy)
        }
        Rvalue::OpCode(function) => match object(function) {
            Some(Static::Function { op, .. }) => Rvalue::Copy(Operand::Int(op.map_or(0, |op| op.code()))),
            _ if known.facts(function).is_some_and(|facts| facts.closure.is_some()) => {
                Rvalue::Copy(Operand::Int(0))
            }
            _ => value,
        },
        _ => value,
    }
}

/// What bounds a folded value.
pub fn range(known: &Knowledge, value: &Rvalue) -> Interval {
    match *value {
        // This is `abs`.
        Rvalue::Binary(Binary::Max, a, b)
            if known.definition(b) == Some(Rvalue::Binary(Binary::Subtract, 0.into(), a)) =>
        {
            Interval::new(0, known.range(a).high.max(known.range(b).high).max(0))
        }
        Rvalue::Binary(op, a, b) => Interval::of_binary(op, known.range(a), known.range(b)),
        Rvalue::Unary(Unary::Wrap(cell) | Unary::FloatToInt(cell), _) => Interval::of_cell(cell),
        Rvalue::Unary(Unary::Fits(_), _) => Interval::BOOL,
        Rvalue::Unary(Unary::F32Bits, _) => Interval::of_cell(Cell::I32),
        Rvalue::Select(_, a, b) => known.range(a).union(known.range(b)),
        Rvalue::TripCount(start, end, step) if known.range(step).low > 0 => {
            let most = known.range(end).high.checked_sub(known.range(start).low);
            most.map_or(Interval::FULL, |most| Interval::new(0, most.max(0)))
        }
        Rvalue::Load(address) => Interval::of_cell(address.cell),
        Rvalue::Capture(_, leaf) | Rvalue::Global(leaf) => Interval::of_cell(leaf.cell),
        Rvalue::Extent(..) | Rvalue::SegmentExtent(..) | Rvalue::Rank => Interval::EXTENT,
        Rvalue::OpCode(_) => Interval::NATURAL,
        _ => Interval::FULL,
    }
}

/// Moves the constant parts of a position into the offset, where they are free.
pub fn address(known: &Knowledge, mut address: Address) -> Address {
    for part in [&mut address.base, &mut address.index] {
        let (rest, constant) = match (*part, known.definition(*part)) {
            (Operand::Int(constant), _) => (Operand::Int(0), constant),
            (_, Some(Rvalue::Binary(Binary::Add | Binary::WrappingAdd, rest, Operand::Int(constant))))
                if known.leader(rest).is_some() =>
            {
                (rest, constant)
            }
            _ => continue,
        };
        let offset = constant
            .checked_mul(address.stride.into())
            .and_then(|bytes| bytes.checked_add(address.offset.into()));
        if let Some(offset) = offset.filter(|offset| offset.unsigned_abs() < 1 << 24) {
            (*part, address.offset) = (rest, offset as i32);
        }
    }
    address
}

fn constant_cell(array: Option<&Static>, address: &Address) -> Option<Operand> {
    let Some(Static::Array { leaves, values, .. }) = array else { return None };
    if [address.base, address.index] != [0.into(); 2] {
        return None;
    }
    let offset = u32::try_from(address.offset).ok()?;
    let leaf =
        leaves.iter().position(|leaf| (leaf.offset, leaf.cell) == (offset % address.stride, address.cell))?;
    values.get((offset / address.stride) as usize * leaves.len() + leaf).copied()
}

fn unary(known: &Knowledge, op: Unary, a: Term) -> Option<Term> {
    Some(match (op, a) {
        (Unary::IntToF64, Operand::Int(a)) => Operand::f64(a as f64),
        (Unary::IntToF32, Operand::Int(a)) => Operand::f32(a as f32),
        (Unary::Wrap(cell), _) if Interval::of_cell(cell).contains(known.range(a)) => a,
        (Unary::Fits(cell), _) if Interval::of_cell(cell).contains(known.range(a)) => Operand::Int(1),
        (Unary::FloatToInt(_), Operand::F64(a)) => Operand::Int(f64::from_bits(a) as i64),
        (Unary::Abs, Operand::F64(a)) => Operand::f64(f64::from_bits(a).abs()),
        (Unary::Abs, Operand::F32(a)) => Operand::f32(f32::from_bits(a).abs()),
        (Unary::Negate, Operand::F32(a)) => Operand::f32(-f32::from_bits(a)),
        (Unary::Promote, Operand::F32(a)) => Operand::f64(f32::from_bits(a).into()),
        (Unary::Negate, Operand::F64(a)) => Operand::f64(-f64::from_bits(a)),
        (Unary::Sqrt, Operand::F64(a)) => Operand::f64(f64::from_bits(a).sqrt()),
        (Unary::Demote, Operand::F64(a)) => Operand::f32(f64::from_bits(a) as f32),
        _ => return None,
    })
}

fn binary(known: &Knowledge, op: Binary, a: Term, b: Term) -> Rvalue {
    use Binary::*;
    use Operand::{F32, F64, Int};
    let is_natural = |term| known.range(term).low >= 0;
    let power_of_two = match b {
        Int(b) if b > 0 && b.count_ones() == 1 => Some(b),
        _ => None,
    };
    match (op, a, b) {
        (_, F64(a), F64(b)) => float(op, f64::from_bits(a), f64::from_bits(b))
            .map_or(Rvalue::Binary(op, F64(a), F64(b)), Rvalue::Copy),
        // Widening is exact, and rounding twice does no harm to one operation.
        (_, F32(a), F32(b)) => match float(op, f32::from_bits(a).into(), f32::from_bits(b).into()) {
            Some(F64(wide)) => Rvalue::Copy(Operand::f32(f64::from_bits(wide) as f32)),
            Some(answer) => Rvalue::Copy(answer),
            None => Rvalue::Binary(op, F32(a), F32(b)),
        },
        (FloatMultiply, one, other) | (FloatMultiply | FloatDivide, other, one)
            if one == Operand::f64(1.0) =>
        {
            Rvalue::Copy(other)
        }
        (FloatMultiply, sign, other) | (FloatMultiply, other, sign) if sign == Operand::f64(-1.0) => {
            Rvalue::Unary(Unary::Negate, other)
        }
        (FloatAdd, ..)
            if let Some(Rvalue::Unary(Unary::Negate, b)) = known.definition(b)
                && known.leader(b).is_some() =>
        {
            Rvalue::Binary(FloatSubtract, a, b)
        }
        // The reciprocal of a power of two is exact.
        (FloatDivide, _, F64(bits)) if bits << 12 == 0 && f64::from_bits(bits).recip().is_normal() => {
            Rvalue::Binary(FloatMultiply, a, Operand::f64(f64::from_bits(bits).recip()))
        }
        (
            Add | WrappingAdd | AddFits | Multiply | WrappingMultiply | MultiplyFits,
            Int(_),
            Operand::Var(_),
        )
        | (And | Or | Xor | Equal | NotEqual, Int(_), Operand::Var(_)) => binary(known, op, b, a),
        (Subtract | WrappingSubtract | SubtractFits, Operand::Var(_), Int(constant))
            if constant != i64::MIN =>
        {
            let op = if op == Subtract {
                Add
            } else if op == SubtractFits {
                AddFits
            } else {
                WrappingAdd
            };
            binary(known, op, a, Int(-constant))
        }
        (WrappingAdd | WrappingSubtract | WrappingMultiply, ..)
            if Interval::always_fits(op, known.range(a), known.range(b)) =>
        {
            binary(known, op.family().map_or(op, |(exact, ..)| exact), a, b)
        }
        (Add | Or | Xor | ShiftLeft | ShiftRight, _, Int(0))
        | (Multiply | FloorDivide | UnsignedDivide, _, Int(1)) => Rvalue::Copy(a),
        (And, _, Int(mask))
            if mask >= 0
                && mask & mask.wrapping_add(1) == 0
                && Interval::new(0, mask).contains(known.range(a)) =>
        {
            Rvalue::Copy(a)
        }
        (Add | WrappingAdd, _, Int(second)) => match known.definition(a) {
            Some(Rvalue::Binary(Add | WrappingAdd, inner, Int(first))) if first.wrapping_add(second) == 0 => {
                Rvalue::Copy(inner)
            }
            _ => Rvalue::Binary(op, a, b),
        },
        (Subtract | WrappingSubtract | Xor | NotEqual | Less, ..) if a == b => Rvalue::Copy(Int(0)),
        (Equal | LessOrEqual | SubtractFits, ..) if a == b => Rvalue::Copy(Int(1)),
        (FloorDivide, ..) if let Some(b) = power_of_two => {
            Rvalue::Binary(ShiftRight, a, Int(b.trailing_zeros().into()))
        }
        (Remainder, ..) if let Some(b) = power_of_two => Rvalue::Binary(And, a, Int(b - 1)),
        (FloorDivide, ..) if is_natural(a) && is_natural(b) => Rvalue::Binary(UnsignedDivide, a, b),
        (Remainder, ..) if is_natural(a) && is_natural(b) => Rvalue::Binary(UnsignedRemainder, a, b),
        (Below, ..) if is_natural(a) && is_under(known, a, b) => Rvalue::Copy(Int(1)),
        (And, ..)
            if let (Some(Rvalue::Binary(LessOrEqual, Int(0), x)), Some(Rvalue::Binary(Less, y, limit))) =
                (known.definition(a), known.definition(b))
                && x == y
                && is_natural(limit) =>
        {
            Rvalue::Binary(Below, x, limit)
        }
        (Equal, _, Int(0)) => match known.definition(a) {
            Some(Rvalue::Binary(Less, x, y)) => Rvalue::Binary(LessOrEqual, y, x),
            Some(Rvalue::Binary(LessOrEqual, x, y)) => Rvalue::Binary(Less, y, x),
            Some(Rvalue::Binary(Equal, x, y)) => Rvalue::Binary(NotEqual, x, y),
            Some(Rvalue::Binary(NotEqual, x, y)) => Rvalue::Binary(Equal, x, y),
            _ => Rvalue::Binary(op, a, b),
        },
        _ => Rvalue::Binary(op, a, b),
    }
}

/// Recognises logic, minima and maxima.
fn select(known: &Knowledge, condition: Term, a: Term, b: Term) -> Rvalue {
    let is_flag = |term| Interval::BOOL.contains(known.range(term));
    match (known.definition(condition), a, b) {
        _ if a == b => Rvalue::Copy(a),
        (_, Operand::Int(1), Operand::Int(0)) if is_flag(condition) => Rvalue::Copy(condition),
        (_, Operand::Int(0), Operand::Int(1)) => binary(known, Binary::Equal, condition, Operand::Int(0)),
        (_, _, Operand::Int(0)) if is_flag(condition) && is_flag(a) => {
            Rvalue::Binary(Binary::And, condition, a)
        }
        (_, Operand::Int(1), _) if is_flag(condition) && is_flag(b) => {
            Rvalue::Binary(Binary::Or, condition, b)
        }
        (Some(Rvalue::Binary(Binary::Less | Binary::LessOrEqual, x, y)), ..) if (x, y) == (a, b) => {
            Rvalue::Binary(Binary::Min, a, b)
        }
        (Some(Rvalue::Binary(Binary::Less | Binary::LessOrEqual, x, y)), ..) if (x, y) == (b, a) => {
            Rvalue::Binary(Binary::Max, a, b)
        }
        _ => Rvalue::Select(condition, a, b),
    }
}

/// Whether `a < b` is known, also where `a` is something less than `b`, minus a constant.
fn is_under(known: &Knowledge, a: Term, b: Term) -> bool {
    match known.definition(a) {
        _ if known.knows(Binary::Less, a, b, true) => true,
        Some(Rvalue::Binary(Binary::Add, larger, Operand::Int(..0))) => {
            larger == b || known.knows(Binary::LessOrEqual, larger, b, true)
        }
        _ => false,
    }
}

fn float(op: Binary, a: f64, b: f64) -> Option<Term> {
    Some(match op {
        Binary::FloatAdd => Operand::f64(a + b),
        Binary::FloatSubtract => Operand::f64(a - b),
        Binary::FloatMultiply => Operand::f64(a * b),
        Binary::FloatDivide => Operand::f64(a / b),
        Binary::FloatLess => Operand::Int((a < b).into()),
        Binary::FloatLessOrEqual => Operand::Int((a <= b).into()),
        Binary::FloatEqual => Operand::Int((a == b).into()),
        _ => return None,
    })
}
