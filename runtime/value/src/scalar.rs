//! The Rust types that are laid out exactly as a type of the language.

use spmd_abi::{Kind, Number, Type, View};

pub type Complex = num_complex::Complex64;

/// A Rust type whose slices are the elements of an array.
///
/// # Safety
/// Every value of a type that [`ArrayElement::is`] accepts is a valid `Self`, and the reverse.
pub unsafe trait ArrayElement: Copy + Send + Sync + 'static {
    fn is(ty: &Type) -> bool;
}

/// The language's `Range`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub start: i64,
    pub end: i64,
    /// Never 0. With a negative step the range counts down while above `end`.
    pub step: i64,
}

impl Range {
    pub fn len(self) -> u64 {
        let (low, high) = if self.step > 0 { (self.start, self.end) } else { (self.end, self.start) };
        if low < high { high.abs_diff(low).div_ceil(self.step.unsigned_abs().max(1)) } else { 0 }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = i64> {
        (0..self.len()).map(move |index| self.start.wrapping_add(self.step.wrapping_mul(index as i64)))
    }
}

macro_rules! elements {
    ($($element:ty: $kind:pat,)*) => {$(
        // SAFETY: this is the layout that `Kind` describes.
        unsafe impl ArrayElement for $element {
            #[inline]
            fn is(ty: &Type) -> bool {
                matches!(ty.kind, $kind)
            }
        }
    )*};
}

elements! {
    (): Kind::Unit,
    bool: Kind::Bool,
    i64: Kind::Number(Number::Int),
    f64: Kind::Number(Number::Float),
    i32: Kind::Number(Number::I32),
    f32: Kind::Number(Number::F32),
    u8: Kind::Number(Number::U8),
    Complex: Kind::Complex,
    Range: Kind::Range,
}

// SAFETY: the library's struct has this size and no pointers, and any bits make a `View`.
unsafe impl ArrayElement for View {
    fn is(ty: &Type) -> bool {
        let named = matches!(&ty.kind, Kind::Struct { name, .. } if name == "_View");
        named && (ty.size, ty.align) == (size_of::<View>(), align_of::<View>()) && ty.counted.is_empty()
    }
}

/// Evaluates an expression with a name standing for the Rust type of a [`Number`].
#[macro_export]
macro_rules! with_number {
    ($number:expr, $name:ident => $body:expr) => {
        match $number {
            ::spmd_abi::Number::Int => {
                type $name = i64;
                $body
            }
            ::spmd_abi::Number::Float => {
                type $name = f64;
                $body
            }
            ::spmd_abi::Number::I32 => {
                type $name = i32;
                $body
            }
            ::spmd_abi::Number::F32 => {
                type $name = f32;
                $body
            }
            ::spmd_abi::Number::U8 => {
                type $name = u8;
                $body
            }
        }
    };
}
