//! Rewrites one value, whose operands are terms, into a simpler one.

use super::knowledge::{Knowledge, Term};
use super::range::Range;
use crate::program::Static;
use crate::value::{Address, Binary, Operand, Unary, Value};

/// The result is a `Copy` if the value is one that already has a term.
pub fn fold(known: &Knowledge, statics: &[Static], value: Value) -> Value {
    let object = |term| match term {
        Operand::Static(id) => Some(&statics[id.0 as usize]),
        _ => None,
    };
    match value {
        Value::Present(term @ Operand::Static(_)) => Value::Copy(term),
        Value::Unary(op, a) => unary(known, op, a).map_or(value, Value::Copy),
        Value::Binary(op, a, b) => binary(known, op, a, b),
        Value::Select(Operand::Int(condition), a, b) => Value::Copy(if condition != 0 { a } else { b }),
        Value::Select(_, a, b) if a == b => Value::Copy(a),
        Value::TripCount(start, end, Operand::Int(1))
            if known.knows(Binary::LessOrEqual, start, end, true) =>
        {
            binary(known, Binary::WrappingSubtract, end, start)
        }
        Value::Extent(array, _) => match object(known.shape(array)) {
            Some(Static::Array { length, .. }) => Value::Copy(Operand::Int(*length as i64)),
            _ => value,
        },
        Value::Load(original) => {
            let address = address(known, original);
            constant_cell(object(address.array), &address).map_or(Value::Load(address), Value::Copy)
        }
        Value::OpCode(function) => match object(function) {
            Some(Static::Function { op, .. }) => Value::Copy(Operand::Int(op.map_or(0, |op| op.code()))),
            _ if known.facts(function).is_some_and(|facts| facts.closure.is_some()) => {
                Value::Copy(Operand::Int(0))
            }
            _ => value,
        },
        _ => value,
    }
}

/// What bounds a folded value.
pub fn range(known: &Knowledge, value: &Value) -> Range {
    match *value {
        Value::Binary(op, a, b) => Range::of_binary(op, known.range(a), known.range(b)),
        Value::Unary(Unary::WrapToI32, _) => Range::of_cell(crate::value::Cell::I32),
        Value::Select(_, a, b) => known.range(a).union(known.range(b)),
        Value::TripCount(start, end, step) if known.range(step).low > 0 => {
            let most = known.range(end).high.checked_sub(known.range(start).low);
            most.map_or(Range::FULL, |most| Range::new(0, most.max(0)))
        }
        Value::Load(address) => Range::of_cell(address.cell),
        Value::Capture(_, leaf) | Value::Global(leaf) => Range::of_cell(leaf.cell),
        Value::Extent(..) | Value::SegmentExtent(..) | Value::Rank => Range::EXTENT,
        Value::OpCode(_) => Range::NATURAL,
        _ => Range::FULL,
    }
}

