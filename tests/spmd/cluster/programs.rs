//! The programs with known results, under each library.
//!
//! Starting a job costs far more than most of them do, so the many short ones are sampled unless
//! `SPMD_TEST_EVERY_PROGRAM` is set.

use std::env;
use std::process::Command;

use spmd_runtime::cluster::Abi;

use super::{Mpi, SPMD, works};
use crate::harness::Outcome;
use crate::programs::cases;

/// Each process compiles the program for itself.
const MOST_RANKS: usize = 8;

/// Takes one program in `stride`.
fn check(abi: Abi, folder: &str, stride: usize) {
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
                command.args([SPMD, name]);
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
