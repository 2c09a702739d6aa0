//! Plain data in memory that several ranks may touch at once.
//!
//! Reads and writes are bulk copies. A race between them in a program gives some mixture of the bytes that were written, which
//! is still plain data, and harms nothing else. The atomic operations exclude each other by a lock for each stripe of the part.

use std::slice;

use spmd_abi::{Op, Type, View};
use spmd_value::{
    Array, Destination, OpKernel, Shape, Value, ValueRef, Written, copy_bytes, copy_view, lies_inside, reduce,
};

use crate::Result;
use crate::transport::threads::SpinLock;

/// The least and the most bytes in a stripe. Ranks that update one large array follow each other through it.
const STRIPE: (usize, usize) = (512, 32 << 10);

/// One part or region of a window. A view that does not lie inside, or a value that does not fit it, panics.
#[derive(Clone, Copy)]
pub struct Cells {
    address: *mut u8,
    count: usize,
    element: &'static Type,
    /// The stripe of element i has the lock `(i >> shift) % MOST_STRIPES`.
    locks: *const SpinLock,
    shift: u32,
}

/// Cells in memory of their own.
pub struct OwnedCells {
    cells: Cells,
    /// Its elements, like the locks, are touched only through the cells.
    array: Array,
    _locks: Box<[SpinLock]>,
}

// SAFETY: no reference to the memory is ever made, and any bytes in it are harmless.
unsafe impl Send for Cells {}
// SAFETY: as above.
unsafe impl Sync for Cells {}

impl Cells {
    pub const MOST_STRIPES: usize = 16;

    /// How many locks a part needs.
    pub fn stripes(count: usize, element: &Type) -> usize {
        count.div_ceil(1 << stripe_shift(count, element)).min(Cells::MOST_STRIPES)
    }

    /// # Safety
    /// `address` points at `count` aligned values of type `element`, and `locks` at the [`stripes`](Self::stripes). They
    /// stay there while these cells or a copy are used, and Rust code reaches the values in no other way.
    pub unsafe fn new(
        address: *mut u8,
        count: usize,
        element: &'static Type,
        locks: *const SpinLock,
    ) -> Cells {
        assert!(element.counted.is_empty(), "a window holds plain data");
        Cells { address, count, element, locks, shift: stripe_shift(count, element) }
    }

    /// A copy of a part, as a `ty`: an element, or an array.
    pub fn read(&self, part: &View, ty: &'static Type) -> Result<Value> {
        let mut value = Value::zeroed(ty);
        match self.read_element(part.offset as usize, destination(&mut value)) {
            Some(_) => Ok(value),
            None => self.read_array(part, ty),
        }
    }

    /// `None` unless `out` is for an element.
    #[inline(always)]
    pub fn read_element(&self, position: usize, out: Destination) -> Option<Written> {
        let copy = |place| {
            // SAFETY: an element lies there, and it holds no references.
            unsafe { copy_bytes(self.at(position), place, self.element.size) };
            Ok::<_, ()>(())
        };
        // SAFETY: that leaves an element.
        (out.ty() == self.element).then(|| unsafe { out.fill_with(copy) }.ok())?
    }

    /// `None` unless the value is an element.
    #[inline(always)]
    pub fn write_element(&self, position: usize, value: ValueRef) -> Option<()> {
        // SAFETY: an element lies there, and holds no references.
        (value.ty() == self.element)
            .then(|| unsafe { copy_bytes(value.data(), self.at(position), self.element.size) })
    }

    /// Stores an array of the part's shape, or one value in every element.
    pub fn write(&self, part: &View, value: ValueRef<'_>) {
        let repeated = View { offset: 0, extents: part.extents, strides: [0; _] };
        let from = value.as_array().map_or(repeated, |array| array.shape().view());
        assert!(lies_inside(part, self.count) && from.extents == part.extents);
        // SAFETY: both views lie inside, and a value is never in a window.
        unsafe { copy_view(self.element.size, self.elements(value).0, &from, self.address, part) }
    }

