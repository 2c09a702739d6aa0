//! Words the report for a value of the wrong type, and for one whose type nothing fixes.

use spmd_syntax::{Diagnostic, Span, error};

use super::BodyChecker;
use super::quotient::QUOTIENT_HELP;
use crate::bounds::Bound;
use crate::foreign;
use crate::index::LocalKind;
use crate::library::LangItem;
use crate::tree::{Expr, ExprKind, LocalId};
use crate::types::Type;

pub(super) const OPTIONAL_HELP: &str = "it may be `none`: test it with `if let x = … { }`, give a fallback with `??`, or insist on a value with `!`";

/// Why a type is expected.
#[derive(Clone, Copy)]
pub(super) enum Reason<'a> {
    Plain,
    Annotation(Span),
    /// With where the function's result type is written.
    Result(Option<Span>),
    Argument {
        callee: &'a str,
        parameter: &'a str,
        is_lazy: bool,
    },
    /// To a place in this variable.
    Assignment(Option<LocalId>),
    Condition,
    Index,
    Key,
    RangeEnd,
    Fallback,
}

impl BodyChecker<'_> {
    /// Reports that `expr` is not an `expected`, and gives what stands for it.
    pub(super) fn mismatch(&mut self, expr: &Expr, expected: &Type, reason: Reason) -> Expr {
        let tail = expr.tail();
        let wanted = self.text(expected);
        let found = if matches!(tail.kind, ExprKind::None) { "none".into() } else { self.text(&expr.ty) };
        let label = match reason {
            Reason::Plain | Reason::Annotation(_) => format!("this is `{found}`"),
            Reason::Result(_) => format!("the result has to be `{wanted}`"),
            Reason::Argument { callee, parameter, .. } => {
                format!("the `{parameter}` of `{callee}` has to be `{wanted}`")
            }
            Reason::Assignment(_) => format!("this is assigned to a place of type `{wanted}`"),
            Reason::Condition => "a condition has to be `bool`".into(),
            Reason::Index => "an index is an integer or a range".into(),
            Reason::Key => format!("the keys of this map are `{wanted}`"),
            Reason::RangeEnd => "the ends of a range are `int`".into(),
            Reason::Fallback => format!("the optional before `??` holds `{wanted}`"),
        };
        let mut diagnostic = error!("type", "expected `{wanted}`, found `{found}`").label(tail.span, label);
        diagnostic.help = self.conversion_help(expr, expected);
        if diagnostic.help.as_deref() == Some(QUOTIENT_HELP) {
            diagnostic = self.blame_quotient(diagnostic, expr);
        }
        match reason {
            Reason::Annotation(span) | Reason::Result(Some(span)) => {
                diagnostic = diagnostic.label(span, "expected because of this")
            }
            Reason::Assignment(Some(local)) => {
                diagnostic = self.point_at_declaration(diagnostic, local, &expr.ty)
            }
            Reason::Result(None) if self.types.head(expected) == Type::Unit => {
                diagnostic.help =
                    Some(format!("a function that gives a value declares its type: `-> {found}`"));
            }
            Reason::Argument { callee, parameter, is_lazy }
                if diagnostic.help.as_deref() == Some(OPTIONAL_HELP) =>
            {
                diagnostic.help = self.optional_argument_help(callee, parameter, is_lazy).or(diagnostic.help);
            }
            _ => {}
        }
        if wanted == found {
            diagnostic = diagnostic.note("these are different types with the same name");
        }
        self.fail(expr.span, diagnostic)
    }

    /// Where testing an optional around the call would keep some ranks out of it.
    fn optional_argument_help(&self, callee: &str, parameter: &str, is_lazy: bool) -> Option<String> {
        if is_lazy {
            return Some(format!(
                "write `!` after it: `{callee}` evaluates `{parameter}` only where it needs it"
            ));
        }
        let twin = foreign::filling_twin(self.items, callee)?;
        let names = twin.syntax().parameters.iter().map(|each| &each.name.text);
        let takes_none = names
            .zip(&twin.parameters)
            .any(|(name, ty)| name == parameter && matches!(ty, Type::Optional(_)));
        takes_none
            .then(|| format!("`{}` takes `none` there, and then leaves its place as it is", twin.name()))
    }

    /// For a variable that cannot take a value of type `found`.
    pub(super) fn point_at_declaration(
        &self,
        mut diagnostic: Diagnostic,
        local: LocalId,
        found: &Type,
    ) -> Diagnostic {
        let (local, details) = self.locals.get(local);
        let is_float = self.types.presume(found) == Type::FLOAT;
        if self.types.head(&local.ty) == Type::INT && is_float && !details.form.annotated {
            let start = format!("to hold floats, `{}` has to start as one, such as `0.0`", local.name);
            diagnostic.help = Some(match diagnostic.help {
                Some(help) if help.contains("`//") => format!("{help}; or, {start}"),
                Some(help) => format!("{start}; or {help}"),
                None => start,
            });
        }
        diagnostic.label(local.span, format!("`{}` is `{}` from here on", local.name, self.text(&local.ty)))
    }

    /// How to get an `expected` from `expr`, if there is a usual way.
    pub(super) fn conversion_help(&mut self, expr: &Expr, expected: &Type) -> Option<String> {
        let found = self.types.presume(&expr.ty);
        let tail = expr.tail();
        let wrapped = match &found {
            Type::Optional(payload) => Some((&**payload, OPTIONAL_HELP)),
            Type::Function(_, result) if !matches!(self.types.head(expected), Type::Function(..)) => {
                Some((&**result, "call it, with brackets: `f()`"))
            }
            _ => self.held_by(&found),
        };
        if let Some((held, advice)) = wrapped
            && !matches!(tail.kind, ExprKind::None)
            && self.would_convert(held, expected)
        {
            return Some(advice.into());
        }
        let expected = self.within_optionals(Some(&self.types.presume(expected)))?;
        let is_number = |ty: &Type| {
            !matches!(ty, Type::Unknown(_) | Type::Error)
                && self.items.meets(ty, Bound::Number, self.types.generics())
        };
        let help = match (&found, &expected) {
            (Type::Optional(_), _) if matches!(tail.kind, ExprKind::None) => {
                return Some(format!("only an optional, such as `{}?`, can be `none`", self.text(&expected)));
            }
            (Type::Unit, _) if matches!(tail.kind, ExprKind::If(..)) => {
                "an `if` gives a value only when it has an `else`"
            }
            (Type::Unit, _) if matches!(expr.kind, ExprKind::Block(_)) => {
                "a block's value is its last expression, and this one ends without one"
            }
            _ if self.is_integer(&expected)
                && self.quotient(expr).is_some()
                && self.dimensions(expr).is_some() == matches!(expected, Type::Array(..)) =>
            {
                QUOTIENT_HELP
            }
            (_, Type::Bool) if is_number(&found) => "compare it, as in `x != 0`",
            (Type::Optional(_), Type::Bool) => "test it with `if let x = …`, or compare it with `none`",
            (Type::Array(..) | Type::Str, Type::Bool) => "compare its length, as in `a.len > 0`",
            (Type::Number(_) | Type::Bool, Type::Str) => {
                "convert it with `str(…)`, or insert it in a string: `\"{x}\"`"
            }
            (Type::Complex, Type::Number(_)) => "take its `.re`, `.im` or `abs(…)`",
            (_, Type::Number(to)) if is_number(&found) || matches!(found, Type::Bool | Type::Str) => {
                let rounds = self.is_integer(&expected) && is_number(&found) && !self.is_integer(&found);
                let rounding = if rounds { ", which rounds toward zero" } else { "" };
                return Some(format!("convert it with `{}(…)`{rounding}", to.name()));
            }
            (Type::Number(_), Type::Array(..)) => "an array of one element is written `[x]`",
            (&Type::INT, _) if self.items.lang.is(&expected, LangItem::Range) => {
                "the range from 0 up to `n` is written `0..n`"
            }
            (Type::Array(from, a), Type::Array(to, b)) => match (&**from, &**to) {
                (Type::Number(_), Type::Number(to)) if a == b => {
                    return Some(format!("convert the whole array with `{}(…)`", to.name()));
                }
                (Type::Array(..), _) if **b == Type::Dimensions(2) => "stack the rows with `matrix(…)`",
                _ => return None,
            },
            _ => return None,
        };
        Some(help.into())
    }

    /// What a request, remote memory or a segment holds, and how to get at that.
    pub(super) fn held_by<'t>(&self, ty: &'t Type) -> Option<(&'t Type, &'static str)> {
        let ways = [
            (LangItem::Request, "a request gives its value with `.wait()`"),
            (LangItem::Remote, "fetch its value with `.get()`"),
            (LangItem::Segment, "load its elements with `[..]`"),
        ];
        ways.into_iter().find_map(|(item, way)| Some((self.items.lang.argument(ty, item)?, way)))
    }

    /// The report for an expression whose type is not known, and might be `likely`.
    pub(super) fn undetermined(&self, expr: &Expr, likely: &Type, label: &str) -> Diagnostic {
        match expr.kind {
            ExprKind::Local(local) if self.locals.get(local).1.form.kind != LocalKind::Temporary => {
                self.undetermined_local(local, likely).label(expr.span, label)
            }
            _ => error!("type", "cannot tell the type of this value")
                .label(expr.span, label)
                .help(format!("name it first, with its type, as in `let x: {} = …`", self.example(likely))),
        }
    }

    pub(super) fn undetermined_local(&self, id: LocalId, likely: &Type) -> Diagnostic {
        let (local, details) = self.locals.get(id);
        let name = &local.name;
        let (pattern, example) = match details.within.as_deref() {
            Some((pattern, whole)) => {
                let whole = replaced(&self.types.presume(whole), &self.types.presume(&local.ty), likely);
                (pattern.to_string(), self.example(&whole))
            }
            None => (name.clone(), self.example(likely)),
        };
        let help = match details.form.kind {
            LocalKind::ClosureParameter => format!("write it, as in `fn({name}: {example}) {{ … }}`"),
            LocalKind::Item => "write the type of what it goes over".into(),
            LocalKind::Matched => "write the type of what is matched, in a `let` before the `match`".into(),
            LocalKind::Payload => format!("write it, as in `let {pattern}: {example} = …`, without a `?`"),
            _ => format!(
                "write it, as in `{} {pattern}: {example} = …`",
                if local.mutable { "var" } else { "let" }
            ),
        };
        let label = if self.types.is_open(&local.ty) {
            String::new()
        } else {
            format!("only `{}` is known", self.text(&local.ty))
        };
        error!("type", "cannot tell the type of `{name}`").label(local.span, label).help(help)
    }

    /// A type that `ty` could turn out to be.
    pub(super) fn example(&self, ty: &Type) -> String {
        fn filled(ty: &Type, in_key: bool) -> Type {
            match ty {
                Type::Unknown(_) if in_key => Type::Str,
                Type::Unknown(_) => Type::FLOAT,
                Type::Array(element, dimensions) if matches!(**dimensions, Type::Unknown(_)) => {
                    Type::array(filled(element, in_key), 1)
                }
                // The one library type with two arguments is `Map`, whose first cannot be a float.
                Type::Named(id, arguments) if arguments.len() == 2 => {
                    Type::Named(*id, [filled(&arguments[0], true), filled(&arguments[1], in_key)].into())
                }
                _ => ty.map_parts(|part| filled(part, in_key)),
            }
        }
        self.text(&filled(&self.types.presume(ty), false))
    }
}

/// `ty` with `new` in the place of each `old`.
fn replaced(ty: &Type, old: &Type, new: &Type) -> Type {
    if ty == old { new.clone() } else { ty.map_parts(|part| replaced(part, old, new)) }
}
