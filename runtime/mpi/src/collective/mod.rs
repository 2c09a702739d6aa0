//! Collectives as exchanges of messages.
//!
//! MPI's own would need a communicator for each of ours, sizes that are known beforehand, and any order of
//! reduction that the library likes. Each algorithm here is a future, which a blocking call polls on its own
//! stack and a non-blocking one leaves with the progress engine.

mod inter;
mod moving;
mod reducing;

use std::convert::identity;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::task::Poll;

use spmd_coll::Schedule;
use spmd_comm::transport::{
    NonblockingCollective, Payload, Piece, Plan, Slab, Stamp, Team, TeamResult, Waiter, other_side, partition,
};
use spmd_comm::{ContextId, Group, Operator, WorldRank};
use spmd_sched::{Fiber, Stopped};
use spmd_value::scramble;

use crate::link::{BARE, Packet, Payloads, PhaseId, Region};
use crate::nonblocking::poll;
use crate::progress::{ProgressEngine, WaitKind};

/// A barrier goes before one blocking collective in so many, or a root that only sends would run ahead without end.
const STRIDE: u64 = 256;

/// One member of a communicator. The atomics are there only because a team has to be `Sync`.
pub struct MpiTeam {
    team: TeamContext,
    /// The commonest reduction's, made once.
    allreduce: Schedule,
    runs: AtomicU64,
    /// The digest of all the program's collectives so far. Members that have disagreed on one without hearing from each
    /// other, as two roots of a broadcast do, thus disagree on the next.
    digest: AtomicU64,
    /// The places of internal collectives count down from the top, where no program's collectives reach.
    internal_sequence: AtomicU64,
}

#[derive(Clone)]
struct TeamContext {
    engine: Arc<ProgressEngine>,
    context: ContextId,
    members: Group,
    index: usize,
}

/// One member's part in one collective. Other members are named by their indexes.
pub struct MemberCall<'a> {
    pub index: usize,
    pub size: usize,
    /// Where its members start in the team: 0, unless it is among one side of an inter-communicator.
    first: usize,
    team: &'a TeamContext,
    stamp: Stamp,
    phases: AtomicU8,
    /// Whether some of what it has sent may not have left.
    is_heavy: AtomicBool,
}

impl MpiTeam {
    pub fn new(engine: Arc<ProgressEngine>, context: ContextId, members: Group, index: usize) -> MpiTeam {
        let allreduce = Schedule::allreduce(index, members.size());
        let team = TeamContext { engine, context, members, index };
        let (runs, digest) = Default::default();
        MpiTeam { team, allreduce, runs, digest, internal_sequence: AtomicU64::new(u64::MAX) }
    }

    /// A blocking collective of the transport's own, which all members begin in one order.
    pub fn run_internal<T>(
        &self,
        wait_kind: WaitKind,
        progress: &mut dyn FnMut(),
        algorithm: impl AsyncFnOnce(&MemberCall) -> TeamResult<T>,
    ) -> TeamResult<T> {
        let call =
            self.team.call(Stamp { sequence: self.internal_sequence.fetch_sub(1, Relaxed), digest: 0 });
        call.drive(wait_kind, progress, pin!(algorithm(&call)))
    }

    #[inline]
    fn chain(&self, stamp: Stamp) -> Stamp {
        let digest = scramble(self.digest.load(Relaxed) ^ stamp.digest);
        self.digest.store(digest, Relaxed);
        Stamp { digest, ..stamp }
    }
}

impl Team for MpiTeam {
    fn run(&self, waiter: &mut Waiter, stamp: Stamp, plan: &Plan, payload: Payload) -> TeamResult<Payload> {
        let (call, runs) = (self.team.call(self.chain(stamp)), self.runs.load(Relaxed) + 1);
        self.runs.store(runs, Relaxed);
        let wait_kind = WaitKind::Blocked(waiter.fiber);
        if runs.is_multiple_of(STRIDE) {
            call.drive(wait_kind, waiter.progress, pin!(call.barrier()))?;
        }
        // The future of `carry_out` has room for every algorithm, and is slow to make for the shortest of them.
        match *plan {
            Plan::Barrier => {
                call.drive(wait_kind, waiter.progress, pin!(call.barrier())).map(|()| Payload::Empty)
            }
            Plan::Broadcast { root, .. } => {
                call.drive(wait_kind, waiter.progress, pin!(call.broadcast(root, payload)))
            }
            Plan::Reduce { root, ref op } if matches!(&payload, Payload::Value(value) if value.as_array().is_none()) =>
            {
                let to_root = root.map(|root| Schedule::reduce(call.index, call.size, root));
                let schedule = to_root.as_ref().unwrap_or(&self.allreduce);
                call.drive(wait_kind, waiter.progress, pin!(call.follow(schedule, op, payload)))
            }
            _ => call.drive(wait_kind, waiter.progress, pin!(call.carry_out(plan, payload))),
        }
    }

    fn start(
        &self,
        _: &Fiber,
        stamp: Stamp,
        plan: Plan,
        payload: Payload,
    ) -> TeamResult<Box<dyn NonblockingCollective>> {
        let (team, TeamContext { engine, context, .. }) = (self.team.clone(), &self.team);
        let stamp = self.chain(stamp);
        engine.link().collectives.is_watched = true;
        engine.nonblocking.start((*context, stamp.sequence), async move {
            team.call(stamp).carry_out(&plan, payload).await
        })
    }
}

