//! Makes well-typed programs of loops over arrays from a seed.
//!
//! Most indexes stay inside and most sums small, so that a program gets far. Now and then one does not, and the
//! program fails somewhere in the middle of a loop.

use fastrand::Rng;

const PREAMBLE: &str = r#"
struct Cell { x: float, k: int, tags: int[] }
struct Job { id: int, data: float[]?, note: (str, str?) }

enum Token { Blank, Number(float), Pair(int, bool), Items(float[], str) }
struct Vec2 { x: float, y: float = 0.5 }
fn blend(a: float, b: float) -> float { if a < b { a - 0.5 * b } else { b + 0.25 } }
fn smooth(inout u: float[], from: float[], shift: int) {
    for i in 1..u.len - 1 { u[i] = 0.5 * (from[i - 1] + from[i + shift]) }
}
fn bump(inout k: int) -> int { k = (k + 3) % 17; k }
fn doubled(u: float[]) -> float[] { var v = u; for i in 0..v.len { v[i] *= 2 }; v }
fn first_above(ks: int[], limit: int) -> int? {
    for k in ks { if k > limit { return k } }
    none
}
fn pick(first: bool, lazy a: float[], lazy b: float[]) -> float[] { if first { a } else { b } }
fn put(inout u: float[], at: int, lazy z: float) { if at > 3 { u[at] = z } }
fn length(lazy first: float[]?, second: float[]?) -> int {
    var total = if first == none { 0 } else { 1 }
    for _ in 0..3 { if let data = second { total += data.len } }
    total
}
fn halves(f: fn(float) -> float, from: float, depth: int) -> float {
    if depth <= 0 { return f(from) }
    halves(f, from, depth - 1) + halves(f, from + depth, depth - 2)
}
fn paths(ks: int[], at: int, inout calls: int) -> int {
    if at < 3 { return ks[at] }
    calls += 1
    paths(ks, at - 1, &calls) * ks[at] + paths(ks, at - 3, &calls)
}
fn twice(f: fn(float) -> float, x: float) -> float { f(f(x)) }

var a = [0.5 * i - 3 for i in 0..n]
var b = [1 / (i + 1) for i in 0..n]
var c = a
var ks = [i * 7 % n for i in 0..n]
var ms = fill(2, n)
var singles = f32(a)
var bytes = u8(ks)
var g = [0.25 * i - j for i in 0..n, j in 0..n]
var h = g
var rows = fill(b, n)
var cells = [Cell(i, i, [i]) for i in 0..n]
var names = Map()
var spare: float[]? = none
var job = Job(1, if args.len > 0 { a } else { none }, ("", none))
var maybe: Job? = job
var nested: float[]?? = job.data
var jobs = Map()
jobs[0] = job
var zs = [complex(0.25 * i, 1 - i) for i in 0..n]
var z = complex(1, -0.5)
var (x, y, k, m, text) = (0.5, -1.25, 3, 0, "")
var tokens = [match i % 4 { 0 => Token.Blank, 1 => Token.Number(i), 2 => Token.Pair(i, i > 9), _ => Token.Items(b, "b") } for i in 0..n]
var points = [Vec2(i) for i in 0..n]
names[0] = [0]
"#;

const SUMMARY: &str = "print(a, b, c, ks, ms, singles, bytes, x, y, k, m, text, spare, names)
print(maybe, nested, zs, z, a.sorted(), hash(x), hash((y, z)), hash(a[3]), hash(singles[3]))
print(hash(g), hash(h), hash(rows), hash(cells), hash(tokens), hash(points))";

/// How far from a loop's variable an index may be, and so how far inside the arrays a loop stays.
const MARGIN: i64 = 3;

struct Generator {
    rng: Rng,
    /// The variables of the enclosing loops.
    counters: Vec<String>,
    /// One in this many choices is reckless.
    caution: u32,
    /// Whether to keep to what a vector loop can do.
    is_plain: bool,
    /// NaNs spread, and would hide wrong numbers if every program had them.
    has_nans: bool,
}

pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    // With `args` in it, the size is unknown to the compiler.
    let size = format!("let n = {}{}", rng.usize(8..48), if rng.bool() { " + args.len" } else { "" });
    let caution = if rng.bool() { 60 } else { u32::MAX };
    let has_nans = rng.u32(..4) == 0;
    let mut generator = Generator { rng, counters: Vec::new(), caution, is_plain: false, has_nans };
    let statements: Vec<String> = (0..10).map(|_| format!("{}\n{SUMMARY}", generator.statement(3))).collect();
    format!("{size}{PREAMBLE}{}\n", statements.join("\n"))
}

impl Generator {
    /// Fills each `$letter` of one of the templates.
    fn one_of(&mut self, templates: &[&str], depth: u32) -> String {
        let mut pieces = templates[self.rng.usize(..templates.len())].split('$');
        let mut text = pieces.next().unwrap().to_owned();
        let depth = depth.saturating_sub(1);
        for piece in pieces {
            text += &match piece.as_bytes()[0] {
                b'a' => self.one_of(&["a", "b", "c"], 0),
                b'g' => self.one_of(&["g", "h"], 0),
                b'k' => self.one_of(&["ks", "ms"], 0),
                b'd' => self.rng.i64(1..9).to_string(),
                b'i' => self.index(),
                b'f' => self.float(depth),
                b'n' => self.int(depth),
                b'v' => self.vector(depth),
                b'z' => self.complex(depth),
                b'o' => self.optional(depth),
                b'c' => self.condition(depth),
                b's' => self.body(depth),
                other => panic!("no rule for ${}", other as char),
            };
            text += &piece[1..];
        }
        text
    }

    fn is_reckless(&mut self) -> bool {
        self.rng.u32(..self.caution) == 0
    }

    fn statement(&mut self, depth: u32) -> String {
        const PLAIN: &[&str] = &[
            "$a[$i] = $f",
            "$a[$i] += $f",
            "$g[$i, $i] = $f",
            "$g[$i, $i] -= $f",
            "x += $f",
            "y = $f",
            "y = max(y, $f)",
            "x = min($f, x) - $f",
            "x -= floor($f) / (1 + abs($f))",
            "singles[$i] = max(singles[$i], -singles[$i]) / 3",
            "cells[$i].x = $f",
            "zs[$i] = $z",
            "z += $z",
            "points[$i] += points[$i] * 0.$d - Vec2($f)",
            "match tokens[$i] { Token.Number(w) => $a[$i] = w, Token.Pair(j, true) if j > $d => m += 1, _ => {} }",
        ];
        const OTHER: &[&str] = &[
            "$k[$i] = $n % n",
            "k = $n % 1000",
            "m += $n % 50",
            "rows[$i][$i] += $f",
            "rows[$i] = $v",
            "rows[$i] -= $v",
            "names[0][0] ^= $n",
            "rows[1..3] = $v",
            "put(&rows[$i], $i, $f)",
            "put(&$a, $i, $f)",
            "$a = $v",
            "$a -= $v",
            "(a, b) = (b, a)",
            "($a[$i], x) = (y, $f)",
            "$g = $g",
            "$g = $g * 0.5 + $g",
            "$g[$i, ..] = $v",
            "$g[.., $i] += $v",
            "$a[1..] = $a[..n - 1] * $f",
            "$a[(0..n).by(2)] = $f",
            "smooth(&$a, $a, $d % 2)",
            "smooth(&rows[$i], rows[$i], 1)",
            "cells[$i].tags.push($n)",
            "cells[$i].tags.pop()",
            "cells[$i] = cells[$i]",
            "m += bump(&cells[$i].k) + bump(&k)",
            "singles[$i] = singles[$i] * 0.5 + 1",
            "singles = singles * 0.5 - singles / 4",
            "bytes[$i] = bytes[$i] // 2 + u8($n % 100)",
            "names[$n % 5] = $k",
            "names[0].push($n)",
            "text = \"{$n % 10}\" + text.replace(\"1\", \"\")",
            "spare = if $c { $v } else { none }",
            "if let held = spare { $a[$i] = held[$i]; spare = held + $a }",
            "job.data = $o",
            "maybe = if $c { Job($n, $o, (text, job.note.1)) } else { none }",
            "nested = if $c { $o } else { none }",
            "if let inner = nested { if let held = inner { m += held.len } }",
            "if let one = maybe { m += one.id % 3; if let held = one.data { m += held.len } }",
            "if let held = $o { m += held.len }",
            "for (_, one) in jobs { if let note = one.note.1 { m += note.bytes().len } }",
            "m += length($o, $o)",
            "k = paths($k, $d, &m) % 1000",
            "zs = zs * $z - $a",
            "points = -points / $d + $a",
            "tokens[$i] = if $c { Token.Items($v, text) } else { Token.Pair($n % 9, $c) }",
            "tokens[$i] = tokens[$i]",
            "if let Token.Items(items, \"b\") = tokens[$i] { $a = items; tokens[$i] = Token.Number($f) }",
            "for p in 0..$d, q in p..3 { if $c { break }; m += p * q }",
            "if $c { let old = $a; $a[$i] = $f; y = old[$i] }",
            "if $c { let row = rows[$i]; rows[$i][$i] = $f; y = row[$i] }",
        ];
        const BRANCHES: &[&str] = &["if $c {\n$s\n}", "if $c {\n$s\n} else {\n$s\n}"];
        match self.rng.u32(..10) {
            _ if self.is_plain => self.one_of(PLAIN, 3),
            roll if depth > 0
                && self.counters.len() < 3
                && (roll < 2 || self.counters.is_empty() && roll < 8) =>
            {
                self.repetition(depth)
            }
            2 if depth > 0 => self.one_of(BRANCHES, depth),
            3 if !self.counters.is_empty() => self.one_of(&["if $c { break }", "if $c { continue }"], 2),
            4..=6 => self.one_of(PLAIN, 3),
            _ => self.one_of(OTHER, 3),
        }
    }

