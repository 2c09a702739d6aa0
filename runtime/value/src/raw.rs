//! Objects as compiled code holds them.

use spmd_abi::{ClosureHeader, Kind, Object, Type};

use crate::object::Reference;
use crate::{Result, memory};

/// Drops one reference to an object of any kind.
///
/// # Safety
/// The caller has that reference.
#[inline]
pub unsafe fn release(object: *mut Object) {
    // SAFETY: the caller's promise.
    drop(unsafe { Reference::from_raw(object) });
}

/// Adds a reference to an object.
///
/// # Safety
/// The caller has one.
#[inline]
pub unsafe fn retain(object: *mut Object) {
    // SAFETY: the caller's promise.
    let reference = unsafe { Reference::from_raw(object) };
    std::mem::forget([reference.clone(), reference]);
}

/// The one reference to a new closure of a [`Kind::Captures`] type, which is zero bits after its `object`.
#[inline]
pub fn allocate_closure(ty: &'static Type) -> Result<*mut ClosureHeader> {
    assert!(matches!(ty.kind, Kind::Captures(_)) && ty.size >= size_of::<ClosureHeader>());
    let block = memory::allocate(ty.size)?;
    // SAFETY: the block has the type's size, and null captures need no dropping.
    unsafe {
        block.write_bytes(0, ty.size);
        std::mem::forget(Reference::start(block, ty));
    }
    Ok(block.cast().as_ptr())
}
