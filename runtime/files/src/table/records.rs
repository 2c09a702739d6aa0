//! Splits the lines of a table into cells of text. It knows nothing of numbers or headers.
//!
//! The `csv` crate's parser is fed a line and a field at a time. Its `Reader` would not say which cells were quoted,
//! count lines that end in CR, take runs of spaces for one separator, or report running out of memory.

use std::mem::take;
use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder, Terminator};
use spmd_value::{Result, reserve};

use super::separator::Separator;
use super::source::{Pass, Source};
use crate::failure::unreadable;

/// The records of a file, without its blank rows and comments.
pub struct Records<'a> {
    lines: Pass<'a>,
    separator: Separator,
    without_comment: fn(&str) -> &str,
    parser: csv_core::Reader,
    /// The line that is being parsed, with an LF after it.
    input: Vec<u8>,
    record: Record,
}

/// One row of cells. It takes several lines if a quoted cell holds a line break.
#[derive(Default)]
pub struct Record {
    /// The number of its first line.
    pub line: usize,
    pub is_after_blank: bool,
    /// Its first line as it is written, without any comment.
    pub written: String,
    /// The contents of all cells, one after another.
    text: String,
    cells: Vec<CellSpan>,
}

struct CellSpan {
    range: Range<usize>,
    is_quoted: bool,
}

impl<'a> Records<'a> {
    /// `without_comment` gives the part of a line that is no comment.
    pub fn new(
        source: &'a Source,
        separator: Separator,
        without_comment: fn(&str) -> &str,
    ) -> Result<Records<'a>> {
        let parser = ReaderBuilder::new().delimiter(separator.0).terminator(Terminator::Any(b'\n')).build();
        let (lines, input, record) = (source.pass()?, Vec::new(), Record::default());
        Ok(Records { lines, separator, without_comment, parser, input, record })
    }

    pub fn next(&mut self) -> Result<Option<&Record>> {
        self.record.is_after_blank = false;
        loop {
            let Some((number, line)) = self.lines.next()? else { return Ok(None) };
            if is_blank(line, self.separator) {
                self.record.is_after_blank = true;
                continue;
            }
            let line = (self.without_comment)(line);
            if !line.is_empty() {
                self.record.line = number;
                self.record.written.clear();
                load(&mut self.input, line, self.separator)?;
                self.record.written.push_str(line);
                self.split()?;
                return Ok(Some(&self.record));
            }
        }
    }

    /// Parses the line that is loaded, and any further ones that a quoted cell takes.
    fn split(&mut self) -> Result<()> {
        let (mut text, cells) = (take(&mut self.record.text).into_bytes(), &mut self.record.cells);
        text.clear();
        cells.clear();
        let (mut start, mut end, mut is_quoted, mut is_inside_cell) = (0, 0, false, false);
        loop {
            text.truncate(end);
            reserve(&mut text, self.input.len())?;
            text.resize(end + self.input.len(), 0);
            let mut rest = &self.input[..];
            loop {
                if !is_inside_cell {
                    rest = &rest[rest.iter().take_while(|&&byte| self.separator.is_padding(byte)).count()..];
                    is_quoted = rest.starts_with(b"\"");
                }
                let (result, read, written) = self.parser.read_field(rest, &mut text[end..]);
                (rest, end) = (&rest[read..], end + written);
                let ReadFieldResult::Field { record_end } = result else { break };
                reserve(cells, 1)?;
                cells.push(CellSpan { range: start..end, is_quoted });
                (start, is_inside_cell) = (end, false);
                if record_end {
                    text.truncate(end);
                    self.record.text = String::from_utf8(text).expect("text is cut only at ASCII");
                    return Ok(());
                }
            }
            is_inside_cell = true;
            let Some((_, line)) = self.lines.next()? else {
                let line = self.record.line;
                let cause = format_args!("line {line} opens a quote that is never closed");
                return Err(unreadable(self.lines.path, cause)
                    .with_help(format!("close it, or pass `skip = {line}` if the table starts below it")));
            };
            load(&mut self.input, line, self.separator)?;
        }
    }
}

impl Record {
    /// How many cells it has, the empty ones at its end included.
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// How many cells it has up to the last that is not empty. The first always counts.
    pub fn width(&self) -> usize {
        (1..self.len()).rfind(|&index| !self.cell(index).is_empty()).unwrap_or(0) + 1
    }

    /// Trimmed, and without its quotes.
    pub fn cell(&self, index: usize) -> &str {
        self.text[self.cells[index].range.clone()].trim()
    }

    /// The first [`width`](Record::width) cells.
    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        (0..self.width()).map(|index| self.cell(index))
    }

    pub fn is_quoted(&self, index: usize) -> bool {
        self.cells[index].is_quoted
    }
}

/// A lone `""` is not blank: it is how a missing value is saved in a table of one column.
fn is_blank(line: &str, separator: Separator) -> bool {
    let is_filler = |character: char| {
        character.is_whitespace() || matches!(character, ',' | ';' | '"') || character == separator.0.into()
    };
    line.chars().all(is_filler) && line.trim() != "\"\""
}

fn load(input: &mut Vec<u8>, line: &str, separator: Separator) -> Result<()> {
    input.clear();
    reserve(input, line.len() + 1)?;
    if separator == Separator::SPACES {
        input.extend(line.trim_end().bytes().map(|byte| if byte == b'\t' { b' ' } else { byte }));
    } else {
        input.extend_from_slice(line.as_bytes());
    }
    input.push(b'\n');
    Ok(())
}
