//! Makes communicators from some of another's members.

use std::sync::Arc;

use spmd_abi::{ErrorCode, Operation};
use spmd_coll::tree;
use spmd_value::descriptors;

use super::OtherSide;
use crate::collective::ints;
use crate::error::fail;
use crate::point_to_point::check_tag;
use crate::report::CallSignature;
use crate::transport::{Payload, Plan};
use crate::{Caller, Communicator, ContextId, Group, MessageLane, Result};

/// The new communicators of one split. Each group is stored once for all its members.
struct Partition {
    parts: Vec<NewCommunicator>,
    /// For each old member, its part and its rank there.
    places: Vec<Option<(u32, u32)>>,
}

struct NewCommunicator {
    context: ContextId,
    sides: [Group; 2],
    union: Group,
}

impl Caller<'_> {
    /// A member without a color gets no communicator; nor does one whose color the other side lacks.
    pub fn split(
        &mut self,
        comm: &Communicator,
        color: Option<i64>,
        key: i64,
    ) -> Result<Option<Communicator>> {
        self.partition(comm, CallSignature::of(Operation::Split), color, key, comm.is_inter())
    }

    pub fn split_shared(&mut self, comm: &Communicator, key: i64) -> Result<Communicator> {
        self.split_all(comm, CallSignature::of(Operation::SplitShared), self.transport.node(), key)
    }

    /// The members may give different groups, if those do not overlap.
    pub fn create(&mut self, comm: &Communicator, group: &Group) -> Result<Option<Communicator>> {
        let rank = group.rank_of(self.state.rank);
        if rank.is_none_or(|rank| rank == 0) {
            check_subset(comm, group)?;
        }
        let color = rank.map(|_| if comm.is_inter() { 0 } else { group.digest() as i64 });
        let made = self.partition(
            comm,
            CallSignature::of(Operation::Create),
            color,
            rank.unwrap_or(0) as i64,
            comm.is_inter(),
        )?;
        if made.as_ref().is_some_and(|made| made.local.digest() != group.digest()) {
            check_subset(comm, group)?;
            return disagreement(Operation::Create);
        }
        Ok(made)
    }

    /// Only the group's members take part.
    pub fn create_group(
        &mut self,
        comm: &Communicator,
        group: &Group,
        tag: i64,
    ) -> Result<Option<Communicator>> {
        self.begin_on(comm, Operation::CreateGroup)?;
        let tag = check_tag(tag)?;
        let Some(rank) = group.rank_of(self.state.rank) else {
            return check_subset(comm, group).map(|()| None);
        };
        let in_comm = |member| comm.local.rank_of(member).map_or_else(|| outsider(member), Ok);
        let announcement = match tree::parent(rank) {
            None => {
                check_subset(comm, group)?;
                ints(&[&self.new_context().to_ints()[..], &[group.digest() as i64]].concat())?
            }
            Some(parent) => {
                let parent = in_comm(group.member(parent))?;
                self.receive_step(comm, parent, (MessageLane::CreateGroup, tag), Operation::CreateGroup)?
                    .value
            }
        };
        let words: &[i64] = announcement.get().unwrap_or_default();
        if words[3] != group.digest() as i64 {
            return disagreement(Operation::CreateGroup);
        }
        for child in tree::children(rank, group.size()).rev() {
            self.post(
                comm,
                in_comm(group.member(child))?,
                MessageLane::CreateGroup,
                tag,
                announcement.clone(),
            );
        }
        let context = ContextId::from_ints(words);
        let made = Communicator::new(context, group.clone(), rank);
        self.agree(&made, CallSignature::of(Operation::CreateGroup))?;
        self.remember(&made);
        Ok(Some(made))
    }

    /// Joins the two sides of an inter-communicator.
    pub fn merge(&mut self, comm: &Communicator, high: bool) -> Result<Communicator> {
        self.run(comm, comm.agree_by_side(Operation::Merge, "high", high.into())?, descriptors::unit())?;
        let key = 2 * i64::from(high) + i64::from(comm.local.member(0) > comm.peers().member(0));
        self.split_all(comm, CallSignature::of(Operation::Merge), 0, key)
    }

    /// A split in which every member gets a communicator with one side.
    pub(crate) fn split_all(
        &mut self,
        comm: &Communicator,
        signature: CallSignature,
        color: i64,
        key: i64,
    ) -> Result<Communicator> {
        Ok(self
            .partition(comm, signature, Some(color), key, false)?
            .expect("a member with a color has a part"))
    }

    pub(crate) fn partition(
        &mut self,
        comm: &Communicator,
        signature: CallSignature,
        color: Option<i64>,
        key: i64,
        keep_sides: bool,
    ) -> Result<Option<Communicator>> {
        let payload = match color {
            Some(color) => Payload::from_ints(&[&[color, key], &self.new_context().to_ints()[..]].concat())?,
            None => Payload::Empty,
        };
        let boundary = if keep_sides { comm.sides()[1].start } else { comm.members().size() };
        let partition =
            self.run_plan(comm, signature, &Plan::Split { boundary }, payload)?.built::<Partition>();
        let Some((part, rank)) = partition.places[comm.index()] else { return Ok(None) };
        let NewCommunicator { context, sides, union } = &partition.parts[part as usize];
        let side = usize::from(comm.index() >= boundary);
        let mut made = Communicator::new(*context, sides[side].clone(), rank as usize);
        if keep_sides {
            let group = sides[1 - side].clone();
            made.remote = Some(Box::new(OtherSide { group, union: union.clone(), comes_first: side == 1 }));
        }
        self.remember(&made);
        Ok(Some(made).filter(|made| made.peers().size() > 0))
    }
}

