//! The operands of the IR, and the computations on them that have no effect.

use cranelift_entity::entity_impl;

use crate::program::{Leaf, StaticId};
use crate::vector::Lane;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(u32);
entity_impl!(Var, "v");

/// What a variable holds. `bool` and the compact integers are widened to `Int`, so one analysis serves all integers.
/// A `u64` is the `Int` with the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Int,
    F64,
    F32,
    /// A counted pointer, which may be null.
    Object,
    /// As many lanes as fill one of the target's registers.
    Vector(Lane),
    /// A flag for each lane of a vector of these integers.
    Mask(Lane),
}

/// What a place in memory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    I64,
    F64,
    F32,
    Object,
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
    /// An array; in a window, the address of the segment's elements, as an int; elsewhere 0.
    pub array: Operand,
    pub base: Operand,
    pub index: Operand,
    pub stride: u32,
    pub offset: i32,
    pub cell: Cell,
    pub space: Space,
}

/// Where a cell lies. Only in an array does one variable own it, so no other load is merged or moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Array,
    Window,
    /// The function's own bytes on the stack.
    Scratch,
    /// The rank's [`Context`](spmd_abi::Context).
    Context,
}

/// Operations on numbers also take vectors of them, lane by lane, and a test then gives a mask.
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
    /// How many elements an array has room for.
    Capacity(Operand),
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
    /// `a * b + c`, rounded once.
    MultiplyAdd(Operand, Operand, Operand),
    /// The vector 0, 1, 2, …
    LaneNumbers(Lane),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Keeps the low bits of an integer, as a store and a load of the cell would.
    Wrap(Cell),
    /// Whether an integer is one that the cell can hold.
    Fits(Cell),
    /// `(2⁶⁴ - 1) / x`, without sign, or anything if `x` is 0.
    Reciprocal,
    IntToF64,
    IntToF32,
    /// Toward zero. Wherever the result is used, it fits the cell.
    FloatToInt(Cell),
    Promote,
    Demote,
    /// The bits of an `F64`.
    Bits,
    F64FromBits,
    /// The bits of an `F32`, as an `i32`.
    F32Bits,
    F32FromBits,
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Round,
    Truncate,
    Exp,
    Log,
    Sin,
    Cos,
    Tanh,
    Libm(spmd_abi::Libm),
    /// A scalar in every lane. An integer is cut to the lane's width.
    Splat(Lane),
    /// All lanes if a scalar is not 0, and otherwise none.
    SplatMask(Lane),
    /// Of a mask.
    Not,
    /// Whether a mask has any lane.
    Any,
    /// How many lanes a mask has.
    Count,
    /// A vector of `I64` whose lanes add up to what these unsigned ones do.
    SumToI64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `Add`, `Subtract` and `Multiply` do not overflow wherever their result is used.
    Add,
    Subtract,
    Multiply,
    /// As `Add`, for the count of what a filter has kept. Its array has room for an element for each iteration that is
    /// left, and what lies beyond the count means nothing.
    Advance,
    WrappingAdd,
    WrappingSubtract,
    WrappingMultiply,
    /// The upper half of the unsigned product.
    MultiplyHigh,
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
    /// `a & !b`, of masks.
    AndNot,
    /// In a shift of a vector, the count may be a scalar.
    ShiftLeft,
    ShiftRight,
    UnsignedShiftRight,
    Min,
    Max,
    UnsignedMin,
    UnsignedMax,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    /// Less, without sign: the test of an index. Among scalars, the right side is not negative.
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
    /// The last lane of the first vector, and then the lanes of the second but for its last.
    Splice,
    /// The lanes of a vector that a mask has, side by side from the first.
    Compress,
}

impl Class {
    pub fn lane(self) -> Option<Lane> {
        match self {
            Class::Vector(lane) | Class::Mask(lane) => Some(lane),
            _ => None,
        }
    }
}

impl Cell {
    pub fn class(self) -> Class {
        match self {
            Cell::F64 => Class::F64,
            Cell::F32 => Class::F32,
            Cell::Object => Class::Object,
            _ => Class::Int,
        }
    }

    /// In bytes.
    pub fn size(self) -> u32 {
        match self {
            Cell::U8 | Cell::I8 => 1,
            Cell::U16 | Cell::I16 => 2,
            Cell::U32 | Cell::I32 | Cell::F32 => 4,
            Cell::I64 | Cell::F64 | Cell::Object => 8,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Cell::I8 | Cell::I16 | Cell::I32 | Cell::I64)
    }

    /// The value whose bits are all zero.
    pub fn zero(self) -> Operand {
        Operand::zero(self.class())
    }
}

impl Address {
    /// Cell `index` of those that start at `offset` in the function's scratch bytes.
    pub fn scratch(cell: Cell, offset: u32, index: Operand) -> Address {
        let zero = Operand::Int(0);
        Address {
            array: zero,
            base: zero,
            index,
            stride: cell.size(),
            offset: offset as i32,
            cell,
            space: Space::Scratch,
        }
    }

