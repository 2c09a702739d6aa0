//! The functions of `stdlib/prelude/intrinsics.spmd`.

use spmd_abi::{Context, Site};
use spmd_check::library::Intrinsic;
use spmd_check::types::Type;

use super::emit::{Passed, operands};
use super::index::Indexed;
use super::{Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::layout;
use crate::program::{Argument, Statement};
use crate::value::{Address, Binary, Cell, Operand, Rvalue, Space, Unary};

impl Lowerer<'_, '_> {
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        passed: &[Passed],
        result: &Type,
        site: Site,
    ) -> Lowered {
        use Passed::{Borrowed, Inout};
        let value = match (intrinsic, passed) {
            (Intrinsic::Construct, fields) => {
                return Ok(fields.iter().flat_map(Passed::arguments).map(Argument::operand).collect());
            }
            (Intrinsic::Rank, []) => self.compute(Rvalue::Rank),
            (Intrinsic::Size, []) => Operand::Int(self.unit.options.ranks as i64),
            (Intrinsic::World, []) => self.compute(Rvalue::World),
            (Intrinsic::OpCode, [Borrowed(_, op)]) => self.compute(Rvalue::OpCode(op[0])),
            (Intrinsic::Hash, [Borrowed(ty, value)]) => self.hash(ty, value, site)?,
            (Intrinsic::Dimensions, [Borrowed(ty, _)]) => Operand::Int(layout::dimensions(ty) as i64),
            (Intrinsic::Extent, [Borrowed(ty, array), Borrowed(_, axis)]) => {
                let extents = self.extents(&Indexed::new(array[0], ty));
                match axis[0] {
                    Operand::Int(axis @ 0..4) => extents[axis as usize],
                    axis => (0..).zip(extents).fold(1.into(), |other, (each, extent)| {
                        let is_it = self.binary(Binary::Equal, axis, each);
                        self.select(is_it, extent, other)
                    }),
                }
            }
            (Intrinsic::Bits, [Borrowed(_, x)]) => self.unary(Unary::Bits, x[0]),
            (Intrinsic::ToWord, [Borrowed(Type::Number(number), n)]) => {
                self.binary(Binary::And, n[0], (u64::MAX >> (64 - 8 * number.size())) as i64)
            }
            (Intrinsic::FromWord, [Borrowed(_, word)]) => word[0],
            (Intrinsic::F32Bits, [Borrowed(_, x)]) => self.unary(Unary::F32Bits, x[0]),
            (Intrinsic::F32FromBits, [Borrowed(_, bits)]) => self.unary(Unary::F32FromBits, bits[0]),
            (Intrinsic::FromBits, [Borrowed(_, bits)]) => self.unary(Unary::F64FromBits, bits[0]),
            (Intrinsic::MultiplyHigh, [Borrowed(_, a), Borrowed(_, b)]) => {
                self.binary(Binary::MultiplyHigh, a[0], b[0])
            }
            (Intrinsic::MultiplyAdd, [Borrowed(_, a), Borrowed(_, b), Borrowed(_, c)]) => {
                self.compute(Rvalue::MultiplyAdd(a[0], b[0], c[0]))
            }
            (Intrinsic::ShiftRightUnsigned, [Borrowed(_, bits), Borrowed(_, count)]) => {
                self.binary(Binary::UnsignedShiftRight, bits[0], count[0])
            }
            (Intrinsic::RandomState, []) => {
                return Ok(random_state().map(|word| self.compute(Rvalue::Load(word))).into());
            }
            (Intrinsic::SetRandomState, [Borrowed(_, words)]) => {
                random_state()
                    .into_iter()
                    .zip(words)
                    .for_each(|(word, &value)| self.emit(Statement::Store(word, value)));
                return Ok(Vec::new());
            }
            (Intrinsic::Count, [Borrowed(ty, array)]) => self.count(&Indexed::new(array[0], ty)),
            (Intrinsic::At, [Borrowed(ty, array), Borrowed(_, position)]) => {
                let count = self.count(&Indexed::new(array[0], ty));
                self.check_index(position[0], count, (0, 1), None, site);
                return self.load_element(array[0], layout::element(ty), position[0]);
            }
            (Intrinsic::Fill, _) => return self.fill(passed, result, site),
            (Intrinsic::Push, [Inout(ty, array), Borrowed(_, item)]) => {
                return self.push(array[0], layout::element(ty), item, site).map(|()| Vec::new());
            }
            (Intrinsic::Pop, [Inout(ty, array)]) => {
                let length = self.compute(Rvalue::Extent(array[0].into(), 0));
                let last = self.binary(Binary::Subtract, length, 1);
                self.check_index(last, length, (0, 1), None, site);
                self.emit(Statement::Unshare(array[0], site));
                let element = self.element_at(array[0].into(), layout::element(ty), last)?;
                let leaves = self.layout(layout::element(ty))?.leaves;
                let item = self.take(element, &leaves);
                self.emit(Statement::SetLength(array[0], last));
                return Ok(operands(&item));
            }
            (Intrinsic::Cast, [Borrowed(ty, value)]) => {
                if matches!(result, Type::Optional(wanted) if **wanted == *ty) {
                    return Ok([Operand::Int(1)].into_iter().chain(value.iter().copied()).collect());
                }
                return Ok(self.layout(result)?.leaves.iter().map(|leaf| leaf.cell.zero()).collect());
            }
            (Intrinsic::Take, [Inout(ty, place)]) => {
                let value = self.snapshot(place);
                let zeros: Leaves = self.layout(ty)?.leaves.iter().map(|leaf| leaf.cell.zero()).collect();
                self.assign(place, &zeros);
                return Ok(value);
            }
            _ => unreachable!("the library declares {intrinsic:?} with other parameters"),
        };
        Ok(vec![value])
    }

    fn count(&mut self, array: &Indexed) -> Operand {
        let extents = self.extents(array);
        self.product(&extents)
    }
}

fn random_state() -> [Address; 4] {
    let first = Address { space: Space::Context, ..Address::scratch(Cell::I64, 0, 0.into()) };
    [0, 8, 16, 24]
        .map(|offset| Address { offset: std::mem::offset_of!(Context, random) as i32 + offset, ..first })
}
