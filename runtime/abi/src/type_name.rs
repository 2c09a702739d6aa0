//! Writes the names of the types that the runtime can put together too, for it and for the compiler's type printer.

use std::fmt::Display;

use itertools::Itertools;

/// `dimensions` is what stands between the brackets.
pub fn array(element: &str, dimensions: &str) -> String {
    format!("{}[{dimensions}]", before_suffix(element))
}

pub fn optional(payload: &str) -> String {
    before_suffix(payload) + "?"
}

pub fn tuple(parts: impl Iterator<Item = impl Display>) -> String {
    format!("({})", parts.format(", "))
}

/// Without brackets, a suffix would belong to a function's result.
fn before_suffix(name: &str) -> String {
    if name.starts_with("fn(") { format!("({name})") } else { name.into() }
}
