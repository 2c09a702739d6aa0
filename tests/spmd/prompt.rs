//! The prompt, with its entries coming from a file.

#[cfg(unix)]
use std::fmt::Write;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write as _};
use std::process::Stdio;

use crate::documents::both_streams;
use crate::harness::Folder;

/// What `spmd repl` writes on both streams.
fn answers(ranks: &str, entries: &str) -> String {
    both_streams(&Folder::new(), &["repl", "-n", ranks], entries)
}

/// Each line of `entries` with what it is answered, for a snapshot that can be read alone.
fn dialogue(folder: &Folder, ranks: &str, entries: &str) -> String {
    const MARK: &str = "(int, bool, str)\n";
    let entries: Vec<_> = entries.trim().lines().map(str::trim).collect();
    let input: String = entries.iter().map(|entry| format!("{entry}\n:type (0, true, \"\")\n")).collect();
    let written = both_streams(folder, &["repl", "-n", ranks], &input);
    entries
        .iter()
        .zip(written.split(MARK))
        .map(|(entry, answer)| format!("spmd> {entry}\n{answer}"))
        .collect()
}

macro_rules! assert_dialogue {
    ($ranks:literal, $entries:literal) => {
        insta::assert_snapshot!(dialogue(&Folder::new(), $ranks, $entries))
    };
}

