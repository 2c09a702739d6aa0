//! Tuples, array literals, comprehensions and ranges.

use spmd_syntax::{Span, ast, error};

use super::BodyChecker;
use super::mismatch::Reason;
use crate::library::LangItem;
use crate::tree::{BinaryOp, Comprehension, Expr, ExprKind};
use crate::types::Type;

impl BodyChecker<'_> {
    pub(super) fn tuple(&mut self, parts: &[ast::Expr], hint: Option<&Type>, span: Span) -> Expr {
        if parts.is_empty() {
            return Expr::new(ExprKind::Unit, Type::Unit, span);
        }
        let hints = match self.within_optionals(hint) {
            Some(Type::Tuple(hints)) if hints.len() == parts.len() => hints,
            _ => [].into(),
        };
        let parts: Vec<_> =
            parts.iter().enumerate().map(|(position, part)| self.guided(part, hints.get(position))).collect();
        let ty = Type::Tuple(parts.iter().map(|part| part.ty.clone()).collect());
        Expr::new(ExprKind::Construct(parts.into_iter().enumerate().collect()), ty, span)
    }

    pub(super) fn array(&mut self, syntax: &[ast::Expr], hint: Option<&Type>, span: Span) -> Expr {
        let hint = self.element_hint(hint);
        let mut items: Vec<Expr> = Vec::with_capacity(syntax.len());
        for item in syntax {
            items.push(self.infer(item, hint.as_ref().or(items.first().map(|first| &first.ty))));
        }
        let element = self.meet(&mut items, hint.as_ref(), "the items of this array");
        Expr::new(ExprKind::Array(items), Type::array(element, 1), span)
    }

    pub(super) fn comprehension(
        &mut self,
        syntax: &ast::Comprehension,
        hint: Option<&Type>,
        span: Span,
    ) -> Expr {
        let dimensions = syntax.generators.len();
        // No range may depend on another, so all are checked before any name is declared.
        let sources: Vec<_> =
            syntax.generators.iter().map(|generator| self.source(syntax, &generator.items)).collect();
        let scope = self.locals.mark();
        let generators = syntax.generators.iter().zip(sources);
        let generators =
            generators.map(|(generator, items)| self.generator(&generator.pattern, items)).collect();
        let hint = self.element_hint(hint);
        let (filter, element) = self.outside_loops(|body| {
            let filter =
                syntax.filter.as_ref().map(|filter| body.check(filter, &Type::Bool, Reason::Condition));
            (filter, body.guided(&syntax.element, hint.as_ref()))
        });
        self.locals.leave(scope, span);
        let ty = Type::array(element.ty.clone(), dimensions.clamp(1, 4) as u8);
        Expr::new(ExprKind::Comprehension(Box::new(Comprehension { element, generators, filter })), ty, span)
    }

    pub(super) fn range(
        &mut self,
        start: Option<&ast::Expr>,
        end: Option<&ast::Expr>,
        inclusive: bool,
        span: Span,
    ) -> Expr {
        let (Some(start), Some(end)) = self.range_ends(start, end, inclusive) else {
            return Expr::error(span);
        };
        let step = Expr::new(ExprKind::Integer(1), Type::INT, span);
        Expr::new(ExprKind::Construct(vec![(0, start), (1, end), (2, step)]), self.range_type(), span)
    }

    /// The first `int` of a range, and the one past its last.
    pub(super) fn range_ends(
        &mut self,
        start: Option<&ast::Expr>,
        end: Option<&ast::Expr>,
        inclusive: bool,
    ) -> (Option<Expr>, Option<Expr>) {
        let start = start.map(|start| self.check(start, &Type::INT, Reason::RangeEnd));
        let end = end.map(|end| self.check(end, &Type::INT, Reason::RangeEnd)).map(|end| {
            if !inclusive {
                return end;
            }
            let span = end.span;
            let one = Expr::new(ExprKind::Integer(1), Type::INT, span);
            Expr::new(ExprKind::Binary(BinaryOp::Add, Box::new(end), Box::new(one)), Type::INT, span)
        });
        (start, end)
    }

    pub(super) fn range_type(&self) -> Type {
        self.items.lang.ty(LangItem::Range)
    }

    /// What a literal is hinted to be, given that it is wrapped afterwards if need be.
    pub(super) fn within_optionals(&self, hint: Option<&Type>) -> Option<Type> {
        match self.types.head(hint?) {
            Type::Optional(payload) => self.within_optionals(Some(&payload)),
            other => Some(other),
        }
    }

    fn element_hint(&self, hint: Option<&Type>) -> Option<Type> {
        match self.within_optionals(hint)? {
            Type::Array(element, _) if !self.types.is_open(&element) => Some(Type::clone(&element)),
            _ => None,
        }
    }

    /// A part of a literal, converted to the hint where it can be.
    fn guided(&mut self, syntax: &ast::Expr, hint: Option<&Type>) -> Expr {
        let part = self.value(syntax, hint);
        match hint {
            Some(hint) => self.try_coerce(part, hint).unwrap_or_else(|unchanged| unchanged),
            None => part,
        }
    }

    /// What one generator of a comprehension goes over.
    fn source(&mut self, comprehension: &ast::Comprehension, syntax: &ast::Expr) -> Expr {
        if comprehension.generators.len() == 1 {
            return self.value(syntax, None);
        }
        let names = comprehension.generators.iter().filter_map(|generator| match &generator.pattern.kind {
            ast::PatternKind::Name(name) => Some(name.clone()),
            _ => None,
        });
        let outer = self.locals.not_yet.len();
        let help = "the ranges of a comprehension cannot depend on each other; for rows of different lengths, nest two";
        self.locals.not_yet.extend(names.into_iter().map(|name| (name, help)));
        let items = self.value(syntax, None);
        self.locals.not_yet.truncate(outer);
        if self.types.unify(&items.ty, &self.range_type()) {
            return items;
        }
        let diagnostic = error!("type", "a comprehension of several dimensions goes over ranges")
            .label(items.span, format!("this is `{}`", self.text(&items.ty)))
            .help("go over its indexes, as in `i in 0..a.len`");
        self.fail(items.span, diagnostic)
    }
}
