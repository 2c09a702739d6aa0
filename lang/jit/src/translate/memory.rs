//! Addresses, headers, and making an array unshared.

use std::mem::offset_of;

use spmd_abi::{ArrayHeader, Context, Object, Site};
use spmd_ir::program::Statement;
use spmd_ir::value::{Address, Binary, Cell, Operand, Space, Var};
use spmd_ir::vector::{Spacing, VectorAccess};

use super::Translator;
use crate::machine::{LaneAccess, LaneSpacing, Pointer, TargetMachine};

impl<M: TargetMachine> Translator<'_, M> {
    pub fn word(&mut self, base: M::Value, offset: usize) -> M::Value {
        self.m.load(Cell::I64, Pointer::at(base, offset))
    }

    pub fn set_word(&mut self, base: M::Value, offset: usize, value: M::Value) {
        self.m.store(Cell::I64, Pointer::at(base, offset), value);
    }

    pub(super) fn field(&mut self, object: Operand, offset: usize) -> M::Value {
        let object = self.operand(object);
        self.word(object, offset)
    }

    pub(super) fn context_word(&mut self, offset: usize) -> M::Value {
        let context = self.m.context();
        self.word(context, offset)
    }

    pub(super) fn globals(&mut self) -> M::Value {
        self.context_word(offset_of!(Context, globals))
    }

    /// The load acquires, so that the reads of a rank that has just let go come before this rank's writes.
    pub fn is_unshared(&mut self, object: M::Value) -> M::Value {
        const { assert!(offset_of!(Object, count) == 0) };
        let count = self.m.load_acquire(object);
        self.with_constant(Binary::Equal, count, 1)
    }

    pub(super) fn unshare(&mut self, var: Var, site: Site) {
        let (array, hook) = (self.variables.get(var), self.linked.hooks.unshare as *const ());
        let is_unshared = self.is_unshared(array);
        let own =
            self.rarely(is_unshared, false, &[array], |this| vec![this.m.call_rare_hook(hook, array, site)]);
        self.variables.set(var, own[0]);
    }

    pub(super) fn set_length(&mut self, var: Var, length: Operand) {
        let length = self.operand(length);
        self.set_word(self.variables.get(var), offset_of!(ArrayHeader, extents), length);
    }

    /// The base is added first, so that the back end hoists that sum and folds the rest into the access.
    pub(super) fn locate(&mut self, address: &Address) -> Pointer<M::Value> {
        let (mut base, offset) = match address.space {
            Space::Array => (self.operand(address.array), ArrayHeader::DATA as i32),
            Space::Window => (self.operand(address.array), 0),
            Space::Scratch => (self.scratch.expect("the function has scratch bytes"), 0),
            Space::Context => (self.m.context(), 0),
        };
        let mut parts = [address.base, address.index].into_iter().filter(|&part| part != Operand::Int(0));
        let index = parts.next_back().map(|index| (self.operand(index), address.stride));
        if let Some(part) = parts.next() {
            let part = self.operand(part);
            let bytes = self.with_constant(Binary::WrappingMultiply, part, address.stride.into());
            base = self.integer(Binary::WrappingAdd, base, bytes);
        }
        Pointer { base, index, offset: offset + address.offset }
    }

    /// The rows of an array of arrays lie anywhere, so the processor cannot guess where a loop over them goes next.
    pub(super) fn prefetch_next_row(&mut self, row: &Address) {
        const LINES: usize = 8;
        if (row.cell, row.space, row.base) != (Cell::Object, Space::Array, 0.into())
            || !(0..row.stride as i32).contains(&row.offset)
            || self.outer_counters.last() != Some(&row.index)
        {
            return;
        }
        let (index, length) =
            (self.operand(row.index), self.field(row.array, offset_of!(ArrayHeader, extents)));
        let (next, last) = (
            self.with_constant(Binary::WrappingAdd, index, 1),
            self.with_constant(Binary::WrappingAdd, length, -1),
        );
        let at =
            Pointer { index: Some((self.integer(Binary::Min, next, last), row.stride)), ..self.locate(row) };
        let next = self.m.load(Cell::Object, at);
        (0..LINES).for_each(|line| self.m.prefetch(Pointer::at(next, 64 * line)));
    }

    pub(super) fn store_vectors(&mut self, run: &[Statement]) {
        let translate = |statement: &Statement| match statement {
            Statement::StoreVector(access, value) => {
                (self.lane_access(access, *value, true), self.operand(*value))
            }
            _ => unreachable!("`{statement}` stores no vector"),
        };
        let stores: Vec<_> = run.iter().map(translate).collect();
        self.m.store_lanes(&stores);
    }

    pub(super) fn lane_access(
        &mut self,
        access: &VectorAccess,
        vector: Operand,
        is_store: bool,
    ) -> LaneAccess<M::Value> {
        let lane = self.function.class(vector).lane().expect("it is a vector");
        let distance = match (access.step(), access.spacing) {
            (Some(cells), _) => LaneSpacing::Cells(cells),
            (None, Spacing::Indexed(indexes)) => {
                LaneSpacing::Indexes(self.operand(indexes), access.first.stride)
            }
            (None, Spacing::Even(elements)) => {
                let elements = self.operand(elements);
                LaneSpacing::Bytes(self.with_constant(
                    Binary::WrappingMultiply,
                    elements,
                    access.first.stride.into(),
                ))
            }
        };
        let method =
            self.target.method(access, lane, is_store).expect("the vectoriser has asked for a method");
        let mask = access.mask.map(|mask| self.operand(mask));
        let (stride, size) = (access.first.stride as i32, access.first.cell.size() as i32);
        let before = access.first.offset.rem_euclid(stride) / size;
        LaneAccess {
            first: self.locate(&access.first),
            cell: access.first.cell,
            lane,
            method,
            distance,
            neighbours: [before, stride / size - before - 1],
            mask,
        }
    }
}
