//! Finds the names that could finish what is being typed.

use spmd_check::index::{Description, SymbolKind};
use spmd_stdlib::STANDARD;
use spmd_syntax::KEYWORDS;

use super::entries::Entries;

pub struct Completions {
    /// Where the unfinished word starts.
    pub start: usize,
    /// Each starts with that word, and a function's ends in `(`. They are sorted.
    pub words: Vec<String>,
}

pub fn complete(entries: &mut Entries, before: &str) -> Completions {
    let head = before.trim_end_matches(|each: char| each.is_alphanumeric() || each == '_');
    let end = before.len() as u32;
    let mut words: Vec<String> = if head.ends_with("import std.") {
        STANDARD.iter().map(|module| module.name.into()).collect()
    } else if head.ends_with("import ") {
        vec!["std.".into()]
    } else if head.ends_with('.') && !head.ends_with("..") {
        entries
            .probe(before, |index, file| index.members_at(file, end))
            .into_iter()
            .flatten()
            .map(word)
            .collect()
    } else {
        let locals = entries.probe(before, |index, file| index.locals_at(file, end));
        let (index, scope) = entries.index();
        let variables = entries.variables().into_iter().map(|variable| variable.name.clone());
        let keywords = KEYWORDS.iter().map(|&keyword| keyword.into());
        locals.into_iter().chain(index.names(scope)).map(word).chain(variables).chain(keywords).collect()
    };
    words.retain(|word| word.starts_with(&before[head.len()..]));
    words.sort_unstable();
    words.dedup();
    Completions { start: head.len(), words }
}

/// The ops are functions too, but they are passed far more often than called.
fn word(Description { name, kind, .. }: Description) -> String {
    let is_called =
        matches!(kind, SymbolKind::Function | SymbolKind::Method) && name.contains(char::is_lowercase);
    if is_called { name + "(" } else { name }
}
