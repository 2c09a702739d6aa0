//! A collective has its values from the threads' team, and its times from its [meeting](super::meeting).
//!
//! A member leaves when it has taken its last step. The team would keep it until all have come, so the meeting itself passes on what a
//! root gives, and those who only give to a root leave their parts behind.

use std::sync::Arc;

use super::meeting::{MeetingId, MemberCall, MemberExit};
use super::timed_op::OpTimer;
use crate::report::CallSignature;
use crate::transport::{NonblockingCollective, Payload, Plan, Stamp, TeamResult};
use crate::{Caller, Communicator, Result};

struct SimulatedCollective {
    departure: Arc<MemberExit>,
    /// The team's, if that has the member's answer.
    part: Option<Box<dyn NonblockingCollective>>,
    timer: Option<OpTimer>,
}

impl Caller<'_> {
    #[cold]
    pub(crate) fn run_simulated(
        &mut self,
        comm: &Communicator,
        stamp: Stamp,
        signature: CallSignature,
        plan: &Plan,
        mut payload: Payload,
    ) -> TeamResult<Payload> {
        let mut collective = match *plan {
            Plan::Gather { root, ref assembly } => {
                let plan = Plan::Gather { root, assembly: assembly.clone() };
                self.begin_simulated(comm, stamp, signature, plan, payload)?
            }
            Plan::Reduce { root: root @ Some(_), ref op } => {
                self.begin_simulated(comm, stamp, signature, Plan::Reduce { root, op: op.clone() }, payload)?
            }
            _ => {
                let entered = self.enter_meeting(comm, stamp, signature, plan, &mut payload);
                let (is_agreed, departure) = (entered.is_some(), entered.unzip().1.unwrap_or_default());
                if is_agreed && !is_from_root(plan) {
                    let (team, (timer, timed)) =
                        (comm.team(self.transport), self.time_op(comm, &departure, plan).unzip());
                    let plan = timed.as_ref().unwrap_or(plan);
                    let answer = self.with_waiter(|waiter| team.run(waiter, stamp, plan, payload))?;
                    self.wait(|_| departure.gift.get().map(drop))?;
                    if let Some(timer) = timer {
                        // Those whom the result has woken have to join the agenda before this rank's clock moves on.
                        self.give_turn()?;
                        timer.charge();
                    }
                    return Ok(answer);
                }
                SimulatedCollective { departure, part: None, timer: None }
            }
        };
        self.wait(|_| collective.is_done().then_some(()))?;
        Ok(collective.finish()?)
    }

    #[cold]
    pub(crate) fn start_simulated(
        &mut self,
        comm: &Communicator,
        stamp: Stamp,
        signature: CallSignature,
        plan: Plan,
        payload: Payload,
    ) -> TeamResult<Box<dyn NonblockingCollective>> {
        Ok(Box::new(self.begin_simulated(comm, stamp, signature, plan, payload)?))
    }

    fn begin_simulated(
        &mut self,
        comm: &Communicator,
        stamp: Stamp,
        signature: CallSignature,
        plan: Plan,
        mut payload: Payload,
    ) -> TeamResult<SimulatedCollective> {
        let (meeting, departure) = self.enter_meeting(comm, stamp, signature, &plan, &mut payload).unzip();
        let departure = departure.unwrap_or_default();
        let Some(meeting) = meeting.filter(|_| !is_from_root(&plan)) else {
            return Ok(SimulatedCollective { departure, part: None, timer: None });
        };
        let only_gives = matches!(plan, Plan::Gather { root, .. } | Plan::Reduce { root: Some(root), .. } if root != comm.index());
        let (timer, timed) = self.time_op(comm, &departure, &plan).unzip();
        let plan = timed.unwrap_or(plan);
        let mut part =
            Some(comm.team(self.transport).start(self.transport, self.fiber, stamp, plan, payload)?);
        if let Some((part, simulation)) = part.take_if(|_| only_gives).zip(self.transport.simulation.as_ref())
        {
            simulation.cluster.lock().leave_behind(meeting, part);
        }
        Ok(SimulatedCollective { departure, part, timer })
    }

    fn time_op(&self, comm: &Communicator, departure: &MemberExit, plan: &Plan) -> Option<(OpTimer, Plan)> {
        let (simulation, applications) =
            (self.transport.simulation.clone()?, Arc::clone(&departure.applications));
        let timer = OpTimer { simulation, rank: self.state.rank, members: comm.size(), applications };
        timer.watch(plan).map(|plan| (timer, plan))
    }

    /// A member that disagrees with the first never departs, and the census of that deadlock shows why.
    fn enter_meeting(
        &self,
        comm: &Communicator,
        stamp: Stamp,
        signature: CallSignature,
        plan: &Plan,
        payload: &mut Payload,
    ) -> Option<(MeetingId, Arc<MemberExit>)> {
        let entry =
            MemberCall { member: comm.index(), rank: self.state.rank, context: comm.context, stamp, plan };
        let call = || self.call(comm, stamp.sequence, signature);
        self.transport.simulation.as_ref()?.cluster.lock().enter(entry, payload, call)
    }
}

impl NonblockingCollective for SimulatedCollective {
    fn is_done(&self) -> bool {
        self.departure.gift.get().is_some() && self.part.as_ref().is_none_or(|part| part.is_done())
    }

    fn finish(&mut self) -> Result<Payload> {
        let gift =
            || self.departure.gift.get().map(|gift| std::mem::take(&mut *gift.lock())).unwrap_or_default();
        let Some(part) = &mut self.part else { return Ok(gift()) };
        part.finish().inspect(|_| self.timer.iter().for_each(OpTimer::charge))
    }
}

fn is_from_root(plan: &Plan) -> bool {
    matches!(plan, Plan::Broadcast { .. } | Plan::Scatter { .. })
}
