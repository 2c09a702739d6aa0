//! What passes from one group to the next: partial results, delayed values, and the serial part.

use rustc_hash::FxHashMap;

use super::{GroupBuilder, Lanes};
use crate::build::Emit;
use crate::interval::Interval;
use crate::passes::vectorise::Attempt;
use crate::program::{For, LoopRole, Statement};
use crate::value::{Address, Binary, Class, Operand, Rvalue, Unary, Var};
use crate::vector::{Spacing, VectorAccess};
use crate::visit;

/// The share of groups in which a serial part that has a probe is guessed to do something.
const PROBE_HITS: f32 = 0.5;

/// A serial part with so few statements is written out for several lanes, since its loop would cost as much.
const SHORT_SERIAL: usize = 6;

/// A value from which scalar code can get any one lane.
#[derive(Clone, Copy)]
enum Spilled {
    Linear { first: Operand, stride: Operand },
    Uniform(Operand),
    Scratch(Address),
}

impl GroupBuilder<'_, '_> {
    pub(super) fn begin_reductions(&mut self) {
        for (reduction, accumulator) in
            self.analysed.recurrences.reductions.iter().zip(self.frame.accumulators)
        {
            if !accumulator.widens {
                let partial = accumulator.parts.iter().copied().map(Operand::Var).collect();
                self.set(&self.joined[&reduction.var].operands(), &partial);
            }
        }
    }

    /// Checks a step of a sum, if it is one whose lanes have a limit.
    pub(super) fn limit_partial_sum(&mut self, var: Var, value: &Rvalue, lanes: Lanes) -> Attempt<Lanes> {
        let mut all = self.analysed.recurrences.reductions.iter().zip(self.frame.accumulators);
        if let (Rvalue::Binary(..), Lanes::Vector(sums)) = (value, &lanes)
            && let Some(limit) = all
                .find(|(reduction, _)| reduction.web.contains(&var))
                .and_then(|(_, accumulator)| accumulator.limit)
        {
            let is_small = self.within(sums, Interval::new(-limit, limit));
            self.require(is_small)?;
        }
        Ok(lanes)
    }

    /// All the group's lanes are active again.
    pub(super) fn finish(&mut self) -> Attempt<()> {
        let (mut offset, serial) = (0, &self.analysed.serial);
        // Reading a value back may take checks of its own, which have to come before the stores.
        let delayed =
            self.analysed.recurrences.delays.iter().map(|delay| self.spill(delay.source, &mut offset));
        let delayed = delayed.collect::<Attempt<Vec<_>>>()?;
        let filter = self.as_filter();
        let inputs = serial.inputs.iter().copied().chain([self.analysed.counted.variable]);
        let inputs = inputs.take(if filter.is_some() { 0 } else { usize::MAX });
        let inputs =
            inputs.map(|var| Ok((var, self.spill(var.into(), &mut offset)?))).collect::<Attempt<Vec<_>>>()?;
        self.settle()?;
        self.end_reductions();
        let last = self.binary(Binary::WrappingSubtract, self.frame.count, 1);
        let values: Vec<_> = delayed.into_iter().map(|spilled| self.lane(spilled, last)).collect();
        self.assign(
            &self.analysed.recurrences.delays.iter().map(|delay| delay.var).collect::<Vec<_>>(),
            &values,
        );
        if serial.body.is_empty() {
            return Ok(());
        }
        if let Some(filter) = filter {
            return self.filter(&filter);
        }
        let in_order = self.serial_loop(&inputs, if serial.probe.is_some() { PROBE_HITS } else { 1.0 });
        let Some(probe) = serial.probe else {
            self.emit(in_order);
            return Ok(());
        };
        let touched = self.mask(probe.into())?;
        let touched = self.active_among(touched);
        let any = self.any(&touched);
        self.emit(Statement::If(any, vec![in_order], Vec::new()));
        Ok(())
    }

