//! The language's `str`.

use std::ops::Deref;
use std::{fmt, slice, str};

use crate::{Array, Result, ValueRef, descriptors};

/// One reference to a string. It derefs to `str`.
#[derive(Clone)]
#[repr(transparent)]
pub struct Text(Array);

impl Text {
    pub fn new(contents: &str) -> Result<Text> {
        let mut text = Text::with_capacity(contents.len())?;
        text.push_str(contents)?;
        Ok(text)
    }

    #[inline]
    pub fn with_capacity(bytes: usize) -> Result<Text> {
        // A short string is often appended to.
        Array::with_capacity(descriptors::text(), bytes.max(16)).map(Text)
    }

    /// Appends, in place if the string is unshared.
    #[inline]
    pub fn push_str(&mut self, more: &str) -> Result<()> {
        if more.is_empty() { Ok(()) } else { self.0.extend_from_slice(more.as_bytes()) }
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        // SAFETY: a string's elements are UTF-8, and nobody writes them while this reference is borrowed.
        unsafe { str::from_utf8_unchecked(slice::from_raw_parts(self.0.data(), self.0.len())) }
    }

    pub fn as_value(&self) -> ValueRef<'_> {
        self.0.as_value()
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
