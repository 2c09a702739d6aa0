//! The rare cases of the library's elementary functions and random numbers.

use spmd_abi::{ErrorCode, Primitive};
use spmd_value::{Error, Range, Result};

use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![rare_log, rare_sin, rare_cos, rare_power, pick, seed_random];

fn rare_log(_: &Rank, x: f64) -> f64 {
    libm::log(x)
}

fn rare_sin(_: &Rank, x: f64) -> f64 {
    libm::sin(x)
}

fn rare_cos(_: &Rank, x: f64) -> f64 {
    libm::cos(x)
}

fn rare_power(_: &Rank, x: f64, y: f64) -> f64 {
    libm::pow(x, y)
}

/// Lemire's method: the upper half of the product is uniform once a few lower halves are rejected.
fn pick(_: &Rank, range: Range, bits: i64) -> Result<Option<i64>> {
    let count = range.len();
    if count == 0 {
        return Err(Error::new(
            ErrorCode::InvalidArgument,
            format!("cannot draw from the empty range {range}"),
        )
        .with_help("`a..b` leaves out `b`, and `a..=b` includes it"));
    }
    let product = u128::from(bits as u64) * u128::from(count);
    let is_fair = product as u64 >= count.wrapping_neg() % count;
    Ok(is_fair.then(|| range.start.wrapping_add(range.step.wrapping_mul((product >> 64) as i64))))
}

fn seed_random(rank: &Rank, seed: i64) {
    rank.seed_random(seed);
}
