//! Collectives among fibers: where the members meet, and who wakes whom.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use spmd_abi::Type;
use spmd_sched::{Fiber, Stopped};
use spmd_value::{OpKernel, SharedReduction, Value, reduce_all};

use super::board::{Board, Words};
use super::combine::{SlotContents, combine};
use super::round::{FAN, Round};
use crate::transport::{Failure, NonblockingCollective, Payload, Plan, Stamp, Team, TeamResult, Waiter};
use crate::{Group, Result};

/// The most members that use a board. Each reads every other's line, so the work grows as the square.
const BOARD: usize = 8;

/// What the members of one communicator share.
///
/// Members that disagree on a call may go to different places here. They then wait for ever, and the census of
/// that deadlock shows the mismatch.
pub struct Rendezvous {
    members: Group,
    board: Option<Board>,
    /// For every blocking collective that the board does not serve.
    round: Round<SlotContents>,
    open_rounds: Mutex<OpenRounds>,
}

pub struct ThreadTeam {
    rendezvous: Arc<Rendezvous>,
    index: usize,
}

/// The non-blocking collectives that some members have begun and others have not.
#[derive(Default)]
struct OpenRounds {
    /// Each with the number of members that have joined it.
    open: VecDeque<(Arc<Round<SlotContents>>, usize)>,
    closed: usize,
    /// How many each member has begun.
    begun: Vec<usize>,
}

struct Participant {
    round: Arc<Round<SlotContents>>,
    /// Keeps the rendezvous where the members that are yet to come will look for it.
    member: ThreadTeam,
}

impl Rendezvous {
    pub fn new(members: &Group) -> Rendezvous {
        let size = members.size();
        let board = (size <= BOARD).then(|| Board::new(size));
        Rendezvous { members: members.clone(), board, round: Round::new(size), open_rounds: Mutex::default() }
    }

    pub fn member(self: Arc<Self>, index: usize) -> ThreadTeam {
        ThreadTeam { rendezvous: self, index }
    }

    /// # Safety
    /// No member is active.
    pub unsafe fn reset(&self) {
        self.board.iter().for_each(Board::reset);
        // SAFETY: the caller's promise.
        unsafe { self.round.reset() };
        *self.open_rounds.lock() = OpenRounds::default();
    }

    fn wake(&self, fiber: &Fiber, members: impl Iterator<Item = usize>) {
        fiber.wake(members.map(|member| self.members.member(member).index()));
    }

    fn wake_all(&self, fiber: &Fiber) {
        self.wake(fiber, 0..self.members.size());
    }

    /// Wakes the members below `member` in a tree over the indexes, so that most are woken by their own worker.
    fn wake_children(&self, fiber: &Fiber, member: usize) {
        let size = self.members.size();
        let strides = std::iter::successors(Some(1), |stride| Some(stride * FAN));
        let strides = strides.take_while(|&stride| stride < size && member.is_multiple_of(stride * FAN));
        let children = strides.flat_map(|stride| (1..FAN).map(move |step| member + step * stride));
        self.wake(fiber, children.filter(|&child| child < size));
    }
}

impl Team for ThreadTeam {
    fn run(&self, waiter: &mut Waiter, stamp: Stamp, plan: Plan, payload: Payload) -> TeamResult<Payload> {
        let digest = stamp.digest;
        if let Some(board) = &self.rendezvous.board
            && fits_board(&plan, &payload)
        {
            return self.meet_at_board(board, waiter, digest, &plan, payload);
        }
        let answer = self.meet(waiter, digest, &plan, payload)?;
        let (Plan::Reduce { .. } | Plan::ReduceScatter { .. }, Payload::Built(_)) = (&plan, &answer) else {
            return Ok(answer);
        };
        // The reduction is large, so all members work on it and then meet again for its result.
        let work = answer.built::<SharedReduction>();
        work.help();
        self.meet(waiter, digest, &plan, Payload::Built(work))
    }

    fn start(
        &self,
        fiber: &Fiber,
        stamp: Stamp,
        plan: Plan,
        payload: Payload,
    ) -> TeamResult<Box<dyn NonblockingCollective>> {
        let digest = stamp.digest;
        let round = self.rendezvous.open_rounds.lock().join(self.index, self.rendezvous.members.size());
        if let Some(combiner) = round.arrive(self.index, SlotContents::Given(digest, payload)) {
            combine(combiner, &self.rendezvous.members, digest, &plan, false)?;
            self.rendezvous.wake_all(fiber);
        }
        Ok(Box::new(Participant { round, member: Arc::clone(&self.rendezvous).member(self.index) }))
    }
}

