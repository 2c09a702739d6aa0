//! The streams of a job, and the ways in which it ends early.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use spmd_run::cluster::Abi;

use super::{Mpi, assert_one_error, works};
use crate::harness::{Folder, Outcome, spmd};

#[test]
fn reports_are_those_of_threads() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    for source in [
        "fn share(n: int) -> int { 6 // n }\nif rank == 2 { print(share(rank - 2)) }\nworld.barrier()",
        "if rank == 2 { world.send(1.5, 1) }\nif rank == 1 {\n    let n: int = world.recv(2)\n    print(n)\n}",
        "if rank == 2 { world.send(zeros(100000), 1) }",
        "let _ = world.bcast(zeros(100000), root = rank)",
        "if rank == 0 { let _ = world.bcast(1) }",
        "let _ = world.bcast(rank, root = rank)\nfor _ in 0..600 { world.barrier() }",
        "let other = world.dup()\nlet _ = other.bcast(rank, root = rank)\nfor _ in 0..600 { world.barrier() }",
        "let _ = world.allreduce(2, if rank == 0 { fn(a: int, b: int) { a + b } } else { fn(a: int, b: int) { a * b } })",
        "if rank == 2 { world.send(zeros(100000), 1) }\nif rank == 1 { let _: int[] = world.recv(2) }",
        "let win = world.win_create([0])\nwith win.lock(rank) {\n    world.barrier()\n    with win.lock((rank + 1) % size) {}\n}",
        "let n: int = world.recv((rank + 1) % size)\nprint(n)",
        "let early: Request<int> = world.irecv()\nprint(world.sendrecv(rank, (rank + 1) % size), early.wait())",
        "let team = world.split(rank // 2)\nif rank < 2 { let _ = world.bcast(team.size) }",
        "let team = world.split(rank // 2)\nlet _ = (if rank == 0 { world } else { team }).allreduce(1, SUM)",
        "let other = world.dup()\nif rank == 0 { let _ = other.bcast(1) }\nif rank < 2 { let _ = world.bcast(1) }",
        "let _ = world.dist_graph_create_adjacent([2 for _ in 0..rank], [])",
        "let weights: int[]? = if rank == 0 { [5] } else { none }\nlet _ = world.dist_graph_create([(0, 1)], weights)",
    ] {
        let threads = spmd(&["run", "-n", "3"], source);
        for processes in ["3", "2"] {
            let cluster = mpi.run(processes, &["-n", "3"], source);
            assert_eq!((cluster.status, &cluster.stderr), (1, &threads.stderr), "{source} in {processes}");
        }
    }
}

/// Each rank finds this for itself, so which of them do before the run stops is a matter of timing.
#[test]
fn an_inter_communicator_without_a_root_is_reported_as_on_threads() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let source = "let sides = world.split(rank % 2).intercomm_create(0, world, 1 - rank % 2)\nlet _ = sides.bcast(1, root = 0)";
    let threads = spmd(&["run", "-n", "3"], source);
    for processes in ["3", "2"] {
        let cluster = mpi.run(processes, &["-n", "3"], source);
        assert_eq!((cluster.status, cluster.stderr.lines().next()), (1, threads.stderr.lines().next()));
    }
}

#[test]
fn a_mismatch_that_nobody_remembers_is_still_an_error() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let source = "let _ = world.dup().bcast(rank, root = rank)\nfor _ in 0..300 { world.dup().barrier() }";
    assert_one_error(&mpi.run("2", &[], source), 1, "error[collective-mismatch]");
}

#[test]
fn a_failure_ends_spawns_and_the_making_of_windows() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    for work in [
        "if comm_parent == none { let _ = comm_self.spawn(\"main.spmd\", 2) } else { break }",
        "pair.win_create([0]).free()",
    ] {
        let source = format!(
            "let pair = world.split(rank % 6)\nif rank == 5 {{\n    sleep(0.02)\n    assert(false)\n}}\nwhile true {{ {work} }}"
        );
        for _ in 0..2 {
            assert_one_error(&mpi.run("3", &["-n", "12"], &source), 1, "error[assertion]");
        }
    }
}

#[test]
fn lines_are_whole_and_in_causal_order() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let source = "for turn in 0..300 {
    if turn % size == rank { print(turn, \"-\".repeat(turn * 40)) }
    world.barrier()
}
world.split(0, key = -rank).print_ordered(rank)";
    let options = ["run", "-n", "4", "--label"];
    assert!(mpi.run("3", &options[1..], source).stdout == spmd(&options, source).stdout);
}

#[test]
fn lines_that_a_lock_orders_are_in_order() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let source = "let win = world.win_create([0])
for _ in 0..50 {
    with win.lock(0) { print(win.at(0)[0].fetch_and_op(1, SUM)) }
}";
    assert_eq!(
        mpi.run("3", &["-n", "4"], source).stdout,
        String::from_iter((0..200).map(|turn| format!("{turn}\n")))
    );
}

#[test]
fn statistics_and_traces_have_every_rank() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let folder = Folder::new()
        .with("main.spmd", "let _ = world.sendrecv(zeros(100), (rank + 1) % size, (rank - 1) % size)");
    let outcome =
        Outcome::of(&mut mpi.command("2", &["-n", "5", "--stats", "--trace", "trace.json"], &folder));
    assert!(outcome.status == 0 && outcome.stderr.contains("5 ranks"), "{outcome:#?}");
    let trace: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path("trace.json")).unwrap()).unwrap();
    let arrows = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "f");
    assert_eq!(arrows.count(), 5);
}

#[test]
fn input_and_abort() {
    let Some(mpi) = Mpi::find(Abi::OpenMpi) else { return };
    let source =
        "let line = world.bcast(input())!\nif rank == 1 {\n    print(line)\n    abort(7)\n}\nwhile true {}";
    let folder = Folder::new().with("main.spmd", source).with("input", "hello\n");
    let input = std::fs::File::open(folder.path("input")).unwrap();
    let outcome = Outcome::of(mpi.command("3", &["--ordered", "--label"], &folder).stdin(input));
    assert_eq!((outcome.status, outcome.stdout.as_str()), (7, "[1] hello\n"));
}

#[test]
fn a_time_out_shows_every_rank() {
    let Some(mpi) = Mpi::find(Abi::Mpich) else { return };
    let outcome = mpi.run(
        "3",
        &["--timeout", "1"],
        "while rank == 1 {}\nif rank == 2 { sleep(1000.0) }\nworld.barrier()",
    );
    assert_one_error(&outcome, 124, "error[timeout]");
    assert!(
        ["rank 0", "rank 1", "rank 2"].iter().all(|rank| outcome.stderr.contains(rank)),
        "{}",
        outcome.stderr
    );
}

#[test]
fn ctrl_c_gives_one_report() {
    let Some(mpi) = Mpi::find(Abi::Mpich) else { return };
    let folder = Folder::new().with("main.spmd", "world.barrier()\nif rank == 1 { print(1) }\nwhile true {}");
    let mut job =
        mpi.command("2", &[], &folder).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut output, mut stdout, mut stderr) =
        (BufReader::new(job.stdout.take().unwrap()), String::new(), String::new());
    output.read_line(&mut stdout).unwrap();
    assert!(works(Command::new("sh").args(["-c", &format!("kill -INT {}", job.id())])));
    job.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
    // The launcher got the signal too, and its own exit status depends on which it notices first.
    let status = job.wait().unwrap().code().unwrap();
    assert_one_error(&Outcome { status, stdout, stderr }, status, "error[interrupt]");
}