impl TeamContext {
    #[inline]
    fn call(&self, stamp: Stamp) -> MemberCall<'_> {
        let (phases, is_heavy) = Default::default();
        MemberCall {
            index: self.index,
            size: self.members.size(),
            first: 0,
            team: self,
            stamp,
            phases,
            is_heavy,
        }
    }
}

impl MemberCall<'_> {
    /// Every member has to ask for phases in the same order.
    #[inline]
    pub fn next_phase(&self) -> PhaseId {
        let phase = self.phases.load(Relaxed);
        self.phases.store(phase + 1, Relaxed);
        PhaseId { context: self.team.context, sequence: self.stamp.sequence, phase }
    }

    #[inline]
    pub fn send(&self, address: PhaseId, member: usize, payloads: &[Payload]) {
        let (dest, link) = (self.world_rank(member), &mut self.team.engine.link());
        link.send(dest, &Packet::Collective { address, digest: self.stamp.digest }, payloads);
        if link.outbox.may_be_delivering() {
            self.is_heavy.store(true, Relaxed);
        }
    }

    #[inline]
    pub fn receive(&self, address: PhaseId, member: usize) -> impl Future<Output = TeamResult<Payloads>> {
        // SAFETY: there is no region.
        unsafe { self.take(address, member, None, identity) }
    }

    #[inline]
    fn receive_one(&self, address: PhaseId, member: usize) -> impl Future<Output = TeamResult<Payload>> {
        // SAFETY: there is no region.
        unsafe { self.take(address, member, None, |mut payloads| payloads.pop().unwrap_or_default()) }
    }

    /// A phase for regions, whose lengths both sides know.
    fn next_bare_phase(&self) -> PhaseId {
        let address = self.next_phase();
        PhaseId { phase: address.phase + BARE, ..address }
    }

    fn send_region(&self, address: PhaseId, member: usize, region: Region) {
        self.is_heavy.store(true, Relaxed);
        self.team.engine.link().send_region(self.world_rank(member), address, self.stamp.digest, region);
    }

    /// `open` runs inside the one future, since a second around it would move the payloads once more.
    ///
    /// # Safety
    /// Nobody uses the region's bytes until the future has given the payloads.
    #[inline]
    unsafe fn take<T>(
        &self,
        address: PhaseId,
        member: usize,
        region: Option<Region>,
        open: impl Fn(Payloads) -> T,
    ) -> impl Future<Output = TeamResult<T>> {
        let key = (address, self.world_rank(member));
        poll_fn(move |_| {
            // SAFETY: the caller's promise.
            let taken = unsafe {
                self.team.engine.link().take_collective_message(key, self.stamp.digest, region.as_ref())
            };
            taken.map_or(Poll::Pending, |taken| Poll::Ready(taken.map(&open)))
        })
    }

    /// Polls the future to its end, and then waits for all that was sent to leave. That holds a root back and leaves its arrays unshared again,
    /// and no member is left waiting for a frame of one that has gone on into a blocking call of the library's.
    #[inline]
    fn drive<T>(
        &self,
        wait_kind: WaitKind,
        progress: &mut dyn FnMut(),
        mut future: Pin<&mut impl Future<Output = TeamResult<T>>>,
    ) -> TeamResult<T> {
        let engine = &self.team.engine;
        let mut result = poll(future.as_mut());
        if result.is_none() {
            engine.wait(wait_kind, &mut || {
                progress();
                result = poll(future.as_mut());
                result.is_some()
            })?;
        }
        let result = result.ok_or(Stopped)??;
        if self.is_heavy.load(Relaxed) {
            engine.wait(wait_kind, &mut || {
                progress();
                !engine.link().outbox.is_delivering((self.team.context, self.stamp.sequence))
            })?;
        }
        Ok(result)
    }

    /// Chooses the algorithm for a plan.
    async fn carry_out(&self, plan: &Plan, payload: Payload) -> TeamResult<Payload> {
        Ok(match *plan {
            Plan::Barrier => self.barrier().await.map(|()| Payload::Empty)?,
            Plan::Broadcast { root, .. } => self.broadcast(root, payload).await?,
            Plan::Gather { root, ref assembly } => match self.gather(root, payload).await? {
                Some(all) => assembly.apply(all)?,
                None => Payload::Empty,
            },
            Plan::Allgather(ref assembly) => assembly.apply(self.allgather(payload).await?)?,
            Plan::Scatter { root } => self.scatter(root, payload).await?,
            Plan::AllToAll(ref exchange) => Payload::Value(
                exchange.put_together(self.alltoall(exchange.deal(payload, self.size)).await?)?,
            ),
            Plan::SparseExchange => Payload::Addressed(self.sparse_exchange(payload.into_addressed()).await?),
            Plan::Reduce { root, ref op } => self.reduce(root, op, payload.into_value()).await?,
            Plan::ReduceScatter { op, ref part } => {
                let value =
                    self.reduce(None, &Operator::BuiltIn(op), payload.into_value()).await?.into_value();
                Piece { value, slab: Some(Slab { axis: 0, start: part.start, length: part.len() }) }.into()
            }
            Plan::Scan { ref op, exclusive } => self.scan(op, exclusive, payload).await?,
            Plan::Split { boundary } => {
                partition(&self.allgather(payload).await?, &self.team.members, boundary)
            }
            Plan::Bridge { leader } => {
                other_side(&self.broadcast(leader, payload).await?, &self.team.members)
            }
            Plan::Inter(ref plan) => Box::pin(self.cross(plan, payload)).await?,
        })
    }

    #[inline]
    fn world_rank(&self, member: usize) -> WorldRank {
        self.team.members.member(self.first + member)
    }
}
