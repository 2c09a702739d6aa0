//! A collective of an inter-communicator: one on the sending side, a message between leaders, and one on the other side.
//!
//! A process may have members on both sides, so all take the sides in one order.

use std::mem;
use std::pin::Pin;

use spmd_comm::ROOT;
use spmd_comm::transport::{InterPlan, Payload, Payloads, Plan, TeamResult};

use super::moving::int;
use super::{TeamCall, TeamLayout};

type Boxed<'a, T> = Pin<Box<dyn Future<Output = TeamResult<T>> + Send + 'a>>;

impl TeamCall<'_> {
    /// It is boxed, since its steps are collectives too.
    pub(super) fn cross<'a>(&'a self, plan: &'a InterPlan, payloads: Payloads) -> Boxed<'a, Payloads> {
        Box::pin(async move {
            let (claims, mut payloads): (Vec<_>, Payloads) =
                payloads.into_iter().map(|payload| plan.unpack(payload)).unzip();
            let root = if plan.has_claims() { self.check_claims(plan, &claims).await? } else { None };
            let mut crossing = Vec::new();
            for transfer in plan.transfers(root) {
                self.on_side(plan, transfer.from, plan.collect.as_ref(), &mut payloads).await?;
                let (phase, payload) = (self.next_phase(), self.take_own(transfer.from, &mut payloads));
                if self.position(transfer.from).is_some() && self.position(transfer.to).is_none() {
                    self.send_one(phase, self.layout.home(transfer.to), &payload);
                }
                crossing.push((transfer, phase, payload));
            }
            let mut answers = Payloads::from_elem(Payload::Empty, claims.len());
            for (transfer, phase, payload) in crossing {
                if let Some(position) = self.position(transfer.to) {
                    let source = self.layout.home(transfer.from);
                    answers[position] =
                        if source == self.index { payload } else { self.receive_one(phase, source).await? };
                }
                self.on_side(plan, transfer.to, plan.spread.as_ref(), &mut answers).await?;
            }
            Ok(answers)
        })
    }

    /// Carries out a step, if there is one, on the side of `member`. The payloads of that side's members become their answers.
    async fn on_side(
        &self,
        plan: &InterPlan,
        member: usize,
        step: Option<&Plan>,
        payloads: &mut Payloads,
    ) -> TeamResult<()> {
        let (team, sides) = (self.team, plan.sides_of(0));
        let is_second = sides[1].contains(&member);
        let layouts = team.sides.get_or_init(|| {
            sides.map(|side| {
                TeamLayout::new(&team.members, side, team.engine.placement(), team.engine.process)
            })
        });
        let (Some(step), Some(side)) = (step, self.among(&layouts[usize::from(is_second)])) else {
            return Ok(());
        };
        let count = side.slots().len();
        let first = if is_second { payloads.len() - count } else { 0 };
        let own = &mut payloads[first..first + count];
        let answers = side.carry_out(step, own.iter_mut().map(mem::take).collect()).await?;
        own.iter_mut().zip(answers.into_each(count)).for_each(|(place, answer)| *place = answer);
        Ok(())
    }

    /// Gives the root, if there is one. Only if a claim is wrong are all gathered, so that every member then fails alike.
    async fn check_claims(&self, plan: &InterPlan, claims: &[i64]) -> TeamResult<Option<usize>> {
        let own = || self.layout.members_of(self.index).zip(claims.iter().copied());
        let root = own().find(|&(_, claim)| claim == ROOT).map_or(-1, |(member, _)| member as i64);
        let [first, second] = plan
            .sides_of(0)
            .map(|side| self.position(side.start).map_or(i64::MIN, |position| claims[position]));
        let [root, first, second] = self.most([root, first, second]).await?;
        let root = usize::try_from(root).ok().filter(|_| plan.is_rooted());
        let is_wrong = !own().all(|(member, claim)| plan.is_right(member, claim, root, [first, second]));
        if self.most([is_wrong.into()]).await? == [0] {
            return Ok(root);
        }
        let all =
            self.gather(None, claims.iter().map(|&claim| Payload::Value(claim.into())).collect()).await?;
        Ok(plan.check(&Vec::from_iter(all.iter().map(int)))?)
    }
}
