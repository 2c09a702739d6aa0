//! Shows values as `print` does.

mod scalar;

use std::fmt;

use smallvec::SmallVec;
use spmd_abi::{ErrorCode, FieldLayout, Format, Kind, Type};

use crate::walk::{Visited, items};
use crate::{Array, Error, Range, Result, Text, Value, ValueRef};

/// Where printed text goes.
pub trait Sink {
    fn put(&mut self, text: &str) -> Result<()>;
}

/// Appends what `print` shows. A format applies to each number, string and `bool` inside a container.
pub fn print(value: ValueRef<'_>, format: Format, sink: &mut dyn Sink) -> Result<()> {
    // The commonest case by far needs none of the machinery.
    if let (Some(int), true) = (value.get::<i64>(), format == Format::default()) {
        return sink.put(itoa::Buffer::new().format(int));
    }
    let mut printer = Printer { sink, format, open: SmallVec::new(), items: Vec::new() };
    printer.begin(value)?;
    while !printer.open.is_empty() {
        printer.advance()?;
    }
    Ok(())
}

/// A value as a report quotes it: as inside a container, and cut short if it is long.
pub fn quote(value: ValueRef<'_>) -> String {
    let mut excerpt = Excerpt(String::new());
    let outcome = match value.get::<&str>() {
        Some(text) => scalar::quoted(text, &mut excerpt),
        None => print(value, Format::default(), &mut excerpt),
    };
    excerpt.finish(outcome)
}

/// [`quote`] for a Rust string.
pub fn quote_text(text: &str) -> String {
    let mut excerpt = Excerpt(String::new());
    let outcome = scalar::quoted(text, &mut excerpt);
    excerpt.finish(outcome)
}

/// Appends a string as it shows inside a container.
pub fn print_quoted(text: &str, sink: &mut dyn Sink) -> Result<()> {
    scalar::quoted(text, sink)
}

/// Appends the shortest digits that read back as this float.
pub fn print_float(float: f64, sink: &mut dyn Sink) -> Result<()> {
    print(Value::from(float).as_ref(), Format::default(), sink)
}

/// Whether a field of a struct is the library's own, which the compiler tells by giving it no name.
pub fn is_hidden(record: &Type, field: &FieldLayout) -> bool {
    field.name.is_empty() && matches!(record.kind, Kind::Struct { .. })
}

impl Sink for Text {
    #[inline]
    fn put(&mut self, text: &str) -> Result<()> {
        self.push_str(text)
    }
}

impl Sink for String {
    #[inline]
    fn put(&mut self, text: &str) -> Result<()> {
        self.push_str(text);
        Ok(())
    }
}

impl fmt::Display for ValueRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        print(*self, Format::default(), &mut text).map_err(|_| fmt::Error)?;
        f.write_str(&text)
    }
}

impl fmt::Debug for ValueRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quote(*self))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_ref().fmt(f)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_value().fmt(f)
    }
}

/// An expression that gives the range.
impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [start, end, step] = [self.start, self.end, self.step].map(i128::from);
        match step {
            1 => return write!(f, "{start}..{end}"),
            2.. => write!(f, "({start}..{end})")?,
            _ => write!(f, "({}..{}).reversed()", end + 1, start + 1)?,
        }
        if step == -1 { Ok(()) } else { write!(f, ".by({})", step.abs()) }
    }
}

struct Printer<'a, 's> {
    sink: &'s mut dyn Sink,
    format: Format,
    /// The containers that have been begun, outermost first.
    open: SmallVec<[OpenContainer<'a>; 4]>,
    /// The items that the open sets, queues and heaps have yet to print, the next one last.
    items: Vec<ValueRef<'a>>,
}

struct OpenContainer<'a> {
    container: Container<'a>,
    next: usize,
    /// Whether an item has been printed.
    started: bool,
}

