//! Tells the titles and the header of a table from its rows. A line that could be data counts as a row, so reading it
//! fails and nothing is lost.

use spmd_value::{Error, Result};

use super::cells::{self, GAPS, is_number, stands_for_number, without_comment};
use super::records::{Record, Records};
use super::separator::Separator;
use crate::failure::unreadable;
use crate::source::Source;

pub struct Heading {
    /// The first line that could be data.
    pub rows_from: usize,
    /// The first line that is only numbers, if there is one.
    pub numbers_from: Option<usize>,
    /// How many numbers that line has.
    pub width: usize,
    /// Whether each row starts with a name that has no column in the header, as R writes them.
    pub has_row_names: bool,
    pub header: Option<ColumnHeader>,
    /// Whether the line right above the rows is one cell, which could be a title or the header of a single column.
    pub has_lone_name: bool,
}

#[derive(Clone, Copy)]
pub struct ColumnHeader {
    pub line: usize,
    pub width: usize,
}

/// What a line above the first row of numbers is.
enum LineKind {
    Data,
    /// It could be data, unless a header follows it.
    Doubtful,
    /// Fields that Fortran could not fit, or the frame of a title.
    Stars,
    /// It agrees with the rows' width.
    Header,
    Title,
    /// A line of dashes, which parts lines as a blank one does.
    Rule,
    Comment,
}

struct FirstRow {
    line: usize,
    width: usize,
    has_names: bool,
    is_after_blank: bool,
    /// Whether a space follows its commas.
    is_spaced: bool,
}

/// What is known of a line from the table below it and the lines above.
struct LineContext {
    separator: Separator,
    width: usize,
    is_first: bool,
    is_below_header: bool,
}

impl Heading {
    pub fn find(source: &Source, separator: Separator) -> Result<Heading> {
        let Some(first) = first_row(source, separator)? else { return without_rows(source, separator) };
        let mut context =
            LineContext { separator, width: first.width, is_first: true, is_below_header: false };
        let (mut doubtful, mut stars, mut header) = (None, None, None);
        let (mut opens_with_stars, mut has_title, mut has_lone_name) = (false, false, false);
        let mut records = Records::new(source, separator, without_comment)?;
        while let Some(record) = records.next()?.filter(|record| record.line < first.line) {
            // One column's header looks like a title, and is one if a gap follows it.
            context.is_below_header &= !(record.is_after_blank && first.width == 1);
            match context.classify(record) {
                LineKind::Comment => continue,
                LineKind::Data => {
                    doubtful.get_or_insert(record.line);
                    break;
                }
                LineKind::Doubtful => doubtful = doubtful.or(Some(record.line)),
                LineKind::Stars => {
                    stars = stars.or(Some(record.line));
                    opens_with_stars |= context.is_first;
                }
                LineKind::Rule => context.is_below_header &= first.width > 1,
                // In one column, a unit below the header does not vouch for the words between them.
                LineKind::Header if context.is_below_header && first.width == 1 => {}
                LineKind::Header => {
                    (doubtful, stars, context.is_below_header) = (None, None, true);
                    header = Some(ColumnHeader { line: record.line, width: first.width });
                }
                LineKind::Title => {
                    has_title = true;
                    let is_widest = header.is_none_or(|header| header.width < record.width());
                    if is_widest && lists_names(record, &first) {
                        header = Some(ColumnHeader { line: record.line, width: record.width() });
                    }
                }
            }
            has_lone_name = record.len() == 1 && could_be_name(record.cell(0)) && !first.is_after_blank;
            context.is_first = false;
        }
        let stars = if opens_with_stars && has_title { None } else { stars };
        // One cell, or words that spaces separate, may be a title and so say nothing of the width.
        let header = header.filter(|header| header.width > 1 && separator != Separator::SPACES);
        Ok(Heading {
            rows_from: doubtful.into_iter().chain(stars).min().unwrap_or(first.line),
            numbers_from: Some(first.line),
            width: first.width,
            has_row_names: first.has_names,
            header,
            has_lone_name,
        })
    }
}

