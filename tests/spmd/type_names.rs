//! One name means one type in the workspace, so that a search for it finds only what was meant.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The forms that a program takes on its way to machine code. Each has its own type for the same construct.
const STAGES: [&str; 5] = [
    "lang/syntax/src/ast.rs",
    "lang/check/src/tree.rs",
    "lang/check/src/types.rs",
    "lang/ir/src/program.rs",
    "runtime/abi/src/types.rs",
];

/// As is usual in Rust, a crate may have its own of these.
const CONVENTIONAL: [&str; 2] = ["Error", "Result"];

#[test]
fn no_two_types_share_a_name() {
    let mut declarations: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    for folder in ["editors/kernel/src", "editors/lsp/src", "fuzz/src", "lang", "runtime", "stdlib"] {
        collect(Path::new(folder), &mut declarations);
    }
    assert!(declarations["Statement"].contains(&PathBuf::from("lang/ir/src/program.rs")));
    declarations.retain(|name, files| {
        let is_stage = |file: &PathBuf| STAGES.iter().any(|stage| file == Path::new(stage));
        let is_port = |file: &PathBuf| {
            ["unix", "windows"].iter().any(|os| file.starts_with(format!("runtime/os/src/{os}")))
        };
        files.len() > 1
            && !CONVENTIONAL.contains(&name.as_str())
            && !files.iter().all(is_stage)
            && !files.iter().all(is_port)
    });
    assert!(declarations.is_empty(), "{declarations:#?}");
}

/// Notes the types that are declared at the top level of each file, tests aside.
fn collect(path: &Path, declarations: &mut BTreeMap<String, Vec<PathBuf>>) {
    if path.file_stem().is_some_and(|stem| stem == "tests") {
        return;
    }
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| collect(&entry.unwrap().path(), declarations));
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        for line in fs::read_to_string(path).unwrap().lines() {
            let mut words = line.split([' ', '<', '(', ':', ';']);
            let is_qualifier = |word: &&str| ["pub", "crate)", "super)", "unsafe"].contains(word);
            if let Some("struct" | "enum" | "trait" | "type") = words.find(|word| !is_qualifier(word)) {
                declarations.entry(words.next().unwrap().into()).or_default().push(path.into());
            }
        }
    }
}
