//! What the IR adds for vectors: kinds of lane, and loads and stores of a cell for each.

use crate::value::{Address, Cell, Class, Operand};

/// What each lane of a vector holds. An integer has no sign: its operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// An `f32` in the low half of 64 bits, so that it has as many lanes as the wider values of its loop. The high
    /// half means nothing.
    F32In64,
}

/// One cell for each lane. A cell that is narrower than its lane is extended by a load, and cut by a store.
#[derive(Clone, Copy, Debug)]
pub struct VectorAccess {
    /// That of lane 0, before any index is added.
    pub first: Address,
    pub spacing: Spacing,
    /// The memory of a lane that the mask lacks is not touched.
    pub mask: Option<Operand>,
}

/// How far the cell of a lane is from the first, in elements of the array.
#[derive(Clone, Copy, Debug)]
pub enum Spacing {
    /// This scalar, times the number of the lane.
    Even(Operand),
    /// The lane's signed integer in this vector. Only a load may be indexed.
    Indexed(Operand),
}

impl Lane {
    /// For a scalar in a loop whose lanes have `size` bytes, which is no less than a float's own.
    pub fn of(class: Class, size: u32) -> Lane {
        match (class, size) {
            (Class::F64, _) => Lane::F64,
            (Class::F32, 4) => Lane::F32,
            (Class::F32, _) => Lane::F32In64,
            (_, 1) => Lane::I8,
            (_, 2) => Lane::I16,
            (_, 4) => Lane::I32,
            _ => Lane::I64,
        }
    }

    /// In bytes.
    pub fn size(self) -> u32 {
        match self {
            Lane::I8 => 1,
            Lane::I16 => 2,
            Lane::I32 | Lane::F32 => 4,
            Lane::I64 | Lane::F64 | Lane::F32In64 => 8,
        }
    }

    /// The integer of the same size.
    pub fn integer(self) -> Lane {
        Lane::of(Class::Int, self.size())
    }

    pub fn scalar(self) -> Class {
        match self {
            Lane::F64 => Class::F64,
            Lane::F32 | Lane::F32In64 => Class::F32,
            _ => Class::Int,
        }
    }

    /// The cell that holds what one lane does.
    pub fn cell(self, is_signed: bool) -> Cell {
        match (self, is_signed) {
            (Lane::I8, false) => Cell::U8,
            (Lane::I8, true) => Cell::I8,
            (Lane::I16, false) => Cell::U16,
            (Lane::I16, true) => Cell::I16,
            (Lane::I32, false) => Cell::U32,
            (Lane::I32, true) => Cell::I32,
            (Lane::I64, _) => Cell::I64,
            (Lane::F64, _) => Cell::F64,
            (Lane::F32 | Lane::F32In64, _) => Cell::F32,
        }
    }
}

impl VectorAccess {
    /// The distance between the cells of neighbouring lanes, in cells, if it is a known and small number.
    pub fn step(&self) -> Option<i32> {
        let Spacing::Even(Operand::Int(elements)) = self.spacing else { return None };
        let cells = elements.checked_mul((self.first.stride / self.first.cell.size()).into())?;
        i16::try_from(cells).ok().map(i32::from)
    }
}
