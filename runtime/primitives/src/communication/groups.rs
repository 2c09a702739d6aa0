//! Groups.

use spmd_abi::Primitive;
use spmd_comm::{Result, WorldRank};
use spmd_value::{Handle, Range};

use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    group_size,
    group_rank,
    incl,
    excl,
    range_incl,
    range_excl,
    union,
    intersection,
    difference,
    translate_ranks,
    group_compare
];

type GroupHandle = Handle<spmd_comm::Group>;

fn group_size(group: &GroupHandle) -> usize {
    group.size()
}

fn group_rank(rank: &Rank, group: &GroupHandle) -> Option<usize> {
    group.rank_of(WorldRank(rank.index() as u32))
}

fn incl(group: &GroupHandle, ranks: &[i64]) -> Result<GroupHandle> {
    group.include(ranks.iter().copied()).map(Handle::new)
}

fn excl(group: &GroupHandle, ranks: &[i64]) -> Result<GroupHandle> {
    group.exclude(ranks.iter().copied()).map(Handle::new)
}

fn range_incl(group: &GroupHandle, ranges: &[Range]) -> Result<GroupHandle> {
    group.include(ranges.iter().flat_map(|range| range.iter())).map(Handle::new)
}

fn range_excl(group: &GroupHandle, ranges: &[Range]) -> Result<GroupHandle> {
    group.exclude(ranges.iter().flat_map(|range| range.iter())).map(Handle::new)
}

fn union(group: &GroupHandle, other: &GroupHandle) -> GroupHandle {
    Handle::new(group.union(other))
}

fn intersection(group: &GroupHandle, other: &GroupHandle) -> GroupHandle {
    Handle::new(group.intersection(other))
}

fn difference(group: &GroupHandle, other: &GroupHandle) -> GroupHandle {
    Handle::new(group.difference(other))
}

fn translate_ranks(group: &GroupHandle, ranks: &[i64], other: &GroupHandle) -> Result<Vec<Option<usize>>> {
    ranks.iter().map(|&rank| group.translate(rank, other)).collect()
}

fn group_compare(group: &GroupHandle, other: &GroupHandle) -> &'static str {
    group.compare(other).name()
}
