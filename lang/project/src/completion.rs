//! Finds what could finish the word that is being typed, in an editor or at the prompt.

use itertools::Itertools;
use spmd_check::index::{Description, SymbolIndex};
use spmd_syntax::{FileId, KEYWORDS};

pub enum Suggestion {
    Symbol(Box<Description>),
    Module(&'static str),
    Keyword(&'static str),
}

/// The text without the word that it ends in.
pub fn before_word(text: &str) -> &str {
    text.trim_end_matches(|each: char| each.is_alphanumeric() || each == '_')
}

/// All that could stand in place of the last word of `before`, which is the start of `file`. The nearest comes first.
///
/// `outer` has the variables that are declared outside the file, as a prompt's are.
pub fn candidates(
    index: SymbolIndex,
    file: FileId,
    before: &str,
    outer: Vec<Description>,
) -> Vec<Suggestion> {
    let (head, offset) = (before_word(before), before.len() as u32);
    let symbols = |all: Vec<Description>| all.into_iter().map(|each| Suggestion::Symbol(each.into()));
    if head.ends_with("import std.") {
        return spmd_stdlib::STANDARD.iter().map(|module| Suggestion::Module(module.name)).collect();
    }
    if head.ends_with("import ") {
        return vec![Suggestion::Module("std.")];
    }
    if head.ends_with('.') && !head.ends_with("..") {
        return symbols(index.members_at(file, offset).unwrap_or_default()).collect();
    }
    let mut items = index.scope(file).map(|scope| index.names(scope)).unwrap_or_default();
    items.sort_by_key(|item| item.in_library);
    let names = [index.locals_at(file, offset), outer, items].concat();
    let names = names.into_iter().unique_by(|each| each.name.clone()).collect();
    symbols(names).chain(KEYWORDS.iter().copied().map(Suggestion::Keyword)).collect()
}
