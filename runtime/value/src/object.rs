//! Counts references to objects, and frees them without recursion.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicIsize, Ordering, fence};

use spmd_abi::{ArrayHeader, Kind, Object, RECYCLED, Type};

use crate::{array, handle, memory};

/// One reference to an object of any kind.
#[repr(transparent)]
pub(crate) struct Reference(NonNull<Object>);

// SAFETY: counts are atomic, only the holder of the sole reference writes an object, and what a handle wraps
// is `Send` and `Sync`.
unsafe impl Send for Reference {}
// SAFETY: as above.
unsafe impl Sync for Reference {}

impl Reference {
    /// Starts an object in a new block.
    ///
    /// # Safety
    /// The block has the size that `ty` implies, and the caller fills in the rest before this is dropped.
    #[inline]
    pub unsafe fn start(block: NonNull<u8>, ty: &'static Type) -> Reference {
        let object = block.cast();
        // SAFETY: every block has room for the header.
        unsafe { object.write(Object { count: AtomicIsize::new(1), ty }) };
        Reference(object)
    }

    /// # Safety
    /// The caller gives up a reference to `object`.
    #[inline]
    pub unsafe fn from_raw(object: *mut Object) -> Reference {
        // SAFETY: a reference is not null.
        Reference(unsafe { NonNull::new_unchecked(object) })
    }

    #[inline]
    pub fn pointer(&self) -> NonNull<Object> {
        self.0
    }

    #[inline]
    pub fn header(&self) -> &Object {
        // SAFETY: this reference keeps the object alive.
        unsafe { self.0.as_ref() }
    }

    /// Acquiring orders our writes after the reads of whoever held another reference.
    #[inline]
    pub fn is_unique(&self) -> bool {
        self.header().count.load(Ordering::Acquire) == 1
    }
}

impl Clone for Reference {
    #[inline]
    fn clone(&self) -> Reference {
        retain(self.header(), 1);
        Reference(self.0)
    }
}

impl Drop for Reference {
    #[inline]
    fn drop(&mut self) {
        if give_up(self.header()) {
            // SAFETY: that was the last reference.
            unsafe { destroy(self.0) }
        }
    }
}

/// Adds a reference to each object that `count` adjacent values hold.
///
/// # Safety
/// `values` points at that many values of type `ty`.
#[inline]
pub(crate) unsafe fn retain_values(ty: &Type, values: *const u8, count: usize) {
    // SAFETY: the caller's promise; the values keep their objects alive.
    unsafe { for_each_object(ty, values, count, |object| retain(object.as_ref(), 1)) }
}

/// Adds the references that `copies` more copies of one value hold.
///
/// # Safety
/// `value` points at a value of type `ty`.
pub(crate) unsafe fn retain_copies(ty: &Type, value: *const u8, copies: usize) {
    // SAFETY: the caller's promise; the value keeps its objects alive.
    unsafe { for_each_object(ty, value, 1, |object| retain(object.as_ref(), copies as isize)) }
}

/// Drops the references that `count` adjacent values hold.
///
/// # Safety
/// `values` points at that many values of type `ty`, which the caller owns and does not read again.
#[inline]
pub(crate) unsafe fn release_values(ty: &Type, values: *const u8, count: usize) {
    // SAFETY: the caller's promise.
    unsafe { for_each_object(ty, values, count, |object| drop(Reference(object))) }
}

/// A count of 1 is no licence for a plain write: the one reference may lie in an array that many ranks read.
#[inline]
fn retain(object: &Object, references: isize) {
    if object.count.load(Ordering::Relaxed) >= 0 {
        object.count.fetch_add(references, Ordering::Relaxed);
    }
}

/// Drops a reference, and says whether it was the last.
#[inline]
fn give_up(object: &Object) -> bool {
    match object.count.load(Ordering::Acquire) {
        1 => true,
        ..=0 => false,
        RECYCLED => {
            object.count.store(1, Ordering::Relaxed);
            false
        }
        _ => {
            let last = object.count.fetch_sub(1, Ordering::Release) == 1;
            if last {
                fence(Ordering::Acquire);
            }
            last
        }
    }
}

/// # Safety
/// `values` points at `count` values of type `ty`.
#[inline]
unsafe fn for_each_object(
    ty: &Type,
    values: *const u8,
    count: usize,
    mut visit: impl FnMut(NonNull<Object>),
) {
    if ty.counted.is_empty() {
        return;
    }
    for index in 0..count {
        for offset in &ty.counted {
            // SAFETY: the descriptor says that a pointer lies here.
            let object = unsafe { values.add(index * ty.size + offset).cast::<*mut Object>().read() };
            if let Some(object) = NonNull::new(object) {
                visit(object);
            }
        }
    }
}

/// Frees an object and all that only it holds. Those waiting for their turn form a list through their counts,
/// so any depth of nesting needs neither stack nor memory.
///
/// # Safety
/// No reference to `object` is left.
unsafe fn destroy(mut object: NonNull<Object>) {
    let mut waiting: *mut Object = ptr::null_mut();
    loop {
        // SAFETY: the object's type says how it is laid out. Nobody else can reach it, or a child whose last
        // reference it held.
        unsafe {
            let release = |child: NonNull<Object>| {
                if !give_up(child.as_ref()) {
                    return;
                }
                match child.as_ref().ty.kind {
                    Kind::Str => {
                        let capacity = child.cast::<ArrayHeader>().as_ref().capacity;
                        memory::free(child.cast(), ArrayHeader::DATA + capacity)
                    }
                    Kind::Handle => handle::destroy(child),
                    _ => {
                        child.cast::<*mut Object>().write(waiting);
                        waiting = child.as_ptr();
                    }
                }
            };
            let (block, ty) = (object.cast::<u8>(), object.as_ref().ty);
            match ty.kind {
                Kind::Handle => handle::destroy(object),
                Kind::Captures(_) => {
                    for_each_object(ty, block.as_ptr(), 1, release);
                    memory::free(block, ty.size);
                }
                _ => {
                    let ArrayHeader { capacity, extents, .. } = *object.cast().as_ptr();
                    let element = array::element_of(ty);
                    let elements = block.add(ArrayHeader::DATA).as_ptr();
                    for_each_object(element, elements, extents.iter().product(), release);
                    memory::free(block, ArrayHeader::DATA + capacity * element.size);
                }
            }
            let Some(next) = NonNull::new(waiting) else { return };
            waiting = next.cast::<*mut Object>().read();
            object = next;
        }
    }
}
