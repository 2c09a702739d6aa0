//! The steps of one run so far, and the pairs among them that could have come the other way round.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use spmd_comm::WorldRank;

use super::step::{AccessMode, SharedObject, StepKind, Transition};
use crate::clock::VectorClock;

#[derive(Default)]
pub struct RunHistory {
    taken: Vec<Taken>,
    claims: FxHashMap<SharedObject, Claims>,
    /// Each rank's steps of the kind [`StepKind::Pick`].
    picks: FxHashMap<WorldRank, Vec<usize>>,
    /// How many earlier steps have been looked at.
    pub effort: usize,
}

/// A step as the decisions see it.
#[derive(Clone, Copy)]
pub struct DecisionStep {
    pub rank: WorldRank,
    /// The first decision at which it could have been chosen.
    pub since: usize,
    pub decision: usize,
}

/// A later step can come before `earlier`, if `leader` is taken in its place.
pub struct Reversal {
    pub earlier: DecisionStep,
    pub leader: DecisionStep,
}

struct Taken {
    turn: DecisionStep,
    kind: StepKind,
    clock: VectorClock,
    /// For a pick, the ranks whose messages it was free to take.
    senders: BTreeSet<usize>,
}

/// The latest steps that commute on one object, and those that they follow; of each rank only the last.
#[derive(Default)]
struct Claims {
    mode: AccessMode,
    current: FxHashMap<WorldRank, usize>,
    previous: Vec<usize>,
}

impl RunHistory {
    /// Adds a step, and to the clock of its rank the steps that it does not commute with. `size` is the world's.
    pub fn add(
        &mut self,
        turn: DecisionStep,
        step: &Transition,
        clock: &mut VectorClock,
        size: usize,
    ) -> Vec<Reversal> {
        let (index, mut rivals, mut reversals) = (self.taken.len(), Vec::new(), Vec::new());
        if let StepKind::Pick(_) = step.kind {
            self.picks.entry(turn.rank).or_default().push(index);
        } else {
            for &(object, mode) in &step.claims {
                rivals.extend(self.claims.entry(object).or_default().add(mode, turn.rank, index));
            }
        }
        // The latest first, since the order of two steps is fixed by any that lies between them.
        rivals.sort_unstable();
        self.effort += rivals.len();
        for &rival in rivals.iter().rev() {
            if !self.precedes(rival, clock) {
                reversals.push(self.reversal(rival, turn, clock));
                clock.join(&self.taken[rival].clock);
            }
        }
        let missed = self.picks_that_missed(turn.rank, step.kind, clock);
        reversals.extend(missed.into_iter().map(|pick| self.reversal(pick, turn, clock)));
        clock.set(turn.rank, turn.decision as u64 + 1, size);
        self.taken.push(Taken { turn, kind: step.kind, clock: clock.clone(), senders: BTreeSet::new() });
        reversals
    }

    /// Says whose messages the latest step could take. Only the first call after it counts, as any later one
    /// is about another receive.
    pub fn offer(&mut self, senders: &[usize]) {
        if let Some(last) = self.taken.last_mut().filter(|last| last.senders.is_empty()) {
            last.senders.extend(senders);
        }
    }

    /// The steps that were taken after a decision.
    pub fn turns_after(&self, decision: usize) -> impl Iterator<Item = DecisionStep> {
        self.taken.iter().rev().map(|taken| taken.turn).take_while(move |turn| turn.decision > decision)
    }

    /// The picks for which this step's message would have been a new choice, had it come in time.
    fn picks_that_missed(&mut self, sender: WorldRank, kind: StepKind, clock: &VectorClock) -> Vec<usize> {
        let StepKind::Send { dest, context, tag } = kind else { return Vec::new() };
        let picks = self.picks.get(&dest).into_iter().flatten().rev().copied();
        let mut unordered: Vec<_> = picks.take_while(|&pick| !self.precedes(pick, clock)).collect();
        self.effort += unordered.len();
        unordered.retain(|&pick| match self.taken[pick].kind {
            StepKind::Pick(Some(pattern)) => {
                [(context, None), (context, Some(tag))].contains(&pattern)
                    && !self.taken[pick].senders.contains(&sender.index())
            }
            _ => true,
        });
        unordered
    }

    /// The leader is the first step after `earlier` that the new one depends on, or else the new one.
    fn reversal(&mut self, earlier: usize, new: DecisionStep, clock: &VectorClock) -> Reversal {
        let leader = (earlier + 1..self.taken.len()).find(|&index| self.precedes(index, clock));
        self.effort += leader.unwrap_or(self.taken.len()) - earlier;
        Reversal {
            earlier: self.taken[earlier].turn,
            leader: leader.map_or(new, |index| self.taken[index].turn),
        }
    }

    fn precedes(&self, index: usize, clock: &VectorClock) -> bool {
        let DecisionStep { rank, decision, .. } = self.taken[index].turn;
        clock.get(rank) > decision as u64
    }
}

impl Claims {
    /// Gives the latest steps that a new claim does not commute with.
    fn add(&mut self, mode: AccessMode, rank: WorldRank, index: usize) -> &[usize] {
        if !self.mode.admits(mode) {
            self.previous = std::mem::take(&mut self.current).into_values().collect();
            self.mode = mode;
        }
        self.current.insert(rank, index);
        &self.previous
    }
}
