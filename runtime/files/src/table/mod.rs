//! Tables of numbers, read as people save them. A form that could mean two things is an error, never a guess.
//!
//! The last row decides how the others are split, so a file is read twice; it is never held in memory.

mod cells;
mod rows;

use std::io;

use spmd_value::{Array, Error, Result, Shape, descriptors, print_float, quote_text};

use self::cells::Separator;
use self::rows::Source;
use crate::failure::unreadable;
use crate::replace::{Written, replace};

/// A `float[,]`.
pub fn read_matrix(path: &str) -> Result<Array> {
    let (numbers, width) = read(path, true)?;
    let shape = Shape::new(&[numbers.len() / width, width])?;
    numbers.reshape(descriptors::array(descriptors::float(), 2), shape)
}

/// A `float[]`, from rows of any length.
pub fn read_numbers(path: &str) -> Result<Array> {
    Ok(read(path, false)?.0)
}

/// Writes a 2-D array of numbers, with digits that read back exactly.
pub fn write_matrix(path: &str, matrix: &Array) -> Written {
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

/// The numbers, and how many the first row has.
fn read(path: &str, even: bool) -> Result<(Array, usize)> {
    let source = Source::open(path)?;
    let (separator, last_width) = survey(&source)?;
    let numbers = Array::with_capacity(descriptors::array(descriptors::float(), 1), 0)?;
    let mut table = Table {
        path,
        separator,
        last_width,
        even,
        has_header: false,
        numbers,
        first: None,
        commas: Commas::default(),
    };
    source.for_each_row(|line, row| table.add(line, row))?;
    table.finish()
}

/// The separator, and the width of the last row.
fn survey(source: &Source<'_>) -> Result<(Separator, usize)> {
    let last = source.for_each_row(|_, _| Ok(()))?;
    let mut separator = Separator::of(&last);
    let trails =
        matches!(separator, Separator::Tab | Separator::Semicolon) && separator.split(&last).nth(1).is_none();
    if trails && !separates(separator, source)? {
        let cell = separator.split(&last).next().unwrap_or_default();
        if Separator::of(&last.replace(['\t', ';'], " ")) == Separator::Comma && cells::is_number(cell) {
            let cause =
                format!("the comma in {} could be a decimal point or could separate cells", quote_text(cell));
            return Err(unreadable(source.path, cause).with_help(format!(
                "to have it separate cells, remove the {separator} from the ends of the rows; else write decimal points"
            )));
        }
        separator = Separator::of(last.trim_end());
    }
    let width = separator.split(&last).count();
    if separator == Separator::Spaces && width == 1 {
        // A lone number says nothing about the rows above it, which may plainly be lists.
        source.for_each_row(|_, row| {
            let own = Separator::of(row);
            let is_list = || own.split(row).all(cells::is_number) && !cells::is_number(row.trim());
            if own != Separator::Spaces && is_list() {
                separator = own;
            }
            Ok(())
        })?;
    }
    Ok((separator, width))
}

/// Whether it stands between two cells of any row, and not only after the last.
fn separates(separator: Separator, source: &Source<'_>) -> Result<bool> {
    let mut found = false;
    source.for_each_row(|_, row| {
        found = found || separator.split(row).nth(1).is_some();
        Ok(())
    })?;
    Ok(found)
}

struct Table<'a> {
    path: &'a str,
    separator: Separator,
    last_width: usize,
    /// Whether all rows need one width.
    even: bool,
    /// Whether a heading has been as wide as the last row.
    has_header: bool,
    numbers: Array,
    /// The line and the width of the first row of numbers.
    first: Option<(usize, usize)>,
    commas: Commas,
}

/// The evidence on whether commas inside cells are decimal points.
#[derive(Default)]
struct Commas {
    /// The first cell that has one, as a report names it.
    first: Option<String>,
    /// Whether one has other than three digits after it.
    decimal: bool,
    /// The first cell with a decimal point.
    point: Option<String>,
}

