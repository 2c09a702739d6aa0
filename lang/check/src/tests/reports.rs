//! A snapshot of every kind of error, with its source.

#[test]
fn names() {
    assert_reports!(
        r#"
let steps = 10
fn width() -> float { 1 / steps }
let next = stpes + zeroes(3).len
---
let early = late
let late = 1
---
if rank == 0 { let inner = 1 }
let outer = inner
---
total = 0
total += 1
---
let triangle = [i + j for i in 0..3, j in 0..i]
---
fn f(a: int, a: int) { }
const f = 1
let (x, x) = (1, 2)
---
struct Body { mass: float }
let body: Boddy = Body(mas = 1)
let heavy = Body(1).weight > Body
---
let hidden = _extent([1], 0) + (0..3)._step
let range = Range(0, 3, 1)
---
fn f<T: Numbr>(x: T, y: Number) -> Map<str> { self }
---
pub fn area() -> int { 1 }
fn secret() -> int { 2 }
=== shapes
import shapes
let a = shapes.aera() + shapes.secret() + area() + shapes
"#
    );
}

#[test]
fn habits_from_elsewhere() {
    assert_reports!(
        r#"
var a = [1]
for i in range(len(a)) { a.append(i) }
let done = True
let nothing = None
printf("%d\n", a.len())
let x: double = pow(2, a.sum)
let top = max(a)
---
MPI_Init()
MPI_Send(1, 1, MPI_INT, 0, 0, MPI_COMM_WORLD)
MPI_Cart_shift(0, 1)
let comm = MPI_COMM_WORLD
let op = MPI_SUM
---
let comm = MPI.COMM_WORLD
let me = world.Get_rank()
let x = world.Bcast(1)
let grid = world.Create_cart([2])
let sum = world.allreduce(1, op = MPI.SUM)
let place = world.coords()
---
fn main() { print("hello") }
---
barrier()
print(io.read_matrix("a.csv"), random_int(10), int(input()), world.gatherv(rank))
---
var x = 0
x = world.recv(&x)
let left = if rank > 0 { rank - 1 } else { none }
x = world.recv(left)
let data = if rank == 0 { [1, 2, 3, 4] } else { none }
print(world.scatterv(data))
"#
    );
}

#[test]
fn mismatches() {
    assert_reports!(
        r#"
let middle = [1, 2][size / 2]
let small: i32 = rank
let text: str = 1
if size { }
let column: float[] = (0..3).to_array()
let dense: int[,] = [[1], [2]]
let absent: int = none
let byte: u8 = 256
---
var sum = 0
sum += 0.5
sum /= 2
sum = wtime()
---
fn f() -> int { if rank == 0 { 1 } }
fn g() -> int { let x = 1 }
fn h() { return 1 }
fn i() -> int { return }
---
let mixed = [1, "a"]
let branch = if rank == 0 { 1.5 } else { true }
---
let (a, b) = [1, 2]
let (c, d) = (1, 2, 3)
if let e = 1 { }
---
struct Range { low: int }
let range: Range = 0..3
---
for i in 10 { }
for row in zeros(2, 2) { }
with 1 { }
let grid = [x + y for x in [1], y in 0..2]
"#
    );
}

#[test]
fn optionals() {
    assert_reports!(
        r#"
let found = [1].index_of(1)
let a = found + 1
let b = [1][found]
let c = found < 2
let d = sqrt(found)
let e = found.len
let f = found ?? "none"
let g = rank! + (size ?? 1)
let h = rank == none
"#
    );
}

#[test]
fn operators() {
    assert_reports!(
        r#"
let a = "x" + 1
let b = i32(1) + rank
let c = 2.0 ^ 3
let d = true & false
let e = ["a"] + ["b"]
let f = zeros(2) + zeros(2, 2)
let g = zeros(2) @ zeros(2)
let h = zeros(2) > 0
let i = -"a"
let j = complex(1, 1) % 2
let k = "{0.5:d} {"a":.2f}"
let l = int((1, 2))
---
let grid = zeros(2, 2)
let a = grid[0][1]
let b = [[1]][0, 0]
let c = "abc"[0]
let d = (1, 2).2
let e = zeros(2).rows
let f = (0..3).sum()
let table: Map<int, int> = Map()
let g = table[2..]
"#
    );
}

