//! What only Windows has, or lacks.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::process::Stdio;

use serde_json::json;

use crate::harness::{Folder, Outcome, spmd};

#[test]
fn a_launcher_and_perf_are_refused() {
    let folder = Folder::new().with("main.spmd", "print(1)");
    let launched =
        Outcome::of(folder.command(&["run", "main.spmd"]).envs([("PMI_RANK", "0"), ("PMI_SIZE", "2")]));
    assert!(launched.status == 2 && launched.stderr.contains("can only be threads"), "{launched:?}");
    let mapped = folder.spmd(&["run", "--perf-map", "main.spmd"]);
    assert!(mapped.status == 2 && mapped.stderr.contains("only Linux has"), "{mapped:?}");
}

#[test]
fn a_file_that_another_program_holds_is_written_in_place() {
    const SHARE_READING_AND_WRITING: u32 = 3;
    let folder = Folder::new().with("a.txt", "the old").with("main.spmd", r#"write_text("a.txt", "new")"#);
    let _held =
        File::options().read(true).share_mode(SHARE_READING_AND_WRITING).open(folder.path("a.txt")).unwrap();
    assert_eq!(folder.spmd(&["run", "-n", "3", "main.spmd"]).status, 0);
    assert_eq!(fs::read(folder.path("a.txt")).unwrap(), b"new");
    assert_eq!(folder.path("").read_dir().unwrap().count(), 2);
}

#[test]
fn the_null_device_can_be_written() {
    let outcome = spmd(&["run", "-n", "2"], "write_text(\"NUL\", \"a\")\r\nappend_text(\"nul\", \"b\")\r\n");
    assert_eq!(outcome.status, 0, "{outcome:?}");
}

#[test]
fn the_prompt_takes_crlf_through_a_pipe_and_shares_it_with_input() {
    let folder = Folder::new();
    let mut command = folder.command(&["repl", "-n", "1"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut lines) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    input.write_all(b"(1 +\r\n2)\r\ninput()!\r\n").unwrap();
    assert_eq!(lines.next().unwrap().unwrap(), "[0] 3");
    std::thread::sleep(std::time::Duration::from_millis(500));
    input.write_all("é\r\n:quit\r\n".as_bytes()).unwrap();
    assert_eq!(lines.next().unwrap().unwrap(), "[0] \"é\"");
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_language_server_follows_an_import_from_a_uri_as_vs_code_spells_it() {
    let folder = Folder::new().with("a b/grid.spmd", "pub const N = 1\r\n");
    let path = folder.path("a b").to_str().unwrap().replace('\\', "/").replace(' ', "%20");
    let (drive, rest) = path.split_once(':').unwrap();
    let uri = format!("file:///{}%3A{rest}/main.spmd", drive.to_lowercase());
    let document =
        json!({"uri": uri, "languageId": "spmd", "version": 1, "text": "import grid\r\nprint(grid.N)\r\n"});
    let place = json!({"textDocument": {"uri": uri}, "position": {"line": 1, "character": 11}});
    let messages = [
        json!({"id": 1, "method": "initialize", "params": {"capabilities": {}}}),
        json!({"method": "initialized", "params": {}}),
        json!({"method": "textDocument/didOpen", "params": {"textDocument": document}}),
        json!({"id": 2, "method": "textDocument/definition", "params": place}),
        json!({"id": 3, "method": "shutdown"}),
        json!({"method": "exit"}),
    ];
    let framed = messages
        .map(|message| message.to_string())
        .map(|text| format!("Content-Length: {}\r\n\r\n{text}", text.len()));
    let folder = folder.with("requests", framed.concat());
    let outcome = Outcome::of(folder.command(&["lsp"]).stdin(File::open(folder.path("requests")).unwrap()));
    let target = format!("\"file:///{}:{rest}/grid.spmd\"", drive.to_uppercase());
    assert!(outcome.status == 0 && outcome.stdout.contains(&target), "{target}: {outcome:?}");
}

#[test]
fn crowds_run_on_stacks_of_their_own_and_on_shared_ones() {
    let source = "let total = world.allreduce(1, SUM)\nif rank == 0 { print(total) }";
    for ranks in ["16384", "20000"] {
        let outcome = spmd(&["run", "-n", ranks], source);
        assert_eq!((outcome.status, outcome.stdout.trim()), (0, ranks), "{outcome:?}");
    }
}
