//! Reductions and scans.
//!
//! The runtime applies only built-in ops. The library applies the program's own, with the steps at the end of
//! this file, so that no Rust frame ever lies between two compiled ones.

use std::ops::Range;

use spmd_abi::{ErrorCode, Op, Operation, Type};
use spmd_value::Value;

use super::{Collective, Conclusion, Cuts, Fold, block};
use crate::error::fail;
use crate::report::Signature;
use crate::transport::{Payload, Plan};
use crate::{Caller, Communicator, Lane, Result};

/// Who gets what of a reduction.
#[derive(Clone, Copy)]
pub enum Reduction<'a> {
    /// To this root.
    Reduce(Option<i64>),
    Allreduce,
    /// Of a 1-D array, cut by these counts.
    ReduceScatter(&'a [i64]),
    ReduceScatterBlock,
    Scan,
    Exscan,
}

#[derive(Clone, Copy)]
pub enum Operator {
    BuiltIn(Op),
    /// With its name, unless it is a closure, and its [fingerprint](spmd_value::Function::fingerprint).
    User(Option<&'static str>, u64),
}

impl Communicator {
    /// With a user's op, the result is the list of operands on every rank that gets a result.
    #[inline(always)]
    pub fn reduction(&self, reduction: Reduction, value: Value, operator: Operator) -> Result<Collective> {
        let mut signature = self.reduction_signature(reduction, value.ty(), operator)?;
        let rooted = if let Reduction::Reduce(root) = reduction { Some(root) } else { None };
        let share = self.share(reduction, &value)?;
        if share.is_some() && self.is_inter() {
            // The share is worked out from this side's length, and cut from the other side's result.
            signature = signature.with("whole.len", value.as_array().map(|array| array.len()));
        }
        let fold = match (operator, reduction) {
            (Operator::User(..), _) => Fold::List,
            (Operator::BuiltIn(op), Reduction::Scan | Reduction::Exscan) => {
                let plan = Plan::Scan { op, exclusive: matches!(reduction, Reduction::Exscan) };
                return Ok(Collective::plain(signature, plan, Payload::Value(value)));
            }
            (Operator::BuiltIn(op), _) => Fold::Reduce(op),
        };
        let mut collective = self.fold(signature, value, fold, rooted)?;
        if let Reduction::ReduceScatter(counts) = reduction
            && self.is_inter()
        {
            collective = self.with_counts_by_side(collective, counts);
        }
        if let (Fold::Reduce(_), Some(share)) = (fold, share) {
            collective.conclusion = Conclusion::Cut(share);
        }
        Ok(collective)
    }

    /// The part of the reduced array that this rank keeps, if the reduction is scattered.
    #[inline(always)]
    pub fn share(&self, reduction: Reduction, whole: &Value) -> Result<Option<Range<usize>>> {
        let (length, size) = (|| whole.as_array().map_or(0, |array| array.len()), self.size());
        match reduction {
            Reduction::ReduceScatter(counts) => Ok(Some(
                Cuts { counts: Some(counts), displacements: None }
                    .ranges(length(), size)?
                    .swap_remove(self.rank),
            )),
            Reduction::ReduceScatterBlock if length() % size == 0 => {
                Ok(Some(block(length(), size, self.rank)))
            }
            Reduction::ReduceScatterBlock => {
                let message = format!("{} elements cannot be shared equally among {size} ranks", length());
                fail(ErrorCode::Shape, message, "`reduce_scatter` takes a count for each rank")
            }
            _ => Ok(None),
        }
    }

    #[inline(always)]
    fn reduction_signature(
        &self,
        reduction: Reduction,
        ty: &'static Type,
        operator: Operator,
    ) -> Result<Signature> {
        let op = Some(operator.name()?);
        let named = |operation| Signature { op, ..Signature::typed(operation, ty) };
        let signature = match reduction {
            Reduction::Reduce(_) if self.is_inter() => named(Operation::Reduce),
            Reduction::Reduce(root) => {
                Signature { root: Some(self.check_root(root)?), ..named(Operation::Reduce) }
            }
            Reduction::Allreduce => named(Operation::Allreduce),
            Reduction::ReduceScatter(_) if self.is_inter() => named(Operation::ReduceScatter),
            Reduction::ReduceScatter(counts) => named(Operation::ReduceScatter).with("counts", counts),
            Reduction::ReduceScatterBlock => named(Operation::ReduceScatterBlock),
            Reduction::Scan => named(Operation::Scan),
            Reduction::Exscan => named(Operation::Exscan),
        };
        let Operator::User(_, fingerprint) = operator else { return Ok(signature) };
        Ok(Signature { op_fingerprint: fingerprint, ..signature })
    }
}

impl Operator {
    /// It fails for the ops that only windows have.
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
    /// Checks that all members are in the same reduction, before they pass operands to each other.
    pub fn begin_reduction(
        &mut self,
        comm: &Communicator,
        reduction: Reduction,
        value: &Value,
        operator: Operator,
    ) -> Result<()> {
        comm.share(reduction, value)?;
        self.agree(comm, comm.reduction_signature(reduction, value.ty(), operator)?)
    }

    pub fn send_operand(&mut self, comm: &Communicator, value: Value, dest: i64) -> Result<()> {
        self.post(comm, comm.check_peer(dest, "destination")?, Lane::Reduction, 0, false, value);
        Ok(())
    }

    pub fn receive_operand(&mut self, comm: &Communicator, source: i64, ty: &'static Type) -> Result<Value> {
        let message = self.receive_step(
            comm,
            comm.check_peer(source, "source")?,
            (Lane::Reduction, 0),
            Operation::Reduce,
        )?;
        self.state.open(message, ty, self.site)
    }
}
