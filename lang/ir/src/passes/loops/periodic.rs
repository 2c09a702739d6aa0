//! Splits off the ends of a loop over a periodic axis, so that its middle needs no remainders and can be vectorised.
//!
//! ```text
//! for j in 0..n { b[j] = a[(j + 1) % n] }        for j in 0..n - 1 { b[j] = a[j + 1] }
//!                                                for j in n - 1..n { b[j] = a[(j + 1) % n] }
//! ```
//! The middle is the longest run around the loop's centre in which no such index wraps. One copy of the loop serves for both ends.

use rustc_hash::FxHashMap;
use spmd_abi::MAX_EXTENT;

use super::induction::Inductions;
use crate::build::{Builder, Emit};
use crate::passes::effects::{Effects, UseCounts};
use crate::program::{For, Function, LoopRole, Statement};
use crate::value::{Binary, Class, Operand, Rvalue};
use crate::visit::{self, Use};

/// A larger body is slow to compile once more.
const MAX_BODY: usize = 1500;

/// Returns whether it has split any loop.
pub fn run(function: &mut Function) -> bool {
    let (uses, mut has_split) = (UseCounts::of(function), false);
    function.rewrite(|b, statement| {
        if let Statement::For(counted) = &statement
            && let Some((dividends, inductions)) = wrapped_indexes(counted, &uses)
        {
            has_split = true;
            return split(b, counted, &dividends, &inductions, &uses);
        }
        b.emit(statement);
    });
    has_split
}

/// What is divided by the loop's end, in a remainder, and is its variable plus something invariant.
fn wrapped_indexes(counted: &For, uses: &UseCounts) -> Option<(Vec<Operand>, Inductions)> {
    let is_candidate = matches!(counted.role, LoopRole::Source(_))
        && counted.step == 1.into()
        && visit::is_within(&counted.body, MAX_BODY)
        && visit::any(&counted.body, &|statement| dividend(statement, counted.end).is_some())
        && !visit::any(&counted.body, &Statement::is_loop);
    let mut effects =
        is_candidate.then(|| Effects::of(&counted.body)).filter(|effects| effects.keeps(counted.end))?;
    effects.changed.insert(counted.variable, Use::Define);
    let (mut inductions, mut dividends) = (Inductions::new(counted.variable), Vec::new());
    visit::walk(&counted.body, &mut |statement| {
        if let Statement::Let(var, value) = statement
            && uses.is_fixed(*var)
        {
            inductions.learn(&effects, *var, value);
        }
        let found = dividend(statement, counted.end).filter(|&index| inductions.rises(&effects, index));
        dividends.extend(found.filter(|index| !dividends.contains(index)));
    });
    (!dividends.is_empty()).then_some((dividends, inductions))
}

/// An unsigned remainder has no negative operand, so it is the same as a signed one.
fn dividend(statement: &Statement, period: Operand) -> Option<Operand> {
    match *statement {
        Statement::Let(_, Rvalue::Binary(Binary::Remainder | Binary::UnsignedRemainder, a, b))
            if b == period =>
        {
            Some(a)
        }
        // That is what becomes of a remainder by a power of two.
        Statement::Let(_, Rvalue::Binary(Binary::And, a, Operand::Int(mask @ 1..)))
            if period
                .int()
                .is_some_and(|period| period.count_ones() == 1 && period.wrapping_sub(1) == mask) =>
        {
            Some(a)
        }
        _ => None,
    }
}

fn split(
    b: &mut Builder<'_>,
    counted: &For,
    dividends: &[Operand],
    inductions: &Inductions,
    uses: &UseCounts,
) {
    use Binary::*;
    let [start, end] = [counted.start, counted.end].map(|bound| b.compute(Rvalue::Copy(bound)));
    let (period, sum) = (b.binary(Max, end, 1), b.binary(WrappingAdd, start, end));
    let centre = b.binary(ShiftRight, sum, 1);
    // With bounds and offsets of a sensible size, nothing here overflows.
    let (is_short, is_inside) = (b.binary(Below, end, MAX_EXTENT), b.binary(Below, start, period));
    let (mut is_sensible, mut low, mut high) = (b.binary(And, is_short, is_inside), start, end);
    let mut shifts = FxHashMap::default();
    for &dividend in dividends {
        let index = value_at(b, dividend, centre, inductions);
        let raised = b.binary(WrappingAdd, index, MAX_EXTENT);
        let (is_near, rest) = (b.binary(Below, raised, 2 * MAX_EXTENT), b.binary(Remainder, index, period));
        let first = b.binary(WrappingSubtract, centre, rest);
        let beyond = b.binary(WrappingAdd, first, period);
        (is_sensible, low, high) =
            (b.binary(And, is_sensible, is_near), b.binary(Max, low, first), b.binary(Min, high, beyond));
        shifts.insert(dividend, first);
    }
    let [low, high] = [low, high].map(|bound| b.select(is_sensible, bound, end));
    let whole = [Statement::For(Box::new(counted.clone()))];
    let mut ends = b.duplicate_with(&whole, &uses.local_to(&whole));
    let mut middle = For { start: low, end: high, ..counted.clone() };
    visit::walk_mut(&mut middle.body, &mut |statement| {
        let first = dividend(statement, counted.end).and_then(|dividend| shifts.get(&dividend));
        if let (Some(&first), Statement::Let(_, value)) = (first, statement) {
            *value = Rvalue::Binary(Subtract, counted.variable.into(), first);
        }
    });
    let variable = b.function.variable(Class::Int);
    let (mut body, is_first) = b.nested(|b| {
        let is_first = b.binary(Equal, variable, 0);
        if let [Statement::For(edge)] = &mut ends[..] {
            (edge.start, edge.end) = (b.select(is_first, start, high), b.select(is_first, low, end));
            edge.role = LoopRole::Pieces;
        }
        is_first
    });
    body.extend(ends);
    body.push(Statement::If(is_first, vec![Statement::For(Box::new(middle))], Vec::new()));
    let role = LoopRole::Pieces;
    b.emit(Statement::For(Box::new(For {
        variable,
        start: 0.into(),
        end: 2.into(),
        step: 1.into(),
        body,
        role,
    })));
}

/// The value of an induction for one of the loop's variable, with wrapping arithmetic.
fn value_at(b: &mut Builder<'_>, operand: Operand, at: Operand, inductions: &Inductions) -> Operand {
    match inductions.definition(operand) {
        Some((op, x, y)) => {
            let [x, y] = [x, y].map(|each| value_at(b, each, at, inductions));
            b.binary(op.family().map_or(op, |(_, wrapping, _)| wrapping), x, y)
        }
        None if operand == inductions.variable.into() => at,
        None => operand,
    }
}