    fn body(&mut self, depth: u32) -> String {
        (0..self.rng.usize(1..4)).map(|_| self.statement(depth)).collect::<Vec<_>>().join("\n")
    }

    fn repetition(&mut self, depth: u32) -> String {
        let name = format!("i{}", self.counters.len());
        let end = format!("n - {}", if self.is_reckless() { 0 } else { MARGIN });
        let start =
            self.counters.last().filter(|_| self.rng.u32(..4) == 0).cloned().unwrap_or(MARGIN.to_string());
        let head = match self.rng.u32(..10) {
            0 => format!("for {name} in ({start}..{end}).reversed() {{"),
            1 => format!("for {name} in ({start}..{end}).by(1 + m % 3) {{"),
            2 => format!("for {name} in [{MARGIN} + each % 2 for each in ks] {{"),
            3 => format!("var {name} = {start} - 1\nwhile {name} + 1 < {end} {{\n{name} += 1"),
            _ => format!("for {name} in {start}..{end} {{"),
        };
        self.counters.push(name);
        self.is_plain = self.rng.u32(..3) == 0;
        let body = self.body(depth - 1);
        self.is_plain = false;
        self.counters.pop();
        format!("{head}\n{body}\n}}")
    }

    fn index(&mut self) -> String {
        let Some(innermost) = self.counters.last().cloned() else { return self.rng.usize(..8).to_string() };
        let counter =
            if self.rng.u32(..4) == 0 { self.rng.choice(&self.counters).unwrap().clone() } else { innermost };
        match self.rng.u32(..12) {
            _ if self.is_reckless() => {
                self.one_of(&[&format!("2 * {counter}"), &format!("{counter} - 5"), "k"], 0)
            }
            0 => format!("n - 1 - {counter}"),
            1 => format!("{counter} // 2"),
            2 if !self.is_plain => format!("ks[{counter}]"),
            3 => self.rng.usize(..8).to_string(),
            4..=7 => format!("{counter} + {}", self.rng.i64(-MARGIN..=MARGIN)),
            _ => counter,
        }
    }

