//! `assert(a == b)`, and the other comparisons: both sides are kept for the report.

use spmd_check::library::LangItem;
use spmd_check::tree::{Expr, ExprKind};
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::emit::Passed;
use super::{Lowered, Lowerer};
use crate::build::Emit;

pub(super) struct Assertion<'p> {
    comparison: &'p Expr,
    message: Option<&'p Expr>,
}

impl<'p> Lowerer<'_, 'p> {
    pub(super) fn asserted_comparison(&self, call: &'p Expr) -> Option<Assertion<'p>> {
        let (comparison, message) = match self.arguments_to(LangItem::Assert, call) {
            Some([condition, message]) => (condition, Some(message)),
            None => (self.arguments_to::<1>(LangItem::Assert, call)?[0], None),
        };
        matches!(comparison.kind, ExprKind::Compare(..)).then_some(Assertion { comparison, message })
    }

    pub(super) fn assert_comparison(&mut self, assertion: Assertion<'p>, call: Span) -> Lowered<()> {
        let Expr { kind: ExprKind::Compare(comparison, left, right), span, .. } = assertion.comparison else {
            unreachable!("the condition is a comparison")
        };
        let (ty, a, b) = (self.concrete(&left.ty), self.expression(left)?, self.expression(right)?);
        let site = self.site(*span);
        let holds = self.compare(*comparison, &ty, &a, &b, site)?;
        let message = match assertion.message {
            Some(message) => self.scalar(message)?,
            None => self.text("")?,
        };
        let (fails, site) = (self.not(holds), self.site(call));
        self.when(fails, |this| {
            let sides = [a, b].map(|side| Passed::Borrowed(ty.clone(), side));
            let passed = sides.into_iter().chain([Passed::Borrowed(Type::Str, vec![message])]).collect();
            this.invoke_item(LangItem::ComparisonFailed, &[ty], passed, site).map(drop)
        });
        Ok(())
    }
}
