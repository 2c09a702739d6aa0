//! Reductions and scans of whole values. Each process gives the [`Forest`] of its members, so the result has the bits of the fixed tree.

use std::borrow::Cow;
use std::ops::Range;

use spmd_abi::Op;
use spmd_coll::tree::Node;
use spmd_coll::{Action, Buffer, Forest, Schedule};
use spmd_comm::transport::{Outline, Payload, Payloads, Piece, Slab, TeamResult, unlike_shapes};
use spmd_comm::{Operator, Result, block};
use spmd_value::{Array, Shape};

use super::TeamCall;
use super::moving::Parcel;

impl TeamCall<'_> {
    /// What the process of the member `root` gets, or every process.
    pub(super) async fn reduce(
        &self,
        root: Option<usize>,
        op: &Operator,
        mut operands: Payloads,
    ) -> TeamResult<Payload> {
        let root = root.map(|root| self.layout.home(root));
        if !self.layout.is_regular() {
            operands = Box::pin(self.put_in_order(operands)).await?;
        }
        match self.slicing(op, &operands[0]) {
            Some(slicing) => Box::pin(self.reduce_in_slices(root, slicing, operands)).await,
            None => self.reduce_whole(root, op, operands).await,
        }
    }

    /// The operands are those of this process's slots.
    pub(super) async fn reduce_whole(
        &self,
        root: Option<usize>,
        op: &Operator,
        operands: Payloads,
    ) -> TeamResult<Payload> {
        let schedule = root.map_or_else(
            || self.allreduce(),
            |root| Cow::Owned(Schedule::reduce(self.index, self.size, root)),
        );
        let Some(all) = self.follow(&schedule, op, self.forest(op, operands)?).await? else {
            return Ok(Payload::Empty);
        };
        Ok(all.fold(combiner(op))?.unwrap_or_default())
    }

    pub(super) async fn reduce_scatter(
        &self,
        op: Op,
        counts: Option<&[i64]>,
        operands: Payloads,
    ) -> TeamResult<Payloads> {
        let (operator, members) = (Operator::BuiltIn(op), self.layout.members);
        let length = operands[0].value().as_array().map_or(0, Array::len);
        let ends = Vec::from_iter(counts.into_iter().flatten().scan(0, |end, &count| {
            *end += count as usize;
            Some(*end)
        }));
        let edge = |member: usize| match (member.checked_sub(1), counts) {
            (None, _) => 0,
            (Some(last), Some(_)) => ends[last],
            (Some(last), None) => block(length, members, last).end,
        };
        let (whole, first) = match self.slicing(&operator, &operands[0]).filter(|_| self.layout.is_regular())
        {
            Some(slicing) => {
                (Box::pin(self.reduce_and_deal(slicing, operands, &edge)).await?, edge(self.slots().start))
            }
            None => (self.reduce(None, &operator, operands).await?, 0),
        };
        Ok(carve(
            whole,
            self.layout.members_of(self.index).map(|member| edge(member) - first..edge(member + 1) - first),
        ))
    }

    pub(super) async fn scan(
        &self,
        op: &Operator,
        exclusive: bool,
        mut operands: Payloads,
    ) -> TeamResult<Payloads> {
        if !self.layout.is_regular() {
            operands = Box::pin(self.put_in_order(operands)).await?;
        }
        // Nobody needs the last process's total, which may even overflow in an exclusive scan.
        let is_last = self.index + 1 == self.size;
        let own = self.forest(op, if is_last { Payloads::new() } else { operands.clone() })?;
        let before = self.follow(&Schedule::scan(self.index, self.size, true), op, own).await?;
        let (mut prefix, mut answers) =
            (before.unwrap_or_else(|| Forest::new(0, self.layout.members)), Payloads::new());
        for (slot, operand) in self.slots().zip(operands) {
            let is_final = slot + 1 == self.slots().end;
            if exclusive {
                let answer = prefix.clone().fold(combiner(op))?.unwrap_or_default();
                check_shapes(op, [0, slot], [&answer, &operand])?;
                answers.push(answer);
            }
            if !(exclusive && is_final) {
                prefix.push(operand, combiner(op))?;
            }
            if !exclusive {
                let prefix =
                    if is_final { std::mem::replace(&mut prefix, Forest::new(0, 0)) } else { prefix.clone() };
                answers.push(prefix.fold(combiner(op))?.unwrap_or_default());
            }
        }
        if self.layout.is_regular() { Ok(answers) } else { Box::pin(self.give_back(answers)).await }
    }

    /// The schedule of an allreduce among these processes.
    #[inline]
    pub(super) fn allreduce(&self) -> Cow<'_, Schedule> {
        let make = || Schedule::allreduce(self.index, self.size);
        if std::ptr::eq(self.layout, &*self.team.layout) {
            Cow::Borrowed(self.team.allreduce.get_or_init(make))
        } else {
            Cow::Owned(make())
        }
    }

    #[inline]
    fn forest(&self, op: &Operator, operands: Payloads) -> Result<Forest<Payload>> {
        let mut forest = Forest::new(self.slots().start, self.layout.members);
        operands.into_iter().try_for_each(|operand| forest.push(operand, combiner(op)))?;
        Ok(forest)
    }

    /// Takes this process's steps, in one phase.
    async fn follow(
        &self,
        schedule: &Schedule,
        op: &Operator,
        own: Forest<Payload>,
    ) -> TeamResult<Option<Forest<Payload>>> {
        const FILLED: &str = "a schedule uses only the buffers that it has filled";
        let (phase, mut buffers) = (self.next_phase(), <[Option<Forest<Payload>>; Buffer::COUNT]>::default());
        buffers[Buffer::Own as usize] = Some(own);
        for step in &schedule.steps {
            match *step {
                Action::Send { to, buffer } => {
                    let forest = buffers[buffer as usize].as_ref().expect(FILLED);
                    self.send_reduction(phase, to, forest.members(), forest.parts());
                }
                Action::Receive { from, buffer } => {
                    let open = |members, parts| Some(Forest::of(members, self.layout.members, parts));
                    buffers[buffer as usize] = self.receive_reduction(phase, from, open).await?;
                }
                Action::Copy { from, into } => buffers[into as usize] = buffers[from as usize].clone(),
                Action::Combine { left, right, into, .. } => {
                    let right = buffers[right as usize].take().expect(FILLED);
                    buffers[left as usize].as_mut().expect(FILLED).append(right, combiner(op))?;
                    buffers.swap(left as usize, into as usize);
                }
            }
        }
        Ok(buffers[Buffer::Own as usize].take().filter(|_| schedule.has_result))
    }

    /// Where members alternate between processes: gives this process the operands of the members whose indexes are its slots.
    async fn put_in_order(&self, operands: Payloads) -> TeamResult<Payloads> {
        let parcel = |(member, payload)| Parcel {
            via: self.layout.owner(member),
            source: member,
            dest: member,
            payload,
        };
        self.deliver_in_order(self.layout.members_of(self.index).zip(operands).map(parcel).collect()).await
    }

    /// Undoes [`put_in_order`](Self::put_in_order).
    async fn give_back(&self, answers: Payloads) -> TeamResult<Payloads> {
        self.deliver_in_order(
            self.slots().zip(answers).map(|(member, answer)| self.parcel(member, member, answer)).collect(),
        )
        .await
    }

    async fn deliver_in_order(&self, parcels: Vec<Parcel>) -> TeamResult<Payloads> {
        let mut parcels = self.route(parcels).await?;
        parcels.sort_unstable_by_key(|parcel| parcel.dest);
        Ok(parcels.into_iter().map(|parcel| parcel.payload).collect())
    }
}

