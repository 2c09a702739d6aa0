//! A value of any type together with its descriptor: owned, borrowed, or borrowed for writing.

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::ptr::{self, NonNull};

use spmd_abi::{Kind, Type};

use crate::object::{release_values, retain_values};
use crate::{Array, FromValue, IntoValue, Result, Text, descriptors, memory};

/// An owned value, three words long. One of up to [`Value::INLINE`] bytes needs no allocation.
///
/// Cloning it adds references to the objects that it holds, and copies none of them.
pub struct Value {
    ty: &'static Type,
    storage: Storage,
}

/// A borrowed value.
#[derive(Clone, Copy)]
pub struct ValueRef<'a> {
    ty: &'static Type,
    data: *const u8,
    lifetime: PhantomData<&'a Value>,
}

/// A place that holds a value.
pub struct ValueMut<'a> {
    ty: &'static Type,
    data: *mut u8,
    lifetime: PhantomData<&'a mut Value>,
}

// SAFETY: a value is plain bytes and references to objects, which are `Send` and `Sync`.
unsafe impl Send for Value {}
// SAFETY: as above.
unsafe impl Sync for Value {}
// SAFETY: it stands for a `&Value`.
unsafe impl Send for ValueRef<'_> {}
// SAFETY: it stands for a `&Value`.
unsafe impl Sync for ValueRef<'_> {}
// SAFETY: it stands for a `&mut Value`.
unsafe impl Send for ValueMut<'_> {}

impl Value {
    pub const INLINE: usize = 16;

    /// Builds a value of type `ty` from Rust data that fits it: `Value::new(ty, (item, Some(3i64)))`.
    #[inline]
    pub fn new<T: IntoValue>(ty: &'static Type, contents: T) -> Result<Value> {
        assert!(T::fits(ty), "a {} does not fit {ty:?}", std::any::type_name::<T>());
        let mut value = Value::zeroed(ty);
        // SAFETY: the contents fit, and zero bits need no dropping.
        unsafe { contents.write(ty, value.data_mut())? };
        Ok(value)
    }

    /// Zero bits: 0, `false` or `none`, with pointers that wait to be set.
    #[inline]
    pub fn zeroed(ty: &'static Type) -> Value {
        if ty.size <= Self::INLINE {
            return Value { ty, storage: Storage { words: [MaybeUninit::new(0); 2] } };
        }
        let boxed = allocate_box(ty);
        // SAFETY: the box has so many bytes.
        unsafe { boxed.write_bytes(0, ty.size) };
        Value { ty, storage: Storage { boxed } }
    }

    #[inline]
    pub fn unit() -> Value {
        Value::zeroed(descriptors::unit())
    }

