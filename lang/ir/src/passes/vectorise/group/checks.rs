//! The checks of a group. Each may fail where the program's own would not, since all that it does is bail out.

use super::{GroupBuilder, Lanes, Vectors};
use crate::Obstacle;
use crate::build::Emit;
use crate::interval::Interval;
use crate::passes::vectorise::shape::{Uniformity, signs};
use crate::passes::vectorise::{Attempt, Setback};
use crate::value::{Binary, Cell, Operand, Rvalue, Unary};

/// A stride so small that the lanes of a group cannot go all the way round the integers.
const SMALL_STRIDE: u64 = 1 << 20;

impl GroupBuilder<'_, '_> {
    pub(super) fn check(&mut self, condition: &Rvalue) -> Attempt<()> {
        let mut blamed = None;
        condition.operands(|operand| {
            blamed = blamed.or(operand.var().filter(|&var| self.analysed.shapes.is_assigned(var)))
        });
        let blame = |obstacle| blamed.map_or(Setback::Final(obstacle), |var| Setback::Serial(var, obstacle));
        if self.is_committed {
            return Err(blame(Obstacle::CheckAfterStore));
        }
        let resolved = match *condition {
            Rvalue::Copy(Operand::Var(test)) if self.analysed.shapes.is_fixed(test) => {
                self.stable_definition(test).unwrap_or(*condition)
            }
            _ => *condition,
        };
        if self.analysed.shapes.of_value(condition) == Uniformity::Uniform {
            let condition = condition.map(|operand| self.read(operand).operands()[0]);
            return self.require_scalar(condition);
        }
        if self.check_ends(&resolved)? {
            return Ok(());
        }
        let holds = self.varying(condition, Interval::BOOL).map_err(|setback| match setback {
            Setback::Final(obstacle) => blame(obstacle),
            other => other,
        })?;
        let holds = self.as_mask(holds)?;
        self.require(holds)?;
        // Only a test of the size of a number says nothing about which cells exist.
        match *condition {
            Rvalue::Unary(Unary::Fits(_), _) | Rvalue::Binary(Binary::FloatLess, ..) => Ok(()),
            Rvalue::Binary(op, ..) if op.family().is_some() => Ok(()),
            _ => self.bail_if_failed(),
        }
    }

    /// What a variable was computed from, if its operands still have the same values.
    pub(super) fn stable_definition(&self, var: crate::value::Var) -> Option<Rvalue> {
        let shapes = &self.analysed.shapes;
        let is_stable = |operand: Operand| {
            operand.var().is_none_or(|var| {
                !self.joined.contains_key(&var) && (shapes.is_fixed(var) || !shapes.is_assigned(var))
            })
        };
        self.definitions
            .get(&var)
            .copied()
            .filter(|value| !self.joined.contains_key(&var) && value.all_operands(is_stable))
    }

    /// Checks a linear value against a uniform one in the first and the last lane, if that covers all that are active.
    fn check_ends(&mut self, condition: &Rvalue) -> Attempt<bool> {
        let mut shapes = Vec::new();
        condition.operands(|operand| shapes.push(self.analysed.shapes.of_operand(operand)));
        shapes.retain(|&shape| shape != Uniformity::Uniform);
        let is_convex = match *condition {
            Rvalue::Unary(Unary::Fits(_), _) => true,
            Rvalue::Binary(Binary::Below, _, bound) => {
                self.analysed.shapes.of_operand(bound) == Uniformity::Uniform
            }
            Rvalue::Binary(op, ..) => matches!(
                op,
                Binary::Less
                    | Binary::LessOrEqual
                    | Binary::AddFits
                    | Binary::SubtractFits
                    | Binary::MultiplyFits
            ),
            _ => false,
        };
        if self.is_divergent() || !is_convex || !matches!(shapes[..], [Uniformity::Linear(_)]) {
            return Ok(false);
        }
        let mut ends = Vec::new();
        condition.operands(|operand| ends.push(operand));
        let ends = ends.into_iter().map(|operand| self.ends(operand)).collect::<Attempt<Vec<_>>>()?;
        for end in 0..2 {
            let mut operands = ends.iter().map(|both| both[end]);
            self.require_scalar(condition.map(|_| operands.next().expect("each operand has its ends")))?;
        }
        Ok(true)
    }

