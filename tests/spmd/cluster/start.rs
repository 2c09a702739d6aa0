//! The libraries' headers, and each mistake in starting a job.

use std::fs;
use std::process::Command;

use spmd_run::cluster::Abi;

use super::{Mpi, SPMD, assert_one_error, require, works};
use crate::harness::{Folder, Outcome};

const HELLO: &str = "print(rank, size)";

fn check_header(abi: Abi) {
    let Some(mpi) = Mpi::find(abi) else { return };
    let test = |condition: &String| format!("if (!({condition})) puts(\"{condition}\");\n");
    let tests: String = abi.assumptions().iter().map(test).collect();
    let source =
        format!("#include <mpi.h>\n#include <stdint.h>\n#include <stdio.h>\nint main(void) {{\n{tests}}}\n");
    let folder = Folder::new().with("header.c", source);
    let mut compile = Command::new(&mpi.compiler);
    let built = Outcome::of(
        compile.env("MPICH_CC", "cc").args(["header.c", "-o", "header"]).current_dir(folder.path("")),
    );
    assert_eq!(built.status, 0, "{}", built.stderr);
    let untrue = Outcome::of(&mut Command::new(folder.path("header")));
    assert_eq!((untrue.status, untrue.stdout.as_str()), (0, ""));
}

#[test]
fn the_header_of_open_mpi() {
    check_header(Abi::OpenMpi);
}

#[test]
fn the_header_of_mpich() {
    check_header(Abi::Mpich);
}

#[test]
fn the_header_of_the_standard_abi() {
    check_header(Abi::Standard);
}

#[test]
fn a_library_that_is_missing_or_is_not_mpi() {
    let folder = Folder::new().with("main.spmd", HELLO);
    for launcher in [
        &[("OMPI_COMM_WORLD_RANK", "0"), ("OMPI_COMM_WORLD_SIZE", "4")][..],
        &[("SLURM_PROCID", "0"), ("SLURM_STEP_NUM_TASKS", "4")],
        &[("PALS_RANKID", "0")],
    ] {
        for (library, words) in
            [("/nonexistent/libmpi.so", "can be loaded"), ("libc.so.6", "is no MPI 3 library")]
        {
            let mut command = folder.command(&["run", "main.spmd"]);
            assert_one_error(
                &Outcome::of(command.envs(launcher.iter().copied()).env("SPMD_MPI_LIBRARY", library)),
                2,
                words,
            );
        }
    }
}

