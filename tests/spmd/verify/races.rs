//! The rule for races: which accesses conflict, and what completes and orders them.

use super::verify;

/// Ranks 1 and 2 can reach the element `x` of rank 0's part in every way.
const WINDOW: &str = "\
let win = world.win_allocate_shared(fill(0, 4, 4))
let (_own, _x, _flag) = (win.shared_query(0), win.at(0)[1, 2], win.at(0)[0, 0])
";

/// Each with whether it writes and whether it is atomic.
const ACCESSES: [(&str, bool, bool); 8] = [
    ("print(_own[1, 2])", false, false),
    ("_own[1, 2] = 1", true, false),
    ("print(_x.get())", false, false),
    ("_x.put(1)", true, false),
    ("_x.accumulate(1, SUM)", true, true),
    ("print(_x.fetch_and_op(1, MAX))", true, true),
    ("print(_x.fetch_and_op(0, NO_OP))", false, true),
    ("print(_x.compare_and_swap(0, 1))", true, true),
];

fn check(races: bool, source: &str) {
    let found = verify(&["-n", "3"], &format!("{WINDOW}{source}\n"));
    assert_eq!(found.as_deref(), races.then_some("race"), "\n{source}");
}

#[test]
fn accesses_conflict_unless_both_read_or_both_are_atomic() {
    for (position, &(first, first_writes, first_is_atomic)) in ACCESSES.iter().enumerate() {
        for &(second, writes, is_atomic) in &ACCESSES[position..] {
            let source =
                format!("with win.fence() {{\nif rank == 1 {{ {first} }}\nif rank == 2 {{ {second} }}\n}}");
            check((first_writes || writes) && !(first_is_atomic && is_atomic), &source);
        }
    }
}

/// `races.txt` has programs, each after a line `== race: TITLE` or `== fine: TITLE`.
#[test]
fn completion_and_order() {
    for case in include_str!("races.txt")["== ".len()..].split("\n== ") {
        check(case.starts_with("race: "), &format!("# {case}"));
    }
}

/// Rank 0 has attached the regions `a` and `b`.
#[test]
fn regions_are_told_apart_and_attaching_and_detaching_are_stores() {
    const REGIONS: &str = "\
let _win = world.win_create_dynamic()
let (_a, _b) = world.bcast((_win.attach([0]), _win.attach([0])))";
    let cases = [
        (false, "with _win.fence() { if rank > 0 { _win.at([_a, _b][rank - 1])[0].put(1) } }"),
        (true, "with _win.fence() { if rank > 0 { _win.at(_b)[0].put(1) } }"),
        (
            false,
            "with _win.fence() { if rank == 0 { _win.segment(_a)[0] = 1 } else { print(_win.at(_b).get()) } }",
        ),
        (
            true,
            "with _win.fence() { if rank == 0 { for r in [_a, _b] { _win.segment(r)[0] = 1 } } \
             else { print(_win.at(_b).get()) } }",
        ),
        (
            false,
            "with _win.lock(0) { _win.at(_a)[0].put(1) }\nworld.barrier()\nif rank == 0 { _win.detach(_a) }",
        ),
        (
            true,
            "with _win.fence() { _win.at(_a)[0].accumulate(1, SUM); world.barrier(); if rank == 0 { _win.detach(_a) } }",
        ),
        (false, "with _win.fence() { _win.at(_a)[0].accumulate(1, SUM); if rank == 0 { _win.detach(_b) } }"),
        // The region is there, but its owner has told nobody.
        (
            true,
            "if rank == 0 { let _ = _win.attach([0]) } else { sleep(0.01) }\n\
             if rank == 1 { with _win.lock(0) { print(_win.at(Region(0, 2)).get()) } }",
        ),
    ];
    for (races, source) in cases {
        check(races, &format!("{REGIONS}\n{source}"));
    }
}

/// Rank 1 stores before the operation, and rank 2 loads after it.
#[test]
fn a_collective_orders_along_its_flow_of_data() {
    const COMMUNICATORS: &str = "\
let (_reversed, _half) = (world.split(0, -rank), world.split(rank % 2))
let _across = _half.intercomm_create(0, world, 1 - rank % 2)
let _add = fn(a: int, b: int) { a + b }";
    let operations = [
        (false, "world.barrier()"),
        (false, "world.ibarrier().wait()"),
        (true, "_half.barrier()"),
        (false, "world.bcast(1, root = 1)"),
        (true, "world.bcast(1, root = 0)"),
        (true, "world.scatter([1, 2, 3], root = 2)"),
        (false, "world.gather(1, root = 2)"),
        (true, "world.igather(1, root = 1).wait()"),
        (false, "world.allreduce(1, SUM)"),
        (false, "world.alltoall([1, 2, 3])"),
        (false, "world.reduce(1, _add, root = 2)"),
        (true, "world.reduce(1, _add, root = 0)"),
        (false, "world.exscan(1, SUM)"),
        (true, "_reversed.scan(1, SUM)"),
        (true, "_reversed.scan(1, _add)"),
        (false, "_across.allgather(1)"),
        (false, "_across.bcast(1, root = if rank == 1 { ROOT } else { 0 })"),
        (true, "_across.gather(1, root = if rank == 1 { ROOT } else { 0 })"),
    ];
    for (races, operation) in operations {
        let (store, load) = ("if rank == 1 { _own[1, 2] = 1 }", "if rank == 2 { print(_own[1, 2]) }");
        check(races, &format!("{COMMUNICATORS}\n{store}\nlet _ = {operation}\n{load}"));
    }
}
