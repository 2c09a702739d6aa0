//! `match`: its arms, and the reports on cases that none takes and on arms that no case reaches.

use itertools::Itertools;
use spmd_syntax::{Diagnostic, Span, ast, error, wording};

use super::BodyChecker;
use super::coverage::{self, Constructor, Witness};
use super::locals::DeclaredAs;
use super::mismatch::Reason;
use super::statement::Goal;
use crate::index::LocalKind;
use crate::tree::{Arm, Expr, ExprKind};
use crate::types::Type;

/// How many missing cases a report names.
const MOST_NAMED: usize = 4;

impl BodyChecker<'_> {
    pub(super) fn match_arms(&mut self, syntax: &ast::Match, goal: Goal, span: Span) -> Expr {
        let subject = self.value(&syntax.subject, None);
        self.types.settle(&subject.ty);
        let (mut heads, mut bodies, mut is_sound) = (Vec::new(), Vec::<Expr>::new(), true);
        for arm in &syntax.arms {
            let (scope, has_failed) = (self.locals.mark(), std::mem::take(&mut self.failed));
            let pattern = self.pattern(&arm.pattern, &subject.ty, DeclaredAs::inferred(LocalKind::Matched));
            is_sound &= !self.failed && !self.incomplete;
            self.failed |= has_failed;
            let guard = arm.guard.as_ref().map(|guard| self.check(guard, &Type::Bool, Reason::Condition));
            heads.push((pattern, guard));
            bodies.push(self.branch(&arm.body, goal, bodies.first()));
            self.locals.leave(scope, arm.pattern.span.to(arm.body.span));
        }
        let ty = match goal {
            _ if bodies.is_empty() => Type::Error,
            _ if bodies.iter().all(|body| body.ty == Type::Never) => Type::Never,
            Goal::Effect => Type::Unit,
            Goal::Value(hint) => self.meet(&mut bodies, hint, "the arms of this `match`"),
        };
        let arms: Vec<_> = heads
            .into_iter()
            .zip(bodies)
            .map(|((pattern, guard), body)| Arm { pattern, guard, body })
            .collect();
        if is_sound && !self.types.resolve(&subject.ty).contains(&|part| *part == Type::Error) {
            self.review_coverage(syntax, &subject, &arms);
        }
        Expr::new(ExprKind::Match(Box::new(subject), arms), ty, span)
    }

    fn review_coverage(&mut self, syntax: &ast::Match, subject: &Expr, arms: &[Arm]) {
        let Some(coverage) = coverage::of(self.items, &self.types.head(&subject.ty), arms) else {
            let diagnostic = error!("type", "this `match` has too many combinations of cases to check");
            return self.report(
                diagnostic.at(subject.span).help("match one part at a time, with a `match` in each arm"),
            );
        };
        if self.output.findings.warns(subject.span.file) {
            for (arm, _) in syntax.arms.iter().zip(coverage.is_reached).filter(|(_, is_reached)| !is_reached)
            {
                let warning = Diagnostic::warning("unreachable", "this arm is never taken")
                    .label(arm.pattern.span, "earlier arms take all that this fits")
                    .note("a name in a pattern is a new variable, and fits everything");
                self.output.findings.report(warning);
            }
        }
        let cases: Vec<_> = coverage.missing.iter().map(|case| self.case_text(case)).collect();
        if cases.is_empty() {
            return;
        }
        let named = match cases.split_at_checked(MOST_NAMED) {
            Some((first, [_, ..])) => format!("`{}` and more", first.join("`, `")),
            _ => wording::names(cases.iter().map(String::as_str)),
        };
        let end = syntax.arms.last().map_or(syntax.braces.start + 1, |last| last.body.span.end);
        let mut diagnostic = error!("type", "this `match` has no arm for {named}")
            .label(subject.span, format!("this is `{}`", self.text(&subject.ty)))
            .help(if cases.len() == 1 {
                "add the missing arm"
            } else {
                "add the missing arms, or one for `_`"
            })
            .fix(
                Span { start: end, end, ..subject.span },
                cases.iter().map(|case| format!("\n{case} => fail(\"not written yet\")")).join(""),
            );
        if arms.iter().any(|arm| arm.guard.is_some()) {
            diagnostic = diagnostic.note("an arm with an `if` covers nothing");
        }
        self.report(diagnostic);
    }

    fn case_text(&self, Witness(constructor, parts): &Witness) -> String {
        let head = match *constructor {
            Some(Constructor::Variant(id, position)) => self.variant_text(id, position),
            Some(Constructor::Bool(value)) => value.to_string(),
            Some(Constructor::Tuple(_)) => String::new(),
            _ => "_".into(),
        };
        if parts.is_empty() {
            head
        } else {
            format!("{head}({})", parts.iter().map(|part| self.case_text(part)).join(", "))
        }
    }
}