/// Whether a record that starts like a spreadsheet's error is a comment after all, in a table of this width.
/// Spreadsheets do not separate cells by spaces, so `#BLOCK 2` is no short row.
pub fn is_comment(record: &Record, width: usize) -> bool {
    record.written.trim_start().starts_with('#')
        && !cells::is_plain_spreadsheet_error(record.cell(0))
        && record.width() != width
        && record.len() != width
        && !(record.written.contains([',', ';', '\t']) && record.cells().any(is_number))
}

impl LineContext {
    fn classify(&self, record: &Record) -> LineKind {
        let line = record.written.trim();
        let values = || record.cells().filter(|cell| !cell.is_empty());
        let is_made_of = |marks: &str| line.chars().all(|it| marks.contains(it) || GAPS.contains(&it));
        if line.starts_with('#') {
            let is_row =
                self.is_below_header || (self.separator != Separator::SPACES && values().any(is_number));
            let is_data = cells::is_plain_spreadsheet_error(record.cell(0))
                || (is_row && !is_comment(record, self.width));
            return if is_data { LineKind::Data } else { LineKind::Comment };
        }
        if is_made_of("*") {
            return LineKind::Stars;
        }
        if is_made_of("-=_~+") && ["---", "==", "__", "~~"].iter().any(|run| line.contains(run)) {
            return LineKind::Rule;
        }
        if numbers_its_columns(record) {
            return LineKind::Header;
        }
        // Fields of a fixed width may touch, as in `-11.25-12.50`, so that their number is not known.
        let fields_touch = is_made_of("0123456789.+-eEdD*")
            && line.contains(char::is_numeric)
            && !values().any(cells::is_label);
        if fields_touch || values().all(cells::is_only_numbers) {
            return LineKind::Data;
        }
        // `NA` beside names is a name.
        if values().any(|cell| cell != "NA" && is_number(cell)) {
            return self.classify_with_numbers(record);
        }
        let is_values =
            values().all(|cell| stands_for_number(cell) || (self.width > 1 && cells::is_verdict(cell)));
        if self.is_below_header && (is_values || values().any(cells::is_missing)) {
            return LineKind::Data;
        }
        let agrees = self.agrees(record);
        if is_values && (agrees || values().all(cells::is_missing)) && !values().any(cells::is_label) {
            return LineKind::Data;
        }
        match self.width {
            1 => self.classify_above_one_column(record),
            _ if agrees => LineKind::Header,
            _ => LineKind::Title,
        }
    }

    /// A title may hold numbers, as `Run 7 of 9` does, if it starts with a word and has not the form of a row.
    fn classify_with_numbers(&self, record: &Record) -> LineKind {
        let first = record.cell(0);
        if !first.starts_with(char::is_alphabetic) || stands_for_number(first) || record.width() == self.width
        {
            return LineKind::Data;
        }
        let has_row = match self.width {
            1 => {
                let mut numbers = record.cells().filter(|cell| is_number(cell));
                !self.is_first || !numbers.all(|cell| cells::is_whole(cell.trim_end_matches(',')))
            }
            _ => {
                record.len() == self.width
                    || record.cells().rev().take_while(|it| is_number(it)).count() >= self.width
            }
        };
        if has_row || self.is_below_header { LineKind::Doubtful } else { LineKind::Title }
    }

    /// Here any word could be a cell. So a header is one word or ends in a unit, and only a unit may follow it.
    fn classify_above_one_column(&self, record: &Record) -> LineKind {
        let (first, line) = (record.cell(0), record.written.trim().trim_matches('"'));
        let unit = line.rsplit_once(['(', '[']).map_or("", |(_, unit)| unit);
        let has_unit = unit.ends_with([')', ']']) && !stands_for_number(unit);
        let ends_in_number = !record.is_quoted(0) && line.rsplit(GAPS).next().is_some_and(is_number);
        let is_date = first.split(['-', '/', ':', '.']).count() > 2;
        let is_quantity = record.width() == 1 && !is_date && stands_for_number(first);
        if ends_in_number || is_quantity || (self.is_below_header && !has_unit) {
            LineKind::Doubtful
        } else if has_unit || (could_be_name(line) && !line.contains(GAPS)) {
            LineKind::Header
        } else {
            LineKind::Title
        }
    }

