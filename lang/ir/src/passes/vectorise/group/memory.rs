//! The loads and stores of a group. A store waits for the checks that follow it, and for the loads of later lanes.
//!
//! Where masks are slow, adjacent cells that all lie inside their array are loaded whole, and stored whole with the old
//! values in the idle lanes. No other rank can see an array that is being written.

use super::{GroupBuilder, Lanes, Vectors};
use crate::build::Emit;
use crate::passes::vectorise::shape::Uniformity;
use crate::passes::vectorise::{Attempt, Setback};
use crate::program::Statement;
use crate::value::{Address, Binary, Cell, Class, Operand, Rvalue, Var};
use crate::vector::{Lane, Spacing, VectorAccess};
use crate::visit;
use crate::{Method, Obstacle};

/// An offset in bytes that still fits an instruction.
const MAX_OFFSET: i64 = 1 << 28;

pub struct PendingStore {
    /// As the body has it.
    source: Address,
    parts: Vec<(VectorAccess, Operand)>,
    /// Whether it can do without its masks.
    is_inside: Operand,
}

impl GroupBuilder<'_, '_> {
    pub(super) fn load(&mut self, address: &Address) -> Attempt<Lanes> {
        if self.waits_for_store(address) {
            self.settle()?;
        }
        // A lane that has failed may have taken any branch, with any index.
        let shape = self.analysed.shapes.of_address(address);
        if self.is_divergent() || shape == Uniformity::Varying {
            self.bail_if_failed()?;
        }
        let array = self.array(address)?;
        if shape == Uniformity::Uniform {
            let [base, index] = [address.base, address.index].map(|part| self.read(part).operands()[0]);
            return Ok(Lanes::Uniform(self.compute(Rvalue::Load(Address {
                array,
                base,
                index,
                ..*address
            }))));
        }
        let lane = Lane::of(address.cell.class(), self.frame.lane_size);
        let (accesses, is_inside) = self.accesses(address, false)?;
        if is_inside != 0.into() {
            return Ok(Lanes::Vector(self.load_whole(&accesses, lane, is_inside)));
        }
        let packed = self.load_packed(address, &accesses, lane);
        Ok(Lanes::Vector(
            packed.unwrap_or_else(|| {
                accesses.into_iter().map(|access| self.load_vector(access, lane)).collect()
            }),
        ))
    }

    fn load_whole(&mut self, accesses: &[VectorAccess], lane: Lane, is_inside: Operand) -> Vectors {
        let parts: Vec<Var> =
            accesses.iter().map(|_| self.b.function.variable(Class::Vector(lane))).collect();
        self.either(is_inside, |this, is_whole| {
            for (&part, &access) in parts.iter().zip(accesses) {
                let mask = if is_whole { None } else { access.mask };
                let loaded = this.load_vector(VectorAccess { mask, ..access }, lane);
                this.assign(&[part], &[loaded]);
            }
        });
        parts.into_iter().map(Operand::Var).collect()
    }

    /// Emits code for each answer that a condition may have.
    fn either(&mut self, condition: Operand, mut write: impl FnMut(&mut Self, bool)) {
        if let Operand::Int(answer) = condition {
            return write(self, answer != 0);
        }
        let [then, otherwise] = [true, false].map(|answer| self.nested(|this| write(this, answer)).0);
        self.emit(Statement::If(condition, then, otherwise));
    }

    pub(super) fn load_vector(&mut self, access: VectorAccess, lane: Lane) -> Operand {
        let var = self.b.function.computed_at(Class::Vector(lane), self.b.function.origin);
        self.emit(Statement::LoadVector(var, Box::new(access)));
        var.into()
    }

    pub(super) fn store(&mut self, address: &Address, value: Operand) -> Attempt<()> {
        let array = address.array.var().expect("only a variable is written");
        let (accesses, is_inside) = self.accesses(address, true).map_err(|setback| match setback {
            Setback::Final(obstacle) => Setback::Serial(array, obstacle),
            other => other,
        })?;
        let values = self.vector(value)?;
        self.pending.push(PendingStore {
            source: *address,
            parts: accesses.into_iter().zip(values).collect(),
            is_inside,
        });
        Ok(())
    }

    /// Bails out if a check has failed, and then makes the stores that wait, but for those that are held over.
    pub(super) fn settle(&mut self) -> Attempt<()> {
        self.bail_if_failed()?;
        for store in self.pending.split_off(self.held_over) {
            self.is_committed = true;
            self.either(store.is_inside, |this, is_whole| {
                for &(mut access, mut value) in &store.parts {
                    if let Some(mask) = access.mask.take_if(|_| is_whole) {
                        let old = this
                            .load_vector(access, Lane::of(access.first.cell.class(), this.frame.lane_size));
                        value = this.select(mask, value, old);
                    }
                    this.emit(Statement::StoreVector(Box::new(access), value));
                }
            });
        }
        Ok(())
    }

