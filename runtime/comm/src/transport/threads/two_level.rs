//! Collectives among members in several processes.
//!
//! Those of one process meet in a round. The last to arrive is their delegate: it takes all their payloads to the
//! [`ProcessTeam`], and leaves the answers at the top of the round.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use spmd_sched::{Fiber, Wakeup};

use super::Transport;
use super::chain::ChainedTurn;
use super::round::{PostingHeader, Round, RoundVisit};
use super::team::Rendezvous;
use crate::transport::{
    Answers, CollectiveFailure, Exchange, NonblockingCollective, Payload, Payloads, Plan, ProcessTeam, Stamp,
    Team, TeamResult, Waiter,
};
use crate::{Error, Group, Result, WorldRank};

/// What the members of one communicator in one process share.
pub struct Delegation {
    upper: Arc<dyn ProcessTeam>,
    /// How many members there are in all processes.
    size: usize,
    local: Arc<Rendezvous>,
}

pub struct TwoLevelTeam {
    delegation: Arc<Delegation>,
    /// Among the members in this process.
    index: usize,
}

/// The collectives that one rank is the delegate of.
pub struct Futures {
    /// For the blocking one.
    pub awaited: Wakeup,
    /// For the others, each of which gives those to wake. They are taken out while they are polled, since a program's own op may never return.
    woken: Wakeup,
    started: Cell<Option<FuturesUnordered<BoxFuture<'static, Arc<Rendezvous>>>>>,
}

/// It lies at the top of the round, and is empty until the delegate is back.
#[derive(Default)]
struct DelegateResult(OnceLock<Result<Shares>>);

enum Shares {
    Same(Payload),
    Each(Box<[Mutex<Payload>]>),
}

struct TwoLevelParticipant {
    chained: ChainedTurn,
    exchange: Option<Exchange>,
    /// Keeps the delegation where the members that are yet to come will look for it.
    _delegation: Arc<Delegation>,
}

impl Delegation {
    /// Of so many members, the `local` ones are in this process.
    pub fn new(upper: Arc<dyn ProcessTeam>, size: usize, local: &Group) -> Delegation {
        Delegation { upper, size, local: Arc::new(Rendezvous::new(local)) }
    }

    pub fn member(self: Arc<Self>, rank: WorldRank) -> TwoLevelTeam {
        let index = self.local.members.rank_of(rank).expect("the rank is a member");
        TwoLevelTeam { delegation: self, index }
    }
}

impl Team for TwoLevelTeam {
    fn run(&self, waiter: &mut Waiter, stamp: Stamp, plan: &Plan, payload: Payload) -> TeamResult<Payload> {
        let (Delegation { upper, local, .. }, (exchange, payload)) =
            (&*self.delegation, self.deal(plan, payload));
        if local.members.size() == 1 {
            let answers = upper.run(waiter, stamp, plan, Payloads::from_buf([payload]))?;
            return Ok(put_together(exchange, answers.into_only())?);
        }
        let (turn, mandate) = self.arrive(local.round(), stamp, payload)?;
        if let Some((payloads, outcome)) = mandate {
            outcome.set(upper.run(waiter, stamp, plan, payloads))?;
            waiter.fiber.wake_all(local);
        }
        waiter.fiber.wait(|| {
            if is_answered(&turn) {
                return Some(());
            }
            (waiter.progress)();
            None
        })?;
        Ok(put_together(exchange, answer_and_leave(&turn)?)?)
    }

    fn spans_processes(&self) -> bool {
        true
    }

    fn start(
        &self,
        transport: &Transport,
        fiber: &Fiber,
        stamp: Stamp,
        plan: Plan,
        payload: Payload,
    ) -> TeamResult<Box<dyn NonblockingCollective>> {
        let Delegation { upper, local, .. } = &*self.delegation;
        let (exchange, payload) = self.deal(&plan, payload);
        // SAFETY: the index is this member's.
        let (exchange, chained) = (exchange.cloned(), unsafe { local.chain().next(self.index) });
        if let (_, Some((payloads, outcome))) = self.arrive(chained.round(), stamp, payload)? {
            let (answers, local) = (Arc::clone(upper).start(stamp, plan, payloads), Arc::clone(local));
            transport.futures(fiber).start(
                fiber,
                Box::pin(async move {
                    // One whose members disagree never completes, and the census of the stalled job shows why.
                    let _ = outcome.set(answers.await);
                    local
                }),
            );
        }
        Ok(Box::new(TwoLevelParticipant { chained, exchange, _delegation: Arc::clone(&self.delegation) }))
    }
}

/// All the payloads, and where their answers go.
type Mandate = (Payloads, Arc<DelegateResult>);

