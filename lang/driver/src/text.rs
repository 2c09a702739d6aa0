//! Reads a source file, and says plainly why one cannot be read.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use spmd_syntax::{Diagnostic, MAX_SOURCE};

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
    // A stray zero is reported where it stands. The UTF-16 of Latin letters has one in every other byte, and no runs.
    let is_wide = bytes.iter().filter(|&&byte| byte == 0).count() > 1 + bytes.len() / 16;
    if is_wide && bytes.windows(8).any(|run| run == [0; 8]) {
        let message = format!("`{name}` is a binary file, not text");
        return Err(Diagnostic::error("syntax", message).help("name the program's `.spmd` file").into());
    }
    let wrong_encoding = |message| {
        Box::new(Diagnostic::error("syntax", message).help("save the file again, with UTF-8 as its encoding"))
    };
    if is_wide || matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(wrong_encoding(format!("`{name}` is UTF-16 text, and a source file has to be UTF-8")));
    }
    String::from_utf8(bytes).map(FileText::new).map_err(|error| {
        let (valid, rest) = error.as_bytes().split_at(error.utf8_error().valid_up_to());
        let line = valid.iter().filter(|&&byte| byte == b'\n').count() + 1;
        wrong_encoding(format!("`{name}` is not UTF-8 text: line {line} holds the byte 0x{:02X}", rest[0]))
    })
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    let name = path.display();
    match error.kind() {
        ErrorKind::NotFound => {
            let report = Diagnostic::error("io", format!("there is no file `{name}`"));
            match path.with_added_extension("spmd") {
                meant if meant.is_file() => report.help(format!("did you mean `{}`?", meant.display())),
                _ if path.to_string_lossy().starts_with(['–', '—', '−']) => {
                    report.help("if this is an option, its dash has been typeset: type `-` in its place")
                }
                _ => report,
            }
        }
        ErrorKind::IsADirectory => {
            Diagnostic::error("io", format!("`{name}` is a folder, not a source file"))
                .help("name one of the `.spmd` files in it")
        }
        _ => Diagnostic::error("io", format!("cannot read `{name}`: {error}")),
    }
}
