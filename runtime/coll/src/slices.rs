//! Collectives of large arrays, in which each member handles a slice: recursive halving and doubling, as in Rabenseifner's
//! allreduce. No member sends more than a few times the array, however many there are.
//!
//! Halving begins with the nearest neighbour, so a partial result always stands for consecutive members, and is a
//! [`Forest`](crate::Forest). Beyond a power of two, the first members go in pairs, of which only the first takes part.

use std::ops::Range;

use crate::{Step, Transfer};

/// One member's view of an array of `count` elements among `size` members.
#[derive(Clone, Copy)]
pub struct Slices {
    pub member: usize,
    pub size: usize,
    pub count: usize,
}

impl Slices {
    /// Leaves each member with the reduction of its [slice](Self::own).
    pub fn halving(self) -> Vec<Step> {
        self.pairing().into_iter().chain(self.levels().map(|level| self.exchange(level))).collect()
    }

    /// Gives every member all the slices.
    pub fn doubling(self) -> Vec<Step> {
        self.halving().into_iter().rev().map(Step::reversed).collect()
    }

    /// Gives the root all the slices.
    pub fn gather(self, root: usize) -> Vec<Step> {
        self.scatter(root).into_iter().rev().map(Step::reversed).collect()
    }

    /// Gives every member its slice of the root's array. It is the first half of a broadcast.
    pub fn scatter(self, root: usize) -> Vec<Step> {
        let (distance, is_stood_for) = (self.distance(root), self.seat_of(root).is_none());
        let step = |level: u32| match (self.exchange(level), distance >> level) {
            (step, 0) => Some(Step { receive: None, ..step }),
            (step, 1) => Some(Step { send: None, ..step }),
            _ => None,
        };
        let pairing = self.pairing().filter(|_| is_stood_for && distance == 0);
        pairing.into_iter().chain(self.levels().filter_map(step)).collect()
    }

    /// The second half of a broadcast: doubling, in which nobody gets what it has had on the way.
    pub fn spread(self, root: usize) -> Vec<Step> {
        let (distance, is_stood_for) = (self.distance(root), self.seat_of(root).is_none());
        let step = |level: u32| match (self.exchange(level).reversed(), distance >> level) {
            (step, 0) => Step { receive: None, ..step },
            (step, 1) => Step { send: None, ..step },
            (step, _) => step,
        };
        let pairing = self.pairing().filter(|_| !(is_stood_for && distance == 0));
        self.levels().rev().map(step).chain(pairing.map(Step::reversed)).collect()
    }

    /// Moves the slices to the members that are to keep them, where member m keeps `edge(m)..edge(m + 1)`. A member may be its own peer.
    pub fn deal(self, edge: impl Fn(usize) -> usize) -> Vec<Step> {
        let transfer = |peer, a: &Range<usize>, b: Range<usize>| {
            let elements = a.start.max(b.start)..a.end.min(b.end);
            (!elements.is_empty()).then_some(Transfer { peer, members: 0..self.size, elements })
        };
        let (own, kept) = (self.own(), edge(self.member)..edge(self.member + 1));
        let sends =
            overlapping(&own, self.size, &edge).map(|peer| transfer(peer, &own, edge(peer)..edge(peer + 1)));
        let receives = overlapping(&kept, self.seats(), |slice| self.edge(slice)).map(|slice| {
            transfer(self.member_at(self.reversed(slice)), &kept, self.edge(slice)..self.edge(slice + 1))
        });
        let sends = sends.flatten().map(|send| Step { send: Some(send), receive: None });
        sends.chain(receives.flatten().map(|receive| Step { send: None, receive: Some(receive) })).collect()
    }

    /// The elements that this member reduces.
    pub fn own(self) -> Range<usize> {
        self.seat_of(self.member).map_or(0..0, |seat| self.kept(seat, self.seats().ilog2()))
    }

    /// How many members take part in the halving.
    fn seats(self) -> usize {
        1 << self.size.ilog2()
    }

    fn pairs(self) -> usize {
        self.size - self.seats()
    }

    fn seat_of(self, member: usize) -> Option<usize> {
        (member >= 2 * self.pairs() || member.is_multiple_of(2)).then(|| self.nearest_seat(member))
    }

    /// The member's own, or that of the first of its pair.
    fn nearest_seat(self, member: usize) -> usize {
        if member < 2 * self.pairs() { member / 2 } else { member - self.pairs() }
    }

    fn member_at(self, seat: usize) -> usize {
        seat + seat.min(self.pairs())
    }

    /// The bits in which this member's seat differs from another's.
    fn distance(self, other: usize) -> usize {
        self.nearest_seat(self.member) ^ self.nearest_seat(other)
    }

    /// There are none for the second of a pair.
    fn levels(self) -> Range<u32> {
        0..self.seat_of(self.member).map_or(0, |_| self.seats().ilog2())
    }

    /// The second of a pair hands all to the first.
    fn pairing(self) -> Option<Step> {
        let second = self.member | 1;
        let transfer =
            Some(Transfer { peer: self.member ^ 1, members: second..second + 1, elements: 0..self.count });
        let step = Step { send: transfer, receive: None };
        (self.member < 2 * self.pairs()).then(|| if self.member == second { step } else { step.reversed() })
    }

    /// Sends the partner its half of what this member has kept, and receives this member's half of the partner's.
    fn exchange(self, level: u32) -> Step {
        let seat = self.nearest_seat(self.member);
        let (partner, width) = (seat ^ 1 << level, 1 << level);
        let transfer = |from: usize, to: usize| Transfer {
            peer: self.member_at(partner),
            members: self.member_at(from & !(width - 1))..self.member_at((from | (width - 1)) + 1),
            elements: self.kept(to, level + 1),
        };
        Step { send: Some(transfer(seat, partner)), receive: Some(transfer(partner, seat)) }
    }

    /// The elements that a seat has after so many levels.
    fn kept(self, seat: usize, levels: u32) -> Range<usize> {
        let (first, width) = (self.reversed(seat & ((1 << levels) - 1)), self.seats() >> levels);
        self.edge(first)..self.edge(first + width)
    }

    /// The slice of a seat, or the seat of a slice.
    fn reversed(self, number: usize) -> usize {
        number.reverse_bits().checked_shr(usize::BITS - self.seats().ilog2()).unwrap_or(0)
    }

    fn edge(self, slice: usize) -> usize {
        ((self.count as u128 * slice as u128) >> self.seats().ilog2()) as usize
    }
}

/// Those of so many `parts`, each from its `edge` to the next, that may have some of `elements`.
fn overlapping(elements: &Range<usize>, parts: usize, edge: impl Fn(usize) -> usize) -> Range<usize> {
    let first_beyond = |element: usize| partition_point(0..parts, |part| edge(part + 1) <= element);
    if elements.is_empty() { 0..0 } else { first_beyond(elements.start)..first_beyond(elements.end - 1) + 1 }
}

/// The first number that is not `is_before`. Those that are come first.
pub fn partition_point(mut numbers: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    while !numbers.is_empty() {
        let middle = numbers.start + numbers.len() / 2;
        numbers = if is_before(middle) { middle + 1..numbers.end } else { numbers.start..middle };
    }
    numbers.start
}