    /// Prepares for statements that the vector code may skip or repeat. Stores go on waiting only if those statements
    /// cannot tell.
    pub(super) fn before_branching(&mut self, body: &[Statement]) -> Attempt<()> {
        let needs_stores = |statement: &Statement| {
            statement.access().is_some_and(|(address, is_store)| is_store || self.waits_for_store(address))
        };
        let is_needed =
            !self.pending.is_empty() && (visit::any(body, &needs_stores) || visit::any_leaves(body));
        if is_needed { self.settle() } else { self.bail_if_failed() }
    }

    fn waits_for_store(&self, address: &Address) -> bool {
        let is_stable = |part: Operand| part.var().is_none_or(|var| !self.joined.contains_key(&var));
        self.pending.iter().any(|PendingStore { source, .. }| {
            let is_other_field = (source.offset - address.offset) % source.stride as i32 != 0;
            let is_apart = is_other_field
                || (source.is_apart_from(address) && is_stable(source.base) && is_stable(source.index));
            source.array == address.array && !is_apart
        })
    }

    fn array(&mut self, address: &Address) -> Attempt<Operand> {
        match self.read(address.array) {
            Lanes::Uniform(array)
                if address.cell != Cell::Object
                    || self.analysed.shapes.of_address(address) == Uniformity::Uniform =>
            {
                Ok(array)
            }
            _ => Err(Setback::Final(Obstacle::Objects)),
        }
    }

    /// One for each part, and the condition on which they had better do without their masks.
    fn accesses(&mut self, address: &Address, is_store: bool) -> Attempt<(Vec<VectorAccess>, Operand)> {
        let array = self.array(address)?;
        let (mut scalars, mut stride, mut indexes) = ([Operand::Int(0); 2], Operand::Int(0), None::<Vectors>);
        let is_indexed = self.analysed.shapes.of_address(address) == Uniformity::Varying;
        if is_indexed && self.frame.lane_size < 8 {
            return Err(Setback::TooNarrow);
        }
        for (scalar, part) in scalars.iter_mut().zip([address.base, address.index]) {
            if is_indexed && self.analysed.shapes.of_operand(part) != Uniformity::Uniform {
                let vector = self.vector(part)?;
                indexes = Some(
                    indexes.map_or(vector.clone(), |others| self.zip(Binary::WrappingAdd, &others, &vector)),
                );
            } else {
                let (first, own_stride) = self.first_and_stride(part);
                (*scalar, stride) = (first, self.folded(Binary::WrappingAdd, stride, own_stride));
            }
        }
        let first = Address { array, base: scalars[0], index: scalars[1], ..*address };
        let masks = (!self.activity.is_full).then(|| self.copies(&self.active.clone()));
        let accesses: Vec<_> = (0..self.frame.vectors)
            .map(|part| {
                let (first, spacing) = match &indexes {
                    Some(indexes) => (first, Spacing::Indexed(indexes[part])),
                    None => (self.advanced(first, stride, part as i64 * self.lanes()), Spacing::Even(stride)),
                };
                VectorAccess { first, spacing, mask: masks.as_ref().map(|masks| masks[part]) }
            })
            .collect();
        let lane = Lane::of(address.cell.class(), self.frame.lane_size);
        let target = self.analysed.target;
        let method = target.method(&accesses[0], lane, is_store);
        let is_quick = target.has_cheap_masks() || (method == Some(Method::Contiguous) && !is_store);
        let is_inside = match masks.is_some() && accesses[0].step() == Some(1) && !is_quick {
            true => self.lies_inside(first),
            false => 0.into(),
        };
        match method {
            Some(_) => Ok((accesses, is_inside)),
            None if is_inside == 0.into() || self.is_committed => Err(Setback::Final(Obstacle::Irregular)),
            None => self.require_scalar(Rvalue::Copy(is_inside)).map(|()| (accesses, 1.into())),
        }
    }

    /// Whether an array has an element for each lane, from this one on.
    fn lies_inside(&mut self, first: Address) -> Operand {
        let count = self.element_count(first.array);
        let starts = self.binary(Binary::Add, count, 1 - self.frame.vectors as i64 * self.lanes());
        let (starts, position) = (self.binary(Binary::Max, starts, 0), self.position(&first));
        self.binary(Binary::Below, position, starts)
    }

    /// The address of the lane that is `lanes` after the first.
    fn advanced(&mut self, first: Address, stride: Operand, lanes: i64) -> Address {
        let distance =
            if lanes == 0 { 0.into() } else { self.folded(Binary::WrappingMultiply, stride, lanes.into()) };
        match distance.int().and_then(|distance| distance.checked_mul(first.stride.into())) {
            Some(bytes) if bytes.unsigned_abs() < MAX_OFFSET as u64 => {
                Address { offset: first.offset + bytes as i32, ..first }
            }
            _ => Address { base: self.binary(Binary::WrappingAdd, first.base, distance), ..first },
        }
    }
}
