//! The loops around the groups, and what comes before and after them.
//!
//! ```text
//! scalar: {
//!     unless the iterations are independent, break scalar
//!     bail: {
//!         for each whole group { resume = its start; the group, which may break bail }
//!         for what is left { resume = its start; a group of one vector, under a mask if that is cheap }
//!         resume = the end
//!     }
//!     combine the lanes of each reduction
//! }
//! the loop as it was, from resume
//! ```
//! A loop that reads a cell which one of its iterations writes, as in `d[i, j] = min(d[i, j], d[i, k] + d[k, j])`, does all that
//! for three pieces: the iterations before that one, itself, and those after it.

use super::group::{self, GroupPosition};
use super::recurrence::Reduction;
use super::shape::Uniformity;
use super::{Analysed, Attempt, FULL, Setback, cost};
use crate::build::{Builder, Emit};
use crate::interval::Interval;
use crate::program::{BlockId, For, LoopRole, Statement};
use crate::value::{Address, Binary, Cell, Class, Operand, Rvalue, Unary, Var};
use crate::vector::{Lane, Spacing, VectorAccess};
use crate::{Obstacle, Verdict, visit};

/// With fewer iterations than this, starting and finishing cost more than vectors save.
const FEWEST_ITERATIONS: i64 = 4;

/// An innermost loop with this many varying statements gains nothing from a second vector, or from a copy without masks.
const LONG_BODY: usize = 100;
const SHORT_BODY: usize = 14;
const LONG_NEST: usize = 120;

/// What inner loops may lose through idle lanes, as in a search that most lanes end at once, before the scalar loop
/// takes over.
const CREDIT: i64 = 200 * FULL;

/// The partial results of a reduction, which last from group to group.
pub struct Accumulator {
    pub parts: Vec<Var>,
    pub lane: Lane,
    /// Whether a group sums in its own narrow lanes, from zero, and adds that to these lanes of 64 bits.
    pub widens: bool,
    /// What each partial sum has to be checked to stay below in size, so that no sum on the way overflows.
    pub limit: Option<i64>,
}

struct Skeleton<'a, 'f> {
    b: &'a mut Builder<'f>,
    analysed: &'a Analysed<'a>,
    lane_size: u32,
    lanes: i64,
    start: Operand,
    end: Operand,
    iterations: Operand,
    /// Groups are counted from here: the loop's own start if its step is 1, and otherwise 0.
    origin: Operand,
    resume: Var,
    credit: Var,
    scalar: BlockId,
    bail: BlockId,
}

pub fn emit(b: &mut Builder<'_>, analysed: &Analysed<'_>, lane_size: u32) -> Attempt<Verdict> {
    let For { start, end, step, .. } = *analysed.counted;
    let crossing = (step == 1.into()).then(|| analysed.independence.iter().find_map(|each| each.crossing(b)));
    let Some(crossing) = crossing.flatten() else { return emit_piece(b, analysed, lane_size, [start, end]) };
    let (is_reached, is_before_end) =
        (b.binary(Binary::LessOrEqual, start, crossing), b.binary(Binary::Less, crossing, end));
    let is_crossed = b.binary(Binary::And, is_reached, is_before_end);
    let (pieces, first_end) = (b.select(is_crossed, 3, 1), b.select(is_crossed, crossing, end));
    let [from, to] = [start, first_end].map(|bound| b.declare(Rvalue::Copy(bound)));
    let variable = b.function.variable(Class::Int);
    let (body, verdict) = b.nested(|b| {
        let ends = [from, to].map(|bound| b.compute(Rvalue::Copy(bound.into())));
        let verdict = emit_piece(b, analysed, lane_size, ends);
        let (is_first, next) =
            (b.binary(Binary::Equal, variable, 0), b.binary(Binary::WrappingAdd, crossing, 1));
        let next_end = b.select(is_first, next, end);
        b.assign(&[from, to], &[ends[1], next_end]);
        verdict
    });
    let role = LoopRole::Pieces;
    b.emit(Statement::For(Box::new(For { variable, start: 0.into(), end: pieces, step, body, role })));
    verdict
}

