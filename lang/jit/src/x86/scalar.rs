//! Instructions for integers in general registers, for tests, and for conversions of single numbers.

use iced_x86::Code;
use regalloc2::VReg;
use spmd_ir::value::{Binary, Cell, Class, Unary};

use super::instruction::MachineOperand::{self, Any, Def, FixedDef, FixedUse, Immediate, Ruins, Tied, Use};
use super::instruction::{Base, ConditionCode, Effect, GENERAL, MemoryOperand, RAX, RDX, VECTOR};
use super::{Foldable, X86, opcodes};

impl X86<'_> {
    pub(super) fn integer(&mut self, op: Binary, a: VReg, b: VReg) -> VReg {
        use Binary::*;
        use Code::*;
        let op = op.family().map_or(op, |(exact, ..)| exact);
        let is_symmetric = matches!(op, Add | Multiply | And | Or | Xor | Min | Max);
        // The result overwrites the first operand, which had better not be one that a loop keeps.
        let is_kept = |this: &Self, value: VReg| {
            (this.immediate(value).is_some(), usize::MAX - this.values[value.vreg()].depth)
        };
        let (a, b) = if is_symmetric && is_kept(self, a) > is_kept(self, b) { (b, a) } else { (a, b) };
        let sum = |index, displacement| MemoryOperand { base: Base::Register(a), index, displacement };
        let (plain, with_immediate) = match (op, self.immediate(b)) {
            (Add, Some(displacement)) => return self.address(sum(None, displacement)),
            (Add, None) => return self.address(sum(Some((b, 1, 8)), 0)),
            (Multiply | UnsignedDivide, Some(1)) => return a,
            (Multiply, Some(factor @ (2 | 3 | 5 | 9))) => {
                return self.address(sum(Some((a, factor as u32 - 1, 8)), 0));
            }
            (Multiply | UnsignedDivide, Some(power @ 1..)) if power.count_ones() == 1 => {
                let count = self.int(power.ilog2().into());
                return self.integer(if op == Multiply { ShiftLeft } else { UnsignedShiftRight }, a, count);
            }
            (Multiply, Some(factor)) => {
                return self.pure(
                    Imul_r64_rm64_imm32,
                    GENERAL,
                    &[Def(8), Any(a, 8), Immediate(factor.into())],
                );
            }
            (ShiftLeft | ShiftRight | UnsignedShiftRight, count) => return self.shift(op, a, b, count),
            (MultiplyHigh, _) => {
                return self.pure(
                    Mul_rm64,
                    GENERAL,
                    &[Any(b, 8), FixedUse(a, RAX), Ruins(RAX), FixedDef(RDX)],
                );
            }
            (UnsignedDivide, _) => return self.quotient(a, b, false),
            (UnsignedRemainder, _) => return self.division(Div_rm64, a, b, [Ruins(RAX), FixedDef(RDX)]),
            (Min | Max, _) => {
                let condition = self.compare_integers(Less, a, b);
                let condition = if op == Min { condition.opposite() } else { condition };
                return self.define(
                    condition.conditional_move(),
                    GENERAL,
                    &[Tied(a, 8), Any(b, 8)],
                    Effect::ReadsFlags,
                );
            }
            (Or, _)
                if let (
                    Foldable::Shifted(ShiftLeft, x, up),
                    Foldable::Shifted(UnsignedShiftRight, y, down),
                ) = (self.origin(a), self.origin(b))
                    && (x, up + down) == (y, 64) =>
            {
                return self.pure(
                    VEX_Rorx_r64_rm64_imm8,
                    GENERAL,
                    &[Def(8), Any(x, 8), Immediate(down.into())],
                );
            }
            (Multiply, _) => (Imul_r64_rm64, INVALID),
            (Subtract, _) => (Sub_r64_rm64, Sub_rm64_imm32),
            (And, _) => (And_r64_rm64, And_rm64_imm32),
            (Or, _) => (Or_r64_rm64, Or_rm64_imm32),
            (Xor, _) => (Xor_r64_rm64, Xor_rm64_imm32),
            _ => unreachable!("{op:?} is not for integers"),
        };
        self.two_address(plain, with_immediate, a, b, Effect::Pure)
    }

    fn two_address(&mut self, plain: Code, with_immediate: Code, a: VReg, b: VReg, effect: Effect) -> VReg {
        match self.immediate(b) {
            Some(value) => {
                self.define(with_immediate, GENERAL, &[Tied(a, 8), Immediate(value.into())], effect)
            }
            None => self.define(plain, GENERAL, &[Tied(a, 8), Any(b, 8)], effect),
        }
    }

    fn shift(&mut self, op: Binary, a: VReg, b: VReg, count: Option<i32>) -> VReg {
        let (by_immediate, by_register) = match op {
            Binary::ShiftLeft => (Code::Shl_rm64_imm8, Code::VEX_Shlx_r64_rm64_r64),
            Binary::ShiftRight => (Code::Sar_rm64_imm8, Code::VEX_Sarx_r64_rm64_r64),
            _ => (Code::Shr_rm64_imm8, Code::VEX_Shrx_r64_rm64_r64),
        };
        match count {
            Some(count) => {
                let shifted = self.pure(by_immediate, GENERAL, &[Tied(a, 8), Immediate((count & 63).into())]);
                self.describe(shifted, Foldable::Shifted(op, a, count & 63))
            }
            None => self.pure(by_register, GENERAL, &[Def(8), Any(a, 8), Use(b, 8)]),
        }
    }

    pub(super) fn quotient(&mut self, a: VReg, b: VReg, is_signed: bool) -> VReg {
        self.division(
            if is_signed { Code::Idiv_rm64 } else { Code::Div_rm64 },
            a,
            b,
            [FixedDef(RAX), Ruins(RDX)],
        )
    }

    /// It may trap, so it stays behind the check of its divisor.
    fn division(&mut self, code: Code, a: VReg, b: VReg, [first, second]: [MachineOperand; 2]) -> VReg {
        let high = if code == Code::Idiv_rm64 {
            self.shift(Binary::ShiftRight, a, a, Some(63))
        } else {
            self.int(0)
        };
        self.define(
            code,
            GENERAL,
            &[Any(b, 8), FixedUse(a, RAX), FixedUse(high, RDX), first, second],
            Effect::Pinned,
        )
    }

    /// Arithmetic that leaves its overflow in the flags.
    pub(super) fn overflowing(&mut self, fits: Binary, a: VReg, b: VReg) -> VReg {
        use Code::*;
        match (fits, self.immediate(b)) {
            (Binary::AddFits, _) => self.two_address(Add_r64_rm64, Add_rm64_imm32, a, b, Effect::Pinned),
            (Binary::SubtractFits, _) => self.two_address(Sub_r64_rm64, Sub_rm64_imm32, a, b, Effect::Pinned),
            (_, Some(factor)) => self.define(
                Imul_r64_rm64_imm32,
                GENERAL,
                &[Def(8), Any(a, 8), Immediate(factor.into())],
                Effect::Pinned,
            ),
            (_, None) => self.two_address(Imul_r64_rm64, INVALID, a, b, Effect::Pinned),
        }
    }

    /// A test as 0 or 1. A branch or a select on it makes the test again, and then nothing needs this.
    pub(super) fn test(&mut self, op: Binary, a: VReg, b: VReg, class: Class) -> VReg {
        let result = match (op, self.immediate(b), self.origin(a)) {
            (Binary::NotEqual, Some(0), Foldable::Test(..) | Foldable::Any(..)) => return a,
            (Binary::FloatEqual | Binary::FloatNotEqual, ..) => {
                let [same, ordered] =
                    [ConditionCode::EQUAL, ConditionCode::PARITY.opposite()].map(|condition| {
                        self.flag(|this| {
                            this.compare_floats(a, b, class);
                            if op == Binary::FloatEqual { condition } else { condition.opposite() }
                        })
                    });
                self.integer(if op == Binary::FloatEqual { Binary::And } else { Binary::Or }, same, ordered)
            }
            _ => self.flag(|this| this.test_flags(op, a, b, class)),
        };
        self.describe(result, Foldable::Test(op, a, b, class))
    }

    /// The condition that `set_flags` gives, as 0 or 1. Writing only a byte would wait for the register's old value.
    pub(super) fn flag(&mut self, set_flags: impl FnOnce(&mut Self) -> ConditionCode) -> VReg {
        let zero = self.int(0);
        let condition = set_flags(self);
        self.define(condition.set(), GENERAL, &[Tied(zero, 1)], Effect::ReadsFlags)
    }

    /// Sets the flags, and gives the condition under which the value is not 0.
    pub(super) fn flags(&mut self, value: VReg) -> ConditionCode {
        match self.origin(value) {
            Foldable::Test(op, a, b, class) if !matches!(op, Binary::FloatEqual | Binary::FloatNotEqual) => {
                self.test_flags(op, a, b, class)
            }
            Foldable::Any(mask, lane) => self.any_flags(mask, lane),
            _ => {
                self.emit(Code::Test_rm64_r64, &[Use(value, 8), Use(value, 8)], Effect::Pinned);
                ConditionCode::EQUAL.opposite()
            }
        }
    }

    fn test_flags(&mut self, op: Binary, a: VReg, b: VReg, class: Class) -> ConditionCode {
        match op {
            _ if op.family().is_some() => {
                self.overflowing(op, a, b);
                ConditionCode::OVERFLOW.opposite()
            }
            // With the operands this way round, a NaN makes both false.
            Binary::FloatLess | Binary::FloatLessOrEqual => {
                self.compare_floats(b, a, class);
                if op == Binary::FloatLess { ConditionCode::ABOVE } else { ConditionCode::BELOW.opposite() }
            }
            Binary::Equal if self.immediate(b) == Some(0) => self.flags(a).opposite(),
            _ => self.compare_integers(op, a, b),
        }
    }

    fn compare_integers(&mut self, op: Binary, a: VReg, b: VReg) -> ConditionCode {
        let is_swapped = self.immediate(a).is_some() && self.immediate(b).is_none();
        let (a, b) = if is_swapped { (b, a) } else { (a, b) };
        match self.immediate(b) {
            Some(value) => {
                self.emit(Code::Cmp_rm64_imm32, &[Any(a, 8), Immediate(value.into())], Effect::Pinned)
            }
            None => self.emit(Code::Cmp_r64_rm64, &[Use(a, 8), Any(b, 8)], Effect::Pinned),
        }
        match (op, is_swapped) {
            (Binary::Equal, _) => ConditionCode::EQUAL,
            (Binary::NotEqual, _) => ConditionCode::EQUAL.opposite(),
            (Binary::Less, false) => ConditionCode::LESS,
            (Binary::Less, true) => ConditionCode::GREATER,
            (Binary::LessOrEqual, false) => ConditionCode::GREATER.opposite(),
            (Binary::LessOrEqual, true) => ConditionCode::LESS.opposite(),
            (_, false) => ConditionCode::BELOW,
            (_, true) => ConditionCode::ABOVE,
        }
    }

    fn compare_floats(&mut self, a: VReg, b: VReg, class: Class) {
        let code = self.code(opcodes::COMPARE_SCALARS[usize::from(class == Class::F64)]);
        self.emit(code, &[Use(a, 16), Any(b, 16)], Effect::Pinned);
    }

    /// `None` for what is done to a scalar as to a vector.
    pub(super) fn scalar_unary(&mut self, op: Unary, a: VReg, class: Class) -> Option<VReg> {
        let is_double = usize::from(class == Class::F64);
        Some(match op {
            _ if class.lane().is_some() => return None,
            Unary::Wrap(cell) => {
                let (code, width) = match cell {
                    Cell::U8 => (Code::Movzx_r32_rm8, 4),
                    Cell::I8 => (Code::Movsx_r64_rm8, 8),
                    Cell::U16 => (Code::Movzx_r32_rm16, 4),
                    Cell::I16 => (Code::Movsx_r64_rm16, 8),
                    Cell::U32 => (Code::Mov_r32_rm32, 4),
                    _ => (Code::Movsxd_r64_rm32, 8),
                };
                self.pure(code, GENERAL, &[Def(width), Any(a, cell.size())])
            }
            Unary::IntToF64 | Unary::IntToF32 => {
                let (code, zero) = (
                    self.code(opcodes::INT_TO_SCALAR[usize::from(op == Unary::IntToF64)]),
                    self.repeated(0, 8),
                );
                self.pure(code, VECTOR, &[Def(16), Use(zero, 16), Any(a, 8)])
            }
            Unary::FloatToInt(_) => {
                self.pure(self.code(opcodes::SCALAR_TO_INT[is_double]), GENERAL, &[Def(8), Any(a, 16)])
            }
            Unary::Promote | Unary::Demote => self.pure(
                self.code(opcodes::CONVERT_SCALAR[is_double]),
                VECTOR,
                &[Def(16), Use(a, 16), Use(a, 16)],
            ),
            Unary::Bits => self.pure(self.code(opcodes::TO_GENERAL[1]), GENERAL, &[Def(8), Use(a, 16)]),
            Unary::F32Bits => {
                let bits = self.scalar_unary(Unary::Bits, a, class)?;
                self.scalar_unary(Unary::Wrap(Cell::I32), bits, Class::Int)?
            }
            Unary::F64FromBits | Unary::F32FromBits => {
                self.pure(self.code(opcodes::FROM_GENERAL[1]), VECTOR, &[Def(16), Any(a, 8)])
            }
            _ => return None,
        })
    }
}
