//! Asks what is in a folder, makes folders and removes files.

use std::fs;
use std::io::{self, ErrorKind};

use spmd_value::Result;

use crate::failure::{cause, failed_to};
use crate::replace::DRAFT_PREFIX;

/// It fails where the system cannot tell, as below a folder that may not be searched.
pub fn exists(path: &str) -> Result<bool> {
    match fs::exists(path) {
        Err(error) if error.kind() == ErrorKind::NotADirectory => Ok(false),
        answer => answer.map_err(|error| failed_to("look for", path, cause(&error))),
    }
}

/// Sorted, and without drafts. What is not UTF-8 in a name becomes U+FFFD.
pub fn list_dir(path: &str) -> Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    let listed = fs::read_dir(path).and_then(|entries| entries.map(name).collect());
    let mut names: Vec<String> = listed.map_err(|error| match error.kind() {
        ErrorKind::NotFound => failed_to("list", path, "there is no such folder"),
        ErrorKind::NotADirectory => failed_to("list", path, "it is not a folder"),
        _ => failed_to("list", path, cause(&error)),
    })?;
    names.retain(|name| !name.starts_with(DRAFT_PREFIX));
    names.sort_unstable();
    Ok(names)
}

pub fn make_dir(path: &str) -> Result<()> {
    fs::create_dir_all(path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists | ErrorKind::NotADirectory => {
            failed_to("make the folder", path, "a file is in the way")
        }
        _ => failed_to("make the folder", path, cause(&error)),
    })
}

pub fn remove_file(path: &str) -> Result<()> {
    fs::remove_file(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => failed_to("remove", path, "there is no such file")
            .with_help("remove it on one rank only, and ask `exists(path)` first if it may be missing"),
        ErrorKind::IsADirectory => failed_to("remove", path, "it is a folder"),
        _ => failed_to("remove", path, cause(&error)),
    })
}
