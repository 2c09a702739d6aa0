//! Converts between values and Rust data, by their descriptors.
//!
//! | The language | Read as | Written from |
//! |---|---|---|
//! | `()`, `bool`, numbers, `complex`, `Range`, `_View` | the [`ArrayElement`] | the same; `usize` for an `int` |
//! | `str` | `&str`, `&Text` | `&str`, `String`, `Text` |
//! | an array | `&Array`, `&[E]`, `Vec<T>` | `Array`; `&[E]` or `Vec<T>` for a 1-D one |
//! | a function, a handle | `&FunctionValue`, `&Handle<T>` | `FunctionValue`, `Handle<T>` |
//! | `T?` | `Option<T>` | the same |
//! | a tuple or a struct | a tuple of its parts | the same |
//! | anything | `ValueRef` | `Value`, `ValueRef` |

use std::convert::Infallible;
use std::ptr;

use spmd_abi::{Kind, Object, Type, View};

use crate::object::{Reference, release_values};
use crate::{Array, ArrayElement, Complex, FunctionValue, Handle, Range, Result, Text, Value, ValueRef};

/// Rust data that can be read from a borrowed value.
pub trait FromValue<'a>: Sized {
    fn fits(ty: &Type) -> bool;

    /// `None` for a pointer that is not set, and for a handle that wraps another Rust type.
    ///
    /// # Safety
    /// The value's type fits.
    unsafe fn read(value: ValueRef<'a>) -> Option<Self>;
}

/// Rust data that can become an owned value.
///
/// # Safety
/// [`IntoValue::write`] leaves a valid value, or on an error nothing that needs dropping.
pub unsafe trait IntoValue {
    /// Data that has a descriptor of its own fits anything of its kind, and panics in `write` if they differ.
    fn fits(ty: &Type) -> bool;

