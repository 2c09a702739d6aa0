//! Reductions and scans: of whole values by their schedules, and of large arrays in slices.

use std::{mem, slice};

use spmd_coll::tree::{self, Node};
use spmd_coll::{Action, Buffer, Schedule};
use spmd_comm::Operator;
use spmd_comm::transport::{Payload, TeamResult, unlike_shapes};
use spmd_value::{Array, OpKernel, Shape, Value, descriptors};

use super::MemberCall;
use crate::link::Region;

/// The bytes for each member from which an array is reduced in slices.
const LEAST_SLICE: usize = 16 << 10;

impl MemberCall<'_> {
    pub async fn reduce(&self, root: Option<usize>, op: &Operator, value: Value) -> TeamResult<Payload> {
        let schedule = match root {
            Some(root) => Schedule::reduce(self.index, self.size, root),
            None => Schedule::allreduce(self.index, self.size),
        };
        let Some(kernel) = value.as_array().and_then(|array| self.slicing_kernel(op, array)) else {
            return self.follow(&schedule, op, Payload::Value(value)).await;
        };
        let array = value.into_array().expect("only arrays are sliced");
        // The shape goes first, the way that a member with a small array would send that, so a difference is found.
        self.follow(&schedule, op, outline(array.shape())).await?;
        if let Some(root) = root {
            self.broadcast(root, Payload::Empty).await?;
        }
        self.reduce_slices(root, kernel, array).await
    }

    pub async fn scan(&self, op: &Operator, exclusive: bool, operand: Payload) -> TeamResult<Payload> {
        let own_shape = shape(&operand);
        let result = self.follow(&Schedule::scan(self.index, self.size, exclusive), op, operand).await?;
        // An exclusive scan need not combine this member's operand with any other.
        check_shapes(op, [0, self.index], [shape(&result), own_shape])?;
        Ok(result)
    }

    /// Takes this member's steps, in one phase.
    pub async fn follow(&self, schedule: &Schedule, op: &Operator, operand: Payload) -> TeamResult<Payload> {
        let (phase, mut buffers) = (self.next_phase(), <[Payload; Buffer::COUNT]>::default());
        buffers[Buffer::Own as usize] = operand;
        for step in &schedule.steps {
            match *step {
                Action::Send { to, buffer } => {
                    self.send(phase, to, slice::from_ref(&buffers[buffer as usize]))
                }
                Action::Receive { from, buffer } => {
                    buffers[buffer as usize] = self.receive_one(phase, from).await?
                }
                Action::Copy { from, into } => buffers[into as usize] = buffers[from as usize].clone(),
                Action::Combine { left, right, into, owners } => {
                    let (left, right) =
                        (mem::take(&mut buffers[left as usize]), mem::take(&mut buffers[right as usize]));
                    buffers[into as usize] = combine(op, owners, left, right)?;
                }
            }
        }
        Ok(if schedule.has_result { mem::take(&mut buffers[Buffer::Own as usize]) } else { Payload::Empty })
    }

    fn slicing_kernel(&self, op: &Operator, array: &Array) -> Option<OpKernel> {
        let &Operator::BuiltIn(op) = op else { return None };
        let is_large =
            self.size > 1 && array.byte_length() / self.size >= LEAST_SLICE && Array::is_plain(array.ty());
        is_large.then(|| OpKernel::new(op, array.element()))?
    }

    /// Each member reduces one slice of all the arrays, so each sends and computes no more than one array's worth.
    async fn reduce_slices(
        &self,
        root: Option<usize>,
        kernel: OpKernel,
        array: Array,
    ) -> TeamResult<Payload> {
        let (count, width) = (array.count(), array.element().size);
        let edge = |member: usize| (count as u128 * member as u128 / self.size as u128) as usize * width;
        let slice =
            |array: &Array, member| Region { array: array.clone(), bytes: edge(member)..edge(member + 1) };
        let (inward, outward) = (self.next_bare_phase(), self.next_bare_phase());
        self.others().rev().for_each(|member| self.send_region(inward, member, slice(&array, member)));
        // SAFETY: a member that returns it has filled every slice, and the others read only their own.
        let result = unsafe { Array::uninitialised(array.ty(), array.shape()).map_err(Box::from)? };
        let (own, mut operands) = (slice(&result, self.index), vec![slice(&array, self.index); self.size]);
        // The others' operands arrive in the result's own slice, and in one more array if there are several.
        let (length, extra) = (own.bytes.len(), own.bytes.len() / width * (self.size - 2));
        let flat = descriptors::array(array.element(), 1);
        // SAFETY: the operands fill it before they are read.
        let spare = Shape::new(&[extra])
            .and_then(|shape| unsafe { Array::uninitialised(flat, shape) })
            .map_err(Box::from)?;
        let rooms =
            (0..).map(|room| Region { array: spare.clone(), bytes: room * length..(room + 1) * length });
        let first_other = usize::from(self.index == 0);
        operands[first_other] = own.clone();
        for (member, room) in
            (0..self.size).filter(|&member| member != first_other && member != self.index).zip(rooms)
        {
            operands[member] = room;
        }
        for member in self.others() {
            // SAFETY: the room is this operand's alone, and is read only after the loop.
            unsafe { self.take(inward, member, Some(operands[member].clone()), drop) }.await?;
        }
        // SAFETY: the operands are apart, and all but this member's own are in arrays that were made here.
        unsafe { fold_regions(kernel, &operands, self.index, length / width) }.map_err(Box::from)?;
        let is_wanted_by = |member: &usize| root.is_none_or(|root| root == *member);
        self.others()
            .rev()
            .filter(is_wanted_by)
            .for_each(|member| self.send_region(outward, member, own.clone()));
        if !is_wanted_by(&self.index) {
            return Ok(Payload::Empty);
        }
        for member in self.others() {
            // SAFETY: nobody else has the result yet, and only its own slice is being sent.
            unsafe { self.take(outward, member, Some(slice(&result, member)), drop) }.await?;
        }
        Ok(Payload::Value(result.into()))
    }
}