impl ThreadTeam {
    fn meet(&self, waiter: &mut Waiter, digest: u64, plan: &Plan, payload: Payload) -> TeamResult<Payload> {
        let Rendezvous { round, members, .. } = &*self.rendezvous;
        if let Some(combiner) = round.arrive(self.index, SlotContents::Given(digest, payload)) {
            combine(combiner, members, digest, plan, true)?;
            // Member 0 is the root of the tree, but going through it would cost a hop.
            waiter.fiber.wake([members.member(0).index()]);
            self.rendezvous.wake_children(waiter.fiber, 0);
        } else {
            wait(waiter, || round.is_answered(self.index))?;
        }
        if self.index != 0 && self.index.is_multiple_of(FAN) {
            self.rendezvous.wake_children(waiter.fiber, self.index);
        }
        Ok(round.take_answer(self.index).into_answer()?)
    }

    fn meet_at_board(
        &self,
        board: &Board,
        waiter: &mut Waiter,
        digest: u64,
        plan: &Plan,
        payload: Payload,
    ) -> TeamResult<Payload> {
        let mut words = Words::default();
        let mut own_type = None;
        if let Payload::Value(value) = payload {
            own_type = Some(value.ty());
            // SAFETY: the value fits the board, so it is no larger than the words.
            unsafe { value.move_to(words.as_mut_ptr().cast()) };
        }
        let turn = board.post(self.index, digest, words);
        if board.is_full(turn) {
            self.rendezvous.wake_all(waiter.fiber);
        } else {
            wait(waiter, || board.is_full(turn))?;
        }
        if !board.all_have(turn, digest) {
            return Err(Failure::Mismatch);
        }
        // SAFETY: the type holds no pointers and is no larger than the words, where a member with our digest put one.
        let value = |member, ty| unsafe { Value::move_from(ty, board.words(member, turn).as_ptr().cast()) };
        let (op, count) = match *plan {
            Plan::Broadcast { root, ty: Some(ty) } => return Ok(Payload::Value(value(root, ty))),
            Plan::Reduce { root, op } if root.is_none_or(|root| root == self.index) => {
                (op, self.rendezvous.members.size())
            }
            Plan::Scan { op, exclusive } => (op, self.index + usize::from(!exclusive)),
            _ => return Ok(Payload::Empty),
        };
        let (Some(ty), 1..) = (own_type, count) else { return Ok(Payload::Empty) };
        let result = match OpKernel::new(op, ty) {
            Some(kernel) => {
                let mut operands = [Words::default(); BOARD];
                (0..count).for_each(|member| operands[member] = board.words(member, turn));
                // SAFETY: each operand starts with a value of the kernel's type, as above, and so does the result.
                unsafe {
                    kernel
                        .reduce_all(&mut operands[..count])
                        .map(|words| Value::move_from(ty, words.as_ptr().cast()))
                }
            }
            None => reduce_all(op, (0..count).map(|member| value(member, ty))),
        };
        result.map(Payload::Value).map_err(|error| Failure::Error(error.into()))
    }
}

impl OpenRounds {
    fn join(&mut self, member: usize, size: usize) -> Arc<Round<SlotContents>> {
        self.begun.resize(size, 0);
        let position = self.begun[member] - self.closed;
        self.begun[member] += 1;
        if position == self.open.len() {
            self.open.push_back((Arc::new(Round::new(size)), 0));
        }
        let (round, joined) = &mut self.open[position];
        let round = Arc::clone(round);
        *joined += 1;
        // Each member joins them in order, so the oldest is full first.
        if *joined == size {
            self.open.pop_front();
            self.closed += 1;
        }
        round
    }
}

impl NonblockingCollective for Participant {
    fn is_done(&self) -> bool {
        self.round.is_answered(self.member.index)
    }

    fn finish(self: Box<Self>) -> Result<Payload> {
        self.round.take_answer(self.member.index).into_answer()
    }
}

/// The same on all members that agree on the call.
fn fits_board(plan: &Plan, payload: &Payload) -> bool {
    let is_small = |ty: &Type| ty.size <= size_of::<Words>() && ty.counted.is_empty();
    match (plan, payload) {
        (Plan::Barrier, Payload::Empty) => true,
        (Plan::Broadcast { ty, .. }, _) => ty.is_some_and(is_small),
        (Plan::Reduce { .. } | Plan::Scan { .. }, Payload::Value(value)) => is_small(value.ty()),
        _ => false,
    }
}

#[inline]
pub fn wait(waiter: &mut Waiter, ready: impl Fn() -> bool) -> Result<(), Stopped> {
    waiter.fiber.wait(|| {
        if ready() {
            return Some(());
        }
        (waiter.progress)();
        None
    })
}
