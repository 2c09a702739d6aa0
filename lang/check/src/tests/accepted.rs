//! Programs that are right, and the types that they get.

use spmd_syntax::FileId;

use super::{LIBRARY, check, snippets};
use crate::CheckOptions;
use crate::tree::{Body, ExprKind};

/// Each snippet has no error, and each variable on a line that ends in `# TYPE` has that type.
#[track_caller]
fn accept(all: &str) {
    for snippet in snippets(all) {
        let case = check(snippet, CheckOptions { index: true, ..CheckOptions::default() });
        assert!(case.diagnostics.is_empty(), "{snippet}\n{}", case.reports());
        let text = &case.files[case.files.len() - 1].1;
        let file = FileId((LIBRARY.len() + case.files.len() - 1) as u32);
        let mut inferred = case.checked.index().inferred_types(file);
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            if let Some((_, wanted)) = line.trim_end().rsplit_once(" # ") {
                assert_eq!(
                    inferred.find(|(span, _)| span.start >= start).map(|(_, ty)| ty),
                    Some(wanted),
                    "{line}"
                );
            }
            start += line.len() as u32;
        }
    }
}

#[test]
fn every_body_of_the_library() {
    let case = check("", CheckOptions { all_bodies: true, ..CheckOptions::default() });
    assert!(case.diagnostics.is_empty(), "{}", case.reports());
    assert!(
        !case.checked.program.functions.values().any(|function| matches!(function.body, Body::Unchecked))
    );
}

#[test]
fn a_run_checks_only_what_it_reaches() {
    let program = check("let area = PI * [2.0].sorted()[0]", CheckOptions::default()).checked.program;
    let is_checked = |name| {
        program.functions.values().any(|each| each.name == name && !matches!(each.body, Body::Unchecked))
    };
    assert_eq!(["sorted", "_sort", "argmax", "INF"].map(is_checked), [true, true, false, false]);
    assert_eq!(program.initialisation.len(), 1);
}

#[test]
fn constants_are_set_after_those_of_the_library_and_of_imports() {
    let source = "pub const SIDES = 4\n=== shapes\nimport shapes\nconst A = shapes.SIDES\nconst B = twice()\nfn twice() -> float { A * PI }";
    let program = check(source, CheckOptions::default()).checked.program;
    let names = program.initialisation.iter().map(|id| &program.constants[*id].name);
    assert!(names.eq(["PI", "SIDES", "A", "B"]));
}

#[test]
fn a_closure_captures_what_it_and_its_closures_read() {
    let source = "let (a, b, c) = (1, 2, 3)\nlet f = fn(x: int) { let y = a; fn() { x + y + c + c } }";
    let program = check(source, CheckOptions::default()).checked.program;
    let main = &program.functions[program.main];
    let Body::Code(body) = &main.body else { panic!("main is checked") };
    let mut all = Vec::new();
    fn collect(expr: &crate::tree::Expr, all: &mut Vec<Vec<crate::tree::LocalId>>) {
        if let ExprKind::Closure(closure) = &expr.kind {
            all.push(closure.captures.clone());
        }
        expr.for_each_child(&mut |child| collect(child, all));
    }
    collect(body, &mut all);
    let names = all
        .iter()
        .map(|captures| captures.iter().map(|id| main.locals[*id].name.as_str()).collect::<String>());
    assert!(names.eq(["ac", "xyc"]));
}

#[test]
fn literals() {
    accept(
        r#"
let a = 0 # int
let b = 1 + 0.5 # float
let c = 7 / 2 # float
let d = f32(1) * (1 / 3) + sqrt(2) # f32
let e = u8(1) + 2 * 3 # u8
let f = [1, 2.5] # float[]
let g = [rank, none, 0.5] # float?[]
let h = [1, 2.5, complex(0, 1)] # complex[]
let i = 2 ** 3 * complex(0, 1) # complex
let j = (1 << 3) * 0.5 # float
let k = [1 / n for n in [1, 2]] # float[]
let l = [[1], [], [0.5]] # float[][]
let m = fill(0, 2, 2) + f32(1) # f32[,]
---
let a: u8[,] = fill(0, 2, 2)
let b: float[,] = matrix([[1, 2], [3, 4]])
let c: (float, int?) = (rank, 3)
let d: float? = if rank == 0 { size } else { none }
let e: int?? = 1
let f: float = wrapping_add(1, 2) + 7 // 2 + XOR(1, 3)
let g: complex = max(1, 2)
let h: (fn(int, int) -> int)[] = [SUM, PROD, max, fn(a, b) { a - b }]
let i: int[]? = 0..3
let j: Map<str, float> = Map()
"#,
    );
}

