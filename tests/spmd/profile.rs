//! `--profile` and `--perf-map`.

use std::fs;

use serde_json::Value;

use crate::harness::{Folder, spmd};

/// Line 3 is inlined into a loop that is vectorised, and line 9 calls the runtime.
const HOT: &str = "\
fn root(x: float) -> float {
    let y = x + 1
    sqrt(sqrt(sqrt(y) + 1) + 1)
}
var a = [float(i * 7919 % 1000) for i in 0..1000]
while wtime() < 0.5 {
    if args.len == 0 {
        for _ in 0..20 { for i in 0..a.len { a[i] = root(a[i]) } }
    } else { a = (str(a) + \"\").split(\",\").map(fn(text) { float(text.len) }) }
}
print(a[0])";

fn profile(options: &[&str], arguments: &[&str]) -> Value {
    let folder = Folder::new().with("main.spmd", HOT);
    let outcome = folder
        .spmd(&[&["run", "-n", "2", "--profile=out.json"], options, &["main.spmd"], arguments].concat());
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
    serde_json::from_slice(&fs::read(folder.path("out.json")).unwrap()).unwrap()
}

#[test]
fn the_hot_line_is_found_in_inlined_and_vectorised_code() {
    for options in [&[][..], &["--target", "portable"], &["--machine", "ethernet"]] {
        let profile = profile(options, &[]);
        let own = |row: &&Value| row["library"] == 0.0;
        let first = |table: &str| profile[table].as_array().unwrap().iter().find(own).unwrap().clone();
        assert_eq!(
            (&first("functions")["function"], &first("lines")["line"]),
            (&"root".into(), &3.into()),
            "{profile:#}"
        );
    }
}

#[test]
fn the_runtimes_time_goes_to_the_line_that_calls_it() {
    let line = &profile(&[], &["text"])["lines"][0];
    assert!(line["line"] == 9 && line["library"].as_f64() > Some(0.0), "{line}");
}

#[test]
fn the_tables_are_printed_without_a_file() {
    let tables = spmd(&["run", "-n", "1", "--profile"], HOT).stderr;
    assert!(tables.contains("  root\n") && tables.contains("main.spmd:3  sqrt("), "{tables}");
}

#[cfg(target_os = "linux")]
#[test]
fn perf_is_told_the_functions_names() {
    let folder = Folder::new().with(
        "main.spmd",
        "fn fib(n: int) -> int { if n < 2 { n } else { fib(n - 1) + fib(n - 2) } }\nassert(fib(20) > 0)",
    );
    let mut child = folder.command(&["run", "-n", "1", "--perf-map", "main.spmd"]).spawn().unwrap();
    assert!(child.wait().unwrap().success());
    let path = format!("/tmp/perf-{}.map", child.id());
    let map = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    let line = map.lines().find(|line| line.ends_with(" fib")).unwrap();
    assert!(line.split(' ').take(2).all(|number| u64::from_str_radix(number, 16).is_ok()), "{line}");
}

#[test]
fn a_loop_whose_work_the_back_end_copies_keeps_its_time() {
    let source = "var s = 1.0\nfor _ in 0..30000000 { s = s / 1.0000001 + 1.0 }\nprint(s)\nprint(\"done\")";
    let folder = Folder::new().with("main.spmd", source);
    assert_eq!(folder.spmd(&["run", "-n", "1", "--profile=out.json", "main.spmd"]).status, 0);
    let profile: Value = serde_json::from_slice(&fs::read(folder.path("out.json")).unwrap()).unwrap();
    assert_eq!(profile["lines"][0]["line"], 2, "{profile:#}");
}
