//! The algorithms that move payloads without combining them.

use std::mem;

use spmd_coll::moving::{self, dissemination, hops, pairwise};
use spmd_coll::{Action, ROUTED, Step};
use spmd_comm::transport::{Assembly, Exchange, Payload, Payloads, Piece, TeamResult};
use spmd_value::Value;

use super::TeamCall;

/// A payload on its way to the process `via`.
pub(super) struct Parcel {
    pub via: usize,
    pub source: usize,
    pub dest: usize,
    pub payload: Payload,
}

/// For each member of this process, a piece for or from each member of the team.
pub(super) type PieceMatrix = Vec<Vec<Piece>>;

impl TeamCall<'_> {
    pub async fn barrier(&self) -> TeamResult<()> {
        let phase = self.next_phase();
        for Step { send, receive } in dissemination(self.index, self.size) {
            send.into_iter().for_each(|send| self.send(phase, send.peer, &[]));
            if let Some(receive) = receive {
                self.receive(phase, receive.peer).await?;
            }
        }
        Ok(())
    }

    /// The largest of each number, over all processes.
    pub async fn most<const N: usize>(&self, mut numbers: [i64; N]) -> TeamResult<[i64; N]> {
        let phase = self.next_phase();
        for action in &self.allreduce().steps {
            match *action {
                Action::Send { to, .. } => {
                    self.send(phase, to, &numbers.map(|number| Payload::Value(number.into())))
                }
                Action::Receive { from, .. } => {
                    let theirs = self.receive(phase, from).await?;
                    numbers.iter_mut().zip(theirs).for_each(|(own, theirs)| *own = int(&theirs).max(*own));
                }
                Action::Copy { .. } | Action::Combine { .. } => {}
            }
        }
        Ok(numbers)
    }

    /// Down a binomial tree.
    pub async fn broadcast_whole(&self, root: usize, mut payload: Payload) -> TeamResult<Payload> {
        let phase = self.next_phase();
        for Step { send, receive } in moving::scatter(self.index, self.size, root) {
            send.into_iter().for_each(|send| self.send_one(phase, send.peer, &payload));
            if let Some(receive) = receive {
                payload = self.receive_one(phase, receive.peer).await?;
            }
        }
        Ok(payload)
    }

    /// What a gather gives the process of the member `root`, or every process.
    pub(super) async fn assemble(
        &self,
        root: Option<usize>,
        assembly: &Assembly,
        payloads: Payloads,
    ) -> TeamResult<Payload> {
        let root = root.map(|root| self.layout.home(root));
        if let (Assembly::Join(0), true) = (assembly, self.may_use_library())
            && let Some(whole) = Box::pin(self.gather_in_library(root, &payloads)).await?
        {
            return Ok(whole);
        }
        let all = self.gather(root, payloads).await?;
        Ok(if all.is_empty() { Payload::Empty } else { assembly.apply(all)? })
    }

    /// Gives the process `root`, or every process, all members' payloads in order. The others get none.
    pub(super) async fn gather(&self, root: Option<usize>, payloads: Payloads) -> TeamResult<Vec<Payload>> {
        let mut all = self.gather_items(root, payloads, |process| self.layout.edge(process)).await?;
        if !self.layout.is_regular() {
            all = (0..all.len()).map(|member| mem::take(&mut all[self.layout.slot(member)])).collect();
        }
        Ok(all)
    }

    /// The same in the order of the processes, where each has the items from its `edge` to the next.
    pub(super) async fn gather_items(
        &self,
        root: Option<usize>,
        own: Payloads,
        edge: impl Fn(usize) -> usize,
    ) -> TeamResult<Vec<Payload>> {
        let (phase, mut all) = (self.next_phase(), Vec::new());
        all.reserve_exact(if root.is_none_or(|root| root == self.index) {
            edge(self.size)
        } else {
            own.len()
        });
        all.extend(own);
        let up = root.into_iter().flat_map(|root| moving::gather(self.index, self.size, root));
        let round = root.is_none().then(|| dissemination(self.index, self.size)).into_iter().flatten();
        for Step { send, receive } in up.chain(round) {
            send.into_iter().for_each(|send| {
                self.send(phase, send.peer, &all[..edge(send.members.end) - edge(send.members.start)])
            });
            if let Some(receive) = receive {
                all.extend(self.receive(phase, receive.peer).await?);
            }
        }
        if root.is_some_and(|root| root != self.index) {
            return Ok(Vec::new());
        }
        all.rotate_right(edge(self.index));
        Ok(all)
    }

    /// Only the process `root` gives parts.
    pub(super) async fn scatter(&self, root: usize, parts: Payload) -> TeamResult<Payloads> {
        let pieces = if root == self.index { parts.cut(self.layout.members) } else { Vec::new() };
        let outlines = self.outline_bulk(&pieces);
        let (kept, mut items) = match outlines {
            Some(outlines) => (pieces, outlines),
            None => (Vec::new(), pieces.into_iter().map(Payload::from).collect()),
        };
        if !self.layout.is_regular() {
            items = (0..items.len()).map(|slot| mem::take(&mut items[self.layout.member(slot)])).collect();
        }
        let (phase, edge) = (self.next_phase(), |process| self.layout.edge(process));
        items.rotate_left(if root == self.index { edge(root) } else { 0 });
        for Step { send, receive } in moving::scatter(self.index, self.size, root) {
            if let Some(send) = send {
                let stays = items.len() - (edge(send.members.end) - edge(send.members.start));
                self.send(phase, send.peer, &items[stays..]);
                items.truncate(stays);
            }
            if let Some(receive) = receive {
                items = self.receive(phase, receive.peer).await?.into_vec();
            }
        }
        if let Payload::Outline(_) = items[0] {
            return Box::pin(self.scatter_in_library(root, &kept, &items)).await;
        }
        Ok(items.into_iter().collect())
    }

    pub(super) async fn alltoall(&self, exchange: &Exchange, payloads: Payloads) -> TeamResult<Payloads> {
        let given: PieceMatrix = payloads.into_iter().map(Payload::into_pieces).collect();
        if exchange.join_axis == Some(0)
            && exchange.sources.len() == self.layout.members
            && self.may_use_library()
            && let Some(answers) = Box::pin(self.alltoall_in_library(&given)).await?
        {
            return Ok(answers);
        }
        Ok(self.transpose(given).await?.into_iter().map(Payload::Pieces).collect())
    }

    /// Takes each piece to its member.
    pub(super) async fn transpose(&self, mut given: PieceMatrix) -> TeamResult<PieceMatrix> {
        if self.size > ROUTED.0 {
            let bytes: usize = given.iter().flatten().map(Piece::data_size).sum();
            if self.most([bytes as i64]).await?[0] as usize <= ROUTED.1 * self.size {
                return Box::pin(self.transpose_by_hops(given)).await;
            }
        }
        let (phase, layout, mut got) = (self.next_phase(), self.layout, self.blank_matrix());
        let mut take = |process| {
            let cells = itertools::iproduct!(0..given.len(), layout.members_of(process));
            Payloads::from_iter(
                cells.map(|(own, dest)| mem::replace(&mut given[own][dest], Value::unit().into()).into()),
            )
        };
        let mut place = |process, payloads: Payloads| {
            let cells = itertools::iproduct!(layout.members_of(process), 0..got.len());
            cells.zip(payloads).for_each(|((source, own), payload)| got[own][source] = piece(payload));
        };
        for Step { send, receive } in pairwise(self.index, self.size) {
            send.into_iter().for_each(|send| self.send(phase, send.peer, &take(send.peer)));
            if let Some(receive) = receive {
                place(receive.peer, self.receive(phase, receive.peer).await?);
            }
        }
        place(self.index, take(self.index));
        Ok(got)
    }

    pub(super) async fn sparse_exchange(&self, payloads: Payloads) -> TeamResult<Payloads> {
        let mut parcels = Vec::new();
        for (source, given) in self.layout.members_of(self.index).zip(payloads) {
            parcels.extend(
                given
                    .into_addressed()
                    .into_iter()
                    .map(|(dest, value)| self.parcel(source, dest, Payload::Value(value))),
            );
        }
        let (mut parcels, mut got) = (self.route(parcels).await?, vec![Vec::new(); self.slots().len()]);
        parcels.sort_by_key(|parcel| parcel.source);
        for Parcel { source, dest, payload, .. } in parcels {
            got[self.own_position(dest)].push((source, payload.into_value()));
        }
        Ok(got.into_iter().map(Payload::Addressed).collect())
    }

    /// Takes each parcel to its process in a logarithmic number of steps, and gives those that have come here.
    pub(super) async fn route(&self, mut held: Vec<Parcel>) -> TeamResult<Vec<Parcel>> {
        let phase = self.next_phase();
        for (number, Step { send, receive }) in dissemination(self.index, self.size).enumerate() {
            let (mut leaving, mut addresses) = (Vec::new(), Vec::new());
            for Parcel { via, source, dest, payload } in
                held.extract_if(.., |parcel| hops(self.index, parcel.via, self.size, number))
            {
                addresses.extend([via, source, dest].map(|number| number as i64));
                leaving.push(payload);
            }
            leaving.push(Payload::from_ints(&addresses)?);
            send.into_iter().for_each(|send| self.send(phase, send.peer, &leaving));
            let Some(receive) = receive else { continue };
            let mut arrived = self.receive(phase, receive.peer).await?;
            let addresses = arrived.pop().unwrap_or_default();
            held.extend(addresses.ints().as_chunks().0.iter().zip(arrived).map(|(address, payload)| {
                let [via, source, dest] = address.map(|number| number as usize);
                Parcel { via, source, dest, payload }
            }));
        }
        Ok(held)
    }

    /// One for a member's own process.
    pub(super) fn parcel(&self, source: usize, dest: usize, payload: Payload) -> Parcel {
        Parcel { via: self.layout.home(dest), source, dest, payload }
    }

    async fn transpose_by_hops(&self, given: PieceMatrix) -> TeamResult<PieceMatrix> {
        let mut parcels = Vec::new();
        for (source, pieces) in self.layout.members_of(self.index).zip(given) {
            parcels.extend(
                pieces.into_iter().enumerate().map(|(dest, piece)| self.parcel(source, dest, piece.into())),
            );
        }
        let mut got = self.blank_matrix();
        for Parcel { source, dest, payload, .. } in self.route(parcels).await? {
            got[self.own_position(dest)][source] = piece(payload);
        }
        Ok(got)
    }

    fn blank_matrix(&self) -> PieceMatrix {
        let row = |_| (0..self.layout.members).map(|_| Value::unit().into()).collect();
        self.slots().map(row).collect()
    }

    fn own_position(&self, member: usize) -> usize {
        self.position(member).expect("a parcel has come to its member's process")
    }
}

pub(super) fn int(payload: &Payload) -> i64 {
    payload.value().get().expect("an int was sent")
}

/// Undoes `Payload::from`.
fn piece(payload: Payload) -> Piece {
    match payload {
        Payload::Value(value) => value.into(),
        cut => cut.into_pieces().swap_remove(0),
    }
}