/// Moves the constant parts of a position into the offset, where they are free.
pub fn address(known: &Knowledge, mut address: Address) -> Address {
    for part in [&mut address.base, &mut address.index] {
        let (rest, constant) = match (*part, known.definition(*part)) {
            (Operand::Int(constant), _) => (Operand::Int(0), constant),
            (_, Some(Value::Binary(Binary::Add | Binary::WrappingAdd, rest, Operand::Int(constant))))
                if known.spell(rest).is_some() =>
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
    let offset =
        u32::try_from(address.offset).ok().filter(|_| [address.base, address.index] == [0.into(); 2])?;
    let leaf =
        leaves.iter().position(|leaf| (leaf.offset, leaf.cell) == (offset % address.stride, address.cell))?;
    values.get((offset / address.stride) as usize * leaves.len() + leaf).copied()
}

fn unary(known: &Knowledge, op: Unary, a: Term) -> Option<Term> {
    Some(match (op, a) {
        (Unary::IntToF64, Operand::Int(a)) => Operand::f64(a as f64),
        (Unary::IntToF32, Operand::Int(a)) => Operand::f32(a as f32),
        (Unary::WrapToI32, _) if Range::of_cell(crate::value::Cell::I32).contains(known.range(a)) => a,
        (Unary::FloatToInt, Operand::F64(a)) => Operand::Int(f64::from_bits(a) as i64),
        (Unary::Negate, Operand::F64(a)) => Operand::f64(-f64::from_bits(a)),
        (Unary::Sqrt, Operand::F64(a)) => Operand::f64(f64::from_bits(a).sqrt()),
        (Unary::Demote, Operand::F64(a)) => Operand::f32(f64::from_bits(a) as f32),
        _ => return None,
    })
}

fn binary(known: &Knowledge, op: Binary, a: Term, b: Term) -> Value {
    use Binary::*;
    use Operand::{F64, Int};
    let is_natural = |term| known.range(term).low >= 0;
    let power_of_two = match b {
        Int(b) if b > 0 && b.count_ones() == 1 => Some(b),
        _ => None,
    };
    match (op, a, b) {
        (_, F64(a), F64(b)) => float(op, f64::from_bits(a), f64::from_bits(b))
            .map_or(Value::Binary(op, F64(a), F64(b)), Value::Copy),
        // The reciprocal of a power of two is exact.
        (FloatDivide, _, F64(bits)) if bits << 12 == 0 && f64::from_bits(bits).recip().is_normal() => {
            Value::Binary(FloatMultiply, a, Operand::f64(f64::from_bits(bits).recip()))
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
            if Range::always_fits(op, known.range(a), known.range(b)) =>
        {
            binary(known, op.family().map_or(op, |(exact, ..)| exact), a, b)
        }
        (Add | Or | Xor | ShiftLeft | ShiftRight, _, Int(0)) | (Multiply | FloorDivide, _, Int(1)) => {
            Value::Copy(a)
        }
        (And, _, Int(mask))
            if mask >= 0
                && mask & mask.wrapping_add(1) == 0
                && Range::new(0, mask).contains(known.range(a)) =>
        {
            Value::Copy(a)
        }
        (Add | WrappingAdd, _, Int(second)) => match known.definition(a) {
            Some(Value::Binary(Add | WrappingAdd, inner, Int(first))) if first.wrapping_add(second) == 0 => {
                Value::Copy(inner)
            }
            _ => Value::Binary(op, a, b),
        },
        (Subtract | WrappingSubtract | Xor | NotEqual | Less, ..) if a == b => Value::Copy(Int(0)),
        (Equal | LessOrEqual | SubtractFits, ..) if a == b => Value::Copy(Int(1)),
        (FloorDivide, ..) if let Some(b) = power_of_two => {
            Value::Binary(ShiftRight, a, Int(b.trailing_zeros().into()))
        }
        (Remainder, ..) if let Some(b) = power_of_two => Value::Binary(And, a, Int(b - 1)),
        (FloorDivide, ..) if is_natural(a) && is_natural(b) => Value::Binary(UnsignedDivide, a, b),
        (Remainder, ..) if is_natural(a) && is_natural(b) => Value::Binary(UnsignedRemainder, a, b),
        (Below, ..) if is_natural(a) && is_under(known, a, b) => Value::Copy(Int(1)),
        (Equal, _, Int(0)) => match known.definition(a) {
            Some(Value::Binary(Less, x, y)) => Value::Binary(LessOrEqual, y, x),
            Some(Value::Binary(LessOrEqual, x, y)) => Value::Binary(Less, y, x),
            Some(Value::Binary(Equal, x, y)) => Value::Binary(NotEqual, x, y),
            Some(Value::Binary(NotEqual, x, y)) => Value::Binary(Equal, x, y),
            _ => Value::Binary(op, a, b),
        },
        _ => Value::Binary(op, a, b),
    }
}

/// Whether `a < b` is known, also where `a` is something less than `b`, minus a constant.
fn is_under(known: &Knowledge, a: Term, b: Term) -> bool {
    match known.definition(a) {
        _ if known.knows(Binary::Less, a, b, true) => true,
        Some(Value::Binary(Binary::Add, larger, Operand::Int(..0))) => {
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
