//! Sets of world ranks, written so that 100,000 take no more room than 4.

use std::fmt;

use itertools::Itertools;
use spmd_run::WorldRank;

/// How many stretches a sentence names before it only counts the rest.
const MOST_STRETCHES: usize = 6;

/// A pattern that is repeated less often is clearer when written out.
const FEWEST_REPEATS: usize = 5;

/// A set shows as `rank 3`, `ranks 0-2, 4-1023` or `ranks 0, 2, …, 1022`, and is cut short if it has no pattern.
#[derive(Clone, Debug, Default, PartialEq, Eq, derive_more::Display)]
#[display("{} {}", self.agree("rank", "ranks"), self.brief())]
pub struct Ranks(Vec<RankRange>);

/// Consecutive ranks. Between two runs there is a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct RankRange {
    first: usize,
    len: usize,
}

impl Ranks {
    pub fn len(&self) -> usize {
        self.0.iter().map(|run| run.len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every rank, for programs to read: `0-2,4`.
    pub fn exact(&self) -> String {
        self.0.iter().join(",")
    }

    /// What it shows as, without the noun: `0-2, 4`.
    pub fn brief(&self) -> String {
        let (mut stretches, mut rest) = (Vec::new(), &self.0[..]);
        while !rest.is_empty() && stretches.len() < MOST_STRETCHES {
            let (stretch, later) = rest.split_at(repeats(rest));
            stretches.push(match stretch {
                [first, second, .., last] => format!("{first}, {second}, …, {last}"),
                _ => stretch[0].to_string(),
            });
            rest = later;
        }
        match rest.iter().map(|run| run.len).sum() {
            0 => stretches.join(", "),
            more => format!("{} and {more} more", stretches.join(", ")),
        }
    }

    /// The form of a word that agrees with them in number.
    pub fn agree<'a>(&self, one: &'a str, many: &'a str) -> &'a str {
        if self.len() == 1 { one } else { many }
    }

    /// The start of a sentence: `rank 3 waits`, `ranks 0-2 wait`.
    pub fn subject(&self, one: &str, many: &str) -> String {
        format!("{self} {}", self.agree(one, many))
    }
}

/// In any order, and any number of times each.
impl FromIterator<usize> for Ranks {
    fn from_iter<I: IntoIterator<Item = usize>>(ranks: I) -> Ranks {
        let ranks = ranks.into_iter().sorted_unstable().dedup().collect_vec();
        let runs = ranks.chunk_by(|rank, next| rank + 1 == *next);
        Ranks(runs.map(|run| RankRange { first: run[0], len: run.len() }).collect())
    }
}

impl fmt::Display for RankRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            RankRange { first, len: 1 } => write!(formatter, "{}", WorldRank::at(first)),
            RankRange { first, len } => {
                write!(formatter, "{}-{}", WorldRank::at(first), WorldRank::at(first + len - 1))
            }
        }
    }
}

/// How many of the first runs are equally long and equally far apart, or 1 if that is too few.
fn repeats(runs: &[RankRange]) -> usize {
    let [first, second, ..] = runs else { return 1 };
    let stride = second.first - first.first;
    let fits = |&(index, run): &(usize, &RankRange)| {
        *run == RankRange { first: first.first + index * stride, ..*first }
    };
    let repeats = runs.iter().enumerate().take_while(fits).count();
    if repeats < FEWEST_REPEATS { 1 } else { repeats }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranks(size: usize, keep: fn(usize) -> bool) -> Ranks {
        (0..size).filter(|&rank| keep(rank)).collect()
    }

    #[test]
    fn runs_and_strides_are_folded() {
        assert_eq!(ranks(4, |rank| rank == 3).to_string(), "rank 3");
        assert_eq!(ranks(1024, |rank| rank != 3).to_string(), "ranks 0-2, 4-1023");
        assert_eq!(ranks(8, |rank| rank % 2 == 0).to_string(), "ranks 0, 2, 4, 6");
        assert_eq!(ranks(1024, |rank| rank % 2 == 0).to_string(), "ranks 0, 2, …, 1022");
        assert_eq!(ranks(1023, |rank| rank % 4 != 0).brief(), "1-3, 5-7, …, 1017-1019, 1021-1022");
    }

    #[test]
    fn only_the_exact_form_lists_every_rank_of_a_set_without_a_pattern() {
        let squares: Ranks = (0..10).rev().chain([3]).map(|root| root * root).collect();
        assert_eq!(squares.to_string(), "ranks 0-1, 4, 9, 16, 25, 36 and 3 more");
        assert_eq!(squares.exact(), "0-1,4,9,16,25,36,49,64,81");
    }
}
