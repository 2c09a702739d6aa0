//! Ordered sets of ranks.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use spmd_abi::ErrorCode;

use crate::Result;
use crate::error::{check_rank, fail};

/// A rank in the world. A rank in any other group is a `usize`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WorldRank(pub u32);

/// Distinct ranks in an order. Cloning it copies no members.
#[derive(Clone, Debug)]
pub struct Group(Members);

/// How alike two groups or communicators are. A program sees its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Likeness {
    #[strum(serialize = "ident")]
    Identical,
    Congruent,
    Similar,
    Unequal,
}

/// Consecutive ranks are always a `Span`, so equal groups have the same form.
#[derive(Clone, Debug)]
enum Members {
    Span { first: u32, size: u32 },
    Listed(Arc<List>),
}

#[derive(Debug)]
struct List {
    ranks: Vec<WorldRank>,
    /// `None` if the ranks ascend. Every rank may make such a list, and a table is several times its size.
    positions: OnceLock<Option<FxHashMap<WorldRank, u32>>>,
    digest: OnceLock<u64>,
}

impl WorldRank {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Group {
    pub fn span(first: WorldRank, size: usize) -> Group {
        Group(Members::Span { first: if size == 0 { 0 } else { first.0 }, size: size as u32 })
    }

    #[inline]
    pub fn size(&self) -> usize {
        match &self.0 {
            Members::Span { size, .. } => *size as usize,
            Members::Listed(list) => list.ranks.len(),
        }
    }

    /// `rank` is below the size.
    #[inline]
    pub fn member(&self, rank: usize) -> WorldRank {
        match &self.0 {
            Members::Span { first, .. } => WorldRank(first + rank as u32),
            Members::Listed(list) => list.ranks[rank],
        }
    }

    pub fn rank_of(&self, member: WorldRank) -> Option<usize> {
        let position = match &self.0 {
            Members::Span { first, size } => member.0.checked_sub(*first).filter(|offset| offset < size),
            Members::Listed(list) => {
                let table =
                    || (!list.ranks.is_sorted()).then(|| list.ranks.iter().copied().zip(0..).collect());
                match list.positions.get_or_init(table) {
                    Some(positions) => positions.get(&member).copied(),
                    None => list.ranks.binary_search(&member).ok().map(|position| position as u32),
                }
            }
        };
        position.map(|position| position as usize)
    }

    pub fn contains(&self, member: WorldRank) -> bool {
        self.rank_of(member).is_some()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = WorldRank> {
        (0..self.size()).map(|rank| self.member(rank))
    }

    /// The members at these ranks, in this order. It stops at the first rank that is wrong.
    pub fn include(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Group> {
        let mut seen = FxHashSet::default();
        let member = |rank| {
            let rank = check_rank(rank, self.size(), "rank", "the group")?;
            if !seen.insert(rank) {
                let message = format!("rank {rank} is given twice");
                return fail(ErrorCode::InvalidArgument, message, "name each rank of a group at most once");
            }
            Ok(self.member(rank))
        };
        ranks.into_iter().map(member).collect()
    }

    pub fn exclude(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Group> {
        Ok(self.difference(&self.include(ranks)?))
    }

    pub fn union(&self, other: &Group) -> Group {
        self.iter().chain(other.iter().filter(|&member| !self.contains(member))).collect()
    }

    pub fn intersection(&self, other: &Group) -> Group {
        self.iter().filter(|&member| other.contains(member)).collect()
    }

    pub fn difference(&self, other: &Group) -> Group {
        self.iter().filter(|&member| !other.contains(member)).collect()
    }

    /// The rank in `other` of this group's member `rank`.
    pub fn translate(&self, rank: i64, other: &Group) -> Result<Option<usize>> {
        Ok(other.rank_of(self.member(check_rank(rank, self.size(), "rank", "the group")?)))
    }

    pub fn compare(&self, other: &Group) -> Likeness {
        if self == other {
            Likeness::Identical
        } else if self.size() == other.size() && self.iter().all(|member| other.contains(member)) {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }

    /// Equal for equal groups, on every rank.
    pub(crate) fn digest(&self) -> u64 {
        match &self.0 {
            Members::Span { first, size } => u64::from(*first) << 32 | u64::from(*size),
            Members::Listed(list) => *list.digest.get_or_init(|| FxBuildHasher.hash_one(&list.ranks)),
        }
    }
}

/// The ranks are distinct.
impl FromIterator<WorldRank> for Group {
    fn from_iter<I: IntoIterator<Item = WorldRank>>(ranks: I) -> Group {
        let ranks: Vec<_> = ranks.into_iter().collect();
        if ranks.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0) {
            return Group::span(ranks.first().copied().unwrap_or_default(), ranks.len());
        }
        Group(Members::Listed(Arc::new(List { ranks, positions: OnceLock::new(), digest: OnceLock::new() })))
    }
}

impl PartialEq for Group {
    fn eq(&self, other: &Group) -> bool {
        match (&self.0, &other.0) {
            (Members::Span { .. }, Members::Span { .. }) => self.digest() == other.digest(),
            (Members::Listed(a), Members::Listed(b)) => Arc::ptr_eq(a, b) || a.ranks == b.ranks,
            _ => false,
        }
    }
}

/// As runs of consecutive ranks, so that `world` is short however many it has.
impl Serialize for Group {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let runs: Vec<(u32, u32)> = match &self.0 {
            Members::Span { first, size } => vec![(*first, *size)],
            Members::Listed(list) => {
                list.ranks.chunk_by(|a, b| a.0 + 1 == b.0).map(|run| (run[0].0, run.len() as u32)).collect()
            }
        };
        runs.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Group {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Group, D::Error> {
        Ok(match Vec::<(u32, u32)>::deserialize(deserializer)?[..] {
            [(first, size)] => Group::span(WorldRank(first), size as usize),
            ref runs => runs.iter().flat_map(|&(first, size)| first..first + size).map(WorldRank).collect(),
        })
    }
}
