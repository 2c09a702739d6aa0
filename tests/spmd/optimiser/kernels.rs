//! Makes programs from a seed whose loops the vectoriser can take: with branches, inner loops, small integers, structs
//! and reductions. In half of them, now and then an index or a sum goes wrong in the middle of a loop.

use fastrand::Rng;

const PREAMBLE: &str = "
struct Body { x: float, y: float, k: int }
struct Pixel { r: u8, g: u8, w: i32, s: f32 }

fn limited(a: float, b: float) -> float { if a * b <= 0 { 0.0 } else if abs(a) < abs(b) { a } else { b } }
fn steps(from: int) -> int {
    var (at, count) = (from & 63, 0)
    while at > 1 {
        if count > 20 { return -1 }
        at = if at % 2 == 0 { at // 2 } else { 3 * at + 1 }
        count += 1
    }
    count
}

var a = [sin(1.7 * i) * 3 for i in 0..n]
var b = [1 / (i + 1) - 0.1 for i in 0..n]
var c = zeros(n)
var ks = [i * i % n for i in 0..n]
var ms = [(i * 7919) % 201 - 100 for i in 0..n]
var p = [u8(i * 37 % 256) for i in 0..n]
var q = [u8(i * i % 3) for i in 0..n]
var v = [i32(i * 7919 % 2001 - 1000) for i in 0..n]
var w = fill(i32(3), n)
var s = f32(a)
var t = f32(b)
var flags = [i % 3 == 1 for i in 0..n]
var g = [0.25 * i - 0.125 * j for i in 0..n, j in 0..n]
var h = zeros(n, n)
var board = [u8((i * j + i) % 2) for i in 0..n, j in 0..n]
var bodies = [Body(0.5 * i, 1 - i, i % 5) for i in 0..n]
var pixels = [Pixel(p[i], q[i], v[i], s[i]) for i in 0..n]
var zs = [complex(0.25 * i, 1 - i) for i in 0..n]
var rows = fill(b, n)
var found: int[] = []
var xs = [Word(i * 7919 % 128) << (i * 5 % BITS) ^ Word(i % 7) for i in 0..n]
var ys = [~Word(i * 37 % 101) >> (i % BITS) for i in 0..n]
var pairs = [(xs[i], u8(1), ys[i]) for i in 0..n]
var (word, total) = (Word(1), Word(0))
var (x, y, k, m, z) = (0.5, -1.25, 3, 0, complex(1, -0.5))
var (single, small, byte, seen) = (f32(1), i32(0), u8(0), false)
";

const SUMMARY: &str = "print(x, y, k, m, z, single, small, byte, seen, hash(found))
print(hash(a), hash(b), hash(c), hash(ks), hash(ms), hash(p), hash(q), hash(v), hash(w), hash(s), hash(t))
print(hash(flags), hash(g), hash(h), hash(board), hash(bodies), hash(pixels), hash(zs), hash(rows))
print(word, total, hash(xs), hash(ys), hash(pairs))";

/// The statements of a loop, by the kinds of value that it keeps to.
const FLOATS: &[&str] = &[
    "$a[$i] = $f",
    "$a[$i] += $f",
    "$g[$i, $i] = $f",
    "$g[$i, $i] -= $f",
    "x += $f",
    "y = $f",
    "y = max(y, $f)",
    "x = min($f, x)",
    "bodies[$i].x += $f",
    "bodies[$i] = Body($f, $f, 1)",
    "zs[$i] = $z",
    "z += $z",
    "rows[$i][$i] = $f",
    "if $f > y { y = $f; k = $i }",
    "(x, y) = (y, $f)",
    "rows[$i][$i] -= $f",
    "a[$i] += $f; a[$i] -= $f",
    "bodies[$i].x = $f; bodies[$i].y = $f",
];
const INTS: &[&str] = &[
    "ms[$i] = $n % 1000",
    "ks[$i] = $n % n",
    "m += $n",
    "m -= $n",
    "m ^= $n",
    "k = max(k, $n % 500)",
    "k = min(k, $n % 9)",
    "k = $n % 100",
    "m += 1",
    "found = [each + $d for each in ms if each % $d != 1]",
    "found = [int(each) for each in [cell for cell in v if cell > $d]]",
    "ms[$i] = min(min(ms[$i] + 1, $n), ms[$i]) % 1000",
    "bodies[$i].k = $n % 7",
    "ms[ks[$i]] += 1",
    "flags[$i] = $c",
    "seen = seen or $c",
    "if $c { found.push($i) }",
];
const BYTES: &[&str] = &[
    "$p[$i] = $b",
    "board[$i, $i] = $b & 1",
    "m += int($b)",
    "byte = max(byte, $b)",
    "byte ^= $b",
    "pixels[$i].r = $b",
    "byte = wrapping_add(byte, $b)",
    "flags[$i] = $b > $b",
    "if $b == $b { m += 1 }",
];
const SINGLES: &[&str] = &[
    "$s[$i] = $e",
    "$w[$i] = $h % 3000",
    "single += $e",
    "single = max(single, $e)",
    "small += $h % 100",
    "small = min(small, $h)",
    "m += int($h)",
    "pixels[$i].s = $e",
    "pixels[$i].w = $h % 99",
];

/// On the type `Word`, which each program chooses from these.
const WORDS: &[&str] = &[
    "$y[$i] = $x",
    "$y[$i] = $x",
    "word = max(word, $x)",
    "word = min(word, $x)",
    "word ^= $x",
    "word = wrapping_add(word, $x)",
    "total += $x & $x & 1 & Word($i % 64 == 0)",
    "m += int($x >> (BITS // 2))",
    "pairs[$i].2 = $x",
    "c[$i] = float($x)",
    "t[$i] = f32($x)",
    "flags[$i] = $x < $x",
    "m += ms[$x & 7]",
];
const WORD_TYPES: [&str; 5] = ["i8", "i16", "u16", "u32", "u64"];

struct Generator {
    rng: Rng,
    counters: Vec<String>,
    /// The letters of the kinds and the names of the variables in scope.
    locals: Vec<(u8, String)>,
    names: usize,
    is_large: bool,
    /// Where the arrays are large, whether the second loop of the nest at hand is the long one.
    inner_is_long: bool,
    /// Whether the loop at hand goes along the whole axis, with indexes that wrap around.
    is_periodic: bool,
    statements: Vec<&'static str>,
    /// One in this many choices is reckless.
    caution: u32,
}

pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let is_large = rng.bool();
    let size = if is_large { rng.usize(60..290) } else { rng.usize(10..50) };
    let size = format!("let n = {size}{}", if rng.u32(..4) > 0 { " + args.len" } else { "" });
    let caution = if rng.bool() { 120 } else { u32::MAX };
    let mut generator = Generator {
        rng,
        counters: Vec::new(),
        locals: Vec::new(),
        names: 0,
        is_large,
        inner_is_long: false,
        is_periodic: false,
        statements: Vec::new(),
        caution,
    };
    let nests: Vec<String> = (0..8).map(|_| format!("{}\n{SUMMARY}", generator.nest())).collect();
    let word = WORD_TYPES[seed as usize % WORD_TYPES.len()];
    format!("{size}{PREAMBLE}{}\n", nests.join("\n")).replace("Word", word).replace("BITS", &word[1..])
}

