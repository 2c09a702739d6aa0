//! `sum` and `dot` of floats, without an array for a slice or for the value of an expression.
//!
//! The terms are added in the library's [order](spmd_abi::pairwise). A few are added as they are computed. More are
//! computed a block at a time into one small array, and the runtime adds each block.

use spmd_abi::{Number, Site, Support, pairwise};
use spmd_check::library::LangItem;
use spmd_check::tree::{Expr, ExprKind};
use spmd_check::types::Type;

use super::elementwise::Fused;
use super::emit::{Bounds, Passed};
use super::{Lowered, Lowerer};
use crate::build::Emit;
use crate::program::{For, LoopRole, Statement};
use crate::value::{Binary, Class, Operand, Rvalue};

/// How many terms a short sum is taken to have.
const USUAL_TERMS: f32 = 4.0;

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
        let ExprKind::Call(instance, _) = &call.kind else { unreachable!("a sum is a call") };
        let (mut factors, mut counts, mut stored) = (Vec::new(), Vec::new(), Vec::new());
        for argument in arguments {
            let mut tree = self.operation(argument)?;
            if !tree.is_one_run() {
                tree = self.stored(tree, argument.span)?;
            }
            stored.push(tree.as_stored());
            counts.push(self.flatten(&mut tree));
            factors.push(tree);
        }
        let site = self.site(call.span);
        if let [first, second] = counts[..] {
            self.invoke_item(LangItem::CheckDot, &[], vec![Passed::int(first), Passed::int(second)], site)?;
        }
        let (layout, instance) = (self.layout(ty)?, self.concrete_instance(instance)?);
        let terms = Terms { factors, count: counts[0], ty, class: layout.leaves[0].cell.class(), site };
        let columns = pairwise::columns(layout.stride() as usize);
        let is_short = self.binary(Binary::Less, terms.count, columns as i64);
        self.branch(
            is_short,
            &layout,
            |this| this.add_in_order(&terms),
            |this| match stored.into_iter().collect() {
                Some(arrays) => this.invoke(instance, arrays, site),
                None => this.add_in_blocks(&terms, columns),
            },
        )
    }

    fn add_in_order(&mut self, terms: &Terms<'_>) -> Lowered {
        let total = self.declare(Rvalue::Copy(Operand::zero(terms.class)));
        let variable = self.function.variable(Class::Int);
        let (body, outcome) = self.nested(|this| {
            let term = this.term(terms, variable.into())?;
            this.emit(Statement::Let(total, Rvalue::Binary(Binary::FloatAdd, total.into(), term)));
            Ok(())
        });
        let (Bounds { start, end, step }, role) =
            (Bounds::up_to(terms.count), LoopRole::Generated(USUAL_TERMS));
        self.emit(Statement::For(Box::new(For { variable, start, end, step, body, role })));
        outcome.map(|()| vec![total.into()])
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
