//! What a write asks of the file system, and what it keeps of the file that it replaces.
//!
//! `strace` shows the calls, and makes them fail as other file systems do. Without it those tests are left out.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::process::Command;

use crate::cluster::{require, wish_for, works};
use crate::harness::{Folder, Outcome};

const SAVE_BLOCKS: &str = r#"import std.io
io.save_blocks(world, "a.npy", fill(rank, 3))
assert(io.load("a.npy") == [0, 0, 0, 1, 1, 1])"#;

/// Runs `main.spmd` on 2 ranks, which one thread takes in turn, and gives the calls that `options` select.
fn traced(folder: &Folder, options: &[&str]) -> Option<(Outcome, String)> {
    require(works(Command::new("strace").arg("true")), "strace")?;
    let mut strace = Command::new("strace");
    strace.args(["-f", "-qq", "-o", "calls"]).args(options).current_dir(folder.path(""));
    strace.arg(env!("CARGO_BIN_EXE_spmd")).args(["run", "-n", "2", "--workers", "1", "main.spmd"]);
    Some((Outcome::of(&mut strace), fs::read_to_string(folder.path("calls")).unwrap()))
}

fn linked(program: &str) -> Folder {
    let folder = Folder::new().with("a.txt", "old").with("main.spmd", program);
    fs::hard_link(folder.path("a.txt"), folder.path("b.txt")).unwrap();
    folder
}

fn drafts(folder: &Folder) -> Vec<String> {
    let names = folder.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| name.into_string().unwrap()).filter(|name| name.starts_with(".spmd-draft")).collect()
}

#[test]
fn each_block_is_written_under_a_lock_on_its_bytes_and_then_synced() {
    let folder = Folder::new().with("main.spmd", SAVE_BLOCKS);
    let Some((outcome, calls)) = traced(&folder, &["-e", "trace=fcntl,pwrite64,fdatasync"]) else { return };
    assert_eq!(outcome.status, 0, "{outcome:?}");
    let calls: Vec<_> = calls.lines().filter(|call| !call.contains("FD") || call.contains("F_OFD")).collect();
    for start in [128, 152] {
        let range = format!("l_start={start}, l_len=24");
        let at = calls.iter().position(|call| call.contains(&range)).expect("the block is locked");
        let expected = ["F_WRLCK", &format!(", 24, {start})"), "F_UNLCK", "fdatasync"];
        assert!(calls[at..at + 4].iter().zip(expected).all(|(call, part)| call.contains(part)), "{calls:#?}");
    }
}

#[test]
fn blocks_are_written_synchronously_where_there_are_no_locks() {
    let folder = Folder::new().with("main.spmd", SAVE_BLOCKS);
    let options = ["-e", "trace=fcntl,openat", "-e", "inject=fcntl:error=ENOLCK"];
    let Some((outcome, calls)) = traced(&folder, &options) else { return };
    assert_eq!((outcome.status, calls.matches("O_DSYNC").count()), (0, 2), "{outcome:?}\n{calls}");
}

#[test]
fn a_sync_that_is_not_supported_does_no_harm_but_one_that_fails_does() {
    for (error, status) in [("EOPNOTSUPP", 0), ("EINVAL", 0), ("EIO", 1)] {
        let folder = Folder::new().with("main.spmd", format!("write_text(\"a.txt\", \"\")\n{SAVE_BLOCKS}"));
        let options = ["-e", "trace=fdatasync", "-e", &format!("inject=fdatasync:error={error}")];
        let Some((outcome, _)) = traced(&folder, &options) else { return };
        assert_eq!((outcome.status, folder.path("a.txt").exists()), (status, status == 0), "{outcome:?}");
    }
}

#[test]
fn a_write_keeps_hard_links() {
    for text in ["", "new", "longer than the old"] {
        let folder = linked(&format!("write_text(\"a.txt\", \"{text}\")"));
        assert_eq!(folder.spmd(&["run", "-n", "3", "main.spmd"]).status, 0);
        assert_eq!(fs::read_to_string(folder.path("b.txt")).unwrap(), text);
        assert_eq!(fs::metadata(folder.path("a.txt")).unwrap().nlink(), 2);
        assert!(drafts(&folder).is_empty());
    }
}

#[test]
fn a_full_disk_leaves_a_linked_file_whole_and_a_later_failure_leaves_the_draft() {
    // The first sync is the draft's, the second follows the file's growth, and the third the rest of the copy.
    for when in [2, 3] {
        let folder = linked("if rank == 0 { write_text(\"a.txt\", \"longer\") }");
        let options = ["-e", "trace=fdatasync", "-e", &format!("inject=fdatasync:error=ENOSPC:when={when}")];
        let Some((outcome, _)) = traced(&folder, &options) else { return };
        assert_eq!(outcome.status, 1);
        let read = |name: &str| fs::read_to_string(folder.path(name)).unwrap();
        match &drafts(&folder)[..] {
            [] => assert_eq!((when, &*read("b.txt")), (2, "old")),
            [draft, ..] => {
                assert_eq!((when, &*read(draft)), (3, "longer"));
                assert!(outcome.stderr.contains(draft), "{outcome:?}");
            }
        }
    }
}

#[test]
fn a_write_keeps_the_owner_even_if_it_may_not_give_a_file_away() {
    let folder = Folder::new().with("a.txt", "old").with("main.spmd", r#"write_text("a.txt", "new")"#);
    if wish_for(chown(folder.path("a.txt"), Some(1234), Some(5678)).is_ok(), "root").is_none() {
        return;
    }
    let check = || {
        let file = fs::metadata(folder.path("a.txt")).unwrap();
        assert_eq!(
            (file.uid(), file.gid(), fs::read(folder.path("a.txt")).unwrap()),
            (1234, 5678, b"new".into())
        );
    };
    assert_eq!(folder.spmd(&["run", "-n", "1", "main.spmd"]).status, 0);
    check();
    fs::write(folder.path("a.txt"), "old").unwrap();
    if traced(&folder, &["-e", "trace=fchown", "-e", "inject=fchown:error=EPERM"]).is_some() {
        check();
    }
}
