//! Cuts arrays into pieces for the members, and joins the pieces that arrive.

use std::ops::Range;

use spmd_abi::{ErrorCode, Operation, View};
use spmd_value::{Array, Shape, Value};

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

    /// A slab is taken to have its share of the whole.
    pub(crate) fn data_size(&self) -> usize {
        let whole = spmd_value::data_size(self.value.as_ref());
        self.slab.map_or(whole, |slab| whole / self.array().shape()[slab.axis].max(1) * slab.length)
    }

    fn array(&self) -> &Array {
        self.value.as_array().expect("only arrays are cut and joined")
    }

    fn view(&self) -> View {
        let whole = self.array().shape();
        self.slab.map_or(whole.view(), |slab| whole.slab(slab.axis, slab.start, slab.length))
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
    /// Where each of `parts` parts lies in an extent.
    pub(crate) fn ranges(self, extent: usize, parts: usize) -> Result<Vec<Range<usize>>> {
        let Some(counts) = self.counts else {
            if self.displacements.is_some() {
                return fail(
                    ErrorCode::InvalidArgument,
                    "there are `displs` but no `counts`",
                    "give both, or neither",
                );
            }
            return Ok((0..parts).map(|part| block(extent, parts, part)).collect());
        };
        check_numbers("counts", counts, parts)?;
        let Some(displacements) = self.displacements else {
            let total: i128 = counts.iter().map(|&count| i128::from(count)).sum();
            if total != extent as i128 {
                let message = format!("the counts add up to {total}, but there are {extent} to share out");
                return fail(
                    ErrorCode::Shape,
                    message,
                    "`block(n, size, r).len` is a count for rank `r` that leaves no remainder",
                );
            }
            let next = |start: &mut usize, &count: &i64| {
                Some(std::mem::replace(start, *start + count as usize)..*start)
            };
            return Ok(counts.iter().scan(0, next).collect());
        };
        check_numbers("displs", displacements, parts)?;
        let range = |(rank, (&count, &start)): (usize, (&i64, &i64))| match start as usize + count as usize {
            _ if count == 0 => Ok(0..0),
            end if end <= extent => Ok(start as usize..end),
            end => {
                let message =
                    format!("the part for rank {rank} is {start}..{end}, but the extent is only {extent}");
                fail(
                    ErrorCode::Shape,
                    message,
                    "rank `r` gets `displs[r]..displs[r] + counts[r]`, and indexes start at 0",
                )
            }
        };
        counts.iter().zip(displacements).enumerate().map(range).collect()
    }

    /// `axis` has been checked.
    pub(crate) fn pieces(self, whole: Array, axis: usize, parts: usize) -> Result<Vec<Piece>> {
        let extent = whole.shape()[axis];
        let given = self.counts.or(self.displacements).map(|_| self.ranges(extent, parts)).transpose()?;
        let whole = Value::from(whole);
        let piece = |part: usize| {
            let range =
                given.as_ref().map_or_else(|| block(extent, parts, part), |given| given[part].clone());
            Piece { value: whole.clone(), slab: Some(Slab { axis, start: range.start, length: range.len() }) }
        };
        Ok((0..parts).map(piece).collect())
    }
}

/// The language's `block`.
pub fn block(extent: usize, parts: usize, part: usize) -> Range<usize> {
    // This is `extent * part / parts`, without a product that could overflow.
    let (each, over) = (extent / parts, extent % parts);
    let edge = |part: usize| {
        each * part + if over == 0 { 0 } else { (over as u128 * part as u128 / parts as u128) as usize }
    };
    edge(part)..edge(part + 1)
}

/// The items of a 1-D array, which `operation` needs one of for each of `count` ranks or neighbours.
pub(crate) fn one_for_each(
    items: Array,
    count: usize,
    operation: Operation,
    noun: &str,
) -> Result<impl Iterator<Item = Value> + use<>> {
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
    Ok(items.into_values())
}

/// One or more pieces of arrays of one type, joined along an axis that has been checked.
pub(super) fn join(pieces: &[Piece], axis: usize) -> Result<Array> {
    let rows = pieces.iter().map(|piece| {
        (
            piece.array(),
            piece.slab.map_or(0..piece.array().len(), |slab| slab.start..slab.start + slab.length),
        )
    });
    let are_rows = axis == 0 && pieces.iter().all(|piece| piece.slab.is_none_or(|slab| slab.axis == 0));
    if let Some(whole) = are_rows.then(|| Array::join_rows(rows)).flatten() {
        return Ok(whole?);
    }
    let first = pieces[0].array();
    let shape_of = |piece: &Piece| Shape::of_view(&piece.view(), first.shape().len());
    let shapes = pieces.iter().map(shape_of).collect::<spmd_value::Result<Vec<_>>>()?;
    let shape = Shape::joined(shapes.iter().copied(), axis, "the part from rank")?;
    // SAFETY: the pieces cover the whole, and copying into it reads no element that holds no pointer.
    let mut whole = unsafe { Array::uninitialised(first.ty(), shape)? };
    let mut start = 0;
    for (piece, part) in pieces.iter().zip(shapes) {
        whole.copy_part(&shape.slab(axis, start, part[axis]), piece.array(), &piece.view())?;
        start += part[axis];
    }
    Ok(whole)
}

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
