//! Moves values between frames and queues with no [`Value`] in between.
//!
//! Each move of a `Value` writes words and reads them back in wider pieces, which stalls the processor for as long as an atomic
//! operation takes. What is here stays in registers.

use std::marker::PhantomData;

use spmd_abi::Type;

use crate::value::copy_bytes;
use crate::{IntoValue, Result, Value, ValueRef};

/// An owned value that still lies where it was given. Dropping this leaks it.
pub struct Movable<'a>(ValueRef<'a>);

/// Memory that is to get a value.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    ty: &'static Type,
    data: *mut u8,
    lifetime: PhantomData<&'a mut ()>,
}

/// Stands for a value that is in its [`Destination`] already.
pub struct Written(());

impl<'a> Movable<'a> {
    /// # Safety
    /// The caller gives up the value's references.
    #[inline(always)]
    pub unsafe fn new(value: ValueRef<'a>) -> Movable<'a> {
        Movable(value)
    }

    #[inline(always)]
    pub fn as_ref(&self) -> ValueRef<'_> {
        self.0
    }

    #[inline(always)]
    pub fn into_value(self) -> Value {
        // SAFETY: the references are ours.
        unsafe { Value::move_from(self.0.ty(), self.0.data()) }
    }

    #[inline(always)]
    pub fn release(self) {
        // SAFETY: as above.
        unsafe { crate::object::release_values(self.0.ty(), self.0.data(), 1) }
    }

    /// # Safety
    /// `place` has room for a value, and what it held is not dropped.
    #[inline(always)]
    pub unsafe fn move_into(self, place: *mut Value) {
        // SAFETY: the caller's promise, and the references are ours.
        unsafe { copy_bytes(self.0.data(), Value::start(place, self.0.ty()), self.0.ty().size) }
    }
}

impl<'a> Destination<'a> {
    /// # Safety
    /// `data` has room for a `ty` during `'a`, and what it holds need not be dropped. It is taken to hold one only by whoever gets a
    /// [`Written`] that was made from this.
    #[inline(always)]
    pub unsafe fn new(ty: &'static Type, data: *mut u8) -> Destination<'a> {
        Destination { ty, data, lifetime: PhantomData }
    }

    #[inline(always)]
    pub fn ty(self) -> &'static Type {
        self.ty
    }

    #[inline(always)]
    pub fn fill<T: IntoValue>(self, contents: T) -> Result<Written> {
        assert!(T::fits(self.ty));
        // SAFETY: it fits.
        unsafe { contents.write(self.ty, self.data) }.map(Written)
    }

    /// # Safety
    /// `write` leaves a value of this type at the address that it is given, unless it fails.
    #[inline(always)]
    pub unsafe fn fill_with<E>(
        self,
        write: impl FnOnce(*mut u8) -> std::result::Result<(), E>,
    ) -> std::result::Result<Written, E> {
        write(self.data).map(Written)
    }

    /// # Safety
    /// The value has this type, and is neither used nor dropped afterwards.
    #[inline(always)]
    pub unsafe fn move_from(self, value: &mut Value) -> Written {
        // SAFETY: the caller's promise.
        unsafe {
            copy_bytes(value.as_mut().data(), self.data, self.ty.size);
            value.free_storage();
        }
        Written(())
    }

    /// Zero bits, which are `none` or `()`.
    #[inline(always)]
    pub fn nothing(self) -> Written {
        if self.ty.size > 0 {
            // SAFETY: there is room.
            unsafe { self.data.write_bytes(0, self.ty.size) };
        }
        Written(())
    }

    /// Makes an optional present, and gives the place of its payload.
    #[inline(always)]
    pub fn some(self) -> Destination<'a> {
        let payload = self.ty.payload();
        // SAFETY: an optional starts with its flag, and its payload lies here.
        unsafe {
            self.data.write(1);
            Destination::new(payload.ty, self.data.add(payload.offset))
        }
    }

    /// The place of one part of a tuple, which is written once all its parts are.
    #[inline(always)]
    pub fn field(self, index: usize) -> Destination<'a> {
        let field = &self.ty.fields()[index];
        // SAFETY: the descriptor says that this part lies here.
        unsafe { Destination::new(field.ty, self.data.add(field.offset)) }
    }
}

// SAFETY: the value is there already.
unsafe impl IntoValue for Written {
    fn fits(_: &Type) -> bool {
        true
    }

    #[inline(always)]
    unsafe fn write(self, _: &'static Type, _: *mut u8) -> Result<()> {
        Ok(())
    }
}
