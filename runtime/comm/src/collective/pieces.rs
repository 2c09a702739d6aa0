//! Cuts arrays into pieces for the members, and joins the pieces that arrive.

use std::ops::Range;

use spmd_abi::{ErrorCode, Operation};
use spmd_value::{Array, Shape, Value, descriptors};

use crate::Result;
use crate::error::fail;
use crate::transport::Payload;

/// A value, or a slab of an array that is cut out only where it arrives. Between fibers it is thus copied
/// once, straight into its place, and by all receivers in parallel.
#[derive(Clone)]
pub struct Piece {
    pub value: Value,
    pub slab: Option<Slab>,
}

/// Consecutive indexes along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slab {
    pub axis: usize,
    pub start: usize,
    pub length: usize,
}

/// An array with a part for each of some members, who cut them out for themselves.
#[derive(Clone)]
pub struct Parts {
    pub whole: Array,
    cut: Cut,
}

#[derive(Clone)]
enum Cut {
    /// One element each.
    Items,
    Blocks {
        axis: u8,
    },
    /// Only the parts that are not empty, by ascending member.
    Listed {
        axis: u8,
        parts: Box<[(usize, Range<usize>)]>,
    },
}

/// One member's side of an all-to-all.
#[derive(Clone)]
pub struct Exchange {
    /// The members of the team that it gets parts from, and gives parts to.
    pub sources: Range<usize>,
    /// Which part of each it gets, of how many.
    pub rank: usize,
    pub size: usize,
    /// Without one, the parts are items.
    pub join_axis: Option<usize>,
}

/// How a program asks for an axis to be cut. Without counts the parts are blocks.
#[derive(Clone, Copy, Default)]
pub struct Cuts<'a> {
    pub counts: Option<&'a [i64]>,
    pub displacements: Option<&'a [i64]>,
}

impl Piece {
    pub fn into_value(self) -> Result<Value> {
        let Some(Slab { axis, start, length }) = self.slab else { return Ok(self.value) };
        Ok(self.array().cut(axis, start, length)?.into())
    }

    pub fn data_size(&self) -> usize {
        let whole = || spmd_value::data_size(self.value.as_ref());
        self.slab.map_or_else(whole, |slab| slab_size(self.array(), slab.axis, slab.length))
    }

    fn array(&self) -> &Array {
        self.value.as_array().expect("only arrays are cut and joined")
    }
}

impl Parts {
    /// An item for each of `count` ranks.
    #[inline]
    pub(crate) fn items(whole: Array, count: usize, operation: Operation) -> Result<Parts> {
        check_one_for_each(&whole, count, operation, "rank")?;
        Ok(Parts { whole, cut: Cut::Items })
    }

    /// The part of one member of so many, which is not an item.
    #[inline]
    pub(crate) fn slab(&self, member: usize, members: usize) -> Slab {
        let (axis, range) = match self.cut {
            Cut::Items => unreachable!("an item is no slab"),
            Cut::Blocks { axis } => (axis, block(self.whole.shape()[usize::from(axis)], members, member)),
            Cut::Listed { axis, ref parts } if parts.len() == members => (axis, parts[member].1.clone()),
            Cut::Listed { axis, ref parts } => {
                let found = parts.binary_search_by_key(&member, |&(owner, _)| owner);
                (axis, found.map_or(0..0, |position| parts[position].1.clone()))
            }
        };
        Slab { axis: axis.into(), start: range.start, length: range.len() }
    }

    /// # Safety
    /// Nobody else uses this member's part, now or later.
    #[inline]
    pub(crate) unsafe fn take(&self, member: usize, members: usize) -> Result<Value> {
        if let Cut::Items = self.cut {
            // SAFETY: the caller's promise.
            return Ok(unsafe { self.whole.take_element(member) });
        }
        let Slab { axis, start, length } = self.slab(member, members);
        Ok(self.whole.cut(axis, start, length)?.into())
    }

    pub(crate) fn into_pieces(self, members: usize) -> Vec<Piece> {
        if let Cut::Items = self.cut {
            return self.whole.into_values().map(Piece::from).collect();
        }
        let piece =
            |member| Piece { value: self.whole.clone().into(), slab: Some(self.slab(member, members)) };
        (0..members).map(piece).collect()
    }

