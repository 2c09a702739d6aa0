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

type Group = Handle<spmd_comm::Group>;

fn group_size(group: &Group) -> usize {
    group.size()
}

fn group_rank(rank: &Rank, group: &Group) -> Option<usize> {
    group.rank_of(WorldRank(rank.index() as u32))
}

fn incl(group: &Group, ranks: &[i64]) -> Result<Group> {
    group.include(ranks.iter().copied()).map(Handle::new)
}

fn excl(group: &Group, ranks: &[i64]) -> Result<Group> {
    group.exclude(ranks.iter().copied()).map(Handle::new)
}

fn range_incl(group: &Group, ranges: &[Range]) -> Result<Group> {
    group.include(ranges.iter().flat_map(|range| range.iter())).map(Handle::new)
}

fn range_excl(group: &Group, ranges: &[Range]) -> Result<Group> {
    group.exclude(ranges.iter().flat_map(|range| range.iter())).map(Handle::new)
}

fn union(group: &Group, other: &Group) -> Group {
    Handle::new(group.union(other))
}

fn intersection(group: &Group, other: &Group) -> Group {
    Handle::new(group.intersection(other))
}

fn difference(group: &Group, other: &Group) -> Group {
    Handle::new(group.difference(other))
}

fn translate_ranks(group: &Group, ranks: &[i64], other: &Group) -> Result<Vec<Option<usize>>> {
    ranks.iter().map(|&rank| group.translate(rank, other)).collect()
}

fn group_compare(group: &Group, other: &Group) -> &'static str {
    group.compare(other).name()
}
