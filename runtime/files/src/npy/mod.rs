//! NumPy's `.npy` files of numbers, `complex` or `bool`, whole or a box at a time, and its `.npz` archives of them.

mod archive;
mod header;

use std::fs::File;
use std::io::Seek;
use std::ops::Range;

use spmd_abi::{ErrorCode, Kind, Type};
use spmd_os::file::FileExt;
use spmd_value::{Array, Error, Result, Shape, descriptors, quote_text};

use self::header::NpyHeader;
use crate::failure::{reading, shown, unreadable};
use crate::replace::{LeftToWrite, replace};
use crate::shared::{STRIPE, Selection, read_selection};

/// Reads an array of type `ty` from a `.npy` file, or from an archive, where `name` picks one.
pub fn load(path: &str, ty: &'static Type, name: Option<&str>) -> Result<Array> {
    let (file, mut start) = (File::open(path).map_err(|error| reading(path, error))?, [0; 2]);
    if file.read_exact_at(&mut start, 0).is_ok() && start == archive::SIGNATURE {
        return archive::load(path, file, ty, name);
    }
    // On Windows that read has moved the position.
    let _ = (&file).rewind();
    let array = read_box(path, &file, ty, |whole: Shape| Ok(whole.iter().map(|&extent| 0..extent).collect()));
    match name {
        Some(name) if array.is_ok() => {
            let cause = format_args!("it is no archive, and its one array is not named {}", quote_text(name));
            Err(unreadable(path, cause).with_help("leave out `name`"))
        }
        _ => array,
    }
}

/// Reads a box of an array of type `ty`. Given the array's shape, `select` picks the indexes along each axis.
pub fn load_box(path: &str, ty: &'static Type, select: impl BoxSelector) -> Result<Array> {
    read_box(path, &File::open(path).map_err(|error| reading(path, error))?, ty, select)
}

pub trait BoxSelector: FnOnce(Shape) -> Result<Vec<Range<usize>>> {}

impl<F: FnOnce(Shape) -> Result<Vec<Range<usize>>>> BoxSelector for F {}

pub fn save(path: &str, array: &Array) -> LeftToWrite {
    let (length, piece) = (array.byte_length(), STRIPE as usize);
    replace(path, |file| {
        file.write_all(&header(array.element(), array.shape()))?;
        (0..length)
            .step_by(piece)
            .try_for_each(|at| file.write_all(&array.stored_bytes(at..length.min(at + piece))))
    })
}

/// What comes before the elements, which follow in row-major order.
pub fn header(element: &Type, shape: Shape) -> Vec<u8> {
    NpyHeader::encode(element, &shape)
}

fn read_box(path: &str, mut file: &File, ty: &'static Type, select: impl BoxSelector) -> Result<Array> {
    let header = NpyHeader::read(path, &mut file)?;
    let stored = check(path, &header, ty, file.metadata().map_err(|error| reading(path, error))?.len())?;
    let mut indexes = select(Shape::new(&header.extents)?)?;
    if header.fortran_order {
        indexes.reverse();
    }
    let (shape, element) = (Shape::new(&Vec::from_iter(indexes.iter().map(Range::len)))?, stored_element(ty));
    let mut part = Array::zeroed(descriptors::array(element, shape.len()), shape)?;
    let selection = Selection::of_box(header.offset, stored, &indexes, element.size);
    read_selection(path, file, &selection, part.as_mut_bytes()?)?;
    arranged(part, shape, &header, ty)
}

/// The shape in which the elements are stored, if a file of this length holds all of an array of type `ty`.
fn check(path: &str, header: &NpyHeader, ty: &Type, length: u64) -> Result<Shape> {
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
fn arranged(mut stored: Array, shape: Shape, header: &NpyHeader, ty: &'static Type) -> Result<Array> {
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

#[cfg(test)]
mod tests;
