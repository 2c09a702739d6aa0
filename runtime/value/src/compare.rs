//! Equality and order.

use std::cmp::Ordering;
use std::iter::zip;

use spmd_abi::{Collection, Kind};

use crate::walk::{Visited, Walk, items};
use crate::{Array, Complex, Range, ValueRef, with_number};

/// The language's `==`, for two values of one type. A NaN equals nothing, and maps ignore their order.
pub fn equal(left: ValueRef<'_>, right: ValueRef<'_>) -> bool {
    assert_eq!(left.ty(), right.ty());
    let mut pair = PairedWalks(Walk::new(left), Walk::new(right));
    while let (Some(left), Some(right)) = (pair.0.next(), pair.1.next()) {
        if !pair.step(left, right) {
            return false;
        }
    }
    true
}

/// The order of two numbers, strings or tuples of them, of one type. NaN comes last.
pub fn order(left: ValueRef<'_>, right: ValueRef<'_>) -> Ordering {
    match &left.ty().kind {
        Kind::Number(number) => with_number!(number, N => order_numbers(left.get::<N>(), right.get())),
        Kind::Str => left.get::<&str>().cmp(&right.get()),
        Kind::Tuple(fields) => (0..fields.len())
            .map(|index| order(left.field(index), right.field(index)))
            .find(|ordering| ordering.is_ne())
            .unwrap_or(Ordering::Equal),
        _ => panic!("{:?} has no order", left.ty()),
    }
}

/// How many items a queue or a heap has.
fn length(collection: Collection, value: ValueRef<'_>) -> Option<usize> {
    match collection {
        Collection::Queue => value.field(2).get::<i64>().map(|count| count as usize),
        _ => value.field(0).as_array().map(Array::len),
    }
}

#[inline]
pub(crate) fn order_numbers<N: PartialOrd>(left: N, right: N) -> Ordering {
    left.partial_cmp(&right).unwrap_or_else(|| is_nan(&left).cmp(&is_nan(&right)))
}

#[inline]
pub(crate) fn is_nan<N: PartialOrd>(number: &N) -> bool {
    number.partial_cmp(number).is_none()
}

/// Two walks that keep in step for as long as their values are equal.
struct PairedWalks<'a>(Walk<'a>, Walk<'a>);

impl<'a> PairedWalks<'a> {
    /// Compares what lies at the top of two values, and enters their parts.
    fn step(&mut self, left: ValueRef<'a>, right: ValueRef<'a>) -> bool {
        match &left.ty().kind {
            Kind::Unit => true,
            Kind::Bool => left.get::<bool>() == right.get(),
            Kind::Number(number) => with_number!(number, N => left.get::<N>() == right.get()),
            Kind::Complex => left.get::<Complex>() == right.get(),
            Kind::Range => left.get::<Range>() == right.get(),
            Kind::Str => left.get::<&str>() == right.get(),
            Kind::Array { .. } => {
                left.as_array().zip(right.as_array()).is_some_and(|(a, b)| self.arrays(a, b))
            }
            Kind::Struct {
                collection: Some(collection @ (Collection::Queue | Collection::Heap)), ..
            } => {
                let pairs = || zip(items(*collection, left), items(*collection, right));
                length(*collection, left) == length(*collection, right)
                    && pairs().all(|(a, b)| self.enter(a, b))
            }
            Kind::Tuple(_) | Kind::Struct { .. } => {
                self.0.enter_fields(left);
                self.1.enter_fields(right);
                true
            }
            Kind::Optional(_) => match (left.payload(), right.payload()) {
                (Some(left), Some(right)) => self.enter(left, right),
                (left, right) => left.is_none() && right.is_none(),
            },
            Kind::Enum { .. } => {
                let variant = left.variant();
                variant == right.variant() && self.enter(left.field(variant), right.field(variant))
            }
            Kind::Map(_) => {
                // Counting in step ends with the smaller map.
                let are_as_long = Visited::all(left).map(drop).eq(Visited::all(right).map(drop));
                are_as_long && self.maps(&Visited::sorted(left), &Visited::sorted(right))
            }
            Kind::Function | Kind::Captures(_) | Kind::Handle => panic!("{:?} is not data", left.ty()),
        }
    }

    fn enter(&mut self, left: ValueRef<'a>, right: ValueRef<'a>) -> bool {
        self.0.enter(left);
        self.1.enter(right);
        true
    }

    fn arrays(&mut self, left: &'a Array, right: &'a Array) -> bool {
        left.shape() == right.shape()
            && match left.element().kind {
                _ if left.element().size == 0 => true,
                Kind::Str if left.data() == right.data() => true,
                Kind::Bool => left.as_slice::<bool>() == right.as_slice(),
                Kind::Number(number) => with_number!(number, N => left.as_slice::<N>() == right.as_slice()),
                _ => {
                    self.0.enter_elements(left);
                    self.1.enter_elements(right);
                    true
                }
            }
    }

    fn maps(&mut self, left: &[Visited<'a>], right: &[Visited<'a>]) -> bool {
        let same_hash = |a: &Visited, b: &Visited| a.hash == b.hash;
        left.iter().map(|entry| entry.hash).eq(right.iter().map(|entry| entry.hash))
            && left.chunk_by(same_hash).zip(right.chunk_by(same_hash)).all(|runs| match runs {
                ([left], [right]) => self.enter(left.key, right.key) && self.enter(left.value, right.value),
                // Only keys whose 63-bit hashes collide come here, so the recursion stays shallow.
                (left, right) => left.iter().all(|entry| {
                    let twin = right.iter().find(|other| equal(entry.key, other.key));
                    twin.is_some_and(|twin| self.enter(entry.value, twin.value))
                }),
            })
    }
}
