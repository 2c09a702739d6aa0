//! Function values, which the runtime holds and tells apart.

use std::collections::VecDeque;
use std::fmt;

use spmd_abi::{ClosureHeader, Kind, Object, Op};

use crate::object::Reference;
use crate::{ValueRef, hash, scramble};

/// How many parts of what a closure has captured go into its fingerprint, and how many elements of one array.
const MOST_PARTS: usize = 256;
const MOST_ELEMENTS: usize = 32;

/// A named function or a closure.
#[derive(Clone)]
#[repr(transparent)]
pub struct FunctionValue(Reference);

impl FunctionValue {
    /// The built-in op that this is, if any.
    #[inline]
    pub fn op(&self) -> Option<Op> {
        self.header().op()
    }

    /// A closure has none.
    #[inline]
    pub fn name(&self) -> Option<&'static str> {
        self.header().name.map(String::as_str)
    }

    /// Equal for the same code with equal captures, in every process of one program.
    ///
    /// It takes constant time, so it looks at only a sample of large captures. Handles and maps are left out: equal ones
    /// differ from rank to rank.
    #[inline]
    pub fn fingerprint(&self) -> u64 {
        let code = self.object().ty();
        if code.fields().is_empty() { code.fingerprint } else { self.fingerprint_with_captures() }
    }

    fn fingerprint_with_captures(&self) -> u64 {
        let (mut digest, mut parts) = (self.object().ty().fingerprint, VecDeque::new());
        let mut mix = |word: u64| digest = scramble(digest) ^ word;
        parts.extend(fields(self.object()));
        for _ in 0..MOST_PARTS {
            let Some(part) = parts.pop_front() else { break };
            if let Some(function) = part.get::<&FunctionValue>() {
                mix(function.object().ty().fingerprint);
                parts.extend(fields(function.object()));
            } else if let Some(array) = part.as_array() {
                array.shape().iter().for_each(|&extent| mix(extent as u64));
                let stride = array.count().div_ceil(MOST_ELEMENTS).max(1);
                parts.extend((0..array.count()).step_by(stride).map(|position| array.get(position)));
            } else if let Some(text) = part.get::<&str>() {
                mix(text.len() as u64);
                text.bytes().take(MOST_PARTS).for_each(|byte| mix(byte.into()));
            } else {
                match part.ty().kind {
                    Kind::Handle | Kind::Map(_) => {}
                    Kind::Tuple(_) | Kind::Struct { .. } => parts.extend(fields(part)),
                    Kind::Enum { .. } => parts.extend([0, part.variant()].map(|index| part.field(index))),
                    Kind::Optional(_) => {
                        mix(part.payload().is_some().into());
                        parts.extend(part.payload());
                    }
                    _ => mix(hash(part) as u64),
                }
            }
        }
        digest
    }

    /// The object, for compiled code. It stays this value's reference.
    #[inline]
    pub fn as_raw(&self) -> *mut Object {
        self.0.pointer().as_ptr()
    }

    /// The closure object, whose fields are the captures.
    fn object(&self) -> ValueRef<'_> {
        // SAFETY: the object's type describes it from its start, and nobody writes a closure's captures.
        unsafe { ValueRef::from_raw(self.0.header().ty, self.0.pointer().as_ptr().cast()) }
    }

    #[inline]
    fn header(&self) -> &ClosureHeader {
        // SAFETY: a function value points at a closure's header, and keeps it alive.
        unsafe { self.0.pointer().cast().as_ref() }
    }
}

impl fmt::Debug for FunctionValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name().unwrap_or("a closure"))
    }
}

fn fields(record: ValueRef<'_>) -> impl Iterator<Item = ValueRef<'_>> {
    (0..record.ty().fields().len().min(MOST_PARTS)).map(move |index| record.field(index))
}
