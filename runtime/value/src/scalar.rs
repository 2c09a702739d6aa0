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
    i8: Kind::Number(Number::I8),
    i16: Kind::Number(Number::I16),
    u16: Kind::Number(Number::U16),
    u32: Kind::Number(Number::U32),
    u64: Kind::Number(Number::U64),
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
        $crate::with_number!($number, integer $name => $body, float $name => $body)
    };
    ($number:expr, integer $integer:ident => $exact:expr, float $float:ident => $rounded:expr) => {
        $crate::with_number!(@match $number,
            Int: $integer = i64 => $exact,
            I8: $integer = i8 => $exact,
            I16: $integer = i16 => $exact,
            I32: $integer = i32 => $exact,
            U8: $integer = u8 => $exact,
            U16: $integer = u16 => $exact,
            U32: $integer = u32 => $exact,
            U64: $integer = u64 => $exact,
            Float: $float = f64 => $rounded,
            F32: $float = f32 => $rounded,
        )
    };
    (@match $number:expr, $($variant:ident: $name:ident = $rust:ty => $body:expr,)*) => {
        match $number {
            $(::spmd_abi::Number::$variant => {
                #[allow(dead_code)]
                type $name = $rust;
                $body
            })*
        }
    };
}
