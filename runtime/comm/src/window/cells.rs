//! Numbers in memory that several ranks may touch at once.
//!
//! Every access is atomic for its element, so a race in a program gives some value that was written, and
//! harms nothing else.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use spmd_abi::{Op, Type, View};
use spmd_value::{Array, OpKernel, Shape, Value, ValueRef, lies_inside};

use crate::Result;

/// One part of a window. A view that does not lie inside, or a value that does not fit it, panics.
#[derive(Clone, Copy)]
pub struct Cells {
    address: *mut u8,
    count: usize,
    element: &'static Type,
}

// SAFETY: the memory is touched only atomically.
unsafe impl Send for Cells {}
// SAFETY: as above.
unsafe impl Sync for Cells {}

/// Evaluates `body` with `cells` as a slice of the atomic integer that is as wide as an element, and `Bits` as
/// the plain one.
macro_rules! by_width {
    ($self:ident, |$cells:ident, $bits:ident| $body:expr) => {
        match $self.element.size {
            1 => by_width!($self, $cells, $bits, AtomicU8, u8, $body),
            2 => by_width!($self, $cells, $bits, AtomicU16, u16, $body),
            4 => by_width!($self, $cells, $bits, AtomicU32, u32, $body),
            _ => by_width!($self, $cells, $bits, AtomicU64, u64, $body),
        }
    };
    ($self:ident, $cells:ident, $bits:ident, $atomic:ty, $plain:ty, $body:expr) => {{
        type $bits = $plain;
        // SAFETY: `Cells::new` was promised this many numbers of this width.
        let $cells = unsafe { std::slice::from_raw_parts($self.address.cast::<$atomic>(), $self.count) };
        $body
    }};
}

impl Cells {
    /// # Safety
    /// `address` points at `count` aligned numbers of type `element`, which stay there while these cells or a
    /// copy are used, and which Rust code reaches in no other way.
    pub unsafe fn new(address: *mut u8, count: usize, element: &'static Type) -> Cells {
        assert!(matches!(element.kind, spmd_abi::Kind::Number(_)), "a window holds numbers");
        Cells { address, count, element }
    }

    /// A copy of a part, as a `ty`: a number, or an array.
    pub fn read(&self, part: &View, ty: &'static Type) -> Result<Value> {
        let mut value = blank(part, ty)?;
        by_width!(self, |cells, Bits| {
            let copy = self.bits_mut::<Bits>(&mut value);
            self.each_run(part, |first, stride, items| {
                copy[items]
                    .iter_mut()
                    .zip(0..)
                    .for_each(|(bits, k)| *bits = cells[(first + k * stride) as usize].load(Relaxed));
            });
        });
        Ok(value)
    }

    /// Stores an array of the part's shape, or one number in every element.
    pub fn write(&self, part: &View, value: ValueRef<'_>) {
        by_width!(self, |cells, Bits| {
            let source = self.bits::<Bits>(value);
            self.each_run(part, |first, stride, items| {
                let store =
                    |(&bits, k): (&Bits, i64)| cells[(first + k * stride) as usize].store(bits, Relaxed);
                match source {
                    [one] => std::iter::repeat_n(one, items.len()).zip(0..).for_each(store),
                    _ => source[items].iter().zip(0..).for_each(store),
                }
            });
        });
    }

