//! Collectives. Each primitive serves a blocking operation and its twin: it starts one if its result is a request.
//!
//! What only the root gives comes as an optional, which elsewhere still tells the type.

use std::sync::Arc;

use spmd_abi::{Kind, Op, Operation, Primitive};
use spmd_coll::{Action, Schedule};
use spmd_comm::{
    Collective, Communicator, Cuts, OpIdentity, Operator, ReductionKind, Result, SmallCall, SmallOp,
};
use spmd_value::{Array, Destination, FunctionValue, Movable, Value, ValueRef, Written};

use super::in_general;
use crate::bind::{Direct, FromArgument, Invocation, ResultType, Slots};
use crate::{Fault, Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    barrier,
    bcast,
    gather,
    allgather,
    gatherv,
    allgatherv,
    scatter,
    scatterv,
    alltoall,
    alltoallv,
    print_ordered,
    allreduce,
    scan,
    exscan,
    reduce_to,
    iallreduce,
    reduction = reduce,
    sparse_alltoall,
    post_operand,
    read_operands,
    user_reduction,
    operands = Rank::operands,
    combined = Rank::set_combined,
    is_flat,
    begin_reduction,
    send_operand = caller!(send_operand(comm, value, dest)),
    receive_operand,
    set_in_op = Rank::set_in_op,
    check_op
];

type Ints<'a> = Option<&'a [i64]>;

/// A [`SmallCall`] without its value: the operation, the root, the cuts and the op.
type Arguments<'a> = (Operation, Option<i64>, Option<Cuts<'a>>, Option<SmallOp>);

/// What every collective's primitive starts with: the rank, the place of the result, and the communicator.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    rank: &'a Rank,
    pub result: Destination<'a>,
    pub comm: &'a Communicator,
}

impl Member<'_> {
    /// Each twin has a function of its own, since very many ranks keep their frames while they wait. Handing on the `Result` spares a
    /// copy of the collective.
    #[inline(always)]
    pub fn carry_out(self, collective: Result<Collective>) -> Result<Written> {
        if self.is_blocking() { self.run(collective) } else { in_general(move || self.start(collective?)) }
    }

    #[inline(never)]
    fn run(self, collective: Result<Collective>) -> Result<Written> {
        let result = self.rank.communicate(
            #[inline(always)]
            |caller| caller.run(self.comm, collective?, self.result.ty()),
        )?;
        Ok(self.result.fill(result)?)
    }

    #[inline(always)]
    fn start(self, collective: Collective) -> Result<Written> {
        let request = self.rank.communicate(
            #[inline(always)]
            |caller| caller.start(self.comm, collective),
        )?;
        Ok(self.result.fill(request)?)
    }

    /// Carries out a call on the board if it can, and else the collective that `describe` gives.
    #[inline(always)]
    fn small_or(
        self,
        call: Option<SmallCall>,
        describe: impl FnOnce() -> Result<Collective>,
    ) -> Result<Written> {
        self.small(call).unwrap_or_else(|| in_general(move || self.carry_out(describe())))
    }

    /// The same for a call in which each member gives up a value.
    #[inline(always)]
    fn giving<'c>(
        self,
        value: Movable,
        call: Option<Arguments<'c>>,
        describe: impl FnOnce(Value) -> Result<Collective>,
    ) -> Result<Written> {
        let call = call.map(
            #[inline(always)]
            |(operation, root, cuts, op)| SmallCall {
                root,
                cuts,
                op,
                ..SmallCall::of(operation, value.as_ref())
            },
        );
        match self.small(call) {
            Some(outcome) => {
                value.release();
                outcome
            }
            None => in_general(move || self.carry_out(describe(value.into_value()))),
        }
    }

    #[inline(always)]
    fn small(self, call: Option<SmallCall>) -> Option<Result<Written>> {
        let call = call.filter(|_| self.is_blocking())?;
        self.rank.quickly(
            #[inline(always)]
            |quick| quick.collective(self.comm, call, self.result),
        )
    }

    #[inline(always)]
    fn is_blocking(self) -> bool {
        !matches!(self.result.ty().kind, Kind::Handle)
    }
}

