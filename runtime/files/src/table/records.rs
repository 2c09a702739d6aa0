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
use crate::text::push_str;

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
    /// Whether the cells lie in `text`, where the parser has put them, and not in `written`.
    is_parsed: bool,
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
                push_str(&mut self.record.written, line)?;
                self.record.is_parsed =
                    self.separator == Separator::SPACES || !self.record.cut(self.separator)?;
                if self.record.is_parsed {
                    load(&mut self.input, line, self.separator)?;
                    self.split()?;
                }
                return Ok(Some(&self.record));
            }
        }
    }

    /// The lines that it reads.
    pub fn pass(&self) -> &Pass<'a> {
        &self.lines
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
    #[inline(always)]
    pub fn cell(&self, index: usize) -> &str {
        trimmed(&self.store()[self.cells[index].range.clone()])
    }

    /// Every [`cell`](Record::cell), but with the spaces between its quotes.
    #[inline(always)]
    pub fn contents(&self) -> impl Iterator<Item = &str> {
        let store = self.store();
        self.cells.iter().map(move |span| {
            let cell = &store[span.range.clone()];
            if span.is_quoted { cell } else { trimmed(cell) }
        })
    }

    /// The first [`width`](Record::width) cells.
    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        (0..self.width()).map(|index| self.cell(index))
    }

    /// Whether a cell holds the character.
    pub fn has(&self, character: char) -> bool {
        self.store().contains(character)
    }

    pub fn is_quoted(&self, index: usize) -> bool {
        self.cells[index].is_quoted
    }

    #[inline(always)]
    fn store(&self) -> &str {
        if self.is_parsed { &self.text } else { &self.written }
    }

    /// Finds the cells where they are written, which is several times as fast as the parser. It gives false unless
    /// every quote stands right at an end of a cell.
    fn cut(&mut self, Separator(separator): Separator) -> Result<bool> {
        let line = self.written.as_bytes();
        self.cells.clear();
        let (mut start, mut quotes) = (0, 0);
        let mut end_cell = |start: usize, end: usize, is_quoted: bool| {
            let margin = usize::from(is_quoted);
            reserve(&mut self.cells, 1)
                .map(|()| self.cells.push(CellSpan { range: start + margin..end - margin, is_quoted }))
        };
        for (first, block) in (0..).step_by(64).zip(line.chunks(64)) {
            let mut marks = positions_of([separator, b'"'], block);
            while marks != 0 {
                let at = first + marks.trailing_zeros() as usize;
                marks &= marks - 1;
                match (line[at] == separator, quotes) {
                    (true, 1) => {}
                    (true, _) => {
                        end_cell(start, at, quotes == 2)?;
                        (start, quotes) = (at + 1, 0);
                    }
                    (false, 0) if at == start => quotes = 1,
                    (false, 1) if line.get(at + 1).is_none_or(|&next| next == separator) => quotes = 2,
                    (false, _) => return Ok(false),
                }
            }
        }
        if quotes != 1 {
            end_cell(start, line.len(), quotes == 2)?;
        }
        Ok(quotes != 1)
    }
}

#[inline(always)]
fn trimmed(cell: &str) -> &str {
    let is_tight = |edge: Option<&u8>| edge.is_some_and(u8::is_ascii_graphic);
    if is_tight(cell.as_bytes().first()) && is_tight(cell.as_bytes().last()) { cell } else { cell.trim() }
}

/// A bit for each of up to 64 bytes, which is set where that is one of the two. Cells are too short for a search of each
/// to pay.
#[inline(always)]
fn positions_of(wanted: [u8; 2], block: &[u8]) -> u64 {
    let one_by_one = || block.iter().rev().fold(0, |bits, byte| bits << 1 | u64::from(wanted.contains(byte)));
    from_both_ends::<32>(wanted, block)
        .or_else(|| from_both_ends::<16>(wanted, block))
        .or_else(|| from_both_ends::<8>(wanted, block))
        .unwrap_or_else(one_by_one)
}

/// The same for `N` to `2 * N` bytes, from the first and the last `N`.
#[inline(always)]
fn from_both_ends<const N: usize>(wanted: [u8; 2], block: &[u8]) -> Option<u64> {
    // The product gathers the lowest bit of each byte in its top byte.
    let gathered = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    let mut bits = 0;
    for (bytes, first) in [(block.first_chunk::<N>()?, 0), (block.last_chunk::<N>()?, block.len() - N)] {
        let flags = bytes.map(|byte| u8::from(byte == wanted[0]) | u8::from(byte == wanted[1]));
        bits |= flags.as_chunks().0.iter().rev().fold(0, |bits, flags| bits << 8 | gathered(flags)) << first;
    }
    Some(bits)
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
