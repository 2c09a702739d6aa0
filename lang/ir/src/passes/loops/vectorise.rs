//! Runs neighbouring turns of a float loop in the lanes of a vector, and unrolls the result.
//!
//! No operation is reordered within a turn, and whatever is carried from turn to turn, such as a sum, is still
//! computed one turn after another. The results are therefore the same to the last bit. The loop as it was
//! takes the turns that are left over, or all of them if its accesses turn out to overlap.

use rustc_hash::{FxHashMap, FxHashSet};

use super::dependence::{self, walks};
use crate::passes::effects::{Census, Effects};
use crate::program::{For, Function, Statement};
use crate::value::{Address, Binary, Cell, Class, Operand, Unary, Value, Var};

const MAX_BODY: usize = 200;

/// The statements of a vector loop after unrolling: enough to hide the loop's own, few enough to compile quickly.
const UNROLLED_BODY: usize = 64;
const MAX_UNROLL: usize = 4;

/// What a division or a square root saves, beside the 1 of any other operation.
const SLOW_OPERATION: i32 = 6;

struct Plan<'a> {
    counted: &'a For,
    effects: Effects,
    /// The variables that one turn has to itself.
    private: FxHashSet<Var>,
    /// The float class that the vectors hold.
    scalar: Class,
    cell: Cell,
    lanes: usize,
}

/// Writes the code of one vector's worth of turns.
struct Group<'a> {
    plan: &'a Plan<'a>,
    function: &'a mut Function,
    out: &'a mut Vec<Statement>,
    /// How many turns come before this group in the unrolled body.
    first: usize,
    vectors: FxHashMap<Operand, Operand>,
    scalars: FxHashMap<(Operand, usize), Operand>,
    /// Scalar operations saved, less the moves between vectors and scalars that it took.
    gain: i32,
}

pub fn rewrite(function: &mut Function, census: &Census, counted: For, out: &mut Vec<Statement>) {
    let mut whole = Statement::For(Box::new(counted.clone()));
    if let Some(plan) = Plan::new(function, census, &counted, &mut whole)
        && let Some(rest) = plan.emit(function, out)
        && let Statement::For(remainder) = &mut whole
    {
        remainder.start = rest;
    }
    out.push(whole);
}

impl<'a> Plan<'a> {
    fn new(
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
        let (scalar, cell, lanes) =
            match [Class::Object, Class::F64, Class::F32].map(|class| classes.contains(&class)) {
                [false, true, _] => (Class::F64, Cell::F64x2, 2),
                [false, false, true] => (Class::F32, Cell::F32x4, 4),
                _ => return None,
            };
        let whole = std::slice::from_mut(whole);
        let private = census.local_to(whole).into_iter().filter(|&var| census.is_fixed(var)).collect();
        Some(Plan { counted, effects: Effects::of(whole), private, scalar, cell, lanes })
    }

    /// Appends the vector loop if it is possible and pays, and gives the turn at which it stops.
    fn emit(&self, function: &mut Function, out: &mut Vec<Statement>) -> Option<Operand> {
        let For { start, end, step, ref body, .. } = *self.counted;
        let conditions = dependence::conditions(self.counted, &self.effects)?;
        let unroll = (UNROLLED_BODY / body.len().max(1)).clamp(1, MAX_UNROLL);
        let width = (self.lanes << unroll.ilog2()) as i64;
        if matches!((start, end), (Operand::Int(start), Operand::Int(end)) if end.saturating_sub(start) < width)
        {
            return None;
        }
        let variable = function.variable(Class::Int);
        let mut unrolled: Vec<Statement> =
            body.iter().filter(|s| matches!(s, Statement::Poll(_))).cloned().collect();
        for first in (0..width as usize).step_by(self.lanes) {
            let (vectors, scalars) = Default::default();
            Group { plan: self, function, out: &mut unrolled, first, vectors, scalars, gain: 0 }
                .emit(variable)?;
        }
        let turns = function.compute(out, Value::TripCount(start, end, 1.into()));
        let mut is_safe = function.compute(out, Value::Binary(Binary::Equal, step, 1.into()));
        for condition in conditions {
            let holds = condition.test(function, out, start, turns, self.lanes as i64);
            is_safe = function.compute(out, Value::Binary(Binary::And, is_safe, holds));
        }
        let whole_vectors = function.compute(out, Value::Binary(Binary::And, turns, (-width).into()));
        let taken = function.compute(out, Value::Select(is_safe, whole_vectors, 0.into()));
        let end = function.compute(out, Value::Binary(Binary::WrappingAdd, start, taken));
        out.push(Statement::For(Box::new(For { variable, start, end, step: width.into(), body: unrolled })));
        Some(end)
    }
}

