//! Words the errors of reading and writing a file.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

use spmd_abi::ErrorCode;
use spmd_value::Error;

pub fn unreadable(path: &str, cause: impl Display) -> Error {
    failed_to("read", path, cause)
}

pub fn reading(path: &str, error: io::Error) -> Error {
    // Windows says of a folder only that access is denied.
    if error.kind() == ErrorKind::PermissionDenied && Path::new(path).is_dir() {
        return unreadable(path, io::Error::from(ErrorKind::IsADirectory));
    }
    if error.kind() != ErrorKind::NotFound {
        return unreadable(path, cause(&error));
    }
    let failure = unreadable(path, "there is no such file");
    if Path::new(path).has_root() {
        return failure;
    }
    failure.with_help("a relative path starts from the folder where spmd was run")
}

/// `action` is a verb, such as `list`.
pub fn failed_to(action: &str, path: &str, cause: impl Display) -> Error {
    Error::new(ErrorCode::Io, format!("cannot {action} {}: {cause}", shown(path)))
}

pub fn writing(path: &str, error: io::Error) -> Error {
    let cause =
        if error.kind() == ErrorKind::NotFound { "its folder does not exist".into() } else { cause(&error) };
    failed_to("write", path, cause)
}

pub fn shrunk(action: &str, path: &str) -> Error {
    failed_to(action, path, "it has become shorter while it was open")
        .with_help("something else has cut the file; let that finish before opening it")
}

/// A long path keeps its end, which names the file.
pub fn shown(path: &str) -> String {
    let start = path.ceil_char_boundary(path.len().saturating_sub(200));
    format!("{}{:?}", if start > 0 { "…" } else { "" }, &path[start..])
}

/// Without the error number, and the name of any temporary file after it.
pub fn cause(error: &io::Error) -> String {
    let text = error.to_string();
    text.split_once(" (os error")
        .map_or(text.clone(), |(words, _)| words.trim_end_matches('.').to_lowercase())
}