#[test]
fn values_fold_by_rank() {
    assert_dialogue!(
        "4",
        r#"
        world.allreduce(rank, SUM)
        rank // 2 * 2
        if rank % 2 == 0 { "even" } else { "odd\n" }
        world.reduce([1.5, 0.0 / 0.0], SUM)
        [i * j for i in 0..2, j in 0..20]
        var m = Map(); m["a"] = (1, "b"); m
        print("a\nb", 3 - rank); ()
        (world.split(rank % 2), sqrt(complex(-4, 0)), 0..3)
        [world.group().incl([])]
        world.win_create([1])
        world.win_create(zeros(2, 2)).local
        fn(x: int) { x }
        Random(1, rank // 2)
        "#
    );
}

#[test]
fn a_failed_entry_changes_nothing() {
    assert_dialogue!(
        "3",
        r#"
        var a = [[rank]]; let pair = world.split(rank // 2); fn f() -> int { 1 }
        a[0].push(7); let pair = 0; fn f() -> int { 2 }; const C = [f()]; assert(rank != 1)
        a[0][0] = 9; if rank == 0 { world.send(1, 1); world.barrier() }
        a = []; if rank == 0 { print(pair.bcast(1)) } else { pair.barrier() }
        a = []; abort(3)
        a = []; return
        a = "text"
        (a, f(), pair.allreduce(1, SUM))
        C
        :pending
        "#
    );
}

#[test]
fn an_op_that_fails_leaves_the_communicator_usable() {
    let entries = "world.iscan([rank], fn(a, b) { [a[0] // 0] }).wait()
        world.allreduce(rank, fn(a, b) { a // 0 })
        world.iallreduce([rank], fn(a, b) { a + b }).wait()
        world.allreduce(rank, fn(a, b) { a + b })";
    let dialogue = dialogue(&Folder::new(), "3", entries);
    assert_eq!(dialogue.matches("error[division-by-zero]").count(), 2, "{dialogue}");
    assert!(dialogue.contains("wait()\n[0-2] [3]\n") && dialogue.ends_with("})\n[0-2] 3\n"), "{dialogue}");
}

#[test]
fn declarations_last_and_can_be_made_again() {
    assert_dialogue!(
        "2",
        r#"
        fn twice(x: int) -> int { 2 * x }; const N = 3; const WORDS = ["a", "b"]; const TWICE = twice
        fn word(i: int) -> str { WORDS[i].repeat(TWICE(N)) }
        var factor = [10]; let scale = fn(x: int) { factor[0] * x + N }
        const N = 100; const WORDS = 0; factor[0] = 0
        (word(1), scale(rank), N)
        struct P { x: int }; let old = P(1); world.send(old, rank)
        struct P { x: str }; impl P { fn loud(self) -> str { self.x.upper() } }
        (old.x, P("new").loud())
        [old, P("new")]
        let got: P = world.recv(rank)
        fn scale() -> str { "now a function" }
        scale()
        let factor = factor.len + 0.5
        :vars
        "#
    );
}

#[test]
fn communication_lasts_between_entries() {
    assert_dialogue!(
        "4",
        r#"
        world.send([rank], (rank + 1) % size, tag = 5)
        let later: Request<str> = world.irecv(0, tag = 1); let total = world.iallreduce(rank, SUM)
        :pending
        let stuck: int = world.recv(tag = 9)
        if rank == 0 { for dest in 0..size { world.send("hi", dest, tag = 1) } }
        let got: int[] = world.recv(tag = 5); (got, later.wait(), total.wait())
        :pending
        let win = world.win_create([0])
        with win.lock(0) { win.at(0)[0].accumulate(1, SUM); win.flush(0); assert(rank != 0) }
        with win.fence() { win.at(rank)[0].put(5) }; with win.lock(0) { win.at(0)[0].get() }
        "#
    );
}

#[test]
fn communicators_are_drawn() {
    assert_dialogue!(
        "12",
        r#"
        :show world.cart_create([3, 0], periods = [false, true])
        :show world.cart_create([2, 2, 2])
        :show world.cart_create([2, 6])!.sub([false, true])
        :show world.graph_create([[1, 2], [0], [0], []])
        :show world.split_if(rank < 3)!
        :show world.dist_graph_create(if rank == 0 { [(0, 1), (1, 0)] } else { [] }, if rank == 0 { [4, 2] } else { [] })
        :show world.split(rank // 8, key = -rank).intercomm_create(0, world, if rank < 8 { 11 } else { 7 })
        let gone = world.dup(); gone.free(); gone
        :show gone
        :show 1
        "#
    );
}

#[test]
fn commands_answer_or_say_what_is_wrong() {
    let folder = Folder::new()
        .with("lib/setup.spmd", "import helper\nlet base = helper.VALUE + rank\nprint(\"loaded\")\n")
        .with("lib/helper.spmd", "pub const VALUE = 40\n");
    let entries = r#"
        :load lib/setup.spmd
        :load absent.spmd
        :type let lost = world.gather(base); lost
        lost
        :doc base
        :doc helper.VALUE
        :doc wtick
        :doc nonesuch
        :t base / 2
        :type
        :vars now
        :frobnicate
        exit()
        world.bcast
        :ranks 0
        :ranks 3
        :vars
        size
        :help"#;
    insta::assert_snapshot!(dialogue(&folder, "2", entries));
    assert!(answers("2", ":time 6 * 7\n").starts_with("[0-1] 42\nran in "));
}

#[test]
fn entries_go_on_until_they_are_finished_and_share_their_input() {
    let long = format!("[\r\n{}].len\r\n", "1,\r\n".repeat(5000));
    let entries =
        "## Doubles.\nfn f(x: int) -> int {\n\n  x *\n  2\n}\n:doc f\nworld.bcast(input())\nsome text\n";
    let expected = "f\n  fn f(x: int) -> int\n\n  Doubles.\n[0-1] \"some text\"\n[0-1] 5000\n[0-1] 8\n";
    assert_eq!(answers("2", &format!("{entries}{long}f(4)\n:quit\nf(5)\n")), expected);
    assert!(answers("2", "print(1,\n").starts_with("error[syntax]: this `(` is never closed"));
}

#[test]
fn values_go_to_standard_output_and_reports_to_standard_error() {
    let folder = Folder::new().with("entries", b"1 // 0\n\xff\nsize\n");
    let output = folder.command(&[]).stdin(File::open(folder.path("entries")).unwrap()).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"[0-3] 4\n"[..]));
    let reports = String::from_utf8(output.stderr).unwrap();
    assert!(reports.starts_with("error[division-by-zero]") && reports.contains("not UTF-8"), "{reports}");
}

#[test]
fn importing_a_module_again_reads_what_has_changed() {
    let folder = Folder::new().with("grid.spmd", "pub const N = missing");
    let mut child = folder
        .command(&["repl", "-n", "1"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut stdin, mut lines) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut ask = |entries: &str| {
        writeln!(stdin, "{entries}").unwrap();
        lines.next().unwrap().unwrap()
    };
    assert_eq!(ask("import grid\n0"), "[0] 0");
    for value in [1, 2] {
        fs::write(folder.path("grid.spmd"), format!("pub const N = [{value}]")).unwrap();
        assert_eq!(ask("import grid\ngrid.N"), format!("[0] [{value}]"));
    }
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_thousand_ranks_take_as_few_lines_as_four() {
    let entries = "let grid = world.cart_create([0, 0])!\ngrid.allreduce(1, SUM)\nrank // 500\n";
    assert_eq!(answers("1000", entries), "[0-999] 1000\n[0-499] 0\n[500-999] 1\n");
}

/// A hundred arrays of 64 MiB would not fit in the address space that the shell allows.
#[cfg(unix)]
#[test]
fn old_values_are_released() {
    let mut entries = String::from("var a = [0.0]\n");
    for _ in 0..25 {
        entries += "let b = zeros(1 << 23)\na = zeros(1 << 23)\nzeros(1 << 23)[0] + a[0] + b[0]\n";
        writeln!(entries, "const C = zeros(1 << 23); fail(\"no\")").unwrap();
    }
    let folder = Folder::new().with("entries", entries);
    let script = "ulimit -v 3000000 && exec \"$0\" repl -n 1 < entries";
    let mut shell = std::process::Command::new("sh");
    let output =
        shell.args(["-c", script, env!("CARGO_BIN_EXE_spmd")]).current_dir(folder.path("")).output().unwrap();
    let reports = String::from_utf8(output.stderr).unwrap();
    assert_eq!(reports.matches("error[assertion]").count(), 25, "{reports}");
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "[0] 0.0\n".repeat(25), "{reports}");
}

/// A build with debug assertions checks at `:ranks` that no object is left.
#[test]
fn a_failed_entry_leaves_no_object_behind() {
    let entries = r#"
        var rows = [fill(1.0, 9), fill(2.0, 9)]
        fn change(inout row: float[], at: int) { row.push(0); row[at] = 1 }
        fn down(held: int[]) -> int { down(held + 1) + held[0] }
        let b = fill(1.0, 99); b[b.len]
        change(&rows[1], 50)
        rows[0][0] = 2; rows[0] = rows[0] + zeros(3)
        var text = "a{rank}"; let kept = [text]; fail("{kept}")
        var got = [rank]; world.recv_into(&got, (rank + 1) % size)
        let r = world.iallreduce([rank], SUM); let part = world.split(rank); if rank == 0 { world.barrier() }
        let step = [rank]; [1, 0].map(fn(x) { [step[0] // x] })
        down([rank])
        const MADE = [fill(rank, 3), fill(0, -size)]
        rows[1].len
        :ranks 1
        "still here""#;
    let written = answers("3", entries);
    assert_eq!(written.matches("error[").count(), 9, "{written}");
    assert!(written.contains("[0-2] 9\n") && written.ends_with("\"still here\"\n"), "{written}");
}

#[test]
fn a_window_lasts_while_any_rank_can_reach_it() {
    let entries = "
        let win = world.win_create([rank + 5])
        let part = win.local
        var kept = [win for _ in 0..rank]
        let win = 0
        if rank == 1 { with kept[0].lock(0) { print(kept[0].at(0)[0].get()) } }
        kept = []
        part[0]";
    assert_eq!(answers("2", entries), "[1] 5\n[0] 5\n[1] 6\n");
}

#[test]
fn regions_outlast_a_failed_entry_and_their_owners_handles() {
    let entries = r#"
        let win: DynamicWindow<int[]> = world.win_create_dynamic()
        let first = win.attach([rank + 5])
        let gone = win.segment(win.attach([0]))
        with win.lock(rank) { win.detach(Region(rank, 1)); let _ = win.attach([7]); fail("stop") }
        gone[0]
        with win.lock(0) { (win.at(Region(0, 2)).get(), win.attach([]).id) }
        let part = win.segment(first)
        var kept = [win for _ in 0..rank]
        let win = 0
        let part = [part for _ in 0..rank]
        let gone = 0
        if rank == 1 { with kept[0].lock(0) { print(kept[0].at(Region(0, 0)).get()) } }
        kept = []
        [each[0] for each in part]"#;
    let written = answers("2", entries);
    assert_eq!(written.matches("error[").count(), 2, "{written}");
    assert!(written.contains("id = 1)` has been detached"), "{written}");
    assert!(written.ends_with("[0-1] ([7], 3)\n[1] [5]\n[0] []\n[1] [6]\n"), "{written}");
}

#[test]
fn later_entries_use_the_code_of_earlier_ones() {
    let entries = "
        fn twice(x: int) -> int { 2 * x }
        fn pick(k: int, adds: bool) -> fn(int) -> int { if adds { fn(x: int) { x + k } } else { twice } }
        fn grown(a: int[], n: int) -> int[] { var b = a; if n > 0 { b.push(n); grown(b, n - 1) } else { b } }
        pick(1, false)(5)
        pick(1, true)(5)
        [twice, pick(3, true)][rank + 1](5)
        grown([7], 1)
        const BROKEN = grown([], 2)[2]
        grown(grown([7], 1), 2)
    ";
    let written = answers("1", entries);
    let values: Vec<_> = written.lines().filter_map(|line| line.strip_prefix("[0] ")).collect();
    assert_eq!(values, ["10", "6", "8", "[7, 1]", "[7, 1, 2, 1]"], "{written}");
}

#[test]
fn saved_entries_are_a_program_and_no_other_file_is_written_over() {
    let folder = Folder::new().with("mine.spmd", "# mine");
    let entries = "fn f() -> int { 1 }\nlet a = missing\nfn f() -> int { 2 }\n# twice\nlet a = f(); a * 2\nworld\n:save mine.spmd\n:save out.spmd\n:save out.spmd\n";
    assert_eq!(dialogue(&folder, "1", entries).matches("was not saved here").count(), 1);
    assert_eq!(std::fs::read_to_string(folder.path("mine.spmd")).unwrap(), "# mine");
    assert_eq!(folder.spmd(&["-n", "1", "out.spmd"]).stdout, "4\n");
}

#[test]
fn a_window_is_shown_by_its_parts() {
    let shown = answers("2", "let w = world.win_create(fill(rank, 1, 2))\n:show w\n");
    assert!(
        shown.contains("a window, with a part of type `int[,]` on each rank\n[0] [[0, 0]]\n[1] [[1, 1]]\n"),
        "{shown}"
    );
}
