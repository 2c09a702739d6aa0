//! How the integers in a counted loop move with its variable.
//!
//! A value that only rises or only falls takes its extremes on the first and the last iteration. A test that it lies
//! in an interval therefore holds on every iteration if it holds on those two.

use rustc_hash::FxHashMap;

use crate::passes::effects::Effects;
use crate::value::{Binary, Operand, Rvalue, Var};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Induction {
    Invariant,
    /// A multiple of the loop's variable, plus something invariant. Sums of these are affine again.
    Affine,
    Monotonic,
}

/// The integers of one loop whose induction is known, each with the operation that makes it.
pub struct Inductions {
    pub variable: Var,
    varying: FxHashMap<Var, (Induction, Binary, Operand, Operand)>,
}

impl Inductions {
    pub fn new(variable: Var) -> Inductions {
        Inductions { variable, varying: FxHashMap::default() }
    }

    /// Takes note of a variable that is assigned nowhere else.
    pub fn learn(&mut self, effects: &Effects, var: Var, value: &Rvalue) {
        if let Rvalue::Binary(op, a, b) = *value
            && !op.is_test()
            && let Some(induction) = self.of_operation(effects, op, a, b)
        {
            self.varying.insert(var, (induction, op, a, b));
        }
    }

    pub fn definition(&self, operand: Operand) -> Option<(Binary, Operand, Operand)> {
        self.varying.get(&operand.var()?).map(|&(_, op, a, b)| (op, a, b))
    }

    /// Whether it is the loop's variable plus something invariant.
    pub fn rises(&self, effects: &Effects, operand: Operand) -> bool {
        match self.definition(operand).map(|(op, a, b)| (op.family(), a, b)) {
            Some((Some((Binary::Add, ..)), invariant, varying)) if effects.keeps(invariant) => {
                self.rises(effects, varying)
            }
            Some((Some((Binary::Add | Binary::Subtract, ..)), varying, invariant))
                if effects.keeps(invariant) =>
            {
                self.rises(effects, varying)
            }
            _ => operand == self.variable.into(),
        }
    }

    /// Whether a test holds on every iteration if it holds on the first and the last.
    pub fn is_convex(&self, effects: &Effects, op: Binary, a: Operand, b: Operand) -> bool {
        let inductions = (self.of(effects, a), self.of(effects, b));
        match op {
            Binary::AddFits | Binary::SubtractFits | Binary::MultiplyFits => {
                self.of_operation(effects, op, a, b).is_some()
            }
            Binary::Below => matches!(inductions, (Some(_), Some(Induction::Invariant))),
            Binary::Less | Binary::LessOrEqual => {
                matches!(
                    inductions,
                    (Some(_), Some(Induction::Invariant)) | (Some(Induction::Invariant), Some(_))
                )
            }
            _ => false,
        }
    }

    /// Whether it changes by the same amount on every iteration.
    pub fn is_even(&self, effects: &Effects, operand: Operand) -> bool {
        matches!(self.of(effects, operand), Some(Induction::Invariant | Induction::Affine))
    }

    fn of(&self, effects: &Effects, operand: Operand) -> Option<Induction> {
        match operand.var() {
            Some(var) if var == self.variable => Some(Induction::Affine),
            _ if effects.keeps(operand) => Some(Induction::Invariant),
            var => self.varying.get(&var?).map(|&(induction, ..)| induction),
        }
    }

    /// The induction of a result, provided that it does not overflow.
    fn of_operation(&self, effects: &Effects, op: Binary, a: Operand, b: Operand) -> Option<Induction> {
        use Binary::*;
        use Induction::{Affine, Invariant, Monotonic};
        let op = op.family().map_or(op, |(exact, ..)| exact);
        match (op, self.of(effects, a)?, self.of(effects, b)?) {
            (Add | Subtract | Multiply, induction, Invariant)
            | (Add | Subtract | Multiply, Invariant, induction) => Some(induction),
            (Add | Subtract, Affine, Affine) => Some(Affine),
            (FloorDivide | UnsignedDivide, _, Invariant) if matches!(b, Operand::Int(1..)) => Some(Monotonic),
            (ShiftRight | Min | Max, _, Invariant) | (Min | Max, Invariant, _) => Some(Monotonic),
            _ => None,
        }
    }
}
