//! Collectives. Each is first described, as a [`Collective`], and then either run or started.

mod epilogue;
mod flow;
mod history;
mod inter;
mod moving;
mod pieces;
mod reducing;

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use spmd_abi::{Operation, Type};
use spmd_value::{Array, Value, descriptors, scramble};

pub(crate) use self::epilogue::Epilogue;
pub(crate) use self::history::History;
pub use self::inter::{InterPlan, LeaderTransfer, ROOT};
pub(crate) use self::pieces::check_one_for_each;
pub use self::pieces::{Cuts, Exchange, Parts, Piece, Slab, block, join};
pub(crate) use self::reducing::check_shapes;
pub use self::reducing::{OpIdentity, Operator, ReductionKind, UserOp, unlike_shapes};
use crate::error::stopped;
use crate::observer::{CollectiveId, Event};
use crate::report::{CallSignature, CollectiveCall, CommLabel, Wait};
use crate::transport::{CollectiveFailure, Payload, Plan, Stamp};
use crate::{Caller, Communicator, Error, Request, Result};

/// One member's part in a collective, with its arguments checked.
pub struct Collective {
    pub(crate) signature: CallSignature,
    pub(crate) plan: Plan,
    pub(crate) payload: Payload,
    pub(crate) epilogue: Epilogue,
}

impl Caller<'_> {
    /// Waits for all members. The result is a `ty`: an optional one is `none` where nothing is delivered.
    #[inline(always)]
    pub fn run(&mut self, comm: &Communicator, collective: Collective, ty: &'static Type) -> Result<Value> {
        let Collective { signature, plan, payload, epilogue } = collective;
        Ok(fit(epilogue.apply(self.run_plan(comm, signature, &plan, payload)?)?, ty))
    }

    /// Begins the non-blocking twin, and waits for nobody.
    #[inline(always)]
    pub fn start(&mut self, comm: &Communicator, collective: Collective) -> Result<Request> {
        let Collective { signature, plan, payload, epilogue } = collective;
        let signature = CallSignature { nonblocking: true, ..signature };
        let sequence = self.enter(comm, signature.operation)?;
        if self.state.is_observed() {
            self.tell_entry(comm, sequence, signature, &plan, &payload);
        }
        let stamp = self.stamp(comm, sequence, signature);
        let running = match self.transport.simulation {
            Some(_) => self.start_simulated(comm, stamp, signature, plan, payload),
            None => comm.team(self.transport).start(self.transport, self.fiber, stamp, plan, payload),
        };
        match running {
            Ok(running) => Ok(self.start_collective(
                |caller| caller.unnamed_call(comm, sequence, signature),
                running,
                epilogue,
            )),
            Err(failure) => Err(self.explain(failure, comm, sequence, &signature)),
        }
    }

    /// Has the transport carry out one blocking plan.
    #[inline]
    pub(crate) fn run_plan(
        &mut self,
        comm: &Communicator,
        signature: CallSignature,
        plan: &Plan,
        payload: Payload,
    ) -> Result<Payload> {
        let sequence = self.enter(comm, signature.operation)?;
        let is_observed = self.state.is_observed();
        if is_observed {
            self.tell_entry(comm, sequence, signature, plan, &payload);
        }
        let (team, stamp) = (comm.team(self.transport), self.stamp(comm, sequence, signature));
        let answer = match self.transport.simulation {
            Some(_) => self.run_simulated(comm, stamp, signature, plan, payload),
            None => self.with_waiter(|waiter| team.run(waiter, stamp, plan, payload)),
        };
        if is_observed && answer.is_ok() {
            self.tell(&Event::Left(CollectiveId { context: comm.context, sequence }));
        }
        answer.map_err(|failure| self.explain(failure, comm, sequence, &signature))
    }

    /// A barrier, which also checks that all members are in the same call.
    #[inline]
    pub(crate) fn agree(&mut self, comm: &Communicator, signature: CallSignature) -> Result<()> {
        if let Some(outcome) = self.quick().and_then(|mut quick| quick.agree(comm, || signature)) {
            return outcome;
        }
        self.run_plan(comm, signature, &Plan::Barrier, Payload::Empty).map(drop)
    }

    /// Takes the next place in the order of the communicator's collectives.
    #[inline(always)]
    pub(crate) fn enter(&mut self, comm: &Communicator, operation: Operation) -> Result<u64> {
        self.begin_on(comm, operation)?;
        Ok(comm.next_sequence(self.state.recoveries))
    }

    #[inline(always)]
    fn stamp(&mut self, comm: &Communicator, sequence: u64, signature: CallSignature) -> Stamp {
        if let Some(history) = &mut self.state.history
            && comm.team(self.transport).spans_processes()
        {
            history.record(comm, sequence, self.site, signature);
        }
        Stamp { sequence, digest: signature.digest(sequence) }
    }

    /// The error for a call that has failed.
    #[cold]
    #[inline(never)]
    pub(crate) fn explain(
        &self,
        failure: CollectiveFailure,
        comm: &Communicator,
        sequence: u64,
        signature: &CallSignature,
    ) -> Box<Error> {
        let call = self.call(comm, sequence, *signature);
        match failure {
            CollectiveFailure::Stopped(_) => stopped(Wait::Collective(call)),
            CollectiveFailure::Mismatch => Box::new(Error::Mismatch(call)),
            CollectiveFailure::Error(error) => error,
        }
    }

    pub(crate) fn call(
        &self,
        comm: &Communicator,
        sequence: u64,
        signature: CallSignature,
    ) -> CollectiveCall {
        CollectiveCall {
            comm: self.state.label(comm.context),
            ..self.unnamed_call(comm, sequence, signature)
        }
    }

    /// Without the communicator's name, which only a report needs.
    #[inline(always)]
    pub(crate) fn unnamed_call(
        &self,
        comm: &Communicator,
        sequence: u64,
        signature: CallSignature,
    ) -> CollectiveCall {
        let (label, members) = (CommLabel { context: comm.context, name: None }, comm.members().clone());
        CollectiveCall { comm: label, members, sequence, site: self.site, signature, neighbors: Vec::new() }
    }
}