impl Table<'_> {
    fn add(&mut self, line: usize, row: &str) -> Result<()> {
        // This is how a missing value is saved in a table of one column.
        if row.trim() == "\"\"" {
            return Err(self.bad_cell(&format!("line {line}, cell 1"), ""));
        }
        if self.first.is_none() && self.is_heading(row) {
            self.has_header |= self.separator.split(row).count() == self.last_width;
            return Ok(());
        }
        let start = self.numbers.len();
        for (index, cell) in self.separator.split(row).enumerate() {
            let place = || format!("line {line}, cell {}", index + 1);
            let number = cells::number(cell).ok_or_else(|| self.bad_cell(&place(), cell))?;
            self.commas.note(cell, place);
            self.numbers.extend_from_slice(&[number])?;
        }
        let width = self.numbers.len() - start;
        let (first_line, first_width) = *self.first.get_or_insert((line, width));
        if self.even && width != first_width {
            let plural = if width == 1 { "" } else { "s" };
            let cause =
                format!("line {line} has {width} cell{plural}, but line {first_line} has {first_width}");
            return Err(unreadable(self.path, cause)
                .with_help("the rows of a matrix have one length; `read_numbers` takes rows of any length"));
        }
        Ok(())
    }

    /// Whether a row above the first numbers is a title or a header.
    fn is_heading(&self, row: &str) -> bool {
        let cells = || self.separator.split(row);
        let (width, first) = (cells().count(), cells().next().unwrap_or_default());
        let mistyped = (!self.even || width == self.last_width)
            && cells::is_mistyped_number(first)
            && cells().skip(1).all(cells::is_number);
        let is_data =
            self.has_header && cells().all(|cell| cells::is_number(cell) || cells::stands_for_number(cell));
        if mistyped || is_data || cells::starts_with_spreadsheet_error(row) || cells::is_only_numbers(row) {
            return false;
        }
        !cells().any(cells::is_number) || (first.starts_with(char::is_alphabetic) && width != self.last_width)
    }

    fn bad_cell(&self, place: &str, cell: &str) -> Error {
        if cell.is_empty() {
            return unreadable(self.path, format_args!("{place} is empty"))
                .with_help("an empty cell is not taken for 0; write `nan` for a missing value");
        }
        let help = if cells::is_only_numbers(cell) {
            format!(
                "as in the last row, cells are separated by {}; a number may not group its thousands",
                self.separator
            )
        } else {
            "correct the cell, or put `# ` before the line to skip it; for columns of text, use `read_text` and `split`".into()
        };
        unreadable(self.path, format_args!("{place} is {}, which is not a number", quote_text(cell)))
            .with_help(help)
    }

    fn finish(self) -> Result<(Array, usize)> {
        let Some((_, width)) = self.first else {
            let help = match crate::extension(self.path).as_str() {
                "csv" | "tsv" | "txt" => "rows without a number are taken for a title or a header",
                _ => "a table is text, such as a sheet saved as CSV; `load` reads .npy files",
            };
            return Err(unreadable(self.path, "it holds no row of numbers").with_help(help));
        };
        let cause = match self.commas {
            Commas { first: Some(comma), point: Some(point), .. } => {
                format!("{comma} has a comma, but {point} has a point")
            }
            Commas { first: Some(comma), decimal: false, .. } => {
                format!("the comma in {comma} could be a decimal point or could group thousands")
            }
            _ => return Ok((self.numbers, width)),
        };
        Err(unreadable(self.path, cause)
            .with_help("save the table with decimal points, and without grouping thousands"))
    }
}

impl Commas {
    fn note(&mut self, number: &str, place: impl Fn() -> String) {
        let Some(at) = number.bytes().position(|byte| matches!(byte, b'.' | b',')) else { return };
        let described = || format!("{} ({})", place(), quote_text(number));
        if number.as_bytes()[at] == b'.' {
            self.point.get_or_insert_with(described);
        } else {
            self.first.get_or_insert_with(described);
            let after = &number.as_bytes()[at + 1..];
            self.decimal |= after.len() != 3 || !after.iter().all(u8::is_ascii_digit);
        }
    }
}

#[cfg(test)]
mod tests;
