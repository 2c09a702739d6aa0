//! Collectives. Each primitive serves a blocking operation and its twin: it starts one if its result is a request.
//!
//! What only the root gives comes as an optional, which elsewhere still tells the type.

use spmd_abi::{Kind, Operation, Primitive, Type};
use spmd_coll::{Action, Schedule};
use spmd_comm::{Collective, Communicator, Cuts, Operator, Reduction, Result};
use spmd_value::{Array, Function, Value, ValueRef};

use super::operator;
use crate::bind::{Direct, FromArgument, Invocation, ResultType, Slots};
use crate::{Fault, Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    barrier,
    bcast,
    gather = collective!(gather(value, root)),
    allgather = collective!(allgather(value)),
    gatherv = collective!(gatherv(part, root, axis)),
    allgatherv = collective!(allgatherv(part, axis)),
    scatter,
    scatterv,
    alltoall = collective!(alltoall(items)),
    alltoallv,
    print_ordered,
    allreduce,
    reduction,
    operands,
    begin_reduction,
    left_size,
    share,
    send_operand = caller!(send_operand(comm, value, dest)),
    receive_operand,
    set_in_op = caller!(set_in_op(entering)),
    check_op
];

type Ints<'a> = Option<&'a [i64]>;

/// What every collective's primitive starts with: the rank, the type of the result, and the communicator.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    rank: &'a Rank,
    pub result: &'static Type,
    pub comm: &'a Communicator,
}

impl Member<'_> {
    #[inline(always)]
    pub fn carry_out(self, collective: Collective) -> Result<Value> {
        self.rank.communicate(
            #[inline(always)]
            |caller| match self.result.kind {
                Kind::Handle => Ok(Value::new(self.result, caller.start(self.comm, collective)?)?),
                _ => caller.run(self.comm, collective, self.result),
            },
        )
    }
}

impl<'a> FromArgument<'a, Direct> for Member<'a> {
    fn accepts(slots: &mut Slots<'_>) -> bool {
        <&Communicator>::accepts(slots)
    }

    #[inline(always)]
    unsafe fn read(call: &'a Invocation<'a>, slots: &mut Slots<'_>) -> Self {
        // SAFETY: the communicator's slot was accepted, and the other two take none.
        let (rank, ResultType(result), comm) = unsafe {
            (<&Rank>::read(call, slots), ResultType::read(call, slots), FromArgument::read(call, slots))
        };
        Member { rank, result, comm }
    }
}

/// The array in an optional.
pub fn roots_array(optional: ValueRef<'_>) -> Option<&Array> {
    optional.payload()?.as_array()
}

fn barrier(member: Member) -> Result<Value> {
    member.carry_out(member.comm.barrier())
}

fn bcast(member: Member, value: ValueRef, root: Option<i64>) -> Result<Value> {
    let given = value.payload().map(ValueRef::to_owned);
    member.carry_out(member.comm.bcast(given, value.field(0).ty(), root)?)
}

fn scatter(member: Member, items: ValueRef, root: Option<i64>) -> Result<Value> {
    member.carry_out(member.comm.scatter(roots_array(items).cloned(), items.field(0).ty(), root)?)
}

fn scatterv(
    member: Member,
    whole: ValueRef,
    root: Option<i64>,
    axis: i64,
    (counts, displacements): (Ints, Ints),
) -> Result<Value> {
    let (cuts, ty) = (Cuts { counts, displacements }, whole.field(0).ty());
    member.carry_out(member.comm.scatterv(roots_array(whole).cloned(), ty, root, axis, cuts)?)
}

fn alltoallv(
    member: Member,
    whole: Array,
    (counts, displacements): (Ints, Ints),
    axis: i64,
    join_axis: i64,
) -> Result<Value> {
    member.carry_out(member.comm.alltoallv(whole, Cuts { counts, displacements }, axis, join_axis)?)
}

fn print_ordered(rank: &Rank, comm: &Communicator, line: Value) -> Result<(), Fault> {
    // Output that is held to the end is held where it comes from, which may be another process.
    let is_held = rank.process.output.is_ordered();
    if is_held {
        comm.check()?;
        rank.print(rank.index(), line.get().unwrap_or_default())?;
    }
    let print_line = |(member, line): (spmd_comm::WorldRank, &str)| rank.print(member.index(), line);
    let print = |mut lines: &mut dyn Iterator<Item = (spmd_comm::WorldRank, &str)>| {
        let printed = if is_held { Ok(()) } else { (&mut lines).try_for_each(print_line) };
        rank.publish();
        printed
    };
    rank.communicate(|caller| caller.print_ordered(comm, line, print))
}

/// The library's `_Reduction`: the operation's name, its root and its counts.
type Named<'a> = (&'a str, Option<i64>, Ints<'a>);

/// A schedule as the library's `_follow` reads it. A step has its kind, the buffer that it sends or fills, and its peer
/// or its operands.
type EncodedSchedule = (Vec<(usize, usize, usize, usize)>, bool);

/// The commonest reduction by far, whose code is much shorter for knowing its kind.
fn allreduce(member: Member, value: Value, code: i64) -> Result<Value> {
    member.carry_out(member.comm.reduction(Reduction::of(Operation::Allreduce), value, operator(code))?)
}

fn reduction(member: Member, named: Named, value: Value, code: i64) -> Result<Value> {
    member.carry_out(member.comm.reduction(decode(named), value, operator(code))?)
}

fn operands(member: Member, named: Named, value: Value, op: &Function) -> Result<Value> {
    member.carry_out(member.comm.reduction(decode(named), value, users(op))?)
}

fn begin_reduction(member: Member, named: Named, value: Value, op: &Function) -> Result<EncodedSchedule> {
    let Schedule { steps, has_result } = member
        .rank
        .communicate(|caller| caller.begin_reduction(member.comm, decode(named), &value, users(op)))?;
    let encode = |step| match step {
        Action::Send { to, buffer } => (0, buffer as usize, to, 0),
        Action::Receive { from, buffer } => (1, buffer as usize, from, 0),
        Action::Copy { from, into } => (2, into as usize, from as usize, 0),
        Action::Combine { left, right, into, .. } => (3, into as usize, left as usize, right as usize),
    };
    Ok((steps.into_iter().map(encode).collect(), has_result))
}

fn left_size(count: i64) -> usize {
    spmd_coll::tree::left_size(count as usize)
}

fn share(comm: &Communicator, named: Named, whole: Value) -> Result<(usize, usize)> {
    Ok(comm.share(decode(named), &whole)?.map_or((0, 0), |share| (share.start, share.end)))
}

fn receive_operand(
    rank: &Rank,
    ResultType(ty): ResultType,
    comm: &Communicator,
    source: i64,
) -> Result<Value> {
    rank.communicate(|caller| caller.receive_operand(comm, source, ty))
}

fn check_op(code: i64) -> Result<()> {
    operator(code).name().map(drop)
}

fn users(op: &Function) -> Operator {
    Operator::User(op.name(), op.fingerprint())
}

#[inline]
fn decode((operation, root, counts): Named<'_>) -> Reduction<'_> {
    let operation = operation.parse().expect("the library's name is in the table");
    Reduction { operation, root, counts }
}
