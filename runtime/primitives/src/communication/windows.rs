//! Windows, their epochs and regions, remote access and segments.

use spmd_abi::{Op, Primitive, View};
use spmd_comm::observer::{AccessKind, Event};
use spmd_comm::{Communicator, Epoch, Group, RegionName, Remote, Request, Result, Segment, Window};
use spmd_value::{Destination, Handle, Value, ValueRef, Written};

use super::in_general;
use crate::bind::ResultType;
use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    win_create = caller!(win_create(comm, initial, shared)),
    win_create_dynamic,
    win_free = caller!(win_free(window)),
    segment = caller!(segment(window, owner)),
    attach,
    detach,
    region_segment,
    whole_region,
    whole_part,
    lock,
    unlock,
    open_epoch,
    close_epoch,
    flush = caller!(flush(window, target)),
    put,
    remote_get,
    accumulate,
    get_accumulate,
    compare_and_swap,
    finished,
    view_shape,
    segment_extent,
    segment_access,
    segment_slice,
    segment_assign = segment_store,
    segment_fill = segment_store
];

/// The library's `Epoch`: its window, its kind, and the argument of the method that made it.
type EpochFields<'a> = (&'a Window, i64, i64, Option<&'a Group>);

/// `like` is an optional of the regions' type.
fn win_create_dynamic(rank: &Rank, comm: &Communicator, like: ValueRef) -> Result<Handle<Window>> {
    rank.communicate(|caller| caller.win_create_dynamic(comm, like.ty().payload().ty))
}

fn attach(rank: &Rank, window: &Window, initial: Value) -> Result<(i64, i64)> {
    let initial = initial.into_array().expect("a region is an array");
    let RegionName { owner, id } = rank.communicate(|caller| caller.attach(window, initial))?;
    Ok((owner, id))
}

fn detach(rank: &Rank, window: &Window, (owner, id): (i64, i64)) -> Result<()> {
    rank.communicate(|caller| caller.detach(window, RegionName { owner, id }))
}

fn region_segment(rank: &Rank, window: &Window, (owner, id): (i64, i64)) -> Result<Handle<Segment>> {
    rank.communicate(|caller| caller.region_segment(window, RegionName { owner, id }))
}

fn whole_region(rank: &Rank, window: &Window, (owner, id): (i64, i64)) -> Result<View> {
    rank.communicate(|caller| caller.whole_region(window, RegionName { owner, id }))
}

fn open_epoch(rank: &Rank, fields: EpochFields) -> Result<()> {
    rank.communicate(|caller| caller.open(fields.0, epoch(fields)))
}

fn close_epoch(rank: &Rank, fields: EpochFields) -> Result<()> {
    rank.communicate(|caller| caller.close(fields.0, epoch(fields)))
}

#[inline(always)]
fn lock(rank: &Rank, window: &Window, target: i64, is_shared: bool) -> Result<()> {
    match rank.quickly(
        #[inline(always)]
        |quick| quick.lock(window, target, is_shared),
    ) {
        Some(()) => Ok(()),
        None => {
            in_general(move || rank.communicate(|caller| caller.open(window, lock_epoch(target, is_shared))))
        }
    }
}

#[inline(always)]
fn unlock(rank: &Rank, window: &Window, target: i64, is_shared: bool) -> Result<()> {
    rank.quickly(
        #[inline(always)]
        |quick| quick.unlock(window),
    )
    .unwrap_or_else(|| {
        in_general(move || rank.communicate(|caller| caller.close(window, lock_epoch(target, is_shared))))
    })
}

#[inline(always)]
fn whole_part(rank: &Rank, out: Destination, window: &Window, target: i64) -> Result<Written> {
    match rank.quickly(
        #[inline(always)]
        |quick| quick.whole_part(window, target),
    ) {
        Some(view) => Ok(out.fill(view)?),
        None => {
            in_general(move || Ok(out.fill(rank.communicate(|caller| caller.whole_part(window, target))?)?))
        }
    }
}

#[inline(always)]
fn put(rank: &Rank, window: &Window, target: i64, region: i64, part: &View, value: ValueRef) -> Result<()> {
    match rank.quickly(
        #[inline(always)]
        |quick| quick.put(window, target, part, value),
    ) {
        Some(()) => Ok(()),
        None => in_general(move || {
            rank.communicate(|caller| caller.put(remote(window, target, region, part), value))
        }),
    }
}

