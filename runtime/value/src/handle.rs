//! Handles: counted objects that wrap a Rust value.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, offset_of};
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::{AtomicIsize, AtomicPtr, AtomicUsize, Ordering};

use spmd_abi::{ArrayHeader, Kind, MAX_DIMENSIONS, Object, UNCOUNTED};

use crate::object::Reference;
use crate::{Array, Shape, descriptors, memory};

/// Like an `Arc<T>` that compiled code can hold. `T` is dropped with the last reference, on any thread, and
/// must then neither fail nor block.
#[repr(transparent)]
pub struct Handle<T>(Reference, PhantomData<T>);

/// Lets compiled code index a handle like an array, if it is the first field of the handle's `repr(C)` contents.
#[repr(C)]
pub struct Indexing {
    extents: [AtomicUsize; MAX_DIMENSIONS],
    elements: AtomicPtr<u8>,
}

const _: () = assert!(
    offset_of!(Wrapper<Indexing>, contents.extents) == offset_of!(ArrayHeader, extents)
        && offset_of!(Wrapper<Indexing>, contents.elements) == offset_of!(ArrayHeader, memory)
);

impl<T: Send + Sync + 'static> Handle<T> {
    #[inline(always)]
    pub fn new(contents: T) -> Handle<T> {
        memory::count(1);
        Self::make(contents, 1)
    }

    /// A handle that costs nothing to copy, and lasts until [`Handle::free_uncounted`].
    pub fn uncounted(contents: T) -> Handle<T> {
        Self::make(contents, UNCOUNTED)
    }

    /// The elements of an array whose elements are each one handle, if the first wraps a `T`.
    ///
    /// # Safety
    /// Every element is set, and wraps what the first does.
    #[inline(always)]
    pub unsafe fn all_in(array: &Array) -> Option<&[Handle<T>]> {
        let element = array.element();
        let only_part = if let [field] = element.fields() { field.ty } else { element };
        (element.size == size_of::<Self>() && matches!(only_part.kind, Kind::Handle)).then_some(())?;
        // SAFETY: the elements are references to handles, of which `Handle` is a transparent wrapper.
        unsafe {
            let all = slice::from_raw_parts(array.data().cast::<Handle<T>>(), array.len());
            all.first().is_none_or(|first| Handle::<T>::downcast(&first.0).is_some()).then_some(all)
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
            let contents = (*reference.pointer().cast::<Prefix>().as_ptr()).class.contents;
            (contents == TypeId::of::<T>()).then(|| &*ptr::from_ref(reference).cast())
        }
    }

    #[inline(always)]
    fn make(contents: T, count: isize) -> Handle<T> {
        const { assert!(offset_of!(Wrapper<T>, contents) == size_of::<Prefix>()) };
        // Allocating first lets the fields be written where they stay.
        let (ty, room) = (descriptors::handle(), memory::small::allocate(size_of::<Wrapper<T>>()));
        let class = const { &HandleClass { contents: TypeId::of::<T>(), free: free::<T> } };
        let prefix = Prefix { object: Object { count: AtomicIsize::new(count), ty }, class };
        // SAFETY: the block is large enough and aligned, and the new object's one reference is ours.
        unsafe {
            room.cast().write(Wrapper { prefix, contents });
            Handle(Reference::from_raw(room.cast().as_ptr()), PhantomData)
        }
    }
}

impl Indexing {
    /// # Safety
    /// `elements` has this shape and the element type that the program knows the handle by, until this is [cleared](Self::clear).
    pub unsafe fn new(shape: Shape, elements: *mut u8) -> Indexing {
        Indexing { extents: shape.padded().map(AtomicUsize::new), elements: elements.into() }
    }

    /// Sends every later indexing to the failure path.
    pub fn clear(&self) {
        self.extents.iter().for_each(|extent| extent.store(0, Ordering::Release));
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
#[inline]
pub(crate) unsafe fn destroy(object: NonNull<Object>) {
    memory::count(-1);
    // SAFETY: every handle starts with a `Prefix`, whose function fits it.
    unsafe { ((*object.cast::<Prefix>().as_ptr()).class.free)(object) }
}

#[repr(C)]
struct Prefix {
    object: Object,
    class: &'static HandleClass,
}

/// What all handles on one Rust type share.
struct HandleClass {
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
    // SAFETY: `make` has allocated it with this size.
    unsafe {
        object.cast::<Wrapper<T>>().drop_in_place();
        memory::small::free(object.cast(), size_of::<Wrapper<T>>());
    }
}
