//! Finds the least or greatest element of an array.

use std::cmp::Ordering;
use std::ops::Range;

use spmd_abi::{Kind, Type};

use super::operators::Extremes;
use super::vectorised;
use crate::compare::is_nan;
use crate::{Array, Result, order, with_number};

/// How many numbers are compared side by side.
const LANES: usize = 32;

/// The position of the first least element for `Less`, or greatest for `Greater`. Among numbers a NaN is both.
pub fn position_of_extreme(array: &Array, side: Ordering) -> Option<usize> {
    position_within(array, 0..array.count(), side)
}

/// That element of each row of a matrix, as a 1-D array of type `ty`. The rows are not empty.
pub fn extremes_of_rows(matrix: &Array, ty: &'static Type, side: Ordering) -> Result<Array> {
    let width = matrix.shape()[1];
    let position = |row: usize| position_within(matrix, row * width..(row + 1) * width, side);
    Array::collect(ty, (0..matrix.len()).map(|row| matrix.get(position(row).expect("the row is not empty"))))
}

fn position_within(array: &Array, run: Range<usize>, side: Ordering) -> Option<usize> {
    let start = run.start;
    let offset = match (&array.element().kind, side) {
        (Kind::Number(number), Ordering::Less) => {
            with_number!(number, N => scan(&array.as_slice()?[run], N::least))
        }
        (Kind::Number(number), _) => with_number!(number, N => scan(&array.as_slice()?[run], N::greatest)),
        _ => {
            let beats = |next, best| order(array.get(next), array.get(best)) == side;
            return run.reduce(|best, next| if beats(next, best) { next } else { best });
        }
    };
    Some(start + offset?)
}

/// Takes the extreme of each block, and then searches only the block that won.
fn scan<N: Copy + PartialOrd>(numbers: &[N], pick: impl Fn(N, N) -> N) -> Option<usize> {
    const BLOCK: usize = 32 * LANES;
    let same = |a: N, b: N| a == b || (is_nan(&a) && is_nan(&b));
    let (mut best, mut start) = (*numbers.first()?, 0);
    vectorised(
        #[inline(always)]
        || {
            for (index, block) in numbers.chunks(BLOCK).enumerate() {
                let extreme = fold(best, block, &pick);
                if !same(extreme, best) {
                    (best, start) = (extreme, index * BLOCK);
                }
            }
            let block = &numbers[start..];
            let offset = if is_nan(&best) {
                find(block, |number| is_nan(&number))
            } else {
                find(block, |number| number == best)
            };
            Some(start + offset?)
        },
    )
}

/// Picks among `best` and the numbers in any order, and may look at one twice.
#[inline(always)]
fn fold<N: Copy>(best: N, numbers: &[N], pick: &impl Fn(N, N) -> N) -> N {
    let Some(mut columns) = numbers.last_chunk::<LANES>().copied() else {
        return numbers.iter().copied().fold(best, pick);
    };
    for row in numbers.as_chunks::<LANES>().0 {
        for lane in 0..LANES {
            columns[lane] = pick(columns[lane], row[lane]);
        }
    }
    for half in [LANES / 2, LANES / 4, LANES / 8] {
        for lane in 0..half {
            columns[lane] = pick(columns[lane], columns[lane + half]);
        }
    }
    columns[..LANES / 8].iter().copied().fold(best, pick)
}

/// As `position`, but it passes over whole vectors at a time.
#[inline(always)]
fn find<N: Copy>(numbers: &[N], wanted: impl Fn(N) -> bool) -> Option<usize> {
    let mut start = 0;
    for row in numbers.as_chunks::<LANES>().0 {
        if row.iter().fold(false, |is_found, &number| is_found | wanted(number)) {
            break;
        }
        start += LANES;
    }
    Some(start + numbers[start..].iter().position(|&number| wanted(number))?)
}
