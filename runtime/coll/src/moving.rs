//! Who sends which members' items to whom, in the collectives that combine nothing. Each takes a logarithmic number of steps,
//! apart from [`pairwise`].

use std::ops::Range;

use crate::tree::{children, parent, widths};

/// A member first sends, without waiting, and then receives.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub send: Option<Transfer>,
    pub receive: Option<Transfer>,
}

/// No member sends another more than one in a schedule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub peer: usize,
    /// The members whose items or operands it has. Those from the size on stand for the first ones again.
    pub members: Range<usize>,
    /// Which elements of those, where arrays are [sliced](crate::Slices).
    pub elements: Range<usize>,
}

impl Step {
    /// The step that undoes this one.
    pub(crate) fn reversed(self) -> Step {
        Step { send: self.receive, receive: self.send }
    }
}

/// Bruck's allgather, in which a member passes on all that it has, and so doubles it. Without items it is a barrier.
#[inline]
pub fn dissemination(member: usize, size: usize) -> impl Iterator<Item = Step> {
    widths(size).map(move |width| {
        let count = width.min(size - width);
        Step {
            send: whole(wrap(member + size - width, size), member..member + count),
            receive: whole(wrap(member + width, size), member + width..member + width + count),
        }
    })
}

/// Whether an item that is at `member` goes on in a step of [`dissemination`], on its way to `dest`. It makes one hop for each bit of
/// its distance, so nobody needs to know its sources.
#[inline]
pub fn hops(member: usize, dest: usize, size: usize, step: usize) -> bool {
    wrap(member + size - dest, size) >> step & 1 == 1
}

/// Down a binomial tree, in which each member gets the items of its subtree. A broadcast takes the same steps.
#[inline]
pub fn scatter(member: usize, size: usize, root: usize) -> impl DoubleEndedIterator<Item = Step> {
    let place = wrap(member + size - root, size);
    let transfer = move |peer: usize, top: usize| {
        whole(wrap(root + peer, size), root + top..root + size.min(top + (1 << top.trailing_zeros())))
    };
    let arrival = parent(place).map(|parent| Step { send: None, receive: transfer(parent, place) });
    let departures =
        children(place, size).rev().map(move |child| Step { send: transfer(child, child), receive: None });
    arrival.into_iter().chain(departures)
}

/// Up the same tree.
#[inline]
pub fn gather(member: usize, size: usize, root: usize) -> impl Iterator<Item = Step> {
    scatter(member, size, root).rev().map(Step::reversed)
}

/// An all-to-all in which each item goes straight to its destination. Each member takes the others in another order, and is only a
/// few sends ahead of its receives.
pub fn pairwise(member: usize, size: usize) -> impl Iterator<Item = Step> {
    let ahead = (size - 1).min(16).saturating_sub(1);
    (1..size + ahead).map(move |step| {
        let (dest, source) = ((member + step) % size, (member + size + ahead - step) % size);
        Step {
            send: whole(dest, member..member + 1).filter(|_| step < size),
            receive: whole(source, source..source + 1).filter(|_| step > ahead),
        }
    })
}

#[inline]
fn whole(peer: usize, members: Range<usize>) -> Option<Transfer> {
    Some(Transfer { peer, members, elements: 0..0 })
}

/// The number is below twice the size.
#[inline]
fn wrap(number: usize, size: usize) -> usize {
    number.checked_sub(size).unwrap_or(number)
}
