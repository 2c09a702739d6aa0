//! Chooses the extents of a grid.

use std::cell::RefCell;

use itertools::Itertools;
use spmd_abi::ErrorCode;

use crate::Result;
use crate::error::fail;

/// The most ranks that MPI can count, which also keeps the search short.
const MOST_RANKS: i64 = i32::MAX as i64;
/// A grid of that many ranks has at most 30 extents above 1.
const MOST_DIMENSIONS: usize = 64;

/// Fills the zeros so that the product is `count`: non-increasing, with the least difference between the largest
/// and the smallest, and of equals the lexicographically least.
pub fn dims_create(count: i64, dims: &[i64]) -> Result<Vec<usize>> {
    if !(1..=MOST_RANKS).contains(&count) {
        let message = format!("a grid cannot have {count} ranks");
        return fail(ErrorCode::InvalidArgument, message, format!("it has 1 to {MOST_RANKS}"));
    }
    let (count, fixed) = (count as usize, fixed_product(dims)?);
    let free = dims.iter().filter(|&&extent| extent == 0).count();
    if !count.is_multiple_of(fixed) || (free == 0 && fixed != count) {
        let help = "the extents have to multiply to the number of ranks; a 0 is filled in to fit";
        return fail(
            ErrorCode::InvalidArgument,
            format!("{count} ranks do not form a grid of {dims:?}"),
            help,
        );
    }
    let mut filling = factors(count / fixed, free).into_iter();
    let extent = |&extent: &i64| if extent == 0 { filling.next().unwrap_or(1) } else { extent as usize };
    Ok(dims.iter().map(extent).collect())
}

/// The best `free` factors of a number, without those that are 1. Every rank asks the same, so each thread remembers its last
/// answer.
///
/// Never inlined, since the address of a thread-local must not be kept across a fiber's switch.
#[inline(never)]
fn factors(number: usize, free: usize) -> Vec<usize> {
    thread_local! {
        static LAST: RefCell<((usize, usize), Vec<usize>)> = RefCell::default();
    }
    LAST.with_borrow_mut(|(question, answer)| {
        if *question != (number, free) {
            (*question, *answer) = ((number, free), search_factors(number, free));
        }
        answer.clone()
    })
}

fn search_factors(rest: usize, free: usize) -> Vec<usize> {
    let small = (1..=rest.isqrt()).filter(|&divisor| rest.is_multiple_of(divisor));
    let divisors = small.flat_map(|divisor| [divisor, rest / divisor]).sorted().dedup().collect();
    let mut search =
        FactorSearch { divisors, free, chosen: Vec::new(), best: Vec::new(), least_spread: usize::MAX };
    search.extend(rest);
    search.best
}

/// The product of the extents that are not 0, or the largest number if that is larger.
pub(super) fn fixed_product(dims: &[i64]) -> Result<usize> {
    if dims.len() > MOST_DIMENSIONS {
        let message = format!("a grid has at most {MOST_DIMENSIONS} dimensions, not {}", dims.len());
        return fail(ErrorCode::InvalidArgument, message, "");
    }
    if let Some(extent) = dims.iter().find(|&&extent| extent < 0) {
        return fail(
            ErrorCode::InvalidArgument,
            format!("a grid cannot have an extent of {extent}"),
            "give 0 for an extent to be filled in",
        );
    }
    Ok(dims.iter().fold(1, |product, &extent| product.saturating_mul(extent.max(1) as usize)))
}

/// Goes through the fillings in lexicographic order, so the first of the best is kept.
struct FactorSearch {
    divisors: Vec<usize>,
    free: usize,
    chosen: Vec<usize>,
    best: Vec<usize>,
    least_spread: usize,
}

impl FactorSearch {
    fn extend(&mut self, rest: usize) {
        let left = self.free - self.chosen.len();
        if rest == 1 {
            let smallest = if left > 0 { 1 } else { self.chosen.last().copied().unwrap_or(1) };
            let spread = self.chosen.first().map_or(0, |largest| largest - smallest);
            if spread < self.least_spread {
                (self.least_spread, self.best) = (spread, self.chosen.clone());
            }
            return;
        }
        for position in 1..self.divisors.len() {
            let extent = self.divisors[position];
            if self.chosen.last().is_some_and(|&last| extent > last) {
                return;
            }
            if !rest.is_multiple_of(extent) || extent.saturating_pow(left as u32) < rest {
                continue;
            }
            // The smallest extent is at most the geometric mean of those still to come.
            let mean = if left > 1 {
                ((rest / extent) as f64).powf(1.0 / (left - 1) as f64) + 1e-6
            } else {
                extent as f64
            };
            if self.chosen.first().unwrap_or(&extent).saturating_sub(mean as usize) < self.least_spread {
                self.chosen.push(extent);
                self.extend(rest / extent);
                self.chosen.pop();
            }
        }
    }
}
