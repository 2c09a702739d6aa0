//! Collectives as exchanges of parcels.
//!
//! MPI's own would need a communicator for each of ours, sizes that are known beforehand, and any order of
//! reduction that the library likes. Each algorithm here is a future, which a blocking call polls on its own
//! stack and a non-blocking one leaves with the progress engine.

mod inter;
mod moving;
mod reducing;

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::task::Poll;

use spmd_coll::Schedule;
use spmd_comm::transport::{Flight, Outcome, Payload, Plan, Stamp, Team, Waiter, other_side, partition};
use spmd_comm::{Context, Group, WorldRank};
use spmd_sched::{Fiber, Stopped};
use spmd_value::scramble;

use crate::hub::{Hub, Patience};
use crate::link::{Address, BARE, Head, Load, Region};
use crate::nonblocking::poll;

/// A barrier goes before one blocking collective in so many, or a root that only sends would run ahead without end.
const STRIDE: u64 = 256;

/// One member of a communicator. The atomics are there only because a team has to be `Sync`.
pub struct Member {
    circle: Circle,
    /// The commonest reduction's, made once.
    allreduce: Schedule,
    runs: AtomicU64,
    /// The digest of all the program's collectives so far. Members that have disagreed on one without hearing from each
    /// other, as two roots of a broadcast do, thus disagree on the next.
    digest: AtomicU64,
    /// They count down from the top, where no program's collectives reach.
    conversations: AtomicU64,
}

#[derive(Clone)]
struct Circle {
    hub: Arc<Hub>,
    context: Context,
    members: Group,
    index: usize,
}

/// One member's part in one collective. Other members are named by their indexes.
pub struct Call<'a> {
    pub index: usize,
    pub size: usize,
    /// Where its members start in the team: 0, unless it is among one side of an inter-communicator.
    first: usize,
    circle: &'a Circle,
    stamp: Stamp,
    phases: AtomicU8,
    /// Whether some of what it has sent may not have left.
    is_heavy: AtomicBool,
}

impl Member {
    pub fn new(hub: Arc<Hub>, context: Context, members: Group, index: usize) -> Member {
        let allreduce = Schedule::allreduce(index, members.size());
        let circle = Circle { hub, context, members, index };
        let (runs, digest) = Default::default();
        Member { circle, allreduce, runs, digest, conversations: AtomicU64::new(u64::MAX) }
    }

    /// A blocking collective of the transport's own, which all members begin in one order.
    pub fn converse<T>(
        &self,
        patience: Patience,
        progress: &mut dyn FnMut(),
        talk: impl AsyncFnOnce(&Call) -> Outcome<T>,
    ) -> Outcome<T> {
        let call = self.circle.call(Stamp { sequence: self.conversations.fetch_sub(1, Relaxed), digest: 0 });
        call.drive(patience, progress, pin!(talk(&call)))
    }

    #[inline]
    fn chain(&self, stamp: Stamp) -> Stamp {
        let digest = scramble(self.digest.load(Relaxed) ^ stamp.digest);
        self.digest.store(digest, Relaxed);
        Stamp { digest, ..stamp }
    }
}

impl Team for Member {
    fn run(&self, waiter: &mut Waiter, stamp: Stamp, plan: Plan, payload: Payload) -> Outcome<Payload> {
        let (call, runs) = (self.circle.call(self.chain(stamp)), self.runs.load(Relaxed) + 1);
        self.runs.store(runs, Relaxed);
        let patience = Patience::Blocked(waiter.fiber);
        if runs.is_multiple_of(STRIDE) {
            call.drive(patience, waiter.progress, pin!(call.barrier()))?;
        }
        // The future of `carry_out` has room for every algorithm, and is slow to make for the shortest of them.
        match plan {
            Plan::Barrier => {
                call.drive(patience, waiter.progress, pin!(call.barrier())).map(|()| Payload::Empty)
            }
            Plan::Broadcast { root, .. } => {
                call.drive(patience, waiter.progress, pin!(call.broadcast(root, payload)))
            }
            Plan::Reduce { root, op } if matches!(&payload, Payload::Value(value) if value.as_array().is_none()) =>
            {
                let to_root = root.map(|root| Schedule::reduce(call.index, call.size, root));
                let schedule = to_root.as_ref().unwrap_or(&self.allreduce);
                call.drive(patience, waiter.progress, pin!(call.follow(schedule, op, payload)))
            }
            _ => call.drive(patience, waiter.progress, pin!(call.carry_out(&plan, payload))),
        }
    }

    fn start(&self, _: &Fiber, stamp: Stamp, plan: Plan, payload: Payload) -> Outcome<Box<dyn Flight>> {
        let (circle, Circle { hub, context, .. }) = (self.circle.clone(), &self.circle);
        let stamp = self.chain(stamp);
        hub.link().parcels.is_watched = true;
        hub.flights.launch((*context, stamp.sequence), async move {
            circle.call(stamp).carry_out(&plan, payload).await
        })
    }
}

impl Circle {
    #[inline]
    fn call(&self, stamp: Stamp) -> Call<'_> {
        let (phases, is_heavy) = Default::default();
        Call { index: self.index, size: self.members.size(), first: 0, circle: self, stamp, phases, is_heavy }
    }
}

