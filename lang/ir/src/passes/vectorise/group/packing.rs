//! Keeps on the stack the vectors that a nest would put together lane by lane again and again.
//!
//! ```text
//! for c in 0..k { for d in 0..dims { … points[i, d] … } }        each `d` is fetched for the first `c` only
//! ```

use super::{GroupBuilder, Vectors};
use crate::build::Emit;
use crate::passes::effects::Effects;
use crate::program::{For, LoopRole, Statement};
use crate::value::{Address, Binary, Class, Operand, Rvalue, Var};
use crate::vector::{Lane, Spacing, VectorAccess};

/// For how many iterations of the inner loop the vectors are kept. Later ones share one more slot.
const SLOTS: i64 = 32;

/// No more loads are packed once they have this many bytes.
const MAX_BYTES: u32 = 12 << 10;

/// The share of iterations that are guessed to find their slot empty.
const MISSES: f32 = 0.1;

/// An open inner loop.
pub struct InnerLoop {
    effects: Effects,
    /// Its variable and its start, if it counts up by one.
    counter: Option<(Var, Operand)>,
    /// For each load that is packed for its length, how many slots are full. They start at 0.
    pub filled: Vec<Var>,
}

impl InnerLoop {
    pub fn new(statement: &Statement) -> InnerLoop {
        let counter = match statement {
            Statement::For(counted) if counted.step == 1.into() => Some((counted.variable, counted.start)),
            _ => None,
        };
        InnerLoop { effects: Effects::of(std::slice::from_ref(statement)), counter, filled: Vec::new() }
    }
}

impl GroupBuilder<'_, '_> {
    /// Gives `None` unless the load comes round again with each iteration of the loop around its own.
    pub(super) fn load_packed(
        &mut self,
        address: &Address,
        accesses: &[VectorAccess],
        lane: Lane,
    ) -> Option<Vectors> {
        let [.., outer, InnerLoop { counter: Some((counter, start)), .. }] = &self.loops[..] else {
            return None;
        };
        let (counter, start, bytes) = (Operand::Var(*counter), *start, self.analysed.target.bytes());
        let repeats = [address.array, address.base, address.index, start]
            .into_iter()
            .all(|part| part == counter || outer.effects.keeps(part));
        if !repeats || accesses[0].step() == Some(1) || self.is_divergent() || self.packed_bytes > MAX_BYTES {
            return None;
        }
        let (filled, outer) = (self.b.function.variable(Class::Int), self.loops.len() - 2);
        self.loops[outer].filled.push(filled);
        let [counter, start] = [counter, start].map(|scalar| self.read(scalar).operands()[0]);
        let done = self.binary(Binary::WrappingSubtract, counter, start);
        let slot = self.binary(Binary::Min, done, SLOTS);
        let cells = self.binary(
            Binary::WrappingMultiply,
            slot,
            accesses.len() as i64 * i64::from(bytes / lane.cell(true).size()),
        );
        let places: Vec<_> = (0..accesses.len() as u32)
            .map(|part| {
                let first = Address::scratch(lane.cell(true), self.packed_bytes + part * bytes, cells);
                Box::new(VectorAccess { first, spacing: Spacing::Even(1.into()), mask: None })
            })
            .collect();
        self.packed_bytes += (SLOTS as u32 + 1) * accesses.len() as u32 * bytes;
        self.b.function.scratch = self.b.function.scratch.max(self.packed_bytes);
        let (body, ()) = self.nested(|this| {
            for (access, place) in accesses.iter().zip(&places) {
                let vector = this.load_vector(*access, lane);
                this.emit(Statement::StoreVector(place.clone(), vector));
            }
            let is_next = this.binary(Binary::Equal, slot, filled);
            let more = this.binary(Binary::WrappingAdd, filled, is_next);
            let more = this.binary(Binary::Min, more, SLOTS);
            this.assign(&[filled], &[more]);
        });
        // It runs once if the slot is empty. As a loop, it can tell the cost model how seldom that is.
        let (variable, start) = (
            self.b.function.variable(Class::Int),
            self.compute(Rvalue::Binary(Binary::Less, slot, filled.into())),
        );
        let role = LoopRole::Generated(MISSES);
        self.emit(Statement::For(Box::new(For {
            variable,
            start,
            end: 1.into(),
            step: 1.into(),
            body,
            role,
        })));
        Some(places.into_iter().map(|place| self.load_vector(*place, lane)).collect())
    }
}
