//! How a run ended, as plain data.

use serde::{Deserialize, Serialize};
use spmd_abi::Site;
use spmd_comm::report::{CollectiveCall, Wait};
use spmd_comm::{Census, WorldRank};
use spmd_sched::StopCause;

use crate::{ByRank, Exit, Fault};

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Success,
    /// The program called `abort` with this exit status.
    Abort(u8),
    /// Nobody reads the output any more.
    ClosedPipe,
    /// At least one rank has [failed](Snapshot::failures).
    Fault(Snapshot),
    /// The members of a collective disagree; [`Census::mismatch`] has all sides.
    Mismatch(Snapshot),
    /// Every rank has finished or is waiting.
    Deadlock(Snapshot),
    Timeout(Snapshot),
    Interrupt(Snapshot),
    /// All ranks finished, and the census has requests. Only [`run`](crate::run) gives this and the next.
    UnfinishedRequests(Census),
    /// All ranks finished, and the census has messages.
    UnreceivedMessages(Census),
    /// The system refused something that no line of the program is to blame for. It is a [`Fault::General`].
    Refused(Fault),
}

/// Where everything stood when a run was stopped.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub ranks: ByRank<RankState>,
    pub census: Census,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum RankState {
    #[default]
    NotStarted,
    Finished,
    Running(Position),
    Waiting(Position, Box<Wait>),
    Failed(Position, Box<Fault>),
}

/// Where a rank is in its program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    /// The context's site.
    pub site: Site,
    /// The return addresses of the compiled frames, innermost first.
    pub calls: Vec<usize>,
    /// How many are left out after the first [`Position::INNERMOST`], in a very long chain.
    pub omitted: usize,
    /// Inside an op that the runtime applies: the site of the reduction, and how many of the calls are outside the op.
    pub reduction: Option<(Site, usize)>,
}

impl RankState {
    /// That of a rank which has gone on from a collective that is not complete, once it is put back there.
    pub(crate) fn rewound_to(call: CollectiveCall) -> RankState {
        let position = Position { site: call.site, ..Position::default() };
        RankState::Failed(position, Box::new(Exit::Stopped(Some(Wait::Collective(call))).into()))
    }

    pub(crate) fn exit(&self) -> Option<&Exit> {
        let RankState::Failed(_, fault) = self else { return None };
        if let Fault::Exit(exit) = &**fault { Some(exit) } else { None }
    }

    /// Whether the rank ended the run for a reason of its own.
    pub(crate) fn has_failed(&self) -> bool {
        matches!(self, RankState::Failed(..))
            && !matches!(self.exit(), Some(Exit::Stopped(_) | Exit::Mismatch(_)))
    }
}

impl Position {
    /// How many calls of a very long chain are kept from its inner end, and as many from its outer end.
    pub const INNERMOST: usize = 32;
}

impl Snapshot {
    /// The ranks that failed, lowest first.
    pub fn failures(&self) -> impl Iterator<Item = (usize, &Position, &Fault)> {
        self.ranks.iter().filter_map(|(rank, state)| match state {
            RankState::Failed(position, fault) => Some((rank, position, &**fault)),
            _ => None,
        })
    }
}

impl Outcome {
    /// Whether the run ended because a spawned program has errors.
    pub fn is_uncompiled(&self) -> bool {
        let Outcome::Fault(snapshot) = self else { return false };
        snapshot.failures().any(|(.., fault)| matches!(fault, Fault::Uncompiled(_)))
    }

    /// The outcome of a run in which all ranks finished.
    pub(crate) fn of_leftovers(census: Census) -> Outcome {
        match census {
            census if !census.requests.is_empty() => Outcome::UnfinishedRequests(census),
            census if !census.messages.is_empty() => Outcome::UnreceivedMessages(census),
            _ => Outcome::Success,
        }
    }

    /// `ranks` still has each [`Exit`] as a failure. `census` gets the collectives that ranks were in.
    pub(crate) fn judge(
        cause: Option<StopCause>,
        mut ranks: ByRank<RankState>,
        census: impl FnOnce(Vec<(WorldRank, CollectiveCall)>) -> Census,
    ) -> Outcome {
        if ranks.values().all(|state| *state == RankState::Finished) {
            return Outcome::Success;
        }
        let (mut asked_for, mut blocked) = (None, Vec::new());
        for (rank, state) in ranks.ranks().zip(ranks.values_mut()) {
            let RankState::Failed(position, fault) = state else { continue };
            let Fault::Exit(exit) = &**fault else { continue };
            let wait = match &**exit {
                Exit::Stopped(wait) => wait.clone().filter(|wait| *wait != Wait::Turn),
                Exit::Mismatch(call) => Some(Wait::Collective(call.clone())),
                Exit::Abort(status) => {
                    asked_for.get_or_insert(Outcome::Abort(*status));
                    None
                }
                Exit::ClosedPipe => {
                    asked_for.get_or_insert(Outcome::ClosedPipe);
                    None
                }
            };
            if let Some(Wait::Collective(call)) = &wait {
                blocked.push((WorldRank::at(rank), call.clone()));
            }
            let position = std::mem::take(position);
            *state = match wait {
                Some(wait) => RankState::Waiting(position, Box::new(wait)),
                None => RankState::Running(position),
            };
        }
        let census = census(blocked);
        census.name_holders(ranks.values_mut().filter_map(|state| match state {
            RankState::Waiting(_, wait) => Some(&mut **wait),
            _ => None,
        }));
        let snapshot = Snapshot { ranks, census };
        match (cause, asked_for) {
            (Some(StopCause::Timeout), _) => Outcome::Timeout(snapshot),
            (Some(StopCause::Interrupt), _) => Outcome::Interrupt(snapshot),
            _ if snapshot.failures().next().is_some() => Outcome::Fault(snapshot),
            (_, Some(outcome)) => outcome,
            _ if snapshot.census.mismatch().is_some() => Outcome::Mismatch(snapshot),
            _ => Outcome::Deadlock(snapshot),
        }
    }
}