/// For the iterations between two bounds, which lie within the loop's own.
fn emit_piece(
    b: &mut Builder<'_>,
    analysed: &Analysed<'_>,
    lane_size: u32,
    [start, end]: [Operand; 2],
) -> Attempt<Verdict> {
    let (step, lanes) = (analysed.counted.step, i64::from(analysed.target.bytes() / lane_size));
    let expected = cost::iterations(analysed.counted);
    if expected < FEWEST_ITERATIONS as f32 {
        return Err(Setback::Final(Obstacle::Short));
    }
    let (iterations, origin) =
        (b.compute(Rvalue::TripCount(start, end, step)), if step == 1.into() { start } else { 0.into() });
    let (resume, scalar, bail) = (b.declare(Rvalue::Copy(origin)), b.function.label(), b.function.label());
    let credit = b.declare(Rvalue::Copy(CREDIT.into()));
    let mut skeleton = Skeleton {
        b,
        credit,
        analysed,
        lane_size,
        lanes,
        start,
        end,
        iterations,
        origin,
        resume,
        scalar,
        bail,
    };
    let (vectors, is_all_masked) = skeleton.unrolling(expected);
    let (body, is_complete) = skeleton.nested(|this| this.vector_loops(vectors, is_all_masked, expected));
    let stops_early = visit::any(
        &body,
        &|statement| matches!(statement, Statement::Break(to) if *to == bail || *to == scalar),
    );
    let fewest = if analysed.target.has_cheap_masks() { 1 } else { lanes };
    let runs = skeleton.binary(Binary::LessOrEqual, fewest, iterations);
    skeleton.emit(Statement::If(runs, vec![Statement::Block(scalar, body)], Vec::new()));
    // A count that does not fit an `int` is left to the scalar loop.
    let [starts, ends] =
        [analysed.counted.start, analysed.counted.end].map(|bound| analysed.ranges.of(bound));
    let bounds = starts.union(ends);
    let may_be_huge = bounds.high.checked_sub(bounds.low).is_none() && (step != 1.into() || starts.low < 0);
    let is_complete = is_complete?;
    if !is_complete || stops_early || may_be_huge {
        skeleton.remainder(is_complete);
    }
    let (has_masks, has_serial_part) = (analysed.shapes.has_masks, !analysed.serial.body.is_empty());
    Ok(Verdict::Vectorised {
        lanes: lanes as u32,
        lane_bits: 8 * lane_size,
        vectors: vectors as u32,
        has_masks,
        has_serial_part,
    })
}

impl Emit for Skeleton<'_, '_> {
    fn cursor(&mut self) -> (&mut crate::program::Function, &mut Vec<Statement>) {
        self.b.cursor()
    }
}

impl Skeleton<'_, '_> {
    /// How many vectors a group has, and whether all groups run under a mask, in one copy of the code.
    ///
    /// Several vectors hide the latency of an inner loop's recurrences, and the cost of a short body's own loop.
    fn unrolling(&self, expected: f32) -> (usize, bool) {
        let Analysed { parallel, shapes, target, serial, .. } = self.analysed;
        let (mut varying, mut is_strided) = (0, false);
        visit::walk(parallel, &mut |statement| {
            varying += usize::from(
                matches!(*statement, Statement::Let(var, _) if shapes.of_operand(var.into()) == Uniformity::Varying),
            );
            if let Some((address, _)) = statement.access() {
                let is_dense = shapes.of_address(address) == Uniformity::Linear(Some(1))
                    && address.stride == address.cell.size();
                is_strided |= !is_dense && matches!(shapes.of_address(address), Uniformity::Linear(_));
            }
        });
        let is_nest = visit::any(parallel, &Statement::is_loop);
        let mut vectors = match varying {
            ..LONG_NEST if is_nest => 4,
            _ if is_nest => 2,
            _ if is_strided && target.has_cheap_masks() => 1,
            ..SHORT_BODY if !is_strided => 4,
            ..LONG_BODY => 2,
            _ => 1,
        };
        let held = shapes
            .joined()
            .into_iter()
            .filter(|&var| shapes.of_operand(var.into()) == Uniformity::Varying)
            .count();
        let most_lanes = if serial.body.is_empty() { (2.0 * expected).min(128.0) } else { 32.0 };
        while vectors > 1
            && ((vectors * self.lanes) as f32 > most_lanes
                || (is_nest && vectors as usize * held > target.registers() as usize + 8))
        {
            vectors /= 2;
        }
        (vectors as usize, target.has_cheap_masks() && !is_strided && (is_nest || varying >= 3 * LONG_BODY))
    }