    /// That of each piece.
    pub(crate) fn data_sizes(&self, members: usize) -> Vec<usize> {
        if let Cut::Items = self.cut {
            return self.whole.iter().map(spmd_value::data_size).collect();
        }
        let row = slab_size(&self.whole, self.slab(0, members).axis, 1);
        (0..members).map(|member| row * self.slab(member, members).length).collect()
    }

    /// That of all its pieces.
    pub(crate) fn data_size(&self, members: usize) -> usize {
        match self.cut {
            Cut::Items => self.whole.iter().map(spmd_value::data_size).sum(),
            _ => {
                let lengths = (0..members).map(|member| self.slab(member, members).length).sum();
                slab_size(&self.whole, self.slab(0, members).axis, lengths)
            }
        }
    }
}

impl Exchange {
    /// A piece for each of the team's `members`. Those on this side of an inter-communicator get `()`.
    pub fn deal(&self, parts: Payload, members: usize) -> Vec<Piece> {
        let mut pieces = parts.cut(self.sources.len());
        pieces.resize_with(members, || Value::unit().into());
        pieces.rotate_right(self.sources.start);
        pieces
    }

    /// The result, from the piece of each member of the team.
    pub fn put_together(&self, mut pieces: Vec<Piece>) -> Result<Value> {
        let Some(axis) = self.join_axis else {
            let items =
                pieces.drain(self.sources.clone()).map(Piece::into_value).collect::<Result<Vec<_>>>()?;
            return Ok(Array::collect(descriptors::list(items[0].ty()), items)?.into());
        };
        Ok(join(pieces[self.sources.clone()].iter().map(|piece| (piece.array(), piece.slab)), axis)?.into())
    }
}

impl From<Value> for Piece {
    fn from(value: Value) -> Piece {
        Piece { value, slab: None }
    }
}

impl From<Piece> for Payload {
    fn from(piece: Piece) -> Payload {
        if piece.slab.is_none() { Payload::Value(piece.value) } else { Payload::Pieces(vec![piece]) }
    }
}

impl Cuts<'_> {
    #[inline]
    pub(crate) fn check(self, extent: usize, members: usize) -> Result<()> {
        match (self.counts, self.displacements) {
            (None, None) => Ok(()),
            (None, Some(_)) => fail(
                ErrorCode::InvalidArgument,
                "there are `displs` but no `counts`",
                "give both, or neither",
            ),
            (Some(counts), None) => check_counts(counts, extent, members),
            (Some(counts), Some(displacements)) => {
                check_displacements(counts, displacements, extent, members)
            }
        }
    }

    /// Cuts along an axis that has been checked.
    #[inline]
    pub(crate) fn apply(self, whole: Array, axis: usize, members: usize) -> Result<Parts> {
        let (extent, axis) = (whole.shape()[axis], axis as u8);
        self.check(extent, members)?;
        let Some(counts) = self.counts else { return Ok(Parts { whole, cut: Cut::Blocks { axis } }) };
        let (mut parts, mut end) = (Vec::with_capacity(counts.iter().filter(|&&count| count > 0).count()), 0);
        for (member, &count) in counts.iter().enumerate().filter(|&(_, &count)| count > 0) {
            let start = self.displacements.map_or(end, |displacements| displacements[member] as usize);
            end = start + count as usize;
            parts.push((member, start..end));
        }
        Ok(Parts { whole, cut: Cut::Listed { axis, parts: parts.into() } })
    }
}

/// Checks that there is a count for each member, and that they add up to the extent.
#[inline]
pub(super) fn check_counts(counts: &[i64], extent: usize, members: usize) -> Result<()> {
    check_numbers("counts", counts, members)?;
    let total: i128 = counts.iter().map(|&count| i128::from(count)).sum();
    if total == extent as i128 {
        return Ok(());
    }
    fail(
        ErrorCode::Shape,
        format!("the counts add up to {total}, but there are {extent} to share out"),
        "`block(n, size, r).len` is a count for rank `r` that leaves no remainder",
    )
}

