//! Warnings, and programs near them that must get none.

use super::{check, snippets};
use crate::CheckOptions;

const OPTIONS: CheckOptions = CheckOptions { allow_unused: false, ..CheckOptions::RUN };

#[test]
fn collectives() {
    assert_reports!(
        OPTIONS,
        r#"
if rank == 0 { world.barrier() }
---
const ROOT_RANK = 0
let leads = world.rank == ROOT_RANK
for step in 0..int(args[0]) {
    let total = world.allreduce(step, SUM)
    if leads and total > 3 { print(world.gather(total)) }
}
---
if rank == 2 { return }
print(world.allreduce(rank, SUM))
---
let half = world.split(rank % 2)
if half.rank > 0 { half.barrier() } else { print("first") }
---
fn report(x: float) { print(world.allreduce(x, MAX)) }
if rank % 2 == 0 { report(0.5) }
---
let win = world.win_create([0])
if rank != 0 { with win.fence() { win.at(0)[0].put(1) } }
---
print(world.bcast(world.allreduce(rank, SUM)))
"#
    );
}

#[test]
fn requests() {
    assert_reports!(
        OPTIONS,
        r#"
let pending: Request<int> = world.irecv(0)
---
world.ibarrier()
let _ = world.iallreduce(1, SUM)
---
let sum = world.iallreduce(1, SUM)
while not sum.test() { }
---
var all: Request<int>[] = []
for source in 1..size { all.push(world.irecv(source)) }
"#
    );
}

#[test]
fn dead_code() {
    assert_reports!(
        OPTIONS,
        r#"
let (used, spare) = (1, 2)
let _spare = used
---
fn f() -> int {
    return 1
    print("late")
    2
}
---
let count = 1
print(cuont)
"#
    );
}

#[test]
fn what_may_be_right_gets_none() {
    let all = r#"
if rank == 0 { print(world.bcast(1)) } else { print(world.bcast(0)) }
---
if rank == 0 { world.barrier(); return }
world.barrier()
---
if rank == 0 { world.barrier() }
if rank != 0 { world.barrier() }
---
if rank == 0 { world.barrier() } else if rank == 1 { world.barrier() }
---
if size > 1 { world.barrier() }
if size < 4 { return }
print(world.allgather(rank))
---
if rank == 0 { fail("stop") }
world.barrier()
---
let is_worker: bool = world.scatter([to > 0 for to in 0..size])
if rank == 0 { world.barrier() }
if is_worker { world.barrier() }
---
fn lead() { if rank != 0 { return }; world.barrier() }
fn follow() { if rank == 0 { return }; world.barrier() }
lead(); follow()
---
fn wait() { world.barrier() }
let also = fn() { world.barrier() }
if rank == 0 { wait() } else if rank == 1 { also() } else { world.barrier() }
---
let half = world.split(rank % 2)
if rank % 2 == 0 { half.barrier() }
if rank == 0 { comm_self.barrier() }
print(world.bcast(comm_self.allreduce(1, SUM)))
---
if rank < 2 { print(world.create_group(world.group().incl([0, 1]))!.size) }
---
var rank = 0
rank += 0
if rank == 0 { world.barrier() }
---
fn begin() -> Request<int> { world.irecv(0) }
world.isend(1, 0)
var all = [begin()]
all.push(world.irecv(0))
while let request = all.pop() { print(request.wait()) }
let unwanted: Request<str> = world.irecv(0)
assert(unwanted.cancel())
"#;
    for snippet in snippets(all) {
        assert_eq!(check(snippet, OPTIONS).reports(), "", "{snippet}");
    }
}