    fn float(&mut self, depth: u32) -> String {
        const LEAVES: &[&str] =
            &["$a[$i]", "$a[$i]", "$g[$i, $i]", "cells[$i].x", "x", "y", "0.$d", "float($i)"];
        const PLAIN: &[&str] =
            &["($f + $f)", "($f - $f)", "($f * 0.$d)", "($f / $d)", "sqrt(abs($f))", "min($f, $f)", "(-$f)"];
        const OTHER: &[&str] = &[
            "rows[$i][$i]",
            "blend($f, $f)",
            "points.sum().y",
            "(match tokens[$i] { Token.Items(items, _) => items[$i], Token.Number(w) if $c => w, _ => $f })",
            "sin($f)",
            "($z).re",
            "abs($z)",
            "float($n)",
            "(if $c { $f } else { $f })",
            "(spare ?? $a)[$i]",
            "($v).sum()",
            "halves(fn(w: float) { w * y - $a[$i] }, $f, $d)",
            "twice(fn(w: float) { w * 0.5 + $a[$i] }, $f)",
        ];
        // NaNs of both signs, and infinities, which make more of them.
        const UNDEFINED: &[&str] =
            &["sqrt(-1 - abs($f))", "abs(0 * $f / 0)", "max($f, x * 0 / 0)", "($f / 0)"];
        match self.rng.u32(..4) {
            _ if self.has_nans && self.rng.u32(..30) == 0 => self.one_of(UNDEFINED, depth),
            _ if depth == 0 => self.one_of(LEAVES, 0),
            0 if !self.is_plain => self.one_of(OTHER, depth),
            _ => self.one_of(PLAIN, depth),
        }
    }

    fn complex(&mut self, depth: u32) -> String {
        const LEAVES: &[&str] = &["zs[$i]", "zs[$i]", "z", "complex($f, $f)"];
        const OTHER: &[&str] =
            &["($z + $z)", "($z * $z * 0.0$d)", "($z / complex($d, $f))", "($z).conj()", "(-$z)"];
        self.one_of(if depth == 0 { LEAVES } else { OTHER }, depth)
    }

    /// A `float[]?`, often from inside another optional.
    fn optional(&mut self, depth: u32) -> String {
        const ALL: &[&str] =
            &["spare", "job.data", "job.data", "(maybe ?? job).data", "(nested ?? spare)", "jobs[0].data"];
        self.one_of(ALL, depth)
    }

    fn int(&mut self, depth: u32) -> String {
        const LEAVES: &[&str] =
            &["$k[$i]", "k", "m", "$d", "(-$d)", "($i)", "cells[$i].tags.len", "int(bytes[$i])"];
        const SAFE: &[&str] = &[
            "($n + $n)",
            "($n - $n)",
            "($n * $n)",
            "($n // $d)",
            "($n // -$d)",
            "($n % $d)",
            "($n % -$d)",
            "($n & $n)",
            "($n ^ $n)",
            "($n >> $d)",
            "($n << $d)",
            "max($n, $n)",
            "abs($n)",
            "(first_above($k, $n) ?? $n)",
            "(wrapping_mul($n, 4611686018427387905) >> 58)",
        ];
        const RECKLESS: &[&str] = &[
            "($n * 922337203685477580)",
            "(9223372036854775800 + $n)",
            "($n // $n)",
            "(1 << $n)",
            "int(i32($n * 200000000))",
            "($n ** $n)",
        ];
        match depth {
            0 => self.one_of(LEAVES, 0),
            _ if self.is_reckless() => self.one_of(RECKLESS, depth),
            _ => self.one_of(SAFE, depth),
        }
    }

    fn vector(&mut self, depth: u32) -> String {
        const LEAVES: &[&str] =
            &["$a", "$a", "rows[$i]", "$g[$i, ..]", "$g[.., $i]", "$a[(0..n).reversed()]"];
        const OTHER: &[&str] = &[
            "($v + $v)",
            "($v * $f)",
            "($v - $k)",
            "doubled($v)",
            "($v)[ks]",
            "($v @ $g * 0.001)",
            "pick($c, $v, $v)",
            "[w + $f for w in $v]",
            "$a",
        ];
        self.one_of(if depth == 0 { LEAVES } else { OTHER }, depth)
    }

    fn condition(&mut self, depth: u32) -> String {
        const LEAVES: &[&str] = &["$f < $f", "$n <= $n", "$n % 3 == 0", "$i > $d", "spare == none"];
        const OTHER: &[&str] = &["$c", "($c and $c)", "($c or $c)", "(not ($c))", "$n != $n"];
        self.one_of(if depth == 0 { LEAVES } else { OTHER }, depth)
    }
}
