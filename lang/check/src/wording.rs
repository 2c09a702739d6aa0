//! Small pieces of English that reports share.

/// `1 argument`, `2 arguments`, `no arguments`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    let ending = if noun.ends_with('x') { "es" } else { "s" };
    match number {
        0 => format!("no {noun}{ending}"),
        1 => format!("1 {noun}"),
        _ => format!("{number} {noun}{ending}"),
    }
}

/// `` `a`, `b` and `c` ``, cut short when there are many.
pub(crate) fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let mut quoted: Vec<String> = names.by_ref().take(SHOWN).map(|name| format!("`{name}`")).collect();
    let last = match names.count() {
        0 => quoted.pop().unwrap_or_default(),
        more => format!("{more} more"),
    };
    if quoted.is_empty() { last } else { format!("{} and {last}", quoted.join(", ")) }
}