impl TwoLevelTeam {
    /// Each member cuts its own array for an all-to-all.
    #[inline]
    fn deal<'p>(&self, plan: &'p Plan, payload: Payload) -> (Option<&'p Exchange>, Payload) {
        let Plan::AllToAll(exchange) = plan else { return (None, payload) };
        (Some(exchange), Payload::Pieces(exchange.deal(payload, self.delegation.size)))
    }

    fn arrive<'r>(
        &self,
        round: &'r Round<Payload>,
        stamp: Stamp,
        payload: Payload,
    ) -> TeamResult<(RoundVisit<'r, Payload>, Option<Mandate>)> {
        let header = PostingHeader { digest: stamp.digest, ..PostingHeader::default() };
        let (mut turn, mut mandate) = (round.post(self.index, header, payload), None);
        let top = turn.climb(|block| {
            if !block.is_top() {
                return Payload::Empty;
            }
            let outcome = Arc::<DelegateResult>::default();
            mandate =
                Some(((0..block.size()).map(|member| block.take(member)).collect(), Arc::clone(&outcome)));
            Payload::Built(outcome)
        });
        if top.is_some_and(|top| top.is_mismatch) {
            Err(CollectiveFailure::Mismatch)
        } else {
            Ok((turn, mandate))
        }
    }
}

impl Futures {
    pub fn new(fiber: &Fiber) -> Futures {
        Futures { awaited: fiber.signal(), woken: fiber.signal(), started: Cell::new(None) }
    }

    #[inline]
    pub fn are_woken(&self) -> bool {
        self.woken.is_raised()
    }

    pub fn are_done(&self) -> bool {
        let started = self.started.take();
        let are_done = started.as_ref().is_none_or(FuturesUnordered::is_empty);
        self.started.set(started);
        are_done
    }

    #[inline]
    pub fn advance(&self, fiber: &Fiber) {
        if self.woken.take() {
            self.poll(fiber, self.started.take().unwrap_or_default());
        }
    }

    fn start(&self, fiber: &Fiber, future: BoxFuture<'static, Arc<Rendezvous>>) {
        let started = self.started.take().unwrap_or_default();
        started.push(future);
        self.poll(fiber, started);
    }

    #[inline(never)]
    fn poll(&self, fiber: &Fiber, mut started: FuturesUnordered<BoxFuture<'static, Arc<Rendezvous>>>) {
        while let Poll::Ready(Some(local)) =
            started.poll_next_unpin(&mut Context::from_waker(self.woken.waker()))
        {
            fiber.wake_all(&local);
        }
        self.started.set(Some(started));
    }
}

impl DelegateResult {
    /// An error in the payloads is every member's. Any other failure is the delegate's alone.
    fn set(&self, result: TeamResult<Answers>) -> TeamResult<()> {
        let shares = match result {
            Ok(Answers::Same(answer)) => Ok(Shares::Same(answer)),
            Ok(Answers::Each(answers)) => Ok(Shares::Each(answers.into_iter().map(Mutex::new).collect())),
            Err(CollectiveFailure::Error(error)) => Err(error),
            Err(failure) => return Err(failure),
        };
        self.0.get_or_init(|| shares);
        Ok(())
    }

    fn at(top: &Payload) -> Option<&Result<Shares>> {
        let Payload::Built(outcome) = top else { unreachable!("the delegate leaves an outcome") };
        outcome.downcast_ref::<DelegateResult>()?.0.get()
    }
}

impl NonblockingCollective for TwoLevelParticipant {
    fn is_done(&self) -> bool {
        is_answered(&self.chained.turn())
    }

    fn finish(&mut self) -> Result<Payload> {
        put_together(self.exchange.as_ref(), self.chained.leave(answer_and_leave)?)
    }
}

fn is_answered(turn: &RoundVisit<Payload>) -> bool {
    turn.is_concluded() && {
        let cells = turn.conclusion();
        DelegateResult::at(cells.get(cells.top())).is_some()
    }
}

/// The turn is answered.
fn answer_and_leave(turn: &RoundVisit<Payload>) -> Result<Payload> {
    let cells = turn.conclusion();
    let answer = match DelegateResult::at(cells.get(cells.top())).expect("the delegate is back") {
        Ok(Shares::Same(answer)) => Ok(answer.clone()),
        Ok(Shares::Each(answers)) => Ok(std::mem::take(&mut *answers[turn.member].lock())),
        Err(error) => Err(Box::new(Error::clone(error))),
    };
    cells.leave(|cells, _, members| {
        if members.len() == cells.size() {
            // SAFETY: all have left.
            drop(unsafe { cells.take(cells.top()) });
        }
    });
    answer
}

#[inline]
fn put_together(exchange: Option<&Exchange>, answer: Payload) -> Result<Payload> {
    match (exchange, answer) {
        (Some(exchange), Payload::Pieces(pieces)) => exchange.put_together(pieces).map(Payload::Value),
        (_, answer) => Ok(answer),
    }
}
