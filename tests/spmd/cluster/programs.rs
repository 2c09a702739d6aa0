//! The programs with known results, under each library.
//!
//! Starting a job costs far more than most of them do, so the many short ones are sampled unless
//! `SPMD_TEST_EVERY_PROGRAM` is set.

use std::env;
use std::process::Command;

use spmd_run::cluster::Abi;

use super::{Mpi, SPMD, works};
use crate::harness::{Folder, Outcome};
use crate::programs::cases;

/// Each process compiles the program for itself.
const MOST_RANKS: usize = 8;

/// Takes one program in `stride`.
fn check(abi: Abi, folder: &str, stride: usize) {
    check_with(abi, folder, stride, "memory");
}

/// With `mpi` for `within_node`, frames travel as they do between nodes.
fn check_with(abi: Abi, folder: &str, stride: usize, within_node: &str) {
    let Some(mpi) = Mpi::find(abi) else { return };
    let is_thorough = env::var_os("SPMD_TEST_EVERY_PROGRAM").is_some();
    for case in cases(folder).into_iter().step_by(if is_thorough { 1 } else { stride }) {
        let counts =
            case.header("ranks").unwrap().split(',').map(|count| count.trim().parse::<usize>().unwrap());
        let mut counts: Vec<_> =
            counts.filter(|&count| count <= if is_thorough { 64 } else { MOST_RANKS }).collect();
        if !is_thorough {
            // Five is the least at which a library's own order of reduction differs from the language's.
            counts.sort_by_key(|count| count.abs_diff(5));
            counts.truncate(1);
        }
        for ranks in counts {
            case.check_on(&ranks.to_string(), |name, ranks| {
                let mut command = mpi.launch(ranks);
                command.args([SPMD, name]).env("SPMD_WITHIN_NODE", within_node);
                command
            });
        }
    }
}

#[test]
fn open_mpi_runs_the_corners() {
    check(Abi::OpenMpi, "tests/programs/corners", 1);
}

#[test]
fn open_mpi_runs_the_models() {
    check(Abi::OpenMpi, "tests/programs/models", 2);
}

#[test]
fn open_mpi_runs_the_faults() {
    check(Abi::OpenMpi, "tests/programs/faults", 5);
}

#[test]
fn open_mpi_runs_the_taskbook() {
    check(Abi::OpenMpi, "examples/taskbook", 30);
}

#[test]
fn open_mpi_runs_what_strains_a_library() {
    check(Abi::OpenMpi, "tests/programs/cluster", 1);
}

#[test]
fn mpich_runs_what_strains_a_library() {
    check(Abi::Mpich, "tests/programs/cluster", 1);
}

#[test]
fn mpich_runs_the_corners() {
    check(Abi::Mpich, "tests/programs/corners", 4);
}

#[test]
fn the_standard_abi_runs_the_course() {
    check(Abi::Standard, "examples/course", 3);
}

#[test]
fn each_library_carries_the_frames() {
    for abi in [Abi::OpenMpi, Abi::Mpich, Abi::Standard] {
        check_with(abi, "tests/programs/cluster", 1, "mpi");
    }
    check_with(Abi::OpenMpi, "tests/programs/corners", 5, "mpi");
}

#[test]
fn only_some_ranks_have_rings() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/cluster/bursts.spmd");
    let mut command = mpi.launch("2");
    command.args([SPMD, "run", program, ":", "-n", "1", "env", "SPMD_WITHIN_NODE=mpi", SPMD, "run", program]);
    let outcome = Outcome::of(&mut command);
    assert_eq!((outcome.status, outcome.stdout.as_str()), (0, "ok\n"), "{}", outcome.stderr);
}

#[test]
fn a_message_of_over_2_gib() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let source = "const N = 2 ** 28 + 5
if rank == 0 {
    var a = zeros(N)
    for i in 0..N // 1000 + 1 { a[N - 1 - 1000 * i] = float(i) }
    world.send(a, 1)
} else {
    let a: float[] = world.recv(0)
    for i in 0..N // 1000 + 1 { assert(a[N - 1 - 1000 * i] == float(i)) }
    print(a.len == N)
}";
    let outcome = mpi.run("2", &[], source);
    assert_eq!(outcome.stdout, "true\n", "{}", outcome.stderr);
}

#[test]
fn two_hosts_over_tcp() {
    let Some(_mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let has_namespaces =
        works(Command::new("unshare").args(["--map-root-user", "--net", "--mount", "ip", "link"]));
    let Some(()) = super::wish_for(has_namespaces, "`ip`, and the right to make namespaces") else { return };
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/two_hosts/run");
    let outcome = Outcome::of(Command::new(script).arg(SPMD));
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn receipts_do_not_wait_for_a_rank_that_frees_a_window() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    // The array holds the small messages back until the window is being freed, if its sender has to copy it.
    let source = "const N = 4000
let win = world.win_create([0])
let receives: Request<int>[] = [world.irecv(1, tag = 1) for _ in 0..N if rank == 0]
world.barrier()
if rank == 1 {
    let sends = [world.isend(zeros(40_000_000), 0)]
    let small = [world.issend(1, 0, tag = 1) for _ in 0..N]
    win.free()
    wait_all(sends)
    wait_all(small)
} else {
    win.free()
}
if rank == 0 {
    let array: float[] = world.recv(1, tag = 0)
    print(wait_all(receives).sum(), array.len)
}";
    let folder = Folder::new().with("main.spmd", source);
    let mut command = mpi.command("4", &[], &folder);
    command.env("OMPI_MCA_btl_vader_single_copy_mechanism", "none");
    assert_eq!(Outcome::of(&mut command).stdout, "4000 40000000\n");
}
