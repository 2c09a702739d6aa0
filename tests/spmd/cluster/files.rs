//! Files under a launcher, and files that a C program shares through MPI-IO.

use std::fs;
use std::process::Command;

use spmd_run::cluster::Abi;

use super::{Mpi, works};
use crate::harness::{Folder, Outcome};

/// Reads what C wrote, and writes the same, with the columns dealt out in turn.
const COPY: &str = r#"struct Record { id: i32, value: float }
let mine = [Record(i32(id), id / 4) for id in (rank..30).by(size)]
for (path, mode) in [("from_c.bin", "r"), ("to_c.bin", "w")] {
    let file: File<Record> = world.file_open(path, mode, skip = 3)
    file.set_view([rank..rank + 1], period = size)
    if mode == "r" { assert(file.read_all(100) == mine) } else { file.write_all(mine) }
    file.close()
}"#;

#[test]
fn c_and_spmd_read_each_others_files() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let folder = Folder::new().with("main.spmd", COPY).with("matrix_io.c", include_str!("matrix_io.c"));
    assert!(works(
        Command::new(&mpi.compiler).args(["matrix_io.c", "-o", "matrix_io"]).current_dir(folder.path(""))
    ));
    let in_c = |arguments: [&str; 2]| {
        Outcome::of(
            mpi.launch("2").arg(folder.path("matrix_io")).args(arguments).current_dir(folder.path("")),
        )
    };
    for outcome in [
        in_c(["write", "from_c.bin"]),
        folder.spmd(&["run", "-n", "3", "main.spmd"]),
        in_c(["read", "to_c.bin"]),
    ] {
        assert_eq!(outcome.status, 0, "{outcome:?}");
    }
}

/// The draft is made by the last process, which does not judge the run.
#[test]
fn a_file_that_is_left_open_replaces_the_old_one_only_if_the_job_ends_well() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    for (ending, status, contents) in
        [("", 0, "cba"), ("if rank == 0 { sleep(0.1); fail(\"late\") }", 1, "old")]
    {
        let source = format!(
            "let file: File<u8> = world.split(0, key = -rank).file_open(\"a.txt\", \"w\")\n\
             file.write_ordered([u8(97 + rank)])\n{ending}"
        );
        let folder = Folder::new().with("main.spmd", source).with("a.txt", "old");
        let outcome = Outcome::of(&mut mpi.command("3", &[], &folder));
        assert_eq!(
            (outcome.status, &*fs::read_to_string(folder.path("a.txt")).unwrap()),
            (status, contents),
            "{outcome:?}"
        );
        assert_eq!(folder.path("").read_dir().unwrap().count(), 2);
    }
}
