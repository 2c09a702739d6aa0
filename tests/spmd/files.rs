//! What a write asks of the file system, and what it keeps of the file that it replaces.
//!
//! `strace` shows the calls, and makes them fail as other file systems do. Without it those tests are left out.

#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, chown};
#[cfg(unix)]
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use spmd_os::RangeLock;

use crate::harness::{Folder, Outcome};
#[cfg(unix)]
use crate::harness::{require, wish_for, works};

#[cfg(unix)]
const SAVE_BLOCKS: &str = r#"import std.io
io.save_blocks(world, "a.npy", fill(rank, 3))
assert(io.load("a.npy") == [0, 0, 0, 1, 1, 1])"#;

/// Runs `main.spmd` on 2 ranks, which one thread takes in turn, and gives the calls that `options` select.
#[cfg(unix)]
fn traced(folder: &Folder, options: &[&str]) -> Option<(Outcome, String)> {
    require(works(Command::new("strace").arg("true")), "strace")?;
    let mut strace = Command::new("strace");
    strace.args(["-f", "-qq", "-o", "calls"]).args(options).current_dir(folder.path(""));
    strace.arg(env!("CARGO_BIN_EXE_spmd")).args(["run", "-n", "2", "--schedule", "0", "main.spmd"]);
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

#[cfg(unix)]
#[test]
fn the_blocks_are_merged_into_one_write_under_a_lock_and_then_synced() {
    let folder = Folder::new().with("main.spmd", SAVE_BLOCKS);
    let Some((outcome, calls)) = traced(&folder, &["-e", "trace=fcntl,pwrite64,fdatasync"]) else { return };
    assert_eq!(outcome.status, 0, "{outcome:?}");
    let calls: Vec<_> = calls.lines().skip_while(|call| !call.contains("l_start=128, l_len=48")).collect();
    let expected = ["F_WRLCK", ", 48, 128)", "F_UNLCK", "fdatasync"];
    assert!(calls[..4].iter().zip(expected).all(|(call, part)| call.contains(part)), "{calls:#?}");
}

/// The second rank can end the first one's wait only if it gets the one worker meanwhile.
#[cfg(unix)]
#[test]
fn a_rank_that_waits_for_a_file_does_not_hold_its_worker() {
    let source = r#"let file: File<u8> = world.file_open("a.bin", "r+")
if rank == 0 { file.write([1]) } else { sleep(0.02); print(read_text("pipe")) }"#;
    let folder = Folder::new().with("main.spmd", source).with("a.bin", "0");
    assert!(works(Command::new("mkfifo").arg(folder.path("pipe"))));
    let held = fs::File::options().write(true).open(folder.path("a.bin")).unwrap();
    let lock = RangeLock::acquire(&held, 0..1).unwrap();
    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            let _open = fs::File::create(folder.path("pipe")).unwrap();
            assert_eq!(fs::read(folder.path("a.bin")).unwrap(), b"0");
            drop(lock);
        });
        folder.spmd(&["run", "-n", "2", "--workers", "1", "main.spmd"])
    });
    assert_eq!((outcome.status, fs::read(folder.path("a.bin")).unwrap()), (0, vec![1]), "{outcome:?}");
}

#[test]
fn a_lock_holds_up_a_writer_but_no_reader() {
    let source = r#"write_text("read.txt", read_text("a.bin"))
let file: File<u8> = world.file_open("a.bin", "r+")
file.write([1])"#;
    let folder = Folder::new().with("main.spmd", source).with("a.bin", "0");
    let held = fs::File::options().write(true).open(folder.path("a.bin")).unwrap();
    let lock = RangeLock::acquire(&held, 0..1).unwrap();
    let mut child = folder.command(&["run", "-n", "1", "main.spmd"]).spawn().unwrap();
    while !folder.path("read.txt").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(10));
    }
    thread::sleep(Duration::from_millis(200));
    assert_eq!(fs::read(folder.path("a.bin")).unwrap(), b"0");
    drop(lock);
    assert!(child.wait().unwrap().success());
    assert_eq!(fs::read(folder.path("a.bin")).unwrap(), [1]);
}

#[test]
fn a_file_that_is_left_open_replaces_the_old_one_only_if_the_run_ends_well() {
    for (ending, contents) in
        [("", "ab"), ("assert(rank == 0)", "old"), ("abort(0)", "old"), ("world.send(1, 0)", "old")]
    {
        let source = format!("world.file_open(\"a.txt\", \"w\").write_ordered([u8(97 + rank)])\n{ending}");
        let folder = Folder::new().with("main.spmd", source).with("a.txt", "old");
        folder.spmd(&["run", "-n", "2", "main.spmd"]);
        assert_eq!(fs::read_to_string(folder.path("a.txt")).unwrap(), contents, "{ending}");
        assert!(drafts(&folder).is_empty());
    }
}

#[test]
fn at_the_prompt_a_file_outlasts_a_failed_entry_and_is_closed_with_its_last_handle() {
    let entries = r#"let file: File<u8> = world.file_open("a.txt", "w")
file.write_ordered("a".bytes())
world.file_open("never.txt", "w").write([1 // rank])
file.write_ordered("b".bytes())
exists("a.txt")
let file: File<u8> = world.file_open("b.txt", "w")
read_text("a.txt")
file.write_ordered("c".bytes())
"#;
    let folder = Folder::new().with("entries", entries);
    let outcome = Outcome::of(
        folder.command(&["repl", "-n", "2"]).stdin(fs::File::open(folder.path("entries")).unwrap()),
    );
    assert_eq!(outcome.stdout, "[0-1] false\n[0-1] \"aabb\"\n", "{outcome:?}");
    assert_eq!(fs::read(folder.path("b.txt")).unwrap(), b"cc");
    assert!(drafts(&folder).is_empty() && !folder.path("never.txt").exists());
}

#[cfg(unix)]
#[test]
fn more_ranks_than_descriptors_share_a_file() {
    let source = r#"let file: File<int> = world.file_open("a.bin", "w")
file.write_ordered([rank])
assert(file.read_at(rank, 1) == [rank])"#;
    let folder = Folder::new().with("main.spmd", source);
    let mut shell = Command::new("sh");
    shell.args(["-c", "ulimit -n 32; exec \"$0\" run -n 300 main.spmd", env!("CARGO_BIN_EXE_spmd")]);
    let outcome = Outcome::of(shell.current_dir(folder.path("")));
    assert_eq!((outcome.status, fs::metadata(folder.path("a.bin")).unwrap().len()), (0, 2400), "{outcome:?}");
}

#[cfg(unix)]
#[test]
fn blocks_are_written_synchronously_where_there_are_no_locks() {
    let folder = Folder::new().with("main.spmd", SAVE_BLOCKS);
    let options = ["-e", "trace=fcntl,openat", "-e", "inject=fcntl:error=ENOLCK"];
    let Some((outcome, calls)) = traced(&folder, &options) else { return };
    assert_eq!((outcome.status, calls.matches("O_DSYNC").count()), (0, 1), "{outcome:?}\n{calls}");
}

#[cfg(unix)]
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
        #[cfg(unix)]
        assert_eq!(fs::metadata(folder.path("a.txt")).unwrap().nlink(), 2);
        assert!(drafts(&folder).is_empty());
    }
}

#[cfg(unix)]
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

#[cfg(unix)]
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
