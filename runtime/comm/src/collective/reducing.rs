//! Reductions and scans.
//!
//! A program's own op is applied by the transport, as a built-in one is, through a [`UserOp`]. In a blocking reduction of
//! values that may be large the library applies it instead, by following a [`Schedule`] with the steps at the end of this file.
//! Each application is then the compute of a fixed rank, in traces and in reports.

use std::ops::Range;
use std::sync::Arc;

use spmd_abi::{DataFlow, ErrorCode, Op, Operation, Type};
use spmd_coll::Schedule;
use spmd_value::{Shape, Value};

use super::pieces::check_counts;
use super::{Collective, Cuts, Epilogue, block, digest};
use crate::error::fail;
use crate::report::CallSignature;
use crate::transport::{Payload, Plan};
use crate::{Caller, Communicator, MessageLane, Result};

/// Who gets what of a reduction.
#[derive(Clone, Copy)]
pub struct ReductionKind<'a> {
    pub operation: Operation,
    /// Only a rooted operation has one, and on an inter-communicator it may be `none`.
    pub root: Option<i64>,
    /// Only a `reduce_scatter` has counts.
    pub counts: Option<&'a [i64]>,
}

#[derive(Clone)]
pub enum Operator {
    BuiltIn(Op),
    User(Arc<dyn UserOp>),
}

/// A program's own op. Only the rank that gave it may apply it.
pub trait UserOp: Send + Sync {
    fn identity(&self) -> OpIdentity;

    /// It may let other fibers run, and if the op fails it never returns. So its caller holds no lock, and owns little.
    fn apply(&self, left: Value, right: Value) -> Result<Value>;
}

/// What the members of a reduction have to agree on about its op.
#[derive(Clone, Copy)]
pub struct OpIdentity {
    pub name: &'static str,
    pub fingerprint: u64,
}

impl<'a> ReductionKind<'a> {
    /// How the result is cut, if it is scattered.
    #[inline(always)]
    pub fn cuts(self) -> Option<Cuts<'a>> {
        let is_scattered = matches!(self.operation, Operation::ReduceScatter | Operation::ReduceScatterBlock);
        is_scattered.then_some(Cuts { counts: self.counts, displacements: None })
    }

    /// One that has neither a root nor counts.
    #[inline]
    pub fn of(operation: Operation) -> Self {
        ReductionKind { operation, root: None, counts: None }
    }
}

impl Communicator {
    #[inline(always)]
    pub fn reduction(&self, reduction: ReductionKind, value: Value, op: Operator) -> Result<Collective> {
        let signature = self.reduction_signature(reduction, value.ty(), op.identity()?)?;
        let part = self.share(reduction, &value)?;
        let cut = |part| Epilogue::Cut(part, value.as_array().map_or(0, |array| array.len()));
        if self.is_inter() {
            let epilogue = part.map_or(Epilogue::Take, cut);
            return self.reduction_across(signature, reduction, value, op, epilogue);
        }
        let (plan, epilogue) = match (reduction.operation.flow(), part, op) {
            (DataFlow::FromPeers, Some(part), Operator::BuiltIn(op)) => {
                (Plan::ReduceScatter { op, part, counts: reduction.counts.map(Box::from) }, Epilogue::Take)
            }
            (DataFlow::FromPeers | DataFlow::ToRoot, part, op) => {
                (Plan::Reduce { root: signature.root, op }, part.map_or(Epilogue::Take, cut))
            }
            (DataFlow::Prefix, _, op) => {
                (Plan::Scan { op, exclusive: reduction.operation == Operation::Exscan }, Epilogue::Take)
            }
            (DataFlow::FromAll | DataFlow::FromRoot | DataFlow::Messages, ..) => {
                unreachable!("no plan reduces so")
            }
        };
        Ok(Collective { signature, plan, payload: Payload::Value(value), epilogue })
    }

    /// The part that this rank keeps, if the reduction is scattered.
    #[inline(always)]
    fn share(&self, reduction: ReductionKind, whole: &Value) -> Result<Option<Range<usize>>> {
        if reduction.cuts().is_none() {
            return Ok(None);
        }
        let (length, size) = (whole.as_array().map_or(0, |array| array.len()), self.size());
        if let Some(counts) = reduction.counts {
            check_counts(counts, length, size)?;
            let start = counts[..self.rank].iter().sum::<i64>() as usize;
            return Ok(Some(start..start + counts[self.rank] as usize));
        }
        if length % size != 0 {
            let message = format!("{length} elements cannot be shared equally among {size} ranks");
            return fail(ErrorCode::Shape, message, "`reduce_scatter` takes a count for each rank");
        }
        Ok(Some(block(length, size, self.rank)))
    }

