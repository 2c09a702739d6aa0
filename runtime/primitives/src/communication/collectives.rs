//! Collectives. Each primitive serves a blocking operation and its twin: it starts one if its result is a request.
//!
//! What only the root gives comes as an optional, which elsewhere still tells the type.

use spmd_abi::{Kind, Operation, Primitive};
use spmd_coll::{Schedule, Step};
use spmd_comm::{Collective, Cuts, Operator, Reduction, Result};
use spmd_value::{Array, Function, Handle, Value, ValueRef};

use super::{Comm, operator};
use crate::bind::ResultType;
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
    reduction,
    operands,
    begin_reduction,
    left_size,
    share,
    send_operand,
    receive_operand,
    set_in_op,
    check_op
];

type Ints<'a> = Option<&'a [i64]>;

#[inline(always)]
pub fn carry_out(
    rank: &Rank,
    ResultType(ty): ResultType,
    comm: &Comm,
    collective: Collective,
) -> Result<Value> {
    rank.communicate(
        #[inline(always)]
        |caller| match ty.kind {
            Kind::Handle => Ok(Value::new(ty, Handle::new(caller.start(comm, collective)?))?),
            _ => caller.run(comm, collective, ty),
        },
    )
}

/// The array in an optional.
pub fn roots_array(optional: ValueRef<'_>) -> Option<&Array> {
    optional.payload()?.as_array()
}

fn barrier(rank: &Rank, result: ResultType, comm: &Comm) -> Result<Value> {
    carry_out(rank, result, comm, comm.barrier())
}

fn bcast(rank: &Rank, result: ResultType, comm: &Comm, value: ValueRef, root: Option<i64>) -> Result<Value> {
    carry_out(
        rank,
        result,
        comm,
        comm.bcast(value.payload().map(ValueRef::to_owned), value.field(0).ty(), root)?,
    )
}

fn gather(rank: &Rank, result: ResultType, comm: &Comm, value: Value, root: Option<i64>) -> Result<Value> {
    carry_out(rank, result, comm, comm.gather(value, root)?)
}

fn allgather(rank: &Rank, result: ResultType, comm: &Comm, value: Value) -> Result<Value> {
    carry_out(rank, result, comm, comm.allgather(value)?)
}

fn gatherv(
    rank: &Rank,
    result: ResultType,
    comm: &Comm,
    part: Array,
    root: Option<i64>,
    axis: i64,
) -> Result<Value> {
    carry_out(rank, result, comm, comm.gatherv(part, root, axis)?)
}

fn allgatherv(rank: &Rank, result: ResultType, comm: &Comm, part: Array, axis: i64) -> Result<Value> {
    carry_out(rank, result, comm, comm.allgatherv(part, axis)?)
}

fn scatter(
    rank: &Rank,
    result: ResultType,
    comm: &Comm,
    items: ValueRef,
    root: Option<i64>,
) -> Result<Value> {
    carry_out(rank, result, comm, comm.scatter(roots_array(items).cloned(), items.field(0).ty(), root)?)
}

fn scatterv(
    rank: &Rank,
    result: ResultType,
    comm: &Comm,
    whole: ValueRef,
    root: Option<i64>,
    axis: i64,
    (counts, displacements): (Ints, Ints),
) -> Result<Value> {
    let cuts = Cuts { counts, displacements };
    carry_out(
        rank,
        result,
        comm,
        comm.scatterv(roots_array(whole).cloned(), whole.field(0).ty(), root, axis, cuts)?,
    )
}

fn alltoall(rank: &Rank, result: ResultType, comm: &Comm, items: Array) -> Result<Value> {
    carry_out(rank, result, comm, comm.alltoall(items)?)
}

fn alltoallv(
    rank: &Rank,
    result: ResultType,
    comm: &Comm,
    whole: Array,
    (counts, displacements): (Ints, Ints),
    axis: i64,
    join_axis: i64,
) -> Result<Value> {
    carry_out(rank, result, comm, comm.alltoallv(whole, Cuts { counts, displacements }, axis, join_axis)?)
}

