//! Keeps the keywords of the editors' grammars equal to the lexer's. `editors/check` tests the rest.

use std::collections::BTreeSet;

use serde_json::Value;
use spmd_syntax::{CONTEXTUAL_WORDS, KEYWORDS};

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_lowercase())
}

#[test]
fn the_tree_sitter_grammar_has_the_keywords() {
    let grammar = include_str!("../../editors/tree-sitter/grammar.js");
    let pieces: Vec<_> = grammar.split('"').collect();
    // Every word in quotes is a token, unless it names a field or the grammar.
    let is_token = |before: &str| !before.ends_with("field(") && !before.ends_with("name: ");
    let words = pieces.windows(2).filter(|pair| is_word(pair[1]) && is_token(pair[0])).map(|pair| pair[1]);
    assert_eq!(words.collect::<BTreeSet<_>>(), KEYWORDS.iter().chain(CONTEXTUAL_WORDS).copied().collect());
}

#[test]
fn the_textmate_grammar_has_the_keywords() {
    let grammar: Value =
        serde_json::from_str(include_str!("../../editors/vscode/syntaxes/spmd.tmLanguage.json")).unwrap();
    for (rule, wanted) in [("keywords", KEYWORDS), ("contextual", CONTEXTUAL_WORDS)] {
        let patterns = grammar["repository"][rule]["patterns"].as_array().unwrap();
        // The first group of each pattern holds its words.
        let groups =
            patterns.iter().filter_map(|pattern| pattern["match"].as_str()?.split(['(', ')']).nth(1));
        let words: BTreeSet<_> =
            groups.flat_map(|group| group.split('|')).filter(|word| is_word(word)).collect();
        assert_eq!(words, wanted.iter().copied().collect());
    }
}