    #[inline]
    pub fn ty(&self) -> &'static Type {
        self.ty
    }

    #[inline]
    pub fn as_ref(&self) -> ValueRef<'_> {
        // SAFETY: the size says which field is in use, and the value is borrowed.
        unsafe {
            let inline = self.ty.size <= Self::INLINE;
            ValueRef::from_raw(
                self.ty,
                if inline { ptr::from_ref(&self.storage).cast() } else { self.storage.boxed },
            )
        }
    }

    #[inline]
    pub fn as_mut(&mut self) -> ValueMut<'_> {
        // SAFETY: the value is borrowed.
        unsafe { ValueMut::from_raw(self.ty, self.data_mut()) }
    }

    /// See [`ValueRef::get`].
    #[inline]
    pub fn get<'a, T: FromValue<'a>>(&'a self) -> Option<T> {
        self.as_ref().get()
    }

    #[inline]
    pub fn as_array(&self) -> Option<&Array> {
        self.get()
    }

    /// Keeps an unshared array unshared.
    #[inline(always)]
    pub fn into_array(self) -> Option<Array> {
        self.as_array()?;
        // SAFETY: the value is one pointer to an array, whose reference moves.
        Some(unsafe { mem::transmute::<MaybeUninit<u64>, Array>(ManuallyDrop::new(self).storage.words[0]) })
    }

    /// This value as a `ty`, which is its own type inside any number of optionals; else it is given back.
    #[inline(always)]
    pub fn wrap_as(self, ty: &'static Type) -> std::result::Result<Value, Value> {
        if self.ty == ty { Ok(self) } else { self.wrap_once(ty) }
    }

    fn wrap_once(self, ty: &'static Type) -> std::result::Result<Value, Value> {
        let Kind::Optional(payload) = &ty.kind else { return Err(self) };
        Ok(Value::new(ty, Some(self.wrap_as(payload.ty)?)).expect("moving a value allocates no object"))
    }

    /// Moves a value out of memory.
    ///
    /// # Safety
    /// `data` points at a value of type `ty`, whose references the caller gives up.
    #[inline]
    pub unsafe fn move_from(ty: &'static Type, data: *const u8) -> Value {
        if ty.size == 8 {
            // A number or a pointer stays in a register. Writing it over zeros would stall the next move.
            // SAFETY: the value is one word, some of which may be padding.
            let word = unsafe { data.cast::<MaybeUninit<u64>>().read_unaligned() };
            return Value { ty, storage: Storage { words: [word, MaybeUninit::new(0)] } };
        }
        let mut value = Value::zeroed(ty);
        // SAFETY: both have `ty.size` bytes.
        unsafe { copy_bytes(data, value.data_mut(), ty.size) };
        value
    }

    /// Moves this value into memory.
    ///
    /// # Safety
    /// `data` has room for a value of this type. What it held is not dropped.
    #[inline]
    pub unsafe fn move_to(self, data: *mut u8) {
        let mut value = ManuallyDrop::new(self);
        // SAFETY: both have `ty.size` bytes, and the value is forgotten.
        unsafe {
            copy_bytes(value.data_mut(), data, value.ty.size);
            value.free_storage();
        }
    }

    /// Begins a value in `place`, and gives the address for its bytes.
    ///
    /// # Safety
    /// `place` has room for a value, which is neither used nor dropped before those are written.
    #[inline(always)]
    pub(crate) unsafe fn start(place: *mut Value, ty: &'static Type) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe {
            (&raw mut (*place).ty).write(ty);
            if ty.size <= Self::INLINE {
                return (&raw mut (*place).storage).cast();
            }
            let boxed = allocate_box(ty);
            (&raw mut (*place).storage.boxed).write(boxed);
            boxed
        }
    }

    #[inline]
    fn data_mut(&mut self) -> *mut u8 {
        if self.ty.size <= Self::INLINE {
            ptr::from_mut(&mut self.storage).cast()
        } else {
            // SAFETY: the size says which field is in use.
            unsafe { self.storage.boxed }
        }
    }

    /// # Safety
    /// The value is not used again.
    #[inline]
    pub(crate) unsafe fn free_storage(&mut self) {
        if self.ty.size > Self::INLINE {
            memory::count(-1);
            // SAFETY: `zeroed` or `start` made this box.
            unsafe { memory::small::free(NonNull::new_unchecked(self.storage.boxed), self.ty.size) };
        }
    }
}

impl<'a> ValueRef<'a> {
    /// # Safety
    /// `data` points at a value of type `ty` that nobody writes or drops during `'a`.
    #[inline]
    pub unsafe fn from_raw(ty: &'static Type, data: *const u8) -> ValueRef<'a> {
        ValueRef { ty, data, lifetime: PhantomData }
    }

    #[inline]
    pub fn ty(self) -> &'static Type {
        self.ty
    }

    #[inline]
    pub fn data(self) -> *const u8 {
        self.data
    }

    /// The value as Rust data, if that fits its type: `value.get::<(&str, Option<i64>)>()`.
    #[inline]
    pub fn get<T: FromValue<'a>>(self) -> Option<T> {
        // SAFETY: the type fits.
        T::fits(self.ty).then(|| unsafe { T::read(self) })?
    }

    #[inline]
    pub fn as_array(self) -> Option<&'a Array> {
        self.get()
    }

    /// A part of a tuple, a struct or a map, or the payload of an optional, which is zero bits in `none`.
    #[inline]
    pub fn field(self, index: usize) -> ValueRef<'a> {
        let field = &self.ty.fields()[index];
        // SAFETY: the descriptor says that this part lies here.
        unsafe { ValueRef::from_raw(field.ty, self.data.add(field.offset)) }
    }

    /// Which of an enum's [fields](Self::field) is the variant that it holds.
    #[inline]
    pub fn variant(self) -> usize {
        assert!(matches!(self.ty.kind, Kind::Enum { .. }), "{:?} is not an enum", self.ty);
        let tag = self.field(0);
        1 + usize::from(tag.get::<u16>().or(tag.get::<u8>().map(u16::from)).expect("a tag is one of those"))
    }

    /// What an optional holds.
    #[inline(always)]
    pub fn payload(self) -> Option<ValueRef<'a>> {
        let payload = self.ty.payload();
        // SAFETY: an optional starts with its flag, and its payload lies here.
        unsafe {
            (self.data.read() != 0).then(|| ValueRef::from_raw(payload.ty, self.data.add(payload.offset)))
        }
    }

    #[inline]
    pub fn to_owned(self) -> Value {
        // SAFETY: the copy gets references of its own.
        unsafe {
            retain_values(self.ty, self.data, 1);
            Value::move_from(self.ty, self.data)
        }
    }
}