#[derive(Clone, Copy)]
enum Container<'a> {
    /// The indexes along one axis, of the part that starts at element `first`.
    Axis {
        array: &'a Array,
        axis: usize,
        first: usize,
    },
    Record(ValueRef<'a>),
    /// Each entry takes two turns: its key, and then its value.
    Map(&'a Array),
    /// A set, a queue or a heap of so many items.
    Items(usize),
}

impl<'a> Printer<'a, '_> {
    /// Prints a scalar, or opens a container.
    fn begin(&mut self, mut value: ValueRef<'a>) -> Result<()> {
        while let Kind::Optional(_) = value.ty().kind {
            let Some(payload) = value.payload() else { return scalar::word("none", self.format, self.sink) };
            value = payload;
        }
        match (&value.ty().kind, value.as_array()) {
            (_, Some(array)) => self.open("[", Container::Axis { array, axis: 0, first: 0 }),
            (Kind::Tuple(_), _) => self.open("(", Container::Record(value)),
            (Kind::Struct { name, collection: Some(collection), .. }, _) => {
                let items = items(*collection, value);
                self.items.extend(items.iter().rev());
                self.sink.put(name)?;
                self.open("([", Container::Items(items.len()))
            }
            (Kind::Struct { name, .. }, _) => {
                self.sink.put(name)?;
                self.open("(", Container::Record(value))
            }
            (Kind::Enum { name, fields }, _) => {
                let FieldLayout { name: variant, ty, .. } = &fields[value.variant()];
                [name, ".", variant].into_iter().try_for_each(|piece| self.sink.put(piece))?;
                if ty.fields().is_empty() {
                    return Ok(());
                }
                self.open("(", Container::Record(value.field(value.variant())))
            }
            (Kind::Map(_), _) if let Some(entries) = value.field(0).as_array() => {
                self.open("{", Container::Map(entries))
            }
            _ => scalar::print(value, self.format, !self.open.is_empty(), self.sink),
        }
    }

    fn open(&mut self, bracket: &str, container: Container<'a>) -> Result<()> {
        self.open.push(OpenContainer { container, next: 0, started: false });
        self.sink.put(bracket)
    }

    fn close(&mut self, bracket: &str) -> Result<()> {
        self.open.pop();
        self.sink.put(bracket)
    }

    fn separate(&mut self) -> Result<()> {
        let started = self.open.last_mut().is_some_and(|open| std::mem::replace(&mut open.started, true));
        if started { self.sink.put(", ") } else { Ok(()) }
    }

    /// Begins the next item of the innermost container, or closes it.
    fn advance(&mut self) -> Result<()> {
        let Some(open) = self.open.last_mut() else { return Ok(()) };
        let index = open.next;
        open.next += 1;
        match open.container {
            Container::Axis { array, axis, first } => {
                let shape = array.shape();
                if index == shape[axis] {
                    return self.close("]");
                }
                self.separate()?;
                let first = first + index * shape[axis + 1..].iter().product::<usize>();
                if axis + 1 == shape.len() {
                    self.begin(array.get(first))
                } else {
                    self.open("[", Container::Axis { array, axis: axis + 1, first })
                }
            }
            Container::Record(record) => {
                let fields = record.ty().fields();
                let Some(field @ FieldLayout { name, .. }) = fields.get(index) else {
                    if fields.iter().any(|field| is_hidden(record.ty(), field)) {
                        self.separate().and_then(|()| self.sink.put("…"))?;
                    }
                    return self.close(")");
                };
                if is_hidden(record.ty(), field) {
                    return Ok(());
                }
                self.separate()?;
                if !name.is_empty() {
                    self.sink.put(name)?;
                    self.sink.put(" = ")?;
                }
                self.begin(record.field(index))
            }
            Container::Items(count) if index == count => self.close("])"),
            Container::Items(_) => {
                let item = self.items.pop().expect("an open container's items are there");
                self.separate().and_then(|()| self.begin(item))
            }
            Container::Map(entries) if index / 2 == entries.len() => self.close("}"),
            Container::Map(entries) => match Visited::read(entries.get(index / 2)) {
                Some(entry) if index % 2 == 0 => self.separate().and_then(|()| self.begin(entry.key)),
                Some(entry) => self.sink.put(": ").and_then(|()| self.begin(entry.value)),
                None => Ok(()),
            },
        }
    }
}

/// A sink that stops the printer once it has a line's worth.
struct Excerpt(String);

impl Excerpt {
    const BYTES: usize = 80;

    fn finish(self, outcome: Result<()>) -> String {
        if outcome.is_ok() { self.0 } else { self.0 + "…" }
    }
}

impl Sink for Excerpt {
    fn put(&mut self, text: &str) -> Result<()> {
        let fitting = text.floor_char_boundary(Self::BYTES - self.0.len());
        self.0.push_str(&text[..fitting]);
        if fitting == text.len() { Ok(()) } else { Err(Error::new(ErrorCode::OutOfMemory, "")) }
    }
}
