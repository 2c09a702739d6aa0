//! Runs a program as one rank of an MPI job, and pieces the outcome together on rank 0.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use spmd_abi::{ErrorCode, Program, Site};
use spmd_comm::report::{CollectiveCall, Wait};
use spmd_comm::transport::Connection;
use spmd_comm::{Census, ContextId};
pub use spmd_mpi::{Abi, Fatal, Job, Launcher, Refusal};
use spmd_sched::{Cause, Tick};

use crate::open_files::OpenFiles;
use crate::process::Process;
use crate::{Exit, Fault, Outcome, Position, RankState, RunOptions, Snapshot};

/// What one rank knows of how the run ended.
#[derive(Serialize, Deserialize)]
struct FinalState {
    /// The chain of calls has sites in place of addresses, which differ from process to process.
    state: RankState,
    timed_out: bool,
    interrupted: bool,
    /// What the system refused.
    refusal: Option<Fault>,
    census: Census,
    /// The rank's calls of the collectives that some rank has not finished.
    recalled: Vec<CollectiveCall>,
}

/// All ranks call it, with the same program. Only rank 0 gets the outcome, which is as [`run`](crate::run)'s.
///
/// `call_sites` has each return address in the program's code. The options that are about threads are ignored.
pub fn run(
    job: &Arc<Job>,
    program: Program,
    call_sites: &HashMap<usize, Site>,
    options: RunOptions,
) -> Option<Outcome> {
    let options = RunOptions { ranks: job.size(), workers: 1, policy: None, watchers: Vec::new(), ..options };
    let mut process = Process::new(options, job.rank(), [Connection::Other(job.transport())].into_iter());
    let (common, shared) = (Arc::clone(&process.state), Arc::clone(&process.state));
    let output = &common.output;
    job.set_output_writer(Box::new(move |lines| shared.output.write_relayed(lines)));
    // Nobody prints before rank 0 has its writer, and the time-outs start together.
    job.decide_at_root(&(), drop);

    let cause =
        process.run(&program, &|| if job.progress_in_background() { Tick::WindDown } else { Tick::Wake });
    let mut state = process.ranks[0].state.take();
    if state != RankState::Finished {
        job.stop();
    }
    output.tick();
    output.await_relay();
    let untaken = job.quiesce();

    let mut written = Ok(());
    if output.is_ordered() {
        job.in_turn(|| {
            written = output.finish();
            output.await_relay();
        });
    }
    let files = OpenFiles::take(&mut process, false);
    let written = written.and(output.finish()).and_then(|()| Ok(files.sync()?));
    let census = process.census(Vec::new());
    let endpoint = process.ranks[0].endpoint.get_mut();
    let disputes: BTreeSet<_> = job.decide_at_root(&[untaken, unfinished(&state, &census)].concat(), |all| {
        all.into_iter().flatten().collect()
    });
    translate_calls(&mut state, |address| call_sites.get(&address).map_or(0, |site| site.0 as usize));
    let final_state = FinalState {
        state,
        timed_out: matches!(cause, Ok(Some(Cause::Timeout))),
        interrupted: matches!(cause, Ok(Some(Cause::Interrupt))),
        refusal: cause.err().or(written.err()),
        census: Census { collectives: Vec::new(), ..census },
        recalled: disputes
            .iter()
            .filter_map(|&(context, sequence)| endpoint.recall(context, sequence))
            .collect(),
    };
    let mut outcome = None;
    let has_succeeded = job.decide_at_root(&final_state, |all| {
        *outcome.insert(judge(all, &disputes, call_sites)) == Outcome::Success
    });
    let failure = if has_succeeded {
        files.commit().err().map(Fault::from)
    } else {
        drop(files);
        None
    };
    // No process ends, and has the launcher end the others, before all have dealt with their drafts.
    job.decide_at_root(&failure, |all| {
        outcome = all.into_iter().flatten().next().map(Outcome::Refused).or(outcome.take());
    });
    outcome
}

/// The collectives that a rank was in when it ended.
fn unfinished(state: &RankState, census: &Census) -> Vec<(ContextId, u64)> {
    let started = census.collectives.iter().flat_map(|pending| &pending.calls).map(|(_, call)| call);
    started.chain(blocked_in(state)).map(place).collect()
}

