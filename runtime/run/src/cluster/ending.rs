//! What some processes know of how a run ended, and the outcome that all of it makes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use spmd_abi::{ErrorCode, Site};
use spmd_comm::report::{CollectiveCall, Wait};
use spmd_comm::{Census, ContextId, Group, WorldRank};
use spmd_sched::StopCause;

use crate::process::Process;
use crate::{Exit, Fault, Outcome, Position, RankState, Snapshot};

/// A collective, by its communicator and its place in that one's order.
type CollectiveKey = (ContextId, u64);

#[derive(Serialize, Deserialize)]
pub struct FinalStates {
    ranks: Vec<WorldRank>,
    states: Vec<RankState>,
    /// Each rank's calls of the collectives that some rank has not finished.
    recalled: Vec<Vec<CollectiveCall>>,
    timed_out: bool,
    interrupted: bool,
    /// What the system refused.
    refusal: Option<Fault>,
    census: Census,
    /// While it is packed: the members of each communicator, which the calls then lack.
    members: BTreeMap<ContextId, Group>,
}

impl FinalStates {
    /// `cause` is what the process's run gave.
    pub fn of(process: &Process, cause: Result<Option<StopCause>, Fault>) -> FinalStates {
        let (ranks, states) = process.states().into_iter().unzip();
        FinalStates {
            ranks,
            states,
            recalled: Vec::new(),
            timed_out: cause == Ok(Some(StopCause::Timeout)),
            interrupted: cause == Ok(Some(StopCause::Interrupt)),
            refusal: cause.err(),
            census: Census::default(),
            members: BTreeMap::new(),
        }
    }

    fn have_all_finished(&self) -> bool {
        self.states.iter().all(|state| *state == RankState::Finished)
    }

    /// Nothing is in flight any more. `lost_output` is why lines or files could not be written.
    pub fn take_stock(&mut self, process: &mut Process, lost_output: Option<Fault>) {
        self.refusal = self.refusal.take().or(lost_output);
        self.census = Census { collectives: Vec::new(), ..process.census(Vec::new()) };
    }

    pub fn is_clean(&self) -> bool {
        self.have_all_finished()
            && self.refusal.is_none()
            && self.census.messages.is_empty()
            && self.census.requests.is_empty()
    }

    /// The collectives that ranks were in when they ended.
    pub fn unfinished(&self) -> impl Iterator<Item = CollectiveKey> {
        self.requested().map(|(_, place)| place).chain(self.states.iter().filter_map(blocked_in).map(place))
    }

    /// `disputes` has the collectives that some rank has not finished.
    pub fn recall(&mut self, process: &mut Process, disputes: &BTreeSet<CollectiveKey>) {
        self.recalled = process.endpoints().map(|endpoint| endpoint.recall(disputes)).collect();
    }

    /// Makes it fit to travel. Return addresses differ from process to process, and a group is sent once, and not with each call.
    pub fn pack(&mut self, call_sites: &HashMap<usize, Site>) {
        self.translate_calls(|address| call_sites.get(&address).map_or(0, |site| site.0 as usize));
        let mut members = BTreeMap::new();
        self.each_call(&mut |call| {
            _ = members
                .insert(call.comm.context, std::mem::replace(&mut call.members, Group::span(WorldRank(0), 0)))
        });
        self.members = members;
    }

    pub fn unpack(&mut self, call_sites: &HashMap<usize, Site>) {
        let addresses: HashMap<_, _> =
            call_sites.iter().map(|(&address, site)| (site.0 as usize, address)).collect();
        self.translate_calls(|site| addresses.get(&site).copied().unwrap_or(0));
        let members = std::mem::take(&mut self.members);
        self.each_call(&mut |call| call.members = members[&call.comm.context].clone());
    }

    /// Adds the ranks of the processes that come next.
    pub fn merge(&mut self, later: FinalStates) {
        self.ranks.extend(later.ranks);
        self.states.extend(later.states);
        self.recalled.extend(later.recalled);
        self.timed_out |= later.timed_out;
        self.interrupted |= later.interrupted;
        self.refusal = self.refusal.take().or(later.refusal);
        self.census.messages.extend(later.census.messages);
        self.census.requests.extend(later.census.requests);
        self.census.memberships.extend(later.census.memberships);
        self.census.locks.extend(later.census.locks);
        self.members.extend(later.members);
    }

