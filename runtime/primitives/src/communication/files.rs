//! MPI-IO, and the `.npy` files that the members of a communicator write together.

use spmd_abi::{Operation, Primitive};
use spmd_comm::{Communicator, File, Result};
use spmd_files::npy;
use spmd_files::shared::Selection;
use spmd_value::{Array, Handle, Shape, ValueRef};

use crate::bind::ResultType;
use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    file_open,
    file_close = caller!(file_close(file)),
    file_sync = caller!(file_sync(file)),
    file_len = caller!(file_len(file)),
    file_set_len = caller!(file_set_len(file, length)),
    file_set_view = caller!(file_set_view(file, pieces, period, start)),
    file_position = caller!(file_position(file)),
    file_seek = caller!(file_seek(file, position)),
    file_position_shared = caller!(file_position_shared(file)),
    file_seek_shared = caller!(file_seek_shared(file, position)),
    file_read,
    file_write,
    grid_dims,
    joined_shape,
    arrange_tiles,
    save_box,
];

/// `like` is an optional of the element.
fn file_open(
    rank: &Rank,
    comm: &Communicator,
    path: &str,
    mode: &str,
    skip: i64,
    like: ValueRef,
) -> Result<Handle<File>> {
    rank.communicate(|caller| caller.file_open(comm, path, mode, skip, like.ty().payload().ty))
}

fn file_read(
    rank: &Rank,
    ResultType(ty): ResultType,
    file: &File,
    method: &str,
    position: Option<i64>,
    count: i64,
) -> Result<Array> {
    rank.communicate(|caller| caller.file_read(file, operation(method), position, count, ty))
}

fn file_write(rank: &Rank, file: &File, method: &str, position: Option<i64>, values: Array) -> Result<()> {
    rank.communicate(|caller| caller.file_write(file, operation(method), position, values))
}

/// Empty unless the communicator is a Cartesian grid.
fn grid_dims(comm: &Communicator) -> Result<Vec<usize>> {
    Ok(if comm.is_cart() { comm.cart()?.dims.clone() } else { Vec::new() })
}

/// The members' `shapes` have equally many dimensions.
fn joined_shape(shapes: Vec<&[i64]>, axis: i64) -> Result<Vec<usize>> {
    let shapes = read_shapes(shapes)?;
    let axis = shapes[0].axis(axis)?;
    Ok(Shape::joined(shapes, axis, "rank")?.to_vec())
}

/// For each member, the shape of the whole and the first indexes of its tile.
fn arrange_tiles(grid: &Communicator, shapes: Vec<&[i64]>) -> Result<Vec<(Vec<usize>, Vec<usize>)>> {
    let (whole, tiles) = grid.cart()?.arrange(&read_shapes(shapes)?)?;
    Ok(tiles
        .iter()
        .map(|tile| (whole.to_vec(), tile.iter().map(|indexes| indexes.start).collect()))
        .collect())
}

/// Each member's `part` lies at its `corner` inside the `whole`.
fn save_box(
    rank: &Rank,
    comm: &Communicator,
    path: &str,
    part: Array,
    whole: &[i64],
    corner: &[i64],
) -> Result<()> {
    let (whole, extents) = (Shape::from_ints(whole)?, part.shape());
    let range = |(&start, &extent): (&i64, &usize)| start as usize..start as usize + extent;
    let indexes = Vec::from_iter(corner.iter().zip(extents.iter()).map(range));
    let header = npy::header(part.element(), whole);
    let selection = Selection::of_box(header.len() as u64, whole, &indexes, part.element().size);
    rank.communicate(|caller| caller.write_new_file(comm, path, header, selection, part))
}

fn read_shapes(shapes: Vec<&[i64]>) -> spmd_value::Result<Vec<Shape>> {
    shapes.into_iter().map(Shape::from_ints).collect()
}

fn operation(method: &str) -> Operation {
    method.parse().expect("the library's name is in the table")
}
