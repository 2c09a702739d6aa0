//! Turns data into bytes and back, for ranks that share no memory.
//!
//! The bytes carry no type, and are for a machine of the same byte order. Parts follow each other depth first,
//! without padding. A pointer is a flag for being set, then the extents, then the elements.

use std::slice;

use spmd_abi::{ErrorCode, Kind, MAX_DIMENSIONS, Type};

use crate::walk::{Walk, is_plain};
use crate::{Array, Error, IntoValue, Result, Shape, Value, ValueRef, reserve};

/// Appends a value to `bytes`.
pub fn encode(value: ValueRef<'_>, bytes: &mut Vec<u8>) -> Result<()> {
    let mut put = |more: &[u8]| reserve(bytes, more.len()).map(|()| bytes.extend_from_slice(more));
    let mut walk = Walk::new(value);
    while let Some(part) = walk.next() {
        match &part.ty().kind {
            Kind::Unit | Kind::Bool | Kind::Number(_) | Kind::Complex | Kind::Range => {
                // SAFETY: a scalar has no padding.
                put(unsafe { slice::from_raw_parts(part.data(), part.ty().size) })?;
            }
            Kind::Tuple(_) | Kind::Struct { .. } | Kind::Map(_) => walk.enter_fields(part),
            Kind::Enum { .. } => walk.enter_variant(part),
            Kind::Optional(_) => {
                put(&[part.payload().is_some().into()])?;
                part.payload().into_iter().for_each(|payload| walk.enter(payload));
            }
            Kind::Str => {
                let text = part.get::<&str>();
                put(&[text.is_some().into()])?;
                let Some(text) = text else { continue };
                put(&(text.len() as u64).to_ne_bytes())?;
                put(text.as_bytes())?;
            }
            Kind::Array { .. } => {
                put(&[part.as_array().is_some().into()])?;
                let Some(array) = part.as_array() else { continue };
                array.shape().iter().try_for_each(|&extent| put(&(extent as u64).to_ne_bytes()))?;
                match array.as_bytes() {
                    Some(elements) => put(elements)?,
                    None => walk.enter_elements(array),
                }
            }
            Kind::Function | Kind::Captures(_) | Kind::Handle => panic!("{:?} is not data", part.ty()),
        }
    }
    Ok(())
}

/// The bytes of the numbers and text in a value, without its shapes and flags.
pub fn data_size(value: ValueRef<'_>) -> usize {
    let (mut walk, mut size) = (Walk::new(value), 0);
    while let Some(part) = walk.next() {
        match (&part.ty().kind, part.as_array()) {
            (_, Some(array)) if array.element().counted.is_empty() => size += array.byte_length(),
            (_, Some(array)) => walk.enter_elements(array),
            (Kind::Tuple(_) | Kind::Struct { .. } | Kind::Map(_), _) => walk.enter_fields(part),
            (Kind::Optional(_), _) => part.payload().into_iter().for_each(|payload| walk.enter(payload)),
            (Kind::Enum { .. }, _) => walk.enter_variant(part),
            (Kind::Str, _) => size += part.get::<&str>().map_or(0, str::len),
            _ => size += part.ty().size,
        }
    }
    size
}

/// Takes a value of type `ty` from the front of `bytes`.
pub fn decode(ty: &'static Type, bytes: &mut &[u8]) -> Result<Value> {
    let mut value = Value::zeroed(ty);
    let mut reader = ByteReader(bytes);
    // SAFETY: the value is ours, and is not touched in any other way until the walk is over.
    let mut walk = Walk::new(unsafe { ValueRef::from_raw(ty, value.as_mut().data()) });
    while let Some(part) = walk.next() {
        // SAFETY: every part that the walk gives is still zero bits, and belongs to the new value alone.
        unsafe { reader.fill(part, &mut walk)? };
    }
    drop(walk);
    Ok(value)
}

