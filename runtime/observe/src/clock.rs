//! Vector clocks that share what they have in common.
//!
//! A clock is a persistent tree over the ranks, with no node for those that it has not heard of. A copy costs one
//! count, and a change one path, so the clocks of p ranks after a barrier take room for p entries and not p².

use std::array;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use spmd_comm::WorldRank;

/// Counts the steps of one rank, from 1.
pub type LogicalTime = u64;

const BITS: u32 = 3;
const FAN: usize = 1 << BITS;

#[derive(Clone, Default)]
pub struct VectorClock(Option<Arc<ClockNode>>);

enum ClockNode {
    Leaf([LogicalTime; FAN]),
    /// With the number of a rank's low bits that its children decide. At the root it changes only to make room for spawned ranks.
    Branch(u32, [VectorClock; FAN]),
}

impl VectorClock {
    pub fn get(&self, rank: WorldRank) -> LogicalTime {
        if shift_for(rank.index()) > self.shift() { 0 } else { self.find(rank) }
    }

    fn find(&self, rank: WorldRank) -> LogicalTime {
        match self.0.as_deref() {
            None => 0,
            Some(ClockNode::Leaf(times)) => times[rank.index() % FAN],
            Some(ClockNode::Branch(shift, children)) => children[(rank.index() >> shift) % FAN].find(rank),
        }
    }

    /// `size` is the number of ranks in the first world.
    pub fn set(&mut self, rank: WorldRank, time: LogicalTime, size: usize) {
        let shift = shift_for(rank.index().max(size - 1)).max(self.shift());
        *self = self.raised(shift).with(rank, time, shift);
    }

    pub fn join(&mut self, other: &VectorClock) {
        match (self.0.as_deref(), other.0.as_deref()) {
            (None, _) => *self = other.clone(),
            (Some(_), Some(_)) if self.shift() != other.shift() => {
                *self = self.raised(other.shift());
                self.join(&other.raised(self.shift()));
            }
            (Some(own), Some(theirs)) if !self.is(other) => {
                let joined = ClockNode::join(&[own, theirs]);
                // Keeping a node that is equal to the result is what lets later joins skip it.
                if joined.is_like(theirs) {
                    *self = other.clone();
                } else if !joined.is_like(own) {
                    *self = joined.into();
                }
            }
            _ => {}
        }
    }

    /// It visits each distinct node once, where joining one after another would visit all for each clock.
    pub fn join_all<'a>(clocks: impl Iterator<Item = &'a VectorClock>) -> VectorClock {
        let mut seen = FxHashSet::default();
        let distinct: Vec<_> = clocks
            .filter_map(|clock| clock.0.as_ref())
            .filter(|node| seen.insert(Arc::as_ptr(node)))
            .collect();
        match distinct[..] {
            [] => VectorClock::default(),
            [only] => VectorClock(Some(Arc::clone(only))),
            _ if distinct.iter().any(|node| node.shift() != distinct[0].shift()) => {
                let shift = distinct.iter().map(|node| node.shift()).max().unwrap_or(0);
                let raised = Vec::from_iter(
                    distinct.into_iter().map(|node| VectorClock(Some(Arc::clone(node))).raised(shift)),
                );
                VectorClock::join_all(&mut raised.iter() as &mut dyn Iterator<Item = &VectorClock>)
            }
            _ => ClockNode::join(&Vec::from_iter(distinct.iter().map(|node| &***node))).into(),
        }
    }

    /// Whether one is a copy of the other. Equal clocks need not be.
    pub fn is(&self, other: &VectorClock) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    fn shift(&self) -> u32 {
        self.0.as_ref().map_or(0, |node| node.shift())
    }

    /// An equal clock, whose root has at least this shift.
    fn raised(&self, shift: u32) -> VectorClock {
        if self.0.is_none() || self.shift() >= shift {
            return self.clone();
        }
        let child = |at| if at == 0 { self.raised(shift - BITS) } else { VectorClock::default() };
        ClockNode::Branch(shift, array::from_fn(child)).into()
    }

    fn with(&self, rank: WorldRank, time: LogicalTime, shift: u32) -> VectorClock {
        let (node, position) = (self.0.as_deref(), (rank.index() >> shift) % FAN);
        if shift == 0 {
            let mut times = if let Some(ClockNode::Leaf(times)) = node { *times } else { [0; FAN] };
            times[position] = time;
            return ClockNode::Leaf(times).into();
        }
        let mut children: [VectorClock; FAN] = if let Some(ClockNode::Branch(_, children)) = node {
            children.clone()
        } else {
            Default::default()
        };
        children[position] = children[position].with(rank, time, shift - BITS);
        ClockNode::Branch(shift, children).into()
    }
}

