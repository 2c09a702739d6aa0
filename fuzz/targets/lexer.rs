//! Any text is cut into tokens that follow one another and split no character.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut end = 0;
    for (range, _) in spmd_syntax::sketch(text).highlights {
        assert!(end <= range.start && text.get(range.clone()).is_some());
        end = range.end;
    }
});