impl Array {
    /// Whether arrays of this type can be sent as their bytes, and received in place.
    pub fn is_plain(ty: &Type) -> bool {
        ty.as_array().is_some_and(|(element, _)| is_plain(element))
    }

    /// The elements of an array that [is plain](Array::is_plain).
    pub fn as_bytes(&self) -> Option<&[u8]> {
        // SAFETY: there is no padding, and nobody writes the elements while this reference is borrowed.
        is_plain(self.element()).then(|| unsafe { slice::from_raw_parts(self.data(), self.byte_length()) })
    }

    /// The elements of an array that has to be [plain](Array::is_plain), after [`Array::unshare`].
    pub fn as_mut_bytes(&mut self) -> Result<&mut [u8]> {
        assert!(is_plain(self.element()));
        self.unshare()?;
        // SAFETY: any bytes make such elements, and the only reference is borrowed.
        Ok(unsafe { slice::from_raw_parts_mut(self.data(), self.byte_length()) })
    }
}

struct ByteReader<'r, 'b>(&'r mut &'b [u8]);

impl<'b> ByteReader<'_, 'b> {
    /// # Safety
    /// `part` is zero bits that may be written.
    unsafe fn fill<'a>(&mut self, part: ValueRef<'a>, walk: &mut Walk<'a>) -> Result<()> {
        let (ty, data) = (part.ty(), part.data().cast_mut());
        // SAFETY: each arm writes a valid value of the part's type, or leaves zero bits.
        unsafe {
            match &ty.kind {
                Kind::Unit | Kind::Number(_) | Kind::Complex | Kind::Range => {
                    data.copy_from_nonoverlapping(self.take(ty.size)?.as_ptr(), ty.size);
                }
                Kind::Bool => data.write(self.flag()?.into()),
                Kind::Tuple(_) | Kind::Struct { .. } | Kind::Map(_) => walk.enter_fields(part),
                Kind::Enum { fields, .. } => {
                    let size = fields[0].ty.size;
                    data.copy_from_nonoverlapping(self.take(size)?.as_ptr(), size);
                    if part.variant() >= fields.len() {
                        return Err(damaged());
                    }
                    walk.enter(part.field(part.variant()));
                }
                _ if !self.flag()? => {}
                Kind::Optional(_) => {
                    data.write(1);
                    walk.enter_fields(part);
                }
                Kind::Str => {
                    let length = self.length()?;
                    str::from_utf8(self.take(length)?).map_err(|_| damaged())?.write(ty, data)?;
                }
                Kind::Array { element, dimensions } => {
                    let mut extents = [1; MAX_DIMENSIONS];
                    for extent in &mut extents[..*dimensions] {
                        *extent = self.length()?;
                    }
                    let shape = Shape::new(&extents[..*dimensions])?;
                    if is_plain(element) {
                        let elements = self.take(shape.count().saturating_mul(element.size))?;
                        let array = Array::uninitialised(ty, shape)?;
                        array.data().copy_from_nonoverlapping(elements.as_ptr(), elements.len());
                        array.write(ty, data)?;
                    } else {
                        Array::zeroed(ty, shape)?.write(ty, data)?;
                        part.as_array().into_iter().for_each(|array| walk.enter_elements(array));
                    }
                }
                Kind::Function | Kind::Captures(_) | Kind::Handle => panic!("{ty:?} is not data"),
            }
        }
        Ok(())
    }

    fn take(&mut self, length: usize) -> Result<&'b [u8]> {
        self.0.split_off(..length).ok_or_else(damaged)
    }

    fn flag(&mut self) -> Result<bool> {
        Ok(self.take(1)? != [0])
    }

    fn length(&mut self) -> Result<usize> {
        Ok(u64::from_ne_bytes(*self.take(8)?.first_chunk().ok_or_else(damaged)?) as usize)
    }
}

fn damaged() -> Error {
    Error::new(ErrorCode::Io, "a message arrived damaged")
}
