//! Real programs with a few words changed at random: the checker must not panic, and what it accepts must verify.

use std::fs;
use std::path::Path;

use super::check;
use crate::CheckOptions;

const ROUNDS: u64 = 200;

const WORDS: &[&str] = &[
    "1",
    "0.5",
    "none",
    "[]",
    "()",
    "\"a\"",
    "true",
    "rank",
    "world",
    "u8(1)",
    "complex(1, 2)",
    "(0..2)",
    "(1, 2.5)",
    "Map()",
    "sqrt",
    "max",
    "str",
    "SUM",
    "fail(\"x\")",
    "(return)",
    "world.recv(0)",
    "fn(x) { x }",
    "zeros(2, 2)",
    "[none, 1]",
    "(if rank > 0 { 1 } else { 0.5 })",
];
const OPERATORS: &[&str] = &["+", "-", "*", "/", "%", "@", "<", "??", "**", "..", "&"];

#[test]
fn mutated_programs() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/programs/language");
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "spmd"));
    paths.sort();
    let mut programs: Vec<_> =
        paths.iter().map(|path| fs::read_to_string(path).unwrap().replace('\u{feff}', "")).collect();
    programs.retain(|program| !program.contains("import "));
    let mut accepted = 0;
    for seed in 0..ROUNDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pieces = pieces(&programs[random.usize(..programs.len())]);
        let is_word =
            |piece: &str| piece.starts_with(char::is_alphanumeric) && !spmd_syntax::KEYWORDS.contains(&piece);
        let places: Vec<_> =
            (0..pieces.len()).filter(|&at| is_word(pieces[at]) || OPERATORS.contains(&pieces[at])).collect();
        for _ in 0..random.usize(1..3) {
            let [at, other] = [(); 2].map(|()| places[random.usize(..places.len())]);
            pieces[at] = match (is_word(pieces[at]), random.bool()) {
                (false, _) => OPERATORS[random.usize(..OPERATORS.len())],
                (true, false) => WORDS[random.usize(..WORDS.len())],
                (true, true) => pieces[other],
            };
        }
        let source = pieces.concat();
        let options = CheckOptions { warnings: true, index: true, ..CheckOptions::default() };
        let case = std::panic::catch_unwind(|| check(&source, options))
            .unwrap_or_else(|_| panic!("seed {seed}:\n{source}"));
        accepted += u64::from(!case.diagnostics.iter().any(|each| each.is_error()));
    }
    assert!(
        (1..ROUNDS).contains(&accepted),
        "the mutations have to be both right and wrong to test anything"
    );
}

/// Words, and each other character by itself.
fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while let Some(first) = text.chars().next() {
        let word = text.find(|each: char| !each.is_alphanumeric() && each != '_').unwrap_or(text.len());
        let (piece, rest) = text.split_at(word.max(first.len_utf8()));
        pieces.push(piece);
        text = rest;
    }
    pieces
}
