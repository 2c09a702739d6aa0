//! Whatever a random schedule brings about, a search that calls itself exhausted has seen too.

use std::collections::BTreeSet;
use std::fs::{self, File};

use spmd_driver::Purpose;
use spmd_observe::Search;
use spmd_project::Overlay;
use spmd_run::{Outcome, RunOptions, Seeded};

use crate::harness::Folder;

const RANKS: usize = 3;

/// Each rank does what its argument says, with ten times an operation plus a rank, and prints what it sees.
const INTERPRETER: &str = "\
let win = world.win_create([0, 0])
var requests: Request<int>[] = []
for word in args[rank].split(\",\") {
    let (operation, peer) = (int(word) // 10, int(word) % 10)
    let (first, second) = (win.at(peer)[0], win.at(peer)[1])
    if operation == 0 { world.send(rank, peer) }
    if operation == 1 { print(world.recv() + 0) }
    if operation == 2 { print(world.iprobe()) }
    if operation == 3 { requests.push(world.irecv()) }
    if operation == 4 { requests.push(world.irecv(peer)) }
    if operation == 5 { print(wait_any(requests)) }
    if operation == 6 { print(test_any(requests)) }
    if operation == 7 { with win.lock_all() { print(first.fetch_and_op(rank + 1, REPLACE), second.get()) } }
    if operation == 8 { with win.lock(peer) { second.put(4 * second.get() + rank + 1) } }
    if operation == 9 { with win.lock_shared(peer) { print(second.get()) } }
}
while let done = wait_any(requests) { print(done) }
world.barrier()
print(win.local[..])
";

#[test]
fn an_exhausted_search_has_seen_every_outcome() {
    let folder = Folder::new().with("main.spmd", INTERPRETER);
    let analysis = spmd_project::analyse(&folder.path("main.spmd"), &Overlay::default(), Default::default());
    let program = analysis.runnable().unwrap_or_else(|| panic!("{:?}", analysis.diagnostics));
    let options = spmd_driver::compile_options(RANKS, Purpose::FindRaces);
    let code = spmd_driver::compile(program, None, options, |_| ()).unwrap().code;
    let mut varied = 0;
    for seed in 0..30 {
        let args = scripts(&mut fastrand::Rng::with_seed(seed));
        let run = |options: RunOptions| {
            let stdout = Box::new(File::create(folder.path("output")).unwrap());
            let options = RunOptions { ranks: RANKS, args: args.clone(), ordered: true, stdout, ..options };
            let succeeds = spmd_run::run(code, options) == Outcome::Success;
            // The search goes no further than a failure, so all failures count as one.
            succeeds.then(|| fs::read_to_string(folder.path("output")).unwrap())
        };
        let (mut search, mut seen) = (Search::new(RANKS), BTreeSet::new());
        while let Some(explorer) = search.explorer().filter(|_| !seen.contains(&None)) {
            let (policy, watching) = (explorer.clone(), explorer.clone());
            let watchers = vec![Box::new(move |rank| watching.observer(rank)) as _];
            seen.insert(run(RunOptions {
                policy: Some(Box::new(policy)),
                watchers,
                ..RunOptions::default()
            }));
            search.learn(&explorer, true);
        }
        if seen.contains(&None) {
            continue;
        }
        assert!(search.is_exhausted(), "{args:?}");
        varied += usize::from(seen.len() > 1);
        for schedule in 0..40 {
            let outcome =
                run(RunOptions { policy: Some(Box::new(Seeded::new(schedule))), ..RunOptions::default() });
            assert!(seen.contains(&outcome), "{args:?} with schedule {schedule} gives {outcome:?}");
        }
    }
    assert!(varied >= 10, "only {varied} programs have more than one outcome");
}

/// Each message is added with its receive, so most programs can end.
fn scripts(random: &mut fastrand::Rng) -> Vec<String> {
    const NOTHING: usize = 100;
    let mut scripts = vec![vec![NOTHING]; RANKS];
    for _ in 0..5 {
        let (rank, peer) = (random.usize(..RANKS), random.usize(..2));
        let operation = random.usize(1..10);
        if let 1 | 3 | 4 = operation {
            scripts[rank].push(peer);
            scripts[peer].push(10 * operation + rank);
        } else {
            scripts[if operation < 7 { peer } else { rank }].push(10 * operation + peer);
        }
    }
    scripts.iter().map(|script| Vec::from_iter(script.iter().map(usize::to_string)).join(",")).collect()
}
