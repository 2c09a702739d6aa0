//! Usage, exit statuses, and the two forms of a report.

use serde_json::json;

use crate::harness::{Folder, spmd};

#[test]
fn version_help_and_completions_go_to_standard_output() {
    let folder = Folder::new();
    assert_eq!(folder.spmd(&["--version"]).stdout, format!("spmd {}\n", env!("CARGO_PKG_VERSION")));
    for (arguments, wanted) in [
        (&["--help"][..], "spmd run -n 4 ring.spmd"),
        (&["run", "--help"], "--unbuffered"),
        (&["check", "--help"], "--error-format"),
        (&["completions", "bash"], "--workers"),
    ] {
        let outcome = folder.spmd(arguments);
        assert!(outcome.status == 0 && outcome.stdout.contains(wanted), "{arguments:?}: {outcome:?}");
    }
}

#[test]
fn bad_usage_is_refused_with_its_cause() {
    for (arguments, wanted) in [
        (&["run", "-n", "0"][..], "1 or more"),
        (&["run", "-np", "-2"], "1 or more"),
        (&["run", "--workers", "many"], "1 or more"),
        (&["run", "--timeout", "-1"], "more than 0"),
        (&["run", "--timeout", "nan"], "more than 0"),
        (&["run", "--schedule", "1", "--workers", "2"], "cannot be used with"),
        (&["run", "--lable"], "--label"),
        (&["check", "--error-format", "xml"], "json"),
    ] {
        let outcome = spmd(arguments, "");
        assert!(outcome.status == 2 && outcome.stderr.contains(wanted), "{arguments:?}: {outcome:?}");
    }
}

#[test]
fn words_in_the_wrong_place_are_pointed_out() {
    let folder = Folder::new().with("deaf.spmd", "").with("echo.spmd", "print(args)");
    let stderr = |arguments: &[&str]| folder.spmd(arguments).stderr;
    assert!(
        stderr(&["run", "deaf.spmd", "-n", "3"]).starts_with("warning[unused]: `-n` comes after the file")
    );
    assert_eq!(stderr(&["run", "echo.spmd", "-n", "3"]), "");
    assert_eq!(folder.spmd(&["-np", "2", "echo.spmd", "a"]).stdout, "[\"a\"]\n".repeat(2));
    assert_eq!([&["deaf.spmd"][..], &["-n", "6"]].map(|words| folder.spmd(words).status), [0, 0]);
    let long = "x".repeat(100_000);
    for arguments in [&["run", "-n", &long][..], &[&long], &["run", &format!("--{long}")], &["run", &long]] {
        assert!(stderr(arguments).len() < 3000);
    }
}

#[test]
fn run_warns_as_check_does_but_not_of_unused_variables() {
    let source = "let spare = 1\nprint(\"ran\")\nreturn\nprint(\"late\")";
    for (command, stdout, codes) in
        [("check", "", &["unused", "unreachable"][..]), ("run", "ran\n", &["unreachable"])]
    {
        let ranks: &[&str] = if command == "run" { &["-n", "1"] } else { &[] };
        let outcome = spmd(&[&[command, "--error-format", "json"], ranks].concat(), source);
        assert_eq!((outcome.status, outcome.stdout.as_str()), (0, stdout));
        assert_eq!(outcome.reports().iter().map(|report| report["code"].clone()).collect::<Vec<_>>(), codes);
    }
}

#[test]
fn json_counts_lines_and_characters_from_one() {
    let outcome = spmd(&["run", "--error-format", "json"], "\u{feff}print(1)\r\nlet é = true && false\r\n");
    let wanted = json!({
        "severity": "error",
        "code": "syntax",
        "message": "`&&` is written `and` in spmd",
        "labels": [{"file": "main.spmd", "line": 2, "column": 14, "ranks": null, "message": "write `and`"}],
        "notes": [],
        "help": null,
    });
    assert_eq!((outcome.status, outcome.reports(), outcome.stdout), (2, vec![wanted], String::new()));
}

#[test]
fn a_long_line_is_shown_in_part_under_its_true_column() {
    let outcome =
        spmd(&["check"], &format!("let a = [{} $, {}]", "\"é\", ".repeat(2000), "1, ".repeat(2000)));
    assert!(outcome.stderr.len() < 2000 && outcome.stderr.contains("main.spmd:1:10011 "), "{outcome:?}");
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    let outcome = spmd(&["check"], "print(\"\x1b[2J\x07\u{202e}\u{85} {1:\x1b}\") \x0c\x1b\n");
    assert!(outcome.stderr.contains("␛[2J␇"), "{outcome:?}");
    assert!(!outcome.stderr.contains(['\x1b', '\x07', '\x0c', '\u{202e}', '\u{85}']), "{outcome:?}");
}

#[test]
fn only_the_first_of_many_errors_are_shown() {
    let outcome = spmd(&["check"], &"let x = $\n".repeat(50));
    assert_eq!(outcome.stderr.matches("error[syntax]").count(), 20);
    assert!(outcome.stderr.contains("and 30 more"), "{outcome:?}");
}
