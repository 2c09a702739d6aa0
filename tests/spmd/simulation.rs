//! `--machine` and `spmd scale`. The times of single operations are in `tests/programs/machine`.

use std::fs;

use crate::documents::both_streams;
use crate::harness::{Folder, spmd};

const EXACT: &str = "latency=1ms,bandwidth=1MB/s,compute=0";

#[test]
fn reports_are_those_of_threads() {
    for source in [
        "if rank == 0 { let _ = world.bcast(1) }",
        "if rank > 0 { let _ = world.reduce(1, SUM) }",
        "let _ = world.bcast(rank, root = rank)\nfor _ in 0..600 { world.barrier() }",
        "if rank == 1 { let _ = world.gather(1) } else { world.barrier() }",
        "let other = world.dup()\nif rank == 0 { let _ = other.bcast(1) }\nif rank < 2 { let _ = world.bcast(1) }",
        "if rank == 2 { world.send(zeros(100000), 1) }",
        "let _ = world.allreduce(zeros(10000 * (1 + rank // 2) - 9999), SUM)",
        "let n: int = world.recv((rank + 1) % size)\nprint(n)",
        "let win = world.win_create([0])\nwith win.lock(rank) {\n    world.barrier()\n    with win.lock((rank + 1) % size) {}\n}",
    ] {
        let (threads, simulated) =
            (spmd(&["run", "-n", "3"], source), spmd(&["run", "-n", "3", "--machine", EXACT], source));
        assert_eq!((simulated.status, simulated.stderr), (1, threads.stderr), "{source}");
    }
}