#[test]
fn calls() {
    assert_reports!(
        r#"
fn relax(inout u: float[], weight: float = 0.5) { }
var u = zeros(2)
relax(u)
relax(&u, &u[0])
relax()
relax(&u, 1, 2)
relax(&u, wieght = 1)
relax(&u, 1, weight = 2)
relax(&u, "heavy")
let f = relax
---
let max = 1
let a = max(2, 3)
let b = rank()
let c = zeros(1, 2, 3, 4, 5)
let d = fn(x: int) { x }
let e = d(1, 2) + d(x = 1)
let f = [1].map(fn(a, b) { a })
"#
    );
}

#[test]
fn bounds() {
    assert_reports!(
        r#"
fn half<T: Number>(x: T) -> T { x / 2 }
fn scaled<T: Number>(x: T) -> T { x * 0.5 }
fn larger<T>(a: T, b: T) -> bool { a > b }
fn show<T>(items: T[]) -> str { "{items}" }
let a = half("a")
let b = ["a"].sum()
let c: Map<float, int> = Map()
let d = MAXLOC(1, 2)
---
struct Team { comm: Comm, id: int }
world.send(Team(world, 1), 1)
print(world, fn() { })
print(world.iallreduce(1, SUM))
print(world.allreduce("a", SUM))
"#
    );
}

#[test]
fn unknown_types() {
    assert_reports!(
        r#"
var parts = []
var table = Map()
let same = fn(x) { x }
let count = fn(items) { items.len }
let shown = "{none}"
---
var parts = []
parts.push(typo)
---
let token = world.recv(0)
print(world.recv(0)[0])
world.recv(0)
"#
    );
}

#[test]
fn unused_values() {
    assert_reports!(
        r#"
var order = [3, 1]
order.sorted()
rank == 0
fn f() { 1 }
for i in 0..3 { i + 1 }
---
var steps = 0
world.bcast(steps)
world.win_create([0]).fence()
"#
    );
}

#[test]
fn mutability() {
    assert_reports!(
        r#"
let a = [1]
a[0] = 2
for x in a { x += 1 }
var count = 0
let bump = fn() { count += 1 }
const LIMIT = 1
LIMIT = 2
rank = 1
zeros(2).push(1)
var maybe: int[]? = [1]
maybe!.push(2)
---
struct Body { mass: float }
impl Body { fn grow(self, by: float) { by *= 2; self.mass += by } }
---
fn exchange(inout a: int, inout b: int) { }
var cells = [1, 2]
exchange(&cells[0], &cells[1])
---
let win = world.win_create([0])
win.at(0)[0] = 1
"#
    );
}

#[test]
fn declarations() {
    assert_reports!(
        r#"
const A = B + 1
const B = width()
const C = C
const D = 4
fn width() -> int { inner() }
fn inner() -> int { D }
---
struct Node { next: Node? }
struct Cell<T> { value: T }
struct Ring { cell: Cell<(int, Ring)> }
struct Nest<T> { inner: Nest<(T, T)>[] }
---
fn again(lazy x: int) -> int { again(x) }
fn deeper<T>(x: T) { deeper([x]) }
fn own(a: int = own()) -> int { a }
fn early(lazy a: int, b: int = a, inout c: int = 0) { }
---
struct Body { mass: float }
impl Body { fn new() { }; fn mass(self) { } }
impl str { fn shout(self) { } }
---
fn pick(lazy x: int) { }
for i in 0..3 {
    pick(if i == 0 { return } else { i })
    let skip = fn() { continue }
}
"#
    );
}

