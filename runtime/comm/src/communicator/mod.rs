//! One member's view of a communicator.

mod bridge;
mod memberships;
mod split;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use spmd_abi::{ErrorCode, Op, Operation};
use spmd_value::descriptors;

pub(crate) use self::bridge::introduction;
pub use self::bridge::other_side;
pub(crate) use self::memberships::Joined;
pub use self::split::partition;
use crate::collective::Epilogue;
use crate::error::{check_rank, fail};
use crate::report::{CallSignature, Peer};
use crate::topology::Topology;
use crate::transport::threads::{Board, Brief};
use crate::transport::{Payload, Plan, Team, Transport};
use crate::{Caller, Collective, ContextId, Group, Likeness, Operator, Result, WorldRank};

/// Only its own rank uses it. The atomics are there because that rank moves between threads.
pub struct Communicator {
    pub(crate) context: ContextId,
    pub(crate) local: Group,
    pub(crate) rank: usize,
    pub(crate) topology: Topology,
    remote: Option<Box<OtherSide>>,
    freed: AtomicBool,
    /// How many collectives this member has begun since the endpoint's `recoveries` were last different.
    sequence: AtomicU64,
    recoveries: AtomicU32,
    team: OnceLock<Box<dyn Team>>,
    /// The team's, if it serves this communicator.
    board: OnceLock<Option<Arc<Board>>>,
}

#[derive(Clone)]
pub(crate) struct OtherSide {
    group: Group,
    /// Both sides, in the order that both agree on.
    union: Group,
    comes_first: bool,
}

impl Communicator {
    /// A rank's `comm_self`. There must be only one.
    pub fn alone(rank: WorldRank) -> Communicator {
        let context = ContextId { maker: rank, serial: ContextId::SELF, ..ContextId::WORLD };
        Communicator::new(context, Group::span(rank, 1), 0)
    }

    /// Fails if it has been freed.
    #[inline]
    pub fn check(&self) -> Result<&Communicator> {
        if self.freed.load(Relaxed) {
            let help = "every copy of a handle names the same communicator; `free` is optional";
            return fail(ErrorCode::UseAfterFree, "this communicator has been freed", help);
        }
        Ok(self)
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.local.size()
    }

    #[inline]
    pub fn is_inter(&self) -> bool {
        self.remote.is_some()
    }

    pub fn context(&self) -> ContextId {
        self.context
    }

    pub fn group(&self) -> &Group {
        &self.local
    }

    /// The ranks that messages go to and come from: in an inter-communicator, the other side.
    #[inline]
    pub fn peers(&self) -> &Group {
        self.remote.as_ref().map_or(&self.local, |remote| &remote.group)
    }

    pub fn compare(&self, other: &Communicator) -> Likeness {
        if self.context == other.context {
            return Likeness::Identical;
        }
        if self.is_inter() != other.is_inter() {
            return Likeness::Unequal;
        }
        self.local.compare(&other.local).max(self.peers().compare(other.peers())).max(Likeness::Congruent)
    }

    /// Operations that are under way go on.
    pub fn free(&self) -> Result<()> {
        if self.check()?.context.serial <= ContextId::SELF {
            return fail(
                ErrorCode::InvalidArgument,
                "`world` and `comm_self` cannot be freed",
                "they last as long as the run, so leave this call out",
            );
        }
        self.freed.store(true, Relaxed);
        Ok(())
    }

    pub(crate) fn new(context: ContextId, local: Group, rank: usize) -> Communicator {
        let (freed, sequence, recoveries, team, board) = Default::default();
        Communicator {
            context,
            local,
            rank,
            topology: Topology::None,
            remote: None,
            freed,
            sequence,
            recoveries,
            team,
            board,
        }
    }

    /// Makes it one side of an inter-communicator.
    pub(crate) fn facing(self, other_side: OtherSide) -> Communicator {
        Communicator { remote: Some(Box::new(other_side)), ..self }
    }

    /// Everyone who takes part in its collectives.
    #[inline]
    pub(crate) fn members(&self) -> &Group {
        self.remote.as_ref().map_or(&self.local, |remote| &remote.union)
    }

    /// Where the peers are among the members.
    #[inline]
    pub(crate) fn peer_indexes(&self) -> Range<usize> {
        let [first, second] = self.sides();
        if self.remote.as_ref().is_some_and(|remote| !remote.comes_first) { second } else { first }
    }

    /// Where each side is among the members. Only an inter-communicator has anyone on the second.
    #[inline]
    pub(crate) fn sides(&self) -> [Range<usize>; 2] {
        let first = self
            .remote
            .as_ref()
            .filter(|remote| remote.comes_first)
            .map_or(&self.local, |remote| &remote.group);
        [0..first.size(), first.size()..self.members().size()]
    }

    #[inline]
    pub(crate) fn peer(&self, rank: usize) -> Peer {
        Peer { rank, world: self.peers().member(rank) }
    }

    #[inline]
    pub(crate) fn check_peer(&self, rank: i64, role: &str) -> Result<usize> {
        let whole = match self.context {
            context if context.is_world() => "`world`",
            _ if self.is_inter() => "the other side",
            _ => "the communicator",
        };
        check_rank(rank, self.peers().size(), role, whole)
    }

