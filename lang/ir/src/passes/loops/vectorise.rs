//! Runs neighbouring turns of a float loop in the lanes of one of Cranelift's vectors, and unrolls the result.
//!
//! What a vector cannot do is done lane by lane, so this serves any machine and more loops than a kernel does.

use rustc_hash::{FxHashMap, FxHashSet};

use super::plan::{Plan, SLOW_OPERATION};
use crate::program::{For, Function, Statement};
use crate::value::{Address, Binary, Cell, Class, Operand, Unary, Value, Var};

/// The statements of a vector loop after unrolling: enough to hide the loop's own, few enough to compile quickly.
const UNROLLED_BODY: usize = 64;
const MAX_UNROLL: usize = 4;

/// Writes the code of one vector's worth of turns.
struct Group<'a> {
    plan: &'a Plan<'a>,
    cell: Cell,
    lanes: usize,
    function: &'a mut Function,
    out: &'a mut Vec<Statement>,
    /// How many turns come before this group in the unrolled body.
    first: usize,
    vectors: FxHashMap<Operand, Operand>,
    scalars: FxHashMap<(Operand, usize), Operand>,
    /// Scalar operations saved, less the moves between vectors and scalars that it took.
    gain: i32,
}

/// Appends the vector loop if it is possible and pays, and gives the turn at which it stops.
pub fn emit(plan: &Plan<'_>, function: &mut Function, out: &mut Vec<Statement>) -> Option<Operand> {
    let (cell, lanes) = if plan.scalar == Class::F64 { (Cell::F64x2, 2) } else { (Cell::F32x4, 4) };
    let unroll = (UNROLLED_BODY / plan.counted.body.len().max(1)).clamp(1, MAX_UNROLL);
    let width = lanes << unroll.ilog2();
    if plan.is_shorter_than(width as i64) {
        return None;
    }
    let (variable, mut body) = (function.variable(Class::Int), plan.polls());
    for first in (0..width).step_by(lanes) {
        let (vectors, scalars) = Default::default();
        Group { plan, cell, lanes, function, out: &mut body, first, vectors, scalars, gain: 0 }
            .emit(variable)?;
    }
    let (start, taken) = (plan.counted.start, plan.turns_taken(function, out, lanes, width as i64));
    let end = function.compute(out, Value::Binary(Binary::WrappingAdd, start, taken));
    out.push(Statement::For(Box::new(For { variable, start, end, step: (width as i64).into(), body })));
    Some(end)
}

impl Group<'_> {
    fn emit(mut self, variable: Var) -> Option<()> {
        let plan = self.plan;
        for lane in 0..self.lanes {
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
        for lane in 0..self.lanes {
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
            for lane in 0..self.lanes {
                let value = match value {
                    Value::Load(address) if plan.walks(&address) => {
                        Value::Load(self.turned(address, variable, lane))
                    }
                    _ => value.map(|operand| self.scalar(operand, lane)),
                };
                let result = self.compute(value);
                self.scalars.insert((var.into(), lane), result);
            }
            return;
        }
        self.gain += saving * (self.lanes as i32 - 1);
        let value = match value {
            Value::Load(address) => {
                Value::Load(Address { cell: self.cell, ..self.turned(address, variable, 0) })
            }
            _ => value.map(|operand| self.vector(operand)),
        };
        let result = self.compute(value);
        self.vectors.insert(var.into(), result);
    }

    fn store(&mut self, address: Address, value: Operand, variable: Var) {
        if self.is_contiguous(&address) {
            let address = Address { cell: self.cell, ..self.turned(address, variable, 0) };
            let vector = self.vector(value);
            self.gain += self.lanes as i32 - 1;
            return self.out.push(Statement::Store(address, vector));
        }
        for lane in 0..self.lanes {
            let scalar = self.scalar(value, lane);
            self.out.push(Statement::Store(self.turned(address, variable, lane), scalar));
        }
    }

    fn is_contiguous(&self, address: &Address) -> bool {
        let plan = self.plan;
        plan.walks(address)
            && address.cell.class() == plan.scalar
            && address.stride as usize * self.lanes == 16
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
        for lane in (1..self.lanes).filter(|_| first != operand) {
            let scalar = self.scalar(operand, lane);
            vector = self.compute(Value::WithLane(vector, lane as u8, scalar));
            self.gain -= 1;
        }
        self.vectors.insert(operand, vector);
        vector
    }
}
