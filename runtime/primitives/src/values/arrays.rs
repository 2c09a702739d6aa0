//! Makes, rearranges and sums up arrays.

use std::cmp::Ordering;

use spmd_abi::{ErrorCode, Primitive, Type, View};
use spmd_value::{Array, Error, Result, Shape, Value, ValueRef};

use crate::Fallible;
use crate::bind::ResultType;
use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    slice,
    assign_slice,
    fill_slice,
    matrix_product,
    view_product,
    make_room,
    trim,
    clear = Array::clear,
    sum_of_run,
    dot_of_runs,
    block_length,
    add_block,
    fill,
    is_unshared = |array: &mut Array| array.is_unique(),
    reshape,
    transpose,
    concat,
    matrix,
    extend = Array::extend,
    insert,
    move_to_end,
    sum = spmd_value::sum,
    dot = spmd_value::dot,
    exact_total,
    round_total,
    argmin,
    argmax,
    extremes_of_rows,
    sort,
    sort_by_keys,
];

type PaddedExtents = (i64, i64, i64, i64);

fn slice(ResultType(ty): ResultType, whole: &Array, part: View) -> Result<Array> {
    whole.slice(&part, ty)
}

fn assign_slice(whole: &mut Array, part: View, source: &Array) -> Result<()> {
    whole.assign(&part, source)
}

fn fill_slice(whole: &mut Array, part: View, element: ValueRef<'_>) -> Result<()> {
    whole.fill(&part, element)
}

fn matrix_product(rank: &Rank, left: &Array, right: &Array) -> Fallible<Array> {
    rank.stoppable(|go_on| rank.on_worker_stack(|| spmd_value::matrix_product(left, right, go_on)))
}

fn view_product(rank: &Rank, whole: &Array, part: View, vector: &Array) -> Fallible<Array> {
    rank.stoppable(|go_on| rank.on_worker_stack(|| spmd_value::view_product(whole, &part, vector, go_on)))
}

fn make_room(array: &mut Array, kept: i64, more: i64) -> Result<()> {
    // SAFETY: compiled code keeps only the elements that it has written.
    unsafe { array.make_room(kept as usize, more as usize) }
}

fn trim(array: &mut Array, kept: i64) -> Result<()> {
    array.trim(kept as usize)
}

fn sum_of_run(count: i64, array: &Array, offset: i64) -> Result<Value> {
    spmd_value::sum_of_run(count as usize, (array, offset as usize))
}

fn dot_of_runs(count: i64, left: &Array, first: i64, right: &Array, second: i64) -> Result<Value> {
    spmd_value::dot_of_runs(count as usize, (left, first as usize), (right, second as usize))
}

fn block_length(block: &Array, count: i64, start: i64) -> usize {
    spmd_value::block_length(count as usize, start as usize, block.element().size)
}

fn add_block(block: &mut Array, count: i64, start: i64) -> Result<Value> {
    spmd_value::add_block(block, count as usize, start as usize)
}

fn fill(ResultType(ty): ResultType, element: ValueRef<'_>, extents: PaddedExtents) -> Result<Array> {
    with_shape(ty, extents, |shape| Array::filled(ty, shape, element))
}

fn reshape(ResultType(ty): ResultType, array: Array, extents: PaddedExtents) -> Result<Array> {
    let shape = with_shape(ty, extents, Ok)?;
    if shape.count() != array.count() {
        let (old, new) = (array.count(), shape.count());
        let message = format!("cannot reshape {old} elements to {shape}, which holds {new}");
        return Err(Error::new(ErrorCode::Shape, message)
            .with_help("the new extents have to multiply to the number of elements"));
    }
    array.reshape(ty, shape)
}

fn transpose(array: &Array, axes: Option<&[i64]>) -> Result<Array> {
    let reversed = [3, 2, 1, 0];
    array.transpose(axes.unwrap_or(&reversed[reversed.len() - array.shape().len()..]))
}

