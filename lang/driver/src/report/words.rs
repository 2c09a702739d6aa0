//! Small pieces of English that reports about a run share.

use std::collections::HashSet;
use std::fmt::Display;
use std::hash::Hash;

use spmd_runtime::report::Signature;

/// `1 message`, `2 messages`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// The values in the order in which they first appear.
pub(super) fn distinct<T: Clone + Eq + Hash>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    values.into_iter().filter(|value| seen.insert(value.clone())).collect()
}

/// `a`, `a and b`, `a, b and c`, `a, b, c and 97 more`.
pub(super) fn list(items: &[impl Display]) -> String {
    const SHOWN: usize = 3;
    let join = |items: &[_]| items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match items {
        _ if items.len() > SHOWN + 1 => format!("{} and {} more", join(&items[..SHOWN]), items.len() - SHOWN),
        [before @ .., last] if !before.is_empty() => format!("{} and {last}", join(before)),
        _ => join(items),
    }
}

/// `tag 1`, `tags 1 and 2`.
pub(super) fn tags(tags: impl IntoIterator<Item = u16>) -> String {
    let mut tags = distinct(tags);
    tags.sort_unstable();
    format!("{} {}", if tags.len() == 1 { "tag" } else { "tags" }, list(&tags))
}

/// A collective as the program calls it, in backquotes.
pub(super) fn operation(signature: &Signature) -> String {
    format!("`{}{}`", if signature.nonblocking { "i" } else { "" }, signature.operation)
}
