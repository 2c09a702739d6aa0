//! What the formatter writes parses, keeps every comment, and is not changed by formatting it again.

#![no_main]

use spmd_syntax::{Dialect, FileId, format, parse};

spmd_fuzz::mutate_trees!();

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(tidy) = format(FileId(0), text) else { return };
    let comments = |text| parse(FileId(0), text, Dialect::Library).comments.len();
    assert_eq!(comments(&tidy), comments(text));
    assert_eq!(format(FileId(0), &tidy).as_ref(), Ok(&tidy));
});