/// Random messages at random times, against the rules worked out one message after another.
#[test]
fn messages_take_the_times_of_a_sequential_model() {
    const RANKS: usize = 6;
    for seed in 0..6 {
        let (mut random, cores) = (fastrand::Rng::with_seed(seed), seed as usize % 3 + 1);
        let mut sends = Vec::new();
        for rank in 0..RANKS {
            let mut time = 0;
            sends.extend((0..20).map(|_| {
                time += 100 * random.usize(..4);
                (time, rank, random.usize(..RANKS), random.usize(..300))
            }));
        }
        sends.sort_by_key(|&(time, rank, ..)| (time, rank));
        // Times are in microseconds, which is also how long a byte takes on a link.
        let (mut links, mut latest, mut arrivals) =
            ([[0; RANKS]; 2], [[0; RANKS]; RANKS], vec![Vec::new(); RANKS]);
        for &(time, from, to, bytes) in &sends {
            if from / cores == to / cores {
                latest[from][to] = latest[from][to].max(time + 7 + 2 * bytes);
            } else {
                let end = time.max(links[0][from / cores]).max(links[1][to / cores]) + bytes;
                (links[0][from / cores], links[1][to / cores], latest[from][to]) = (end, end, end + 9000);
            }
            arrivals[to].push(latest[from][to]);
        }
        let last_send = |rank| sends.iter().filter(|send| send.1 == rank).map(|send| send.0).max().unwrap();
        let mut expected = String::new();
        for (rank, mut times) in arrivals.into_iter().enumerate() {
            times.sort_unstable();
            expected.extend(times.into_iter().map(|time| format!("{}\n", time.max(last_send(rank)))));
        }
        let source = format!(
            "let sends = {sends:?}
for (time, from, to, bytes) in sends {{
    if from == rank {{
        sleep(max(time / 1e6 - wtime(), 0))
        world.send(fill(u8(0), bytes), to)
    }}
}}
for (_, _, to, _) in sends {{
    if to == rank {{
        let _: u8[] = world.recv()
        print(\"{{1e6 * wtime():.0f}}\")
    }}
}}"
        );
        let machine = format!(
            "latency=9ms,bandwidth=1MB/s,cores={cores},node_latency=7us,node_bandwidth=500kB/s,compute=0"
        );
        assert_eq!(
            spmd(&["run", "-n", "6", "--ordered", "--machine", &machine], &source).stdout,
            expected,
            "seed {seed}"
        );
    }
}

#[cfg(unix)]
#[test]
fn only_the_processor_time_of_a_ranks_own_code_counts() {
    let source = "extern \"c\" fn usleep(microseconds: u32)
usleep(200_000)
assert(wtime() < 100)
var x = 0.3
for _ in 0..1_000_000 { x = 3.9 * x * (1 - x) }
assert(x > 0 and wtime() > 0.1)";
    let outcome = spmd(&["run", "-n", "1", "--machine", "compute=1000"], source);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
}

#[test]
fn the_prompt_keeps_each_ranks_clock_and_records_its_entries() {
    let entries = "sleep(rank)
if rank == 0 { world.send(1, 1) } else { let _: int = world.recv(0) }
wtime()
:trace out.svg
:stats
if rank == 0 { let _ = world.bcast(1) }
world.bcast(rank + 5)
:stats";
    let folder = Folder::new();
    let answers = both_streams(&folder, &["repl", "-n", "2", "--machine", EXACT], entries);
    assert!(answers.starts_with("[0] 0.0\n[1] 1.0\n2 ranks in 1.00 s"), "{answers}");
    assert!(answers.contains("error[deadlock]") && answers.contains("[0-1] 5\n"), "{answers}");
    assert_eq!(answers.matches("entry 2:1  if rank == 0 { world.send").count(), 1, "{answers}");
    assert!(fs::read_to_string(folder.path("out.svg")).unwrap().contains(">sleep</text>"));
    let unbuffered = both_streams(&folder, &["repl", "-n", "2", "--unbuffered"], "world.send(1, 1 - rank)");
    assert!(unbuffered.starts_with("error[deadlock]"), "{unbuffered}");
}

#[test]
fn scale_gives_a_table_a_file_and_a_picture() {
    let source = "let work = world.bcast(if rank == 0 { float(input()!) } else { 0.0 })\nprint(work)\nsleep(1 + work / size)";
    let folder = Folder::new().with("main.spmd", source);
    let options = ["--machine", "compute=0", "--runs", "2", "--csv", "t.csv", "--plot", "t.svg", "main.spmd"];
    let table = both_streams(&folder, &[&["scale", "-n", "2,4,8"][..], &options].concat(), "8\n");
    let expected = "     ranks       time   speed-up efficiency
         2     5.00 s       1.00       100%
         4     3.00 s       1.67        83%
         8     2.00 s       2.50        62%
";
    assert_eq!(table, expected);
    assert_eq!(
        fs::read_to_string(folder.path("t.csv")).unwrap(),
        "ranks,seconds,speedup,efficiency\n2,5,1.000000,1.000000\n4,3,1.666667,0.833333\n8,2,2.500000,0.625000\n"
    );
    assert!(fs::read_to_string(folder.path("t.svg")).unwrap().contains(">speed-up over 2 ranks<"));
}

#[test]
fn scale_says_which_counts_exceed_the_cores_and_which_fails() {
    let outcome = spmd(&["scale", "-n", "1,5000,3"], "assert(size != 3)");
    let remarks = Vec::from_iter(outcome.stdout.lines().map(|line| line.contains("more ranks than the")));
    assert_eq!((outcome.status, remarks), (1, vec![false, false, true]));
    assert!(outcome.stderr.contains("this was on 3 ranks"), "{}", outcome.stderr);
}

#[test]
fn the_examples_find_the_machine_that_they_run_on() {
    let run = |name, ranks| {
        let path = format!("{}/examples/{name}.spmd", env!("CARGO_MANIFEST_DIR"));
        Folder::new().spmd(&["run", "-n", ranks, "--machine", EXACT, &path]).stdout
    };
    assert_eq!(run("link", "2"), "--machine latency=1000.00us,bandwidth=1.00MB/s\n");
    let times =
        Vec::from_iter(run("broadcasts", "8").split_whitespace().filter_map(|word| word.parse::<f64>().ok()));
    assert_eq!(times, [71.0, 33.0, 33.0]);
}
