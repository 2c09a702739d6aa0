//! Collectives of a few bytes among a few members, on their board.
//!
//! Each is the same exchange. A member posts a run of elements. It then takes the runs of those whose data flows to it, or its own
//! part of each, and joins or reduces them. If any member's run is too long, all go on to the collective's plan.

use std::ops::Range;

use spmd_abi::{DataFlow, Op, Operation, Type};
use spmd_value::{Array, Destination, Shape, ValueRef, Written, copy_bytes, reduce_runs};

use super::Quick;
use crate::report::CallSignature;
use crate::transport::CollectiveFailure;
use crate::transport::threads::{Brief, PostingHeader, RoundVisit};
use crate::{Communicator, Cuts, OpIdentity, Result, block};

/// One member's call of a blocking collective, with its arguments unchecked.
#[derive(Clone, Copy)]
pub struct SmallCall<'a> {
    pub operation: Operation,
    /// The type of what members give, and what this one does.
    pub ty: &'static Type,
    pub given: Option<ValueRef<'a>>,
    pub root: Option<i64>,
    /// How what is given is cut, if it is.
    pub cuts: Option<Cuts<'a>>,
    pub op: Option<SmallOp>,
}

#[derive(Clone, Copy)]
pub enum SmallOp {
    BuiltIn(Op),
    /// The library applies it. See [`Quick::post_operand`].
    User(OpIdentity),
}

impl<'a> SmallCall<'a> {
    /// One in which every member gives a value, and which has no root, cuts or op.
    #[inline(always)]
    pub fn of(operation: Operation, given: ValueRef<'a>) -> SmallCall<'a> {
        SmallCall { operation, ty: given.ty(), given: Some(given), root: None, cuts: None, op: None }
    }

    /// The type of the run's elements, if the board serves the call. That depends only on what the members have to agree on.
    #[inline(always)]
    fn element(&self) -> Option<&'static Type> {
        let takes_runs = !matches!(self.operation, Operation::Gather | Operation::Allgather)
            && !matches!(self.op, Some(SmallOp::User(_)));
        let element = match self.ty.as_array() {
            Some((element, 1)) if takes_runs => element,
            _ => self.ty,
        };
        let is_for_windows = matches!(self.op, Some(SmallOp::BuiltIn(Op::Replace | Op::NoOp)));
        (element.counted.is_empty() && element.size <= Brief::CAPACITY && !is_for_windows).then_some(element)
    }

    /// The members whose runs the result is made of.
    #[inline(always)]
    fn sources(&self, comm: &Communicator) -> Range<usize> {
        let mut sources = comm.sources(self.operation.flow(), self.root);
        sources.end -= usize::from(self.operation == Operation::Exscan);
        sources
    }

    /// As the plan's. The arrays are 1-D, so each axis is 0.
    #[inline(always)]
    fn signature(&self) -> CallSignature {
        use Operation::*;
        let mut signature = CallSignature::typed(self.operation, self.ty);
        signature.root = self.root.map(|root| root as usize);
        signature.axis = matches!(self.operation, Gatherv | Allgatherv | Scatterv | Alltoallv).then_some(0);
        signature.join_axis = (self.operation == Alltoallv).then_some(0);
        if let Some(op) = self.op {
            let identity = match op {
                SmallOp::BuiltIn(op) => OpIdentity::built_in(op),
                SmallOp::User(identity) => identity,
            };
            (signature.op, signature.op_fingerprint) = (Some(identity.name), identity.fingerprint);
        }
        match self.cuts.and_then(|cuts| cuts.counts) {
            Some(counts) if self.operation == ReduceScatter => signature.with("counts", counts),
            _ => signature,
        }
    }

    /// Whether the plan would accept the arguments, with a run of `count` elements.
    #[inline(always)]
    fn is_right(&self, count: usize, size: usize) -> bool {
        let has_root = self.root.is_some_and(|root| (root as usize) < size);
        (has_root || !self.operation.is_rooted())
            && match (self.operation, self.given.and(self.cuts)) {
                (_, None) => true,
                (Operation::Scatter | Operation::Alltoall, _) => count == size,
                (Operation::ReduceScatterBlock, _) => count.is_multiple_of(size),
                (_, Some(cuts)) => cuts.check(count, size).is_ok(),
            }
    }
}