    /// Combines a value of the part's shape into it, and with `fetch` gives what was there.
    pub fn update(&self, part: &View, op: Op, value: ValueRef<'_>, fetch: bool) -> Result<Option<Value>> {
        let kernel = (!matches!(op, Op::Replace | Op::NoOp))
            .then(|| OpKernel::new(op, self.element).expect("the op is defined on the window's numbers"));
        let mut fetched = fetch.then(|| blank(part, value.ty())).transpose()?;
        let mut outcome = Ok(());
        by_width!(self, |cells, Bits| {
            let operands = self.bits::<Bits>(value);
            let mut olds = fetched.as_mut().map(|fetched| self.bits_mut::<Bits>(fetched));
            self.each_run(part, |first, stride, items| {
                for (item, k) in items.zip(0..) {
                    let (cell, operand) = (&cells[(first + k * stride) as usize], operands[item]);
                    let old = match kernel {
                        None if op == Op::NoOp => cell.load(SeqCst),
                        None => cell.swap(operand, SeqCst),
                        Some(kernel) => {
                            let combine = |mut bits: Bits| {
                                let place = (&raw mut bits).cast::<u8>();
                                // SAFETY: both are one number of the kernel's type.
                                let applied =
                                    unsafe { kernel.apply(place, place, (&raw const operand).cast(), 1) };
                                applied.map_err(|error| outcome = Err(error)).ok().map(|()| bits)
                            };
                            cell.fetch_update(SeqCst, SeqCst, combine).unwrap_or_else(|old| old)
                        }
                    };
                    olds.iter_mut().for_each(|olds| olds[item] = old);
                }
            });
        });
        outcome?;
        Ok(fetched)
    }

    /// Gives what was there.
    pub fn compare_and_swap(&self, position: usize, expected: ValueRef<'_>, new: ValueRef<'_>) -> Value {
        let mut old = Value::zeroed(self.element);
        by_width!(self, |cells, Bits| {
            let swapped =
                cells[position].compare_exchange(self.bits(expected)[0], self.bits(new)[0], SeqCst, SeqCst);
            self.bits_mut::<Bits>(&mut old)[0] = swapped.unwrap_or_else(|old| old);
        });
        old
    }

    pub(super) fn address(&self) -> *mut u8 {
        self.address
    }

    /// Visits the runs along the part's last real axis, each as its first position, its stride, and the places
    /// of its elements in row-major order.
    #[inline]
    fn each_run(&self, part: &View, mut visit: impl FnMut(i64, i64, std::ops::Range<usize>)) {
        assert!(lies_inside(part, self.count));
        let (mut extents, mut strides) = (part.extents, part.strides);
        if extents.contains(&0) {
            return;
        }
        let padding = extents.iter().rev().take(3).take_while(|&&extent| extent == 1).count();
        extents.rotate_right(padding);
        strides.rotate_right(padding);
        let mut done = 0;
        for i in 0..extents[0] {
            for j in 0..extents[1] {
                for k in 0..extents[2] {
                    let first = part.offset + i * strides[0] + j * strides[1] + k * strides[2];
                    visit(first, strides[3], done..done + extents[3] as usize);
                    done += extents[3] as usize;
                }
            }
        }
    }

    /// The numbers in a number or an array. `B` is the unsigned integer of their width.
    #[inline]
    fn bits<'a, B>(&self, value: ValueRef<'a>) -> &'a [B] {
        let (element, data, count) = match value.as_array() {
            Some(array) => (array.element(), array.data().cast_const(), array.count()),
            None => (value.ty(), value.data(), 1),
        };
        assert!(element == self.element && size_of::<B>() == element.size);
        // SAFETY: there are that many numbers of that width, and they are borrowed.
        unsafe { std::slice::from_raw_parts(data.cast(), count) }
    }

    /// As `bits`, for a value that `blank` has just made.
    #[inline]
    fn bits_mut<'a, B>(&self, value: &'a mut Value) -> &'a mut [B] {
        let count = self.bits::<B>(value.as_ref()).len();
        let data = value.as_array().map(Array::data).unwrap_or_else(|| value.as_mut().data());
        // SAFETY: nobody else holds the value or its array, and any bits are a number.
        unsafe { std::slice::from_raw_parts_mut(data.cast(), count) }
    }
}

/// Zeros for a part, as a `ty`: a number, or an array.
#[inline]
pub fn blank(part: &View, ty: &'static Type) -> Result<Value> {
    let Some((_, dimensions)) = ty.as_array() else { return Ok(Value::zeroed(ty)) };
    Ok(Array::zeroed(ty, Shape::of_view(part, dimensions)?)?.into())
}
