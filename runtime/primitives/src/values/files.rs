//! Reads and writes whole files. Another thread does that while the rank waits, so it is given values of its own.

use std::sync::Arc;

use spmd_abi::Primitive;
use spmd_comm::{Communicator, block};
use spmd_files::{LeftToWrite, StandardStream, Table, TableLayout, Triplets, npy};
use spmd_value::{Array, Result, Shape, Text};

use super::text::text_lines;
use crate::Fallible;
use crate::bind::ResultType;
use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    exists = |rank, path| at_path(rank, path, spmd_files::exists),
    list_dir = |rank, path| at_path(rank, path, spmd_files::list_dir),
    make_dir = |rank, path| at_path(rank, path, spmd_files::make_dir),
    remove_file = |rank, path| at_path(rank, path, spmd_files::remove_file),
    read_bytes = |rank, path| at_path(rank, path, spmd_files::read_bytes),
    read_text = |rank, path| at_path(rank, path, spmd_files::read_text),
    write_bytes,
    write_text,
    append_text,
    read_lines,
    read_matrix =
        |rank, path, skip, separator| read_laid_out(rank, path, skip, separator, spmd_files::read_matrix),
    read_numbers =
        |rank, path, skip, separator| read_laid_out(rank, path, skip, separator, spmd_files::read_numbers),
    read_table,
    column_numbers,
    column_texts,
    read_mtx,
    write_matrix,
    save_vtk,
    load,
    load_block,
    load_tile,
    save,
];

/// Prints what a write has left for one of the standard streams.
pub fn deliver(rank: &Rank, written: LeftToWrite) -> Fallible<()> {
    match written? {
        Some((StandardStream::Output, bytes)) => rank.print_bytes(&bytes),
        Some((StandardStream::Error, bytes)) => rank.process.output.eprint_bytes(&bytes),
        None => Ok(()),
    }
}

fn at_path<T: Send + 'static>(rank: &Rank, path: &Text, call: impl FnOnce(&str) -> T + Send + 'static) -> T {
    let path = path.clone();
    rank.access_files(move || call(path.as_str()))
}

fn write_bytes(rank: &Rank, path: &Text, bytes: Array) -> Fallible<()> {
    deliver(
        rank,
        at_path(rank, path, move |path| {
            spmd_files::write_bytes(path, bytes.as_bytes().expect("they are bytes"))
        }),
    )
}

fn write_text(rank: &Rank, path: &Text, text: &Text) -> Fallible<()> {
    let text = text.clone();
    deliver(rank, at_path(rank, path, move |path| spmd_files::write_bytes(path, text.as_str().as_bytes())))
}

fn append_text(rank: &Rank, path: &Text, text: &Text) -> Fallible<()> {
    let text = text.clone();
    deliver(rank, at_path(rank, path, move |path| spmd_files::append_text(path, text.as_str())))
}

fn read_lines(rank: &Rank, ty: ResultType, path: &Text, parts: i64, index: i64) -> Result<Array> {
    let select = move |length| block(length, parts as usize, index as usize);
    text_lines(ty, &at_path(rank, path, move |path| spmd_files::read_line_block(path, select))?)
}

fn read_laid_out<T: Send + 'static>(
    rank: &Rank,
    path: &Text,
    skip: Option<i64>,
    separator: Option<&Text>,
    read: fn(&str, TableLayout) -> T,
) -> T {
    let separator = separator.cloned();
    at_path(rank, path, move |path| {
        read(path, TableLayout { skip, separator: separator.as_ref().map(Text::as_str) })
    })
}

fn read_table(
    rank: &Rank,
    path: &Text,
    skip: Option<i64>,
    separator: Option<&Text>,
) -> Result<(Vec<Text>, Vec<Text>, Array, bool)> {
    let Table { names, columns, lines, points_may_group } =
        read_laid_out(rank, path, skip, separator, spmd_files::read_table)?;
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

fn read_mtx(rank: &Rank, path: &Text) -> Result<(i64, i64, Array, Array, Array)> {
    let Triplets { rows, columns, row, column, value } = at_path(rank, path, spmd_files::read_mtx)?;
    Ok((rows, columns, row, column, value))
}

fn write_matrix(rank: &Rank, path: &Text, matrix: Array) -> Fallible<()> {
    deliver(rank, at_path(rank, path, move |path| spmd_files::write_matrix(path, &matrix)))
}

fn save_vtk(rank: &Rank, path: &Text, array: Array, name: &Text) -> Fallible<()> {
    let name = name.clone();
    deliver(rank, at_path(rank, path, move |path| spmd_files::save_vtk(path, &array, name.as_str())))
}

fn load(rank: &Rank, ResultType(ty): ResultType, path: &Text, name: Option<&Text>) -> Result<Array> {
    let name = name.cloned();
    at_path(rank, path, move |path| npy::load(path, ty, name.as_ref().map(Text::as_str)))
}

fn load_block(
    rank: &Rank,
    ResultType(ty): ResultType,
    path: &Text,
    axis: i64,
    parts: i64,
    index: i64,
) -> Result<Array> {
    let select = move |whole: Shape| {
        let (axis, mut indexes) = (whole.axis(axis)?, Vec::from_iter(whole.iter().map(|&extent| 0..extent)));
        indexes[axis] = block(whole[axis], parts as usize, index as usize);
        Ok(indexes)
    };
    at_path(rank, path, move |path| npy::load_box(path, ty, select))
}

fn load_tile(rank: &Rank, ResultType(ty): ResultType, grid: &Communicator, path: &Text) -> Fallible<Array> {
    let (cart, member) = (Arc::clone(grid.cart()?), grid.rank());
    cart.check_axes(ty.as_array().map_or(0, |(_, dimensions)| dimensions))?;
    let select = move |whole: Shape| Ok(cart.tile(member, &whole).expect("it has enough axes"));
    Ok(at_path(rank, path, move |path| npy::load_box(path, ty, select))?)
}

fn save(rank: &Rank, path: &Text, array: Array) -> Fallible<()> {
    deliver(rank, at_path(rank, path, move |path| npy::save(path, &array)))
}
