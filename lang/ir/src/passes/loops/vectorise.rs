//! Runs neighbouring iterations of a float loop in the lanes of one of Cranelift's vectors, and unrolls the result.
//!
//! What a vector cannot do is done lane by lane, so this serves any machine and more loops than a kernel does.

use rustc_hash::{FxHashMap, FxHashSet};

use super::candidate::{Candidate, SLOW_OPERATION};
use crate::build::{Builder, Emit};
use crate::program::{For, Statement};
use crate::value::{Address, Binary, Cell, Class, Operand, Rvalue, Unary, Var};

/// The statements of a vector loop after unrolling: enough to hide the loop's own, few enough to compile quickly.
const UNROLLED_BODY: usize = 64;
const MAX_UNROLL: usize = 4;

/// Writes the code of one vector's worth of iterations.
struct LaneGroup<'a, 'f> {
    candidate: &'a Candidate<'a>,
    cell: Cell,
    lanes: usize,
    b: &'a mut Builder<'f>,
    /// How many iterations come before this group in the unrolled body.
    first: usize,
    vectors: FxHashMap<Operand, Operand>,
    scalars: FxHashMap<(Operand, usize), Operand>,
    /// Scalar operations saved, less the moves between vectors and scalars that it took.
    gain: i32,
}

/// Appends the vector loop if it is possible and pays, and gives the iteration at which it stops.
pub fn emit(candidate: &Candidate<'_>, b: &mut Builder<'_>) -> Option<Operand> {
    let (cell, lanes) = if candidate.scalar == Class::F64 { (Cell::F64x2, 2) } else { (Cell::F32x4, 4) };
    let unroll = (UNROLLED_BODY / candidate.counted.body.len().max(1)).clamp(1, MAX_UNROLL);
    let width = lanes << unroll.ilog2();
    if candidate.is_shorter_than(width as i64) {
        return None;
    }
    let variable = b.function.variable(Class::Int);
    let (body, pays) = b.nested(|b| {
        b.body = candidate.polls();
        (0..width).step_by(lanes).try_for_each(|first| {
            let (vectors, scalars) = Default::default();
            LaneGroup { candidate, cell, lanes, b, first, vectors, scalars, gain: 0 }.emit(variable)
        })
    });
    pays?;
    let (start, taken) = (candidate.counted.start, candidate.vector_iterations(b, lanes, width as i64));
    let end = b.binary(Binary::WrappingAdd, start, taken);
    b.emit(Statement::For(Box::new(For { variable, start, end, step: (width as i64).into(), body })));
    Some(end)
}

