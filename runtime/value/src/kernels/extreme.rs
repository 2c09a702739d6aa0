//! Finds the least or greatest element of an array.

use std::cmp::Ordering;

use spmd_abi::Kind;

use super::operators::Extremes;
use super::vectorised;
use crate::compare::is_nan;
use crate::{Array, order, with_number};

/// The position of the first least element for `Less`, or greatest for `Greater`. Among numbers a NaN is both.
pub fn position_of_extreme(array: &Array, side: Ordering) -> Option<usize> {
    match (&array.element().kind, side) {
        (Kind::Number(number), Ordering::Less) => {
            with_number!(number, N => scan(array.as_slice()?, N::least))
        }
        (Kind::Number(number), _) => with_number!(number, N => scan(array.as_slice()?, N::greatest)),
        _ => (0..array.count())
            .reduce(|best, next| if order(array.get(next), array.get(best)) == side { next } else { best }),
    }
}

/// Takes the extreme of each block in vectors, and then searches only the block that won.
fn scan<N: Copy + PartialOrd>(numbers: &[N], pick: impl Fn(N, N) -> N) -> Option<usize> {
    const LANES: usize = 32;
    const BLOCK: usize = 32 * LANES;
    let same = |a: N, b: N| a == b || (is_nan(&a) && is_nan(&b));
    let (mut best, mut start) = (*numbers.first()?, 0);
    vectorised(
        #[inline(always)]
        || {
            for (index, block) in numbers.chunks(BLOCK).enumerate() {
                let (rows, rest) = block.as_chunks::<LANES>();
                let mut extreme = rest.iter().copied().fold(best, &pick);
                if let [first, rows @ ..] = rows {
                    let mut columns = *first;
                    for row in rows {
                        for lane in 0..LANES {
                            columns[lane] = pick(columns[lane], row[lane]);
                        }
                    }
                    extreme = columns.into_iter().fold(extreme, &pick);
                }
                if !same(extreme, best) {
                    (best, start) = (extreme, index * BLOCK);
                }
            }
        },
    );
    Some(start + numbers[start..].iter().position(|&number| same(number, best))?)
}
