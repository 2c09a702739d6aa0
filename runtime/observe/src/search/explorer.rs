//! Steers one run of the search, or repeats one.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use spmd_abi::Site;
use spmd_comm::observer::{Event, Observer, Subject};
use spmd_comm::{Envelope, WorldRank};
use spmd_sched::{Choice, Fiber, Policy};

use super::history::{DecisionStep, Reversal, RunHistory};
use super::step::{AccessMode, StepKind, Transition};
use super::{Decision, Interleaving};
use crate::clock::VectorClock;
use crate::order::Order;

/// A run that goes past either limit has more orders than any budget, and the rest of it is not analysed.
const MOST_DECISIONS: usize = 100_000;
const MOST_EFFORT: usize = 5_000_000;

/// Sends go first, so that a wildcard has all to choose from; but after so many decisions another step is due.
const PATIENCE_WITH_SENDS: usize = 256;

/// A held rank goes on after so many turns for each rank of the world, since the others may be spinning on it.
const PATIENCE_WITH_WORK: usize = 1024;

/// It is the run's [`Policy`], and its observers have to come before any others.
#[derive(Clone)]
pub struct Explorer(Arc<Mutex<ExploredRun>>);

#[derive(Default)]
struct ExploredRun {
    size: usize,
    spawned: usize,
    /// Ranks that can run and are not held, and how many turns such have had since the last decision.
    working: VecDeque<usize>,
    turns: usize,
    held: FxHashMap<WorldRank, HeldStep>,
    /// The held ranks by their tickets: those about to send, and the others.
    queues: [BTreeMap<usize, WorldRank>; 2],
    tickets: usize,
    decisions: usize,
    /// What is to be chosen at which decision, in a run that is repeated.
    script: VecDeque<(usize, usize)>,
    /// Where the run has departed from what it would choose by itself, likewise.
    departures: Vec<(usize, usize)>,
    path: Vec<Decision>,
    /// Whether new decisions are added to the path, and steps analysed.
    is_recording: bool,
    asleep: Vec<(WorldRank, Transition)>,
    history: RunHistory,
    order: Order,
    clocks: FxHashMap<WorldRank, VectorClock>,
    /// Ranks that have posted a receive of any source, for which the order of arrival matters.
    wildcard_posters: FxHashSet<WorldRank>,
    doubts: Doubts,
}

struct HeldStep {
    step: Transition,
    ticket: usize,
    since: usize,
}

/// What may keep the search from covering every schedule.
#[derive(Default)]
struct Doubts {
    /// Whether there was any step but sends. If not, the program has only one outcome.
    is_contended: bool,
    /// Whether two ranks were ever held together.
    has_alternatives: bool,
    /// Whether a rank went on while others still had work.
    was_hurried: bool,
    /// When such a send ends depends on when its receiver looks, which is no step.
    has_posted_synchronous_match: bool,
    has_gap: bool,
}

struct RankExplorer {
    explorer: Explorer,
    rank: WorldRank,
}

impl Explorer {
    /// Repeats the run of a [`Interleaving::Scripted`].
    pub fn repeating(size: usize, departures: &[(usize, usize)]) -> Explorer {
        let mut next = 0;
        let place = |&(gap, choice): &(usize, usize)| {
            next += gap + 1;
            (next - 1, choice)
        };
        ExploredRun { size, script: departures.iter().map(place).collect(), ..ExploredRun::default() }
            .steered()
    }

    pub fn observer(&self, rank: WorldRank) -> Box<dyn Observer> {
        self.0.lock().spawned += usize::from(rank.spawn() > 0);
        Box::new(RankExplorer { explorer: self.clone(), rank })
    }

    /// What repeats this run.
    pub fn schedule(&self) -> Interleaving {
        let mut next = 0;
        let gap = |&(decision, choice): &(usize, usize)| {
            (decision - std::mem::replace(&mut next, decision + 1), choice)
        };
        Interleaving::Scripted(self.0.lock().departures.iter().map(gap).collect())
    }

