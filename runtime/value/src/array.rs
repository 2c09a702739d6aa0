//! Arrays: counted, contiguous, and copied when a shared one is written.

use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::AtomicU64;

use spmd_abi::{ArrayHeader, Kind, MAX_EXTENT, Type};

use crate::object::{Reference, release_values, retain_values};
use crate::{ArrayElement, IntoValue, Result, Shape, Value, ValueMut, ValueRef, descriptors, memory};

/// One reference to an array of any element type and dimension. Cloning it copies no elements.
///
/// A type or a position that does not fit is the runtime's own mistake, and panics.
#[derive(Clone)]
#[repr(transparent)]
pub struct Array(Reference);

impl Array {
    /// An array of type `ty` whose elements are zero bits: numbers are 0, and pointers wait to be set.
    pub fn zeroed(ty: &'static Type, shape: Shape) -> Result<Array> {
        // SAFETY: all the elements are written at once.
        unsafe {
            let array = Array::allocate(ty, shape, shape.count())?;
            array.data().write_bytes(0, array.byte_length());
            Ok(array)
        }
    }

    /// Like [`Array::zeroed`], but only elements that hold pointers are zeroed.
    ///
    /// # Safety
    /// No element is read before it has been written, for instance through [`Array::data`].
    #[inline(always)]
    pub unsafe fn uninitialised(ty: &'static Type, shape: Shape) -> Result<Array> {
        // SAFETY: the caller's promise, and pointers are written at once.
        unsafe {
            let array = Array::allocate(ty, shape, shape.count())?;
            if !array.is_flat() {
                array.data().write_bytes(0, array.byte_length());
            }
            Ok(array)
        }
    }

    /// An empty 1-D array.
    #[inline]
    pub fn with_capacity(ty: &'static Type, capacity: usize) -> Result<Array> {
        // SAFETY: there are no elements.
        unsafe { Array::allocate(ty, Shape::trusted([0, 1, 1, 1], 1), Shape::new(&[capacity])?.count()) }
    }

    /// A 1-D array.
    pub fn from_slice<E: ArrayElement>(ty: &'static Type, elements: &[E]) -> Result<Array> {
        let mut array = Array::with_capacity(ty, elements.len())?;
        array.extend_from_slice(elements)?;
        Ok(array)
    }

    /// A 1-D array of `count` adjacent elements of this one.
    #[inline]
    pub fn run(&self, ty: &'static Type, start: usize, count: usize) -> Result<Array> {
        let element = self.element();
        assert!(element_of(ty) == element && start <= self.count() && count <= self.count() - start);
        // SAFETY: the run lies inside, every element is written, and the copies get references of their own.
        unsafe {
            let copy = Array::allocate(ty, Shape::trusted([count, 1, 1, 1], 1), count)?;
            copy.data().copy_from_nonoverlapping(self.data().add(start * element.size), count * element.size);
            retain_values(element, copy.data(), count);
            Ok(copy)
        }
    }

    /// A 1-D array of [`Value`]s, or of anything else that converts to the element type.
    pub fn collect<T: IntoValue>(ty: &'static Type, items: impl IntoIterator<Item = T>) -> Result<Array> {
        let items = items.into_iter();
        let mut array = Array::with_capacity(ty, items.size_hint().0)?;
        for item in items {
            array.push(item)?;
        }
        Ok(array)
    }