impl Call<'_> {
    /// All members go through the same phases.
    #[inline]
    pub fn next_phase(&self) -> Address {
        let phase = self.phases.load(Relaxed);
        self.phases.store(phase + 1, Relaxed);
        Address { context: self.circle.context, sequence: self.stamp.sequence, phase }
    }

    #[inline]
    pub fn send(&self, address: Address, member: usize, load: &[Payload]) {
        let (dest, link) = (self.world_rank(member), &mut self.circle.hub.link());
        link.send(dest, &Head::Parcel { address, digest: self.stamp.digest }, load);
        if link.outbox.may_be_delivering() {
            self.is_heavy.store(true, Relaxed);
        }
    }

    #[inline]
    pub fn receive(&self, address: Address, member: usize) -> impl Future<Output = Outcome<Load>> {
        // SAFETY: there is no region.
        unsafe { self.take(address, member, None) }
    }

    #[inline]
    fn receive_one(&self, address: Address, member: usize) -> impl Future<Output = Outcome<Payload>> {
        // SAFETY: there is no region.
        unsafe { self.take_as(address, member, None, |mut load| load.pop().unwrap_or_default()) }
    }

    /// A phase for regions, whose lengths both sides know.
    fn next_bare_phase(&self) -> Address {
        let address = self.next_phase();
        Address { phase: address.phase + BARE, ..address }
    }

    fn send_region(&self, address: Address, member: usize, region: Region) {
        self.is_heavy.store(true, Relaxed);
        self.circle.hub.link().send_region(self.world_rank(member), address, self.stamp.digest, region);
    }

    /// # Safety
    /// Nobody uses the region's bytes until the future has given the load.
    #[inline]
    unsafe fn take(
        &self,
        address: Address,
        member: usize,
        region: Option<Region>,
    ) -> impl Future<Output = Outcome<Load>> {
        // SAFETY: the caller's promise.
        unsafe { self.take_as(address, member, region, |load| load) }
    }

    /// `open` runs inside the one future, since a second around it would move the load once more.
    ///
    /// # Safety
    /// As for [`take`](Self::take).
    #[inline]
    unsafe fn take_as<T>(
        &self,
        address: Address,
        member: usize,
        region: Option<Region>,
        open: impl Fn(Load) -> T,
    ) -> impl Future<Output = Outcome<T>> {
        let key = (address, self.world_rank(member));
        poll_fn(move |_| {
            // SAFETY: the caller's promise.
            let taken =
                unsafe { self.circle.hub.link().take_parcel(key, self.stamp.digest, region.as_ref()) };
            taken.map_or(Poll::Pending, |taken| Poll::Ready(taken.map(&open)))
        })
    }

    /// It waits for all that it has sent to leave, too. That holds a root back and leaves its arrays unshared again,
    /// and no member is left waiting for a frame of one that has gone on into a blocking call of the library's.
    #[inline]
    fn drive<T>(
        &self,
        patience: Patience,
        progress: &mut dyn FnMut(),
        mut future: Pin<&mut impl Future<Output = Outcome<T>>>,
    ) -> Outcome<T> {
        let hub = &self.circle.hub;
        let mut result = poll(future.as_mut());
        if result.is_none() {
            hub.wait(patience, &mut || {
                progress();
                result = poll(future.as_mut());
                result.is_some()
            })?;
        }
        let result = result.ok_or(Stopped)??;
        if self.is_heavy.load(Relaxed) {
            hub.wait(patience, &mut || {
                progress();
                !hub.link().outbox.is_delivering((self.circle.context, self.stamp.sequence))
            })?;
        }
        Ok(result)
    }

    /// Chooses the algorithm for a plan.
    async fn carry_out(&self, plan: &Plan, payload: Payload) -> Outcome<Payload> {
        Ok(match *plan {
            Plan::Barrier => self.barrier().await.map(|()| Payload::Empty)?,
            Plan::Broadcast { root, .. } => self.broadcast(root, payload).await?,
            Plan::Gather { root, ref assembly } => match self.gather(root, payload).await? {
                Some(all) => assembly.apply(all)?,
                None => Payload::Empty,
            },
            Plan::Allgather(ref assembly) => assembly.apply(self.allgather(payload).await?)?,
            Plan::Scatter { root } => self.scatter(root, payload).await?,
            Plan::AllToAll => Payload::Pieces(self.alltoall(payload.into_pieces()).await?),
            Plan::SparseExchange => Payload::Addressed(self.sparse_exchange(payload.into_addressed()).await?),
            Plan::Reduce { root, op } => self.reduce(root, op, payload.into_value()).await?,
            Plan::ReduceScatter { op, .. } => self.reduce(None, op, payload.into_value()).await?,
            Plan::Scan { op, exclusive } => self.scan(op, exclusive, payload).await?,
            Plan::Split { boundary } => {
                partition(&self.allgather(payload).await?, &self.circle.members, boundary)
            }
            Plan::Bridge { leader } => {
                other_side(&self.broadcast(leader, payload).await?, &self.circle.members)
            }
            Plan::Inter(ref plan) => Box::pin(self.cross(plan, payload)).await?,
        })
    }

    #[inline]
    fn world_rank(&self, member: usize) -> WorldRank {
        self.circle.members.member(self.first + member)
    }
}
