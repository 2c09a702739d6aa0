//! Reading source files and following their imports.

use crate::harness::{Folder, native};

/// The reports of `spmd check`, one on each line, as `code file:line message`.
fn refusals(folder: &Folder, file: &str) -> Vec<String> {
    let outcome = folder.spmd(&["check", "--error-format", "json", file]);
    assert_eq!(outcome.status, 2, "{outcome:?}");
    let summary = |report: serde_json::Value| {
        let label = &report["labels"][0];
        let place = label["file"].as_str().map_or(String::new(), |file| format!(" {file}:{}", label["line"]));
        format!("{}{place} {}", report["code"].as_str().unwrap(), report["message"].as_str().unwrap())
    };
    outcome.reports().into_iter().map(summary).collect()
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let folder = Folder::new()
        .with("folder/a.spmd", "")
        .with("wide.spmd", b"\xff\xfe1\0")
        .with("unmarked.spmd", b"1\0+\x002\0")
        .with("a.out", [&b"\x7fELF"[..], &[0; 12]].concat())
        .with("wider.spmd", b"\xff\xfe\0\x001\0\0\0")
        .with("a.gz", b"\x1f\x8b\x08\x08 and then bytes that happen to be letters, of which there are many")
        .with("a.mp3", b"\xff\xfe\x90\x44\x03\0\xd2\xc1")
        .with("a.i16", b"\x01\0\x02\0\x03\0")
        .with("latin.spmd", b"print(1)\n# caf\xe9\n")
        .with("huge.spmd", vec![b'\n'; spmd_syntax::MAX_SOURCE + 1]);
    for (file, wanted) in [
        ("absent.spmd", "io there is no file `absent.spmd`"),
        ("folder", "io `folder` is a folder, not a source file"),
        ("wide.spmd", "syntax `wide.spmd` is UTF-16 text, and a source file has to be UTF-8"),
        ("unmarked.spmd", "syntax `unmarked.spmd` is UTF-16 text, and a source file has to be UTF-8"),
        ("a.out", "syntax `a.out` is a binary file, not text"),
        ("wider.spmd", "syntax `wider.spmd` is UTF-32 text, and a source file has to be UTF-8"),
        ("a.gz", "syntax `a.gz` is a binary file, not text"),
        ("a.mp3", "syntax `a.mp3` is a binary file, not text"),
        ("a.i16", "syntax `a.i16` is a binary file, not text"),
        ("latin.spmd", "syntax `latin.spmd` is not UTF-8 text: line 2 holds the byte 0xE9"),
        ("huge.spmd", "syntax `huge.spmd` is larger than 8 MiB, the limit for a source file"),
    ] {
        assert_eq!(refusals(&folder, file), [wanted]);
    }
    assert!(folder.spmd(&["run", "wide"]).stderr.contains("did you mean `wide.spmd`?"));
    assert!(folder.spmd(&["run", "–n", "4", "wide.spmd"]).stderr.contains("its dash has been typeset"));
}

#[test]
fn imports_are_found_beside_their_file_and_loaded_once() {
    let folder = Folder::new()
        .with("in/main.spmd", "import left\nimport right\n")
        .with("in/left.spmd", "import shared\n")
        .with("in/right.spmd", "import shared\n")
        .with("in/shared.spmd", "\npub const A = 1.\n");
    let wanted = "syntax in/shared.spmd:2 a float has digits on both sides of its point";
    assert_eq!(refusals(&folder, &native("in/main.spmd")), [native(wanted)]);
}

#[test]
fn missing_modules_and_cycles_are_name_errors() {
    let folder = Folder::new()
        .with("main.spmd", "import absent\nimport std.absent_too\nimport a\nimport main\n")
        .with("a.spmd", "import b\n")
        .with("b.spmd", "import a\n");
    let wanted = [
        "name main.spmd:1 there is no module `absent`",
        "name main.spmd:2 there is no module `std.absent_too`",
        "name main.spmd:4 `main` imports itself",
        "name b.spmd:1 imports form a cycle: a → b → a",
    ];
    assert_eq!(refusals(&folder, "main.spmd"), wanted);
}