    pub(super) fn searching(size: usize, path: Vec<Decision>) -> Explorer {
        let order = Order::with_synchronising_collectives();
        ExploredRun { size, path, is_recording: true, order, ..ExploredRun::default() }.steered()
    }

    /// The decisions of the run, and whether alternatives may be missing from them.
    pub(super) fn conclude(&self) -> (Vec<Decision>, bool) {
        let run = &mut *self.0.lock();
        let Doubts { is_contended, has_alternatives, has_posted_synchronous_match, has_gap, .. } = run.doubts;
        let has_gap =
            has_gap || run.decisions < run.path.len() || (has_alternatives && has_posted_synchronous_match);
        (std::mem::take(&mut run.path), is_contended && has_gap)
    }
}

impl Policy for Explorer {
    fn admit(&mut self, rank: usize) {
        let run = &mut *self.0.lock();
        if !run.held.contains_key(&WorldRank(rank as u32)) {
            run.working.push_back(rank);
        }
    }

    fn next(&mut self, _: &dyn Fn(usize) -> bool) -> Option<usize> {
        let run = &mut *self.0.lock();
        run.turns += 1;
        let is_overdue = run.turns > PATIENCE_WITH_WORK * (run.size + run.spawned) && !run.held.is_empty();
        if !is_overdue && let Some(rank) = run.working.pop_front() {
            return Some(rank);
        }
        run.doubts.was_hurried |= is_overdue;
        run.turns = 0;
        run.release().map(WorldRank::index)
    }

    fn choose(&mut self, choice: Choice, candidates: &[usize]) -> usize {
        let run = &mut *self.0.lock();
        if choice == spmd_comm::choice::SENDER && run.is_recording {
            run.history.offer(candidates);
        }
        let planned = run.planned(|position| position < candidates.len());
        if planned.is_none() && run.is_recording {
            run.path.push(Decision { untried: (1..candidates.len()).collect(), ..Decision::default() });
        }
        run.decide(planned.unwrap_or(0), 0)
    }
}

impl Observer for RankExplorer {
    fn observe(&mut self, event: &Event, _: Site, fiber: &Fiber) {
        if matches!(event, Event::Accessing { kind, .. } if !kind.is_atomic()) {
            return;
        }
        if let Some(step) = Transition::before(event, self.rank) {
            self.explorer.0.lock().hold(self.rank, step);
            fiber.offer_turn();
        }
        let run = &mut *self.explorer.0.lock();
        if !run.is_recording {
            return;
        }
        match event {
            Event::PostingWildcard => _ = run.wildcard_posters.insert(self.rank),
            Event::Polling(Subject::Operations) | Event::ChoosingRequest(Subject::Operations) => {
                run.doubts.has_gap = true;
            }
            Event::Received(envelope) | Event::Probed(envelope) => {
                run.history.offer(&[envelope.sender.index()])
            }
            _ => {}
        }
        run.order.follow(self.rank, run.clocks.entry(self.rank).or_default(), event);
    }

    fn matched(&mut self, envelope: &Envelope, request: u64) {
        let run = &mut *self.explorer.0.lock();
        run.doubts.has_posted_synchronous_match |= envelope.synchronous;
        if run.is_recording {
            run.order.matched(self.rank, envelope, request);
        }
    }
}

impl ExploredRun {
    fn steered(self) -> Explorer {
        Explorer(Arc::new(Mutex::new(self)))
    }

    fn hold(&mut self, rank: WorldRank, step: Transition) {
        self.doubts.is_contended |= !step.is_send();
        self.tickets += 1;
        self.queues[usize::from(!step.is_send())].insert(self.tickets, rank);
        self.held.insert(rank, HeldStep { step, ticket: self.tickets, since: self.decisions });
    }

