//! The operations on vectors that differ from those on scalars.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32X4, I8X16, I32X4, I64, I64X2};
use spmd_ir::value::{Binary, Class, Unary};
use spmd_ir::vector::Lane;

use super::builder::ins;
use super::{Clif, register};

impl Clif<'_> {
    /// `None` where the instruction for a scalar serves.
    pub(super) fn vector_unary(&mut self, op: Unary, a: Value, class: Class) -> Option<Value> {
        let result = op.class(class);
        let ty = register(result);
        Some(match op {
            Unary::Splat(lane) => {
                let scalar = if class == Class::Int { self.narrow(a, lane.size()) } else { a };
                ins!(self.b, splat(ty, scalar))
            }
            Unary::SplatMask(_) => {
                let bits = ins!(self.b, bmask(ty.lane_type(), a));
                ins!(self.b, splat(ty, bits))
            }
            _ if class.lane().is_none() => return None,
            Unary::Not => ins!(self.b, bnot(a)),
            Unary::Any => {
                let any = ins!(self.b, vany_true(a));
                ins!(self.b, uextend(I64, any))
            }
            Unary::Count => {
                let bits = ins!(self.b, vhigh_bits(I64, a));
                ins!(self.b, popcnt(bits))
            }
            Unary::SumToI64 => {
                let mut sums = a;
                while self.b.type_of(sums) != I64X2 {
                    let (low, high) = (ins!(self.b, uwiden_low(sums)), ins!(self.b, uwiden_high(sums)));
                    sums = ins!(self.b, iadd(low, high));
                }
                sums
            }
            Unary::Bits | Unary::F64FromBits | Unary::F32Bits | Unary::F32FromBits => self.cast(a, ty),
            Unary::IntToF32 => {
                let low_halves = self.cast(a, I32X4);
                ins!(self.b, fcvt_from_sint(F32X4, low_halves))
            }
            Unary::FloatToInt(_) => ins!(self.b, fcvt_to_sint_sat(I32X4, a)),
            Unary::Promote => {
                let packed = self.pack(a, 4, 8);
                let packed = self.cast(packed, F32X4);
                ins!(self.b, fvpromote_low(packed))
            }
            Unary::Demote => {
                let packed = ins!(self.b, fvdemote(a));
                let packed = self.cast(packed, I32X4);
                let spread = ins!(self.b, uwiden_low(packed));
                self.cast(spread, F32X4)
            }
            _ => return None,
        })
    }

    pub(super) fn vector_binary(&mut self, op: Binary, a: Value, b: Value, lane: Lane) -> Value {
        match op {
            _ if op.is_test() => self.test(op, a, b),
            Binary::Splice => self.shuffle(a, b, |byte| 16 - lane.size() + byte, self.b.type_of(a)),
            Binary::Min | Binary::Max if lane == Lane::I64 => {
                let order = if op == Binary::Min { IntCC::SignedLessThan } else { IntCC::SignedGreaterThan };
                let takes_first = ins!(self.b, icmp(order, a, b));
                ins!(self.b, bitselect(takes_first, a, b))
            }
            _ => self.arithmetic(op, a, b),
        }
    }

    /// Moves the low `kept` bytes of each lane of `size` bytes to the start, side by side.
    pub(super) fn pack(&mut self, vector: Value, kept: u32, size: u32) -> Value {
        self.shuffle(vector, vector, |byte| (byte / kept * size + byte % kept) % 16, I8X16)
    }

    /// `source` says which of the 32 bytes goes to each of the result's.
    fn shuffle(
        &mut self,
        a: Value,
        b: Value,
        source: impl Fn(u32) -> u32,
        ty: cranelift_codegen::ir::Type,
    ) -> Value {
        let bytes: [u8; 16] = std::array::from_fn(|byte| source(byte as u32) as u8);
        let ([a, b], pattern) = (
            [a, b].map(|vector| self.cast(vector, I8X16)),
            self.b.func.dfg.immediates.push(bytes[..].into()),
        );
        let shuffled = ins!(self.b, shuffle(a, b, pattern));
        self.cast(shuffled, ty)
    }
}