impl<'a> FromArgument<'a, Direct> for Member<'a> {
    fn accepts(slots: &mut Slots<'_>) -> bool {
        <&Communicator>::accepts(slots)
    }

    #[inline(always)]
    unsafe fn read(call: &'a Invocation<'a>, slots: &mut Slots<'_>) -> Self {
        // SAFETY: the communicator's slot was accepted, and the other two take none.
        let (rank, result, comm) = unsafe {
            (<&Rank>::read(call, slots), Destination::read(call, slots), FromArgument::read(call, slots))
        };
        Member { rank, result, comm }
    }
}

/// The fields of the library's `_Reduction`, as three arguments. Taking a struct apart would cost a small reduction a tenth of its time.
impl<'a> FromArgument<'a, Direct> for ReductionKind<'a> {
    fn accepts(slots: &mut Slots<'_>) -> bool {
        <&str>::accepts(slots) && <Option<i64>>::accepts(slots) && Ints::accepts(slots)
    }

    #[inline(always)]
    unsafe fn read(call: &'a Invocation<'a>, slots: &mut Slots<'_>) -> Self {
        // SAFETY: the three slots were accepted.
        let (name, root, counts) = unsafe {
            (<&str>::read(call, slots), FromArgument::read(call, slots), FromArgument::read(call, slots))
        };
        ReductionKind { operation: named(name), root, counts }
    }
}

#[inline(always)]
fn named(operation: &str) -> Operation {
    operation.parse().expect("the library's name is in the table")
}

/// The array in an optional.
pub fn roots_array(optional: ValueRef<'_>) -> Option<&Array> {
    optional.payload()?.as_array()
}

#[inline(always)]
fn barrier(member: Member) -> Result<Written> {
    match member
        .is_blocking()
        .then(
            #[inline(always)]
            || {
                member.rank.quickly(
                    #[inline(always)]
                    |quick| quick.barrier(member.comm),
                )
            },
        )
        .flatten()
    {
        Some(outcome) => outcome.map(|()| member.result.nothing()),
        None => in_general(move || member.carry_out(Ok(member.comm.barrier()))),
    }
}

#[inline(always)]
fn bcast(member: Member, value: ValueRef, root: Option<i64>) -> Result<Written> {
    member.small_or(Some(from_root(Operation::Bcast, value, root, None)), move || {
        member.comm.bcast(value.payload().map(ValueRef::to_owned), value.ty().payload().ty, root)
    })
}

#[inline(always)]
fn gather(member: Member, value: Movable, root: Option<i64>) -> Result<Written> {
    member.giving(value, Some((Operation::Gather, root, None, None)), move |value| {
        member.comm.gather(value, root)
    })
}

#[inline(always)]
fn allgather(member: Member, value: Movable) -> Result<Written> {
    member.giving(value, Some((Operation::Allgather, None, None, None)), move |value| {
        member.comm.allgather(value)
    })
}

#[inline(always)]
fn gatherv(member: Member, part: Movable, root: Option<i64>, axis: i64) -> Result<Written> {
    let call = (axis == 0).then_some((Operation::Gatherv, root, None, None));
    member.giving(part, call, move |part| member.comm.gatherv(array(part), root, axis))
}

#[inline(always)]
fn allgatherv(member: Member, part: Movable, axis: i64) -> Result<Written> {
    let call = (axis == 0).then_some((Operation::Allgatherv, None, None, None));
    member.giving(part, call, move |part| member.comm.allgatherv(array(part), axis))
}

#[inline(always)]
fn scatter(member: Member, items: ValueRef, root: Option<i64>) -> Result<Written> {
    member.small_or(Some(from_root(Operation::Scatter, items, root, Some(Cuts::default()))), move || {
        member.comm.scatter(roots_array(items).cloned(), items.ty().payload().ty, root)
    })
}

#[inline(always)]
fn scatterv(
    member: Member,
    whole: ValueRef,
    root: Option<i64>,
    axis: i64,
    (counts, displacements): (Ints, Ints),
) -> Result<Written> {
    let cuts = Cuts { counts, displacements };
    member.small_or((axis == 0).then(|| from_root(Operation::Scatterv, whole, root, Some(cuts))), move || {
        member.comm.scatterv(roots_array(whole).cloned(), whole.ty().payload().ty, root, axis, cuts)
    })
}

