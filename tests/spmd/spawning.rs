//! Spawned ranks in reports, at the prompt, under `verify`, and in statistics and traces.

use std::fs;

use crate::documents::both_streams;
use crate::harness::Folder;

const ADDER: &str = "fn share(n: int) -> int { 12 // n }
let parents = comm_parent!
while true {
    let n: int = parents.bcast(0)!
    if n < 0 { break }
    let _ = parents.reduce(share(n) + rank, SUM)
}";

fn with_main(source: &str) -> Folder {
    Folder::new()
        .with("main.spmd", source)
        .with("adder.spmd", ADDER)
        .with("wrong.spmd", "let n: int = \"a\"\nprint(m)")
}

#[test]
fn reports() {
    let report = |source| both_streams(&with_main(source), &["run", "-n", "2", "main.spmd"], "");
    let sources = [
        "let _ = world.spawn(\"wrong.spmd\", 2)",
        "let _ = world.spawn(\"adder.spmd\", 0)",
        "let _ = world.spawn(\"adder.spmd\", 1, root = rank)",
        "let _ = world.spawn(\"adder.spmd\", 1).bcast(0, if rank == 0 { ROOT } else { none })",
        "let _ = world.spawn(\"adder.spmd\", 100)",
        "let ports = world.bcast([open_port(), open_port()])\nlet _ = if rank == 0 { comm_self.accept(ports[0]) } else { comm_self.connect(ports[1]) }",
        "if rank == 0 { for _ in 0..2 { publish_name(\"a\", open_port()) } }",
        "if rank == 0 { publish_name(\"a\", open_port()) }\nlet _ = world.connect(\"a\")",
    ];
    insta::assert_snapshot!(sources.map(report).join("\n"));
}

#[test]
fn a_program_that_does_not_compile_gives_status_2() {
    let outcome = with_main("let _ = world.spawn(\"wrong.spmd\", 2)").spmd(&["run", "-n", "2", "main.spmd"]);
    assert_eq!(outcome.status, 2, "{}", outcome.stderr);
}

#[test]
fn a_file_that_has_changed_is_compiled_again() {
    let source = "for n in 1..3 {
    write_text(\"made.spmd\", \"comm_parent!.send({n}, 0)\")
    assert(world.spawn(\"made.spmd\", 1).recv(0) == n)
}";
    let outcome = with_main(source).spmd(&["run", "-n", "1", "main.spmd"]);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
}

#[test]
fn programs_agree_on_an_op_only_if_they_agree_on_what_it_uses() {
    let program = |scale: i32, sign: char, sides: &str| {
        format!(
            "const SCALE = {scale}\nfn step(a: int) -> int {{ a {sign} SCALE }}\nfn join(a: int, b: int) -> int {{ a + b + step(0) }}
let _ = {sides}.merge(false).allreduce(1, join)"
        )
    };
    for (scale, sign, agree) in [(2, '+', true), (3, '+', false), (2, '-', false)] {
        let folder = with_main(&program(2, '+', "world.spawn(\"child.spmd\", 1)"))
            .with("child.spmd", program(scale, sign, "comm_parent!"));
        let outcome = folder.spmd(&["run", "-n", "1", "main.spmd"]);
        let is_refused = outcome.stderr.contains("error[collective-mismatch]");
        assert_eq!((outcome.status == 0, is_refused), (agree, !agree), "{}", outcome.stderr);
    }
}

#[test]
fn spawned_ranks_wait_from_one_entry_to_the_next() {
    let entries = "let adders = world.spawn(\"adder.spmd\", 3)
let root: int? = if rank == 0 { ROOT } else { none }
let _ = adders.bcast(4, root)
adders.reduce(0, SUM, root)
publish_name(\"taken back {rank}\", open_port()); let _ = adders.bcast(0, root); adders.barrier()
lookup_name(\"taken back 0\")
let more = world.spawn(\"adder.spmd\", 2)
:ranks 1
world.spawn(\"adder.spmd\", 1).remote_size
";
    let answers = both_streams(&with_main(""), &["repl", "-n", "2"], entries);
    assert!(answers.starts_with("[0] 12\n[1] none\nerror[division-by-zero]"), "{answers}");
    assert!(answers.contains("have ended with this one") && answers.contains("[0-1] none\n"), "{answers}");
    assert!(answers.ends_with("[0] 1\n"), "{answers}");
}

#[test]
fn verify_finds_what_depends_on_spawned_ranks() {
    let spawning = |child: &str, parent: &str| {
        let source = format!(
            "if let parent = comm_parent {{\n{child}\n}} else {{\nlet children = world.spawn(\"main.spmd\", 2)\n{parent}\n}}"
        );
        with_main(&source).spmd(&["verify", "-n", "1", "main.spmd"]).stderr
    };
    let order = spawning("parent.send(rank, 0)", "for n in 0..2 { assert(children.recv() == n) }");
    assert!(order.contains("error[assertion]"), "{order}");
    let name =
        spawning("if rank == 0 { publish_name(\"a\", open_port()) }", "assert(lookup_name(\"a\") == none)");
    assert!(name.contains("error[assertion]"), "{name}");
    let put = |comm| {
        format!("let win = {comm}.merge(false).win_create([0])\nwith win.fence() {{ win.at(0)[0].put(1) }}")
    };
    let race = spawning(&put("parent"), &put("children"));
    assert!(race.contains("error[race]") && race.contains("rank 1."), "{race}");
}

#[test]
fn statistics_and_traces_have_the_spawned_ranks() {
    let folder = with_main(
        "if let parent = comm_parent { parent.send(1, 0) } else {
    let children = world.spawn(\"main.spmd\", 2)
    for child in 0..2 { let _: int = children.recv(child) }
}",
    );
    let outcome = folder.spmd(&["run", "-n", "1", "--stats", "--trace", "trace.json", "main.spmd"]);
    assert!(outcome.stderr.contains("3 ranks") && outcome.stderr.contains("  1.1\n"), "{}", outcome.stderr);
    let trace = fs::read_to_string(folder.path("trace.json")).unwrap();
    assert!(trace.contains("rank 1.1") && trace.matches("\"name\":\"message\"").count() == 4, "{trace}");
}