    fn reduction_across(
        &self,
        mut signature: CallSignature,
        reduction: ReductionKind,
        value: Value,
        op: Operator,
        epilogue: Epilogue,
    ) -> Result<Collective> {
        if let Epilogue::Cut(..) = epilogue {
            // The share is worked out from this side's length, and cut from the other side's result.
            signature = signature.with("whole.len", value.as_array().map(|array| array.len()));
        }
        let collect = Plan::Reduce { root: Some(0), op };
        let counts = reduction.counts.map(|counts| ("counts", digest(counts) as i64));
        let collective = self.collect_across(signature, collect, value, reduction.root, counts)?;
        Ok(Collective { epilogue, ..collective })
    }

    #[inline(always)]
    fn reduction_signature(
        &self,
        reduction: ReductionKind,
        ty: &'static Type,
        op: OpIdentity,
    ) -> Result<CallSignature> {
        let mut signature = CallSignature::typed(reduction.operation, ty);
        (signature.op, signature.op_fingerprint) = (Some(op.name), op.fingerprint);
        // The sides of an inter-communicator differ in their roots and counts, which their plan checks.
        if !self.is_inter() {
            signature.root = self.root_of(reduction.operation, reduction.root)?;
            signature = reduction.counts.map_or(signature, |counts| signature.with("counts", counts));
        }
        Ok(signature)
    }
}

impl Operator {
    /// Fails for the ops that only windows have.
    #[inline(always)]
    pub fn identity(&self) -> Result<OpIdentity> {
        match *self {
            Operator::BuiltIn(op @ (Op::Replace | Op::NoOp)) => {
                let help = "it is only for `accumulate` and its kin on a window";
                fail(ErrorCode::InvalidArgument, format!("{} is not a reduction", op.name()), help)
            }
            Operator::BuiltIn(op) => Ok(OpIdentity::built_in(op)),
            Operator::User(ref op) => Ok(op.identity()),
        }
    }

    /// See [`UserOp::apply`].
    #[inline]
    pub fn apply(&self, left: Value, right: Value) -> Result<Value> {
        match *self {
            Operator::BuiltIn(op) => Ok(spmd_value::reduce(op, left, right)?),
            Operator::User(ref op) => op.apply(left, right),
        }
    }
}

impl OpIdentity {
    #[inline(always)]
    pub(crate) fn built_in(op: Op) -> OpIdentity {
        OpIdentity { name: op.name(), fingerprint: op as u64 }
    }

    #[inline(always)]
    pub fn of(op: &spmd_value::FunctionValue) -> OpIdentity {
        OpIdentity {
            name: op.name().unwrap_or("a closure"),
            fingerprint: digest((op.name(), op.fingerprint())),
        }
    }
}

impl Caller<'_> {
    /// Checks that all members are in the same reduction, and gives this one's schedule for it.
    pub fn begin_reduction(
        &mut self,
        comm: &Communicator,
        reduction: ReductionKind,
        ty: &'static Type,
        op: OpIdentity,
    ) -> Result<Schedule> {
        let signature = comm.reduction_signature(reduction, ty, op)?;
        self.agree(comm, signature)?;
        let operation =
            reduction.operation.scheduled().expect("the library follows only schedules that exist");
        Ok(Schedule::of(operation, comm.rank, comm.size(), signature.root.unwrap_or(0)))
    }

    pub fn send_operand(&mut self, comm: &Communicator, value: Value, dest: i64) -> Result<()> {
        self.post(comm, comm.check_peer(dest, "destination")?, MessageLane::Reduction, 0, value);
        Ok(())
    }

    pub fn receive_operand(
        &mut self,
        comm: &Communicator,
        operation: Operation,
        source: i64,
        ty: &'static Type,
    ) -> Result<Value> {
        let source = comm.check_peer(source, "source")?;
        let message = self.receive_step(comm, source, (MessageLane::Reduction, 0), operation)?;
        self.state.open(message, ty, self.site)
    }
}

/// Says which rank's array does not fit a built-in op, which the kernels cannot.
pub fn check_shapes<'a>(op: &Operator, operands: impl Iterator<Item = (usize, &'a Value)>) -> Result<()> {
    let mut shapes = operands.map_while(|(rank, value)| Some((rank, value.as_array()?.shape())));
    let (&Operator::BuiltIn(op), Some(first)) = (op, shapes.next()) else { return Ok(()) };
    shapes.find(|(_, shape)| *shape != first.1).map_or(Ok(()), |other| unlike_shapes(op, first, other))
}

/// The error for two ranks whose arrays differ in shape.
pub fn unlike_shapes<T>(op: Op, (lower, first): (usize, Shape), (rank, other): (usize, Shape)) -> Result<T> {
    let message = format!(
        "{} cannot combine these arrays: rank {lower} has shape {first}, but rank {rank} has {other}",
        op.name()
    );
    fail(
        ErrorCode::Shape,
        message,
        "a reduction works element by element; to join parts of any length, use `allgatherv`",
    )
}
