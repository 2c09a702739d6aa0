//! What both vectorisers need to know about a loop, and the test of how many iterations they may take.

use rustc_hash::FxHashSet;

use super::dependence::{self, Aliases, Independence};
use crate::build::{Builder, Emit};
use crate::passes::effects::{Effects, UseCounts};
use crate::program::{For, Function, Statement};
use crate::value::{Address, Binary, Class, Operand, Rvalue, Var};

const MAX_BODY: usize = 200;

/// What a vector saves on a division or a square root, beside the 1 that it saves on any other operation.
pub const SLOW_OPERATION: i32 = 6;

/// A loop without branches or checks, whose iterations may be independent.
pub struct Candidate<'a> {
    pub counted: &'a For,
    pub effects: Effects,
    /// The variables that one iteration has to itself.
    pub private: FxHashSet<Var>,
    /// The float class that the vectors hold.
    pub scalar: Class,
    conditions: Vec<Independence>,
}

impl<'a> Candidate<'a> {
    pub fn new(
        function: &Function,
        uses: &UseCounts,
        aliases: &Aliases,
        counted: &'a For,
    ) -> Option<Candidate<'a>> {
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
        let whole = &[Statement::For(Box::new(counted.clone()))];
        let private = uses.local_to(whole).into_iter().filter(|&var| uses.is_fixed(var)).collect();
        let effects = Effects::of(whole);
        let conditions = dependence::conditions(counted, &effects, aliases)?;
        Some(Candidate { counted, effects, private, scalar, conditions })
    }

    pub fn walks(&self, address: &Address) -> bool {
        dependence::walks(self.counted, &self.effects, address)
    }

    /// Whether the loop is known to make fewer iterations than this.
    pub fn is_shorter_than(&self, iterations: i64) -> bool {
        matches!((self.counted.start, self.counted.end), (Operand::Int(start), Operand::Int(end)) if end.saturating_sub(start) < iterations)
    }

    pub fn polls(&self) -> Vec<Statement> {
        self.counted
            .body
            .iter()
            .filter(|statement| matches!(statement, Statement::Poll(_)))
            .cloned()
            .collect()
    }

    /// Computes how many iterations vectors of this many lanes can take, in groups of `width`, which is a power of two.
    pub fn vector_iterations(&self, b: &mut Builder<'_>, lanes: usize, width: i64) -> Operand {
        let For { start, end, step, .. } = *self.counted;
        let iterations = b.compute(Rvalue::TripCount(start, end, 1.into()));
        let mut is_safe = b.binary(Binary::Equal, step, 1);
        for condition in &self.conditions {
            let holds = condition.test(b, start, iterations, lanes as i64);
            is_safe = b.binary(Binary::And, is_safe, holds);
        }
        let whole_groups = b.binary(Binary::And, iterations, -width);
        b.compute(Rvalue::Select(is_safe, whole_groups, 0.into()))
    }
}