/// `disputes` has the collectives that some rank has not finished.
fn judge(
    mut all: Vec<FinalState>,
    disputes: &BTreeSet<(ContextId, u64)>,
    call_sites: &HashMap<usize, Site>,
) -> Outcome {
    let addresses: HashMap<_, _> =
        call_sites.iter().map(|(&address, site)| (site.0 as usize, address)).collect();
    for final_state in &mut all {
        translate_calls(&mut final_state.state, |site| addresses.get(&site).copied().unwrap_or(0));
    }
    let interrupt = all.iter().any(|each| each.interrupted).then_some(Cause::Interrupt);
    let cause = interrupt.or(all.iter().any(|each| each.timed_out).then_some(Cause::Timeout));
    if cause.is_none() && !all.iter().any(|each| has_failed(&each.state)) {
        match all.iter_mut().find_map(|each| each.refusal.take()) {
            Some(Fault::Exit(_)) => return Outcome::ClosedPipe,
            Some(fault) => return Outcome::Refused(fault),
            None => rewind(&mut all),
        }
    }
    let (mut census, mut states) = (Census::default(), Vec::new());
    for final_state in all {
        census.messages.extend(final_state.census.messages);
        census.requests.extend(final_state.census.requests);
        census.memberships.extend(final_state.census.memberships);
        census.locks.extend(final_state.census.locks);
        states.push(final_state.state);
    }
    let outcome = Outcome::judge(cause, states, |blocked| {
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

/// A step of a collective was sent and never taken, so its members disagreed, but none remembers its call.
fn forgotten_mismatch(context: ContextId, sequence: u64) -> Outcome {
    let which = if context.is_world() { "`world`" } else { "the communicator that is made here" };
    let message = format!("ranks disagree about collective number {} on {which}", sequence + 1);
    let fault = Fault::new(ErrorCode::CollectiveMismatch, message)
        .with_help("run the program without the launcher, which shows what each rank calls");
    let failed = RankState::Failed(Position { site: context.site, ..Position::default() }, Box::new(fault));
    Outcome::Fault(Snapshot { ranks: vec![failed], census: Census::default() })
}

/// Puts the ranks that have gone on from a collective back in it, if its members disagree or some never called it.
/// That is where they would be on threads.
fn rewind(all: &mut [FinalState]) {
    let rounds = all.iter().flat_map(|each| each.recalled.clone()).into_group_map_by(place);
    // Disagreement comes first, and a round that all have called alike is left out.
    let urgency = |calls: &Vec<CollectiveCall>| {
        let agree = calls.iter().all(|call| call.signature == calls[0].signature);
        (!agree || calls.len() < calls[0].members.size()).then_some(agree)
    };
    let broken: BTreeMap<_, _> =
        rounds.iter().filter_map(|(place, calls)| Some((*place, urgency(calls)?))).collect();
    for FinalState { state, census, recalled, .. } in all {
        let is_requested = |call: &CollectiveCall| {
            let is_it = |wait: &Wait| matches!(wait, Wait::Collective(other) if place(other) == place(call));
            census.requests.iter().any(|request| !request.ready && is_it(&request.wait))
        };
        let calls = recalled.iter().filter(|call| broken.contains_key(&place(call)) && !is_requested(call));
        if let Some(call) = calls.min_by_key(|call| broken[&place(call)])
            && blocked_in(state).is_none_or(|other| place(other) != place(call))
        {
            let exit = Exit::Stopped(Some(Wait::Collective(call.clone())));
            *state =
                RankState::Failed(Position { site: call.site, ..Position::default() }, Box::new(exit.into()));
        }
    }
}

fn place(call: &CollectiveCall) -> (ContextId, u64) {
    (call.comm.context, call.sequence)
}

fn exit_of(state: &RankState) -> Option<&Exit> {
    let RankState::Failed(_, fault) = state else { return None };
    if let Fault::Exit(exit) = &**fault { Some(exit) } else { None }
}

fn blocked_in(state: &RankState) -> Option<&CollectiveCall> {
    match exit_of(state)? {
        Exit::Stopped(Some(Wait::Collective(call))) | Exit::Mismatch(call) => Some(call),
        _ => None,
    }
}

/// Whether the rank ended the run for a reason of its own.
fn has_failed(state: &RankState) -> bool {
    matches!(state, RankState::Failed(..))
        && !matches!(exit_of(state), Some(Exit::Stopped(_) | Exit::Mismatch(_)))
}

fn translate_calls(state: &mut RankState, translate: impl Fn(usize) -> usize) {
    if let RankState::Failed(position, _) = state {
        position.calls.iter_mut().for_each(|call| *call = translate(*call));
    }
}