    #[inline]
    pub fn ty(&self) -> &'static Type {
        self.header().object.ty
    }

    #[inline]
    pub fn element(&self) -> &'static Type {
        element_of(self.ty())
    }

    #[inline]
    pub fn shape(&self) -> Shape {
        Shape::trusted(self.header().extents, dimensions_of(self.ty()))
    }

    /// The first extent.
    #[inline]
    pub fn len(&self) -> usize {
        self.header().extents[0]
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count() == 0
    }

    /// The number of elements.
    #[inline]
    pub fn count(&self) -> usize {
        self.header().extents.iter().product()
    }

    /// The size of the elements themselves, without what they point at.
    #[inline]
    pub fn byte_length(&self) -> usize {
        self.count() * self.element().size
    }

    /// Whether writing needs no copy.
    #[inline]
    pub fn is_unique(&self) -> bool {
        self.0.is_unique()
    }

    /// Whether the elements hold no pointers.
    #[inline]
    pub fn is_flat(&self) -> bool {
        self.element().counted.is_empty()
    }

    /// The address of the first element.
    #[inline]
    pub fn data(&self) -> *mut u8 {
        self.0.pointer().as_ptr().cast::<u8>().wrapping_add(ArrayHeader::DATA)
    }

    /// The elements in row-major order, if they are of type `E`.
    #[inline]
    pub fn as_slice<E: ArrayElement>(&self) -> Option<&[E]> {
        // SAFETY: the elements are `E`s, and nobody writes them while this reference is borrowed.
        E::is(self.element()).then(|| unsafe { slice::from_raw_parts(self.data().cast(), self.count()) })
    }

    /// The elements, which are of type `E`, after [`Array::unshare`].
    #[inline]
    pub fn as_mut_slice<E: ArrayElement>(&mut self) -> Result<&mut [E]> {
        assert!(E::is(self.element()), "the elements of a {:?} are of another type", self.ty());
        self.unshare()?;
        // SAFETY: the elements are `E`s, and the only reference is borrowed.
        Ok(unsafe { slice::from_raw_parts_mut(self.data().cast(), self.count()) })
    }

    /// The element at a position in row-major order.
    #[inline]
    pub fn get(&self, position: usize) -> ValueRef<'_> {
        assert!(position < self.count());
        let element = self.element();
        // SAFETY: the position is inside, and nobody writes the element while this reference is borrowed.
        unsafe { ValueRef::from_raw(element, self.data().add(position * element.size)) }
    }

    /// As [`Array::get`], after [`Array::unshare`].
    #[inline]
    pub fn get_mut(&mut self, position: usize) -> Result<ValueMut<'_>> {
        assert!(position < self.count());
        self.unshare()?;
        let element = self.element();
        // SAFETY: the position is inside, and the only reference is borrowed.
        Ok(unsafe { ValueMut::from_raw(element, self.data().add(position * element.size)) })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = ValueRef<'_>> + DoubleEndedIterator + Clone {
        (0..self.count()).map(|position| self.get(position))
    }

    /// The elements. Those of an unshared array are moved, so that they stay unshared too.
    pub fn into_values(mut self) -> impl ExactSizeIterator<Item = Value> + Send {
        let unique = self.is_unique();
        (0..self.count()).map(move |position| match unique.then(|| self.get_mut(position)) {
            Some(Ok(mut element)) => element.take(),
            _ => self.get(position).to_owned(),
        })
    }

    /// One element. It is moved out of an unshared array, so that it stays unshared too.
    ///
    /// # Safety
    /// Nobody else uses that element through this reference, now or later.
    #[inline]
    pub unsafe fn take_element(&self, position: usize) -> Value {
        let element = self.get(position);
        if self.is_flat() || !self.is_unique() {
            return element.to_owned();
        }
        // SAFETY: this is the only reference, and the caller's promise.
        unsafe { ValueMut::from_raw(element.ty(), element.data().cast_mut()) }.take()
    }

    #[inline]
    pub fn as_value(&self) -> ValueRef<'_> {
        // SAFETY: an `Array` is the pointer that a value of its type consists of.
        unsafe { ValueRef::from_raw(self.ty(), ptr::from_ref(self).cast()) }
    }

    /// Makes this the only reference, by copying if there are others.
    #[inline]
    pub fn unshare(&mut self) -> Result<()> {
        if !self.is_unique() {
            // Nothing can be written to an empty array but new elements.
            let capacity = if self.is_empty() { self.least_capacity() } else { self.count() };
            *self = self.copy(self.ty(), self.shape(), capacity)?;
        }
        Ok(())
    }

    /// The same elements under another array type and shape. An unshared array keeps its buffer.
    pub fn reshape(self, ty: &'static Type, shape: Shape) -> Result<Array> {
        assert!(element_of(ty) == self.element() && dimensions_of(ty) == shape.len());
        assert_eq!(shape.count(), self.count());
        if !self.is_unique() {
            return self.copy(ty, shape, shape.count());
        }
        // SAFETY: we have the only reference, and the header still describes the same elements.
        unsafe {
            (*self.as_raw()).object.ty = ty;
            (*self.as_raw()).extents = shape.padded();
        }
        Ok(self)
    }

    /// Unshares a 1-D array, with room for `additional` more elements. Growth is geometric.
    #[inline]
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        assert_eq!(dimensions_of(self.ty()), 1);
        if self.is_unique() && additional <= self.header().capacity - self.len() {
            return Ok(());
        }
        self.enlarge(additional)
    }

    /// Keeps the first `kept` elements of a flat 1-D array, and appends `more`.
    ///
    /// # Safety
    /// No new element is read before it has been written.
    #[inline]
    pub unsafe fn make_room(&mut self, kept: usize, more: usize) -> Result<()> {
        self.truncate(kept)?;
        self.reserve(more)?;
        // SAFETY: the array is unshared and has the room, and the caller answers for the new elements.
        unsafe { self.set_len(kept + more) };
        Ok(())
    }

    /// Keeps the first `kept` elements of a flat 1-D array, in no more memory than pushing them would have taken.
    #[inline]
    pub fn trim(&mut self, kept: usize) -> Result<()> {
        self.truncate(kept)?;
        if self.header().capacity > (2 * kept).max(self.least_capacity()) {
            *self = self.copy(self.ty(), self.shape(), kept)?;
        }
        Ok(())
    }

    /// Empties a 1-D array. A little memory is kept, since the array is likely to be filled again.
    pub fn clear(&mut self) -> Result<()> {
        const MOST_KEPT: usize = 16 << 10;
        if !self.is_unique() || block_size(self.element(), self.header().capacity) > MOST_KEPT {
            *self = Array::with_capacity(self.ty(), 0)?;
        }
        let length = self.len();
        // SAFETY: the array is unshared, and no longer counts the elements that are released.
        unsafe {
            self.set_len(0);
            release_values(self.element(), self.data(), length);
        }
        Ok(())
    }

    /// Appends to a 1-D array.
    #[inline]
    pub fn push<T: IntoValue>(&mut self, item: T) -> Result<()> {
        let element = self.element();
        assert!(T::fits(element), "the item does not fit a {:?}", self.ty());
        self.reserve(1)?;
        // SAFETY: there is room after the last element, and the new one counts only once it is written.
        unsafe {
            item.write(element, self.data().add(self.len() * element.size))?;
            self.set_len(self.len() + 1);
        }
        Ok(())
    }

    /// # Safety
    /// The array is unshared and 1-D, and a `T` is one of its elements.
    #[inline(always)]
    pub(crate) unsafe fn push_unchecked<T>(&mut self, item: T) -> Result<()> {
        if self.len() == self.header().capacity {
            self.enlarge(1)?;
        }
        // SAFETY: there is room after the last element, and the caller's promise.
        unsafe {
            self.data().cast::<T>().add(self.len()).write(item);
            self.set_len(self.len() + 1);
        }
        Ok(())
    }

    /// Appends to a 1-D array.
    #[inline]
    pub fn extend_from_slice<E: ArrayElement>(&mut self, elements: &[E]) -> Result<()> {
        assert!(E::is(self.element()), "the elements of a {:?} are of another type", self.ty());
        // SAFETY: the slice holds values of the element type.
        unsafe { self.append(elements.as_ptr().cast(), elements.len()) }
    }

    /// Appends to a string, whose type need not be looked at.
    #[inline(always)]
    pub(crate) fn append_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let (length, total) = (self.len(), self.len() + bytes.len());
        if !self.is_unique() || total > self.header().capacity {
            self.make_room_for_bytes(bytes.len())?;
        }
        // SAFETY: the array is unshared and has the room.
        unsafe {
            copy_text(bytes, self.data().add(length));
            self.set_len(total);
        }
        Ok(())
    }

    /// A string that is short and shared is most often a literal.
    fn make_room_for_bytes(&mut self, more: usize) -> Result<()> {
        const SHORT: usize = 64;
        let length = self.len();
        if self.is_unique() || length + more > SHORT {
            return self.enlarge(more);
        }
        // SAFETY: the block has room for the bytes, which are all written.
        unsafe {
            let copy = Array::start(
                memory::allocate(ArrayHeader::DATA + SHORT)?,
                self.ty(),
                [length, 1, 1, 1],
                SHORT,
            );
            copy_text(slice::from_raw_parts(self.data(), length), copy.data());
            *self = copy;
        }
        Ok(())
    }

    /// Appends the elements of `other` to a 1-D array.
    pub fn extend(&mut self, other: &Array) -> Result<()> {
        assert_eq!(self.element(), other.element());
        // SAFETY: `other` keeps its elements in place; if it is this array, that is shared and gets copied.
        unsafe { self.append(other.data(), other.count()) }
    }

    /// Moves an element of a 1-D array to another position, and shifts those between.
    pub fn shift(&mut self, from: usize, to: usize) -> Result<()> {
        assert!(from.max(to) < self.count());
        let moved = self.get_mut(from)?.take();
        let size = self.element().size;
        let (source, target) = if from < to { (from + 1, from) } else { (to, to + 1) };
        // SAFETY: the array is unshared, the positions are inside, and each element ends up in one place.
        unsafe {
            self.data()
                .add(target * size)
                .copy_from(self.data().add(source * size), from.abs_diff(to) * size);
            moved.move_to(self.data().add(to * size));
        }
        Ok(())
    }

    /// # Safety
    /// The caller gives up a reference to an array.
    #[inline]
    pub unsafe fn from_raw(header: *mut ArrayHeader) -> Array {
        // SAFETY: the caller's promise.
        Array(unsafe { Reference::from_raw(header.cast()) })
    }

    #[inline]
    pub fn into_raw(self) -> *mut ArrayHeader {
        ManuallyDrop::new(self).as_raw()
    }

    /// # Safety
    /// The elements are written before they are read, and those with pointers before the array is dropped.
    /// `capacity` is at least their number and at most `MAX_EXTENT`.
    #[inline(always)]
    pub(crate) unsafe fn allocate(ty: &'static Type, shape: Shape, capacity: usize) -> Result<Array> {
        assert_eq!(dimensions_of(ty), shape.len());
        let block = memory::allocate(block_size(element_of(ty), capacity))?;
        // SAFETY: the block has room for the header and the elements.
        Ok(unsafe { Array::start(block, ty, shape.padded(), capacity) })
    }

    /// # Safety
    /// The block is new, and of the size for this capacity. The rest is as for [`allocate`](Self::allocate).
    #[inline(always)]
    unsafe fn start(block: NonNull<u8>, ty: &'static Type, extents: [usize; 4], capacity: usize) -> Array {
        // SAFETY: the caller's promise.
        unsafe {
            let array = Array(Reference::start(block, ty));
            let header = array.as_raw();
            (&raw mut (*header).capacity).write(capacity);
            (&raw mut (*header).extents).write(extents);
            (&raw mut (*header).memory).write(Default::default());
            array
        }
    }

    /// A word of the header that starts as 0, and that any holder may use.
    #[inline]
    pub(crate) fn spare_word(&self) -> &AtomicU64 {
        // SAFETY: both are atomic words, and only a segment has an address there.
        unsafe { &*ptr::from_ref(&self.header().memory).cast() }
    }

    #[inline]
    fn as_raw(&self) -> *mut ArrayHeader {
        self.0.pointer().cast().as_ptr()
    }

    #[inline]
    fn header(&self) -> &ArrayHeader {
        // SAFETY: this reference keeps the array alive.
        unsafe { &*self.as_raw() }
    }

    /// # Safety
    /// The array is unshared and 1-D, and has that many elements.
    #[inline]
    unsafe fn set_len(&mut self, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { (*self.as_raw()).extents[0] = len }
    }

    /// # Safety
    /// `elements` points at `count` values of the element type, which this reference does not keep alive.
    #[inline]
    unsafe fn append(&mut self, elements: *const u8, count: usize) -> Result<()> {
        self.reserve(count)?;
        let element = self.element();
        // SAFETY: there is room after the last element, and the copies get references of their own.
        unsafe {
            self.data()
                .add(self.len() * element.size)
                .copy_from_nonoverlapping(elements, count * element.size);
            retain_values(element, elements, count);
            self.set_len(self.len() + count);
        }
        Ok(())
    }

    /// `ty` and `shape` have this array's element type and count.
    fn copy(&self, ty: &'static Type, shape: Shape, capacity: usize) -> Result<Array> {
        // SAFETY: all the elements are written at once, and get references of their own.
        unsafe {
            let copy = Array::allocate(ty, shape, capacity)?;
            copy.data().copy_from_nonoverlapping(self.data(), self.byte_length());
            retain_values(self.element(), self.data(), self.count());
            Ok(copy)
        }
    }

    #[inline]
    fn truncate(&mut self, kept: usize) -> Result<()> {
        assert!(self.is_flat() && kept <= self.len() && dimensions_of(self.ty()) == 1);
        if kept < self.len() {
            self.unshare()?;
            // SAFETY: the array is unshared, and the elements that it loses hold no references.
            unsafe { self.set_len(kept) };
        }
        Ok(())
    }

    /// The first cache line of elements comes at once, which spares short arrays most of their moves.
    fn least_capacity(&self) -> usize {
        (64 / self.element().size.max(1)).max(4)
    }

    fn enlarge(&mut self, additional: usize) -> Result<()> {
        let needed = Shape::new(&[self.len().saturating_add(additional)])?.count();
        let ample = (2 * self.len()).max(self.least_capacity()).clamp(needed, MAX_EXTENT as usize);
        match self.set_capacity(ample) {
            // Near the end of memory a smaller step may still fit.
            Err(_) if memory::is_large(self.byte_length()) => {
                self.set_capacity((self.len() / 8 * 9).clamp(needed, ample))
            }
            outcome => outcome,
        }
    }

    fn set_capacity(&mut self, capacity: usize) -> Result<()> {
        if !self.is_unique() {
            *self = self.copy(self.ty(), self.shape(), capacity)?;
        } else if capacity > self.header().capacity {
            let [bytes, used, larger] =
                [self.header().capacity, self.len(), capacity].map(|count| block_size(self.element(), count));
            // SAFETY: we have the only pointer to the block, and replace it without dropping it.
            unsafe {
                let block = NonNull::new_unchecked(self.as_raw()).cast();
                let header = memory::enlarge(block, bytes, used, larger)?.cast::<ArrayHeader>().as_ptr();
                (*header).capacity = capacity;
                ptr::write(self, Array::from_raw(header));
            }
        }
        Ok(())
    }
}

