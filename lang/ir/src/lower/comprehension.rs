//! Comprehensions: those whose shape is known beforehand, and those that keep only some of their items.

use spmd_abi::{MAX_DIMENSIONS, Site, Support};
use spmd_check::tree::Comprehension;
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::control::Iterable;
use super::emit::{Bounds, Passed};
use super::index::Extents;
use super::{Lowered, Lowerer};
use crate::build::Emit;
use crate::layout;
use crate::program::Statement;
use crate::value::{Binary, Operand, Rvalue, Var};

/// A filter makes room for this many bytes at a time, since it may keep very few of very many items.
const CHUNK_BYTES: u32 = 32 << 10;

/// The operations that an element may take and still be computed for an item that is not kept.
const MAX_SPECULATED: usize = 4;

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
            return self.filter(comprehension, &axes[0], ty, site);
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

    fn filter(
        &mut self,
        comprehension: &'p Comprehension,
        items: &Iterable,
        ty: &Type,
        site: Site,
    ) -> Lowered {
        let (element, empty) = (layout::element(ty), self.constant_array(&[], ty)?);
        let (array, pattern) = (self.copies(&[empty])[0], &comprehension.generators[0].pattern);
        let is_kept = |this: &mut Self| {
            comprehension.filter.as_ref().map_or(Ok(1.into()), |filter| this.scalar(filter))
        };
        let layout = self.layout(element)?;
        if !layout.is_flat() {
            // The length has to be right whenever the array may be released.
            self.each(items, pattern, site, |this, _| {
                let is_kept = is_kept(this)?;
                this.when(is_kept, |this| {
                    let item = this.expression(&comprehension.element)?;
                    this.push(array, element, &item, site)
                });
                Ok(())
            });
            return Ok(vec![array.into()]);
        }
        let (all, chunk) = (self.bounds(items), i64::from((CHUNK_BYTES / layout.stride().max(1)).max(1)));
        let (kept, next) = (self.declare(Rvalue::Copy(0.into())), self.declare(Rvalue::Copy(all.start)));
        let so_far = || [Passed::Inout(ty.clone(), vec![array]), Passed::int(kept)];
        self.repeat(site, |this| {
            let start = this.compute(Rvalue::Copy(next.into()));
            let left = this.trip_count(Bounds { start, ..all });
            let is_last = this.binary(Binary::Below, left, chunk + 1);
            let span = this.binary(Binary::WrappingMultiply, all.step, chunk);
            let beyond = this.binary(Binary::WrappingAdd, start, span);
            let (count, end) = (this.select(is_last, left, chunk), this.select(is_last, all.end, beyond));
            this.support(
                Support::MakeRoom,
                &[&so_far()[..], &[Passed::int(count)]].concat(),
                &Type::Unit,
                site,
            )?;
            this.emit(Statement::Unshare(array, site));
            this.each_within(items, Bounds { start, end, ..all }, pattern, site, |this, _| {
                let is_kept = is_kept(this)?;
                this.keep(comprehension, is_kept, array, kept, element)
            });
            this.assign(&[next], &[end]);
            Ok(this.not(is_last))
        });
        self.support(Support::Trim, &so_far(), &Type::Unit, site)?;
        Ok(vec![array.into()])
    }

    /// Writes the element after the `kept` ones. A cheap one is written in any case and only counted on the condition,
    /// which leaves no branch to mispredict.
    fn keep(
        &mut self,
        comprehension: &'p Comprehension,
        is_kept: Operand,
        array: Var,
        kept: Var,
        element: &Type,
    ) -> Lowered<()> {
        let first_local = self.function.variables.next_key();
        let (mut code, item) = self.nested(|this| this.expression(&comprehension.element));
        let is_unconditional = item.is_ok() && is_cheap(&code, first_local);
        if let Ok(item) = item {
            let (store, outcome) =
                self.nested(|this| this.initialise(array, element, 0.into(), kept.into(), &item));
            let step = if is_unconditional { is_kept } else { 1.into() };
            code.extend(store);
            code.extend(
                outcome.map(|()| Statement::Let(kept, Rvalue::Binary(Binary::Advance, kept.into(), step))),
            );
        }
        self.emit(Statement::If(if is_unconditional { 1.into() } else { is_kept }, code, Vec::new()));
        Ok(())
    }
}

/// Whether the statements are a few computations that are safe on any item, and assign no older variable.
fn is_cheap(code: &[Statement], first_local: Var) -> bool {
    let cost = |statement: &Statement| match statement {
        Statement::Let(var, _) if *var < first_local => None,
        Statement::Let(_, Rvalue::Copy(_)) => Some(0),
        Statement::Let(_, value) if value.is_speculable() && !value.is_call() => Some(1),
        _ => None,
    };
    code.iter().map(cost).sum::<Option<usize>>().is_some_and(|cost| cost <= MAX_SPECULATED)
}