#[inline(always)]
fn alltoall(member: Member, items: Movable) -> Result<Written> {
    let call = Some((Operation::Alltoall, None, Some(Cuts::default()), None));
    member.giving(items, call, move |items| member.comm.alltoall(array(items)))
}

#[inline(always)]
fn alltoallv(
    member: Member,
    whole: Movable,
    (counts, displacements): (Ints, Ints),
    axis: i64,
    join_axis: i64,
) -> Result<Written> {
    let cuts = Cuts { counts, displacements };
    let call = (axis == 0 && join_axis == 0).then_some((Operation::Alltoallv, None, Some(cuts), None));
    member.giving(whole, call, move |whole| member.comm.alltoallv(array(whole), cuts, axis, join_axis))
}

/// A call in which only the root gives a value, which comes as an optional.
#[inline(always)]
fn from_root<'a>(
    operation: Operation,
    given: ValueRef<'a>,
    root: Option<i64>,
    cuts: Option<Cuts<'a>>,
) -> SmallCall<'a> {
    SmallCall { operation, ty: given.ty().payload().ty, given: given.payload(), root, cuts, op: None }
}

fn array(value: Value) -> Array {
    value.into_array().expect("the library gives an array")
}

/// `given` is an array of pairs of a destination and a value.
fn sparse_alltoall(rank: &Rank, comm: &Communicator, given: &Array) -> Result<Vec<Value>> {
    let address = |pair: ValueRef| {
        (pair.field(0).get::<i64>().expect("it is a rank") as usize, pair.field(1).to_owned())
    };
    let ty = given.element().fields()[1].ty;
    rank.communicate(|caller| caller.sparse_alltoall(comm, ty, given.iter().map(address).collect()))
}

fn print_ordered(rank: &Rank, comm: &Communicator, line: Value) -> Result<(), Fault> {
    // Output that is held to the end is held where it comes from, which may be another process.
    let is_held = rank.process.output.is_ordered();
    if is_held {
        comm.check()?;
        rank.print(rank.id(), line.get().unwrap_or_default())?;
    }
    let print_line = |(member, line): (spmd_comm::WorldRank, &str)| rank.print(member, line);
    let print = |mut lines: &mut dyn Iterator<Item = (spmd_comm::WorldRank, &str)>| {
        if is_held { Ok(()) } else { (&mut lines).try_for_each(print_line) }
    };
    rank.communicate(|caller| caller.print_ordered(comm, line, print))
}

/// A schedule as the library's `_follow` reads it. A step has its kind, the buffer that it sends or fills, and its peer
/// or its operands.
type EncodedSchedule = (Vec<(usize, usize, usize, usize)>, bool);

/// Each reduction that may be of one number has its own primitive, whose code is much shorter for knowing its kind.
#[inline(always)]
fn allreduce(member: Member, value: Movable, code: i64) -> Result<Written> {
    reduce(member, ReductionKind::of(Operation::Allreduce), value, code)
}

#[inline(always)]
fn scan(member: Member, value: Movable, code: i64) -> Result<Written> {
    reduce(member, ReductionKind::of(Operation::Scan), value, code)
}

#[inline(always)]
fn exscan(member: Member, value: Movable, code: i64) -> Result<Written> {
    reduce(member, ReductionKind::of(Operation::Exscan), value, code)
}

#[inline(always)]
fn reduce_to(member: Member, value: Movable, code: i64, root: Option<i64>) -> Result<Written> {
    reduce(member, ReductionKind { root, ..ReductionKind::of(Operation::Reduce) }, value, code)
}

/// So has the commonest non-blocking collective.
#[inline(always)]
fn iallreduce(member: Member, value: Movable, code: i64) -> Result<Written> {
    let (kind, op) = (ReductionKind::of(Operation::Allreduce), Operator::BuiltIn(built_in(code)));
    member.start(member.comm.reduction(kind, value.into_value(), op)?)
}

