//! Gives the rows of a table's file as text, as often as they are needed.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};

use encoding_rs_io::DecodeReaderBytesBuilder;
use spmd_value::{Result, reserve};

use super::cells::starts_with_spreadsheet_error;
use crate::failure::reading;
use crate::text::read_all;

pub struct Source<'a> {
    pub path: &'a str,
    contents: Contents,
}

enum Contents {
    File(File),
    /// Of a pipe, which cannot be read twice.
    Bytes(Vec<u8>),
}

impl Source<'_> {
    pub fn open(path: &str) -> Result<Source<'_>> {
        let file = File::open(path).map_err(|error| reading(path, error))?;
        let regular = file.metadata().is_ok_and(|found| found.is_file());
        let contents = if regular { Contents::File(file) } else { Contents::Bytes(read_all(path, &file)?) };
        Ok(Source { path, contents })
    }

    /// Visits each line that is neither blank nor a comment, with its number, and gives back the last.
    pub fn for_each_row(&self, mut visit: impl FnMut(usize, &str) -> Result<()>) -> Result<String> {
        let bytes: Box<dyn Read> = match &self.contents {
            Contents::File(file) => {
                (&*file).rewind().map_err(|error| reading(self.path, error))?;
                Box::new(file)
            }
            Contents::Bytes(bytes) => Box::new(&bytes[..]),
        };
        let text = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(bytes);
        let mut lines =
            Lines { path: self.path, text: BufReader::with_capacity(1 << 16, text), after_return: false };
        let (mut line, mut last, mut number) = (Vec::new(), Vec::new(), 0);
        while lines.read(&mut line)? {
            number += 1;
            let row = str::from_utf8(&line).expect("the decoder gives UTF-8");
            if !is_skipped(row) {
                visit(number, row)?;
                std::mem::swap(&mut line, &mut last);
            }
        }
        Ok(String::from_utf8(last).expect("the decoder gives UTF-8"))
    }
}

fn is_skipped(row: &str) -> bool {
    let is_filler = |character: char| character.is_whitespace() || matches!(character, ',' | ';' | '"');
    (row.trim_start().starts_with('#') && !starts_with_spreadsheet_error(row))
        || (row.chars().all(is_filler) && row.trim() != "\"\"")
}

/// A line ends in LF, CRLF or CR.
struct Lines<'a, R> {
    path: &'a str,
    text: R,
    after_return: bool,
}

impl<R: BufRead> Lines<'_, R> {
    /// Says whether there was another line.
    fn read(&mut self, line: &mut Vec<u8>) -> Result<bool> {
        line.clear();
        loop {
            let buffer = self.text.fill_buf().map_err(|error| reading(self.path, error))?;
            if buffer.is_empty() {
                return Ok(!line.is_empty());
            }
            if std::mem::take(&mut self.after_return) && buffer[0] == b'\n' {
                self.text.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let length = end.unwrap_or(buffer.len());
            reserve(line, length)?;
            line.extend_from_slice(&buffer[..length]);
            self.after_return = end.is_some_and(|end| buffer[end] == b'\r');
            self.text.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}
