//! Collectives among fibers: which round the members meet in, and who wakes whom.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use spmd_sched::{Fiber, FiberSet};
use spmd_value::Value;

use super::Transport;
use super::answer::answer_and_leave;
use super::board::Board;
use super::chain::{Chain, ChainedTurn};
use super::merge::merge;
use super::round::{PostingHeader, Round, RoundVisit};
use crate::transport::{
    CollectiveFailure, NonblockingCollective, Payload, Plan, Stamp, Team, TeamResult, Waiter,
};
use crate::{Group, Result};

/// What the members of one communicator share.
///
/// Members that disagree on a call may go to different places here. They then wait for ever, and the census of
/// that deadlock shows the mismatch.
pub struct Rendezvous {
    pub members: Group,
    board: OnceLock<Arc<Board>>,
    /// For every blocking collective that the board does not serve.
    round: OnceLock<Round<Payload>>,
    chain: OnceLock<Chain>,
    /// For each member, the values of sparse exchanges.
    mail: OnceLock<Box<[Mutex<Vec<Mail>>]>>,
}

pub struct ThreadTeam {
    rendezvous: Arc<Rendezvous>,
    index: usize,
}

struct Mail {
    /// The collective's place in the communicator's order.
    sequence: u64,
    source: usize,
    value: Value,
}

struct Participant {
    chained: ChainedTurn,
    plan: Plan,
    /// Keeps the rendezvous where the members that are yet to come will look for it.
    _rendezvous: Arc<Rendezvous>,
}

impl Rendezvous {
    pub fn new(members: &Group) -> Rendezvous {
        let (board, round, chain, mail) = Default::default();
        Rendezvous { members: members.clone(), board, round, chain, mail }
    }

    pub fn member(self: Arc<Self>, index: usize) -> ThreadTeam {
        ThreadTeam { rendezvous: self, index }
    }

    /// # Safety
    /// No member is active.
    pub unsafe fn reset(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            self.board.get().inspect(|board| board.reset());
            self.round.get().inspect(|round| round.reset());
            self.chain.get().inspect(|chain| chain.reset());
        }
        self.mail.get().into_iter().flatten().for_each(|mail| mail.lock().clear());
    }

    /// For blocking collectives.
    #[inline]
    pub fn round(&self) -> &Round<Payload> {
        self.round.get_or_init(|| Round::new(self.members.size(), true))
    }

    /// For non-blocking collectives.
    pub fn chain(&self) -> &Chain {
        self.chain.get_or_init(|| Chain::new(self.members.size()))
    }

    fn mail(&self, member: usize) -> &Mutex<Vec<Mail>> {
        &self.mail.get_or_init(|| (0..self.members.size()).map(|_| Mutex::default()).collect())[member]
    }
}

impl FiberSet for Rendezvous {
    #[inline]
    fn len(&self) -> usize {
        self.members.size()
    }

    #[inline]
    fn get(&self, member: usize) -> usize {
        self.members.member(member).index()
    }
}

impl Team for ThreadTeam {
    fn run(&self, waiter: &mut Waiter, stamp: Stamp, plan: &Plan, payload: Payload) -> TeamResult<Payload> {
        match payload {
            Payload::Addressed(values) => self.exchange_sparsely(waiter, stamp, values),
            payload => self.meet(waiter, stamp, plan, payload),
        }
    }

    fn board(&self) -> Option<Arc<Board>> {
        let Rendezvous { board, members, .. } = &*self.rendezvous;
        Some(Arc::clone(board.get_or_init(|| Arc::new(Round::new(members.size(), true)))))
    }

    fn start(
        &self,
        _: &Transport,
        fiber: &Fiber,
        stamp: Stamp,
        plan: Plan,
        payload: Payload,
    ) -> TeamResult<Box<dyn NonblockingCollective>> {
        // SAFETY: the index is this member's.
        let chained = unsafe { self.rendezvous.chain().next(self.index) };
        self.arrive(fiber, chained.round(), stamp, &plan, payload)?;
        Ok(Box::new(Participant { chained, plan, _rendezvous: Arc::clone(&self.rendezvous) }))
    }
}

impl ThreadTeam {
    fn meet(&self, waiter: &mut Waiter, stamp: Stamp, plan: &Plan, payload: Payload) -> TeamResult<Payload> {
        let turn = self.arrive(waiter.fiber, self.rendezvous.round(), stamp, plan, payload)?;
        waiter.fiber.wait(|| {
            if turn.is_concluded() {
                return Some(());
            }
            (waiter.progress)();
            None
        })?;
        Ok(answer_and_leave(plan, turn.conclusion())?)
    }

    #[inline]
    fn arrive<'r>(
        &self,
        fiber: &Fiber,
        round: &'r Round<Payload>,
        stamp: Stamp,
        plan: &Plan,
        payload: Payload,
    ) -> TeamResult<RoundVisit<'r, Payload>> {
        let header =
            PostingHeader { digest: stamp.digest, is_heavy: payload.is_heavy(), ..PostingHeader::default() };
        fiber.count_bytes(payload.array_bytes());
        let mut turn = round.post(self.index, header, payload);
        match turn.climb(|block| merge(plan, &self.rendezvous.members, block)) {
            Some(top) if top.is_mismatch => return Err(CollectiveFailure::Mismatch),
            Some(_) => fiber.wake_all(&self.rendezvous),
            None => {}
        }
        Ok(turn)
    }

    /// Each value goes straight to its destination, which takes it after a barrier.
    #[inline(never)]
    fn exchange_sparsely(
        &self,
        waiter: &mut Waiter,
        stamp: Stamp,
        values: Vec<(usize, Value)>,
    ) -> TeamResult<Payload> {
        let (sequence, source) = (stamp.sequence, self.index);
        for (dest, value) in values {
            self.rendezvous.mail(dest).lock().push(Mail { sequence, source, value });
        }
        self.meet(waiter, stamp, &Plan::SparseExchange, Payload::Empty)?;
        let mut all = self.rendezvous.mail(self.index).lock();
        let arrived = all.extract_if(.., |mail| mail.sequence == sequence);
        let mut arrived = Vec::from_iter(arrived.map(|mail| (mail.source, mail.value)));
        arrived.sort_by_key(|&(source, _)| source);
        Ok(Payload::Addressed(arrived))
    }
}

impl NonblockingCollective for Participant {
    fn is_done(&self) -> bool {
        self.chained.turn().is_concluded()
    }

    fn finish(&mut self) -> Result<Payload> {
        self.chained.leave(|turn| answer_and_leave(&self.plan, turn.conclusion()))
    }
}
