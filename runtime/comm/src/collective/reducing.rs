//! Reductions and scans.
//!
//! The runtime applies only built-in ops. The library applies the program's own, by following a
//! [`Schedule`] with the steps at the end of this file, so that no Rust frame ever lies between two compiled ones.

use std::ops::Range;

use spmd_abi::{DataFlow, ErrorCode, Op, Operation, Type};
use spmd_coll::Schedule;
use spmd_value::{Shape, Value};

use super::{Collective, Cuts, Epilogue, block, digest};
use crate::error::fail;
use crate::report::CallSignature;
use crate::transport::{Assembly, Payload, Plan};
use crate::{Caller, Communicator, Lane, Result};

/// Who gets what of a reduction.
#[derive(Clone, Copy)]
pub struct Reduction<'a> {
    pub operation: Operation,
    /// Only a rooted operation has one, and on an inter-communicator it may be `none`.
    pub root: Option<i64>,
    /// Only a `reduce_scatter` has counts.
    pub counts: Option<&'a [i64]>,
}

#[derive(Clone, Copy)]
pub enum Operator {
    BuiltIn(Op),
    /// With its name, unless it is a closure, and its [fingerprint](spmd_value::Function::fingerprint).
    User(Option<&'static str>, u64),
}

impl Reduction<'_> {
    /// One that has neither a root nor counts.
    #[inline]
    pub fn of(operation: Operation) -> Self {
        Reduction { operation, root: None, counts: None }
    }
}

impl Communicator {
    /// With a user's op, the result is the list of operands on every rank that gets a result.
    #[inline(always)]
    pub fn reduction(&self, reduction: Reduction, value: Value, operator: Operator) -> Result<Collective> {
        let signature = self.reduction_signature(reduction, value.ty(), operator)?;
        let part = self.share(reduction, &value)?;
        if self.is_inter() {
            return self.reduction_across(signature, reduction, value, operator, part);
        }
        let Operator::BuiltIn(op) = operator else {
            return self.collect(signature, value, Assembly::List, reduction.root);
        };
        let plan = match reduction.operation.flow() {
            DataFlow::FromPeers if part.is_some() => Plan::ReduceScatter { op },
            DataFlow::FromPeers | DataFlow::ToRoot => Plan::Reduce { root: signature.root, op },
            DataFlow::Prefix => Plan::Scan { op, exclusive: reduction.operation == Operation::Exscan },
            DataFlow::FromAll | DataFlow::FromRoot | DataFlow::Messages => unreachable!("no plan reduces so"),
        };
        let epilogue = part.map_or(Epilogue::Take, Epilogue::Cut);
        Ok(Collective { signature, plan, payload: Payload::Value(value), epilogue })
    }

    /// The part that this rank keeps, if the reduction is scattered.
    #[inline(always)]
    pub fn share(&self, reduction: Reduction, whole: &Value) -> Result<Option<Range<usize>>> {
        if !matches!(reduction.operation, Operation::ReduceScatter | Operation::ReduceScatterBlock) {
            return Ok(None);
        }
        let (length, size) = (whole.as_array().map_or(0, |array| array.len()), self.size());
        if reduction.counts.is_some() {
            let all = Cuts { counts: reduction.counts, displacements: None }.ranges(length, size)?;
            return Ok(Some(all[self.rank].clone()));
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
        reduction: Reduction,
        value: Value,
        operator: Operator,
        share: Option<Range<usize>>,
    ) -> Result<Collective> {
        if share.is_some() {
            // The share is worked out from this side's length, and cut from the other side's result.
            signature = signature.with("whole.len", value.as_array().map(|array| array.len()));
        }
        let (collect, part) = match operator {
            Operator::BuiltIn(op) => (Plan::Reduce { root: Some(0), op }, share),
            Operator::User(..) => (Plan::Gather { root: 0, assembly: Assembly::List }, None),
        };
        let counts = reduction.counts.map(|counts| ("counts", digest(counts) as i64));
        let collective = self.collect_across(signature, collect, value, reduction.root, counts)?;
        Ok(Collective { epilogue: part.map_or(Epilogue::Take, Epilogue::Cut), ..collective })
    }

    #[inline(always)]
    fn reduction_signature(
        &self,
        reduction: Reduction,
        ty: &'static Type,
        operator: Operator,
    ) -> Result<CallSignature> {
        let mut signature =
            CallSignature { op: Some(operator.name()?), ..CallSignature::typed(reduction.operation, ty) };
        if let Operator::User(_, fingerprint) = operator {
            signature.op_fingerprint = fingerprint;
        }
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
    #[inline]
    pub fn name(self) -> Result<&'static str> {
        match self {
            Operator::BuiltIn(op @ (Op::Replace | Op::NoOp)) => {
                let help = "it is only for `accumulate` and its kin on a window";
                fail(ErrorCode::InvalidArgument, format!("{} is not a reduction", op.name()), help)
            }
            Operator::BuiltIn(op) => Ok(op.name()),
            Operator::User(name, _) => Ok(name.unwrap_or("a closure")),
        }
    }
}

impl Caller<'_> {
    /// Checks that all members are in the same reduction, and gives this one's schedule for it.
    pub fn begin_reduction(
        &mut self,
        comm: &Communicator,
        reduction: Reduction,
        value: &Value,
        operator: Operator,
    ) -> Result<Schedule> {
        comm.share(reduction, value)?;
        let signature = comm.reduction_signature(reduction, value.ty(), operator)?;
        self.agree(comm, signature)?;
        let operation =
            reduction.operation.scheduled().expect("the library follows only schedules that exist");
        Ok(Schedule::of(operation, comm.rank, comm.size(), signature.root.unwrap_or(0)))
    }

    pub fn send_operand(&mut self, comm: &Communicator, value: Value, dest: i64) -> Result<()> {
        self.post(comm, comm.check_peer(dest, "destination")?, Lane::Reduction, 0, value);
        Ok(())
    }

    pub fn receive_operand(&mut self, comm: &Communicator, source: i64, ty: &'static Type) -> Result<Value> {
        let source = comm.check_peer(source, "source")?;
        let message = self.receive_step(comm, source, (Lane::Reduction, 0), Operation::Reduce)?;
        self.state.open(message, ty, self.site)
    }
}

/// Says which rank's array does not fit, which the kernels cannot.
pub fn check_shapes(op: Op, values: &[Value]) -> Result<()> {
    let mut shapes = values.iter().map_while(|value| Some(value.as_array()?.shape())).enumerate();
    let Some((_, first)) = shapes.next() else { return Ok(()) };
    let Some((rank, other)) = shapes.find(|(_, shape)| *shape != first) else { return Ok(()) };
    unlike_shapes(op, (0, first), (rank, other))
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
