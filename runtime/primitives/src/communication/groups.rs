//! Groups.

use spmd_abi::Primitive;
use spmd_comm::{Group, Result};

use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    group_size = Group::size,
    group_rank,
    incl = Group::include,
    excl = Group::exclude,
    range_incl = Group::include_ranges,
    range_excl = Group::exclude_ranges,
    union = Group::union,
    intersection = Group::intersection,
    difference = Group::difference,
    translate_ranks,
    group_compare
];

fn group_rank(rank: &Rank, group: &Group) -> Option<usize> {
    group.rank_of(rank.id())
}

fn translate_ranks(group: &Group, ranks: &[i64], other: &Group) -> Result<Vec<Option<usize>>> {
    ranks.iter().map(|&rank| group.translate(rank, other)).collect()
}

fn group_compare(group: &Group, other: &Group) -> &'static str {
    group.compare(other).into()
}
