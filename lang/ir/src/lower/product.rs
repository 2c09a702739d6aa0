//! The operator `@`. A transposed or sliced operand is read where it lies, and a small product of floats needs no call.

use spmd_abi::{MAX_DIMENSIONS, Number, Site, Support};
use spmd_check::library::LangItem;
use spmd_check::tree::Expr;
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::elementwise::{ArrayOperand, Fused};
use super::emit::Passed;
use super::index::{Indexed, ViewOperands};
use super::{Lowered, Lowerer};
use crate::build::Emit;
use crate::layout;
use crate::value::{Binary, Operand, Rvalue};

/// Up to so many multiplications, scalar loops are quicker than the runtime's kernels, which also add in order there.
const FEW_MULTIPLICATIONS: i64 = 128;

/// An operand as a matrix: a vector is one row on the left, and one column on the right.
struct Factor {
    whole: Indexed,
    view: ViewOperands,
}

impl<'p> Lowerer<'_, 'p> {
    /// Evaluates an operand of `@`.
    pub(super) fn factor(&mut self, expr: &'p Expr) -> Lowered<Fused> {
        let transposed = self.arguments_to(LangItem::ArrayTranspose, expr);
        let Some([matrix]) = transposed.filter(|_| layout::dimensions(&self.concrete(&expr.ty)) == 2) else {
            let tree = self.operation(expr)?;
            return self.readable(tree, expr.span);
        };
        let tree = self.operation(matrix)?;
        let tree = self.readable(tree, expr.span)?;
        let Factor { whole, mut view } = self.as_matrix(&tree, 0);
        view.extents.swap(0, 1);
        view.strides.swap(0, 1);
        Ok(Fused::view_of(whole, view))
    }

    pub(super) fn matrix_product(&mut self, left: Fused, right: Fused, ty: &Type, span: Span) -> Lowered {
        let (left, right) = (self.readable(left, span)?, self.readable(right, span)?);
        if !matches!(layout::element(ty), Type::Number(Number::Float | Number::F32)) {
            return self.call_product(left, right, ty, span);
        }
        let (a, b) = (self.as_matrix(&left, 1), self.as_matrix(&right, 0));
        let ([rows, inner, ..], [height, columns, ..]) = (a.view.extents, b.view.extents);
        let (agree, is_short) = (self.binary(Binary::Equal, inner, height), self.is_short(&[inner]));
        let is_small = self.has_at_most(FEW_MULTIPLICATIONS, &[rows, inner, columns]);
        let is_easy =
            [is_short, is_small].into_iter().fold(agree, |all, test| self.binary(Binary::And, all, test));
        let mut extents = [1.into(); MAX_DIMENSIONS];
        let kept = [(rows, &left), (columns, &right)]
            .into_iter()
            .filter(|(_, side)| layout::dimensions(&side.ty) == 2);
        extents.iter_mut().zip(kept).for_each(|(extent, (kept, _))| *extent = kept);
        let (layout, site) = (self.layout(ty)?, self.site(span));
        self.branch(
            is_easy,
            &layout,
            |this| {
                let product = this.allocate(ty, extents, Vec::new(), site)?;
                this.multiply(&a, &b, product.into()).map(|()| vec![product.into()])
            },
            |this| this.call_product(left, right, ty, span),
        )
    }

    fn readable(&mut self, tree: Fused, span: Span) -> Lowered<Fused> {
        if tree.is_computed_array() { self.stored(tree, span) } else { Ok(tree) }
    }

    /// A vector lies along `axis`.
    fn as_matrix(&mut self, tree: &Fused, axis: usize) -> Factor {
        let ArrayOperand { whole, view, .. } = tree.as_array().expect("it is readable").clone();
        let (dimensions, extents) = (layout::dimensions(&tree.ty), tree.extents.expect("it is an array"));
        let mut view = view.unwrap_or_else(|| self.dense_view(dimensions, extents));
        if std::mem::replace(&mut view.dimensions, 2) == 1 {
            view.extents.swap(0, axis);
            view.strides.swap(0, axis);
        }
        Factor { whole, view }
    }

    fn multiply(&mut self, a: &Factor, b: &Factor, product: Operand) -> Lowered<()> {
        let ([rows, inner, ..], [_, columns, ..]) = (a.view.extents, b.view.extents);
        let element = a.whole.element();
        let (leaves, all) =
            (self.layout(element)?.leaves, self.dense_view(2, [rows, columns, 1.into(), 1.into()]));
        let read = |this: &mut Self, factor: &Factor, position: [Operand; 2]| {
            let cell = this.element_of_view(factor.whole.object, element, &factor.view, &position)?;
            Ok(this.load(cell, element)?[0])
        };
        self.short_loop(rows, |this, i| {
            this.short_loop(columns, |this, j| {
                let total = this.declare(Rvalue::Copy(leaves[0].cell.zero()));
                this.short_loop(inner, |this, k| {
                    let (x, y) = (read(this, a, [i, k])?, read(this, b, [k, j])?);
                    let term = this.binary(Binary::FloatMultiply, x, y);
                    let sum = this.binary(Binary::FloatAdd, total, term);
                    this.assign(&[total], &[sum]);
                    Ok(())
                })?;
                let cell = this.element_of_view(product, element, &all, &[i, j])?;
                this.store(cell, &leaves, &[total.into()]);
                Ok(())
            })
        })
    }

    fn call_product(&mut self, left: Fused, right: Fused, ty: &Type, span: Span) -> Lowered {
        let site = self.site(span);
        let (support, mut passed) = match left.as_array() {
            Some(ArrayOperand { whole, view: Some(view), .. })
                if whole.ty == left.ty && layout::dimensions(&right.ty) == 1 =>
            {
                (
                    Support::ViewProduct,
                    vec![Passed::Borrowed(left.ty.clone(), vec![whole.object]), self.pass_view(view)],
                )
            }
            _ => (Support::MatrixProduct, vec![self.pass_whole(left, site)?]),
        };
        passed.push(self.pass_whole(right, site)?);
        self.support(support, &passed, ty, site)
    }

    fn pass_whole(&mut self, tree: Fused, site: Site) -> Lowered<Passed> {
        let ArrayOperand { whole, view, .. } = tree.as_array().expect("it is readable");
        let array = view.map_or(Ok(vec![whole.object]), |view| self.call_slice(whole, &view, site))?;
        Ok(Passed::Borrowed(tree.ty, array))
    }
}
