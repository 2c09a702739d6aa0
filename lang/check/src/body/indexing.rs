//! Indexes and slices of arrays, segments, remote arrays and maps.

use spmd_abi::MAX_DIMENSIONS;
use spmd_syntax::{Diagnostic, Span, ast, error, wording};

use super::BodyChecker;
use super::mismatch::{OPTIONAL_HELP, Reason};
use crate::library::LangItem;
use crate::tree::{Argument, ArgumentValue, Expr, ExprKind, Index};
use crate::types::Type;

impl BodyChecker<'_> {
    pub(super) fn index(&mut self, base: &ast::Expr, indexes: &[ast::Expr], span: Span) -> Expr {
        let base = self.value(base, None);
        let array = |_: &Self| Type::array(Type::FLOAT, indexes.len().clamp(1, MAX_DIMENSIONS) as u8);
        let ty = self.known_type(&base, "to index it", array).unwrap_or(Type::Error);
        if let (Some([key, value]), [only]) = (self.items.lang.arguments(&ty, LangItem::Map), indexes)
            && !is_open_range(only)
        {
            let key = self.check(only, key, Reason::Key);
            let Some(read) = self.lang_method(&ty, LangItem::MapValue) else { return Expr::error(span) };
            let arguments = [base, key].into_iter().enumerate();
            let arguments = arguments
                .map(|(parameter, value)| Argument { parameter, value: ArgumentValue::Value(value) });
            return Expr::new(ExprKind::Call(read, arguments.collect()), value.clone(), span);
        }
        let indexes: Vec<_> = indexes.iter().map(|index| self.one_index(index, &ty)).collect();
        let is_remote = self.items.lang.is(&ty, LangItem::Remote);
        let array = match self
            .items
            .lang
            .arguments(&ty, if is_remote { LangItem::Remote } else { LangItem::Segment })
        {
            Some([array]) => self.types.head(array),
            _ => ty.clone(),
        };
        let element = match &array {
            Type::Error => return Expr::error(span),
            Type::Array(element, dimensions)
                if indexes.len() <= MAX_DIMENSIONS
                    && self.types.unify(dimensions, &Type::Dimensions(indexes.len() as u8)) =>
            {
                Type::clone(element)
            }
            _ => return self.fail(span, self.cannot_index(&base, &array, indexes.len(), span)),
        };
        let part = match indexes.iter().filter(|index| !matches!(index, Index::At(_))).count() {
            0 => element,
            kept => Type::array(element, kept as u8),
        };
        let part = if is_remote { ty.map_parts(|_| part.clone()) } else { part };
        Expr::new(ExprKind::Index(Box::new(base), indexes), part, span)
    }

    fn one_index(&mut self, syntax: &ast::Expr, base: &Type) -> Index {
        if let ast::ExprKind::Range { start, end, inclusive } = &syntax.kind
            && is_open_range(syntax)
        {
            let (start, end) = self.range_ends(start.as_deref(), end.as_deref(), *inclusive);
            return Index::Open(start, end);
        }
        let index = self.infer(syntax, Some(&Type::INT));
        match self.types.head(&index.ty) {
            ty if self.items.lang.is(&ty, LangItem::Range) => Index::Range(index),
            _ if *base == Type::Error || self.items.lang.is(base, LangItem::Map) => Index::At(index),
            Type::Number(_) | Type::Parameter(_) if self.is_integer(&index.ty) => Index::At(index),
            _ => Index::At(self.coerce(index, &Type::INT, Reason::Index)),
        }
    }

    fn cannot_index(&self, base: &Expr, array: &Type, count: usize, span: Span) -> Diagnostic {
        let text = self.text(&base.ty);
        if let Type::Array(element, dimensions) = self.types.presume(array) {
            let (needed, help) = match (&*element, &*dimensions) {
                (Type::Array(..), &Type::Dimensions(1)) => {
                    (1, Some("an array of arrays is indexed one step at a time: `a[i][j]`"))
                }
                (_, &Type::Dimensions(needed)) if usize::from(needed) > count => (
                    needed,
                    Some(
                        "all indexes stand in one pair of brackets: `a[i, j]` is an element, and `a[i, ..]` a row",
                    ),
                ),
                (_, &Type::Dimensions(needed)) => (needed, None),
                _ => {
                    return error!("type", "cannot tell how many indexes `{text}` takes").at(span);
                }
            };
            let diagnostic =
                error!("type", "`{text}` takes {}", wording::count_or_no(needed.into(), "index"))
                    .label(span, format!("this has {}", wording::count_or_no(count, "index")));
            return Diagnostic { help: help.map(String::from), ..diagnostic };
        }
        let is = |item| self.items.lang.is(array, item);
        let help = match array {
            Type::Str => Some("index its `.chars()` or `.bytes()`"),
            Type::Tuple(_) => Some("the parts of a tuple are `t.0`, `t.1` and so on"),
            Type::Optional(_) => Some(OPTIONAL_HELP),
            _ if is(LangItem::Map) => {
                Some("a map takes one key and has no slices; for a tuple, write `m[(a, b)]`")
            }
            _ if is(LangItem::Range) => Some("call `.to_array()` first"),
            _ if is(LangItem::Window) => {
                Some("index this rank's part, `win.local[i]`, or another's, `win.at(target)[i]`")
            }
            _ => None,
        };
        let diagnostic = error!("type", "`{text}` cannot be indexed like this").at(span);
        Diagnostic { help: help.map(String::from), ..diagnostic }
    }
}

fn is_open_range(index: &ast::Expr) -> bool {
    matches!(&index.kind, ast::ExprKind::Range { start, end, .. } if start.is_none() || end.is_none())
}