    /// Combines a value of the part's shape into it, and with `fetch` gives what was there.
    pub fn update(&self, part: &View, op: Op, value: ValueRef<'_>, fetch: bool) -> Result<Option<Value>> {
        if value.as_array().is_some() {
            return self.update_array(part, op, value, fetch);
        }
        let mut old = fetch.then(|| Value::zeroed(self.element));
        self.update_element(part.offset as usize, op, value, old.as_mut().map(destination))?;
        Ok(old)
    }

    #[inline(always)]
    pub fn update_element(
        &self,
        position: usize,
        op: Op,
        value: ValueRef,
        old: Option<Destination>,
    ) -> Result<Option<Written>> {
        assert_eq!(value.ty(), self.element);
        let _guard = self.lock_of(position).lock();
        let written = old.and_then(|old| self.read_element(position, old));
        // SAFETY: both are one element.
        unsafe { self.combine(op, self.at(position), value.data(), 1) }.map(|()| written)
    }

    /// On one integer; gives what was there.
    pub fn compare_and_swap(&self, position: usize, expected: ValueRef<'_>, new: ValueRef<'_>) -> Value {
        assert!(expected.ty() == self.element && new.ty() == self.element);
        let (place, _guard) = (self.at(position), self.lock_of(position).lock());
        // SAFETY: an element lies there, and holds no references.
        unsafe {
            let old = Value::move_from(self.element, place);
            if spmd_value::equal(old.as_ref(), expected) {
                new.to_owned().move_to(place);
            }
            old
        }
    }

    pub fn stripe_locks(&self) -> &[SpinLock] {
        // SAFETY: `new` was promised so many.
        unsafe { slice::from_raw_parts(self.locks, Cells::stripes(self.count, self.element)) }
    }

    pub(super) fn address(&self) -> *mut u8 {
        self.address
    }

    fn read_array(&self, part: &View, ty: &'static Type) -> Result<Value> {
        let (element, dimensions) = ty.as_array().expect("the type is an array's");
        let shape = Shape::of_view(part, dimensions)?;
        assert!(
            element == self.element && lies_inside(part, self.count) && shape.view().extents == part.extents
        );
        // SAFETY: both views lie inside, and every element of the copy is written.
        unsafe {
            let copy = Array::uninitialised(ty, shape)?;
            copy_view(element.size, self.address, part, copy.data(), &shape.view());
            Ok(copy.into())
        }
    }

    fn update_array(&self, part: &View, op: Op, value: ValueRef<'_>, fetch: bool) -> Result<Option<Value>> {
        let ((operands, count), size) = (self.elements(value), self.element.size);
        assert_eq!(count as i64, part.extents.iter().product());
        let fetched = fetch.then(|| blank(part, value.ty())).transpose()?;
        let olds = fetched.as_ref().and_then(Value::as_array).map(Array::data);
        let mut held = None;
        self.each_run(part, |position, item, count| {
            let lock = self.lock_of(position);
            if held.as_ref().is_none_or(|&(other, _)| !std::ptr::eq(other, lock)) {
                held = None;
                held = Some((lock, lock.lock()));
            }
            // SAFETY: the run lies inside the part, the operands and the new array of old values.
            unsafe {
                olds.inspect(|olds| {
                    olds.add(item * size).copy_from_nonoverlapping(self.at(position), count * size)
                });
                self.combine(op, self.at(position), operands.add(item * size), count)
            }
        })?;
        Ok(fetched)
    }

    /// # Safety
    /// Both are `count` elements, and do not overlap.
    #[inline]
    unsafe fn combine(&self, op: Op, place: *mut u8, operands: *const u8, count: usize) -> Result<()> {
        let element = self.element;
        // SAFETY: the caller's promise, and elements hold no references.
        unsafe {
            match (op, OpKernel::new(op, element)) {
                (Op::NoOp, _) => {}
                (_, Some(kernel)) => kernel.apply(place, place, operands, count)?,
                (Op::Replace, None) => place.copy_from_nonoverlapping(operands, count * element.size),
                (_, None) => {
                    for offset in (0..count).map(|index| index * element.size) {
                        let [old, operand] = [place, operands.cast_mut()]
                            .map(|run| Value::move_from(element, run.add(offset)));
                        reduce(op, old, operand)?.move_to(place.add(offset));
                    }
                }
            }
        }
        Ok(())
    }