impl Quick<'_> {
    #[inline(always)]
    pub fn barrier(&mut self, comm: &Communicator) -> Option<Result<()>> {
        self.agree(
            comm,
            #[inline(always)]
            || CallSignature::of(Operation::Barrier),
        )
    }

    /// A barrier, which also checks that all members are in the same call.
    #[inline(always)]
    pub(crate) fn agree(
        &mut self,
        comm: &Communicator,
        signature: impl Fn() -> CallSignature,
    ) -> Option<Result<()>> {
        Some(
            self.meet(
                comm,
                signature,
                #[inline(always)]
                |_| true,
            )?
            .map(drop),
        )
    }

    /// Its op, if it has one, is built in.
    #[inline(always)]
    pub fn collective(
        &mut self,
        comm: &Communicator,
        call: SmallCall,
        out: Destination,
    ) -> Option<Result<Written>> {
        let op = match call.op {
            Some(SmallOp::BuiltIn(op)) => Some(op),
            Some(SmallOp::User(_)) => return None,
            None => None,
        };
        let element = call.element()?;
        let turn = match self.exchange(comm, call, element)? {
            Ok(turn) => turn,
            Err(error) => return Some(Err(error)),
        };
        let answer = Agreed { turn: &turn, element, own: call.cuts.map(|_| comm.rank) };
        // Only the plan can say which rank's array does not fit.
        if op.is_some() && call.ty != element && !answer.are_equally_long() {
            comm.repeat_sequence();
            return None;
        }
        let sources = call.sources(comm);
        if sources.is_empty() {
            return Some(Ok(out.nothing()));
        }
        let is_optional = call.operation.flow() == DataFlow::ToRoot || call.operation == Operation::Exscan;
        Some(answer.write(sources, op, if is_optional { out.some() } else { out }))
    }

    /// Begins a reduction with a program's own op, and gives how many members' operands this one has to fold.
    ///
    /// Compiled code does that, so the op can be inlined. The rank is [in the op](crate::Caller::set_in_op) from here on, which keeps
    /// it from posting again while it [reads the operands](Communicator::read_operands).
    #[inline(always)]
    pub fn post_operand(&mut self, comm: &Communicator, call: SmallCall) -> Option<Result<usize>> {
        if let Err(error) = self.exchange(comm, call, call.element()?)? {
            return Some(Err(error));
        }
        self.caller().set_in_op(true);
        Some(Ok(call.sources(comm).len()))
    }

    /// Posts the call's run of `element`s, and waits for all the others'.
    #[inline(always)]
    fn exchange<'c>(
        &mut self,
        comm: &'c Communicator,
        call: SmallCall,
        element: &Type,
    ) -> Option<Result<RoundVisit<'c, Brief>>> {
        let size = comm.size();
        let (data, count) = match call.given {
            Some(given) => {
                given.as_array().map_or((given.data(), 1), |array| (array.data().cast_const(), array.len()))
            }
            None => (std::ptr::null(), 0),
        };
        if !call.is_right(count, size) {
            return None;
        }
        self.meet(
            comm,
            #[inline(always)]
            move || call.signature(),
            #[inline(always)]
            move |brief| {
                let has_gaps = call.cuts.is_some_and(|cuts| cuts.displacements.is_some());
                if count * element.size.max(1) > Brief::CAPACITY || has_gaps {
                    return false;
                }
                if call.given.is_some() {
                    // SAFETY: the run fits.
                    unsafe { copy_bytes(data, brief.room_for(count * element.size), count * element.size) };
                }
                match call.given.and(call.cuts) {
                    Some(cuts) => write_ends(&mut brief.ends[..size], cuts, count),
                    None => brief.ends = [count as u16; _],
                }
                true
            },
        )
    }

    /// Posts what `write` says has fitted, and waits for all. It gives `None` if the plan has to be carried out instead.
    #[inline(always)]
    fn meet<'c>(
        &mut self,
        comm: &'c Communicator,
        signature: impl Fn() -> CallSignature,
        write: impl FnOnce(&mut Brief) -> bool,
    ) -> Option<Result<RoundVisit<'c, Brief>>> {
        let board = comm.board(self.transport)?;
        let sequence = comm.next_sequence(self.state.recoveries);
        let digest = signature().digest(sequence);
        let turn = board.post_with(
            comm.rank,
            #[inline(always)]
            |brief| PostingHeader { digest, is_overfull: !write(brief), ..PostingHeader::default() },
        );
        match self.await_all(comm, &turn) {
            Ok(true) => Some(Ok(turn)),
            Ok(false) => {
                comm.repeat_sequence();
                None
            }
            Err(failure) => Some(Err(self.caller().explain(failure, comm, sequence, &signature()))),
        }
    }

    /// Whether all that the members had to post has fitted.
    #[inline(always)]
    fn await_all(
        &mut self,
        comm: &Communicator,
        turn: &RoundVisit<Brief>,
    ) -> Result<bool, CollectiveFailure> {
        if turn.is_full_after_fence() {
            self.fiber.wake_after_fence(comm.local.iter().map(|member| member.index()));
        } else {
            wait_until_full(turn, self.caller())?;
        }
        self.fiber.count_operation();
        let header = turn.header_of_all();
        if header.is_mismatch { Err(CollectiveFailure::Mismatch) } else { Ok(!header.is_overfull) }
    }
}

