//! Turns the bytes of a file or of standard input into text, and the text into lines.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

use spmd_value::{Result, Text, reserve};

use crate::failure::{reading, unreadable};

/// The size of one read: what a pipe holds.
const CHUNK: usize = 64 << 10;

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and drops the mark. Other bytes become U+FFFD.
///
/// It never waits for more bytes than one read gives, so it serves a terminal too.
pub struct Decoder<R> {
    source: R,
    decoder: encoding_rs::Decoder,
    bytes: Vec<u8>,
    text: String,
    has_replaced: bool,
}

/// Cuts text that arrives in pieces into lines, which end in LF, CRLF or CR.
#[derive(Default)]
pub struct Lines {
    text: String,
    current: Range<usize>,
    /// Where the next line starts.
    start: usize,
    /// The next line is known to have no end among this many bytes.
    searched: usize,
    /// Whether the current line ended in CR, so that an LF which follows belongs to it.
    is_after_return: bool,
}

pub fn read_text(path: &str) -> Result<Text> {
    let file = File::open(path).map_err(|error| reading(path, error))?;
    let mut bytes = Vec::new();
    reserve(&mut bytes, file.metadata().map_or(0, |found| found.len() as usize))?;
    let mut decoder = Decoder::new(file);
    while let Some(text) = decoder.read().map_err(|error| reading(path, error))? {
        reserve(&mut bytes, text.len())?;
        bytes.extend_from_slice(text.as_bytes());
        if decoder.has_replaced() {
            break;
        }
    }
    let text = str::from_utf8(&bytes).expect("the decoder gives UTF-8");
    if decoder.has_replaced() {
        let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let line = before.split('\n').count();
        let help = if text.contains('\0') {
            "it seems to be a binary file; `io.load` reads .npy files"
        } else {
            "save the file as UTF-8"
        };
        return Err(unreadable(path, format_args!("line {line} is not UTF-8 text")).with_help(help));
    }
    Text::new(text)
}

/// Appends to a string whose size a file decides.
#[inline(always)]
pub fn push_str(text: &mut String, more: &str) -> Result<()> {
    #[cold]
    fn enlarge(text: &mut String, additional: usize) -> Result<()> {
        let mut bytes = std::mem::take(text).into_bytes();
        let reserved = reserve(&mut bytes, additional);
        *text = String::from_utf8(bytes).expect("the bytes are unchanged");
        reserved
    }
    if more.len() > text.capacity() - text.len() {
        enlarge(text, more.len())?;
    }
    text.push_str(more);
    Ok(())
}

impl<R: Read> Decoder<R> {
    pub fn new(source: R) -> Decoder<R> {
        let decoder = encoding_rs::UTF_8.new_decoder();
        Decoder { source, decoder, bytes: Vec::new(), text: String::new(), has_replaced: false }
    }

    /// The text of one more read, which may be empty, or `None` at the end.
    pub fn read(&mut self) -> io::Result<Option<&str>> {
        self.bytes.resize(CHUNK, 0);
        let count = self.source.read(&mut self.bytes)?;
        let is_last = count == 0;
        self.text.clear();
        self.text.reserve(self.decoder.max_utf8_buffer_length(count).expect("a chunk is small"));
        let (_, _, replaced) = self.decoder.decode_to_string(&self.bytes[..count], &mut self.text, is_last);
        self.has_replaced |= replaced;
        if is_last {
            // A decoder cannot be used past its end, but a terminal can be read on after Ctrl-D.
            self.decoder = self.decoder.encoding().new_decoder_without_bom_handling();
        }
        Ok(if is_last && self.text.is_empty() { None } else { Some(&self.text) })
    }

    /// Whether any bytes so far were not text.
    pub fn has_replaced(&self) -> bool {
        self.has_replaced
    }
}

impl Lines {
    /// Takes what [`Decoder::read`] gave. At the end, a last line that lacks its line end gets one.
    pub fn push(&mut self, more: Option<&str>) -> Result<()> {
        self.text.drain(..self.start);
        (self.start, self.current) = (0, 0..0);
        let is_open = !self.text.is_empty() && !self.text.ends_with(['\n', '\r']);
        let more = more.unwrap_or(if is_open { "\n" } else { "" });
        push_str(&mut self.text, more)
    }

    /// Moves on to the next line, if all of it has arrived.
    #[inline]
    pub fn advance(&mut self) -> bool {
        let bytes = self.text.as_bytes();
        if self.is_after_return && self.start < self.text.len() {
            self.is_after_return = false;
            self.start += usize::from(bytes[self.start] == b'\n');
        }
        let from = self.start + self.searched;
        let Some(end) = memchr::memchr2(b'\n', b'\r', &bytes[from..]).map(|at| from + at) else {
            self.searched = self.text.len() - self.start;
            return false;
        };
        self.is_after_return = bytes[end] == b'\r';
        (self.current, self.start, self.searched) = (self.start..end, end + 1, 0);
        true
    }

    /// The line that [`advance`](Lines::advance) has just found, without its end.
    #[inline]
    pub fn current(&self) -> &str {
        &self.text[self.current.clone()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives one byte at a time, as a slow pipe may.
    struct Trickle<'a>(&'a [u8]);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(&mut buffer[..1])
        }
    }

    fn lines_of(source: impl Read) -> Vec<String> {
        let (mut decoder, mut lines, mut found) = (Decoder::new(source), Lines::default(), Vec::new());
        loop {
            let more = decoder.read().unwrap();
            lines.push(more).unwrap();
            while lines.advance() {
                found.push(lines.current().to_owned());
            }
            if more.is_none() {
                return found;
            }
        }
    }

    #[test]
    fn lines_are_the_same_in_every_encoding_however_the_bytes_arrive() {
        let text = "\u{feff}é\r\n\n😀\r\rlast";
        let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes().to_vec(), text.as_bytes()[3..].to_vec(), little, big] {
            assert_eq!(lines_of(&bytes[..]), ["é", "", "😀", "", "last"]);
            assert_eq!(lines_of(Trickle(&bytes)), ["é", "", "😀", "", "last"]);
        }
    }

    #[test]
    fn a_line_shorter_than_a_byte_order_mark_needs_no_second_read() {
        assert_eq!(Decoder::new(b"5\n".chain(&b"6\n"[..])).read().unwrap(), Some("5\n"));
    }

    #[test]
    fn a_file_is_read_as_it_is_or_refused() {
        let outcome = |contents: &[u8]| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, contents).unwrap();
            match read_text(file.path().to_str().unwrap()) {
                Ok(text) => text.to_string(),
                Err(error) => format!("{}; {}", error.message.split_once(": ").unwrap().1, error.help),
            }
        };
        assert_eq!(outcome(b"\xff\xfea\0\r\0\n\0"), "a\r\n");
        assert_eq!(outcome("\u{feff}\u{fffd}\0".as_bytes()), "\u{fffd}\0");
        assert_eq!(outcome(b"a\nL\xe4nge"), "line 2 is not UTF-8 text; save the file as UTF-8");
        assert_eq!(outcome(b"a\n\xc3"), "line 2 is not UTF-8 text; save the file as UTF-8");
        assert_eq!(
            outcome(b"\x93NUMPY\x01\0"),
            "line 1 is not UTF-8 text; it seems to be a binary file; `io.load` reads .npy files"
        );
    }
}
