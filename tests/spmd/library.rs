//! How the prelude and the standard modules fail. What they compute is tested in `stdlib/tests`.

use std::fmt::Write;
use std::fs::{self, File};
#[cfg(unix)]
use std::{fs::Permissions, os::unix::fs::PermissionsExt, os::unix::fs::symlink, process::Command};

use crate::harness::{Folder, Outcome, spmd};

/// Each line of `programs` with its report, which has to point at that line.
fn failures(ranks: &str, imports: &str, programs: &str) -> String {
    let mut table = String::new();
    for program in programs.trim().lines().map(str::trim) {
        let outcome = spmd(&["run", "-n", ranks, "--error-format", "json"], &format!("{imports}\n{program}"));
        assert_eq!(outcome.status, 1, "{program}: {outcome:?}");
        let report = &outcome.reports()[0];
        assert_eq!(report["labels"][0]["line"], 2, "{program}: {report}");
        let [code, message, help] =
            ["code", "message", "help"].map(|key| report[key].as_str().unwrap_or("-"));
        writeln!(table, "{program}\n    {code}: {message}\n    help: {help}").unwrap();
    }
    table
}

/// Runs `main.spmd` on 3 ranks after a shell's `ulimit`, and gives the report of its failure.
#[cfg(unix)]
fn failure_under(limit: &str, folder: &Folder) -> String {
    let script = format!("ulimit {limit} && exec \"$0\" run -n 3 --workers 2 main.spmd");
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-c", &script, env!("CARGO_BIN_EXE_spmd")])
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{report}");
    report
}

#[test]
fn prelude_failures() {
    let programs = r#"
        print(zeros(2, -1))
        print(fill(1.0, 10 ** 14))
        print(zeros(0, 1 << 40, 1 << 40))
        print([1, 2, 3].reshape(2, 2))
        print(zeros(2, 2).transpose([0, 2]))
        print(matrix([[1, 2], [3]]))
        print(concat([zeros(1, 2), zeros(1, 3)]))
        print(concat([[1], [2]], axis = 1))
        print(zeros(2, 3) @ zeros(2))
        print(zeros(0).max())
        print(u8([200, 100]).sum())
        print(dot([1], [1, 2]))
        print(zip([1], [1, 2]))
        var a = [1]; a.insert(2, 0)
        var a = [1]; print(a.remove(-1))
        var m = Map(); m["a"] = 1; print(m["b"])
        print((0..4).by(0))
        print(block(10, 4, 4))
        print(block_owner(10, 0, 1))
        print(random_int(3..3))
        print(int("1.5"))
        print(u8("256"))
        print(float("1,5"))
        print("a".split(""))
        print("a".repeat(-1))
        print("ab".repeat(1 << 62))
        print(SUM([1], [1, 2]))
        print(REPLACE(1, 2))
        print(read_text("absent.txt"))
        print(read_text("."))
        write_text("absent/a.txt", "")
        assert(false)
        print("añb".slice(1..4))
        print("añb".slice(-1..1))
        print(linspace(0, 1, -1))
        print(zeros(2, 2).mean_axis(2))
        print(zeros(0, 2).min_axis(0))
        print(fma([1.0], 2, [1.0, 2.0]))
        print(gcd(i8(-128), 0))
        var r = Random(1); print(r.below(0))
        var q: Queue<int> = Queue(); print(q.pop()!)
        print(option("--steps", 1))
    "#;
    insta::assert_snapshot!(failures("1", "", programs));
}

#[test]
fn module_failures() {
    let programs = r#"
        let a: int[] = io.load("main.spmd")
        io.save_blocks(world, "a.npy", [1.0]); let a: int[] = io.load("a.npy")
        io.save_blocks(world, "a.npy", [1.0]); let a: float[] = io.load_block(world, "a.npy", 1)
        io.save_blocks(world, "a.npy", zeros(1, rank))
        io.save_blocks(world, "part{rank}.npy", [1])
        if rank == 0 { io.save_blocks(world, "a.npy", [1]) } else { io.save_blocks(world, "a.npy", [1.0]) }
        io.save_blocks(world, "absent/a.npy", [1])
        io.save_blocks(world.cart_create([1, 2])!, "a.npy", zeros(2, 2))
        print(linalg.solve([3.0 * i + j + 1 for i in 0..3, j in 0..3], [1.0, 2.0, 4.0]))
        print(linalg.solve(matrix([[INF]]), [1.0]))
        print(linalg.solve(zeros(2, 3), zeros(2)))
        print(linalg.conjugate_gradient(world, fn(v) { 0 * v }, [1.0], 1e-9))
        plot.heatmap("a.jpg", zeros(1, 1))
        plot.heatmap("a.png", zeros(0, 1))
        plot.lines("a.png", [1.0], [[1.0, 2.0]], ["y"])
        plot.scatter("a.png", [1], [1, 2])
        plot.histogram("a.png", [1], bins = 0)
        print(linalg.inv(fill(1.0, 2, 2)))
        print(linalg.det(zeros(2, 3)))
        print(linalg.cholesky(matrix([[1.0, 2], [2.0, 1]])))
        print(linalg.svd(matrix([[1.0, sqrt(-1)]])))
        print(linalg.lstsq(zeros(3, 2), zeros(2)))
        print(fft.fft([complex(1, 0)], axis = 1))
        io.save_vtk("a.vti", zeros(3))
        io.save_vtk("a.vtk", zeros(3, 3))
        io.save_blocks(world, "a.npy", [1]); let a: int[] = io.load("a.npy", name = "a")
        write_text("a.csv", "x,y\n1,O.5"); print(io.read_table("a.csv").numbers("y"))
        write_text("a.csv", "x,y\n1,2"); print(io.read_table("a.csv").texts("X"))
        write_text("a.csv", "x,x\n1,2"); print(io.read_table("a.csv").texts("x"))
        write_text("a.csv", "x;y\n1,250;2"); print(io.read_table("a.csv").numbers("x"))
        write_text("a.csv", "Run 1,May\nx,y,z"); print(io.read_table("a.csv"))
        print(io.read_mtx("main.spmd"))
    "#;
    let imports = "import std.fft; import std.io; import std.linalg; import std.plot";
    insta::assert_snapshot!(failures("2", imports, programs));
}