impl Communicator {
    /// Fills an array with what the first members have posted in [`Quick::post_operand`].
    ///
    /// # Safety
    /// That was this rank's last collective here. The array is unshared, and has the operands' type and the count that it gave.
    #[inline(always)]
    pub unsafe fn read_operands(&self, operands: &mut Array) {
        let turn = self.known_board().expect("an operand has been posted").last_turn(self.rank);
        let size = operands.element().size;
        for member in 0..operands.len() {
            // SAFETY: the turn is full, and its cells stay until this member has posted again. Each holds a value without pointers.
            unsafe { copy_bytes(turn.posting(member).bytes(), operands.data().add(member * size), size) }
        }
    }
}

#[inline(never)]
fn wait_until_full(turn: &RoundVisit<Brief>, mut caller: crate::Caller) -> Result<(), spmd_sched::Stopped> {
    caller.fiber.wait(
        #[inline(always)]
        || {
            if turn.is_full() {
                return Some(());
            }
            caller.progress();
            None
        },
    )
}

/// What one member reads of a board whose members agree.
struct Agreed<'a> {
    turn: &'a RoundVisit<'a, Brief>,
    element: &'static Type,
    /// The part of each run that is for this member, if they are cut.
    own: Option<usize>,
}

impl Agreed<'_> {
    #[inline(always)]
    fn write(&self, sources: Range<usize>, op: Option<Op>, out: Destination) -> Result<Written> {
        let mut count = 0;
        for source in if op.is_some() { 0..1 } else { sources.clone() } {
            count += self.part(source).len();
        }
        let Some((element, 1)) = out.ty().as_array() else {
            assert!(out.ty() == self.element && count == 1);
            // SAFETY: there is room for the one element.
            return unsafe {
                out.fill_with(
                    #[inline(always)]
                    |place| self.put_together(sources, op, place, 1),
                )
            };
        };
        assert_eq!(element, self.element);
        // SAFETY: all of the new array is written.
        unsafe {
            let array = Shape::with_ints(&[count as i64], |shape| Array::uninitialised(out.ty(), shape))?;
            self.put_together(sources, op, array.data(), count)?;
            Ok(out.fill(array)?)
        }
    }

    /// # Safety
    /// `out` has room for the result, which is `count` elements.
    #[inline(always)]
    unsafe fn put_together(
        &self,
        sources: Range<usize>,
        op: Option<Op>,
        mut out: *mut u8,
        count: usize,
    ) -> Result<()> {
        let element = self.element;
        // SAFETY: the caller's promise. Each run is of elements without pointers, and the runs of a reduction are cut alike.
        unsafe {
            match op {
                Some(op) => {
                    let start = self.part(0).start * element.size;
                    let run = move |source| self.brief(source).bytes().wrapping_add(start);
                    reduce_runs(op, element, (sources.end, run), out, count)?
                }
                None => {
                    for source in sources {
                        let (run, part) = (self.brief(source).bytes(), self.part(source));
                        copy_bytes(run.add(part.start * element.size), out, part.len() * element.size);
                        out = out.add(part.len() * element.size);
                    }
                }
            }
        }
        Ok(())
    }

    /// Which of the elements that a member has posted are for this one.
    #[inline(always)]
    fn part(&self, source: usize) -> Range<usize> {
        let ends = &self.brief(source).ends;
        match self.own {
            None | Some(0) => 0..ends[0].into(),
            Some(own) => ends[own - 1].into()..ends[own].into(),
        }
    }

    /// Whether all members have posted equally many elements.
    #[inline(always)]
    fn are_equally_long(&self) -> bool {
        let (last, mut are_equal) = (self.turn.size() - 1, true);
        for member in 0..last {
            are_equal &= self.brief(member).ends[last] == self.brief(last).ends[last];
        }
        are_equal
    }

    #[inline(always)]
    fn brief(&self, member: usize) -> &Brief {
        // SAFETY: the turn is full, and nobody climbs on a board.
        unsafe { self.turn.posting(member) }
    }
}

/// Where each member's part ends. The cuts have been checked, and leave no gaps.
#[inline(always)]
fn write_ends(ends: &mut [u16], cuts: Cuts, count: usize) {
    let (members, mut end) = (ends.len(), 0);
    for (member, place) in ends.iter_mut().enumerate() {
        end = match cuts.counts {
            Some(counts) => end + counts[member] as usize,
            None if count == members => end + 1,
            None => block(count, members, member).end,
        };
        *place = end as u16;
    }
}
