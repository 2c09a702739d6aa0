//! Makes an inter-communicator between two groups, whose leaders introduce them to each other.

use std::sync::Arc;

use spmd_abi::{ErrorCode, Operation};

use super::OtherSide;
use crate::collective::ints;
use crate::error::fail;
use crate::point_to_point::check_tag;
use crate::report::CallSignature;
use crate::transport::{Payload, Plan};
use crate::{Caller, Communicator, ContextId, Group, MessageLane, Result, WorldRank};

impl Caller<'_> {
    /// `peer`, `remote_leader` and `tag` matter only on the local leader.
    pub fn intercomm_create(
        &mut self,
        comm: &Communicator,
        local_leader: i64,
        peer: &Communicator,
        remote_leader: i64,
        tag: i64,
    ) -> Result<Communicator> {
        let leader = comm.check()?.check_peer(local_leader, "local leader")?;
        let signature = CallSignature::of(Operation::IntercommCreate).with("local_leader", leader);
        self.bridge(comm, signature, leader, |caller| caller.introduce(comm, peer, remote_leader, tag))
    }

    /// Only the leader calls `meet`, which gives an [`introduction`] of the other side.
    pub(crate) fn bridge(
        &mut self,
        comm: &Communicator,
        signature: CallSignature,
        leader: usize,
        meet: impl FnOnce(&mut Self) -> Result<Payload>,
    ) -> Result<Communicator> {
        // Members that disagree on the leader find out here, before one of them waits for a stranger.
        self.agree(comm, signature)?;
        let payload = if comm.rank == leader { meet(self)? } else { Payload::Empty };
        let (context, other_side) = &*self
            .run_plan(comm, signature, &Plan::Bridge { leader }, payload)?
            .built::<(ContextId, OtherSide)>();
        Ok(Communicator::new(*context, comm.local.clone(), comm.rank).facing(other_side.clone()))
    }

    /// Gives the other side's introduction, with the context that the leaders agree on.
    pub(crate) fn introduce(
        &mut self,
        comm: &Communicator,
        peer: &Communicator,
        remote_leader: i64,
        tag: i64,
    ) -> Result<Payload> {
        let (remote_leader, tag) =
            (peer.check()?.check_peer(remote_leader, "remote leader")?, check_tag(tag)?);
        check_disjoint(comm, peer.peers().member(remote_leader))?;
        let context = self.new_context();
        self.post(peer, remote_leader, MessageLane::Bridge, tag, ints(&introduction(context, &comm.local))?);
        let message =
            self.receive_step(peer, remote_leader, (MessageLane::Bridge, tag), Operation::IntercommCreate)?;
        let mut theirs = message.value.get::<&[i64]>().unwrap_or_default().to_vec();
        theirs[3..].iter().try_for_each(|&member| check_disjoint(comm, WorldRank(member as u32)))?;
        let agreed = context.min(ContextId::from_ints(&theirs));
        theirs[..3].copy_from_slice(&agreed.to_ints());
        Payload::from_ints(&theirs)
    }
}

/// The result of a [`Plan::Bridge`] among the `local` group, from what its leader gave.
pub fn other_side(given: &Payload, local: &Group) -> Payload {
    let (context, members) = given.ints().split_at(3);
    let group: Group = members.iter().map(|&member| WorldRank(member as u32)).collect();
    Payload::Built(Arc::new((ContextId::from_ints(context), OtherSide::new(group, local))))
}

/// A context, followed by the members of one side.
pub(crate) fn introduction(context: ContextId, side: &Group) -> Vec<i64> {
    context.to_ints().into_iter().chain(side.iter().map(|member| member.0.into())).collect()
}

impl OtherSide {
    pub fn new(group: Group, local: &Group) -> OtherSide {
        let comes_first = group.member(0) < local.member(0);
        let union = if comes_first { group.union(local) } else { local.union(&group) };
        OtherSide { group, union, comes_first }
    }
}

fn check_disjoint(comm: &Communicator, other: WorldRank) -> Result<()> {
    if !comm.local.contains(other) {
        return Ok(());
    }
    let message = format!("world rank {other} would be on both sides of the inter-communicator");
    fail(
        ErrorCode::InvalidArgument,
        message,
        "`remote_leader` is the rank, in `peer`, of the other side's leader",
    )
}
