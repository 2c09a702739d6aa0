//! Writes the parts of a tree that always stay on one line, as they are written in source.

use std::fmt::{self, Display, Formatter};

use crate::ast::{Dimensions, Generic, Name, Pattern, PatternKind, Type, TypeKind};

/// Items with `, ` between them.
pub struct CommaList<'a, T>(pub &'a [T]);

/// `<a, b>`, or nothing if there are no items.
pub struct Angled<'a, T>(pub &'a [T]);

impl<T: Display> Display for CommaList<'_, T> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut items = self.0.iter().enumerate();
        items.try_for_each(|(index, item)| write!(out, "{}{item}", if index > 0 { ", " } else { "" }))
    }
}

impl<T: Display> Display for Angled<'_, T> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { Ok(()) } else { write!(out, "<{}>", CommaList(self.0)) }
    }
}

impl Display for Name {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl Display for Generic {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.name.fmt(out)?;
        let mut bounds = self.bounds.iter().enumerate();
        bounds.try_for_each(|(index, bound)| write!(out, "{}{bound}", if index > 0 { " + " } else { ": " }))
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.kind {
            TypeKind::Named { module: Some(module), name, arguments } => {
                write!(out, "{module}.{name}{}", Angled(arguments))
            }
            TypeKind::Named { module: None, name, arguments } => write!(out, "{name}{}", Angled(arguments)),
            TypeKind::Tuple(parts) => write!(out, "({})", CommaList(parts)),
            TypeKind::Parenthesised(inner) => write!(out, "({inner})"),
            TypeKind::Array(element, Dimensions::Count(count)) => {
                write!(out, "{element}[{}]", ",".repeat(usize::from(count - 1)))
            }
            TypeKind::Array(element, Dimensions::Variable(name)) => write!(out, "{element}[{name}]"),
            TypeKind::Optional(payload) => write!(out, "{payload}?"),
            TypeKind::Function(parameters, Some(result)) => {
                write!(out, "fn({}) -> {result}", CommaList(parameters))
            }
            TypeKind::Function(parameters, None) => write!(out, "fn({})", CommaList(parameters)),
            TypeKind::Error => out.write_str("…"),
        }
    }
}

impl Display for Pattern {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.kind {
            PatternKind::Name(name) => out.write_str(name),
            PatternKind::Ignore => out.write_str("_"),
            PatternKind::Tuple(parts) => write!(out, "({})", CommaList(parts)),
            PatternKind::Array(items) => write!(out, "[{}]", CommaList(items)),
            PatternKind::Error => out.write_str("…"),
        }
    }
}