    /// A uniform or linear integer in the first lane and in the last that has an iteration, with no overflow between.
    fn ends(&mut self, operand: Operand) -> Attempt<[Operand; 2]> {
        let (first, stride) = match self.read(operand) {
            Lanes::Linear { first, stride } => (first, stride),
            other => return Ok([other.operands()[0]; 2]),
        };
        let steps = self.binary(Binary::WrappingSubtract, self.frame.count, 1);
        if stride.int().is_none_or(|stride| stride.unsigned_abs() > SMALL_STRIDE) {
            self.require_scalar(Rvalue::Binary(Binary::MultiplyFits, steps, stride))?;
        }
        let span = self.binary(Binary::WrappingMultiply, steps, stride);
        self.require_scalar(Rvalue::Binary(Binary::AddFits, first, span))?;
        Ok([first, self.binary(Binary::WrappingAdd, first, span)])
    }

    pub(super) fn require_scalar(&mut self, condition: Rvalue) -> Attempt<()> {
        if self.is_committed {
            return Err(Setback::Final(Obstacle::CheckAfterStore));
        }
        let holds = self.compute(condition);
        self.break_unless(holds, self.frame.bail);
        Ok(())
    }

    /// Notes that the group has to bail out unless this holds in all active lanes.
    pub(super) fn require(&mut self, holds: Vectors) -> Attempt<()> {
        if self.is_committed {
            return Err(Setback::Final(Obstacle::CheckAfterStore));
        }
        if !self.activity.is_full {
            let fails = self.apply(Unary::Not, &holds);
            let fails = self.active_among(fails);
            fails.into_iter().for_each(|part| self.fail(part));
            return Ok(());
        }
        self.passed = Some(match self.passed.take() {
            Some(passed) => self.zip(Binary::And, &passed, &holds),
            None => holds,
        });
        Ok(())
    }

    /// The lanes whose integers lie in a range, which has to be within that of a lane.
    pub(super) fn within(&mut self, values: &Vectors, range: Interval) -> Vectors {
        let shifted = if range.low == 0 {
            values.clone()
        } else {
            self.zip_with(Binary::WrappingSubtract, values, range.low)
        };
        self.zip_with(Binary::Below, &shifted, range.high.wrapping_sub(range.low).wrapping_add(1))
    }

    fn fail(&mut self, lanes: Operand) {
        self.failed = Some(self.failed.map_or(lanes, |others| self.binary(Binary::Or, others, lanes)));
    }

    pub(super) fn bail_if_failed(&mut self) -> Attempt<()> {
        if let Some(passed) = self.passed.take() {
            let all = passed[1..].iter().fold(passed[0], |all, &part| self.binary(Binary::And, all, part));
            let failed = self.unary(Unary::Not, all);
            self.fail(failed);
        }
        if let Some(failed) = self.failed.take() {
            let any = self.unary(Unary::Any, failed);
            let none = self.not(any);
            self.break_unless(none, self.frame.bail);
        }
        Ok(())
    }

    /// Whether these integers can all be read from their lanes with a sign, or else without. A scalar among them that
    /// may not fit is checked.
    pub(super) fn are_signed(&mut self, operands: &[Operand]) -> Attempt<bool> {
        let size = self.frame.lane_size;
        let fits = |this: &Self, operand: Operand, is_signed: bool| {
            signs(this.range(operand), size)[usize::from(is_signed)]
        };
        let can_check = |this: &Self, operand: Operand| match this.analysed.shapes.of_operand(operand) {
            Uniformity::Uniform => operand.var().is_some() && signs(this.range(operand), size) == [false; 2],
            Uniformity::Linear(_) => size >= 4,
            Uniformity::Varying => false,
        };
        let serves = |is_signed: &bool| {
            operands.iter().all(|&operand| fits(self, operand, *is_signed) || can_check(self, operand))
        };
        let is_signed = [true, false].into_iter().find(serves).ok_or(Setback::TooNarrow)?;
        for &operand in operands {
            if !fits(self, operand, is_signed) {
                for end in self.ends(operand).map_err(|_| Setback::TooNarrow)? {
                    self.require_scalar(Rvalue::Unary(Unary::Fits(self.int.cell(is_signed)), end))?;
                }
            }
        }
        Ok(is_signed)
    }

