//! Calls of C that need a library of their own, which these tests compile, or OpenBLAS.

use std::env::consts::DLL_SUFFIX;
use std::process::Command;

use crate::harness::{Folder, Outcome};

const DECLARATIONS: &str = r#"
pub extern "./kernels.so" fn many(
    a: i8, b: u8, c: f32, d: i16, e: u32, f: int, g: bool, h: i32, i: i8,
    j: float, k: float, l: float, m: float, n: float, o: float, p: float, q: f32, r: float,
) -> float
pub extern "./kernels.so" fn negated(x: i8) -> i8
pub extern "./kernels.so" fn is_odd(x: int) -> bool
pub extern "kernels.so" fn deep(levels: int) -> int
pub extern "./kernels.so" fn quotient(a: i32, b: i32) -> i32
"#;

/// Windows ends the process for these.
const UNIX_DECLARATIONS: &str = r#"
pub extern "./kernels.so" fn crash_in_a_thread()
pub extern "./kernels.so" fn free_twice()
"#;

/// A folder whose `c` holds the library, and a module that declares it. Wine has no compiler, so there
/// `SPMD_TEST_KERNELS` names the library.
fn with_kernels() -> Folder {
    let name = format!("kernels{DLL_SUFFIX}");
    let declarations = [DECLARATIONS, if cfg!(unix) { UNIX_DECLARATIONS } else { "" }].concat();
    let folder = Folder::new().with("c/kernels.spmd", declarations.replace("kernels.so", &name));
    if let Some(built) = std::env::var_os("SPMD_TEST_KERNELS") {
        return folder.with(&format!("c/{name}"), std::fs::read(built).unwrap());
    }
    let folder = folder.with("c/kernels.c", include_str!("kernels.c"));
    let mut compiler = Command::new(if cfg!(windows) { "gcc" } else { "cc" });
    compiler.args(["-shared", "-fPIC", "-pthread", "-o", &name, "kernels.c"]).current_dir(folder.path("c"));
    assert!(compiler.status().unwrap().success());
    folder
}

fn run(folder: &Folder, ranks: &str, statements: &str) -> Outcome {
    std::fs::write(folder.path("c/main.spmd"), format!("import kernels\n{statements}")).unwrap();
    folder.spmd(&["run", "-n", ranks, "--error-format", "json", "c/main.spmd"])
}

#[test]
fn arguments_go_in_registers_and_on_the_stack_and_c_has_a_large_one() {
    let statements = "if rank == 0 {
        print(kernels.many(-1, 200, 0.5, -3, 4, 5, true, -6, -7, 1, 2, 3, 4, 5, 6, 7, 0.25, 1000))
        print(kernels.negated(5), kernels.is_odd(3), kernels.is_odd(256), kernels.deep(1500))
    }";
    // So many ranks have stacks of less than the 6 MB that `deep` takes.
    let outcome = run(&with_kernels(), "4000", statements);
    assert_eq!(outcome.stdout, "1221.75\n-5 true false 1500\n", "{}", outcome.stderr);
}

#[test]
fn every_kind_of_crash_is_reported_at_its_call() {
    let folder = with_kernels();
    let divides = cfg!(target_arch = "x86_64").then_some("quotient(1, 0)");
    let on_unix = ["crash_in_a_thread()", "free_twice()"].into_iter().filter(|_| cfg!(unix));
    for call in on_unix.chain(["deep(1 << 40)"]).chain(divides) {
        let mut outcome =
            run(&folder, "3", &format!("if rank == 2 {{ let _ = kernels.{call} }}\nworld.barrier()"));
        // glibc has a line of its own.
        outcome.stderr.drain(..outcome.stderr.find('{').unwrap_or_default());
        let report = &outcome.reports()[0];
        assert_eq!(
            (outcome.status, &report["code"], &report["labels"][0]["line"]),
            (1, &"foreign".into(), &2.into()),
            "{call}"
        );
    }
}

#[test]
fn one_worker_survives_an_overflow_for_each_of_its_ranks() {
    let folder = with_kernels().with("c/main.spmd", "import kernels\nprint(kernels.deep(1 << 40))");
    let outcome = folder.spmd(&["run", "-n", "4", "--workers", "1", "--error-format", "json", "c/main.spmd"]);
    assert_eq!((outcome.status, &outcome.reports()[0]["code"]), (1, &"foreign".into()));
}

#[test]
fn checking_and_formatting_load_nothing() {
    let folder = Folder::new().with("main.spmd", "extern \"./absent.so\" fn f()\nf()\n");
    for command in [&["check", "main.spmd"][..], &["fmt", "--check", "main.spmd"]] {
        assert_eq!(folder.spmd(command).status, 0);
    }
}

#[test]
fn the_prompt_goes_on_after_a_missing_symbol_and_a_crash() {
    let entries = "extern \"c\" fn absent()\nextern \"c\" fn strlen(at: u64) -> u64\nstrlen(0)\nstrlen(0)\nextern \"c\" fn llabs(x: int) -> int\nllabs(-7)\n";
    let folder = Folder::new().with("entries", entries);
    let outcome = Outcome::of(
        folder.command(&["repl", "-n", "2"]).stdin(std::fs::File::open(folder.path("entries")).unwrap()),
    );
    assert_eq!(
        ["error[io]", "error[foreign]"].map(|code| outcome.stderr.matches(code).count()),
        [1, 2],
        "{}",
        outcome.stderr
    );
    assert!(outcome.stdout.ends_with("] 7\n"), "{}", outcome.stdout);
}

/// Without OpenBLAS it is skipped, unless `SPMD_TEST_ALL` is set.
#[test]
fn openblas_multiplies_and_solves_as_the_library_does() {
    let source = r#"
import std.linalg
extern "openblas" fn dgesv_(
    inout n: i32, inout columns: i32, inout a: float[,], inout lda: i32,
    inout pivots: i32[], inout b: float[], inout ldb: i32, inout info: i32,
)
let a = [sin(1.0 + i * i + 3 * j * j + i * j) for i in 0..40, j in 0..40]
let b = [float(i) for i in 0..40]
var (n, one, lda, ldb, info) = (i32(40), i32(1), i32(40), i32(40), i32(-1))
var (factors, pivots, x) = (a.transpose(), fill(i32(0), 40), b)
dgesv_(&n, &one, &factors, &lda, &pivots, &x, &ldb, &info)
print(info, abs(x - linalg.solve(a, b)).max() < 1e-8)
"#;
    let folder = Folder::new().with("main.spmd", source);
    let solved = folder.spmd(&["run", "-n", "1", "main.spmd"]);
    if solved.stderr.contains("cannot load the library") && std::env::var_os("SPMD_TEST_ALL").is_none() {
        return;
    }
    assert_eq!(solved.stdout, "0 true\n", "{}", solved.stderr);
    let lab = folder.spmd(&[
        "run",
        "-n",
        "1",
        concat!(env!("CARGO_MANIFEST_DIR"), "/examples/course/blocked_against_dgemm.spmd"),
    ]);
    assert_eq!(lab.stdout, "the tiles, `@` and DGEMM agree\n", "{}", lab.stderr);
}
