//! Arrays without pointers as the bytes that a file holds: laid out as C would, with zeros for padding.

use std::borrow::Cow;
use std::ops::Range;
use std::slice;

use spmd_abi::{Kind, Type};

use crate::walk::is_plain;
use crate::{Array, Result, Shape};

/// An array that is being filled with bytes from outside, which need not be valid `bool`s.
pub struct RawArray(Array);

impl Array {
    /// Some of the bytes of the elements, which are scalars, or tuples and structs of them.
    pub fn stored_bytes(&self, bytes: Range<usize>) -> Cow<'_, [u8]> {
        if let Some(all) = self.as_bytes() {
            return Cow::Borrowed(&all[bytes]);
        }
        assert!(bytes.end <= self.byte_length());
        let roles = roles(self.element());
        let read = |(at, role)| match role {
            FieldRole::Padding => 0,
            // SAFETY: the byte belongs to a scalar inside the array, which nobody writes while it is borrowed.
            FieldRole::Number | FieldRole::Flag => unsafe { self.data().add(at).read() },
        };
        let first = bytes.start % roles.len();
        bytes.zip(roles.iter().copied().cycle().skip(first)).map(read).collect()
    }
}

impl RawArray {
    /// The elements are as for [`Array::stored_bytes`].
    pub fn zeroed(ty: &'static Type, shape: Shape) -> Result<RawArray> {
        let array = Array::zeroed(ty, shape)?;
        assert!(array.element().counted.is_empty());
        Ok(RawArray(array))
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: all bytes have been set, nothing else holds the array, and nobody sees them as elements before `finish`.
        unsafe { slice::from_raw_parts_mut(self.0.data(), self.0.byte_length()) }
    }

    /// Any byte but 0 becomes `true`.
    pub fn finish(mut self) -> Array {
        if !is_plain(self.0.element()) {
            let roles = roles(self.0.element());
            for (byte, _) in self
                .bytes()
                .iter_mut()
                .zip(roles.iter().cycle())
                .filter(|(_, role)| **role == FieldRole::Flag)
            {
                *byte = u8::from(*byte != 0);
            }
        }
        self.0
    }
}

#[derive(Clone, Copy, PartialEq)]
enum FieldRole {
    Number,
    Flag,
    Padding,
}

/// What each byte of an element is for.
fn roles(element: &Type) -> Vec<FieldRole> {
    let (mut roles, mut parts) = (vec![FieldRole::Padding; element.size], vec![(0, element)]);
    while let Some((at, part)) = parts.pop() {
        match &part.kind {
            Kind::Bool => roles[at] = FieldRole::Flag,
            Kind::Tuple(fields) | Kind::Struct { fields, .. } => {
                parts.extend(fields.iter().map(|field| (at + field.offset, field.ty)));
            }
            _ => {
                assert!(is_plain(part), "a file holds no {part:?}");
                roles[at..at + part.size].fill(FieldRole::Number);
            }
        }
    }
    roles
}