#[test]
fn a_library_that_does_not_go_with_the_launcher() {
    let folder = Folder::new().with("main.spmd", HELLO);
    for (abi, library, words) in [
        (Abi::OpenMpi, "libmpich.so.12", "/libmpich.so.12` finds 1"),
        (Abi::Mpich, "libmpi.so.40", "which is Open MPI's"),
    ] {
        let other = if abi == Abi::OpenMpi { Abi::Mpich } else { Abi::OpenMpi };
        let Some(mpi) = Mpi::find(other).map(drop).and_then(|()| Mpi::find(abi)) else { return };
        let outcome = Outcome::of(mpi.command("3", &[], &folder).env("SPMD_MPI_LIBRARY", library));
        assert_one_error(&outcome, 2, words);
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn a_launcher_that_leaves_each_process_alone() {
    let Some(_mpi) = Mpi::find(Abi::Mpich) else { return };
    let folder = Folder::new().with("main.spmd", HELLO);
    for (launcher, words) in [
        (&[("SLURM_PROCID", "0"), ("SLURM_STEP_NUM_TASKS", "4")][..], "`--mpi=pmix`"),
        (&[("PALS_RANKID", "0")], "finds no other rank"),
    ] {
        let mut command = folder.command(&["run", "main.spmd"]);
        command
            .envs(launcher.iter().copied())
            .env("UCX_TLS", "self,sm")
            .env("SPMD_MPI_LIBRARY", "libmpich.so.12");
        assert_one_error(&Outcome::of(&mut command), 2, words);
    }
}

/// Builds a library that does nothing but call itself `version`. `more` is further C.
fn build_mock(folder: &Folder, file: &str, version: &str, more: &str) -> Option<()> {
    require(works(Command::new("cc").arg("--version")), "a C compiler")?;
    let source = format!(
        "#include <string.h>\n{more}\n\
         int MPI_Get_library_version(char *text, int *length) {{ strcpy(text, \"{version}\"); return 0; }}\n"
    );
    fs::write(folder.path("mock.c"), source).unwrap();
    let arguments = ["-shared", "-fPIC", "mock.c", "-o", file];
    assert!(works(Command::new("cc").args(arguments).current_dir(folder.path(""))));
    Some(())
}

#[test]
fn the_draft_of_the_standard_abi_is_refused() {
    let folder = Folder::new().with("main.spmd", HELLO);
    for (file, more, words) in [
        ("./libmpi_abi.so.12", "", "has a draft of the standard ABI"),
        ("./renamed.so", "", "has a draft of the standard ABI"),
        ("./libmpi.so.12", "int *MPI_UNWEIGHTED;", "it lacks `MPI_Init_thread`"),
    ] {
        let Some(()) = build_mock(&folder, file, "MPICH Version:      4.3.2", more) else { return };
        let mut command = folder.command(&["run", "main.spmd"]);
        command.envs([("SPMD_BACKEND", "mpi"), ("SPMD_MPI_LIBRARY", file)]);
        assert_one_error(&Outcome::of(&mut command), 2, words);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_library_beside_the_launcher_is_the_only_one_tried() {
    let launcher = "PMI_RANK=0 PMI_SIZE=2 MPI_LOCALNRANKS=2 \"$@\"\nexit $?";
    let folder = Folder::new().with("main.spmd", HELLO).with("mpi/bin/mpiexec", launcher);
    let folder = folder.with("mpi/lib/libmpi.so.12", "broken");
    let library = folder.path("mpi/lib/libmpi.so.12").canonicalize().unwrap().display().to_string();
    let mut command = Command::new("sh");
    command.args(["mpi/bin/mpiexec", SPMD, "run", "main.spmd"]).current_dir(folder.path(""));
    assert_one_error(&Outcome::of(&mut command), 2, &format!("note: {library}"));
    let Some(()) = build_mock(&folder, &library, "Acme MPI", "") else { return };
    assert_one_error(&Outcome::of(&mut command), 2, &format!("`{library}` has an unknown ABI"));
}

#[test]
fn one_rank_whose_launcher_gives_no_size() {
    let Some(mpi) = Mpi::find(Abi::Mpich) else { return };
    let folder = Folder::new().with("main.spmd", HELLO);
    let mut command = mpi.launch("1");
    command.args(["-pmi-port", SPMD, "run", "main.spmd"]);
    let outcome = Outcome::of(command.current_dir(folder.path("")));
    assert_eq!((outcome.status, outcome.stdout.as_str()), (0, "0 1\n"), "{}", outcome.stderr);
}

#[test]
fn a_later_rank_without_a_job_says_why_it_stops() {
    let outcome = Outcome::of(Folder::new().command(&["doc"]).env("PMIX_RANK", "3"));
    assert_one_error(&outcome, 2, "the launcher that set `PMIX_RANK`");
}

#[test]
fn mistakes_on_the_command_line_are_reported_once() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    assert_one_error(
        &mpi.run("3", &["-n", "2"], HELLO),
        2,
        "`-n` asks for 2 ranks, but the launcher started 3 processes",
    );
    assert_one_error(
        &mpi.run("3", &["--schedule", "1"], HELLO),
        2,
        "`--schedule` needs the ranks to be threads",
    );
    assert_one_error(&mpi.run("3", &["--no-such"], HELLO), 2, "--no-such");
    assert_one_error(&mpi.run("3", &[], "print(nothing)"), 2, "error[name]");
    assert_one_error(&Outcome::of(mpi.launch("3").args([SPMD, "test", "main.spmd"])), 2, "only `spmd run`");
    assert_eq!(mpi.run("2", &["-n", "2", "--ordered"], HELLO).stdout, "0 2\n1 2\n");
}

#[test]
fn a_library_that_cannot_share_memory() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let folder = Folder::new().with("main.spmd", "let _ = world.win_create([0])");
    // Only the first process fails, and the library never lets the other go.
    let mut command = mpi.command("2", &[], &folder);
    command.env("OMPI_MCA_osc_sm_backing_directory", "/nonexistent");
    assert_one_error(&Outcome::of(&mut command), 1, "a writable folder");
}

#[test]
fn ranks_that_are_given_different_things() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let folder = Folder::new().with("main.spmd", HELLO).with("other.spmd", "print(size, rank)");
    for (words, arguments) in [
        ("different programs", &["other.spmd"][..]),
        ("different options", &["--ordered", "main.spmd"]),
        ("this is what the launcher's rank 2 found", &["missing.spmd"]),
    ] {
        let outcome =
            Outcome::of(mpi.command("2", &[], &folder).args([":", "-n", "1", SPMD, "run"]).args(arguments));
        assert_one_error(&outcome, 2, words);
        assert_eq!(outcome.stdout, "");
    }
}