impl Group<'_> {
    fn emit(mut self, variable: Var) -> Option<()> {
        let plan = self.plan;
        for lane in 0..plan.lanes {
            let turn = self.compute(Value::Binary(
                Binary::Add,
                variable.into(),
                ((self.first + lane) as i64).into(),
            ));
            self.scalars.insert((plan.counted.variable.into(), lane), turn);
        }
        // What depends on an earlier turn waits until the rest has been done for all lanes.
        let (mut serial, mut waiting) = (Vec::new(), FxHashSet::default());
        for statement in &plan.counted.body {
            let is_ready = |operand: Operand| match operand.var() {
                Some(var) if plan.private.contains(&var) => !waiting.contains(&var),
                _ => plan.effects.changed.get(&operand.var().unwrap_or(variable)) != Some(&true),
            };
            match *statement {
                Statement::Let(var, value) if plan.private.contains(&var) && value.all_operands(is_ready) => {
                    self.parallel(var, value, variable);
                }
                Statement::Let(_, Value::Load(address)) if !plan.effects.leaves_alone(address.array) => {
                    return None;
                }
                Statement::Let(var, value) => {
                    waiting.insert(var);
                    serial.push((var, value));
                }
                Statement::Store(address, value) if is_ready(value) => self.store(address, value, variable),
                Statement::Poll(_) => {}
                _ => return None,
            }
        }
        for lane in 0..plan.lanes {
            for &(var, value) in &serial {
                let value = value.map(|operand| self.scalar(operand, lane));
                if plan.private.contains(&var) {
                    let result = self.compute(value);
                    self.scalars.insert((var.into(), lane), result);
                } else {
                    self.out.push(Statement::Let(var, value));
                }
            }
        }
        (self.gain > 0).then_some(())
    }

    fn parallel(&mut self, var: Var, value: Value, variable: Var) {
        let plan = self.plan;
        let saving = match value {
            _ if self.function.class(var) != plan.scalar => 0,
            Value::Load(address) => i32::from(self.is_contiguous(&address)),
            Value::Unary(Unary::Sqrt, _) | Value::Binary(Binary::FloatDivide, ..) => SLOW_OPERATION,
            Value::Unary(Unary::Negate | Unary::Abs, _) => 1,
            Value::Binary(op, ..) => {
                use Binary::{FloatAdd, FloatMax, FloatMin, FloatMultiply, FloatSubtract};
                i32::from(matches!(op, FloatAdd | FloatSubtract | FloatMultiply | FloatMin | FloatMax))
            }
            _ => 0,
        };
        if saving == 0 {
            for lane in 0..plan.lanes {
                let value = match value {
                    Value::Load(address) if walks(plan.counted, &plan.effects, &address) => {
                        Value::Load(self.turned(address, variable, lane))
                    }
                    _ => value.map(|operand| self.scalar(operand, lane)),
                };
                let result = self.compute(value);
                self.scalars.insert((var.into(), lane), result);
            }
            return;
        }
        self.gain += saving * (plan.lanes as i32 - 1);
        let value = match value {
            Value::Load(address) => {
                Value::Load(Address { cell: plan.cell, ..self.turned(address, variable, 0) })
            }
            _ => value.map(|operand| self.vector(operand)),
        };
        let result = self.compute(value);
        self.vectors.insert(var.into(), result);
    }

    fn store(&mut self, address: Address, value: Operand, variable: Var) {
        if self.is_contiguous(&address) {
            let address = Address { cell: self.plan.cell, ..self.turned(address, variable, 0) };
            let vector = self.vector(value);
            self.gain += self.plan.lanes as i32 - 1;
            return self.out.push(Statement::Store(address, vector));
        }
        for lane in 0..self.plan.lanes {
            let scalar = self.scalar(value, lane);
            self.out.push(Statement::Store(self.turned(address, variable, lane), scalar));
        }
    }

    fn is_contiguous(&self, address: &Address) -> bool {
        let plan = self.plan;
        walks(plan.counted, &plan.effects, address)
            && address.cell.class() == plan.scalar
            && address.stride as usize * plan.lanes == 16
    }

    /// Where a walking address is in one lane.
    fn turned(&self, address: Address, variable: Var, lane: usize) -> Address {
        let offset = address.offset + (self.first + lane) as i32 * address.stride as i32;
        Address { index: variable.into(), offset, ..address }
    }

    fn compute(&mut self, value: Value) -> Operand {
        self.function.compute(self.out, value)
    }

    fn scalar(&mut self, operand: Operand, lane: usize) -> Operand {
        if let Some(&scalar) = self.scalars.get(&(operand, lane)) {
            return scalar;
        }
        let Some(&vector) = self.vectors.get(&operand).filter(|_| !self.plan.effects.leaves_alone(operand))
        else {
            return operand;
        };
        self.gain -= i32::from(lane > 0);
        let scalar = self.compute(Value::Unary(Unary::Lane(lane as u8), vector));
        self.scalars.insert((operand, lane), scalar);
        scalar
    }

    fn vector(&mut self, operand: Operand) -> Operand {
        if let Some(&vector) = self.vectors.get(&operand) {
            return vector;
        }
        let first = self.scalar(operand, 0);
        let mut vector = self.compute(Value::Unary(Unary::Splat, first));
        for lane in (1..self.plan.lanes).filter(|_| first != operand) {
            let scalar = self.scalar(operand, lane);
            vector = self.compute(Value::WithLane(vector, lane as u8, scalar));
            self.gain -= 1;
        }
        self.vectors.insert(operand, vector);
        vector
    }
}
