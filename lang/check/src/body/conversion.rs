//! The conversions that happen by themselves, and the type at which several values meet.

use spmd_syntax::error;

use super::BodyChecker;
use super::mismatch::Reason;
use crate::library::LangItem;
use crate::tree::{Argument, ArgumentValue, Expr, ExprKind};
use crate::types::Type;
use crate::unify::UnknownKind;

/// How a value gets from one type to another.
enum Conversion {
    Same,
    /// Of a number or a handle.
    Widen,
    RangeToArray,
    /// To the payload, and then to an optional.
    Wrap(Box<Conversion>, Type),
}

impl BodyChecker<'_> {
    pub(super) fn coerce(&mut self, expr: Expr, expected: &Type, reason: Reason) -> Expr {
        self.try_coerce(expr, expected).unwrap_or_else(|expr| self.mismatch(&expr, expected, reason))
    }

    /// Allows no conversion.
    pub(super) fn coerce_exactly(&mut self, expr: Expr, expected: &Type, reason: Reason) -> Expr {
        if self.types.unify(&expr.ty, expected) { expr } else { self.mismatch(&expr, expected, reason) }
    }

    /// Gives the expression back, with no type changed, if it does not convert.
    pub(super) fn try_coerce(&mut self, expr: Expr, expected: &Type) -> Result<Expr, Expr> {
        match self.conversion(&expr.ty, expected) {
            Some(conversion) => Ok(self.apply(conversion, expr, expected)),
            None => Err(expr),
        }
    }

    /// Whether a value converts. If so, the unknown types that this takes are fixed.
    pub(super) fn converts(&mut self, from: &Type, to: &Type) -> bool {
        self.conversion(from, to).is_some()
    }

    /// Whether a value would convert. No type is changed.
    pub(super) fn would_convert(&mut self, from: &Type, to: &Type) -> bool {
        let snapshot = self.types.snapshot();
        let converts = self.converts(from, to);
        self.types.roll_back(snapshot);
        converts
    }

    /// The narrowest type that both convert to.
    pub(super) fn wider(&mut self, a: &Type, b: &Type) -> Option<Type> {
        let (a, b) = if self.types.head(b) == Type::Complex { (b, a) } else { (a, b) };
        if self.converts(b, a) {
            return Some(a.clone());
        }
        if self.converts(a, b) {
            return Some(b.clone());
        }
        let mut ancestors = self.items.lineage(&self.types.head(a), self.types.generics()).skip(1);
        ancestors.find(|ancestor| {
            (self.in_library() || !self.items.is_hidden_type(ancestor)) && self.converts(b, ancestor)
        })
    }

    /// Converts `values` to one type: the hint if they all can, and else the widest of theirs.
    pub(super) fn meet(&mut self, values: &mut Vec<Expr>, hint: Option<&Type>, what: &str) -> Type {
        let snapshot = self.types.snapshot();
        let hint = hint.filter(|&hint| !self.types.is_open(hint) && *hint != Type::Never);
        let ty = match hint.filter(|hint| values.iter().all(|value| self.converts(&value.ty, hint))) {
            Some(hint) => hint.clone(),
            None => {
                self.types.roll_back(snapshot);
                self.widest(values, what)
            }
        };
        *values = values.drain(..).map(|value| self.coerce(value, &ty, Reason::Plain)).collect();
        ty
    }

    fn widest(&mut self, values: &[Expr], what: &str) -> Type {
        // A written `none` fits any optional, so it must not fix the payload before the others have met.
        let is_none = |value: &Expr| matches!(value.tail().kind, ExprKind::None);
        let mut others = values.iter().filter(|value| value.ty != Type::Never && !is_none(value));
        let mut leader = others.next();
        let mut ty = leader.map_or_else(|| self.unknown(), |first| first.ty.clone());
        for value in others {
            let Some(wider) = self.wider(&ty, &value.ty) else {
                let mut diagnostic = error!("type", "{what} have different types")
                    .label(value.tail().span, format!("this is `{}`", self.text(&value.ty)));
                if let Some(leader) = leader {
                    diagnostic =
                        diagnostic.label(leader.tail().span, format!("this is `{}`", self.text(&ty)));
                }
                diagnostic.help = self.conversion_help(value, &ty);
                self.report(diagnostic);
                return Type::Error;
            };
            if wider != ty {
                (ty, leader) = (wider, Some(value));
            }
        }
        let is_optional = matches!(self.types.head(&ty), Type::Optional(_));
        if values.iter().any(is_none) && !is_optional { Type::optional(ty) } else { ty }
    }

    fn conversion(&mut self, from: &Type, to: &Type) -> Option<Conversion> {
        let (from, to) = (self.types.head(from), self.types.head(to));
        if from == Type::Never {
            self.valueless.push(to);
            return Some(Conversion::Same);
        }
        // `2 ** 3` and `sqrt(-1)` mean what they do for real numbers, even where a `complex` is wanted.
        if to == Type::Complex && self.types.is_literal(&from) {
            return Some(Conversion::Widen);
        }
        if self.types.unify(&from, &to) {
            return Some(Conversion::Same);
        }
        let is_int = from == Type::INT || self.types.kind(&from) == Some(UnknownKind::Whole);
        let widens = match &to {
            Type::Optional(payload) => {
                let inner = Box::new(self.conversion(&from, payload)?);
                return Some(Conversion::Wrap(inner, Type::clone(payload)));
            }
            Type::Array(..) if self.items.lang.is(&from, LangItem::Range) => {
                return self.types.unify(&to, &Type::array(Type::INT, 1)).then_some(Conversion::RangeToArray);
            }
            Type::Complex => is_int || from == Type::FLOAT,
            Type::Named(..) => {
                let mut ancestors = self.items.lineage(&from, self.types.generics()).skip(1);
                ancestors.any(|ancestor| self.types.unify(&ancestor, &to))
            }
            _ => is_int && self.types.unify(&to, &Type::FLOAT) && self.types.unify(&from, &Type::INT),
        };
        widens.then_some(Conversion::Widen)
    }

    fn apply(&mut self, conversion: Conversion, expr: Expr, to: &Type) -> Expr {
        match conversion {
            Conversion::Same => expr,
            Conversion::Widen => expr.inside(ExprKind::Convert, to.clone()),
            Conversion::Wrap(inner, payload) => {
                self.apply(*inner, expr, &payload).inside(ExprKind::Wrap, to.clone())
            }
            Conversion::RangeToArray => {
                let span = expr.span;
                let Some(to_array) = self.lang_method(&self.range_type(), LangItem::RangeToArray) else {
                    return Expr::error(span);
                };
                let receiver = Argument { parameter: 0, value: ArgumentValue::Value(expr) };
                Expr::new(ExprKind::Call(to_array, vec![receiver]), to.clone(), span)
            }
        }
    }
}
