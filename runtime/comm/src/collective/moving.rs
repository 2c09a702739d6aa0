//! The collectives that move data without combining it.
//!
//! A root is optional because an inter-communicator's may be `none`. What only the root gives is `None` elsewhere.

use spmd_abi::{Operation, Type};
use spmd_value::{Array, Shape, Value};

use super::{Collective, Cuts, Exchange, Parts, Piece};
use crate::report::CallSignature;
use crate::transport::{Assembly, Payload, Plan};
use crate::{Caller, Communicator, Result, WorldRank};

impl Communicator {
    pub fn barrier(&self) -> Collective {
        Collective::plain(CallSignature::of(Operation::Barrier), Plan::Barrier, Payload::Empty)
    }

    pub fn bcast(&self, value: Option<Value>, ty: &'static Type, root: Option<i64>) -> Result<Collective> {
        let signature = CallSignature::typed(Operation::Bcast, ty);
        if self.is_inter() {
            let pieces = value.into_iter().map(Piece::from).collect();
            return self.spread_across(signature, Plan::Broadcast { root: 0, ty: Some(ty) }, pieces, root);
        }
        let root = self.check_root(root)?;
        let payload = value.map_or(Payload::Empty, Payload::Value);
        Ok(Collective::plain(signature.at(root), Plan::Broadcast { root, ty: Some(ty) }, payload))
    }

    pub fn gather(&self, value: Value, root: Option<i64>) -> Result<Collective> {
        self.collect(CallSignature::of(Operation::Gather), value, Assembly::List, root)
    }

    pub fn allgather(&self, value: Value) -> Result<Collective> {
        self.collect(CallSignature::of(Operation::Allgather), value, Assembly::List, None)
    }

    pub fn gatherv(&self, part: Array, root: Option<i64>, axis: i64) -> Result<Collective> {
        self.join(Operation::Gatherv, part, axis, root)
    }

    pub fn allgatherv(&self, part: Array, axis: i64) -> Result<Collective> {
        self.join(Operation::Allgatherv, part, axis, None)
    }

    /// `ty` is the type of the array of items.
    pub fn scatter(&self, items: Option<Array>, ty: &'static Type, root: Option<i64>) -> Result<Collective> {
        let parts =
            items.map(|items| Parts::items(items, self.peers().size(), Operation::Scatter)).transpose()?;
        self.deal(CallSignature::typed(Operation::Scatter, ty), parts, root)
    }

    pub fn scatterv(
        &self,
        whole: Option<Array>,
        ty: &'static Type,
        root: Option<i64>,
        axis: i64,
        cuts: Cuts,
    ) -> Result<Collective> {
        let axis = check_axis(ty, axis)?;
        let parts = whole.map(|whole| cuts.apply(whole, axis, self.peers().size())).transpose()?;
        self.deal(CallSignature::typed(Operation::Scatterv, ty).along(axis), parts, root)
    }

    pub fn alltoall(&self, items: Array) -> Result<Collective> {
        let signature = CallSignature::typed(Operation::Alltoall, items.ty());
        Ok(self.exchange(signature, Parts::items(items, self.peers().size(), Operation::Alltoall)?))
    }

    pub fn alltoallv(&self, whole: Array, cuts: Cuts, axis: i64, join_axis: i64) -> Result<Collective> {
        let ty = whole.ty();
        let (axis, join_axis) = (check_axis(ty, axis)?, check_axis(ty, join_axis)?);
        let mut signature = CallSignature::typed(Operation::Alltoallv, ty).along(axis);
        signature.join_axis = Some(join_axis);
        Ok(self.exchange(signature, cuts.apply(whole, axis, self.peers().size())?))
    }

    /// Puts the members' values together: for the root, or for everyone if the operation has none.
    pub(crate) fn collect(
        &self,
        signature: CallSignature,
        value: Value,
        assembly: Assembly,
        root: Option<i64>,
    ) -> Result<Collective> {
        let mut signature = CallSignature { ty: Some(value.ty()), ..signature };
        if self.is_inter() {
            return self.collect_across(signature, Plan::Gather { root: 0, assembly }, value, root, None);
        }
        signature.root = self.root_of(signature.operation, root)?;
        let plan = match signature.root {
            Some(root) => Plan::Gather { root, assembly },
            None => Plan::Allgather(assembly),
        };
        Ok(Collective::plain(signature, plan, Payload::Value(value)))
    }

    /// The checked root, if the operation has one. The communicator has one side.
    #[inline]
    pub(super) fn root_of(&self, operation: Operation, root: Option<i64>) -> Result<Option<usize>> {
        if operation.is_rooted() { self.check_root(root).map(Some) } else { Ok(None) }
    }

    /// Hands each rank one of the root's parts.
    pub(crate) fn deal(
        &self,
        signature: CallSignature,
        parts: Option<Parts>,
        root: Option<i64>,
    ) -> Result<Collective> {
        if self.is_inter() {
            return self.spread_across(
                signature,
                Plan::Scatter { root: 0 },
                parts.map_or_else(Vec::new, |parts| parts.into_pieces(self.peers().size())),
                root,
            );
        }
        let root = self.check_root(root)?;
        let payload = parts.map_or(Payload::Empty, Payload::Parts);
        Ok(Collective::plain(signature.at(root), Plan::Scatter { root }, payload))
    }

    fn join(&self, operation: Operation, part: Array, axis: i64, root: Option<i64>) -> Result<Collective> {
        let axis = check_axis(part.ty(), axis)?;
        self.collect(CallSignature::of(operation).along(axis), part.into(), Assembly::Join(axis), root)
    }

    fn exchange(&self, signature: CallSignature, parts: Parts) -> Collective {
        let (sources, join_axis) = (self.peer_indexes(), signature.join_axis);
        let exchange = Exchange { sources, rank: self.rank, size: self.size(), join_axis };
        Collective::plain(signature, Plan::AllToAll(exchange), Payload::Parts(parts))
    }
}

impl Caller<'_> {
    /// An all-to-all of values of type `ty`, each given with its destination. It gives those that arrive, by ascending source.
    pub fn sparse_alltoall(
        &mut self,
        comm: &Communicator,
        ty: &'static Type,
        given: Vec<(usize, Value)>,
    ) -> Result<Vec<Value>> {
        let (signature, given) = (CallSignature::typed(Operation::Alltoallv, ty), Payload::Addressed(given));
        let arrived = self.run_plan(comm, signature, &Plan::SparseExchange, given)?.into_addressed();
        Ok(arrived.into_iter().map(|(_, value)| value).collect())
    }

    /// Has rank 0 `print` each member's line in rank order, before any member goes on.
    pub fn print_ordered<E: From<Box<crate::Error>>>(
        &mut self,
        comm: &Communicator,
        line: Value,
        print: impl FnOnce(&mut dyn Iterator<Item = (WorldRank, &str)>) -> Result<(), E>,
    ) -> Result<(), E> {
        let gather =
            comm.collect(CallSignature::of(Operation::PrintOrdered), line, Assembly::List, Some(0))?;
        if let Payload::Value(lines) = self.run_plan(comm, gather.signature, &gather.plan, gather.payload)? {
            let lines: Vec<&str> = lines.get().unwrap_or_default();
            print(&mut comm.local.iter().zip(lines))?;
        }
        Ok(self.agree(comm, gather.signature)?)
    }
}

#[inline]
fn check_axis(array: &Type, axis: i64) -> Result<usize> {
    Ok(Shape::axis_among(array.as_array().map_or(0, |(_, dimensions)| dimensions), axis)?)
}
