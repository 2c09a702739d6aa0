//! The way up a [round](super::round): what the last member to arrive at a node does for the members below it.
//!
//! No node has more than a few children, so the work of a reduction, a scan or a gather is spread over the members. The plans that
//! make communicators, and those between two sides, are carried out at the top.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use spmd_abi::Op;
use spmd_coll::tree::{self, Node};
use spmd_value::{
    Array, OpKernel, Shape, SharedWork, Swap, Value, descriptors, fold_tree, reduce_part, reduce_runs,
};

use super::FAN;
use super::round::Subtree;
use crate::collective::check_shapes;
use crate::transport::{Assembly, Exchange, InterPlan, Payload, Plan, Slab, other_side, partition};
use crate::{Group, Operator, Result};

/// The bytes, over all members, from which a reduction or a join is shared out.
const LARGE: usize = 256 << 10;
/// An operand smaller than this gives the other workers nothing to take.
const LEAST_SHARED: usize = 32 << 10;
/// Below the top, parts are joined into chunks of up to so many bytes.
const CHUNK: usize = 16 << 10;
/// A member's mean part of a reduce-scatter is short if it has at most so many bytes, which is a cache line.
const SHORT_PART: usize = 64;

type PayloadSubtree<'a> = Subtree<'a, Payload>;

/// A node's contents. An error is every member's, and of several the lowest members' counts.
pub fn merge(plan: &Plan, group: &Group, block: &mut PayloadSubtree) -> Payload {
    if let Some(child) =
        block.header.has_failed.then(|| (0..).find(|&child| block.has_failed(child))).flatten()
    {
        return block.take_child(child);
    }
    let merged = try_merge(plan, group, block).unwrap_or_else(|error| {
        block.header.has_failed = true;
        Payload::Built(Arc::<crate::Error>::from(error))
    });
    block.header.is_heavy |= merged.is_heavy();
    merged
}

fn try_merge(plan: &Plan, group: &Group, block: &mut PayloadSubtree) -> Result<Payload> {
    Ok(match *plan {
        Plan::Reduce { ref op, .. } => reduce(op, block)?,
        Plan::ReduceScatter { op, .. } => {
            reduce_short_parts(op, block).map_or(Payload::Empty, Payload::Value)
        }
        Plan::Scan { op: Operator::BuiltIn(op), exclusive: false }
            if let Some(work) = scan_in_place(op, block) =>
        {
            share(work, block)
        }
        Plan::Scan { ref op, exclusive } => sweep(op, block.size() - usize::from(exclusive), block)?,
        Plan::Gather { ref assembly, .. } | Plan::Allgather(ref assembly) => match *assembly {
            Assembly::List => gather(0, true, block)?,
            Assembly::Join(axis) => gather(axis, false, block)?,
            _ if block.is_top() => assembly.apply(take_all(block, 0..block.size()).collect())?,
            _ => Payload::Empty,
        },
        Plan::AllToAll(Exchange { ref sources, join_axis: Some(0), .. }) if sources.len() == block.size() => {
            swap_parts(block).map_or(Payload::Empty, |work| share(work, block))
        }
        Plan::Split { boundary } if block.is_top() => {
            partition(&Vec::from_iter(take_all(block, 0..block.size())), group, boundary)
        }
        Plan::Bridge { leader } if block.is_top() => other_side(&block.take(leader), group),
        Plan::Inter(ref plan) if block.is_top() => cross(plan, block)?,
        Plan::Split { .. } | Plan::Bridge { .. } | Plan::Inter(_) => Payload::Empty,
        // Each member takes its own answer from the postings.
        Plan::Barrier
        | Plan::Broadcast { .. }
        | Plan::Scatter { .. }
        | Plan::AllToAll(_)
        | Plan::SparseExchange => Payload::Empty,
        Plan::Allocate { .. } | Plan::Free => {
            unreachable!("the members of a window in one process only share a registry")
        }
    })
}

/// A block's result lies in the cell of its last member.
fn reduce(op: &Operator, block: &mut PayloadSubtree) -> Result<Payload> {
    let (size, last) = (block.size(), block.members.end - 1);
    if let (&Operator::BuiltIn(op), true) = (op, block.get(last).value().ty().counted.is_empty()) {
        return reduce_plain(op, block);
    }
    check_children(op, block)?;
    if let (&Operator::BuiltIn(op), Some(array)) = (op, block.get(last).value().as_array())
        && (size > 1 && is_large(array, size))
        && OpKernel::new(op, array.element()).is_some()
    {
        if !block.is_top() {
            return Ok(Payload::Empty);
        }
        let operands = take_all(block, 0..size).filter_map(|operand| operand.into_value().into_array());
        let work = SharedWork::reduce(op, operands.collect())?;
        return Ok(share(work, block));
    }
    for Node { middle, end, .. } in nodes(block) {
        let (left, right) = (block.take(middle - 1).into_value(), block.take(end.min(size) - 1).into_value());
        block.replace(end.min(size) - 1, Payload::Value(op.apply(left, right)?));
    }
    Ok(if block.is_top() { block.take(last) } else { Payload::Empty })
}

