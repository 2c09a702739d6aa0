//! `sum` and `dot` of floats, without an array for a slice or for the value of an expression.
//!
//! The terms are added in the library's [order](spmd_abi::pairwise). A few are added as they are computed. More, unless
//! they lie side by side already, are computed a block at a time into one small array, and the runtime adds each block.

use spmd_abi::{Number, Site, Support, pairwise};
use spmd_check::library::LangItem;
use spmd_check::tree::Expr;
use spmd_check::types::Type;

use super::elementwise::{ArrayOperand, Fused};
use super::emit::{Bounds, Passed};
use super::{Lowered, Lowerer};
use crate::build::Emit;
use crate::program::Statement;
use crate::value::{Binary, Class, Operand, Rvalue};

/// The products of the elements of one or two arrays.
struct Terms<'a> {
    factors: Vec<Fused>,
    count: Operand,
    ty: &'a Type,
    class: Class,
    site: Site,
}

impl<'p> Lowerer<'_, 'p> {
    /// The arguments of a call of `sum` or `dot` on floats.
    pub(super) fn factors_of_sum(&self, call: &'p Expr, ty: &Type) -> Option<Vec<&'p Expr>> {
        if !matches!(ty, Type::Number(Number::Float | Number::F32)) {
            return None;
        }
        let summed = self.arguments_to::<1>(LangItem::ArraySum, call).map(Vec::from);
        summed.or_else(|| self.arguments_to::<2>(LangItem::Dot, call).map(Vec::from))
    }

    pub(super) fn sum(&mut self, arguments: &[&'p Expr], call: &'p Expr, ty: &Type) -> Lowered {
        let (mut factors, mut counts) = (Vec::new(), Vec::new());
        for argument in arguments {
            let mut tree = self.operation(argument)?;
            if !tree.is_one_run() {
                tree = self.stored(tree, argument.span)?;
            }
            counts.push(self.flatten(&mut tree));
            factors.push(tree);
        }
        let site = self.site(call.span);
        if let [first, second] = counts[..] {
            self.invoke_item(LangItem::CheckDot, &[], vec![Passed::int(first), Passed::int(second)], site)?;
        } else if let Some(operands) = factors[0].as_product() {
            factors = operands.to_vec();
        }
        let layout = self.layout(ty)?;
        let terms = Terms { factors, count: counts[0], ty, class: layout.leaves[0].cell.class(), site };
        let columns = pairwise::columns(layout.stride() as usize);
        let is_short = self.binary(Binary::Less, terms.count, columns as i64);
        self.branch(
            is_short,
            &layout,
            |this| this.add_in_order(&terms),
            |this| this.add_many(&terms, columns),
        )
    }

    fn add_in_order(&mut self, terms: &Terms<'_>) -> Lowered {
        let total = self.declare(Rvalue::Copy(Operand::zero(terms.class)));
        self.short_loop(terms.count, |this, at| {
            let term = this.term(terms, at)?;
            this.emit(Statement::Let(total, Rvalue::Binary(Binary::FloatAdd, total.into(), term)));
            Ok(())
        })?;
        Ok(vec![total.into()])
    }

    /// The runtime reads runs of adjacent elements where they lie.
    fn add_many(&mut self, terms: &Terms<'_>, columns: usize) -> Lowered {
        let (mut passed, mut are_adjacent) = (vec![Passed::int(terms.count)], Operand::Int(1));
        for factor in &terms.factors {
            let Some(ArrayOperand { whole, view: Some(view), .. }) = factor.as_array() else {
                return self.add_in_blocks(terms, columns);
            };
            passed.extend([Passed::Borrowed(whole.ty.clone(), vec![whole.object]), Passed::int(view.offset)]);
            if view.strides[0] != 1.into() {
                let is_adjacent = self.binary(Binary::Equal, view.strides[0], 1);
                are_adjacent = self.binary(Binary::And, are_adjacent, is_adjacent);
            }
        }
        let support = if terms.factors.len() == 1 { Support::SumOfRun } else { Support::DotOfRuns };
        let call = |this: &mut Self| this.support(support, &passed, terms.ty, terms.site);
        if are_adjacent == 1.into() {
            return call(self);
        }
        let layout = self.layout(terms.ty)?;
        self.branch(are_adjacent, &layout, call, |this| this.add_in_blocks(terms, columns))
    }

    fn add_in_blocks(&mut self, terms: &Terms<'_>, columns: usize) -> Lowered {
        let Terms { count, ty, site, .. } = *terms;
        let (array, leaves) = (Type::array(ty.clone(), 1), self.layout(ty)?.leaves);
        let longest = self.binary(Binary::Min, count, (pairwise::ROWS * columns) as i64);
        let room = self.binary(Binary::Add, longest, pairwise::MAX_DEPTH as i64);
        let block = self.allocate(&array, [room, 1.into(), 1.into(), 1.into()], Vec::new(), site)?;
        let (total, next) = (self.function.variable(terms.class), self.declare(Rvalue::Copy(0.into())));
        self.repeat(site, |this| {
            let start = this.compute(Rvalue::Copy(next.into()));
            let with_position = |block| [block, Passed::int(count), Passed::int(start)];
            let passed = with_position(Passed::Borrowed(array.clone(), vec![block.into()]));
            let length = this.support(Support::BlockLength, &passed, &Type::INT, site)?[0];
            this.emit(Statement::Unshare(block, site));
            this.counted(Bounds::up_to(length), site, |this, at| {
                let position = this.binary(Binary::Add, start, at);
                let (term, element) = (this.term(terms, position)?, this.element_at(block.into(), ty, at)?);
                this.store(element, &leaves, &[term]);
                Ok(())
            });
            let passed = with_position(Passed::Inout(array.clone(), vec![block]));
            let so_far = this.support(Support::AddBlock, &passed, ty, site)?[0];
            let end = this.binary(Binary::Add, start, length);
            this.assign(&[total, next], &[so_far, end]);
            Ok(this.binary(Binary::Less, end, count))
        });
        Ok(vec![total.into()])
    }

    fn term(&mut self, terms: &Terms<'_>, position: Operand) -> Lowered<Operand> {
        let mut product = self.evaluate(&terms.factors[0], &[position])?[0];
        for factor in &terms.factors[1..] {
            let element = self.evaluate(factor, &[position])?[0];
            product = self.binary(Binary::FloatMultiply, product, element);
        }
        Ok(product)
    }
}