    /// Returns whether the groups take all the iterations, unless one bails out.
    fn vector_loops(&mut self, vectors: usize, is_all_masked: bool, expected: f32) -> Attempt<bool> {
        let Analysed { recurrences, parallel, serial, target, .. } = self.analysed;
        let width = vectors as i64 * self.lanes;
        let starts_at_once = recurrences.reductions.is_empty()
            && serial.body.is_empty()
            && self.analysed.independence.is_empty();
        if !starts_at_once || visit::any(parallel, &Statement::is_loop) {
            let is_long = self.binary(Binary::LessOrEqual, FEWEST_ITERATIONS, self.iterations);
            self.break_unless(is_long, self.scalar);
        }
        self.test_independence(width);
        let accumulators =
            recurrences.reductions.iter().map(|reduction| self.accumulator(reduction, vectors));
        let accumulators = accumulators.collect::<Attempt<Vec<_>>>()?;
        let (loops, is_complete) = self.nested(|this| {
            let end = this.binary(Binary::WrappingAdd, this.origin, this.iterations);
            let mut done = this.origin;
            if !is_all_masked {
                let whole = this.binary(Binary::And, this.iterations, -width);
                done = this.binary(Binary::WrappingAdd, this.origin, whole);
                this.groups([this.origin, done], vectors, false, expected / width as f32, &accumulators)?;
            }
            if vectors > 1 && !target.has_cheap_masks() && visit::is_within(parallel, LONG_BODY) {
                let whole = this.binary(Binary::And, this.iterations, -this.lanes);
                let ends = [done, this.binary(Binary::WrappingAdd, this.origin, whole)];
                this.groups(ends, 1, false, (vectors - 1) as f32 / 2.0, &accumulators)?;
                done = ends[1];
            }
            // Without a mask for some access, the scalar loop takes the last iterations.
            let is_complete = match is_all_masked {
                true => this
                    .groups([done, end], vectors, true, (expected / width as f32).ceil(), &accumulators)
                    .map(|()| true)?,
                false => target.has_cheap_masks() && this.masked_tail([done, end], &accumulators),
            };
            this.assign(&[this.resume], &[if is_complete { end } else { done }]);
            Ok(is_complete)
        });
        self.emit(Statement::Block(self.bail, loops));
        recurrences
            .reductions
            .iter()
            .zip(&accumulators)
            .for_each(|(reduction, accumulator)| self.combine(reduction, accumulator));
        is_complete
    }

    /// Emits groups of one vector for the last iterations, unless the scalar loop would be quicker with half as many.
    fn masked_tail(&mut self, ends: [Operand; 2], accumulators: &[Accumulator]) -> bool {
        const EXPECTED: f32 = 0.25;
        let (tail, result) = self.nested(|this| this.groups(ends, 1, true, EXPECTED, accumulators));
        let cost = |body: &[Statement]| cost::of(body, self.b.function, self.analysed.target);
        let pays = result.is_ok()
            && cost(&tail) / EXPECTED < 0.5 * self.lanes as f32 * cost(&self.analysed.counted.body);
        if pays {
            self.b.body.extend(tail);
        }
        pays
    }

    fn test_independence(&mut self, width: i64) {
        let (start, step) = (self.start, self.analysed.counted.step);
        for condition in &self.analysed.independence {
            let steps = self.binary(Binary::WrappingSubtract, self.iterations, 1);
            let distance = self.binary(Binary::WrappingMultiply, steps, step);
            let (last, width) = (
                self.binary(Binary::WrappingAdd, start, distance),
                self.binary(Binary::Min, self.iterations, width),
            );
            let holds = condition.test(self, width, [start, last]);
            self.break_unless(holds, self.scalar);
        }
    }

    fn groups(
        &mut self,
        [start, end]: [Operand; 2],
        vectors: usize,
        is_masked: bool,
        expected: f32,
        accumulators: &[Accumulator],
    ) -> Attempt<()> {
        let (variable, width) = (self.b.function.variable(Class::Int), vectors as i64 * self.lanes);
        let (body, result) = self.nested(|this| {
            this.assign(&[this.resume], &[variable.into()]);
            if this.analysed.shapes.has_masks && visit::any(&this.analysed.parallel, &Statement::is_loop) {
                let (gains, kept) = (
                    this.binary(Binary::Less, 0, this.credit),
                    this.binary(Binary::Min, this.credit, CREDIT),
                );
                this.break_unless(gains, this.bail);
                this.assign(&[this.credit], &[kept]);
            }
            let (first, mut count) = (this.value_at(variable.into()), width.into());
            if is_masked {
                let left = this.binary(Binary::WrappingSubtract, end, variable);
                count = this.binary(Binary::Min, left, width);
            }
            let frame = GroupPosition {
                lane_size: this.lane_size,
                vectors,
                first,
                count,
                bail: this.bail,
                credit: this.credit,
                accumulators,
            };
            group::emit(this.b, this.analysed, frame)
        });
        result?;
        self.emit(Statement::For(Box::new(For {
            variable,
            start,
            end,
            step: width.into(),
            body,
            role: LoopRole::Generated(expected),
        })));
        Ok(())
    }

    /// The value of the loop's own variable, for a count from the origin.
    fn value_at(&mut self, count: Operand) -> Operand {
        let (start, step) = (self.start, self.analysed.counted.step);
        if step == 1.into() {
            return count;
        }
        let distance = self.binary(Binary::WrappingMultiply, count, step);
        self.binary(Binary::WrappingAdd, start, distance)
    }

