//! The [`Hooks`](spmd_abi::Hooks) that manage memory. Each has the contract of the field of its name.

#![allow(clippy::missing_safety_doc)]

use spmd_abi::{ArrayHeader, ClosureHeader, Context, Object, Type};
use spmd_value::{Array, Result, Shape, raw};

use crate::Rank;

pub unsafe extern "C" fn retain(_: *mut Context, object: *mut Object) {
    if !object.is_null() {
        // SAFETY: compiled code has a reference.
        unsafe { raw::retain(object) }
    }
}

pub unsafe extern "C" fn release(_: *mut Context, object: *mut Object) {
    if !object.is_null() {
        // SAFETY: compiled code gives up a reference.
        unsafe { raw::release(object) }
    }
}

pub unsafe extern "C" fn allocate(
    context: *mut Context,
    ty: &'static Type,
    first: i64,
    second: i64,
    third: i64,
    fourth: i64,
) -> *mut ArrayHeader {
    // SAFETY: compiled code passes its context, and writes each element before it reads it.
    unsafe {
        Rank::serve(context, |_| {
            let (_, dimensions) = ty.as_array().expect("only arrays are allocated");
            let extents = &[first, second, third, fourth][..dimensions];
            Ok(Shape::with_ints(extents, |shape| Array::uninitialised(ty, shape))?.into_raw())
        })
    }
}

pub unsafe extern "C" fn unshare(context: *mut Context, array: *mut ArrayHeader) -> *mut ArrayHeader {
    // SAFETY: compiled code passes its context and a reference.
    unsafe { update(context, array, Array::unshare) }
}

pub unsafe extern "C" fn grow(context: *mut Context, array: *mut ArrayHeader) -> *mut ArrayHeader {
    // SAFETY: compiled code passes its context and a reference.
    unsafe { update(context, array, |array| array.reserve(1)) }
}

pub unsafe extern "C" fn allocate_closure(context: *mut Context, ty: &'static Type) -> *mut ClosureHeader {
    // SAFETY: compiled code passes its context.
    unsafe { Rank::serve(context, |_| Ok(raw::allocate_closure(ty)?)) }
}

#[inline(always)]
unsafe fn update(
    context: *mut Context,
    array: *mut ArrayHeader,
    change: impl FnOnce(&mut Array) -> Result<()>,
) -> *mut ArrayHeader {
    // SAFETY: the caller passes the context, and gives up a reference to the array.
    unsafe {
        Rank::serve(context, |_| {
            let mut array = Array::from_raw(array);
            change(&mut array)?;
            Ok(array.into_raw())
        })
    }
}
