//! What both vectorisers need to know about a loop, and the test of how many turns they may take.

use rustc_hash::FxHashSet;

use super::dependence::{self, Condition};
use crate::passes::effects::{Census, Effects};
use crate::program::{For, Function, Statement};
use crate::value::{Address, Binary, Class, Operand, Value, Var};

const MAX_BODY: usize = 200;

/// What a vector saves on a division or a square root, beside the 1 that it saves on any other operation.
pub const SLOW_OPERATION: i32 = 6;

/// A loop without branches or checks, whose turns may be independent.
pub struct Plan<'a> {
    pub counted: &'a For,
    pub effects: Effects,
    /// The variables that one turn has to itself.
    pub private: FxHashSet<Var>,
    /// The float class that the vectors hold.
    pub scalar: Class,
    conditions: Vec<Condition>,
}

impl<'a> Plan<'a> {
    /// `whole` is the same loop, as a statement.
    pub fn new(
        function: &Function,
        census: &Census,
        counted: &'a For,
        whole: &mut Statement,
    ) -> Option<Plan<'a>> {
        if counted.body.len() > MAX_BODY || !matches!(counted.step, Operand::Int(1) | Operand::Var(_)) {
            return None;
        }
        let mut classes = FxHashSet::default();
        for statement in &counted.body {
            match *statement {
                Statement::Let(var, _) => drop(classes.insert(function.class(var))),
                Statement::Store(address, _) => drop(classes.insert(address.cell.class())),
                Statement::Poll(_) => {}
                _ => return None,
            }
        }
        let scalar = match [Class::Object, Class::F64, Class::F32].map(|class| classes.contains(&class)) {
            [false, true, _] => Class::F64,
            [false, false, true] => Class::F32,
            _ => return None,
        };
        let whole = std::slice::from_mut(whole);
        let private = census.local_to(whole).into_iter().filter(|&var| census.is_fixed(var)).collect();
        let effects = Effects::of(whole);
        let conditions = dependence::conditions(counted, &effects)?;
        Some(Plan { counted, effects, private, scalar, conditions })
    }

    pub fn walks(&self, address: &Address) -> bool {
        dependence::walks(self.counted, &self.effects, address)
    }

    /// Whether the loop is known to make fewer turns than this.
    pub fn is_shorter_than(&self, turns: i64) -> bool {
        matches!((self.counted.start, self.counted.end), (Operand::Int(start), Operand::Int(end)) if end.saturating_sub(start) < turns)
    }

    pub fn polls(&self) -> Vec<Statement> {
        self.counted
            .body
            .iter()
            .filter(|statement| matches!(statement, Statement::Poll(_)))
            .cloned()
            .collect()
    }

    /// Computes how many turns vectors of this many lanes can take, in groups of `width`, which is a power of two.
    pub fn turns_taken(
        &self,
        function: &mut Function,
        out: &mut Vec<Statement>,
        lanes: usize,
        width: i64,
    ) -> Operand {
        let For { start, end, step, .. } = *self.counted;
        let turns = function.compute(out, Value::TripCount(start, end, 1.into()));
        let mut is_safe = function.compute(out, Value::Binary(Binary::Equal, step, 1.into()));
        for condition in &self.conditions {
            let holds = condition.test(function, out, start, turns, lanes as i64);
            is_safe = function.compute(out, Value::Binary(Binary::And, is_safe, holds));
        }
        let whole_groups = function.compute(out, Value::Binary(Binary::And, turns, (-width).into()));
        function.compute(out, Value::Select(is_safe, whole_groups, 0.into()))
    }
}
