//! What comes in through standard input, and how commands end when nobody reads their output.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::process::Stdio;

use crate::harness::{Folder, Outcome};

fn closed_pipe() -> io::PipeWriter {
    io::pipe().unwrap().1
}

#[test]
fn a_closed_pipe_ends_every_command_quietly_with_141() {
    let request = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{}}}"#;
    let folder = Folder::new()
        .with("endless.spmd", "while true { print(1) }")
        .with("untidy.spmd", "print( 1 )")
        .with("tests.spmd", "test \"a\" {}\ntest \"b\" { assert(false) }")
        .with("value", "1 + 1")
        .with("request", format!("Content-Length: {}\r\n\r\n{request}", request.len()));
    for (line, input) in [
        ("run -n 2 endless.spmd", "value"),
        ("run -n 2 --ordered untidy.spmd", "value"),
        ("test -n 1 tests.spmd", "value"),
        ("verify -n 1 untidy.spmd", "value"),
        ("fmt --check untidy.spmd", "value"),
        ("fmt -", "value"),
        ("doc print", "value"),
        ("completions bash", "value"),
        ("--help", "value"),
        ("repl -n 1", "value"),
        ("repl -n 1", "untidy.spmd"),
        ("lsp", "request"),
    ] {
        let mut command = folder.command(&line.split(' ').collect::<Vec<_>>());
        let outcome =
            Outcome::of(command.stdin(File::open(folder.path(input)).unwrap()).stdout(closed_pipe()));
        assert_eq!((outcome.status, &*outcome.stderr), (141, ""), "{line}");
    }
}

#[test]
fn a_closed_standard_error_gives_141_too() {
    for (command, source) in [("run", "while true { eprint(1) }"), ("check", "let unused = 1")] {
        let folder = Folder::new().with("main.spmd", source);
        assert_eq!(Outcome::of(folder.command(&[command, "main.spmd"]).stderr(closed_pipe())).status, 141);
    }
}

#[test]
fn input_is_decoded_as_a_file_is() {
    let wide = "\u{feff}é\r\n2".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, status, printed) in
        [("\u{feff}é\r2\r".into(), 0, "é\n2\n"), (wide, 0, "é\n2\n"), (b"1\n\xe9\n".to_vec(), 1, "1\n")]
    {
        let folder =
            Folder::new().with("main.spmd", "while let line = input() { print(line) }").with("in", bytes);
        let mut command = folder.command(&["run", "-n", "1", "main.spmd"]);
        let outcome = Outcome::of(command.stdin(File::open(folder.path("in")).unwrap()));
        assert_eq!((outcome.status, &*outcome.stdout), (status, printed));
    }
}

#[test]
fn a_short_first_line_is_answered_at_once() {
    let folder = Folder::new().with("main.spmd", "print(input()!)");
    let mut command = folder.command(&["run", "-n", "1", "--timeout", "60", "main.spmd"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(b"5\n").unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "5");
    assert!(child.wait().unwrap().success());
}
