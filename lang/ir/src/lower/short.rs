//! Makes short arrays without a call: a loop over a few elements is quicker than a primitive.
//!
//! Where the length is a constant the choice folds and the loop is unrolled, so the array may end up in registers.

use spmd_abi::{MAX_DIMENSIONS, Site, Support};
use spmd_check::library::LangItem;
use spmd_check::tree::{Expr, ExprKind};
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::emit::{Bounds, Passed};
use super::index::{Indexed, ViewOperands};
use super::{Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::layout;
use crate::program::{For, LoopRole, Statement};
use crate::value::{Binary, Class, Operand};

/// The most elements of a short array.
const SHORT: i64 = 16;

/// How many iterations a short loop is taken to have.
const USUAL_ITERATIONS: f32 = 4.0;

/// A larger `matrix` of literals is quicker to compile as rows.
const MAX_LITERAL: usize = 64;

impl<'p> Lowerer<'_, 'p> {
    /// `passed` has the element, and all four extents.
    pub(super) fn fill(&mut self, passed: &[Passed], ty: &Type, site: Site) -> Lowered {
        let [Passed::Borrowed(_, value), Passed::Borrowed(_, extents)] = passed else {
            unreachable!("the library passes an element and extents")
        };
        let call = |this: &mut Self| this.support(Support::Fill, passed, ty, site);
        self.short_or(ty, extents, site, |_, _| Ok(value.clone()), call)
    }

    pub(super) fn copy_view(&mut self, whole: &Indexed, view: &ViewOperands, site: Site) -> Lowered {
        if whole.is_segment() || view.dimensions > 1 {
            return self.call_slice(whole, view, site);
        }
        let read = |this: &mut Self, at| {
            let element = this.element_of_view(whole.object, whole.element(), view, &[at])?;
            this.load(element, whole.element())
        };
        let ty = Type::array(whole.element().clone(), 1);
        self.short_or(&ty, &view.extents, site, read, |this| this.call_slice(whole, view, site))
    }

    /// The items of each row, in `matrix([[…], […]])`.
    pub(super) fn rows_of_short_matrix(&self, call: &'p Expr) -> Option<Vec<&'p [Expr]>> {
        let items =
            |array: &'p Expr| if let ExprKind::Array(items) = &array.kind { Some(&items[..]) } else { None };
        let [rows] = self.arguments_to(LangItem::Matrix, call)?;
        let rows: Vec<_> = items(rows)?.iter().map(items).collect::<Option<_>>()?;
        let width = rows.first()?.len();
        (rows.iter().all(|row| row.len() == width) && rows.len() * width <= MAX_LITERAL).then_some(rows)
    }

    pub(super) fn matrix_literal(&mut self, rows: &[&'p [Expr]], ty: &Type, span: Span) -> Lowered {
        let items = rows.iter().copied().flatten().map(|item| self.expression(item));
        let items = items.collect::<Lowered<Vec<Leaves>>>()?;
        self.array_of(&items, [rows.len(), rows[0].len(), 1, 1], ty, span)
    }

    /// Emits a loop from 0 that has so few iterations that it neither polls nor gains from vectors.
    pub(super) fn short_loop(
        &mut self,
        count: Operand,
        body: impl FnOnce(&mut Self, Operand) -> Lowered<()>,
    ) -> Lowered<()> {
        let variable = self.function.variable(Class::Int);
        let (body, outcome) = self.nested(|this| body(this, variable.into()));
        let (Bounds { start, end, step }, role) =
            (Bounds::up_to(count), LoopRole::Generated(USUAL_ITERATIONS));
        self.emit(Statement::For(Box::new(For { variable, start, end, step, body, role })));
        outcome
    }

    pub(super) fn is_short(&mut self, extents: &[Operand]) -> Operand {
        self.has_at_most(SHORT, extents)
    }

    /// Whether no extent is negative, and neither one of them nor their product exceeds `most`.
    pub(super) fn has_at_most(&mut self, most: i64, extents: &[Operand]) -> Operand {
        let mut factors: Vec<_> = extents.iter().copied().filter(|&extent| extent != 1.into()).collect();
        if factors.len() > 1 {
            factors.push(self.product(&factors));
        }
        factors.into_iter().fold(1.into(), |all, factor| {
            let is_small = self.binary(Binary::Below, factor, most + 1);
            self.binary(Binary::And, all, is_small)
        })
    }

    /// An array with the element that `item` gives for each position if it is short and flat, and otherwise from `call`.
    fn short_or(
        &mut self,
        ty: &Type,
        extents: &[Operand],
        site: Site,
        item: impl FnOnce(&mut Self, Operand) -> Lowered,
        call: impl FnOnce(&mut Self) -> Lowered,
    ) -> Lowered {
        let (element, layout) = (layout::element(ty), self.layout(ty)?);
        if !self.layout(element)?.is_flat() {
            return call(self);
        }
        let mut padded = [1.into(); MAX_DIMENSIONS];
        let dimensions = layout::dimensions(ty);
        padded[..dimensions].copy_from_slice(&extents[..dimensions]);
        let is_short = self.is_short(&padded);
        let make = |this: &mut Self| {
            let (array, count) = (this.allocate(ty, padded, Vec::new(), site)?, this.product(&padded));
            this.short_loop(count, |this, at| {
                let item = item(this, at)?;
                this.initialise(array, element, 0.into(), at, &item)
            })?;
            Ok(vec![array.into()])
        };
        self.branch(is_short, &layout, make, call)
    }
}