    /// The lanes in which an integer is one that the cell can hold. It may have been cut to the size of a lane.
    pub(super) fn fits(&mut self, operand: Operand, cell: Cell) -> Attempt<Vectors> {
        let (values, wanted) = (self.vector(operand)?, Interval::of_cell(cell));
        if self.frame.lane_size == 8 {
            return Ok(self.within(&values, wanted));
        }
        let Some(Rvalue::Binary(op, a, b)) = operand.var().and_then(|var| self.last_computation(var)) else {
            return Err(Setback::TooNarrow);
        };
        let whole = Interval::of_binary(op, self.range(a), self.range(b));
        if signs(whole.union(wanted), self.frame.lane_size) != [false; 2]
            && cell.size() < self.frame.lane_size
        {
            return Ok(self.within(&values, wanted));
        }
        if cell.size() != self.frame.lane_size || !wanted.contains(self.range(a).union(self.range(b))) {
            return Err(Setback::TooNarrow);
        }
        let (a, b) = (self.vector(a)?, self.vector(b)?);
        let overflows = match (op, cell.is_signed()) {
            (Binary::Add, false) => self.zip(Binary::Below, &values, &a),
            (Binary::Subtract, false) => self.zip(Binary::Below, &a, &b),
            (Binary::Add, true) => self.signs_clash(&a, &b, &values),
            (Binary::Subtract, true) => self.signs_clash(&values, &b, &a),
            _ => return Err(Setback::TooNarrow),
        };
        Ok(self.apply(Unary::Not, &overflows))
    }

    /// The computation of a variable whose operands have not been assigned since.
    fn last_computation(&self, var: crate::value::Var) -> Option<Rvalue> {
        self.stable_definition(var)
            .or(self.latest.filter(|&(latest, _)| latest == var).map(|(_, value)| value))
    }

    /// The lanes in which `a + b` has overflowed to `sum`: it differs in sign from both.
    fn signs_clash(&mut self, a: &Vectors, b: &Vectors, sum: &Vectors) -> Vectors {
        let (first, second) = (self.zip(Binary::Xor, a, sum), self.zip(Binary::Xor, b, sum));
        let both = self.zip(Binary::And, &first, &second);
        self.zip_with(Binary::Less, &both, 0)
    }

    /// The lanes in which arithmetic on `int`s surely does not overflow.
    pub(super) fn does_not_overflow(&mut self, op: Binary, a: Operand, b: Operand) -> Attempt<Vectors> {
        if self.frame.lane_size < 8 {
            return Err(Setback::TooNarrow);
        }
        let x = self.vector(a)?;
        let overflows = match (op, b) {
            (Binary::AddFits, Operand::Int(added @ 0..)) => {
                let most = self.splat((i64::MAX - added).into());
                self.zip(Binary::Less, &most, &x)
            }
            (Binary::AddFits, Operand::Int(added)) => self.zip_with(Binary::Less, &x, i64::MIN - added),
            (Binary::MultiplyFits, Operand::Int(factor)) => {
                let most = (i64::MAX as u64 / factor.unsigned_abs().max(1)) as i64;
                return Ok(self.within(&x, Interval::new(-most, most)));
            }
            (Binary::MultiplyFits, _) => return self.product_fits(&x, b),
            _ => {
                let y = self.vector(b)?;
                let result = self.zip(op.family().expect("it is arithmetic").1, &x, &y);
                if op == Binary::AddFits {
                    self.signs_clash(&x, &y, &result)
                } else {
                    self.signs_clash(&result, &y, &x)
                }
            }
        };
        Ok(self.apply(Unary::Not, &overflows))
    }

    fn product_fits(&mut self, x: &Vectors, b: Operand) -> Attempt<Vectors> {
        let y = self.vector(b)?;
        if !self.analysed.target.converts_i64() {
            let [x, y] = [x, &y].map(|factor| self.within(factor, Interval::of_cell(Cell::I32)));
            return Ok(self.zip(Binary::And, &x, &y));
        }
        let [x, y] = [x, &y].map(|factor| self.apply(Unary::IntToF64, factor));
        let product = self.zip(Binary::FloatMultiply, &x, &y);
        let size = self.apply(Unary::Abs, &product);
        Ok(self.zip_with(Binary::FloatLess, &size, Operand::f64(0.99 * i64::MAX as f64)))
    }
}
