//! Each rank's stream of random numbers: xoshiro256++, so that no dependency's new version can change it.

use spmd_abi::{ErrorCode, Primitive};
use spmd_value::{Error, Range, Result, scramble};

use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![random, random_int, seed_random];

fn random(rank: &Rank) -> f64 {
    (next(rank) >> 11) as f64 / (1u64 << 53) as f64
}

fn random_int(rank: &Rank, range: Range) -> Result<i64> {
    let count = range.len();
    if count == 0 {
        return Err(Error::new(
            ErrorCode::InvalidArgument,
            format!("cannot draw from the empty range {range}"),
        )
        .with_help("`a..b` leaves out `b`, and `a..=b` includes it"));
    }
    // Lemire's method: the upper half of the product is uniform once a few lower halves are rejected.
    loop {
        let product = u128::from(next(rank)) * u128::from(count);
        if product as u64 >= count || product as u64 >= count.wrapping_neg() % count {
            return Ok(range.start.wrapping_add(range.step.wrapping_mul((product >> 64) as i64)));
        }
    }
}

fn seed_random(rank: &Rank, seed: i64) {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    // The first two words determine both inputs, so no two pairs of seed and rank share a state.
    let mut word = 0;
    rank.random.set([seed as u64, rank.index() as u64, 1, 2].map(|input| {
        word = scramble((word ^ input).wrapping_add(GOLDEN));
        word
    }));
}

#[inline]
fn next(rank: &Rank) -> u64 {
    if rank.random.get() == [0; 4] {
        seed_random(rank, 0);
    }
    let [a, b, c, d] = rank.random.get();
    rank.random.set([a ^ b ^ d, a ^ b ^ c, a ^ c ^ (b << 17), (b ^ d).rotate_left(45)]);
    a.wrapping_add(d).rotate_left(23).wrapping_add(a)
}
