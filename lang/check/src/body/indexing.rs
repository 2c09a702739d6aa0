//! Indexes and slices of arrays, segments, remote arrays and maps.

use spmd_abi::MAX_DIMENSIONS;
use spmd_syntax::{Diagnostic, Span, ast, error, wording};

use super::BodyChecker;
use super::mismatch::{OPTIONAL_HELP, Reason};
use super::quotient::QUOTIENT_HELP;
use crate::bounds::Bound;
use crate::library::LangItem;
use crate::tree::{Argument, ArgumentValue, Comprehension, Expr, ExprKind, Generator, Index, Pattern};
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
        let mut indexes: Vec<_> = indexes.iter().map(|index| self.one_index(index, &ty)).collect();
        if let Some(list) = indexes.iter().position(|index| matches!(index, Index::At(list) if self.dimensions(list).is_some() && matches!(ty, Type::Array(..))))
&& let (is_alone, Index::At(list)) = (indexes.len() == 1, indexes.swap_remove(list)) {
return self.pick(base, list, is_alone, span);
}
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

    /// `array[list]`, which is `[array[i] for i in list]`.
    fn pick(&mut self, array: Expr, list: Expr, is_alone: bool, span: Span) -> Expr {
        let (element, index) = (self.element(&array), self.element(&list));
        if self.types.is_open(&index) {
            self.types.unify(&index, &Type::INT);
        }
        self.types.settle(&index);
        let ty = Type::array(element.clone(), 1);
        let help = if index == Type::Bool {
            Some("keep elements with a comprehension: `[x for x in a if …]`")
        } else if self.quotient(&list).is_some() {
            Some(QUOTIENT_HELP)
        } else if !self.items.meets(&self.types.head(&index), Bound::Integer, self.types.generics()) {
            Some("an index is an integer")
        } else if !is_alone
            || !self.types.unify(&array.ty, &ty)
            || !self.types.unify(&list.ty, &Type::array(index.clone(), 1))
        {
            Some("both arrays have one dimension; for more, write a comprehension")
        } else {
            None
        };
        if let Some(help) = help {
            let diagnostic =
                error!("type", "`{}` cannot be indexed with `{}`", self.text(&array.ty), self.text(&list.ty));
            return self.fail(span, diagnostic.at(list.span).help(help));
        }
        let (held, at) =
            (self.locals.temporary(ty.clone(), array.span), self.locals.temporary(index, list.span));
        let item = ExprKind::Index(
            Box::new(self.locals.read(held, array.span)),
            vec![Index::At(self.locals.read(at, list.span))],
        );
        let generators = vec![Generator { pattern: Pattern::Bind(at), items: list }];
        let picked = Comprehension { element: Expr::new(item, element, span), generators, filter: None };
        let hold = Expr::new(ExprKind::Let(Pattern::Bind(held), Box::new(array)), Type::Unit, span);
        let picked = Expr::new(ExprKind::Comprehension(Box::new(picked)), ty.clone(), span);
        Expr::new(ExprKind::Block(vec![hold, picked]), ty, span)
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
            Type::Array(..) if matches!(base, Type::Array(..)) => Index::At(index),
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
            _ if is(LangItem::DynamicWindow) => Some(
                "index a region of this rank's, `win.segment(region)[i]`, or anyone's, `win.at(region)[i]`",
            ),
            _ => None,
        };
        let diagnostic = error!("type", "`{text}` cannot be indexed like this").at(span);
        Diagnostic { help: help.map(String::from), ..diagnostic }
    }
}

fn is_open_range(index: &ast::Expr) -> bool {
    matches!(&index.kind, ast::ExprKind::Range { start, end, .. } if start.is_none() || end.is_none())
}
