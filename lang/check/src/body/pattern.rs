//! Patterns: the types that they take apart, and the names that they declare.

use std::rc::Rc;

use cranelift_entity::EntityRef;
use spmd_syntax::{Diagnostic, Span, ast, error, wording};

use super::BodyChecker;
use super::locals::DeclaredAs;
use crate::bounds::Bound;
use crate::index::LocalKind;
use crate::tree::{LocalId, Pattern};
use crate::types::Type;

impl BodyChecker<'_> {
    /// Declares the names of a pattern that takes apart a value of type `ty`.
    pub(super) fn pattern(&mut self, syntax: &ast::Pattern, ty: &Type, form: DeclaredAs) -> Pattern {
        let first = self.locals.all.next_key();
        let pattern = self.subpattern(syntax, ty, form, first);
        if let Some(diagnostic) = misplaced(syntax, form.kind) {
            self.report(diagnostic);
        }
        if !pattern.parts().is_empty() {
            let whole = Rc::new((syntax.clone(), ty.clone()));
            for (_, details) in &mut self.locals.all.values_mut().into_slice()[first.index()..] {
                details.within = Some(Rc::clone(&whole));
            }
        }
        pattern
    }

    /// One annotation serves all the names of a pattern, so after a report on one the others get none.
    pub(super) fn excuse_pattern(&mut self, id: LocalId) {
        if let Some(within) = &self.locals.get(id).1.within {
            self.types.poison(&within.1);
        }
    }

    fn subpattern(&mut self, syntax: &ast::Pattern, ty: &Type, form: DeclaredAs, first: LocalId) -> Pattern {
        match &syntax.kind {
            ast::PatternKind::Variant(path, fields) => {
                let written = fields.as_deref().unwrap_or_default();
                let variant = self.variant_pattern(path, fields.as_deref(), ty, syntax.span);
                let types = variant
                    .as_ref()
                    .map_or(&[][..], |(.., types)| types)
                    .iter()
                    .chain(std::iter::repeat(&Type::Error));
                let parts = written
                    .iter()
                    .zip(types)
                    .map(|(part, ty)| self.subpattern(part, ty, form, first))
                    .collect();
                variant.map_or(Pattern::Ignore, |(id, position, _)| Pattern::Variant(id, position, parts))
            }
            ast::PatternKind::Literal(literal, _) => self.literal_pattern(literal, ty),
            ast::PatternKind::Name(name) => {
                if form.kind == LocalKind::Matched {
                    self.refuse_bare_variant(name, ty, syntax.span);
                }
                self.refuse_repeated(name, syntax.span, first);
                Pattern::Bind(self.declare(name, syntax.span, ty.clone(), form))
            }
            ast::PatternKind::Ignore => Pattern::Ignore,
            ast::PatternKind::Error => {
                self.incomplete = true;
                Pattern::Ignore
            }
            ast::PatternKind::Tuple(parts) if parts.is_empty() => {
                self.take_apart(syntax.span, ty, &Type::Unit, "`()`");
                Pattern::Ignore
            }
            ast::PatternKind::Tuple(parts) => {
                let types: Vec<_> = parts.iter().map(|_| self.unknown()).collect();
                let what = format!("a tuple of {}", wording::count_or_no(parts.len(), "part"));
                self.take_apart(syntax.span, ty, &Type::Tuple(types.as_slice().into()), &what);
                let parts = parts.iter().zip(&types).map(|(part, ty)| self.subpattern(part, ty, form, first));
                Pattern::Tuple(parts.collect())
            }
            ast::PatternKind::Array(items) => {
                let element = self.unknown();
                self.take_apart(syntax.span, ty, &Type::array(element.clone(), 1), "a one-dimensional array");
                let items = items.iter().map(|item| self.subpattern(item, &element, form, first));
                Pattern::Array(items.collect(), syntax.span)
            }
        }
    }

    fn literal_pattern(&mut self, literal: &ast::Expr, ty: &Type) -> Pattern {
        let span = literal.span;
        match &literal.kind {
            &ast::ExprKind::Integer(value) => {
                match self.types.head(ty) {
                    Type::Number(number) if !number.is_float() => self.refuse_outside(value, number, span),
                    ty @ Type::Parameter(_)
                        if self.items.meets(&ty, Bound::Integer, self.types.generics()) => {}
                    _ => self.take_apart(span, ty, &Type::INT, "an integer"),
                }
                Pattern::Integer(value)
            }
            &ast::ExprKind::Bool(value) => {
                self.take_apart(span, ty, &Type::Bool, "a `bool`");
                Pattern::Bool(value)
            }
            ast::ExprKind::Text(parts) => {
                self.take_apart(span, ty, &Type::Str, "a string");
                let texts = parts.iter().filter_map(|part| match part {
                    ast::TextPart::Literal(text) => Some(text.as_str()),
                    ast::TextPart::Value(..) => None,
                });
                Pattern::Text(texts.collect())
            }
            _ => unreachable!("the parser allows no other literal in a pattern"),
        }
    }

    pub(super) fn take_apart(&mut self, span: Span, found: &Type, wanted: &Type, what: &str) {
        if self.types.unify(found, wanted) {
            return;
        }
        let mut diagnostic = error!("type", "this pattern does not fit `{}`", self.text(found))
            .label(span, format!("this takes apart {what}"));
        diagnostic.help = match (self.types.head(found), wanted) {
            (Type::Optional(_), _) => Some(super::mismatch::OPTIONAL_HELP.into()),
            (Type::Array(..), Type::Tuple(_)) => {
                Some("an array is taken apart with square brackets: `[a, b]`".into())
            }
            (Type::Tuple(_), Type::Array(..)) => {
                Some("a tuple is taken apart with round brackets: `(a, b)`".into())
            }
            (Type::Tuple(parts), Type::Tuple(_)) => Some(format!(
                "write {}, with `_` for any to ignore",
                wording::count_or_no(parts.len(), "part")
            )),
            _ => None,
        };
        self.report(diagnostic);
        self.types.poison(wanted);
    }
}

