//! Array literals, and allocating and pushing onto an array.

use spmd_abi::Site;
use spmd_check::tree::Expr;
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::index::{Element, Extents};
use super::{Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::layout;
use crate::program::{Allocation, Statement, Static};
use crate::value::{Binary, Class, Operand, Rvalue, Var};

impl<'p> Lowerer<'_, 'p> {
    pub(super) fn array_literal(&mut self, items: &'p [Expr], ty: &Type, span: Span) -> Lowered {
        let items = items.iter().map(|item| self.expression(item)).collect::<Lowered<Vec<Leaves>>>()?;
        if items.iter().flatten().all(|leaf| leaf.var().is_none()) {
            return Ok(vec![self.constant_array(&items, ty)?]);
        }
        self.array_of(&items, [items.len(), 1, 1, 1], ty, span)
    }

    pub(super) fn array_of(
        &mut self,
        items: &[Leaves],
        extents: [usize; 4],
        ty: &Type,
        span: Span,
    ) -> Lowered {
        let site = self.site(span);
        let array = self.allocate(ty, extents.map(|extent| Operand::Int(extent as i64)), Vec::new(), site)?;
        for (at, item) in (0..).zip(items) {
            self.initialise(array, layout::element(ty), 0.into(), at.into(), item)?;
        }
        Ok(vec![array.into()])
    }

    pub(super) fn allocate(
        &mut self,
        ty: &Type,
        extents: Extents,
        recycled: Vec<(Var, Operand)>,
        site: Site,
    ) -> Lowered<Var> {
        let (ty, result) = (self.layout(ty)?.descriptor, self.function.variable(Class::Object));
        self.emit(Statement::Allocate(Box::new(Allocation { result, ty, extents, recycled, site })));
        Ok(result)
    }

    pub(super) fn push(&mut self, array: Var, element: &Type, item: &[Operand], site: Site) -> Lowered<()> {
        self.emit(Statement::Unshare(array, site));
        let (length, capacity) =
            (self.compute(Rvalue::Extent(array.into(), 0)), self.compute(Rvalue::Capacity(array.into())));
        let is_full = self.binary(Binary::Equal, length, capacity);
        self.emit(Statement::If(is_full, vec![Statement::Grow(array, site)], Vec::new()));
        self.initialise(array, element, 0.into(), length, item)?;
        let longer = self.binary(Binary::Add, length, 1);
        self.emit(Statement::SetLength(array, longer));
        Ok(())
    }

    pub(super) fn initialise(
        &mut self,
        array: Var,
        ty: &Type,
        base: Operand,
        index: Operand,
        item: &[Operand],
    ) -> Lowered<()> {
        let (element, layout) =
            (Element { base, ..self.element_at(array.into(), ty, index)? }, self.layout(ty)?);
        self.store(element, &layout.leaves, item);
        Ok(())
    }

    pub(super) fn constant_array(&mut self, items: &[Leaves], ty: &Type) -> Lowered<Operand> {
        let (leaves, ty) = (self.layout(layout::element(ty))?.leaves, self.layout(ty)?.descriptor);
        Ok(self.unit.add_static(Static::Array { ty, length: items.len(), leaves, values: items.concat() }))
    }
}