    /// Decides which held rank takes its step.
    fn release(&mut self) -> Option<WorldRank> {
        let [send, other] = self.queues.each_ref().map(|queue| queue.values().next().copied());
        let overdue = other.filter(|rank| self.decisions - self.held[rank].since > PATIENCE_WITH_SENDS);
        let usual = overdue.or(send).or(other)?;
        self.doubts.has_alternatives |= self.held.len() > 1;
        let held = std::mem::take(&mut self.held);
        let planned =
            self.planned(|rank| u32::try_from(rank).is_ok_and(|rank| held.contains_key(&WorldRank(rank))));
        self.held = held;
        let rank = planned.map_or_else(|| self.first_awake(usual), |rank| WorldRank(rank as u32));
        let HeldStep { step, ticket, since } = self.held.remove(&rank)?;
        self.queues[usize::from(!step.is_send())].remove(&ticket);
        if self.is_recording {
            self.record(DecisionStep { rank, since, decision: self.decisions }, step);
        }
        self.decide(rank.index(), usual.index());
        Some(rank)
    }

    /// What the script or the path says of the next decision, if that is possible.
    fn planned(&mut self, is_possible: impl Fn(usize) -> bool) -> Option<usize> {
        let scripted = self.script.pop_front_if(|(decision, _)| *decision == self.decisions);
        let planned = self.path.get(self.decisions).map(|decision| decision.chosen);
        let is_past_limits = self.decisions >= MOST_DECISIONS || self.history.effort > MOST_EFFORT;
        // A program that reads the clock or a file need not do again what it did before.
        if self.is_recording && (is_past_limits || planned.is_some_and(|choice| !is_possible(choice))) {
            self.path.truncate(self.decisions);
            (self.is_recording, self.doubts.has_gap) = (false, true);
            return None;
        }
        planned.or(scripted.map(|(_, choice)| choice)).filter(|&choice| is_possible(choice))
    }

    fn decide(&mut self, chosen: usize, usual: usize) -> usize {
        if chosen != usual {
            self.departures.push((self.decisions, chosen));
        }
        self.decisions += 1;
        chosen
    }

    fn first_awake(&mut self, usual: WorldRank) -> WorldRank {
        if !self.is_recording {
            return usual;
        }
        let mut ranks = [usual].into_iter().chain(self.queues.iter().flat_map(BTreeMap::values).copied());
        let awake = ranks.find(|rank| self.asleep.iter().all(|(sleeper, _)| sleeper != rank));
        // If all sleep, every way on from here has been tried in another order, and the run is only finished.
        self.is_recording = awake.is_some();
        awake.unwrap_or(usual)
    }

    fn record(&mut self, turn: DecisionStep, mut step: Transition) {
        if let StepKind::Send { dest, .. } = step.kind
            && self.wildcard_posters.contains(&dest)
        {
            step.claims[0].1 = AccessMode::Sole;
        }
        if turn.decision == self.path.len() {
            let asleep = self.asleep.iter().map(|(rank, _)| *rank).collect();
            self.path.push(Decision { chosen: turn.rank.index(), asleep, ..Decision::default() });
        }
        let tried = &mut self.path[turn.decision].tried;
        if tried.last().is_none_or(|(rank, _)| *rank != turn.rank) {
            tried.push((turn.rank, step.clone()));
        }
        self.asleep.extend_from_slice(tried);
        self.asleep.retain(|(rank, sleeping)| *rank != turn.rank && sleeping.commutes_with(&step));
        let clock = self.clocks.entry(turn.rank).or_default();
        for Reversal { earlier, leader } in self.history.add(turn, &step, clock, self.size) {
            let decision = &mut self.path[earlier.decision];
            if leader.since <= earlier.decision {
                decision.propose(leader.rank);
                continue;
            }
            // The leader was waiting for something that the clocks do not follow, so any rank may lead to it.
            self.doubts.has_gap |= self.doubts.was_hurried;
            let taken = self.history.turns_after(earlier.decision).map(|turn| (turn.rank, turn.since));
            let others: Vec<_> =
                taken.chain(self.held.iter().map(|(&rank, held)| (rank, held.since))).collect();
            self.history.effort += others.len();
            others
                .iter()
                .filter(|(_, since)| *since <= earlier.decision)
                .for_each(|&(rank, _)| decision.propose(rank));
        }
    }
}
