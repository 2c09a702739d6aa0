//! Sends each kind of expression to where it is checked, and checks the smallest itself.

use spmd_syntax::{Span, ast, error};

use super::BodyChecker;
use super::mismatch::Reason;
use super::requirement::Need;
use super::statement::Goal;
use crate::index::Symbol;
use crate::tree::{Condition, Expr, ExprKind, Pattern, Spec, TextPart};
use crate::types::Type;
use crate::unify::UnknownKind;

impl BodyChecker<'_> {
    /// An expression that has to have the type `expected`, or convert to it.
    pub(super) fn check(&mut self, syntax: &ast::Expr, expected: &Type, reason: Reason) -> Expr {
        let expr = self.infer(syntax, Some(expected));
        self.coerce(expr, expected, reason)
    }

    /// An expression whose type is needed, and so cannot be `Never`.
    pub(super) fn value(&mut self, syntax: &ast::Expr, hint: Option<&Type>) -> Expr {
        let expr = self.infer(syntax, hint);
        if expr.ty != Type::Never {
            return expr;
        }
        let ty = self.unknown();
        self.valueless.push(ty.clone());
        expr.standing_for(ty)
    }

    pub(super) fn infer(&mut self, syntax: &ast::Expr, hint: Option<&Type>) -> Expr {
        let span = syntax.span;
        let mut expr = self.dispatch(syntax, hint);
        if self.is_too_large(&expr.ty, span) {
            expr = Expr::error(span);
        }
        self.failed |= self.types.head(&expr.ty) == Type::Error;
        if self.indexes(span) {
            self.seen_types.push((span, expr.ty.clone()));
        }
        expr
    }

    pub(super) fn refer(&mut self, span: Span, symbol: Symbol) {
        if !self.synthetic {
            self.output.findings.refer(span, symbol);
        }
    }

    /// The outermost layer of a value's type, where what follows cannot be checked without it. `likely` gives a
    /// type that would do, for the report if there is none yet.
    pub(super) fn known_type(
        &mut self,
        expr: &Expr,
        purpose: &str,
        likely: impl FnOnce(&Self) -> Type,
    ) -> Option<Type> {
        if self.types.is_literal(&expr.ty) {
            self.types.settle(&expr.ty);
        }
        match self.types.head(&expr.ty) {
            Type::Error => {}
            Type::Unknown(_) if self.incomplete => {}
            Type::Unknown(_) => {
                let may_search = self.output.findings.may_suggest();
                let likely = if may_search { likely(self) } else { Type::array(Type::FLOAT, 1) };
                self.report(self.undetermined(expr, &likely, &format!("its type is needed here, {purpose}")));
                if let ExprKind::Local(local) = expr.kind {
                    self.excuse_pattern(local);
                }
            }
            known => return Some(known),
        }
        self.failed = true;
        None
    }

    /// The `T` of a value that `what` needs to be a `T?`.
    pub(super) fn payload(&mut self, optional: &Expr, what: &str, help: &str) -> Type {
        let payload = self.unknown();
        if self.types.unify(&optional.ty, &Type::optional(payload.clone())) {
            return self.types.head(&payload);
        }
        let diagnostic = error!("type", "{what} needs an optional")
            .label(optional.span, format!("this is `{}`, which is never `none`", self.text(&optional.ty)))
            .help(help);
        self.report(diagnostic);
        Type::Error
    }

    /// A value to be shown in a string.
    pub(super) fn shown(&mut self, syntax: &ast::Expr) -> Expr {
        let value = self.value(syntax, None);
        self.require(&value.ty, Need::Printable, value.span);
        value
    }

    fn dispatch(&mut self, syntax: &ast::Expr, hint: Option<&Type>) -> Expr {
        let span = syntax.span;
        match &syntax.kind {
            ast::ExprKind::Bool(value) => Expr::new(ExprKind::Bool(*value), Type::Bool, span),
            ast::ExprKind::Integer(value) => {
                Expr::new(ExprKind::Integer(*value), self.literal(UnknownKind::Numeral), span)
            }
            ast::ExprKind::Float(value) => {
                Expr::new(ExprKind::Float(*value), self.literal(UnknownKind::Fraction), span)
            }
            ast::ExprKind::None => Expr::new(ExprKind::None, Type::optional(self.unknown()), span),
            ast::ExprKind::Text(parts) => self.string(parts, span),
            ast::ExprKind::Name(name) => self.name(name, hint, syntax),
            ast::ExprKind::Tuple(parts) => self.tuple(parts, hint, span),
            ast::ExprKind::Parenthesised(inner) => Expr { span, ..self.infer(inner, hint) },
            ast::ExprKind::Array(items) => self.array(items, hint, span),
            ast::ExprKind::Comprehension(comprehension) => self.comprehension(comprehension, hint, span),
            ast::ExprKind::Closure(closure) => self.closure(closure, hint, span),
            ast::ExprKind::Member(base, name) => self.member(base, name, hint, syntax),
            ast::ExprKind::Part(base, position, at) => self.part(base, *position, *at, span),
            ast::ExprKind::Call(callee, arguments, brackets) => self.call(callee, arguments, *brackets, span),
            ast::ExprKind::Index(base, indexes) => self.index(base, indexes, span),
            ast::ExprKind::Unwrap(optional) => self.unwrap(optional, span),
            ast::ExprKind::Unary(operator, operand) => self.unary(*operator, operand, span),
            ast::ExprKind::Binary(operator, left, right) => self.binary(*operator, [left, right], hint, span),
            ast::ExprKind::Compare(comparison, left, right) => self.compare(*comparison, left, right, span),
            ast::ExprKind::And(left, right) => self.logical(ExprKind::And, [left, right], span),
            ast::ExprKind::Or(left, right) => self.logical(ExprKind::Or, [left, right], span),
            ast::ExprKind::Coalesce(optional, fallback) => self.coalesce(optional, fallback, span),
            ast::ExprKind::Range { start, end, inclusive } => {
                self.range(start.as_deref(), end.as_deref(), *inclusive, span)
            }
            ast::ExprKind::If(syntax) => self.if_else(syntax, Goal::Value(hint), span),
            ast::ExprKind::Match(syntax) => self.match_arms(syntax, Goal::Value(hint), span),
            ast::ExprKind::With(epoch, block) => self.with(epoch, block, Goal::Value(hint), span),
            ast::ExprKind::Break => self.jump(ExprKind::Break, span),
            ast::ExprKind::Continue => self.jump(ExprKind::Continue, span),
            ast::ExprKind::Return(value) => self.return_value(value.as_deref(), span),
            ast::ExprKind::Error => {
                self.incomplete = true;
                Expr::error(span)
            }
        }
    }

    fn string(&mut self, parts: &[ast::TextPart], span: Span) -> Expr {
        let parts = parts.iter().map(|part| match part {
            ast::TextPart::Literal(text) => TextPart::Literal(text.clone()),
            ast::TextPart::Value(value, spec) => {
                let value = self.shown(value);
                let spec = spec.as_deref().map(|ast::Spec { format, width, precision, span }| {
                    self.require(&value.ty, Need::Format(*format), *span);
                    let [width, precision] = [width, precision].map(|count| {
                        count.as_ref().map(|count| self.check(count, &Type::INT, Reason::Plain))
                    });
                    Box::new(Spec { format: *format, width, precision })
                });
                TextPart::Value(value, spec)
            }
        });
        Expr::new(ExprKind::Text(parts.collect()), Type::Str, span)
    }

    fn logical(
        &mut self,
        kind: fn(Box<Expr>, Box<Expr>) -> ExprKind,
        operands: [&ast::Expr; 2],
        span: Span,
    ) -> Expr {
        let left = Box::new(self.check(operands[0], &Type::Bool, Reason::Condition));
        let right = Box::new(self.check(operands[1], &Type::Bool, Reason::Condition));
        Expr::new(kind(left, right), Type::Bool, span)
    }

    fn unwrap(&mut self, optional: &ast::Expr, span: Span) -> Expr {
        let optional = self.value(optional, None);
        let payload = self.payload(&optional, "`!`", "leave out the `!`");
        Expr::new(ExprKind::Unwrap(Box::new(optional)), payload, span)
    }

    fn coalesce(&mut self, optional: &ast::Expr, fallback: &ast::Expr, span: Span) -> Expr {
        let optional = self.value(optional, None);
        let payload = self.payload(&optional, "`??`", "leave out the `??` and what follows it");
        let fallback = self.infer(fallback, Some(&payload));
        let stays_optional =
            self.types.is_open(&payload) && matches!(self.types.head(&fallback.ty), Type::Optional(_));
        let mut choices =
            [payload.clone(), optional.ty.clone()].into_iter().skip(usize::from(stays_optional));
        if let Some(ty) = choices.find(|ty| self.converts(&fallback.ty, ty)) {
            let fallback = self.coerce(fallback, &ty, Reason::Fallback);
            return Expr::new(ExprKind::Coalesce(Box::new(optional), Box::new(fallback)), ty, span);
        }
        if !self.converts(&payload, &fallback.ty) {
            self.coerce(fallback, &payload, Reason::Fallback);
            return Expr::error(span);
        }
        // The payload is what widens, as in `count ?? 0.5`.
        let ty = fallback.ty.clone();
        let local = self.locals.temporary(payload, optional.span);
        let widened = self.coerce(self.locals.read(local, optional.span), &ty, Reason::Fallback);
        let condition = Condition::Let(Pattern::Bind(local), optional);
        Expr::new(ExprKind::If(Box::new(condition), Box::new(widened), Some(Box::new(fallback))), ty, span)
    }
}