/// Copies a short text as its first and last word, which is quicker than a call.
///
/// # Safety
/// `to` has room for the bytes, and does not overlap them.
#[inline(always)]
pub(crate) unsafe fn copy_text(bytes: &[u8], to: *mut u8) {
    // SAFETY: the caller's promise, and no piece is longer than the text.
    let copy_ends = |size: usize| unsafe {
        to.copy_from_nonoverlapping(bytes.as_ptr(), size);
        to.add(bytes.len() - size).copy_from_nonoverlapping(bytes.as_ptr().add(bytes.len() - size), size);
    };
    match bytes.len() {
        0 => {}
        1 => copy_ends(1),
        2..4 => copy_ends(2),
        4..8 => copy_ends(4),
        8..=16 => copy_ends(8),
        // SAFETY: the caller's promise.
        length => unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), length) },
    }
}

/// A `str` counts as an array of bytes.
#[inline]
pub(crate) fn element_of(ty: &Type) -> &'static Type {
    match &ty.kind {
        Kind::Array { element, .. } => element.get(),
        Kind::Str => descriptors::byte(),
        _ => panic!("{ty:?} is not an array"),
    }
}

#[inline]
fn dimensions_of(ty: &Type) -> usize {
    if let Kind::Array { dimensions, .. } = ty.kind { dimensions } else { 1 }
}

#[inline]
fn block_size(element: &Type, capacity: usize) -> usize {
    capacity.saturating_mul(element.size).saturating_add(ArrayHeader::DATA)
}
