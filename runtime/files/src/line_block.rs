//! Reads the lines that begin in one block of a file's bytes, so that several readers share a file of text.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use spmd_os::file::FileExt;
use spmd_value::{Result, reserve};

use crate::failure::{reading, shrunk, unreadable};
use crate::replace::is_special;

/// How much is read at a time in the search for a line's end.
const CHUNK: u64 = 4096;

/// The text of the lines that begin in the block that `select` picks, given the file's length.
///
/// The first line begins at byte 0, even if that is a byte-order mark, which is dropped.
pub fn read_line_block(path: &str, select: impl FnOnce(usize) -> Range<usize>) -> Result<String> {
    if is_special(Path::new(path)) {
        return Err(unreadable(path, "it is not an ordinary file")
            .with_help("read a pipe on one rank, with `read_text`, and scatter its lines"));
    }
    let failure = |error: io::Error| match error.kind() {
        io::ErrorKind::UnexpectedEof => shrunk("read", path),
        _ => reading(path, error),
    };
    let file = TextFile::open(path).map_err(failure)?;
    let block = select(file.length as usize);
    let block = block.start as u64..block.end as u64;
    let start = file.first_line_in(block.clone()).map_err(failure)?;
    let Some(start) = start else { return Ok(String::new()) };
    let end = file.first_line_in(block.end..file.length).map_err(failure)?.unwrap_or(file.length);

    let (start, mut bytes) = (start.max(file.mark), Vec::new());
    reserve(&mut bytes, (end - start) as usize)?;
    bytes.resize((end - start) as usize, 0);
    file.file.read_exact_at(&mut bytes, start).map_err(failure)?;
    let not_text = |cause: &str| unreadable(path, cause).with_help("save the file as UTF-8");
    if file.encoding == UTF_8 {
        return String::from_utf8(bytes).map_err(|error| {
            not_text(&format!("byte {} is not UTF-8 text", start + error.utf8_error().valid_up_to() as u64))
        });
    }
    let text = file.encoding.decode_without_bom_handling_and_without_replacement(&bytes);
    text.map(Cow::into_owned).ok_or_else(|| not_text("it starts as UTF-16 text, but does not go on so"))
}

struct TextFile {
    file: File,
    length: u64,
    encoding: &'static Encoding,
    /// The length of the byte-order mark.
    mark: u64,
}

impl TextFile {
    fn open(path: &str) -> io::Result<TextFile> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        let start = &mut [0; 3][..length.min(3) as usize];
        file.read_exact_at(start, 0)?;
        let (encoding, mark) = Encoding::for_bom(start).unwrap_or((UTF_8, 0));
        Ok(TextFile { file, length, encoding, mark: mark as u64 })
    }

    /// Where the first line begins that does so among these bytes: after an LF, or after a CR that no LF follows.
    fn first_line_in(&self, bytes: Range<u64>) -> io::Result<Option<u64>> {
        const LF: u16 = b'\n' as u16;
        const CR: u16 = b'\r' as u16;
        if bytes.contains(&0) || bytes.is_empty() {
            return Ok(bytes.contains(&0).then_some(0));
        }
        let width = if self.encoding == UTF_8 { 1 } else { 2 };
        let code_unit = |bytes: &[u8]| match *bytes {
            [high, low] if self.encoding == UTF_16BE => u16::from_be_bytes([high, low]),
            [low, high] => u16::from_le_bytes([low, high]),
            _ => bytes[0].into(),
        };
        let (mut at, end) = (bytes.start.next_multiple_of(width), bytes.end.next_multiple_of(width));
        while at < end {
            // Each chunk starts with the code unit before its first candidate.
            let mut chunk = vec![0; (end.min(at + CHUNK).min(self.length) + width - at) as usize];
            self.file.read_exact_at(&mut chunk, at - width)?;
            let units = chunk.chunks(width as usize).map(code_unit);
            let begins_line = |(before, unit)| before == LF || before == CR && unit != LF;
            if let Some(index) = units.clone().zip(units.skip(1)).position(begins_line) {
                return Ok(Some(at + index as u64 * width));
            }
            at += CHUNK;
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_cut_of_a_file_gives_each_line_once_and_whole() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let long = "x".repeat(CHUNK as usize - 1);
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let parts = ["\n", "\r", "\r\n", "a", "é", "\u{a0d}", "😀", &long];
            let text = String::from_iter((0..random.usize(..12)).map(|_| random.choice(parts).unwrap()));
            let marked = format!("\u{feff}{text}");
            let bytes = match seed % 4 {
                0 => text.clone().into_bytes(),
                1 => marked.into_bytes(),
                2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            };
            std::fs::write(&file, &bytes).unwrap();
            let readers = random.usize(1..20);
            let read = |reader: usize| {
                let block = |length| length * reader / readers..length * (reader + 1) / readers;
                read_line_block(file.path().to_str().unwrap(), block).unwrap()
            };
            let blocks = Vec::from_iter((0..readers).map(read).filter(|block| !block.is_empty()));
            assert_eq!(blocks.concat(), text, "seed {seed}");
            for pair in blocks.windows(2) {
                let ends_in_return = pair[0].ends_with('\r') && !pair[1].starts_with('\n');
                assert!(pair[0].ends_with('\n') || ends_in_return, "seed {seed}");
            }
        }
    }
}