/// As [`reduce`], for values without pointers, which can be read where they lie.
#[inline(always)]
fn reduce_plain(op: Op, block: &mut PayloadSubtree) -> Result<Payload> {
    let (Range { start, end }, width) = (block.members.clone(), block.width);
    let operand = |child: usize| block.get(end.min(start + (child + 1) * width) - 1).value().as_ref();
    let mut result = Value::zeroed(operand(0).ty());
    let operands = ((end - start).div_ceil(width), |child| operand(child).data());
    // SAFETY: the members agree on the type, and the result is apart from their operands.
    unsafe { reduce_runs(op, result.ty(), operands, result.as_mut().data(), 1)? };
    if block.is_top() {
        return Ok(Payload::Value(result));
    }
    block.replace(end - 1, Payload::Value(result));
    Ok(Payload::Empty)
}

/// The reduction of a block's whole arrays, where each member would otherwise visit all the others for a few bytes.
///
/// It leaves the postings as they are. If anything is wrong it gives nothing, and each member finds that out for its own part.
fn reduce_short_parts(op: Op, block: &mut PayloadSubtree) -> Option<Value> {
    let size = block.size();
    if size <= FAN {
        return None;
    }
    let operands: Vec<Payload> = match block.width {
        1 => block.members.clone().map(|member| block.get(member).clone()).collect(),
        _ => (0..block.children().len()).map(|child| block.take_child(child)).collect(),
    };
    let arrays = operands.iter().map(|operand| match operand {
        Payload::Value(value) => {
            value.as_array().filter(|array| array.is_flat() && array.byte_length() <= SHORT_PART * size)
        }
        _ => None,
    });
    let arrays: Vec<&Array> = arrays.collect::<Option<_>>()?;
    let length = arrays.iter().map(|array| array.len()).all_equal_value().ok()?;
    reduce_part(op, arrays.len(), |child| arrays[child], 0..length).ok()
}

/// An all-to-all of rows in place, as with `MPI_IN_PLACE`: each member's array becomes its result. That needs arrays that nothing else
/// holds and that are cut without gaps, and every two members to trade equally many rows.
fn swap_parts(block: &PayloadSubtree) -> Option<SharedWork> {
    let (size, first) = (block.size(), &block.get(block.members.start).parts().whole);
    if size > FAN || !is_large(first, size) {
        return None;
    }
    let (whole, part) =
        (|from| &block.get(from).parts().whole, |from, to| block.get(from).parts().slab(to, size));
    let is_fit = |from| {
        let end = (0..size).try_fold(0, |end, to| {
            let Slab { axis, start, length } = part(from, to);
            (axis == 0 && (start == end || length == 0) && length == part(to, from).length)
                .then_some(end + length)
        });
        end == Some(whole(from).len()) && whole(from).is_unique() && first.is_slab_like(0, whole(from))
    };
    (0..size).all(is_fit).then_some(())?;
    let swap = |(one, other)| Swap {
        places: [(one, part(one, other).start), (other, part(other, one).start)],
        length: part(one, other).length,
    };
    // SAFETY: an array's parts follow each other, and its member takes it back only when the work is done.
    unsafe {
        SharedWork::swap(
            (0..size).map(|member| whole(member).clone()).collect(),
            (0..size).tuple_combinations().map(swap),
        )
    }
}

/// A scan of a few large arrays that nothing else holds, in which each becomes its member's result. Two have only one step to share.
fn scan_in_place(op: Op, block: &PayloadSubtree) -> Option<SharedWork> {
    let size = Some(block.size()).filter(|size| (3..=FAN).contains(size))?;
    let first = block.get(0).value().as_array().filter(|first| is_large(first, size))?;
    let kernel = OpKernel::new(op, first.element())?;
    let own = |member| {
        block
            .get(member)
            .value()
            .as_array()
            .filter(|own| own.is_unique() && own.shape() == first.shape())
            .cloned()
    };
    // SAFETY: each was unshared, and its member takes it back only when the work is done.
    Some(unsafe { SharedWork::scan(kernel, (0..size).map(own).collect::<Option<_>>()?) })
}

/// Whether the work on one such array from each of so many members is worth sharing out.
fn is_large(array: &Array, members: usize) -> bool {
    array.byte_length() >= LEAST_SHARED.max(LARGE / members)
}

