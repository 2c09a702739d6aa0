//! Windows, their epochs, remote access and segments.

use spmd_abi::{Primitive, View};
use spmd_comm::observer::{AccessKind, Event};
use spmd_comm::{Epoch, Group, Remote, Request, Result, Segment, Window};
use spmd_value::{Handle, Value, ValueRef};

use super::operator;
use crate::bind::ResultType;
use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    win_create = caller!(win_create(comm, initial, shared)),
    win_free = caller!(win_free(window)),
    segment = caller!(segment(window, owner)),
    whole_part = caller!(whole_part(window, target)),
    open_epoch,
    close_epoch,
    flush = caller!(flush(window, target)),
    put,
    remote_get,
    accumulate,
    get_accumulate,
    compare_and_swap,
    finished = Request::ready,
    view_shape,
    segment_extent,
    segment_access,
    segment_slice,
    segment_assign = segment_store,
    segment_fill = segment_store
];

/// The library's `Remote<V>`.
type RemoteFields<'a> = (&'a Window, i64, View);

/// The library's `Epoch`: its window, the name of the method that made it, and that method's argument.
type EpochFields<'a> = (&'a Window, &'a str, i64, Option<&'a Group>);

fn open_epoch(rank: &Rank, fields: EpochFields) -> Result<()> {
    rank.communicate(|caller| caller.open(fields.0, epoch(fields)))
}

fn close_epoch(rank: &Rank, fields: EpochFields) -> Result<()> {
    rank.communicate(|caller| caller.close(fields.0, epoch(fields)))
}

fn put(rank: &Rank, fields: RemoteFields, value: ValueRef) -> Result<()> {
    rank.communicate(|caller| caller.put(remote(&fields), value))
}

fn remote_get(rank: &Rank, ResultType(ty): ResultType, fields: RemoteFields) -> Result<Value> {
    rank.communicate(|caller| caller.get(remote(&fields), ty))
}

fn accumulate(rank: &Rank, fields: RemoteFields, value: ValueRef, code: i64) -> Result<()> {
    rank.communicate(|caller| caller.accumulate(remote(&fields), value, operator(code)))
}

fn get_accumulate(rank: &Rank, fields: RemoteFields, value: ValueRef, code: i64) -> Result<Value> {
    rank.communicate(|caller| caller.get_accumulate(remote(&fields), value, operator(code)))
}

fn compare_and_swap(rank: &Rank, fields: RemoteFields, expected: ValueRef, new: ValueRef) -> Result<Value> {
    rank.communicate(|caller| caller.compare_and_swap(remote(&fields), expected, new))
}

/// `like` is an optional of the array type that the view is of.
fn view_shape(view: View, like: ValueRef) -> Vec<i64> {
    view.extents[..like.field(0).ty().as_array().map_or(0, |(_, dimensions)| dimensions)].to_vec()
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

#[inline]
fn remote<'a>((window, target, part): &'a RemoteFields) -> Remote<'a> {
    Remote { window, target: *target, part }
}

#[inline]
fn epoch((_, method, target, group): EpochFields<'_>) -> Epoch<'_> {
    match (method, group) {
        ("fence", _) => Epoch::Fence,
        ("lock", _) => Epoch::Lock(target),
        ("lock_shared", _) => Epoch::LockShared(target),
        ("start", Some(group)) => Epoch::Start(group),
        ("post", Some(group)) => Epoch::Post(group),
        ("lock_all", _) => Epoch::LockAll,
        _ => unreachable!("the library makes no other epoch"),
    }
}
