//! Loads and stores of vectors. Cranelift has no masks or gathers, so all but whole vectors go lane by lane.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, Value};
use spmd_ir::Method;
use spmd_ir::value::{Cell, Class};

use super::builder::{MEMORY, ins};
use super::{Clif, register};
use crate::machine::{LaneAccess, LaneSpacing, Pointer, TargetMachine};

impl Clif<'_> {
    pub(super) fn load_vector(&mut self, access: &LaneAccess<Value>) -> Value {
        let (ints, first) = (register(Class::Vector(access.lane.integer())), self.element(access.first));
        let mut vector;
        if access.method == Method::Contiguous {
            let cells = vector_of(access.cell.size());
            vector = match span(access, ints) {
                Some(word) => {
                    let bits = ins!(self.b, load(word, MEMORY, first, access.first.offset));
                    let low = ins!(self.b, scalar_to_vector(vector_of(word.bytes()), bits));
                    self.cast(low, cells)
                }
                None => ins!(
                    self.b,
                    load(register(Class::Vector(access.lane)), MEMORY, first, access.first.offset)
                ),
            };
            while self.b.type_of(vector).lane_count() > ints.lane_count() {
                vector = if access.cell.is_signed() {
                    ins!(self.b, swiden_low(vector))
                } else {
                    ins!(self.b, uwiden_low(vector))
                };
            }
        } else {
            let zero = ins!(self.b, iconst(ints.lane_type(), 0));
            vector = ins!(self.b, splat(ints, zero));
            for lane in 0..ints.lane_count() as u8 {
                vector = self.if_active(access, lane, &[vector], |this, at| {
                    let value = this.load(bits_of(access.cell), at);
                    let value = this.narrow(value, access.lane.size());
                    vec![ins!(this.b, insertlane(vector, value, lane))]
                })[0];
            }
        }
        self.cast(vector, register(Class::Vector(access.lane)))
    }

    pub(super) fn store_vector(&mut self, access: &LaneAccess<Value>, mut vector: Value) {
        let ints = register(Class::Vector(access.lane.integer()));
        if access.method == Method::Contiguous {
            if let Some(word) = span(access, ints) {
                let packed = self.pack(vector, access.cell.size(), access.lane.size());
                let words = self.cast(packed, vector_of(word.bytes()));
                vector = ins!(self.b, extractlane(words, 0));
            }
            let first = self.element(access.first);
            ins!(self.b, store(MEMORY, vector, first, access.first.offset));
            return;
        }
        let vector = self.cast(vector, ints);
        for lane in 0..ints.lane_count() as u8 {
            self.if_active(access, lane, &[], |this, at| {
                let value = this.integer_lane(vector, lane);
                this.store(bits_of(access.cell), at, value);
                Vec::new()
            });
        }
    }

    /// Runs `access_one` on the address of a lane unless the mask lacks it, and gives its values or else `others`.
    fn if_active(
        &mut self,
        access: &LaneAccess<Value>,
        lane: u8,
        others: &[Value],
        access_one: impl FnOnce(&mut Self, Pointer<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let (base, offset) = (self.element(access.first), access.first.offset);
        let at = match access.distance {
            LaneSpacing::Cells(cells) => Pointer {
                base,
                index: None,
                offset: offset + i32::from(lane) * cells * access.cell.size() as i32,
            },
            LaneSpacing::Bytes(bytes) => Pointer { base, index: Some((bytes, lane.into())), offset },
            LaneSpacing::Indexes(indexes, stride) => {
                Pointer { base, index: Some((self.integer_lane(indexes, lane), stride)), offset }
            }
        };
        let Some(mask) = access.mask else { return access_one(self, at) };
        let (is_active, join) = (ins!(self.b, extractlane(mask, lane)), self.b.new_block());
        self.b.leave_if(is_active, false, join, others);
        let values = access_one(self, at);
        self.b.jump(join, &values);
        self.b.enter(join, others)
    }

    fn integer_lane(&mut self, vector: Value, lane: u8) -> Value {
        let value = ins!(self.b, extractlane(vector, lane));
        if self.b.type_of(value) == I64 { value } else { ins!(self.b, sextend(I64, value)) }
    }
}

/// The integer that holds all the cells of an access, if they are narrower than their lanes.
fn span(access: &LaneAccess<Value>, ints: ir::Type) -> Option<ir::Type> {
    let bytes = access.cell.size() * ints.lane_count();
    (bytes < 16).then(|| vector_of(bytes).lane_type())
}

/// The vector of integers of this many bytes.
fn vector_of(bytes: u32) -> ir::Type {
    register(Class::Vector(spmd_ir::vector::Lane::of(Class::Int, bytes)))
}

/// The integer cell that moves the same bits.
fn bits_of(cell: Cell) -> Cell {
    match cell {
        Cell::F32 => Cell::U32,
        Cell::F64 => Cell::I64,
        _ => cell,
    }
}
