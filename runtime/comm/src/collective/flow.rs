//! How data flows in a collective as the program sees it, whatever plan carries it out.

use std::ops::Range;

use spmd_value::data_size;

use super::{Piece, ROOT};
use crate::observer::{Event, Meeting};
use crate::report::Signature;
use crate::transport::{Payload, Plan};
use crate::{Caller, Communicator};

/// The collectives that have a root on an inter-communicator, by whether the data leaves it or comes to it.
const SPREADS: [&str; 3] = ["bcast", "scatter", "scatterv"];
const COLLECTS: [&str; 3] = ["gather", "gatherv", "reduce"];

impl Caller<'_> {
    #[cold]
    pub(super) fn tell_entry(
        &mut self,
        comm: &Communicator,
        sequence: u64,
        signature: Signature,
        plan: &Plan,
        payload: &Payload,
    ) {
        let is_claimed = comm.is_inter()
            && (SPREADS.contains(&signature.operation) || COLLECTS.contains(&signature.operation));
        let (sources, bytes) = match payload {
            Payload::Pieces(pieces) if is_claimed => {
                let claim = pieces[0].value.get().expect("the pieces start with the root that was given");
                (comm.sources_across(signature, claim), pieces[1..].iter().map(Piece::data_size).sum())
            }
            Payload::Pieces(pieces) => {
                (comm.sources(signature, plan), pieces.iter().map(Piece::data_size).sum())
            }
            // Any other value is the runtime's own data.
            Payload::Value(value) if signature.ty == Some(value.ty()) => {
                (comm.sources(signature, plan), data_size(value.as_ref()))
            }
            _ => (comm.sources(signature, plan), 0),
        };
        self.tell(&Event::Entering {
            meeting: Meeting { context: comm.context, sequence },
            members: comm.members(),
            index: comm.index(),
            sources,
            nonblocking: signature.nonblocking,
            bytes,
        });
    }
}

impl Communicator {
    fn sources(&self, signature: Signature, plan: &Plan) -> Range<usize> {
        let (own, everyone) = (self.index(), 0..self.members().size());
        match (signature.operation, plan, signature.root) {
            ("barrier", ..) => everyone,
            (_, Plan::Broadcast { root, .. } | Plan::Scatter { root }, _) => *root..root + 1,
            _ if self.is_inter() && signature.ty.is_some() => self.peer_indexes(),
            ("scan" | "exscan", ..) => 0..own + 1,
            (.., Some(root)) if root != own => 0..0,
            _ => everyone,
        }
    }

    /// For a rooted collective of an inter-communicator, in which this member gave `claim` as the root.
    fn sources_across(&self, signature: Signature, claim: i64) -> Range<usize> {
        let peers = self.peer_indexes();
        let spreads = SPREADS.contains(&signature.operation);
        match usize::try_from(claim) {
            Ok(root) if spreads => peers.start + root..peers.start + root + 1,
            _ if claim == ROOT && !spreads => peers,
            _ => 0..0,
        }
    }
}
