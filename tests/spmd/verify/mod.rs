//! `spmd verify`: what it finds, what it claims, and that each finding can be repeated.

mod races;
mod search;

use std::fs::{self, File};

use serde_json::Value;

use crate::harness::{Folder, Outcome, spmd, transcript};
use crate::programs::cases;

/// Verifies a snippet. If there is a finding, it gives the code, after it has seen its command repeat it.
fn verify(options: &[&str], source: &str) -> Option<String> {
    verify_in(&Folder::new().with("main.spmd", source), &[options, &["main.spmd"]].concat())
}

fn verify_in(folder: &Folder, arguments: &[&str]) -> Option<String> {
    let outcome = folder.spmd(&[&["verify", "--runs", "200", "--error-format", "json"], arguments].concat());
    if outcome.status == 0 {
        return None;
    }
    assert_eq!(outcome.status, 1, "{}", outcome.stderr);
    let finding = outcome.reports().pop().unwrap();
    let (_, command) = finding["help"].as_str().unwrap().rsplit_once(": spmd run ").unwrap();
    let words = shlex::split(command).unwrap();
    let start = ["run", "--error-format", "json"].into_iter();
    let again = folder.spmd(&Vec::from_iter(start.chain(words.iter().map(String::as_str))));
    let essence = |report: &Value| ["code", "message", "labels"].map(|field| report[field].clone());
    assert_eq!(
        (again.status, again.reports().last().map(essence)),
        (1, Some(essence(&finding))),
        "{command}"
    );
    finding["code"].as_str().map(str::to_owned)
}

#[test]
fn every_finding_is_repeated_by_its_command() {
    for case in cases("tests/programs/verify").iter().filter(|case| case.header("error").is_some()) {
        let code = verify(&["-n", case.header("ranks").unwrap()], &fs::read_to_string(&case.path).unwrap());
        assert_eq!(code.as_deref(), case.header("error"), "{}", case.path.display());
    }
}

#[test]
fn the_command_has_the_options_and_quotes_the_arguments() {
    let source =
        "if args[0] == \"it's $HOME\" { world.send(1, 1 - rank) }\nlet got: int = world.recv()\nprint(got)\n";
    let folder = Folder::new().with("a b.spmd", source);
    assert_eq!(verify_in(&folder, &["-n", "2", "a b.spmd", "it's $HOME"]), None);
    assert_eq!(
        verify_in(&folder, &["-n", "2", "--unbuffered", "a b.spmd", "it's $HOME"]).unwrap(),
        "deadlock"
    );
}

/// Reports come in any order. The search varies the last ones first, so only a random run changes the first.
const GATHER: &str = "\
if rank == 0 {
    let order: int[] = [world.recv() for _ in 1..size]
    print(order)
    assert(order[0] != 9)
} else {
    world.send(rank, 0)
}
";

#[test]
fn random_schedules_take_over_where_there_are_many() {
    assert_eq!(verify(&["-n", "10"], GATHER).unwrap(), "assertion");
}

#[test]
fn a_clean_result_says_how_much_was_checked() {
    let ring = "for _ in 0..3 { print(world.sendrecv(rank, (rank + 1) % size)) }";
    insta::assert_snapshot!(
        [
            transcript(&["verify", "-n", "4"], GATHER),
            transcript(&["verify", "-n", "4", "--runs", "3"], GATHER),
            transcript(&["verify", "-n", "100"], ring),
        ]
        .join("\n")
    );
}

#[test]
fn findings() {
    let program = |name: &str| {
        let case = cases("tests/programs/verify").into_iter().find(|case| case.path.ends_with(name)).unwrap();
        transcript(&["verify", "-n", case.header("ranks").unwrap()], &fs::read_to_string(&case.path).unwrap())
    };
    let programs =
        ["race_put_load.spmd", "race_put_get_without_flush.spmd", "wildcard_deadlock.spmd"].map(program);
    let abort = transcript(&["verify", "-n", "2"], "abort(3)");
    insta::assert_snapshot!(programs.join("\n") + "\n" + &abort);
}

#[test]
fn a_run_that_does_not_end_is_not_verified() {
    let outcome = spmd(&["verify", "-n", "2", "--timeout", "0.2"], "while world.iprobe() == none { }");
    assert_eq!((outcome.status, outcome.stdout.as_str()), (124, ""));
    assert!(outcome.stderr.contains("did not end in 0.2 s"), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("-n 2 --timeout 1 main.spmd"), "{}", outcome.stderr);
}

#[test]
fn every_run_reads_the_same_input() {
    let source =
        format!("if rank == 0 {{ assert(input() == \"one\" and input() == none) }}\nsleep(0.001)\n{GATHER}");
    let folder = Folder::new().with("main.spmd", source).with("input", "one\n");
    let input = File::open(folder.path("input")).unwrap();
    let outcome =
        Outcome::of(folder.command(&["verify", "-n", "3", "--runs", "9", "main.spmd"]).stdin(input));
    assert!(outcome.stdout.starts_with("No race or failure in 2 runs"), "{outcome:?}");
}

#[test]
fn tests_are_verified_after_the_statements() {
    let gather = GATHER.replace("!= 9", "== 1");
    let source = format!("print(1)\ntest \"sound\" {{ world.barrier() }}\ntest \"in order\" {{\n{gather}}}");
    insta::assert_snapshot!(
        [&source, "test \"alone\" { world.barrier() }", "fn unused() { }"]
            .map(|source| transcript(&["verify", "-n", "3"], source))
            .join("\n")
    );
}

#[test]
fn a_finding_in_a_test_is_repeated_whatever_its_name() {
    let race = "let win = world.win_create([0])\nwith win.fence() { win.at(0)[0].put(rank) }";
    for name in ["it's $HOME", "-n", "sound", "1", "", "two\\nlines"] {
        let source = format!("test \"sound\" {{ }}\ntest \"{name}\" {{\n{race}\n}}");
        assert_eq!(verify(&["-n", "2"], &source).as_deref(), Some("race"), "{name}");
    }
    let missing = spmd(&["run", "--test", "other"], "test \"sound\" { }");
    assert!(missing.status == 2 && missing.stderr.contains("no test \"other\""), "{missing:?}");
}

#[test]
fn a_program_that_needs_buffering_gets_a_warning() {
    let outcome = |source| Folder::new().with("main.spmd", source).spmd(&["verify", "-n", "2", "main.spmd"]);
    let risky = outcome("world.send(1, 1 - rank)\nlet _: int = world.recv()");
    assert!(
        risky.status == 0 && risky.stderr.starts_with("warning[deadlock]: with unbuffered sends"),
        "{risky:?}"
    );
    assert_eq!(outcome("let _: int = world.sendrecv(1, 1 - rank, 1 - rank)").stderr, "");
}
