//! Lets the runtime apply a program's own op, which is the one case in which Rust frames lie between compiled ones.
//!
//! The library gives an `applier` with the op. That takes the operands from the rank, calls the op, and hands its result back.

use std::cell::Cell;
use std::ptr;

use spmd_abi::{Context, Site};
use spmd_comm::report::Wait;
use spmd_comm::{Error, OpIdentity, UserOp};
use spmd_value::{FunctionValue, Value};

use super::Rank;

/// An op that is being applied.
pub struct Application<'a> {
    op: &'a CompiledOp,
    /// The operands, and then the result.
    values: [Cell<Option<Value>>; 2],
    /// The context's, from before the call.
    pub site: Site,
    pub frame: usize,
    pub outermost_frame: usize,
}

struct CompiledOp {
    rank: *const Rank,
    /// If the op fails, the frames that own this are never dropped, so the rank takes the function out.
    function: Cell<Option<FunctionValue>>,
    applier: FunctionValue,
    identity: OpIdentity,
}

// SAFETY: only the rank that made it applies it, and that rank outlives all its collectives.
unsafe impl Send for CompiledOp {}
// SAFETY: as above.
unsafe impl Sync for CompiledOp {}

impl Rank {
    /// # Safety
    /// `applier` has the type `fn()`. It calls [`operands`](Self::operands) and then [`set_combined`](Self::set_combined).
    pub unsafe fn user_op(&self, function: &FunctionValue, applier: &FunctionValue) -> impl UserOp + use<> {
        let (identity, function) = (OpIdentity::of(function), Cell::new(Some(function.clone())));
        CompiledOp { rank: self, function, applier: applier.clone(), identity }
    }

    /// The op that is being applied, and its operands.
    pub fn operands(&self) -> (FunctionValue, Value, Value) {
        let Application { op, values: [left, right], .. } =
            self.application().expect("an op is being applied");
        let function = op.function.take();
        op.function.set(function.clone());
        function
            .zip(left.take())
            .zip(right.take())
            .map(|((op, left), right)| (op, left, right))
            .expect("they are taken once")
    }

    pub fn set_combined(&self, result: Value) {
        self.application().expect("an op is being applied").values[0].set(Some(result));
    }

    #[inline]
    pub(super) fn application(&self) -> Option<&Application<'_>> {
        // SAFETY: it lies in the frame of `apply`, which resets the pointer before it returns.
        unsafe { self.application.get().as_ref() }
    }
}

impl Application<'_> {
    /// The op has failed.
    pub fn abandon(&self) {
        drop(self.op.function.take());
        self.values.iter().for_each(|value| drop(value.take()));
    }
}

impl UserOp for CompiledOp {
    fn identity(&self) -> OpIdentity {
        self.identity
    }

    fn apply(&self, left: Value, right: Value) -> spmd_comm::Result<Value> {
        // SAFETY: this is the rank's own fiber, or no rank is running.
        let rank = unsafe { &*self.rank };
        // A non-blocking collective that nobody waits for may outlast its program.
        let program = rank.program.get().ok_or_else(|| Box::new(Error::Stopped(Wait::Turn)))?;
        let Context { site, frame, outermost_frame, .. } = *rank.context();
        let values = [left, right].map(|operand| Cell::new(Some(operand)));
        let application = Application { op: self, values, site, frame, outermost_frame };
        rank.application.set(ptr::from_ref(&application).cast());
        // SAFETY: the program is running, and `user_op` was promised an applier. No reference to the context is held.
        unsafe {
            program.callback()(ptr::from_ref(rank).cast_mut().cast(), self.applier.as_raw());
            let context = rank.context.get();
            ((*context).site, (*context).frame, (*context).outermost_frame) = (site, frame, outermost_frame);
        }
        rank.application.set(ptr::null());
        Ok(application.values[0].take().expect("the applier hands back a result"))
    }
}