/// Whether it holds a variant or a literal, and so may not fit a value of its type.
pub(super) fn is_refutable(syntax: &ast::Pattern) -> bool {
    find(syntax, is_test).is_some()
}

fn is_test(kind: &ast::PatternKind) -> bool {
    matches!(kind, ast::PatternKind::Variant(..) | ast::PatternKind::Literal(..))
}

/// The first pattern at any depth that passes the test.
fn find(syntax: &ast::Pattern, test: fn(&ast::PatternKind) -> bool) -> Option<Span> {
    match &syntax.kind {
        kind if test(kind) => Some(syntax.span),
        ast::PatternKind::Tuple(parts) | ast::PatternKind::Array(parts) => {
            parts.iter().find_map(|part| find(part, test))
        }
        ast::PatternKind::Variant(_, Some(parts)) => parts.iter().find_map(|part| find(part, test)),
        _ => None,
    }
}

/// The report on a pattern that does not belong where variables of this kind are declared.
fn misplaced(syntax: &ast::Pattern, kind: LocalKind) -> Option<Diagnostic> {
    if kind == LocalKind::Matched || (kind == LocalKind::Payload && is_refutable(syntax)) {
        let array = find(syntax, |kind| matches!(kind, ast::PatternKind::Array(_)))?;
        let diagnostic =
            error!("type", "a pattern that chooses among values cannot take an array apart").at(array);
        return Some(diagnostic.help("name the array, and test its `.len` with an `if`"));
    }
    let diagnostic = error!("type", "this pattern does not fit every value").at(find(syntax, is_test)?);
    Some(diagnostic.help("test for it with `if let … = value { }`, or with a `match`"))
}
