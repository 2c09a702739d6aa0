//! Whole files of text.

use std::fs::File;
use std::io::Read;

use spmd_value::{Result, Text, reserve};

use crate::failure::{reading, unreadable};
use crate::replace::{Written, replace};

/// The file is UTF-8; a byte-order mark is dropped.
pub fn read_text(path: &str) -> Result<Text> {
    let bytes = read_all(path, &File::open(path).map_err(|error| reading(path, error))?)?;
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        unreadable(path, format_args!("line {line} is not UTF-8 text")).with_help("save the file as UTF-8")
    })?;
    Text::new(text.strip_prefix('\u{feff}').unwrap_or(text))
}

pub fn write_text(path: &str, text: &str) -> Written {
    replace(path, |file| file.write_all(text.as_bytes()))
}

/// A file without an end runs out of memory with a report.
pub(crate) fn read_all(path: &str, file: &File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut room = file.metadata().map_or(0, |found| found.len() as usize) + 4096;
    loop {
        reserve(&mut bytes, room)?;
        if file.take(room as u64).read_to_end(&mut bytes).map_err(|error| reading(path, error))? < room {
            return Ok(bytes);
        }
        room = bytes.len();
    }
}