impl<'a> ValueMut<'a> {
    /// # Safety
    /// `data` points at an owned value of type `ty` that nobody else uses during `'a`.
    #[inline]
    pub unsafe fn from_raw(ty: &'static Type, data: *mut u8) -> ValueMut<'a> {
        ValueMut { ty, data, lifetime: PhantomData }
    }

    #[inline]
    pub fn ty(&self) -> &'static Type {
        self.ty
    }

    #[inline]
    pub fn data(&mut self) -> *mut u8 {
        self.data
    }

    #[inline]
    pub fn as_ref(&self) -> ValueRef<'_> {
        // SAFETY: the place is borrowed.
        unsafe { ValueRef::from_raw(self.ty, self.data) }
    }

    #[inline]
    pub fn reborrow(&mut self) -> ValueMut<'_> {
        ValueMut { ..*self }
    }

    /// See [`ValueRef::field`].
    #[inline]
    pub fn field(self, index: usize) -> ValueMut<'a> {
        let field = &self.ty.fields()[index];
        // SAFETY: the descriptor says that this part lies here.
        unsafe { ValueMut::from_raw(field.ty, self.data.add(field.offset)) }
    }

    /// The array in this place. Whoever replaces it keeps its type.
    #[inline]
    pub fn into_array(self) -> Option<&'a mut Array> {
        self.as_ref().as_array()?;
        // SAFETY: the value is a pointer to an array, and not null.
        Some(unsafe { &mut *self.data.cast() })
    }

    #[inline]
    pub fn into_text(self) -> Option<&'a mut Text> {
        self.as_ref().get::<&Text>()?;
        // SAFETY: the value is a pointer to a string, and not null.
        Some(unsafe { &mut *self.data.cast() })
    }

    /// Moves the value out, and leaves zero bits.
    #[inline]
    pub fn take(&mut self) -> Value {
        // SAFETY: the references move, and zero bits hold none.
        unsafe {
            let value = Value::move_from(self.ty, self.data);
            self.data.write_bytes(0, self.ty.size);
            value
        }
    }

    /// Drops the old value. The new one has the same type.
    #[inline]
    pub fn set(&mut self, value: Value) {
        assert_eq!(value.ty, self.ty);
        // SAFETY: the place owns the old value, and has room for the new one.
        unsafe {
            release_values(self.ty, self.data, 1);
            value.move_to(self.data);
        }
    }
}

impl Clone for Value {
    #[inline]
    fn clone(&self) -> Value {
        self.as_ref().to_owned()
    }
}

impl Drop for Value {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the value owns its references and its storage.
        unsafe {
            release_values(self.ty, self.data_mut(), 1);
            self.free_storage();
        }
    }
}

impl From<Array> for Value {
    #[inline(always)]
    fn from(array: Array) -> Value {
        let ty = array.ty();
        // SAFETY: an `Array` is the pointer that a value of its type consists of, and its reference moves.
        let word = unsafe { mem::transmute::<Array, MaybeUninit<u64>>(array) };
        Value { ty, storage: Storage { words: [word, MaybeUninit::new(0)] } }
    }
}

macro_rules! from_rust {
    ($($rust:ty: $descriptor:ident,)*) => {$(
        impl From<$rust> for Value {
            #[inline]
            fn from(contents: $rust) -> Value {
                Value::new(descriptors::$descriptor(), contents).expect("moving a value allocates no object")
            }
        }
    )*};
}

from_rust! {
    bool: boolean,
    i64: int,
    f64: float,
    Text: text,
}

union Storage {
    words: [MaybeUninit<u64>; Value::INLINE / 8],
    boxed: *mut u8,
}

#[inline(always)]
fn allocate_box(ty: &Type) -> *mut u8 {
    memory::count(1);
    memory::small::allocate(ty.size).as_ptr()
}

/// Copies a few words without a call, and one at a time, since they have likely just been written so.
///
/// # Safety
/// As for `copy_nonoverlapping`.
#[inline(always)]
pub unsafe fn copy_bytes(from: *const u8, to: *mut u8, size: usize) {
    let (words, target) = (from.cast::<MaybeUninit<u64>>(), to.cast::<MaybeUninit<u64>>());
    // SAFETY: the caller's promise, and a word is read as one only where it is aligned.
    unsafe {
        if size == 8 {
            target.write_unaligned(words.read_unaligned());
        } else if size <= 64 && size.is_multiple_of(8) && words.is_aligned() {
            (0..size / 8).for_each(|word| target.add(word).write_unaligned(words.add(word).read_volatile()));
        } else {
            to.copy_from_nonoverlapping(from, size);
        }
    }
}
