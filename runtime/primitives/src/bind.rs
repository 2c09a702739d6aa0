//! Turns ordinary Rust functions into primitives.
//!
//! ```text
//! fn send(rank: &Rank, comm: &Handle<Communicator>, value: Value, dest: Option<i64>) -> Result<(), Fault>
//!
//! pub const PRIMITIVES: &[Primitive] = primitives![send, probe = probe_now];
//! ```
//!
//! | Parameter | In the declaration |
//! |---|---|
//! | Any [`FromValue`]: `i64`, `&str`, `&[i64]`, `&Array`, `&Handle<T>`, `Option<_>`, `ValueRef`, … | borrowed |
//! | `Value`, `Array` | `owned`; a borrowed argument is cloned |
//! | `Movable` | `owned` |
//! | `ValueMut`, `&mut Array`, `&mut Text` | `inout` |
//! | `&Rank`, [`ResultType`], `Destination` (of the result, which is then `Written`) | nothing |
//!
//! The result is any [`IntoValue`], or a `Result` of one whose error converts to a [`Fault`]. `Infallible`
//! stands for `never`.

use spmd_abi::{Context, Passing, Signature, Slot, Type};
use spmd_value::{Array, Destination, FromValue, IntoValue, Movable, Text, Value, ValueMut, ValueRef};

use crate::{Fault, Rank};

/// A slice of [`Primitive`](spmd_abi::Primitive)s, each named after its function, or given as `name = function`.
#[macro_export]
macro_rules! primitives {
    ($($name:ident $(= $function:expr)?),* $(,)?) => {
        &[$($crate::primitives!(@one $name, $($function,)? $name,)),*]
    };
    (@one $name:ident, $function:expr, $($ignored:ident,)?) => {
        ::spmd_abi::Primitive {
            name: stringify!($name),
            call: {
                unsafe extern "C" fn shim(
                    context: *mut ::spmd_abi::Context,
                    frame: *mut u8,
                    signature: &'static ::spmd_abi::Signature,
                ) {
                    // SAFETY: compiled code passes its context, and a frame for a signature that was accepted.
                    unsafe {
                        $crate::bind::serve(context, frame, signature, |call| {
                            $crate::bind::Bindable::invoke($function, call)
                        })
                    }
                }
                shim
            },
            accepts: |signature| $crate::bind::Bindable::accepts($function, signature),
        }
    };
}

/// The descriptor of the primitive's result. It takes no argument.
#[derive(Clone, Copy)]
pub struct ResultType(pub &'static Type);

/// One call from compiled code. Borrowed arguments last as long as a reference to it.
pub struct Invocation<'a> {
    pub(crate) rank: &'a Rank,
    frame: *mut u8,
    signature: &'static Signature,
}

/// A function whose parameters are [`FromArgument`] and whose result is [`IntoReturn`]. `How` is inferred; it
/// keeps apart implementations that could otherwise overlap.
pub trait Bindable<'a, How> {
    fn accepts(self, signature: &Signature) -> bool;

    /// # Safety
    /// The call's signature is accepted, and this is its only invocation.
    unsafe fn invoke(self, call: &'a Invocation<'a>) -> Result<(), Fault>;
}

/// The type of a parameter.
pub trait FromArgument<'a, How>: Sized {
    /// Takes the slots that it needs, if any, and says whether they fit.
    fn accepts(_: &mut Slots<'_>) -> bool {
        true
    }

    /// # Safety
    /// The slots were accepted, and each is read once.
    unsafe fn read(call: &'a Invocation<'a>, slots: &mut Slots<'_>) -> Self;
}

/// The type of a result.
pub trait IntoReturn<How> {
    type Success: IntoValue;

    fn into_result(self) -> Result<Self::Success, Fault>;
}

/// The parameters that are left.
pub type Slots<'a> = std::slice::Iter<'a, Slot>;

/// Marks the implementations that spmd-value's conversions provide.
pub enum Converted {}

/// Marks the others.
pub enum Direct {}

/// Runs the body of a primitive. On a fault or a panic, the arguments are dropped and the rank ends.
///
/// # Safety
/// As for [`Rank::serve`], and `frame` holds the arguments that `signature` describes.
#[inline(always)]
pub unsafe fn serve(
    context: *mut Context,
    frame: *mut u8,
    signature: &'static Signature,
    body: impl for<'a> FnOnce(&'a Invocation<'a>) -> Result<(), Fault>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        Rank::serve(context, |rank| {
            body(&Invocation { rank, frame, signature }).inspect_err(|_| drop_inouts(frame, signature))
        })
    }
}