/// Stands for an array.
pub(super) fn outline(ty: &'static spmd_abi::Type, shape: Shape) -> Payload {
    Payload::Outline(Box::new(Outline { ty, shape }))
}

/// An answer for each of some runs of an array's rows.
pub(super) fn carve(whole: Payload, rows: impl ExactSizeIterator<Item = Range<usize>>) -> Payloads {
    let value = whole.into_value();
    let length = value.as_array().map_or(0, Array::len);
    let slab = |rows: Range<usize>| {
        (rows.len() < length).then(|| Slab { axis: 0, start: rows.start, length: rows.len() })
    };
    rows.map(|rows| Piece { value: value.clone(), slab: slab(rows) }.into()).collect()
}

/// Outlines are only compared.
#[inline]
fn combiner(op: &Operator) -> impl Fn(Node, Payload, Payload) -> Result<Payload> {
    move |node, left, right| {
        check_shapes(op, [node.start, node.middle], [&left, &right])?;
        Ok(match (left, right) {
            (Payload::Value(left), Payload::Value(right)) => Payload::Value(op.apply(left, right)?),
            (outline, _) => outline,
        })
    }
}

#[inline]
fn check_shapes(op: &Operator, owners: [usize; 2], [left, right]: [&Payload; 2]) -> Result<()> {
    let shape = |operand: &Payload| match operand {
        Payload::Value(value) => value.as_array().map(Array::shape),
        Payload::Outline(outline) => Some(outline.shape),
        _ => None,
    };
    match (op, shape(left), shape(right)) {
        (&Operator::BuiltIn(op), Some(left), Some(right)) if left != right => {
            unlike_shapes(op, (owners[0], left), (owners[1], right))
        }
        _ => Ok(()),
    }
}
