//! NumPy's `.npy` files of numbers, `complex` or `bool`, whole or a block at a time, and its `.npz` archives of them.

mod archive;
mod header;

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use spmd_abi::{ErrorCode, Kind, Type};
use spmd_value::{Array, Error, Result, Shape, descriptors, quote_text};

use self::header::Header;
use crate::failure::{reading, shown, unreadable, writing};
use crate::replace::{Draft, Written, replace, sync};

/// Why a part was not written to a draft.
#[derive(Debug, derive_more::From)]
pub enum NpyRefusal {
    /// The draft is not there for this writer.
    Unseen,
    /// The draft holds elements of this other type.
    #[from(skip)]
    Element(&'static str),
    Failure(Error),
}

/// Reads an array of type `ty` from a `.npy` file, or from an archive, where `name` picks one.
pub fn load(path: &str, ty: &'static Type, name: Option<&str>) -> Result<Array> {
    let (file, mut start) = (File::open(path).map_err(|error| reading(path, error))?, [0; 2]);
    if file.read_exact_at(&mut start, 0).is_ok() && start == archive::SIGNATURE {
        return archive::load(path, file, ty, name);
    }
    let array = read_block(path, &file, ty, 0, |extent| Ok(0..extent));
    match name {
        Some(name) if array.is_ok() => {
            let cause = format_args!("it is no archive, and its one array is not named {}", quote_text(name));
            Err(unreadable(path, cause).with_help("leave out `name`"))
        }
        _ => array,
    }
}

/// Reads part of an array of type `ty`: the indexes along `axis` that `select` picks, given their number.
pub fn load_block(
    path: &str,
    ty: &'static Type,
    axis: i64,
    select: impl FnOnce(usize) -> Result<Range<usize>>,
) -> Result<Array> {
    read_block(path, &File::open(path).map_err(|error| reading(path, error))?, ty, axis, select)
}

pub fn save(path: &str, array: &Array) -> Written {
    replace(path, |file| {
        file.write_all(&Header::encode(array.element(), &array.shape()))?;
        in_bytes(array, 0..array.byte_length(), |_, bytes| file.write_all(bytes))
    })
}

/// Starts a draft that several writers fill with [`write_block`], and gives its name.
pub fn begin_blocks(path: &str, element: &Type, whole: Shape) -> Result<String> {
    let begin = || {
        let mut draft = Draft::new(path)?;
        draft.file.write_all(&Header::encode(element, &whole))?;
        sync(&draft.file)?;
        Ok(draft.name())
    };
    begin().map_err(|error| writing(path, error))
}

/// Writes a part that starts at index `start` along an axis. Its shape fits the draft's.
pub fn write_block(
    path: &str,
    draft: &str,
    part: &Array,
    axis: usize,
    start: usize,
) -> std::result::Result<(), NpyRefusal> {
    let draft = Draft::open(path, draft).map_err(|error| match error.kind() {
        ErrorKind::NotFound => NpyRefusal::Unseen,
        _ => NpyRefusal::Failure(writing(path, error)),
    })?;
    let header = Header::read(path, &mut &draft.file)?;
    if !header.holds(part.element()) {
        return Err(NpyRefusal::Element(header.element_name().unwrap_or_default()));
    }
    let indexes = start..start + part.shape()[axis];
    let whole = Shape::new(&header.extents)?;
    let mut runs = runs(whole, axis, indexes, part.element().size).map(|(at, run)| (header.offset + at, run));
    let (first, last) = (runs.clone().next(), runs.clone().next_back());
    let (Some((first, _)), Some((last, run)), false) = (first, last, part.is_empty()) else { return Ok(()) };
    let write = |file: &File| {
        runs.try_for_each(|(at, run)| {
            in_bytes(part, run, |done, bytes| file.write_all_at(bytes, at + done as u64))
        })
    };
    Ok(draft.write_part(first..last + run.len() as u64, write).map_err(|error| writing(path, error))?)
}

/// Puts a draft whose blocks have all been written in the file's place.
pub fn finish_blocks(path: &str, draft: &str) -> Result<()> {
    Draft::open(path, draft).and_then(|draft| draft.commit(|_| Ok(()))).map_err(|error| writing(path, error))
}

fn read_block(
    path: &str,
    mut file: &File,
    ty: &'static Type,
    axis: i64,
    select: impl FnOnce(usize) -> Result<Range<usize>>,
) -> Result<Array> {
    let header = Header::read(path, &mut file)?;
    let whole = check(path, &header, ty, file.metadata().map_err(|error| reading(path, error))?.len())?;
    let axis = if header.fortran_order { whole.len() - 1 - whole.axis(axis)? } else { whole.axis(axis)? };
    let indexes = select(whole[axis])?;
    let (shape, element) = (whole.with_extent(axis, indexes.len())?, stored_element(ty));
    let mut part = Array::zeroed(descriptors::array(element, shape.len()), shape)?;
    let bytes = part.as_mut_bytes()?;
    for (at, run) in runs(whole, axis, indexes, element.size) {
        file.read_exact_at(&mut bytes[run], header.offset + at).map_err(|error| reading(path, error))?;
    }
    arranged(part, shape, &header, ty)
}

/// The shape in which the elements are stored, if a file of this length holds all of an array of type `ty`.
fn check(path: &str, header: &Header, ty: &Type, length: u64) -> Result<Shape> {
    let (element, dimensions) = ty.as_array().expect("an array is loaded");
    let extents = &header.extents;
    if !header.holds(element) || extents.len() != dimensions {
        let code = if header.holds(element) { ErrorCode::Shape } else { ErrorCode::Io };
        let (path, held, shape) = (shown(path), header.numpy_name(), &extents[..extents.len().min(32)]);
        let message =
            format!("{path} holds {held} elements in shape {shape:?}, but is loaded as `{}`", ty.name);
        let help = match (header.element_name(), extents.len()) {
            (Some(name), held @ 1..=4) => format!("load it as `{name}[{}]`", ",".repeat(held - 1)),
            (Some(_), _) => "reshape it in NumPy: an array has one to four dimensions".into(),
            (None, _) => {
                "convert it in NumPy, with `astype`, to float64, float32, complex128 or an integer type"
                    .into()
            }
        };
        return Err(Error::new(code, message).with_help(help));
    }
    let present = length.saturating_sub(header.offset);
    let mut stored = extents.clone();
    if header.fortran_order {
        // The file holds the transpose in row-major order.
        stored.reverse();
    }
    let fits = |shape: &Shape| shape.count().saturating_mul(element.size) as u64 <= present;
    Shape::new(&stored).ok().filter(fits).ok_or_else(|| {
        damaged(path, format_args!("its header promises shape {extents:?}, but only {present} bytes follow"))
    })
}

fn damaged(path: &str, cause: impl std::fmt::Display) -> Error {
    unreadable(path, cause).with_help("the file was cut short or is damaged")
}

/// The type that the elements of an array of type `ty` are read as. Not every byte is a `bool`.
fn stored_element(ty: &Type) -> &'static Type {
    let (element, _) = ty.as_array().expect("an array is loaded");
    if matches!(element.kind, Kind::Bool) { descriptors::byte() } else { element }
}

