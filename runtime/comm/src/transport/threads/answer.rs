//! The way out of a [round](super::round): each member takes its own answer, and the last to leave releases the rest.

use std::ops::Range;
use std::sync::Arc;
use std::thread;

use spmd_value::{Array, SharedWork, Value, reduce_part};

use super::round::Postings;
use crate::collective::{check_shapes, join};
use crate::transport::{Exchange, Payload, Plan};
use crate::{Error, Operator, Result};

type PostedPayloads<'a> = Postings<'a, Payload>;

/// The members agree.
#[inline]
pub fn answer_and_leave(plan: &Plan, cells: PostedPayloads) -> Result<Payload> {
    let answer = answer(plan, &cells);
    if cells.header.is_heavy {
        cells.leave(|cells, width, members| release(plan, cells, width, members));
    }
    answer
}

fn answer(plan: &Plan, cells: &PostedPayloads) -> Result<Payload> {
    if cells.header.has_failed {
        return Err(Box::new(Error::clone(&cells.get(cells.top()).clone().built())));
    }
    let (member, size) = (cells.member(), cells.size());
    Ok(Payload::Value(match *plan {
        Plan::Barrier | Plan::SparseExchange | Plan::Allocate { .. } | Plan::Free => {
            return Ok(Payload::Empty);
        }
        Plan::Broadcast { root, .. } => cells.get(root).value().clone(),
        // SAFETY: each part has one reader.
        Plan::Scatter { root } => unsafe { cells.get(root).parts().take(member, size)? },
        _ if is_in_place(plan, cells) => {
            share_work(cells)?;
            // SAFETY: the work was in place, and nobody else reads this member's.
            match unsafe { cells.take(member) } {
                Payload::Parts(parts) => parts.whole.into(),
                scanned => scanned.into_value(),
            }
        }
        Plan::AllToAll(ref exchange) => pull(exchange, cells)?.into(),
        Plan::ReduceScatter { ref part, .. } if is_reduced(cells) => {
            let whole = array(cells, cells.top());
            whole.run(whole.ty(), part.start, part.len())?.into()
        }
        Plan::ReduceScatter { op, ref part, .. } => {
            check_shapes(
                &Operator::BuiltIn(op),
                (0..size).map(|member| (member, cells.get(member).value())),
            )?;
            reduce_part(op, size, |member| array(cells, member), part.clone())?
        }
        Plan::Scan { ref op, exclusive } => return prefix(op, member + usize::from(!exclusive), cells),
        Plan::Reduce { root, .. } => return merged(root, cells),
        Plan::Gather { root, .. } => return merged(Some(root), cells),
        Plan::Allgather(_) | Plan::Split { .. } | Plan::Bridge { .. } => return merged(None, cells),
        // SAFETY: the top has left each member an answer of its own.
        Plan::Inter(_) => return Ok(unsafe { cells.take(member) }),
    }))
}

/// What the top holds, for the root or for everyone.
#[inline(always)]
fn merged(root: Option<usize>, cells: &PostedPayloads) -> Result<Payload> {
    let (top, is_wanted) = (cells.top(), root.is_none_or(|root| root == cells.member()));
    if cells.header.is_shared {
        let work = share_work(cells)?;
        return Ok(if is_wanted {
            Payload::Value(work.result(root.is_some())?.into())
        } else {
            Payload::Empty
        });
    }
    Ok(match root {
        None if let Payload::Value(value) = cells.get(top) => Payload::Value(value.clone()),
        None => cells.get(top).clone(),
        // SAFETY: only the root reads it.
        Some(_) if is_wanted => unsafe { cells.take(top) },
        Some(_) => Payload::Empty,
    })
}

/// Helps with the work that the top holds, until that is done.
#[inline(never)]
fn share_work(cells: &PostedPayloads) -> Result<Arc<SharedWork>> {
    let work = cells.get(cells.top()).clone().built::<SharedWork>();
    work.do_share(cells.member(), cells.size());
    work.do_rest();
    // Those who hold the last pieces are running, and do not wait.
    while !work.is_done() {
        thread::yield_now();
    }
    work.check()?;
    Ok(work)
}

/// The reduction of the first `count` operands, from their Fenwick tree. The aligned blocks of a prefix, folded from the right, are its fixed tree.
fn prefix(op: &Operator, count: usize, cells: &PostedPayloads) -> Result<Payload> {
    let ends =
        std::iter::successors(Some(count), |end| Some(end & end.checked_sub(1)?)).take_while(|&end| end > 0);
    let mut blocks = ends.map(|end| cells.get(end - 1).value().clone());
    let Some(last) = blocks.next() else { return Ok(Payload::Empty) };
    blocks.try_fold(last, |right, left| op.apply(left, right)).map(Payload::Value)
}

/// This member's part of each source's array.
fn pull(exchange: &Exchange, cells: &PostedPayloads) -> Result<Array> {
    let Exchange { ref sources, rank, size, join_axis } = *exchange;
    let all = sources.clone().map(|source| cells.get(source).parts());
    match join_axis {
        Some(axis) => join(all.map(|parts| (&parts.whole, Some(parts.slab(rank, size)))), axis),
        None => {
            // SAFETY: each item has one reader.
            let items = all.map(|parts| unsafe { parts.whole.take_element(rank) });
            Ok(Array::collect::<Value>(cells.get(sources.start).parts().whole.ty(), items)?)
        }
    }
}

/// Drops what nobody will read again, now that all these members have left. Each child of their node has `width` of them.
fn release(plan: &Plan, cells: &PostedPayloads, width: usize, members: Range<usize>) {
    // SAFETY: all who read the places below have left.
    let clear = |place: usize| drop(unsafe { cells.take(place) });
    let is_top = members.len() == cells.size();
    if is_top && (cells.header.has_failed || is_in_place(plan, cells)) {
        return members.chain([cells.top()]).for_each(clear);
    }
    match *plan {
        Plan::Scan { .. } => {
            // The result of a whole block is also read by the members after it.
            let ends = members.clone().step_by(width).map(|first| members.end.min(first + width));
            ends.filter(|&end| is_top || end < members.end).for_each(|end| clear(end - 1));
        }
        // Nobody has read the postings.
        Plan::ReduceScatter { .. } if is_reduced(cells) => {
            let postings = if width == 1 { members } else { 0..0 };
            postings.chain(is_top.then(|| cells.top())).for_each(clear);
        }
        _ if !is_top => {}
        Plan::Broadcast { root, .. } | Plan::Scatter { root } => clear(root),
        Plan::AllToAll(_) | Plan::ReduceScatter { .. } => members.for_each(clear),
        _ => clear(cells.top()),
    }
}

/// Whether the top holds work that turns each member's posting into its answer.
fn is_in_place(plan: &Plan, cells: &PostedPayloads) -> bool {
    cells.header.is_shared && matches!(plan, Plan::AllToAll(_) | Plan::Scan { .. })
}

/// Whether the whole arrays of a reduce-scatter have been reduced on the way up.
fn is_reduced(cells: &PostedPayloads) -> bool {
    matches!(cells.get(cells.top()), Payload::Value(_))
}

#[inline]
fn array<'a>(cells: &'a PostedPayloads, place: usize) -> &'a Array {
    cells.get(place).value().as_array().expect("the plan is for arrays")
}
