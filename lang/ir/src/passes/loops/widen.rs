//! Turns a loop into a [`Kernel`], where all of its body is float arithmetic on walks along arrays.

use rustc_hash::FxHashMap;

use super::plan::{Plan, SLOW_OPERATION};
use crate::kernel::{Kernel, MAX_STREAMS, MAX_VECTORS, Step, Stream};
use crate::program::{For, Function, Statement};
use crate::value::{Address, Binary, Cell, Class, Operand, Unary, Value, Var};

/// Fewer turns than this do not pay for the call.
const FEWEST_TURNS: i64 = 8;

/// A loop that has to poll does so after this many turns.
const STRIP: i64 = 8192;

/// Whole floats up to twice this are exact.
const EXACT: i64 = 1 << 51;

/// What it costs to load or store the lanes one by one, and to add them up in order, in operations saved.
const GAPPED_ACCESS: i32 = 2;
const ORDERED_SUM: i32 = 4;

struct Widener<'a> {
    plan: &'a Plan<'a>,
    function: &'a mut Function,
    kernel: Kernel,
    /// Loads that are the same on every turn, once the accesses are known not to overlap.
    preamble: Vec<Statement>,
    results: FxHashMap<Var, Meaning>,
    gain: i32,
}

#[derive(Clone, Copy)]
enum Meaning {
    Step(usize),
    Input(Operand),
    /// The next value of a total, which may only be assigned to it.
    Total(Var, Binary, usize),
}

/// Appends the kernel if it is possible and pays, and gives the turn at which it stops.
pub fn emit(plan: &Plan<'_>, function: &mut Function, out: &mut Vec<Statement>) -> Option<Operand> {
    let start = plan.counted.start;
    let cell = if plan.scalar == Class::F64 { Cell::F64 } else { Cell::F32 };
    let (streams, inputs, totals, steps) = Default::default();
    let kernel = Kernel { cell, start, turns: 0.into(), streams, inputs, totals, steps };
    let mut widener =
        Widener { plan, function, kernel, preamble: Vec::new(), results: FxHashMap::default(), gain: 0 };
    plan.counted.body.iter().try_for_each(|statement| widener.statement(statement))?;
    let Widener { mut kernel, preamble: mut body, gain, .. } = widener;
    if gain <= 0
        || kernel.streams.len() > MAX_STREAMS
        || kernel.vectors() > MAX_VECTORS
        || plan.is_shorter_than(FEWEST_TURNS)
    {
        return None;
    }
    let turns = plan.turns_taken(function, out, kernel.lanes(), kernel.lanes() as i64);
    let mut binary = |op, a: Operand, b: Operand| function.compute(out, Value::Binary(op, a, b));
    let mut runs = binary(Binary::LessOrEqual, FEWEST_TURNS.into(), turns);
    if kernel.counts_turns() {
        for (value, span) in [(binary(Binary::WrappingAdd, start, (EXACT / 2).into()), EXACT), (turns, EXACT)]
        {
            let is_exact = binary(Binary::Below, value, span.into());
            runs = binary(Binary::And, runs, is_exact);
        }
    }
    let taken = function.compute(out, Value::Select(runs, turns, 0.into()));
    let end = function.compute(out, Value::Binary(Binary::WrappingAdd, start, taken));
    let mut strip = plan.polls();
    if strip.is_empty() {
        kernel.turns = turns;
        body.push(Statement::Kernel(Box::new(kernel)));
    } else {
        let variable = function.variable(Class::Int);
        let left =
            function.compute(&mut strip, Value::Binary(Binary::WrappingSubtract, end, variable.into()));
        kernel.turns = function.compute(&mut strip, Value::Binary(Binary::Min, left, STRIP.into()));
        kernel.start = variable.into();
        strip.push(Statement::Kernel(Box::new(kernel)));
        body.push(Statement::For(Box::new(For { variable, start, end, step: STRIP.into(), body: strip })));
    }
    out.push(Statement::If(runs, body, Vec::new()));
    Some(end)
}

