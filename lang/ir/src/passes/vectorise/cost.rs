//! Guesses how long code takes, in the time that a processor needs to issue one simple operation.

use rustc_hash::FxHashMap;

use crate::program::{For, Function, LoopRole, Statement};
use crate::value::{Binary, Class, Operand, Rvalue, Unary, Var};
use crate::vector::{Spacing, VectorAccess};
use crate::{Method, Target};

/// The iterations of a loop whose bounds are not known.
const USUAL_ITERATIONS: f32 = 256.0;

/// The operations that a processor issues in a cycle.
const CYCLE: f32 = 4.0;

/// A branch on data, with its share of mispredictions.
const BRANCH: f32 = 3.0;

struct Estimator<'a> {
    function: &'a Function,
    target: Target,
    /// In the innermost loop at hand, how many cycles after the start of an iteration each variable that depends on
    /// the iteration before is ready.
    ready: FxHashMap<Var, f32>,
    /// The longest of those times for a variable that the next iteration waits for.
    recurrence: f32,
    carried: Vec<Var>,
}

pub fn of(body: &[Statement], function: &Function, target: Target) -> f32 {
    Estimator { function, target, ready: FxHashMap::default(), recurrence: 0.0, carried: Vec::new() }
        .body(body)
}

pub fn iterations(counted: &For) -> f32 {
    match (counted.role, counted.start, counted.end, counted.step) {
        (LoopRole::Fallback, ..) => 0.0,
        (LoopRole::Pieces, ..) => 1.0,
        (LoopRole::Generated(iterations), ..) => iterations,
        (_, Operand::Int(start), Operand::Int(end), Operand::Int(step)) => {
            ((end as f32 - start as f32) / step as f32).ceil().clamp(0.0, 4096.0)
        }
        _ => USUAL_ITERATIONS,
    }
}

impl Estimator<'_> {
    fn body(&mut self, body: &[Statement]) -> f32 {
        body.iter().map(|statement| self.statement(statement)).sum()
    }

    fn statement(&mut self, statement: &Statement) -> f32 {
        match statement {
            Statement::Let(var, value) => {
                let (cost, latency) = self.value(value, self.function.class(*var));
                let mut ready: Option<f32> = None;
                value.operands(|operand| {
                    if let Some(&time) = operand.var().and_then(|read| self.ready.get(&read)) {
                        ready = Some(ready.map_or(time, |other| other.max(time)));
                    }
                });
                if let Some(time) = ready {
                    self.ready.insert(*var, time + latency);
                    if self.carried.contains(var) {
                        self.recurrence = self.recurrence.max(time + latency);
                    }
                }
                cost
            }
            Statement::LoadVector(var, access) => self.access(access, (*var).into(), false),
            Statement::StoreVector(access, value) => self.access(access, *value, true),
            // The masked form of an access is only for the ends of its array.
            Statement::If(_, whole, masked) if is_masked_twin(whole, masked) => 1.0 + self.body(whole),
            Statement::If(_, then, otherwise) => match (self.body(then), self.body(otherwise)) {
                // A test that only leaves is well predicted, and one that only skips work is seldom taken.
                (0.0, 0.0) => 1.0,
                (work, 0.0) if work > 16.0 * BRANCH => 1.0 + 0.9 * work,
                (first, second) => BRANCH + 0.5 * (first + second),
            },
            Statement::Block(_, body) => self.body(body),
            Statement::For(counted) if iterations(counted) == 0.0 => 0.0,
            Statement::For(counted) => iterations(counted) * self.iteration(&counted.body),
            // Its last test is usually mispredicted.
            Statement::Loop(body) => USUAL_ITERATIONS * self.iteration(body) + 15.0 * CYCLE,
            Statement::Break(_) | Statement::Unreachable | Statement::Return(_) => 0.0,
            Statement::Store(..) => 2.0,
            _ => 1.0,
        }
    }

    fn iteration(&self, body: &[Statement]) -> f32 {
        let (mut assigned, mut read_first) =
            (rustc_hash::FxHashSet::default(), rustc_hash::FxHashSet::default());
        crate::visit::walk_variables(body, |var, usage| {
            if usage.changes() {
                assigned.insert(var);
            } else if !assigned.contains(&var) {
                read_first.insert(var);
            }
        });
        let carried: Vec<Var> = read_first.intersection(&assigned).copied().collect();
        let ready = carried.iter().map(|&var| (var, 0.0)).collect();
        let mut inner = Estimator { ready, recurrence: 0.0, carried, ..*self };
        (1.5 + inner.body(body)).max(CYCLE * inner.recurrence)
    }

    /// The cost of a value, and its latency in cycles.
    fn value(&self, value: &Rvalue, class: Class) -> (f32, f32) {
        let is_vector = matches!(class, Class::Vector(_));
        let width = if is_vector { 1.0 + self.target.bytes() as f32 / 64.0 } else { 1.0 };
        match *value {
            Rvalue::Copy(_) | Rvalue::Present(_) | Rvalue::LaneNumbers(_) => (0.0, 0.0),
            // Most are hoisted.
            Rvalue::Unary(Unary::Splat(_) | Unary::SplatMask(_), _) => (0.25, 0.0),
            _ if value.is_call() => (80.0, 40.0),
            Rvalue::Load(_) => (1.3, 0.0),
            Rvalue::Binary(Binary::FloatDivide, ..) => (16.0 * width, 13.0),
            Rvalue::Unary(Unary::Sqrt, _) => (30.0 * width, 20.0),
            Rvalue::Binary(op, _, Operand::Int(_)) if op.is_division() => (5.0, 7.0),
            Rvalue::Binary(op, ..) if op.is_division() => (24.0, 14.0),
            Rvalue::Binary(Binary::Multiply | Binary::WrappingMultiply, ..)
                if is_vector && !self.target.converts_i64() =>
            {
                (7.0, 8.0)
            }
            Rvalue::Binary(Binary::FloatMin | Binary::FloatMax, ..) => (4.0, 5.0),
            _ if matches!(class, Class::Int | Class::Mask(_)) => (0.8, 1.0),
            _ => (1.0 + 0.25 * (width - 1.0), 3.0),
        }
    }

    fn access(&self, access: &VectorAccess, value: Operand, is_store: bool) -> f32 {
        let lane = self.function.class(value).lane().expect("it is a vector");
        let lanes = self.target.lanes(lane) as f32;
        let each = match self.target.method(access, lane, is_store) {
            Some(Method::Contiguous) => 2.0,
            Some(Method::Permuted) => {
                (if access.mask.is_some() { 5.0 } else { 2.0 })
                    * access.step().map_or(1.0, |step| f32::from(step.unsigned_abs() as u8))
            }
            Some(Method::LaneByLane) if access.mask.is_none() => {
                lanes * if let Spacing::Indexed(_) = access.spacing { 2.8 } else { 1.8 }
            }
            _ => 9.0 * lanes,
        };
        if is_store { 1.5 * each } else { each }
    }
}

fn is_masked_twin(whole: &[Statement], masked: &[Statement]) -> bool {
    let first = |body: &[Statement]| match body.first()? {
        Statement::LoadVector(_, access) | Statement::StoreVector(access, _) => {
            Some((access.first, access.mask.is_some()))
        }
        _ => None,
    };
    first(whole).is_some_and(|(address, is_masked)| !is_masked && first(masked) == Some((address, true)))
}
