//! The calls that no declaration describes: `complex(re, im)`, `str(x)` and the conversions to numbers.

use spmd_syntax::Span;

use super::BodyChecker;
use super::arguments::{CallSyntax, Callable, Formal};
use super::requirement::Need;
use crate::items::builtin_type;
use crate::tree::{Expr, ExprKind, TextPart};
use crate::types::Type;

/// How many arguments the built-in of this name takes, if there is one.
pub(super) fn builtin_arity(name: &str) -> Option<usize> {
    match builtin_type(name)? {
        Type::Complex => Some(2),
        Type::Bool => None,
        _ => Some(1),
    }
}

impl BodyChecker<'_> {
    /// A call of a name that no scope has.
    pub(super) fn call_builtin(&mut self, name: &str, name_span: Span, site: CallSyntax) -> Expr {
        let (Some(ty), Some(_)) = (builtin_type(name), builtin_arity(name)) else {
            return self.unknown_function(name, name_span, site);
        };
        let callee = |parameters| Callable { name, symbol: None, parameters, given: 0 };
        if ty == Type::Complex {
            return self.complex(
                &callee(vec![Formal::plain("re", Type::FLOAT), Formal::plain("im", Type::FLOAT)]),
                site,
            );
        }
        let arguments = self.untyped_arguments(&callee(vec![Formal::plain("x", Type::Error)]), site);
        let Some(value) = arguments.and_then(|(_, mut values)| values.pop()) else {
            return Expr::error(site.span);
        };
        let Type::Number(number) = ty else {
            self.require(&value.ty, Need::Printable, value.span);
            return Expr::new(ExprKind::Text(vec![TextPart::Value(value, None)]), Type::Str, site.span);
        };
        if matches!(value.kind, ExprKind::Integer(literal) if literal > i64::MAX.into()) {
            // No `int` holds it, so the literal has the type that is asked for.
            self.types.unify(&value.ty, &ty);
        }
        // What is not yet known is taken to be a single value, since the type of the result depends on that.
        let need = Need::Convertible { name: number.name(), single: self.dimensions(&value).is_none() };
        if !self.require(&value.ty, need, value.span) || self.types.head(&value.ty) == Type::Error {
            return Expr::error(site.span);
        }
        let ty = self.with_element(&value, ty);
        Expr::new(ExprKind::Convert(Box::new(value)), ty, site.span)
    }
}
