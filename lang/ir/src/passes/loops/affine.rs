//! How the integers in a counted loop move with its variable.
//!
//! A value that only rises or only falls takes its extremes on the first and the last turn. A test that it lies
//! in an interval therefore holds on every turn if it holds on those two.

use rustc_hash::FxHashMap;

use crate::passes::effects::Effects;
use crate::value::{Binary, Operand, Value, Var};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Still,
    /// A multiple of the loop's variable, plus something still. Sums of these are affine again.
    Affine,
    Monotonic,
}

/// The integers of one loop whose motion is known, each with the operation that makes it.
pub struct Motions {
    pub variable: Var,
    moving: FxHashMap<Var, (Motion, Binary, Operand, Operand)>,
}

impl Motions {
    pub fn new(variable: Var) -> Motions {
        Motions { variable, moving: FxHashMap::default() }
    }

    /// Takes note of a variable that is assigned nowhere else.
    pub fn learn(&mut self, effects: &Effects, var: Var, value: &Value) {
        if let Value::Binary(op, a, b) = *value
            && !op.is_test()
            && let Some(motion) = self.of_operation(effects, op, a, b)
        {
            self.moving.insert(var, (motion, op, a, b));
        }
    }

    pub fn definition(&self, operand: Operand) -> Option<(Binary, Operand, Operand)> {
        self.moving.get(&operand.var()?).map(|&(_, op, a, b)| (op, a, b))
    }

    /// Whether it is the loop's variable plus something still.
    pub fn rises(&self, effects: &Effects, operand: Operand) -> bool {
        match self.definition(operand).map(|(op, a, b)| (op.family(), a, b)) {
            Some((Some((Binary::Add, ..)), still, moving)) if effects.leaves_alone(still) => {
                self.rises(effects, moving)
            }
            Some((Some((Binary::Add | Binary::Subtract, ..)), moving, still))
                if effects.leaves_alone(still) =>
            {
                self.rises(effects, moving)
            }
            _ => operand == self.variable.into(),
        }
    }

    /// Whether a test holds on every turn if it holds on the first and the last.
    pub fn is_convex(&self, effects: &Effects, op: Binary, a: Operand, b: Operand) -> bool {
        let motions = (self.of(effects, a), self.of(effects, b));
        match op {
            Binary::AddFits | Binary::SubtractFits | Binary::MultiplyFits => {
                self.of_operation(effects, op, a, b).is_some()
            }
            Binary::Below => matches!(motions, (Some(_), Some(Motion::Still))),
            Binary::Less | Binary::LessOrEqual => {
                matches!(motions, (Some(_), Some(Motion::Still)) | (Some(Motion::Still), Some(_)))
            }
            _ => false,
        }
    }

    /// Whether it changes by the same amount on every turn.
    pub fn is_even(&self, effects: &Effects, operand: Operand) -> bool {
        matches!(self.of(effects, operand), Some(Motion::Still | Motion::Affine))
    }

    fn of(&self, effects: &Effects, operand: Operand) -> Option<Motion> {
        match operand.var() {
            Some(var) if var == self.variable => Some(Motion::Affine),
            _ if effects.leaves_alone(operand) => Some(Motion::Still),
            var => self.moving.get(&var?).map(|&(motion, ..)| motion),
        }
    }

    /// The motion of a result, provided that it does not overflow.
    fn of_operation(&self, effects: &Effects, op: Binary, a: Operand, b: Operand) -> Option<Motion> {
        use Binary::*;
        use Motion::{Affine, Monotonic, Still};
        let op = op.family().map_or(op, |(exact, ..)| exact);
        match (op, self.of(effects, a)?, self.of(effects, b)?) {
            (Add | Subtract | Multiply, motion, Still) | (Add | Subtract | Multiply, Still, motion) => {
                Some(motion)
            }
            (Add | Subtract, Affine, Affine) => Some(Affine),
            (FloorDivide | UnsignedDivide, _, Still) if matches!(b, Operand::Int(1..)) => Some(Monotonic),
            (ShiftRight | Min | Max, _, Still) | (Min | Max, Still, _) => Some(Monotonic),
            _ => None,
        }
    }
}
