//! Turns a loop into a [`Kernel`], where all of its body is float arithmetic on walks along arrays.

use rustc_hash::FxHashMap;

use super::candidate::{Candidate, SLOW_OPERATION};
use crate::build::{Builder, Emit};
use crate::kernel::{Kernel, MAX_STREAMS, MAX_VECTORS, Step, Stream};
use crate::program::{For, Statement};
use crate::value::{Address, Binary, Cell, Class, Operand, Rvalue, Unary, Var};

/// Fewer iterations than this do not pay for the call.
const FEWEST_ITERATIONS: i64 = 8;

/// A loop that has to poll does so after this many iterations.
const STRIP: i64 = 8192;

/// Whole floats up to twice this are exact.
const EXACT: i64 = 1 << 51;

/// What it costs to load or store the lanes one by one, and to add them up in order, in operations saved.
const GAPPED_ACCESS: i32 = 2;
const ORDERED_SUM: i32 = 4;

struct Widener<'a> {
    candidate: &'a Candidate<'a>,
    kernel: Kernel,
    /// Loads that are the same on every iteration, once the accesses are known not to overlap.
    preamble: Builder<'a>,
    results: FxHashMap<Var, Meaning>,
    gain: i32,
}

#[derive(Clone, Copy)]
enum Meaning {
    Step(usize),
    Input(Operand),
    /// The next value of a reduction, which may only be assigned to it.
    Reduction(Var, Binary, usize),
}

/// Appends the kernel if it is possible and pays, and gives the iteration at which it stops.
pub fn emit(candidate: &Candidate<'_>, b: &mut Builder<'_>) -> Option<Operand> {
    let start = candidate.counted.start;
    let cell = if candidate.scalar == Class::F64 { Cell::F64 } else { Cell::F32 };
    let (streams, inputs, reductions, steps) = Default::default();
    let kernel = Kernel { cell, start, iterations: 0.into(), streams, inputs, reductions, steps };
    let mut widener = Widener {
        candidate,

        kernel,
        preamble: Builder { function: b.function, body: Vec::new() },
        results: FxHashMap::default(),
        gain: 0,
    };
    candidate.counted.body.iter().try_for_each(|statement| widener.statement(statement))?;
    let Widener { mut kernel, preamble: Builder { mut body, .. }, gain, .. } = widener;
    if gain <= 0
        || kernel.streams.len() > MAX_STREAMS
        || kernel.vectors() > MAX_VECTORS
        || candidate.is_shorter_than(FEWEST_ITERATIONS)
    {
        return None;
    }
    let iterations = candidate.vector_iterations(b, kernel.lanes(), kernel.lanes() as i64);
    let mut binary = |op, x: Operand, y: Operand| b.binary(op, x, y);
    let mut runs = binary(Binary::LessOrEqual, FEWEST_ITERATIONS.into(), iterations);
    if kernel.uses_induction() {
        for (value, span) in
            [(binary(Binary::WrappingAdd, start, (EXACT / 2).into()), EXACT), (iterations, EXACT)]
        {
            let is_exact = binary(Binary::Below, value, span.into());
            runs = binary(Binary::And, runs, is_exact);
        }
    }
    let taken = b.compute(Rvalue::Select(runs, iterations, 0.into()));
    let end = b.binary(Binary::WrappingAdd, start, taken);
    let mut strip = candidate.polls();
    if strip.is_empty() {
        kernel.iterations = iterations;
        body.push(Statement::Kernel(Box::new(kernel)));
    } else {
        let variable = b.function.variable(Class::Int);
        let (count, iterations) = b.nested(|b| {
            let left = b.binary(Binary::WrappingSubtract, end, variable);
            b.binary(Binary::Min, left, STRIP)
        });
        strip.extend(count);
        kernel.iterations = iterations;
        kernel.start = variable.into();
        strip.push(Statement::Kernel(Box::new(kernel)));
        body.push(Statement::For(Box::new(For { variable, start, end, step: STRIP.into(), body: strip })));
    }
    b.emit(Statement::If(runs, body, Vec::new()));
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
                if self.candidate.private.contains(&var)
                    && self.preamble.function.class(var) == self.candidate.scalar =>
            {
                let meaning = self.value(value)?;
                self.results.insert(var, meaning);
            }
            Statement::Let(var, Rvalue::Copy(Operand::Var(next))) => {
                let Meaning::Reduction(reduction, op, value) = *self.results.get(&next)? else { return None };
                if reduction != var || self.kernel.reductions.iter().any(|&(other, _)| other == var) {
                    return None;
                }
                self.gain += if matches!(op, Binary::FloatMin | Binary::FloatMax) { 1 } else { -ORDERED_SUM };
                self.push(Step::Reduce { reduction: self.kernel.reductions.len(), value });
                self.kernel.reductions.push((reduction, op));
            }
            _ => return None,
        }
        Some(())
    }

    fn value(&mut self, value: Rvalue) -> Option<Meaning> {
        use Binary::{FloatAdd, FloatDivide, FloatMax, FloatMin, FloatMultiply, FloatSubtract};
        let (candidate, is_double) = (self.candidate, self.kernel.cell == Cell::F64);
        let (sign, magnitude) = match is_double {
            true => (Operand::f64(-0.0), Operand::F64(u64::MAX >> 1)),
            false => (Operand::f32(-0.0), Operand::F32(u32::MAX >> 1)),
        };
        let is_total =
            |var: Var| is_double && !candidate.private.contains(&var) && !candidate.effects.keeps(var.into());
        let step = match value {
            Rvalue::Load(address)
                if candidate.effects.keeps(address.base) && candidate.effects.keeps(address.index) =>
            {
                return Some(Meaning::Input(self.preamble.compute(value)));
            }
            Rvalue::Load(address) => {
                let stream = self.stream(address, false)?;
                return Some(Meaning::Step(self.push(Step::Load { stream, offset: address.offset })));
            }
            Rvalue::Binary(
                op @ (FloatAdd | FloatSubtract | FloatMin | FloatMax),
                Operand::Var(reduction),
                other,
            )
            | Rvalue::Binary(op @ (FloatAdd | FloatMin | FloatMax), other, Operand::Var(reduction))
                if is_total(reduction) =>
            {
                return Some(Meaning::Reduction(reduction, op, self.operand(other)?));
            }
            Rvalue::Unary(Unary::IntToF64, iteration)
                if iteration == candidate.counted.variable.into() && !self.kernel.uses_induction() =>
            {
                Step::Induction(self.operand(Operand::f64(self.kernel.lanes() as f64))?)
            }
            Rvalue::Unary(Unary::Negate, a) => {
                Step::Binary(Binary::Xor, self.operand(a)?, self.operand(sign)?)
            }
            Rvalue::Unary(Unary::Abs, a) => {
                Step::Binary(Binary::And, self.operand(a)?, self.operand(magnitude)?)
            }
            Rvalue::Unary(op @ (Unary::Sqrt | Unary::Floor | Unary::Ceil | Unary::Round), a) => {
                Step::Unary(op, self.operand(a)?)
            }
            Rvalue::Binary(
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
            None if self.candidate.effects.keeps(operand) => operand,
            _ => return None,
        };
        let position = position_of(&mut self.kernel.inputs, input, |&other| other == input);
        Some(self.push(Step::Input(position)))
    }

    fn stream(&mut self, address: Address, is_written: bool) -> Option<usize> {
        let has_gaps = address.stride as usize != self.kernel.cell_size();
        if !self.candidate.walks(&address)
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