#[test]
fn unknown_types_are_fixed_by_their_first_use() {
    accept(
        r#"
var parts = [] # float[]
parts.push(1.5)
parts.push(rank)
var best = none # int?
if rank > (best ?? 0) { best = rank }
var counts = Map() # Map<str, int[]>
counts["a"] = []
counts["a"].push(1)
let add = fn(a, b) { a + b } # fn(str, str) -> str
let joined = add("a", "b")
let divide = fn(a, b) { a / b } # fn(float, float) -> float
let apply = fn(f) { f(2) + 0.5 } # fn(fn(int) -> float) -> float
let stop = fn() { fail("stop") } # fn()
let widened = best ?? 0.5 # float
let chained = best ?? best # int?
---
var total = 0.0
total += world.recv(1)
let first = world.recv(0) * 2 # int
let half: float = world.recv(0) / 2
let row = world.recv(0) + zeros(3) # float[]
let maybe: int? = world.recv(0)
let either = if rank == 0 { world.recv(1) } else { "own" } # str
"#,
    );
}

#[test]
fn functions_as_values() {
    accept(
        r#"
struct Point { x: float }
fn apply<T, R>(f: fn(T) -> R, x: T) -> R { f(x) }
fn scale(x: float, by: float = 2) -> float { x * by }
let a = [1, 4].map(sqrt) # float[]
let b = [1, 4].map(str) # str[]
let c = ["1"].map(int) # int[]
let d = [1, 2].map(Point) # Point[]
let e = [0.5].map(scale) # float[]
let f = apply(fn(word) { word.len }, "abc") # int
let g = abs # fn(float) -> float
let h = g(0.5)
let i = apply(abs, [complex(1, 1)]) # float[]
let j = is_nan(zeros(2, 2)) # bool[,]
let k = min("a", "b") # str
let l = max([1, 2], 0.5) # float[]
let m = atan2(x = 1, y = rank) # float
---
fn multiply<T: Number>(a: T, b: T) -> T { a * b }
let a = world.allreduce(rank + 1, multiply) # int
let b = world.allreduce("{rank}", fn(a, b) { a + b }) # str
let c = world.allreduce(0.5, max) # float
let d = world.allreduce((0.5, rank), MAXLOC) # (float, int)
let e = ["a"].map(print) # ()[]
"#,
    );
}

#[test]
fn generic_code() {
    accept(
        r#"
fn mean<T: Number>(items: T[]) -> float { float(items.sum()) / items.len }
fn poly<T: Number>(x: T) -> T { -(x * x + 2 * x - 1) % 7 + abs(x) + max(x, 0) }
fn total<T: Number>(items: T[]) -> T[] { SUM(items, MAX(items, items * 2)) }
fn least<T: Ordered>(a: T, b: T) -> str { "{min(a, b)} {a == b} {[a, b].sorted()}" }
fn tally<K: Key>(keys: K[]) -> Map<K, int> {
    var counts = Map() # Map<K, int>
    for key in keys { counts[key] = (counts.get(key) ?? 0) + 1 }
    counts
}
struct List<T> { items: T[] }
struct Tree { children: List<Tree>, visit: fn(Tree) -> Tree }
impl<T: Ordered> List<T> { fn least(self) -> T { self.items.min() } }
let a = List([3, 1]).least() # int
---
fn share<T: Number>(part: T[]) -> T[] {
    let win = world.win_create(part)
    with win.fence() { win.at(0).accumulate(part, SUM) }
    world.allreduce(win.local[..], MAX)
}
"#,
    );
}

#[test]
fn code_that_gives_no_value_fits_anywhere() {
    accept(
        r#"
fn first(items: int[]) -> int {
    var i = 0
    while true {
        if items[i] > 0 { return i }
        i += 1
    }
}
fn pick(flag: bool) -> str { if flag { return "a" } else { fail("no") } }
fn later() -> int[] { fail("not written"); [] }
let a = if rank == 0 { 0.5 } else { return } # float
let b = [fail("a"), 1] # int[]
let c = [1].index_of(1) ?? fail("missing") # int
let d: int = fail("x")
let e = 1 + fail("x")
"#,
    );
}

#[test]
fn any_name_of_the_prelude_can_be_shadowed() {
    accept(
        r#"
struct Range { low: float }
struct Map { name: str }
fn fill(x: int) -> str { "{x}" }
fn _extent() -> int { 1 }
const PI = 3
let size = zeros(2).len + _extent() # int
let str = fill(PI) # str
let map = Map("a") # Map
let range = Range(1).low + (0..3).len # float
for i in 0..size { let max = max(i, 1) }
"#,
    );
}

#[test]
fn places() {
    accept(
        r#"
struct Pair { a: int[], b: int[] }
fn swap<T>(inout x: T, inout y: T) { (x, y) = (y, x) }
var pair = Pair([1], [2])
swap(&pair.a, &pair.b)
var z = complex(0, 0)
(z.re, _) = (rank, "dropped")
var grid = zeros(2, 2)
grid[0, ..] = rank
grid[.., 1] = [1, 2]
grid @= grid
var ragged = [[1], [2]]
ragged[..1] = [5]
ragged[0][..] = 0..1
if rank == 0 { pair.a.pop() } else { pair.b.clear() }
---
let win = world.win_create(zeros(2, 2))
win.local[0, ..] += 1
world.recv_into(&win.local[1, ..], 0)
let column = win.at(1)[.., 0] # Remote<float[]>
let cart = world.cart_create([0, 0])!.dup() # Cart
let all = [cart, world.graph_create([])!] # Comm[]
"#,
    );
}
