//! What `spmd check --explain-loops` says of common loops. A change here is a cliff in speed.

use crate::harness::spmd;

const PREAMBLE: &str = "struct Body { x: float, y: float, mass: float }
let n = args.len
var (a, b, g, h) = (zeros(n), zeros(n), zeros(n, n), zeros(n, n))
var (ks, bytes, singles) = (fill(0, n), fill(u8(0), n), fill(f32(0), n))
var (bodies, zs, words) = (fill(Body(0, 0, 1), n), fill(complex(0, 0), n), fill(\"\", n))
var (x, k, rows) = (0.0, 0, fill(a, n))
";

const NO: &str = "not vectorised";
const YES: &str = "vectorised";
const INSIDE: &str = "runs in the lanes";

/// Each line, and part of the verdict on each of its loops.
const TABLE: &[(&str, &[&str])] = &[
    ("for i in 0..n { a[i] += 2 * b[i] }", &["32 iterations at a time, in 64-bit lanes"]),
    ("for i in 0..n { singles[i] = sqrt(singles[i]) }", &["in 32-bit lanes"]),
    ("for i in 0..n { singles[i] = exp(singles[i]) * sin(log(singles[i])) }", &["in 32-bit lanes"]),
    ("for i in 1..n { bytes[i - 1] = (bytes[i] & 15) + 3 }", &["in 8-bit lanes"]),
    ("for c in bytes { if c == 10 { k += 1 } }", &["in 8-bit lanes"]),
    ("for i in 0..n { if b[i] > 0 { a[i] = 1 / b[i] } }", &["with masks"]),
    ("for i in 0..n { a[i] = exp(b[i]) * sin(b[i]) + log(b[i]) ** 1.5 }", &[YES]),
    ("for i in 0..n { k += ks[i] * ks[i] }", &[YES]),
    ("for i in 0..n { x = max(x, abs(a[i] - b[i])) }", &[YES]),
    ("for i in 0..n { x += sin(a[i]) }", &["then done in order"]),
    ("for i in 0..n { bodies[i].x += bodies[i].y / bodies[i].mass }", &[YES]),
    ("for i in 0..n { zs[i] = zs[i] * zs[i] + 1 }", &[YES]),
    ("for i in (1..n - 1).by(2) { a[i] = (a[i - 1] + a[i + 1]) / b[i] }", &[YES]),
    ("for i in 0..n { assert(a[i] >= 0); b[i] = sqrt(a[i]) }", &[YES]),
    ("for i in 0..n { while a[i] > 1 { k += 1; break } }", &[YES, ""]),
    ("for i in 0..n { var y = a[i]; while y > 1 { y /= 3 }; b[i] = y }", &["with masks", INSIDE]),
    (
        "for i in 1..n { for j in 1..n { h[i, j] = g[i - 1, j] + g[i, j - 1] } }",
        &["a loop inside it gains more", YES],
    ),
    ("for j in 0..n { var sum = 0.0; for i in 0..n { sum += g[i, j] * a[i] }; b[j] = sum }", &[YES, INSIDE]),
    ("for i in 0..n { for d in 0..3 { a[i] += d * b[i] } }", &[YES, "unrolled"]),
    (
        "for i in 0..n { var least = INF; for c in 0..n { var far = 0.0; for d in 0..n { far += abs(g[i, d] - h[c, d]) }; least = min(least, far) }; a[i] = least }",
        &[YES, INSIDE, INSIDE],
    ),
    ("for j in 0..n { rows[k][j] -= rows[n - 1][j] }", &[YES]),
    ("for i in 0..n { if a[i] > 1 { x += sqrt(a[i]) / b[i] } }", &["then done in order"]),
    ("for i in 0..n { a[i] = b[(i - 1) % n] + b[(i + 1) % n] }", &[YES]),
    ("for i in 1..n { bytes[i - 1] = u8((int(bytes[i]) + 7) // 3) }", &["in 16-bit lanes"]),
    ("for i in 0..n { for j in 0..n { a[j] += b[i] * g[i, j] } }", &["unrolled and jammed", YES]),
    ("for i in 1..n { a[i] = 0.5 * a[i - 1] + 1 }", &[NO]),
    ("for i in 0..n { x = x * a[i] + 1 }", &["needs a value from the one before"]),
    ("for i in 0..n { a[ks[i]] += 1 }", &[NO]),
    ("for i in 0..n { print(a[i]) }", &["it calls a function"]),
    ("for i in 0..n { k += [i, i, k].sorted()[1] }", &[NO]),
    ("while k < n and a[k] >= 0 { k += 1 }", &[YES]),
    ("a = [each for each in b if each > x]", &[YES]),
    ("while x < n { x += 1.5 }", &["not known when it starts"]),
    ("if size < 0 { for i in 0..n { a[i] = 0 } }", &["never runs"]),
];

#[test]
fn loops_get_their_verdicts() {
    let lines: Vec<&str> = TABLE.iter().map(|row| row.0).collect();
    let source = format!(
        "{PREAMBLE}{}\nprint(a, b, g, h, ks, bytes, singles, bodies, zs, words, x, k, rows)",
        lines.join("\n")
    );
    let outcome = spmd(&["check", "--explain-loops", "-n", "2", "--target", "avx512"], &source);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let mut wrong = Vec::new();
    for (number, (line, wanted)) in (PREAMBLE.lines().count() + 1..).zip(TABLE) {
        let place = format!(".spmd:{number}:");
        let said = outcome.stdout.lines().filter(|said| said.contains(&place));
        let verdicts: Vec<&str> = said.map(|said| said.split_once(": ").unwrap().1).collect();
        let fits = |(verdict, &part): (&&str, &&str)| {
            if part == YES { verdict.starts_with(YES) } else { verdict.contains(part) }
        };
        if verdicts.len() != wanted.len() || !verdicts.iter().zip(*wanted).all(fits) {
            wrong.push((line, verdicts));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
