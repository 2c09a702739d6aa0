//! Reads a table with a header and any cells into columns of text, and such a column into numbers.

use spmd_value::{Array, Error, Result, Shape, Text, descriptors, quote_text, reserve};

use super::dialect::{Dialect, is_marked, without_comment};
use super::doubts::{CellPlace, Marks};
use super::records::{Record, Records};
use super::separator::Separator;
use super::{TableLayout, cells};
use crate::failure::unreadable;
use crate::source::Source;

pub struct Table {
    pub names: Vec<Text>,
    /// The cells of each column, with a NUL after each. That takes no more memory than the file.
    pub columns: Vec<Text>,
    /// An `int[]` of the line on which each row starts.
    pub lines: Array,
    /// Whether the file could be from where points group thousands.
    pub points_may_group: bool,
}

pub fn read_table(path: &str, layout: TableLayout) -> Result<Table> {
    let given = layout.separator.map(Separator::parse).transpose()?;
    let mut source = Source::open(path, layout.lines_to_skip()?)?;
    let given = given.or(Separator::declared(&mut source)?);
    let dialect = Dialect::find(&source, given)?;
    let mut table = Table {
        names: Vec::new(),
        columns: Vec::new(),
        lines: Array::with_capacity(descriptors::ints(), 0)?,
        points_may_group: given.is_none() && dialect.separator == Separator::SEMICOLON,
    };
    let mut records = Records::new(&source, dialect.separator, without_comment)?;
    while records.next()?.is_some() {
        let record = records.current();
        // Among the rows, `#1,Ada` and `#N/A,2` are data, and so is any cell of a single column.
        let is_comment = record.len() == 1 && table.columns.len() > 1 && is_marked(record);
        if record.line < dialect.header || is_comment {
            continue;
        }
        check_text(path, record, records.has_replaced())?;
        if record.line == dialect.header {
            table.add_columns(record, dialect.has_row_names)?;
        } else if record.len() > table.columns.len() && record.width() > table.columns.len() {
            return Err(too_wide(path, record, &table, dialect.header));
        } else {
            table.add_row(record)?;
        }
    }
    Ok(table)
}

/// The numbers in column `index` of a [`Table`], as a `float[]`. An empty cell is NaN.
pub fn column_numbers(
    path: &str,
    column: &str,
    index: usize,
    lines: &[i64],
    points_may_group: bool,
) -> Result<Array> {
    let mut numbers = Array::zeroed(descriptors::floats(), Shape::new(&[lines.len()])?)?;
    let (mut marks, mut start) = (Marks::default(), 0);
    let ends = memchr::memchr_iter(0, column.as_bytes());
    for ((number, end), &line) in numbers.as_mut_slice::<f64>()?.iter_mut().zip(ends).zip(lines) {
        let (cell, place) =
            (column[start..end].trim_ascii(), CellPlace { line: line as usize, cell: index + 1 });
        start = end + 1;
        if cell.is_empty() || cell == "NA" {
            *number = f64::NAN;
            continue;
        }
        *number = cells::number(cell).ok_or_else(|| {
            place.error(path, format_args!("{}, which is not a number", quote_text(cell))).with_help(
                "a missing number is an empty cell or `NA`; `.texts(name)` gives a column as it is written",
            )
        })?;
        marks.note(cell, place);
    }
    marks.check(path, points_may_group)?;
    Ok(numbers)
}

impl Table {
    /// Empty cells at the end of the header name no columns.
    fn add_columns(&mut self, header: &Record, has_row_names: bool) -> Result<()> {
        let names = (0..header.width()).map(|index| header.contents(index));
        reserve(&mut self.names, header.width() + 1)?;
        reserve(&mut self.columns, header.width() + 1)?;
        for name in has_row_names.then_some("").into_iter().chain(names) {
            self.names.push(Text::new(name)?);
            self.columns.push(Text::new("")?);
        }
        Ok(())
    }

    fn add_row(&mut self, row: &Record) -> Result<()> {
        for (index, column) in self.columns.iter_mut().enumerate() {
            if index < row.len() {
                column.push_str(row.contents(index))?;
            }
            column.push_str("\0")?;
        }
        self.lines.push(row.line)
    }
}

fn check_text(path: &str, record: &Record, has_replaced: bool) -> Result<()> {
    let help = if record.has('\0') {
        "a table is text, such as a sheet saved as CSV; `load` reads .npy and .npz files"
    } else if has_replaced && record.has(char::REPLACEMENT_CHARACTER) {
        "save the file as UTF-8"
    } else {
        return Ok(());
    };
    Err(unreadable(path, format_args!("line {} is not UTF-8 text", record.line)).with_help(help))
}

fn too_wide(path: &str, row: &Record, table: &Table, header: usize) -> Error {
    let (line, width, names) = (row.line, row.width(), table.columns.len());
    let cause = format_args!("line {line} has {width} cells, but the header in line {header} names {names}");
    let mut help =
        "name every column, and quote a cell that holds the separator, or pass another `separator`"
            .to_owned();
    if table.lines.len() < 10 {
        help += &format!("; if line {line} is the header, pass `skip = {}`", line - 1);
    }
    unreadable(path, cause).with_help(help)
}