impl LaneGroup<'_, '_> {
    fn emit(mut self, variable: Var) -> Option<()> {
        let candidate = self.candidate;
        for lane in 0..self.lanes {
            let iteration = self.b.compute(Rvalue::Binary(
                Binary::Add,
                variable.into(),
                ((self.first + lane) as i64).into(),
            ));
            self.scalars.insert((candidate.counted.variable.into(), lane), iteration);
        }
        // What depends on an earlier iteration waits until the rest has been done for all lanes.
        let (mut serial, mut waiting) = (Vec::new(), FxHashSet::default());
        for statement in &candidate.counted.body {
            let is_ready = |operand: Operand| match operand.var() {
                Some(var) if candidate.private.contains(&var) => !waiting.contains(&var),
                _ => candidate.effects.changed.get(&operand.var().unwrap_or(variable)) != Some(&true),
            };
            match *statement {
                Statement::Let(var, value)
                    if candidate.private.contains(&var) && value.all_operands(is_ready) =>
                {
                    self.parallel(var, value, variable);
                }
                Statement::Let(_, Rvalue::Load(address)) if !candidate.effects.keeps(address.array) => {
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
                if candidate.private.contains(&var) {
                    let result = self.b.compute(value);
                    self.scalars.insert((var.into(), lane), result);
                } else {
                    self.b.emit(Statement::Let(var, value));
                }
            }
        }
        (self.gain > 0).then_some(())
    }

    fn parallel(&mut self, var: Var, value: Rvalue, variable: Var) {
        let candidate = self.candidate;
        let saving = match value {
            _ if self.b.function.class(var) != candidate.scalar => 0,
            Rvalue::Load(address) => i32::from(self.is_contiguous(&address)),
            Rvalue::Unary(Unary::Sqrt, _) | Rvalue::Binary(Binary::FloatDivide, ..) => SLOW_OPERATION,
            Rvalue::Unary(Unary::Negate | Unary::Abs, _) => 1,
            Rvalue::Binary(op, ..) => {
                use Binary::{FloatAdd, FloatMax, FloatMin, FloatMultiply, FloatSubtract};
                i32::from(matches!(op, FloatAdd | FloatSubtract | FloatMultiply | FloatMin | FloatMax))
            }
            _ => 0,
        };
        if saving == 0 {
            for lane in 0..self.lanes {
                let value = match value {
                    Rvalue::Load(address) if candidate.walks(&address) => {
                        Rvalue::Load(self.in_lane(address, variable, lane))
                    }
                    _ => value.map(|operand| self.scalar(operand, lane)),
                };
                let result = self.b.compute(value);
                self.scalars.insert((var.into(), lane), result);
            }
            return;
        }
        self.gain += saving * (self.lanes as i32 - 1);
        let value = match value {
            Rvalue::Load(address) => {
                Rvalue::Load(Address { cell: self.cell, ..self.in_lane(address, variable, 0) })
            }
            _ => value.map(|operand| self.vector(operand)),
        };
        let result = self.b.compute(value);
        self.vectors.insert(var.into(), result);
    }

    fn store(&mut self, address: Address, value: Operand, variable: Var) {
        if self.is_contiguous(&address) {
            let address = Address { cell: self.cell, ..self.in_lane(address, variable, 0) };
            let vector = self.vector(value);
            self.gain += self.lanes as i32 - 1;
            return self.b.emit(Statement::Store(address, vector));
        }
        for lane in 0..self.lanes {
            let scalar = self.scalar(value, lane);
            self.b.emit(Statement::Store(self.in_lane(address, variable, lane), scalar));
        }
    }

    fn is_contiguous(&self, address: &Address) -> bool {
        let candidate = self.candidate;
        candidate.walks(address)
            && address.cell.class() == candidate.scalar
            && address.stride as usize * self.lanes == 16
    }

    /// Where a walking address is in one lane.
    fn in_lane(&self, address: Address, variable: Var, lane: usize) -> Address {
        let offset = address.offset + (self.first + lane) as i32 * address.stride as i32;
        Address { index: variable.into(), offset, ..address }
    }

    fn scalar(&mut self, operand: Operand, lane: usize) -> Operand {
        if let Some(&scalar) = self.scalars.get(&(operand, lane)) {
            return scalar;
        }
        let Some(&vector) = self.vectors.get(&operand) else { return operand };
        if self.candidate.effects.keeps(operand) {
            return operand;
        }
        self.gain -= i32::from(lane > 0);
        let scalar = self.b.compute(Rvalue::Unary(Unary::Lane(lane as u8), vector));
        self.scalars.insert((operand, lane), scalar);
        scalar
    }

    fn vector(&mut self, operand: Operand) -> Operand {
        if let Some(&vector) = self.vectors.get(&operand) {
            return vector;
        }
        let first = self.scalar(operand, 0);
        let mut vector = self.b.compute(Rvalue::Unary(Unary::Splat, first));
        let distinct = if first == operand { 1 } else { self.lanes };
        for lane in 1..distinct {
            let scalar = self.scalar(operand, lane);
            vector = self.b.compute(Rvalue::WithLane(vector, lane as u8, scalar));
            self.gain -= 1;
        }
        self.vectors.insert(operand, vector);
        vector
    }
}
