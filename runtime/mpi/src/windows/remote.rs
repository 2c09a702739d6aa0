//! Accesses through the library's window.
//!
//! The library's integers wrap, so a sum or a product of those also fetches what was there, and the origin repeats it to find an overflow.

use spmd_abi::{Kind, Number, Op, Type, View};
use spmd_comm::{Result, blank};
use spmd_value::{Value, ValueRef, copy_bytes, reduce};

use super::Origin;
use super::exposure::LibraryAccess;
use super::part::Part;
use crate::library::{MpiWindow, TargetElements};
use crate::progress::Link;

/// How many accesses to one target may wait for a flush.
const MOST_UNFLUSHED: usize = 1024;

/// An origin, for a window that the library has.
pub(super) struct LibraryOrigin<'a>(pub Origin<'a>, pub MpiWindow);

impl LibraryOrigin<'_> {
    pub fn read(&self, target: usize, part: &View, ty: &'static Type) -> Result<Value> {
        let (mut value, target, link) =
            (blank(part, ty)?, self.elements(target, part), self.0.window.engine.link());
        // SAFETY: the part lies inside, and the value is new and of its size.
        unsafe { link.mpi.get(target, numbers(&mut value)) };
        link.mpi.flush(self.1, target.process);
        Ok(value)
    }

    /// The value has as many elements as the part.
    pub fn write(&self, target: usize, part: &View, value: ValueRef) {
        let (mut access, link) = (
            Box::new(LibraryAccess { operand: value.to_owned(), checked: None }),
            &mut self.0.window.engine.link(),
        );
        // SAFETY: the part lies inside, and the value is kept until the flush.
        unsafe { link.mpi.put(self.elements(target, part), numbers(&mut access.operand)) };
        self.keep(link, target, access);
    }

    pub fn update(
        &self,
        target: usize,
        part: &View,
        op: Op,
        value: ValueRef,
        fetch: bool,
    ) -> Result<Option<Value>> {
        let (element, place) = (self.0.window.element, self.elements(target, part));
        let Some(twin) = self.0.window.engine.link().mpi.op(op, element) else {
            return Ok(Some(self.update_by_swaps(target, part, op, value)?).filter(|_| fetch));
        };
        let may_overflow = matches!(op, Op::Sum | Op::Prod)
            && !matches!(element.kind, Kind::Number(Number::Float | Number::F32));
        let old = (fetch || may_overflow).then(|| blank(part, value.ty())).transpose()?;
        let mut access =
            Box::new(LibraryAccess { operand: value.to_owned(), checked: old.map(|old| (op, old)) });
        let (link, old) =
            (&mut self.0.window.engine.link(), access.checked.as_mut().map(|(_, old)| numbers(old)));
        // SAFETY: the part lies inside, both values have its shape and its type, and they are kept until the flush.
        unsafe { link.mpi.accumulate(place, twin, numbers(&mut access.operand), old) };
        if !fetch {
            self.keep(link, target, access);
            return Ok(None);
        }
        link.mpi.flush(self.1, place.process);
        let old = access.checked.as_ref().map(|(_, old)| old.clone());
        if may_overflow { access.check().map(|()| old) } else { Ok(old) }
    }

    pub fn compare_and_swap(
        &self,
        target: usize,
        position: usize,
        expected: ValueRef,
        new: ValueRef,
    ) -> Value {
        let (mut old, place) = (Value::zeroed(new.ty()), self.elements(target, &one(position as i64)));
        // SAFETY: the element lies inside, and all three are of its type.
        unsafe {
            self.0.window.engine.link().mpi.compare_and_swap(
                place,
                expected.data(),
                new.data(),
                numbers(&mut old),
            )
        };
        old
    }

    /// To a word of a member's lock.
    pub fn fetch_add(&self, member: usize, word: usize, delta: u64) -> u64 {
        let place = TargetElements {
            start: self.0.window.offsets[member],
            width: 8,
            ..self.elements(member, &one(word as i64))
        };
        // SAFETY: a part begins with the words.
        unsafe { self.0.window.engine.link().mpi.fetch_and_add(place, delta) }
    }

    /// For an op that the library lacks: fetches the elements, and swaps in each that changes. It gives what was there.
    fn update_by_swaps(&self, target: usize, part: &View, op: Op, value: ValueRef) -> Result<Value> {
        let (element, mut olds) = (
            self.0.window.element,
            self.update(target, part, Op::NoOp, value, true)?.expect("it was fetched"),
        );
        let (mut operands, [a, b, c, d]) = (value.to_owned(), part.extents.map(|extent| 0..extent));
        let (olds_at, operands_at) = (numbers(&mut olds), numbers(&mut operands));
        for (item, indexes) in itertools::iproduct!(a, b, c, d).enumerate() {
            let position = part.offset
                + <[i64; 4]>::from(indexes)
                    .iter()
                    .zip(part.strides)
                    .map(|(index, stride)| index * stride)
                    .sum::<i64>();
            // SAFETY: both values have an element for each of the part's, and nobody else has `olds`.
            unsafe {
                let place = olds_at.add(item * element.size);
                let bits =
                    |value: &Value| std::slice::from_raw_parts(value.as_ref().data(), element.size).to_vec();
                loop {
                    let old = Value::move_from(element, place);
                    let new = reduce(
                        op,
                        old.clone(),
                        Value::move_from(element, operands_at.add(item * element.size)),
                    )?;
                    let seen = if bits(&new) == bits(&old) {
                        break;
                    } else {
                        self.compare_and_swap(target, position as usize, old.as_ref(), new.as_ref())
                    };
                    if bits(&seen) == bits(&old) {
                        break;
                    }
                    copy_bytes(seen.as_ref().data(), place, element.size);
                }
            }
        }
        Ok(olds)
    }

    fn keep(&self, link: &mut Link, target: usize, access: Box<LibraryAccess>) {
        let Link { windows, mpi, .. } = link;
        let kept =
            &mut windows.unflushed(self.0.window.context, self.0.rank).entry(target).or_default().in_library;
        kept.push(access);
        if kept.len().is_multiple_of(MOST_UNFLUSHED) {
            mpi.flush(self.1, self.0.window.layout.home(target));
            // The first that has overflowed stays for the program's own flush to report.
            let failed = kept.drain(..).find(|access| access.check().is_err());
            kept.extend(failed);
        }
    }

    fn elements(&self, member: usize, part: &View) -> TargetElements {
        let window = self.0.window;
        let start = window.offsets[member] + Part::header(window.shapes[member].count(), window.element);
        TargetElements {
            window: self.1,
            process: window.layout.home(member),
            start,
            width: window.element.size,
            view: *part,
        }
    }
}

impl LibraryAccess {
    /// It is complete.
    pub fn check(&self) -> Result<()> {
        let Some((op, old)) = &self.checked else { return Ok(()) };
        Ok(reduce(*op, old.clone(), self.operand.clone()).map(drop)?)
    }
}

fn one(offset: i64) -> View {
    View { offset, extents: [1; _], strides: [0; _] }
}

/// The address of an element, or of an array's elements.
fn numbers(value: &mut Value) -> *mut u8 {
    match value.as_array() {
        Some(array) => array.data(),
        None => value.as_mut().data(),
    }
}
