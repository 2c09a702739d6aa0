//! Computes `array op= tree`, `slice op= tree` and `slice = tree` straight into the array.
//!
//! The right side counts as read whole before anything is written. So where it reads the same array, that is only
//! done for the very elements that are written, or for another row or column.

use spmd_abi::Check;
use spmd_check::tree::BinaryOp;
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::elementwise::{ArrayOperand, Fused};
use super::index::{Indexed, Subscript, ViewOperands};
use super::place::EvaluatedPlace;
use super::{Lowered, Lowerer};
use crate::build::Emit;
use crate::program::Statement;
use crate::value::{Binary, Operand, Var};

/// A slice of an array that has been opened.
struct OpenSlice<'a> {
    array: Var,
    whole: Indexed,
    view: ViewOperands,
    place: &'a EvaluatedPlace,
}

impl Lowerer<'_, '_> {
    /// `array` holds the open place, whose variable the tree's own code has left as it was.
    pub(super) fn update_array(
        &mut self,
        place: &EvaluatedPlace,
        array: Var,
        op: BinaryOp,
        mut tree: Fused,
        span: Span,
    ) -> Lowered<()> {
        tree.arrays_in(place.local, |read| {
            if read.source == Some(array) && read.view.is_none() {
                read.whole.object = array.into();
            }
        });
        let (before, site) = (self.leaf(vec![array.into()], place.ty.clone()), self.site(span));
        let tree = self.combine_at(op, before, tree, place.ty.clone(), site)?;
        self.emit(Statement::Unshare(array, site));
        self.fill_array(array, tree, site);
        Ok(())
    }

    /// `may_be_stale` if the tree's own code may have changed the place's variable after reading it.
    pub(super) fn write_slice(
        &mut self,
        place: &EvaluatedPlace,
        mut tree: Fused,
        op: Option<BinaryOp>,
        may_be_stale: bool,
        span: Span,
    ) -> Lowered<()> {
        if place.is_in_window() {
            let value = match op {
                Some(op) => {
                    self.read_place(place).and_then(|before| self.updated(place, before, op, tree, span))?
                }
                None => self.materialise(tree, span)?,
            };
            return self.write_place(place, &place.ty, &value);
        }
        let ((outer, subscripts), mut opened) = (place.split_slice(), Vec::new());
        let mut may_overlap = false;
        tree.arrays_in(place.local, |_| may_overlap = true);
        // Holding on to the array instead would copy all of it. The right side fails before the left is checked.
        if may_overlap && (may_be_stale || !outer.is_variable() || tree.may_fail()) {
            tree = self.stored(tree, span)?;
        }
        let array = self.open(&outer, &mut opened)?[0];
        let whole = Indexed::new(array.into(), &outer.ty);
        let slice = OpenSlice { array, view: self.slice(&whole, subscripts, place.site), whole, place };
        let (mut direct, mut is_safe) = (tree.clone(), Operand::Int(1));
        direct.arrays_in(place.local, |read| {
            if read.source == Some(array) {
                let is_harmless = self.is_same_or_apart(read, &slice.view, subscripts);
                is_safe = self.binary(Binary::And, is_safe, is_harmless);
                read.whole.object = array.into();
            }
        });
        if is_safe == 1.into() {
            self.compute_into(&slice, direct, op)?;
            return self.close(opened);
        }
        let nothing = self.layout(&Type::Unit)?;
        let through_copy = |this: &mut Self| {
            let value = this.materialise(tree, span)?;
            if op.is_none() {
                return this.write_view(&slice.whole, &slice.view, false, &value, place.site);
            }
            let tree = this.leaf(value, place.ty.clone());
            this.compute_into(&slice, tree, op)
        };
        self.branch(
            is_safe,
            &nothing,
            |this| this.compute_into(&slice, direct, op).map(|()| Vec::new()),
            |this| through_copy(this).map(|()| Vec::new()),
        )?;
        self.close(opened)
    }

    fn compute_into(&mut self, slice: &OpenSlice<'_>, mut tree: Fused, op: Option<BinaryOp>) -> Lowered<()> {
        let OpenSlice { array, view, place, .. } = *slice;
        if let Some(op) = op {
            let before = Fused::view_of(slice.whole.clone(), view);
            tree = self.combine_at(op, before, tree, place.ty.clone(), place.site)?;
        } else if let Some(extents) = tree.extents {
            let check = Check::Shapes { dimensions: view.dimensions as u8, assigning: true };
            self.check_shapes(&view.extents, &extents, check, place.site);
        }
        self.emit(Statement::Unshare(array, place.site));
        self.fill_view(array, view, tree, place.site);
        Ok(())
    }

    /// Whether a read of the array that is written has each element in step with the write, or has none of its elements.
    fn is_same_or_apart(
        &mut self,
        read: &ArrayOperand,
        written: &ViewOperands,
        subscripts: &[Subscript],
    ) -> Operand {
        let Some(view) = read.view else { return 0.into() };
        let mut is_so = self.binary(Binary::Equal, view.offset, written.offset);
        for (&a, &b) in view.strides.iter().zip(&written.strides).filter(|(a, b)| a != b) {
            let is_equal = self.binary(Binary::Equal, a, b);
            is_so = self.binary(Binary::And, is_so, is_equal);
        }
        for pair in read.subscripts.iter().zip(subscripts) {
            if let (&Subscript::At(a), &Subscript::At(b)) = pair {
                let differs = self.binary(Binary::NotEqual, a, b);
                is_so = self.binary(Binary::Or, is_so, differs);
            }
        }
        is_so
    }
}