fn print_ordered(rank: &Rank, comm: &Comm, line: Value) -> std::result::Result<(), Fault> {
    // Output that is held to the end is held where it comes from, which may be another process.
    let is_held = rank.process.output.is_ordered();
    if is_held {
        comm.check()?;
        rank.print(rank.index(), line.get().unwrap_or_default())?;
    }
    let print = |mut lines: &mut dyn Iterator<Item = (spmd_comm::WorldRank, &str)>| {
        let printed = if is_held {
            Ok(())
        } else {
            (&mut lines).try_for_each(|(member, line)| rank.print(member.index(), line))
        };
        rank.publish();
        printed
    };
    rank.communicate(|caller| caller.print_ordered(comm, line, print))
}

/// The library's `_Reduction`: the operation's name, its root and its counts.
type Named<'a> = (&'a str, Option<i64>, Ints<'a>);

/// The kind of a step, the buffer that it sends or fills, and its peer or its operands.
type EncodedStep = (usize, usize, usize, usize);

/// The commonest reduction by far, whose code is much shorter for knowing its kind.
fn allreduce(rank: &Rank, result: ResultType, comm: &Comm, value: Value, code: i64) -> Result<Value> {
    carry_out(rank, result, comm, comm.reduction(Reduction::of(Operation::Allreduce), value, operator(code))?)
}

fn reduction(
    rank: &Rank,
    result: ResultType,
    comm: &Comm,
    named: Named,
    value: Value,
    code: i64,
) -> Result<Value> {
    carry_out(rank, result, comm, comm.reduction(kind(named), value, operator(code))?)
}

fn operands(
    rank: &Rank,
    result: ResultType,
    comm: &Comm,
    named: Named,
    value: Value,
    op: &Function,
) -> Result<Value> {
    carry_out(rank, result, comm, comm.reduction(kind(named), value, users(op))?)
}

/// Gives the steps as the library's `_follow` reads them, and whether they end with a result.
fn begin_reduction(
    rank: &Rank,
    comm: &Comm,
    named: Named,
    value: Value,
    op: &Function,
) -> Result<(Vec<EncodedStep>, bool)> {
    let Schedule { steps, has_result } =
        rank.communicate(|caller| caller.begin_reduction(comm, kind(named), &value, users(op)))?;
    let encode = |step| match step {
        Step::Send { to, buffer } => (0, buffer as usize, to, 0),
        Step::Receive { from, buffer } => (1, buffer as usize, from, 0),
        Step::Copy { from, into } => (2, into as usize, from as usize, 0),
        Step::Combine { left, right, into, .. } => (3, into as usize, left as usize, right as usize),
    };
    Ok((steps.into_iter().map(encode).collect(), has_result))
}

fn left_size(count: i64) -> usize {
    spmd_coll::tree::left_size(count as usize)
}

fn share(comm: &Comm, named: Named, whole: Value) -> Result<(usize, usize)> {
    Ok(comm.shares(kind(named), &whole)?.map_or((0, 0), |shares| (shares.own.start, shares.own.end)))
}

fn send_operand(rank: &Rank, comm: &Comm, value: Value, dest: i64) -> Result<()> {
    rank.communicate(|caller| caller.send_operand(comm, value, dest))
}

fn receive_operand(rank: &Rank, ResultType(ty): ResultType, comm: &Comm, source: i64) -> Result<Value> {
    rank.communicate(|caller| caller.receive_operand(comm, source, ty))
}

fn set_in_op(rank: &Rank, entering: bool) {
    rank.communicate(|caller| caller.set_in_op(entering));
}

fn check_op(code: i64) -> Result<()> {
    operator(code).name().map(drop)
}

fn users(op: &Function) -> Operator {
    Operator::User(op.name(), op.fingerprint())
}

#[inline]
fn kind((operation, root, counts): Named<'_>) -> Reduction<'_> {
    let operation =
        Operation::from_name(operation).expect("the library names operations as their table does");
    Reduction { operation, root, counts }
}
