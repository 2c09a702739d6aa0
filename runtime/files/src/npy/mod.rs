//! NumPy's `.npy` files of numbers or `complex`, whole or a block at a time.

mod header;

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use spmd_abi::{ErrorCode, Kind, Type};
use spmd_value::{Array, Error, Result, Shape};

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

/// Reads an array of type `ty`: the indexes along `axis` that `select` picks, given their number.
pub fn load(
    path: &str,
    ty: &'static Type,
    axis: i64,
    select: impl FnOnce(usize) -> Result<Range<usize>>,
) -> Result<Array> {
    let file = File::open(path).map_err(|error| reading(path, error))?;
    let header = Header::read(path, &file)?;
    let mut whole = check(path, &header, ty, &file)?;
    let mut axis = whole.axis(axis)?;
    let indexes = select(whole[axis])?;
    let reversed: Vec<i64> = (0..whole.len() as i64).rev().collect();
    if header.fortran_order {
        // The file holds the transpose in row-major order.
        whole = Shape::new(&whole.iter().rev().copied().collect::<Vec<_>>())?;
        axis = whole.len() - 1 - axis;
    }

    let mut part = Array::zeroed(ty, whole.with_extent(axis, indexes.len())?)?;
    let element = part.element();
    let bytes = part.as_mut_bytes()?;
    for (at, run) in runs(whole, axis, indexes, element.size) {
        file.read_exact_at(&mut bytes[run], header.offset + at).map_err(|error| reading(path, error))?;
    }
    if header.swapped {
        let scalar = if matches!(element.kind, Kind::Complex) { element.size / 2 } else { element.size };
        bytes.chunks_exact_mut(scalar).for_each(<[u8]>::reverse);
    }
    if header.fortran_order { part.transpose(&reversed) } else { Ok(part) }
}

pub fn save(path: &str, array: &Array) -> Written {
    replace(path, |file| {
        file.write_all(&Header::encode(array.element(), &array.shape()))?;
        file.write_all(bytes_of(array))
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
    let header = Header::read(path, &draft.file)?;
    if !header.holds(part.element()) {
        return Err(NpyRefusal::Element(header.element_name().unwrap_or_default()));
    }
    let indexes = start..start + part.shape()[axis];
    let whole = Shape::new(&header.extents)?;
    let mut runs = runs(whole, axis, indexes, part.element().size).map(|(at, run)| (header.offset + at, run));
    let (first, last) = (runs.clone().next(), runs.clone().next_back());
    let (Some((first, _)), Some((last, run)), false) = (first, last, part.is_empty()) else { return Ok(()) };
    let write = |file: &File| runs.try_for_each(|(at, run)| file.write_all_at(&bytes_of(part)[run], at));
    Ok(draft.write_part(first..last + run.len() as u64, write).map_err(|error| writing(path, error))?)
}

/// Puts a draft whose blocks have all been written in the file's place.
pub fn finish_blocks(path: &str, draft: &str) -> Result<()> {
    Draft::open(path, draft).and_then(|draft| draft.commit(|_| Ok(()))).map_err(|error| writing(path, error))
}

/// The array's shape, if the file holds all of an array of type `ty`.
fn check(path: &str, header: &Header, ty: &Type, file: &File) -> Result<Shape> {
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
    let present = file.metadata().map_err(|error| reading(path, error))?.len().saturating_sub(header.offset);
    let whole = Shape::new(extents).ok().filter(|shape| (shape.count() * element.size) as u64 <= present);
    whole.ok_or_else(|| {
        unreadable(
            path,
            format_args!("its header promises shape {extents:?}, but only {present} bytes follow"),
        )
        .with_help("the file was cut short or is damaged")
    })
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

fn bytes_of(array: &Array) -> &[u8] {
    array.as_bytes().expect("numbers are plain")
}

#[cfg(test)]
mod tests;
