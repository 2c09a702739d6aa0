//! A collective of an inter-communicator: one on the sending side, a message between leaders, and one on the other side.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use spmd_comm::transport::{InterPlan, Payload, TeamResult};

use super::MemberCall;
use crate::link::PhaseId;

impl MemberCall<'_> {
    pub(super) async fn cross(&self, plan: &InterPlan, payload: Payload) -> TeamResult<Payload> {
        let (claim, mut payload) = plan.unpack(payload);
        // The sides go through different numbers of phases by themselves, so those between them come first.
        let (claims_phase, data_phase) = (self.next_phase(), self.next_phase());
        let [own, _] = plan.sides_of(self.index);
        let side = self.among(own.clone());
        let root =
            if plan.has_claims() { self.check_claims(&side, plan, claims_phase, claim).await? } else { None };
        let transfers = plan.transfers(root);
        if let Some(outgoing) = transfers.iter().find(|transfer| own.contains(&transfer.from)) {
            if let Some(collect) = &plan.collect {
                payload = side.carry_out(collect, payload).await?;
            }
            if outgoing.from == self.index {
                self.send(data_phase, outgoing.to, &[payload]);
            }
        }
        let mut answer = Payload::Empty;
        if let Some(incoming) = transfers.iter().find(|transfer| own.contains(&transfer.to)) {
            if incoming.to == self.index {
                answer = self.receive_one(data_phase, incoming.from).await?;
            }
            if let Some(spread) = &plan.spread {
                answer = side.carry_out(spread, answer).await?;
            }
        }
        self.is_heavy.fetch_or(side.is_heavy.into_inner(), Relaxed);
        Ok(answer)
    }

    /// Gives the root, if there is one. The leaders check all claims, and pass them on only if they are wrong, so that
    /// every member then fails alike.
    async fn check_claims(
        &self,
        side: &MemberCall<'_>,
        plan: &InterPlan,
        phase: PhaseId,
        claim: i64,
    ) -> TeamResult<Option<usize>> {
        let [own, other] = plan.sides_of(self.index);
        let mut verdict = Payload::Empty;
        if let Some(mut all) = side.gather(0, Payload::Value(claim.into())).await? {
            self.send(phase, other.start, &all);
            all.extend(self.receive(phase, other.start).await?);
            all.rotate_right(own.start);
            let claims: Vec<i64> = all.into_iter().filter_map(|claim| claim.into_value().get()).collect();
            verdict = match plan.check(&claims) {
                Ok(root) => Payload::from_ints(root.map(|root| root as i64).as_slice())?,
                Err(_) => Payload::from_ints(&claims)?,
            };
        }
        Ok(match side.broadcast(0, verdict).await?.ints() {
            [] => None,
            &[root] => Some(root as usize),
            claims => plan.check(claims)?,
        })
    }

    /// The rest of this collective, among some members that include this one.
    fn among(&self, members: Range<usize>) -> MemberCall<'_> {
        let (index, size, first) = (self.index - members.start, members.len(), members.start);
        MemberCall {
            index,
            size,
            first,
            phases: self.phases.load(Relaxed).into(),
            is_heavy: false.into(),
            ..*self
        }
    }
}