    /// # Safety
    /// `ty` fits, and `data` has room for a value of it.
    unsafe fn write(self, ty: &'static Type, data: *mut u8) -> Result<()>;
}

macro_rules! from_value {
    ($([$($generics:tt)*] $rust:ty, |$ty:pat_param| $fits:expr, |$value:ident| $read:expr;)*) => {$(
        impl<'a, $($generics)*> FromValue<'a> for $rust {
            #[inline]
            fn fits($ty: &Type) -> bool {
                $fits
            }

            #[inline(always)]
            #[allow(unused_unsafe)]
            unsafe fn read($value: ValueRef<'a>) -> Option<Self> {
                // SAFETY: the type fits, so the value is laid out as the line below expects.
                unsafe { $read }
            }
        }
    )*};
}

macro_rules! into_value {
    ($([$($generics:tt)*] $rust:ty, |$ty:ident| $fits:expr, |$this:ident, $data:ident| $write:expr;)*) => {$(
        // SAFETY: each conversion either fails before it writes, or writes a whole value.
        #[allow(unused_variables, unused_unsafe)]
        unsafe impl<$($generics)*> IntoValue for $rust {
            #[inline]
            fn fits($ty: &Type) -> bool {
                $fits
            }

            #[inline(always)]
            unsafe fn write(self, $ty: &'static Type, $data: *mut u8) -> Result<()> {
                let $this = self;
                // SAFETY: the type fits, and there is room for it.
                unsafe { $write }
            }
        }
    )*};
}

macro_rules! elements {
    ($($element:ty),*) => {$(
        from_value! { [] $element, |ty| <$element>::is(ty), |value| Some(value.data().cast::<$element>().read()); }
        into_value! { [] $element, |ty| <$element>::is(ty), |element, data| put(element, data); }
    )*};
}

elements!((), bool, i64, f64, f32, i8, i16, i32, u8, u16, u32, u64, Complex, Range, View);

from_value! {
    [] ValueRef<'a>, |_| true, |value| Some(value);
    [] &'a View, |ty| View::is(ty), |value| Some(&*value.data().cast());
    [] &'a Array, |ty| matches!(ty.kind, Kind::Array { .. }), |value| pointer(value);
    [] &'a Text, |ty| matches!(ty.kind, Kind::Str), |value| pointer(value);
    [] &'a str, |ty| matches!(ty.kind, Kind::Str), |value| pointer(value).map(Text::as_str);
    [] &'a FunctionValue, |ty| matches!(ty.kind, Kind::Function), |value| pointer(value);
    [T: Send + Sync + 'static] &'a Handle<T>, |ty| matches!(ty.kind, Kind::Handle),
        |value| Handle::downcast(pointer::<Reference>(value)?);
    [E: ArrayElement] &'a [E], |ty| ty.as_array().is_some_and(|(element, _)| E::is(element)),
        |value| pointer::<Array>(value)?.as_slice();
    [T: FromValue<'a>] Vec<T>, |ty| ty.as_array().is_some_and(|(element, _)| T::fits(element)),
        |value| pointer::<Array>(value)?.iter().map(|item| T::read(item)).collect();
    [T: FromValue<'a>] Option<T>, |ty| matches!(&ty.kind, Kind::Optional(payload) if T::fits(payload.ty)),
        |value| value.payload().map_or(Some(None), |payload| T::read(payload).map(Some));
}

into_value! {
    [] Infallible, |ty| true, |never, data| match never {};
    [] usize, |ty| i64::is(ty), |count, data| put(count as i64, data);
    [] Value, |ty| true, |value, data| {
        // A handle may be known by the name of one that it extends.
        let handles = || matches!((&value.ty().kind, &ty.kind), (Kind::Handle, Kind::Handle));
        assert!(value.ty() == ty || handles(), "a {:?} is not a {ty:?}", value.ty());
        value.move_to(data);
        Ok(())
    };
    [] ValueRef<'_>, |ty| true, |value, data| value.to_owned().write(ty, data);
    [] Array, |ty| ty.as_array().is_some(), |array, data| {
        assert_eq!(array.ty(), ty);
        put(array, data)
    };
    [] Text, |ty| matches!(ty.kind, Kind::Str), |text, data| put(text, data);
    [] &str, |ty| matches!(ty.kind, Kind::Str), |text, data| put(Text::new(text)?, data);
    [] String, |ty| matches!(ty.kind, Kind::Str), |text, data| put(Text::new(&text)?, data);
    [] FunctionValue, |ty| matches!(ty.kind, Kind::Function), |function, data| put(function, data);
    [T] Handle<T>, |ty| matches!(ty.kind, Kind::Handle), |handle, data| put(handle, data);
    [E: ArrayElement] &[E], |ty| matches!(ty.as_array(), Some((element, 1)) if E::is(element)),
        |elements, data| put(Array::from_slice(ty, elements)?, data);
    [T: IntoValue] Vec<T>, |ty| matches!(ty.as_array(), Some((element, 1)) if T::fits(element)),
        |items, data| put(Array::collect(ty, items)?, data);
    [T: IntoValue] Option<T>, |ty| matches!(&ty.kind, Kind::Optional(payload) if T::fits(payload.ty)),
        |optional, data| match optional {
            Some(contents) => {
                let payload = ty.payload();
                contents.write(payload.ty, data.add(payload.offset))?;
                put(true, data)
            }
            None => {
                data.write_bytes(0, ty.size);
                Ok(())
            }
        };
}

macro_rules! tuples {
    ($($length:literal: $($part:ident $index:tt),*;)*) => {$(
        from_value! {
            [$($part: FromValue<'a>),*] ($($part,)*),
                |ty| is_record(ty, $length) $(&& $part::fits(ty.fields()[$index].ty))*,
                |value| Some(($($part::read(value.field($index))?,)*));
        }
        into_value! {
            [$($part: IntoValue),*] ($($part,)*),
                |ty| is_record(ty, $length) $(&& $part::fits(ty.fields()[$index].ty))*,
                |parts, data| {
                    let fields = ty.fields();
                    $(
                        let field = &fields[$index];
                        if let Err(error) = parts.$index.write(field.ty, data.add(field.offset)) {
                            abandon(ty, data, $index);
                            return Err(error);
                        }
                    )*
                    Ok(())
                };
        }
    )*};
}

tuples! {
    1: A 0;
    2: A 0, B 1;
    3: A 0, B 1, C 2;
    4: A 0, B 1, C 2, D 3;
    5: A 0, B 1, C 2, D 3, E 4;
    6: A 0, B 1, C 2, D 3, E 4, F 5;
}

#[inline]
fn is_record(ty: &Type, length: usize) -> bool {
    matches!(&ty.kind, Kind::Tuple(fields) | Kind::Struct { fields, .. } if fields.len() == length)
}

/// # Safety
/// The value is one pointer, of which `P` is a transparent wrapper.
#[inline]
unsafe fn pointer<P>(value: ValueRef<'_>) -> Option<&P> {
    // SAFETY: the caller's promise.
    unsafe { (!value.data().cast::<*const Object>().read().is_null()).then(|| &*value.data().cast()) }
}

/// # Safety
/// `data` has room for a `T`.
#[inline]
unsafe fn put<T>(contents: T, data: *mut u8) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { ptr::write(data.cast(), contents) };
    Ok(())
}

/// Drops the fields of a record that could not be finished.
///
/// # Safety
/// The first `written` fields at `data` are owned values.
#[cold]
unsafe fn abandon(ty: &Type, data: *mut u8, written: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        for field in &ty.fields()[..written] {
            release_values(field.ty, data.add(field.offset), 1);
        }
        data.write_bytes(0, ty.size);
    }
}
