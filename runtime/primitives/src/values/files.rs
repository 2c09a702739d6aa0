//! Reads and writes files. The formats' libraries may need more stack than a rank has.

use std::io;

use spmd_abi::{ErrorCode, Primitive};
use spmd_comm::Communicator;
use spmd_files::{Entries, StandardStream, Table, TableLayout, Written, npy};
use spmd_value::{Array, Error, Handle, Result, Shape, Text};

use super::ranges::block_bounds;
use crate::Fallible;
use crate::bind::ResultType;
use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    read_text,
    write_text,
    read_matrix,
    read_numbers,
    read_table,
    column_numbers,
    column_texts,
    read_mtx,
    write_matrix,
    save_vtk,
    load,
    load_block,
    save,
    grid_dims,
    begin_blocks,
    write_block,
    finish_blocks,
];

fn read_text(rank: &Rank, path: &str) -> Result<Text> {
    rank.on_worker_stack(|| spmd_files::read_text(path))
}

fn write_text(rank: &Rank, path: &str, text: &str) -> Fallible<()> {
    write(rank, || spmd_files::write_text(path, text))
}

fn read_matrix(rank: &Rank, path: &str, skip: Option<i64>, separator: Option<&str>) -> Result<Array> {
    rank.on_worker_stack(|| spmd_files::read_matrix(path, TableLayout { skip, separator }))
}

fn read_numbers(rank: &Rank, path: &str, skip: Option<i64>, separator: Option<&str>) -> Result<Array> {
    rank.on_worker_stack(|| spmd_files::read_numbers(path, TableLayout { skip, separator }))
}

fn read_table(
    rank: &Rank,
    path: &str,
    skip: Option<i64>,
    separator: Option<&str>,
) -> Result<(Vec<Text>, Vec<Text>, Array, bool)> {
    let Table { names, columns, lines, points_may_group } =
        rank.on_worker_stack(|| spmd_files::read_table(path, TableLayout { skip, separator }))?;
    Ok((names, columns, lines, points_may_group))
}

fn column_numbers(
    rank: &Rank,
    path: &str,
    column: &str,
    index: i64,
    lines: &[i64],
    points_may_group: bool,
) -> Result<Array> {
    rank.on_worker_stack(|| spmd_files::column_numbers(path, column, index as usize, lines, points_may_group))
}

fn column_texts(rank: &Rank, column: &str, rows: i64) -> Result<Array> {
    rank.on_worker_stack(|| spmd_files::column_texts(column, rows as usize))
}

fn read_mtx(rank: &Rank, path: &str) -> Result<(i64, i64, Array, Array, Array)> {
    let Entries { rows, columns, row, column, value } =
        rank.on_worker_stack(|| spmd_files::read_mtx(path))?;
    Ok((rows, columns, row, column, value))
}

fn save_vtk(rank: &Rank, path: &str, array: &Array, name: &str) -> Fallible<()> {
    write(rank, || spmd_files::save_vtk(path, array, name))
}

fn load(rank: &Rank, ResultType(ty): ResultType, path: &str, name: Option<&str>) -> Result<Array> {
    rank.on_worker_stack(|| npy::load(path, ty, name))
}

fn write_matrix(rank: &Rank, path: &str, matrix: &Array) -> Fallible<()> {
    write(rank, || spmd_files::write_matrix(path, matrix))
}

fn load_block(
    rank: &Rank,
    ResultType(ty): ResultType,
    path: &str,
    axis: i64,
    parts: i64,
    index: i64,
) -> Result<Array> {
    let select =
        |extent| block_bounds(extent as i64, parts, index).map(|(start, end)| start as usize..end as usize);
    rank.on_worker_stack(|| npy::load_block(path, ty, axis, select))
}

fn save(rank: &Rank, path: &str, array: &Array) -> Fallible<()> {
    write(rank, || npy::save(path, array))
}

/// Empty unless the communicator is a Cartesian grid.
fn grid_dims(comm: &Handle<Communicator>) -> Fallible<Vec<usize>> {
    Ok(if comm.is_cart() { comm.cart()?.dims.clone() } else { Vec::new() })
}

/// `own` is the caller's part, and `shapes` are everyone's, with as many dimensions.
fn begin_blocks(rank: &Rank, path: &str, own: &Array, shapes: Vec<&[i64]>, axis: i64) -> Result<String> {
    let shapes = shapes.into_iter().map(Shape::from_ints).collect::<Result<Vec<_>>>()?;
    let whole = Shape::joined(shapes, own.shape().axis(axis)?, "rank")?;
    rank.on_worker_stack(|| npy::begin_blocks(path, own.element(), whole))
}

fn write_block(rank: &Rank, path: &str, draft: &str, part: &Array, axis: i64, start: i64) -> Result<()> {
    let written = rank.on_worker_stack(|| npy::write_block(path, draft, part, axis as usize, start as usize));
    written.map_err(|refusal| match refusal {
        npy::NpyRefusal::Unseen => {
            let cause = io::Error::other("this rank does not see the folder that the first rank does");
            spmd_files::writing(path, cause).with_help("save to a file system that all nodes share")
        }
        npy::NpyRefusal::Element(first) => {
            let own = &part.element().name;
            let message = format!("this rank saves elements of type `{own}`, but the first saves `{first}`");
            Error::new(ErrorCode::CollectiveMismatch, message)
        }
        npy::NpyRefusal::Failure(error) => error,
    })
}

fn finish_blocks(rank: &Rank, path: &str, draft: &str) -> Result<()> {
    rank.on_worker_stack(|| npy::finish_blocks(path, draft))
}

pub fn write(rank: &Rank, write: impl FnOnce() -> Written) -> Fallible<()> {
    match rank.on_worker_stack(write)? {
        Some((StandardStream::Output, bytes)) => rank.print_bytes(&bytes),
        Some((StandardStream::Error, bytes)) => rank.process.output.eprint_bytes(&bytes),
        None => Ok(()),
    }
}