#[test]
fn options_and_the_environment() {
    let program =
        r#"print(option("n", u8(1)), option("dt", 0.5), option("s", "x"), option("v", false), env("A"))"#;
    let folder = Folder::new().with("main.spmd", program);
    let run = |arguments: &[&str]| {
        let output =
            folder.command(&["run", "-n", "1", "main.spmd"]).args(arguments).env("A", "é").output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap().lines().next().unwrap().to_owned()
    };
    assert_eq!(run(&["--name", "3", "--verbose"]), "1 0.5 x false é");
    assert_eq!(run(&["--n=2", "--dt", "-1", "--s=a=b", "--v", "--n", "7"]), "7 -1.0 a=b true é");
    assert_eq!(run(&["--s", "--s"]), "1 0.5 --s false é");
    for (argument, report) in [
        ("--n=256", r#"`--n` has a bad value: "256" does not fit in `u8`"#),
        ("--dt", "`--dt` has no value after it"),
        ("--v=no", "`--v` takes no value"),
    ] {
        assert_eq!(run(&[argument]), format!("error[conversion]: the option {report}"));
    }
}

#[cfg(unix)]
#[test]
fn a_write_that_runs_out_of_room_leaves_the_old_file_and_no_draft() {
    // Only the last rank's block lies past the limit.
    for write in [
        "io.save_blocks(world, \"a.npy\", zeros(100_000 * (rank // 2) + 1))",
        "io.save(\"a.npy\", zeros(100_000))",
        "world.file_open(\"a.npy\", \"w\").write_ordered(zeros(1000))",
        "if rank == 0 { append_text(\"a.npy\", \"x\".repeat(100_000)) }",
    ] {
        let folder = Folder::new().with("a.npy", "old").with("main.spmd", format!("import std.io\n{write}"));
        assert!(failure_under("-f 8", &folder).contains("cannot write \"a.npy\": file too large"));
        assert_eq!(fs::read(folder.path("a.npy")).unwrap(), b"old");
        assert_eq!(folder.path("").read_dir().unwrap().count(), 2);
    }
}

#[cfg(unix)]
#[test]
fn a_write_keeps_links_and_permissions() {
    let folder = Folder::new().with("a.txt", "old").with("main.spmd", r#"write_text("link.txt", "new")"#);
    fs::set_permissions(folder.path("a.txt"), Permissions::from_mode(0o640)).unwrap();
    symlink("a.txt", folder.path("link.txt")).unwrap();
    assert_eq!(folder.spmd(&["run", "-n", "3", "main.spmd"]).status, 0);
    assert_eq!(fs::read(folder.path("a.txt")).unwrap(), b"new");
    assert_eq!(fs::metadata(folder.path("a.txt")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[cfg(unix)]
#[test]
fn a_link_may_lead_to_a_new_file() {
    let folder = Folder::new().with("far/other", "").with("main.spmd", r#"write_text("link.txt", "new")"#);
    symlink("far/a.txt", folder.path("link.txt")).unwrap();
    assert_eq!(folder.spmd(&["run", "-n", "1", "main.spmd"]).status, 0);
    assert!(folder.path("link.txt").is_symlink());
    assert_eq!(fs::read(folder.path("far/a.txt")).unwrap(), b"new");
}

#[test]
fn what_is_written_to_redirected_output_takes_its_place_among_the_lines() {
    for (write, status, expected) in [
        (r#"write_text("/dev/stdout", "b\n")"#, 0, "a\nb\nc\n"),
        (r#"write_text("/dev/fd/1", "b\n")"#, 0, "a\nb\nc\n"),
        (r#"io.write_matrix("log", matrix([[1, 2]]))"#, 0, "a\n1 2\nc\n"),
        (r#"io.save_blocks(world, "log", [1])"#, 1, "a\n"),
    ] {
        let folder =
            Folder::new().with("main.spmd", format!("import std.io\nprint(\"a\")\n{write}\nprint(\"c\")"));
        let log = File::create(folder.path("log")).unwrap();
        assert_eq!(Outcome::of(folder.command(&["run", "-n", "1", "main.spmd"]).stdout(log)).status, status);
        assert_eq!(fs::read_to_string(folder.path("log")).unwrap(), expected, "{write}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn endless_growth_is_reported() {
    for growth in
        ["var a = [1]\nwhile true { a.extend(a) }", "var a = []\nwhile true { a.push(zeros(5000)) }"]
    {
        let report = failure_under("-v 1000000", &Folder::new().with("main.spmd", growth));
        assert!(report.contains("error[out-of-memory]") && report.contains("main.spmd:2"), "{report}");
    }
}
