//! The operands of the IR, and the computations on them that have no effect.

use cranelift_entity::entity_impl;

use crate::program::{Leaf, StaticId};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(u32);
entity_impl!(Var, "v");

/// What a variable holds. `bool`, `u8` and `i32` are widened to `Int`, so one analysis serves all integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Int,
    F64,
    F32,
    /// A counted pointer, which may be null.
    Object,
    F64x2,
    F32x4,
}

/// What a place in memory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    U8,
    I32,
    I64,
    F64,
    F32,
    Object,
    F64x2,
    F32x4,
}

/// Floats are kept as their bits, so that operands can be compared and hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Var(Var),
    Int(i64),
    F64(u64),
    F32(u32),
    Null,
    Static(StaticId),
}

/// The cell at `offset` bytes into element `base + index` of an array.
///
/// The two parts of the position are kept apart so that a loop can hoist the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// An array; or, if `in_window`, the address of a segment's elements, as an int.
    pub array: Operand,
    pub base: Operand,
    pub index: Operand,
    pub stride: u32,
    pub offset: i32,
    pub cell: Cell,
    /// Other ranks and other variables may write the cell, so no load of it is merged or moved.
    pub in_window: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rvalue {
    Copy(Operand),
    /// A copy of an object that is known not to be null only from here on, so that reads of its header stay
    /// below the test.
    Present(Operand),
    Unary(Unary, Operand),
    Binary(Binary, Operand, Operand),
    /// Not of objects.
    Select(Operand, Operand, Operand),
    /// How many iterations a loop over this start, end and step makes, as an unsigned number.
    TripCount(Operand, Operand, Operand),
    Load(Address),
    Extent(Operand, u8),
    IsUnshared(Operand),
    /// A segment's extent. A call may free its window, which changes the answer.
    SegmentExtent(Operand, u8),
    SegmentMemory(Operand),
    /// A leaf that a closure object has captured.
    Capture(Operand, Leaf),
    OpCode(Operand),
    Global(Leaf),
    Rank,
    World,
    /// A vector with one lane replaced.
    WithLane(Operand, u8, Operand),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Keeps the low 32 bits, as a signed number.
    WrapToI32,
    IntToF64,
    IntToF32,
    /// Toward zero.
    FloatToInt,
    Promote,
    Demote,
    /// The bits of an `F64`.
    Bits,
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Round,
    Exp,
    Log,
    Log2,
    Sin,
    Cos,
    Tan,
    Splat,
    Lane(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `Add`, `Subtract` and `Multiply` do not overflow wherever their result is used.
    Add,
    Subtract,
    Multiply,
    WrappingAdd,
    WrappingSubtract,
    WrappingMultiply,
    AddFits,
    SubtractFits,
    MultiplyFits,
    /// The divisor is not 0, and the quotient fits.
    FloorDivide,
    Remainder,
    /// As the last two, where neither operand is negative.
    UnsignedDivide,
    UnsignedRemainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    UnsignedShiftRight,
    Min,
    Max,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    /// Less, without sign: the test of an index. The right side is not negative.
    Below,
    FloatAdd,
    FloatSubtract,
    FloatMultiply,
    FloatDivide,
    FloatMin,
    FloatMax,
    FloatEqual,
    FloatNotEqual,
    FloatLess,
    FloatLessOrEqual,
    FloatFloorDivide,
    FloatRemainder,
    FloatPower,
    Atan2,
    Hypot,
}

impl Cell {
    pub fn class(self) -> Class {
        match self {
            Cell::U8 | Cell::I32 | Cell::I64 => Class::Int,
            Cell::F64 => Class::F64,
            Cell::F32 => Class::F32,
            Cell::Object => Class::Object,
            Cell::F64x2 => Class::F64x2,
            Cell::F32x4 => Class::F32x4,
        }
    }

    /// The value whose bits are all zero.
    pub fn zero(self) -> Operand {
        match self.class() {
            Class::Int => Operand::Int(0),
            Class::F64 | Class::F64x2 => Operand::F64(0),
            Class::F32 | Class::F32x4 => Operand::F32(0),
            Class::Object => Operand::Null,
        }
    }
}

impl Operand {
    pub fn f64(value: f64) -> Operand {
        Operand::F64(value.to_bits())
    }

    pub fn f32(value: f32) -> Operand {
        Operand::F32(value.to_bits())
    }

    pub fn var(self) -> Option<Var> {
        match self {
            Operand::Var(var) => Some(var),
            _ => None,
        }
    }
}

impl From<Var> for Operand {
    fn from(var: Var) -> Operand {
        Operand::Var(var)
    }
}

impl From<i64> for Operand {
    fn from(value: i64) -> Operand {
        Operand::Int(value)
    }
}

impl Binary {
    /// For arithmetic that can overflow, exact or wrapping: the exact op, the wrapping one, and their test.
    pub fn family(self) -> Option<(Binary, Binary, Binary)> {
        use Binary::*;
        match self {
            Add | WrappingAdd | AddFits => Some((Add, WrappingAdd, AddFits)),
            Subtract | WrappingSubtract | SubtractFits => Some((Subtract, WrappingSubtract, SubtractFits)),
            Multiply | WrappingMultiply | MultiplyFits => Some((Multiply, WrappingMultiply, MultiplyFits)),
            _ => None,
        }
    }

    /// Whether the result is 0 or 1.
    pub fn is_test(self) -> bool {
        use Binary::*;
        matches!(self, AddFits | SubtractFits | MultiplyFits | Equal | NotEqual | Less | LessOrEqual | Below)
            || matches!(self, FloatEqual | FloatNotEqual | FloatLess | FloatLessOrEqual)
    }

    pub fn is_division(self) -> bool {
        use Binary::*;
        matches!(self, FloorDivide | Remainder | UnsignedDivide | UnsignedRemainder)
    }
}

impl Rvalue {
    pub fn class(&self, class_of: impl Fn(Operand) -> Class) -> Class {
        match *self {
            Rvalue::Copy(a) | Rvalue::Present(a) | Rvalue::Select(_, a, _) | Rvalue::WithLane(a, ..) => {
                class_of(a)
            }
            Rvalue::Unary(op, a) => match (op, class_of(a)) {
                (Unary::WrapToI32 | Unary::FloatToInt | Unary::Bits, _) => Class::Int,
                (Unary::IntToF64 | Unary::Promote, _) | (Unary::Lane(_), Class::F64x2) => Class::F64,
                (Unary::IntToF32 | Unary::Demote | Unary::Lane(_), _) => Class::F32,
                (Unary::Splat, Class::F64) => Class::F64x2,
                (Unary::Splat, _) => Class::F32x4,
                (_, class) => class,
            },
            Rvalue::Binary(op, a, _) if !op.is_test() => class_of(a),
            Rvalue::Load(Address { cell, .. }) | Rvalue::Capture(_, Leaf { cell, .. }) => cell.class(),
            Rvalue::Global(leaf) => leaf.cell.class(),
            Rvalue::World => Class::Object,
            _ => Class::Int,
        }
    }

    pub fn operands_mut(&mut self, mut visit: impl FnMut(&mut Operand)) {
        match self {
            Rvalue::Global(_) | Rvalue::Rank | Rvalue::World => {}
            Rvalue::Copy(a)
            | Rvalue::Present(a)
            | Rvalue::Unary(_, a)
            | Rvalue::Extent(a, _)
            | Rvalue::IsUnshared(a)
            | Rvalue::SegmentExtent(a, _)
            | Rvalue::SegmentMemory(a)
            | Rvalue::Capture(a, _)
            | Rvalue::OpCode(a) => visit(a),
            Rvalue::Binary(_, a, b) | Rvalue::WithLane(a, _, b) => [a, b].into_iter().for_each(visit),
            Rvalue::Select(a, b, c)
            | Rvalue::TripCount(a, b, c)
            | Rvalue::Load(Address { array: a, base: b, index: c, .. }) => {
                [a, b, c].into_iter().for_each(visit)
            }
        }
    }

    pub fn operands(mut self, mut visit: impl FnMut(Operand)) {
        self.operands_mut(|operand| visit(*operand));
    }

    pub fn map(mut self, mut replace: impl FnMut(Operand) -> Operand) -> Rvalue {
        self.operands_mut(|operand| *operand = replace(*operand));
        self
    }

    pub fn all_operands(self, mut test: impl FnMut(Operand) -> bool) -> bool {
        let mut all = true;
        self.operands(|operand| all &= test(operand));
        all
    }

    /// Whether it can be computed before the checks and tests that precede it.
    pub fn is_speculable(&self) -> bool {
        match *self {
            Rvalue::Load(_) | Rvalue::Present(_) | Rvalue::IsUnshared(_) => false,
            Rvalue::Binary(op, _, divisor) if op.is_division() => matches!(divisor, Operand::Int(1..)),
            // A step that is yet to be checked may be 0.
            Rvalue::TripCount(_, _, step) => matches!(step, Operand::Int(1..)),
            _ => true,
        }
    }
}
