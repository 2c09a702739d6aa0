//! Bounds the memory of messages that wait for their receives, by credits.
//!
//! A sender charges what it sends to the receiver's account, and the receiver gives the charge back when it matches the
//! message. A sender whose account is over its allowance waits. Sends never deadlock, so if the run stalls meanwhile
//! the sender goes on, with twice the allowance.
//!
//! Only one message in each stride carries a charge, for all that was sent since the last. So small messages cost
//! almost nothing, and an account exists only for a receiver that is sent much.

use std::time::Duration;

use rustc_hash::FxHashMap;
use spmd_sched::{Stall, Stopped};
use spmd_value::{Value, scramble};

use crate::error::stopped;
use crate::report::Wait;
use crate::suspicion::Suspicion;
use crate::{Caller, Communicator, Message, MessageLane, Result, WorldRank};

/// The allowances of all that send to one rank add up to this, as far as the next two let them.
const ALL_ALLOWANCES: usize = 128 << 20;
const LEAST_ALLOWANCE: usize = 64 << 10;
const MOST_ALLOWANCE: usize = 16 << 20;
/// So many messages are allowed whatever they weigh.
const FEW: usize = 4;
/// The mean number of strides in an allowance.
const STRIDES: usize = 16;
/// A charge counts in these.
const KIB: usize = 1 << 10;

#[derive(Default)]
pub struct Pace {
    allowance: usize,
    /// The weight that has been sent since the last charge, and the weight at which the next is due.
    uncharged: usize,
    stride: usize,
    charges: u64,
    /// Only those that owe something, or whose allowance has been raised.
    accounts: FxHashMap<WorldRank, Account>,
}

#[derive(Default)]
struct Account {
    /// The weight of the messages that the receiver has yet to match.
    backlog: usize,
    /// The allowance since the last stall, or 0. It stays, so that a loop stalls only in its first iteration.
    raised: usize,
}

impl Pace {
    pub fn new(size: usize) -> Pace {
        let allowance = (ALL_ALLOWANCES / size).clamp(LEAST_ALLOWANCE, MOST_ALLOWANCE);
        Pace { allowance, stride: allowance / STRIDES, ..Pace::default() }
    }

    /// Whether a message of this weight can go without a charge.
    #[inline(always)]
    pub fn has_room_for(&self, weight: usize) -> bool {
        self.uncharged.saturating_add(weight) < self.stride
    }

    #[inline(always)]
    pub fn add(&mut self, weight: usize) {
        self.uncharged = self.uncharged.saturating_add(weight);
    }

    /// `receiver` has matched a message with this charge.
    #[cold]
    pub fn credit(&mut self, receiver: WorldRank, charge: u32) {
        let Some(account) = self.accounts.get_mut(&receiver) else { return };
        account.backlog = account.backlog.saturating_sub(charge as usize * KIB);
        if account.backlog == 0 && account.raised == 0 {
            self.accounts.remove(&receiver);
        }
    }

    fn charge(&mut self, dest: WorldRank) -> u32 {
        let charge = u32::try_from(std::mem::take(&mut self.uncharged).div_ceil(KIB)).unwrap_or(u32::MAX);
        self.accounts.entry(dest).or_default().backlog += charge as usize * KIB;
        // Strides vary in length, or a sender that takes its receivers in turn might always charge the same one.
        self.charges += 1;
        self.stride = scramble(self.charges) as usize % (2 * self.allowance / STRIDES);
        charge
    }

    /// The backlog at `dest`, if it is more than `allowance` and than any that a stall has granted.
    fn excess(&self, dest: WorldRank, allowance: usize) -> Option<usize> {
        let Account { backlog, raised } = *self.accounts.get(&dest)?;
        (backlog > allowance.max(raised)).then_some(backlog)
    }
}

impl Caller<'_> {
    /// As [`post`](Self::post), for a message that nothing else keeps its sender from running ahead with.
    #[inline(always)]
    pub(crate) fn post_paced(
        &mut self,
        comm: &Communicator,
        dest: usize,
        lane: MessageLane,
        tag: u16,
        value: Value,
    ) -> Result<()> {
        let (pace, weight) = (&mut self.state.pace, Message::weight_of(value.as_ref()));
        pace.add(weight);
        self.fiber.count_bytes(weight);
        if !pace.has_room_for(0) {
            return self.post_charged(comm, dest, (lane, tag), value, weight);
        }
        self.post(comm, dest, lane, tag, value);
        Ok(())
    }

    #[cold]
    fn post_charged(
        &mut self,
        comm: &Communicator,
        dest: usize,
        (lane, tag): (MessageLane, u16),
        value: Value,
        weight: usize,
    ) -> Result<()> {
        let (mut envelope, dest) = (self.envelope(comm, lane, tag), comm.peers().member(dest));
        // A policy has to reach every order of messages, also those in which a sender is far ahead.
        if self.fiber.has_policy() || dest == self.state.rank {
            self.state.pace.uncharged = 0;
            self.transmit(dest, envelope, value);
            return Ok(());
        }
        envelope.charge = self.state.pace.charge(dest);
        self.transmit(dest, envelope, value);
        let allowance = self.state.pace.allowance.max(weight.saturating_mul(FEW));
        self.await_credit(dest, allowance).map_err(|Stopped| stopped(Wait::Turn))
    }

    fn await_credit(&mut self, dest: WorldRank, allowance: usize) -> Result<(), Stopped> {
        let Some(mut backlog) = self.state.pace.excess(dest, allowance) else { return Ok(()) };
        let mut suspicion = Suspicion::default();
        self.wait_by_choice(|state, stall| {
            let Some(now) = state.pace.excess(dest, allowance) else { return true };
            if now < backlog {
                (backlog, suspicion) = (now, Suspicion::default());
                return false;
            }
            let Some(stall) = stall else { return false };
            // Locks are let past first, since that takes no memory.
            let has_stalled = stall == Stall::Final
                || (stall < Stall::Certain
                    && suspicion.outlasts(stall, |kind| patience(kind, backlog / allowance)));
            if has_stalled {
                state.pace.accounts.entry(dest).or_default().raised = backlog.saturating_mul(2);
            }
            has_stalled
        })
    }
}

/// How long a receiver may match nothing before a suspected stall is believed. The time grows with the backlog, which
/// is so many `allowances`, so that a slow receiver that is mistaken for a stalled one is still waited for in the end.
fn patience(stall: Stall, allowances: usize) -> Duration {
    let allowances = allowances as f64;
    Duration::from_secs_f64(match stall {
        Stall::Conceivable => 4.0 * allowances,
        Stall::Possible => 0.6 * allowances.sqrt(),
        _ => 0.15 * allowances.sqrt(),
    })
}
