//! Visits the parts of a value in order, with a stack on the heap.

use std::marker::PhantomData;

use smallvec::SmallVec;
use spmd_abi::{Collection, FieldLayout, Kind, Type};

use crate::{Array, ValueRef, order};

/// Gives a value, and next whatever the caller enters.
pub(crate) struct Walk<'a> {
    stack: SmallVec<[Unvisited; 8]>,
    lifetime: PhantomData<ValueRef<'a>>,
}

impl<'a> Walk<'a> {
    pub fn new(value: ValueRef<'a>) -> Walk<'a> {
        let mut walk = Walk { stack: SmallVec::new(), lifetime: PhantomData };
        walk.enter(value);
        walk
    }

    pub fn enter(&mut self, value: ValueRef<'a>) {
        self.stack.push(Unvisited::Run { ty: value.ty(), next: value.data(), left: 1 });
    }

    pub fn enter_fields(&mut self, record: ValueRef<'a>) {
        self.stack.push(Unvisited::Fields { fields: record.ty().fields(), start: record.data() });
    }

    /// The tag, and then the fields of the variant that it names.
    pub fn enter_variant(&mut self, value: ValueRef<'a>) {
        self.enter(value.field(value.variant()));
        self.enter(value.field(0));
    }

    pub fn enter_elements(&mut self, array: &'a Array) {
        self.stack.push(Unvisited::Run { ty: array.element(), next: array.data(), left: array.count() });
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = ValueRef<'a>;

    fn next(&mut self) -> Option<ValueRef<'a>> {
        loop {
            let (ty, data) = match self.stack.last_mut()? {
                Unvisited::Run { ty, next, left: left @ 1.. } => {
                    *left -= 1;
                    (*ty, std::mem::replace(next, next.wrapping_add(ty.size)))
                }
                Unvisited::Fields { fields: fields @ [_, ..], start } => {
                    let field = fields.split_off_first()?;
                    (field.ty, start.wrapping_add(field.offset))
                }
                _ => {
                    self.stack.pop();
                    continue;
                }
            };
            // SAFETY: it is a part of something that was entered, which is borrowed for `'a`.
            return Some(unsafe { ValueRef::from_raw(ty, data) });
        }
    }
}

/// What a map holds for one key.
#[derive(Clone, Copy)]
pub(crate) struct Visited<'a> {
    pub hash: i64,
    pub key: ValueRef<'a>,
    pub value: ValueRef<'a>,
}

impl<'a> Visited<'a> {
    /// `None` for one that was removed.
    pub fn read(entry: ValueRef<'a>) -> Option<Visited<'a>> {
        let (hash, key, value) = entry.get()?;
        (hash >= 0).then_some(Visited { hash, key, value })
    }

    /// A map's entries, in the order of insertion.
    pub fn all(map: ValueRef<'a>) -> impl Iterator<Item = Visited<'a>> {
        map.field(0).as_array().into_iter().flat_map(Array::iter).filter_map(Visited::read)
    }

    /// A map's entries in an order that does not depend on its history, except among equal hashes.
    pub fn sorted(map: ValueRef<'a>) -> Vec<Visited<'a>> {
        let mut entries: Vec<Visited> = Visited::all(map).collect();
        entries.sort_unstable_by_key(|entry| entry.hash);
        entries
    }
}

/// The items of a set, a queue or a heap, in the order in which they print.
pub(crate) fn items(collection: Collection, value: ValueRef<'_>) -> Vec<ValueRef<'_>> {
    let stored = if collection == Collection::Set { value.field(0).field(0) } else { value.field(0) };
    let slots = stored.as_array().into_iter().flat_map(Array::iter);
    match collection {
        Collection::Set => slots.filter_map(Visited::read).map(|entry| entry.key).collect(),
        Collection::Queue => {
            let front = value.field(1).get::<i64>().unwrap_or(0) as usize;
            slots.clone().skip(front).chain(slots.take(front)).filter_map(ValueRef::payload).collect()
        }
        Collection::Heap => {
            let mut items: Vec<ValueRef> = slots.collect();
            items.sort_by(|&a, &b| order(a, b));
            items
        }
    }
}

/// Whether any bytes make a value of this type, and all of them count: it has no pointer, flag or padding.
pub(crate) fn is_plain(ty: &Type) -> bool {
    match &ty.kind {
        Kind::Unit | Kind::Number(_) | Kind::Complex | Kind::Range => true,
        Kind::Tuple(fields) | Kind::Struct { fields, .. } => {
            fields.iter().all(|field| is_plain(field.ty))
                && fields.iter().map(|field| field.ty.size).sum::<usize>() == ty.size
        }
        _ => false,
    }
}

enum Unvisited {
    Run { ty: &'static Type, next: *const u8, left: usize },
    Fields { fields: &'static [FieldLayout], start: *const u8 },
}
