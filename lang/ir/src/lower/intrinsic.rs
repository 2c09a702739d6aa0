//! The functions of `stdlib/prelude/intrinsics.spmd`.

use spmd_abi::Site;

use super::emit::{Passed, operands};
use super::index::Indexed;
use super::{Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::layout;
use crate::program::Statement;
use crate::value::{Binary, Operand, Rvalue};

impl Lowerer<'_, '_> {
    pub(super) fn intrinsic(&mut self, name: &str, passed: &[Passed], site: Site) -> Lowered {
        use Passed::{Borrowed, Inout};
        let value = match (name, passed) {
            ("_rank", []) => self.compute(Rvalue::Rank),
            ("_size", []) => Operand::Int(self.unit.options.ranks as i64),
            ("_world", []) => self.compute(Rvalue::World),
            ("_op_code", [Borrowed(_, op)]) => self.compute(Rvalue::OpCode(op[0])),
            ("_hash", [Borrowed(ty, value)]) => self.hash(ty, value, site)?,
            ("_dimensions", [Borrowed(ty, _)]) => Operand::Int(layout::dimensions(ty) as i64),
            ("_extent", [Borrowed(ty, array), Borrowed(_, axis)]) => {
                let extents = self.extents(&Indexed::new(array[0], ty));
                match axis[0] {
                    Operand::Int(axis @ 0..4) => extents[axis as usize],
                    axis => (0..).zip(extents).fold(1.into(), |other, (each, extent)| {
                        let is_it = self.binary(Binary::Equal, axis, each);
                        self.select(is_it, extent, other)
                    }),
                }
            }
            ("_count", [Borrowed(ty, array)]) => self.count(&Indexed::new(array[0], ty)),
            ("_at", [Borrowed(ty, array), Borrowed(_, position)]) => {
                let count = self.count(&Indexed::new(array[0], ty));
                self.check_index(position[0], count, (0, 1), None, site);
                return self.load_element(array[0], layout::element(ty), position[0]);
            }
            ("_push", [Inout(ty, array), Borrowed(_, item)]) => {
                return self.push(array[0], layout::element(ty), item, site).map(|()| Vec::new());
            }
            ("_pop", [Inout(ty, array)]) => {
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
            ("_take", [Inout(ty, place)]) => {
                let value = self.snapshot(place);
                let zeros: Leaves = self.layout(ty)?.leaves.iter().map(|leaf| leaf.cell.zero()).collect();
                self.assign(place, &zeros);
                return Ok(value);
            }
            _ => unreachable!("the library declares an intrinsic `{name}` that the compiler does not have"),
        };
        Ok(vec![value])
    }

    fn count(&mut self, array: &Indexed) -> Operand {
        let extents = self.extents(array);
        self.product(&extents)
    }
}
