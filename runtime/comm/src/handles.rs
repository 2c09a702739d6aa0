//! Lets a primitive take and give the objects that a program holds by a [`Handle`], as they are.

use spmd_abi::Type;
use spmd_value::{FromValue, Handle, IntoValue, Result, ValueRef};

use crate::{Communicator, File, Group, Request, Window};

macro_rules! behind_handles {
    ($($object:ty),*) => {$(
        impl<'a> FromValue<'a> for &'a $object {
            fn fits(ty: &Type) -> bool {
                <&Handle<$object>>::fits(ty)
            }

            #[inline]
            unsafe fn read(value: ValueRef<'a>) -> Option<Self> {
                // SAFETY: the caller's promise.
                unsafe { <&Handle<$object>>::read(value) }.map(|handle| &**handle)
            }
        }

        // SAFETY: it writes what the handle does.
        unsafe impl IntoValue for $object {
            fn fits(ty: &Type) -> bool {
                <Handle<$object>>::fits(ty)
            }

            #[inline]
            unsafe fn write(self, ty: &'static Type, data: *mut u8) -> Result<()> {
                // SAFETY: the caller's promise.
                unsafe { Handle::new(self).write(ty, data) }
            }
        }
    )*};
}

behind_handles!(Communicator, File, Group, Request, Window);
