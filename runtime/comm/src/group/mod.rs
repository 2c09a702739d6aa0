//! Ordered sets of ranks.

mod memo;

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use spmd_abi::ErrorCode;
use spmd_value::Range;

use self::memo::{Derivation, FEW};
use crate::error::{check_rank, fail};
use crate::{Result, WorldRank};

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

/// Evenly spaced ranks are always a `Span`, with a step of 1 if there are fewer than two, so equal groups have the same form.
#[derive(Clone, Debug)]
enum Members {
    Span { first: u32, step: i32, size: u32 },
    Listed(Arc<List>),
}

#[derive(Debug)]
struct List {
    ranks: Vec<WorldRank>,
    /// `None` if the ranks ascend. Every rank may make such a list, and a table is several times its size.
    positions: OnceLock<Option<FxHashMap<WorldRank, u32>>>,
    digest: OnceLock<u64>,
    bounds: OnceLock<[WorldRank; 2]>,
}

/// Evenly spaced ranks in a group.
struct Places {
    first: usize,
    step: i64,
    count: usize,
}

impl Group {
    pub fn span(first: WorldRank, size: usize) -> Group {
        Group::strided(first, 1, size)
    }

    fn strided(first: WorldRank, step: i64, size: usize) -> Group {
        let (first, step) = (if size == 0 { 0 } else { first.0 }, if size < 2 { 1 } else { step as i32 });
        Group(Members::Span { first, step, size: size as u32 })
    }

    #[inline]
    pub fn size(&self) -> usize {
        match &self.0 {
            Members::Span { size, .. } => *size as usize,
            Members::Listed(list) => list.ranks.len(),
        }
    }

    /// `rank` is below the size.
    #[inline(always)]
    pub fn member(&self, rank: usize) -> WorldRank {
        match &self.0 {
            Members::Span { first, step, .. } => WorldRank(first.wrapping_add_signed(step * rank as i32)),
            Members::Listed(list) => list.ranks[rank],
        }
    }