/// Makes an array of type `ty` of the [stored elements](stored_element), which are in the file's order.
fn arranged(mut stored: Array, shape: Shape, header: &Header, ty: &'static Type) -> Result<Array> {
    let element = stored.element();
    if header.swapped {
        let scalar = if matches!(element.kind, Kind::Complex) { element.size / 2 } else { element.size };
        stored.as_mut_bytes()?.chunks_exact_mut(scalar).for_each(<[u8]>::reverse);
    }
    let array = if header.holds(element) {
        stored.reshape(ty, shape)?
    } else {
        let mut flags = Array::zeroed(ty, shape)?;
        flags
            .as_mut_slice()?
            .iter_mut()
            .zip(stored.as_mut_bytes()?)
            .for_each(|(flag, byte)| *flag = *byte != 0);
        flags
    };
    let reversed: Vec<i64> = (0..shape.len() as i64).rev().collect();
    if header.fortran_order { array.transpose(&reversed) } else { Ok(array) }
}

/// The unbroken runs of a block's bytes: where each lies among those of the whole, and among the block's own.
fn runs(
    whole: Shape,
    axis: usize,
    indexes: Range<usize>,
    size: usize,
) -> impl DoubleEndedIterator<Item = (u64, Range<usize>)> + Clone {
    let layer = whole[axis + 1..].iter().product::<usize>() * size;
    let (mut count, mut length) = (whole[..axis].iter().product::<usize>(), indexes.len() * layer);
    if length == 0 || indexes.len() == whole[axis] {
        (count, length) = (1, count * length);
    }
    (0..count).map(move |run| {
        (((run * whole[axis] + indexes.start) * layer) as u64, run * length..(run + 1) * length)
    })
}

/// Hands `write` a run of an array's bytes, in pieces, each after the number of bytes before it in the run.
fn in_bytes(
    array: &Array,
    run: Range<usize>,
    mut write: impl FnMut(usize, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    const PIECE: usize = 64 << 10;
    let Some(flags) = array.as_slice::<bool>() else {
        return write(0, &array.as_bytes().expect("numbers are plain")[run]);
    };
    flags[run].chunks(PIECE).enumerate().try_for_each(|(index, piece)| {
        write(index * PIECE, &piece.iter().map(|&flag| flag.into()).collect::<Vec<u8>>())
    })
}

#[cfg(test)]
mod tests;
