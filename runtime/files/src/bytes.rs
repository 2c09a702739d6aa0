//! Reads and writes a whole file as bytes, and appends to one.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use spmd_os::RangeLock;
use spmd_os::file::{self, FileExt};
use spmd_value::{Array, Result, descriptors, reserve};

use crate::failure::{reading, writing};
use crate::replace::{LeftToWrite, StandardStream, is_special, replace};

/// The length that the system gives is only a hint, since a pipe has none and a file may grow.
pub fn read_bytes(path: &str) -> Result<Array> {
    let mut file = File::open(path).map_err(|error| reading(path, error))?;
    let length = file.metadata().map_or(0, |found| found.len() as usize);
    let mut bytes = Array::with_capacity(descriptors::list(descriptors::byte()), length)?;
    let mut chunk = vec![0; 64 << 10];
    loop {
        match file.read(&mut chunk).map_err(|error| reading(path, error))? {
            0 => return Ok(bytes),
            count => bytes.extend_from_slice(&chunk[..count])?,
        }
    }
}

pub fn write_bytes(path: &str, bytes: &[u8]) -> LeftToWrite {
    replace(path, |file| file.write_all(bytes))
}

/// Adds all of `text` or none of it, in the file's own encoding. A missing file is made.
pub fn append_text(path: &str, text: &str) -> LeftToWrite {
    if is_special(Path::new(path)) || StandardStream::at(Path::new(path)).is_some() {
        return write_bytes(path, text.as_bytes());
    }
    append(path, &encoded_for(path, text)?).map(|()| None).map_err(|error| writing(path, error))
}

/// NFS has no atomic append: the client writes at the end that it last saw. Taking a lock makes it look again.
fn append(path: &str, bytes: &[u8]) -> io::Result<()> {
    let file = file::open_to_append(Path::new(path))?;
    let lock = RangeLock::acquire(&file, 0..u64::MAX);
    let length = file.metadata()?.len();
    if let Err(error) = (&file).write_all(bytes) {
        // Without the lock, what follows the old end may be another writer's.
        if lock.is_ok() {
            let _ = file::shorten(&file, length);
        }
        return Err(error);
    }
    drop(lock);
    // A network file system may report a full disk only now.
    file::close(file)
}

/// UTF-16 if the file starts with its byte-order mark.
fn encoded_for<'a>(path: &str, text: &'a str) -> Result<Cow<'a, [u8]>> {
    let mut mark = [0; 2];
    let encode = match File::open(path).and_then(|file| file.read_exact_at(&mut mark, 0)).map(|()| mark) {
        Ok([0xff, 0xfe]) => u16::to_le_bytes,
        Ok([0xfe, 0xff]) => u16::to_be_bytes,
        _ => return Ok(text.as_bytes().into()),
    };
    let mut bytes = Vec::new();
    reserve(&mut bytes, 2 * text.len())?;
    bytes.extend(text.encode_utf16().flat_map(encode));
    Ok(bytes.into())
}
