//! Tells observers how data flows in a collective as the program sees it, whatever plan carries it out.

use std::ops::Range;

use spmd_abi::DataFlow;
use spmd_value::data_size;

use super::{Piece, ROOT};
use crate::observer::{CollectiveId, Event};
use crate::report::CallSignature;
use crate::transport::{Payload, Plan};
use crate::{Caller, Communicator};

impl Caller<'_> {
    #[cold]
    pub(super) fn tell_entry(
        &mut self,
        comm: &Communicator,
        sequence: u64,
        signature: CallSignature,
        plan: &Plan,
        payload: &Payload,
    ) {
        let mut root = signature.root.map(|root| root as i64);
        let bytes = match payload {
            // Without a type, a collective carries only the runtime's own data.
            _ if signature.ty.is_none() => 0,
            Payload::Pieces(pieces) if matches!(plan, Plan::Inter(_)) => {
                root = pieces[0].value.get();
                pieces[1..].iter().map(Piece::data_size).sum()
            }
            Payload::Pieces(pieces) => pieces.iter().map(Piece::data_size).sum(),
            Payload::Parts(parts) => parts.data_size(comm.peers().size()),
            Payload::Addressed(values) => values.iter().map(|(_, value)| data_size(value.as_ref())).sum(),
            Payload::Value(value) if signature.ty == Some(value.ty()) => data_size(value.as_ref()),
            _ => 0,
        };
        let sources = match (signature.operation.flow(), plan) {
            // The step of a constructor that only hands out a context orders no more than a broadcast does.
            (DataFlow::FromAll, &Plan::Broadcast { root, .. }) => root..root + 1,
            (DataFlow::FromAll, Plan::Scan { .. }) => comm.sources(DataFlow::Prefix, root),
            (flow, _) => comm.sources(flow, root),
        };
        self.tell(&Event::Entering {
            id: CollectiveId { context: comm.context, sequence },
            members: comm.members(),
            index: comm.index(),
            sources,
            nonblocking: signature.nonblocking,
            bytes,
        });
    }
}

impl Communicator {
    /// The members whose data flows to this one, which has given `root` as the root.
    #[inline(always)]
    pub(crate) fn sources(&self, flow: DataFlow, root: Option<i64>) -> Range<usize> {
        let peers = if self.is_inter() { self.peer_indexes() } else { 0..self.size() };
        let is_root = root == Some(if self.is_inter() { ROOT } else { self.rank as i64 });
        match flow {
            DataFlow::FromAll => 0..self.members().size(),
            DataFlow::FromPeers => peers,
            DataFlow::FromRoot if let Some(root @ 0..) = root => {
                peers.start + root as usize..peers.start + root as usize + 1
            }
            DataFlow::ToRoot if is_root => peers,
            DataFlow::Prefix => 0..self.rank + 1,
            DataFlow::FromRoot | DataFlow::ToRoot | DataFlow::Messages => 0..0,
        }
    }
}
