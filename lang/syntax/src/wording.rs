//! Small pieces of English that all reports share.

use std::fmt::Display;

/// `1 message`, `2 messages`, `0 indexes`.
pub fn count(number: impl Display, noun: &str) -> String {
    match number.to_string() {
        one if one == "1" => format!("1 {noun}"),
        number => format!("{number} {noun}{}", if noun.ends_with('x') { "es" } else { "s" }),
    }
}

/// As [`count`], but `no arguments` for none.
pub fn count_or_no(number: usize, noun: &str) -> String {
    if number == 0 { count("no", noun) } else { count(number, noun) }
}

/// `a`, `a or b`, `a, b or c`, if the conjunction is `or`.
pub fn series(items: impl IntoIterator<Item = impl Display>, conjunction: &str) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} {conjunction} {last}", items.join(", ")) }
}

/// `a, b, c and d`, or `a, b, c and 97 more` if there are more than four.
pub fn list(items: &[impl Display]) -> String {
    abridged(items, if items.len() > 4 { 3 } else { items.len() })
}

/// `` `a`, `b` and `c` ``, cut short after eight.
pub fn names<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let quoted: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    abridged(&quoted, quoted.len().min(8))
}

/// The first so many characters of a text, and `…` if it has more.
pub fn clip(text: &str, longest: usize) -> String {
    text.chars().take(longest).chain(text.chars().nth(longest).map(|_| '…')).collect()
}

fn abridged(items: &[impl Display], shown: usize) -> String {
    let more = (shown < items.len()).then(|| format!("{} more", items.len() - shown));
    series(items[..shown].iter().map(ToString::to_string).chain(more), "and")
}
