//! What the formatter writes has the same tree and comments, and is not changed by formatting it again.

#![no_main]

use spmd_syntax::{FileId, SourceKind, format, parse};

/// The tree without its spans, and the comments.
fn meaning(text: &str) -> (String, Vec<&str>) {
    // A stray `##` may come to stand directly above a declaration, so none is taken for a doc comment.
    let parsed = parse(FileId(0), &text.replace("##", "#_"), SourceKind::Library);
    let tree = format!("{:?}", parsed.module);
    let tree = tree.split("Span {").map(|piece| piece.split_once('}').map_or(piece, |(_, after)| after));
    (tree.collect(), parsed.comments.iter().map(|comment| text[comment.range()].trim_end()).collect())
}

spmd_fuzz::mutate_trees!();

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(tidy) = format(FileId(0), text) else { return };
    assert_eq!(meaning(&tidy), meaning(text));
    assert_eq!(format(FileId(0), &tidy).as_ref(), Ok(&tidy));
});