impl Widener<'_> {
    fn statement(&mut self, statement: &Statement) -> Option<()> {
        match *statement {
            Statement::Poll(_) => {}
            Statement::Store(address, value) => {
                let (value, stream) = (self.operand(value)?, self.stream(address, true)?);
                self.push(Step::Store { stream, offset: address.offset, value });
            }
            Statement::Let(var, value)
                if self.plan.private.contains(&var) && self.function.class(var) == self.plan.scalar =>
            {
                let meaning = self.value(value)?;
                self.results.insert(var, meaning);
            }
            Statement::Let(var, Value::Copy(Operand::Var(next))) => {
                let Meaning::Total(total, op, value) = *self.results.get(&next)? else { return None };
                if total != var || self.kernel.totals.iter().any(|&(other, _)| other == var) {
                    return None;
                }
                self.gain += if matches!(op, Binary::FloatMin | Binary::FloatMax) { 1 } else { -ORDERED_SUM };
                self.push(Step::Gather { total: self.kernel.totals.len(), value });
                self.kernel.totals.push((total, op));
            }
            _ => return None,
        }
        Some(())
    }

    fn value(&mut self, value: Value) -> Option<Meaning> {
        use Binary::{FloatAdd, FloatDivide, FloatMax, FloatMin, FloatMultiply, FloatSubtract};
        let (plan, is_double) = (self.plan, self.kernel.cell == Cell::F64);
        let (sign, magnitude) = match is_double {
            true => (Operand::f64(-0.0), Operand::F64(u64::MAX >> 1)),
            false => (Operand::f32(-0.0), Operand::F32(u32::MAX >> 1)),
        };
        let is_total =
            |var: Var| is_double && !plan.private.contains(&var) && !plan.effects.leaves_alone(var.into());
        let step = match value {
            Value::Load(address)
                if plan.effects.leaves_alone(address.base) && plan.effects.leaves_alone(address.index) =>
            {
                return Some(Meaning::Input(self.function.compute(&mut self.preamble, value)));
            }
            Value::Load(address) => {
                let stream = self.stream(address, false)?;
                return Some(Meaning::Step(self.push(Step::Load { stream, offset: address.offset })));
            }
            Value::Binary(
                op @ (FloatAdd | FloatSubtract | FloatMin | FloatMax),
                Operand::Var(total),
                other,
            )
            | Value::Binary(op @ (FloatAdd | FloatMin | FloatMax), other, Operand::Var(total))
                if is_total(total) =>
            {
                return Some(Meaning::Total(total, op, self.operand(other)?));
            }
            Value::Unary(Unary::IntToF64, turn)
                if turn == plan.counted.variable.into() && !self.kernel.counts_turns() =>
            {
                Step::Turn(self.operand(Operand::f64(self.kernel.lanes() as f64))?)
            }
            Value::Unary(Unary::Negate, a) => {
                Step::Binary(Binary::Xor, self.operand(a)?, self.operand(sign)?)
            }
            Value::Unary(Unary::Abs, a) => {
                Step::Binary(Binary::And, self.operand(a)?, self.operand(magnitude)?)
            }
            Value::Unary(op @ (Unary::Sqrt | Unary::Floor | Unary::Ceil | Unary::Round), a) => {
                Step::Unary(op, self.operand(a)?)
            }
            Value::Binary(
                op @ (FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | FloatMin | FloatMax),
                a,
                b,
            ) => Step::Binary(op, self.operand(a)?, self.operand(b)?),
            _ => return None,
        };
        self.gain += if matches!(step, Step::Unary(Unary::Sqrt, _) | Step::Binary(FloatDivide, ..)) {
            SLOW_OPERATION
        } else {
            1
        };
        Some(Meaning::Step(self.push(step)))
    }

    fn operand(&mut self, operand: Operand) -> Option<usize> {
        let input = match operand.var().and_then(|var| self.results.get(&var)) {
            Some(&Meaning::Step(step)) => return Some(step),
            Some(&Meaning::Input(input)) => input,
            None if self.plan.effects.leaves_alone(operand) => operand,
            _ => return None,
        };
        let position = position_of(&mut self.kernel.inputs, input, |&other| other == input);
        Some(self.push(Step::Input(position)))
    }

    fn stream(&mut self, address: Address, is_written: bool) -> Option<usize> {
        let has_gaps = address.stride as usize != self.kernel.cell_size();
        if !self.plan.walks(&address)
            || address.cell != self.kernel.cell
            || (has_gaps && address.cell != Cell::F64)
        {
            return None;
        }
        self.gain += if has_gaps { -GAPPED_ACCESS } else { 1 };
        let origin = Address { index: 0.into(), offset: 0, ..address };
        let position = position_of(&mut self.kernel.streams, Stream { origin, is_written }, |other| {
            other.origin == origin
        });
        self.kernel.streams[position].is_written |= is_written;
        Some(position)
    }

    fn push(&mut self, step: Step) -> usize {
        self.kernel.steps.push(step);
        self.kernel.steps.len() - 1
    }
}

/// Finds an item, or appends it.
fn position_of<T>(items: &mut Vec<T>, item: T, is_same: impl Fn(&T) -> bool) -> usize {
    items.iter().position(is_same).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