/// The result of a [`Plan::Split`], in which the members from `boundary` on are the second side.
/// Each part takes the context that its first member offers.
pub fn partition(offers: &[Payload], members: &Group, boundary: usize) -> Payload {
    let order = |(member, offer): (usize, &Payload)| match *offer.ints() {
        [color, key, ..] => Some((color, member >= boundary, key, member)),
        _ => None,
    };
    let mut order: Vec<_> = offers.iter().enumerate().filter_map(order).collect();
    order.sort_unstable();
    let mut partition = Partition { parts: Vec::new(), places: vec![None; offers.len()] };
    for part in order.chunk_by(|a, b| a.0 == b.0) {
        let group = |entries: &[(_, _, _, usize)]| {
            entries.iter().map(|entry| members.member(entry.3)).collect::<Group>()
        };
        let sides: [_; 2] = part.split_at(part.partition_point(|entry| !entry.1)).into();
        for (rank, entry) in sides.iter().flat_map(|side| (0..).zip(*side)) {
            partition.places[entry.3] = Some((partition.parts.len() as u32, rank));
        }
        let sides = sides.map(group);
        let union = if sides[1].size() == 0 { sides[0].clone() } else { group(part) };
        partition.parts.push(NewCommunicator {
            context: ContextId::from_ints(&offers[part[0].3].ints()[2..]),
            sides,
            union,
        });
    }
    Payload::Built(Arc::new(partition))
}

fn check_subset(comm: &Communicator, group: &Group) -> Result<()> {
    group.first_outside(&comm.local).map_or(Ok(()), outsider)
}

fn outsider<T>(rank: crate::WorldRank) -> Result<T> {
    let message = format!("the group has world rank {rank}, which is not in the communicator");
    fail(ErrorCode::InvalidArgument, message, "make the group from this communicator's own `group()`")
}

fn disagreement<T>(operation: Operation) -> Result<T> {
    let help = "every rank that is in a group has to give that same group, in the same order";
    fail(
        ErrorCode::InvalidArgument,
        format!("the ranks of this group gave different groups to `{operation}`"),
        help,
    )
}
