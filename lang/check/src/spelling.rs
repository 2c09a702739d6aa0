//! Guesses which name was meant by one that is not defined.

use itertools::Itertools;
use spmd_syntax::look_alike;

/// Names from mathematics and its libraries, whether spmd has them or not. They lie one letter from each other, and a
/// wrong guess among them compiles and gives other numbers.
const MATHEMATICAL: &str = "\
    sin cos tan cot sec csc asin acos atan acot asec acsc atan2 arcsin arccos arctan arctan2 sinc sincos cosec \
    sinh cosh tanh coth sech csch asinh acosh atanh arcsinh arccosh arctanh sind cosd tand sinpi cospi tanpi cis \
    exp exp2 exp10 expm expm1 expit ldexp frexp log log2 log10 log1p logb logm logit logaddexp pow power \
    sqrt sqr square cbrt isqrt rsqrt sqrtm root hypot erf erfc erfinv gamma lgamma tgamma gammaln digamma beta zeta \
    abs fabs sign signum sgn copysign floor ceil round rint trunc fract frac fix clamp clip mod fmod modf rem fma \
    min max fmin fmax amin amax minimum maximum argmin argmax argsort nanmin nanmax nansum minloc maxloc \
    sum fsum prod linspace absolute cumsum cumprod cummin cummax mean median mode std diff gcd lcm factorial comb perm popcount \
    dot vdot cross inner outer norm det inv pinv trace solve eig eigh svd matmul matvec conj real imag arg angle \
    fft ifft rfft degrees radians pi tau inf nan epsilon isnan isinf isfinite \
    wrappingadd wrappingsub wrappingmul wrappingdiv wrappingneg wrappingpow \
    int uint float complex i8 i16 i32 i64 u8 u16 u32 u64 f16 f32 f64";

/// The candidate that `name` is most likely a misspelling of.
pub(crate) fn nearest<'a>(name: &str, candidates: &[&'a str]) -> Option<&'a str> {
    // Edit distance is quadratic, and nobody types a name this long.
    if name.len() > 200 {
        return None;
    }

    // One edit turns most short names into other short names.
    let mut near = by_distance(name, candidates.iter().copied(), name.chars().count() / 3);
    near.retain(|&(_, candidate)| candidate != name && could_mean(name, candidate));
    let best =
        near.into_iter().min_by_key(|&(edits, candidate)| (edits, strsim::osa_distance(name, candidate)));
    best.map(|(_, candidate)| candidate)
}

/// The candidates that someone who looks up `name` may want, nearest first. `name` is in lower case.
///
/// It is more lenient than [`nearest`], whose guess an editor puts into the program.
pub fn similar<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let (mut near, most) = (by_distance(name, candidates, usize::MAX), name.len().div_ceil(3).min(4));
    near.retain(|(edits, each)| *edits <= most || (name.len() > 2 && each.to_lowercase().contains(name)));
    // A name that is one slip away needs no company from further off.
    let furthest = if let [(1, _), ..] = near[..] { 1 } else { usize::MAX };
    near.into_iter().filter(|(edits, _)| *edits <= furthest).map(|(_, each)| each).collect()
}

/// The candidates within `most` edits of `name` if case is ignored, each with its edits, nearest first.
fn by_distance<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a str>,
    most: usize,
) -> Vec<(usize, &'a str)> {
    let (lower, length) = (name.to_lowercase(), name.chars().count());
    candidates
        .filter(|candidate| candidate.chars().count().abs_diff(length) <= most)
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate))
        .filter(|&(edits, _)| edits <= most)
        .sorted()
        .collect()
}

/// The candidate that looks the same as `name`, and advice that says how the two differ.
pub(crate) fn twin<'a>(name: &str, candidates: &[&'a str]) -> Option<(&'a str, String)> {
    candidates.iter().filter_map(|&candidate| Some((candidate, look_alike(name, candidate)?))).min()
}

pub(crate) fn is_mathematical(name: &str) -> bool {
    let name = plain(name);
    MATHEMATICAL.split(' ').any(|each| each == name)
}

/// Whether two similar names may stand for one thing, as `sinh` and `sin` or `norm1` and `norm2` do not.
fn could_mean(written: &str, candidate: &str) -> bool {
    let digits = |name: &str| name.chars().filter(char::is_ascii_digit).collect::<String>();
    if is_mathematical(written) {
        return plain(written) == plain(candidate);
    }
    if is_mathematical(candidate) {
        return is_slip(&plain(written), &plain(candidate));
    }
    let (ours, theirs) = (digits(written), digits(candidate));
    ours.is_empty() || theirs.is_empty() || ours == theirs
}

/// Whether the names differ only in doubled letters, or in the order of two neighbours.
fn is_slip(written: &str, meant: &str) -> bool {
    let [mut ours, mut theirs] = [written, meant].map(|name| name.chars().collect::<Vec<_>>());
    let is_one_edit = strsim::osa_distance(written, meant) == 1;
    for letters in [&mut ours, &mut theirs] {
        if is_one_edit && written.len() == meant.len() {
            letters.sort_unstable();
        } else {
            letters.dedup_by(|later, earlier| later == earlier && later.is_alphabetic());
        }
    }
    ours == theirs
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace('_', "")
}