impl ClockNode {
    /// Two or more of one height.
    fn join(nodes: &[&ClockNode]) -> ClockNode {
        let ClockNode::Branch(shift, _) = nodes[0] else {
            let latest = |at| nodes.iter().map(|node| node.time(at)).max().unwrap_or(0);
            return ClockNode::Leaf(array::from_fn(latest));
        };
        let child = |at| {
            let children = nodes.iter().filter_map(|node| node.child(at));
            if nodes.len() > 2 {
                return VectorClock::join_all(children);
            }
            let mut joined = VectorClock::default();
            children.for_each(|child| joined.join(child));
            joined
        };
        ClockNode::Branch(*shift, array::from_fn(child))
    }

    fn shift(&self) -> u32 {
        if let ClockNode::Branch(shift, _) = self { *shift } else { 0 }
    }

    fn time(&self, position: usize) -> LogicalTime {
        if let ClockNode::Leaf(times) = self { times[position] } else { 0 }
    }

    fn child(&self, position: usize) -> Option<&VectorClock> {
        if let ClockNode::Branch(_, children) = self { Some(&children[position]) } else { None }
    }

    fn is_like(&self, other: &ClockNode) -> bool {
        match (self, other) {
            (ClockNode::Leaf(own), ClockNode::Leaf(theirs)) => own == theirs,
            (ClockNode::Branch(_, own), ClockNode::Branch(_, theirs)) => {
                own.iter().zip(theirs).all(|(a, b)| a.is(b))
            }
            _ => false,
        }
    }
}

/// That of the lowest root that has room for a rank.
fn shift_for(rank: usize) -> u32 {
    rank.max(1).ilog2() / BITS * BITS
}

impl From<ClockNode> for VectorClock {
    fn from(node: ClockNode) -> VectorClock {
        VectorClock(Some(Arc::new(node)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_agree_with_plain_vectors() {
        let mut random = fastrand::Rng::with_seed(1);
        for (size, first) in [(1, 1), (8, 8), (9, 9), (65, 65), (600, 600), (70, 1), (600, 9)] {
            let (mut clocks, mut vectors) = (vec![VectorClock::default(); 5], vec![vec![0; size]; 5]);
            for time in 1..200 {
                let (to, from, rank) = (random.usize(..5), random.usize(..5), random.usize(..size));
                clocks[from].set(WorldRank(rank as u32), time, first);
                vectors[from][rank] = time;
                let sources = if time % 20 == 0 { Vec::from_iter(0..5) } else { vec![to, from] };
                let source = clocks[from].clone();
                match sources.len() {
                    2 => clocks[to].join(&source),
                    _ => clocks[to] = VectorClock::join_all(clocks.iter()),
                }
                let latest = |rank| sources.iter().map(|&source| vectors[source][rank]).max().unwrap();
                vectors[to] = (0..size).map(|rank: usize| latest(rank)).collect();
                assert!((0..size).all(|rank| clocks[to].get(WorldRank(rank as u32)) == vectors[to][rank]));
            }
        }
    }
}