    /// For a communicator that has one side.
    #[inline]
    pub(crate) fn check_root(&self, root: Option<i64>) -> Result<usize> {
        match root {
            None | Some(crate::ROOT) => fail(
                ErrorCode::InvalidRank,
                "`ROOT` is only for inter-communicators",
                "give the root's rank, on every rank",
            ),
            Some(root) => self.check_peer(root, "root"),
        }
    }

    #[inline]
    pub(crate) fn next_sequence(&self, recoveries: u32) -> u64 {
        let sequence =
            if self.recoveries.load(Relaxed) == recoveries { self.sequence.load(Relaxed) } else { 0 };
        self.recoveries.store(recoveries, Relaxed);
        self.sequence.store(sequence + 1, Relaxed);
        sequence
    }

    /// Gives back the place that [`next_sequence`](Self::next_sequence) has just given.
    #[inline]
    pub(crate) fn repeat_sequence(&self) {
        self.sequence.store(self.sequence.load(Relaxed) - 1, Relaxed);
    }

    /// Whether it has one side, and has not been freed.
    #[inline(always)]
    pub(crate) fn is_ordinary(&self) -> bool {
        !self.is_inter() && !self.freed.load(Relaxed)
    }

    #[inline]
    pub(crate) fn team(&self, transport: &Transport) -> &dyn Team {
        &**self.team.get_or_init(|| transport.team(self.context, self.members(), self.index()))
    }

    /// `None` unless it is [ordinary](Self::is_ordinary), and has a few members that share memory.
    #[inline(always)]
    pub(crate) fn board(&self, transport: &Transport) -> Option<&Board> {
        if self.freed.load(Relaxed) {
            return None;
        }
        let is_served = || !self.is_inter() && self.size() <= Brief::MOST_MEMBERS;
        self.board.get_or_init(|| is_served().then(|| self.team(transport).board())?).as_deref()
    }

    /// The board, if it has been used.
    #[inline(always)]
    pub(crate) fn known_board(&self) -> Option<&Board> {
        self.board.get()?.as_deref()
    }

    /// This rank's place among the members.
    pub(crate) fn index(&self) -> usize {
        self.rank
            + self.remote.as_ref().filter(|remote| remote.comes_first).map_or(0, |remote| remote.group.size())
    }
}

impl Caller<'_> {
    /// Empty if it has none.
    pub fn name(&self, comm: &Communicator) -> Result<String> {
        Ok(self.state.label(comm.check()?.context).name.unwrap_or_default())
    }

    pub fn set_name(&mut self, comm: &Communicator, name: &str) -> Result<()> {
        self.state.names.insert(comm.check()?.context, name.to_owned());
        Ok(())
    }

    /// Its result is a handle on a communicator with the same members and topology, and traffic of its own.
    pub fn dup(&mut self, comm: &Communicator) -> Result<Collective> {
        let mut copy = Communicator::new(comm.context, comm.local.clone(), comm.rank);
        (copy.remote, copy.topology) = (comm.remote.clone(), comm.topology.clone());
        let (plan, payload) = self.offer_context(comm)?;
        Ok(Collective {
            signature: CallSignature::of(Operation::Dup),
            plan,
            payload,
            epilogue: Epilogue::Dup(Box::new(copy)),
        })
    }

    /// A communicator with the same members and no topology, made as a step of another collective.
    pub(crate) fn copy(&mut self, comm: &Communicator, signature: CallSignature) -> Result<Communicator> {
        let (plan, payload) = self.offer_context(comm)?;
        let context = ContextId::from_ints(self.run_plan(comm, signature, &plan, payload)?.ints());
        Ok(Communicator::new(context, comm.local.clone(), comm.rank))
    }

    /// As [`copy`](Self::copy), and in the same step the least of each of `numbers` over all members.
    pub(crate) fn copy_and_find_least<const N: usize>(
        &mut self,
        comm: &Communicator,
        signature: CallSignature,
        numbers: [i64; N],
    ) -> Result<(Communicator, [i64; N])> {
        let context = if comm.index() == 0 { self.new_context().to_ints() } else { [i64::MAX; 3] };
        let own = Payload::from_ints(&[&numbers[..], &context].concat())?;
        let least = self.run_plan(
            comm,
            signature,
            &Plan::Reduce { root: None, op: Operator::BuiltIn(Op::Min) },
            own,
        )?;
        let (least, context) = least.ints().split_first_chunk().expect("all members gave as many");
        Ok((Communicator::new(ContextId::from_ints(context), comm.local.clone(), comm.rank), *least))
    }

    /// The broadcast of a new context from the first member.
    fn offer_context(&mut self, comm: &Communicator) -> Result<(Plan, Payload)> {
        let payload = if comm.index() == 0 {
            Payload::from_ints(&self.new_context().to_ints())?
        } else {
            Payload::Empty
        };
        Ok((Plan::Broadcast { root: 0, ty: Some(descriptors::ints()) }, payload))
    }
}