    fn remainder(&mut self, is_rare: bool) {
        let end = self.binary(Binary::WrappingAdd, self.origin, self.iterations);
        let (is_left, start) =
            (self.binary(Binary::NotEqual, self.resume, end), self.value_at(self.resume.into()));
        let mut rest =
            [Statement::For(Box::new(For { start, end: self.end, ..self.analysed.counted.clone() }))];
        if let [Statement::For(counted)] = &mut rest {
            counted.role = LoopRole::Generated(if is_rare { 0.0 } else { self.lanes as f32 });
        }
        self.emit(Statement::If(is_left, rest.into(), Vec::new()));
    }

    fn accumulator(&mut self, reduction: &Reduction, vectors: usize) -> Attempt<Accumulator> {
        let own = Lane::of(self.b.function.class(reduction.var), self.lane_size);
        let widens = reduction.is_sum() && self.lane_size < reduction.checked.map_or(8, Cell::size);
        let fits = match reduction.checked {
            _ if widens => Interval::of_cell(own.cell(false)).contains(reduction.per_iteration),
            Some(cell) => Interval::of_cell(own.cell(cell.is_signed())).contains(reduction.per_step),
            None => true,
        };
        if !fits {
            return Err(Setback::TooNarrow);
        }
        let lane = if widens { Lane::I64 } else { own };
        let limit = reduction.checked.and_then(|cell| self.bound_sum(reduction, cell, vectors, widens));
        let initial = if matches!(reduction.op, Binary::WrappingAdd | Binary::Xor) {
            0.into()
        } else {
            reduction.var.into()
        };
        let parts = (0..vectors).map(|_| self.declare(Rvalue::Unary(Unary::Splat(lane), initial))).collect();
        Ok(Accumulator { parts, lane, widens, limit })
    }

    /// Makes sure that a sum starts within half of its type's range, and that the loop adds less than the other half.
    /// Where the number of iterations cannot show that, it gives a limit for the sum of each lane.
    fn bound_sum(&mut self, reduction: &Reduction, cell: Cell, vectors: usize, widens: bool) -> Option<i64> {
        let half = Interval::of_cell(cell).high / 2;
        let shifted = self.binary(Binary::WrappingAdd, reduction.var, half);
        let is_small = self.binary(Binary::Below, shifted, 2 * half);
        self.break_unless(is_small, self.scalar);
        let most =
            reduction.per_iteration.low.unsigned_abs().max(reduction.per_iteration.high.unsigned_abs());
        if widens || most < 1 << (4 * cell.size() - 8) {
            let is_short = self.binary(Binary::LessOrEqual, self.iterations, half / most.max(1) as i64);
            self.break_unless(is_short, self.scalar);
            return None;
        }
        // No run is long enough to count through half the range of an `int`.
        let only_counts = cell == Cell::I64 && Interval::new(-1, 1).contains(reduction.per_step);
        (!only_counts).then_some(half / (vectors as i64 * self.lanes))
    }

    fn combine(&mut self, reduction: &Reduction, &Accumulator { ref parts, lane, .. }: &Accumulator) {
        let is_signed = reduction.is_sum()
            || super::shape::signs(self.analysed.ranges.of(reduction.var.into()), lane.size())[1];
        let op = match reduction.op {
            Binary::Min if !is_signed => Binary::UnsignedMin,
            Binary::Max if !is_signed => Binary::UnsignedMax,
            op => op,
        };
        let all = parts[1..].iter().fold(parts[0].into(), |all: Operand, &part| self.binary(op, all, part));
        let (cell, lanes) = (lane.cell(is_signed), self.analysed.target.lanes(lane));
        self.b.function.scratch = self.b.function.scratch.max(lanes * cell.size());
        let access = VectorAccess {
            first: Address::scratch(cell, 0, 0.into()),
            spacing: Spacing::Even(1.into()),
            mask: None,
        };
        self.emit(Statement::StoreVector(Box::new(access), all));
        let variable = self.b.function.variable(Class::Int);
        let (body, ()) = self.nested(|this| {
            let partial = this.compute(Rvalue::Load(Address::scratch(cell, 0, variable.into())));
            let combined = this.binary(reduction.op, reduction.var, partial);
            this.assign(&[reduction.var], &[combined]);
        });
        let (end, role) = (i64::from(lanes).into(), LoopRole::Generated(lanes as f32));
        self.emit(Statement::For(Box::new(For {
            variable,
            start: 0.into(),
            end,
            step: 1.into(),
            body,
            role,
        })));
    }
}