fn concat(ResultType(ty): ResultType, arrays: Vec<&Array>, axis: i64) -> Result<Array> {
    let nothing = with_shape(ty, (0, 0, 0, 0), Ok)?;
    let axis = nothing.axis(axis)?;
    if arrays.is_empty() { Array::zeroed(ty, nothing) } else { Array::join(&arrays, axis, "array") }
}

fn matrix(ResultType(ty): ResultType, rows: Vec<&Array>) -> Result<Array> {
    let width = rows.first().map_or(0, |row| row.len());
    if let Some(uneven) = rows.iter().position(|row| row.len() != width) {
        let message = format!("row 0 has length {width}, but row {uneven} has length {}", rows[uneven].len());
        return Err(Error::new(ErrorCode::Shape, message).with_help("the rows of a matrix have one length"));
    }
    let shape = Shape::new(&[rows.len(), width])?;
    if rows.is_empty() { Array::zeroed(ty, shape) } else { Array::join(&rows, 0, "row")?.reshape(ty, shape) }
}

fn insert(array: &mut Array, index: i64, item: Value) -> Result<()> {
    let last = array.len();
    let index = position(index, last + 1, array, "insert at")?;
    array.push(item)?;
    array.shift(last, index)
}

/// The first half of `remove`, which then pops the item.
fn move_to_end(array: &mut Array, index: i64) -> Result<()> {
    array.shift(position(index, array.len(), array, "remove")?, array.len() - 1)
}

fn exact_total(ResultType(ty): ResultType, terms: &[f64]) -> Result<Array> {
    Array::from_slice(ty, &spmd_value::exact_total(terms))
}

fn round_total(total: &[i64]) -> f64 {
    spmd_value::round_total(total.try_into().expect("it is a sum of exact totals"))
}

fn argmin(array: &Array) -> Result<usize> {
    extreme(array, Ordering::Less)
}

fn argmax(array: &Array) -> Result<usize> {
    extreme(array, Ordering::Greater)
}

fn extremes_of_rows(ResultType(ty): ResultType, matrix: &Array, is_greatest: bool) -> Result<Array> {
    let side = if is_greatest { Ordering::Greater } else { Ordering::Less };
    if matrix.shape()[0] > 0 && matrix.shape()[1] == 0 {
        return Err(no_extreme(side));
    }
    spmd_value::extremes_of_rows(matrix, ty, side)
}

fn sort(rank: &Rank, array: &mut Array) -> Result<()> {
    rank.on_worker_stack(|| spmd_value::sort(array))
}

fn sort_by_keys(rank: &Rank, array: &mut Array, keys: &Array) -> Result<()> {
    rank.on_worker_stack(|| spmd_value::sort_by_keys(array, keys))
}

#[inline(always)]
fn with_shape<T>(ty: &Type, extents: PaddedExtents, then: impl FnOnce(Shape) -> Result<T>) -> Result<T> {
    let (_, dimensions) = ty.as_array().expect("the result is an array");
    Shape::with_ints(&<[i64; 4]>::from(extents)[..dimensions], then)
}

fn position(index: i64, end: usize, array: &Array, action: &str) -> Result<usize> {
    usize::try_from(index).ok().filter(|&index| index < end).ok_or_else(|| {
        Error::new(
            ErrorCode::Index,
            format!("cannot {action} index {index} of an array of length {}", array.len()),
        )
        .with_help("indexes count from 0, and never from the end")
    })
}

fn extreme(array: &Array, side: Ordering) -> Result<usize> {
    spmd_value::position_of_extreme(array, side).ok_or_else(|| no_extreme(side))
}

fn no_extreme(side: Ordering) -> Error {
    let adjective = if side.is_lt() { "least" } else { "greatest" };
    Error::new(ErrorCode::InvalidArgument, format!("an empty array has no {adjective} element"))
        .with_help("test `.len` first: a rank's block may be empty")
}