    pub fn rank_of(&self, member: WorldRank) -> Option<usize> {
        let position = match &self.0 {
            &Members::Span { first, step, size } => {
                let (offset, step) = (i64::from(member.0) - i64::from(first), i64::from(step));
                u32::try_from(offset / step).ok().filter(|&position| offset % step == 0 && position < size)
            }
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

    /// The lowest and the highest of one or more members, in either order.
    pub(crate) fn bounds(&self) -> [WorldRank; 2] {
        match &self.0 {
            Members::Span { .. } => [0, self.size() - 1].map(|rank| self.member(rank)),
            Members::Listed(list) => *list
                .bounds
                .get_or_init(|| [self.iter().min(), self.iter().max()].map(Option::unwrap_or_default)),
        }
    }

    /// Whether its one or more members are evenly spaced ranks of one world.
    pub fn is_strided(&self) -> bool {
        matches!(self.0, Members::Span { .. }) && self.is_of_one_world()
    }

    /// It has members.
    pub(crate) fn is_of_one_world(&self) -> bool {
        let [first, last] = self.bounds();
        first.spawn() == last.spawn()
    }

    pub fn contains(&self, member: WorldRank) -> bool {
        self.rank_of(member).is_some()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = WorldRank> {
        (0..self.size()).map(|rank| self.member(rank))
    }

    /// The members at these ranks, in this order. It stops at the first rank that is wrong.
    pub fn include(&self, ranks: &[i64]) -> Result<Group> {
        memo::group(self, Derivation::Include(ranks.to_vec()), ranks.len(), || {
            self.pick(ranks.iter().copied())
        })
    }

    fn pick(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Group> {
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

    /// As [`include`](Self::include). One range of evenly spaced ranks takes constant time.
    pub fn include_ranges(&self, ranges: &[Range]) -> Result<Group> {
        if let ([range], &Members::Span { step, .. }) = (ranges, &self.0)
            && let Some(places) = self.places(range)
        {
            return Ok(Group::strided(
                self.member(places.first),
                i64::from(step) * places.step,
                places.count,
            ));
        }
        let ranks = || ranges.iter().flat_map(|range| range.iter());
        let count = ranks().take(FEW + 1).count();
        memo::group(self, Derivation::IncludeRanges(ranges.to_vec()), count, || self.pick(ranks()))
    }

    /// As [`exclude`](Self::exclude). It takes constant time if one range leaves evenly spaced ranks at an end or between its own.
    pub fn exclude_ranges(&self, ranges: &[Range]) -> Result<Group> {
        if let [range] = ranges
            && let Some(Places { first, step, count }) = self.places(range)
        {
            let (size, stride) = (self.size(), step.unsigned_abs() as usize);
            let low = if step < 0 { first - (count - 1) * stride } else { first };
            let high = low + (count - 1) * stride;
            let kept = match stride {
                1 if low == 0 => Some((high + 1, size, 1)),
                1 if high + 1 == size => Some((0, low, 1)),
                2 if low < 2 && high + 2 >= size => Some((1 - low, size, 2)),
                _ => None,
            };
            if let Some((start, end, step)) = kept {
                return self.include_ranges(&[Range { start: start as i64, end: end as i64, step }]);
            }
        }
        Ok(self.difference(&self.include_ranges(ranges)?))
    }

    pub fn exclude(&self, ranks: &[i64]) -> Result<Group> {
        Ok(self.difference(&self.include(ranks)?))
    }

    pub fn union(&self, other: &Group) -> Group {
        self.derive(Derivation::Union(other.clone()), self.size() + other.size(), || {
            self.iter().chain(other.iter().filter(|&member| !self.contains(member))).collect()
        })
    }

    pub fn intersection(&self, other: &Group) -> Group {
        self.derive(Derivation::Intersection(other.clone()), self.size().min(other.size()), || {
            if self.size() <= other.size() {
                return self.iter().filter(|&member| other.contains(member)).collect();
            }
            let ranks = other.iter().filter_map(|member| self.rank_of(member));
            ranks.sorted_unstable().map(|rank| self.member(rank)).collect()
        })
    }

    pub fn difference(&self, other: &Group) -> Group {
        self.derive(Derivation::Difference(other.clone()), self.size(), || {
            self.iter().filter(|&member| !other.contains(member)).collect()
        })
    }

    /// The rank in `other` of this group's member `rank`.
    pub fn translate(&self, rank: i64, other: &Group) -> Result<Option<usize>> {
        Ok(other.rank_of(self.member(check_rank(rank, self.size(), "rank", "the group")?)))
    }

    pub fn compare(&self, other: &Group) -> Likeness {
        if self.size() != other.size() {
            return Likeness::Unequal;
        }
        if self.is_plainly(other) {
            return Likeness::Identical;
        }
        memo::likeness(self, other, || {
            if self == other {
                Likeness::Identical
            } else if self.iter().all(|member| other.contains(member)) {
                Likeness::Similar
            } else {
                Likeness::Unequal
            }
        })
    }

    /// The first member that `other` lacks.
    pub(crate) fn first_outside(&self, other: &Group) -> Option<WorldRank> {
        // Evenly spaced ranks that share their first two and their last with others share all.
        if let (Members::Span { size: 3.., .. }, Members::Span { .. }) = (&self.0, &other.0)
            && [0, 1, self.size() - 1].into_iter().all(|rank| other.contains(self.member(rank)))
        {
            return None;
        }
        self.difference(other).iter().next()
    }

    /// What `make` gives, which goes through so many `members`.
    fn derive(&self, how: Derivation, members: usize, make: impl Fn() -> Group) -> Group {
        memo::group(self, how, members, || Ok(make())).expect("only ranks that are given can be wrong")
    }

    /// Whether they are equal, as far as constant time can tell.
    pub(crate) fn is_plainly(&self, other: &Group) -> bool {
        match (&self.0, &other.0) {
            (Members::Listed(a), Members::Listed(b)) if a.ranks.len() > FEW => Arc::ptr_eq(a, b),
            _ => self == other,
        }
    }

    /// `None` if the range is empty, or has a rank that the group has not.
    fn places(&self, range: &Range) -> Option<Places> {
        let inside = |rank: i128| usize::try_from(rank).ok().filter(|&rank| rank < self.size());
        let (start, end, step) = (i128::from(range.start), i128::from(range.end), i128::from(range.step));
        let count = Some((end - start + step - step.signum()) / step).filter(|&count| count > 0)?;
        inside(start + (count - 1) * step)?;
        Some(Places {
            first: inside(start)?,
            step: if count == 1 { 1 } else { range.step },
            count: count as usize,
        })
    }

    /// Equal for equal groups, on every rank.
    pub(crate) fn digest(&self) -> u64 {
        match &self.0 {
            Members::Span { first, step, size } => FxBuildHasher.hash_one((first, step, size)),
            Members::Listed(list) => *list.digest.get_or_init(|| FxBuildHasher.hash_one(&list.ranks)),
        }
    }
}

/// The ranks are distinct.
impl FromIterator<WorldRank> for Group {
    fn from_iter<I: IntoIterator<Item = WorldRank>>(ranks: I) -> Group {
        let ranks: Vec<_> = ranks.into_iter().collect();
        let mut steps = ranks.windows(2).map(|pair| i64::from(pair[1].0) - i64::from(pair[0].0));
        let step = steps.next().unwrap_or(1);
        if steps.all(|next| next == step) {
            return Group::strided(ranks.first().copied().unwrap_or_default(), step, ranks.len());
        }
        Group(Members::Listed(Arc::new(List {
            ranks,
            positions: OnceLock::new(),
            digest: OnceLock::new(),
            bounds: OnceLock::new(),
        })))
    }
}

impl PartialEq for Group {
    fn eq(&self, other: &Group) -> bool {
        match (&self.0, &other.0) {
            (Members::Span { .. }, Members::Span { .. }) => {
                self.size() == other.size() && self.iter().take(2).eq(other.iter().take(2))
            }
            (Members::Listed(a), Members::Listed(b)) => Arc::ptr_eq(a, b) || a.ranks == b.ranks,
            _ => false,
        }
    }
}

/// As runs of evenly spaced ranks, so that `world` is short however many it has.
impl Serialize for Group {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let runs: Vec<(u32, i32, u32)> = match &self.0 {
            Members::Span { first, step, size } => vec![(*first, *step, *size)],
            Members::Listed(list) => list
                .ranks
                .chunk_by(|a, b| a.0 + 1 == b.0)
                .map(|run| (run[0].0, 1, run.len() as u32))
                .collect(),
        };
        runs.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Group {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Group, D::Error> {
        Ok(match Vec::<(u32, i32, u32)>::deserialize(deserializer)?[..] {
            [(first, step, size)] => Group::strided(WorldRank(first), step.into(), size as usize),
            ref runs => {
                runs.iter().flat_map(|&(first, _, size)| first..first + size).map(WorldRank).collect()
            }
        })
    }
}