fn check_displacements(counts: &[i64], displacements: &[i64], extent: usize, members: usize) -> Result<()> {
    check_numbers("counts", counts, members)?;
    check_numbers("displs", displacements, members)?;
    for (rank, (&count, &start)) in counts.iter().zip(displacements).enumerate() {
        let end = start as usize + count as usize;
        if count > 0 && end > extent {
            return fail(
                ErrorCode::Shape,
                format!("the part for rank {rank} is {start}..{end}, but the extent is only {extent}"),
                "rank `r` gets `displs[r]..displs[r] + counts[r]`, and indexes start at 0",
            );
        }
    }
    Ok(())
}

/// The language's `block`.
#[inline]
pub fn block(extent: usize, parts: usize, part: usize) -> Range<usize> {
    // This is `extent * part / parts`, without a product that could overflow.
    let (each, over) = (extent / parts, extent % parts);
    let edge = |part: usize| {
        each * part + if over == 0 { 0 } else { (over as u128 * part as u128 / parts as u128) as usize }
    };
    edge(part)..edge(part + 1)
}

/// `operation` needs an item for each of `count` ranks or neighbours.
#[inline]
pub(crate) fn check_one_for_each(
    items: &Array,
    count: usize,
    operation: Operation,
    noun: &str,
) -> Result<()> {
    if items.len() != count {
        let message = format!(
            "`{operation}` needs one item for each {noun}, which makes {count}, but got {}",
            items.len()
        );
        let help = if noun == "rank" {
            format!("`{operation}v` cuts an array of any length")
        } else {
            "a grid has two slots for each dimension, even at an open edge; a graph has one for each edge"
                .into()
        };
        return fail(ErrorCode::Shape, message, help);
    }
    Ok(())
}

/// One or more arrays of one type, or slabs of them, joined along an axis that has been checked.
#[inline]
pub fn join<'a>(
    parts: impl Iterator<Item = (&'a Array, Option<Slab>)> + Clone,
    axis: usize,
) -> Result<Array> {
    let (first, _) = parts.clone().next().expect("there is something to join");
    let rows = parts.clone().map(|(array, slab)| {
        (array, slab.map_or(0..array.len(), |slab| slab.start..slab.start + slab.length))
    });
    let are_rows = axis == 0
        && (first.shape().len() == 1
            || parts.clone().all(|(_, slab)| slab.is_none_or(|slab| slab.axis == 0)));
    if let Some(whole) = are_rows.then(|| Array::join_rows(rows)).flatten() {
        return Ok(whole?);
    }
    let view = |(array, slab): (&'a Array, Option<Slab>)| {
        (
            array,
            slab.map_or(array.shape().view(), |slab| array.shape().slab(slab.axis, slab.start, slab.length)),
        )
    };
    let shapes = parts.clone().map(|part| Shape::of_view(&view(part).1, first.shape().len()));
    let shapes = shapes.collect::<spmd_value::Result<Vec<_>>>()?;
    let shape = Shape::joined(shapes.iter().copied(), axis, "the part from rank")?;
    // SAFETY: the parts cover the whole, and copying into it reads no element that holds no pointer.
    let mut whole = unsafe { Array::uninitialised(first.ty(), shape)? };
    let mut start = 0;
    for ((array, from), part) in parts.map(view).zip(shapes) {
        whole.copy_part(&shape.slab(axis, start, part[axis]), array, &from)?;
        start += part[axis];
    }
    Ok(whole)
}

/// A slab is taken to have its share of the whole.
fn slab_size(whole: &Array, axis: usize, length: usize) -> usize {
    spmd_value::data_size(whole.as_value()) / whole.shape()[axis].max(1) * length
}

#[inline]
fn check_numbers(name: &str, numbers: &[i64], parts: usize) -> Result<()> {
    if numbers.len() != parts {
        let message = format!(
            "`{name}` needs one number for each rank, which makes {parts}, but has {}",
            numbers.len()
        );
        return fail(
            ErrorCode::Shape,
            message,
            "give one for every rank, the root included; a count may be 0",
        );
    }
    match numbers.iter().position(|&number| number < 0) {
        Some(at) => fail(
            ErrorCode::InvalidArgument,
            format!("`{name}[{at}]` is {}, which is negative", numbers[at]),
            "a rank that is to get nothing has the count 0",
        ),
        None => Ok(()),
    }
}