#[inline(always)]
fn remote_get(
    rank: &Rank,
    out: Destination,
    window: &Window,
    target: i64,
    region: i64,
    part: &View,
) -> Result<Written> {
    match rank.quickly(
        #[inline(always)]
        |quick| quick.get(window, target, part, out),
    ) {
        Some(written) => Ok(written),
        None => in_general(move || {
            Ok(out.fill(
                rank.communicate(|caller| caller.get(remote(window, target, region, part), out.ty()))?,
            )?)
        }),
    }
}

#[inline(always)]
fn accumulate(
    rank: &Rank,
    window: &Window,
    target: i64,
    region: i64,
    part: &View,
    value: ValueRef,
    code: i64,
) -> Result<()> {
    let op = Op::from_code(code);
    match rank.quickly(
        #[inline(always)]
        |quick| quick.accumulate((window, target, part), value, op?, None),
    ) {
        Some(outcome) => outcome.map(drop),
        None => in_general(move || {
            rank.communicate(|caller| caller.accumulate(remote(window, target, region, part), value, op))
        }),
    }
}

#[inline(always)]
#[allow(clippy::too_many_arguments, reason = "a tuple would be read through its type, which is slower")]
fn get_accumulate(
    rank: &Rank,
    out: Destination,
    window: &Window,
    target: i64,
    region: i64,
    part: &View,
    value: ValueRef,
    code: i64,
) -> Result<Written> {
    let op = Op::from_code(code);
    match rank.quickly(
        #[inline(always)]
        |quick| quick.accumulate((window, target, part), value, op?, Some(out)),
    ) {
        Some(outcome) => Ok(outcome?.expect("the old value has the operand's type")),
        None => in_general(move || {
            Ok(out.fill(rank.communicate(|caller| {
                caller.get_accumulate(remote(window, target, region, part), value, op)
            })?)?)
        }),
    }
}

fn compare_and_swap(
    rank: &Rank,
    window: &Window,
    target: i64,
    region: i64,
    part: &View,
    expected: ValueRef,
    new: ValueRef,
) -> Result<Value> {
    rank.communicate(|caller| caller.compare_and_swap(remote(window, target, region, part), expected, new))
}

fn finished(rank: &Rank, value: Value) -> Result<Request> {
    rank.communicate(|caller| Ok(caller.finished(value)))
}

/// `like` is an optional of the array type that the view is of.
fn view_shape(view: View, like: ValueRef) -> Vec<i64> {
    view.extents[..like.ty().payload().ty.as_array().map_or(0, |(_, dimensions)| dimensions)].to_vec()
}

fn segment_extent(segment: &Handle<Segment>, axis: i64) -> Result<Option<usize>> {
    Ok(segment.shape()?.get(axis as usize).copied())
}

fn segment_access(rank: &Rank, segment: &Handle<Segment>, first: i64, last: i64, count: i64, writes: bool) {
    let stride = if last - first == count - 1 { 1 } else { (last - first) / (count - 1) };
    let elements = View { offset: first, extents: [count, 1, 1, 1], strides: [stride, 0, 0, 0] };
    announce(rank, segment, &elements, if writes { AccessKind::Store } else { AccessKind::Load });
}

fn segment_slice(
    rank: &Rank,
    ResultType(ty): ResultType,
    segment: &Handle<Segment>,
    part: View,
) -> Result<Value> {
    segment.with_cells(|cells| {
        announce(rank, segment, &part, AccessKind::Load);
        cells.read(&part, ty)
    })
}

fn segment_store(rank: &Rank, segment: &Handle<Segment>, part: View, value: ValueRef) -> Result<()> {
    segment.with_cells(|cells| {
        announce(rank, segment, &part, AccessKind::Store);
        cells.write(&part, value);
        Ok(())
    })
}

#[inline]
fn announce(rank: &Rank, segment: &Segment, elements: &View, kind: AccessKind) {
    rank.note(|| Event::Accessing { part: segment.part(), elements, kind });
}

/// `region` is negative unless the window is dynamic.
fn remote<'a>(window: &'a Window, target: i64, region: i64, part: &'a View) -> Remote<'a> {
    Remote { window, target, region: (region >= 0).then_some(region), part }
}

fn lock_epoch(target: i64, is_shared: bool) -> Epoch<'static> {
    if is_shared { Epoch::LockShared(target) } else { Epoch::Lock(target) }
}

#[inline]
fn epoch((_, kind, _, group): EpochFields<'_>) -> Epoch<'_> {
    match (kind, group) {
        (2, _) => Epoch::LockAll,
        (3, _) => Epoch::Fence,
        (4, Some(group)) => Epoch::Start(group),
        (5, Some(group)) => Epoch::Post(group),
        _ => unreachable!("the library makes no other epoch"),
    }
}