    /// Whether two cells of one array cannot be the same, whatever their operands hold.
    pub fn is_apart_from(&self, other: &Address) -> bool {
        (self.offset - other.offset) % self.stride as i32 != 0
            || ((self.base, self.index) == (other.base, other.index) && self.offset != other.offset)
    }
}

impl Operand {
    pub fn f64(value: f64) -> Operand {
        Operand::F64(value.to_bits())
    }

    pub fn f32(value: f32) -> Operand {
        Operand::F32(value.to_bits())
    }

    /// The scalar whose bits are all zero.
    pub fn zero(class: Class) -> Operand {
        match class {
            Class::F64 => Operand::F64(0),
            Class::F32 => Operand::F32(0),
            Class::Object => Operand::Null,
            _ => Operand::Int(0),
        }
    }

    pub fn int(self) -> Option<i64> {
        match self {
            Operand::Int(value) => Some(value),
            _ => None,
        }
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
            Add | Advance | WrappingAdd | AddFits => Some((Add, WrappingAdd, AddFits)),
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

impl Unary {
    pub fn class(self, operand: Class) -> Class {
        use Class::{F32, F64, Int, Mask, Vector};
        match (self, operand) {
            (Unary::Splat(lane), _) => Vector(lane),
            (Unary::SplatMask(lane), _) => Mask(lane),
            (Unary::SumToI64, _) => Vector(Lane::I64),
            (Unary::FloatToInt(_) | Unary::Bits | Unary::F32Bits, Vector(lane)) => Vector(lane.integer()),
            (Unary::IntToF64 | Unary::Promote | Unary::F64FromBits, Vector(_)) => Vector(Lane::F64),
            (Unary::IntToF32 | Unary::Demote | Unary::F32FromBits, Vector(lane)) => {
                Vector(Lane::of(F32, lane.size()))
            }
            (Unary::FloatToInt(_) | Unary::Bits | Unary::F32Bits | Unary::Any | Unary::Count, _) => Int,
            (Unary::IntToF64 | Unary::Promote | Unary::F64FromBits, _) => F64,
            (Unary::IntToF32 | Unary::Demote | Unary::F32FromBits, _) => F32,
            _ => operand,
        }
    }
}

impl Binary {
    /// That of the result, given the left operand's.
    pub fn class(self, left: Class) -> Class {
        match left {
            _ if !self.is_test() => left,
            Class::Vector(lane) => Class::Mask(lane.integer()),
            _ => Class::Int,
        }
    }
}

impl Rvalue {
    pub fn class(&self, class_of: impl Fn(Operand) -> Class) -> Class {
        match *self {
            Rvalue::Copy(a) | Rvalue::Present(a) | Rvalue::Select(_, a, _) | Rvalue::MultiplyAdd(a, ..) => {
                class_of(a)
            }
            Rvalue::Unary(op, a) => op.class(class_of(a)),
            Rvalue::Binary(op, a, _) => op.class(class_of(a)),
            Rvalue::LaneNumbers(lane) => Class::Vector(lane),
            Rvalue::Load(Address { cell, .. }) | Rvalue::Capture(_, Leaf { cell, .. }) => cell.class(),
            Rvalue::Global(leaf) => leaf.cell.class(),
            Rvalue::World => Class::Object,
            _ => Class::Int,
        }
    }

    /// Whether it takes a call of a function, since no processor has an instruction for it. Its operands and its
    /// result are then `F64`, or `F32` where the library has code for those.
    pub fn is_call(&self) -> bool {
        use Binary::{Atan2, FloatFloorDivide, FloatPower, FloatRemainder, Hypot};
        use Unary::{Cos, Exp, Libm, Log, Sin, Tanh};
        matches!(
            self,
            Rvalue::Unary(Exp | Log | Sin | Cos | Tanh | Libm(_), _)
                | Rvalue::Binary(FloatFloorDivide | FloatRemainder | FloatPower | Atan2 | Hypot, ..)
        )
    }

    pub fn operands_mut(&mut self, mut visit: impl FnMut(&mut Operand)) {
        match self {
            Rvalue::Global(_) | Rvalue::Rank | Rvalue::World | Rvalue::LaneNumbers(_) => {}
            Rvalue::Copy(a)
            | Rvalue::Present(a)
            | Rvalue::Unary(_, a)
            | Rvalue::Extent(a, _)
            | Rvalue::Capacity(a)
            | Rvalue::IsUnshared(a)
            | Rvalue::SegmentExtent(a, _)
            | Rvalue::SegmentMemory(a)
            | Rvalue::Capture(a, _)
            | Rvalue::OpCode(a) => visit(a),
            Rvalue::Binary(_, a, b) => [a, b].into_iter().for_each(visit),
            Rvalue::Select(a, b, c)
            | Rvalue::MultiplyAdd(a, b, c)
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
