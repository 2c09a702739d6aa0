//! Gives the lines of a file, as often as they are needed.

use std::fs::File;
use std::io::{Read, Seek};

use spmd_value::{Result, reserve};

use crate::failure::reading;
use crate::text::{Decoder, Lines};

pub struct Source<'a> {
    pub path: &'a str,
    /// How many leading lines are passed over.
    pub skip: usize,
    contents: Contents,
}

/// One pass over the lines of a [`Source`].
pub struct Pass<'a> {
    pub path: &'a str,
    skip: usize,
    decoder: Decoder<Box<dyn Read + 'a>>,
    lines: Lines,
    /// Of the latest line, from 1.
    number: usize,
    has_nul: bool,
}

enum Contents {
    File(File),
    /// Of a pipe, which cannot be read twice.
    Bytes(Vec<u8>),
}

impl Source<'_> {
    pub fn open(path: &str, skip: usize) -> Result<Source<'_>> {
        let file = File::open(path).map_err(|error| reading(path, error))?;
        let regular = file.metadata().is_ok_and(|found| found.is_file());
        let contents = if regular { Contents::File(file) } else { Contents::Bytes(read_all(path, &file)?) };
        Ok(Source { path, skip, contents })
    }

    /// Starts again from the top. An earlier pass cannot go on after that.
    pub fn pass(&self) -> Result<Pass<'_>> {
        let bytes: Box<dyn Read> = match &self.contents {
            Contents::File(file) => {
                (&*file).rewind().map_err(|error| reading(self.path, error))?;
                Box::new(file)
            }
            Contents::Bytes(bytes) => Box::new(&bytes[..]),
        };
        let (decoder, lines) = (Decoder::new(bytes), Lines::default());
        Ok(Pass { path: self.path, skip: self.skip, decoder, lines, number: 0, has_nul: false })
    }
}

impl Pass<'_> {
    /// Whether any bytes so far were not text, and have become U+FFFD.
    pub fn has_replaced(&self) -> bool {
        self.decoder.has_replaced()
    }

    /// Whether a NUL has been read, perhaps in a line that is yet to come.
    pub fn has_nul(&self) -> bool {
        self.has_nul
    }

    /// The next line, after its number.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(usize, &str)>> {
        let mut has_ended = false;
        loop {
            while self.lines.advance() {
                self.number += 1;
                if self.number > self.skip {
                    return Ok(Some((self.number, self.lines.current())));
                }
            }
            if has_ended {
                return Ok(None);
            }
            let more = self.decoder.read().map_err(|error| reading(self.path, error))?;
            has_ended = more.is_none();
            self.has_nul |= more.is_some_and(|text| memchr::memchr(0, text.as_bytes()).is_some());
            self.lines.push(more)?;
        }
    }
}

/// A file without an end runs out of memory with a report.
fn read_all(path: &str, file: &File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let room = bytes.len().max(4096);
        reserve(&mut bytes, room)?;
        if file.take(room as u64).read_to_end(&mut bytes).map_err(|error| reading(path, error))? < room {
            return Ok(bytes);
        }
    }
}
