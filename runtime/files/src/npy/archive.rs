//! Reads one array of an `.npz` file, which is a ZIP archive of `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};

use itertools::Itertools;
use spmd_abi::Type;
use spmd_value::{Array, Result, Shape, descriptors, quote_text};
use zip::ZipArchive;
use zip::result::ZipError;

use super::header::NpyHeader;
use super::{arranged, check, damaged, stored_element};
use crate::failure::{cause, unreadable};

pub const SIGNATURE: &[u8] = b"PK";

pub fn load(path: &str, file: File, ty: &'static Type, name: Option<&str>) -> Result<Array> {
    let refusal = |error| match error {
        ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => {
            unreadable(path, error).with_help("save it with `numpy.savez` or `numpy.savez_compressed`")
        }
        _ => damaged(path, format_args!("it is not a whole archive ({error})")),
    };
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(refusal)?;
    let chosen = choose(path, archive.file_names().collect(), name)?;
    let mut member = archive.by_name(&chosen).map_err(refusal)?;
    let header = NpyHeader::read(path, &mut member)?;
    let shape = check(path, &header, ty, member.size())?;

    // The archive's sizes may be false too, so the array grows only as its elements arrive.
    const PIECE: usize = 16 << 10;
    let broken = |error: io::Error| {
        let cause =
            if error.kind() == ErrorKind::UnexpectedEof { "it ends early".into() } else { cause(&error) };
        damaged(path, format_args!("{} is not whole: {cause}", quote_text(&chosen)))
    };
    let list = descriptors::array(stored_element(ty), 1);
    let (mut elements, mut piece) = (Array::with_capacity(list, 0)?, Array::with_capacity(list, 0)?);
    while elements.len() < shape.count() {
        let wanted = PIECE.min(shape.count() - elements.len());
        if piece.len() != wanted {
            piece = Array::zeroed(list, Shape::new(&[wanted])?)?;
        }
        member.read_exact(piece.as_mut_bytes()?).map_err(broken)?;
        elements.extend(&piece)?;
    }
    // The checksum is compared at the member's end.
    if io::copy(&mut member.take(1), &mut io::sink()).map_err(broken)? > 0 {
        return Err(damaged(path, format_args!("{} is longer than its header says", quote_text(&chosen))));
    }
    arranged(elements, shape, &header, ty)
}

/// The member that is meant. NumPy adds `.npy` to the name of each array.
fn choose(path: &str, members: Vec<&str>, name: Option<&str>) -> Result<String> {
    const MOST_LISTED: usize = 50;
    let bare = |member: &'_ str| member.strip_suffix(".npy").unwrap_or(member).to_owned();
    let chosen = match (name, &members[..]) {
        (None, [only]) => Some(only),
        (None, _) => None,
        (Some(name), _) => members
            .iter()
            .find(|member| bare(member) == name)
            .or(members.iter().find(|member| **member == name)),
    };
    if let Some(chosen) = chosen {
        return Ok(chosen.to_string());
    }
    let more = (members.len() > MOST_LISTED).then(|| "…".to_owned());
    let names =
        members.iter().take(MOST_LISTED).map(|member| quote_text(&bare(member))).chain(more).join(", ");
    Err(match name {
        _ if members.is_empty() => unreadable(path, "the archive is empty"),
        Some(name) => unreadable(path, format_args!("it has no array {}, only {names}", quote_text(name))),
        None => unreadable(path, format_args!("it holds several arrays: {names}"))
            .with_help(format!("pick one, as with `name = {}`", quote_text(&bare(members[0])))),
    })
}
