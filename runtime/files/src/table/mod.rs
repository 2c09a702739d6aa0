//! Tables, read as people save them. A form that could mean two things is an error, never a guess.
//!
//! `records` makes cells of text out of any table. For a table of numbers, `separator` and `heading` find its form, and
//! `numbers` reads its rows. For one with a header and any cells, `dialect` and `columns` do. Each takes its own pass over
//! the file, which is never held in memory.

pub mod cells;
mod columns;
mod dialect;
mod doubts;
mod heading;
mod numbers;
mod records;
mod separator;

use std::io;

use spmd_abi::ErrorCode;
use spmd_value::{Array, Error, Result, Shape, descriptors, print_float};

pub use self::columns::{Table, column_numbers, column_texts, read_table};
use self::numbers::RowLengths;
use crate::replace::{LeftToWrite, replace};

/// What a program says about a file, where the file alone leaves it open.
#[derive(Clone, Copy, Default)]
pub struct TableLayout<'a> {
    /// How many leading lines to pass over.
    pub skip: Option<i64>,
    pub separator: Option<&'a str>,
}

/// A `float[,]`.
pub fn read_matrix(path: &str, layout: TableLayout) -> Result<Array> {
    let (numbers, width) = numbers::read(path, layout, RowLengths::Even)?;
    let shape = Shape::new(&[numbers.len() / width, width])?;
    numbers.reshape(descriptors::array(descriptors::float(), 2), shape)
}

/// A `float[]`, from rows of any length.
pub fn read_numbers(path: &str, layout: TableLayout) -> Result<Array> {
    Ok(numbers::read(path, layout, RowLengths::Ragged)?.0)
}

/// Writes a 2-D array of numbers, with digits that read back exactly.
pub fn write_matrix(path: &str, matrix: &Array) -> LeftToWrite {
    let separator = if crate::extension(path) == "csv" { ',' } else { ' ' };
    let width = matrix.shape()[1];
    replace(path, |file| {
        let mut cell = String::new();
        for (position, number) in matrix.iter().enumerate() {
            cell.clear();
            // A table is read as floats, so an `f32` needs all the digits of the float that it equals.
            let printed = match number.get::<f32>() {
                Some(narrow) => print_float(narrow.into(), &mut cell),
                None => spmd_value::print(number, Default::default(), &mut cell),
            };
            printed.map_err(io::Error::other)?;
            cell.push(if (position + 1) % width == 0 { '\n' } else { separator });
            file.write_all(cell.as_bytes())?;
        }
        Ok(())
    })
}

impl TableLayout<'_> {
    fn lines_to_skip(self) -> Result<usize> {
        let skip = self.skip.unwrap_or(0);
        let refusal = |_| Error::new(ErrorCode::InvalidArgument, format!("cannot skip {skip} lines"));
        usize::try_from(skip).map_err(refusal)
    }
}

#[cfg(test)]
mod tests;