impl Collective {
    #[inline]
    pub(crate) fn plain(signature: CallSignature, plan: Plan, payload: Payload) -> Collective {
        Collective { signature, plan, payload, epilogue: Epilogue::Take }
    }
}

impl CallSignature {
    #[inline]
    pub(crate) fn of(operation: Operation) -> CallSignature {
        let (nonblocking, ty, root, op, op_fingerprint, axis, join_axis, arguments) = Default::default();
        CallSignature { operation, nonblocking, ty, root, op, op_fingerprint, axis, join_axis, arguments }
    }

    #[inline]
    pub(crate) fn typed(operation: Operation, ty: &'static Type) -> CallSignature {
        CallSignature { ty: Some(ty), ..CallSignature::of(operation) }
    }

    #[inline]
    fn at(self, root: usize) -> CallSignature {
        CallSignature { root: Some(root), ..self }
    }

    #[inline]
    fn along(self, axis: usize) -> CallSignature {
        CallSignature { axis: Some(axis), ..self }
    }

    /// A hash of it and of its place in the order. The terms are independent, so those that are constant fold away.
    #[inline(always)]
    pub(crate) fn digest(self, sequence: u64) -> u64 {
        let CallSignature {
            operation,
            nonblocking,
            ty,
            root,
            op: _,
            op_fingerprint,
            axis,
            join_axis,
            arguments,
        } = self;
        let number = |index: Option<usize>| index.map_or(0, |index| index as u64 + 1);
        let small =
            operation as u64 | u64::from(nonblocking) << 8 | number(axis) << 9 | number(join_axis) << 12;
        scramble(small | number(root) << 16)
            ^ sequence.wrapping_mul(0x9e37_79b9_7f4a_7c15)
            ^ ty.map_or(0, |ty| ty.fingerprint)
            ^ op_fingerprint.wrapping_mul(0xd6e8_feb8_6659_fd93)
            ^ arguments.map_or(0, |(_, hash)| hash)
    }

    /// Adds arguments that have to be equal on all members.
    #[inline]
    pub(crate) fn with(self, names: &'static str, arguments: impl Hash) -> CallSignature {
        CallSignature { arguments: Some((names, digest(arguments))), ..self }
    }
}

/// A result as a value of type `ty`, which is optional or `()` wherever there may be none.
#[inline(always)]
pub(crate) fn fit(result: Option<Value>, ty: &'static Type) -> Value {
    let Some(value) = result else { return Value::zeroed(ty) };
    // Only a handle is of another type, for the runtime does not know what the library calls it.
    value.wrap_as(ty).unwrap_or_else(|handle| handle)
}

/// An `int[]`: how the runtime's own data travels.
pub(crate) fn ints(ints: &[i64]) -> Result<Value> {
    Ok(Array::from_slice(descriptors::ints(), ints)?.into())
}

/// The same in every process of one build.
#[inline(always)]
pub(crate) fn digest(data: impl Hash) -> u64 {
    FxBuildHasher.hash_one(data)
}
