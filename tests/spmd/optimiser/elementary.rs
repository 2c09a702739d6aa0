//! The library's elementary functions, against those of the C library.

use crate::harness::spmd;

const PROGRAM: &str = "
let special = [0.0, -0.0, 1.0, -1.0, 2.0, -3.0, 0.5, 1e-310, 5e-324, 1e300, -1e300, 709.7, -745.1, PI, INF, -INF, INF - INF]
fn draw(scale: float) -> float[] { [(2 * random() - 1) * scale for _ in 0..300] }
var (xs, ys) = (zeros(0), zeros(0))
for x in special { for y in special { xs.push(x); ys.push(y) } }
for (x_scale, y_scale) in [(1e-3, 100.0), (2.0, 2000.0), (10.0, 5.0), (750.0, 1.0), (1e6, 50.0), (2e9, 30.0)] {
    for x in draw(x_scale) { xs.push(x) }
    for y in draw(y_scale) { ys.push(if random() < 0.3 { round(y) } else { y }) }
}
let results = [exp(xs), log(xs), log(abs(xs)), sin(xs), cos(xs), xs ** ys, abs(xs) ** ys]
for i in 0..xs.len { print(xs[i], ys[i], [result[i] for result in results].join(\" \")) }
";

#[test]
fn each_is_within_one_unit_in_the_last_place_and_has_the_same_bits_on_every_target() {
    let plain = spmd(&["run", "-n", "1", "--no-optimise"], PROGRAM);
    assert_eq!(plain.status, 0, "{}", plain.stderr);
    // MinGW's own functions are further off than that.
    for line in plain.stdout.lines().filter(|_| cfg!(unix)) {
        let numbers: Vec<f64> = line.split(' ').map(|number| number.parse().unwrap()).collect();
        let (x, y) = (numbers[0], numbers[1]);
        let wanted = [x.exp(), x.ln(), x.abs().ln(), x.sin(), x.cos(), x.powf(y), x.abs().powf(y)];
        for (ours, theirs) in numbers[2..].iter().zip(wanted) {
            let is_near = ours.to_bits().abs_diff(theirs.to_bits()) <= 1;
            assert!(is_near || (ours.is_nan() && theirs.is_nan()), "{line}: {ours:e} for {theirs:e}");
        }
    }
    for target in super::targets() {
        assert!(spmd(&["run", "-n", "1", "--target", target], PROGRAM).stdout == plain.stdout, "{target}");
    }
}

#[test]
fn powers_that_a_float_can_hold_are_exact() {
    let program = "for base in -20..=20 { for n in 0..=12 { assert(float(base) ** float(n) == base ** n) } }
        for n in 1..2000 { assert(float(n * n) ** 0.5 == n and 2.0 ** float(-n // 2) * 2.0 ** float(-(-n // 2)) == 1) }";
    let outcome = spmd(&["run", "-n", "1"], program);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
}

#[test]
fn each_for_f32s_is_within_one_unit_of_that_for_floats_and_has_the_same_bits_on_every_target() {
    let program = "
fn is_near(ours: f32, exact: float) -> bool {
    let unit = max(2.0 ** (floor(log2(abs(exact))) - 23), 2.0 ** -149.0)
    abs(float(ours) - exact) < unit or float(ours) == exact or (is_nan(ours) and is_nan(exact)) or (ours > 3e38 and exact > 3.4e38)
}
var wide = [0.0, -0.0, 1.0, -1.0, 1e-40, 3e38, 88.7, 88.8, -103.9, -104.1, PI, 99999.0, 1e5, INF, -INF, INF - INF]
for scale in [1e-3, 2.0, 10.0, 100.0, 1e5, 1e9] { wide.extend([(2 * random() - 1) * scale for _ in 0..400]) }
let xs = f32(wide)
wide = float(xs)
for (ours, exact) in [(exp(xs), exp(wide)), (log(xs), log(wide)), (sin(xs), sin(wide)), (cos(xs), cos(wide))] {
    for i in 0..xs.len { assert(is_near(ours[i], exact[i]), \"{ours[i]} for {exact[i]}, at {xs[i]}\") }
    print(hash(ours))
}
let ordinary = xs[16..1616]
print(hash(exp(ordinary) + log(abs(ordinary)) * sin(ordinary)), hash(float(cos(ordinary)) + float(exp(ordinary))))";
    assert_eq!(super::status_on_every_target(program, &super::targets(), "f32"), 0);
}
