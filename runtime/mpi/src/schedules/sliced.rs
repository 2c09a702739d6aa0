//! Broadcasts and reductions of large arrays, in [`Slices`] that go straight from array to array.
//!
//! An outline goes first, the way that a small array would. So every process learns of a large one, or finds that shapes differ.

use std::ops::Range;

use spmd_abi::Op;
use spmd_coll::tree::Node;
use spmd_coll::{FEW, Forest, LARGE, Slices, Step, subtrees};
use spmd_comm::Operator;
use spmd_comm::transport::{Outline, Payload, Payloads, TeamResult};
use spmd_value::{Array, OpKernel, Result, Shape, descriptors};

use super::TeamCall;
use super::reducing::outline;
use crate::wire::Region;

/// An op that can be applied to any run of elements.
#[derive(Clone, Copy)]
pub(super) struct Slicing {
    op: Op,
    kernel: OpKernel,
}

/// Some elements of an operand, or of a partial result.
#[derive(Clone)]
struct ElementRange {
    array: Array,
    /// The place in the whole of the array's first element.
    first: usize,
    /// Whether it was made here, so that it may be written.
    is_ours: bool,
}

impl TeamCall<'_> {
    /// From the process `root`.
    pub(super) async fn broadcast(&self, root: usize, payload: Payload) -> TeamResult<Payload> {
        let is_large = |array: &&Array| array.byte_length() >= LARGE && Array::is_plain(array.ty());
        let array = match &payload {
            Payload::Value(value) if self.size > FEW || self.may_use_library() => {
                value.as_array().filter(is_large).cloned()
            }
            _ => None,
        };
        let sent = array.as_ref().map_or(payload, |array| outline(array.ty(), array.shape()));
        match self.broadcast_whole(root, sent).await? {
            Payload::Outline(outline) => Box::pin(self.broadcast_in_slices(root, *outline, array)).await,
            payload => Ok(payload),
        }
    }

    /// There is one if the operand is large.
    #[inline]
    pub(super) fn slicing(&self, op: &Operator, operand: &Payload) -> Option<Slicing> {
        let (&Operator::BuiltIn(op), Some(array)) = (op, operand.value().as_array()) else { return None };
        let is_large = self.size > 1 && array.byte_length() >= LARGE && Array::is_plain(array.ty());
        Some(Slicing { op, kernel: is_large.then(|| OpKernel::new(op, array.element()))?? })
    }

    /// For the process `root`, or for all.
    pub(super) async fn reduce_in_slices(
        &self,
        root: Option<usize>,
        slicing: Slicing,
        operands: Payloads,
    ) -> TeamResult<Payload> {
        let operands = self.compare_outlines(root, slicing, operands).await?;
        // SAFETY: a process that returns it has filled every slice, and the others read only those that they have.
        let result =
            unsafe { Array::uninitialised(operands[0].ty(), operands[0].shape()) }.map_err(Box::from)?;
        let (slices, whole) =
            (self.slices(result.count()), ElementRange { array: result, first: 0, is_ours: true });
        if !self.reduce_in_library(root, slicing.op, &operands, &whole.array).await? {
            self.halve(slicing.kernel, operands, &whole).await?;
            let steps = root.map_or_else(|| slices.doubling(), |root| slices.gather(root));
            // SAFETY: nobody else has the result, and a process receives only slices that it lacks.
            unsafe { self.move_slices(steps, &whole, &whole) }.await?;
        }
        Ok(if root.is_none_or(|root| root == self.index) {
            Payload::Value(whole.array.into())
        } else {
            Payload::Empty
        })
    }

    /// Gives the parts of this process's members, where a member's part of the result begins at its `edge`.
    pub(super) async fn reduce_and_deal(
        &self,
        slicing: Slicing,
        operands: Payloads,
        edge: &(impl Fn(usize) -> usize + Sync),
    ) -> TeamResult<Payload> {
        let operands = self.compare_outlines(None, slicing, operands).await?;
        let (slices, like) = (self.slices(operands[0].count()), operands[0].clone());
        let edge = |process| edge(self.layout.edge(process));
        let kept = edge(self.index)..edge(self.index + 1);
        let own = ElementRange::blank(&like, slices.own()).map_err(Box::from)?;
        let part = if kept == slices.own() {
            own.clone()
        } else {
            ElementRange::blank(&like, kept).map_err(Box::from)?
        };
        self.halve(slicing.kernel, operands, &own).await?;
        // SAFETY: nobody else has the part, which gets each element once.
        unsafe { self.move_slices(slices.deal(edge), &own, &part) }.await?;
        Ok(Payload::Value(part.array.into()))
    }

    /// Only the root has the array.
    async fn broadcast_in_slices(
        &self,
        root: usize,
        Outline { ty, shape }: Outline,
        array: Option<Array>,
    ) -> TeamResult<Payload> {
        // SAFETY: it is filled before it is returned.
        let array =
            array.map_or_else(|| unsafe { Array::uninitialised(ty, shape) }, Ok).map_err(Box::from)?;
        if self.may_use_library() {
            let whole = Region::whole(&array);
            // SAFETY: all have an array of this shape, which is new except at the root.
            self.in_library(0, |mpi, comm, _| unsafe {
                mpi.broadcast(comm, root, whole.memory(whole.bytes.clone()))
            })
            .await?;
        } else {
            let (slices, whole) =
                (self.slices(array.count()), ElementRange { array: array.clone(), first: 0, is_ours: false });
            for steps in [slices.scatter(root), slices.spread(root)] {
                // SAFETY: the root receives nothing, and the others only slices that they lack.
                unsafe { self.move_slices(steps, &whole, &whole) }.await?;
            }
        }
        Ok(Payload::Value(array.into()))
    }

    /// No process goes on unless all operands have one shape.
    async fn compare_outlines(
        &self,
        root: Option<usize>,
        slicing: Slicing,
        operands: Payloads,
    ) -> TeamResult<Vec<Array>> {
        let arrays =
            Vec::from_iter(operands.into_iter().filter_map(|operand| operand.into_value().into_array()));
        let outlines = arrays.iter().map(|array| outline(array.ty(), array.shape())).collect();
        self.reduce_whole(root, &Operator::BuiltIn(slicing.op), outlines).await?;
        if let Some(root) = root {
            self.broadcast_whole(root, Payload::Empty).await?;
        }
        Ok(arrays)
    }

    /// Leaves the reduction of this process's own slice in `result`.
    async fn halve(&self, kernel: OpKernel, operands: Vec<Array>, result: &ElementRange) -> TeamResult<()> {
        let (phase, members, count) = (self.next_phase(), self.layout.members, operands[0].count());
        let combine = |elements: &Range<usize>,
                       node: Node,
                       left: ElementRange,
                       right: ElementRange|
         -> TeamResult<ElementRange> {
            let out = match [&left, &right].into_iter().find(|run| run.is_ours) {
                _ if node.end - node.start == members => result.clone(),
                Some(ours) => ours.clone(),
                None => ElementRange::blank(&left.array, elements.clone()).map_err(Box::from)?,
            };
            let [to, a, b] = [&out, &left, &right].map(|run| run.address(elements));
            // SAFETY: the runs have these elements of the kernel's type. `out` is ours, and is one of the others or apart from both.
            unsafe { kernel.apply(to, a, b, elements.len()) }.map_err(Box::from)?;
            Ok(out)
        };
        let mut forest = Forest::new(self.slots().start, members);
        for array in operands {
            forest.push(ElementRange { array, first: 0, is_ours: false }, |node, left, right| {
                combine(&(0..count), node, left, right)
            })?;
        }
        for Step { send, receive } in self.slices(count).halving() {
            if let Some(send) = send {
                self.send_regions(
                    phase,
                    send.peer,
                    forest.parts().map(|run| run.region(&send.elements)).collect(),
                );
            }
            let Some(receive) = receive else { continue };
            let (elements, theirs) = (
                receive.elements,
                self.layout.edge(receive.members.start)..self.layout.edge(receive.members.end),
            );
            // In the last step one of their parts can arrive where the result is to be.
            let is_last = theirs.len() + forest.members().len() == members;
            let room = |(number, _)| {
                if is_last && number == 0 {
                    Ok(result.clone())
                } else {
                    ElementRange::blank(&result.array, elements.clone())
                }
            };
            let runs = subtrees(theirs.clone(), members)
                .enumerate()
                .map(room)
                .collect::<Result<Vec<_>>>()
                .map_err(Box::from)?;
            let regions = Vec::from_iter(runs.iter().map(|run| run.region(&elements)));
            // SAFETY: each run is new, or is the result's slice, which is yet to be written.
            unsafe { self.receive_regions(phase, receive.peer, &regions) }.await?;
            let mut other = Forest::of(theirs, members, runs);
            if other.members().start < forest.members().start {
                std::mem::swap(&mut forest, &mut other);
            }
            forest.append(other, |node, left, right| combine(&elements, node, left, right))?;
        }
        Ok(())
    }

    /// Takes steps that send elements of `source`, and receive elements of `target`.
    ///
    /// # Safety
    /// Nobody else uses the elements that are received, and those that are sent are there by then.
    async unsafe fn move_slices(
        &self,
        steps: Vec<Step>,
        source: &ElementRange,
        target: &ElementRange,
    ) -> TeamResult<()> {
        let phase = self.next_phase();
        for Step { send, receive } in steps {
            if let Some(send) = send.filter(|send| send.peer != self.index) {
                self.send_regions(phase, send.peer, vec![source.region(&send.elements)]);
            }
            let Some(receive) = receive else { continue };
            let region = [target.region(&receive.elements)];
            if receive.peer != self.index {
                // SAFETY: the caller's promise.
                unsafe { self.receive_regions(phase, receive.peer, &region) }.await?;
            } else if source.array.data() != target.array.data() {
                // SAFETY: both have these elements, and are different arrays.
                unsafe {
                    target
                        .address(&receive.elements)
                        .copy_from_nonoverlapping(source.address(&receive.elements), region[0].bytes.len())
                };
            }
        }
        Ok(())
    }

    fn slices(&self, count: usize) -> Slices {
        Slices { member: self.index, size: self.size, count }
    }
}

impl ElementRange {
    /// Room for these elements of an array `like` this. They have to be written before they are read.
    fn blank(like: &Array, elements: Range<usize>) -> Result<ElementRange> {
        // SAFETY: the elements are plain, and are reached only through addresses until they are written.
        let array = unsafe {
            Array::uninitialised(descriptors::array(like.element(), 1), Shape::new(&[elements.len()])?)?
        };
        Ok(ElementRange { array, first: elements.start, is_ours: true })
    }

    fn region(&self, elements: &Range<usize>) -> Region {
        let offset = |element: usize| (element - self.first) * self.array.element().size;
        Region { array: self.array.clone(), bytes: offset(elements.start)..offset(elements.end) }
    }

    fn address(&self, elements: &Range<usize>) -> *mut u8 {
        let region = self.region(elements);
        region.memory(region.bytes.clone()).cast()
    }
}
