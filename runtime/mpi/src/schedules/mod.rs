//! Collectives between processes. Each algorithm is a future that follows one of `spmd-coll`'s schedules, or calls the library.
//!
//! | File | Has |
//! |---|---|
//! | `call` | The steps that all are made of |
//! | `moving`, `reducing` | The algorithms for whole values |
//! | `sliced` | Broadcasts and reductions of large arrays |
//! | `bulk` | What the library does, and how all processes get into it together |
//! | `inter` | Inter-communicators |

mod bulk;
mod call;
mod inter;
mod layout;
mod moving;
mod reducing;
mod sliced;

use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use spmd_coll::Schedule;
use spmd_comm::transport::{
    Answers, Payload, Payloads, PendingAnswers, Plan, ProcessTeam, Stamp, TeamResult, Waiter, other_side,
    partition,
};
use spmd_comm::{ContextId, Group, WorldRank};
use spmd_value::scramble;

pub use self::call::{CallState, TeamCall};
pub use self::layout::TeamLayout;
use crate::placement::Placement;
use crate::progress::Engine;

/// One process's side of a communicator. Its delegates come one after another, so the atomics are there only to make it `Sync`.
pub struct MpiTeam {
    pub engine: Arc<Engine>,
    pub context: ContextId,
    pub layout: Arc<TeamLayout>,
    members: Group,
    /// Those of an inter-communicator's sides.
    sides: OnceLock<[TeamLayout; 2]>,
    /// The commonest reduction's, made once.
    allreduce: OnceLock<Schedule>,
    /// A barrier goes before one blocking collective in so many, or a root that only sends would run ahead without end.
    lead: u64,
    runs: AtomicU64,
    /// The digest of all the program's collectives so far. Members that have disagreed on one without hearing from each
    /// other, as two roots of a broadcast do, thus disagree on the next.
    digest: AtomicU64,
}

impl MpiTeam {
    pub fn new(
        engine: Arc<Engine>,
        context: ContextId,
        members: &Group,
        placement: &Placement,
        lead: usize,
    ) -> MpiTeam {
        let layout = Arc::new(TeamLayout::new(members, 0..members.size(), placement, engine.process));
        let (sides, allreduce, runs, digest) = Default::default();
        MpiTeam {
            engine,
            context,
            layout,
            members: members.clone(),
            sides,
            allreduce,
            lead: lead as u64,
            runs,
            digest,
        }
    }

    pub fn rank_of(&self, member: usize) -> WorldRank {
        self.members.member(member)
    }

    #[inline]
    fn chain(&self, stamp: Stamp) -> Stamp {
        let digest = scramble(self.digest.load(Relaxed) ^ stamp.digest);
        self.digest.store(digest, Relaxed);
        Stamp { digest, ..stamp }
    }
}

impl ProcessTeam for MpiTeam {
    fn run(&self, waiter: &mut Waiter, stamp: Stamp, plan: &Plan, payloads: Payloads) -> TeamResult<Answers> {
        let (state, runs) = (CallState::new(self.chain(stamp), true), self.runs.load(Relaxed) + 1);
        self.runs.store(if runs == self.lead { 0 } else { runs }, Relaxed);
        let call = TeamCall::new(self, &state);
        if runs == self.lead && !matches!(plan, Plan::Barrier) {
            waiter.block_on(pin!(call.barrier()), || false)??;
        }
        let answers = waiter.block_on(pin!(call.carry_out(plan, payloads)), || state.is_committed())??;
        if state.is_delivering() {
            waiter.block_on(pin!(call.delivery()), || false)?;
        }
        Ok(answers)
    }

    fn start(self: Arc<Self>, stamp: Stamp, plan: Plan, payloads: Payloads) -> PendingAnswers {
        let state = CallState::new(self.chain(stamp), false);
        Box::pin(async move { TeamCall::new(&self, &state).carry_out(&plan, payloads).await })
    }
}

impl TeamCall<'_> {
    /// Chooses the algorithm for a plan. The rarer ones are boxed, since the future has room for the largest.
    async fn carry_out(&self, plan: &Plan, mut payloads: Payloads) -> TeamResult<Answers> {
        Ok(Answers::Same(match *plan {
            Plan::Barrier => self.barrier().await.map(|()| Payload::Empty)?,
            Plan::Broadcast { root, .. } => {
                self.broadcast(self.layout.home(root), self.take_own(root, &mut payloads)).await?
            }
            Plan::Gather { root, ref assembly } => {
                return Ok(self.for_root(Some(root), self.assemble(Some(root), assembly, payloads).await?));
            }
            Plan::Allgather(ref assembly) => self.assemble(None, assembly, payloads).await?,
            Plan::Scatter { root } => {
                return self
                    .scatter(self.layout.home(root), self.take_own(root, &mut payloads))
                    .await
                    .map(Answers::Each);
            }
            Plan::AllToAll(ref exchange) => {
                return self.alltoall(exchange, payloads).await.map(Answers::Each);
            }
            Plan::SparseExchange => return Box::pin(self.sparse_exchange(payloads)).await.map(Answers::Each),
            Plan::Reduce { root, ref op } => {
                return Ok(self.for_root(root, self.reduce(root, op, payloads).await?));
            }
            Plan::ReduceScatter { op, ref counts, .. } => {
                return self.reduce_scatter(op, counts.as_deref(), payloads).await.map(Answers::Each);
            }
            Plan::Scan { ref op, exclusive } => {
                return self.scan(op, exclusive, payloads).await.map(Answers::Each);
            }
            Plan::Split { boundary } => {
                partition(&self.gather(None, payloads).await?, &self.team.members, boundary)
            }
            Plan::Bridge { leader } => {
                let group = self
                    .broadcast_whole(self.layout.home(leader), self.take_own(leader, &mut payloads))
                    .await?;
                other_side(&group, &self.team.members)
            }
            Plan::Inter(ref plan) => return self.cross(plan, payloads).await.map(Answers::Each),
            Plan::Allocate { ref shapes, is_dynamic } => {
                return Box::pin(self.allocate(shapes, is_dynamic, payloads)).await.map(Answers::Each);
            }
            Plan::Free => Box::pin(self.free()).await.map(|()| Payload::Empty)?,
        }))
    }

    /// A member's payload, if it is in this process.
    #[inline]
    fn take_own(&self, member: usize, payloads: &mut Payloads) -> Payload {
        self.position(member).map(|position| std::mem::take(&mut payloads[position])).unwrap_or_default()
    }

    /// Gives an answer to the root, or to everyone.
    #[inline]
    fn for_root(&self, root: Option<usize>, answer: Payload) -> Answers {
        match root.map(|root| self.position(root)) {
            Some(None) => Answers::Same(Payload::Empty),
            Some(Some(position)) => {
                let mut answers = Payloads::from_elem(Payload::Empty, self.slots().len());
                answers[position] = answer;
                Answers::Each(answers)
            }
            None => Answers::Same(answer),
        }
    }
}