#[inline(always)]
fn built_in(code: i64) -> Op {
    Op::from_code(code).expect("the op is built in")
}

#[inline(always)]
fn reduce(member: Member, reduction: ReductionKind, value: Movable, code: i64) -> Result<Written> {
    let op = built_in(code);
    let call = (reduction.operation, reduction.root, reduction.cuts(), Some(SmallOp::BuiltIn(op)));
    member.giving(value, Some(call), move |value| {
        describe(member.comm, reduction, value, Operator::BuiltIn(op))
    })
}

#[inline(never)]
fn describe(comm: &Communicator, reduction: ReductionKind, value: Value, op: Operator) -> Result<Collective> {
    comm.reduction(reduction, value, op)
}

/// Compiles a copy of the body for each reduction that may be of one number, in which the operation is a constant. A closure would be
/// compiled only once.
macro_rules! by_operation {
    ($reduction:ident => $body:expr) => {
        match $reduction.operation {
            Operation::Allreduce => by_operation!($reduction, Allreduce, None, $body),
            Operation::Scan => by_operation!($reduction, Scan, None, $body),
            Operation::Exscan => by_operation!($reduction, Exscan, None, $body),
            Operation::Reduce => by_operation!($reduction, Reduce, $reduction.root, $body),
            _ => $body,
        }
    };
    ($reduction:ident, $operation:ident, $root:expr, $body:expr) => {{
        let $reduction = ReductionKind { root: $root, ..ReductionKind::of(Operation::$operation) };
        $body
    }};
}

#[inline(always)]
fn post_operand(
    member: Member,
    reduction: ReductionKind,
    value: ValueRef,
    op: &FunctionValue,
) -> Result<Option<usize>> {
    let op = Some(SmallOp::User(OpIdentity::of(op)));
    let posted = by_operation!(reduction => {
        let call = SmallCall { root: reduction.root, op, ..SmallCall::of(reduction.operation, value) };
        member.rank.quickly(#[inline(always)] |quick| quick.post_operand(member.comm, call))
    });
    posted.transpose()
}

#[inline(always)]
fn read_operands(comm: &Communicator, operands: &mut Array) -> Result<()> {
    operands.unshare()?;
    // SAFETY: only the library's `_fold_tree` calls this, with the count and the type of its `_post_operand`.
    unsafe { comm.read_operands(operands) };
    Ok(())
}

fn user_reduction(
    member: Member,
    reduction: ReductionKind,
    value: Value,
    op: &FunctionValue,
    applier: &FunctionValue,
) -> Result<Written> {
    // SAFETY: the library's `_reduce_by_plan` gives such an applier.
    let op = unsafe { member.rank.user_op(op, applier) };
    member.carry_out(describe(member.comm, reduction, value, Operator::User(Arc::new(op))))
}

/// `like` is an optional of the type in question.
fn is_flat(like: ValueRef) -> bool {
    like.ty().counted.is_empty()
}

fn begin_reduction(
    member: Member,
    reduction: ReductionKind,
    value: ValueRef,
    op: &FunctionValue,
) -> Result<EncodedSchedule> {
    let Schedule { steps, has_result } = member.rank.communicate(|caller| {
        caller.begin_reduction(member.comm, reduction, value.ty(), OpIdentity::of(op))
    })?;
    let encode = |step| match step {
        Action::Send { to, buffer } => (0, buffer as usize, to, 0),
        Action::Receive { from, buffer } => (1, buffer as usize, from, 0),
        Action::Copy { from, into } => (2, into as usize, from as usize, 0),
        Action::Combine { left, right, into, .. } => (3, into as usize, left as usize, right as usize),
    };
    Ok((steps.into_iter().map(encode).collect(), has_result))
}

fn receive_operand(
    rank: &Rank,
    ResultType(ty): ResultType,
    comm: &Communicator,
    operation: &str,
    source: i64,
) -> Result<Value> {
    rank.communicate(|caller| caller.receive_operand(comm, named(operation), source, ty))
}

fn check_op(code: i64) -> Result<()> {
    Op::from_code(code).map_or(Ok(()), |op| Operator::BuiltIn(op).identity().map(drop))
}
