//! Carries out a collective's plan, with every member's payload at hand.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use spmd_abi::Op;
use spmd_coll::tree::{self, Node};
use spmd_value::{SharedReduction, Value, reduce, reduce_all};

use super::round::Combiner;
use crate::collective::check_shapes;
use crate::transport::{Failure, InterPlan, Payload, Plan, TeamResult, other_side, partition};
use crate::{Error, Group, Result};

/// The bytes, over all members, from which sharing a reduction is worth a second meeting.
const LARGE: usize = 256 << 10;
/// An operand smaller than this gives the other workers nothing to take.
const LEAST_SHARED: usize = 64 << 10;

/// What lies in a member's slot.
#[derive(Default)]
pub enum SlotContents {
    #[default]
    Nothing,
    /// With the call's digest.
    Given(u64, Payload),
    Answer(Payload),
    Failed(Arc<Error>),
}

impl SlotContents {
    pub fn into_answer(self) -> Result<Payload> {
        match self {
            SlotContents::Answer(payload) => Ok(payload),
            SlotContents::Failed(error) => Err(Box::new(Arc::unwrap_or_clone(error))),
            SlotContents::Nothing | SlotContents::Given(..) => Ok(Payload::Empty),
        }
    }
}

/// Answers every member, or none if they disagree. With `share`, the answer to a large reduction is a
/// [`SharedReduction`], which each member helps with and then gives back in a second round.
pub fn combine(
    mut combiner: Combiner<SlotContents>,
    group: &Group,
    digest: u64,
    plan: &Plan,
    share: bool,
) -> TeamResult<()> {
    let agrees =
        |entry: &mut SlotContents| matches!(entry, SlotContents::Given(theirs, _) if *theirs == digest);
    if !(0..combiner.size()).all(|member| combiner.with(member, agrees)) {
        return Err(Failure::Mismatch);
    }
    let mut payloads = SlotRange { members: 0..combiner.size(), combiner: &mut combiner, group };
    if let Err(error) = payloads.carry_out(plan, share) {
        let error = Arc::new(*error);
        (0..combiner.size())
            .for_each(|member| combiner.with(member, |entry| *entry = SlotContents::Failed(error.clone())));
    }
    combiner.answer();
    Ok(())
}

/// The slots of the members that a plan is among. Each holds what its member gave, and then what it is to get.
struct SlotRange<'a, 'b> {
    combiner: &'a mut Combiner<'b, SlotContents>,
    group: &'a Group,
    /// The whole group, or one side of an inter-communicator. A plan counts members from the first of these.
    members: Range<usize>,
}