/// Combines two or more operands of `count` elements in the fixed tree, into the first that is not `kept`.
///
/// # Safety
/// They hold the kernel's type and do not overlap. Nobody writes the one that is `kept`, or uses the others.
unsafe fn fold_regions(
    kernel: OpKernel,
    operands: &[Region],
    kept: usize,
    count: usize,
) -> spmd_value::Result<()> {
    let mut starts: Vec<*mut u8> =
        operands.iter().map(|operand| operand.memory(operand.bytes.clone()).cast()).collect();
    let kept = starts[kept];
    for Node { start, middle, .. } in tree::nodes(starts.len()) {
        let (left, right) = (starts[start], starts[middle]);
        starts[start] = if left == kept { right } else { left };
        // SAFETY: the caller's promise.
        unsafe { kernel.apply(starts[start], left, right, count)? };
    }
    Ok(())
}

/// `owners` are the first members of the two blocks. Outlines are only compared.
#[inline]
fn combine(op: &Operator, owners: [usize; 2], left: Payload, right: Payload) -> TeamResult<Payload> {
    check_shapes(op, owners, [shape(&left), shape(&right)])?;
    Ok(match (left, right) {
        (Payload::Value(left), Payload::Value(right)) => Payload::Value(op.apply(left, right)?),
        (outline, _) => outline,
    })
}

#[inline]
fn check_shapes(op: &Operator, owners: [usize; 2], shapes: [Option<Shape>; 2]) -> spmd_comm::Result<()> {
    match (op, shapes) {
        (&Operator::BuiltIn(op), [Some(left), Some(right)]) if left != right => {
            unlike_shapes(op, (owners[0], left), (owners[1], right))
        }
        _ => Ok(()),
    }
}

/// Stands for an array that is reduced in slices: its extents, as pieces, which an operand never is.
fn outline(shape: Shape) -> Payload {
    Payload::Pieces(shape.iter().map(|&extent| Value::from(extent as i64).into()).collect())
}

#[inline]
fn shape(operand: &Payload) -> Option<Shape> {
    match operand {
        Payload::Value(value) => value.as_array().map(Array::shape),
        Payload::Pieces(extents) => {
            Shape::from_ints(&extents.iter().filter_map(|extent| extent.value.get()).collect::<Vec<_>>()).ok()
        }
        _ => None,
    }
}