/// # Safety
/// Each `inout` slot of the frame holds a value, which compiled code will not read back.
#[cold]
pub(crate) unsafe fn drop_inouts(frame: *mut u8, signature: &Signature) {
    for slot in signature.parameters.iter().filter(|slot| slot.passing == Passing::Inout) {
        // SAFETY: the caller's promise.
        drop(unsafe { Value::move_from(slot.ty, frame.add(slot.offset)) });
    }
}

impl Invocation<'_> {
    /// # Safety
    /// As for [`FromArgument::read`].
    #[inline(always)]
    unsafe fn next(&self, slots: &mut Slots<'_>) -> (Slot, *mut u8) {
        // SAFETY: the signature was accepted, so it has a slot for each that is read.
        let slot = *unsafe { slots.next().unwrap_unchecked() };
        (slot, self.frame.wrapping_add(slot.offset))
    }
}

fn next_is(slots: &mut Slots<'_>, passing: &[Passing], fits: fn(&Type) -> bool) -> bool {
    slots.next().is_some_and(|slot| passing.contains(&slot.passing) && fits(slot.ty))
}

const UNSET: &str = "an argument is not set, or is a handle of another kind";

impl<'a, T: FromValue<'a>> FromArgument<'a, Converted> for T {
    fn accepts(slots: &mut Slots<'_>) -> bool {
        next_is(slots, &[Passing::Borrowed], T::fits)
    }

    #[inline(always)]
    unsafe fn read(call: &'a Invocation<'a>, slots: &mut Slots<'_>) -> T {
        // SAFETY: the caller's promise.
        let (slot, data) = unsafe { call.next(slots) };
        // SAFETY: the type fits, and the caller keeps the value for the whole call.
        unsafe { T::read(ValueRef::from_raw(slot.ty, data)) }.expect(UNSET)
    }
}

impl<'a> FromArgument<'a, Direct> for Value {
    fn accepts(slots: &mut Slots<'_>) -> bool {
        next_is(slots, &[Passing::Owned, Passing::Borrowed], |_| true)
    }

    #[inline(always)]
    unsafe fn read(call: &'a Invocation<'a>, slots: &mut Slots<'_>) -> Value {
        // SAFETY: the caller's promise.
        let (slot, data) = unsafe { call.next(slots) };
        // SAFETY: the slot holds a value of its type, and says whose references those are.
        unsafe {
            match slot.passing {
                Passing::Owned => Value::move_from(slot.ty, data),
                _ => ValueRef::from_raw(slot.ty, data).to_owned(),
            }
        }
    }
}

impl<'a> FromArgument<'a, Direct> for Movable<'a> {
    fn accepts(slots: &mut Slots<'_>) -> bool {
        next_is(slots, &[Passing::Owned], |_| true)
    }

    #[inline(always)]
    unsafe fn read(call: &'a Invocation<'a>, slots: &mut Slots<'_>) -> Movable<'a> {
        // SAFETY: the caller's promise.
        let (slot, data) = unsafe { call.next(slots) };
        // SAFETY: the slot holds a value of its type, whose references are the callee's.
        unsafe { Movable::new(ValueRef::from_raw(slot.ty, data)) }
    }
}

impl<'a> FromArgument<'a, Direct> for Destination<'a> {
    #[inline(always)]
    unsafe fn read(call: &'a Invocation<'a>, _: &mut Slots<'_>) -> Destination<'a> {
        let Slot { ty, offset, .. } = call.signature.result;
        // SAFETY: the frame has room for the result.
        unsafe { Destination::new(ty, call.frame.add(offset)) }
    }
}

impl<'a> FromArgument<'a, Direct> for ValueMut<'a> {
    fn accepts(slots: &mut Slots<'_>) -> bool {
        next_is(slots, &[Passing::Inout], |_| true)
    }

    #[inline(always)]
    unsafe fn read(call: &'a Invocation<'a>, slots: &mut Slots<'_>) -> ValueMut<'a> {
        // SAFETY: the caller's promise.
        let (slot, data) = unsafe { call.next(slots) };
        // SAFETY: an `inout` slot is ours for the whole call.
        unsafe { ValueMut::from_raw(slot.ty, data) }
    }
}