    /// It has all ranks.
    pub fn judge(mut self, disputes: &BTreeSet<CollectiveKey>) -> Outcome {
        let cause =
            self.interrupted.then_some(StopCause::Interrupt).or(self.timed_out.then_some(StopCause::Timeout));
        if cause.is_none() && !self.states.iter().any(RankState::has_failed) {
            match self.refusal.take() {
                Some(Fault::Exit(_)) => return Outcome::ClosedPipe,
                Some(fault) => return Outcome::Refused(fault),
                None => self.rewind(),
            }
        }
        let FinalStates { ranks, states, mut census, .. } = self;
        let outcome = Outcome::judge(cause, ranks.into_iter().zip(states).collect(), |blocked| {
            census.gather_collectives(blocked);
            std::mem::take(&mut census)
        });
        if outcome != Outcome::Success {
            return outcome;
        }
        census.gather_collectives(Vec::new());
        match (Outcome::of_leftovers(census), disputes.first()) {
            (Outcome::Success, Some(&(context, sequence))) => forgotten_mismatch(context, sequence),
            (outcome, _) => outcome,
        }
    }

    /// Puts the ranks that have gone on from a collective back in it, if its members disagree or some never called it.
    /// That is where they would be on threads.
    fn rewind(&mut self) {
        let rounds = self.recalled.iter().flatten().into_group_map_by(|call| place(call));
        // Disagreement comes first, and a round that all have called alike is left out.
        let urgency = |calls: &Vec<&CollectiveCall>| {
            let agree = calls.iter().all(|call| call.signature == calls[0].signature);
            (!agree || calls.len() < calls[0].members.size()).then_some(agree)
        };
        let broken: BTreeMap<_, _> =
            rounds.iter().filter_map(|(place, calls)| Some((*place, urgency(calls)?))).collect();
        let requested: HashSet<_> = self.requested().collect();
        for (&rank, (state, recalled)) in self.ranks.iter().zip(self.states.iter_mut().zip(&self.recalled)) {
            let calls = recalled.iter().filter(|call| {
                broken.contains_key(&place(call)) && !requested.contains(&(rank, place(call)))
            });
            if let Some(call) = calls.min_by_key(|call| broken[&place(call)])
                && blocked_in(state).is_none_or(|other| place(other) != place(call))
            {
                *state = RankState::rewound_to(call.clone());
            }
        }
    }

    /// The non-blocking collectives that are not complete, each with its rank.
    fn requested(&self) -> impl Iterator<Item = (WorldRank, CollectiveKey)> {
        self.census.requests.iter().filter_map(|request| match &request.wait {
            Wait::Collective(call) if !request.ready => Some((request.rank, place(call))),
            _ => None,
        })
    }

    fn translate_calls(&mut self, translate: impl Fn(usize) -> usize) {
        for state in &mut self.states {
            if let RankState::Failed(position, _) = state {
                position.calls.iter_mut().for_each(|call| *call = translate(*call));
            }
        }
    }

    fn each_call(&mut self, visit: &mut dyn FnMut(&mut CollectiveCall)) {
        for state in &mut self.states {
            let RankState::Failed(_, fault) = state else { continue };
            let Fault::Exit(exit) = &mut **fault else { continue };
            match &mut **exit {
                Exit::Mismatch(call) => visit(call),
                Exit::Stopped(Some(wait)) => each_call_in(wait, visit),
                _ => {}
            }
        }
        self.census.requests.iter_mut().for_each(|request| each_call_in(&mut request.wait, visit));
        self.recalled.iter_mut().flatten().for_each(visit);
    }
}

fn each_call_in(wait: &mut Wait, visit: &mut dyn FnMut(&mut CollectiveCall)) {
    match wait {
        Wait::Collective(call) => visit(call),
        Wait::Requests(requests) => {
            requests.iter_mut().for_each(|request| each_call_in(&mut request.wait, visit))
        }
        _ => {}
    }
}

/// A step of a collective was sent and never taken, so its members disagreed, but none remembers its call.
fn forgotten_mismatch(context: ContextId, sequence: u64) -> Outcome {
    let which = if context.is_world() { "`world`" } else { "the communicator that is made here" };
    let message = format!("ranks disagree about collective number {} on {which}", sequence + 1);
    let fault = Fault::new(ErrorCode::CollectiveMismatch, message)
        .with_help("run the program without the launcher, which shows what each rank calls");
    let failed = RankState::Failed(Position { site: context.site, ..Position::default() }, Box::new(fault));
    Outcome::Fault(Snapshot {
        ranks: [(WorldRank(0), failed)].into_iter().collect(),
        census: Census::default(),
    })
}

fn place(call: &CollectiveCall) -> CollectiveKey {
    (call.comm.context, call.sequence)
}

fn blocked_in(state: &RankState) -> Option<&CollectiveCall> {
    match state.exit()? {
        Exit::Stopped(Some(Wait::Collective(call))) | Exit::Mismatch(call) => Some(call),
        _ => None,
    }
}