    fn agrees(&self, record: &Record) -> bool {
        let lines_up = || {
            let names = record.cells().filter(|cell| !cell.is_empty());
            names.count() == self.width || record.written.split_whitespace().count() == self.width
        };
        record.width() == self.width
            || (record.width() > 1 && record.len() == self.width)
            || (self.separator == Separator::TAB && record.width() > 1 && lines_up())
    }
}

fn first_row(source: &Source, separator: Separator) -> Result<Option<FirstRow>> {
    let mut records = Records::new(source, separator, without_comment)?;
    // How many names the record above has, if all are quoted.
    let mut quoted_above = None;
    // A line such as `,0,1` is the first row, unless the next shows that it is a header.
    let mut numbered_columns = None;
    while let Some(record) = records.next()? {
        let has_names = quoted_above == Some(record.len() - 1)
            && record.is_quoted(0)
            && (1..record.len()).all(|index| !record.is_quoted(index) && is_number(record.cell(index)));
        let row = count_numbers(record, separator, has_names).map(|width| FirstRow {
            line: record.line,
            width,
            has_names,
            is_after_blank: record.is_after_blank,
            is_spaced: record.written.contains(", "),
        });
        if numbered_columns.is_some() {
            return Ok(if record.cell(0) == "0" && row.is_some() { row } else { numbered_columns });
        }
        if numbers_its_columns(record) {
            numbered_columns = row;
        } else if row.is_some() {
            return Ok(row);
        }
        quoted_above = (0..record.len()).all(|index| record.is_quoted(index)).then_some(record.len());
    }
    Ok(numbered_columns)
}

/// The width of a record as a row, unless it has a cell that is neither empty nor a number.
fn count_numbers(record: &Record, separator: Separator, has_name: bool) -> Option<usize> {
    let mut cells = record.cells().skip(has_name.into());
    if separator == Separator::TAB {
        let mut numbers = cells.flat_map(str::split_ascii_whitespace);
        return numbers.try_fold(0, |count, text| is_number(text).then_some(count + 1));
    }
    cells.all(|cell| cell.is_empty() || is_number(cell)).then(|| record.width() - usize::from(has_name))
}

/// With no line of only numbers, the first that has any shows best what is wrong.
fn without_rows(source: &Source, separator: Separator) -> Result<Heading> {
    let mut records = Records::new(source, separator, without_comment)?;
    while let Some(record) = records.next()? {
        let has_number =
            |cell: &str| !cell.is_empty() && (stands_for_number(cell) || cells::is_only_numbers(cell));
        let is_binary = record.written.contains('\0');
        if record.cells().any(has_number) && !is_binary {
            let (rows_from, width) = (record.line, record.width());
            return Ok(Heading {
                rows_from,
                numbers_from: None,
                width,
                has_row_names: false,
                header: None,
                has_lone_name: false,
            });
        }
    }
    Err(no_numbers(source.path))
}

pub fn no_numbers(path: &str) -> Error {
    let help = match crate::extension(path).as_str() {
        "csv" | "tsv" | "txt" => "rows without a number are taken for a title or a header",
        _ => "a table is text, such as a sheet saved as CSV; `load` reads .npy files",
    };
    unreadable(path, "it holds no row of numbers").with_help(help)
}

/// Whether it is `,0,1,2`, the header that pandas writes for columns without names.
fn numbers_its_columns(record: &Record) -> bool {
    let mut names = record.cells();
    record.width() > 1
        && names.next() == Some("")
        && names.enumerate().all(|(index, name)| name.parse() == Ok(index))
}

/// Whether a line is a list of names, and no sentence with a comma in it or setting such as `Operator:`.
fn lists_names(record: &Record, first: &FirstRow) -> bool {
    let opens_sentence = record.cell(0).starts_with(char::is_uppercase) && record.cell(0).len() > 1;
    let is_prose = opens_sentence && record.written.contains(", ") && !first.is_spaced;
    record.width() > 1 && !is_prose && !record.cell(0).ends_with(':') && !record.cells().any(is_number)
}

/// A date, a rule or a setting such as `dt = 0.1` is no column's name.
fn could_be_name(text: &str) -> bool {
    let is_symbol = text.chars().count() == 1;
    (is_symbol || text.contains(char::is_alphabetic)) && !text.contains([':', '=']) && !text.starts_with("//")
}
