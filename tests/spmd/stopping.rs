//! Runs that are ended from outside.

#[cfg(unix)]
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};

use crate::harness::{Folder, spmd};

fn start(folder: &Folder, arguments: &[&str]) -> Child {
    folder.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[cfg(unix)]
fn signal(child: &Child, signal: i32) {
    // SAFETY: the child is ours, and has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

#[cfg(unix)]
#[test]
fn a_time_out_ends_a_rank_that_reads_a_silent_pipe() {
    let folder = Folder::new().with("main.spmd", "print(1)\nprint(read_text(\"pipe\"))");
    assert!(std::process::Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    let outcome = folder.spmd(&["run", "-n", "1", "--ordered", "--timeout", "1", "main.spmd"]);
    assert_eq!((outcome.status, outcome.stdout.as_str()), (124, "1\n"));
    assert!(outcome.stderr.starts_with("error[timeout]"), "{}", outcome.stderr);
}

#[test]
fn a_time_out_ends_a_run_whose_output_nobody_reads() {
    let folder = Folder::new().with("main.spmd", "while true { print(rank) }");
    let mut child = start(&folder, &["run", "-n", "2", "--timeout", "0.5", "main.spmd"]);
    assert_eq!(child.wait().unwrap().code(), Some(124));
}

#[cfg(unix)]
#[test]
fn termination_keeps_ordered_output() {
    let folder = Folder::new().with("main.spmd", "print(1)\neprint(\"ready\")\nwhile true {}");
    let mut child = start(&folder, &["run", "-n", "1", "--ordered", "main.spmd"]);
    let (mut stderr, mut reports) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    stderr.read_line(&mut reports).unwrap();
    signal(&child, libc::SIGTERM);
    stderr.read_to_string(&mut reports).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(130), &b"1\n"[..]));
    assert!(reports.contains("error[interrupt]"), "{reports}");
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_a_series_of_short_tests() {
    // Their names fill the pipe, so the command is still there when the signal comes.
    let tests = (0..100).map(|index| format!("test \"{index:.>2000}\" {{ assert(rank == 0) }}\n"));
    let folder = Folder::new().with("main.spmd", String::from_iter(tests));
    let mut child = start(&folder, &["test", "-n", "1"]);
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    signal(&child, libc::SIGINT);
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));
}

#[test]
fn a_time_out_stops_long_calls_of_the_library() {
    for call in ["(fill(1, 3000, 3000) @ fill(1, 3000, 3000))", "str(fill(fill(1.5, 100_000), 100_000))"] {
        let outcome = spmd(&["run", "-n", "1", "--timeout", "0.05"], &format!("print({call}.len)"));
        assert!(outcome.status == 124 && outcome.stderr.contains("main.spmd:1"), "{call}: {outcome:?}");
    }
}
