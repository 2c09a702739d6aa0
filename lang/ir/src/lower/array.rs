//! Array literals and comprehensions, and pushing onto an array.

use spmd_abi::{MAX_DIMENSIONS, Site};
use spmd_check::tree::{Comprehension, Expr};
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::control::Iterable;
use super::emit::Bounds;
use super::index::{Element, Extents};
use super::{Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::layout;
use crate::program::{Allocation, Statement, Static};
use crate::value::{Binary, Class, Operand, Rvalue, Var};

/// A comprehension whose shape is known before its first element.
struct Grid<'a, 'p> {
    comprehension: &'p Comprehension,
    axes: &'a [Iterable],
    extents: Extents,
    array: Var,
    element: &'a Type,
    site: Site,
}

impl<'p> Lowerer<'_, 'p> {
    pub(super) fn array_literal(&mut self, items: &'p [Expr], ty: &Type, span: Span) -> Lowered {
        let items = items.iter().map(|item| self.expression(item)).collect::<Lowered<Vec<Leaves>>>()?;
        if items.iter().flatten().all(|leaf| leaf.var().is_none()) {
            return Ok(vec![self.constant_array(&items, ty)?]);
        }
        let (length, site) = (Operand::Int(items.len() as i64), self.site(span));
        let array = self.allocate(ty, [length, 1.into(), 1.into(), 1.into()], Vec::new(), site)?;
        for (at, item) in (0..).zip(&items) {
            self.initialise(array, layout::element(ty), 0.into(), at.into(), item)?;
        }
        Ok(vec![array.into()])
    }

    pub(super) fn comprehension(
        &mut self,
        comprehension: &'p Comprehension,
        ty: &Type,
        span: Span,
    ) -> Lowered {
        let generators = &comprehension.generators;
        let axes =
            generators.iter().map(|generator| self.items(&generator.items)).collect::<Lowered<Vec<_>>>()?;
        let (element, site) = (layout::element(ty), self.site(span));
        if comprehension.filter.is_some() || matches!(axes[0], Iterable::Map { .. }) {
            let empty = self.constant_array(&[], ty)?;
            let array = self.copies(&[empty])[0];
            self.each(&axes[0], &generators[0].pattern, site, |this, _| {
                let is_kept =
                    comprehension.filter.as_ref().map_or(Ok(1.into()), |filter| this.scalar(filter))?;
                this.when(is_kept, |this| {
                    let item = this.expression(&comprehension.element)?;
                    this.push(array, element, &item, site)
                });
                Ok(())
            });
            return Ok(vec![array.into()]);
        }
        let mut extents = [1.into(); MAX_DIMENSIONS];
        for (extent, axis) in extents.iter_mut().zip(&axes) {
            let bounds = self.bounds(axis);
            // A range can have more iterations than an int holds.
            let iterations = self.trip_count(bounds);
            let is_huge = self.binary(Binary::Less, iterations, 0);
            *extent = self.select(is_huge, i64::MAX, iterations);
        }
        let array = self.allocate(ty, extents, Vec::new(), site)?;
        self.fill_grid(&Grid { comprehension, axes: &axes, extents, array, element, site }, 0, 0.into());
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

    /// Loops over one axis; `base` is the position of its first element.
    fn fill_grid(&mut self, grid: &Grid<'_, 'p>, axis: usize, base: Operand) {
        let bounds = self.bounds(&grid.axes[axis]);
        self.each(&grid.axes[axis], &grid.comprehension.generators[axis].pattern, grid.site, |this, at| {
            let index = this.trip_count(Bounds { end: at, ..bounds });
            if axis + 1 == grid.axes.len() {
                let item = this.expression(&grid.comprehension.element)?;
                return this.initialise(grid.array, grid.element, base, index, &item);
            }
            let outer = this.binary(Binary::WrappingAdd, base, index);
            let base = this.binary(Binary::WrappingMultiply, outer, grid.extents[axis + 1]);
            this.fill_grid(grid, axis + 1, base);
            Ok(())
        });
    }

    fn initialise(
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

    fn constant_array(&mut self, items: &[Leaves], ty: &Type) -> Lowered<Operand> {
        let (leaves, ty) = (self.layout(layout::element(ty))?.leaves, self.layout(ty)?.descriptor);
        Ok(self.unit.add_static(Static::Array { ty, length: items.len(), leaves, values: items.concat() }))
    }
}