    fn end_reductions(&mut self) {
        for (reduction, accumulator) in
            self.analysed.recurrences.reductions.iter().zip(self.frame.accumulators)
        {
            let vars = accumulator.parts[..self.frame.vectors].iter().copied().map(Operand::Var).collect();
            let mut partial = self.read(reduction.var.into()).operands();
            if !self.activity.is_full {
                let before = if accumulator.widens { self.splat(0.into()) } else { self.copies(&vars) };
                partial = self.blend(&self.active.clone(), &partial, &before);
            }
            if accumulator.widens {
                let wide = self.apply(Unary::SumToI64, &partial);
                partial = self.zip(Binary::WrappingAdd, &vars, &wide);
            }
            self.set(&vars, &partial);
        }
    }

    fn serial_loop(&mut self, inputs: &[(Var, Spilled)], share: f32) -> Statement {
        let (variable, size) =
            (self.b.function.variable(Class::Int), visit::size(&self.analysed.serial.body));
        let copies =
            if self.frame.count.int().is_some() && size <= SHORT_SERIAL { self.lanes().min(8) } else { 1 };
        let (body, ()) = self.nested(|this| {
            for copy in 0..copies {
                let number = this.binary(Binary::Add, variable, copy);
                this.serial_lane(inputs, number);
            }
        });
        let role = LoopRole::Generated(share * (self.frame.vectors as i64 * self.lanes() / copies) as f32);
        let (start, end, step) = (0.into(), self.frame.count, copies.into());
        Statement::For(Box::new(For { variable, start, end, step, body, role }))
    }

    fn serial_lane(&mut self, inputs: &[(Var, Spilled)], number: Operand) {
        let (serial, mut names) = (&self.analysed.serial, FxHashMap::default());
        for &(var, spilled) in inputs {
            let value = self.lane(spilled, number);
            let copy = self.b.function.variable_like(self.b.function.describe(var));
            self.assign(&[copy], &[value]);
            names.insert(var, copy);
        }
        let mut copy = self.b.duplicate(&serial.body, |function, var| match names.get(&var) {
            Some(&input) => input,
            None if serial.locals.contains(&var) => function.variable_like(function.describe(var)),
            None => var,
        });
        visit::walk_mut(&mut copy, &mut |statement| {
            if let Statement::For(counted) = statement {
                counted.role = LoopRole::Generated(crate::passes::vectorise::cost::iterations(counted));
            }
        });
        self.b.body.extend(copy);
    }

    /// A vector goes to the scratch bytes at `offset`, which moves on.
    fn spill(&mut self, operand: Operand, offset: &mut u32) -> Attempt<Spilled> {
        let parts = match self.read(operand) {
            Lanes::Uniform(value) => return Ok(Spilled::Uniform(value)),
            Lanes::Linear { first, stride } => return Ok(Spilled::Linear { first, stride }),
            lanes => self.as_vector(lanes)?,
        };
        let is_signed = self.b.function.class(operand) != Class::Int || self.are_signed(&[operand])?;
        let cell = self.lane_of(operand).cell(is_signed);
        let start = Address::scratch(cell, *offset, 0.into());
        for part in parts {
            let access = VectorAccess {
                first: Address::scratch(cell, *offset, 0.into()),
                spacing: Spacing::Even(1.into()),
                mask: None,
            };
            self.emit(Statement::StoreVector(Box::new(access), part));
            *offset += self.lanes() as u32 * cell.size();
        }
        *offset = offset.next_multiple_of(self.analysed.target.bytes());
        self.b.function.scratch = self.b.function.scratch.max(*offset);
        Ok(Spilled::Scratch(start))
    }

    fn lane(&mut self, spilled: Spilled, number: Operand) -> Operand {
        match spilled {
            Spilled::Uniform(value) => self.compute(Rvalue::Copy(value)),
            Spilled::Linear { first, stride } => {
                let distance = self.binary(Binary::WrappingMultiply, number, stride);
                self.binary(Binary::WrappingAdd, first, distance)
            }
            Spilled::Scratch(start) => self.compute(Rvalue::Load(Address { index: number, ..start })),
        }
    }
}