/// Parameters that are a narrower form of another.
macro_rules! narrowed {
    ($($narrow:ty: $wide:ty, $passing:expr, $borrowed:ty, $convert:ident;)*) => {$(
        impl<'a> FromArgument<'a, Direct> for $narrow {
            fn accepts(slots: &mut Slots<'_>) -> bool {
                next_is(slots, &$passing, <$borrowed>::fits)
            }

            #[inline(always)]
            unsafe fn read(call: &'a Invocation<'a>, slots: &mut Slots<'_>) -> Self {
                // SAFETY: the wider form accepts all that this one does.
                unsafe { <$wide as FromArgument<'a, Direct>>::read(call, slots) }.$convert().expect(UNSET)
            }
        }
    )*};
}

narrowed! {
    Array: Value, [Passing::Owned, Passing::Borrowed], &Array, into_array;
    &'a mut Array: ValueMut<'a>, [Passing::Inout], &Array, into_array;
    &'a mut Text: ValueMut<'a>, [Passing::Inout], &Text, into_text;
}

impl<'a> FromArgument<'a, Direct> for &'a Rank {
    #[inline(always)]
    unsafe fn read(call: &'a Invocation<'a>, _: &mut Slots<'_>) -> &'a Rank {
        call.rank
    }
}

impl<'a> FromArgument<'a, Direct> for ResultType {
    #[inline(always)]
    unsafe fn read(call: &'a Invocation<'a>, _: &mut Slots<'_>) -> ResultType {
        ResultType(call.signature.result.ty)
    }
}

impl<T: IntoValue> IntoReturn<Converted> for T {
    type Success = T;

    #[inline(always)]
    fn into_result(self) -> Result<T, Fault> {
        Ok(self)
    }
}

impl<T: IntoValue, E: Into<Fault>> IntoReturn<Direct> for Result<T, E> {
    type Success = T;

    #[inline(always)]
    fn into_result(self) -> Result<T, Fault> {
        self.map_err(Into::into)
    }
}

/// Implements [`Bindable`] for this many parameters and for every smaller number.
macro_rules! bindable {
    () => { bindable!(@one); };
    ($first:ident $how:ident $($rest:ident)*) => {
        bindable!(@one $first $how $($rest)*);
        bindable!($($rest)*);
    };
    (@one $($parameter:ident $how:ident)*) => {
        #[allow(unused_mut, unused_variables)]
        impl<'a, F, R, How, $($parameter, $how),*> Bindable<'a, (How, $(($parameter, $how),)*)> for F
        where
            F: FnOnce($($parameter),*) -> R,
            R: IntoReturn<How>,
            $($parameter: FromArgument<'a, $how>,)*
        {
            fn accepts(self, signature: &Signature) -> bool {
                let mut slots = signature.parameters.iter();
                $($parameter::accepts(&mut slots) &&)* slots.len() == 0 && R::Success::fits(signature.result.ty)
            }

            #[inline(always)]
            unsafe fn invoke(self, call: &'a Invocation<'a>) -> Result<(), Fault> {
                let Signature { parameters, result, .. } = call.signature;
                let mut slots = parameters.iter();
                // SAFETY: the signature was accepted, so the arguments and the result fit their slots.
                unsafe {
                    let success = self($($parameter::read(call, &mut slots)),*).into_result()?;
                    Ok(success.write(result.ty, call.frame.add(result.offset))?)
                }
            }
        }
    };
}

bindable!(P0 H0 P1 H1 P2 H2 P3 H3 P4 H4 P5 H5 P6 H6 P7 H7 P8 H8 P9 H9 P10 H10 P11 H11);

#[cfg(test)]
mod tests {
    use spmd_abi::Passing::{Borrowed, Inout, Owned};
    use spmd_abi::Primitive;
    use spmd_value::Handle;
    use spmd_value::descriptors::{handle, int, ints, optional, text, tuple, unit};

    use super::*;

    fn send(_: &Rank, _: &Handle<u32>, _: Value, _: Option<i64>) -> Result<(), Fault> {
        Ok(())
    }

    fn describe<'a>(_: ResultType, items: &mut Array, name: &'a str) -> (usize, Option<&'a str>) {
        (items.len(), Some(name))
    }

    const PRIMITIVES: &[Primitive] = primitives![send, label = describe];

    #[test]
    fn a_primitive_accepts_only_the_signatures_that_fit_it() {
        let accepts = |index: usize, parameters: &[_], result| {
            (PRIMITIVES[index].accepts)(&Signature::new(parameters, result))
        };
        assert_eq!([PRIMITIVES[0].name, PRIMITIVES[1].name], ["send", "label"]);

        let (comm, dest) = ((handle(), Borrowed), (optional(int()), Borrowed));
        assert!(accepts(0, &[comm, (ints(), Owned), dest], unit()));
        assert!(!accepts(0, &[comm, (ints(), Owned), dest], int()));
        assert!(!accepts(0, &[comm, (ints(), Owned), (int(), Borrowed)], unit()));
        assert!(!accepts(0, &[comm, (ints(), Owned)], unit()));
        assert!(!accepts(0, &[comm, (ints(), Owned), dest, dest], unit()));

        let pair = tuple(&[int(), optional(text())]);
        assert!(accepts(1, &[(ints(), Inout), (text(), Borrowed)], pair));
        assert!(!accepts(1, &[(ints(), Borrowed), (text(), Borrowed)], pair));
        assert!(!accepts(1, &[(ints(), Inout), (text(), Owned)], pair));
    }
}
