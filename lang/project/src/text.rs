//! Reads a source file, and says plainly why one cannot be read.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use spmd_syntax::{Diagnostic, MAX_SOURCE, error};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct FileText {
    /// Without the byte-order mark, and with its line ends as they are.
    pub text: String,
    pub has_byte_order_mark: bool,
}

impl FileText {
    pub fn new(mut text: String) -> FileText {
        let has_byte_order_mark = text.starts_with(BYTE_ORDER_MARK);
        if has_byte_order_mark {
            text.drain(..BYTE_ORDER_MARK.len());
        }
        FileText { text, has_byte_order_mark }
    }

    /// The contents of a file with this text.
    pub fn contents(&self) -> String {
        [if self.has_byte_order_mark { BYTE_ORDER_MARK } else { "" }, &self.text].concat()
    }
}

/// The report has no label, since there is no text to point into.
pub fn read(path: &Path) -> Result<FileText, Box<Diagnostic>> {
    read_from(File::open(path).map_err(|error| unreadable(path, &error))?, path)
}

/// Reads a source text from anything, which reports call by `path`.
pub fn read_from(input: impl Read, path: &Path) -> Result<FileText, Box<Diagnostic>> {
    let mut bytes = Vec::new();
    input.take(MAX_SOURCE as u64 + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
    let name = path.display();
    if bytes.len() > MAX_SOURCE {
        let message =
            format!("`{name}` is larger than {} MiB, the limit for a source file", MAX_SOURCE >> 20);
        let help = "keep data in a file of its own, and read it with `std.io`";
        return Err(Diagnostic::error("syntax", message).help(help).into());
    }
    let wrong_encoding = |message| {
        Box::new(Diagnostic::error("syntax", message).help("save the file again, with UTF-8 as its encoding"))
    };
    let binary = || {
        let message = format!("`{name}` is a binary file, not text");
        Box::new(Diagnostic::error("syntax", message).help("name the program's `.spmd` file"))
    };
    let controls = bytes.iter().filter(|&&byte| is_control(byte.into())).count();
    // A stray control character is reported where it stands.
    let has_many_controls = controls > 1 + bytes.len() / 16;
    let (bytes, valid) = match String::from_utf8(bytes) {
        Ok(text) if !has_many_controls => return Ok(FileText::new(text)),
        Ok(text) => (text.into_bytes(), None),
        Err(error) => {
            let valid = error.utf8_error().valid_up_to();
            (error.into_bytes(), Some(valid))
        }
    };
    if let Some(encoding) = wide_encoding(&bytes) {
        return Err(wrong_encoding(format!(
            "`{name}` is {encoding} text, and a source file has to be UTF-8"
        )));
    }
    let (Some(valid), 0, true) = (valid, controls, bytes.iter().any(u8::is_ascii)) else {
        return Err(binary());
    };
    let line = bytes[..valid].iter().filter(|&&byte| byte == b'\n').count() + 1;
    let byte = bytes[valid];
    Err(wrong_encoding(format!("`{name}` is not UTF-8 text: line {line} holds the byte 0x{byte:02X}")))
}

/// The encoding in which the bytes read as a program, which is mostly ASCII. It serves only to word a refusal.
fn wide_encoding(bytes: &[u8]) -> Option<&'static str> {
    let reads = |width: usize, big_endian: bool| {
        let append = |unit: u32, &byte: &u8| unit << 8 | u32::from(byte);
        let units = bytes
            .chunks_exact(width)
            .map(|unit| if big_endian { unit.iter().fold(0, append) } else { unit.iter().rfold(0, append) });
        let is_marked = units.clone().next() == Some(0xfeff);
        let ascii = units.clone().filter(|&unit| unit < 0x80).count();
        !units.clone().any(is_control) && ascii > if is_marked { 0 } else { units.len() / 2 }
    };
    let mut encodings = [("UTF-32", 4), ("UTF-16", 2)].into_iter();
    encodings.find(|&(_, width)| reads(width, false) || reads(width, true)).map(|(name, _)| name)
}

/// Whether no text would hold this character. Tabs, line and page ends, and escapes for a terminal do occur.
fn is_control(character: u32) -> bool {
    matches!(character, 0..=0x08 | 0x0e..=0x19 | 0x1c..=0x1f)
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    let name = path.display();
    match error.kind() {
        ErrorKind::NotFound => {
            let report = error!("io", "there is no file `{name}`");
            match path.with_added_extension("spmd") {
                meant if meant.is_file() => report.help(format!("did you mean `{}`?", meant.display())),
                _ if path.to_string_lossy().starts_with(['–', '—', '−']) => {
                    report.help("if this is an option, its dash has been typeset: type `-` in its place")
                }
                _ => report,
            }
        }
        // Windows says of a folder only that access is denied.
        _ if path.is_dir() => error!("io", "`{name}` is a folder, not a source file")
            .help("name one of the `.spmd` files in it"),
        _ => error!("io", "cannot read `{name}`: {error}"),
    }
}
