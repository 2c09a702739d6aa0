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

/// The candidate that `name` is most likely a misspelling of.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Edit distance is quadratic, and nobody types a name this long.
    if name.len() > 200 {
        return None;
    }
    let lower = name.to_lowercase();
    let length = lower.chars().count();
    // One edit turns most short names into other short names.
    let allowed = length / 3;
    candidates
        .into_iter()
        .filter(|&candidate| candidate != name && candidate.chars().count().abs_diff(length) <= allowed)
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, candidate)| (distance, strsim::osa_distance(name, candidate), candidate))
        .map(|(_, candidate)| candidate)
}
