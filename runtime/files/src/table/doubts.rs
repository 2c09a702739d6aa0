//! Gathers the evidence on forms that could mean two things, which only a whole table can settle.

use std::fmt;

use spmd_value::{Error, Result, quote_text};

use super::cells::{is_grouped, is_number, is_whole};
use super::records::Record;
use super::separator::Separator;
use crate::failure::unreadable;

/// A cell, as a report names it. Both count from 1.
#[derive(Clone, Copy, derive_more::Display)]
#[display("line {line}, cell {cell}")]
pub struct CellPlace {
    pub line: usize,
    pub cell: usize,
}

/// Whether the commas and points inside numbers are decimal marks or group thousands.
#[derive(Default)]
pub struct Marks {
    commas: MarkUse,
    points: MarkUse,
    has_whole_number: bool,
}

/// Whether rows such as `1,5` and `12 000` are one number each, which a separator that was not given has cut up.
pub struct Splitting {
    separator: Separator,
    /// Whether the line above the rows could be the header of one column.
    has_lone_name: bool,
    /// Whether every row so far could be one number.
    is_possible: bool,
    /// The line and the text of the first row that gives a reason to think so.
    suspect: Option<(usize, String)>,
}

/// Whether a run of tabs lines columns up or has empty cells in it.
#[derive(Default)]
pub struct Gaps {
    /// The first empty cell.
    pub first: Option<CellPlace>,
    /// Whether two rows differ as those of a lined-up table do not.
    is_irregular: bool,
    /// Of the first row: its cells, its numbers, and the indexes of its empty cells.
    pattern: Option<(usize, usize, Vec<usize>)>,
}

#[derive(Default)]
struct MarkUse {
    /// The first cell that has it, as a report names it.
    first: Option<String>,
    /// Whether it stands anywhere where it cannot group thousands.
    is_decimal: bool,
}

impl Marks {
    /// Whether a point has been seen that is certainly decimal, after which only commas tell anything new.
    pub fn has_decimal_point(&self) -> bool {
        self.points.is_decimal
    }

    pub fn note_whole_number(&mut self) {
        self.has_whole_number = true;
    }

    #[inline]
    pub fn note(&mut self, number: &str, place: CellPlace) {
        let (mark, character) = match number.bytes().find(|byte| matches!(byte, b'.' | b',')) {
            Some(b'.') => (&mut self.points, '.'),
            Some(_) => (&mut self.commas, ','),
            None => return self.note_whole_number(),
        };
        if !mark.is_decimal {
            mark.first.get_or_insert_with(|| format!("{place} ({})", quote_text(number)));
            mark.is_decimal = !is_grouped(number, character);
        }
    }

    /// Points group thousands where the decimal mark is a comma, and there spreadsheets separate cells by `;`.
    pub fn check(&self, path: &str, points_may_group: bool) -> Result<()> {
        let help = "save the table with decimal points, and without grouping thousands";
        let (cause, help) = match (&self.commas.first, &self.points.first) {
            (Some(comma), Some(point)) => (format!("{comma} has a comma, but {point} has a point"), help),
            (Some(comma), None) if !self.commas.is_decimal => {
                (format!("the comma in {comma} could be a decimal point or could group thousands"), help)
            }
            (None, Some(point)) if points_may_group && self.has_whole_number && !self.points.is_decimal => (
                format!("the point in {point} could be a decimal point or could group thousands"),
                r#"if it groups thousands, save the table without that; `separator = ";"` reads it as a decimal point"#,
            ),
            _ => return Ok(()),
        };
        Err(unreadable(path, cause).with_help(help))
    }
}

impl Splitting {
    pub fn new(separator: Separator, is_given: bool, has_lone_name: bool) -> Splitting {
        Splitting {
            separator,
            has_lone_name,
            is_possible: !is_given && separator != Separator::TAB,
            suspect: None,
        }
    }

    pub fn note(&mut self, record: &Record) {
        if !self.is_possible {
            return;
        }
        let row = record.written.trim_end_matches([' ', '\t', ';']).trim_start();
        let mark = if self.separator == Separator::SPACES { ' ' } else { ',' };
        let whole = row.split(|character| matches!(character, '.' | ',') && character != mark).next();
        self.is_possible = (is_number(row) && !row.ends_with(',')) || is_grouped(whole.unwrap_or(row), mark);
        let Some((before, after)) = row.split_once(mark) else { return };
        // A tab or `;` that ends the row could be the true separator, and `05` is hardly a cell.
        let has_own_reason = mark == ','
            && (self.separator == Separator::SEMICOLON
                || record.written.ends_with('\t')
                || (before.len() < 4 && after.len() > 1 && after.starts_with('0') && is_whole(after)));
        if self.suspect.is_none() && (has_own_reason || self.has_lone_name) {
            self.suspect = Some((record.line, quote_text(row)));
        }
    }

    pub fn check(&self, path: &str) -> Result<()> {
        let (true, Some((line, row))) = (self.is_possible, &self.suspect) else { return Ok(()) };
        let help = match self.separator {
            Separator::SPACES => {
                r#"for several, pass `separator = " "`; for one, remove the spaces from the numbers"#
            }
            Separator::SEMICOLON => {
                r#"for one, pass `separator = ";"`; for several, remove the `;` from the ends of the rows"#
            }
            _ => r#"pass `separator = ","` for several, or `separator = ";"` for one with a decimal comma"#,
        };
        let cause = format_args!("line {line} ({row}) could be one number or several");
        Err(unreadable(path, cause).with_help(help))
    }
}

impl Gaps {
    /// Takes a row that has given this many numbers. It fails with the first empty cell once that cannot be padding.
    pub fn note(&mut self, record: &Record, numbers: usize) -> std::result::Result<(), CellPlace> {
        let empty = || (0..record.len()).filter(|&index| record.cell(index).is_empty());
        if self.first.is_none() {
            let index = empty().next().filter(|&index| index < record.width());
            self.first = index.map(|index| CellPlace { line: record.line, cell: index + 1 });
        }
        let (cells, width, gaps) =
            self.pattern.get_or_insert_with(|| (record.len(), numbers, empty().collect()));
        let has_moved = record.len() == *cells && !empty().eq(gaps.iter().copied());
        self.is_irregular |= has_moved || numbers != *width;
        if self.is_irregular { self.first.map_or(Ok(()), Err) } else { Ok(()) }
    }
}

impl CellPlace {
    pub fn error(self, path: &str, complaint: impl fmt::Display) -> Error {
        unreadable(path, format_args!("{self} is {complaint}"))
    }
}
