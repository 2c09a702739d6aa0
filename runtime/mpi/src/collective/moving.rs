//! The algorithms that move payloads without combining them. All but `alltoall` take a logarithmic number of steps.

use std::{mem, slice};

use spmd_comm::transport::{Outcome, Payload, Piece};
use spmd_value::Value;

use super::Call;

impl Call<'_> {
    /// By dissemination.
    pub async fn barrier(&self) -> Outcome<()> {
        let phase = self.next_phase();
        for width in self.widths() {
            self.send(phase, self.after(self.index, width), &[]);
            self.receive(phase, self.before(self.index, width)).await?;
        }
        Ok(())
    }

    /// Down a binomial tree.
    pub async fn broadcast(&self, root: usize, mut payload: Payload) -> Outcome<Payload> {
        let (phase, place) = (self.next_phase(), self.before(self.index, root));
        if let Some(parent) = parent(place) {
            payload = self.receive_one(phase, self.after(root, parent)).await?;
        }
        for width in self.child_offsets(place).rev() {
            self.send(phase, self.after(self.index, width), slice::from_ref(&payload));
        }
        Ok(payload)
    }

    /// Up a binomial tree. Only the root gets the payloads.
    pub async fn gather(&self, root: usize, payload: Payload) -> Outcome<Option<Vec<Payload>>> {
        let (phase, place, mut all) = (self.next_phase(), self.before(self.index, root), vec![payload]);
        for width in self.child_offsets(place) {
            all.extend(self.receive(phase, self.after(self.index, width)).await?);
        }
        let Some(parent) = parent(place) else {
            all.rotate_right(root);
            return Ok(Some(all));
        };
        self.send(phase, self.after(root, parent), &all);
        Ok(None)
    }

    /// Down a binomial tree. Only the root has the payloads.
    pub async fn scatter(&self, root: usize, payloads: Option<Vec<Payload>>) -> Outcome<Payload> {
        let (phase, place, mut all) =
            (self.next_phase(), self.before(self.index, root), payloads.unwrap_or_default());
        match parent(place) {
            Some(parent) => all = self.receive(phase, self.after(root, parent)).await?.into_vec(),
            None => all.rotate_left(root),
        }
        for width in self.child_offsets(place).rev() {
            self.send(phase, self.after(self.index, width), &all.split_off(width));
        }
        Ok(all.swap_remove(0))
    }

    /// Bruck's: in each step a member passes on all that it has, and so doubles it.
    pub async fn allgather(&self, payload: Payload) -> Outcome<Vec<Payload>> {
        let (phase, mut all) = (self.next_phase(), vec![payload]);
        for width in self.widths() {
            self.send(phase, self.before(self.index, width), &all[..width.min(self.size - width)]);
            all.extend(self.receive(phase, self.after(self.index, width)).await?);
        }
        all.rotate_right(self.index);
        Ok(all)
    }

    /// Directly. Each member takes its pieces in another order, so that no sender serves two at once.
    pub async fn alltoall(&self, mut pieces: Vec<Piece>) -> Outcome<Vec<Piece>> {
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

    /// The other members, from the next one round.
    pub(super) fn others(&self) -> impl DoubleEndedIterator<Item = usize> {
        (1..self.size).map(|distance| self.after(self.index, distance))
    }

    /// How far from `place` its children are in a binomial tree, nearest first. Each has as many below it, at most.
    #[inline]
    pub(super) fn child_offsets(&self, place: usize) -> impl DoubleEndedIterator<Item = usize> + use<> {
        let size = self.size;
        self.widths().filter(move |width| place & (2 * width - 1) == 0 && place + width < size)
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

/// In a binomial tree whose root is at place 0.
#[inline]
pub(super) fn parent(place: usize) -> Option<usize> {
    Some(place & place.checked_sub(1)?)
}
