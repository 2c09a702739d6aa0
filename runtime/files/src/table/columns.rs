//! Reads a table with a header and any cells into columns of text, and such a column into numbers.

use std::fs;

use spmd_value::{Array, Error, Result, Shape, Text, TextCopies, descriptors, quote_text, reserve};

use super::dialect::{Dialect, is_marked, without_comment};
use super::doubts::{CellPlace, Marks};
use super::records::{Record, Records};
use super::separator::Separator;
use super::{TableLayout, cells};
use crate::failure::unreadable;
use crate::source::{Pass, Source};
use crate::text::push_str;

pub struct Table {
    pub names: Vec<Text>,
    /// The cells of each column, with a NUL after each. That takes no more memory than the file.
    pub columns: Vec<Text>,
    /// An `int[]` of the line on which each row starts.
    pub lines: Array,
    /// Whether the file could be from where points group thousands.
    pub points_may_group: bool,
}

/// How many rows are appended to the columns at once.
const BATCH: usize = 256;

/// After so many rows, it is guessed how the rest of the file will be shared among the columns.
const FORECAST_ROWS: usize = 64 * BATCH;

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
    // The latest cells of each column. Appending them one by one would take as long as all the rest.
    let mut pending = Vec::new();
    let mut records = Records::new(&source, dialect.separator, without_comment)?;
    while records.next()?.is_some() {
        let record = records.current();
        // Among the rows, `#1,Ada` and `#N/A,2` are data, and so is any cell of a single column.
        let is_comment = record.len() == 1 && table.columns.len() > 1 && is_marked(record);
        if record.line < dialect.header || is_comment {
            continue;
        }
        check_text(path, record, records.pass())?;
        if record.line == dialect.header {
            table.add_columns(record, dialect.has_row_names)?;
            pending.resize(table.columns.len(), String::new());
        } else if record.len() > table.columns.len() && record.width() > table.columns.len() {
            return Err(too_wide(path, record, &table, dialect.header));
        } else {
            table.add_row(record, &mut pending)?;
            if table.lines.len() == FORECAST_ROWS {
                table.reserve_for(fs::metadata(path).map_or(0, |found| found.len()));
            }
        }
    }
    table.flush(&mut pending)?;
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
    let (mut marks, mut rest) = (Marks::default(), column);
    for (number, &line) in numbers.as_mut_slice::<f64>()?.iter_mut().zip(lines) {
        let place = CellPlace { line: line as usize, cell: index + 1 };
        if !marks.has_decimal_point()
            && let Some((whole, after)) = whole_cell(rest)
        {
            marks.note_whole_number();
            (*number, rest) = (whole, after);
            continue;
        }
        // Parsing a plain number also finds the end of its cell.
        if let Some((plain, length)) =
            cells::leading_number(rest).filter(|(_, length)| rest.as_bytes().get(*length) == Some(&0))
        {
            if !marks.has_decimal_point() {
                marks.note(&rest[..length], place);
            }
            (*number, rest) = (plain, &rest[length + 1..]);
            continue;
        }
        let cell = next_cell(&mut rest).trim_ascii();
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

/// The cells of a column of a [`Table`], as a `str[]`. A cell that comes again soon shares its string.
pub fn column_texts(column: &str, rows: usize) -> Result<Array> {
    let mut texts = Array::with_capacity(descriptors::array(descriptors::text(), 1), rows)?;
    let (mut recent, mut rest): ([Option<TextCopies>; 256], _) = ([const { None }; 256], column);
    for _ in 0..rows {
        let cell = next_cell(&mut rest);
        let hash = cell.bytes().take(32).fold(0u8, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte));
        let slot = &mut recent[usize::from(hash)];
        let text = match slot {
            Some(text) if text.as_str() == cell => text,
            _ => slot.insert(TextCopies::new(Text::new(cell)?)),
        };
        texts.push(text.take())?;
    }
    Ok(texts)
}

/// The first cell and what follows it, if that is nothing but digits, and so few that a float holds them exactly.
#[inline]
fn whole_cell(rest: &str) -> Option<(f64, &str)> {
    let mut whole = 0;
    for (length, byte) in rest.bytes().take(16).enumerate() {
        match byte {
            b'0'..=b'9' => whole = whole * 10 + i64::from(byte - b'0'),
            0 if length > 0 => return Some((whole as f64, &rest[length + 1..])),
            _ => break,
        }
    }
    None
}

#[inline]
fn next_cell<'a>(rest: &mut &'a str) -> &'a str {
    let (cell, after) = rest.split_at(memchr::memchr(0, rest.as_bytes()).expect("a NUL ends each cell"));
    *rest = &after[1..];
    cell
}

impl Table {
    /// Empty cells at the end of the header name no columns.
    fn add_columns(&mut self, header: &Record, has_row_names: bool) -> Result<()> {
        let names = header.contents().take(header.width());
        reserve(&mut self.names, header.width() + 1)?;
        reserve(&mut self.columns, header.width() + 1)?;
        for name in has_row_names.then_some("").into_iter().chain(names) {
            self.names.push(Text::new(name)?);
            self.columns.push(Text::new("")?);
        }
        Ok(())
    }

    fn add_row(&mut self, row: &Record, pending: &mut [String]) -> Result<()> {
        let mut contents = row.contents();
        for cells in &mut *pending {
            push_str(cells, contents.next().unwrap_or_default())?;
            push_str(cells, "\0")?;
        }
        self.lines.push(row.line)?;
        if self.lines.len().is_multiple_of(BATCH) { self.flush(pending) } else { Ok(()) }
    }

    /// Saves the copies of growing step by step. Pages that turn out not to be needed are never touched.
    fn reserve_for(&mut self, file_size: u64) {
        let stored: usize = self.columns.iter().map(|column| column.len()).sum();
        let more =
            |length: usize| (length as f64 * (1.125 * file_size as f64 / stored as f64 - 1.0)) as usize;
        // A guess that does not fit in memory may be wrong, so it is no error.
        let _ = self.columns.iter_mut().try_for_each(|column| column.reserve(more(column.len())));
        let _ = self.lines.reserve(more(self.lines.len()));
    }

    fn flush(&mut self, pending: &mut [String]) -> Result<()> {
        for (column, cells) in self.columns.iter_mut().zip(pending) {
            column.push_str(cells)?;
            cells.clear();
        }
        Ok(())
    }
}

fn check_text(path: &str, record: &Record, pass: &Pass) -> Result<()> {
    let help = if pass.has_nul() && record.has('\0') {
        "a table is text, such as a sheet saved as CSV; `load` reads .npy and .npz files"
    } else if pass.has_replaced() && record.has(char::REPLACEMENT_CHARACTER) {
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
