//! Accesses as frames, which the target's process serves. They are for what the library cannot do: any access on a network where it has
//! no windows, atomics on elements that are no numbers, and any access to a region.

use serde::{Deserialize, Serialize};
use spmd_abi::{Op, Type, View};
use spmd_comm::transport::{PartId, Payload};
use spmd_comm::{ContextId, HeldCells, Result, WorldRank};
use spmd_value::{Error, Value};

use super::Origin;
use super::exposure::Exposure;
use crate::placement::MpiRank;
use crate::progress::Link;
use crate::wire::Packet;

#[derive(Serialize, Deserialize)]
pub struct ServedAccess {
    window: ContextId,
    origin: WorldRank,
    target: PartId,
    kind: ServedKind,
    pub wants_answer: bool,
}

/// The operands are the frame's payloads.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum ServedKind {
    Read(View, &'static Type),
    Write(View),
    Update {
        part: View,
        op: Op,
        fetch: bool,
    },
    CompareAndSwap(usize),
    /// Gives the extents of a region.
    Shape,
    /// Does nothing, so its answer says that the accesses before it are complete.
    Flush,
    /// To a word of the lock.
    Add(usize, u64),
}

impl Link {
    pub fn serve(&mut self, sender: MpiRank, access: &ServedAccess, operands: &[Payload]) {
        let &ServedAccess { window, origin, target, kind, wants_answer } = access;
        // An unlock may arrive after the window has been freed.
        let exposure = self.windows.all.get(&window);
        let result = exposure
            .map_or(Ok(None), |exposure| kind.apply(exposure, target, operands))
            .unwrap_or_else(|error| {
                let spmd_comm::Error::Worded(Error { code, message, help }) = *error else {
                    unreachable!("cells know of no other rank")
                };
                let words = [message, help].map(|text| self.bytes(text.as_bytes()));
                self.send(
                    sender,
                    &Packet::Failure(origin, code, (!wants_answer).then_some((window, target.member))),
                    &words,
                );
                None
            });
        if wants_answer {
            self.send(sender, &Packet::Answer(origin), result.map(Payload::Value).as_slice());
        }
    }
}

impl ServedKind {
    fn apply(self, exposure: &Exposure, target: PartId, operands: &[Payload]) -> Result<Option<Value>> {
        let part = exposure.parts[target.member].as_ref().expect("the target is in this process");
        let held =
            HeldCells::find(target.region, || Some(&part.cells), || exposure.regions.get(&target.member))?;
        let cells = held.expect("only a dynamic window is asked for regions");
        let operand = |position: usize| operands[position].value().as_ref();
        Ok(match self {
            ServedKind::Read(view, ty) => Some(cells.read(&view, ty)?),
            ServedKind::Write(view) => {
                cells.write(&view, operand(0));
                None
            }
            ServedKind::Update { part: view, op, fetch } => cells.update(&view, op, operand(0), fetch)?,
            ServedKind::CompareAndSwap(position) => {
                Some(cells.compare_and_swap(position, operand(0), operand(1)))
            }
            ServedKind::Shape => {
                let HeldCells::Region(region) = cells else {
                    unreachable!("all know the shapes of the parts")
                };
                let extents = Vec::from_iter(region.shape().iter().map(|&extent| extent as i64));
                Some(Payload::from_ints(&extents)?.into_value())
            }
            ServedKind::Flush => None,
            ServedKind::Add(word, delta) => Some((part.add(word, delta) as i64).into()),
        })
    }
}

impl Origin<'_> {
    /// Makes an access that gives a value.
    pub(super) fn ask(&self, target: PartId, kind: ServedKind, operands: &[Payload]) -> Result<Value> {
        self.post(target, kind, operands, true);
        let answer = self.await_answers(1).pop().and_then(|mut answer| answer.pop());
        self.failure(None)?;
        Ok(answer.expect("an access that fetches gives a value or fails").into_value())
    }

    /// Makes one that is complete at the next flush.
    pub(super) fn tell(&self, target: PartId, kind: ServedKind, operands: &[Payload]) {
        self.post(target, kind, operands, false);
        if !matches!(kind, ServedKind::Add(..)) {
            self.window
                .engine
                .link()
                .windows
                .unflushed(self.window.context, self.rank)
                .entry(target.member)
                .or_default()
                .has_served = true;
        }
    }

    pub(super) fn flush_served(&self, targets: &[usize]) -> Result<()> {
        targets
            .iter()
            .for_each(|&member| self.post(PartId { member, region: None }, ServedKind::Flush, &[], true));
        self.await_answers(targets.len());
        targets.iter().try_for_each(|&target| self.failure(Some((self.window.context, target))))
    }

    fn post(&self, target: PartId, kind: ServedKind, operands: &[Payload], wants_answer: bool) {
        let (window, origin, layout) = (self.window.context, self.rank, &self.window.layout);
        let packet = Packet::Access(Box::new(ServedAccess { window, origin, target, kind, wants_answer }));
        let dest = layout.process(layout.home(target.member));
        self.window.engine.until(Some(self.fiber), |link| {
            (!link.outbox.is_crowded()).then(|| link.send(dest, &packet, operands))
        });
    }

    fn await_answers(&self, count: usize) -> Vec<spmd_comm::transport::Payloads> {
        self.window.engine.until(Some(self.fiber), |link| {
            let answers = &mut link.windows.answers;
            (answers.get(&self.rank).map_or(0, Vec::len) == count)
                .then(|| answers.remove(&self.rank).unwrap_or_default())
        })
    }

    /// Fails if a target has sent a [`Packet::Failure`] that names this.
    fn failure(&self, target: Option<(ContextId, usize)>) -> Result<()> {
        self.window
            .engine
            .link()
            .windows
            .failures
            .remove(&(self.rank, target))
            .map_or(Ok(()), |error| Err(error.into()))
    }
}