impl Generator {
    /// Fills each `$letter` of one of the templates.
    fn one_of(&mut self, templates: &[&str], depth: u32) -> String {
        let mut pieces = templates[self.rng.usize(..templates.len())].split('$');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            text += &match piece.as_bytes()[0] {
                b'a' => self.one_of(&["a", "b", "c"], 0),
                b'g' => self.one_of(&["g", "h"], 0),
                b'p' => self.one_of(&["p", "q"], 0),
                b's' => self.one_of(&["s", "t"], 0),
                b'w' => self.one_of(&["v", "w"], 0),
                b'y' => self.one_of(&["xs", "ys"], 0),
                b'd' => self.rng.i64(1..8).to_string(),
                b'i' => self.index(),
                kind => self.value(kind, depth.saturating_sub(1)),
            };
            text += &piece[1..];
        }
        text
    }

    fn is_reckless(&mut self) -> bool {
        self.rng.u32(..self.caution) == 0
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("l{}", self.names)
    }

    fn nest(&mut self) -> String {
        let kinds: [&[&[&str]]; 9] = [
            &[FLOATS],
            &[FLOATS],
            &[INTS],
            &[BYTES],
            &[SINGLES],
            &[WORDS],
            &[WORDS],
            &[FLOATS, INTS],
            &[FLOATS, INTS, BYTES, SINGLES],
        ];
        self.statements = self.rng.choice(kinds).unwrap().concat();
        self.is_periodic = self.rng.u32(..8) == 0;
        if self.is_periodic {
            return self.periodic();
        }
        if self.rng.u32(..10) == 0 {
            return self.row_updates();
        }
        let is_double = self.rng.u32(..3) == 0;
        self.inner_is_long = is_double && self.rng.bool();
        if is_double {
            self.counted(|this| this.counted(|this| this.body(2)))
        } else {
            self.counted(|this| this.body(3))
        }
    }

    fn periodic(&mut self) -> String {
        let (name, start) = (self.name(), self.one_of(&["0", "0", "$d", "-$d", "n"], 0));
        self.counters.push(name.clone());
        let body = self.body(1);
        self.counters.pop();
        format!("for {name} in {start}..n {{\n{body}\n}}")
    }

    /// A nest whose outer loop may update the same cells on each iteration.
    fn row_updates(&mut self) -> String {
        let updates = [
            "$a[j] += $g[i, j] * $a[i]",
            "$a[j] = $a[j] * 0.$d + $g[j, i]",
            "$a[j + 1] -= $a[j] * 0.0$d",
            "$g[$d, j] += $g[i, j] / (i + 1)",
            "$s[j] = max($s[j], $s[i] - 1)",
            "bodies[j].x += bodies[j].y * $a[i]; bodies[j].y -= 0.$d",
            "ms[j] ^= ks[i] & j",
        ];
        let body: Vec<String> = (0..self.rng.usize(1..3)).map(|_| self.one_of(&updates, 0)).collect();
        let head = self.one_of(
            &["for i in $d..min(n, 2$d) { for j in 0..n - $d", "for i in 0..n % 13 { for j in $d..n - 1"],
            0,
        );
        format!("{head} {{\n{}\n}} }}", body.join("\n"))
    }

    fn counted(&mut self, body: impl FnOnce(&mut Self) -> String) -> String {
        let name = self.name();
        // A nest that is long in both directions would take seconds with the passes off.
        let is_short = self.is_large && self.counters.is_empty() == self.inner_is_long;
        let end = match self.is_reckless() {
            true => "n",
            false if is_short || self.counters.len() > 1 => "min(n - 3, 21)",
            false => "n - 3",
        };
        let outer = self.counters.last().filter(|_| !self.is_large).cloned().unwrap_or("4".into());
        let by_hand = match self.rng.u32(..16) {
            0 => Some((format!("3\nwhile {name} < {end}"), "+= 1")),
            1 => Some((format!("{outer}\nwhile {name} <= {end} - 1"), "+= 1 + n % 3")),
            2 => Some((format!("{end} - 1\nwhile {name} > 2"), "-= 1")),
            3 => Some((format!("{end} - 1\nwhile {name} >= {outer}"), "-= 2")),
            _ => None,
        };
        let range = match self.rng.u32(..14) {
            0 => format!("(3..{end}).reversed()"),
            1 => format!("(3..{end}).by({})", self.rng.u32(2..6)),
            2 => format!("{outer}..{end}"),
            3 => format!("3..{outer}"),
            4 if !self.counters.is_empty() => format!("{outer}..min({outer} + 5, {end})"),
            _ if self.counters.len() > 1 => format!("3..{}", self.one_of(&["6", "7", "min(n - 3, 13)"], 0)),
            _ => format!("3..{end}"),
        };
        self.counters.push(name.clone());
        let body = body(self);
        self.counters.pop();
        match by_hand.filter(|_| !body.contains("continue")) {
            Some((head, step)) => format!("var {name} = {head} {{\n{body}\n{name} {step}\n}}\nm ^= {name}"),
            None => format!("for {name} in {range} {{\n{body}\n}}"),
        }
    }

    fn body(&mut self, depth: u32) -> String {
        let outer = self.locals.len();
        let lines: Vec<String> = (0..self.rng.usize(1..4)).map(|_| self.statement(depth)).collect();
        self.locals.truncate(outer);
        lines.join("\n")
    }

    fn effect(&mut self) -> String {
        let statements = self.statements.clone();
        self.one_of(&statements, 3)
    }

    fn statement(&mut self, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match self.rng.u32(..if depth == 0 { 8 } else { 17 }) {
            0..=5 => self.effect(),
            6 | 7 => self.local(|this, name, kind| {
                format!("if {} {{ {name} = {} }}", this.value(b'c', 1), this.value(kind, 1))
            }),
            8 | 9 => format!("if {} {{\n{}\n}}", self.value(b'c', 1), self.body(inner)),
            10 => format!(
                "if {} {{\n{}\n}} else {{\n{}\n}}",
                self.value(b'c', 1),
                self.body(inner),
                self.body(inner)
            ),
            11 => self.one_of(
                &[
                    "if $c { continue }",
                    "if $c and $i > n - 9 { break }",
                    "if $c and $i % 61 == 60 { break }",
                ],
                1,
            ),
            12 if self.counters.len() < 3 => self.counted(|this| this.body(inner)),
            13 if self.counters.len() == 1 && self.rng.bool() => self.local(|this, name, kind| {
                let across = this.counters[0].clone();
                let term = if kind == b'f' {
                    format!("{name} += g[{across}, along] * b[again]")
                } else {
                    this.update(name, kind)
                };
                format!("for again in 0..min(n, 5) {{ for along in 2..min(n, 37) {{ {term} }} }}")
            }),
            13 | 14 if self.counters.len() < 3 => self.local(|this, name, kind| {
                this.counted(|this| {
                    let exit = this.one_of(&["", "", "if $c { break }\n", "if $c { continue }\n"], 1);
                    format!("{exit}{}", this.update(name, kind))
                })
            }),
            _ => self.local(|this, name, kind| {
                let (turns, goes_on) = (this.name(), this.value(b'c', 1));
                let exit = this.one_of(&["", "if $c { break }", "if $c { continue }"], 1);
                format!(
                    "var {turns} = 0\nwhile {turns} < 9 and {goes_on} {{\n{turns} += 1\n{exit}\n{}\n}}",
                    this.update(name, kind)
                )
            }),
        }
    }

    /// Declares a variable, changes it, and goes on to a statement that may use it.
    fn local(&mut self, change: impl FnOnce(&mut Self, &str, u8) -> String) -> String {
        let (name, kind) = (self.name(), self.kind());
        let first = self.value(kind, 1);
        self.locals.push((kind, name.clone()));
        format!("var {name} = {first}\n{}\n{}", change(self, &name, kind), self.effect())
    }

    fn update(&mut self, name: &str, kind: u8) -> String {
        let value = self.value(kind, 1);
        match kind {
            b'x' | b'b' => format!("{name} = wrapping_add({name}, {value})"),
            b'n' | b'h' => format!("{name} += {value} % 50"),
            _ => format!("{name} = 0.5 * {name} + {value}"),
        }
    }

    /// A kind of number that the loop's statements use.
    fn kind(&mut self) -> u8 {
        let is_used =
            |kind: &u8| self.statements.iter().any(|each| each.contains(&format!("${}", *kind as char)));
        let used: Vec<u8> = (*b"fnbehx").into_iter().filter(is_used).collect();
        self.rng.choice(used).unwrap()
    }

    fn index(&mut self) -> String {
        let innermost = self.counters.last().unwrap().clone();
        let counter =
            if self.rng.u32(..3) == 0 { self.rng.choice(&self.counters).unwrap().clone() } else { innermost };
        match self.rng.u32(..24) {
            _ if self.is_reckless() => {
                self.one_of(&[&format!("2 * {counter}"), &format!("{counter} - 5"), "k"], 0)
            }
            _ if self.is_periodic => {
                let index = self.one_of(&["", " + 1", " - 1", " + n - 1", " - $d", " + k"], 0);
                format!("({counter}{index}) % n")
            }
            0 => format!("n - 1 - {counter}"),
            1 => format!("{counter} // 2"),
            2 => format!("ks[{counter}]"),
            3 => self.rng.usize(..8).to_string(),
            4 => format!("({counter} + 5) % n"),
            5..=7 => format!("{counter} + {}", self.rng.i64(-3..=3)),
            8 | 9 => format!("{counter} - 1"),
            _ => counter,
        }
    }

    fn value(&mut self, kind: u8, depth: u32) -> String {
        let (leaves, safe, reckless): (&[&str], &[&str], &[&str]) = match kind {
            b'f' => (
                &[
                    "$a[$i]",
                    "$a[$i]",
                    "$a[$i]",
                    "$g[$i, $i]",
                    "bodies[$i].x",
                    "bodies[$i].y",
                    "0.$d",
                    "float($i)",
                    "rows[$i][$i]",
                    "y",
                ],
                &[
                    "($f + $f)",
                    "($f - $f)",
                    "($f * $f)",
                    "($f * 0.$d)",
                    "($f / $d)",
                    "sqrt(abs($f))",
                    "min($f, $f)",
                    "(-$f)",
                    "(if $c { $f } else { $f })",
                    "limited($f, $f)",
                    "floor($f)",
                    "round($f)",
                    "exp(-abs($f))",
                    "sin($f)",
                    "cos($f)",
                    "log(1 + abs($f))",
                    "(abs($f) ** 0.$d)",
                    "float($n)",
                    "float($e)",
                    "($z).im",
                ],
                &["sqrt($f)", "log($f)", "($f / 0)", "exp($f * 300)", "($f ** $f)", "sin($f * 1e9)"],
            ),
            b'e' => (
                &["$s[$i]", "$s[$i]", "pixels[$i].s", "f32(0.$d)"],
                &[
                    "($e + $e)",
                    "($e - $e)",
                    "($e * $e)",
                    "($e / $d)",
                    "max($e, $e)",
                    "sqrt(abs($e))",
                    "f32($h)",
                    "f32($b)",
                    "(if $c { $e } else { $e })",
                    "ceil($e)",
                    "f32($f)",
                    "exp(-abs($e))",
                    "sin($e)",
                    "cos($e)",
                    "log(1 + abs($e))",
                ],
                &["sqrt($e)", "($e / 0)"],
            ),
            b'n' => (
                &["ks[$i]", "ms[$i]", "ms[$i]", "bodies[$i].k", "$d", "(-$d)", "($i)", "int($p[$i])", "k"],
                &[
                    "($n + $n)",
                    "($n - $n)",
                    "($n * $n)",
                    "($n // $d)",
                    "($n // -$d)",
                    "($n % $d)",
                    "($n % n)",
                    "($n & $n)",
                    "($n | $n)",
                    "($n >> $d)",
                    "($n << $d)",
                    "($n >> ($n & 7))",
                    "max($n, $n)",
                    "abs($n)",
                    "steps($n)",
                    "(if $c { $n } else { $n })",
                    "(wrapping_mul($n, 4611686018427387905) >> 58)",
                    "int(9 * sin($f))",
                    "int($h)",
                ],
                &[
                    "($n * 92233720368547758)",
                    "(9223372036854775750 + $n)",
                    "($n // $n)",
                    "(1 << $n)",
                    "int($f * 1e18)",
                ],
            ),
            b'h' => (
                &["$w[$i]", "$w[$i]", "pixels[$i].w", "i32($d)", "i32($p[$i])"],
                &[
                    "($h + $h)",
                    "($h - $h)",
                    "($h * $d)",
                    "($h // $d)",
                    "($h % $d)",
                    "($h ^ $h)",
                    "($h >> $d)",
                    "abs($h)",
                    "min($h, $h)",
                    "(if $c { $h } else { $h })",
                    "(wrapping_mul($h, 1103515245) >> 20)",
                    "i32(min($e, 9) * 0)",
                ],
                &["($h * 2500000)", "(2147483000 + $h)", "i32($n * 20000000)", "i32($e * 1e9)"],
            ),
            b'b' => (
                &["$p[$i]", "$p[$i]", "board[$i, $i]", "pixels[$i].g", "u8($d)"],
                &[
                    "($b // 2 + $b // 2)",
                    "($b & $b)",
                    "($b ^ $b)",
                    "($b >> $d)",
                    "($b << $d)",
                    "($b % $d)",
                    "min($b, $b)",
                    "wrapping_add($b, $b)",
                    "wrapping_mul($b, $b)",
                    "(255 - $b)",
                    "(if $c { $b } else { $b })",
                    "u8((int($b) + 2 * int($b) + int($b)) // 4)",
                    "u8(abs(int($b) - int($b)))",
                    "u8((int($b) * $d$d - 3 * int($b)) // $d$d % 256)",
                    "u8((int($b) - int($b) * 100) % 1$d$d)",
                    "u8(min(255, int($b) * $d))",
                    "(board[$i, $i] + board[$i, $i])",
                ],
                &["($b + $b)", "($b - $b)", "($b * $b)", "u8($n)"],
            ),
            b'x' => (
                &["$y[$i]", "$y[$i]", "pairs[$i].0", "Word($d)"],
                &[
                    "(($x >> 1) + ($x >> 1))",
                    "(($x & 7) * ($x >> 3))",
                    "($x | $x)",
                    "($x ^ $x)",
                    "(~$x)",
                    "($x >> $d)",
                    "($x << ($n & 7))",
                    "($x // $d)",
                    "($x % $d)",
                    "($x % ($x | 1))",
                    "min($x, $x)",
                    "max($x, $x)",
                    "wrapping_add($x, $x)",
                    "wrapping_mul($x, $x)",
                    "(if $c { $x } else { $x })",
                    "Word(float($x) / 3)",
                    "Word(f32($x) / 2)",
                    "Word($b >> 1)",
                ],
                &[
                    "($x + $x)",
                    "($x - $x)",
                    "($x * $x)",
                    "abs($x)",
                    "Word($n)",
                    "Word(float($x) * 2)",
                    "Word(int($x))",
                ],
            ),
            b'z' => (
                &["zs[$i]", "zs[$i]", "complex($f, $f)"],
                &["($z + $z)", "($z * $z * 0.0$d)", "($z / complex($d, $f))", "($z).conj()"],
                &["($z / $z)"],
            ),
            b'c' => return self.condition(depth),
            other => panic!("no rule for ${}", other as char),
        };
        let locals: Vec<&String> =
            self.locals.iter().filter(|local| local.0 == kind).map(|local| &local.1).collect();
        match self.rng.choice(locals).cloned() {
            Some(local) if self.rng.u32(..3) == 0 => local,
            _ if depth == 0 || self.rng.u32(..5) == 0 => self.one_of(leaves, 0),
            _ if self.is_reckless() => self.one_of(reckless, depth),
            _ => self.one_of(safe, depth),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        if depth > 0 && self.rng.u32(..3) == 0 {
            return self
                .one_of(&["($c and $c)", "($c or $c)", "(not $c)", "flags[$i]", "($i % $d == 0)"], depth);
        }
        let (kind, comparison) = (self.kind(), self.one_of(&["<", "<=", ">", ">=", "!=", "=="], 0));
        format!("({} {comparison} {})", self.value(kind, depth), self.value(kind, 0))
    }
}
