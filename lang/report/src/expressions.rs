//! Finds, in the typed tree, the expression that a site stands for, and where its value came from.

use spmd_check::tree::{Body, Condition, Expr, ExprKind, FunctionId, Generator, LocalId, Pattern, Program};
use spmd_syntax::Span;

/// How many expressions a value is followed back through.
const MOST_STEPS: usize = 16;

/// All the expressions of one function, each before those inside it.
pub(crate) struct Expressions<'a>(pub Vec<&'a Expr>);

impl<'a> Expressions<'a> {
    /// Those of the function that a span lies in. The top-level statements stand around the others, so it is the
    /// shortest body that does.
    pub fn around(program: &'a Program, span: Span) -> Expressions<'a> {
        let bodies = program.functions.values().filter_map(|function| match &function.body {
            Body::Code(body) if body.span.contains(span) => Some(body),
            _ => None,
        });
        let (mut all, mut visited) = (Vec::from_iter(bodies.min_by_key(|body| body.span.range().len())), 0);
        while let Some(&expr) = all.get(visited) {
            expr.for_each_child(&mut |child| all.push(child));
            visited += 1;
        }
        Expressions(all)
    }

    /// Several expressions share a span where the checker has added a conversion.
    pub fn at(&self, span: Span) -> impl Iterator<Item = &'a Expr> {
        self.0.iter().copied().filter(move |expr| expr.span == span)
    }

    /// The expression, then its leftmost operand or the value that it was bound to, and so on.
    pub fn derivation(&self, expr: &'a Expr) -> impl Iterator<Item = &'a Expr> {
        let step = |&expr: &&'a Expr| {
            let mut first = None;
            expr.for_each_child(&mut |child| _ = first.get_or_insert(child));
            match expr.kind {
                ExprKind::Local(local) => self.binding(local),
                // A method's receiver is its leftmost operand, but a function's argument is not.
                ExprKind::Call(..) => first.filter(|first| first.span.start == expr.span.start),
                _ => first,
            }
        };
        std::iter::successors(Some(expr), step).take(MOST_STEPS)
    }

    /// What a variable's `let` or `for` takes its value from.
    pub fn binding(&self, local: LocalId) -> Option<&'a Expr> {
        let bound = |pattern, value| binds(pattern, local).then_some(value);
        let generated = |generator: &'a Generator| bound(&generator.pattern, &generator.items);
        self.0.iter().find_map(|expr| match &expr.kind {
            ExprKind::Let(pattern, value) => bound(pattern, &**value),
            ExprKind::If(test, ..) | ExprKind::While(test, _)
                if let Condition::Let(pattern, value) = &**test =>
            {
                bound(pattern, value)
            }
            ExprKind::For(generators, _) => generators.iter().find_map(generated),
            ExprKind::Comprehension(comprehension) => comprehension.generators.iter().find_map(generated),
            _ => None,
        })
    }
}

/// The named function that an expression calls.
pub(crate) fn callee(expr: &Expr) -> Option<FunctionId> {
    if let ExprKind::Call(instance, _) = &expr.kind { Some(instance.function) } else { None }
}

fn binds(pattern: &Pattern, local: LocalId) -> bool {
    matches!(pattern, Pattern::Bind(bound) if *bound == local)
        || pattern.parts().iter().any(|part| binds(part, local))
}
