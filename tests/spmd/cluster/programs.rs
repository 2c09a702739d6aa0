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

/// Takes one program in `stride`, with one rank in each process.
fn check(abi: Abi, folder: &str, stride: usize) {
    check_in(usize::MAX, abi, folder, stride);
}

/// The same, with the ranks dealt out to so many `processes` at most.
fn check_in(processes: usize, abi: Abi, folder: &str, stride: usize) {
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
            case.check_on(&ranks.to_string(), |name, count| {
                let mut command = mpi.launch(&ranks.min(processes).to_string());
                command.args([SPMD, name]).args(if ranks > processes {
                    vec!["-n", count]
                } else {
                    Vec::new()
                });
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
fn two_processes_share_the_ranks() {
    check_in(2, Abi::OpenMpi, "tests/programs/corners", 1);
    check_in(2, Abi::OpenMpi, "tests/programs/faults", 7);
    check_in(2, Abi::Mpich, "tests/programs/cluster", 1);
}

#[test]
fn three_processes_share_the_ranks() {
    check_in(3, Abi::OpenMpi, "tests/programs/cluster", 1);
    check_in(3, Abi::Mpich, "tests/programs/models", 2);
    check_in(3, Abi::Standard, "tests/programs/cluster", 3);
}

#[test]
fn spawned_ranks_are_dealt_out() {
    check(Abi::OpenMpi, "tests/programs/spawning", 1);
    check_in(2, Abi::Mpich, "tests/programs/spawning", 2);
}

#[test]
fn processes_with_more_ranks_than_stacks() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let outcome = mpi.run("2", &["-n", "33001"], include_str!("../../../benches/scale.spmd"));
    assert_eq!(outcome.stdout, "33001 ranks agree\n", "{}", outcome.stderr);
}

/// Open MPI counts what each of 16 processes sends.
#[test]
fn the_library_sees_the_messages_of_the_schedules() {
    const CALLS: usize = 20;
    const BYTES: usize = 1 << 20;
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let count = |call: &str| {
        let source = format!("let a = zeros({BYTES} // 8)\nfor _ in 0..{CALLS} {{ let _ = {call} }}");
        let folder = Folder::new().with("main.spmd", source);
        let mut command = mpi.launch("16");
        command.args(["env", "OMPI_MCA_pml=ob1,monitoring", "OMPI_MCA_pml_monitoring_enable=2"]);
        command.args(["OMPI_MCA_pml_monitoring_enable_output=3", "OMPI_MCA_pml_monitoring_filename=sent"]);
        let outcome = Outcome::of(command.args([SPMD, "run", "main.spmd"]).current_dir(folder.path("")));
        assert_eq!(outcome.status, 0, "{}", outcome.stderr);
        let sent = |process| {
            let profile = std::fs::read_to_string(folder.path(&format!("sent.{process}.prof"))).unwrap();
            let rows = profile
                .lines()
                .filter(|line| line.starts_with("E\t"))
                .map(|line| Vec::from_iter(line.split(['\t', ' '])));
            rows.fold([0; 2], |sum, row| {
                [sum[0] + row[5].parse::<usize>().unwrap(), sum[1] + row[3].parse::<usize>().unwrap()]
            })
        };
        // The waves that end the job cost the first process a varying number of frames.
        (1..16).map(sent).max().unwrap().map(|total| total as f64 / CALLS as f64)
    };
    // Four levels: each has a frame for the shapes, and a frame and a body for halving and again for doubling.
    for (call, messages, arrays) in [
        ("world.allreduce(a[0], SUM)", 4.0, 0.0),
        ("world.allreduce(a, SUM)", 20.0, 2.0 * 15.0 / 16.0),
        ("world.reduce_scatter_block(a, SUM)", 14.0, 1.0),
    ] {
        let [counted, bytes] = count(call);
        assert!(
            (messages..messages + 2.0).contains(&counted) && (bytes / BYTES as f64 - arrays).abs() < 0.01,
            "{call}: {counted}, {bytes}"
        );
    }
}

#[test]
fn a_small_all_to_all_among_many_processes_goes_by_hops() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let source = "let all = [r * size + rank for r in 0..size]
assert(world.alltoall([rank * size + r for r in 0..size]) == all)
assert(world.alltoallv([rank * size + r for r in 0..size]) == all)
assert(world.alltoall([fill(rank * size + r, 300) for r in 0..size]) == [fill(x, 300) for x in all])";
    let outcome = mpi.run("9", &["-n", "13"], source);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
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