    /// Visits the part in runs of adjacent elements within a stripe: each as its position, its place in row-major order, and its
    /// length.
    fn each_run(&self, part: &View, mut visit: impl FnMut(usize, usize, usize) -> Result<()>) -> Result<()> {
        assert!(lies_inside(part, self.count));
        let (mut extents, mut strides) = (part.extents, part.strides);
        if extents.contains(&0) {
            return Ok(());
        }
        let padding = extents.iter().rev().take(3).take_while(|&&extent| extent == 1).count();
        extents.rotate_right(padding);
        strides.rotate_right(padding);
        let mut item = 0;
        for (i, j, k) in itertools::iproduct!(0..extents[0], 0..extents[1], 0..extents[2]) {
            let (first, mut done) = (part.offset + i * strides[0] + j * strides[1] + k * strides[2], 0);
            while done < extents[3] {
                let position = (first + done * strides[3]) as usize;
                let in_stripe = (1 << self.shift) - position % (1 << self.shift);
                let count = if strides[3] == 1 { in_stripe.min((extents[3] - done) as usize) } else { 1 };
                visit(position, item, count)?;
                (item, done) = (item + count, done + count as i64);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn at(&self, position: usize) -> *mut u8 {
        assert!(position < self.count);
        self.address.wrapping_add(position * self.element.size)
    }

    #[inline(always)]
    fn lock_of(&self, position: usize) -> &SpinLock {
        assert!(position < self.count);
        // SAFETY: there is a lock for each stripe, up to the most.
        unsafe { &*self.locks.add((position >> self.shift) % Cells::MOST_STRIPES) }
    }

    /// The address and the number of the elements of an array, or of one element.
    #[inline(always)]
    fn elements(&self, value: ValueRef<'_>) -> (*const u8, usize) {
        let (element, data, count) = match value.as_array() {
            Some(array) => (array.element(), array.data().cast_const(), array.count()),
            None => (value.ty(), value.data(), 1),
        };
        assert_eq!(element, self.element);
        (data, count)
    }
}

impl OwnedCells {
    /// It copies the array if anything else holds it.
    pub fn new(mut array: Array) -> Result<OwnedCells> {
        array.unshare()?;
        let (count, element) = (array.count(), array.element());
        let locks = Box::from_iter((0..Cells::stripes(count, element)).map(|_| SpinLock::default()));
        // SAFETY: the array is ours alone, and it and the locks last as long as the cells.
        let cells = unsafe { Cells::new(array.data(), count, element, locks.as_ptr()) };
        Ok(OwnedCells { cells, array, _locks: locks })
    }

    #[inline]
    pub fn cells(&self) -> &Cells {
        &self.cells
    }

    pub fn shape(&self) -> Shape {
        self.array.shape()
    }
}

/// Zeros for a part, as a `ty`: an element, or an array.
#[inline]
pub fn blank(part: &View, ty: &'static Type) -> Result<Value> {
    let Some((_, dimensions)) = ty.as_array() else { return Ok(Value::zeroed(ty)) };
    Ok(Array::zeroed(ty, Shape::of_view(part, dimensions)?)?.into())
}

/// The place of a value that is zero bits.
fn destination(zeroed: &mut Value) -> Destination<'_> {
    // SAFETY: zero bits need no dropping.
    unsafe { Destination::new(zeroed.ty(), zeroed.as_mut().data()) }
}

/// A stripe has 2 to this power of elements.
fn stripe_shift(count: usize, element: &Type) -> u32 {
    let bytes = (count * element.size / Cells::MOST_STRIPES).clamp(STRIPE.0, STRIPE.1);
    (bytes / element.size.max(1)).max(1).ilog2()
}
