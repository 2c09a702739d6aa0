//! Carries out a collective's plan, with every member's payload at hand.

use std::mem;
use std::sync::Arc;

use spmd_abi::Op;
use spmd_value::{SharedReduction, Value, reduce, reduce_all};

use super::round::Chair;
use crate::collective::check_shapes;
use crate::transport::{Failure, Outcome, Payload, Plan};
use crate::{Error, Result};

/// The bytes, over all members, from which sharing a reduction is worth a second meeting.
const LARGE: usize = 256 << 10;
/// An operand smaller than this gives the other workers nothing to take.
const LEAST_SHARED: usize = 64 << 10;

/// What lies in a member's seat.
#[derive(Default)]
pub enum Entry {
    #[default]
    Nothing,
    /// With the call's digest.
    Given(u64, Payload),
    Answer(Payload),
    Failed(Arc<Error>),
}

impl Entry {
    pub fn into_answer(self) -> Result<Payload> {
        match self {
            Entry::Answer(payload) => Ok(payload),
            Entry::Failed(error) => Err(Box::new(Arc::unwrap_or_clone(error))),
            Entry::Nothing | Entry::Given(..) => Ok(Payload::Empty),
        }
    }
}

/// Answers every member, or none if they disagree. With `share`, the answer to a large reduction is a
/// [`SharedReduction`], which each member helps with and then gives back in a second round.
pub fn combine(mut chair: Chair<Entry>, digest: u64, plan: &Plan, share: bool) -> Outcome<()> {
    let agrees = |entry: &mut Entry| matches!(entry, Entry::Given(theirs, _) if *theirs == digest);
    if !(0..chair.size()).all(|member| chair.with(member, agrees)) {
        return Err(Failure::Mismatch);
    }
    let mut table = Table(&mut chair);
    if let Err(error) = table.carry_out(plan, share) {
        let error = Arc::new(*error);
        (0..chair.size())
            .for_each(|member| chair.with(member, |entry| *entry = Entry::Failed(error.clone())));
    }
    chair.answer();
    Ok(())
}

struct Table<'a, 'b>(&'a mut Chair<'b, Entry>);

impl Table<'_, '_> {
    fn carry_out(&mut self, plan: &Plan, share: bool) -> Result<()> {
        match *plan {
            Plan::Barrier => {}
            Plan::Broadcast { root, .. } => {
                let payload = self.take(root);
                self.deliver(None, payload);
            }
            Plan::Gather { root, ref finish } => {
                let payload = finish(self.take_all().collect())?;
                self.deliver(root, payload);
            }
            Plan::Route { ref finish } => {
                let payloads = finish(self.take_all().collect())?;
                self.deal(payloads);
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
            Plan::Reduce { root, op } => self.reduce(root, op, share)?,
            Plan::Scan { op, exclusive } => {
                let size = self.0.size() - usize::from(exclusive);
                let prefixes = scan(op, self.take_all().map(Payload::into_value).collect(), size)?;
                let first = exclusive.then_some(Payload::Empty);
                self.deal(first.into_iter().chain(prefixes.into_iter().map(Payload::Value)));
            }
        }
        Ok(())
    }

    fn reduce(&mut self, root: Option<usize>, op: Op, share: bool) -> Result<()> {
        let first = self.take(0);
        let size = self.0.size();
        let others = (1..size).map(|member| self.take(member));
        let result = match first {
            Payload::Value(first) if first.as_array().is_none() => {
                reduce_all(op, [first].into_iter().chain(others.map(Payload::into_value)))?
            }
            Payload::Value(first) => {
                let operands: Vec<_> = [first].into_iter().chain(others.map(Payload::into_value)).collect();
                check_shapes(op, &operands)?;
                let is_large = operands[0].as_array().is_some_and(|array| {
                    let bytes = array.byte_length();
                    bytes >= LEAST_SHARED && bytes * size >= LARGE && SharedReduction::suits(op, array)
                });
                if share && is_large && size > 1 {
                    let work = SharedReduction::new(
                        op,
                        operands.into_iter().filter_map(Value::into_array).collect(),
                    )?;
                    self.deliver(None, Payload::Built(Arc::new(work)));
                    return Ok(());
                }
                reduce_all(op, operands)?
            }
            work => {
                others.for_each(drop);
                work.built::<SharedReduction>().result()?.into()
            }
        };
        self.deliver(root, Payload::Value(result));
        Ok(())
    }

    fn take(&mut self, member: usize) -> Payload {
        match self.0.with(member, mem::take) {
            Entry::Given(_, payload) => payload,
            _ => Payload::Empty,
        }
    }

    fn take_all(&mut self) -> impl Iterator<Item = Payload> {
        (0..self.0.size()).map(|member| self.take(member))
    }

    /// To the root, or to everyone.
    fn deliver(&mut self, root: Option<usize>, payload: Payload) {
        match root {
            Some(root) => self.0.with(root, |entry| *entry = Entry::Answer(payload)),
            None => self.deal(std::iter::repeat_n(payload, self.0.size())),
        }
    }

    fn deal(&mut self, payloads: impl IntoIterator<Item = Payload>) {
        for (member, payload) in payloads.into_iter().enumerate() {
            self.0.with(member, |entry| *entry = Entry::Answer(payload));
        }
    }
}

/// The reduction of each of the first `count` prefixes, each in the fixed tree.
///
/// After the pass of width w, item r holds the reduction from the start of its block of 2 w up to itself.
fn scan(op: Op, mut values: Vec<Value>, count: usize) -> Result<Vec<Value>> {
    check_shapes(op, &values)?;
    values.truncate(count);
    for width in (0..usize::BITS).map(|level| 1 << level).take_while(|&width| width < count) {
        for item in (width..count).filter(|item| item & width != 0) {
            let left = values[item / width * width - 1].clone();
            values[item] = reduce(op, left, mem::replace(&mut values[item], Value::unit()))?;
        }
    }
    Ok(values)
}
