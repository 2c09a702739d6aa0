//! Splits the lines of a table into cells of text. It knows nothing of numbers or headers.
//!
//! The `csv` crate's parser is fed a line and a field at a time. Its `Reader` would not say which cells were quoted,
//! count lines that end in CR, take runs of spaces for one separator, or report running out of memory.

use std::mem::take;
use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder, Terminator};
use spmd_value::{Result, reserve};

use super::separator::Separator;
use crate::failure::unreadable;
use crate::source::{Pass, Source};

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
    /// Holds the contents of all cells.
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
                if self.separator == Separator::SPACES || memchr::memchr(b'"', &self.input).is_some() {
                    self.split()?;
                } else {
                    self.record.split_unquoted(self.separator)?;
                }
                return Ok(Some(&self.record));
            }
        }
    }

    /// Whether any bytes so far were not text, and have become U+FFFD.
    pub fn has_replaced(&self) -> bool {
        self.lines.has_replaced()
    }

    /// The record that [`next`](Records::next) has just given.
    pub fn current(&self) -> &Record {
        &self.record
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
                let consumed = &rest[..read];
                (rest, end) = (&rest[read..], end + written);
                let ReadFieldResult::Field { record_end } = result else { break };
                // The parser keeps the spaces between a closing quote and the separator.
                end -= consumed.iter().rev().skip(1).take_while(|byte| matches!(byte, b' ' | b'\t')).count();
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
    #[inline]
    pub fn cell(&self, index: usize) -> &str {
        let cell = &self.text[self.cells[index].range.clone()];
        let is_tight = |edge: Option<&u8>| edge.is_some_and(u8::is_ascii_graphic);
        if is_tight(cell.as_bytes().first()) && is_tight(cell.as_bytes().last()) { cell } else { cell.trim() }
    }

    /// As [`cell`](Record::cell), but spaces between quotes are kept.
    #[inline]
    pub fn contents(&self, index: usize) -> &str {
        if self.is_quoted(index) { &self.text[self.cells[index].range.clone()] } else { self.cell(index) }
    }

    /// The first [`width`](Record::width) cells.
    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        (0..self.width()).map(|index| self.cell(index))
    }

    /// Whether a cell holds the character.
    pub fn has(&self, character: char) -> bool {
        self.text.contains(character)
    }

    pub fn is_quoted(&self, index: usize) -> bool {
        self.cells[index].is_quoted
    }

    /// A line without quotes needs no parser, which takes several times as long.
    fn split_unquoted(&mut self, separator: Separator) -> Result<()> {
        self.text.clone_from(&self.written);
        self.cells.clear();
        let mut start = 0;
        for end in memchr::memchr_iter(separator.0, self.text.as_bytes()).chain([self.text.len()]) {
            reserve(&mut self.cells, 1)?;
            self.cells.push(CellSpan { range: start..end, is_quoted: false });
            start = end + 1;
        }
        Ok(())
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