#[test]
fn first_programs() {
    assert_reports!(
        r#"
let data = if rank == 0 { [1, 2] }
print(world.bcast(data))
---
let factorial = fn(n: int) -> int { if n == 0 { 1 } else { n * factorial(n - 1) } }
---
let limit = 3
if let job = [1].index_of(1) and job > 0 and job < limit { print(job) }
---
let change = 2 * rank
    - size * 3
---
var seen = Map()
seen[0.5] = true
---
let a = [1, 2]
print(a.any(), a.count(2), a.count(), ",".join(a), 4 * arctan(1.0), zeros(2, 2).sum(axis = 0))
---
let counts: Map<str, int> = Map()
for (word, count) in counts.items() { }
"#
    );
}

#[test]
fn the_library_can_only_ask_for_what_the_compiler_has() {
    use crate::ModuleKind;

    let text = "intrinsic fn _flux() -> int\n@pure\nfn f() { }\n@none_if(raining)\nfn g() -> int? { none }\n\
                @pure\nnative fn _h()\nintrinsic fn _rank() -> int";
    let mut modules = super::LIBRARY.clone();
    let file = spmd_syntax::FileId(modules.len() as u32);
    modules.push(super::parse("std.new", file, text, ModuleKind::Standard, &modules).0);
    let reports = crate::check(&modules, Default::default()).diagnostics;
    assert_eq!(
        Vec::from_iter(reports.iter().map(|report| report.message.as_str())),
        [
            "the compiler has no intrinsic `_flux`",
            "the compiler knows no `@pure` for `f`",
            "the compiler knows no `@none_if` for `g`"
        ]
    );
}

#[test]
fn enums() {
    assert_reports!(
        r#"
enum Message { Steal, Work(int[]), Bound(int, str) }
let a = Message.Stael
let b = Message.Work
let c = Message.Steal()
let d = Message.Bound(1, 2)
let e = Message(1)
let f = Steal
let g = Message.Steal.Work
let Message.Work(jobs) = Message.Steal
---
enum Nothing {}
enum List { End, Link(int, List), End }
enum Held { One(Comm) }
print(Held.One(world))
enum Tree<T> { Empty, Leaf(T) }
let empty = Tree.Empty
"#
    );
}

#[test]
fn matches() {
    assert_reports!(
        r#"
enum Message { Steal, Work(int[]), Bound(int, bool) }
fn missing(m: Message, n: u8, maybe: Message?) {
    match m { Message.Steal => {} }
    match m { Message.Bound(_, true) => {}, Message.Work(jobs) if jobs.len > 0 => {}, Message.Steal => {} }
    match (m, n) { (Message.Steal, _) => {}, (_, 0) => {} }
    match n { 0 => {}, 256 => {}, "one" => {}, _ => {} }
    match maybe { Message.Steal => {}, _ => {} }
    match m { Steal => {}, Work(_) => {}, Mesage.Steal => {}, Message.Bound(_) => {}, Message.Work([a]) => {} }
    let mixed = match n { 0 => 1, _ => "many" }
    match n { _ => n + 1 }
}
---
pub enum Order { Add(int), Stop }
=== protocol
import protocol
match world.recv() { protocol.Order.Stop => {} }
"#
    );
}

#[test]
fn parts_and_picks() {
    assert_reports!(
        r#"
struct Tally { hits: u8, weight: float }
struct Named { name: str, weight: float = "heavy" }
let t = Tally(2, 1.5)
let a = t / 2
let b = t * 0.5
let c = t * 300
let d = t * rank
let e = t + (1, 1.5)
let f = (1, 2) * 0.5
let g = Named("a") + Named("b")
let h = (0..2) + (0..2)
let i = "{t:d} {t:.1f} {rank:s} {rank:{0.5}}"
---
var a = [1, 2, 3]
a[[0, 1]] = 0
let b = a[[true, false, true]]
let c = a[[0, 2] / 2]
let d = zeros(2, 2)[[0], 1]
let e = a @ a
---
struct Node { children: Node[] = [Node()] }
"#
    );
}

#[test]
fn externs() {
    assert_reports!(
        r#"
struct Pair { a: int, b: int }
extern "c" fn by_value(pair: Pair, z: complex, inout fine: Pair)
extern "c" fn others(inout text: str, words: str[], callback: fn(), lazy n: int, maybe: int?) -> str
extern "" fn generic<T>(x: T)
"#
    );
}
