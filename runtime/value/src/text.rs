//! The language's `str`.

use std::ops::Deref;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{fmt, ptr, slice, str};

use spmd_abi::{ArrayHeader, Object, Type, UNCOUNTED};

use crate::array::copy_text;
use crate::object::retain_copies;
use crate::{Array, Result, Shape, ValueRef, bookmark, descriptors};

/// One reference to a string. It derefs to `str`.
#[derive(Clone)]
#[repr(transparent)]
pub struct Text(Array);

/// Gives many references to one string, with one atomic operation for each batch of them.
pub struct TextCopies {
    text: Text,
    /// The references that the string counts, and that have yet to be taken.
    counted: usize,
    taken: usize,
}

/// A short string is often appended to.
const LEAST_CAPACITY: usize = 16;

const USUAL_PIECES: usize = 8;

/// Counting so many bytes is as quick as remembering.
const SHORT: usize = 64;

/// The strings of one byte. They are uncounted, so that taking a text apart into characters allocates little.
static CHARACTERS: LazyLock<[Text; 128]> = LazyLock::new(|| {
    #[repr(C)]
    struct Character(ArrayHeader, u8);

    std::array::from_fn(|byte| {
        let object = Object { count: UNCOUNTED.into(), ty: descriptors::text() };
        let header = ArrayHeader { object, capacity: 1, extents: [1; _], memory: Default::default() };
        // SAFETY: the byte follows the header, and the block is never freed or written.
        Text(unsafe { Array::from_raw(Box::into_raw(Box::new(Character(header, byte as u8))).cast()) })
    })
});

impl Text {
    #[inline]
    pub fn new(contents: &str) -> Result<Text> {
        if let &[character] = contents.as_bytes() {
            return Ok(CHARACTERS[usize::from(character)].clone());
        }
        let (length, shape) = (contents.len(), Shape::trusted([contents.len(), 1, 1, 1], 1));
        // SAFETY: all the bytes are written at once.
        unsafe {
            let array = Array::allocate(descriptors::text(), shape, length.max(LEAST_CAPACITY))?;
            copy_text(contents.as_bytes(), array.data());
            Ok(Text(array))
        }
    }

    #[inline]
    pub fn with_capacity(bytes: usize) -> Result<Text> {
        Array::with_capacity(descriptors::text(), bytes.max(LEAST_CAPACITY)).map(Text)
    }

    /// A `str[]` of copies of some pieces.
    #[inline]
    pub fn collect<'a>(ty: &'static Type, pieces: impl Iterator<Item = &'a str>) -> Result<Array> {
        assert!(ty.as_array() == Some((descriptors::text(), 1)));
        let mut array = Array::with_capacity(ty, USUAL_PIECES)?;
        for piece in pieces {
            // SAFETY: the array is unshared, and its elements are strings.
            unsafe { array.push_unchecked(Text::new(piece)?)? };
        }
        Ok(array)
    }

    /// Appends, in place if the string is unshared.
    #[inline]
    pub fn push_str(&mut self, more: &str) -> Result<()> {
        if more.is_empty() { Ok(()) } else { self.0.append_bytes(more.as_bytes()) }
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        // SAFETY: a string's elements are UTF-8, and nobody writes them while this reference is borrowed.
        unsafe { str::from_utf8_unchecked(slice::from_raw_parts(self.0.data(), self.0.len())) }
    }

    /// How many characters it has. A long string remembers how far it has been counted, which appending leaves true.
    #[inline]
    pub fn count_characters(&self) -> usize {
        if self.len() <= SHORT {
            return if is_ascii(self.as_bytes()) { self.len() } else { self.chars().count() };
        }
        let remembered = self.0.spare_word().load(Acquire);
        let (bytes, characters) = ((remembered >> 32) as usize, remembered as u32 as usize);
        if bytes == self.len() {
            return characters;
        }
        let total = characters + self[bytes..].chars().count();
        if total != self.len() {
            bookmark::forget(self);
        }
        if u32::try_from(self.len()).is_ok() {
            self.0.spare_word().store((self.len() as u64) << 32 | total as u64, Release);
        }
        total
    }

    /// How many bytes come before a character, or before the end.
    #[inline]
    pub fn byte_offset(&self, character: usize) -> usize {
        let count = self.count_characters();
        assert!(character <= count);
        if count == self.len() { character } else { bookmark::byte_offset(self, count, character) }
    }

    /// Makes room for so many more bytes.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.0.reserve(bytes)?;
        // It may have moved to where an old bookmark points, which counting it again drops.
        self.0.spare_word().store(0, Release);
        Ok(())
    }

    pub fn as_value(&self) -> ValueRef<'_> {
        self.0.as_value()
    }
}

impl TextCopies {
    pub fn new(text: Text) -> TextCopies {
        TextCopies { text, counted: 0, taken: 0 }
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        &self.text
    }

    #[inline]
    pub fn take(&mut self) -> Text {
        if self.counted == 0 {
            self.counted = (self.taken / 4).clamp(1, 256);
            // SAFETY: a `Text` is a value of that type.
            unsafe { retain_copies(descriptors::text(), ptr::from_ref(&self.text).cast(), self.counted) };
        }
        self.counted -= 1;
        self.taken += 1;
        // SAFETY: the copy is one of the references that have been counted.
        unsafe { ptr::read(&self.text) }
    }
}

impl Drop for TextCopies {
    fn drop(&mut self) {
        while self.counted > 0 {
            drop(self.take());
        }
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// Most strings are so short that their first and last word cover them, which spares the branches of a loop.
#[inline(always)]
fn is_ascii(bytes: &[u8]) -> bool {
    let ends = match bytes.len() {
        4..8 => bytes
            .first_chunk()
            .zip(bytes.last_chunk())
            .map(|(a, b)| u64::from(u32::from_ne_bytes(*a) | u32::from_ne_bytes(*b))),
        8..=16 => bytes
            .first_chunk()
            .zip(bytes.last_chunk())
            .map(|(a, b)| u64::from_ne_bytes(*a) | u64::from_ne_bytes(*b)),
        _ => None,
    };
    ends.map_or_else(|| bytes.is_ascii(), |bits| bits & u64::from_ne_bytes([0x80; 8]) == 0)
}