impl<'b> SlotRange<'_, 'b> {
    fn carry_out(&mut self, plan: &Plan, share: bool) -> Result<()> {
        match *plan {
            Plan::Barrier => {}
            Plan::Broadcast { root, .. } => {
                let payload = self.take(root);
                self.deliver(None, payload);
            }
            Plan::Gather { root, ref assembly } => {
                let payload = assembly.apply(self.take_all().collect())?;
                self.put(root, payload);
            }
            Plan::Allgather(ref assembly) => {
                let payload = assembly.apply(self.take_all().collect())?;
                self.deliver(None, payload);
            }
            Plan::Scatter { root } => {
                let pieces = self.take(root).into_pieces();
                self.deal(pieces.into_iter().map(Payload::from));
            }
            Plan::AllToAll => {
                let mut rows: Vec<_> = self.take_all().map(Payload::into_pieces).collect();
                for row in 1..rows.len() {
                    let (above, below) = rows.split_at_mut(row);
                    above
                        .iter_mut()
                        .zip(&mut below[0])
                        .for_each(|(other, piece)| mem::swap(&mut other[row], piece));
                }
                self.deal(rows.into_iter().map(Payload::Pieces));
            }
            Plan::SparseExchange => {
                let mut arrivals = vec![Vec::new(); self.members.len()];
                for (source, given) in self.take_all().enumerate() {
                    given
                        .into_addressed()
                        .into_iter()
                        .for_each(|(dest, value)| arrivals[dest].push((source, value)));
                }
                self.deal(arrivals.into_iter().map(Payload::Addressed));
            }
            Plan::Reduce { root, op } => self.reduce(root, op, share)?,
            Plan::ReduceScatter { op } => self.reduce(None, op, share)?,
            Plan::Scan { op, exclusive } => {
                let size = self.members.len() - usize::from(exclusive);
                let prefixes = scan(op, self.take_all().map(Payload::into_value).collect(), size)?;
                let first = exclusive.then_some(Payload::Empty);
                self.deal(first.into_iter().chain(prefixes.into_iter().map(Payload::Value)));
            }
            Plan::Split { boundary } => {
                let offers: Vec<_> = self.take_all().collect();
                self.deliver(None, partition(&offers, self.group, boundary));
            }
            Plan::Bridge { leader } => {
                let given = self.take(leader);
                self.deliver(None, other_side(&given, self.group));
            }
            Plan::Inter(ref plan) => self.cross(plan)?,
        }
        Ok(())
    }

    fn reduce(&mut self, root: Option<usize>, op: Op, share: bool) -> Result<()> {
        let size = self.members.len();
        let result = match self.take(0) {
            Payload::Value(first) if first.as_array().is_none() => {
                self.put(0, Payload::Value(first));
                reduce_all(op, self.take_all().map(Payload::into_value))?
            }
            Payload::Value(first) => {
                self.put(0, Payload::Value(first));
                let operands: Vec<_> = self.take_all().map(Payload::into_value).collect();
                check_shapes(op, &operands)?;
                let is_large = operands[0].as_array().is_some_and(|array| {
                    let bytes = array.byte_length();
                    bytes >= LEAST_SHARED && bytes * size >= LARGE && SharedReduction::suits(op, array)
                });
                if share && is_large && size > 1 {
                    let arrays = operands.into_iter().filter_map(Value::into_array).collect();
                    self.deliver(None, Payload::Built(Arc::new(SharedReduction::new(op, arrays)?)));
                    return Ok(());
                }
                reduce_all(op, operands.into_iter())?
            }
            work => {
                self.take_all().for_each(drop);
                work.built::<SharedReduction>().result()?.into()
            }
        };
        self.deliver(root, Payload::Value(result));
        Ok(())
    }

    fn cross(&mut self, plan: &InterPlan) -> Result<()> {
        let (claims, payloads): (Vec<_>, Vec<_>) = self.take_all().map(|given| plan.unpack(given)).unzip();
        self.deal(payloads);
        let mut crossing = Vec::new();
        for transfer in plan.transfers(plan.check(&claims)?) {
            if let Some(collect) = &plan.collect {
                self.side_of(plan, transfer.from).carry_out(collect, false)?;
            }
            crossing.push((transfer.to, self.take(transfer.from)));
        }
        self.take_all().for_each(drop);
        for (leader, payload) in crossing {
            self.put(leader, payload);
            if let Some(spread) = &plan.spread {
                self.side_of(plan, leader).carry_out(spread, false)?;
            }
        }
        Ok(())
    }

    fn side_of(&mut self, plan: &InterPlan, member: usize) -> SlotRange<'_, 'b> {
        let [members, _] = plan.sides_of(member);
        SlotRange { combiner: self.combiner, group: self.group, members }
    }

    fn take(&mut self, member: usize) -> Payload {
        match self.combiner.with(self.members.start + member, mem::take) {
            SlotContents::Given(_, payload) | SlotContents::Answer(payload) => payload,
            SlotContents::Nothing | SlotContents::Failed(_) => Payload::Empty,
        }
    }

    fn take_all(&mut self) -> impl ExactSizeIterator<Item = Payload> {
        (0..self.members.len()).map(|member| self.take(member))
    }

    fn put(&mut self, member: usize, payload: Payload) {
        self.combiner.with(self.members.start + member, |entry| *entry = SlotContents::Answer(payload));
    }

    /// To the root, or to everyone.
    fn deliver(&mut self, root: Option<usize>, payload: Payload) {
        match root {
            Some(root) => self.put(root, payload),
            None => self.deal(std::iter::repeat_n(payload, self.members.len())),
        }
    }

    fn deal(&mut self, payloads: impl IntoIterator<Item = Payload>) {
        payloads.into_iter().enumerate().for_each(|(member, payload)| self.put(member, payload));
    }
}

/// The reduction of each of the first `count` prefixes, each in the fixed tree.
fn scan(op: Op, mut values: Vec<Value>, count: usize) -> Result<Vec<Value>> {
    check_shapes(op, &values)?;
    values.truncate(count);
    for Node { middle, end, .. } in tree::scan_nodes(count) {
        let right = mem::replace(&mut values[end - 1], Value::unit());
        values[end - 1] = reduce(op, values[middle - 1].clone(), right)?;
    }
    Ok(values)
}
