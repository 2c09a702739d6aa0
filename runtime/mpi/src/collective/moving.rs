//! The algorithms that move payloads without combining them. All but `alltoall` take a logarithmic number of steps.

use std::{mem, slice};

use spmd_coll::tree::{children, parent, widths};
use spmd_comm::transport::{Payload, Piece, TeamResult};
use spmd_value::Value;

use super::MemberCall;

impl MemberCall<'_> {
    /// By dissemination.
    pub async fn barrier(&self) -> TeamResult<()> {
        let phase = self.next_phase();
        for width in widths(self.size) {
            self.send(phase, self.after(self.index, width), &[]);
            self.receive(phase, self.before(self.index, width)).await?;
        }
        Ok(())
    }

    /// Down a binomial tree.
    pub async fn broadcast(&self, root: usize, mut payload: Payload) -> TeamResult<Payload> {
        let (phase, place) = (self.next_phase(), self.before(self.index, root));
        if let Some(parent) = parent(place) {
            payload = self.receive_one(phase, self.after(root, parent)).await?;
        }
        for child in children(place, self.size).rev() {
            self.send(phase, self.after(root, child), slice::from_ref(&payload));
        }
        Ok(payload)
    }

    /// Up a binomial tree. Only the root gets the payloads.
    pub async fn gather(&self, root: usize, payload: Payload) -> TeamResult<Option<Vec<Payload>>> {
        let (phase, place, mut all) = (self.next_phase(), self.before(self.index, root), vec![payload]);
        for child in children(place, self.size) {
            all.extend(self.receive(phase, self.after(root, child)).await?);
        }
        let Some(parent) = parent(place) else {
            all.rotate_right(root);
            return Ok(Some(all));
        };
        self.send(phase, self.after(root, parent), &all);
        Ok(None)
    }

    /// Down a binomial tree. Only the root gives pieces.
    pub async fn scatter(&self, root: usize, pieces: Payload) -> TeamResult<Payload> {
        let (phase, place) = (self.next_phase(), self.before(self.index, root));
        let mut all = if let Some(parent) = parent(place) {
            self.receive(phase, self.after(root, parent)).await?.into_vec()
        } else {
            let mut all: Vec<_> = pieces.cut(self.size).into_iter().map(Payload::from).collect();
            all.rotate_left(root);
            all
        };
        for child in children(place, self.size).rev() {
            self.send(phase, self.after(root, child), &all.split_off(child - place));
        }
        Ok(all.swap_remove(0))
    }

    /// Bruck's: in each step a member passes on all that it has, and so doubles it.
    pub async fn allgather(&self, payload: Payload) -> TeamResult<Vec<Payload>> {
        let (phase, mut all) = (self.next_phase(), vec![payload]);
        for width in widths(self.size) {
            self.send(phase, self.before(self.index, width), &all[..width.min(self.size - width)]);
            all.extend(self.receive(phase, self.after(self.index, width)).await?);
        }
        all.rotate_right(self.index);
        Ok(all)
    }

    /// Directly. Each member takes its pieces in another order, so that no sender serves two at once.
    pub async fn alltoall(&self, mut pieces: Vec<Piece>) -> TeamResult<Vec<Piece>> {
        let phase = self.next_phase();
        for member in self.others().rev() {
            self.send(phase, member, &[mem::replace(&mut pieces[member], Value::unit().into()).into()]);
        }
        for member in self.others() {
            pieces[member] = match self.receive_one(phase, member).await? {
                Payload::Value(value) => value.into(),
                cut => cut.into_pieces().swap_remove(0),
            };
        }
        Ok(pieces)
    }

    /// By Bruck's routing: a value makes one hop for each bit of its distance, so nobody needs to know its sources.
    pub async fn sparse_exchange(&self, given: Vec<(usize, Value)>) -> TeamResult<Vec<(usize, Value)>> {
        let phase = self.next_phase();
        let mut held: Vec<_> = given.into_iter().map(|(dest, value)| (self.index, dest, value)).collect();
        for width in widths(self.size) {
            let leaving = held.extract_if(.., |(_, dest, _)| self.before(*dest, self.index) & width != 0);
            let fields = |(source, dest, value)| {
                [(source as i64).into(), (dest as i64).into(), value].map(Payload::Value)
            };
            self.send(phase, self.after(self.index, width), &Vec::from_iter(leaving.flat_map(fields)));
            let arrived = self.receive(phase, self.before(self.index, width)).await?;
            let mut fields = arrived.into_iter().map(Payload::into_value);
            let member = |field: Value| {
                field.get::<i64>().expect("a value follows its source and destination") as usize
            };
            while let (Some(source), Some(dest), Some(value)) = (fields.next(), fields.next(), fields.next())
            {
                held.push((member(source), member(dest), value));
            }
        }
        held.sort_by_key(|&(source, ..)| source);
        Ok(held.into_iter().map(|(source, _, value)| (source, value)).collect())
    }

    /// The other members, from the next one round.
    pub(super) fn others(&self) -> impl DoubleEndedIterator<Item = usize> {
        (1..self.size).map(|distance| self.after(self.index, distance))
    }

    /// Round the ring of members. Neither number is above the size.
    #[inline]
    fn after(&self, member: usize, distance: usize) -> usize {
        (member + distance).checked_sub(self.size).unwrap_or(member + distance)
    }

    #[inline]
    fn before(&self, member: usize, distance: usize) -> usize {
        self.after(member, self.size - distance)
    }
}
