//! Shows what all ranks hold in one variable: a line for each distinct value.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use indexmap::IndexMap;
use itertools::Itertools;
use spmd_abi::{Kind, Type};
use spmd_run::Communicator;
use spmd_value::{Array, ValueRef};

use crate::Style;

/// An axis longer than this is cut down to its first and last few items.
const LONGEST_LIST: usize = 16;
const LONGEST_MATRIX_AXIS: usize = 10;

/// Bounds a value that is large by nesting, in bytes.
const LONGEST_TEXT: usize = 4000;

/// Bounds the recursion. Only a struct that contains itself comes near it.
const DEEPEST: usize = 64;

/// Of so many lines, the first would scroll away.
const MOST_LINES: usize = 32;

struct ValueWriter {
    text: String,
    style: Style,
    is_cut: bool,
}

/// `values` has one for each rank.
pub fn by_rank(values: &[ValueRef], style: Style) -> String {
    let mut groups = IndexMap::<_, Vec<usize>>::new();
    for (rank, &value) in values.iter().enumerate() {
        // Values that differ only in what is left out are still distinct.
        let ValueWriter { text, is_cut, .. } = ValueWriter::of(value, style);
        groups.entry((digest(&text), is_cut.then(|| contents(value)))).or_default().push(rank);
    }
    let line = |position: Option<usize>| match position {
        Some(position) => {
            labelled(&groups[position], &ValueWriter::of(values[groups[position][0]], style).text, style)
        }
        None => format!("… {} more values\n", groups.len() - MOST_LINES + 2),
    };
    let mut shown: Vec<_> = (0..groups.len()).map(Some).collect();
    if style == Style::Terminal && groups.len() > MOST_LINES {
        shown.splice(MOST_LINES - 4..groups.len() - 2, [None]);
    }
    shown.into_iter().map(line).collect()
}

