//! Instructions for vectors and their masks, and for floats, a single one of which lies in a vector's first lane.
//!
//! With AVX-512 a mask is a bit for each lane, in a register of its own kind. With AVX2 it is a vector whose lanes
//! are all ones or all zeros.

use iced_x86::Code::{self, *};
use regalloc2::VReg;
use spmd_ir::value::{Binary, Class, Unary};
use spmd_ir::vector::Lane;

use super::instruction::MachineOperand::{self, Any, Def, Immediate, Mask, Use};
use super::instruction::{Base, ConditionCode, Effect, GENERAL, MASK, MemoryOperand, VECTOR, Width};
use super::opcodes::{self, Opcode, by_size};
use super::{Foldable, X86};

/// A predicate of a comparison, and the bit that turns any predicate into its opposite.
const FLOAT_UNORDERED: i64 = 3;
const OPPOSITE: i64 = 4;

impl X86<'_> {
    /// A vector with the low `size` bytes of `bits` in each lane.
    pub(super) fn repeated(&mut self, bits: u64, size: u32) -> VReg {
        let word: Vec<u8> = bits.to_le_bytes()[..size as usize].iter().cycle().take(8).copied().collect();
        let origin = Foldable::Bits(u64::from_le_bytes(word[..].try_into().expect("it has 8 bytes")));
        let (width, source) = (self.width(), self.pooled(word));
        let vector = self.pure(self.code(opcodes::BROADCAST[3]), VECTOR, &[Def(width), source]);
        self.describe(vector, origin)
    }

    /// A constant vector of integers, from the number of each lane.
    pub(super) fn table(&mut self, lane: Lane, entry: impl Fn(u32) -> i64) -> VReg {
        let (width, source) = (self.width(), self.pooled_table(lane, entry));
        self.pure(self.code(opcodes::LOAD[3]), VECTOR, &[Def(width), source])
    }

    pub(super) fn pooled_table(&mut self, lane: Lane, entry: impl Fn(u32) -> i64) -> MachineOperand {
        let entries = (0..self.listing.target.lanes(lane)).map(|number| entry(number).to_le_bytes());
        self.pooled(entries.flat_map(|bytes| bytes.into_iter().take(lane.size() as usize)).collect())
    }

    pub(super) fn packed(&mut self, opcode: Opcode, a: VReg, b: VReg) -> VReg {
        let width = self.width();
        self.pure(self.code(opcode), VECTOR, &[Def(width), Use(a, width), Any(b, width)])
    }

    pub(super) fn packed_with(&mut self, code: Code, a: VReg, b: VReg, immediate: i64) -> VReg {
        let width = self.width();
        self.pure(code, VECTOR, &[Def(width), Use(a, width), Any(b, width), Immediate(immediate)])
    }

    /// The instruction for a class of floats, from a table of four, and the width of its registers.
    pub(super) fn float_form(&self, table: [Opcode; 4], class: Class) -> (Code, Width) {
        let (is_double, is_scalar) = (float_size(class) == 8, class.lane().is_none());
        (
            self.code(table[usize::from(is_double) + 2 * usize::from(is_scalar)]),
            if is_scalar { 16 } else { self.width() },
        )
    }

    pub(super) fn float(&mut self, op: Binary, a: VReg, b: VReg, class: Class) -> VReg {
        let table = match op {
            Binary::FloatAdd => opcodes::FLOAT_ADD,
            Binary::FloatSubtract => opcodes::FLOAT_SUBTRACT,
            Binary::FloatMultiply => opcodes::FLOAT_MULTIPLY,
            Binary::FloatDivide => opcodes::FLOAT_DIVIDE,
            _ => return self.extreme(op == Binary::FloatMax, a, b, class),
        };
        // Only the second operand may be in memory, where what a loop keeps is likelier to be.
        let swaps = matches!(op, Binary::FloatAdd | Binary::FloatMultiply)
            && self.values[a.vreg()].depth < self.values[b.vreg()].depth;
        if swaps {
            self.float_instruction(table, b, a, class)
        } else {
            self.float_instruction(table, a, b, class)
        }
    }

    fn float_instruction(&mut self, table: [Opcode; 4], a: VReg, b: VReg, class: Class) -> VReg {
        let (code, width) = self.float_form(table, class);
        self.pure(code, VECTOR, &[Def(width), Use(a, width), Any(b, width)])
    }

    /// The processor's own minimum and maximum give their second operand for a NaN and for two zeros. The language's
    /// give a NaN, and put -0 below 0.
    fn extreme(&mut self, is_max: bool, a: VReg, b: VReg, class: Class) -> VReg {
        let (table, size) = (if is_max { opcodes::FLOAT_MAX } else { opcodes::FLOAT_MIN }, float_size(class));
        for (constant, other) in [(a, b), (b, a)] {
            let Foldable::Bits(bits) = self.origin(constant) else { continue };
            let value = if size == 8 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
            if value.abs() > 0.0 || bits == 0 {
                let result = self.float_instruction(table, constant, other, class);
                return if bits == 0 && is_max {
                    self.float(Binary::FloatAdd, result, constant, class)
                } else {
                    result
                };
            }
        }
        let lane = Lane::of(if size == 8 { Class::F64 } else { Class::F32 }, size);
        let numbers = if is_max && self.has_masks() {
            let code = if size == 8 {
                EVEX_Vrangepd_zmm_k1z_zmm_zmmm512b64_imm8_sae
            } else {
                EVEX_Vrangeps_zmm_k1z_zmm_zmmm512b32_imm8_sae
            };
            self.packed_with(code, a, b, 0b0101)
        } else {
            let [first, second] = [(a, b), (b, a)].map(|(x, y)| self.float_instruction(table, x, y, class));
            // Whatever is joined to the bits of a NaN with `or`, they stay those of one.
            self.packed(if is_max { opcodes::AND } else { opcodes::OR }, first, second)
        };
        if !is_max {
            return numbers;
        }
        let (is_unordered, nan) = (
            self.compare_with(FLOAT_UNORDERED, opcodes::FLOAT_COMPARE[usize::from(size == 8)], a, b, None),
            self.repeated(!0, 8),
        );
        self.blend(is_unordered, nan, numbers, lane)
    }

    pub(super) fn vector_unary(&mut self, op: Unary, a: VReg, class: Class) -> VReg {
        let (width, size) = (self.width(), float_size(class));
        let whole =
            |this: &mut Self, opcode| this.pure(this.code(opcode), VECTOR, &[Def(width), Any(a, width)]);
        let (table, mode) = match (op, class.lane()) {
            (Unary::Splat(lane), _) => return self.splat(a, lane),
            (Unary::SplatMask(_), _) => return self.splat_mask(a),
            (Unary::Not, Some(lane)) => return self.complement(a, lane),
            (Unary::Any, Some(lane)) => {
                let any = self.flag(|this| this.any_flags(a, lane));
                return self.describe(any, Foldable::Any(a, lane));
            }
            (Unary::Count, Some(lane)) => return self.count(a, lane),
            (Unary::SumToI64, Some(lane)) => return self.sum_to_i64(a, lane),
            (Unary::Bits | Unary::F64FromBits | Unary::F32Bits | Unary::F32FromBits, _) => return a,
            (Unary::IntToF32 | Unary::IntToF64, _) => {
                return whole(self, opcodes::INT_TO_FLOAT[usize::from(op == Unary::IntToF64)]);
            }
            (Unary::FloatToInt(_), _) => return whole(self, opcodes::FLOAT_TO_INT[usize::from(size == 8)]),
            (Unary::Promote, _) => {
                let packed = self.low_halves(a);
                return self.pure(self.code(opcodes::PROMOTE), VECTOR, &[Def(width), Use(packed, width / 2)]);
            }
            (Unary::Demote, _) => {
                let packed = self.pure(self.code(opcodes::DEMOTE), VECTOR, &[Def(width / 2), Any(a, width)]);
                return self.extend(packed, 4, 8, false);
            }
            (Unary::Negate | Unary::Abs, _) => {
                let sign = 1 << (8 * size - 1);
                let (opcode, bits) =
                    if op == Unary::Abs { (opcodes::AND, sign - 1) } else { (opcodes::XOR, sign) };
                let bits = self.repeated(bits, size);
                return self.packed(opcode, a, bits);
            }
            (Unary::Sqrt, _) => (opcodes::SQRT, None),
            (Unary::Round, _) => (opcodes::ROUND, Some(8)),
            (Unary::Floor, _) => (opcodes::ROUND, Some(9)),
            (Unary::Ceil, _) => (opcodes::ROUND, Some(10)),
            (Unary::Truncate, _) => (opcodes::ROUND, Some(11)),
            _ => unreachable!("{op:?} of {class:?} is no instruction"),
        };
        let (code, width) = self.float_form(table, class);
        let upper = class.lane().is_none().then_some(Use(a, width));
        let arguments: Vec<_> =
            [Def(width)].into_iter().chain(upper).chain([Use(a, width)]).chain(mode.map(Immediate)).collect();
        self.pure(code, VECTOR, &arguments)
    }

    pub(super) fn splat(&mut self, scalar: VReg, lane: Lane) -> VReg {
        let (width, size) = (self.width(), if lane == Lane::F32In64 { 4 } else { lane.size() });
        let first = match self.origin(scalar) {
            Foldable::Int(value) => return self.repeated(value as u64, size),
            Foldable::Bits(_) => return scalar,
            _ if scalar.class() == VECTOR => scalar,
            _ => self.pure(self.code(opcodes::FROM_GENERAL[1]), VECTOR, &[Def(16), Any(scalar, 8)]),
        };
        self.pure(self.code(opcodes::BROADCAST[by_size(size)]), VECTOR, &[Def(width), Any(first, 16)])
    }

    fn splat_mask(&mut self, condition: VReg) -> VReg {
        let bits = match self.origin(condition) {
            Foldable::Int(value) => self.int(-i64::from(value != 0)),
            _ => {
                let (flag, zero) = (self.flag(|this| this.flags(condition)), self.int(0));
                self.integer(Binary::WrappingSubtract, zero, flag)
            }
        };
        if self.has_masks() { self.mask_of_bits(bits) } else { self.splat(bits, Lane::I64) }
    }

    pub(super) fn mask_of_bits(&mut self, bits: VReg) -> VReg {
        let Foldable::Int(value) = self.origin(bits) else {
            return self.pure(VEX_Kmovq_kr_r64, MASK, &[Def(8), Use(bits, 8)]);
        };
        let source = self.pooled(value.to_le_bytes().into());
        self.define(VEX_Kmovq_kr_km64, MASK, &[Def(8), source], Effect::Pinned)
    }

    /// The low half of each lane of 64 bits, side by side in half a vector.
    pub(super) fn low_halves(&mut self, a: VReg) -> VReg {
        let evens = self.table(Lane::I32, |number| i64::from(2 * number));
        self.packed(opcodes::PERMUTE_32, evens, a)
    }

    /// Widens the integers at the start of a register until they fill it.
    pub(super) fn extend(&mut self, narrow: VReg, from: u32, to: u32, is_signed: bool) -> VReg {
        let table = if is_signed { opcodes::SIGN_EXTEND } else { opcodes::ZERO_EXTEND };
        let (code, width) = (self.code(table[opcodes::conversion(from, to)]), self.width());
        self.pure(code, VECTOR, &[Def(width), Use(narrow, (width * from / to).max(16))])
    }

    fn sum_to_i64(&mut self, a: VReg, lane: Lane) -> VReg {
        let zero = self.repeated(0, 8);
        if lane == Lane::I8 {
            return self.packed(opcodes::SUM_BYTES, a, zero);
        }
        (by_size(lane.size())..3).fold(a, |sums, size| {
            let [low, high] = [opcodes::UNPACK_LOW, opcodes::UNPACK_HIGH]
                .map(|table| self.packed(table[size - 1], sums, zero));
            self.packed(opcodes::ADD[size + 1], low, high)
        })
    }

    pub(super) fn vector_integer(&mut self, op: Binary, a: VReg, b: VReg, lane: Lane) -> VReg {
        use Binary::*;
        if (lane, self.has_masks()) == (Lane::I16, false)
            && matches!(op, ShiftLeft | ShiftRight | UnsignedShiftRight)
        {
            return self.shift_words(op, a, b);
        }
        let b = if b.class() == VECTOR { b } else { self.splat(b, lane) };
        let lacks_instruction = lane == Lane::I64 && !self.has_masks();
        let table = match op.family().map_or(op, |(exact, ..)| exact) {
            And | Or | Xor => return self.packed(logic(op), a, b),
            Splice => return self.splice(a, b, lane),
            Multiply if lacks_instruction => return self.multiply_by_halves(a, b),
            Min | Max if lacks_instruction => {
                let is_less = self.compare(Less, a, b, lane, false, None);
                return if op == Min {
                    self.blend(is_less, a, b, lane)
                } else {
                    self.blend(is_less, b, a, lane)
                };
            }
            ShiftRight if lacks_instruction => {
                let zero = self.repeated(0, 8);
                let sign = self.compare(Less, a, zero, lane, false, None);
                let natural = self.packed(opcodes::XOR, a, sign);
                let shifted = self.vector_integer(UnsignedShiftRight, natural, b, lane);
                return self.packed(opcodes::XOR, shifted, sign);
            }
            MultiplyHigh => return self.packed(opcodes::MULTIPLY_HIGH_WORDS, a, b),
            Add => opcodes::ADD,
            Subtract => opcodes::SUBTRACT,
            Multiply => opcodes::MULTIPLY,
            Min => opcodes::MIN,
            Max => opcodes::MAX,
            UnsignedMin => opcodes::UNSIGNED_MIN,
            UnsignedMax => opcodes::UNSIGNED_MAX,
            ShiftLeft => opcodes::SHIFT_LEFT,
            ShiftRight => opcodes::SHIFT_RIGHT,
            UnsignedShiftRight => opcodes::UNSIGNED_SHIFT_RIGHT,
            _ => unreachable!("{op:?} is not for vectors of integers"),
        };
        self.packed(table[by_size(lane.size())], a, b)
    }

    /// AVX2 shifts lanes of 16 bits only all by one count.
    fn shift_words(&mut self, op: Binary, a: VReg, count: VReg) -> VReg {
        let code = match op {
            Binary::ShiftLeft => VEX_Vpsllw_ymm_ymm_xmmm128,
            Binary::ShiftRight => VEX_Vpsraw_ymm_ymm_xmmm128,
            _ => VEX_Vpsrlw_ymm_ymm_xmmm128,
        };
        let count = self.splat(count, Lane::I64);
        self.pure(code, VECTOR, &[Def(32), Use(a, 32), Use(count, 16)])
    }

    fn multiply_by_halves(&mut self, a: VReg, b: VReg) -> VReg {
        let half = self.repeated(32, 8);
        let [a_high, b_high] =
            [a, b].map(|factor| self.packed(opcodes::UNSIGNED_SHIFT_RIGHT[3], factor, half));
        let [low, mut middle, second] =
            [(a, b), (a_high, b), (a, b_high)].map(|(x, y)| self.packed(opcodes::MULTIPLY_HALVES, x, y));
        if !matches!(self.origin(b), Foldable::Bits(..0x1_0000_0000)) {
            middle = self.packed(opcodes::ADD[3], middle, second);
        }
        let middle = self.packed(opcodes::SHIFT_LEFT[3], middle, half);
        self.packed(opcodes::ADD[3], low, middle)
    }

    /// Bytes move only within 128 bits, so the vector is first paired with itself, moved up by that much.
    fn splice(&mut self, before: VReg, vector: VReg, lane: Lane) -> VReg {
        let moved = match self.has_masks() {
            true => self.packed_with(EVEX_Valignq_zmm_k1z_zmm_zmmm512b64_imm8, vector, before, 6),
            false => self.packed_with(VEX_Vperm2i128_ymm_ymm_ymmm256_imm8, before, vector, 0x21),
        };
        self.packed_with(self.code(opcodes::ALIGN_BYTES), vector, moved, (16 - lane.size()).into())
    }

    pub(super) fn compress(&mut self, vector: VReg, mask: VReg, lane: Lane) -> VReg {
        if !self.has_masks() {
            return self.compress_by_table(vector, mask, lane);
        }
        let code = if lane.size() == 8 {
            EVEX_Vpcompressq_zmmm512_k1z_zmm
        } else {
            EVEX_Vpcompressd_zmmm512_k1z_zmm
        };
        // It keeps the other lanes, since zeroing them waits for the register's old value on some processors.
        self.pure(code, VECTOR, &[MachineOperand::Tied(vector, 64), Use(vector, 64), Mask(mask, false)])
    }

    /// The table has a permutation of 32-bit pieces for each mask.
    fn compress_by_table(&mut self, vector: VReg, mask: VReg, lane: Lane) -> VReg {
        let (lanes, pieces) = (32 / lane.size(), lane.size() / 4);
        let permutation = |bits: u32| {
            let kept = (0..8).filter(move |piece| bits >> (piece / pieces) & 1 == 1);
            kept.chain(std::iter::repeat(0)).take(8).map(|piece| piece as u8)
        };
        let table = self.pooled((0..1 << lanes).flat_map(permutation).collect());
        let base = Base::Register(self.pure(Lea_r64_m, GENERAL, &[Def(8), table]));
        let bits = self.sign_bits(mask, lane);
        let entry =
            MachineOperand::Memory(MemoryOperand { base, index: Some((bits, 8, 8)), displacement: 0 });
        let order = self.pure(VEX_Vpmovzxbd_ymm_xmmm64, VECTOR, &[Def(32), entry]);
        self.packed(opcodes::PERMUTE_32, order, vector)
    }

    pub(super) fn blend(&mut self, mask: VReg, a: VReg, b: VReg, lane: Lane) -> VReg {
        if let Foldable::Not(opposite) = self.origin(mask) {
            return self.blend(opposite, b, a, lane);
        }
        let (code, width) = (self.code(opcodes::BLEND[by_size(lane.size())]), self.width());
        let mask = if self.has_masks() { Mask(mask, false) } else { Use(mask, width) };
        self.pure(code, VECTOR, &[Def(width), Use(b, width), Any(a, width), mask])
    }

    /// With AVX-512, only the lanes that are `among` a mask can hold.
    pub(super) fn compare(
        &mut self,
        op: Binary,
        a: VReg,
        b: VReg,
        lane: Lane,
        is_opposite: bool,
        among: Option<VReg>,
    ) -> VReg {
        let (size, opposite) = (by_size(lane.size()), i64::from(is_opposite) * OPPOSITE);
        let float = opcodes::FLOAT_COMPARE[usize::from(lane == Lane::F64)];
        let mask = match op {
            Binary::FloatEqual => self.compare_with(opposite, float, a, b, among),
            Binary::FloatNotEqual => self.compare_with(OPPOSITE ^ opposite, float, a, b, among),
            Binary::FloatLess => self.compare_with(0x11 | opposite, float, a, b, among),
            Binary::FloatLessOrEqual => self.compare_with(0x12 | opposite, float, a, b, among),
            _ if self.has_masks() => {
                let table = if op == Binary::Below { opcodes::GREATER } else { opcodes::EQUAL };
                self.compare_with(i64::from(op != Binary::Equal) | opposite, table[size], a, b, among)
            }
            Binary::Equal => return self.packed(opcodes::EQUAL[size], a, b),
            Binary::Less => return self.packed(opcodes::GREATER[size], b, a),
            _ => {
                let sign = self.repeated(1 << (8 * lane.size() - 1), lane.size());
                let [a, b] = [a, b].map(|operand| self.packed(opcodes::XOR, operand, sign));
                return self.packed(opcodes::GREATER[size], b, a);
            }
        };
        if among.is_some() {
            mask
        } else {
            self.describe(mask, Foldable::Comparison(op, a, b, lane, is_opposite))
        }
    }

    fn compare_with(
        &mut self,
        predicate: i64,
        opcode: Opcode,
        a: VReg,
        b: VReg,
        among: Option<VReg>,
    ) -> VReg {
        let (width, class) = (self.width(), if self.has_masks() { MASK } else { VECTOR });
        let arguments = [Def(width), Use(a, width), Any(b, width), Immediate(predicate)];
        self.pure(
            self.code(opcode),
            class,
            &arguments.into_iter().chain(among.map(|mask| Mask(mask, false))).collect::<Vec<_>>(),
        )
    }

    fn complement(&mut self, mask: VReg, lane: Lane) -> VReg {
        let opposite = match self.origin(mask) {
            Foldable::Not(opposite) => return opposite,
            Foldable::Comparison(op, a, b, lane, is_opposite) => {
                return self.compare(op, a, b, lane, !is_opposite, None);
            }
            _ if self.has_masks() => self.pure(VEX_Knotq_kr_kr, MASK, &[Def(8), Use(mask, 8)]),
            _ => {
                let all = self.repeated(!0, lane.size());
                self.packed(opcodes::XOR, mask, all)
            }
        };
        self.describe(opposite, Foldable::Not(mask))
    }

    /// Bits beyond the last lane of a mask mean nothing.
    pub(super) fn mask_logic(&mut self, op: Binary, a: VReg, b: VReg) -> VReg {
        let is_plain = matches!(self.origin(b), Foldable::Unknown);
        let (a, b) = if op == Binary::And && is_plain { (b, a) } else { (a, b) };
        match (op, self.origin(b)) {
            (Binary::And, Foldable::Comparison(test, x, y, lane, is_opposite)) if self.has_masks() => {
                self.compare(test, x, y, lane, is_opposite, Some(a))
            }
            (Binary::And, Foldable::Not(opposite)) => self.mask_logic(Binary::AndNot, a, opposite),
            _ if self.has_masks() => {
                let code = match op {
                    Binary::And => VEX_Kandq_kr_kr_kr,
                    Binary::AndNot => VEX_Kandnq_kr_kr_kr,
                    Binary::Or => VEX_Korq_kr_kr_kr,
                    _ => VEX_Kxorq_kr_kr_kr,
                };
                self.pure(code, MASK, &[Def(8), Use(b, 8), Use(a, 8)])
            }
            _ => self.packed(logic(op), b, a),
        }
    }

    /// The lanes of an AVX-512 mask, as bits of an integer.
    pub(super) fn bits_of_mask(&mut self, mask: VReg, lane: Lane) -> VReg {
        let code =
            [VEX_Kmovq_r64_kr, VEX_Kmovd_r32_kr, VEX_Kmovw_r32_kr, VEX_Kmovb_r32_kr][by_size(lane.size())];
        self.pure(code, GENERAL, &[Def(if lane == Lane::I8 { 8 } else { 4 }), Use(mask, 8)])
    }

    /// The same for AVX2, and lanes of at least 32 bits.
    fn sign_bits(&mut self, mask: VReg, lane: Lane) -> VReg {
        let code = if lane.size() == 8 { VEX_Vmovmskpd_r32_ymm } else { VEX_Vmovmskps_r32_ymm };
        self.pure(code, GENERAL, &[Def(4), Use(mask, 32)])
    }

    fn count(&mut self, mask: VReg, lane: Lane) -> VReg {
        let (bits, per_lane) = match self.has_masks() {
            true => (self.bits_of_mask(mask, lane), 1),
            false if lane.size() >= 4 => (self.sign_bits(mask, lane), 1),
            false => (self.pure(VEX_Vpmovmskb_r32_ymm, GENERAL, &[Def(4), Use(mask, 32)]), lane.size()),
        };
        let (count, per_lane) =
            (self.pure(Popcnt_r64_rm64, GENERAL, &[Def(8), Use(bits, 8)]), self.int(per_lane.into()));
        self.integer(Binary::UnsignedDivide, count, per_lane)
    }

    /// Sets the flags, and gives the condition under which the mask has a lane.
    pub(super) fn any_flags(&mut self, mask: VReg, lane: Lane) -> ConditionCode {
        if !self.has_masks() {
            self.emit(VEX_Vptest_ymm_ymmm256, &[Use(mask, 32), Use(mask, 32)], Effect::Pinned);
            return ConditionCode::EQUAL.opposite();
        }
        let (mask, none) = match self.origin(mask) {
            Foldable::Not(opposite) => (opposite, ConditionCode::BELOW),
            _ => (mask, ConditionCode::EQUAL),
        };
        let code = [VEX_Kortestq_kr_kr, VEX_Kortestd_kr_kr, VEX_Kortestw_kr_kr, VEX_Kortestb_kr_kr]
            [by_size(lane.size())];
        self.emit(code, &[Use(mask, 8), Use(mask, 8)], Effect::Pinned);
        none.opposite()
    }
}

fn logic(op: Binary) -> Opcode {
    match op {
        Binary::And => opcodes::AND,
        Binary::AndNot => opcodes::AND_NOT,
        Binary::Or => opcodes::OR,
        _ => opcodes::XOR,
    }
}

/// That of each float of a class, in bytes.
fn float_size(class: Class) -> u32 {
    if class.lane().map_or(class, Lane::scalar) == Class::F64 { 8 } else { 4 }
}
