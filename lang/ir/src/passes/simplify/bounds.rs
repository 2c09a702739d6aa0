//! The ranges of whole variables, gathered while the simplifier walks.
//!
//! What one walk finds for a variable that is assigned several times, the next starts from. That is how a range gets
//! round a loop, with no iteration to a fixed point.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::interval::Interval;
use crate::value::{Operand, Var};

/// No run lasts for this many steps of a counter.
const MOST_STEPS: i64 = 1 << 62;

/// What each integer variable can hold at the statements that read it.
#[derive(Default)]
pub struct ReadRanges(SecondaryMap<Var, Option<Interval>>);

#[derive(Default)]
pub struct Observed {
    reads: ReadRanges,
    assigned: FxHashMap<Var, Assignments>,
}

/// The least and the greatest value that is assigned, leaving out steps that only move away from that end.
#[derive(Default)]
struct Assignments {
    low: Option<i64>,
    high: Option<i64>,
    counts_down: bool,
    counts_up: bool,
}

impl ReadRanges {
    pub fn of(&self, operand: Operand) -> Interval {
        match operand {
            Operand::Int(value) => Interval::point(value),
            Operand::Var(var) => self.0[var].unwrap_or_default(),
            _ => Interval::FULL,
        }
    }

    pub fn is_read(&self, var: Var) -> bool {
        self.0[var].is_some()
    }

    pub fn include(&mut self, var: Var, range: Interval) {
        self.0[var] = Some(self.0[var].map_or(range, |old| old.union(range)));
    }
}

impl Observed {
    pub fn read(&mut self, operand: Operand, range: Interval) {
        if let Operand::Var(var) = operand {
            self.reads.include(var, range);
        }
    }

    /// `step` is what has been added, if the value is the variable's last one plus something.
    pub fn assign(&mut self, var: Var, range: Interval, step: Option<Interval>) {
        let (all, step) = (self.assigned.entry(var).or_default(), step.unwrap_or_default());
        all.counts_down |= step.low == -1;
        all.counts_up |= step.high == 1;
        if step.low < -1 {
            all.low = Some(all.low.map_or(range.low, |low| low.min(range.low)));
        }
        if step.high > 1 {
            all.high = Some(all.high.map_or(range.high, |high| high.max(range.high)));
        }
    }

    pub fn assign_unknown(&mut self, var: Var) {
        self.assign(var, Interval::FULL, None);
    }

    pub fn finish(self, bounds: &mut SecondaryMap<Var, Interval>) -> ReadRanges {
        for (var, all) in self.assigned {
            let reach = |counts: bool| if counts { MOST_STEPS } else { 0 };
            let low = all.low.map_or(i64::MIN, |low| low.saturating_sub(reach(all.counts_down)));
            let high = all.high.map_or(i64::MAX, |high| high.saturating_add(reach(all.counts_up)));
            bounds[var] = bounds[var].intersection(Interval::new(low, high)).unwrap_or(bounds[var]);
        }
        self.reads
    }
}
