//! Handles: counted objects that wrap a Rust value.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering};

use spmd_abi::{ArrayHeader, MAX_DIMENSIONS, Object, UNCOUNTED};

use crate::object::Reference;
use crate::{Shape, descriptors, memory};

/// Like an `Arc<T>` that compiled code can hold. `T` is dropped with the last reference, on any thread, and
/// must then neither fail nor block.
#[repr(transparent)]
pub struct Handle<T>(Reference, PhantomData<T>);

impl<T: Send + Sync + 'static> Handle<T> {
    #[inline(always)]
    pub fn new(contents: T) -> Handle<T> {
        memory::count(1);
        Self::make(contents, 1, [0; MAX_DIMENSIONS], ptr::null_mut())
    }

    /// A handle that costs nothing to copy, and lasts until [`Handle::free_uncounted`].
    pub fn uncounted(contents: T) -> Handle<T> {
        Self::make(contents, UNCOUNTED, [0; MAX_DIMENSIONS], ptr::null_mut())
    }

    /// A handle that compiled code indexes like an array.
    ///
    /// # Safety
    /// `elements` has this shape and the element type that the program knows the handle by, for as long as
    /// the program can reach it.
    pub unsafe fn segment(contents: T, shape: Shape, elements: *mut u8) -> Handle<T> {
        memory::count(1);
        Self::make(contents, 1, shape.padded(), elements)
    }

    /// Sends every later indexing of a segment to the failure path.
    pub fn clear_extents(&self) {
        let header = self.as_raw().cast::<ArrayHeader>();
        for axis in 0..MAX_DIMENSIONS {
            // SAFETY: every handle starts with an array's header, whose extents Rust touches only here.
            unsafe { AtomicUsize::from_ptr(&raw mut (*header).extents[axis]) }.store(0, Ordering::Release);
        }
    }

    /// # Safety
    /// The handle came from [`Handle::uncounted`], and no copy of it is used or dropped afterwards.
    pub unsafe fn free_uncounted(self) {
        // SAFETY: the caller's promise.
        unsafe { free::<T>(ManuallyDrop::new(self).0.pointer()) }
    }

    /// The object, for compiled code. It stays this handle's reference.
    pub fn as_raw(&self) -> *mut Object {
        self.0.pointer().as_ptr()
    }

    /// Whether nothing else holds the object.
    pub fn is_unique(&self) -> bool {
        self.0.is_unique()
    }

    /// Whether both name one object.
    pub fn is(&self, other: &Handle<T>) -> bool {
        self.as_raw() == other.as_raw()
    }

    /// # Safety
    /// `reference` is to a handle.
    #[inline]
    pub(crate) unsafe fn downcast(reference: &Reference) -> Option<&Handle<T>> {
        // SAFETY: every handle starts with a `Prefix`, and `Handle` is transparent.
        unsafe {
            let contents = (*reference.pointer().cast::<Prefix>().as_ptr()).contents;
            (contents == TypeId::of::<T>()).then(|| &*ptr::from_ref(reference).cast())
        }
    }

    #[inline(always)]
    fn make(contents: T, count: isize, extents: [usize; MAX_DIMENSIONS], memory: *mut u8) -> Handle<T> {
        // Allocating first lets the fields be written where they stay.
        let (ty, room) = (descriptors::handle(), Box::new_uninit());
        let object = Object { count: AtomicIsize::new(count), ty };
        let header =
            ArrayHeader { object, capacity: extents.iter().product(), extents, memory: memory.into() };
        let prefix = Prefix { header, contents: TypeId::of::<T>(), free: free::<T> };
        let object = Box::into_raw(Box::write(room, Wrapper { prefix, contents }));
        // SAFETY: the new object's one reference is ours.
        Handle(unsafe { Reference::from_raw(object.cast()) }, PhantomData)
    }
}

impl<T> Clone for Handle<T> {
    #[inline]
    fn clone(&self) -> Handle<T> {
        Handle(self.0.clone(), PhantomData)
    }
}

impl<T> Deref for Handle<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: a `Handle<T>` is made only for a `Wrapper<T>`, which it keeps alive.
        unsafe { &(*self.0.pointer().cast::<Wrapper<T>>().as_ptr()).contents }
    }
}

impl<T: fmt::Debug> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

/// # Safety
/// `object` is a handle to which no reference is left.
pub(crate) unsafe fn destroy(object: NonNull<Object>) {
    memory::count(-1);
    // SAFETY: every handle starts with a `Prefix`, whose function fits it.
    unsafe { ((*object.cast::<Prefix>().as_ptr()).free)(object) }
}

/// Only a segment needs the whole header. In the others it keeps the count, which every copy writes, off the
/// cache line of the contents.
#[repr(C)]
struct Prefix {
    header: ArrayHeader,
    contents: TypeId,
    free: unsafe fn(NonNull<Object>),
}

#[repr(C)]
struct Wrapper<T> {
    prefix: Prefix,
    contents: T,
}

/// # Safety
/// `object` is a `Wrapper<T>` that is not used again.
unsafe fn free<T>(object: NonNull<Object>) {
    // SAFETY: it came from a box.
    drop(unsafe { Box::from_raw(object.cast::<Wrapper<T>>().as_ptr()) });
}
