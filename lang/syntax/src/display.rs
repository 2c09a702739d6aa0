//! Writes the parts of a tree that always stay on one line, as they are written in source.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use crate::ast::{Dimensions, Generic, Pattern, PatternKind, Type, TypeKind, Variant};

/// `<a, b>`, or nothing if there are no items.
pub struct Angled<'a, T>(pub &'a [T]);

impl<T: Display> Display for Angled<'_, T> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { Ok(()) } else { write!(out, "<{}>", self.0.iter().format(", ")) }
    }
}

impl Display for Generic {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let colon = if self.bounds.is_empty() { "" } else { ": " };
        write!(out, "{}{colon}{}", self.name, self.bounds.iter().format(" + "))
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.kind {
            TypeKind::Named { module: Some(module), name, arguments } => {
                write!(out, "{module}.{name}{}", Angled(arguments))
            }
            TypeKind::Named { module: None, name, arguments } => write!(out, "{name}{}", Angled(arguments)),
            TypeKind::Tuple(parts) => write!(out, "({})", parts.iter().format(", ")),
            TypeKind::Parenthesised(inner) => write!(out, "({inner})"),
            TypeKind::Array(element, Dimensions::Count(count)) => {
                write!(out, "{element}[{}]", ",".repeat(usize::from(count - 1)))
            }
            TypeKind::Array(element, Dimensions::Variable(name)) => write!(out, "{element}[{name}]"),
            TypeKind::Optional(payload) => write!(out, "{payload}?"),
            TypeKind::Function(parameters, Some(result)) => {
                write!(out, "fn({}) -> {result}", parameters.iter().format(", "))
            }
            TypeKind::Function(parameters, None) => write!(out, "fn({})", parameters.iter().format(", ")),
            TypeKind::Error => out.write_str("…"),
        }
    }
}

impl Display for Variant {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.fields[..] {
            [] => write!(out, "{}", self.name),
            fields => write!(out, "{}({})", self.name, fields.iter().format(", ")),
        }
    }
}

impl Display for Pattern {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.kind {
            PatternKind::Name(name) => out.write_str(name),
            PatternKind::Ignore => out.write_str("_"),
            PatternKind::Tuple(parts) => write!(out, "({})", parts.iter().format(", ")),
            PatternKind::Array(items) => write!(out, "[{}]", items.iter().format(", ")),
            PatternKind::Variant(path, None) => write!(out, "{}", path.iter().format(".")),
            PatternKind::Variant(path, Some(fields)) => {
                write!(out, "{}({})", path.iter().format("."), fields.iter().format(", "))
            }
            PatternKind::Literal(_, written) => out.write_str(written),
            PatternKind::Error => out.write_str("…"),
        }
    }
}
