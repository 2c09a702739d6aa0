//! Small pieces of English that reports about a run share.

use std::time::Duration;

use std::hash::Hash;

use itertools::Itertools;
use spmd_run::report::CallSignature;
pub(crate) use spmd_syntax::wording::{clip, count, list};

/// A fault in words. `help` may be empty.
pub(crate) struct Wording {
    pub code: &'static str,
    pub message: String,
    pub help: String,
}

/// The values in the order in which they first appear.
pub(crate) fn distinct<T: Clone + Eq + Hash>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    values.into_iter().unique().collect()
}

/// `tag 1`, `tags 1 and 2`.
pub(crate) fn tags(tags: impl IntoIterator<Item = u16>) -> String {
    let tags = tags.into_iter().unique().sorted().collect_vec();
    format!("{} {}", if tags.len() == 1 { "tag" } else { "tags" }, list(&tags))
}

/// A collective as the program calls it, in backquotes.
pub(crate) fn operation(signature: &CallSignature) -> String {
    format!("`{}{}`", if signature.nonblocking { "i" } else { "" }, signature.operation)
}

pub(crate) fn percent(part: Duration, whole: Duration) -> f64 {
    if whole.is_zero() { 0.0 } else { 100.0 * part.div_duration_f64(whole) }
}

/// To about three digits.
pub fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.2} s"),
        seconds @ 1e-3.. => format!("{:.1} ms", seconds * 1e3),
        seconds => format!("{:.0} µs", seconds * 1e6),
    }
}
