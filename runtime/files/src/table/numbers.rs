//! Reads the rows of a table as numbers, and words what is wrong with one that is not.

use spmd_value::{Array, Error, Result, descriptors, quote_text, reserve};

use super::TableLayout;
use super::cells::{self, without_comment};
use super::doubts::{CellPlace, Gaps, Marks, Splitting};
use super::heading::{self, Heading};
use super::records::{Record, Records};
use super::separator::Separator;
use crate::failure::unreadable;
use crate::source::Source;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowLengths {
    Even,
    Ragged,
}

struct RowReader<'a> {
    path: &'a str,
    rows: RowLengths,
    separator: Separator,
    heading: Heading,
    /// The numbers of the latest row.
    row: Vec<f64>,
    /// The line and the width of the first row, and of the first among the widest.
    first: Option<(usize, usize)>,
    widest: (usize, usize),
    marks: Marks,
    splitting: Splitting,
    /// Only where tabs may be lining the columns up, with or without spaces.
    gaps: Option<Gaps>,
}

/// The numbers, and how many the widest row has.
pub fn read(path: &str, layout: TableLayout, rows: RowLengths) -> Result<(Array, usize)> {
    let given = layout.separator.map(Separator::parse).transpose()?;
    let mut source = Source::open(path, layout.lines_to_skip()?)?;
    let given = given.or(Separator::declared(&mut source)?);
    let separator = given.map_or_else(|| Separator::detect(&source), Ok)?;
    let heading = Heading::find(&source, separator)?;
    let mut reader = RowReader {
        path,
        rows,
        separator,
        splitting: Splitting::new(separator, given.is_some(), heading.has_lone_name),
        gaps: (given.is_none() && separator == Separator::TAB).then(Gaps::default),
        heading,
        row: Vec::new(),
        first: None,
        widest: (0, 0),
        marks: Marks::default(),
    };
    let mut numbers = Array::with_capacity(descriptors::floats(), 0)?;
    let mut records = Records::new(&source, separator, without_comment)?;
    while let Some(record) = records.next()? {
        if record.line >= reader.heading.rows_from && !heading::is_comment(record, reader.heading.width) {
            reader.read_row(record)?;
            reader.check_row(record)?;
            numbers.extend_from_slice(&reader.row)?;
        }
    }
    if numbers.is_empty() {
        return Err(heading::no_numbers(path));
    }
    reader.splitting.check(path)?;
    reader.check_header()?;
    reader.marks.check(path, given.is_none() && separator == Separator::SEMICOLON)?;
    Ok((numbers, reader.widest.1))
}

impl RowReader<'_> {
    fn read_row(&mut self, record: &Record) -> Result<()> {
        self.row.clear();
        let has_name = self.heading.has_row_names && record.is_quoted(0) && record.width() > 1;
        for index in has_name.into()..record.width() {
            let (cell, place) = (record.cell(index), CellPlace { line: record.line, cell: index + 1 });
            if self.add(cell, place)? {
                continue;
            }
            if self.gaps.is_none() || record.is_quoted(index) || has_grouping_space(cell) {
                return Err(self.bad_cell(place, cell));
            }
            for piece in cell.split(' ').filter(|piece| !piece.is_empty()) {
                if !self.add(piece, place)? {
                    return Err(self.bad_cell(place, cell));
                }
            }
        }
        Ok(())
    }

    /// Says whether the text was a number.
    #[inline]
    fn add(&mut self, text: &str, place: CellPlace) -> Result<bool> {
        let Some(number) = cells::number(text) else { return Ok(false) };
        self.marks.note(text, place);
        reserve(&mut self.row, 1)?;
        self.row.push(number);
        Ok(true)
    }

    fn check_row(&mut self, record: &Record) -> Result<()> {
        let (line, width) = (record.line, self.row.len());
        self.splitting.note(record);
        if let Some(Err(place)) = self.gaps.as_mut().map(|gaps| gaps.note(record, width)) {
            return Err(self.bad_cell(place, ""));
        }
        if width > self.widest.1 {
            self.widest = (line, width);
        }
        let (first_line, first_width) = *self.first.get_or_insert((line, width));
        if self.rows == RowLengths::Ragged || width == first_width {
            return Ok(());
        }
        self.splitting.check(self.path)?;
        let cause = format!("line {line} has {}, but line {first_line} has {first_width}", cell_count(width));
        Err(unreadable(self.path, cause).with_help(format!(
            "`read_numbers` takes rows of any length; if the matrix starts at line {line}, pass `skip = {}`",
            line - 1
        )))
    }

    /// Rows that may have any length may also stop short of the header, unless empty cells could be the cause.
    fn check_header(&self) -> Result<()> {
        let (Some(header), (line, width)) = (self.heading.header, self.widest) else { return Ok(()) };
        let has_gaps = self.gaps.as_ref().is_some_and(|gaps| gaps.first.is_some());
        if width == header.width || (width < header.width && self.rows == RowLengths::Ragged && !has_gaps) {
            return Ok(());
        }
        let cause = format!(
            "the header in line {} has {}, but line {line} has {width}",
            header.line,
            cell_count(header.width)
        );
        let other = if width < header.width {
            "write `nan` for a missing value"
        } else {
            "a number may not hold the separator"
        };
        let skip = self.heading.rows_from - 1;
        Err(unreadable(self.path, cause).with_help(format!(
            "{other}; to read the rows as they are, without the header, pass `skip = {skip}`"
        )))
    }

    fn bad_cell(&self, place: CellPlace, cell: &str) -> Error {
        let mut help = if cell.is_empty() && self.separator == Separator::TAB {
            r#"write `nan` for a missing value, or pass `separator = " "` if the tabs only line the columns up"#.into()
        } else if cell.is_empty() {
            "an empty cell is not taken for 0; write `nan` for a missing value".into()
        } else if cells::is_only_numbers(cell) {
            format!(
                "a number may not group its thousands; if cells are not separated by {}, pass `separator`",
                self.separator
            )
        } else {
            "correct the cell, or put `# ` before the line to skip it; for columns of text, use `read_text` and `split`"
                .into()
        };
        if let Some(numbers_from) = self.heading.numbers_from.filter(|&from| place.line <= from) {
            let skip = place.line.max(numbers_from - 1);
            help += &format!(". If the data start below line {skip}, pass `skip = {skip}`");
        }
        let error = if cell.is_empty() {
            place.error(self.path, "empty")
        } else {
            place.error(self.path, format_args!("{}, which is not a number", quote_text(cell)))
        };
        error.with_help(help)
    }
}

/// Whether a cell between tabs, such as `12 345,5`, could be one number.
fn has_grouping_space(cell: &str) -> bool {
    cells::is_grouped(cell.split(['.', ',']).next().unwrap_or(cell), ' ')
}

fn cell_count(count: usize) -> String {
    format!("{count} cell{}", if count == 1 { "" } else { "s" })
}
