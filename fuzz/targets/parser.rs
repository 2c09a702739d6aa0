//! Any text parses, and every report points into it.

#![no_main]

use spmd_syntax::{FileId, SourceKind, parse};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for dialect in [SourceKind::User, SourceKind::Library] {
        for report in parse(FileId(0), text, dialect).diagnostics {
            assert!(report.labels.iter().all(|label| text.get(label.span.range()).is_some()));
        }
    }
});
