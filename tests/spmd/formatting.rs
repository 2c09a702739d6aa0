//! What `spmd fmt` does to files. The style itself is tested beside the formatter.

use std::fs::{self, File};

use crate::harness::{Folder, native};

const UNTIDY: &str = "let x=1";
const TIDY: &str = "let x = 1\n";

fn text(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path(name)).unwrap()
}

#[test]
fn check_lists_untidy_files_and_a_plain_run_mends_them() {
    let folder = Folder::new()
        .with("a.spmd", TIDY)
        .with("in/b.spmd", UNTIDY)
        .with("notes.txt", UNTIDY)
        .with(".hidden/c.spmd", UNTIDY);
    let outcome = folder.spmd(&["fmt", "--check", "."]);
    assert_eq!((outcome.status, outcome.stdout.as_str()), (1, &*native("./in/b.spmd\n")));
    assert_eq!(text(&folder, "in/b.spmd"), UNTIDY);

    assert_eq!(folder.spmd(&["fmt", "."]).status, 0);
    assert_eq!(
        ["in/b.spmd", "notes.txt", ".hidden/c.spmd"].map(|name| text(&folder, name)),
        [TIDY, UNTIDY, UNTIDY]
    );
    assert_eq!(folder.spmd(&["fmt", "--check", "."]).status, 0);
}

#[test]
fn a_file_that_does_not_parse_is_left_alone_and_the_others_are_not() {
    let folder = Folder::new().with("a.spmd", "let x=(1").with("b.spmd", UNTIDY);
    let outcome = folder.spmd(&["fmt", "a.spmd", "absent.spmd", "b.spmd"]);
    assert!(outcome.stderr.contains("never closed") && outcome.stderr.contains("absent.spmd"), "{outcome:?}");
    assert_eq!(
        (outcome.status, ["a.spmd", "b.spmd"].map(|name| text(&folder, name))),
        (2, ["let x=(1", TIDY].map(String::from))
    );
}

#[cfg(unix)]
#[test]
fn a_file_keeps_its_mark_its_line_ends_its_permissions_and_its_links() {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new().with("a.spmd", "\u{feff}let x=1\r\nlet y=2").with("fixed.spmd", UNTIDY);
    fs::set_permissions(folder.path("a.spmd"), Permissions::from_mode(0o751)).unwrap();
    fs::set_permissions(folder.path("fixed.spmd"), Permissions::from_mode(0o444)).unwrap();
    symlink("a.spmd", folder.path("link.spmd")).unwrap();

    assert_eq!(folder.spmd(&["fmt", "link.spmd"]).status, 0);
    assert_eq!(text(&folder, "a.spmd"), "\u{feff}let x = 1\r\nlet y = 2\r\n");
    assert_eq!(fs::metadata(folder.path("a.spmd")).unwrap().permissions().mode() & 0o777, 0o751);
    assert!(folder.path("link.spmd").is_symlink());

    assert!(folder.spmd(&["fmt", "fixed.spmd"]).stderr.contains("read-only"));
    assert_eq!(text(&folder, "fixed.spmd"), UNTIDY);
}

#[test]
fn a_dash_formats_standard_input() {
    let folder = Folder::new().with("a.spmd", UNTIDY);
    let output =
        folder.command(&["fmt", "-"]).stdin(File::open(folder.path("a.spmd")).unwrap()).output().unwrap();
    assert_eq!((output.status.code(), output.stdout), (Some(0), TIDY.into()));
}

#[test]
fn the_deepest_tree_can_be_formatted() {
    let depth = spmd_syntax::MAX_DEPTH / 4 - 1;
    let folder = Folder::new().with("a.spmd", ["f(1, fn() {".repeat(depth), "})".repeat(depth)].concat());
    assert_eq!(
        (folder.spmd(&["fmt", "a.spmd"]).status, folder.spmd(&["fmt", "--check", "a.spmd"]).status),
        (0, 0)
    );
}

/// The test programs are left out, since some are about untidy text.
#[test]
fn the_repository_is_tidy() {
    let mut command = Folder::new().command(&["fmt", "--check", "stdlib", "examples", "benches"]);
    let outcome = crate::harness::Outcome::of(command.current_dir(env!("CARGO_MANIFEST_DIR")));
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
}