/// Makes a Fenwick tree of the first `count` operands: the cell of member r gets the reduction of the largest aligned block that
/// ends with r.
fn sweep(op: &Operator, count: usize, block: &mut PayloadSubtree) -> Result<Payload> {
    check_children(op, block)?;
    for Node { start, middle, end } in nodes(block) {
        if end - middle == middle - start && end <= count {
            let (left, right) = (block.get(middle - 1).value().clone(), block.take(end - 1).into_value());
            block.replace(end - 1, Payload::Value(op.apply(left, right)?));
        }
    }
    Ok(Payload::Empty)
}

/// The nodes of the fixed tree between a block and its children, as if its last child were full.
fn nodes(block: &PayloadSubtree) -> impl Iterator<Item = Node> + use<> {
    let (first, width) = (block.members.start, block.width);
    let scale = move |child| first + child * width;
    tree::nodes(block.children().len()).map(move |Node { start, middle, end }| Node {
        start: scale(start),
        middle: scale(middle),
        end: scale(end),
    })
}

fn check_children(op: &Operator, block: &PayloadSubtree) -> Result<()> {
    check_shapes(op, block.children().map(|child| (child.start, block.get(child.end - 1).value())))
}

/// Below the top a node holds its members' parts in chunks. `are_items` if each member gives one element of the whole.
fn gather(axis: usize, are_items: bool, block: &mut PayloadSubtree) -> Result<Payload> {
    let children = 0..block.children().len();
    if !are_items {
        // The first member of each child still has its part, for this check.
        let shape = |member| block.get(member).value().as_array().expect("only arrays are joined").shape();
        Shape::joined_by(block.children().map(|child| (child.start, shape(child.start))), axis, "rank")?;
    }
    let mut chunks: Vec<Array> = if block.width > 1 {
        children
            .flat_map(|child| block.take_child(child).into_pieces())
            .filter_map(|chunk| chunk.value.into_array())
            .collect()
    } else if are_items {
        let ty = descriptors::list(block.get(block.members.start).value().ty());
        vec![Array::collect(ty, children.map(|child| block.take_child(child).into_value()))?]
    } else {
        block.members.clone().filter_map(|member| block.get(member).value().as_array().cloned()).collect()
    };
    for child in block.children().skip(usize::from(!block.is_top())) {
        block.take(child.start);
    }
    let bytes: usize = chunks.iter().map(Array::byte_length).sum();
    if block.is_top() && bytes >= LARGE && chunks.len() > 1 {
        return Ok(share(SharedWork::join(chunks, axis)?, block));
    }
    if block.is_top() {
        return Ok(Payload::Value(Array::join(&chunks, axis, "rank")?.into()));
    }
    if bytes <= CHUNK {
        chunks = vec![Array::join(&chunks, axis, "rank")?];
    }
    Ok(Payload::Pieces(chunks.into_iter().map(|chunk| Value::from(chunk).into()).collect()))
}

fn share(work: SharedWork, block: &mut PayloadSubtree) -> Payload {
    block.header.is_shared = true;
    Payload::Built(Arc::new(work))
}

/// Leaves each member's answer in its cell.
fn cross(plan: &InterPlan, block: &mut PayloadSubtree) -> Result<Payload> {
    let unpack = |member| {
        let (claim, payload) = plan.unpack(block.take(member));
        block.replace(member, payload);
        claim
    };
    let root = plan.check(&Vec::from_iter((0..plan.size()).map(unpack)))?;
    let mut crossing = Vec::new();
    for transfer in plan.transfers(root) {
        let [side, _] = plan.sides_of(transfer.from);
        let payload = match &plan.collect {
            None => block.take(transfer.from),
            Some(Plan::Gather { assembly, .. }) => assembly.apply(take_all(block, side).collect())?,
            Some(Plan::Reduce { op, .. }) => {
                check_shapes(
                    op,
                    side.clone().map(|member| (member - side.start, block.get(member).value())),
                )?;
                let operands = take_all(block, side).map(Payload::into_value);
                Payload::Value(fold_tree(operands, |left, right| op.apply(left, right))?)
            }
            Some(_) => unreachable!("a side's data is gathered or reduced"),
        };
        crossing.push((transfer.to, payload));
    }
    take_all(block, 0..plan.size()).for_each(drop);
    for (leader, payload) in crossing {
        let [side, _] = plan.sides_of(leader);
        match plan.spread {
            None => _ = block.replace(leader, payload),
            Some(Plan::Scatter { .. }) => {
                let pieces = payload.into_pieces().into_iter().map(Payload::from);
                side.zip(pieces).for_each(|(member, piece)| _ = block.replace(member, piece));
            }
            Some(_) => side.for_each(|member| _ = block.replace(member, payload.clone())),
        }
    }
    Ok(Payload::Empty)
}

fn take_all(block: &mut PayloadSubtree, members: Range<usize>) -> impl ExactSizeIterator<Item = Payload> {
    members.map(|member| block.take(member))
}
