//! Works out conditions on `rank` and `size` for every rank of every small communicator at once.

use std::ops::Not;

use derive_more::{BitAnd, BitOr};

use crate::tree::{BinaryOp, Comparison};

/// A *lane* is one rank in a communicator of one size. The sizes from 2 to this give 54 lanes.
const LARGEST: u32 = 10;
const COUNT: usize = (LARGEST * (LARGEST + 1) / 2 - 1) as usize;

/// A set of lanes.
#[derive(Clone, Copy, Default, PartialEq, Eq, BitAnd, BitOr)]
pub(super) struct LaneSet(u64);

/// An `int` in each lane.
#[derive(Clone)]
pub(super) struct Values(Box<[i64]>);

/// Where a condition may hold and where it may not. A lane in both is one for which that is not known.
#[derive(Clone, Copy)]
pub(super) struct Truth {
    pub yes: LaneSet,
    pub no: LaneSet,
}

/// The size and the rank of each lane.
fn lanes() -> impl Iterator<Item = (u32, u32)> {
    (2..=LARGEST).flat_map(|size| (0..size).map(move |rank| (size, rank)))
}

impl LaneSet {
    pub const ALL: LaneSet = LaneSet((1 << COUNT) - 1);

    /// For each size, all of its lanes.
    pub fn sizes() -> impl Iterator<Item = LaneSet> {
        (2..=LARGEST).map(|size| LaneSet(((1 << size) - 1) << (size * (size - 1) / 2 - 1)))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// The rank of the first lane.
    pub fn first_rank(self) -> Option<u32> {
        lanes().nth(self.0.trailing_zeros() as usize).map(|(_, rank)| rank)
    }

    /// Those of these lanes in whose size some other rank is missing.
    pub fn partial(self) -> LaneSet {
        LaneSet::sizes()
            .filter(|&size| self & size != size)
            .fold(LaneSet::default(), |all, size| all | (self & size))
    }
}

impl Not for LaneSet {
    type Output = LaneSet;

    fn not(self) -> LaneSet {
        LaneSet(!self.0) & LaneSet::ALL
    }
}

impl Values {
    pub fn uniform(value: i64) -> Values {
        Values([value; COUNT].into())
    }

    pub fn ranks() -> Values {
        Values(lanes().map(|(_, rank)| rank.into()).collect())
    }

    pub fn sizes() -> Values {
        Values(lanes().map(|(size, _)| size.into()).collect())
    }

    pub fn as_uniform(&self) -> Option<i64> {
        self.0.iter().all(|&value| value == self.0[0]).then_some(self.0[0])
    }

    /// `None` where a lane would fail, or for an operator that conditions on ranks seldom have.
    pub fn apply(&self, operator: BinaryOp, other: &Values) -> Option<Values> {
        let lane = |(&a, &b): (&i64, &i64)| match operator {
            BinaryOp::Add => a.checked_add(b),
            BinaryOp::Subtract => a.checked_sub(b),
            BinaryOp::Multiply => a.checked_mul(b),
            BinaryOp::FloorDivide if b > 0 => Some(a.div_euclid(b)),
            BinaryOp::Remainder if b > 0 => Some(a.rem_euclid(b)),
            BinaryOp::BitAnd => Some(a & b),
            _ => None,
        };
        self.0.iter().zip(&other.0).map(lane).collect::<Option<_>>().map(Values)
    }

    pub fn compare(&self, comparison: Comparison, other: &Values) -> Truth {
        let holds = |(a, b): (&i64, &i64)| match comparison {
            Comparison::Equal => a == b,
            Comparison::NotEqual => a != b,
            Comparison::Less => a < b,
            Comparison::LessOrEqual => a <= b,
            Comparison::Greater => a > b,
            Comparison::GreaterOrEqual => a >= b,
        };
        let yes = LaneSet(
            self.0.iter().zip(&other.0).map(holds).rev().fold(0, |bits, holds| bits << 1 | u64::from(holds)),
        );
        Truth { yes, no: !yes }
    }
}

impl Truth {
    pub const UNKNOWN: Truth = Truth { yes: LaneSet::ALL, no: LaneSet::ALL };

    pub fn is_known(self) -> bool {
        (self.yes & self.no).is_empty()
    }

    pub fn negated(self) -> Truth {
        Truth { yes: self.no, no: self.yes }
    }

    pub fn and(self, other: Truth) -> Truth {
        Truth { yes: self.yes & other.yes, no: self.no | other.no }
    }

    pub fn or(self, other: Truth) -> Truth {
        self.negated().and(other.negated()).negated()
    }
}