fn labelled(ranks: &[usize], text: &str, style: Style) -> String {
    let label = format!("[{}] ", style.ranks(ranks.iter().copied()));
    let indent = format!("\n{}", " ".repeat(label.chars().count()));
    let lines = format!("{label}{}", text.replace('\n', &indent));
    lines.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

impl ValueWriter {
    fn of(value: ValueRef, style: Style) -> ValueWriter {
        let mut writer = ValueWriter { text: String::new(), style, is_cut: false };
        let value = present(value).unwrap_or(value);
        match value.as_array() {
            Some(array) if style == Style::Terminal => writer.whole_array(array),
            _ => writer.value(value, 0),
        }
        let name = &value.ty().name;
        if matches!(value.ty().kind, Kind::Handle) && name.starts_with("Segment<") {
            writer.text +=
                &format!("  # add [..{}] to see what it holds", ", ..".repeat(name.matches(',').count()));
        }
        writer
    }

    /// An array that is the whole value, and so has room for its rows and for a word on its size.
    fn whole_array(&mut self, array: &Array) {
        let shape = array.shape();
        if shape.len() == 1 {
            self.axis(array, 0, 0, &mut |this, item| this.value(item, 1), false);
        } else {
            // The first pass finds the width of each column, and the second pads to it.
            let columns = self.positions(array, shape.len() - 1).into_iter().flatten().count();
            let mut widths = vec![0; columns];
            for _ in 0..2 {
                self.text.clear();
                let mut cell = 0;
                let mut pad = |this: &mut ValueWriter, item: ValueRef| {
                    let start = this.text.len();
                    this.value(item, 1);
                    let (length, width) = (this.text[start..].chars().count(), &mut widths[cell % columns]);
                    *width = length.max(*width);
                    this.text.insert_str(start, &" ".repeat(*width - length));
                    cell += 1;
                };
                self.axis(array, 0, 0, &mut pad, true);
            }
        }
        if (0..shape.len()).any(|axis| self.positions(array, axis).contains(&None)) {
            self.text += &format!("  # {} items", shape.iter().join(" × "));
        }
    }

    fn value(&mut self, value: ValueRef, depth: usize) {
        let Some(value) = present(value) else { return self.text.push_str("none") };
        let ty = value.ty();
        match (&ty.kind, value.as_array()) {
            _ if self.is_full() => self.cut(),
            (Kind::Str, _) => {
                self.bounded(|sink| spmd_value::print_quoted(value.get().unwrap_or_default(), sink))
            }
            (Kind::Function | Kind::Handle, _) => self.text += &opaque(value),
            (Kind::Struct { .. }, _) if is_the_librarys(ty) => self.text += &opaque(value),
            (Kind::Map(_) | Kind::Struct { collection: Some(_), .. }, _) if !is_data(ty, &mut Vec::new()) => {
                self.text += &opaque(value)
            }
            (Kind::Struct { collection: Some(_), .. }, _) => self.printed(value),
            _ if depth > DEEPEST && is_data(ty, &mut Vec::new()) => self.printed(value),
            _ if depth > DEEPEST => self.cut(),
            (_, Some(array)) => self.axis(array, 0, 0, &mut |this, item| this.value(item, depth + 1), false),
            (Kind::Tuple(_), _) => self.record("", value, depth),
            (Kind::Struct { name, .. }, _) => self.record(name, value, depth),
            (Kind::Enum { name, fields }, _) if !fields[value.variant()].ty.fields().is_empty() => self
                .record(
                    &format!("{name}.{}", fields[value.variant()].name),
                    value.field(value.variant()),
                    depth,
                ),
            _ => self.printed(value),
        }
    }

    fn record(&mut self, name: &str, record: ValueRef, depth: usize) {
        self.text += &format!("{name}(");
        let fields = record.ty().fields().iter().enumerate();
        let (hidden, shown): (Vec<_>, Vec<_>) =
            fields.partition(|(_, field)| spmd_value::is_hidden(record.ty(), field));
        for (count, &(position, field)) in shown.iter().enumerate() {
            self.text += if count > 0 { ", " } else { "" };
            if !field.name.is_empty() {
                self.text += &format!("{} = ", field.name);
            }
            self.value(record.field(position), depth + 1);
        }
        if !hidden.is_empty() {
            self.text += if shown.is_empty() { "" } else { ", " };
            self.cut();
        }
        self.text.push(')');
    }

    /// The part of an array that starts at element `first`. With `stacks`, each row has a line.
    fn axis(
        &mut self,
        array: &Array,
        axis: usize,
        first: usize,
        item: &mut dyn FnMut(&mut ValueWriter, ValueRef),
        stacks: bool,
    ) {
        let shape = array.shape();
        let (inner, stride) = (shape.len() - axis - 1, shape[axis + 1..].iter().product::<usize>());
        let separator = match inner {
            1.. if stacks => format!(",{}{}", "\n".repeat(inner.min(2)), " ".repeat(axis + 1)),
            _ => ", ".into(),
        };
        self.text.push('[');
        for (count, position) in self.positions(array, axis).into_iter().enumerate() {
            self.text += if count > 0 { &separator } else { "" };
            match position {
                _ if self.is_full() && (inner > 0 || !stacks) => {
                    self.cut();
                    break;
                }
                None => self.cut(),
                Some(position) if inner == 0 => item(self, array.get(first + position)),
                Some(position) => self.axis(array, axis + 1, first + position * stride, item, stacks),
            }
        }
        self.text.push(']');
    }

    fn positions(&self, array: &Array, axis: usize) -> Vec<Option<usize>> {
        let shape = array.shape();
        self.style.positions(shape[axis], if shape.len() == 1 { LONGEST_LIST } else { LONGEST_MATRIX_AXIS })
    }

    fn printed(&mut self, value: ValueRef) {
        self.bounded(|sink| spmd_value::print(value, spmd_abi::Format::default(), sink));
    }

    fn bounded(&mut self, print: impl FnOnce(&mut ValueWriter) -> spmd_value::Result<()>) {
        if print(self).is_err() {
            self.cut();
        }
    }

    fn is_full(&self) -> bool {
        self.style == Style::Terminal && self.text.len() >= LONGEST_TEXT
    }

    fn cut(&mut self) {
        self.is_cut = true;
        self.text.push('…');
    }
}

/// The sink stops the printer once the text is as long as the style allows.
impl spmd_value::Sink for ValueWriter {
    fn put(&mut self, text: &str) -> spmd_value::Result<()> {
        let room = if self.style == Style::Exact {
            text.len()
        } else {
            LONGEST_TEXT.saturating_sub(self.text.len())
        };
        let fitting = text.floor_char_boundary(room);
        self.text += &text[..fitting];
        if fitting == text.len() {
            Ok(())
        } else {
            Err(spmd_value::Error::new(spmd_abi::ErrorCode::OutOfMemory, ""))
        }
    }
}

pub fn communicator(value: ValueRef<'_>) -> Option<&Communicator> {
    present(value)?.get()
}

/// What is inside any optionals.
fn present(mut value: ValueRef) -> Option<ValueRef> {
    while let Kind::Optional(_) = value.ty().kind {
        value = value.payload()?;
    }
    Some(value)
}

/// Whether it is a struct such as `Window`, which wraps a handle.
fn is_the_librarys(ty: &Type) -> bool {
    ty.fields().iter().any(|field| field.ty.name.starts_with('_'))
}

fn opaque(value: ValueRef) -> String {
    let name = &value.ty().name;
    if let Some(comm) = communicator(value) {
        return match comm.check() {
            Ok(comm) => {
                format!("<{name} of ranks {}>", Style::Terminal.ranks(comm.group().iter().map(|m| m.index())))
            }
            Err(_) => format!("<freed {name}>"),
        };
    }
    match value.get::<&spmd_run::Group>() {
        Some(group) if group.size() == 0 => "<empty Group>".into(),
        Some(group) => format!("<Group of ranks {}>", Style::Terminal.ranks(group.iter().map(|m| m.index()))),
        None => format!("<{name}>"),
    }
}

/// Tells data apart without printing it.
fn contents(value: ValueRef) -> u64 {
    if let Some(bytes) = value.as_array().and_then(Array::as_bytes) {
        return digest(bytes);
    }
    let mut bytes = Vec::new();
    if is_data(value.ty(), &mut Vec::new()) {
        // What is too large to copy is told apart by the part that was encoded.
        let _ = spmd_value::encode(value, &mut bytes);
    }
    digest(&bytes)
}

/// `seen` has the types already met, since a struct may contain itself.
pub(crate) fn is_data(ty: &'static Type, seen: &mut Vec<&'static Type>) -> bool {
    if seen.contains(&ty) {
        return true;
    }
    seen.push(ty);
    let mut parts = ty.fields().iter().map(|field| field.ty).chain(ty.as_array().map(|(element, _)| element));
    !matches!(ty.kind, Kind::Function | Kind::Handle) && parts.all(|part| is_data(part, seen))
}

fn digest(bytes: &(impl Hash + ?Sized)) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes)
}
